"""Times the whole pipeline flat out, and says when the repeats should not be trusted."""

import itertools
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from yoloscope.model.model import Model
from yoloscope.pipeline.batch import results_of
from yoloscope.results import Frame
from yoloscope.sources.frames import RecordedFrames
from yoloscope.tools.bench.cells import BUSY_PERCENT

_LEAST_ROUNDS = 4
_SPREAD_PERCENT = 15


@dataclass(frozen=True)
class Run:
    frames: int
    fps: float
    stage_ms: dict[str, float]
    """Summed over the frames."""


def run_flat_out(frames: Iterator[Frame], model: Model, seconds: float, in_flight: int) -> Run:
    """`in_flight` is how many frames the device takes at once."""
    started, fed_seconds = time.perf_counter(), 0.0

    def fed() -> Iterator[Frame]:
        nonlocal fed_seconds
        for count in itertools.count():
            fed_seconds = time.perf_counter() - started
            if count >= in_flight and fed_seconds >= seconds:
                return
            yield next(frames)

    stage_ms: Counter[str] = Counter()
    times = []
    for result in results_of(RecordedFrames("", fed()), model):
        times.append(time.perf_counter() - started)
        stage_ms.update(result.stage_ms)
    return Run(len(times), steady_fps(times, fed_seconds, in_flight), dict(stage_ms))


def steady_fps(finish_seconds: list[float], fed_seconds: float, in_flight: int) -> float:
    """The rate between filling the queues and draining them, which a long video pays for only once.

    Frames finish in bursts of `in_flight`, so whole rounds are counted. With too few, it is the plain average.
    """
    steady = [seconds for seconds in finish_seconds if seconds <= fed_seconds][in_flight - 1 :]
    count = (len(steady) - 1) // in_flight * in_flight
    if count < _LEAST_ROUNDS * in_flight:
        return len(finish_seconds) / finish_seconds[-1]
    return count / (steady[count] - steady[0])


def spread_percent(rates: Sequence[float]) -> float:
    return 100 * (max(rates) - min(rates)) / statistics.median(rates)


def unsteadiness(rates: Sequence[float], others_percent: float) -> list[str]:
    """Warnings, from the rates of the repeats in their order and the load that other programs made meanwhile."""
    warnings = []
    if others_percent > BUSY_PERCENT:
        warnings.append(f"The machine was busy: other programs used {others_percent:.0f}% of the processor.")
    spread = spread_percent(rates)
    if spread > _SPREAD_PERCENT:
        if all(later < earlier for earlier, later in itertools.pairwise(rates)):
            loss = 100 * (1 - rates[-1] / rates[0])
            warnings.append(
                f"The machine slowed down by {loss:.0f}% during the run: heat or a power limit can do that."
            )
        else:
            warnings.append(f"The repeats differ by {spread:.0f}%. A longer run steadies them.")
    return warnings
