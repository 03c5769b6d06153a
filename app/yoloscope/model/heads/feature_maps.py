"""Outputs that hold values for every grid cell: a stride each or all in one, flat or not, in any order of axes."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from yoloscope.model.heads.arithmetic import cell_count, grid_shape, strides_for
from yoloscope.model.heads.base import Clues, Outputs, Shape
from yoloscope.pictures import Floats, Size

_STRIDES = (4, 8, 16, 32, 64, 128)
_CLEARLY_SMOOTHER = 1.03  # a wrong order is 1.1 to 2.3 times as rough, also with random weights; for noise it is 1


@dataclass(frozen=True)
class FeatureMap:
    """Where one stride's values lie in an output that is stored as [outer, cells, inner]."""

    index: int
    stride: int
    outer: int
    inner: int
    after: tuple[int, ...] = ()
    """The strides whose cells come before its own in the same output."""
    runs: int = 1
    """How often its cells are listed: once for each anchor, in flat rows."""

    @property
    def channels(self) -> int:
        return self.outer * self.runs * self.inner

    @property
    def anchor_count(self) -> int | None:
        """None where the shape does not show it."""
        return self.runs if self.runs > 1 else self.outer if min(self.outer, self.inner) > 1 else None

    def _values(self, outputs: Outputs, size: Size) -> Floats:
        """As [runs, outer, cells, inner]."""
        first, count = (self.runs * cell_count(size, strides) for strides in (self.after, (self.stride,)))
        values = outputs[self.index].reshape(self.outer, -1, self.inner)[:, first : first + count]
        return values.reshape(self.outer, self.runs, -1, self.inner).swapaxes(0, 1)

    def by_cell(self, outputs: Outputs, size: Size) -> Floats:
        """As [cells, channels]."""
        return self._values(outputs, size).transpose(2, 0, 1, 3).reshape(-1, self.channels)

    def by_anchor(self, outputs: Outputs, size: Size, count: int) -> Floats:
        """As [anchors, cells, values]."""
        if self.outer * self.runs == count:
            return self._values(outputs, size).reshape(count, -1, self.inner)
        return self.by_cell(outputs, size).reshape(-1, count, self.channels // count).swapaxes(0, 1)


@dataclass(frozen=True)
class Pyramid:
    """All of a model's outputs, as feature maps."""

    levels: tuple[tuple[FeatureMap, ...], ...]
    """Each stride's maps, narrowest first. The finest stride comes first."""
    spare: int | None
    """An output that is finer than all of them, as mask prototypes are."""

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(level[0].stride for level in self.levels)

    @property
    def uniform(self) -> bool:
        return len({tuple(part.channels for part in level) for level in self.levels}) == 1

    @classmethod
    def find(cls, clues: Clues) -> "Pyramid | None":
        """None unless every output has its place."""
        if any(len(shape) < 2 or min(shape) < 1 for shape in clues.shapes):
            return None
        found = []
        for spare in (None, *(index for index, shape in enumerate(clues.shapes) if _is_fine(shape, clues.size))):
            shapes = {index: shape for index, shape in enumerate(clues.shapes) if index != spare}
            maps = sorted(_maps(shapes, clues.size), key=lambda part: (part.stride, part.channels, part.index))
            levels = tuple(tuple(level) for _, level in itertools.groupby(maps, lambda part: part.stride))
            if len(levels) > 1 or (levels and spare is None and all(len(shape) > 3 for shape in shapes.values())):
                found.append(cls(levels, spare))
        return min(found, key=lambda pyramid: not pyramid.uniform, default=None)

    def arranged(self, clues: Clues) -> "Pyramid":
        """Flat rows do not show the order of their strides and anchors, but in the right one neighbours are alike.

        Values without any pattern, which no convolution gives, keep the usual order.
        """
        coarsest_first = {stride: self.strides[:place:-1] for place, stride in enumerate(self.strides)}
        flat = {part.index for level in self.levels for part in level if part.after}

        def variant(part: FeatureMap, backwards: bool, cell_by_cell: bool) -> FeatureMap:
            if backwards and part.index in flat:
                part = replace(part, after=coarsest_first[part.stride])
            return replace(part, runs=1, inner=part.channels) if cell_by_cell and part.outer == 1 else part

        variants = dict.fromkeys(
            replace(self, levels=tuple(tuple(variant(part, *choice) for part in level) for level in self.levels))
            for choice in itertools.product((False, True), repeat=2)
        )
        if len(variants) == 1:
            return self
        return min(variants, key=lambda other: other._roughness(clues) * (1 if other == self else _CLEARLY_SMOOTHER))

    def _roughness(self, clues: Clues) -> float:
        """The squared error that is left when a cell is predicted from its stride's mean and two neighbours."""
        total = 0.0
        for part in itertools.chain(*self.levels):
            values = part.by_cell(clues.sample(), clues.size).reshape(*grid_shape(clues.size, part.stride)[::-1], -1)
            values = values - values.mean(axis=(0, 1), dtype=np.float64)
            near = np.zeros_like(values)
            near[1:] += values[:-1]
            near[:, 1:] += values[:, :-1]
            own, both, theirs = (
                np.einsum("yxc,yxc->c", *pair) for pair in ((values, values), (values, near), (near, near))
            )
            total += float((own - both**2 / np.maximum(theirs, 1e-20)).sum())
        return total


def stride_of(shapes: Sequence[Shape], size: Size) -> int:
    """The coarsest stride that outputs of these shapes show, or 0."""
    maps = _maps({index: shape for index, shape in enumerate(shapes) if min(shape, default=0) > 0}, size)
    strides = {part.stride for part in maps}
    return max(strides) if len(strides) > 1 else 0


def roles_of(contents: Sequence[tuple[FeatureMap, str]]) -> dict[int, str]:
    """For each output, its strides and what it holds at them."""
    roles = {}
    for index in sorted({part.index for part, _ in contents}):
        own = [(str(part.stride), words) for part, words in contents if part.index == index]
        strides, words = (dict.fromkeys(column) for column in zip(*own, strict=True))
        roles[index] = f"stride {', '.join(strides)}: {' + '.join(words)}"
    return roles


def _is_fine(shape: Shape, size: Size) -> bool:
    return len(shape) == 4 and any(grid_shape(size, stride)[::-1] in (shape[1:3], shape[2:]) for stride in (1, 2, 4))


def _maps(shapes: dict[int, Shape], size: Size) -> list[FeatureMap]:
    """Outputs of one rank share an axis for their cells if they can, which settles that of [1, 80, 80, 80]."""
    maps = []
    for rank in sorted({len(shape) for shape in shapes.values()}):
        options = [dict(_placings(index, shape, size)) for index, shape in shapes.items() if len(shape) == rank]
        if not all(options):
            return []
        shared = [[option[axes] for option in options] for axes in options[0] if all(axes in o for o in options)]
        separate = [min(option.values(), key=lambda parts: parts[0].stride) for option in options]
        maps += max((list(itertools.chain(*outputs)) for outputs in (*shared, separate)), key=_regularity)
    return maps


def _regularity(maps: Sequence[FeatureMap]) -> tuple[bool, int]:
    """Whether every stride has the same channels, and how many strides there are."""
    strides = {part.stride for part in maps}
    channels = {tuple(sorted(part.channels for part in maps if part.stride == stride)) for stride in strides}
    return len(channels) == 1 < len(strides), len(strides)


def _placings(index: int, shape: Shape, size: Size) -> Iterator[tuple[tuple[int, int], Sequence[FeatureMap]]]:
    """Each span of axes that could hold the cells, with the maps that the output then has. Grids come first."""
    for axes, start in itertools.product((2, 1), reversed(range(len(shape)))):
        lengths, outer, inner = shape[start : start + axes], math.prod(shape[:start]), math.prod(shape[start + axes :])
        if axes == 2 and len(shape) > 3:
            for stride in _STRIDES:
                if lengths == grid_shape(size, stride)[::-1] and start:
                    yield (start, axes), [FeatureMap(index, stride, outer, inner)]
                    break
        elif axes == 1 and lengths[0] > 3:
            for runs in (1, 3, 2):
                cells = lengths[0] / runs
                strides = strides_for(cells, size) or [s for s in _STRIDES if cell_count(size, (s,)) == cells][:1]
                if strides:
                    yield (
                        (start, axes),
                        [FeatureMap(index, s, outer, inner, tuple(strides[:n]), runs) for n, s in enumerate(strides)],
                    )
                    break
