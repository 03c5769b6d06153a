"""Decides what to blur, so that nobody is laid bare while the model misses them or calls them something else."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from yoloscope.analytics.greedy import greedy_pairs
from yoloscope.option_parsers import Box
from yoloscope.pictures import Floats
from yoloscope.results import Detections, Frame, Result, box_ious

_HOLD_SECONDS = 1.0
_HOLD_FRAMES = 3
"""At a low frame rate a box is held for this many frames, however long they take."""
_MOST_HELD_FRAMES = 240
"""For frames whose time stands still."""
_STRONG_SCORE = 0.25
"""What never scored this is mostly something else, and is not followed under that other name."""
_SAME_IOU = 0.2
_RENAMED_IOU = 0.5
"""An object of another class takes over a held box only if it is much the same box."""
_MARGIN = 0.15
"""Of the box's size, on each side. Boxes tend to cut off hair and fingers."""
_DRIFT = 0.2
"""The margin's growth in each second without a hit."""
_VELOCITY_SECONDS = 0.5
_MOST_FRAMES_AHEAD = 60
_MOST_PIXELS_AHEAD = 64_000_000
_NO_CLASS = -1


class _TimedBox(NamedTuple):
    step: int
    time: float
    box: Floats


@dataclass(eq=False)
class _HeldObject:
    class_id: int
    score: float
    """Its best as a blurred class."""
    hits: deque[_TimedBox] = field(default_factory=deque)


class _Waiting(NamedTuple):
    step: int
    result: Result
    others: Floats
    """The boxes of classes that are not blurred."""
    unseen: Sequence[Box]


class BlurHold:
    """Sets `to_blur` on one source's results.

    With `look_ahead`, as for a file, results come out up to a second late, and an object is blurred before its first
    detection as well as after its last. Separate pictures are not held into one another.
    """

    FLOOR = 0.05
    """The score down to which it wants candidates, of every class and without a limit on their number."""

    def __init__(self, classes: frozenset[int], conf: float, look_ahead: bool) -> None:
        self._classes = sorted(classes)
        self._strong_score = min(conf, _STRONG_SCORE)
        self._look_ahead = look_ahead
        self._tracks: list[_HeldObject] = []
        self._waiting: deque[_Waiting] = deque()
        self._step = 0
        self._last: tuple[str, tuple[int, int], int, float] | None = None

    def update(self, result: Result, candidates: Detections, unseen: Sequence[Box] = ()) -> list[Result]:
        """Return the results that are ready, in order. The `unseen` parts of this frame are blurred whole."""
        frame = result.frame
        ready = [] if self._continues(frame) else self.flush()
        if self._last is None or self._last[2:] != (frame.index, frame.time):
            self._step += 1
        self._last = frame.source, frame.picture.size, frame.index, frame.time
        if candidates.task == "classify":  # It lists five classes, and only the first is what the picture shows.
            candidates = candidates[:1]
            candidates = candidates[np.isin(candidates.class_ids, self._classes)]
        is_blurred = np.isin(candidates.class_ids, self._classes)
        others = candidates.xyxy[~is_blurred]
        self._follow(frame.time, candidates[is_blurred], others)
        self._waiting.append(_Waiting(self._step, result, others, unseen))
        while self._waiting and self._is_due(self._waiting[0], frame):
            ready.append(self._release())
        return ready

    def flush(self) -> list[Result]:
        """The results that still wait. What comes next is a new scene."""
        ready = [self._release() for _ in range(len(self._waiting))]
        self._tracks, self._last = [], None
        return ready

    def _continues(self, frame: Frame) -> bool:
        last = self._last
        return last is not None and frame.is_from(last[0]) and last[1] == frame.picture.size and frame.time >= last[3]

    def _is_due(self, oldest: _Waiting, newest: Frame) -> bool:
        count = len(self._waiting)
        if not self._look_ahead or count > _MOST_FRAMES_AHEAD:
            return True
        is_far = newest.time - oldest.result.frame.time >= _HOLD_SECONDS and count > _HOLD_FRAMES
        return is_far or count * newest.width * newest.height > _MOST_PIXELS_AHEAD

    def _follow(self, time: float, found: Detections, others: Floats) -> None:
        step = self._step
        for track in self._tracks:  # A frame that is shown again replaces what was seen in it.
            while track.hits and track.hits[-1].step == step:
                track.hits.pop()
        self._tracks = [track for track in self._tracks if track.hits]
        alive = [track for track in self._tracks if _holds(track.hits[-1], step, time)]
        expected = np.array([_carried(track, -1, time) for track in alive], np.float32).reshape(-1, 4)
        owners = greedy_pairs(box_ious(found.xyxy, expected), _SAME_IOU)
        for row, (class_id, score) in enumerate(zip(found.class_ids.tolist(), found.scores.tolist(), strict=True)):
            track = alive[owners[row]] if row in owners else _HeldObject(class_id, score)
            track.score = max(track.score, score)
            track.hits.append(_TimedBox(step, time, found.xyxy[row]))
            if row not in owners:
                self._trace_back(track)
                self._tracks.append(track)
        missed = [
            number
            for number, track in enumerate(alive)
            if track.hits[-1].step != step and track.score >= self._strong_score
        ]
        for row, number in greedy_pairs(box_ious(others, expected[missed]), _RENAMED_IOU).items():
            alive[missed[number]].hits.append(_TimedBox(step, time, others[row]))

    def _trace_back(self, track: _HeldObject) -> None:
        """Follow a new object back through the waiting frames in which it was called something else."""
        for step, result, others, _ in reversed(self._waiting):
            if len(others) and step < track.hits[0].step:
                overlaps = box_ious(track.hits[0].box[None], others)[0]
                if overlaps.max() >= _RENAMED_IOU:
                    track.hits.appendleft(_TimedBox(step, result.frame.time, others[overlaps.argmax()]))

    def _release(self) -> Result:
        step, result, _, unseen = self._waiting.popleft()
        time = result.frame.time
        placed = [(track, box) for track in self._tracks if (box := self._box_at(track, step, time)) is not None]
        self._forget(step, time)
        limits = np.array(result.frame.picture.size * 2, np.float32)
        to_blur = Detections(
            np.array([*(box for _, box in placed), *unseen], np.float32).reshape(-1, 4).clip(0, limits),
            np.array([track.score for track, _ in placed] + [0] * len(unseen), np.float32),
            np.array([track.class_id for track, _ in placed] + [_NO_CLASS] * len(unseen), np.int64),
            result.detections.class_names,
        )
        return replace(result, to_blur=to_blur)

    def _box_at(self, track: _HeldObject, step: int, time: float) -> Floats | None:
        before = after = None
        for hit in track.hits:
            if hit.step > step:
                after = hit
                break
            before = hit
        if before and before.step == step:
            return _grown(before.box, _MARGIN)
        if before and after:
            share = (step - before.step) / (after.step - before.step)
            unseen = min(time - before.time, after.time - time, _HOLD_SECONDS)
            return _grown(before.box + (after.box - before.box) * share, _MARGIN + _DRIFT * unseen)
        nearest = before or after
        if nearest is None or not _holds(nearest, step, time):
            return None
        # It may have gone on, or stopped.
        carried = _carried(track, -1 if before else 0, time)
        hull = np.concatenate([np.minimum(carried[:2], nearest.box[:2]), np.maximum(carried[2:], nearest.box[2:])])
        return _grown(hull, _MARGIN + _DRIFT * min(abs(time - nearest.time), _HOLD_SECONDS))

    def _forget(self, step: int, time: float) -> None:
        """Drop what no frame after this one needs."""
        self._tracks = [
            track for track in self._tracks if track.hits[-1].step > step or _holds(track.hits[-1], step, time)
        ]
        for track in self._tracks:
            hits = track.hits
            while len(hits) > 2 and hits[1].step < step:
                if hits[-1].time - hits[1].time < _VELOCITY_SECONDS and len(hits) < 2 * _MOST_FRAMES_AHEAD:
                    break
                hits.popleft()


def _holds(hit: _TimedBox, step: int, time: float) -> bool:
    frames = abs(step - hit.step)
    return frames <= _HOLD_FRAMES or (frames <= _MOST_HELD_FRAMES and abs(time - hit.time) <= _HOLD_SECONDS + 1e-6)


def _carried(track: _HeldObject, end: int, time: float) -> Floats:
    """The track's first (0) or last (-1) box, moved to `time` at the speed that it had there."""
    edge = other = track.hits[end]
    for other in reversed(track.hits) if end else track.hits:
        if abs(other.time - edge.time) >= _VELOCITY_SECONDS:
            break
    if other.time == edge.time:
        return edge.box
    # A few frames of a jittery box say little about its speed.
    span = np.copysign(max(abs(edge.time - other.time), _VELOCITY_SECONDS / 2), edge.time - other.time)
    moved = edge.box - other.box
    shift = (moved[:2] + moved[2:]) / 2 * (min(max(time - edge.time, -_HOLD_SECONDS), _HOLD_SECONDS) / float(span))
    return edge.box + np.concatenate([shift, shift])


def _grown(box: Floats, share: float) -> Floats:
    margin = (box[2:] - box[:2]) * share
    return box + np.concatenate([-margin, margin])
