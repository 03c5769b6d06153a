"""Records what the window shows, at the source's size."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from yoloscope.gui.state.notifications import Board
from yoloscope.gui.state.source_slot import Feed
from yoloscope.results import Frame, Pixels

if TYPE_CHECKING:
    from yoloscope.sinks.recorder import Recorder

TOPIC = "recording"


class Recording:
    """Only the presenter's thread calls it. Any thread may read `started_at`."""

    def __init__(self, board: Board) -> None:
        self.started_at: float | None = None
        """On `time.monotonic()`'s clock, while a recording runs."""
        self._board = board
        self._recorder: Recorder | None = None
        self._feed: Feed | None = None
        self._last: Frame | None = None

    def start(self, feed: Feed, path: Path) -> None:
        from yoloscope.sinks.recorder import Recorder

        self.stop()
        self._recorder = Recorder(path, source=feed.player.source, notify=self._board.notify)
        self._feed, self.started_at = feed, time.monotonic()
        self._board.dismiss(TOPIC)

    def add(self, feed: Feed, frame: Frame, draw: Callable[[], Pixels]) -> None:
        """A change of source ends the recording."""
        if self._recorder is None or frame is self._last:
            return
        if feed is not self._feed:
            self.stop()
            return
        self._last = frame
        try:
            self._recorder.write(frame, draw())
        except Exception as error:
            self.stop()
            self._board.report(TOPIC, error)

    def stop(self) -> None:
        recorder, self._recorder, self._feed, self._last = self._recorder, None, None, None
        if recorder is None:
            return
        try:
            recorder.close()
        except Exception as error:
            self.started_at = None
            self._board.report(TOPIC, error)
        else:
            self.started_at = None
            self._board.post(TOPIC, "info", f"Saved {recorder.paths[0]}" if recorder.paths else "Nothing was recorded.")
