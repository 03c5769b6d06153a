"""Makes an appearance of each track in a source's results, with its best picture and its path."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from yoloscope.analytics.boxes import Box
from yoloscope.draw.look import Look, View
from yoloscope.pictures import Pixels, Size, averaged
from yoloscope.regions import AnchorPoint, anchor_of
from yoloscope.results import NO_TRACK, Result
from yoloscope.tools.scan.findings import Appearance, Passage, Span

MOST_PICTURES = 1000
PICTURE_SIZE = 240, 180
LONG_REST_SECONDS = 60.0
"""An object that rests for longer is not worth watching meanwhile."""
_STEP = 0.35
"""An object has moved if two opposite edges have, by this share of its size. Hiding a part of it moves only one."""
_ARRIVAL_SECONDS = 3.0
_EDGE_PX = 3
_FAINT_SCORE, _FLICKER_SECONDS = 0.4, 3.0
_SURE_SCORE = 0.5
"""Of an object that never moves, only the first moment is worth watching, unless it scores this and soon goes."""
_MOST_PLACES = 32
_MOST_SPEEDS = 64
_WALKING_MS = 0.3
_BETTER = 1.15
_DRAW_AFTER_SECONDS = 2.0
"""A best picture waits so long for a better one, because drawing it costs more than tracking does."""
_HEAT_COLUMNS = 96


def without_overlays(look: Look | None) -> Look:
    """Give a look that draws nothing but the blur."""
    plain = Look(boxes=False, masks=False, labels=False, skeletons=False, trails=False, regions=False)
    return replace(plain, blur=look.blur) if look else plain


def jpeg_of(pixels: Pixels, quality: int) -> bytes:
    options = cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1
    return cv2.imencode(".jpg", pixels, options)[1].tobytes()


@dataclass(slots=True)
class _Trace:
    """What is known of a track so far."""

    appearance: Appearance
    box: Box
    """Where it was when it last moved."""
    votes: dict[tuple[int, str], float] = field(default_factory=dict)
    speeds: list[float] = field(default_factory=list)
    quality: float = 0.0
    has_picture: bool = True


class Appearances:
    """Is given one source's tracked results, in order. Its pictures and paths are limited to `MOST_PICTURES`."""

    def __init__(self, size: Size, anchor_point: AnchorPoint, step_seconds: float) -> None:
        self._size, self._anchor_point, self._step_seconds = size, anchor_point, step_seconds
        self._first_time = math.inf
        self._traces: dict[int, _Trace] = {}
        self._undrawn: dict[int, tuple[Result, int]] = {}
        """For each track, the result that shows it best and its row there."""
        self._pictured: dict[str, list[_Trace]] = defaultdict(list)
        self._seen: Counter[str] = Counter()
        self._strides: dict[str, int] = defaultdict(lambda: 1)
        """By class, one appearance in so many gets a picture."""
        self.heat = np.zeros((max(1, round(_HEAT_COLUMNS * size[1] / size[0])), _HEAT_COLUMNS))

    def add(self, result: Result) -> None:
        found, time = result.detections, result.frame.time
        assert found.track_ids is not None
        self._first_time = min(self._first_time, time)
        speeds = [math.nan] * len(found) if found.speeds is None else found.speeds.tolist()
        columns = found.track_ids.tolist(), found.class_ids.tolist(), found.labels, found.scores.tolist()
        for row, (track_id, class_id, label, score, box, speed) in enumerate(
            zip(*columns, found.xyxy.tolist(), speeds, strict=True)
        ):
            if track_id == NO_TRACK:
                continue
            trace = self._traces.get(track_id) or self._begin(track_id, label, time, box)
            trace.votes[class_id, label] = trace.votes.get((class_id, label), 0.0) + score
            trace.appearance.score, trace.appearance.end = max(trace.appearance.score, score), time
            self._follow(trace, time, box)
            if not math.isnan(speed):
                _note_speed(trace.speeds, speed)
            quality = self._quality(box, score)
            if quality > trace.quality * (1 if track_id in self._undrawn else _BETTER):
                trace.quality, trace.appearance.best_at = quality, time
                self._undrawn[track_id] = result, row
        self._draw_until(time - _DRAW_AFTER_SECONDS)

    def finished(self, passages: Sequence[Passage], conf: float) -> list[Appearance]:
        """Give the appearances so far, in the order of their starts. `conf` is the lowest score that was kept."""
        self._draw_until(math.inf)
        for passage in sorted(passages, key=lambda passage: passage.time - (passage.seconds or 0)):
            trace = self._traces.get(passage.track_id)
            if trace:
                trace.appearance.first_region = trace.appearance.first_region or passage.region
                trace.appearance.last_region = passage.region
                trace.appearance.moved |= passage.event == "cross"
        for trace in self._traces.values():
            appearance = trace.appearance
            appearance.class_id, appearance.label = max(trace.votes, key=trace.votes.__getitem__)
            is_visit = appearance.score >= _SURE_SCORE and appearance.end - appearance.start <= LONG_REST_SECONDS
            if appearance.moved or is_visit:
                _extend(appearance.active, appearance.end)
            moving = [speed for speed in trace.speeds if speed >= _WALKING_MS]
            appearance.speed = statistics.median(moving or trace.speeds) if trace.speeds else None
        return [trace.appearance for trace in self._traces.values() if not _is_flicker(trace.appearance, conf)]

    def _begin(self, track_id: int, label: str, time: float, box: Box) -> _Trace:
        appearance = Appearance(track_id, label, 0, 0.0, time, time, False, time, [(time, time)])
        trace = self._traces[track_id] = _Trace(appearance, box)
        trace.has_picture = self._seen[label] % self._strides[label] == 0
        self._seen[label] += 1
        if trace.has_picture:
            appearance.path.append(self._anchor(box))
            self._pictured[label].append(trace)
            self._thin_pictures()
        return trace

    def _thin_pictures(self) -> None:
        """Past the limit, drop every other picture of the commonest class, so that rare ones keep all of theirs."""
        if sum(map(len, self._pictured.values())) <= MOST_PICTURES:
            return
        label = max(self._pictured, key=lambda label: len(self._pictured[label]))
        for trace in self._pictured[label][1::2]:
            trace.has_picture, trace.appearance.jpeg, trace.appearance.path = False, None, []
        del self._pictured[label][1::2]
        self._strides[label] *= 2

    def _follow(self, trace: _Trace, time: float, box: Box) -> None:
        """Note where a track has moved to, if it has."""
        appearance = trace.appearance
        is_arriving = time - appearance.start < _ARRIVAL_SECONDS < appearance.start - self._first_time
        if _has_moved(trace.box, box, is_coming_in=is_arriving and self._is_cut(trace.box)):
            trace.box, appearance.moved = box, True
            _extend(appearance.active, time)
            if trace.has_picture:
                appearance.path.append(self._anchor(box))
            if len(appearance.path) > 2 * _MOST_PLACES:
                del appearance.path[1:-1:2]
        if appearance.moved and time - appearance.active[-1][1] <= LONG_REST_SECONDS:
            (x, y), (rows, columns) = self._anchor(box), self.heat.shape
            cell = min(y * rows // self._size[1], rows - 1), min(x * columns // self._size[0], columns - 1)
            self.heat[cell] += self._step_seconds

    def _anchor(self, box: Box) -> tuple[int, int]:
        x, y = anchor_of(box, self._anchor_point)
        return round(x), round(y)

    def _quality(self, box: Box, score: float) -> float:
        """Rate a view of an object: it should be sure, large, and not cut by the picture's edge."""
        left, top, right, bottom = box
        return score * math.sqrt(max(1.0, (right - left) * (bottom - top))) * (0.4 if self._is_cut(box) else 1.0)

    def _is_cut(self, box: Box) -> bool:
        return min(box[0], box[1], self._size[0] - box[2], self._size[1] - box[3]) < _EDGE_PX

    def _draw_until(self, time: float) -> None:
        for track_id, (result, row) in list(self._undrawn.items()):
            if result.frame.time <= time:
                del self._undrawn[track_id]
                if self._traces[track_id].has_picture:
                    self._traces[track_id].appearance.jpeg = _picture(result, row)


def _is_flicker(appearance: Appearance, conf: float) -> bool:
    """Whether it is a piece of the scene that barely passed for an object for a moment, as noise makes one do."""
    is_faint = appearance.score < min(_FAINT_SCORE, 1.6 * conf)
    is_brief = appearance.end - appearance.start < _FLICKER_SECONDS
    return is_faint and is_brief and not appearance.moved and appearance.first_region is None


def _has_moved(before: Box, now: Box, *, is_coming_in: bool) -> bool:
    """One edge is enough for an object that is coming in, since the picture's border holds the other in place."""
    size = math.sqrt(max((box[2] - box[0]) * (box[3] - box[1]) for box in (before, now)))
    left, top, right, bottom = (abs(new - old) for old, new in zip(before, now, strict=True))
    shift = max(left, top, right, bottom) if is_coming_in else max(min(left, right), min(top, bottom))
    return shift > _STEP * max(size, 20)


def _extend(active: list[Span], time: float) -> None:
    """Make the last span reach this time, or begin another after a long rest."""
    start, end = active[-1]
    if time - end <= LONG_REST_SECONDS:
        active[-1] = start, time
    else:
        active.append((time, time))


def _note_speed(speeds: list[float], speed: float) -> None:
    """Keep a limited sample. A rest is noted only until the object has been seen to move."""
    if speed >= _WALKING_MS or not speeds:
        speeds.append(speed)
    if len(speeds) > 2 * _MOST_SPEEDS:
        speeds[:] = sorted(speeds)[1::2]


def _picture(result: Result, row: int) -> bytes:
    """Cut an object out with its surroundings, and with a box to tell it from its neighbours."""
    left, top, right, bottom = result.detections.xyxy[row].tolist()
    frame, shape = result.frame, PICTURE_SIZE[0] / PICTURE_SIZE[1] / result.frame.widening
    height = max(1.4 * (bottom - top), 1.4 * (right - left) / shape, PICTURE_SIZE[1] / 2)
    width, height = min(height * shape, frame.width), min(height, frame.height)
    x = min(max((left + right - width) / 2, 0), frame.width - width)
    y = min(max((top + bottom - height) / 2, 0), frame.height - height)
    scale = min(PICTURE_SIZE[0] / (width * frame.widening), PICTURE_SIZE[1] / height)
    size = max(1, round(width * frame.widening * scale)), max(1, round(height * scale))
    # It is drawn at twice the size, since the renderer does not average when it shrinks.
    view = View((x, y, width, height), (2 * size[0], 2 * size[1]), pixel_ratio=2)
    alone = Result(frame, result.detections[row], to_blur=result.to_blur)
    pixels = alone.render(replace(without_overlays(result.look), boxes=True), view)
    return jpeg_of(averaged(pixels, size), 70)
