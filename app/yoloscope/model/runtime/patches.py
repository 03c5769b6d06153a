"""Runs a branch on patches of its features, laid side by side in a strip, or on all of them where that costs less.

A patch has a halo of features round the cells that it is to give. At the map's edge it has none, and lies on the
strip's own edge, where the layers pad with zeros just as they do on the whole map.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from yoloscope.model.graph.branches import Reach
from yoloscope.model.runtime.engine import BranchEngine
from yoloscope.pictures import Floats

Features = NDArray[Any]
"""[rows, columns, channels], in whatever type the trunk hands them over."""
Window = tuple[int, int, int, int]
"""Left, top, right and bottom, in the cells of a branch's output."""

_STRIP_COST = 1.25  # of a cell in a strip, against one in the whole map
_MOST_DIFFERENCE = 0.25  # of the values' deviation


class _Patch(NamedTuple):
    """In feature cells. It is as high as the strip."""

    top: int
    left: int
    right: int


class PatchedBranch:
    """`load_whole` is called at the first crowd or close-up, so that a start does not wait for it."""

    def __init__(self, strip: ov.CompiledModel, load_whole: Callable[[], ov.CompiledModel], reach: Reach) -> None:
        self.strip, self._load_whole, self.reach = BranchEngine(strip), load_whole, reach

    @cached_property
    def whole(self) -> BranchEngine:
        return BranchEngine(self._load_whole())

    def fill(self, features: Features, windows: Sequence[Window], values: Floats, known: NDArray[np.bool_]) -> None:
        """Compute `values` at least inside the windows, and mark where."""
        rows, columns, _ = features.shape
        height, width, _ = self.strip.shape
        most_strips = max(rows * columns / (height * width * _STRIP_COST), 1)
        patches: list[_Patch] = []
        covered = known.copy()
        for left, top, right, bottom in windows:
            if not covered[top:bottom, left:right].all():
                covered[top:bottom, left:right] = True
                patches += self._patches((left, top, right, bottom), rows, columns)
        too_many = sum(patch.right - patch.left for patch in patches) > most_strips * width
        strips = [] if too_many else _packed(patches, width, columns)
        if too_many or len(strips) > most_strips:
            with self.whole.infer([(0, features)]) as outputs:
                values[...] = outputs
            known[...] = True
            return
        for strip in strips:
            self._run(features, strip, values, known)

    def _patches(self, window: Window, rows: int, columns: int) -> Iterator[_Patch]:
        (left, top, right, bottom), scale, halo = window, self.reach.scale, self.reach.halo
        height, width, _ = self.strip.shape
        end = min(math.ceil((right + halo) / scale), columns)
        while top < min(bottom, rows * scale):
            row, x = max(min((top - halo) // scale, rows - height), 0), left
            while x < min(right, columns * scale):
                column = max((x - halo) // scale, 0)
                patch = _Patch(row, column, min(column + width, end))
                yield patch
                x = self._sound(patch.left, patch.right, columns)[1]
            top = self._sound(row, row + height, rows)[1]

    def _sound(self, start: int, end: int, length: int) -> tuple[int, int]:
        """The output cells that come out right from this span of features."""
        scale, halo = self.reach.scale, self.reach.halo
        return start and start * scale + halo, end * scale - (halo if end < length else 0)

    def _run(
        self, features: Features, strip: Sequence[tuple[int, _Patch]], values: Floats, known: NDArray[np.bool_]
    ) -> None:
        (rows, columns, _), height, scale = features.shape, self.strip.shape[0], self.reach.scale
        pieces = [(x, features[patch.top : patch.top + height, patch.left : patch.right]) for x, patch in strip]
        with self.strip.infer(pieces) as outputs:
            for x, patch in strip:
                top, bottom = self._sound(patch.top, patch.top + height, rows)
                left, right = self._sound(patch.left, patch.right, columns)
                up, aside = patch.top * scale, (patch.left - x) * scale
                values[top:bottom, left:right] = outputs[top - up : bottom - up, left - aside : right - aside]
                known[top:bottom, left:right] = True

    def is_exact(self, features: Features) -> bool:
        """Whether patches give what the whole map does, in its corners and in its middle."""
        with self.whole.infer([(0, features)]) as outputs:
            expected = outputs.copy()
        (rows, columns, _), (height, width, _) = features.shape, expected.shape
        spots = (0, 0), (width - 1, 0), (0, height - 1), (width - 1, height - 1), (width // 2, height // 2)
        patches = [patch for x, y in spots for patch in self._patches((x, y, x + 1, y + 1), rows, columns)]
        values, known = np.empty_like(expected), np.zeros((height, width), np.bool_)
        for strip in _packed(patches, self.strip.shape[1], columns):
            self._run(features, strip, values, known)
        return bool(np.abs(values[known] - expected[known]).max() <= _MOST_DIFFERENCE * expected.std())


def _packed(patches: Sequence[_Patch], width: int, columns: int) -> list[list[tuple[int, _Patch]]]:
    """Strips of patches with their places. Those on the map's left or right edge come first, to get the strips'."""
    strips: list[list[tuple[int, _Patch]]] = []
    gaps: list[list[int]] = []
    for patch in sorted(patches, key=lambda p: (p.left > 0 and p.right < columns, p.left - p.right)):
        length, at_left, at_right = patch.right - patch.left, patch.left == 0, patch.right == columns
        fitting = (
            number
            for number, (start, end) in enumerate(gaps)
            if end - start >= length and not (at_left and start) and not (at_right and end < width)
        )
        number = next(fitting, len(gaps))
        if number == len(gaps):
            strips.append([])
            gaps.append([0, width])
        gaps[number][at_right] += -length if at_right else length
        strips[number].append((gaps[number][1] if at_right else gaps[number][0] - length, patch))
    return strips
