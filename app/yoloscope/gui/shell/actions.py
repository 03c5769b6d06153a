"""The commands that need a dialog, the clipboard or a look at the disk."""

import importlib
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from yoloscope.config_file import is_config_file
from yoloscope.gui.dialogs.model_picker import ModelPicker
from yoloscope.gui.dialogs.questions import DATASET_FILES, TextQuestion, ask_file, ask_folder, ask_new_file
from yoloscope.gui.state import configs, review
from yoloscope.gui.state.notifications import Offer
from yoloscope.gui.state.saving import file_stem, full_picture
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.source_slot import title_of
from yoloscope.gui.state.tile import Tile
from yoloscope.gui.widgets.glyphs import image_of
from yoloscope.gui.widgets.qt_bridge import QtBridge
from yoloscope.model.formats.locating import looks_like_model
from yoloscope.pictures import Pixels
from yoloscope.regions import Line, parse_line, parse_zone
from yoloscope.sources.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES, is_list
from yoloscope.sources.opening import is_live
from yoloscope.system.shell import quoted

if TYPE_CHECKING:
    from yoloscope.gui.dialogs.benchmark.dialog import BenchmarkDialog

_MEDIA_FILES = f"Videos and pictures ({' '.join(f'*{suffix}' for suffix in sorted(VIDEO_SUFFIXES | PICTURE_SUFFIXES))})"
_LABEL_FILES = "Labels (*.txt *.names *.yaml *.yml *.json)"
_CONFIG_FILES = "Config files (*.toml)"
_SETUP_FILES = "Lines and zones (*.json)"


class Actions:
    def __init__(self, window: QWidget, session: Session, bridge: QtBridge) -> None:
        self._window, self._session, self._bridge = window, session, bridge
        self._pickers: dict[str, ModelPicker] = {}
        self._benchmark: BenchmarkDialog | None = None

    def take_dropped(self, texts: list[str]) -> None:
        """Each is a model, labels, a config file, a data set or a source. Several files become the list for next."""
        session = self._session

        def kind_of(text: str) -> str:
            if is_live(text):
                return "source"
            if is_config_file(text):
                return "config"
            if is_list(text) and not text.lower().endswith(".txt"):
                return "list"
            if Path(text).suffix.lower() in (".txt", ".names"):
                return "labels"
            if review.is_dataset(text):
                return "data set"
            return "model" if looks_like_model(Path(text)) else "source"

        def open_config(path: Path) -> None:
            session.workers.start(configs.TOPIC, lambda: configs.open_config(session, path))

        def open_list(text: str) -> None:
            session.workers.start(configs.TOPIC, lambda: configs.open_grid(session, [text]))

        def take(kinds: list[str]) -> None:
            first = dict(zip(reversed(kinds), reversed(texts), strict=True))
            if "config" in first:
                self._replace(session.tiles, first["config"], lambda: open_config(Path(first["config"])))
            if "list" in first:
                self._replace([session.tile], first["list"], lambda: open_list(first["list"]))
            if "model" in first:
                session.choose_model(first["model"])
            if "data set" in first:
                session.open_dataset(Path(first["data set"]))
            if "labels" in first:
                session.change_model_options(labels=Path(first["labels"]))
            if "source" in first:
                sources = tuple(text for text, kind in zip(texts, kinds, strict=True) if kind == "source")
                playlist = sources if len(sources) > 1 else ()
                self._replace([session.tile], sources[0], partial(session.sources.open, sources[0], playlist=playlist))

        self._bridge.fetch("drop", lambda: list(map(kind_of, texts)), take)

    def _replace(self, tiles: Sequence[Tile], text: str, open_it: Callable[[], object]) -> None:
        """Open something in place of these tiles' sources. Ask first if that loses a camera's counts."""
        feeds = [tile.sources.feed for tile in tiles if tile.regions.has_counts]
        live = [feed.title for feed in feeds if feed and feed.player.source.live]
        if live:
            question = f"Open {title_of(text)}, and lose the counts of {', '.join(live)}?"
            self._session.notifications.ask("drop", question, "", Offer("Open it", open_it))
        else:
            open_it()

    def open_file(self) -> None:
        ask_file(
            self._window,
            "Open a video or picture",
            _MEDIA_FILES,
            lambda path: self.take_dropped([str(path)]),
            self._near(),
        )

    def open_folder(self) -> None:
        ask_folder(self._window, "Open a folder", lambda path: self._session.sources.open(str(path)), self._near())

    def open_dataset(self) -> None:
        ask_file(self._window, "Open a data set", DATASET_FILES, self._session.open_dataset)

    def open_dataset_folder(self) -> None:
        ask_folder(self._window, "Open a data set’s folder", self._session.open_dataset)

    def open_stream(self) -> None:
        hint = "Such as rtsp://camera.local/stream. An address that holds a password is not remembered."
        TextQuestion(self._window, "Open a stream", hint, "Open", self._session.sources.open).open()

    def choose_model(self) -> None:
        self._pick("Choose a model", self._session.choose_model)

    def choose_compare_model(self) -> None:
        self._pick("Compare with", self._session.compare_with)

    def choose_labels(self) -> None:
        ask_file(
            self._window,
            "Use a labels file",
            _LABEL_FILES,
            lambda path: self._session.change_model_options(labels=path),
        )

    def choose_save_folder(self) -> None:
        title, session = "Folder for snapshots and recordings", self._session
        ask_folder(self._window, title, lambda path: session.change(save_folder=str(path)), str(session.saving.folder))

    def export(self, *, annotated: bool) -> None:
        feed = self._session.sources.feed
        title = f"Export {feed.marked}" if feed and feed.marked else "Export the whole video"
        start = self._reporting("export", partial(self._session.saving.start_export, annotated=annotated))
        if annotated:
            ask_new_file(self._window, title, "Video (*.mp4 *.mkv *.mov)", start, self._name("-annotated.mp4"))
        else:
            ask_new_file(self._window, title, "Video (*.mp4)", start, self._name("-cut.mp4"))

    def save_report(self) -> None:
        save = self._reporting("report", self._session.scans.save_report)
        ask_new_file(self._window, "Save the scan’s report", "Web page (*.html)", save, self._name("-report.html"))

    def load_regions(self) -> None:
        ask_file(self._window, "Load a set-up", _SETUP_FILES, self._reporting("regions", self._session.regions.load))

    def save_regions(self) -> None:
        save = self._reporting("regions", self._session.regions.save)
        ask_new_file(self._window, "Save the set-up", _SETUP_FILES, save, self._name("-regions.json"))

    def type_region(self) -> None:
        def add(text: str) -> None:
            is_line = len(re.findall(r"[0-9.]+", text.rpartition("=")[2])) <= 4
            region = parse_line(text, "line") if is_line else parse_zone(text, "zone")
            sides = {"sides": region.sides} if isinstance(region, Line) else {}
            self._session.regions.add(type(region), region.points, region.name if "=" in text else None, **sides)

        hint = "In pixels of the source: door:in/out=x1,y1,x2,y2 is a line with named sides. More points make a zone."
        TextQuestion(self._window, "Type a line or zone", hint, "Add", self._reporting("regions", add)).open()

    def toggle_events(self) -> None:
        write = self._session.saving.write_events_to
        if self._session.events.path:
            write(None)
        else:
            ask_new_file(self._window, "Write events", "Events (*.csv *.jsonl)", write, self._name("-events.csv"))

    def copy_picture(self) -> None:
        def copy(pixels: Pixels) -> None:
            QGuiApplication.clipboard().setImage(image_of(pixels))
            self._session.notifications.post("copy", "info", "The picture is on the clipboard.")

        settings = self._session.settings
        shown = self._session.shown
        if shown:
            self._bridge.fetch("copy", lambda: full_picture(shown, settings), copy)

    def copy_command(self) -> None:
        session, feed, loaded = self._session, self._session.sources.feed, self._session.model.loaded
        if feed and loaded:
            words = configs.run_command(session.tile)
            QGuiApplication.clipboard().setText(quoted(words))
            note = "" if feed.text in words else " Put the password in place of ***."
            session.notifications.post(
                "command", "info", f"The command is on the clipboard.{note}", f"  {quoted(words)}"
            )

    def open_config(self) -> None:
        ask_file(self._window, "Open a config file", _CONFIG_FILES, lambda path: self.take_dropped([str(path)]))

    def save_config(self) -> None:
        def save(path: Path) -> None:
            session.workers.start(configs.TOPIC, lambda: configs.save_config(session, path))

        session = self._session
        name = str(session.file.path) if session.file else "cameras.toml"
        ask_new_file(self._window, "Save as a config file", _CONFIG_FILES, save, name)

    def benchmark(self) -> None:
        if self._benchmark and self._benchmark.isVisible():
            self._benchmark.raise_()
            self._benchmark.activateWindow()
        else:
            module = "yoloscope.gui.dialogs.benchmark.dialog"
            self._bridge.fetch("benchmark", lambda: importlib.import_module(module), self._show_benchmark)

    def _show_benchmark(self, module: Any) -> None:
        session, feed, loaded = self._session, self._session.sources.feed, self._session.model.loaded
        is_open = self._benchmark and self._benchmark.isVisible()
        if self._window.isFullScreen() or not self._window.isVisible() or is_open:
            return
        # A camera has one owner, and that is the window.
        source = feed.text if feed and not is_live(feed.text) else None
        request = loaded.request if loaded else session.request
        dialog = module.BenchmarkDialog(
            self._window,
            loaded.name if loaded else request.name,
            request.options,
            source,
            session.settings.download_mirror,
            session.player.aspect if session.player else None,
        )
        if self._benchmark:
            dialog.take_over(self._benchmark)
            self._benchmark.deleteLater()
        dialog.model_wanted.connect(lambda: self._pick("Add a model to the benchmark", self._add_to_benchmark))
        dialog.chosen.connect(session.choose_model)
        dialog.running.connect(session.suspend)
        dialog.finished.connect(lambda _: session.suspend(False))
        dialog.show()
        self._benchmark = dialog

    def _add_to_benchmark(self, name: str) -> None:
        if self._benchmark:
            self._benchmark.form.add_model(name, ticked=True)

    def _pick(self, title: str, chosen: Callable[[str], object]) -> None:
        if title not in self._pickers:
            self._pickers[title] = ModelPicker(self._window, self._session, self._bridge, title, chosen)
        self._pickers[title].open()

    def _near(self) -> str:
        return next((str(Path(text).parent) for text in self._session.settings.recent_sources if not is_live(text)), "")

    def _name(self, ending: str) -> str:
        shown = self._session.shown
        return (file_stem(shown) if shown else "yoloscope") + ending

    def _reporting(self, topic: str, act: Callable[[Any], object]) -> Callable[[Any], None]:
        def guarded(answer: Any) -> None:
            with self._session.workers.reporting(topic):
                act(answer)

        return guarded
