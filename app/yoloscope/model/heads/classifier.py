"""Classifiers: one score for each class."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import highest, softmax
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs
from yoloscope.pictures import Size

SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class ClassifierHead(Head):
    name = "classifier"
    conventions = replace(Head.conventions, fit="crop")

    class_count: int
    logits: bool
    """The graph does not end in a softmax."""

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        shape, hints = clues.shapes[0], clues.hints
        if len(clues.shapes) != 1 or len(shape) < 2 or not 1 < math.prod(shape) == max(shape):
            return []
        count = max(shape)
        logits = not evidence.are_fractions(clues.sample()[0])
        named = hints.task == "classify" or hints.head == cls.name or count in (1000, len(hints.labels or ()))
        if logits and not named:
            raise Mismatch(f"its {count} values could be an embedding: pass --task classify if they are class logits")
        return [cls(class_count=count, task="classify", suppressed=True, logits=logits)]

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        """The best few, whatever their scores: a classifier always has an answer."""
        values = outputs[0].ravel()
        scores = softmax(values) if self.logits else values
        best = np.argsort(-scores, kind="stable")[:SHOWN]
        return Candidates(np.zeros((len(best), 4), np.float32), scores[best], best, highest(scores))

    def roles(self) -> dict[int, str]:
        return {0: f"{self.class_count} class {'logits' if self.logits else 'scores'}"}
