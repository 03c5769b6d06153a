"""Times the whole pipeline: flat out, and as several streams at a camera's pace."""

import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from yoloscope.model.model import Model
from yoloscope.pipeline.results_of import results_for
from yoloscope.results import Frame
from yoloscope.tools.bench.cells import MOST_STREAMS, STREAM_FPS
from yoloscope.tools.footage import looping

_LEAST_SHARE = 0.97
_SETTLING_FRAMES = 6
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


def sustains(text: str, model: Model, streams: int, seconds: float) -> bool:
    """Whether this many streams, each decoded apart, all keep up with their clocks."""

    def paced(frames: Iterator[Frame], delay: float) -> Iterator[Frame]:
        first = next(frames)
        started = time.perf_counter() + delay
        for number, frame in enumerate(itertools.chain([first], frames)):
            time.sleep(max(0, started + number / STREAM_FPS - time.perf_counter()))
            if time.perf_counter() > started + seconds:
                return
            yield frame

    def keeps_up(number: int) -> bool:
        with closing(looping(text)) as frames:  # cameras do not tick together
            times = [time.perf_counter() for _ in results_for(paced(frames, number / streams / STREAM_FPS), model)]
        return keeps_pace(times)

    with ThreadPoolExecutor(streams) as pool:
        return all(list(pool.map(keeps_up, range(streams))))


def keeps_pace(finish_times: list[float]) -> bool:
    """A steady delay does no harm; one that grows does."""
    times = finish_times[_SETTLING_FRAMES:]
    if len(times) < STREAM_FPS / 2:
        return False
    return statistics.linear_regression(range(len(times)), times).slope * STREAM_FPS * _LEAST_SHARE <= 1


def most_streams(fps: float, sustained: Callable[[int], bool]) -> int:
    """The largest count that passes. The search starts from what the flat-out rate suggests, and doubles its steps."""
    if fps < STREAM_FPS * 2 / 3:
        return 0
    passed, failed = 0, MOST_STREAMS + 1
    count, step = min(max(int(fps // STREAM_FPS), 1), MOST_STREAMS), 1
    while failed - passed > 1:
        if sustained(count):
            passed, count = count, count + step
        else:
            failed, count = count, count - step
        step *= 2
        if not passed < count < failed:
            count = (passed + failed) // 2
    return passed
