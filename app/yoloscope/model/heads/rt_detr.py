"""Ultralytics' RT-DETR: a row for each query, with a 0..1 centre-form box and then its scores."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import best_classes, centres_to_xyxy, highest, strides_for
from yoloscope.model.heads.base import Candidates, Clues, Head, Outputs
from yoloscope.model.heads.table import OutputTable
from yoloscope.pictures import Size

_MAX_QUERIES = 1000
_BACKGROUND = 0.3  # most queries score below this, though far above a grid's empty cells


@dataclass(frozen=True, kw_only=True)
class RtDetrHead(Head):
    name = "rt-detr"
    conventions = replace(Head.conventions, fit="stretch")

    table: OutputTable
    ranked: bool
    """Newer exports sort the rows, and give a score and a class id in place of every class's score."""

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        shape, hints = clues.shapes[0], clues.hints
        if len(clues.shapes) != 1 or len(shape) != 3 or hints.task not in (None, "detect"):
            return []
        if not 1 < shape[1] <= _MAX_QUERIES or shape[2] < 5:
            return []
        if any(strides_for(length / anchors, clues.size) for length in shape[1:] for anchors in (1, 3)):
            return []
        table = OutputTable(0, shape[2])
        rows = table.rows(clues.sample())
        boxes = rows[:, :4]
        if not evidence.are_fractions(boxes) or not boxes.any(axis=1).all() or evidence.are_corners(boxes):
            return []
        ranked = table.width == 6 and evidence.are_whole(rows[:, 5]) and bool(np.all(np.diff(rows[:, 4]) <= 0))
        scores = rows[:, 4:5] if ranked else rows[:, 4:]
        if not evidence.are_fractions(scores) or np.median(scores.max(axis=1)) > _BACKGROUND:
            return []
        class_count = (len(hints.labels or ()) or clues.graph_class_count()) if ranked else table.width - 4
        return [cls(class_count=class_count, suppressed=True, normalised=True, table=table, ranked=ranked)]

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        table = self.table.rows(outputs)
        if self.ranked:
            kept = np.flatnonzero(table[:, 4] >= floor)
            scores, class_ids, best = table[kept, 4], np.rint(table[kept, 5]).astype(np.int64), highest(table[:, 4])
        else:
            kept, scores, class_ids, best = best_classes(table[:, 4:], floor)
        xyxy = self.in_pixels(centres_to_xyxy(table[kept, :2], table[kept, 2:4]), size)
        return Candidates(xyxy, scores, class_ids, best)

    def roles(self) -> dict[int, str]:
        return {0: f"4 box values + {'score + class id' if self.ranked else f'{self.class_count} class scores'}"}
