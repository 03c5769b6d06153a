"""The one loop: a source's frames are planned, inferred, merged, tracked and counted, and go to the sinks."""

from __future__ import annotations

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from yoloscope.config import Config
from yoloscope.errors import Cancelled, InputError, Notice, Notify, YoloscopeError, ignore
from yoloscope.imaging.limits import is_out_of_memory, out_of_memory
from yoloscope.model.prediction import Prediction
from yoloscope.pictures import Size
from yoloscope.pipeline.detector import FAILURES_IN_A_ROW, Detector
from yoloscope.pipeline.health import CountingRate, Health, Problem, Stats
from yoloscope.pipeline.plans.parts import Answer, AreaError, Request
from yoloscope.pipeline.plans.plan import Plan, plan_for
from yoloscope.pipeline.postprocess import Postprocessor, Watch
from yoloscope.regions import Event, Tally
from yoloscope.results import Frame
from yoloscope.sinks.sink import Sink, Update
from yoloscope.sources.opening import open_source
from yoloscope.sources.read_ahead import ReadAhead
from yoloscope.sources.recording import RecordingSource, VideoFile, clock_origin, on_clock, placed
from yoloscope.sources.redaction import source_name
from yoloscope.sources.source import Source, SpentSource
from yoloscope.system.heap import trim_if_due

if TYPE_CHECKING:
    from yoloscope.pipeline.tracking import Tracking

SKIP_CAUSES = ("busy", "over --fps", "damaged", "failed", "not recorded")
"""Those that `Pipeline.skipped` has for a camera."""
_WAKE_SECONDS = 0.2
"""How soon a pipeline that waits notices that it was stopped."""
_ANSWER_WAKE_SECONDS = 0.02
"""How soon one that waits for a slow file notices an answer."""
_WARM_UP_SECONDS = 0.5
_BATCH_FRAMES = 12
"""How many frames of a file are in flight, if their parts share inputs."""
_BATCH_SECONDS = 0.4
"""They span no more of the video than this, since parts are planned round the objects of the last finished frame."""
_BATCH_PIXELS = 32_000_000
"""Nor do they hold more pixels than this, for the memory's sake."""
_SILENT_SECONDS = 1.0
"""A file that gives no frame for so long, as a pipe may, gets the results of those in flight."""


class SourceFailure(Exception):
    """Reading failed, and neither the model nor a sink."""

    def __init__(self, error: Exception) -> None:
        super().__init__(error)
        self.error = error


class _InFlight(NamedTuple):
    """A frame on its way through the detector."""

    request: Request
    plan: Plan
    detector: Detector
    answer: Future[Answer] | None
    """None where the plan had nothing to infer."""
    submitted_at: float

    @property
    def is_answered(self) -> bool:
        return self.answer is None or self.answer.done()


def _raise(problem: Problem, error: Exception) -> None:
    raise error


class Pipeline:
    """Processes one source, and owns its tracker, counts and health.

    One thread calls `open`, `step` or `run`, and `close`. Any thread may call `configure`, `reset_counts` and `stop`.
    """

    def __init__(
        self, config: Config, sinks: Sequence[Sink] = (), *, notify: Notify = ignore, first_id: int = 1
    ) -> None:
        self.name = config.name or source_name(config.source)
        self.sinks = list(sinks)
        self.source: Source | None = None
        self.stats = Stats()
        self.health = Health(self.stats, self.notify)
        self.stopping = threading.Event()
        self.inferred_by: Detector | None = None
        """Whose result is being made."""

        # What a front may set before it opens the pipeline:
        self.on_notice = notify
        self.on_failure: Callable[[Problem, Exception], None] = _raise
        """Hears of a sink that fails, or frames that keep failing. Unless it raises, the pipeline goes on."""
        self.opener: Callable[..., Source] = open_source
        self.watch: Watch | None = None
        """Sees each frame's candidates with its result. It is for explaining, since they are too large to keep."""
        self.admit: Callable[[], bool] = lambda: True
        """Is asked before each result. False ends the run."""
        self.spare_floor: float | None = None
        """For a source that may give a frame again: the score down to which candidates are kept for that."""
        self.tracking_type: Callable[..., Tracking] | None = None

        self._wanted: tuple[Config, Detector | None] = config, None
        self._is_reset_wanted = False
        self._reader: Source | ReadAhead | None = None
        self._plan: Plan | None = None
        self._in_flight: deque[_InFlight] = deque()
        self._most_in_flight = 1
        self._recent_share = 1.0
        self._postprocessor = Postprocessor(self.name, self.notify, first_id)
        self._counting_rate = CountingRate()
        self._is_batching = self._is_warm = self._has_begun = False
        self._failures_in_a_row = 0
        self._closing = threading.Lock()

    # The loop

    def run(self) -> None:
        """Process frames until the source ends or `stop` is called. It can go on after a `SourceFailure`."""
        while self.step():
            pass

    def step(self) -> bool:
        """Send one frame off if there is room for it, and finish those that are due. False once nothing is left."""
        reader, in_flight = self._start_reading(), self._in_flight
        timeout = _WAKE_SECONDS
        if in_flight:
            timeout = 0 if self._is_due(in_flight[0]) else _ANSWER_WAKE_SECONDS
        if len(in_flight) < self._most_in_flight and reader.wait(timeout):
            self._submit_next_frame(reader)

        must_wait = len(in_flight) >= self._most_in_flight or reader.ended
        if in_flight and (must_wait or self._is_due(in_flight[0])):
            self._finish(in_flight.popleft())
        while in_flight and in_flight[0].answer is None:  # Nothing was asked for a still frame.
            self._finish(in_flight.popleft())
        return not self.stopping.is_set() and bool(in_flight or not reader.ended)

    def _is_due(self, oldest: _InFlight) -> bool:
        """Whether to finish a frame although there is room for more. Batched results must not depend on timing."""
        if self._is_batching:
            return time.monotonic() - self._in_flight[-1].submitted_at > _SILENT_SECONDS
        return oldest.is_answered

    def _submit_next_frame(self, reader: Source | ReadAhead) -> None:
        """Take a frame, plan it, and ask the detector. A live source takes its newest frame once a worker is free."""
        source, detector = self._open_source, self.detector
        self.health.expect_result()
        if source.size:
            with suppress(YoloscopeError):  # The frame meets it again, and reports it.
                self._apply_config(source.size)  # This may compile, and no frame should age meanwhile.
        # A camera that was still probably needs no worker, and so does not wait for one.
        takes_turn = detector and source.paced and self._recent_share
        with detector.turn(self._recent_share) if detector and takes_turn else nullcontext():
            frame, sent = self._next_frame(reader), None
            if frame is None:
                return
            with self._surviving_failure(frame):
                sent = self._submit(frame)
            if sent and takes_turn:
                self._wait_for(sent)

        # The sinks are told only after the turn, so that a slow one holds up no other camera.
        self._note_return(frame)
        if sent is None:
            self._send(Update(frame, tallies=self.tallies))
            return
        self._in_flight.append(sent)
        if self._is_batching and len(self._in_flight) > self._most_in_flight // 2:
            halfway = self._in_flight[-1 - self._most_in_flight // 2]
            halfway.detector.hurry(halfway.answer, halfway.plan)  # So its answer is there when it is due.

    def _submit(self, frame: Frame) -> _InFlight | None:
        """None while there is no model."""
        detector = self._apply_config(frame.picture.size)  # The config may have changed while we waited.
        if detector is None or self._plan is None:
            self.health.expect_nothing()
            return None
        floor = min(self._postprocessor.floor, self.spare_floor or 1.0)
        with detector.bookkeeping:
            return self._ask(self._plan.request_for(frame, floor), self._plan, detector)

    def _ask(self, request: Request, plan: Plan, detector: Detector) -> _InFlight:
        """Submit a request, unless it is empty. A file's parts share inputs only with each other."""
        answer = None
        if request.boxes or request.parts:
            answer = detector.submit(request, batch=None if self._open_source.paced else plan)
        return _InFlight(request, plan, detector, answer, time.monotonic())

    def _finish(self, sent: _InFlight) -> None:
        """Merge a frame's answer with what was known, track and count its objects, and tell the sinks."""
        frame, plan = sent.request.frame, sent.plan
        updates = [Update(frame, tallies=self.tallies)]  # It stays so if the frame fails.
        with self._surviving_failure(frame):
            prediction = self._prediction(sent)
            if prediction is None or self._was_warm_up(sent):
                return
            if not self.admit():
                self.stop()
                return
            self.inferred_by, self._recent_share = sent.detector, plan.inferred.share
            blur = plan.blur
            if blur and blur.problem:
                self.health.note(blur.problem)
            with sent.detector.bookkeeping:
                results = self._postprocessor.results(prediction, blur, self.watch, plan.inferred)
            updates, self._failures_in_a_row = [Update.of(result) for result in results], 0
        for update in updates:
            self._send(update)
        if not self._failures_in_a_row:
            self.health.expect_nothing()
        trim_if_due()

    def _prediction(self, sent: _InFlight) -> Prediction | None:
        """Wait for a frame's prediction. None if the pipeline is stopped first."""
        while self._wait_for(sent):
            with sent.detector.bookkeeping:
                merged = sent.plan.merge(sent.request, sent.answer.result() if sent.answer else None)
            if isinstance(merged, Prediction):
                return merged
            sent = self._ask(merged, sent.plan, sent.detector)
        return None

    def _send(self, update: Update) -> None:
        """Give an update to every sink. One that fails holds up no other."""
        result = update.result
        if result:
            self.stats.add(result)
        if result and result.tallies:
            too_slow = self._counting_rate.problem(result, self.config.fps)
            if too_slow:
                self.health.note(too_slow)
        if result and not self._has_begun:
            self._has_begun = True
            for sink in self.sinks:
                with self._surviving_sink(sink):
                    sink.begin(self._open_source, result.detections.class_names)
        for sink in self.sinks:
            with self._surviving_sink(sink):
                sink.write(update)

    # Its steps

    def _start_reading(self) -> Source | ReadAhead:
        if self._reader is None:
            source = self._open_source
            self._reader = ReadAhead(source, self.config.frames) if source.reads_ahead else source
            self.stats.started_at = time.monotonic()
        return self._reader

    def _next_frame(self, reader: Source | ReadAhead) -> Frame | None:
        source = self._open_source
        damaged = source.skipped["damaged"]
        try:
            frame = reader.poll()
        except Exception as error:
            while self._in_flight:
                self._finish(self._in_flight.popleft())
            raise SourceFailure(error) from error
        if frame is None and source.skipped["damaged"] == damaged:
            self.health.expect_nothing()
        if frame and self.config.name and source.kind != "pictures":
            return replace(frame, source=self.name)
        return frame

    def _note_return(self, frame: Frame) -> None:
        """End the outage, if there is one and this frame came after it."""
        restored = self._postprocessor.outages.see(frame)
        if restored:
            self.health.outage = None
            self.notify(Notice("It is back.", "restored"))
            self._send_events((restored,))

    def _apply_config(self, size: Size) -> Detector | None:
        """Take up what `configure` and `reset_counts` last asked for, and plan for pictures of this size."""
        (config, detector), source = self._wanted, self._open_source
        if self._is_reset_wanted:
            self._is_reset_wanted = False
            self._postprocessor.reset_counts()
        if detector is None:
            self._plan = None
            return None
        self._send_events(self._postprocessor.configure(config, detector.model, size))
        job = detector.job_for(source)
        if self._plan is None or not self._plan.serves(config, detector.model, job, size):
            plan = plan_for(config, detector.model, job, size, source, repeats=self.spare_floor is not None)
            workers = detector.prepare(plan.sizes, job)
            self._plan, self._most_in_flight = plan, workers + 1 if source.reads_ahead else 1
            self._is_batching = plan.packs and source.reads_ahead
            if self._is_batching:
                self._set_batch_size(min(source.fps or math.inf, config.fps or math.inf), size)
        return detector

    def _set_batch_size(self, fps: float, size: Size) -> None:
        """Keep several frames in flight. As many more are decoded ahead, so that a second look leaves no core idle."""
        count = int(min(_BATCH_FRAMES, _BATCH_SECONDS * fps, _BATCH_PIXELS / math.prod(size)))
        self._most_in_flight = max(self._most_in_flight, count)
        assert isinstance(self._reader, ReadAhead)
        self._reader.depth = self._most_in_flight

    def _wait_for(self, sent: _InFlight) -> bool:
        """Wait until a request is answered. False if the pipeline is stopped first."""
        while sent.answer and not sent.answer.done():
            if self.stopping.is_set():
                sent.answer.cancel()
                break
            sent.detector.hurry(sent.answer, sent.plan)
            wait([sent.answer], _WAKE_SECONDS)
        return not self.stopping.is_set()

    def _was_warm_up(self, sent: _InFlight) -> bool:
        """Whether a camera's first frame went stale while the model got ready. That time must not count as a visit."""
        is_first, self._is_warm = not self._is_warm, True
        is_stale = time.monotonic() - sent.submitted_at > _WARM_UP_SECONDS
        return is_first and is_stale and self._open_source.live and self._open_source.wait(0)

    def _send_events(self, events: tuple[Event, ...]) -> None:
        if events:
            self._send(Update(events=events, tallies=self.tallies))

    # Failures

    @contextmanager
    def _surviving_failure(self, frame: Frame) -> Iterator[None]:
        """Pass over a picture that is bad input, or a paced source's frame that fails. Other failures are raised."""
        try:
            yield
        except Exception as error:
            source = self._open_source
            if self._plan:
                self._plan.forget()
            if source.kind == "pictures" and isinstance(error, AreaError):
                self.on_notice(Notice(f"{frame.source}: {error}", "bad_input"))
            elif source.kind == "pictures" and is_out_of_memory(error):
                self.on_notice(Notice(str(out_of_memory(frame.source)), "bad_input"))
            elif source.paced:
                self._note_failed_frame(error)
            else:
                raise

    def _note_failed_frame(self, error: Exception) -> None:
        self.stats.failed += 1
        self._failures_in_a_row += 1
        problem = Problem.of("frames", error, "The model failed on a frame, which is skipped.")
        if self._failures_in_a_row >= FAILURES_IN_A_ROW or isinstance(error, InputError):
            self.on_failure(problem, error)
        self.health.note(problem)

    @contextmanager
    def _surviving_sink(self, sink: Sink) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            problem = Problem.of("sink", error)
            self.on_failure(problem, error)
            self.health.note(problem, sink)

    def note_outage(self, problem: Problem) -> None:
        """Record that the source is lost. Its visits end, and the next frame restores it."""
        self.health.outage = problem
        self.health.expect_nothing()
        self._send_events(self._postprocessor.interrupt())

    # Its life

    def open(self, source: Source | None = None) -> Source:
        """Open the config's source, or take one that is open already. Its lines and zones are checked."""
        config = self.config
        source = source or self._open_named_source()
        with self._closing, ExitStack() as unless_usable:
            unless_usable.push(source)
            if self.stopping.is_set():
                raise Cancelled
            self._postprocessor.start(config, source, self.name, self.tracking_type)
            unless_usable.pop_all()
            source.most_fps = config.fps
            self.source = source
        stretched = source.size and config.shape_notice(source.size)
        if stretched:
            self.notify(stretched)
        return source

    def _open_named_source(self) -> Source:
        config = self.config
        open_named = partial(
            self.opener,
            notify=self.notify,
            camera_mode=config.camera_mode,
            fps=config.fps,
            aspect=config.aspect,
            source_fps=config.source_fps,
        )
        source = open_named(config.source)
        is_plain = config.recorded_at is None or (config.recorded_at == "auto" and source.kind != "video")
        if is_plain and not config.files and config.start is None and config.end is None:
            return source
        with ExitStack() as unless_usable:
            unless_usable.push(source)
            parts = placed(on_clock(config.files or [VideoFile.of(source)], config.recorded_at))
            open_later = partial(open_named, aspect=source.aspect)
            recording = RecordingSource(source, parts, open_later, self.notify, config.start, config.end)
            unless_usable.pop_all()
        if config.recorded_at == "auto":
            self.notify(Notice(clock_origin(parts)))
        return recording

    def configure(self, config: Config, detector: Detector | None) -> None:
        """Use these from the next frame on. Without a detector, frames go to the sinks unseen."""
        self._wanted = config, detector

    def reset_counts(self) -> None:
        self._is_reset_wanted = True

    def stop(self) -> None:
        self.stopping.set()

    def close(self) -> None:
        """Release the source, end the tracks and finish the sinks, each even if another fails. It may be repeated."""
        self.stop()
        with self._closing, ExitStack() as ending:
            if self.stats.ended_at is not None:
                return
            self.stats.ended_at = time.monotonic()
            for sink in reversed(self.sinks):
                ending.callback(self._close_sink, sink)
            ending.callback(self._release_source)
            for update in self._postprocessor.finish():
                self._send(update)

    def _release_source(self) -> None:
        while self._in_flight:
            answer = self._in_flight.pop().answer
            if answer:
                answer.cancel()
        if isinstance(self._reader, ReadAhead):
            self._reader.close()
        if self.source:
            self.source.close()
        if self.source and not self.source.paced:
            self._reader = self.source = SpentSource(self.source)
        self._plan = None

    def _close_sink(self, sink: Sink) -> None:
        with self._surviving_sink(sink):
            sink.close()

    # What others read

    @property
    def config(self) -> Config:
        return self._wanted[0]

    @property
    def detector(self) -> Detector | None:
        return self._wanted[1]

    @property
    def inferred_sizes(self) -> Sequence[Size]:
        """The sizes of what it gives the model. There are none before its first frame."""
        plan = self._plan
        return plan.sizes if plan else ()

    @property
    def tallies(self) -> tuple[Tally, ...]:
        return self._postprocessor.tallies

    @property
    def resets(self) -> int:
        """How often the counts have started again."""
        tracking = self._postprocessor.tracking
        return tracking.resets if tracking else 0

    @property
    def skipped(self) -> Counter[str]:
        """Frames without a result, by cause, and those that a sink dropped."""
        own = Counter({"failed": self.stats.failed, "not recorded": sum(sink.dropped for sink in self.sinks)})
        return (self.source.skipped.copy() if self.source else Counter()) + own

    @property
    def _open_source(self) -> Source:
        assert self.source
        return self.source

    def notify(self, notice: Notice) -> None:
        """Pass a notice on, with the camera's name in it."""
        # A camera's name may be any word or letter, so finding it inside the text says nothing.
        is_named = notice.text.startswith(f"{self.name}: ") if self.config.name else self.name in notice.text
        if is_named or notice.kind == "bad_input":
            self.on_notice(notice)
        else:
            self.on_notice(replace(notice, text=f"{self.name}: {notice.text}"))
