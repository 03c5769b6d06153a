"""Where the time goes, and what limits the rate."""

import statistics
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice, takewhile

STAGES = ("decoding", "model", "tracking", "drawing")
HISTORY_SECONDS = 60
_STAGE_OF = {"read": "decoding", "fit": "model", "infer": "model", "decode": "model", "track": "tracking"}
_LIMITS = {
    "decoding": "Decoding limits the rate. Try a smaller picture or a lower speed.",
    "model": "The model limits the rate. Try a smaller model or input size, or another device.",
    "drawing": "Drawing limits the rate. Try a smaller window, fewer overlays, or no recording.",
}
_RECENT_SECONDS = 2.0
_MOST_SAMPLES = HISTORY_SECONDS * 240


@dataclass(frozen=True)
class RecentTiming:
    """The last few seconds. Times are medians, and the model's is over the frames that it saw."""

    fps: float
    """Of results."""
    shown_fps: float
    """Of a live source's frames that reached the screen."""
    stage_ms: Mapping[str, float]
    age_ms: float | None
    """From capture to paint, for a live source."""
    bottleneck: str | None
    """The stage that skipped most frames, if one skipped more than the odd one."""


@dataclass(frozen=True)
class _FrameTiming:
    at: float
    stage_ms: Mapping[str, float]
    skipped: Mapping[str, int]


class Timing:
    """Keeps the time that each stage took. Times are on `time.monotonic()`'s clock. Any thread may add or ask."""

    def __init__(self) -> None:
        self._samples: deque[_FrameTiming] = deque(maxlen=_MOST_SAMPLES)
        self._ages: deque[tuple[float, float]] = deque(maxlen=240)

    def add(self, now: float, steps: list[Mapping[str, float]], skipped: Mapping[str, int]) -> None:
        """One frame. `steps` are in the terms of `Result.stage_ms`, plus "draw"; `skipped` counts so far, by stage."""
        stage_ms = dict.fromkeys(STAGES, 0.0)
        for step_ms in steps:
            for step, milliseconds in step_ms.items():
                stage_ms[_STAGE_OF.get(step, "drawing")] += milliseconds
        self._samples.append(_FrameTiming(now, stage_ms, skipped))
        while self._samples[0].at < now - HISTORY_SECONDS:
            self._samples.popleft()

    def add_age(self, now: float, age_ms: float) -> None:
        self._ages.append((now, age_ms))

    def summary(self, now: float) -> RecentTiming | None:
        """Sum up the last few seconds.

        None until there is a frame. A model that takes seconds for one still gets its rate.
        """
        samples = self._samples.copy()
        if not samples:
            return None
        recent = list(takewhile(lambda sample: sample.at > now - _RECENT_SECONDS, reversed(samples)))
        if len(recent) < 2:
            recent = [samples[-1], samples[-min(2, len(samples))]]
        paints = [(at, age_ms) for at, age_ms in self._ages.copy() if at >= min(recent[-1].at, now - _RECENT_SECONDS)]
        skipped = {stage: recent[0].skipped.get(stage, 0) - recent[-1].skipped.get(stage, 0) for stage in STAGES}
        stage_ms = {stage: statistics.median(sample.stage_ms[stage] for sample in recent) for stage in STAGES}
        inferred = [sample for sample in recent if sample.stage_ms["model"]]
        inferred = inferred or list(islice((sample for sample in reversed(samples) if sample.stage_ms["model"]), 1))
        stage_ms["model"] = statistics.median(sample.stage_ms["model"] for sample in inferred or recent)
        return RecentTiming(
            fps=_rate([sample.at for sample in reversed(recent)], now),
            shown_fps=_rate([at for at, _ in paints], now),
            stage_ms=stage_ms,
            age_ms=statistics.median(age_ms for _, age_ms in paints) if paints else None,
            bottleneck=max(skipped, key=skipped.__getitem__) if sum(skipped.values()) > len(recent) / 20 else None,
        )

    def history(self, now: float) -> dict[str, list[tuple[float, float]]]:
        """For each stage and second with frames: the seconds from now, which are negative, and the mean time."""
        seconds: dict[int, list[Mapping[str, float]]] = {}
        for sample in self._samples.copy():
            if sample.at > now - HISTORY_SECONDS:
                seconds.setdefault(int(sample.at), []).append(sample.stage_ms)
        return {
            stage: [(at - int(now), sum(row[stage] for row in rows) / len(rows)) for at, rows in seconds.items()]
            for stage in STAGES
        }


def _rate(times: list[float], now: float) -> float:
    """Give the rate of these times, oldest first, or 0 if they have stopped coming."""
    if len(times) < 2 or times[-1] <= times[0]:
        return 0.0
    interval = (times[-1] - times[0]) / (len(times) - 1)
    return 1 / interval if now - times[-1] < max(1.0, 2 * interval) else 0.0


def limit_in_words(summary: RecentTiming, source_kind: str) -> str:
    if not summary.fps:
        return "No frames are coming."
    if summary.bottleneck:
        return _LIMITS[summary.bottleneck]
    setter = "slide show" if source_kind == "pictures" else source_kind
    return f"The {setter} sets the rate: everything else keeps up with it."
