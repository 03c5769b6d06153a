"""Times the whole pipeline: flat out, and as several streams at a camera's pace."""

import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from yoloscope.measure.cells import MOST_STREAMS, STREAM_FPS
from yoloscope.measure.footage import looping
from yoloscope.model.model import Model
from yoloscope.model.options import Thresholds
from yoloscope.pipeline.finishing import finish
from yoloscope.pipeline.flow import predictions
from yoloscope.results import Frame, Result

_LEAST_SHARE = 0.97
_SETTLING_FRAMES = 6


def _results(frames: Iterable[Frame], model: Model) -> Iterator[Result]:
    thresholds = Thresholds()
    with closing(predictions(frames, model, thresholds.conf, "throughput", lambda: None)) as found:
        for prediction in found:
            yield finish(prediction, thresholds)


@dataclass(frozen=True)
class Run:
    frames: int
    seconds: float
    stage_ms: dict[str, float]
    """Summed over the frames."""


def run_flat_out(frames: Iterator[Frame], model: Model, seconds: float, least_frames: int) -> Run:
    """Every frame that is read is finished and counted, so filling and draining the queues can only lower the rate."""
    started = time.perf_counter()

    def fed() -> Iterator[Frame]:
        for count in itertools.count():
            if count >= least_frames and time.perf_counter() - started >= seconds:
                return
            yield next(frames)

    stage_ms: Counter[str] = Counter()
    count = 0
    for result in _results(fed(), model):
        stage_ms.update(result.stage_ms)
        count += 1
    return Run(count, time.perf_counter() - started, dict(stage_ms))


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
            times = [time.perf_counter() for _ in _results(paced(frames, number / streams / STREAM_FPS), model)]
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
