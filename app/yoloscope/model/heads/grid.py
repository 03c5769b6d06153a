"""YOLOv3 and v4, and v5 and v7 without their decoding: a raw grid of anchor boxes for each stride."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import best_classes, bounded_exp, centres_to_xyxy, grid_shape, logit, sigmoid
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs, Shape
from yoloscope.model.identify.hints import Anchors, Pair
from yoloscope.results import Floats, Size

# The axes that bring an output without its batch to [anchor, row, column, value].
_AXES = {"ACHW": (0, 2, 3, 1), "HWAC": (2, 0, 1, 3), "AHWC": (0, 1, 2, 3)}
# An output's rank, the order of its axes, and the axis of its rows.
_LAYOUTS = ((4, "ACHW", 2), (4, "HWAC", 1), (5, "AHWC", 2), (5, "HWAC", 1), (5, "ACHW", 3))


@dataclass(frozen=True)
class Grid:
    index: int
    stride: int
    order: str
    channels: int
    anchors: tuple[Pair, ...] = ()
    """In the network's pixels."""
    xy_scale: float = 1.0

    def cells(self, outputs: Outputs, size: Size) -> Floats:
        columns, rows = grid_shape(size, self.stride)
        lengths = {"A": len(self.anchors), "H": rows, "W": columns, "C": -1}
        return outputs[self.index].reshape([lengths[axis] for axis in self.order]).transpose(_AXES[self.order])


def find_grids(clues: Clues) -> list[Grid]:
    """The outputs as grids, finest first; none unless every output is one."""
    # All share one order of axes, which settles that of [1, 80, 80, 80]: COCO's classes at stride 8.
    for layout in _LAYOUTS:
        grids = [_as_grid(index, shape, layout, clues.size) for index, shape in enumerate(clues.shapes)]
        if all(grids):
            return sorted(filter(None, grids), key=lambda grid: grid.stride)
    return []


def _as_grid(index: int, shape: Shape, layout: tuple[int, str, int], size: Size) -> Grid | None:
    rank, order, axis = layout
    for stride in (4, 8, 16, 32, 64, 128):
        if len(shape) == rank and shape[axis : axis + 2] == grid_shape(size, stride)[::-1]:
            return Grid(index, stride, order, int(np.prod(shape)) // (shape[axis] * shape[axis + 1]))
    return None


@dataclass(frozen=True, kw_only=True)
class GridHead(Head):
    name = "grid"
    conventions = replace(Head.conventions, fit="stretch")
    usual_unit: ClassVar[str] = "pixel"

    class_count: int
    grids: tuple[Grid, ...]
    squared: bool = False
    activated: bool = False
    """The graph has already turned objectness and class logits into scores."""
    activated_box_values: int = 0
    """How many have had their sigmoid too: 2 after OpenVINO's RegionYolo, all 4 in YOLOv5's exports for NPUs."""

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        grids, anchors = find_grids(clues), clues.hints.anchors
        if not grids or len({grid.channels for grid in grids}) > 1 + bool(anchors and anchors.by_stride):
            return []
        if not anchors:
            raise Mismatch("raw grids need their anchors: pass --anchors FILE, or put that file beside the model")
        shares = _share_out(anchors, grids)
        widths = {grid.channels / len(share) for grid, share in zip(grids, shares, strict=True)}
        width = widths.pop()
        if widths or width % 1 or width < 6:
            raise Mismatch(f"{grids[0].channels} channels are not {len(shares[0])} anchors × (5 + classes)")
        readings = []
        for unit in _units(anchors, cls.usual_unit, max(clues.size) / grids[-1].stride):
            placed = []
            for grid, share in zip(grids, shares, strict=True):
                x, y = clues.size if unit == "picture" else (grid.stride,) * 2 if unit == "cell" else (1, 1)
                pixels = tuple((width * x, height * y) for width, height in share)
                placed.append(replace(grid, anchors=pixels, xy_scale=anchors.xy_scales.get(grid.stride, 1.0)))
            readings.append(cls(class_count=int(width) - 5, grids=tuple(placed), squared=anchors.squared))
        if anchors.by_stride and clues.hints.origins.get("head", "").lower().endswith(".cfg"):
            return readings  # The graph was built from that cfg, so it is known to give logits.
        cells = readings[0].grids[0].cells(clues.sample(), clues.size)
        activated = evidence.are_fractions(cells[..., 4])
        if np.median(cells[..., 4]) > (0.1 if activated else -1):
            raise Mismatch("the fifth value of an anchor is not an objectness")
        done = next((count for count in (4, 2) if activated and evidence.are_fractions(cells[..., :count])), 0)
        readings = [replace(reading, activated=activated, activated_box_values=done) for reading in readings]
        if done == 4:
            return [replace(reading, squared=True) for reading in readings]
        if anchors.squared or anchors.xy_scales or len(grids) == 1:
            return readings
        squared = [replace(reading, squared=True) for reading in readings]
        return squared + readings if grids[0].order == "AHWC" else readings + squared

    def class_scores(self, values: Floats) -> Floats:
        return values if self.activated else sigmoid(values)

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        parts, best = [], 0.0
        for grid in self.grids:
            cells = grid.cells(outputs, size)
            least = min(floor if self.activated else logit(floor), float(cells[..., 4].max()))
            anchor, row, column = np.nonzero(cells[..., 4] >= least)
            values = cells[anchor, row, column]
            objectness = values[:, 4:5] if self.activated else sigmoid(values[:, 4:5])
            kept, scores, class_ids, top = best_classes(objectness * self.class_scores(values[:, 5:]), floor)
            values, xy_scale = values[kept], 2.0 if self.squared and grid.xy_scale == 1 else grid.xy_scale
            corner = np.stack([column[kept], row[kept]], axis=1, dtype=np.float32)
            done = self.activated_box_values
            fractions = np.hstack([values[:, :done], sigmoid(values[:, done:4])])
            centres = (fractions[:, :2] * xy_scale - (xy_scale - 1) / 2 + corner) * grid.stride
            factors = (2 * fractions[:, 2:]) ** 2 if self.squared else bounded_exp(values[:, 2:4])
            parts.append((centres_to_xyxy(centres, factors * np.array(grid.anchors)[anchor[kept]]), scores, class_ids))
            best = max(best, top)
        xyxy, scores, class_ids = (np.concatenate(column) for column in zip(*parts, strict=True))
        return Candidates(xyxy, scores, class_ids, best)

    def roles(self) -> dict[int, str]:
        sizes = "squared" if self.squared else "exponential"
        return {
            grid.index: f"stride {grid.stride}: {len(grid.anchors)} anchors × (5 + {self.class_count}), {sizes} sizes"
            for grid in self.grids
        }

    def arithmetic(self, class_count: int) -> str:
        anchors = len(self.grids[0].anchors)
        return (
            f"Its output has {self.grids[0].channels} channels = {anchors} anchors × (5 + {self.class_count}); "
            f"{class_count} classes would need {anchors * (5 + class_count)}."
        )


def _share_out(anchors: Anchors, grids: Sequence[Grid]) -> list[tuple[Pair, ...]]:
    """Each grid's anchors. Where the file doesn't say, runs of smaller anchors go to finer grids."""
    if anchors.by_stride and all(grid.stride in anchors.by_stride for grid in grids):
        return [anchors.by_stride[grid.stride] for grid in grids]
    each, left_over = divmod(len(anchors.sizes), len(grids))
    if left_over or not each:
        raise Mismatch(f"{len(anchors.sizes)} anchors cannot be shared evenly among {len(grids)} grids")
    runs = [anchors.sizes[start : start + each] for start in range(0, len(anchors.sizes), each)]
    return runs if anchors.unit == "cell" else sorted(runs, key=lambda run: sum(w * h for w, h in run))


def _units(anchors: Anchors, usual: str, cells_across: float) -> list[str]:
    largest = max(max(pair) for pair in anchors.sizes)
    if largest <= 1:
        return ["cell", "picture"] if anchors.unit == "cell" else ["picture", "cell"]
    if anchors.unit:
        return [anchors.unit]
    return ["pixel"] if largest > 2 * cells_across else ["cell", "pixel"] if usual == "cell" else ["pixel", "cell"]
