"""Infers a picture as a whole and in overlapping tiles, so that small objects keep their pixels."""

import math
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from yoloscope.model.heads.base import Candidates
from yoloscope.model.options import Thresholds
from yoloscope.model.prediction import Prediction
from yoloscope.option_parsers import Box
from yoloscope.pipeline.plans.parts import AreaError, cut_out, moved
from yoloscope.pipeline.plans.seams import TileFinds, merged
from yoloscope.results import Detections, Frame, Size

MAX_TILES = 1000
_OVERLAP = 0.2
"""The least, as a share of a tile. An object that is no larger lies whole in some tile."""
_FLOOR = 0.1
"""A weak sighting of a whole object still tells where a strong one of its part belongs."""


def tile_boxes(size: Size, tile: Size) -> list[Box]:
    """All of one size, and spread evenly. None where one tile would hold the picture."""
    width, height = min(tile[0], size[0]), min(tile[1], size[1])
    lefts, tops = _starts(size[0], width), _starts(size[1], height)
    if (count := len(lefts) * len(tops)) > MAX_TILES:
        raise AreaError(
            f"A picture of {size[0]}x{size[1]} would have {count} tiles, and the most is {MAX_TILES}.",
            "Give --tiles a larger size, or add --crop.",
        )
    return [(left, top, left + width, top + height) for top in tops for left in lefts] if count > 1 else []


def _starts(length: int, tile: int) -> list[int]:
    steps = math.ceil((length - tile) / (tile * (1 - _OVERLAP)))
    return [round(step * (length - tile) / max(1, steps)) for step in range(steps + 1)]


@dataclass(frozen=True, eq=False, kw_only=True)
class TiledPrediction(Prediction):
    """NMS is done already, so that no tile's features or prototypes are kept. Its placement is the whole picture's."""

    found: Detections

    def prepare(self, thresholds: Thresholds) -> None:
        """No work is left."""

    def select(self, thresholds: Thresholds, *, extras: bool = True) -> Detections:
        wanted = self.found.scores >= thresholds.conf
        if thresholds.classes is not None:
            wanted &= np.isin(self.found.class_ids, list(thresholds.classes))
        found = self.found[np.flatnonzero(wanted)[: thresholds.max_objects]]
        return found if extras else replace(found, masks=None, keypoints=None)


def predict_tiles(
    frame: Frame, tile: Size, floor: float, iou: float | None, predict: Callable[[Frame, float], Prediction]
) -> Prediction:
    if not (boxes := tile_boxes(frame.picture.size, tile)):
        return predict(frame, floor)
    everything, started = Thresholds(min(floor, _FLOOR), iou, sys.maxsize), time.perf_counter()
    views, stage_ms, best_score = [], Counter[str](), 0.0
    for box in (*boxes, (0, 0, frame.width, frame.height)):
        last = predict(cut_out(frame, box), everything.conf)
        views.append(TileFinds(box, moved(last.select(everything), *box[:2])))
        stage_ms.update(last.stage_ms)
        best_score = max(best_score, last.candidates.best_score)
    found = merged(views, frame.picture.size)
    rest_ms = (time.perf_counter() - started) * 1000 - stage_ms["fit"] - stage_ms["infer"]
    placement = last.placement
    xyxy = found.xyxy / np.array(placement.source_per_pixel * 2, np.float32) + np.array(
        placement.offset * 2, np.float32
    )
    candidates = Candidates(xyxy.astype(np.float32), found.scores, found.class_ids, best_score)
    return TiledPrediction(
        frame, candidates, placement, last.head, last.labels, dict(stage_ms, decode=rest_ms), found=found
    )
