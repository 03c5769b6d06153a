"""Where a video's frames lie in time."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

import av

_DEEPEST_REORDERING = 32


class FrameClock:
    """Turns timestamps into times that start at 0 and rise, also where a recorder restarted or left them out."""

    def __init__(self, tick_seconds: float, step_seconds: float, first_stamp: int | None) -> None:
        self._tick_seconds = tick_seconds
        self._step_seconds = step_seconds
        self._origin = first_stamp or 0
        self._offset = 0.0
        self.last: float | None = None

    def time_of(self, stamp: int | None) -> float:
        expected = 0.0 if self.last is None else self.last + self._step_seconds
        time = expected if stamp is None else (stamp - self._origin) * self._tick_seconds + self._offset
        if self.last is not None and time <= self.last:
            if self.last - time > self._step_seconds:
                self._offset += expected - time
                time = expected
            else:
                time = self.last + min(0.001, self._step_seconds / 4)
        self.last = time
        return round(time, 9)


@dataclass(frozen=True)
class SeekIndex:
    """The timestamps of a video's frames and keyframes in ascending order, found without decoding."""

    frames: array[int]
    keyframes: array[int]

    @classmethod
    def scan(cls, packets: Iterable[av.Packet[av.VideoStream]], first_stamp: int) -> SeekIndex | None:
        """None where timestamps are missing, repeat or start again, and so do not tell frames apart."""
        frames, keyframes = array("q"), array("q")
        for packet in packets:
            stamp = packet.pts
            if stamp is None:
                return None
            if packet.is_keyframe:
                keyframes.append(stamp)
            if packet.is_discard or (stamp < first_stamp and len(frames) < _DEEPEST_REORDERING):
                continue
            place = bisect_left(frames, stamp)
            if place < len(frames) and (frames[place] == stamp or len(frames) - place > _DEEPEST_REORDERING):
                return None
            frames.insert(place, stamp)
        return cls(frames, array("q", sorted(keyframes))) if frames and frames[0] == first_stamp else None

    def position_of(self, stamp: float) -> int:
        return max(0, bisect_right(self.frames, stamp) - 1)

    def keyframe_before(self, position: int) -> int:
        """The timestamp from which decoding reaches this frame."""
        place = bisect_right(self.keyframes, self.frames[position])
        return self.keyframes[place - 1] if place else self.frames[0]
