"""Decides, for `--skip-still`, which frames of a source need no inference."""

import math

import numpy as np

from yoloscope.config import Box
from yoloscope.pipeline.motion import CELL_PIXELS, Background
from yoloscope.results import Floats, Frame, Picture, Size

REFRESH_SECONDS = 3.0
"""A frame is inferred at least this often, for what changes too faintly or only in colour."""


class StillFrames:
    """Compares with the last frame that was inferred, not with the one before, so that slow movement adds up."""

    def __init__(self) -> None:
        self._background: Background | None = None
        self._view: tuple[Size, Box, int] = (0, 0), (0, 0, 0, 0), 1
        """The source's size, the part that is watched, and the side of a cell."""
        self._time, self._jumps = 0.0, 0
        self._newest: tuple[Picture, Floats] | None = None

    def is_still(self, frame: Frame) -> bool:
        if self._background is None or not 0 <= frame.time - self._time < REFRESH_SECONDS:
            return False
        if frame.playback and (frame.playback.paused or frame.playback.jumps != self._jumps):
            return False
        return frame.picture.size == self._view[0] and not self._background.differs_from(self._grey(frame.picture))

    def keep(self, frame: Frame, shrink: float, box: Box) -> None:
        """This `box` of the frame is inferred, at `shrink` of its pixels to one of the network's."""
        view = frame.picture.size, box, 2 ** max(1, int(math.log2(CELL_PIXELS * shrink)))  # halving is fastest
        if view != self._view:
            self._view, self._newest = view, None
        self._background = Background(self._grey(frame.picture))
        self._time, self._jumps = frame.time, frame.playback.jumps if frame.playback else 0

    def _grey(self, picture: Picture) -> Floats:
        if not (self._newest and self._newest[0] is picture):
            size, box, cell = self._view
            width, height = max(1, size[0] // cell), max(1, size[1] // cell)
            left, top = min(box[0] // cell, width - 1), min(box[1] // cell, height - 1)
            grey = picture.grey((width, height))[top : math.ceil(box[3] / cell), left : math.ceil(box[2] / cell)]
            self._newest = picture, grey.astype(np.float32)
        return self._newest[1]
