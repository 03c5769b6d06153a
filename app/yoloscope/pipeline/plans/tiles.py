"""Infers a picture as a whole and in overlapping tiles, so that small objects keep their pixels."""

import math
import sys
import time
from dataclasses import dataclass, replace
from typing import Self

from yoloscope.model.heads.base import Candidates
from yoloscope.model.options import Thresholds
from yoloscope.model.prediction import Prediction, after_nms, chosen, merged_after_nms
from yoloscope.option_parsers import Box
from yoloscope.pictures import Size
from yoloscope.pipeline.plans.parts import Answer, AreaError, PartDetections, Request, View, moved, size_of
from yoloscope.pipeline.plans.seams import merged
from yoloscope.results import Detections, Frame

MAX_TILES = 1000
_OVERLAP = 0.2
"""The least, as a share of a tile. An object that is no larger lies whole in some tile."""
FLOOR = 0.1
"""A weak detection of a whole object still tells where a strong one of its part belongs."""


def tile_boxes(area: Box, tile: Size) -> list[Box]:
    """Spread tiles of one size evenly over an area. None where one tile would hold it."""
    size = size_of(area)
    width, height = min(tile[0], size[0]), min(tile[1], size[1])
    lefts, tops = _starts(area[0], size[0], width), _starts(area[1], size[1], height)
    count = len(lefts) * len(tops)
    if count > MAX_TILES:
        raise AreaError(
            f"A picture of {size[0]}x{size[1]} would have {count} tiles, and the most is {MAX_TILES}.",
            "Give --tiles a larger size, or add --crop.",
        )
    return [(left, top, left + width, top + height) for top in tops for left in lefts] if count > 1 else []


def _starts(first: int, length: int, tile: int) -> list[int]:
    steps = math.ceil((length - tile) / (tile * (1 - _OVERLAP)))
    return [first + round(step * (length - tile) / max(1, steps)) for step in range(steps + 1)]


@dataclass(frozen=True, eq=False, kw_only=True)
class MergedPrediction(Prediction):
    """Comes of several inferences. NMS is done already, so that no features or prototypes are kept."""

    views: list[PartDetections]
    """The tiles, and last the whole area."""
    found: Detections
    """The objects of all views, by the model's own classes."""

    @classmethod
    def of(cls, frame: Frame, views: list[PartDetections], area: View, answer: Answer, started: float) -> Self:
        """The work of merging, which counts as decoding, `started` at that time on `time.perf_counter()`'s clock."""
        found, last = merged(views, area.box), answer.prediction
        candidates = Candidates(area.boxes_to_input(found.xyxy), found.scores, found.class_ids, answer.best_score)
        stage_ms = dict(last.stage_ms, decode=last.stage_ms["decode"] + (time.perf_counter() - started) * 1000)
        return cls(frame, candidates, area.placement, last.head, last.labels, stage_ms, views=views, found=found)

    @classmethod
    def of_tiles(cls, request: Request, answer: Answer, iou: float | None) -> Self:
        """Merge an answer for an area and its tiles, with NMS at `iou`. The request's may have dropped fewer."""
        whole, area, started = answer.prediction, request.boxes[0], time.perf_counter()
        in_whole = moved(whole.select(Thresholds(request.floor, iou, sys.maxsize)), *area[:2])
        in_tiles = answer.others
        if iou is not None and iou != request.iou and not whole.head.suppressed:
            in_tiles = [PartDetections(box, after_nms(found, found.class_ids, iou)) for box, found in in_tiles]
        views = [*in_tiles, PartDetections(area, in_whole)]
        return cls.of(request.frame, views, View(area, whole.placement), answer, started)

    def prepare(self, thresholds: Thresholds) -> None:
        """No work is left."""

    def select(self, thresholds: Thresholds, *, extras: bool = True) -> Detections:
        found, iou = self.found, self.head.default_iou if thresholds.iou is None else thresholds.iou
        if thresholds.merge:  # One tile's car and the next one's truck may be the halves of one vehicle.
            views = [PartDetections(box, merged_after_nms(seen, thresholds.merge, iou)) for box, seen in self.views]
            found = merged(views, views[-1].box)
        found = chosen(found, replace(thresholds, merge=None), iou)
        return found if extras else replace(found, masks=None, keypoints=None)
