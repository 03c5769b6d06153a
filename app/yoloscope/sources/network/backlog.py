"""Keeps a stream's lag from growing when decoding is slower than the stream."""

_MOST_LAG_SECONDS = 1.0
_DRAINED_AFTER_SECONDS = 0.25
_JUMP_SECONDS = 5.0
_CLOCK_DRIFT = 0.001


class Backlog:
    """Compares packets' timestamps with their arrival. Once they are a second late, it passes over whole groups.

    Passing over is far faster than real time. So after a moment of it nothing is left waiting on this machine, and
    decoding resumes at the next keyframe, whatever lateness the sender or the network has added.
    """

    def __init__(self) -> None:
        self._offset: float | None = None
        """The least difference seen between our clock and the stream's."""
        self._last_seconds = 0.0
        self._skipping_since: float | None = None

    def admit(self, seconds: float | None, now: float, *, is_keyframe: bool) -> bool:
        """Whether to decode the packet with this timestamp, which was read at `now`."""
        lag = 0.0
        if seconds is not None:
            step = seconds - self._last_seconds
            if self._offset is None or not -1 < step < _JUMP_SECONDS:
                self._offset = now - seconds
            self._offset = min(self._offset + max(0.0, step) * _CLOCK_DRIFT, now - seconds)
            self._last_seconds = seconds
            lag = now - seconds - self._offset
        if self._skipping_since is None:
            if lag > _MOST_LAG_SECONDS:
                self._skipping_since = now
        elif is_keyframe and (lag < _MOST_LAG_SECONDS / 4 or now - self._skipping_since > _DRAINED_AFTER_SECONDS):
            self._skipping_since = None
            if self._offset is not None:
                self._offset += lag
        return self._skipping_since is None

    def capture_time(self, seconds: float | None, now: float) -> float:
        """When a frame would have arrived without jitter, which keeps a recording even."""
        if seconds is None or self._offset is None:
            return now
        smoothed = seconds + self._offset
        return smoothed if 0 <= now - smoothed < _JUMP_SECONDS else now
