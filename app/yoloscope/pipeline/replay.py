"""Which frames of a played source have been counted, so that stepping and seeking count nothing twice."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from yoloscope.pipeline.pairing import pair_objects
from yoloscope.results import NO_TRACK, Detections, Floats, Result

_FOLLOWS_ON_SECONDS = 1.0
"""The tracker bridges a step forward of this length."""
_FRAMES_WITH_TRAILS = 32
"""A player that is paused rests a few frames behind the tracker."""


class Replay:
    def __init__(self, most_frames: int) -> None:
        """It remembers the track ids of so many frames."""
        self._most_frames = most_frames
        self._counted: list[range] = []
        self._outdated: list[range] = []
        self._tracked: dict[int, Detections] = {}
        self._trails: deque[tuple[int, Mapping[int, Floats]]] = deque(maxlen=_FRAMES_WITH_TRAILS)
        self._newest: Result | None = None
        self.position: int | None = None
        """Of the last frame that the tracker saw."""

    def is_counted(self, position: int) -> bool:
        return any(position in span for span in self._counted)

    def is_outdated(self, position: int) -> bool:
        """It was counted before the newest line or zone was there."""
        return not self.is_counted(position) and any(position in span for span in self._outdated)

    def outdate(self) -> None:
        if self.position is not None:
            self._outdated += self._counted
            self._counted = [range(self.position, self.position + 1)]

    def has_forgotten(self, position: int) -> bool:
        """The tracks went past it, and no ids are known for it."""
        return self.is_counted(position) and position not in self._tracked

    def follows_on(self, time: float, jumps: int) -> bool:
        """Whether the tracks carry on into a frame that is not yet counted."""
        if self._newest is None or (last := self._newest.frame).playback is None or time <= last.time:
            return False
        return jumps == last.playback.jumps or time - last.time <= _FOLLOWS_ON_SECONDS

    def add(self, position: int, result: Result, *, follows_on: bool) -> None:
        first = self._counted.pop().start if follows_on else position
        self._counted.append(range(first, position + 1))
        self._tracked[position] = replace(result.detections, masks=None, keypoints=None, corners=None)
        if len(self._tracked) > self._most_frames:
            del self._tracked[next(iter(self._tracked))]
        self._trails.append((position, result.trails))
        self._newest, self.position = result, position

    def with_ids(self, position: int, result: Result) -> Result:
        """The objects of a frame that is shown again get the ids and trails that they had."""
        ids = np.full(len(result.detections), NO_TRACK, np.int64)
        if (tracked := self._tracked.get(position)) is not None and tracked.track_ids is not None:
            for row, earlier in pair_objects(result.detections, tracked).items():
                ids[row] = tracked.track_ids[earlier]
        then = dict(self._trails).get(position, {})
        trails = {track_id: trail for track_id, trail in then.items() if track_id in ids}
        return replace(result, detections=replace(result.detections, track_ids=ids), trails=trails)
