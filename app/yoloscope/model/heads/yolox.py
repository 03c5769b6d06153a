"""YOLOX: objectness rows whose boxes are still offsets and logarithms in their grid cell."""

from dataclasses import dataclass, replace
from typing import Self

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import bounded_exp, centres_to_xyxy, grid_cells, strides_for
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs
from yoloscope.model.heads.objectness import has_objectness, score_rows
from yoloscope.model.heads.table import Table, tables
from yoloscope.results import Size


@dataclass(frozen=True, kw_only=True)
class YoloxHead(Head):
    name = "yolox"
    conventions = replace(Head.conventions, color="bgr", scale=(1.0,))
    centred = False

    class_count: int
    table: Table
    strides: tuple[int, ...]

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        for table, row_count in tables(clues, min_width=6):
            if strides := strides_for(row_count, clues.size):
                rows, cells = table.rows(clues.sample()), grid_cells(clues.size, strides)
                decoded = evidence.follows(rows[:, 0], cells[:, 0] * cells[:, 2])
                if decoded or evidence.are_fractions(rows[:, :4]) or not has_objectness(rows):
                    raise Mismatch("its columns are not offsets, logarithms, objectness and class scores")
                return [cls(class_count=table.width - 5, table=table, strides=strides)]
        return []

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        table = self.table.rows(outputs)
        kept, scores, class_ids, best = score_rows(table, floor)
        rows, cells = table[kept], grid_cells(size, self.strides)[kept]
        xyxy = centres_to_xyxy(rows[:, :2] + cells[:, :2], bounded_exp(rows[:, 2:4])) * cells[:, 2:]
        return Candidates(xyxy, scores, class_ids, best)

    def roles(self) -> dict[int, str]:
        return {self.table.index: f"4 undecoded box values + objectness + {self.class_count} class scores"}

    def arithmetic(self, class_count: int) -> str:
        return (
            f"Its output has {self.table.width} channels = 5 + {self.class_count}; "
            f"{class_count} classes would need {5 + class_count}."
        )
