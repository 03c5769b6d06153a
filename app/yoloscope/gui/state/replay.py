"""Counts a played source so that pausing, stepping and seeking count nothing twice."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from yoloscope.analytics.setup import Setup
from yoloscope.errors import Notice
from yoloscope.gui.state.pane import pair_objects
from yoloscope.pictures import Floats
from yoloscope.pipeline.tracking import Tracking
from yoloscope.results import NO_TRACK, Detections, Frame, Result

PLAYBACK_FLOOR = 0.05
"""A played frame keeps its candidates down to this score, so that it follows the sliders without new inference."""

_FOLLOWS_ON_SECONDS = 1.0
"""The tracker bridges a step forward of this length."""
_REMEMBERED_FRAMES = 18_000
_REMEMBERED_LIVE_FRAMES = 16
_FRAMES_WITH_TRAILS = 32
"""A player that is paused rests a few frames behind the tracker."""


class _Replay:
    """Which frames have been counted, and the ids that their objects had."""

    def __init__(self, most_frames: int) -> None:
        """It remembers the track ids of so many frames."""
        self._most_frames = most_frames
        self._counted: list[range] = []
        self._outdated: list[range] = []
        self._tracked: dict[int, Detections] = {}
        self._trails: deque[tuple[int, Mapping[int, Floats]]] = deque(maxlen=_FRAMES_WITH_TRAILS)
        self._newest: Frame | None = None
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

    def follows_on(self, frame: Frame) -> bool:
        """Whether the tracks carry on into a frame that is not yet counted."""
        last = self._newest
        if last is None or frame.time <= last.time:
            return False
        return not frame.follows_break(last.breaks) or frame.time - last.time <= _FOLLOWS_ON_SECONDS

    def add(self, position: int, result: Result, *, follows_on: bool) -> None:
        first = self._counted.pop().start if follows_on else position
        self._counted.append(range(first, position + 1))
        self._tracked[position] = replace(result.detections, masks=None, keypoints=None, corners=None)
        if len(self._tracked) > self._most_frames:
            del self._tracked[next(iter(self._tracked))]
        self._trails.append((position, result.trails))
        self._newest, self.position = result.frame, position

    def with_ids(self, position: int, result: Result) -> Result:
        """The objects of a frame that is shown again get the ids and trails that they had."""
        ids = np.full(len(result.detections), NO_TRACK, np.int64)
        tracked = self._tracked.get(position)
        if tracked is not None and tracked.track_ids is not None:
            for row, earlier in pair_objects(result.detections, tracked).items():
                ids[row] = tracked.track_ids[earlier]
        then = dict(self._trails).get(position, {})
        trails = {track_id: trail for track_id, trail in then.items() if track_id in ids}
        return replace(result, detections=replace(result.detections, track_ids=ids), trails=trails)


class PlayedTracking(Tracking):
    """Tracking for a player's frames, which may come again and in any order."""

    _laps = 0

    def reset(self) -> None:
        super().reset()
        self._replay = _Replay(_REMEMBERED_LIVE_FRAMES if self._live else _REMEMBERED_FRAMES)

    def set_setup(self, setup: Setup) -> None:
        if {region.points for region in setup.regions} - {region.points for region in self._setup.regions}:
            self._replay.outdate()
        super().set_setup(setup)

    def _count(self, frame: Frame, detections: Detections, conf: float, *, still: bool) -> Result:
        playback, counts = frame.playback, bool(self._setup.regions)
        assert playback
        position = playback.position
        if counts and self._replay.is_outdated(position):
            self._notify(Notice("The counts start again: this part was played before the lines and zones changed."))
            self.reset()
        elif playback.laps != self._laps or (not counts and self._replay.has_forgotten(position)):
            self.reset()
        self._laps = playback.laps

        if self._replay.is_counted(position):
            result = self._replay.with_ids(position, Result(frame, detections[detections.scores >= conf]))
        else:
            follows_on = self._replay.follows_on(frame)
            if not follows_on and self._live:
                self._events += self._analysis.interrupt()
            elif not follows_on:
                self._events += self._analysis.join() if position else self._analysis.finish()
            result = self._analysis.update(frame, detections, conf, still=still)
            self._replay.add(position, result, follows_on=follows_on)
        ending = self._analysis.finish() if playback.ended else ()
        return replace(result, events=(*result.events, *ending), tallies=self.tallies)
