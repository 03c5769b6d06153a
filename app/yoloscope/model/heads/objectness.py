"""YOLOv5, v6 and v7: decoded rows of box, objectness and class scores."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import best_classes, centres_to_xyxy, highest, is_grid_count, strides_for
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs
from yoloscope.model.heads.table import Extras, OutputTable, Prototypes, check_keypoint_count, keypoints_shown, tables
from yoloscope.pictures import Floats, Ints, Size


@dataclass(frozen=True, kw_only=True)
class ObjectnessHead(Head):
    name = "objectness"

    class_count: int
    table: OutputTable
    extras: Extras
    corners: bool = False

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        for table, row_count in tables(clues, min_width=6):
            if not is_grid_count(row_count, clues.size):
                continue
            rows, prototypes = table.rows(clues.sample()), Prototypes.find(clues)
            corners = evidence.are_corners(rows[:, :4])
            centres = (rows[:, :2] + rows[:, 2:4]) / 2 if corners else rows[:, :2]
            if (not corners and rows[:, 2:4].min() < -0.02) or not evidence.span_the_picture(centres, clues.size):
                raise Mismatch("its first four columns are not decoded boxes")
            segments = prototypes and clues.hints.task in (None, "segment")
            extras = Extras(prototypes) if segments else keypoints_shown(rows, clues)
            classes, columns = extras.split(rows[:, 5:])
            if not has_objectness(rows[:, 4:5], classes):
                raise Mismatch(f"{table.width} columns are not 4 box values + objectness + class scores{extras.words}")
            if strides_for(row_count, clues.size):
                check_not_anchor_free(classes)
            check_keypoint_count(extras, classes.shape[1], clues)
            if extras.keypoint_shape:
                extras = replace(extras, normalised=evidence.are_normalised(extras.keypoints(columns)[..., :2]))
            return [
                cls(
                    class_count=classes.shape[1],
                    task=extras.task,
                    normalised=evidence.are_normalised(rows[:, :4]),
                    table=table,
                    extras=extras,
                    corners=corners,
                )
            ]
        return []

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        table = self.table.rows(outputs)
        classes, columns = self.extras.split(table[:, 5:])
        kept, scores, class_ids, best = score_rows(table[:, 4], classes, floor)
        boxes = self.in_pixels(table[kept, :4], size)
        xyxy = boxes if self.corners else centres_to_xyxy(boxes[:, :2], boxes[:, 2:])
        return self.extras.attach(Candidates(xyxy, scores, class_ids, best), columns[kept], outputs, size)

    def roles(self) -> dict[int, str]:
        columns = f"4 box values + objectness + {self.class_count} class scores{self.extras.words}"
        return self.table.roles(columns) | self.extras.roles()

    def arithmetic(self, class_count: int) -> str:
        return (
            f"Its output has {self.table.width} channels = 5 + {self.class_count}{self.extras.words}; "
            f"{class_count} classes would need {5 + class_count + self.extras.width}."
        )


def has_objectness(objectness: Floats, classes: Floats) -> bool:
    fractions = evidence.are_fractions(objectness) and evidence.are_fractions(classes)
    return fractions and evidence.are_sparse_scores(objectness * classes)


def check_not_anchor_free(classes: Floats) -> None:
    """Beside an objectness, classes are trained only on objects, so in the background they still share a whole."""
    if classes.shape[1] > 1 and np.median(classes.sum(axis=1)) < 0.1:
        raise Mismatch("its class scores are near zero in the background, so they have no objectness")


def score_rows(objectness: Floats, classes: Floats, floor: float) -> tuple[Ints, Floats, Ints, float]:
    """Like `best_classes`, for objectness × class score. Objectness alone rules out nearly every row first."""
    likely = np.flatnonzero(objectness >= min(floor, highest(objectness)))
    kept, scores, class_ids, best = best_classes(classes[likely] * objectness[likely, None], floor)
    return likely[kept], scores, class_ids, best
