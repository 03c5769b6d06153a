"""The sinks that write the window's files: a tile's recording, the export of a video, and events."""

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from yoloscope.config import Config
from yoloscope.errors import Cancelled, InputError, Notify, YoloscopeError
from yoloscope.gui.state.feed import Feed
from yoloscope.gui.state.notifications import Notifications
from yoloscope.gui.state.pane import Pane
from yoloscope.model.model import Model
from yoloscope.pictures import Pixels
from yoloscope.pipeline.batch import run_alone
from yoloscope.pipeline.output_files import OutputFiles
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.results import Frame, Result
from yoloscope.sinks.media.video_sink import VideoSink
from yoloscope.sinks.paths import check_video_name, check_writable, write_failure
from yoloscope.sinks.sink import ResultSink, Sink, Update
from yoloscope.sources.opening import input_files
from yoloscope.system.folders import replacing

if TYPE_CHECKING:
    from yoloscope.sinks.media.recorder import Recorder

RECORDING_TOPIC = "recording"
EVENTS_TOPIC = "events"


class RecordingSink(Sink):
    """Records a feed between `start` and `close`, or until its pipeline ends.

    `pane_of` gives an update's picture with the present look. `changed` must keep a file's player giving every frame
    while `started_at` is set.
    """

    def __init__(
        self,
        feed: Feed,
        pane_of: Callable[[Frame, Update], Pane],
        notifications: Notifications,
        changed: Callable[[], None],
    ) -> None:
        self.started_at: float | None = None
        """On `time.monotonic()`'s clock, while a recording runs."""
        self._player, self._pane_of, self._notifications, self._changed = feed.player, pane_of, notifications, changed
        self._lock = threading.RLock()
        self._recorder: Recorder | None = None
        self._topic = RECORDING_TOPIC
        self._first_serial = 0
        self._last: Frame | None = None
        self._written = self._missed = self._skipped_before = 0

    def start(self, path: Path) -> None:
        from yoloscope.sinks.media.recorder import Recorder

        with self._lock:
            self._recorder = Recorder(path, source=self._player.source, notify=self._notifications.notify)
            self._topic = f"{RECORDING_TOPIC} {path}"  # One file's "Saved" must not replace another's error.
            self._written = self._missed = 0
            self.started_at = time.monotonic()
            self._player.every_frame = True
            self._first_serial = self._player.serial + 1  # Frames were skipped between those already under way.
            self._player.rerun()
        self._notifications.dismiss(RECORDING_TOPIC)
        self._changed()

    def write(self, update: Update) -> None:
        frame = update.frame
        with self._lock:
            if self._recorder is None or frame is None or not self._is_new(frame):
                return
            self._count_skipped()
            try:
                is_written = self._record(self._recorder, self._pane_of(frame, update))
            except Exception as error:
                self.close()
                self._notifications.report(self._topic, error)
                return
            self._last = frame
            self._written += is_written
            self._missed += not is_written

    def close(self) -> None:
        with self._lock:
            recorder, self._recorder, self._last = self._recorder, None, None
            if recorder is None:
                return
            try:
                recorder.close()
            except Exception as error:
                self._notifications.report(self._topic, error)
            else:
                self._tell_outcome(recorder.paths)
            self.started_at = None
            self._changed()

    def _is_new(self, frame: Frame) -> bool:
        """Whether a frame is still to be recorded.

        It comes again when a setting changes, and when a pause goes back to the one on the screen.
        """
        if frame.playback and frame.playback.serial < self._first_serial:
            return False
        return self._last is None or frame.follows_break(self._last.breaks) or frame.index > self._last.index

    def _count_skipped(self) -> None:
        """Count the frames that were skipped since the last one. Those that a pause or `--fps` left out are not."""
        skipped = self._player.skipped["busy"] + self._player.skipped["late"] + self._player.source.skipped["damaged"]
        if self._last:
            self._missed += skipped - self._skipped_before
        self._skipped_before = skipped

    def _record(self, recorder: "Recorder", pane: Pane) -> bool:
        """Give a picture to the recorder. False if it must stay hidden, or a live source cannot wait for room."""
        frame = pane.result.frame
        if pane.is_hidden:
            return False
        if self._player.source.live:
            return recorder.offer(frame, pane.drawn)
        recorder.write(frame, pane.drawn())
        return True

    def _tell_outcome(self, paths: list[Path]) -> None:
        if not paths:
            self._notifications.post(self._topic, "info", "Nothing was recorded.")
        elif self._missed:
            text = f"Saved {paths[0]}, without {self._missed:,} of its {self._missed + self._written:,} frames."
            remedy = "A camera does not wait. For a smoother recording, use a smaller model, input size or picture."
            self._notifications.post(
                self._topic, "warning", text, remedy if self._player.source.live else "", stays=True, file=paths[0]
            )
        else:
            self._notifications.post(
                self._topic, "info", f"Saved {paths[0]}", f"{self._written:,} frames", file=paths[0]
            )


class VideoExport(ResultSink):
    """Writes a video from its config's `start` to its `end`, with every frame and its sound.

    One that is not `annotated` has only its blur drawn. Without a model, it is copied as it is.
    The file appears only when it is whole, so cancelling leaves nothing behind and replaces nothing.
    """

    def __init__(self, config: Config, model: Model | None, path: Path, total: int | None, *, annotated: bool) -> None:
        self.path = path
        self.done = 0
        self.total = total
        self.cancelled = threading.Event()
        self._config, self._model, self._annotated = config, model, annotated
        self._first_at = 0.0

    @property
    def seconds_left(self) -> float | None:
        if not self.total or self.done < 10:
            return None
        return max(0, self.total - self.done) * (time.monotonic() - self._first_at) / (self.done - 1)

    def run(self, notify: Notify) -> None:
        path, inputs = self.path, input_files(self._config.source)
        check_video_name(path)
        if os.path.exists(path) and any(path.samefile(file) for file in inputs if file.exists()):  # noqa: PTH110
            raise InputError(f"{path} is the video that is being read.", "Choose another name.")
        check_writable(path, overwrite=True)
        if self._model:
            self._encode(self._model, notify)
        else:
            self._copy()

    def _copy(self) -> None:
        from yoloscope.sinks.media.cutting import as_recording, cut

        config = self._config
        if self.path.suffix.lower() != ".mp4":
            raise InputError(f"A video cannot be copied as it is into {self.path}.", "End the name with .mp4.")
        parts = as_recording(config.source, config.source_fps)
        cut(parts, config.start or 0, config.end or math.inf, self.path, self.cancelled, config.source_fps)

    def _encode(self, model: Model, notify: Notify) -> None:
        from yoloscope.tools.scan.appearances import without_overlays

        def draw(result: Result) -> Pixels:
            return result.draw() if self._annotated else result.render(without_overlays(result.look))

        try:
            with replacing(self.path) as partial:
                run_alone(Pipeline(self._config, [VideoSink(partial, draw, notify=notify), self], notify=notify), model)
        except OSError as error:  # Windows does not replace a video that a player has opened meanwhile.
            raise write_failure(self.path, error) from None

    def write_result(self, result: Result) -> None:
        if self.cancelled.is_set():
            raise Cancelled
        self._first_at = self._first_at or time.monotonic()
        self.done += 1


class EventsFile(Sink):
    """Writes every tile's events to the file that was chosen in the window, and keeps those of config files open.

    The files outlast the pipelines that write to them, so a pipeline's `close` leaves them open.
    """

    def __init__(self, notifications: Notifications) -> None:
        self.path: Path | None = None
        self._notifications = notifications
        self._lock = threading.RLock()
        self._outputs: OutputFiles | None = None
        self._sinks: list[Sink] = []
        self._closing = ExitStack()
        self._closing.callback(self.write_to, None)

    def plan(self, configs: Sequence[Config]) -> OutputFiles:
        """Check the `events` files that these configs name, as `run` does. They stay open until `close_all`."""
        files = OutputFiles(configs, self._notifications.notify)
        self._closing.callback(files.close)
        return files

    def close_all(self) -> None:
        self._closing.close()

    def write_to(self, path: Path | None, sources: Sequence[str] = ()) -> None:
        """Write events to this file from now on. None closes the file. An existing one is replaced."""
        with self._lock:
            outputs, self._outputs, self._sinks, self.path = self._outputs, None, [], None
            if outputs:
                outputs.close()
            if path:
                configs = [Config(source=source, events=str(path), overwrite=True) for source in sources]
                outputs = OutputFiles(configs, self._notifications.notify)
                outputs.open()
                self._outputs, self._sinks, self.path = outputs, outputs.sinks(configs[0]), path

    def write(self, update: Update) -> None:
        with self._lock:
            try:
                for sink in self._sinks:
                    sink.write(update)
            except YoloscopeError as error:
                self._notifications.report(EVENTS_TOPIC, error)
                self.write_to(None)
