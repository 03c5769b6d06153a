"""Decides, for `--skip-still`, which frames of a source need no inference."""

import math

import numpy as np

from yoloscope.pipeline.motion import CELL_PIXELS, Background
from yoloscope.results import Floats, Frame, Picture, Size

REFRESH_SECONDS = 3.0
"""A frame is inferred at least this often, for what changes too faintly or only in colour."""


class StillFrames:
    """Compares with the last frame that was inferred, not with the one before, so that slow movement adds up."""

    def __init__(self) -> None:
        self._kept: tuple[Background, Size, Size] | None = None
        """With its own size, and its source's."""
        self._time, self._jumps = 0.0, 0
        self._newest: tuple[Picture, Size, Floats] | None = None

    def is_still(self, frame: Frame) -> bool:
        if self._kept is None or not 0 <= frame.time - self._time < REFRESH_SECONDS:
            return False
        if frame.playback and (frame.playback.paused or frame.playback.jumps != self._jumps):
            return False
        background, small, size = self._kept
        return frame.picture.size == size and not background.differs_from(self._grey(frame.picture, small))

    def keep(self, frame: Frame, shrink: float) -> None:
        """This frame is inferred, at `shrink` of its pixels to one of the network's."""
        size, cell = frame.picture.size, 2 ** max(1, int(math.log2(CELL_PIXELS * shrink)))  # halving is fastest
        small = max(1, size[0] // cell), max(1, size[1] // cell)
        self._kept = Background(self._grey(frame.picture, small)), small, size
        self._time, self._jumps = frame.time, frame.playback.jumps if frame.playback else 0

    def _grey(self, picture: Picture, size: Size) -> Floats:
        if not (self._newest and self._newest[0] is picture and self._newest[1] == size):
            self._newest = picture, size, picture.grey(size).astype(np.float32)
        return self._newest[2]
