"""Snapshots, recordings, exports and events files."""

import re
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import platformdirs

from yoloscope.catalog.titles import model_titles
from yoloscope.draw.text import rasterise
from yoloscope.errors import InputError, counted
from yoloscope.gui.state.feed import MarkedRange, RangeEnd
from yoloscope.gui.state.outputs import EVENTS_TOPIC, RECORDING_TOPIC, RecordingSink, VideoExport
from yoloscope.gui.state.presenter import RenderedFrame
from yoloscope.gui.state.settings import Settings
from yoloscope.gui.state.tile import Tile, TileServices
from yoloscope.pictures import Pixels
from yoloscope.sinks.paths import TIME, first_free, with_time

EXPORT = "export"


class Saving:
    """Saves what the selected tile shows. Every method returns at once."""

    def __init__(
        self, selected: Callable[[], Tile], tiles: Callable[[], Sequence[Tile]], services: TileServices
    ) -> None:
        self.export: VideoExport | None = None
        self._naming = threading.Lock()
        self._selected, self._tiles, self._events = selected, tiles, services.events
        self._workers, self._notifications, self._changed = services.workers, services.notifications, services.changed

    @property
    def folder(self) -> Path:
        """Where snapshots and recordings go, without a question."""
        chosen = self._selected().settings.save_folder
        return Path(chosen) if chosen else platformdirs.user_pictures_path() / "yoloscope"

    @property
    def recording_since(self) -> float | None:
        return self._selected().recording_since

    def snapshot(self) -> None:
        def save(shown: RenderedFrame) -> None:
            from yoloscope.sinks.media.picture_sink import write_picture

            pixels = full_picture(shown, settings)
            with self._naming:  # Two in one second must not pick the same name.
                path = self._fresh_path(shown, ".png")
                write_picture(path, pixels)
            self._notifications.post("snapshot", "info", f"Saved {path}", file=path)

        tile = self._selected()
        settings = tile.settings
        shown = tile.presenter.shown
        if shown:
            self._workers.start("snapshot", lambda: save(shown))

    def toggle_recording(self) -> None:
        def toggle(recorder: RecordingSink, shown: RenderedFrame) -> None:
            with self._naming:
                if recorder.started_at is not None:
                    recorder.close()
                elif shown.feed.player.kind != "pictures":
                    check_blur(tile)
                    recorder.start(self._fresh_path(shown, ".mp4"))

        tile = self._selected()
        recorder, shown = tile.recording, tile.presenter.shown
        if recorder and shown:
            self._workers.start(RECORDING_TOPIC, lambda: toggle(recorder, shown))

    def write_events_to(self, path: Path | None) -> None:
        """Write every tile's events to a file. None closes the file."""

        def switch() -> None:
            texts = [tile.sources.feed.text for tile in self._tiles() if tile.sources.feed]
            finished = self._events.path
            try:
                self._events.write_to(path if texts else None, texts)
                if finished:
                    self._notifications.post(EVENTS_TOPIC, "info", f"Saved {finished}", file=finished)
            finally:
                self._changed()

        self._workers.start(EVENTS_TOPIC, switch)

    def mark(self, side: Literal["in", "out"]) -> None:
        """Make the frame on the screen the first or the last to export."""
        shown = self._selected().presenter.shown
        if shown:
            feed, mark = shown.feed, RangeEnd(shown.position, shown.result.frame.time)
            feed.marked = feed.marked.starting(mark) if side == "in" else feed.marked.ending(mark)
            self._notifications.post("marks", "info", f"The range to export is {feed.marked}.")

    def clear_marks(self) -> None:
        feed = self._selected().sources.feed
        if feed:
            feed.marked = MarkedRange()
            self._notifications.dismiss("marks")
            self._changed()

    def start_export(self, path: Path, *, annotated: bool = True) -> None:
        """Begin to export the marked range, or else the whole video. Playback pauses, to leave it the processor."""
        tile = self._selected()
        feed, loaded = tile.sources.feed, tile.model.loaded
        if self.export:
            raise InputError("Another export is running.", "Wait for it, or cancel it.")
        if not (feed and feed.player.kind == "video") or (annotated and not loaded):
            raise InputError("An export needs a video and a model.", "Open both first.")
        check_blur(tile)
        model = loaded.model if loaded and (annotated or tile.settings.blur) else None
        start, end = feed.marked.seconds(feed.player.fps)
        config = (tile.runnable(loaded) if loaded else tile.config()).but(start=start, end=end, fps=None, frames=None)
        total = feed.marked.frame_count(feed.player.source.frame_count) if model else None
        self.export = export = VideoExport(config, model, path, total, annotated=annotated)
        feed.player.set_playing(False)
        self._notifications.dismiss(EXPORT, "marks")
        self._workers.start(EXPORT, lambda: self._export(export))

    def cancel_export(self) -> None:
        export = self.export
        if export:
            export.cancelled.set()

    def _export(self, export: VideoExport) -> None:
        try:
            export.run(self._notifications.notify)
            frames = counted(export.done, "frame") if export.done else ""
            self._notifications.post(EXPORT, "info", f"Saved {export.path}", frames, stays=True, file=export.path)
        finally:
            self.export = None
            self._changed()

    def _fresh_path(self, shown: RenderedFrame, suffix: str) -> Path:
        return first_free(self.folder / f"{file_stem(shown)}-{with_time(TIME)}{suffix}")


def check_blur(tile: Tile) -> None:
    """Refuse to save anything while blur is on and the model cannot do it."""
    blur, loaded = tile.settings.blur, tile.model.loaded
    if blur and (loaded is None or tile.settings.unknown(blur, loaded.model.labels)):
        raise _not_blurred()


def _not_blurred() -> InputError:
    return InputError(
        "Nothing is saved or copied: blur is on, and no model that knows its classes has seen the picture.",
        "Wait for the model, or choose another, or change what is blurred.",
    )


def file_stem(shown: RenderedFrame) -> str:
    """A name for what is saved of this source, that any file system takes."""
    source = shown.feed.player.source
    stem = (shown.feed.pipeline.config.name or source.kind) if source.live else Path(shown.result.frame.source).stem
    return re.sub(r"[^\w.-]+", "_", stem)[:60].strip("._") or "picture"


def full_picture(shown: RenderedFrame, settings: Settings) -> Pixels:
    """Every pane, side by side, at the source's size whatever the zoom. A comparison names its models underneath."""
    panes = [pane.styled(settings) for pane in shown.panes]
    if any(pane.is_hidden for pane in panes):
        raise _not_blurred()
    pictures = [pane.drawn() for pane in panes]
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
