"""What a pipeline has done so far."""

import time
from collections import Counter, deque

from yoloscope.results import Result

_RECENT_SECONDS = 5.0


class Stats:
    """The pipeline's thread writes it, and any thread may read it."""

    def __init__(self) -> None:
        self.frames = 0
        self.still = 0
        """Of `frames`, those that `--skip-still` did not infer."""
        self.objects: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        """Frames that gave no result, by cause."""
        self.started_at: float | None = None
        self.ended_at: float | None = None
        """Both on `time.monotonic()`'s clock."""
        self._recent: deque[float] = deque(maxlen=240)
        self._recent_still: deque[bool] = deque(maxlen=100)

    def add(self, result: Result) -> None:
        self.frames += 1
        self.still += result.still
        self._recent_still.append(result.still)
        self.objects.update(result.detections.labels[: 1 if result.detections.task == "classify" else None])
        self._recent.append(time.monotonic())

    @property
    def still_share(self) -> float:
        """Of the last hundred results, from 0 to 1."""
        recent = self._recent_still.copy()
        return sum(recent) / max(1, len(recent))

    @property
    def fps(self) -> float:
        """Over the last few seconds, or the last two results of a slower source. Zero once they stop coming."""
        times, now = list(self._recent.copy()), time.monotonic()
        recent = [at for at in times if at > now - _RECENT_SECONDS]
        recent = recent if len(recent) > 1 else times[-2:]
        if len(recent) < 2 or not (interval := (recent[-1] - recent[0]) / (len(recent) - 1)):
            return 0.0
        return 1 / interval if now - recent[-1] < max(2.0, 3 * interval) else 0.0
