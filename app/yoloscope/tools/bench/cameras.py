"""How many cameras a model keeps up with: the footage plays as live sources, through the supervisor that `run` uses."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from fractions import Fraction
from functools import partial
from typing import NamedTuple, get_args

from yoloscope.config import MAX_LIVE_SOURCES, Config
from yoloscope.errors import YoloscopeError, ignore
from yoloscope.model.identify.probe import bundled
from yoloscope.model.model import Model
from yoloscope.model.options import Job
from yoloscope.pictures import Picture, Size
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.plans.mosaics import small_sizes
from yoloscope.pipeline.plans.plan import REFRESH_SECONDS
from yoloscope.pipeline.supervisor import Supervisor
from yoloscope.results import Frame
from yoloscope.sources.live import LiveSource
from yoloscope.tools.footage import looping

_LEAST_SHARE = 0.97
_LEAST_FRAMES = 20
"""A camera's newest frame may wait for a whole interval, which must not hide an overload."""
_LEAST_LIVE_FRAMES = 5
_OPENING_SECONDS = 60


class CameraTrial(NamedTuple):
    fewest_results: int
    """Those of the camera that fared worst."""
    seconds: float
    late_seconds: float
    """How far the slowest decoder fell behind."""


class PlayedCamera(LiveSource):
    """Gives one frame at once, and `count` more from `play` on. Like a stream, it decodes even those that go unread."""

    kind = "stream"

    def __init__(self, text: str, aspect: Fraction | None, fps: float, count: int) -> None:
        super().__init__(text, text, ignore)
        self.fps, self.aspect = fps, aspect
        self._grace_seconds = math.inf  # It is silent for as long as the model compiles.
        self.late_seconds = 0.0
        """How far the decoder has fallen behind."""
        self._due: list[float] = []
        self._offsets = [number / fps for number in range(count)]
        self._playing = threading.Event()
        self._start(_OPENING_SECONDS, YoloscopeError(f"{text} gives no frames."))

    def play(self, at: float) -> None:
        """`at` is on `time.monotonic()`'s clock."""
        self._due = [at + offset for offset in self._offsets]
        self._playing.set()

    def close(self) -> None:
        self._playing.set()
        super().close()

    def _capture(self) -> None:
        with closing(looping(self.name, self.aspect)) as frames:
            first = next(frames)
            self.size = first.picture.size
            self._offer(partial(_picture, first), time.monotonic())
            self._playing.wait()
            for due_at, frame in zip(self._due, frames, strict=False):
                self.late_seconds = time.monotonic() - due_at
                if self._closing.wait(max(0, -self.late_seconds)):
                    return
                self._offer(partial(_picture, frame), due_at)


def _picture(frame: Frame) -> Picture:
    return frame.picture


def trial_seconds(fps: float, least_seconds: float, *, skip_still: bool = False) -> float:
    """With `skip_still`, a trial is long enough to include the whole frame that each camera infers now and then."""
    return max(least_seconds, _LEAST_FRAMES / fps, REFRESH_SECONDS + 2 / fps if skip_still else 0)


def compile_small_inputs(model: Model, full: Size) -> None:
    """Compile now what cameras with `--skip-still` would compile in the background, during a trial."""
    for size in small_sizes(full, model.spec.stride):
        for job in get_args(Job):
            model.add_input_size(size, job, bundled().picture)


def sustains(
    text: str,
    aspect: Fraction | None,
    model: Model,
    cameras: int,
    fps: float,
    seconds: float,
    *,
    skip_still: bool = False,
) -> bool:
    """Whether each of so many cameras gets results for its frames, tracked, while they share the model."""
    count = math.ceil(fps * seconds)
    trial = _play(text, aspect, model, cameras, fps, count, skip_still=skip_still)
    is_decoded_in_time = trial.late_seconds <= max(1 / fps, (1 - _LEAST_SHARE) * seconds)
    return trial.fewest_results >= _LEAST_SHARE * count and is_decoded_in_time


def live_rate(text: str, aspect: Fraction | None, model: Model, fps: float, seconds: float) -> float:
    """Measure the results a second that one camera gets when it plays at `fps`."""
    count = max(math.ceil(fps * seconds), _LEAST_LIVE_FRAMES)
    trial = _play(text, aspect, model, 1, fps, count)
    return trial.fewest_results / max(trial.seconds, count / fps)


def _play(
    text: str, aspect: Fraction | None, model: Model, cameras: int, fps: float, count: int, *, skip_still: bool = False
) -> CameraTrial:
    """Play `count` frames on each camera."""
    detector = Detector(model, shared=cameras > 1)
    config = Config(track=model.task != "classify", skip_still=skip_still)
    with closing(detector), ExitStack() as opened, Supervisor() as supervisor:
        sources = [opened.enter_context(PlayedCamera(text, aspect, fps, count)) for _ in range(cameras)]
        pipelines = [Pipeline(config) for _ in sources]
        for pipeline, source in zip(pipelines, sources, strict=True):
            pipeline.configure(config, detector)
            pipeline.open(source)
            supervisor.add(pipeline)
        while not (
            supervisor.stopping.is_set() or all(pipeline.stats.frames or pipeline.skipped for pipeline in pipelines)
        ):
            time.sleep(0.01)
        now = time.monotonic()
        for number, source in enumerate(sources):  # Cameras do not tick together.
            source.play(now + (1 + number / cameras) / fps)
        supervisor.wait()
        seconds = time.monotonic() - now - 1 / fps
    fewest_results = min(pipeline.stats.frames for pipeline in pipelines) - 1
    return CameraTrial(max(fewest_results, 0), seconds, max(source.late_seconds for source in sources))


def most_cameras(estimate: float, sustained: Callable[[int], bool]) -> int:
    """The largest count that passes. The search starts from what the flat-out rate suggests, and doubles its steps."""
    if estimate < 2 / 3:
        return 0
    passed, failed = 0, MAX_LIVE_SOURCES + 1
    count, step = min(max(int(estimate), 1), MAX_LIVE_SOURCES), 1
    while failed - passed > 1:
        if sustained(count):
            passed, count = count, count + step
        else:
            failed, count = count, count - step
        step *= 2
        if not passed < count < failed:
            count = (passed + failed) // 2
    return passed
