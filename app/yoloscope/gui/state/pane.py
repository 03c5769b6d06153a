"""One model's view of a frame. It never shows what should be blurred, and marks what a compared model misses."""

import functools
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.analytics.greedy import greedy_pairs
from yoloscope.draw.look import INK, WHITE, Look, View
from yoloscope.gui.state.model_slot import LoadedModel
from yoloscope.gui.state.settings import Settings
from yoloscope.gui.state.viewport import to_view
from yoloscope.model.options import plain_name
from yoloscope.pictures import Floats, Pixels
from yoloscope.regions import Tally
from yoloscope.results import Detections, Frame, Result, box_ious

_EVERYTHING = frozenset({-1})
_SAME_OBJECT_IOU = 0.5


@dataclass(frozen=True, eq=False)
class Pane:
    loaded: LoadedModel | None
    result: Result
    look: Look = field(default_factory=Look)
    unshared: Detections | None = None
    """In a comparison, what the other model does not find."""

    @property
    def is_hidden(self) -> bool:
        """Blur is on, and no model that knows its classes has seen this frame."""
        return bool(self.look.blur) and self.result.to_blur is None

    def styled(self, settings: Settings) -> "Pane":
        """Give the pane with the look of these settings, which may be newer than the result."""
        result = self.result
        look, can_blur = _look(settings, self.loaded.model.labels if self.loaded else ())
        if settings.blur and not (self.loaded and can_blur and result.look and look.blur <= result.look.blur):
            return replace(self, result=replace(result, to_blur=None), look=replace(look, blur=_EVERYTHING))
        return replace(self, look=look)

    def drawn(self, view: View | None = None) -> Pixels:
        """Draw the pane. Without a view, whole and at the source's size."""
        size = self.result.frame.picture.size
        pixels = self.result.render(self.look, view)
        if self.unshared is not None and self.unshared.task != "classify":
            mark(pixels, self.unshared.xyxy, view or View((0, 0, *size), size), self.look.mirror)
        return pixels


def unseen(frame: Frame, tallies: tuple[Tally, ...]) -> Pane:
    nothing = Detections(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int64), ())
    return Pane(None, Result(frame, nothing, tallies=tallies))


@functools.lru_cache(maxsize=64)
def _look(settings: Settings, labels: tuple[str, ...]) -> tuple[Look, bool]:
    """Matching class names costs up to a millisecond, and they seldom change."""
    return settings.look(labels), not settings.unknown(settings.blur, labels)


def pair_objects(first: Detections, second: Detections) -> dict[int, int]:
    """The rows of `second` that show the same objects as rows of `first`: same class name, best overlap first."""
    if not len(first) or not len(second):
        return {}
    names = [np.array([plain_name(label) for label in each.labels]) for each in (first, second)]
    overlaps = box_ious(first.xyxy, second.xyxy) * (names[0][:, None] == names[1])
    return greedy_pairs(overlaps, _SAME_OBJECT_IOU)


def unshared(first: Detections, second: Detections) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    matched = pair_objects(first, second)
    return ~np.isin(np.arange(len(first)), list(matched)), ~np.isin(np.arange(len(second)), list(matched.values()))


def mark(pixels: Pixels, xyxy: Floats, view: View, mirror: bool) -> None:
    """White corner brackets, just inside each box, which may reach the picture's edge."""
    unit = max(1, round(view.pixel_ratio))
    for x1, y1, x2, y2 in xyxy.tolist():
        (xa, top), (xb, bottom) = to_view((x1, y1), view, mirror), to_view((x2, y2), view, mirror)
        inset = min(5 * unit, abs(xb - xa) / 8, (bottom - top) / 8)
        left, right, top, bottom = min(xa, xb) + inset, max(xa, xb) - inset, top + inset, bottom - inset
        arm = min(14 * unit, (right - left) / 3, (bottom - top) / 3)
        brackets = [
            np.array([(x + arm * towards_x, y), (x, y), (x, y + arm * towards_y)]).astype(np.int32)
            for x, towards_x in ((left, 1), (right, -1))
            for y, towards_y in ((top, 1), (bottom, -1))
        ]
        width_px = unit * (2 if arm >= 8 * unit else 1)  # Wide strokes would hide a small object.
        for color, thickness in ((INK, 2 * width_px), (WHITE, width_px)):
            cv2.polylines(pixels, brackets, False, color, thickness)
