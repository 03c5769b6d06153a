"""Adding, changing, saving and loading a source's lines and zones, and remembering them for the next time."""

import hashlib
import os
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from yoloscope.analytics.setup import Setup, read_setup, write_setup
from yoloscope.errors import InputError, Notice, Notify
from yoloscope.gui.state.feed import Feed
from yoloscope.gui.state.notifications import Notifications
from yoloscope.gui.state.settings import set_aside
from yoloscope.gui.state.source_slot import SourceSlot
from yoloscope.gui.state.workers import Workers
from yoloscope.regions import AnchorPoint, Line, Point, Region, Zone, check_names, check_region
from yoloscope.results import Size
from yoloscope.sources.address import is_address
from yoloscope.system.folders import settings_folder

TOPIC = "regions"


class RegionEdits:
    """Edits the current source's lines and zones.

    An edit that cannot count raises InputError and changes nothing. Every other one is remembered.
    """

    def __init__(
        self, sources: SourceSlot, workers: Workers, notifications: Notifications, edited: Callable[[], None]
    ) -> None:
        self._sources, self._workers, self._notifications, self._edited = sources, workers, notifications, edited
        self._writing = threading.Lock()

    @property
    def setup(self) -> Setup | None:
        feed = self._sources.feed
        return feed.setup if feed else None

    @property
    def all(self) -> tuple[Region, ...]:
        setup = self.setup
        return setup.regions if setup else ()

    @property
    def has_counts(self) -> bool:
        """Whether anything has crossed a line or entered a zone."""
        feed = self._sources.feed
        tallies = feed.pipeline.tallies if feed else ()
        return any(tally.seconds or any(tally.totals().values()) for tally in tallies)

    def add(
        self, kind: type[Line] | type[Zone], points: Sequence[Point], name: str | None = None, **more: Any
    ) -> Region:
        taken = {region.name for region in self.all}
        numbered = (f"{kind.__name__.lower()} {number}" for number in count(1))
        region = kind(name or next(free for free in numbered if free not in taken), tuple(points), **more)
        self._set_regions((*self.all, region))
        return region

    def change(self, name: str, changed: Region) -> None:
        self._set_regions(tuple(changed if region.name == name else region for region in self.all))

    def delete(self, name: str) -> None:
        self._set_regions(tuple(region for region in self.all if region.name != name))

    def set_anchor_point(self, anchor_point: AnchorPoint) -> None:
        feed, setup = self._current()
        self._commit(feed, replace(setup, anchor_point=anchor_point))

    def save(self, path: Path) -> None:
        def write(setup: Setup) -> None:
            write_setup(path, setup)
            self._notifications.post(TOPIC, "info", f"Saved {path}", "`yoloscope run` takes it with --regions.")

        setup = self._current()[1]
        self._workers.start(TOPIC, lambda: write(setup))

    def load(self, path: Path) -> None:
        feed, setup = self._current()
        self._workers.start(TOPIC, lambda: self._commit(feed, read_setup(path).for_size(setup.size)))

    def _current(self) -> tuple[Feed, Setup]:
        feed = self._sources.feed
        if feed is None or feed.setup is None:
            raise InputError("Counting needs moving pictures.", "Open a video, a camera or a stream.")
        return feed, feed.setup

    def _set_regions(self, regions: tuple[Region, ...]) -> None:
        feed, setup = self._current()
        check_names(regions)
        for region in regions:
            check_region(region, setup.size)
        self._commit(feed, replace(setup, regions=regions))

    def _commit(self, feed: Feed, setup: Setup) -> None:
        feed.setup = setup
        self._notifications.dismiss(TOPIC)
        self._edited()
        self._workers.start(TOPIC, lambda: self._remember(feed))

    def _remember(self, feed: Feed) -> None:
        with self._writing:
            try:
                if feed.setup:
                    remember(feed.player.source.name, feed.setup)
            except InputError as error:
                self._notifications.post(TOPIC, "info", f"The lines and zones are not remembered. {error.cause}")


def recall(source_name: str, size: Size, notify: Notify, text: str = "") -> Setup | None:
    """Scaled to `size`. Those drawn on a picture of another shape stay stored for that shape.

    `text` is what opened the source. It finds those that were stored before addresses had tags.
    """
    path = _path(source_name, size)
    if is_address(text) and not os.path.lexists(path):
        path = _path(_untagged_name(text.strip()), size)
    try:
        setup = read_setup(path) if os.path.isfile(path) else None  # noqa: PTH113
    except InputError as error:
        is_damaged = not isinstance(error.__cause__, OSError)
        notify(Notice(error.cause + (set_aside(path) if is_damaged else ""), "warning"))
        return None
    with suppress(InputError):  # Two upright shapes that share a key can still differ by too much.
        return setup and setup.for_size(size)
    return None


def remember(source_name: str, setup: Setup) -> None:
    write_setup(_path(source_name, setup.size), setup)


def _untagged_name(address: str) -> str:
    """Exactly the name that the first release gave an address. It only ever finds a file, and is never shown."""
    secret = r"pass(?:word|wd|phrase)?|pw[ds]?|psw|pas|token|secret|key|auth(?:orization)?|sig(?:nature)?|credential"
    address = re.sub(r"(://[^/:\s]*:)(?:(?!://[^/:\s]*:).)*@", r"\1***@", address)
    return re.sub(rf"((?:{secret})=)[^&\s]+", r"\1***", address, flags=re.IGNORECASE)


def _path(source_name: str, size: Size) -> Path:
    key = hashlib.sha256(ascii((source_name, round(size[0] / size[1], 2))).encode()).hexdigest()[:24]
    return settings_folder() / "regions" / f"{key}.json"
