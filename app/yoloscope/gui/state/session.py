"""The one object that the window is a view of."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from yoloscope.config import MAX_LIVE_SOURCES, Config
from yoloscope.config_file import ConfigFile
from yoloscope.errors import InputError, YoloscopeError
from yoloscope.gui.state import review
from yoloscope.gui.state.feed import Feed
from yoloscope.gui.state.model_slot import (
    LoadedModel,
    ModelRequest,
    ModelSlot,
    SlotHooks,
    last_request,
    remember_model,
    request_for,
)
from yoloscope.gui.state.notifications import Notifications, Offer
from yoloscope.gui.state.outputs import EVENTS_TOPIC, EventsFile
from yoloscope.gui.state.presenter import Presenter, RenderedFrame
from yoloscope.gui.state.problems import Problems
from yoloscope.gui.state.region_edits import RegionEdits
from yoloscope.gui.state.review import DatasetReview
from yoloscope.gui.state.saving import Saving
from yoloscope.gui.state.scans import Scans
from yoloscope.gui.state.settings import Settings, SettingsStore, resolved
from yoloscope.gui.state.source_slot import SourceSlot
from yoloscope.gui.state.speed_up import SpeedUp
from yoloscope.gui.state.tile import Tile, TileServices, warm_up
from yoloscope.gui.state.workers import Workers
from yoloscope.model.letterbox import widened
from yoloscope.model.model import Model
from yoloscope.model.options import Job, ModelOptions
from yoloscope.pipeline.supervisor import Supervisor
from yoloscope.sources.opening import DEMO
from yoloscope.sources.player import Player
from yoloscope.sources.redaction import redact
from yoloscope.system.folders import settings_folder


class Session:
    """Holds the tiles, the models and the settings.

    No method but `close` waits for anything slow. Failures become messages on the `notifications`.

    `wake` is called, on any thread, when a tile has a new picture or `revision` has moved on. What concerns one source,
    such as `sources`, `regions` and `shown`, is the selected tile's.
    """

    def __init__(self) -> None:
        self.wake: Callable[[], None] = lambda: None
        self.revision = 0
        self.always_loop = False
        self.shared = Config()
        """What the command line or a config file gave every tile."""
        self.file: ConfigFile | None = None
        self.notifications = Notifications(self._changed)
        self.workers = Workers(self.notifications)
        self.events = EventsFile(self.notifications)
        self.suspended = False
        self._store = SettingsStore(settings_folder() / "settings.json", self.notifications.notify)
        self._supervisor = Supervisor()
        self._configuring = threading.RLock()
        self._problems = Problems(self.notifications, lambda tile, changes: self.change(tile=tile, **changes))
        self._hooks = SlotHooks(
            self._reconfigure, lambda: self.settings.download_mirror, self._warm_up, self._swapped, self._has_counts
        )
        self.shared_model = ModelSlot("model", self.workers, self.notifications, self._hooks)
        self.compare_model = ModelSlot("second model", self.workers, self.notifications, self._hooks)
        self.review = DatasetReview(self.workers, self.notifications, self._review_changed)
        self._services = TileServices(
            self._store,
            self.workers,
            self.notifications,
            self._supervisor,
            self.events,
            changed=self._changed,
            pictured=lambda: self.wake(),
            tiles_in_view=lambda: sum(tile.presenter.is_visible and bool(tile.sources.feed) for tile in self.tiles),
            compile=self._compile,
            asked=self.review.close,
            begun=self._begun,
            reconfigure=self._reconfigure,
        )
        self.tile = Tile(self._services, self.shared_model)
        """The selected one."""
        self.tiles: tuple[Tile, ...] = (self.tile,)
        self.speed_up = SpeedUp(self.workers, self.notifications, self._changed, self._choose_for)
        self.saving = Saving(lambda: self.tile, lambda: self.tiles, self._services)
        self.scans = Scans(lambda: self.tile, lambda: self.tiles, lambda: self.suspended, self._services)

    @property
    def settings(self) -> Settings:
        return self.tile.settings

    @property
    def shared_settings(self) -> Settings:
        return self._store.current

    @property
    def model(self) -> ModelSlot:
        return self.tile.model

    @property
    def sources(self) -> SourceSlot:
        return self.tile.sources

    @property
    def regions(self) -> RegionEdits:
        return self.tile.regions

    @property
    def presenter(self) -> Presenter:
        return self.tile.presenter

    @property
    def shown(self) -> RenderedFrame | None:
        return self.presenter.shown

    @property
    def player(self) -> Player | None:
        feed = self.sources.feed
        return feed.player if feed else None

    @property
    def request(self) -> ModelRequest:
        """The model that is wanted: the one on its way, else the one that runs, else the one that failed."""
        current = self.model.loading or self.model.loaded
        if current:
            return current.request
        return self.model.tried or last_request(self._store.current)

    def selection(self) -> tuple[tuple[Tile, ...], Tile]:
        """The tiles and the selected one, as they belong together while another thread opens a config file."""
        with self._configuring:
            return self.tiles, self.tile

    def new_tile(self, base: Config | None = None, model: ModelSlot | None = None) -> Tile:
        """Make a tile that is not yet in the grid."""
        return Tile(self._services, model or self.shared_model, base or self.shared.without_geometry())

    def new_model_slot(self, topic: str) -> ModelSlot:
        return ModelSlot(topic, self.workers, self.notifications, self._hooks)

    def add_tile(self) -> None:
        """Add an empty tile and select it, so that the next source opens in it."""
        if len(self.tiles) >= MAX_LIVE_SOURCES:
            raise InputError(f"The grid holds at most {MAX_LIVE_SOURCES} sources.", "Remove one first.")
        tile = self.new_tile()
        self.set_tiles((*self.tiles, tile), tile)

    def remove_tile(self) -> None:
        kept = tuple(tile for tile in self.tiles if tile is not self.tile)
        if kept:
            self.set_tiles(kept, kept[min(self.tiles.index(self.tile), len(kept) - 1)])

    def select(self, tile: Tile) -> None:
        if tile is not self.tile:
            self.set_tiles(self.tiles, tile)

    def set_tiles(self, tiles: Sequence[Tile], selected: Tile) -> None:
        with self._configuring:
            gone, self.tiles, self.tile = set(self.tiles) - set(tiles), tuple(tiles), selected
        for tile in gone:
            tile.close()
        for slot in {tile.model for tile in gone} - {self.shared_model, *(tile.model for tile in tiles)}:
            slot.close()
        self._reconfigure()

    def change(self, *, lasting: bool = True, tile: Tile | None = None, **changes: Any) -> None:
        """Change fields of the settings: a tile's own, or else everyone's. What is not `lasting` is for this run."""
        tile = tile or self.tile
        tile.own = tile.own | {key: value for key, value in changes.items() if key in tile.own}
        self._store.change(lasting=lasting, **{key: value for key, value in changes.items() if key not in tile.own})
        player = self.player
        if player:
            player.loop = changes.get("loop", player.loop)
        self._reconfigure()

    def change_shared(self, **changes: Any) -> None:
        """For this run, and for every tile that has no value of its own."""
        self._store.change(lasting=False, **changes)
        self._reconfigure()

    def choose_model(self, name: str | None, options: ModelOptions | None = None) -> None:
        """Load another model. Without options, only the device and the precision carry over from the old one."""
        if options:
            self.model.load(ModelRequest(name, options, frozenset({"device", "precision", "input_size"})))
        else:
            self.model.load(replace(self._request_for(name), chosen=self.request.chosen))

    def compare_with(self, name: str) -> None:
        self.compare_model.load(self._request_for(name))

    def change_model_options(self, **changes: Any) -> None:
        request = self.request
        self.model.load(ModelRequest(request.name, replace(request.options, **changes), request.chosen.union(changes)))

    def open_dataset(self, path: Path) -> None:
        """Open a data set, unless blur is on.

        Its view and its report show the pictures as they are, which blur forbids.
        """

        def unblur() -> None:
            self.change(blur=())
            self.review.open(path)

        if self.settings.blur:
            text = "The data set is not opened: blur is on, and its pictures would be shown sharp."
            self.notifications.post(review.TOPIC, "error", text, offer=Offer("Turn blur off", unblur))
        else:
            self.review.open(path)

    def set_playing(self, playing: bool) -> None:
        player = self.player
        if player:
            player.set_playing(playing)
            if not playing:
                self.presenter.rest()

    def step(self, frames: int) -> None:
        """Move by whole frames. While it plays, the first step only pauses."""
        player = self.player
        if player and not player.playing:
            player.step(frames)
        else:
            self.set_playing(False)

    def reset_counts(self) -> None:
        feed = self.sources.feed
        if feed:
            feed.pipeline.reset_counts()
            feed.player.rerun()

    def suspend(self, suspended: bool) -> None:
        """Stop reading and inferring, as while a benchmark runs. An open data set does the same."""
        self.suspended = suspended
        for feed in filter(None, (tile.sources.feed for tile in self.tiles)):
            feed.player.suspend(suspended or self.review.path is not None)

    def tidy(self) -> None:
        """Save the settings, show the cameras' problems and retire old messages. Call it about once a second."""
        with self._configuring:
            self._problems.check(self.tiles, self.tile, self.compare_model.loaded)
        self.notifications.expire(time.monotonic())
        if self._store.unsaved:
            self.workers.start("settings", self._store.save)

    def close(self, timeout_seconds: float = 30) -> bool:
        """Finish every file, and stop every thread. False if one is stuck in a driver, a compiler or the network."""
        self.wake = lambda: None
        self.review.close()
        slots = {self.shared_model, self.compare_model, *(tile.model for tile in self.tiles)}
        for slot in slots:
            slot.close()
        for tile in self.tiles:
            tile.close()
        self.saving.cancel_export()
        self.scans.stop()
        self.speed_up.cancel()
        has_stopped = self._supervisor.close(timeout_seconds)
        with self.workers.reporting(EVENTS_TOPIC):
            self.events.close_all()
        self._store.save()
        has_stopped = has_stopped and all(slot.join(timeout_seconds) for slot in slots)
        return self.workers.join(timeout_seconds + 10 * bool(self.saving.export)) and has_stopped

    def _changed(self) -> None:
        self.revision += 1
        self.wake()

    def _request_for(self, name: str | None) -> ModelRequest:
        return request_for(name, self.request.options, self._store.current)

    def _choose_for(self, tile: Tile, name: str, options: ModelOptions) -> None:
        chosen = frozenset({"precision", "input_size"})
        (tile if tile in self.tiles else self.tile).model.load(ModelRequest(name, options, chosen))

    def _review_changed(self) -> None:
        self.suspend(self.suspended)
        self._reconfigure()

    def _job(self, slot: ModelSlot) -> Job:
        return "throughput" if sum(tile.model is slot and bool(tile.title) for tile in self.tiles) > 1 else "latency"

    def _reconfigure(self) -> None:
        with self._configuring:
            for tile in self.tiles:
                loaded = tile.model.loaded
                if loaded:
                    loaded.detector.shared = self._job(tile.model) == "throughput"
                tile.watch_for_nothing(len(self.tiles) == 1)
                tile.reconfigure(self.compare_model if tile is self.tile else None)
            self._problems.check(self.tiles, self.tile, self.compare_model.loaded)
            self.review.follow(self.model.loaded, self.shared)
            self.scans.follow()
        self._changed()

    def _compile(self, tile: Tile, feed: Feed) -> None:
        size = feed.player.size
        for slot in (tile.model, self.compare_model):
            loaded = slot.loaded
            if loaded and size:
                with suppress(YoloscopeError):  # The first frame meets it again, and reports it.
                    loaded.model.network(widened(size, feed.player.widening(size)), self._job(slot))

    def _begun(self, feed: Feed) -> None:
        if feed.player.kind != "camera" and feed.text != DEMO and redact(feed.text) == feed.text:
            self._store.add_recent("recent_sources", feed.text)
        feed.player.loop = feed.player.loop or self.always_loop
        self.suspend(self.suspended)
        self._reconfigure()

    def _warm_up(self, slot: ModelSlot, model: Model, superseded: threading.Event) -> None:
        def tiles() -> list[Tile]:
            return [self.tile] if slot is self.compare_model else [tile for tile in self.tiles if tile.model is slot]

        warm_up(model, tiles, lambda: self._job(slot), superseded)

    def _swapped(self, slot: ModelSlot) -> None:
        loaded = slot.loaded
        if loaded and slot is not self.compare_model:
            self._name_classes(slot, loaded)
            if slot is self.shared_model:
                remember_model(self._store, loaded)
        self._reconfigure()

    def _has_counts(self, slot: ModelSlot) -> bool:
        return any(tile.regions.has_counts for tile in self.tiles if tile.model is slot)

    def _name_classes(self, slot: ModelSlot, loaded: LoadedModel) -> None:
        """Replace class numbers with names, which mean the same to the next model."""
        labels = loaded.model.labels
        for key in ("classes", "blur"):
            words = getattr(self._store.current, key)
            if slot is self.shared_model and words:
                changes: dict[str, Any] = {key: resolved(words, labels)}
                self._store.change(lasting=False, **changes)
            for tile in self.tiles:
                words = getattr(tile.settings, key)
                names = resolved(words, labels) if words else words
                if tile.model is slot and names != words:
                    tile.own = tile.own | {key: names}
