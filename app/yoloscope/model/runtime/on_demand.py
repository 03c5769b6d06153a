"""Computes mask coefficients, prototypes and keypoints only where objects survive NMS.

The network is split: a trunk gives the boxes, the classes and the features that those branches start from. A frame's
prediction keeps the features, so other thresholds can be applied later without another inference.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import openvino as ov

from yoloscope.model.graph.branches import Reach, handed_over, split_branch
from yoloscope.model.graph.input_spec import shape_of
from yoloscope.model.heads.base import Candidates, Outputs
from yoloscope.model.heads.levels import Level, LevelsHead
from yoloscope.model.heads.table import Extras
from yoloscope.model.runtime.patches import Features, PatchedBranch, Window
from yoloscope.pictures import Floats, Ints, Size

_PROTOTYPE_ROWS, _PROTOTYPE_STRIP = 18, 40  # a distant person's 72 pixels; the feature columns of five or six of them
_CELL_STRIP = 20


@dataclass(frozen=True)
class Layout:
    """One branch of a split network: each level's extras in turn, and then any prototypes."""

    features: int
    """The trunk's output that it starts from."""
    grid: tuple[int, int]
    """Their rows and columns."""
    reach: Reach


@dataclass(frozen=True)
class BranchGraphs:
    layout: Layout
    strip: ov.Model
    whole: ov.Model


def split(graph: ov.Model, head: LevelsHead, float_type: str) -> tuple[ov.Model, list[BranchGraphs]] | None:
    """A cut graph's trunk, and its branches. None where one is not local."""
    indices = [level.indices[2] for level in head.levels]
    if head.extras.prototypes:
        indices.append(head.extras.prototypes.index)
    outputs = [graph.get_results()[index].input_value(0) for level in head.levels for index in level.indices[:2]]
    places: dict[ov.Output, int] = {}
    parts = []
    for number, index in enumerate(indices):
        branch = split_branch(graph, index, float_type)
        if not branch:
            return None
        if branch.features not in places:
            places[branch.features] = len(outputs)
            outputs.append(handed_over(branch.features, float_type))
        _, rows, columns, channels = shape_of(branch.layers.input(0))
        sound, width = (1, _CELL_STRIP) if number < len(head.levels) else (_PROTOTYPE_ROWS, _PROTOTYPE_STRIP)
        height = math.ceil((sound + 2 * branch.reach.halo) / branch.reach.scale)
        strip = branch.layers.clone()
        strip.reshape([1, min(height, rows), min(max(width, height + 1), columns), channels])
        parts.append(BranchGraphs(Layout(places[branch.features], (rows, columns), branch.reach), strip, branch.layers))
    return ov.Model(outputs, graph.get_parameters()).clone(), parts


class Branches:
    """A split network's compiled branches. `head` reads the outputs of the network before it was split."""

    def __init__(self, head: LevelsHead, layouts: Sequence[Layout], branches: Sequence[PatchedBranch]) -> None:
        self.head, self.layouts, self.branches = head, layouts, branches
        levels = tuple(Level(level.stride, (2 * n, 2 * n + 1)) for n, level in enumerate(head.levels))
        self._trunk_head = replace(head, levels=levels, extras=Extras())

    def decode(self, outputs: Outputs, size: Size, floor: float) -> tuple[Candidates, "Deferred"]:
        """The trunk's outputs as candidates without their extras, and what gives those."""
        found = self._trunk_head.decode(outputs, size, floor)
        assert found.places is not None
        strides = set(found.places[:, 2].tolist())
        used = [level.stride in strides for level in self.head.levels] + [bool(strides)]
        wanted = {layout.features for layout, is_used in zip(self.layouts, used, strict=False) if is_used}
        return found, Deferred(self, found, {index: outputs[index][0].copy() for index in wanted}, size)

    def are_exact(self, outputs: Outputs) -> bool:
        """Whether each gives the same on patches of the trunk's features as on all of them."""
        pairs = zip(self.layouts, self.branches, strict=True)
        return all(branch.is_exact(outputs[layout.features][0]) for layout, branch in pairs)

    def dense_outputs(self, outputs: Outputs) -> list[Floats]:
        """Copies of what the network would give if it were not split."""
        wholes = []
        for layout, branch in zip(self.layouts, self.branches, strict=True):
            with branch.whole.infer([(0, outputs[layout.features][0])]) as values:
                wholes.append(values[None].copy())
        count = len(self.head.levels)
        levels = ((outputs[2 * n].copy(), outputs[2 * n + 1].copy(), wholes[n]) for n in range(count))
        return [*(values for level in levels for values in level), *wholes[count:]]


class Deferred:
    """One frame's features, and what has been computed from them so far."""

    def __init__(self, network: Branches, found: Candidates, features: dict[int, Features], size: Size) -> None:
        self._network, self._found, self._features, self._size = network, found, features, size
        self._maps: dict[int, tuple[Floats, np.ndarray]] = {}

    @property
    def prototype_grid(self) -> tuple[int, int]:
        """Rows and columns."""
        return self._grid(-1)

    def extras(self, rows: Ints) -> Candidates:
        """Only these candidates, with their coefficients or keypoints."""
        found, head = self._found, self._network.head
        assert found.places is not None
        places = found.places[rows]
        columns = np.empty((len(rows), head.extras.width), np.float32)
        for number, level in enumerate(head.levels):
            here = places[:, 2] == level.stride
            if here.any():
                xs, ys = places[here, :2].astype(np.int64).T
                cells = [(x, y, x + 1, y + 1) for x, y in zip(xs.tolist(), ys.tolist(), strict=True)]
                columns[here] = self._filled(number, cells)[ys, xs]
        few = Candidates(found.xyxy[rows], found.scores[rows], found.class_ids[rows], found.best_score)
        if head.extras.prototypes:
            return replace(few, coefficients=columns)
        points = head.decode_extras(columns, places[:, :2] + 0.5, places[:, 2:])
        return head.extras.attach(few, points, Outputs([]), self._size)

    def prototypes(self, windows: Sequence[Window]) -> Floats:
        """[P, rows, columns], which hold sense only inside the windows."""
        return self._filled(len(self._network.branches) - 1, windows).transpose(2, 0, 1)

    def _grid(self, number: int) -> tuple[int, int]:
        layout = self._network.layouts[number]
        return layout.grid[0] * layout.reach.scale, layout.grid[1] * layout.reach.scale

    def _filled(self, number: int, windows: Sequence[Window]) -> Floats:
        branch = self._network.branches[number]
        grid = self._grid(number)
        if number not in self._maps:
            self._maps[number] = np.empty((*grid, branch.strip.output_channels), np.float32), np.zeros(grid, np.bool_)
        values, known = self._maps[number]
        if windows:
            branch.fill(self._features[self._network.layouts[number].features], windows, values, known)
        return values
