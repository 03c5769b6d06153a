"""What one camera has done so far, and what is wrong with it."""

import statistics
import time
from collections import Counter, deque
from dataclasses import dataclass
from typing import Literal

from yoloscope.errors import Notice, Notify, YoloscopeError
from yoloscope.results import Frame, Result
from yoloscope.sources.redaction import redact

Status = Literal["waiting", "ok", "lost", "stalled", "ended"]
"""It waits for its first result, gives results, has an outage, gets frames but gives no results, or is done."""
ProblemKind = Literal["lost", "stalled", "frames", "sink", "slow", "blur", "clips"]

LEAST_COUNTING_FPS = 2
"""Line counts hold down to this rate. At 1 FPS a seventh of the crossings are missed, and at 0.5 over a third."""
STALLED_SECONDS = 15.0
_FIRST_RESULT_SECONDS = 180.0
"""The first result may wait for a compile, and for the check of a GPU or NPU."""
_PROBLEM_SECONDS = 30.0
"""A problem is over when it has not come up again for so long."""
_SINK_PROBLEM_SECONDS = 600.0
"""The same for a sink, which may have nothing to write for a long time."""
_RECENT_SECONDS = 5.0
_RATE_INTERVALS = 7
_STUTTERS = 2
"""So many of the longest intervals are left out of the rate."""
_RATE_TOLERANCE = 0.9


def describe(error: BaseException) -> str:
    """Give an error's cause, in words that are fit to show."""
    return error.cause if isinstance(error, YoloscopeError) else redact(f"Unexpected {type(error).__name__}: {error}")


@dataclass(frozen=True)
class Problem:
    """Something that is wrong with a camera, in words that are fit to show."""

    kind: ProblemKind
    cause: str
    remedy: str = ""

    @classmethod
    def of(cls, kind: ProblemKind, error: BaseException, lead: str = "") -> "Problem":
        remedy = error.remedy if isinstance(error, YoloscopeError) else ""
        return cls(kind, f"{lead} {describe(error)}".strip(), remedy)

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class Stats:
    """Counts a pipeline's results. Its thread writes, and any thread may read. Times are `time.monotonic()`'s."""

    def __init__(self) -> None:
        self.frames = 0
        self.still = 0
        """Of `frames`, those that `--skip-still` did not infer."""
        self.inferred = 0.0
        """The pixels that were inferred, in whole frames."""
        self.failed = 0
        """Frames that gave no result, because the model failed on them."""
        self.objects: Counter[str] = Counter()
        self.started_at: float | None = None
        self.ended_at: float | None = None
        self._recent: deque[float] = deque(maxlen=240)
        self._recent_inferred: deque[float] = deque(maxlen=100)

    def add(self, result: Result) -> None:
        self.frames += 1
        self.still += result.still
        self.inferred += result.inferred_share
        self._recent_inferred.append(result.inferred_share)
        self.objects.update(result.detections.labels[: 1 if result.detections.task == "classify" else None])
        self._recent.append(time.monotonic())

    @property
    def last_result_at(self) -> float | None:
        return self._recent[-1] if self._recent else None

    @property
    def inferred_share(self) -> float:
        """The share of the pixels that was inferred, over the last hundred results."""
        recent = self._recent_inferred.copy()
        return sum(recent) / len(recent) if recent else 1.0

    @property
    def fps(self) -> float:
        """Over the last few seconds, or the last two results of a slower source. Zero once they stop coming."""
        times, now = list(self._recent.copy()), time.monotonic()
        recent = [at for at in times if at > now - _RECENT_SECONDS]
        if len(recent) < 2:
            recent = times[-2:]
        if len(recent) < 2 or recent[-1] == recent[0]:
            return 0.0
        interval = (recent[-1] - recent[0]) / (len(recent) - 1)
        return 1 / interval if now - recent[-1] < max(2.0, 3 * interval) else 0.0


class Health:
    """A camera's status and problems. Both age, so they stay true when its thread hangs. Any thread may read them."""

    def __init__(self, stats: Stats, notify: Notify) -> None:
        self.outage: Problem | None = None
        """Why the source is lost, while it is."""
        self._unanswered_since: float | None = None
        """When the oldest frame came that no result has followed."""
        self._stats, self._notify = stats, notify
        self._problems: dict[object, tuple[Problem, float]] = {}
        """Each with the time at which it is over."""

    @property
    def status(self) -> Status:
        since = self._unanswered_since
        patience_seconds = STALLED_SECONDS if self._stats.frames else _FIRST_RESULT_SECONDS
        if self._stats.ended_at is not None:
            return "ended"
        if self.outage:
            return "lost"
        if since is not None and time.monotonic() - since > patience_seconds:
            return "stalled"
        return "ok" if self._stats.frames else "waiting"

    @property
    def problems(self) -> list[Problem]:
        """All that is wrong now, the gravest first."""
        now, outage = time.monotonic(), self.outage
        problems = [problem for problem, over_at in self._problems.copy().values() if now < over_at]
        if outage:
            return [outage, *problems]
        if self.status == "stalled":
            remedy = "Check the device, and the disk that it writes to."
            return [Problem("stalled", "Pictures arrive, but no results come of them.", remedy), *problems]
        return problems

    def expect_result(self) -> None:
        """Note that a frame has come. The camera is stalled if `expect_nothing` does not follow in time."""
        self._unanswered_since = self._unanswered_since or time.monotonic()

    def expect_nothing(self) -> None:
        self._unanswered_since = None

    def note(self, problem: Problem, of: object = None) -> None:
        """Record a problem, and announce it if it is new. `of` tells several of one kind apart."""
        key, now = (problem.kind, id(of)), time.monotonic()
        is_new = key not in self._problems or self._problems[key][1] <= now
        self._problems[key] = problem, now + (_SINK_PROBLEM_SECONDS if problem.kind == "sink" else _PROBLEM_SECONDS)
        if is_new:
            self._notify(Notice(str(problem), "problem"))

    def resolve(self, kind: ProblemKind) -> None:
        """End a problem that is known to be over."""
        self._problems.pop((kind, id(None)), None)


class CountingRate:
    """Notices when results are too far apart for the counts to be right. It goes by the frames' own times."""

    def __init__(self) -> None:
        self._last: tuple[float, int, int] | None = None
        """The last frame's time, index and breaks."""
        self._intervals: deque[tuple[float, int]] = deque(maxlen=_RATE_INTERVALS)
        """In seconds, and in frames of the source."""

    def problem(self, result: Result, most_fps: float | None) -> Problem | None:
        if most_fps is not None and most_fps < LEAST_COUNTING_FPS:
            return _too_slow(most_fps, f"Raise fps to {LEAST_COUNTING_FPS} or more.")
        self._add(result.frame)
        if len(self._intervals) < _RATE_INTERVALS:
            return None
        usual = sorted(self._intervals)[:-_STUTTERS]
        seconds, frames = map(statistics.fmean, zip(*usual, strict=True))
        if seconds * LEAST_COUNTING_FPS * _RATE_TOLERANCE <= 1:
            return None
        if frames / seconds >= LEAST_COUNTING_FPS:
            remedy = "The machine is overloaded: use a smaller model or input size, another device, or fewer cameras."
            return _too_slow(1 / seconds, remedy)
        if result.still or not len(result.detections):  # Some cameras slow down while nothing happens.
            self._intervals.clear()
            return None
        return _too_slow(1 / seconds, "The source gives no more: raise its frame rate, or fps for a snapshot camera.")

    def _add(self, frame: Frame) -> None:
        last, self._last = self._last, (frame.time, frame.index, frame.breaks)
        if last and frame.time > last[0] and not frame.follows_break(last[2]):
            self._intervals.append((frame.time - last[0], frame.index - last[1]))


def _too_slow(fps: float, remedy: str) -> Problem:
    cause = f"Counts come out too low at {fps:.2g} FPS, since counting needs {LEAST_COUNTING_FPS}."
    return Problem("slow", cause, remedy)
