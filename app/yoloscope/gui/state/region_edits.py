"""Adding, changing, saving and loading a source's regions and ground, and remembering them for the next time."""

import hashlib
import os
import re
import threading
from collections import deque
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
from yoloscope.pictures import Size
from yoloscope.regions import AnchorPoint, Line, Point, Region, Shape, Zone
from yoloscope.sources.address import is_address
from yoloscope.system.folders import settings_folder

TOPIC = "regions"
_MOST_UNDOS = 200


class RegionEdits:
    """Edits the current source's lines, zones, ignored areas and ground.

    An edit that cannot count raises InputError and changes nothing. Every other one is remembered, and can be undone.
    """

    def __init__(
        self, sources: SourceSlot, workers: Workers, notifications: Notifications, edited: Callable[[], None]
    ) -> None:
        self._sources, self._workers, self._notifications, self._edited = sources, workers, notifications, edited
        self._writing = threading.Lock()
        self._undos: deque[Callable[[], None]] = deque(maxlen=_MOST_UNDOS)

    @property
    def setup(self) -> Setup | None:
        feed = self._sources.feed
        return feed.setup if feed else None

    @property
    def all(self) -> tuple[Region, ...]:
        setup = self.setup
        return setup.regions if setup else ()

    @property
    def shapes(self) -> tuple[Shape, ...]:
        setup = self.setup
        return setup.shapes if setup else ()

    @property
    def need_tracking(self) -> bool:
        setup = self.setup
        return bool(setup and (setup.regions or setup.ground))

    @property
    def can_undo(self) -> bool:
        return bool(self._undos)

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
        self.put(region)
        return region

    def put(self, shape: Shape) -> None:
        """Add a shape as it is. A ground takes the place of the one that was there."""
        self._set_shapes([*self.shapes, shape])

    def change(self, shape: Shape, changed: Shape) -> None:
        self._set_shapes([changed if each == shape else each for each in self.shapes])

    def delete(self, shape: Shape) -> None:
        self._set_shapes([each for each in self.shapes if each != shape])

    def undo(self) -> None:
        if self._undos:
            self._undos.pop()()

    def note_undo(self, undo: Callable[[], None]) -> None:
        """Keep the way back from a change that is about to be made."""
        self._undos.append(undo)

    def forget_undo(self) -> None:
        self._undos.clear()

    def set_anchor_point(self, anchor_point: AnchorPoint) -> None:
        feed, setup = self._current()
        self._commit(feed, replace(setup, anchor_point=anchor_point))

    def save(self, path: Path) -> None:
        def write(setup: Setup) -> None:
            write_setup(path, setup)
            self._notifications.post(
                TOPIC, "info", f"Saved {path}", "`yoloscope run` takes it too, as its regions.", file=path
            )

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

    def _set_shapes(self, shapes: Sequence[Shape]) -> None:
        feed, setup = self._current()
        self._commit(feed, setup.with_shapes(shapes).checked())

    def _commit(self, feed: Feed, setup: Setup) -> None:
        before = feed.setup
        if before and before != setup and feed is self._sources.feed:
            self.note_undo(lambda: self._apply(feed, before))
        self._apply(feed, setup)

    def _apply(self, feed: Feed, setup: Setup) -> None:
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
