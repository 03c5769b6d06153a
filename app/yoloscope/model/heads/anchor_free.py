"""YOLOv8, v9, 11 and 12: a row for each grid cell, with its box, class scores and extras."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import best_classes, centres_to_xyxy, grid_cells, strides_for
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs
from yoloscope.model.heads.table import Extras, Table, tables
from yoloscope.results import Floats, Size


@dataclass(frozen=True, kw_only=True)
class AnchorFreeHead(Head):
    name = "anchor-free"
    default_iou = 0.7

    class_count: int
    table: Table
    extras: Extras
    corners: bool = False

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        hints = clues.hints
        for table, row_count in tables(clues, min_width=5):
            if clues.shapes[table.index] in clues.shapes[table.index + 1 :]:
                continue  # YOLOv9 gives its auxiliary branch first, and its main one last.
            strides = strides_for(row_count, clues.size)
            extras = Extras.stated(clues)
            stated = bool(extras and hints.labels and 4 + len(hints.labels) + extras.width == table.width)
            if extras and stated and strides and clues.pixel_coordinates and hints.task:
                return [cls._of(table, extras)]
            if not strides and not (stated and not hints.suppressed):
                continue
            rows = table.rows(clues.sample())
            if not strides and table.width > 5 and evidence.are_ids(rows[:, 5]):
                raise Mismatch("its sixth column holds class ids")
            positions = None
            if strides:
                cells = grid_cells(clues.size, strides)
                positions = cells[:, :2] * cells[:, 2:]
                if not (
                    evidence.follows(rows[:, 0], positions[:, 0]) and evidence.follows(rows[:, 1], positions[:, 1])
                ):
                    raise Mismatch("its first two columns are not the centres of boxes")
                extras = extras or _extras_shown(rows, positions)
            assert extras
            head = cls._of(table, extras)
            scores = rows[:, 4 : 4 + head.class_count]
            if head.class_count < 1 or not (evidence.are_sparse_scores(scores) or (stated and strides)):
                raise Mismatch(f"{table.width} columns are not 4 box values + class scores{extras.words}")
            if extras.keypoint_shape:
                keypoints = extras.keypoints(rows[:, -extras.width :])
                if positions is not None and not evidence.follows(keypoints[:, 0, 0], positions[:, 0]):
                    raise Mismatch(f"its last {extras.width} columns are not keypoints")
                extras = replace(extras, normalised=evidence.are_normalised(keypoints[..., :2]))
            boxes = rows[:, :4]
            corners = bool(strides) and not extras.angle and evidence.are_corners(boxes)
            return [replace(head, extras=extras, normalised=evidence.are_normalised(boxes), corners=corners)]
        return []

    @classmethod
    def _of(cls, table: Table, extras: Extras) -> Self:
        return cls(class_count=table.width - 4 - extras.width, task=extras.task, table=table, extras=extras)

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        table = self.table.rows(outputs)
        kept, scores, class_ids, best = best_classes(table[:, 4 : 4 + self.class_count], floor)
        rows = table[kept]
        xyxy = rows[:, :4] if self.corners else centres_to_xyxy(rows[:, :2], rows[:, 2:4])
        found = Candidates(xyxy * np.tile(self.pixel_scale(size), 2), scores, class_ids, best)
        return self.extras.attach(found, rows[:, 4 + self.class_count :], outputs, size)

    def roles(self) -> dict[int, str]:
        return {self.table.index: f"4 box values + {self.class_count} class scores{self.extras.words}"} | (
            self.extras.roles()
        )

    def arithmetic(self, class_count: int) -> str:
        return (
            f"Its output has {self.table.width} channels = 4 + {self.class_count}{self.extras.words}; "
            f"{class_count} classes would need {4 + class_count + self.extras.width}."
        )


def _extras_shown(rows: Floats, positions: Floats) -> Extras:
    """Keypoints move with their cell, and an angle is rarely near zero; class scores do neither."""
    width = rows.shape[1]
    for first in range(5, width - 1):
        if evidence.follows(rows[:, first], positions[:, 0]) and evidence.follows(rows[:, first + 1], positions[:, 1]):
            depth = 2 if first + 2 == width or evidence.follows(rows[:, first + 2], positions[:, 0]) else 3
            if (width - first) % depth == 0:
                return Extras(keypoint_shape=((width - first) // depth, depth))
    angle = width > 5 and not evidence.are_sparse_scores(rows[:, -1:])
    # Decoded YOLOX has these shapes too. Its only class stays in 0..1, as no angle does; of several, one is high
    # wherever the objectness is.
    classes = rows[rows[:, 4] > 0.3, 5 : width - angle]
    only_class = angle and width == 6 and evidence.are_fractions(rows[:, 5])
    if only_class or (classes.size and classes.max(axis=1).min() > 0.5):
        raise Mismatch("its fifth column is an objectness")
    return Extras(angle=angle)
