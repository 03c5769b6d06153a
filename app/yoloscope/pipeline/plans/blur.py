"""Finds what the model would not see, or not closely enough, for a source that blurs. It adds tiles to inspect that."""

import math
import statistics
import sys
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from yoloscope.model.letterbox import Placement, place, widened
from yoloscope.model.model import Model
from yoloscope.model.options import Job, Thresholds
from yoloscope.option_parsers import Box
from yoloscope.pictures import Size
from yoloscope.pipeline.health import Problem
from yoloscope.pipeline.plans.parts import Answer, AreaError, Request, moved, size_of
from yoloscope.pipeline.plans.tiles import tile_boxes
from yoloscope.results import Detections
from yoloscope.sources.source import Source

MOST_SHRINK = 3
"""In source pixels to one of the network's. Beyond it, the model misses many people who can still be recognised."""
FILE_TILE_SHRINK = 1.0
PACED_TILE_SHRINK = 1.9
"""A file's tiles keep all their pixels, but a camera or a player cannot wait for that.

This gives 4K eight tiles of a 640 network. With four, three times as many people stay sharp.
"""
LIVE_SECONDS = 0.25
"""A live source may spend this long on a frame, or the time to its next if that is longer. Counts hold at that rate."""
_TIMED_FRAMES = 7


class BlurPlan:
    """Adds tiles to a plan's boxes, and takes their objects out of the answer, so that they feed only the blur."""

    def __init__(self, boxes: Sequence[Box], model: Model, job: Job, size: Size, source: Source) -> None:
        """`boxes` are the picture or its crop, and then any tiles that `--tiles` asked for."""
        self._model, self._job, self._source, self._widening = model, job, source, source.widening(size)
        self._own_count = len(boxes)
        area, finest = boxes[0], boxes[-1]
        if self._seen_part(finest) != finest:  # Tiles that are cropped to fit may leave gaps between them.
            area, finest = self._seen_part(area), area
        is_too_small = max(self._placement(finest).source_per_pixel) > MOST_SHRINK
        self.tiles = self._tiles_over(area) if is_too_small and model.task != "classify" else []
        self._outside = _strips_around(area, size)
        self._seconds_per_box: deque[float] = deque(maxlen=_TIMED_FRAMES)
        self._inspected_count = 0

        self.found: list[Detections] = []
        """The objects in each view of the last frame, unmerged: the merge may take two people who overlap for one."""
        self.unseen: list[Box] = [(0, 0, *size)]
        """The parts of that frame that were not inspected, and so must be blurred whole."""

    def affordable_tiles(self) -> list[Box]:
        """Give the tiles for the next frame. A live source that lacks time leaves out the last ones."""
        source = self._source
        if not (source.live and self._seconds_per_box):
            return self.tiles
        fps = min(source.fps or math.inf, source.most_fps or math.inf)
        box_count = int(max(LIVE_SECONDS, 1 / fps) / statistics.median_low(self._seconds_per_box))
        return self.tiles[: max(0, box_count - self._own_count)]

    def take_tiles(self, request: Request, answer: Answer) -> Answer:
        """Keep what all tiles found, and return the answer as it would have been without the blur's."""
        own, inspected = answer.others[: self._own_count - 1], answer.others[self._own_count - 1 :]
        self.found = [replace(tile.found, masks=None, keypoints=None) for tile in answer.others]
        if own:  # Otherwise the prediction itself holds the whole area's objects, unmerged.
            in_whole = answer.prediction.select(Thresholds(request.floor, None, sys.maxsize), extras=False)
            self.found.append(moved(in_whole, *request.boxes[0][:2]))
        self._inspected_count = len(inspected)
        self.unseen = self._outside + self.tiles[len(inspected) :]
        self._seconds_per_box.append(sum(answer.prediction.stage_ms.values()) / 1000 / (1 + len(answer.others)))
        return answer._replace(others=own)

    @property
    def problem(self) -> Problem | None:
        """Say so if the last frame had tiles that were not inspected."""
        if self._inspected_count == len(self.tiles):
            return None
        return Problem(
            "blur",
            f"Blur has no time for the {len(self.tiles)} tiles in which it looks for small objects, "
            "so parts of the picture are blurred whole.",
            "Lower fps, or use a smaller stream, a crop, a smaller model or another device.",
        )

    def _placement(self, box: Box) -> Placement:
        size, spec = size_of(box), self._model.spec
        network = self._model.network(widened(size, self._widening), self._job)
        return place(size, network.engine.size, spec.fit, centred=spec.head.centred, widening=self._widening)

    def _seen_part(self, box: Box) -> Box:
        """Give the part of a box that reaches the network. That is all of it, unless it is cropped to fit."""
        placement = self._placement(box)
        if np.subtract(placement.scaled, placement.network).max() <= 1:  # One pixel is only rounding.
            return box
        corners = placement.to_source(np.array([(0, 0), placement.network], np.float32)).clip(0, placement.source)
        left, top, right, bottom = (corners + box[:2]).round().astype(int).ravel().tolist()
        return left, top, right, bottom

    def _tiles_over(self, area: Box) -> list[Box]:
        width, height = self._model.input_size
        shrink = PACED_TILE_SHRINK if self._source.paced else FILE_TILE_SHRINK
        try:
            return tile_boxes(area, (round(width * shrink / self._widening), round(height * shrink)))
        except AreaError as error:
            remedy = "Blur needs them to find small objects. Give a larger --input-size, or add --crop."
            raise AreaError(error.cause, remedy) from None


def _strips_around(box: Box, size: Size) -> list[Box]:
    (width, height), (left, top, right, bottom) = size, box
    sides = [(0, 0, left, height), (0, 0, width, top), (right, 0, width, height), (0, bottom, width, height)]
    return [side for side in sides if min(size_of(side)) > 0]
