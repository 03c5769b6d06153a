"""Decides, for `--skip-still`, which frames of a source need no inference."""

import math

import cv2
import numpy as np

from yoloscope.option_parsers import Box
from yoloscope.results import Floats, Frame, Picture, Size

REFRESH_SECONDS = 3.0
"""A frame is inferred at least this often, for what changes too faintly or only in colour."""
CELL_PIXELS = 4
"""The longest side of a grey pixel, in the network's pixels. The smallest objects cover two of them."""

_LIGHT_CELLS = 15
"""A change that is smooth over so many cells is one of light."""
_LEAST_LEVELS = 4.0
_MOST_LEVELS = 24.0
"""Where all of the picture moves, the motion must not pass for noise."""
_NOISE_MEDIANS = 8.5
"""Of the absolute change. That is 5.7 standard deviations, which noise passes in one picture of several thousand."""
_EDGE_SHARE = 0.12
"""Compression, keyframes, light and a trembling mount change an edge in proportion to its contrast."""
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Background:
    """A grey picture that later ones of its size are compared with."""

    def __init__(self, grey: Floats) -> None:
        self._grey = grey
        self._allowance: Floats | None = None

    def differs_from(self, grey: Floats) -> bool:
        if self._allowance is None:
            self._allowance = np.asarray(cv2.morphologyEx(self._grey, cv2.MORPH_GRADIENT, _NEIGHBOURS) * _EDGE_SHARE)
        change = grey - self._grey
        change = np.abs(change - cv2.blur(change, (_LIGHT_CELLS, _LIGHT_CELLS)))
        noise = _NOISE_MEDIANS * float(np.median(change[::3, ::3]))
        return bool((change - self._allowance).max() > min(max(noise, _LEAST_LEVELS), _MOST_LEVELS))


class StillFrames:
    """Compares with the last frame that was inferred, not with the one before, so that slow movement adds up."""

    def __init__(self) -> None:
        self._background: Background | None = None
        self._view: tuple[Size, Box, int] = (0, 0), (0, 0, 0, 0), 1
        """The source's size, the part that is watched, and the side of a cell."""
        self._time, self._breaks = 0.0, 0
        self._newest: tuple[Picture, Floats] | None = None

    def is_still(self, frame: Frame) -> bool:
        if self._background is None or not 0 <= frame.time - self._time < REFRESH_SECONDS:
            return False
        if frame.follows_break(self._breaks):
            return False
        return frame.picture.size == self._view[0] and not self._background.differs_from(self._grey(frame.picture))

    def keep(self, frame: Frame, shrink: float, box: Box) -> None:
        """This `box` of the frame is inferred, at `shrink` of its pixels to one of the network's."""
        view = frame.picture.size, box, 2 ** max(1, int(math.log2(CELL_PIXELS * shrink)))  # halving is fastest
        if view != self._view:
            self._view, self._newest = view, None
        self._background = Background(self._grey(frame.picture))
        self._time, self._breaks = frame.time, frame.breaks

    def _grey(self, picture: Picture) -> Floats:
        if not (self._newest and self._newest[0] is picture):
            size, box, cell = self._view
            width, height = max(1, size[0] // cell), max(1, size[1] // cell)
            left, top = min(box[0] // cell, width - 1), min(box[1] // cell, height - 1)
            grey = picture.grey((width, height))[top : math.ceil(box[3] / cell), left : math.ceil(box[2] / cell)]
            self._newest = picture, grey.astype(np.float32)
        return self._newest[1]
