"""Times the whole pipeline flat out."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from yoloscope.model.model import Model
from yoloscope.pipeline.results_of import results_for
from yoloscope.results import Frame

_LEAST_ROUNDS = 4


@dataclass(frozen=True)
class Run:
    frames: int
    fps: float
    stage_ms: dict[str, float]
    """Summed over the frames."""


def run_flat_out(frames: Iterator[Frame], model: Model, seconds: float, lanes: int) -> Run:
    """`lanes` is how many frames the device takes at once."""
    started, fed_seconds = time.perf_counter(), 0.0

    def fed() -> Iterator[Frame]:
        nonlocal fed_seconds
        for count in itertools.count():
            fed_seconds = time.perf_counter() - started
            if count >= lanes and fed_seconds >= seconds:
                return
            yield next(frames)

    stage_ms: Counter[str] = Counter()
    times = []
    for result in results_for(fed(), model):
        times.append(time.perf_counter() - started)
        stage_ms.update(result.stage_ms)
    return Run(len(times), steady_fps(times, fed_seconds, lanes), dict(stage_ms))


def steady_fps(finish_seconds: list[float], fed_seconds: float, lanes: int) -> float:
    """The rate between filling the queues and draining them, which a long video pays for only once.

    Frames finish in bursts of `lanes`, so whole rounds are counted. With too few, it is the plain average.
    """
    steady = [seconds for seconds in finish_seconds if seconds <= fed_seconds][lanes - 1 :]
    count = (len(steady) - 1) // lanes * lanes
    if count < _LEAST_ROUNDS * lanes:
        return len(finish_seconds) / finish_seconds[-1]
    return count / (steady[count] - steady[0])
