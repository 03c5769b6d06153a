"""A run over the sources that a user names: cameras at once, and files in turn."""

import queue
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import groupby
from typing import Self

from yoloscope.config import MAX_LIVE_SOURCES, Config
from yoloscope.errors import Cancelled, InputError, Notice, Notify, ignore
from yoloscope.model.model import Model
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.health import Problem
from yoloscope.pipeline.pipeline import Pipeline, SourceFailure
from yoloscope.pipeline.postprocess import RegionError, check_config
from yoloscope.pipeline.supervisor import Supervisor
from yoloscope.results import Result
from yoloscope.sinks.sink import Sink, Update
from yoloscope.sources.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from yoloscope.sources.grouping import describe_files
from yoloscope.sources.opening import expand, liveness
from yoloscope.sources.redaction import source_name
from yoloscope.sources.source import Source
from yoloscope.system.threads import BackgroundCall

_WAKE_SECONDS = 0.02


def expanded(configs: Iterable[Config], notify: Notify = ignore) -> list[Config]:
    """Make a config for each source that a folder, pattern or list stands for. A camera may be named only once.

    Files that are to be joined become one source: all that were named together, or each camera's in a config file.
    """
    flat = []
    for config, alike in groupby(configs, key=lambda config: config.but(source="") if config.join else config):
        if config.join:
            flat.append(_joined(config, [text for each in alike for text in expand(each.source)], notify))
            continue
        texts = expand(config.source)
        name = config.name if len(texts) == 1 else None
        flat += [each.but(source=text, name=name) for each in alike for text in texts]
    live = Counter((config.name, config.source) for config in flat if liveness(config.source) != "file")
    for (_, text), times in live.items():
        if times > 1:
            raise InputError(f"{source_name(text)} is named twice.", "Name each camera or address once.")
    cameras = len(_maybe_live(flat))
    if cameras > MAX_LIVE_SOURCES:
        raise InputError(
            f"There are {cameras} cameras and streams, and the most at once is {MAX_LIVE_SOURCES}.",
            "Split them between several runs.",
        )
    return flat


def _joined(config: Config, names: Sequence[str], notify: Notify) -> Config:
    """Make one source of some videos. A recorder's snapshots between them are passed over."""
    videos = [name for name in names if not name.lower().endswith(tuple(PICTURE_SUFFIXES))]
    files = describe_files(videos, config.source_fps, notify)
    if not files:
        raise InputError("There is no video to join.", "Name video files, or their folder.")
    return config.but(source=files[0].name, files=tuple(files))


def _maybe_live(configs: Sequence[Config]) -> list[int]:
    """Find the sources that may be live. In a long list, a web address with a file's name counts as a file."""
    places = [place for place, config in enumerate(configs) if liveness(config.source) != "file"]
    if len(places) <= MAX_LIVE_SOURCES:
        return places

    def has_file_name(text: str) -> bool:
        suffixes = tuple(PICTURE_SUFFIXES | VIDEO_SUFFIXES)
        return liveness(text) == "unknown" and text.partition("?")[0].lower().endswith(suffixes)

    return [place for place in places if not has_file_name(configs[place].source)]


class Batch:
    """Decides when each pipeline is given to the supervisor, and when the run is over.

    A source that cannot be used is refused, and the rest go on. A camera that is down at the start is waited for only
    while another is up, or a mistyped address would make the run endless.
    """

    def __init__(self, pipelines: Sequence[Pipeline], on_refusal: Callable[[InputError], None]) -> None:
        self.pipelines = list(pipelines)
        self.failed: set[Pipeline] = set()
        """The cameras whose sinks or frames have failed while others went on."""
        self._on_refusal = on_refusal
        self._supervisor = Supervisor()
        self._first_tries: dict[Pipeline, BackgroundCall[bool]] = {}
        """For each source that may be live and is not running yet, whether it is live."""
        self._cameras: list[Pipeline] = []
        self._frames_left = pipelines[0].config.frames
        self._lock = threading.Lock()
        for pipeline in pipelines:
            pipeline.on_failure, pipeline.admit = partial(self._judge_failure, pipeline), self._admit

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with ExitStack() as closed:
            for pipeline in self.pipelines:  # Some have never started.
                closed.callback(pipeline.close)
            self._supervisor.close()

    def prepare(self, load: Callable[[Config], Model]) -> bool:
        """Open a source, and only then load the models, which may be a long download. False if no source opens."""
        for place in _maybe_live([pipeline.config for pipeline in self.pipelines]):
            pipeline = self.pipelines[place]
            self._first_tries[pipeline] = BackgroundCall("connect", partial(self._try_address, pipeline))
        files = (pipeline for pipeline in self.pipelines if pipeline not in self._first_tries)
        if not (any(map(self._open_file, files)) or self._await_an_address()):
            self._refuse_addresses()
            return False
        self._supervisor.load_models(self.pipelines, load, cameras=self._first_tries)
        return True

    def run(self) -> None:
        """Run until every source has ended, or `stop` is called. It raises a failure that ended the run."""
        addresses = self._first_tries.copy()
        with suppress(Cancelled):
            self._start_cameras()
            for pipeline in self.pipelines:
                if pipeline not in addresses or self._serves_a_file(pipeline, addresses[pipeline]):
                    self._run_file(pipeline)
            for first_try in addresses.values():
                self._await(first_try)
            self._start_cameras()
            self._refuse_addresses()
        self._supervisor.wait()

    def stop(self) -> None:
        """From any thread."""
        self._supervisor.stop()

    def _try_address(self, pipeline: Pipeline) -> bool:
        self._supervisor.connect(pipeline)
        source = pipeline.source
        assert source
        if not source.live and pipeline is not self.pipelines[0]:
            source.close()  # It is opened again in its turn, since its server would hang up meanwhile.
            pipeline.source = None
        return source.live

    def _await_an_address(self) -> bool:
        """Wait until one opens. False if all have failed."""
        tries = self._first_tries.values()
        while True:
            done = [first_try for first_try in tries if first_try.done()]
            if any(first_try.exception() is None for first_try in done):
                return True
            if len(done) == len(tries) or self._supervisor.stopping.wait(0.005):
                return False

    def _await(self, call: BackgroundCall[bool]) -> None:
        """Wait for a first try, and start cameras meanwhile."""
        while not call.join(_WAKE_SECONDS):
            if self._supervisor.stopping.is_set():
                raise Cancelled
            self._start_cameras()

    def _start_cameras(self) -> None:
        """Start those that have opened, and with them those that are down."""
        done = {pipeline: first_try for pipeline, first_try in self._first_tries.items() if first_try.done()}
        up = [pipeline for pipeline, first_try in done.items() if not first_try.exception() and first_try.result()]
        for pipeline, first_try in done.items():
            error = first_try.exception()
            if isinstance(error, RegionError):
                self._refuse(pipeline, error)
            elif pipeline in up or (isinstance(error, Exception) and (up or self._cameras)):
                self._cameras.append(pipeline)
                self._supervisor.add(pipeline, error if isinstance(error, Exception) else None)
            else:
                continue
            del self._first_tries[pipeline]

    def _serves_a_file(self, pipeline: Pipeline, first_try: BackgroundCall[bool]) -> bool:
        if liveness(pipeline.config.source) == "live":
            return False
        self._await(first_try)
        return first_try.exception() is None and not first_try.result()

    def _open_file(self, pipeline: Pipeline) -> bool:
        """Open a file unless that has been tried. False if it cannot be used."""
        if pipeline.source is None and not pipeline.stopping.is_set():
            try:
                BackgroundCall("open", pipeline.open).wait(self._supervisor.stopping)  # A pipe may never open.
            except InputError as error:
                self._refuse(pipeline, error)
        return not pipeline.stopping.is_set()

    def _run_file(self, pipeline: Pipeline) -> None:
        self._start_cameras()
        if self._supervisor.stopping.is_set():
            raise Cancelled
        if self._open_file(pipeline):
            damage = self._supervisor.add(pipeline).wait(self._supervisor.stopping, self._start_cameras)
            if damage:
                self._refuse(pipeline, damage)

    def _refuse_addresses(self) -> None:
        for pipeline, first_try in self._first_tries.items():
            error = first_try.exception() if first_try.done() else None
            if error:
                self._refuse(pipeline, error)

    def _refuse(self, pipeline: Pipeline, error: BaseException) -> None:
        if not isinstance(error, InputError):
            raise error
        pipeline.close()
        name = None if isinstance(error, RegionError) else pipeline.config.name
        self._on_refusal(InputError(f"{name}: {error.cause}", error.remedy) if name else error)

    def _judge_failure(self, pipeline: Pipeline, problem: Problem, error: Exception) -> None:
        """Let a camera's failure pass while another camera is sound. Nobody reads on at a pipe that is closed."""
        with self._lock:
            self.failed.add(pipeline)
            others_are_sound = pipeline in self._cameras and not self.failed.issuperset(self._cameras)
        if isinstance(error, BrokenPipeError) or not others_are_sound:
            raise error

    def _admit(self) -> bool:
        """Count a result towards `--frames`, which is for all sources together."""
        if self._frames_left is None:
            return True
        with self._lock:
            self._frames_left -= 1
            if self._frames_left <= 0:
                self.stop()
            return self._frames_left >= 0


def run_alone(pipeline: Pipeline, model: Model) -> None:
    """Run one file's pipeline to its end, and close it. A file that cannot be used raises."""

    def refuse(error: InputError) -> None:
        raise error

    with Batch([pipeline], refuse) as batch:
        if batch.prepare(lambda config: model):
            batch.run()


class _HandOver(Sink):
    """Passes updates to another thread. It waits until a result is taken, so that a live source's next is fresh."""

    def __init__(self) -> None:
        self.updates: queue.SimpleQueue[tuple[Update, threading.Event]] = queue.SimpleQueue()
        self.leaving = threading.Event()

    def write(self, update: Update) -> None:
        taken = threading.Event()
        self.updates.put((update, taken))
        while update.result and not (self.leaving.is_set() or taken.wait(_WAKE_SECONDS)):
            pass


def updates_of(
    configs: Sequence[Config],
    load: Callable[[Config], Model],
    notify: Notify,
    stopping: threading.Event,
    source: Source | None = None,
) -> Generator[Update, None, None]:
    """Run a batch for a caller that is its own sink. Once `stopping` is set, only the updates of the end follow.

    One source that cannot be used raises. One of several is a notice, unless none gives a result.
    `source` is an open one, in place of the only config's.
    """
    hand_over, refusals = _HandOver(), list[InputError]()
    pipelines = [Pipeline(config, [hand_over], notify=notify) for config in configs]
    if source:
        pipelines[0].open(source)

    def refuse(error: InputError) -> None:
        refusals[1:] = [error]
        if len(configs) > 1:
            notify(Notice(str(error), "bad_input"))

    def run() -> None:
        with batch, suppress(Cancelled):
            if batch.prepare(load):
                batch.run()

    def leave() -> None:
        batch.stop()
        hand_over.leaving.set()

    batch = Batch(pipelines, refuse)
    running = BackgroundCall("batch", run)
    try:
        while not (running.join(0) and hand_over.updates.empty()):
            if stopping.is_set():
                leave()
            with suppress(queue.Empty):
                update, taken = hand_over.updates.get(timeout=_WAKE_SECONDS)
                taken.set()
                yield update
    finally:
        leave()
        running.join()
    running.result()
    if refusals and (len(configs) == 1 or not any(pipeline.stats.frames for pipeline in pipelines)):
        raise refusals[0]


class InStep(Sink):
    """A pipeline that runs on its caller's thread, one step at a time, for frames that the caller has."""

    def __init__(self, source: Source, config: Config, notify: Notify = ignore) -> None:
        self.pipeline = Pipeline(config, [self], notify=notify)
        self.pipeline.open(source)
        self._updates: list[Update] = []

    def write(self, update: Update) -> None:
        self._updates.append(update)

    def take(self) -> list[Update]:
        """Return the updates that have come since the last call."""
        updates, self._updates = self._updates, []
        return updates


def updates_in_step(
    source: Source, config: Config, model: Model, notify: Notify, stopping: threading.Event
) -> Generator[Update, None, None]:
    """Process a program's own frames. The next is not asked for until the updates of the last have been taken."""
    check_config(config, model)
    in_step, failure = InStep(source, config, notify), None
    with closing(Detector(model)) as detector, closing(in_step.pipeline) as pipeline:
        pipeline.configure(config, detector)
        try:
            while not stopping.is_set() and pipeline.step():
                yield from in_step.take()
        except SourceFailure as cut_short:
            failure = cut_short.error
    yield from in_step.take()
    if failure:
        raise failure


def results_of(
    source: Source, model: Model, config: Config | None = None, notify: Notify = ignore
) -> Generator[Result, None, None]:
    """Give a tool the results of a source that it has opened, in order."""
    with closing(updates_of([config or Config()], lambda _: model, notify, threading.Event(), source)) as updates:
        yield from (update.result for update in updates if update.result)
