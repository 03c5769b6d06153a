"""Snapshots, recordings, exports and events files."""

import re
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs

from yoloscope.catalog.titles import model_titles
from yoloscope.draw.text import rasterise
from yoloscope.errors import InputError
from yoloscope.gui.state import counting, recording
from yoloscope.gui.state.export import Export
from yoloscope.gui.state.notifications import Board
from yoloscope.gui.state.presenter import Presenter, Shown
from yoloscope.gui.state.settings import SettingsStore
from yoloscope.gui.state.workers import Crew
from yoloscope.results import Pixels
from yoloscope.sinks.destinations import TIME, first_free, with_time

EXPORT = "export"


class Saving:
    """It saves what is on the screen. Every method returns at once."""

    def __init__(
        self, presenter: Presenter, store: SettingsStore, crew: Crew, board: Board, changed: Callable[[], None]
    ) -> None:
        self.export: Export | None = None
        self._naming = threading.Lock()
        self._presenter, self._store, self._crew, self._board, self._changed = presenter, store, crew, board, changed

    @property
    def folder(self) -> Path:
        """Where snapshots and recordings go, without a question."""
        chosen = self._store.current.save_folder
        return Path(chosen) if chosen else platformdirs.user_pictures_path() / "yoloscope"

    @property
    def recording_since(self) -> float | None:
        return self._presenter.recording.started_at

    def snapshot(self) -> None:
        def save(shown: Shown) -> None:
            from yoloscope.sinks.picture_file import write_picture

            pixels = full_picture(shown)
            with self._naming:  # Two in one second must not pick the same name.
                path = self._fresh_path(shown, ".png")
                write_picture(path, pixels)
            self._board.post("snapshot", "info", f"Saved {path}")

        if shown := self._presenter.shown:
            self._crew.start("snapshot", lambda: save(shown))

    def toggle_recording(self) -> None:
        def toggle() -> None:
            tape, shown = self._presenter.recording, self._presenter.shown
            try:
                if tape.started_at is not None:
                    tape.stop()
                elif shown and shown.feed.player.source.kind != "pictures":
                    tape.start(shown.feed, self._fresh_path(shown, ".mp4"))
            finally:
                self._changed()

        self._presenter.do(recording.TOPIC, toggle)

    def write_events_to(self, path: Path | None) -> None:
        """None closes the file."""

        def switch() -> None:
            shown, counter = self._presenter.shown, self._presenter.counting
            try:
                if finished := counter.events_file:
                    self._board.post(counting.TOPIC, "info", f"Saved {finished}")
                counter.write_events_to(path if shown else None, shown.feed.text if shown else "")
            finally:
                self._changed()

        self._presenter.do(counting.TOPIC, switch)

    def start_export(self, path: Path) -> None:
        """Playback pauses, to leave the processor to the export."""
        shown = self._presenter.shown
        if self.export:
            raise InputError("Another export is running.", "Wait for it, or cancel it.")
        if not (shown and (loaded := shown.panes[0].loaded) and shown.feed.player.source.kind == "video"):
            raise InputError("An export needs a video and a model.", "Open both first.")
        self.export = export = Export(shown.feed, loaded.model, self._store.current, path)
        shown.feed.player.set_playing(False)
        self._board.dismiss(EXPORT)
        self._crew.start(EXPORT, lambda: self._export(export))

    def cancel_export(self) -> None:
        if export := self.export:
            export.cancelled.set()

    def _export(self, export: Export) -> None:
        try:
            export.run(self._board.notify)
            self._board.post(EXPORT, "info", f"Saved {export.path}", f"{export.done} frames")
        finally:
            self.export = None
            self._changed()

    def _fresh_path(self, shown: Shown, suffix: str) -> Path:
        return first_free(self.folder / f"{file_stem(shown)}-{with_time(TIME)}{suffix}")


def file_stem(shown: Shown) -> str:
    """A name for what is saved of this source, that any file system takes."""
    source = shown.feed.player.source
    stem = source.kind if source.live else Path(shown.result.frame.source).stem
    return re.sub(r"[^\w.-]+", "_", stem)[:60].strip("._") or "picture"


def full_picture(shown: Shown) -> Pixels:
    """Every pane, side by side, at the source's size whatever the zoom. A comparison names its models underneath."""
    pictures = [pane.drawn() for pane in shown.panes]
    models = [pane.loaded for pane in shown.panes if pane.loaded]
    if len(models) > 1:
        titles = model_titles(loaded.name for loaded in models)
        pictures = [
            _captioned(picture, titles[loaded.name], loaded.place)
            for picture, loaded in zip(pictures, models, strict=True)
        ]
    return np.hstack(pictures)


def _captioned(picture: Pixels, *lines: str) -> Pixels:
    width = picture.shape[1]
    inks = [rasterise(line, max(12, width // 45))[:, :width] for line in lines]
    strip = np.vstack([np.pad(ink, [(0, 0), (0, width - ink.shape[1])]) for ink in inks])
    return np.vstack([picture, np.dstack([strip] * 3)])
