"""An anchor-free head without its decoding: raw box distances and class logits for each stride.

Exports for NPUs come like this, and so do the graphs that `model.cut` shortens. The logits are thresholded first,
and boxes, keypoints and angles are worked out only for the few cells that pass.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import centres_to_xyxy, grid_shape, logit, sigmoid, softmax
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs
from yoloscope.model.heads.grid import find_grids
from yoloscope.model.heads.table import Extras
from yoloscope.results import Floats, Ints, Size

_USUAL_BOX_CHANNELS = 64


@dataclass(frozen=True)
class Level:
    """The outputs of one stride: boxes, classes and extras, or the first two joined in one."""

    stride: int
    indices: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class LevelsHead(Head):
    name = "levels"
    default_iou = 0.7

    class_count: int
    levels: tuple[Level, ...]
    bins: int
    """How many logits give each side's distance; 1 where it is given directly."""
    extras: Extras
    channels_last: bool = True
    activated: bool = False
    plain_extras: bool = False
    """YOLO26's way: keypoints are plain offsets from the cell's centre, and the angle is in radians."""
    top: int | None = None
    """End-to-end: every class of a cell is a candidate of its own, and this many are kept."""

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        grids = find_grids(clues)
        if not grids or clues.hints.anchors or len(clues.shapes[0]) != 4:
            return []
        levels, counts, others = [], set(), []
        for stride, group in itertools.groupby(grids, lambda grid: grid.stride):
            ordered = sorted(group, key=lambda grid: (grid.channels != _USUAL_BOX_CHANNELS, -grid.channels))
            parts = ordered[:2]
            others += ordered[2:]
            if len(parts) == 2 and parts[0].channels != _USUAL_BOX_CHANNELS:
                return []
            levels.append(Level(stride, tuple(part.index for part in parts)))
            counts.add(sum(part.channels for part in parts) - _USUAL_BOX_CHANNELS)
        class_count = counts.pop()
        if counts or class_count < 1 or len(levels) < 2:
            return []
        head = cls(
            class_count=class_count,
            levels=tuple(levels),
            bins=16,
            extras=Extras(),
            channels_last=grids[0].order == "HWAC",
        )
        # A third output may be the sum of the scores, which some exporters add as a shortcut.
        if not all(evidence.are_sparse_scores(clues.sample()[grid.index].reshape(-1, 1)) for grid in others):
            raise Mismatch("a stride has more than boxes and classes, and raw keypoints or angles are not read")
        boxes, classes, *_ = head._parts(clues.sample(), levels[0])
        activated = evidence.are_sparse_scores(classes)
        # Background logits are all far below zero; an anchor grid's box values, which lie among them, are not.
        if not activated and (np.median(classes, axis=0).max() > -3 or np.median(boxes) < -3):
            raise Mismatch("its channels are not 64 box logits followed by class logits")
        return [replace(head, activated=activated)]

    def _parts(self, outputs: Outputs, level: Level) -> list[Floats]:
        """Boxes, classes and any extras, each as [cells, channels]."""
        arrays = [outputs[index][0] for index in level.indices]
        parts = [a.reshape(-1, a.shape[2]) if self.channels_last else a.reshape(a.shape[0], -1).T for a in arrays]
        return parts if len(parts) > 1 else [parts[0][:, : 4 * self.bins], parts[0][:, 4 * self.bins :]]

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        least, best = floor if self.activated else logit(floor), -math.inf
        picked: list[list[Floats]] = []
        ids: list[Ints] = []
        for level in self.levels:
            boxes, classes, *extra = self._parts(outputs, level)
            cells, class_ids = np.divmod(np.flatnonzero(classes >= least), self.class_count)
            if not len(cells):
                best = max(best, float(classes.max()))
            elif self.top is None:
                cells = cells[np.flatnonzero(np.diff(cells, prepend=-1))]
                class_ids = classes[cells].argmax(axis=1)
            places = np.empty((len(cells), 3), np.float32)
            places[:, 1], places[:, 0] = np.divmod(cells, grid_shape(size, level.stride)[0])
            places[:, 2] = level.stride
            picked.append([classes[cells, class_ids], places, boxes[cells], extra[0][cells] if extra else places])
            ids.append(class_ids)
        values, places, boxes, columns = (np.concatenate(column) for column in zip(*picked, strict=True))
        class_ids = np.concatenate(ids)
        if self.top is not None and len(values) > self.top:
            kept = np.argpartition(-values, self.top)[: self.top]
            values, places, boxes, columns = (a[kept] for a in (values, places, boxes, columns))
            class_ids = class_ids[kept]
        values = np.append(values, np.float32(best))
        scores = values if self.activated else sigmoid(values)
        centres, strides = places[:, :2] + 0.5, places[:, 2:]
        columns = self._decode_extras(columns, centres, strides)
        xyxy = self._decode_boxes(boxes, centres, columns) * strides
        return self.extras.attach(Candidates(xyxy, scores[:-1], class_ids, float(scores.max())), columns, outputs, size)

    def _decode_boxes(self, sides: Floats, centres: Floats, columns: Floats) -> Floats:
        if self.bins > 1:
            sides = np.einsum("nsb,b->ns", softmax(sides.reshape(-1, 4, self.bins)), np.arange(self.bins, dtype="f4"))
        before, after = sides[:, :2], sides[:, 2:]
        if not self.extras.angle:
            return np.concatenate([centres - before, centres + after], axis=1)
        (along, across), cos, sin = ((after - before) / 2).T, np.cos(columns[:, 0]), np.sin(columns[:, 0])
        shift = np.stack([along * cos - across * sin, along * sin + across * cos], axis=1)
        return centres_to_xyxy(centres + shift, before + after)

    def _decode_extras(self, columns: Floats, centres: Floats, strides: Floats) -> Floats:
        if self.extras.angle and not self.plain_extras:
            return (sigmoid(columns) - 0.25) * np.float32(math.pi)
        if self.extras.keypoint_shape:
            points = self.extras.keypoints(columns)
            offsets = points[..., :2] if self.plain_extras else points[..., :2] * 2 - 0.5
            points[..., :2] = (offsets + centres[:, None]) * strides[:, None]
            points[..., 2:] = sigmoid(points[..., 2:])
            return points.reshape(columns.shape)
        return columns

    def roles(self) -> dict[int, str]:
        parts = [f"{4 * self.bins} box logits", f"{self.class_count} class values", self.extras.words.lstrip(" +")]
        return {
            index: f"stride {level.stride}: {part if len(level.indices) > 1 else ' + '.join(parts[:2])}"
            for level in self.levels
            for index, part in zip(level.indices, parts, strict=False)
        } | self.extras.roles()
