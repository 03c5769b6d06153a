"""The one object that the window is a view of."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from yoloscope.analytics.setup import Setup
from yoloscope.errors import Cancelled, InputError
from yoloscope.gui.state import source_slot
from yoloscope.gui.state.inference import FLOOR, Inference
from yoloscope.gui.state.model_slot import Hooks, Loaded, ModelSlot, Request
from yoloscope.gui.state.nothing_found import NothingFound
from yoloscope.gui.state.notifications import Board
from yoloscope.gui.state.presenter import Presenter, Shown
from yoloscope.gui.state.region_edits import RegionEdits
from yoloscope.gui.state.remembered import recall
from yoloscope.gui.state.saving import Saving
from yoloscope.gui.state.settings import Settings, SettingsStore, ids_of
from yoloscope.gui.state.source_slot import Feed, SourceSlot
from yoloscope.gui.state.viewport import Viewport
from yoloscope.gui.state.workers import Crew
from yoloscope.model.model import Model
from yoloscope.model.options import ModelOptions, format_input_size, parse_input_size
from yoloscope.pipeline.finishing import check_trackable
from yoloscope.sources.opening import DEMO
from yoloscope.sources.player import Player
from yoloscope.sources.redaction import redact
from yoloscope.system.folders import settings_folder

_SOURCE_PATIENCE_SECONDS = 3.0
_GENERAL_OPTIONS = ("device", "precision", "input_size")


class Session:
    """No method but `close` waits for anything slow. Failures become messages on the `board`.

    `wake` is called, on any thread, when there is a new `shown` or `revision` has moved on.
    """

    def __init__(self) -> None:
        self.wake: Callable[[], None] = lambda: None
        self.revision = 0
        self.always_loop = False
        self.on_first_feed: Callable[[Feed], None] | None = None
        self.on_first_model: Callable[[Loaded], None] | None = None
        self.board = Board(self._changed)
        self.crew = Crew(self.board)
        self._store = SettingsStore(settings_folder() / "settings.json", self.board.notify)
        self._suspended = False
        self._chosen_options: frozenset[str] = frozenset()
        """Those that were set in the window. The others may have come from the command line, and are not saved."""
        self._waiting_turn = threading.Lock()
        self.presenter = Presenter(self._store, self.crew, self.board, lambda: self.wake())
        self.presenter.watch = NothingFound(self._store, self.crew, self.board).watch
        self.sources = SourceSlot(self.crew, self.board, self._changed, self._prepare, self._begin)
        hooks = Hooks(self._loading_changed, lambda: self.settings.download_mirror, self._warm_up, self._swapped)
        self.model = ModelSlot("model", self.crew, self.board, hooks)
        self.rival = ModelSlot("second model", self.crew, self.board, hooks)
        self._inference = Inference(
            (self.model, self.rival), self._store, self.presenter, self.crew, lambda feed: feed is self.sources.feed
        )
        self.regions = RegionEdits(self.sources, self.crew, self.board, self._restyled)
        self.saving = Saving(self.presenter, self._store, self.crew, self.board, self._changed)

    @property
    def settings(self) -> Settings:
        return self._store.current

    @property
    def shown(self) -> Shown | None:
        return self.presenter.shown

    @property
    def player(self) -> Player | None:
        feed = self.sources.feed
        return feed.player if feed else None

    @property
    def request(self) -> Request:
        """The model that is wanted: the one on its way, else the one that runs, else the one that failed."""
        if current := self.model.loading or self.model.loaded:
            return current.request
        if tried := self.model.tried:
            return tried
        settings = self.settings
        labels = Path(settings.labels_file) if settings.labels_file else None
        size = parse_input_size(settings.input_size)
        return Request(settings.model, ModelOptions(settings.device, settings.precision, size, labels))

    def change(self, *, lasting: bool = True, **changes: Any) -> None:
        """Change fields of the settings. What is not `lasting` holds for this run only."""
        before = self.settings.conf
        self._store.change(lasting=lasting, **changes)
        if "blur" in changes:
            self._check_blur()
        if player := self.player:
            player.loop = changes.get("loop", player.loop)
            if self.settings.conf < min(before, FLOOR):
                player.rerun()
        self._restyled()

    def choose_model(self, name: str | None, options: ModelOptions | None = None) -> None:
        """Without options it keeps the device and input size. Labels and overrides belonged to the old model."""
        if options:
            self._chosen_options = frozenset(_GENERAL_OPTIONS)
        self.model.load(Request(name, options or general(self.request.options)))

    def change_model_options(self, **changes: Any) -> None:
        request = self.request
        self._chosen_options |= frozenset(changes)
        self.model.load(replace(request, options=replace(request.options, **changes)))

    def set_playing(self, playing: bool) -> None:
        if player := self.player:
            player.set_playing(playing)
            if not playing:
                self.presenter.rest()

    def step(self, frames: int) -> None:
        """While it plays, the first step only pauses."""
        if (player := self.player) and not player.playing:
            player.step(frames)
        else:
            self.set_playing(False)

    def set_viewport(self, viewport: Viewport) -> None:
        if viewport != self.presenter.viewport:
            self.presenter.viewport = viewport
            self.presenter.redraw()

    def reset_counts(self) -> None:
        self.presenter.do("drawing", self.presenter.counting.reset)

    def suspend(self, suspended: bool) -> None:
        """Stop reading and inferring, as while a benchmark runs."""
        self._suspended = suspended
        if player := self.player:
            player.suspend(suspended)

    @property
    def suspended(self) -> bool:
        return self._suspended

    def tidy(self) -> None:
        """Call it about once a second: it saves the settings and retires old messages."""
        self.board.expire(time.monotonic())
        if self._store.unsaved:
            self.crew.start("settings", self._store.save)

    def close(self, timeout_seconds: float = 30) -> bool:
        """Finish every file, and stop every thread. False if one is stuck in a driver, a compiler or the network."""
        self.wake = lambda: None
        for part in (self.sources, self.model, self.rival, self._inference):
            part.close()
        self.saving.cancel_export()
        self.presenter.close()
        self._store.save()
        return self.crew.join(timeout_seconds + 10 * bool(self.saving.export))

    def _changed(self) -> None:
        self.revision += 1
        self.wake()

    def _loading_changed(self) -> None:
        """A video waits for the first model, so that its opening seconds are seen and counted too."""
        with self._waiting_turn:
            if player := self.player:
                player.wait(self.model.loaded is None and self.model.loading is not None)
        self._changed()

    def _restyled(self) -> None:
        self._check_tracking()
        self.presenter.redraw()
        self._changed()

    def _check_tracking(self) -> None:
        try:
            if (loaded := self.model.loaded) and (self.settings.track or self.regions.all):
                check_trackable(loaded.model)
        except InputError as error:
            if all(message.topic != "tracking" for message in self.board.messages):
                self.board.post("tracking", "warning", error.cause, error.remedy)
        else:
            self.board.dismiss("tracking")

    def _check_blur(self) -> None:
        """Blur goes by name, and another model may call a person a pedestrian."""
        self.board.dismiss("blur")
        for loaded in filter(None, (self.rival.loaded, self.model.loaded)):
            if unknown := [name for name in self.settings.blur if not ids_of([name], loaded.model.labels)]:
                text = f"Not blurred: {', '.join(unknown)}. {loaded.title} has no such class."
                self.board.post("blur", "warning", text, "Choose what to blur in the class list.")

    def _prepare(self, feed: Feed) -> None:
        source = feed.player.source
        feed.player.loop = self.settings.loop or self.always_loop or feed.text == DEMO
        if source.size is None or source.kind == "pictures":
            return
        remembered = recall(source.name, source.size, self.board.notify, feed.text)
        feed.setup = remembered or Setup(source.size, (), self.settings.anchor_point)
        for slot in (self.model, self.rival):
            if loaded := slot.loaded:
                try:
                    loaded.model.network(source.size)
                except Exception as error:
                    slot.give_up(loaded, error)

    def _begin(self, feed: Feed) -> None:
        first, self.on_first_feed = self.on_first_feed, None
        if first:
            with self.crew.reporting("regions"):
                first(feed)
        if feed.player.source.kind != "camera" and feed.text != DEMO and redact(feed.text) == feed.text:
            self._store.add_recent("recent_sources", feed.text)
        if self.presenter.viewport.zoom > 1:  # At the start, writing it back could undo the window's first resize.
            self.presenter.viewport = replace(self.presenter.viewport, zoom=1.0)
        feed.player.suspend(self._suspended)
        self._loading_changed()
        self._check_tracking()
        self.crew.start("player", lambda: self._play(feed))

    def _play(self, feed: Feed) -> None:
        while True:
            try:
                return feed.player.play(partial(self._inference.offer, feed), partial(self._inference.finish, feed))
            except Exception as error:  # The player has paused, and can still seek or rerun its frame.
                if feed is self.sources.feed:
                    self.board.report(source_slot.TOPIC, error)

    def _warm_up(self, model: Model, superseded: threading.Event) -> None:
        """Compiling for the source's shape before the swap keeps the old model running meanwhile."""
        deadline = time.monotonic() + _SOURCE_PATIENCE_SECONDS
        while (player := self.player) is None or (frame := player.frame) is None:
            if time.monotonic() > deadline or not (player or self.sources.opening):
                model.network(model.spec.size)
                return
            if superseded.wait(0.01):
                raise Cancelled
        model.predict(frame, FLOOR)

    def _swapped(self, slot: ModelSlot) -> None:
        if slot is self.model and (loaded := slot.loaded):
            first, self.on_first_model = self.on_first_model, None
            if first:
                with self.crew.reporting("classes"):
                    first(loaded)
            self._remember_model(loaded)
        self._check_blur()
        if player := self.player:
            player.rerun()
        self._check_tracking()
        self._loading_changed()

    def _remember_model(self, loaded: Loaded) -> None:
        name, options = loaded.request.name, loaded.request.options
        labels_file = str(options.labels.absolute()) if options.labels else None
        self._store.change(model=name, labels_file=labels_file)
        self._store.add_recent("recent_models", loaded.name)
        values = options.device, options.precision, format_input_size(options.input_size)
        for option, value in zip(_GENERAL_OPTIONS, values, strict=True):
            self._store.change(lasting=option in self._chosen_options, **{option: value})


def general(options: ModelOptions) -> ModelOptions:
    """The options that suit any model."""
    return ModelOptions(options.device, options.precision, options.input_size)
