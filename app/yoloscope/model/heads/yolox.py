"""YOLOX: objectness rows whose boxes are still offsets and logarithms in their grid cell."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import bounded_exp, centres_to_xyxy, grid_cells, sigmoid, strides_for
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs
from yoloscope.model.heads.feature_maps import Pyramid
from yoloscope.model.heads.objectness import check_not_anchor_free, has_objectness, score_rows
from yoloscope.model.heads.table import OutputTable, tables
from yoloscope.pictures import Floats, Size


@dataclass(frozen=True, kw_only=True)
class YoloxHead(Head):
    name = "yolox"
    conventions = replace(Head.conventions, color="bgr", scale=(1.0,))
    centred = False

    class_count: int
    table: OutputTable
    strides: tuple[int, ...]
    """In the order of the rows."""
    logits: bool = False
    """Objectness and class scores have not had their sigmoid."""

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        for table, row_count in tables(clues, min_width=6):
            strides = strides_for(row_count, clues.size)
            if strides:
                pyramid = Pyramid.find(clues)
                if pyramid and pyramid.arranged(clues).levels[0][0].after:
                    strides = strides[::-1]
                rows, cells = table.rows(clues.sample()), grid_cells(clues.size, strides)
                logits = evidence.are_background_logits(rows[:, 4:5])
                scores = sigmoid(rows[:, 4:]) if logits else rows[:, 4:]
                if not _are_offsets(rows[:, :4], cells) or not has_objectness(scores[:, :1], scores[:, 1:]):
                    raise Mismatch("its columns are not offsets, logarithms, objectness and class scores")
                check_not_anchor_free(scores[:, 1:])
                return [cls(class_count=table.width - 5, table=table, strides=strides, logits=logits)]
        return []

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        table = self.table.rows(outputs)
        values = sigmoid(table[:, 4:]) if self.logits else table[:, 4:]
        kept, scores, class_ids, best = score_rows(values[:, 0], values[:, 1:], floor)
        rows, cells = table[kept], grid_cells(size, self.strides)[kept]
        xyxy = centres_to_xyxy(rows[:, :2] + cells[:, :2], bounded_exp(rows[:, 2:4])) * cells[:, 2:]
        return Candidates(xyxy, scores, class_ids, best)

    def roles(self) -> dict[int, str]:
        return self.table.roles(f"4 undecoded box values + objectness + {self.class_count} class scores")

    def arithmetic(self, class_count: int) -> str:
        return (
            f"Its output has {self.table.width} channels = 5 + {self.class_count}; "
            f"{class_count} classes would need {5 + class_count}."
        )


def _are_offsets(boxes: Floats, cells: Floats) -> bool:
    """Offsets from a cell's corner lie about a half, and often leave the cell. Logits lie about 0, distances above."""
    if evidence.follows(boxes[:, 0], cells[:, 0] * cells[:, 2]):
        return False
    return bool(0.2 < np.median(boxes[:, :2]) < 1 and np.mean(boxes[:, :2] < 0) > 0.02)
