"""When a stream's frames are due, and when they were taken. No camera's clock is trusted to keep time."""

from collections import deque
from itertools import pairwise

_PAUSE_SECONDS = 0.2
_JUMP_SECONDS = 5.0
_WINDOW_SECONDS = 0.5


class Pacer:
    """Spreads out frames that come in bursts, as in fragments of a second each. All others are due at once.

    Otherwise only the last frame of each burst would be the newest for long enough to be read.
    """

    def __init__(self, *, ahead: bool = False) -> None:
        """`ahead` is for a playlist, whose segments can be fetched long before they are due."""
        self._is_ahead = ahead
        self._last: tuple[float, float] | None = None
        """The last packet's timestamp and arrival."""
        self._due_at = 0.0
        self._burst_began_at = 0.0
        self._burst_seconds = 0.0
        self._hold_seconds = 0.0

    @property
    def unpaced_seconds(self) -> float:
        """How much video has just come at once, and was not spread out. As long a silence may follow."""
        is_fresh = self._last is not None and self._last[1] - self._burst_began_at < self._burst_seconds / 4
        return min(self._burst_seconds, _JUMP_SECONDS) if is_fresh and not self._hold_seconds else 0.0

    def due_at(self, seconds: float | None, now: float) -> float:
        if seconds is None:
            return max(now, self._due_at)
        if self._last is None:
            self._burst_began_at, self._last = now, (seconds, now)
        step, silence = min(max(0.0, seconds - self._last[0]), 1), now - self._last[1]
        if self._is_ahead:
            self._last, self._due_at = (seconds, now), max(now, self._due_at + step)
            return self._due_at
        took = self._last[1] - self._burst_began_at
        if silence > max(_PAUSE_SECONDS, 3 * step):
            # A stall is no burst: before it, the frames came at their own pace.
            was_burst = self._burst_seconds > 2 * took
            self._hold_seconds = min(self._burst_seconds + step, took + silence) if was_burst else 0.0
            self._burst_began_at, self._burst_seconds = now, 0.0
        else:
            self._burst_seconds += step
            if took > self._hold_seconds:
                self._hold_seconds = 0.0
        self._last = max(seconds, self._last[0]) if abs(seconds - self._last[0]) < 1 else seconds, now
        # A little fast, so that a late burst leaves no lasting lag.
        self._due_at = min(max(now, self._due_at + 0.95 * step), now + self._hold_seconds)
        return self._due_at


class CaptureClock:
    """When a frame would have arrived without jitter, which keeps a recording even."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque(maxlen=128)
        """Timestamps, each with how far our clock was ahead of it."""

    def note(self, seconds: float | None, arrived_at: float) -> None:
        if seconds is not None:
            while self._recent and abs(seconds - self._recent[0][0]) > _WINDOW_SECONDS:
                self._recent.popleft()
            self._recent.append((seconds, arrived_at - seconds))

    def time_of(self, seconds: float | None, now: float) -> float:
        if seconds is None or not self._recent:
            return now
        # A clock that runs slow falls behind a little at most frames, and a stall at only one.
        slopes = sorted((b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(self._recent) if b[0] > a[0])
        drift = max(0.0, slopes[len(slopes) // 3]) if slopes else 0.0
        smoothed = seconds + min(offset + drift * (seconds - stamp) for stamp, offset in self._recent)
        return smoothed if 0 <= now - smoothed < _JUMP_SECONDS else now
