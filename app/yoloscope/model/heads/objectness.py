"""YOLOv5, v6 and v7: decoded rows of box, objectness and class scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import best_classes, centres_to_xyxy, highest, strides_for
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs
from yoloscope.model.heads.table import Extras, Table, tables
from yoloscope.results import Floats, Ints, Size


@dataclass(frozen=True, kw_only=True)
class ObjectnessHead(Head):
    name = "objectness"

    class_count: int
    table: Table
    extras: Extras

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        for table, row_count in tables(clues, min_width=6):
            if not any(strides_for(row_count / anchors, clues.size) for anchors in (3, 1, 2, 4)):
                continue
            rows = table.rows(clues.sample())
            extras = Extras.stated(clues) or _keypoints_shown(rows)
            class_count = table.width - 5 - extras.width
            if class_count < 1 or not has_objectness(rows[:, : 5 + class_count]):
                raise Mismatch(f"{table.width} columns are not 4 box values + objectness + class scores{extras.words}")
            if rows[:, 2:4].min() < -0.02 or not _spans_the_picture(rows[:, :2], clues.size):
                raise Mismatch("its first four columns are not decoded boxes")
            normalised = evidence.are_normalised(rows[:, :4])
            return [cls(class_count=class_count, task=extras.task, normalised=normalised, table=table, extras=extras)]
        return []

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        table = self.table.rows(outputs)
        kept, scores, class_ids, best = score_rows(table[:, : 5 + self.class_count], floor)
        rows, scale = table[kept], self.pixel_scale(size)
        found = Candidates(centres_to_xyxy(rows[:, :2] * scale, rows[:, 2:4] * scale), scores, class_ids, best)
        return self.extras.attach(found, rows[:, 5 + self.class_count :], outputs, size)

    def roles(self) -> dict[int, str]:
        columns = f"4 box values + objectness + {self.class_count} class scores{self.extras.words}"
        return {self.table.index: columns} | self.extras.roles()

    def arithmetic(self, class_count: int) -> str:
        return (
            f"Its output has {self.table.width} channels = 5 + {self.class_count}{self.extras.words}; "
            f"{class_count} classes would need {5 + class_count + self.extras.width}."
        )


def _keypoints_shown(rows: Floats) -> Extras:
    """YOLOv7-pose: after the scores come triples of x and y, which move with the box, and a score."""
    for first in range(6, rows.shape[1] - 2):
        if not evidence.are_fractions(rows[:, first]):
            points = rows[:, first:]
            moves = evidence.follows(points[:, 0], rows[:, 0]) and evidence.follows(points[:, 1], rows[:, 1])
            if moves and points.shape[1] % 3 == 0 and evidence.are_fractions(points[:, 2::3]):
                return Extras(keypoint_shape=(points.shape[1] // 3, 3))
            break
    return Extras()


def has_objectness(rows: Floats) -> bool:
    return evidence.are_fractions(rows[:, 4:]) and evidence.are_sparse_scores(rows[:, 4:5] * rows[:, 5:])


def score_rows(table: Floats, floor: float) -> tuple[Ints, Floats, Ints, float]:
    """Like `best_classes`, for objectness × class score. Objectness alone rules out nearly every row first."""
    likely = np.flatnonzero(table[:, 4] >= min(floor, highest(table[:, 4])))
    kept, scores, class_ids, best = best_classes(table[likely, 5:] * table[likely, 4:5], floor)
    return likely[kept], scores, class_ids, best


def _spans_the_picture(centres: Floats, size: Size) -> bool:
    """Decoded centres spread evenly over the input, and neighbouring rows lie close; offsets in a cell do not."""
    spread = centres.std(axis=0) / (1 if evidence.are_normalised(centres) else np.array(size))
    steps = np.median(np.abs(np.diff(centres[:, 1]))) / max(float(centres[:, 1].std()), 1e-9)
    return bool(np.all((spread > 0.2) & (spread < 0.4)) and steps < 0.15)
