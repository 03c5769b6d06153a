"""Records what one tile shows, at the source's size."""

import threading
import time
from dataclasses import replace
from pathlib import Path

from yoloscope.gui.state.feed import Feed
from yoloscope.gui.state.notifications import Notifications
from yoloscope.gui.state.pane import Pane
from yoloscope.results import Picture, Result
from yoloscope.sinks.media.video_sink import VideoSink
from yoloscope.sinks.sink import Sink

TOPIC = "recording"


class Recording(Sink):
    """It takes panes, since those know what must stay hidden, and it ends with its pipeline."""

    def __init__(self, feed: Feed, notifications: Notifications) -> None:
        self.started_at: float | None = None
        """On `time.monotonic()`'s clock, while a recording runs."""
        self._feed, self._notifications = feed, notifications
        self._lock = threading.RLock()
        self._video: VideoSink | None = None
        self._paths: list[Path] = []
        self._last: Picture | None = None

    def start(self, path: Path) -> None:
        with self._lock:
            self._paths, self._last = [], None
            video = VideoSink(path, Result.draw, notify=self._notifications.notify, on_file=self._paths.append)
            video.begin(self._feed.player.source, ())
            self._video, self.started_at = video, time.monotonic()
        self._notifications.dismiss(TOPIC)

    def add(self, pane: Pane) -> None:
        frame = pane.result.frame
        with self._lock:
            if (
                not self._video
                or pane.is_hidden
                or frame.picture is self._last
                or self._feed.player.has_withdrawn(frame)
            ):
                return
            self._last = frame.picture
            try:
                self._video.write_result(replace(pane.result, look=pane.look))
            except Exception as error:
                self.close()
                self._notifications.report(TOPIC, error)

    def close(self) -> None:
        with self._lock:
            video, self._video, self._last = self._video, None, None
            if video is None:
                return
            try:
                video.close()
            except Exception as error:
                self.started_at = None
                self._notifications.report(TOPIC, error)
            else:
                self.started_at = None
                self._notifications.post(
                    TOPIC, "info", f"Saved {self._paths[0]}" if self._paths else "Nothing was recorded."
                )
