"""Results as a generator, for programs and tools that are their own sink."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace

from yoloscope.config import Config
from yoloscope.errors import Notify, YoloscopeError, ignore
from yoloscope.model.model import Model
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.frame_rate import FrameRate
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.postprocess import check_config
from yoloscope.pipeline.runner import Runner
from yoloscope.regions import Event
from yoloscope.results import Frame, Result
from yoloscope.sinks.sink import Sink
from yoloscope.sources.frames import FrameSource
from yoloscope.sources.source import Source

_WAKE_SECONDS = 0.02


class _Collector(Sink):
    """Events without a frame go with the source's next result, and those at a video's end with its last."""

    def __init__(self, deliver: Callable[[Result], None], *, holds_last: bool) -> None:
        self._deliver, self._holds_last = deliver, holds_last
        self._held: Result | None = None
        self._own: Sequence[Event] = ()
        self._events: list[Event] = []

    def begin(self, source: Source, labels: Sequence[str]) -> None:
        self._holds_last = self._holds_last and source.kind == "video"

    def write(self, result: Result) -> None:
        self._own = result.events
        ready: Result | None = replace(result, events=(*self._events, *result.events)) if self._events else result
        self._events = []
        if self._holds_last:
            ready, self._held = self._held, ready
        if ready:
            self._deliver(ready)

    def write_events(self, events: Sequence[Event]) -> None:
        if events is not self._own:
            self._events += events

    def close(self) -> None:
        if self._held:
            self._deliver(replace(self._held, events=(*self._held.events, *self._events)))


def results_of(
    configs: Sequence[Config],
    load: Callable[[Config], Model],
    notify: Notify = ignore,
    *,
    source: Source | None = None,
) -> Generator[Result, None, None]:
    """Each source's results in order. A pipeline waits until its result is taken, so a live one's next is fresh.

    One source that cannot be used raises. One of several is a notice, unless none gives a result.
    `source` is an open one, in place of the only config's.
    """
    handed: queue.SimpleQueue[tuple[Result, threading.Event]] = queue.SimpleQueue()
    leaving, refused = threading.Event(), list[YoloscopeError]()

    def deliver(result: Result) -> None:
        taken = threading.Event()
        handed.put((result, taken))
        while not (taken.wait(_WAKE_SECONDS) or leaving.is_set()):
            pass

    pipelines = [Pipeline(config, [_Collector(deliver, holds_last=config.counts)], notify=notify) for config in configs]
    if source:
        pipelines[0].open(source)
    with Runner(pipelines, notify=notify, most_frames=configs[0].frames, on_shutdown=leaving.set) as runner:
        tell = runner.refuse

        def refuse(error: YoloscopeError) -> None:
            refused[1:] = [error]
            if len(configs) > 1:
                tell(error)

        runner.refuse = refuse
        if is_running := runner.prepare(load):
            runner.start()
        while is_running:
            is_running = runner.is_running or not handed.empty()
            try:
                result, taken = handed.get(timeout=_WAKE_SECONDS if is_running else 0)
            except queue.Empty:
                continue
            taken.set()
            yield result
        runner.wait()
    if refused and (len(configs) == 1 or not any(pipeline.stats.frames for pipeline in pipelines)):
        raise refused[0]


def results_for(
    frames: Iterable[Frame], model: Model, config: Config | None = None, notify: Notify = ignore
) -> Generator[Result, None, None]:
    """For a tool that has its own frames. They are read ahead, on another thread, as a file's are."""
    config = config or Config()
    return results_of([config], lambda _: model, notify, source=FrameSource(config.name or "", frames))


def results_in_step(
    frames: Iterable[Frame], config: Config, model: Model, notify: Notify = ignore, *, ends: bool = False
) -> Iterator[Result]:
    """On the caller's thread, one frame at a time. If it `ends`, the last result waits for the events of the end."""
    check_config(config, model)
    ready: list[Result] = []
    pipeline = Pipeline(config, [_Collector(ready.append, holds_last=ends and config.counts)], notify=notify)
    pipeline.configure(config, Detector(model))
    rate = config.fps and FrameRate(config.fps, None)
    for frame in filter(rate.wants, frames) if rate else frames:
        pipeline.process(frame)
        yield from (ready.pop(0) for _ in range(len(ready)))
    pipeline.close()
    yield from ready
