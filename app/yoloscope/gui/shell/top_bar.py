"""The bar above the picture: source, model and device, and the ways to keep what is seen."""

import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QFrame, QMenu

from yoloscope.catalog.titles import model_titles
from yoloscope.gui.shell.hardware import Hardware
from yoloscope.gui.state import source_slot
from yoloscope.gui.state.session import Session
from yoloscope.gui.widgets.controls import GlyphButton
from yoloscope.gui.widgets.dropdown import Dropdown, add_choice, add_heading
from yoloscope.gui.widgets.layout import row
from yoloscope.gui.widgets.theme import px
from yoloscope.option_parsers import clock_text
from yoloscope.sources.camera.discovery import CameraInfo
from yoloscope.sources.opening import DEMO

_TITLES_FROM_PX = 1100


class TopBar(QFrame):
    def __init__(self, session: Session, actions: Mapping[str, QAction], hardware: Hardware) -> None:
        super().__init__()
        self.setObjectName("bar")
        self.setProperty("edge", "top")
        self.setMinimumWidth(px(640))  # The titles give way as it narrows, so they must not set its minimum.
        self._session, self._actions, self._hardware = session, actions, hardware
        self.source = Dropdown("Source", "video", self._fill_sources)
        self.source.menu().aboutToShow.connect(lambda: hardware.look_for_cameras(self.source.refill))
        self.model = Dropdown("Model", "model")
        self.model.clicked.connect(actions["models"].trigger)
        self.device = Dropdown("Device", "device", self._fill_devices)
        self.compare_model = Dropdown("Compared with", "compare", self._fill_compare_models)
        self.comparisons = QMenu(self)
        self.record = GlyphButton.of("record", "Record", actions["record"])
        self._compare = GlyphButton.of("compare", "Compare", actions["compare"])
        self._titled = [
            self._compare,
            GlyphButton.of("snapshot", "Snapshot", actions["snapshot"]),
            GlyphButton.of("benchmark", "Benchmark", actions["benchmark"]),
        ]
        panel = GlyphButton.of("panel", "Side panel", actions["panel"])
        choices = (self.source, self.model, self.device, self.compare_model)
        self.setLayout(
            row(*choices, None, self._compare, self.record, *self._titled[1:], panel, gap=6, margins=(10, 7))
        )

    def refresh(self) -> None:
        session = self._session
        feed, loaded, compare_model = session.sources.feed, session.model.loaded, session.compare_model.loaded
        if session.review.path:
            self.source.show_value(session.review.title, "pictures")
        else:
            self.source.show_value(session.tile.title or "Choose a source", feed.player.source.kind if feed else None)
        titles = model_titles(each.name for each in (loaded, compare_model) if each)
        idle = "Loading…" if session.model.loading else "Choose a model"
        self.model.show_value(titles[loaded.name] if loaded else idle)
        self.device.show_value(loaded.place if loaded else session.request.options.device)
        self.compare_model.setVisible(compare_model is not None)
        if compare_model:
            self.compare_model.show_value(f"{titles[compare_model.name]} · {compare_model.place}")
        since = session.saving.recording_since
        if since is None:
            self.record.set_face("record", "Record")
        else:
            self.record.set_face("stop", f"Stop {clock_text(time.monotonic() - since)}", "danger")
        is_roomy = self.width() >= px(_TITLES_FROM_PX + 220 * (compare_model is not None))
        self.record.set_titled(is_roomy or since is not None)
        for each in self._titled:
            each.set_titled(is_roomy)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh()

    def offer_sources(self) -> None:
        self.source.menu().popup(self.source.mapToGlobal(self.source.rect().bottomLeft()))

    def fill_recent(self, menu: QMenu) -> None:
        for text in self._session.settings.recent_sources:
            add_choice(menu, source_slot.title_of(text), partial(self._session.sources.open, text))

    def _fill_sources(self, menu: QMenu) -> None:
        sources = self._session.sources
        add_heading(menu, "Cameras" if self._hardware.cameras else "No camera found")
        for camera in self._hardware.cameras:
            self._add_camera(menu, camera)
        menu.addSeparator()
        menu.addActions([self._actions[name] for name in ("open", "open folder", "open stream")])
        add_choice(
            menu, "Demo clip", partial(sources.open, DEMO), current=bool(sources.feed and sources.feed.text == DEMO)
        )
        menu.addSeparator()
        menu.addActions([self._actions[name] for name in ("add source", "open config", "open dataset")])
        if self._session.settings.recent_sources:
            add_heading(menu, "Recent")
            self.fill_recent(menu)

    def _add_camera(self, menu: QMenu, camera: CameraInfo) -> None:
        sources, feed = self._session.sources, self._session.sources.feed
        mode = feed.player.source.description if feed and feed.text in (camera.source, camera.path) else ""
        title = f"{camera.name} · {mode}" if mode else camera.name
        add_choice(menu, title, partial(sources.open, camera.source), current=bool(mode))
        if camera.modes and mode:
            modes = menu.addMenu("Camera mode")
            best_first = sorted(camera.modes, key=lambda each: (-each.width, -each.height, -each.fps))
            for option in dict.fromkeys(each.option for each in best_first):
                add_choice(modes, option, partial(sources.open, camera.source, option), current=option in mode.split())

    def _fill_devices(self, menu: QMenu) -> None:
        session = self._session
        self._hardware.fill_devices(menu, session.model.loaded, session.request.options, session.change_model_options)
        menu.addAction(self._actions["make faster"])

    def offer_comparisons(self) -> None:
        session, menu = self._session, self.comparisons
        loaded = session.model.loaded
        menu.clear()
        add_heading(menu, "Compare with")
        titles = model_titles(session.settings.recent_models)
        for name in [name for name in titles if not loaded or name != loaded.name][:4]:
            add_choice(menu, titles[name], partial(session.compare_with, name))
        menu.addAction(self._actions["compare model"])
        menu.addSeparator()
        for device in self._hardware.devices:
            for precision in self._hardware.precisions(device, loaded):
                if not loaded or (loaded.model.device, loaded.model.precision) != (device, precision):
                    change = partial(self._change_compare_model, device=device, precision=precision)
                    add_choice(menu, f"The same model on {device} {precision}", change)
        menu.popup(self._compare.mapToGlobal(self._compare.rect().bottomLeft()))

    def _fill_compare_models(self, menu: QMenu) -> None:
        compare_model = self._session.compare_model.loaded
        if compare_model:
            menu.addAction(self._actions["compare model"])
            self._hardware.fill_devices(menu, compare_model, compare_model.request.options, self._change_compare_model)
            menu.addSeparator()
        add_choice(menu, "Stop comparing", self._session.compare_model.unload)

    def _change_compare_model(self, **changes: Any) -> None:
        compare_model = self._session.compare_model.loaded
        request = compare_model.request if compare_model else self._session.request
        self._session.compare_model.load(replace(request, options=replace(request.options, **changes)))
