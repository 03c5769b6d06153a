"""Boxes [1, N, 4] and class scores [1, N, C] as two outputs: YOLOv4's conversions, YOLO-NAS, PP-YOLOE."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import best_classes, centres_to_xyxy, is_grid_count
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs
from yoloscope.model.heads.table import OutputTable
from yoloscope.pictures import Floats, Size

BoxOrder = Literal["cxcywh", "xyxy", "yxyx"]


def box_and_score_tables(clues: Clues) -> list[tuple[OutputTable, OutputTable]]:
    """Each way to take two outputs as a table of boxes and one of scores with as many rows."""
    if len(clues.shapes) != 2:
        return []
    views: list[list[tuple[OutputTable, int]]] = []
    for index, shape in enumerate(clues.shapes):
        lengths = [length for length in shape[1:] if length != 1] if len(shape) > 3 else list(shape[-2:])
        if len(lengths) != 2:
            return []
        views.append(
            [
                (OutputTable(index, lengths[1]), lengths[0]),
                (OutputTable(index, lengths[0], transposed=True), lengths[1]),
            ]
        )
    return [
        (boxes, scores)
        for first, second in (views, views[::-1])
        for boxes, box_rows in first
        for scores, score_rows in second
        if boxes.width == 4 and scores.width > 0 and box_rows == score_rows
    ]


def box_orders(boxes: Floats) -> list[BoxOrder]:
    """What the values allow. Rows in grid order step along x, which tells x from y; a filtered list does not."""
    if len(boxes) > 100 and not evidence.are_corners(boxes):
        return ["cxcywh"]
    if len(boxes) > 100:
        centres, position = boxes[:, :2] + boxes[:, 2:], np.arange(len(boxes) // 20, dtype=np.float32)
        if evidence.follows(centres[: len(position), 1], position):
            return ["xyxy"]
        if evidence.follows(centres[: len(position), 0], position):
            return ["yxyx"]
    return ["xyxy", "yxyx", "cxcywh"]


def _are_decoded(boxes: Floats, clues: Clues) -> bool:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 if evidence.are_corners(boxes) else boxes[:, :2]
    return any(evidence.span_the_picture(order, clues.size) for order in (centres, centres[:, ::-1]))


def as_xyxy(boxes: Floats, order: BoxOrder) -> Floats:
    if order == "cxcywh":
        return centres_to_xyxy(boxes[:, :2], boxes[:, 2:])
    return boxes if order == "xyxy" else boxes[:, [1, 0, 3, 2]]


@dataclass(frozen=True, kw_only=True)
class SplitHead(Head):
    name = "split"
    conventions = replace(Head.conventions, fit="stretch")
    has_custom = False

    class_count: int
    boxes: OutputTable
    scores: OutputTable
    order: BoxOrder

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        pairs = box_and_score_tables(clues)
        for boxes, scores in pairs:
            box_rows, score_rows = boxes.rows(clues.sample()), scores.rows(clues.sample())
            filtered = -1 in clues.shapes[scores.index] and len(score_rows) and evidence.are_fractions(score_rows)
            if filtered or evidence.are_sparse_scores(score_rows):
                if (
                    is_grid_count(len(box_rows), clues.size)
                    and len(box_rows) > 300
                    and not _are_decoded(box_rows, clues)
                ):
                    raise Mismatch("its boxes are not decoded")
                normalised = evidence.are_normalised(box_rows)
                return [
                    cls(class_count=scores.width, normalised=normalised, boxes=boxes, scores=scores, order=order)
                    for order in box_orders(box_rows)
                ]
        if pairs:
            raise Mismatch("neither output holds class scores")
        return []

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        kept, scores, class_ids, best = best_classes(self.scores.rows(outputs), floor)
        xyxy = as_xyxy(self.boxes.rows(outputs)[kept], self.order)
        return Candidates(self.in_pixels(xyxy, size), scores, class_ids, best)

    def roles(self) -> dict[int, str]:
        return {self.boxes.index: f"boxes as {self.order}", self.scores.index: f"{self.class_count} class scores"}
