"""Yolo-FastestV2: a cell has every anchor's box, then their objectnesses, then one softmax that they all share."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.base import Clues, Mismatch, Outputs
from yoloscope.model.heads.feature_maps import FeatureMap, Pyramid
from yoloscope.model.heads.grid import Grid, GridHead
from yoloscope.pictures import Floats, Size


@dataclass(frozen=True, kw_only=True)
class FastestV2Head(GridHead):
    name = "fastest-v2"
    conventions = replace(GridHead.conventions, color="bgr")

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        pyramid = Pyramid.find(clues)
        if not pyramid or not all(map(evidence.are_fractions, clues.sample())):
            return []
        if not cls._anchor_count(pyramid.levels[0][0], clues):
            raise Mismatch("its cells do not end in class scores that several boxes share")
        return super().recognise(clues)

    @classmethod
    def may_have(cls, count: int, values: FeatureMap, clues: Clues) -> bool:
        shaped = count > 1 and values.anchor_count is None and values.channels > 5 * count
        return shaped and evidence.add_up_to_one(values.by_cell(clues.sample(), clues.size)[:, 5 * count :])

    @classmethod
    def by_anchor(cls, values: FeatureMap, outputs: Outputs, size: Size, count: int) -> Floats:
        boxes, objectness, classes = np.split(values.by_cell(outputs, size), [4 * count, 5 * count], axis=1)
        shared = np.broadcast_to(classes, (count, *classes.shape))
        return np.concatenate([boxes.reshape(-1, count, 4).swapaxes(0, 1), objectness.T[..., None], shared], axis=2)

    def cell_words(self, grid: Grid, class_count: int) -> str:
        return f"{len(grid.anchors)} anchors × 5 + {class_count} shared class scores"

    def channels_for(self, class_count: int) -> int:
        return 5 * len(self.grids[0].anchors) + class_count
