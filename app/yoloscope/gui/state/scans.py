"""Scans the selected video in the background, and holds what was found in it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from yoloscope.errors import InputError, Notice
from yoloscope.gui.state import scan_cache
from yoloscope.gui.state.feed import Feed
from yoloscope.gui.state.saving import check_blur
from yoloscope.gui.state.scan_cache import ScanKey, blur_digest
from yoloscope.gui.state.tile import Tile, TileServices
from yoloscope.model.model import Model
from yoloscope.pictures import Pixels
from yoloscope.results import Result
from yoloscope.sinks.paths import check_writable
from yoloscope.sinks.sink import ResultSink

if TYPE_CHECKING:
    from yoloscope.tools.scan.findings import Appearance, Scan
    from yoloscope.tools.scan.scanning import Scanner

TOPIC = "scan"
_LEAST_REST, _MOST_REST = 1.0, 16.0
"""As multiples of the time that a frame took."""
_LONGEST_REST_SECONDS = 2.0
_WAKE_SECONDS = 0.1
_HIDDEN_SIZE = 6, 4
"""What is left of a picture that is blurred whole."""
_JUST_PLAYED_SECONDS = 1.0
"""While a video plays, "previous" passes over an appearance that began so recently."""


class ScanThrottle(ResultSink):
    """Makes a scan rest after each frame while anything plays, and for longer once playback loses frames.

    `wait` is called after every frame, with the seconds to rest.
    """

    def __init__(self, feeds: Callable[[], Sequence[Feed]], wait: Callable[[float], object]) -> None:
        self._feeds, self._wait = feeds, wait
        self._rest = _MOST_REST / 4
        self._lost_frames: int | None = None

    def write_result(self, result: Result) -> None:
        playing = [feed for feed in self._feeds() if feed.player.playing]
        if not playing:
            self._wait(0)
            return
        lost_frames = sum(sum(feed.skipped.values()) + feed.player.slowed for feed in playing)
        has_lost_more = self._lost_frames is not None and lost_frames > self._lost_frames
        self._rest = min(2 * self._rest, _MOST_REST) if has_lost_more else max(0.95 * self._rest, _LEAST_REST)
        self._lost_frames = lost_frames
        self._wait(min(self._rest * sum(result.stage_ms.values()) / 1000, _LONGEST_REST_SECONDS))


@dataclass(eq=False)
class RunningScan:
    feed: Feed
    key: ScanKey
    stopping: threading.Event
    scanner: Scanner | None = None

    @property
    def share_done(self) -> float:
        scanner = self.scanner
        return min(1.0, scanner.done_seconds / scanner.total_seconds) if scanner and scanner.total_seconds else 0.0


@dataclass(frozen=True, eq=False)
class ShownScan:
    """A scan, as the present settings let it be seen."""

    scan: Scan
    appearances: list[Appearance]
    """Those of the classes that are shown, in the order of their starts."""
    is_current: bool
    """False once a setting has changed that would change what it finds."""
    is_too_sharp: bool
    """Its pictures may show what is to be blurred now."""

    def thumbnail(self, appearance: Appearance) -> Pixels | None:
        """Decode an appearance's picture. One that is too sharp is blurred whole."""
        pixels = cv2.imdecode(np.frombuffer(appearance.jpeg, np.uint8), cv2.IMREAD_COLOR) if appearance.jpeg else None
        if pixels is None:
            return None
        if self.is_too_sharp:
            blocks = cv2.resize(pixels, _HIDDEN_SIZE, interpolation=cv2.INTER_AREA)
            pixels = cv2.resize(blocks, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        return np.asarray(pixels, np.uint8)


class Scans:
    """Runs one scan at a time, which goes on when another source is opened. Every method returns at once."""

    def __init__(
        self,
        selected: Callable[[], Tile],
        tiles: Callable[[], Sequence[Tile]],
        is_suspended: Callable[[], bool],
        services: TileServices,
    ) -> None:
        self.running: RunningScan | None = None
        self.shown: ShownScan | None = None
        """Of the selected tile's video."""
        self._selected, self._tiles, self._is_suspended = selected, tiles, is_suspended
        self._workers, self._notifications, self._changed = services.workers, services.notifications, services.changed
        self._lock = threading.RLock()
        self._storing = threading.Lock()
        self._wanted: tuple[Feed | None, ScanKey | None] = None, None

    @property
    def can_start(self) -> bool:
        return self._wanted[1] is not None and self.running is None

    def follow(self) -> None:
        """Take up the selected tile's video, model and settings, and look in the cache for a scan that fits them."""
        with self._lock:
            tile = self._selected()
            feed, loaded, key = tile.sources.feed, tile.model.loaded, None
            if feed and feed.is_video_file and loaded and loaded.model.task != "classify":
                key = ScanKey.of(tile.runnable(loaded), tile.settings, loaded)
            is_new, self._wanted = (feed, key) != self._wanted, (feed, key)
            self._show(tile, feed, key)
        if feed and key and is_new:
            self._workers.start(TOPIC, lambda: self._look_up(feed, key))

    def start(self) -> None:
        tile = self._selected()
        (feed, key), loaded = self._wanted, tile.model.loaded
        if self.running:
            raise InputError("Another scan is running.", "Wait for it, or stop it.")
        if not (feed and key and loaded):
            raise InputError("A scan needs a video and a model that finds objects.", "Open both first.")
        if key.config.classes == ():
            raise InputError("No class is shown, so a scan would find nothing.", "Tick at least one class.")
        check_blur(tile)
        self.running = running = RunningScan(feed, key, threading.Event())
        self._notifications.dismiss(TOPIC)
        self._workers.start(TOPIC, lambda: self._run(running, loaded.model))
        self._changed()

    def stop(self) -> None:
        """End the scan. The part that is done is shown, and not stored."""
        running = self.running
        if running:
            running.stopping.set()
            if running.scanner:
                running.scanner.cancel()

    def jump(self, *, forwards: bool) -> None:
        """Go to the next or the previous time at which an object that is shown comes, or moves after a long rest."""
        shown, feed = self.shown, self._selected().sources.feed
        if shown is None or feed is None:
            return
        player = feed.player
        starts = [start for appearance in shown.appearances for start, _ in appearance.active]
        if forwards:
            target = min((start for start in starts if start > player.time + 1e-3), default=None)
        else:
            before = player.time - (_JUST_PLAYED_SECONDS * player.speed if player.playing else 1e-3)
            target = max((start for start in starts if start < before), default=None)
        if target is None:
            self._notifications.post("jump", "info", f"There is no {'later' if forwards else 'earlier'} appearance.")
        else:
            self._notifications.dismiss("jump")
            player.seek_time(target)

    def save_report(self, path: Path) -> None:
        def save(shown: ShownScan) -> None:
            from yoloscope.tools.scan.report import write_report

            check_writable(path, overwrite=True)
            write_report([shown.scan], path)
            remark = "" if shown.is_current else "It is of the scan as it was made, before the settings changed."
            self._notifications.post("report", "info", f"Saved {path}", remark, file=path)

        shown = self.shown
        if shown is None:
            raise InputError("This video has not been scanned.", "Scan it first.")
        if shown.is_too_sharp:
            raise InputError("The report is not saved: the scan was made without this blur.", "Scan the video again.")
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"A report cannot be saved as {path}.", "End the name with .html.")
        self._workers.start("report", lambda: save(shown))

    def _show(self, tile: Tile, feed: Feed | None, wanted: ScanKey | None) -> None:
        """Bring `shown` up to date. It stays the same object unless it has changed, so that views can tell."""
        if feed is None or feed.scan is None:
            self.shown = None
            return
        (key, scan), settings, loaded = feed.scan, tile.settings, tile.model.loaded
        appearances = scan.appearances
        if settings.classes is not None and loaded:
            labels = loaded.model.labels
            chosen = settings.ids(settings.classes, labels)
            names = {name for name in {each.label for each in appearances} if settings.ids([name], labels) & chosen}
            appearances = [each for each in appearances if each.label in names]
        is_current = wanted is not None and key.serves(wanted)
        is_too_sharp = blur_digest(settings) not in ("", key.blur)
        old, new = self.shown, ShownScan(scan, appearances, is_current, is_too_sharp)
        if old is None or vars(old) != vars(new):
            self.shown = new

    def _look_up(self, feed: Feed, wanted: ScanKey) -> None:
        with self._storing:
            scan_cache.forget_sharp(wanted)
        if feed.scan and feed.scan[0].serves(wanted) and feed.scan[1].is_finished:
            return
        for key in (wanted, wanted.for_all_classes()):
            scan = scan_cache.fetch(key)
            if scan and self._wanted == (feed, wanted):
                self._hold(feed, key, scan)
                return

    def _hold(self, feed: Feed, key: ScanKey, scan: Scan) -> None:
        feed.scan = key, scan
        self.follow()
        self._changed()

    def _run(self, running: RunningScan, model: Model) -> None:
        from yoloscope.tools.scan.scanning import Scanner

        def rest(seconds: float) -> None:
            running.stopping.wait(seconds)
            while self._is_suspended() and not running.stopping.wait(_WAKE_SECONDS):
                pass

        def notify(notice: Notice) -> None:
            if notice.kind != "info":
                self._notifications.notify(notice)

        try:
            path = scan_cache.path_for(running.key)  # Now, because the video may change while it is scanned.
            running.scanner = scanner = Scanner(running.key.config, notify)
            scanner.pipeline.sinks.append(ScanThrottle(self._feeds, rest))
            if running.stopping.is_set():
                return
            scan = scanner.run(model)
            with self._storing:
                if path and scan.is_finished and blur_digest(self._selected().settings) in ("", running.key.blur):
                    scan_cache.keep(scan, path)
            for feed in self._feeds():
                has_whole_scan = feed.scan and feed.scan[0] == running.key and feed.scan[1].is_finished
                if feed.text == running.feed.text and (scan.is_finished or not has_whole_scan):
                    self._hold(feed, running.key, scan)
        finally:
            self.running = None
            self._changed()

    def _feeds(self) -> list[Feed]:
        return list(filter(None, (tile.sources.feed for tile in self._tiles())))
