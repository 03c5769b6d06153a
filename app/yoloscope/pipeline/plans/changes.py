"""Finds where a source's picture has changed since it was last inferred there."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from yoloscope.option_parsers import Box
from yoloscope.pictures import Floats, Pixels, Size
from yoloscope.results import Frame

CELL_PIXELS = 4
"""The longest side of a grey pixel, in the network's pixels. The smallest objects cover two of them."""

_LIGHT_CELLS = 15
"""A faint change that is smooth over so many cells is one of light."""
_MOST_LIGHT_LEVELS = 6
"""More than this would spread an object's own change over the cells around it."""
_LEAST_LEVELS = 4.0
_MOST_LEVELS = 24.0
"""Where all of the picture moves, the motion must not pass for noise."""
_NOISE_MEDIANS = 8.5
"""Of the absolute change. That is 5.7 standard deviations, which noise passes in one picture of several thousand."""
_EDGE_SHARE = 0.12
"""Compression, keyframes, light and a trembling mount change an edge in proportion to its contrast."""
_LEAST_PATCH = 2.5
"""A patch's cells must together change by so many times what one cell must. Less is a speck of noise."""
_SPECK_CELLS = 16
"""No speck is larger, since it has two changed cells at most."""
_MOST_CHANGED_SHARE = 0.3
_MOST_PATCHES = 100
"""With more of either, all of the picture counts as changed, which saves sorting it out."""
_NEIGHBOURS = np.ones((3, 3), np.uint8)
NO_CHANGES = np.zeros((0, 4), np.float32)


class Changes:
    """Compares each cell with what it was when last inferred, not with the frame before, so slow movement adds up."""

    def __init__(self, size: Size, area: Box, shrink: float, ignored: Sequence[Sequence[tuple[float, float]]]) -> None:
        """Watch an area of pictures of this size, but for some polygons. The model sees it `shrink` times smaller."""
        cell = 2 ** max(1, int(math.log2(CELL_PIXELS * shrink)))  # Halving is fastest.
        self._grey_size = width, height = max(1, size[0] // cell), max(1, size[1] // cell)
        left, top = min(area[0] // cell, width - 1), min(area[1] // cell, height - 1)
        self._cells = np.s_[top : math.ceil(area[3] / cell), left : math.ceil(area[2] / cell)]
        self._cell, self._corner = cell, (left, top)
        watched = np.full((height, width), 255, np.uint8)
        for polygon in ignored:
            cv2.fillPoly(watched, [np.round(np.divide(polygon, cell) - 0.5).astype(np.int32)], (0,))
        self._unwatched = ~watched[self._cells]
        self._background = np.zeros_like(self._unwatched)
        self._allowance = self._unwatched

    def start_over(self, frame: Frame) -> None:
        """Compare later frames with this one, all of which is inferred."""
        self._background = self._grey(frame).copy()
        self._note_edges()

    def take(self, frame: Frame, *, whole: bool = False) -> Floats:
        """Return the xyxy of each patch that has changed. The caller infers those, or else the `whole` frame."""
        grey = self._grey(frame)
        strength = self._strength(grey)
        patches = [] if strength is None else _patches(strength)
        if not (whole or patches):
            return NO_CHANGES
        if whole:
            self._background = grey.copy()
        for left, top, right, bottom in patches:
            around = np.s_[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1]
            self._background[around] = grey[around]
        self._note_edges()
        return np.asarray((np.reshape(patches, (-1, 4)) + self._corner * 2) * self._cell, np.float32)

    def _grey(self, frame: Frame) -> Pixels:
        return frame.picture.grey(self._grey_size)[self._cells]

    def _note_edges(self) -> None:
        contrast = cv2.morphologyEx(self._background, cv2.MORPH_GRADIENT, _NEIGHBOURS)
        self._allowance = cv2.convertScaleAbs(contrast, alpha=_EDGE_SHARE) | self._unwatched

    def _strength(self, grey: Pixels) -> Floats | None:
        """Measure each cell's change by what noise can cause, so that above 1 it counts. None if no cell's does."""
        if cv2.subtract(cv2.absdiff(grey, self._background), self._allowance).max() <= _LEAST_LEVELS:
            return None
        change = np.subtract(grey, self._background, dtype=np.float32)
        change -= _median(change)
        change -= cv2.blur(change.clip(-_MOST_LIGHT_LEVELS, _MOST_LIGHT_LEVELS), (_LIGHT_CELLS, _LIGHT_CELLS))
        np.abs(change, out=change)
        noise = min(max(_NOISE_MEDIANS * _median(change), _LEAST_LEVELS), _MOST_LEVELS)
        change -= self._allowance
        return np.divide(change, noise, dtype=np.float32) if change.max() > noise else None


def _patches(strength: Floats) -> list[Box]:
    """Give the xyxy, in cells, of each group of changed cells that lie close together."""
    changed = np.greater(strength, 1).view(np.uint8)
    everything = [(0, 0, changed.shape[1], changed.shape[0])]
    if cv2.countNonZero(changed) > _MOST_CHANGED_SHARE * changed.size:
        return everything
    # With a border, the patches at the picture's edge grow by one cell too, and so all can lose it again.
    grown = cv2.dilate(cv2.copyMakeBorder(changed, 1, 1, 1, 1, cv2.BORDER_CONSTANT), _NEIGHBOURS)
    outlines, _ = cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    patches = []
    for left, top, width, height in map(cv2.boundingRect, outlines):
        right, bottom = left + width - 2, top + height - 2
        cells = strength[top:bottom, left:right]
        if cells.size > _SPECK_CELLS or cells[cells > 1].sum() >= _LEAST_PATCH:
            patches.append((left, top, right, bottom))
    return patches if len(patches) <= _MOST_PATCHES else everything


def _median(values: Floats) -> float:
    """Estimate it from every 25th value."""
    sample = values[::5, ::5].flatten()
    sample.partition(len(sample) // 2)
    return float(sample[len(sample) // 2])
