"""YOLOv10, YOLO26 and exports with NMS inside: a row for each final object, with its score and class id."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import centres_to_xyxy, highest, strides_for
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs, Shape
from yoloscope.model.heads.feature_maps import Pyramid
from yoloscope.model.heads.table import Extras, OutputTable, tables
from yoloscope.pictures import Floats, Size

_MAX_ROWS = 3000


@dataclass(frozen=True, kw_only=True)
class EndToEndHead(Head):
    name = "end-to-end"
    default_iou = 0.7

    table: OutputTable
    extras: Extras
    after_batch: tuple[int, int] | None = None
    """Where rows begin with a batch number, the columns of the score and class id: v7 and YOLO-NAS differ."""
    unit_seen: bool = True
    """False where the bundled picture gave no box, so that each picture's own show whether they are in 0..1."""

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        hints = clues.hints
        # Final objects are stored as rows, so that orientation is tried first however few they are.
        for table, row_count in sorted(tables(clues, min_width=6), key=lambda found: found[0].transposed):
            if row_count > _MAX_ROWS or table.continued or strides_for(table.width, clues.size):
                continue
            if len(clues.shapes[table.index]) > 3 and Pyramid.find(clues):
                continue  # One channel of a grid has the shape of a table too.
            if any(len(shape) < 4 and math.prod(shape) != 1 for shape in _others(clues, table)):
                continue  # The objects are spread over several outputs, and a row of class ids is no object.
            class_count = len(hints.labels) if hints.labels else clues.graph_class_count()
            extras = Extras.stated(clues)
            head = cls(class_count=class_count, suppressed=True, table=table, extras=Extras())
            rows = table.rows(clues.sample())
            # The usual 300 rows are also as many as the cells of a 320x192 input.
            if strides_for(row_count, clues.size) and not evidence.are_ids(rows[:, 5]):
                continue
            if table.width == 7 and len(clues.shapes[table.index]) == 2 and np.allclose(rows[:, 0], 0):
                flat = not evidence.are_whole(rows[:, 5]) if len(rows) else "flat" in clues.names[table.index]
                return [replace(head, after_batch=(5, 6) if flat else (6, 5), unit_seen=False)]
            if not (evidence.are_fractions(rows[:, 4]) and evidence.are_whole(rows[:, 5])):
                continue
            rows = rows[rows[:, 4] > 0] if rows[:, 4].any() else rows
            rows = rows[np.abs(rows[:, :4]).max(axis=1) > 1e-6]
            extras = extras or _extras_shown(rows[:, 6:])
            if table.width != 6 + extras.width:
                raise Mismatch(f"{table.width} columns are not 4 box values + score + class id{extras.words}")
            if len(rows) and not extras.angle and not _are_corners(rows[:, :4], stated=bool(hints.suppressed)):
                raise Mismatch("its first four columns are not the corners of boxes")
            # A graph with NMS may give no row on the bundled picture; TFLite exports are the normalised ones.
            normalised = evidence.are_normalised(rows[:, :4]) if len(rows) else clues.tflite
            if extras.keypoint_shape:
                xy = extras.keypoints(rows[:, 6:])[..., :2]
                extras = replace(extras, normalised=evidence.are_normalised(xy) if len(rows) else normalised)
            return [replace(head, task=extras.task, extras=extras, normalised=normalised, unit_seen=bool(len(rows)))]
        return []

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        table = self.table.rows(outputs)
        if self.after_batch:
            table = table[table[:, 0] < 0.5][:, [1, 2, 3, 4, *self.after_batch]]
        rows = table[(table[:, 4] >= floor) & (table[:, 4] > 0)]
        if not self.unit_seen and len(rows):
            return self._in_the_unit_of(rows).decode(outputs, size, floor)
        xyxy = centres_to_xyxy(rows[:, :2], rows[:, 2:4]) if self.extras.angle else rows[:, :4]
        class_ids = np.rint(rows[:, 5]).astype(np.int64)
        found = Candidates(self.in_pixels(xyxy, size), rows[:, 4], class_ids, highest(table[:, 4]))
        return self.extras.attach(found, rows[:, 6:], outputs, size)

    def _in_the_unit_of(self, rows: Floats) -> Self:
        points = self.extras.keypoints(rows[:, 6:])[..., :2] if self.extras.keypoint_shape else rows[:, :0]
        extras = replace(self.extras, normalised=evidence.are_normalised(points))
        return replace(self, normalised=evidence.are_normalised(rows[:, :4]), extras=extras, unit_seen=True)

    def roles(self) -> dict[int, str]:
        columns = "4 box values + " + ("class id + score" if self.after_batch == (6, 5) else "score + class id")
        columns = f"batch + {columns}" if self.after_batch else columns
        return {self.table.index: f"final objects: {columns}{self.extras.words}"} | self.extras.roles()

    def arithmetic(self, class_count: int) -> str:
        return f"Its graph picks each object's class from {self.class_count} scores."


def _are_corners(boxes: Floats, *, stated: bool) -> bool:
    """A barely trained model turns some of its weak boxes inside out, but their two corners still move together."""
    return evidence.are_corners(boxes) or (
        stated and all(evidence.follows(boxes[:, n + 2], boxes[:, n]) for n in (0, 1))
    )


def _others(clues: Clues, table: OutputTable) -> list[Shape]:
    return [shape for index, shape in enumerate(clues.shapes) if index != table.index]


def _extras_shown(columns: Floats) -> Extras:
    width = columns.shape[1]
    if width < 2:
        return Extras(angle=width == 1)
    if width % 3 == 0 and evidence.are_fractions(columns[:, 2::3]):
        if width % 2 == 0 and evidence.are_fractions(columns):
            raise Mismatch(f"{width} keypoint values could be pairs or triples: say which with --keypoints N,D")
        return Extras(keypoint_shape=(width // 3, 3))
    return Extras(keypoint_shape=(width // 2, 2))
