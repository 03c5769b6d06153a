"""Runs pipelines side by side, and connects again to cameras that are down."""

import math
import threading
import time
import weakref
from collections.abc import Callable, Collection, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Self, TypeVar

from yoloscope.config import MODEL_KEYS, Config
from yoloscope.errors import Cancelled, LoginRefused, Notice, YoloscopeError
from yoloscope.model.model import Model
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.health import Problem
from yoloscope.pipeline.logins import Logins
from yoloscope.pipeline.pipeline import Pipeline, SourceFailure
from yoloscope.pipeline.postprocess import check_config
from yoloscope.system.heap import collect_soon
from yoloscope.system.threads import BackgroundCall

RETRY_SECONDS = (0.2, 0.4, 0.8, 1.5)
"""The waits before a source that is down is tried again. The last one repeats."""
_STEADY_SECONDS = 3.0
"""After a connection that has lasted so long, the waits start again from the shortest."""
_WAKE_SECONDS = 0.05  # On Windows, Ctrl-C cannot interrupt a wait without a timeout.

Opened = TypeVar("Opened")


class Supervisor:
    """Gives each pipeline a thread. Pipelines can be added, removed and replaced at any time, from any thread.

    A camera that is down is tried again for ever, and its `health` says why. What else may end a pipeline is for its
    `on_failure` to decide. An error that this lets through stops all pipelines, and `wait` raises it.
    """

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._running: dict[Pipeline, BackgroundCall[Exception | None]] = {}
        self._detectors: dict[tuple[object, ...], Detector] = {}
        self._logins = Logins()
        self._failure: BaseException | None = None
        self._lock = threading.Lock()
        # This also runs at exit. Any later, Python has frozen the threads, and closing would wait for them for ever.
        self._at_exit = weakref.finalize(threading.main_thread(), self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def pipelines(self) -> list[Pipeline]:
        """Those that have not ended."""
        return [pipeline for pipeline, thread in self._running.copy().items() if not thread.done()]

    def load_models(
        self, pipelines: Sequence[Pipeline], load: Callable[[Config], Model], cameras: Collection[Pipeline]
    ) -> None:
        """Give each pipeline its detector, with one copy of each model. `cameras` are those that run at once."""
        for pipeline in pipelines:
            pipeline.configure(pipeline.config, self.detector_for(pipeline.config, load))
        self.share_models(cameras)

    def detector_for(self, config: Config, load: Callable[[Config], Model]) -> Detector:
        """Give the detector of a config's model, which is loaded if it is new. What it cannot do is refused."""
        key = tuple(getattr(config, name) for name in MODEL_KEYS)
        if key not in self._detectors:
            self._detectors[key] = Detector(load(config))
        check_config(config, self._detectors[key].model)
        return self._detectors[key]

    def share_models(self, cameras: Collection[Pipeline]) -> None:
        """Set each detector up for the cameras that use it. It is compiled first, so that none that runs stalls."""
        for detector in self._detectors.values():
            users = [camera for camera in cameras if camera.detector is detector]
            if len(users) > 1 and not detector.shared:
                for size in {size for camera in users for size in camera.inferred_sizes}:
                    with suppress(YoloscopeError):  # The next frame meets it again, and reports it.
                        detector.model.network(size, "throughput")
                detector.shared = True

    def drop_unused_models(self, pipelines: Collection[Pipeline]) -> None:
        """Let go of the models that none of these pipelines uses. A frame that is under way is still answered."""
        used = [pipeline.detector for pipeline in pipelines]
        for key, detector in self._detectors.copy().items():
            if detector not in used:
                detector.close()
                del self._detectors[key]
                collect_soon()

    def add(
        self, pipeline: Pipeline, outage: Exception | None = None, after: Pipeline | None = None
    ) -> BackgroundCall[Exception | None]:
        """Run a pipeline until it ends, and close it. The future gives the error that cut a file short, if one did.

        One that is not open is opened first. `outage` is why that has failed once already.
        """
        with self._lock:
            self._running = {each: thread for each, thread in self._running.items() if not thread.join(0)}
            before = self._running.get(after) if after else None
            thread = BackgroundCall("pipeline", partial(self._supervise, pipeline, outage, before))
            self._running[pipeline] = thread
        if self.stopping.is_set():
            pipeline.stop()
        return thread

    def remove(self, pipeline: Pipeline) -> None:
        """End a pipeline between two frames, so that no record is cut. Its own thread finishes its sinks."""
        pipeline.stop()

    def replace(self, old: Pipeline | None, new: Pipeline) -> None:
        """Remove one pipeline, and start the other once the first has let go of its camera and its files."""
        if old:
            self.remove(old)
        self.add(new, after=old)

    def connect(self, pipeline: Pipeline) -> None:
        """Try once to open a pipeline's source, or to get it back."""
        with self._logins.attempt(pipeline.config.source, pipeline.stopping):
            _connect(pipeline)

    def keep_trying(
        self,
        address: str,
        attempt: Callable[[], Opened],
        stopping: threading.Event,
        on_down: Callable[[Exception], None],
        failures: int = 0,
    ) -> tuple[Opened, int]:
        """Call `attempt` until it works, and return its result with the number of `failures` in a row before it.

        This is the only rule for trying again. It raises Cancelled once `stopping` is set.
        """
        while True:
            wait_seconds = RETRY_SECONDS[min(failures, len(RETRY_SECONDS)) - 1] if failures else 0
            if stopping.wait(wait_seconds):
                raise Cancelled
            try:
                with self._logins.attempt(address, stopping):
                    return attempt(), failures
            except Cancelled:
                raise
            except Exception as error:
                on_down(error)
            failures += 1

    def wait(self) -> None:
        """Wait until every pipeline has ended or `stop` is called, and close."""
        while self.pipelines and not self.stopping.wait(_WAKE_SECONDS):
            pass
        self.close()
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        self.stopping.set()
        for pipeline in self.pipelines:
            self.remove(pipeline)

    def close(self, timeout_seconds: float = math.inf) -> bool:
        """Stop, and finish every sink. False if a thread is still inside a compiler or a driver after the timeout."""
        self._at_exit.detach()
        self.stop()
        deadline = time.monotonic() + timeout_seconds
        for thread in self._running.copy().values():
            while not thread.join(_WAKE_SECONDS) and time.monotonic() < deadline:
                pass
        stuck = self.pipelines
        for pipeline in stuck:
            pipeline.close()
        for detector in () if stuck else self._detectors.copy().values():
            detector.close()
        return not stuck

    def _supervise(
        self, pipeline: Pipeline, outage: Exception | None, before: BackgroundCall[Exception | None] | None
    ) -> Exception | None:
        try:
            with closing(pipeline):
                if before:
                    before.join()
                return self._run(pipeline, outage)
        except BaseException as error:
            self._failure = self._failure or error
            self.stop()
            return None

    def _run(self, pipeline: Pipeline, outage: Exception | None) -> Exception | None:
        failures = 0
        while not pipeline.stopping.is_set():
            if outage or pipeline.source is None:
                failures = self._reconnect(pipeline, outage, failures)
            connected_at = time.monotonic()
            try:
                if not pipeline.stopping.is_set():
                    pipeline.run()
                break
            except SourceFailure as failure:
                outage = failure.error
            if not (pipeline.source and pipeline.source.live):
                return outage
            if isinstance(outage, LoginRefused):
                self._logins.note_refusal(pipeline.config.source, outage)
            if time.monotonic() - connected_at > _STEADY_SECONDS:
                failures = 0
        return None

    def _reconnect(self, pipeline: Pipeline, outage: Exception | None, failures: int) -> int:
        """Wait for a pipeline's source, or for its stop. Returns the number of failures in a row so far."""
        reported: set[type[Exception]] = set()

        def report(error: Exception) -> None:
            problem = Problem.of("lost", error)
            if type(error) not in reported:  # Another kind, such as a refused login, needs another remedy.
                reported.add(type(error))
                advice = "Waiting for it to come back." if pipeline.source else "It is tried again until it answers."
                if isinstance(error, LoginRefused):
                    advice = problem.remedy
                pipeline.notify(Notice(f"{problem.cause} {advice}", "lost"))
            pipeline.note_outage(problem)

        def attempt() -> None:
            # A connection cannot be interrupted, so a pipeline that is stopped leaves it to its timeout.
            BackgroundCall("connect", partial(_connect, pipeline)).wait(pipeline.stopping)

        if outage:
            report(outage)
            failures += 1
        with suppress(Cancelled):
            _, failures = self.keep_trying(pipeline.config.source, attempt, pipeline.stopping, report, failures)
        return failures


def _connect(pipeline: Pipeline) -> None:
    if pipeline.source:
        pipeline.source.reconnect()
    else:
        pipeline.open()
