"""Thins a source to `--fps`."""

import math

from yoloscope.results import Frame


class FrameRate:
    """Time is cut into slots, and each gets its first frame. So the rate is exact however the frames' times jitter."""

    def __init__(self, fps: float, source_fps: float | None) -> None:
        self._fps = fps
        self._early_seconds = 0.5 / max(source_fps or 25, fps)
        """A frame that is this early is the nearest to its slot's start."""
        self._slot: int | None = None
        self.next_at = 0.0
        """For a live source, when the next slot begins, on `time.monotonic()`'s clock."""

    def wants(self, frame: Frame) -> bool:
        slot, last = math.floor((frame.time + self._early_seconds) * self._fps - 1e-6), self._slot
        self._slot = slot
        if frame.captured_at is not None:
            self.next_at = frame.captured_at - frame.time + (slot + 1) / self._fps - self._early_seconds
        return slot != last
