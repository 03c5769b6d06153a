"""Writes an annotated copy of a whole video, losing no frame."""

import os
import threading
import time
from contextlib import closing
from pathlib import Path

from yoloscope.analytics.counting import Analysis
from yoloscope.draw.renderer import render
from yoloscope.errors import Cancelled, InputError, Notify
from yoloscope.gui.state.settings import Settings
from yoloscope.gui.state.source_slot import Feed
from yoloscope.model.model import Model
from yoloscope.pipeline.processing import process
from yoloscope.sinks.destinations import check_video_name, check_writable, write_failure
from yoloscope.sources.opening import input_files, open_source
from yoloscope.system.folders import replacing


class Export:
    """The file appears only when it is whole, so cancelling leaves nothing behind and replaces nothing."""

    def __init__(self, feed: Feed, model: Model, settings: Settings, path: Path) -> None:
        self.path = path
        self.done = 0
        self.total = feed.player.source.frame_count
        self.cancelled = threading.Event()
        self._text, self._setup, self._model, self._settings = feed.text, feed.setup, model, settings
        self._first_at = 0.0

    @property
    def seconds_left(self) -> float | None:
        if not self.total or self.done < 10:
            return None
        return max(0, self.total - self.done) * (time.monotonic() - self._first_at) / (self.done - 1)

    def run(self, notify: Notify) -> None:
        path = self.path
        check_video_name(path)
        if os.path.exists(path) and any(path.samefile(file) for file in input_files(self._text) if file.exists()):  # noqa: PTH110
            raise InputError(f"{path} is the video that is being read.", "Choose another name.")
        check_writable(path, overwrite=True)
        try:
            with replacing(path) as partial:
                self._write(partial, notify)
        except OSError as error:  # Windows does not replace a video that a player has opened meanwhile.
            raise write_failure(path, error) from None

    def _write(self, path: Path, notify: Notify) -> None:
        from yoloscope.sinks.recorder import Recorder

        model, setup, settings = self._model, self._setup, self._settings
        tracks = setup and model.task != "classify" and (settings.track or setup.regions)
        analysis = Analysis(setup.regions, setup.anchor_point) if setup and tracks else None
        thresholds, look = settings.thresholds(model.labels), settings.look(model.labels)
        with (
            open_source(self._text, notify=notify) as source,
            Recorder(path, source=source, notify=notify) as recorder,
            closing(process(source, model, thresholds, analysis, blur=look.blur)) as results,
        ):
            for result in results:
                if self.cancelled.is_set():
                    raise Cancelled
                recorder.write(result.frame, render(result, look))
                self._first_at = self._first_at or time.monotonic()
                self.done += 1
