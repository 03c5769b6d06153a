"""One place in the window's grid: a source, its pipeline, its picture, and its lines and zones."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from yoloscope.analytics.setup import Setup
from yoloscope.config import Config
from yoloscope.errors import Cancelled, InputError
from yoloscope.gui.state.feed import Feed
from yoloscope.gui.state.model_slot import LoadedModel, ModelSlot
from yoloscope.gui.state.notifications import Notifications
from yoloscope.gui.state.outputs import EventsFile, RecordingSink
from yoloscope.gui.state.pane import Pane, unseen
from yoloscope.gui.state.presenter import Presenter
from yoloscope.gui.state.preview import Comparison, NothingFound, Preview
from yoloscope.gui.state.region_edits import RegionEdits, recall
from yoloscope.gui.state.replay import PLAYBACK_FLOOR
from yoloscope.gui.state.settings import Settings, SettingsStore
from yoloscope.gui.state.source_slot import SourceSlot
from yoloscope.gui.state.workers import Workers
from yoloscope.model.model import Model
from yoloscope.model.options import Job
from yoloscope.option_parsers import Box
from yoloscope.pipeline.health import Problem
from yoloscope.pipeline.supervisor import Supervisor
from yoloscope.regions import Line, Point
from yoloscope.results import Frame
from yoloscope.sinks.sink import Sink, Update
from yoloscope.sources.opening import DEMO

_LEAST_CROP_PX = 16
_DEMO_LINE = Line("gate", ((480, 34), (480, 526)), ("in", "out"))
"""The demo clip opens with it, until it is moved or deleted."""
_SOURCE_PATIENCE_SECONDS = 3.0


@dataclass(frozen=True)
class TileServices:
    """What the tiles of a session share."""

    store: SettingsStore
    workers: Workers
    notifications: Notifications
    supervisor: Supervisor
    events: EventsFile
    changed: Callable[[], None]
    pictured: Callable[[], None]
    tiles_in_view: Callable[[], int]
    compile: Callable[["Tile", Feed], None]
    """Prepares the tile's models for a source, before it is shown."""
    asked: Callable[[], None]
    """A source is about to be opened."""
    begun: Callable[[Feed], None]
    reconfigure: Callable[[], None]


def _untracked(config: Config) -> Config:
    """Drop all that needs tracking. Ignored areas do not, but they do need the anchor point."""
    config = config.with_drawn_as_options()
    anchor_point = config.anchor_point if config.ignore else None
    return config.but(track=False, line=(), zone=(), ground=None, regions=None, anchor_point=anchor_point)


class Tile:
    def __init__(self, services: TileServices, model: ModelSlot, base: Config | None = None) -> None:
        self.model = model
        self.base = base or Config()
        """As the command line or a config file gave it. Its regions are for the first source that opens."""
        self.own: dict[str, Any] = {}
        """The settings in which it differs from the other tiles."""
        self.recalls_regions = True
        self.new_event_sinks: Callable[[], list[Sink]] = list
        """Makes the sinks of the `events` file that a config file names for it."""
        self.recording: RecordingSink | None = None
        self._services = services
        self._preview: Preview | None = None
        self._given_setup: Setup | None = None
        workers, notifications = services.workers, services.notifications
        self.presenter = Presenter(lambda: self.settings, workers, services.pictured, services.tiles_in_view)
        self.sources = SourceSlot(
            workers,
            notifications,
            services.supervisor,
            services.changed,
            lambda: self.base,
            services.asked,
            self._prepare,
            self._begin,
        )
        self.regions = RegionEdits(self.sources, workers, notifications, services.reconfigure)

    @property
    def settings(self) -> Settings:
        shared = self._services.store.current
        return replace(shared, **self.own) if self.own else shared

    @property
    def title(self) -> str:
        feed = self.sources.feed
        return feed.title if feed else self.base.name or self.sources.opening or ""

    @property
    def recording_since(self) -> float | None:
        return self.recording.started_at if self.recording else None

    @property
    def crop(self) -> Box | None:
        """The part that is inferred. A classifier always sees the whole."""
        loaded, feed = self.model.loaded, self.sources.feed
        if loaded and loaded.model.task == "classify":
            return None
        size = feed.player.size if feed else None
        return self.base.scaled_to(size).crop if size and self.base.crop else self.base.crop

    @property
    def _setup(self) -> Setup | None:
        """None where nothing can be counted: in still pictures, or with a classifier."""
        feed, loaded = self.sources.feed, self.model.loaded
        return feed.setup if feed and not (loaded and loaded.model.task == "classify") else None

    def set_crop(self, corners: Sequence[Point]) -> None:
        """Crop to two opposite corners. Without any, the whole picture is inferred."""
        if corners and min(abs(a - b) for a, b in zip(*corners, strict=True)) < _LEAST_CROP_PX:
            raise InputError("That crop is too narrow to hold an object.", "Drag from one corner to the opposite one.")
        xs, ys = (sorted(round(corner[axis]) for corner in corners) for axis in (0, 1))
        crop = (xs[0], ys[0], xs[1], ys[1]) if corners else None
        before, in_source_pixels = self.base, self.base.in_source_pixels | {"crop"}
        self.regions.note_undo(lambda: self._apply_crop(before.crop, before.in_source_pixels))
        self._apply_crop(crop, in_source_pixels)

    def _apply_crop(self, crop: Box | None, in_source_pixels: frozenset[str]) -> None:
        self.base = self.base.but(crop=crop, in_source_pixels=in_source_pixels)
        self._services.notifications.dismiss("regions")
        self._services.reconfigure()

    def config(self) -> Config:
        """What it is doing, as `run` would be told."""
        feed, config = self.sources.feed, self.base.but(**self.settings.options(), **self.model.options())
        if feed is None:
            return config.but(source=self.sources.wanted or "")
        config = config.but(source=feed.text, camera_mode=feed.camera_mode if feed.player.kind == "camera" else None)
        setup = self._setup
        if setup is None:
            return _untracked(config)
        drawn = None if setup == self._given_setup else setup
        return config.but(track=config.track and not self.regions.need_tracking, drawn=drawn)

    def runnable(self, loaded: LoadedModel) -> Config:
        """Give `config` with only the classes that this model has. `Pane` hides a picture whose blur that weakens."""
        config, settings, labels = self.config(), self.settings, loaded.model.labels
        classes = None if settings.classes is None else tuple(settings.ids(settings.classes, labels))
        blur = tuple(settings.ids(settings.blur, labels)) or None
        return config.but(classes=classes, blur=blur, merge=settings.merges_for(labels), drawn=self._setup)

    def reconfigure(self, compare: ModelSlot | None) -> None:
        """Bring the pipeline up to date, and show the frame in hand again."""
        feed, preview, loaded = self.sources.feed, self._preview, self.model.loaded
        if feed is None or preview is None:
            return
        other = compare.loaded if compare and loaded else None
        untracked = other and _untracked(self.runnable(other)).but(skip_still=None)
        preview.comparison = Comparison(compare, other, untracked) if compare and other and untracked else None
        config = self.runnable(loaded) if loaded else feed.pipeline.config
        config = config.but(skip_still=None) if other else config  # Both sides show a latency for every frame.
        feed.player.every_frame = (bool(loaded) and config.counts) or self.recording_since is not None
        feed.pipeline.configure(config, loaded.detector if loaded else None)
        feed.player.rerun()
        # A video waits for the first model, so that its opening seconds are seen and counted too.
        feed.player.hold(loaded is None and self.model.loading is not None)
        self.presenter.redraw()

    def watch_for_nothing(self, wanted: bool) -> None:
        """Turn the "Nothing has been detected" note on or off. Among many cameras, one that sees nothing is no news."""
        preview = self._preview
        if preview and wanted != bool(preview.nothing_found):
            services = self._services
            preview.nothing_found = (
                NothingFound(lambda: self.settings, services.workers, services.notifications) if wanted else None
            )

    def close(self) -> None:
        self.sources.close()
        self.presenter.close()

    def _pane_of(self, frame: Frame, update: Update) -> Pane:
        pane = Pane(self.model.loaded, update.result) if update.result else unseen(frame, update.tallies)
        return pane.styled(self.settings)

    def _prepare(self, feed: Feed) -> None:
        source, notifications = feed.player.source, self._services.notifications
        feed.player.loop = self.settings.loop or feed.text == DEMO
        old = self.sources.feed
        if old and (old.folder or old.text) != (feed.folder or feed.text):
            self.base = self.base.without_geometry()
        elif old and not feed.folder and old.player.size != source.size:  # A crop is in the old camera mode's pixels.
            self.base = self.base.but(crop=None)
        if source.size is None or source.kind == "pictures":
            return
        base, kept = self.base, old and old.text == feed.text and old.setup
        self._given_setup = None
        feed.setup = recall(source.name, source.size, notifications.notify, feed.text) if self.recalls_regions else None
        shows_counting = feed.text == DEMO and not base.tracks
        feed.setup = feed.setup or Setup(source.size, (_DEMO_LINE,) * shows_counting, self.settings.anchor_point)
        try:
            if kept:  # The same camera in another mode.
                feed.setup = kept.for_size(source.size) if kept.shapes else feed.setup
            elif base.shapes or base.regions or not self.recalls_regions:
                feed.setup = self._given_setup = base.setup(source.size)
            elif base.anchor_point:
                feed.setup = replace(feed.setup, anchor_point=base.anchor_point)
        except InputError as error:
            notifications.report("regions", error)
            self._given_setup = None if kept else feed.setup  # So that saving does not drop what the file has.
        self._services.compile(self, feed)

    def _begin(self, feed: Feed, old: Feed | None) -> None:
        services = self._services
        self.regions.forget_undo()
        if self.presenter.viewport.zoom > 1:  # At the start, writing it back could undo the window's first resize.
            self.presenter.viewport = replace(self.presenter.viewport, zoom=1.0)
        self.recording = RecordingSink(feed, self._pane_of, services.notifications, services.reconfigure)

        def show(feed: Feed, panes: tuple[Pane, ...]) -> None:
            if feed is self.sources.feed:
                self.presenter.offer(feed, panes)

        def failed(problem: Problem, error: Exception) -> None:
            """Take out a model that fails on every frame. Anything else stays a problem in the source's health."""
            loaded = self.model.loaded
            if problem.kind == "frames" and loaded and loaded.detector.is_broken:
                self.model.give_up(loaded, error)

        self._preview = Preview(feed, self.model, show)
        feed.pipeline.sinks += self._preview, services.events, *self.new_event_sinks(), self.recording
        feed.pipeline.watch, feed.pipeline.on_failure = self._preview.watch, failed
        services.begun(feed)
        feed.player.watch(self.presenter.note_camera_frame)
        feed.player.start()
        services.supervisor.replace(old.pipeline if old else None, feed.pipeline)


def warm_up(
    model: Model, tiles: Callable[[], Sequence[Tile]], job: Callable[[], Job], superseded: threading.Event
) -> None:
    """Compile a new model for its sources' shapes before the swap, so that the old one runs on meanwhile.

    It waits a little for sources that are still opening, and else compiles for the model's own size.
    """
    deadline = time.monotonic() + _SOURCE_PATIENCE_SECONDS
    while True:
        sources = [tile.sources for tile in tiles()]
        feeds = [each.feed for each in sources if each.feed]
        in_hand = [feed.player.frame for feed in feeds]
        frames = {frame.picture.size: frame for frame in in_hand if frame}
        if frames:
            break
        if time.monotonic() > deadline or not (feeds or any(each.opening for each in sources)):
            model.network(model.spec.size, job())
            return
        if superseded.wait(0.01):
            raise Cancelled
    for frame in frames.values():
        model.predict(frame, PLAYBACK_FLOOR, job())
