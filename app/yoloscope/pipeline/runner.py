"""Runs pipelines: live sources at once, files in turn, one copy of each model."""

import math
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Self

from yoloscope.config import MODEL_KEYS, Config
from yoloscope.errors import InputError, Notice, Notify, YoloscopeError, ignore
from yoloscope.model.model import Model
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.failures import RegionError, SourceFailure, describe
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.postprocess import check_config
from yoloscope.pipeline.source_list import maybe_live
from yoloscope.sources.opening import liveness

RETRY_SECONDS = (0.5, 1.0, 2.0, 3.0)
"""The waits before a source that is down is tried again. The last one repeats."""
_STUCK_SECONDS = 0.5
_WAKE_SECONDS = 0.02  # On Windows, Ctrl-C cannot interrupt a wait without a timeout.


class Runner:
    """Owns the pipelines' threads. A source that fails holds up no other, and a live one is tried again.

    A failure of a model or a sink stops them all, and `wait` raises it.
    """

    def __init__(
        self,
        pipelines: Sequence[Pipeline],
        *,
        notify: Notify = ignore,
        most_frames: int | None = None,
        on_shutdown: Callable[[], None] = lambda: None,
        all_live: bool = False,
    ) -> None:
        """`on_shutdown` must release any sink that is waiting for the runner's owner.

        `all_live` says that each pipeline opens a live source, whatever its config names.
        """
        self.pipelines = list(pipelines)
        self._on_shutdown = on_shutdown
        self.refuse: Callable[[YoloscopeError], None] = lambda error: notify(Notice(str(error), "bad_input"))
        """Hears of each source that is passed over."""
        self.keeps_trying = False
        """Wait for live sources even if none is up, as a service does."""
        self.detectors: dict[tuple[object, ...], Detector] = {}
        self._frames_left = most_frames and min(most_frames, sys.maxsize)
        self._lock = threading.Lock()
        self._ready, self._stopping = threading.Event(), threading.Event()
        self._failure: BaseException | None = None
        self._threads: dict[threading.Thread, Pipeline | None] = {}
        self._opening: set[Pipeline | None] = set()
        """None stands for the files, as in `_threads`."""
        self._closed_early: set[Pipeline] = set()
        places = range(len(pipelines)) if all_live else maybe_live([pipeline.config for pipeline in pipelines])
        self._first_tries: dict[Pipeline, Future[None]] = {pipelines[place]: Future() for place in places}
        for pipeline in pipelines if most_frames else ():
            pipeline.admit = self._admit
        # This also runs at exit. Any later, Python has frozen the threads, and closing would wait for them for ever.
        self._at_exit = weakref.finalize(threading.main_thread(), self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def prepare(self, load: Callable[[Config], Model]) -> bool:
        """False if no source opens. One is opened before any model is loaded, since that may be a long download."""
        for pipeline in self._first_tries:
            self._opening.add(pipeline)
            self._spawn(partial(self._watch, pipeline), pipeline)
        if not (self._open_a_file() or self._await_a_source()):
            for pipeline, first_try in self._first_tries.items():
                self._pass_over(pipeline, first_try.exception())
            return False
        for pipeline in self.pipelines:
            key = tuple(getattr(pipeline.config, name) for name in MODEL_KEYS)
            if key not in self.detectors:
                self.detectors[key] = Detector(load(pipeline.config))
            check_config(pipeline.config, self.detectors[key].model)
            pipeline.configure(pipeline.config, self.detectors[key])
        for detector in self.detectors.values():
            detector.shared = sum(pipeline.detector is detector for pipeline in self._first_tries) > 1
        return True

    def check_regions(self, timeout_seconds: float) -> None:
        """Raise for lines or zones that do not fit a live source that opens within the time."""
        for first_try in wait(self._first_tries.values(), timeout_seconds).done:
            if isinstance(error := first_try.exception(), RegionError):
                raise error

    def start(self) -> None:
        self._spawn(self._run_files, None)
        self._ready.set()

    def add(self, pipeline: Pipeline, failed: Callable[[Exception], None]) -> None:
        """Run an open, paced pipeline until it is stopped. It goes on after `failed` has heard of a failure."""

        def keep_running() -> None:
            while True:
                try:
                    pipeline.run()
                    pipeline.close()
                    break
                except Exception as error:
                    failed(error)
            self.pipelines.remove(pipeline)

        self.pipelines.append(pipeline)
        self._spawn(keep_running, pipeline)
        if self._stopping.is_set():
            pipeline.stop()

    @property
    def is_running(self) -> bool:
        """A thread that is still connecting when the run stops is left to its timeout."""
        is_stopping = self._stopping.is_set()
        return any(
            thread.is_alive() and not (is_stopping and pipeline in self._opening)
            for thread, pipeline in self._threads.items()
        )

    def wait(self) -> None:
        """Until every source has ended, or `stop` has taken effect."""
        while self.is_running and not self._stopping.wait(_WAKE_SECONDS):
            pass
        self.close()
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        """From any thread. Each pipeline ends between two frames, so that no record is cut."""
        self._stopping.set()
        self._ready.set()
        for pipeline in self.pipelines.copy():
            pipeline.stop()

    def close(self, timeout_seconds: float = math.inf) -> bool:
        """Stop, and finish every sink. False if a thread is still inside a driver or a compiler after the timeout."""
        self._at_exit.detach()
        self.stop()
        self._on_shutdown()
        started, woken = time.monotonic(), False
        while (is_running := self.is_running) and time.monotonic() - started < timeout_seconds:
            time.sleep(0.005)
            if not woken and time.monotonic() - started > _STUCK_SECONDS:  # A read from a pipe or a server waits.
                woken = True
                for source in [each.source for each in self.pipelines.copy() if each.source and not each.source.paced]:
                    source.close()
        for pipeline in self.pipelines.copy():
            self._guarded(pipeline.close)
        return not is_running

    def _spawn(self, work: Callable[[], None], pipeline: Pipeline | None) -> None:
        thread = threading.Thread(target=self._guarded, args=(work,), name="yoloscope-pipeline", daemon=True)
        with self._lock:
            thread.start()
            self._threads = {each: of for each, of in self._threads.items() if each.is_alive()} | {thread: pipeline}

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:
            self._failure = self._failure or error
            self.stop()

    def _admit(self) -> bool:
        with self._lock:
            assert self._frames_left is not None
            self._frames_left -= 1
            if self._frames_left <= 0:
                self.stop()
            return self._frames_left >= 0

    def _open_a_file(self) -> bool:
        return any(self._open(pipeline) for pipeline in self.pipelines if pipeline not in self._first_tries)

    def _await_a_source(self) -> bool:
        tries = self._first_tries.values()
        while not (self.keeps_trying and tries):
            are_done = all(map(Future.done, tries))
            if any(first_try.done() and not first_try.exception() for first_try in tries):
                break
            if are_done:
                return False
            time.sleep(0.005)
        return True

    def _open(self, pipeline: Pipeline) -> bool:
        try:
            if pipeline.source is None or pipeline in self._closed_early:
                pipeline.open()
        except InputError as error:
            self._pass_over(pipeline, error)
        return pipeline.status != "ended"

    def _pass_over(self, pipeline: Pipeline, error: BaseException | None) -> None:
        if error is not None and not isinstance(error, InputError):
            raise error
        pipeline.close()
        if error:
            name = None if isinstance(error, RegionError) else pipeline.config.name
            self.refuse(InputError(f"{name}: {error.cause}", error.remedy) if name else error)

    def _run_files(self) -> None:
        for pipeline in self.pipelines:
            first_try = self._first_tries.get(pipeline)
            while first_try and liveness(pipeline.config.source) == "unknown" and not first_try.done():
                if self._stopping.wait(0.01):
                    return
            # One that failed at first stays with the thread that tries it again.
            is_open = first_try and first_try.done() and not first_try.exception()
            is_file = first_try is None or (is_open and pipeline.source and not pipeline.source.live)
            if self._stopping.is_set() or not is_file or pipeline.status == "ended":
                continue
            # An address that waited long for its turn was closed meanwhile, since its server would have hung up.
            self._opening.add(None)
            is_usable = self._open(pipeline)
            self._opening.discard(None)
            if self._stopping.is_set() and pipeline.source:
                pipeline.source.close()
            if self._stopping.is_set() or not is_usable:
                continue
            if pipeline.source and pipeline.source.live:
                self._spawn(partial(self._keep_running, pipeline), pipeline)
                continue
            try:
                pipeline.run(self._frames_left)
            except SourceFailure as failure:
                self._pass_over(pipeline, failure.__cause__)
            pipeline.close()

    def _watch(self, pipeline: Pipeline) -> None:
        first_try = self._first_tries[pipeline]
        try:
            source = pipeline.open()
        except BaseException as error:
            first_try.set_exception(error)
        else:
            if not source.live and pipeline is not self.pipelines[0]:
                source.close()
                self._closed_early.add(pipeline)
            first_try.set_result(None)
        self._opening.discard(pipeline)
        self._ready.wait()
        if self._stopping.is_set():
            if pipeline.source:
                pipeline.source.close()
        elif first_try.exception() or source.live:
            self._keep_running(pipeline, first_try.exception())

    def _keep_running(self, pipeline: Pipeline, failure: BaseException | None = None) -> None:
        while not (failure and not self._reopen(pipeline, failure)):
            try:
                pipeline.run()
                break
            except SourceFailure as error:
                failure = error.__cause__
                assert pipeline.source
                pipeline.source.close()
        pipeline.close()

    def _reopen(self, pipeline: Pipeline, failure: BaseException) -> bool:
        """A source that has never opened is waited for only while a live one runs, or the run would never end."""
        is_reported, had_misfit, waits = False, False, iter(RETRY_SECONDS)
        while True:
            is_misfit = isinstance(failure, RegionError)
            # A service that is under way outlasts a camera that comes back in the wrong mode.
            is_hopeless = is_misfit and not (self.keeps_trying and is_reported)
            if is_hopeless or not (pipeline.source or self._may_have_company()):
                self._pass_over(pipeline, failure)
                return False
            if (not is_reported or is_misfit > had_misfit) and (pipeline.source or self._has_company()):
                is_reported, had_misfit = True, is_misfit
                pipeline.notify(Notice(f"{describe(failure)} It is tried again until it answers.", "lost"))
                pipeline.note_outage()
            if self._stopping.wait(next(waits, RETRY_SECONDS[-1])):
                return False
            self._opening.add(pipeline)
            try:
                source = pipeline.open()
            except Exception as error:
                failure = error
                continue
            finally:
                self._opening.discard(pipeline)
            if self._stopping.is_set():
                source.close()
                return False
            pipeline.notify(Notice("It answers now.", "restored"))
            return True

    def _has_company(self) -> bool:
        return self.keeps_trying or any(
            other.source and other.source.live and other.status != "ended" for other in self._first_tries
        )

    def _may_have_company(self) -> bool:
        return not all(map(Future.done, self._first_tries.values())) or self._has_company()
