"""Objects at rest: where each one stopped, and what the picture says of that place when the object is not detected.

It goes by pixels, since whatever hides an object may be of a class that nobody asked for, or of none.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.analytics.boxes import EDGE_SHARE, STEADY_IOU, Box, boxes_of, iou, is_at
from yoloscope.pictures import Floats, Pixels, Size

Cells = NDArray[np.bool_]
"""A grid of 6 by 6 over a place. The inner 4 by 4 are the object's box, and the others its surroundings."""
Verdict = Literal["there", "covered", "dark", "empty", "unclear"]

_GRID, _CELL_PX = 6, 4
_CELL_CENTRES = (np.arange(_GRID) - 0.5) / (_GRID - 2)
_INNER = np.s_[1:-1, 1:-1]
_INNER_PIXELS = np.s_[_CELL_PX:-_CELL_PX, _CELL_PX:-_CELL_PX]
CELLS_SHAPE = _GRID, _GRID
_PATCH_SIZE = _GRID * _CELL_PX, _GRID * _CELL_PX
OVERVIEW_SHAPE = 12, 16, 3
_DARK_GAIN = 0.35
_FAINTEST_LEVELS, _CLEAR_LEVELS = 6, 20
"""A difference below the first is noise, and one above the second is a change."""
_COLOURLESS_LEVELS = _BLANK_LEVELS = 2
_LIKE_CORRELATION = 0.8
_FEWEST_SURROUNDINGS = 4
_COVERED_SHARE = 0.3
_MOST_CHANGED = 0.4
"""So many cells may differ in what is still the same, such as those of a shadow that went with its car."""

_VERDICT_SECONDS = 0.3
"""A verdict stands for so long, since making one costs as much as tracking a frame."""
_EMPTY_SECONDS = 2.0
"""An object is let go once its place has been seen empty for so long."""
_PATIENCE_SECONDS = 60.0, 3600.0
"""An object whose place is unclear is waited for as long as it had rested, within these limits."""
_DOUBT: dict[Verdict, float] = {"there": 1 / 24, "covered": 1 / 24, "dark": 0.0, "empty": 1.0, "unclear": 1.0}
"""How fast each verdict uses up that patience."""


class View:
    """One frame's thumbnail, with the boxes of its clear detections."""

    def __init__(self, thumbnail: Pixels, size: Size, xyxy: Floats) -> None:
        # A small picture is its own thumbnail, and a program may draw on that later.
        self._thumbnail = thumbnail.copy()
        self._size, self._xyxy = size, xyxy

    @cached_property
    def overview(self) -> Pixels:
        """The whole picture in a few pixels, to tell its light by."""
        return np.asarray(cv2.resize(self._thumbnail, OVERVIEW_SHAPE[1::-1], interpolation=cv2.INTER_AREA), np.uint8)

    def patch(self, place: Box) -> Pixels:
        """Cut out a place with its surroundings."""
        scale = np.divide(self._thumbnail.shape[1::-1], self._size)
        near, far = np.reshape(place, (2, 2)) * scale
        width, height = np.maximum((far - near) * _GRID / (_GRID - 2), 1).round().astype(int).tolist()
        pixels = cv2.getRectSubPix(self._thumbnail, (width, height), ((near + far - 1) / 2).tolist())
        return np.asarray(cv2.resize(pixels, _PATCH_SIZE, interpolation=cv2.INTER_AREA), np.uint8)

    def clear_cells(self, place: Box, *, in_front_only: bool = False) -> Cells:
        """Find the cells that lie in the picture, and in no other object's box."""
        left, top, right, bottom = place
        width, height = right - left, bottom - top
        surroundings = left - width / 4, top - height / 4, right + width / 4, bottom + height / 4
        clear = _cells_in((0, 0, *self._size), place)
        for box in boxes_of(self._xyxy):
            is_behind = box[3] < bottom - EDGE_SHARE * height
            if iou(box, surroundings) and iou(box, place) < STEADY_IOU and not (in_front_only and is_behind):
                clear &= ~_cells_in(box, place)
        return clear

    def is_plain_ground(self, patch: Pixels) -> bool:
        """Whether a patch has only the one colour that most of the picture has, such as that of a bare wall."""
        colour = patch.mean(axis=(0, 1))
        if np.abs(patch - colour).max() > _FAINTEST_LEVELS:
            return False
        return bool(np.median(np.abs(self.overview - colour).max(axis=2)) <= _FAINTEST_LEVELS)

    def outside(self, place: Box) -> NDArray[np.bool_]:
        """Find the overview's pixels that do not show a place."""
        rows, columns, _ = OVERVIEW_SHAPE
        x = (np.arange(columns) + 0.5) * self._size[0] / columns
        y = (np.arange(rows)[:, None] + 0.5) * self._size[1] / rows
        return np.asarray((x < place[0]) | (x > place[2]) | (y < place[1]) | (y > place[3]))


@dataclass(frozen=True, eq=False)
class Place:
    """A box, and how the picture looked while an object rested in it."""

    box: Box
    patch: Pixels
    clear: Cells
    overview: Pixels
    earlier: "Place | None" = None
    """The same box before the object came, if that was seen."""
    is_coarse: bool = False
    """Whether the patch has only one colour for each cell, as after a restart."""

    @classmethod
    def seen(cls, box: Box, view: View, earlier: View | None = None) -> "Place":
        before = cls.seen(box, earlier) if earlier else None
        return cls(box, view.patch(box), view.clear_cells(box), view.overview, before)

    @property
    def is_blank(self) -> bool:
        """Whether the picture shows nothing there, so that it could never tell that the object has gone."""
        return bool(self.patch.std(axis=(0, 1)).max() < _BLANK_LEVELS)

    def judge(self, view: View) -> Verdict:
        """Say why the object may not have been detected in a later picture.

        The place is empty if it shows the background. It also is if it has changed and its surroundings have not, since
        what hides an object reaches beyond it.
        """
        gain, is_same_light = self._light(view)
        if gain < _DARK_GAIN:
            return "dark"
        patch = self._patch_in(view)
        if self._looks_the_same(patch, in_colour=is_same_light):
            return "there"
        if (self.earlier and self.earlier.is_unchanged(view)) or (is_same_light and view.is_plain_ground(patch)):
            return "empty"
        newly_covered = self.clear & ~view.clear_cells(self.box, in_front_only=True)
        if newly_covered[_INNER].mean() >= _COVERED_SHARE:
            return "covered"
        changed, surroundings = self._changed_cells(patch, gain), self.clear.copy()
        surroundings[_INNER] = False
        if not is_same_light or surroundings.sum() < _FEWEST_SURROUNDINGS:
            return "unclear"
        inner = changed[_INNER]
        has_changed_throughout = min(inner.any(axis=0).sum(), inner.any(axis=1).sum()) >= 3
        return "empty" if has_changed_throughout and changed[surroundings].mean() <= _MOST_CHANGED else "unclear"

    def is_unchanged(self, view: View) -> bool:
        """Whether the box looks as it did, but for the picture's brightness."""
        gain, is_same_light = self._light(view)
        return is_same_light and not self._changed_cells(self._patch_in(view), gain)[_INNER].any()

    def shows_another(self, view: View, box: Box) -> bool:
        """Whether most of a box in this place has changed, and not because the light has."""
        gain, is_same_light = self._light(view)
        patch = self._patch_in(view)
        if gain < _DARK_GAIN or not is_same_light or self._looks_the_same(patch, in_colour=True):
            return False
        # A cell on the box's edge may show what hides the rest of the object.
        x, y = (self.box[2] - self.box[0]) / 7, (self.box[3] - self.box[1]) / 7
        cells = _cells_in((box[0] + x, box[1] + y, box[2] - x, box[3] - y), self.box)
        changed = self._changed_cells(patch, gain)[cells]
        return bool(changed.sum() > changed.size / 2)

    def _patch_in(self, view: View) -> Pixels:
        patch = view.patch(self.box)
        return coarse_patch(cell_colours(patch)) if self.is_coarse else patch

    def _looks_the_same(self, patch: Pixels, *, in_colour: bool) -> bool:
        """Compare the box by correlation, which no change of brightness or contrast disturbs."""
        now, then = patch[_INNER_PIXELS], self.patch[_INNER_PIXELS]
        return _correlate(now.mean(axis=2), then.mean(axis=2)) and (not in_colour or _correlate(now, then))

    def _light(self, view: View) -> tuple[float, bool]:
        """Measure how many times brighter the picture is now, and whether most of it is otherwise the same."""
        outside = view.outside(self.box)
        if not outside.any():
            return 1.0, False
        then, now = (overview[outside].astype(np.float32) for overview in (self.overview, view.overview))
        gain = float(np.median((now.mean(axis=1) + 1) / (then.mean(axis=1) + 1)))
        was_grey, is_grey = (np.ptp(pixels, axis=1).mean() < _COLOURLESS_LEVELS for pixels in (then, now))
        error = np.median(np.abs(now / gain - then).max(axis=1))
        return gain, bool(was_grey == is_grey and error < _CLEAR_LEVELS)

    def _changed_cells(self, patch: Pixels, gain: float) -> Cells:
        differences = np.abs(patch / gain - self.patch).max(axis=2)
        # A faint object leaves a faint change.
        limit = np.clip(self.patch.mean(axis=2).std() / 2, _FAINTEST_LEVELS, _CLEAR_LEVELS)
        return np.asarray(differences.reshape(_GRID, _CELL_PX, _GRID, _CELL_PX).mean(axis=(1, 3)) > limit)


@dataclass(slots=True)
class Rest:
    """An object's stay in one place. Its seconds leave out the time in which no frame came."""

    place: Place
    seconds: float
    """For how long it has been seen there."""
    away_seconds: float = 0.0
    """For how long it has been seen elsewhere since."""
    verdict: Verdict = "unclear"
    """Why it is missing, if it is."""
    empty_seconds: float = 0.0
    doubt_seconds: float = 0.0
    _judged: View | None = None
    _verdict_seconds: float = 0.0

    @property
    def is_over(self) -> bool:
        least, most = _PATIENCE_SECONDS
        return self.empty_seconds >= _EMPTY_SECONDS or self.doubt_seconds > min(max(self.seconds, least), most)

    def see(self, box: Box, seconds: float) -> None:
        """Note a frame in which the object has this box."""
        self.forget_verdict()
        self.empty_seconds = self.doubt_seconds = 0.0
        if is_at(box, self.place.box):
            self.seconds += seconds
            self.away_seconds = 0.0
        else:
            self.away_seconds += seconds

    def look(self, view: View | None) -> None:
        """Bring the verdict up to date, unless it is recent or the picture is the same."""
        if view and view is not self._judged and (self._judged is None or self._verdict_seconds >= _VERDICT_SECONDS):
            self.verdict, self._judged, self._verdict_seconds = self.place.judge(view), view, 0.0

    def forget_verdict(self) -> None:
        self.verdict, self._judged = "unclear", None

    def miss(self, view: View | None, seconds: float) -> None:
        """Note a frame in which the object is not detected."""
        self.look(view)
        self._verdict_seconds += seconds
        self.doubt_seconds += seconds * _DOUBT[self.verdict]
        has_gone = self.verdict == "empty" or (self.away_seconds > 0 and self.verdict != "there")
        self.empty_seconds = self.empty_seconds + seconds if has_gone else 0.0


def cell_colours(patch: Pixels) -> Pixels:
    """Reduce a patch to one colour for each cell, in which nobody can be recognised."""
    return np.asarray(cv2.resize(patch, CELLS_SHAPE, interpolation=cv2.INTER_AREA), np.uint8)


def coarse_patch(colours: Pixels) -> Pixels:
    return colours.repeat(_CELL_PX, axis=0).repeat(_CELL_PX, axis=1)


def _correlate(first: NDArray[np.number], second: NDArray[np.number]) -> bool:
    a, b = first - first.mean(), second - second.mean()
    return bool(np.vdot(a, b) > _LIKE_CORRELATION * np.sqrt(np.vdot(a, a) * np.vdot(b, b)))


def _cells_in(box: Box, place: Box) -> Cells:
    """Find the cells of a place whose centres lie in a box."""
    left, top, right, bottom = place
    x, y = left + _CELL_CENTRES * (right - left), top + _CELL_CENTRES[:, None] * (bottom - top)
    return np.asarray((x >= box[0]) & (x <= box[2]) & (y >= box[1]) & (y <= box[3]))
