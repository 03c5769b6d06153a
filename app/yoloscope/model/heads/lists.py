"""NMS inside the graph, with boxes, scores, class ids and perhaps their count as separate outputs."""

import itertools
import math
import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import highest, is_grid_count
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs
from yoloscope.model.heads.split import BoxOrder, as_xyxy
from yoloscope.pictures import Size

_SCORE_NAME = re.compile("score|conf")


@dataclass(frozen=True, kw_only=True)
class ListsHead(Head):
    name = "lists"
    has_custom = False

    boxes: int
    scores: int
    class_ids: int
    count: int | None
    order: BoxOrder
    unit_seen: bool = True
    """False where the bundled picture gave no box, so that each picture's own show whether they are in 0..1."""

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        shapes = dict(enumerate(clues.shapes))
        boxes = next((index for index, shape in shapes.items() if len(shape) > 1 and shape[-1] == 4), None)
        if boxes is None:
            return []
        others = [index for index in shapes if index != boxes]
        columns = [index for index in others if shapes[boxes][-2] in shapes[index][-2:]]
        counts = [index for index in others if index not in columns and abs(math.prod(shapes[index])) == 1]
        if len(columns) != 2 or len(others) != 2 + len(counts[:1]):
            return []
        sample = clues.sample()
        for scores, class_ids in itertools.permutations(columns):
            fractional = evidence.are_fractions(sample[scores].clip(0)) and not evidence.are_whole(sample[scores])
            # A model that knows nothing on the bundled picture gives no values to go by.
            named = bool(_SCORE_NAME.search(clues.names[scores])) and not _SCORE_NAME.search(clues.names[class_ids])
            if (fractional or (named and highest(sample[scores]) < 1e-6)) and evidence.are_whole(sample[class_ids]):
                found = sample[boxes].reshape(-1, 4)[sample[scores].ravel() > 1e-6]
                normalised = evidence.are_normalised(found) if len(found) else clues.channels_last
                # Only TensorFlow's NMS puts y first, and its models take NHWC.
                orders: tuple[BoxOrder, ...] = ("xyxy", "yxyx") if normalised or clues.channels_last else ("xyxy",)
                return [
                    cls(
                        class_count=len(clues.hints.labels) if clues.hints.labels else clues.graph_class_count(),
                        suppressed=not is_grid_count(shapes[boxes][-2], clues.size),
                        normalised=normalised,
                        boxes=boxes,
                        scores=scores,
                        class_ids=class_ids,
                        count=counts[0] if counts else None,
                        order=order,
                        unit_seen=bool(len(found)),
                    )
                    for order in orders
                ]
        raise Mismatch("it finds nothing on the bundled picture, so scores and class ids cannot be told apart")

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        scores = outputs[self.scores].ravel()
        if self.count is not None:
            scores = scores[: int(outputs[self.count].ravel()[0])]
        kept = np.flatnonzero((scores >= floor) & (scores > 0))
        boxes = outputs[self.boxes].reshape(-1, 4)[kept]
        head = self if self.unit_seen else replace(self, normalised=evidence.are_normalised(boxes))
        xyxy = head.in_pixels(as_xyxy(boxes, self.order), size)
        class_ids = np.rint(outputs[self.class_ids].ravel()[kept]).astype(np.int64)
        return Candidates(xyxy, scores[kept], class_ids, highest(scores))

    def roles(self) -> dict[int, str]:
        roles = {self.boxes: f"final boxes as {self.order}", self.scores: "scores", self.class_ids: "class ids"}
        return roles if self.count is None else roles | {self.count: "the number of objects"}
