"""One model's view of a frame, which never shows what should be blurred."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np

from yoloscope.draw.look import Look, View
from yoloscope.gui.state.comparison import mark
from yoloscope.gui.state.model_slot import LoadedModel
from yoloscope.gui.state.settings import Settings, unknown_classes
from yoloscope.regions import Tally
from yoloscope.results import Detections, Frame, Pixels, Result

_EVERYTHING = frozenset({-1})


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
        """With the look of these settings, which may be newer than the result."""
        result = self.result
        look, can_blur = _look(settings, result.detections.class_names)
        if settings.blur and not (self.loaded and can_blur and result.look and look.blur <= result.look.blur):
            return replace(self, result=replace(result, to_blur=None), look=replace(look, blur=_EVERYTHING))
        return replace(self, look=look)

    def drawn(self, view: View | None = None) -> Pixels:
        """Without a view, whole and at the source's size."""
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
    return settings.look(labels), not unknown_classes(settings.blur, labels)
