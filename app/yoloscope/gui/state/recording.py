"""Records what one tile shows, at the source's size."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from yoloscope.gui.state.feed import Feed
from yoloscope.gui.state.notifications import Notifications
from yoloscope.gui.state.pane import Pane
from yoloscope.results import Frame
from yoloscope.sinks.sink import Sink, Update

if TYPE_CHECKING:
    from yoloscope.sinks.media.recorder import Recorder

RECORDING_TOPIC = "recording"


class Recording(Sink):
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
        """A frame comes again when a setting changes, and when a pause goes back to the one on the screen."""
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
                self._topic, "warning", text, remedy if self._player.source.live else "", stays=True
            )
        else:
            self._notifications.post(self._topic, "info", f"Saved {paths[0]}", f"{self._written:,} frames")
