"""One source being processed."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import islice
from typing import Literal

from yoloscope.config import Config
from yoloscope.errors import Notice, Notify, YoloscopeError, ignore
from yoloscope.imaging.limits import is_out_of_memory, out_of_memory
from yoloscope.model.prediction import Prediction
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.failures import SourceFailure, check_fit, describe
from yoloscope.pipeline.frame_rate import FrameRate
from yoloscope.pipeline.outages import Outages
from yoloscope.pipeline.plans.parts import AreaError
from yoloscope.pipeline.postprocess import Postprocessor, Watch
from yoloscope.pipeline.predictor import Predictor
from yoloscope.pipeline.read_ahead import predictions
from yoloscope.pipeline.stats import Stats
from yoloscope.regions import Event, Tally
from yoloscope.results import Frame, Result, Size
from yoloscope.sinks.sink import Sink
from yoloscope.sources.opening import open_source
from yoloscope.sources.redaction import source_name
from yoloscope.sources.source import Source, SpentSource
from yoloscope.system.heap import trim_if_due

_WAKE_SECONDS = 0.2


class Pipeline:
    """Owns a source's tracker, counters, statistics and status.

    One thread calls `open`, `run` and `close`. The other methods are for any thread, and return at once.
    """

    def __init__(
        self, config: Config, sinks: Sequence[Sink] = (), *, notify: Notify = ignore, first_id: int = 1
    ) -> None:
        self.name = config.name or source_name(config.source)
        self.sinks = list(sinks)
        self.source: Source | None = None
        self.status: Literal["waiting", "ok", "lost", "ended"] = "waiting"
        self.stats = Stats()
        self.on_notice = notify
        self.opener: Callable[..., Source] = open_source
        """Opens the config's source, each time that it has to be."""
        self.watch: Watch | None = None
        """Sees each frame's candidates with its result. It is for explaining, since they are too large to keep."""
        self.admit: Callable[[], bool] = lambda: True
        """Asked before each result. False ends the run."""
        self.inferred_by: Detector | None = None
        """Whose result the sinks are being given."""
        self.stopping = threading.Event()
        self._wanted: tuple[Config, Detector | None] = config, None
        self._first_id = first_id
        self._postprocessor = Postprocessor()
        self._is_reset_wanted = False
        self._outages = Outages(self.name)
        self._predictor: Predictor | None = None
        self._has_begun = False
        self._last_failure = ""
        self._closing = threading.Lock()

    @property
    def config(self) -> Config:
        return self._wanted[0]

    @property
    def detector(self) -> Detector | None:
        return self._wanted[1]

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
        skipped = Counter(self.source.skipped.copy() if self.source else ())
        skipped.update(self.stats.skipped.copy())
        return +skipped + Counter({"not recorded": sum(sink.dropped for sink in self.sinks)})

    def configure(self, config: Config, detector: Detector | None) -> None:
        """From the next frame on. Without a detector, frames go to the sinks unseen."""
        self._wanted = config, detector

    def reset_counts(self) -> None:
        self._is_reset_wanted = True

    def stop(self) -> None:
        self.stopping.set()

    def notify(self, notice: Notice) -> None:
        """Give this to a source that is opened elsewhere, so that its outages are recorded."""
        if notice.kind in ("lost", "restored"):
            self._outages.report(lost=notice.kind == "lost")
        # A camera's name may be any word or letter, so finding it inside the text says nothing.
        is_named = notice.text.startswith(f"{self.name}: ") if self.config.name else self.name in notice.text
        is_named = is_named or notice.kind == "bad_input"
        self.on_notice(notice if is_named else replace(notice, text=f"{self.name}: {notice.text}"))

    def open(self, source: Source | None = None) -> Source:
        """Open the config's source, or take one that is open already. Its lines and zones are checked."""
        config = self.config
        with ExitStack() as unless_usable:
            source = source or self.opener(
                config.source,
                notify=self.notify,
                camera_mode=config.camera_mode,
                fps=config.fps,
                aspect=config.aspect,
                source_fps=config.source_fps,
            )
            unless_usable.push(source)
            check_fit(config, source, self.name)
            unless_usable.pop_all()
        if self.source:
            self.stats.skipped.update(self.source.skipped)
        else:
            self._postprocessor = Postprocessor(
                self.notify, live=source.live, look_ahead=not source.paced, first_id=self._first_id
            )
        self.source = source
        return source

    def run(self, most_frames: int | None = None) -> None:
        """Until the source ends or `stop` is called. A file is read no further than `most_frames` need."""
        source, fps = self.source, self.config.fps
        assert source
        self.stats.started_at = self.stats.started_at or time.monotonic()
        rate = FrameRate(fps, source.fps) if fps and source.kind != "pictures" else None
        if source.paced:
            self._follow(source, rate)
            return
        predictor = self._apply_config(source.size)
        assert predictor
        floor = self._postprocessor.floor

        def infer(frame: Frame) -> Prediction | None:
            with self._sparing_other_pictures(frame), predictor.detector.turn():
                return predictor.infer(frame, floor)
            return None

        def lanes(frame: Frame) -> int:
            with suppress(AreaError):  # The frame meets it again, and reports it.
                return predictor.prepare(frame.picture.size)
            return 1

        frames = islice(self._read(source, rate), most_frames)
        ahead = predictions(frames, infer, lanes, predictor.will_be_still, lambda: not self.stopping.is_set())
        with closing(ahead):
            for found in ahead:
                if isinstance(found, Frame) and self._postprocessor.is_settled:
                    self._finish(predictor.repeat(found), still=True)
                elif prediction := infer(found) if isinstance(found, Frame) else found:
                    predictor.remember(prediction, floor)
                    with self._sparing_other_pictures(prediction.frame):
                        self._finish(prediction)
                if self.stopping.is_set():
                    break

    def _apply_config(self, size: Size | None) -> Predictor | None:
        """Take up what `configure` was last given. None without a model."""
        config, detector = self._wanted
        if detector is None:
            return None
        self.inferred_by, source = detector, self.source
        self._write_events(self._postprocessor.configure(config, detector.model, size))
        job = detector.job_for(source) if source else "latency"
        if not (self._predictor and self._predictor.serves(config, detector, job)):
            self._predictor = Predictor(config, detector, job, follows_on=not source or source.kind != "pictures")
        return self._predictor

    @contextmanager
    def _sparing_other_pictures(self, frame: Frame) -> Iterator[None]:
        """One picture that is too large for the memory, or does not suit the crop, is bad input. The rest go on."""
        try:
            yield
        except Exception as error:
            if not (self.source and self.source.kind == "pictures"):
                raise
            if not (isinstance(error, AreaError) or is_out_of_memory(error)):
                raise
            text = f"{frame.source}: {error}" if isinstance(error, AreaError) else str(out_of_memory(frame.source))
            self.on_notice(Notice(text, "bad_input"))

    def _read(self, source: Source, rate: FrameRate | None) -> Iterator[Frame]:
        try:
            yield from (self._named(frame) for frame in source if self._is_due(frame, rate))
        except Exception as error:
            raise SourceFailure from error

    def _follow(self, source: Source, rate: FrameRate | None) -> None:
        """Takes the newest frame only once the detector can start on it."""
        while not self.stopping.is_set():
            if rate and source.live and not self._outages.has_news:
                self._sleep_until(rate.next_at, source)
            is_ready = source.wait(_WAKE_SECONDS)
            if self._is_reset_wanted:
                self._is_reset_wanted = False
                self._postprocessor.reset_counts()
            # A frame that is ready while the source counts as lost came before the loss.
            if self._outages.has_news and not (is_ready and self._outages.is_reported_lost):
                self.note_outage()
            if not is_ready:
                continue
            had_ended = source.ended
            if not self._take(source, rate) and had_ended:
                return

    def _sleep_until(self, due_at: float, source: Source) -> None:
        while (left := due_at - time.monotonic()) > 0 and not self._outages.has_news:
            busy = source.skipped["busy"]
            if self.stopping.wait(min(left, _WAKE_SECONDS)):
                return
            passed = source.skipped["busy"] - busy
            self.stats.skipped.update({"busy": -passed, "over --fps": passed})

    def _take(self, source: Source, rate: FrameRate | None) -> bool:
        """False if there was no frame. A still one takes no turn, so the device's time goes where something moves."""
        wanted, predictor, frame = self._wanted, self._apply_config(source.size), None
        if predictor and predictor.skips_still:
            frame = self._poll(source)
            if frame is None or not self._is_due(frame, rate):
                return frame is not None
            if wanted is self._wanted and self._is_still(frame, predictor):
                self._mark(frame)
                self._finish(predictor.repeat(frame), still=True)
                return True
        if predictor and source.size:
            with suppress(YoloscopeError):  # The frame meets it again, and reports it.
                predictor.prepare(source.size)
        with predictor.detector.turn() if predictor else nullcontext():
            if frame is None:
                frame = self._poll(source)
                if frame is None or not self._is_due(frame, rate):
                    return frame is not None
            elif source.live and not rate and (newer := self._poll(source)):
                frame = newer
                self.stats.skipped["busy"] += 1
            if wanted is not self._wanted:  # A player's frame may be its answer to that very change.
                predictor = self._apply_config(source.size)
            prediction = predictor and self._predict(frame, predictor)
        self._mark(frame)
        if prediction:
            self._finish(prediction)
        else:
            for sink in self.sinks:
                sink.write_unseen(frame)
        return True

    def _poll(self, source: Source) -> Frame | None:
        try:
            frame = source.poll()
        except Exception as error:
            raise SourceFailure from error
        return frame and self._named(frame)

    def _is_still(self, frame: Frame, predictor: Predictor) -> bool:
        return self._postprocessor.is_settled and predictor.is_still(frame, self._postprocessor.floor)

    def _predict(self, frame: Frame, predictor: Predictor) -> Prediction | None:
        """None where the model fails on this frame but may not on the next."""
        try:
            return predictor.predict(frame, self._postprocessor.floor)
        except Exception as error:
            if predictor.detector.is_broken or (isinstance(error, AreaError) and not frame.playback):
                raise
            self.stats.skipped["failed"] += 1
            if (cause := describe(error)) != self._last_failure:
                self._last_failure = cause
                self.notify(Notice(f"The model failed on a frame, which is skipped. {cause}", "warning"))
            return None

    def process(self, frame: Frame) -> None:
        """Infer one frame on the caller's thread, for a caller that has the frames in place of a source."""
        predictor = self._apply_config(frame.picture.size)
        assert predictor
        if self._is_still(frame, predictor):
            self._finish(predictor.repeat(frame), still=True)
        else:
            self._finish(predictor.predict(frame, self._postprocessor.floor))

    def _is_due(self, frame: Frame, rate: FrameRate | None) -> bool:
        if rate is None or rate.wants(frame) or (frame.playback and (frame.playback.paused or frame.playback.ended)):
            return True
        self.stats.skipped["over --fps"] += 1
        return False

    def _named(self, frame: Frame) -> Frame:
        is_picture = self.source and self.source.kind == "pictures"
        return replace(frame, source=self.name) if self.config.name and not is_picture else frame

    def note_outage(self) -> None:
        """Write down a loss that was reported. The next frame ends it."""
        if lost := self._outages.begin():
            self.status, tracking = "lost", self._postprocessor.tracking
            self._write_events(tracking.interrupt(lost) if tracking else (lost,))

    def _mark(self, frame: Frame) -> None:
        if restored := self._outages.see(frame):
            self._write_events([restored])
        self.status = "lost" if self._outages.is_lost else "ok"

    def _finish(self, prediction: Prediction, *, still: bool = False) -> None:
        if not self.admit():
            self.stop()
            return
        if not self._has_begun and self.source:
            self._has_begun, self.status = True, "ok"
            for sink in self.sinks:
                sink.begin(self.source, prediction.labels)
        self._write(self._postprocessor.results(prediction, self.watch, still=still))
        trim_if_due()

    def _write(self, results: Iterable[Result]) -> None:
        for result in results:
            self.stats.add(result)
            for sink in self.sinks:
                sink.write(result)
            self._write_events(result.events)

    def _write_events(self, events: Sequence[Event]) -> None:
        for sink in self.sinks if events else ():
            sink.write_events(events)

    def close(self) -> None:
        """Release the source, end the tracks and finish the sinks, each even if another fails. It may be repeated."""
        self.stop()
        with self._closing, ExitStack() as ending:
            if self.status == "ended":
                return
            for sink in reversed(self.sinks):
                ending.callback(sink.close)
            if self.source:
                ending.callback(self.source.close)
                self.source = self.source if self.source.paced else SpentSource(self.source)
            self.status = "ended"
            self._write(self._postprocessor.flush())
            tracking, self._predictor = self._postprocessor.tracking, None
            self._write_events(tracking.finish() if tracking else ())
            self.stats.ended_at = time.monotonic()
