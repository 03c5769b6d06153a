"""An anchor-free head without its decoding: raw box distances and class logits for each stride.

Exports for NPUs come like this, and so do the graphs that `strip_decode` shortens. The logits are thresholded first,
and boxes, keypoints and angles are worked out only for the few cells that pass.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import centres_to_xyxy, grid_cells, grid_shape, logit, sigmoid, softmax
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs
from yoloscope.model.heads.feature_maps import FeatureMap, Pyramid, roles_of
from yoloscope.model.heads.level_parts import divide
from yoloscope.model.heads.table import Extras
from yoloscope.pictures import Floats, Ints, Size


@dataclass(frozen=True)
class Level:
    """One stride's boxes, classes and any extras: channels-last outputs, or the head's `parts` where it has them."""

    stride: int
    indices: tuple[int, ...]


@dataclass(frozen=True)
class ChannelRange:
    """Some channels of a feature map."""

    values: FeatureMap
    start: int
    width: int


@dataclass(frozen=True, kw_only=True)
class LevelsHead(Head):
    name = "levels"
    default_iou = 0.7

    class_count: int
    levels: tuple[Level, ...]
    bins: int
    """How many logits give each side's distance; 1 where it is given directly."""
    extras: Extras
    parts: tuple[ChannelRange, ...] = ()
    activated: bool = False
    plain_extras: bool = False
    """YOLO26's way: keypoints are plain offsets from the cell's centre, and the angle is in radians."""
    finished_extras: bool = False
    """The graph has decoded the keypoints, or has taken the angle's sigmoid."""
    top: int | None = None
    """End-to-end: every class of a cell is a candidate of its own, and this many are kept."""

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        pyramid = Pyramid.find(clues)
        if not pyramid or not pyramid.uniform or len(pyramid.levels) < 2:
            return []
        if any(part.runs > 1 for part in pyramid.levels[0]):
            return []
        pyramid = pyramid.arranged(clues)
        division = divide(pyramid, clues)
        if not division:
            raise Mismatch("its channels are not box distances, class scores and perhaps masks, keypoints or an angle")
        spans, extras = division.spans, division.extras
        head = cls(
            class_count=division.classes.width,
            task=extras.task,
            levels=tuple(
                Level(stride, tuple(range(n * len(spans), (n + 1) * len(spans))))
                for n, stride in enumerate(pyramid.strides)
            ),
            parts=tuple(
                ChannelRange(level[span.place], span.start, span.width) for level in pyramid.levels for span in spans
            ),
            bins=division.boxes.width // 4,
            extras=extras,
            activated=evidence.are_fractions(division.classes.values),
        )
        return head._codings(division.rest.values, grid_cells(clues.size, pyramid.strides)) if division.rest else [head]

    def _codings(self, columns: Floats, cells: Floats) -> list[Self]:
        """The ways in which the extras may be coded. Only YOLO26, which has no bins, gives them plainly."""
        if self.extras.angle:
            if self.bins > 1 and evidence.are_fractions(columns):
                return [replace(self, finished_extras=True)]
            radians = np.mean(np.abs(columns - math.pi / 4) < math.pi / 2 + 0.02)
            both = [replace(self, plain_extras=True), self]
            return both[:: 1 if radians > 0.9 else -1] if self.bins == 1 else both[:1] if radians == 1 else both[1:]
        if not self.extras.keypoint_shape:
            return [self]
        xy = self.extras.keypoints(columns)[..., :2]
        if all(evidence.follows(xy[..., axis].mean(axis=1), cells[:, axis] * cells[:, 2]) for axis in (0, 1)):
            extras = replace(self.extras, normalised=evidence.are_normalised(xy))
            return [replace(self, extras=extras, finished_extras=True)]
        return [replace(self, plain_extras=True), self] if self.bins == 1 else [self]

    def _parts(self, outputs: Outputs, level: Level, size: Size) -> list[Floats]:
        """Boxes, classes and any extras, each as [cells, channels]."""
        if not self.parts:
            return [outputs[index].reshape(-1, outputs[index].shape[-1]) for index in level.indices]
        parts = [self.parts[index] for index in level.indices]
        return [part.values.by_cell(outputs, size)[:, part.start : part.start + part.width] for part in parts]

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        least, best = floor if self.activated else logit(floor), -math.inf
        picked: list[list[Floats]] = []
        ids: list[Ints] = []
        for level in self.levels:
            boxes, classes, *extra = self._parts(outputs, level, size)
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
        columns = self.decode_extras(columns, centres, strides)
        xyxy = self._decode_boxes(boxes, centres, columns) * strides
        found = Candidates(xyxy, scores[:-1], class_ids, float(scores.max()), places=places)
        return self.extras.attach(found, columns, outputs, size)

    def _decode_boxes(self, sides: Floats, centres: Floats, columns: Floats) -> Floats:
        if self.bins > 1:
            sides = np.einsum("nsb,b->ns", softmax(sides.reshape(-1, 4, self.bins)), np.arange(self.bins, dtype="f4"))
        before, after = sides[:, :2], sides[:, 2:]
        if not self.extras.angle:
            return np.concatenate([centres - before, centres + after], axis=1)
        (along, across), cos, sin = ((after - before) / 2).T, np.cos(columns[:, 0]), np.sin(columns[:, 0])
        shift = np.stack([along * cos - across * sin, along * sin + across * cos], axis=1)
        return centres_to_xyxy(centres + shift, before + after)

    def decode_extras(self, columns: Floats, centres: Floats, strides: Floats) -> Floats:
        if self.extras.angle and not self.plain_extras:
            return ((columns if self.finished_extras else sigmoid(columns)) - 0.25) * np.float32(math.pi)
        if self.extras.keypoint_shape and not self.finished_extras:
            points = self.extras.keypoints(columns)
            offsets = points[..., :2] if self.plain_extras else points[..., :2] * 2 - 0.5
            points[..., :2] = (offsets + centres[:, None]) * strides[:, None]
            if not self.parts:  # otherwise the extras say whether the graph has taken it
                points[..., 2:] = sigmoid(points[..., 2:])
            return points.reshape(columns.shape)
        return columns

    def roles(self) -> dict[int, str]:
        boxes = f"{4 * self.bins} box logits" if self.bins > 1 else "4 box distances"
        words = [boxes, f"{self.class_count} class values", self.extras.words.lstrip(" +")]
        contents = [
            (self.parts[index].values if self.parts else FeatureMap(index, level.stride, 1, 1), word)
            for level in self.levels
            for index, word in zip(level.indices, words, strict=False)
        ]
        return roles_of(contents) | self.extras.roles()
