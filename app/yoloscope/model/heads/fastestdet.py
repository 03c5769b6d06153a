"""FastestDet: one grid without anchors, whose cells have an objectness, a raw box and a softmax over the classes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import best_classes, centres_to_xyxy, grid_cells, sigmoid
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs
from yoloscope.model.heads.feature_maps import FeatureMap, Pyramid
from yoloscope.pictures import Size
from yoloscope.results import box_ious

_SAME_BOX = 0.75  # a rider and the bicycle overlap less


@dataclass(frozen=True, kw_only=True)
class FastestDetHead(Head):
    name = "fastestdet"
    conventions = replace(Head.conventions, color="bgr", fit="stretch")

    class_count: int
    values: FeatureMap

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        pyramid = Pyramid.find(clues)
        if not pyramid or len(clues.shapes) != 1 or len(pyramid.levels) != 1 or pyramid.levels[0][0].channels < 6:
            return []
        values = pyramid.levels[0][0]
        rows = values.by_cell(clues.sample(), clues.size)
        scored = evidence.are_fractions(rows[:, 0]) and evidence.add_up_to_one(rows[:, 5:])
        if not scored or np.median(rows[:, 0]) > 0.3 or evidence.are_fractions(rows[:, 1:5]):
            raise Mismatch("its channels are not an objectness, a raw box and class scores")
        return [cls(class_count=values.channels - 5, values=values)]

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        table = self.values.by_cell(outputs, size)
        objectness, classes = table[:, :1].clip(0), table[:, 5:].max(axis=1, keepdims=True).clip(0)
        kept, scores, _, best = best_classes(objectness**0.6 * classes**0.4, floor)
        rows, cells = table[kept], grid_cells(size, (self.values.stride,))[kept]
        centres = (np.tanh(rows[:, 1:3]) + cells[:, :2]) * cells[:, 2:]
        xyxy, class_ids = centres_to_xyxy(centres, sigmoid(rows[:, 3:5]) * size), rows[:, 5:].argmax(axis=1)
        # A cell has one class, so where neighbours give the same box under two names, the weaker name is a mistake.
        rivals = (class_ids[:, None] != class_ids) & (scores[:, None] < scores)
        own = ~(rivals & (box_ious(xyxy, xyxy) > _SAME_BOX)).any(axis=1)
        return Candidates(xyxy[own], scores[own], class_ids[own], best)

    def roles(self) -> dict[int, str]:
        return {self.values.index: f"objectness + 4 undecoded box values + {self.class_count} class scores"}
