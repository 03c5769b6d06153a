"""The source that is being shown, and the change to another."""

import os
import re
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

from yoloscope.config import Config
from yoloscope.errors import Cancelled, InputError, Notice, YoloscopeError
from yoloscope.gui.state.feed import Feed
from yoloscope.gui.state.notifications import Notifications, Offer
from yoloscope.gui.state.replay import PLAYBACK_FLOOR, PlayedTracking
from yoloscope.gui.state.wording import for_window
from yoloscope.gui.state.workers import NewestRequest, Workers
from yoloscope.pipeline.health import describe
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.supervisor import Supervisor
from yoloscope.sources.camera.discovery import list_cameras
from yoloscope.sources.files import files_in, files_matching, is_pattern
from yoloscope.sources.opening import DEMO, expand, is_camera, is_live, liveness, open_first_camera, open_source
from yoloscope.sources.player import open_player
from yoloscope.sources.redaction import source_name

_CAMERA_TURN = threading.Lock()


class SourceSlot:
    """Holds a source, and opens the next.

    The old source plays on until the new one is open, and stays if that fails.

    `prepare` may take its time over a new feed. `begin` gets it with the one that it has replaced.
    """

    def __init__(
        self,
        workers: Workers,
        notifications: Notifications,
        supervisor: Supervisor,
        changed: Callable[[], None],
        config: Callable[[], Config],
        asked: Callable[[], None],
        prepare: Callable[[Feed], None],
        begin: Callable[[Feed, Feed | None], None],
    ) -> None:
        self.feed: Feed | None = None
        self.opening: str | None = None
        """The title of what is being opened."""
        self.wanted: str | None = None
        """What was last asked for, whether or not it opened."""
        self.down: str | None = None
        """Why a source that is insisted on does not open."""
        self.first_track_id = 1
        """Higher where events are appended to a file that has ids in it."""
        self.topic = f"source {id(self)}"
        self._workers, self._notifications, self._changed = workers, notifications, changed
        self._config, self._prepare, self._begin = config, prepare, begin
        self._supervisor, self._note_request = supervisor, asked
        self._requests = NewestRequest()
        self._asked: str | None = None

    def open(
        self, text: str | None, camera_mode: str | None = None, playlist: tuple[str, ...] = (), *, insist: bool = False
    ) -> None:
        """Open a source.

        None is the first camera that works, or else the demo clip. To `insist` is to wait for one that is down.
        """
        self._note_request()
        ticket = self._requests.begin()
        self.opening, self.wanted = "the camera" if text is None else title_of(text), text
        self._changed()
        self._workers.start(self.topic, lambda: self._open(ticket, text, camera_mode, playlist, insist))

    def go(self, steps: int) -> None:
        """Go to a later or earlier picture of the set, or file of the folder."""
        feed = self.feed
        if feed is None:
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
        self._notifications.dismiss(self.topic)
        if self.feed:
            self._supervisor.remove(self.feed.pipeline)

    def _open(
        self, ticket: threading.Event, text: str | None, mode: str | None, playlist: tuple[str, ...], insist: bool
    ) -> None:
        def show_down(error: Exception) -> None:
            with self._requests.committing(ticket):
                self.down = for_window(describe(error))
            self._changed()

        again = Offer("Try again", lambda: self.open(text, mode, playlist))
        switch = partial(self._switch, ticket, text, mode, playlist)
        try:
            if text is None:
                self._switch_to_a_camera(ticket, mode)
            elif insist and liveness(text) != "file":
                self._supervisor.keep_trying(text, switch, ticket, show_down)
            else:
                switch()
        except Cancelled:
            raise
        except Exception as error:
            with self._requests.committing(ticket):
                self._notifications.report(self.topic, error, again)
        finally:
            with self._requests.committing(ticket):
                self.opening = self.down = None
            self._changed()

    def _switch_to_a_camera(self, ticket: threading.Event, mode: str | None) -> None:
        """Open the first camera that works.

        If every camera fails, the demo clip plays, and the failure is raised all the same.
        """
        try:
            self._switch(ticket, None, mode, ())
        except YoloscopeError:
            self._switch(ticket, DEMO, None, ())
            raise

    def _switch(self, ticket: threading.Event, text: str | None, mode: str | None, playlist: tuple[str, ...]) -> None:
        folder = self.feed.folder if self.feed and self.feed.playlist == playlist else None
        if text is not None:
            text, playlist = _anchored(text), tuple(map(_anchored, playlist))
        if text is not None and not playlist and not is_live(text) and text != DEMO:
            parts = expand(text)
            if len(parts) > 1:
                folder, playlist = text, tuple(map(_anchored, parts))
                text = playlist[0]
            else:
                playlist = _siblings(text)
        with _CAMERA_TURN if text is None or is_camera(text) else nullcontext():
            with self._requests.committing(ticket):
                old = self.feed
            # A camera has one owner at a time.
            is_mode_change = (
                old and text is not None and is_camera(text) and _camera_number(old.text) == _camera_number(text)
            )
            if old and is_mode_change:
                old.close()
            config = self._config()
            is_same_source = old is None or (old.folder or old.text) == (folder or text)
            try:
                feed = self._feed(text, mode, playlist, config if is_same_source else config.without_geometry())
            except YoloscopeError:
                if old and is_mode_change:
                    self._commit(ticket, self._feed(old.text, old.camera_mode, (), config))
                raise
            feed.folder = folder
            self._commit(ticket, feed)

    def _feed(self, text: str | None, mode: str | None, playlist: tuple[str, ...], config: Config) -> Feed:
        pipelines = list[Pipeline]()

        def notify(notice: Notice) -> None:
            (pipelines[0].notify if pipelines else self._notifications.notify)(notice)

        source = open_first_camera(notify=notify, camera_mode=mode, aspect=config.aspect) if text is None else None
        if source:
            text = source.name
        else:
            text = DEMO if text is None else text
            source = open_source(
                text,
                notify=notify,
                camera_mode=mode,
                fps=config.fps,
                aspect=config.aspect,
                source_fps=config.source_fps,
            )
        player = open_player(source, changed=self._changed, failed=partial(self._notifications.report, self.topic))
        title = config.name or _camera_name(text) or title_of(text)
        config = Config(source=text, name=config.name, fps=config.fps)
        announce = partial(self._notifications.notify, connection=self.topic)
        pipelines.append(Pipeline(config, notify=announce, first_id=self.first_track_id))
        pipelines[0].spare_floor, pipelines[0].tracking_type = PLAYBACK_FLOOR, PlayedTracking
        pipelines[0].open(player)
        return Feed(text, title, mode, player, pipelines[0], playlist)

    def _commit(self, ticket: threading.Event, feed: Feed) -> None:
        try:
            self._prepare(feed)
            with self._requests.committing(ticket):
                old, self.feed, self._asked = self.feed, feed, None
                self._notifications.dismiss(self.topic)
                self._begin(feed, old)
        except BaseException:
            feed.close()
            raise
        if old:
            old.close()


def title_of(text: str) -> str:
    if text == DEMO:
        return "Demo clip"
    if is_camera(text):
        return f"Camera {text}"
    name = source_name(text)
    return name if is_live(text) else Path(name).name or name


def _anchored(text: str) -> str:
    """One spelling for each file, folder or pattern. What matches nothing stays as it was typed."""
    if text == DEMO or is_live(text):
        return text
    is_found = os.path.lexists(text) or (is_pattern(text) and not Path(text).is_absolute() and files_matching(text))
    return os.path.abspath(text) if is_found else text  # noqa: PTH100


def _siblings(text: str) -> tuple[str, ...]:
    with suppress(InputError):
        files = tuple(map(str, files_in(Path(text).parent))) if os.path.isfile(text) else ()  # noqa: PTH113
        if text in files:
            return files
    return ()


def _camera_number(text: str) -> str | None:
    if not is_camera(text):
        return None
    return re.sub(r"^/dev/video", "", text if text.isdigit() else os.path.realpath(text)).lstrip("0") or "0"


def _camera_name(text: str) -> str | None:
    number = _camera_number(text)
    return next((camera.name for camera in list_cameras() if camera.source == number), None) if number else None
