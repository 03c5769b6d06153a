"""DETR and the exports that imitate it: class logits and a 0..1 centre-form box for each query."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import best_classes, sigmoid, softmax
from yoloscope.model.heads.base import Candidates, Clues, Head, Outputs
from yoloscope.model.heads.split import as_xyxy, box_and_score_tables
from yoloscope.model.heads.table import OutputTable
from yoloscope.pictures import Size

_MAX_QUERIES = 1000


@dataclass(frozen=True, kw_only=True)
class QueriesHead(Head):
    name = "queries"
    conventions = replace(Head.conventions, fit="stretch")

    class_count: int
    boxes: OutputTable
    logits: OutputTable

    @property
    def has_background(self) -> bool:
        """The last logit stands for "no object", and a softmax gives the scores."""
        return self.logits.width == self.class_count + 1

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        labels = clues.hints.labels
        for boxes, logits in box_and_score_tables(clues):
            if clues.hints.head == cls.name and labels and logits.width - len(labels) in (0, 1):
                class_count = len(labels)
            else:
                values, box_rows = logits.rows(clues.sample()), boxes.rows(clues.sample())
                if evidence.are_fractions(values) or not evidence.are_normalised(box_rows):
                    continue
                if len(values) > _MAX_QUERIES or box_rows.max(initial=0) > 1.5:  # a grid's cells, or their distances
                    continue
                if evidence.are_sparse_scores(box_rows):  # four classes' scores, beside boxes in pixels
                    continue
                class_count = logits.width - int(float(np.median(values[:, -1])) > max(0, float(np.median(values))))
            return [cls(class_count=class_count, suppressed=True, normalised=True, boxes=boxes, logits=logits)]
        return []

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        logits = self.logits.rows(outputs)
        kept, scores, class_ids, best = best_classes(
            softmax(logits)[:, :-1] if self.has_background else sigmoid(logits), floor
        )
        xyxy = self.in_pixels(as_xyxy(self.boxes.rows(outputs)[kept], "cxcywh"), size)
        return Candidates(xyxy, scores, class_ids, best)

    def roles(self) -> dict[int, str]:
        background = " + no object" if self.has_background else ""
        return {self.boxes.index: "boxes as cxcywh", self.logits.index: f"{self.class_count} class logits{background}"}
