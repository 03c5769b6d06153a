"""The source that is being shown, and the change to another."""

import os
import re
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from yoloscope.analytics.setup import Setup
from yoloscope.errors import Cancelled, InputError, YoloscopeError
from yoloscope.gui.state.notifications import CONNECTION, Board, Offer
from yoloscope.gui.state.timing import Timing
from yoloscope.gui.state.workers import Crew, Newest
from yoloscope.sources.camera.discovery import list_cameras
from yoloscope.sources.files import files_in, files_matching, is_pattern
from yoloscope.sources.opening import DEMO, expand, is_camera, is_live, open_source
from yoloscope.sources.player import Player
from yoloscope.sources.redaction import redact

TOPIC = "source"


@dataclass(eq=False)
class Feed:
    """An open source, with what belongs to it."""

    text: str
    """What opens it again, from any folder. It may hold a password."""
    title: str
    camera_mode: str | None
    player: Player
    playlist: tuple[str, ...] = ()
    """The files that previous and next go through, this one among them."""
    setup: Setup | None = None
    """None where nothing can be counted: in still pictures."""
    timing: Timing = field(default_factory=Timing)
    uninferred: int = 0
    """Frames that were overtaken while the model worked on another."""
    undrawn: int = 0
    """Frames that were inferred, and then overtaken while another was being drawn."""

    @property
    def skipped(self) -> dict[str, int]:
        """By cause."""
        damaged = self.player.source.skipped["damaged"]
        return {"decoding": self.player.skipped, "model": self.uninferred, "drawing": self.undrawn, "damaged": damaged}


class SourceSlot:
    """The old source plays on until the new one is open, and stays if that fails.

    `prepare` may take its time over a new feed. `begin` is called once it has become the current one.
    """

    def __init__(
        self,
        crew: Crew,
        board: Board,
        changed: Callable[[], None],
        prepare: Callable[[Feed], None],
        begin: Callable[[Feed], None],
    ) -> None:
        self.feed: Feed | None = None
        self.opening: str | None = None
        """The title of what is being opened."""
        self._crew, self._board, self._changed = crew, board, changed
        self._prepare, self._begin = prepare, begin
        self._requests = Newest()
        self._camera_turn = threading.Lock()
        self._asked: str | None = None

    def open(self, text: str | None, camera_mode: str | None = None, playlist: tuple[str, ...] = ()) -> None:
        """None is the first camera, or else the demo clip."""
        ticket = self._requests.begin()
        self.opening = "the camera" if text is None else title_of(text)
        self._changed()
        self._crew.start(TOPIC, lambda: self._open(ticket, text, camera_mode, playlist))

    def go(self, steps: int) -> None:
        """To a later or earlier picture of the set, or file of the folder."""
        if (feed := self.feed) is None:
            return
        if feed.player.source.kind == "pictures" and feed.player.seekable:
            feed.player.step(steps)
        elif len(feed.playlist) > 1:
            # Counting from the last file asked for gets past one that does not open.
            place = feed.playlist.index(self._asked if self._asked in feed.playlist else feed.text)
            self._asked = feed.playlist[(place + steps) % len(feed.playlist)]
            self.open(self._asked, playlist=feed.playlist)

    def close(self) -> None:
        self._requests.close()
        if feed := self.feed:
            feed.player.stop()
            self._crew.start(TOPIC, feed.player.source.close)

    def _open(self, ticket: threading.Event, text: str | None, mode: str | None, playlist: tuple[str, ...]) -> None:
        try:
            wanted = text if text is not None else next((camera.source for camera in list_cameras()), DEMO)
            try:
                self._switch(ticket, wanted, mode, playlist)
            except YoloscopeError as error:
                if text is not None or wanted == DEMO:
                    raise
                self._switch(ticket, DEMO, None, ())
                self._board.report(TOPIC, error, Offer("Try again", lambda: self.open(wanted, mode)))
        except Cancelled:
            raise
        except Exception as error:
            with self._requests.committing(ticket):
                self._board.report(TOPIC, error, Offer("Try again", lambda: self.open(text, mode, playlist)))
        finally:
            with self._requests.committing(ticket):
                self.opening = None
            self._changed()

    def _switch(self, ticket: threading.Event, text: str, mode: str | None, playlist: tuple[str, ...]) -> None:
        text, playlist = _anchored(text), tuple(map(_anchored, playlist))
        if not playlist and not is_live(text) and text != DEMO:
            parts = expand(text)
            playlist = tuple(map(_anchored, parts)) if len(parts) > 1 else _siblings(text)
            text = playlist[0] if len(parts) > 1 else text
        # A camera has one owner at a time.
        with self._camera_turn if is_camera(text) else nullcontext():
            with self._requests.committing(ticket):
                old = self.feed
            if old and is_camera(text) and _camera_number(old.text) == _camera_number(text):
                old.player.source.close()
            source = open_source(text, notify=self._board.notify, camera_mode=mode)
            try:
                player = Player(source, loop=False, changed=self._changed)
                feed = Feed(text, _camera_name(text) or title_of(text), mode, player, playlist)
                self._prepare(feed)
                with self._requests.committing(ticket):
                    old, self.feed, self._asked = self.feed, feed, None
                    self._board.dismiss(TOPIC, CONNECTION)
                    self._begin(feed)
            except BaseException:
                source.close()
                raise
            if old:
                old.player.stop()
                old.player.source.close()


def title_of(text: str) -> str:
    if text == DEMO:
        return "Demo clip"
    if is_camera(text):
        return f"Camera {text}"
    return redact(text) if is_live(text) else Path(text).name or text


def _anchored(text: str) -> str:
    """One spelling for each file, folder or pattern. What matches nothing stays as it was typed."""
    if text == DEMO or is_live(text):
        return text
    is_found = os.path.lexists(text) or (is_pattern(text) and not Path(text).is_absolute() and files_matching(text))
    return os.path.abspath(text) if is_found else text  # noqa: PTH100


def _siblings(text: str) -> tuple[str, ...]:
    with suppress(InputError):
        if os.path.isfile(text) and text in (files := tuple(map(str, files_in(Path(text).parent)))):  # noqa: PTH113
            return files
    return ()


def _camera_number(text: str) -> str | None:
    if not is_camera(text):
        return None
    return re.sub(r"^/dev/video", "", text if text.isdigit() else os.path.realpath(text)).lstrip("0") or "0"


def _camera_name(text: str) -> str | None:
    number = _camera_number(text)
    return next((camera.name for camera in list_cameras() if camera.source == number), None) if number else None
