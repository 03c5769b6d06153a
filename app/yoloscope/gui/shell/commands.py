"""Everything that can be asked of the window: one table for the menus, the keys and the sheet of keys."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF

from yoloscope.gui.panels.objects import toggle_overlay
from yoloscope.gui.state.viewport import MAX_ZOOM
from yoloscope.gui.widgets.theme import px
from yoloscope.regions import Line, Zone
from yoloscope.sources.clock import next_speed
from yoloscope.sources.player import Player

if TYPE_CHECKING:
    from yoloscope.gui.shell.window import Window


@dataclass(frozen=True)
class Command:
    name: str
    title: str
    run: Callable[[], object]
    keys: tuple[str, ...] = ()
    enabled: Callable[[], object] = lambda: True
    checked: Callable[[], object] | None = None
    asks: bool = False
    """It opens a dialog or menu, which the booth never does."""


Menus = dict[str, list[Command | None]]
"""None is a separator."""


def commands_of(window: Window) -> Menus:
    return {
        "&File": _file(window),
        "&Model": _model(window),
        "&Playback": _playback(window),
        "&View": _view(window),
        "&Count": _count(window),
        "&Help": [Command("keys", "Keys", window.errands.show_keys, ("?", "F1"), asks=True)],
    }


def _file(window: Window) -> list[Command | None]:
    session, errands, saving = window.session, window.errands, window.session.saving

    def kind() -> str | None:
        return session.shown.feed.player.source.kind if session.shown else None

    def can_export() -> object:
        return kind() == "video" and session.model.loaded and not saving.export

    return [
        Command("open", "Open a file…", errands.open_file, ("Ctrl+O",), asks=True),
        Command("open folder", "Open a folder…", errands.open_folder, ("Ctrl+Shift+O",), asks=True),
        Command("open stream", "Open a stream…", errands.open_stream, ("Ctrl+U",), asks=True),
        None,
        Command("snapshot", "Save a snapshot", saving.snapshot, ("S",), kind),
        Command("copy", "Copy the picture", errands.copy_picture, ("Ctrl+C",), kind),
        Command("record", "Record or stop", saving.toggle_recording, ("R",), lambda: kind() not in (None, "pictures")),
        Command("export", "Export the whole video…", errands.export, ("Ctrl+E",), can_export, asks=True),
        Command("save folder", "Folder for snapshots and recordings…", errands.choose_save_folder, asks=True),
        Command(
            "command",
            "Copy as command",
            errands.copy_command,
            ("Ctrl+Shift+C",),
            lambda: kind() and session.model.loaded,
        ),
        None,
        Command("quit", "Quit", window.close, ("Q", "Ctrl+Q")),
    ]


def _model(window: Window) -> list[Command | None]:
    session, errands = window.session, window.errands

    def is_comparing() -> object:
        return session.rival.loaded or session.rival.loading

    def compare() -> None:
        (session.rival.unload if is_comparing() else window.top_bar.offer_comparisons)()

    return [
        Command("models", "Choose a model…", errands.choose_model, ("Ctrl+M",), asks=True),
        Command("labels", "Use a labels file…", errands.choose_labels, asks=True),
        None,
        Command(
            "compare", "Compare", compare, ("C",), lambda: session.model.loaded or is_comparing(), is_comparing, True
        ),
        Command(
            "rival", "Another model to compare…", errands.choose_rival, (), lambda: session.model.loaded, asks=True
        ),
        Command("benchmark", "Benchmark…", errands.benchmark, ("Ctrl+B",), asks=True),
    ]


def _playback(window: Window) -> list[Command | None]:
    session = window.session

    def on_player(act: Callable[[Player], object]) -> Callable[[], object]:
        return lambda: session.player and act(session.player)

    seekable = on_player(lambda player: player.seekable)

    def moving(name: str, title: str, key: str, act: Callable[[Player], object]) -> Command:
        return Command(name, title, on_player(act), (key,), seekable)

    def jump(seconds: int, player: Player) -> None:
        if player.source.kind == "pictures":
            player.step(1 if seconds > 0 else -1)
        else:
            player.jump(seconds)

    def has_neighbours() -> object:
        feed = session.sources.feed
        return feed and (len(feed.playlist) > 1 or (feed.player.seekable and feed.player.source.kind == "pictures"))

    toggle, can_play = (
        on_player(lambda it: session.set_playing(not it.playing)),
        on_player(lambda it: it.seekable or it.source.live),
    )
    loop = on_player(lambda player: session.change(loop=not player.loop))
    return [
        Command("play", "Play or pause", toggle, ("Space", "P"), can_play),
        moving("step back", "One frame back", ",", lambda _: session.step(-1)),
        moving("step forward", "One frame forward", ".", lambda _: session.step(1)),
        None,
        moving("back", "Back 5 seconds", "Left", partial(jump, -5)),
        moving("forward", "Forward 5 seconds", "Right", partial(jump, 5)),
        moving("far back", "Back a minute", "Down", partial(jump, -60)),
        moving("far forward", "Forward a minute", "Up", partial(jump, 60)),
        moving("start", "To the start", "Home", lambda player: player.seek(0)),
        None,
        moving("slower", "Slower", "[", lambda player: player.set_speed(next_speed(player.speed, -1))),
        moving("faster", "Faster", "]", lambda player: player.set_speed(next_speed(player.speed, 1))),
        moving("normal speed", "Normal speed", "Backspace", lambda player: player.set_speed(1)),
        Command("loop", "Loop", loop, ("L", "Shift+L"), seekable, on_player(lambda player: player.loop)),
        None,
        Command("previous", "Previous file", partial(session.sources.go, -1), ("<", "PgUp"), has_neighbours),
        Command("next", "Next file", partial(session.sources.go, 1), (">", "PgDown"), has_neighbours),
    ]


def _view(window: Window) -> list[Command | None]:
    session, stage = window.session, window.stage

    def switch(name: str, title: str, key: str) -> Command:
        def is_on() -> bool:
            return bool(getattr(session.settings, name))

        return Command(name, title, lambda: session.change(lasting=True, **{name: not is_on()}), (key,), checked=is_on)

    def theme(name: str, title: str) -> Command:
        return Command(name, title, lambda: session.change(theme=name), checked=lambda: session.settings.theme == name)

    def pan(name: str, across: int, down: int) -> Command:
        by = QPointF(-across * px(80), -down * px(80))
        return Command(f"pan {name}", f"Pan {name}", partial(stage.pan, by), (f"Shift+{name.capitalize()}",))

    return [
        Command("fullscreen", "Full screen", window.toggle_booth, ("F", "F11")),
        switch("panel", "Side panel", "Ctrl+P"),
        Command("timing", "Timing", window.toggle_timing, ("I",)),
        switch("mirror", "Mirror", "M"),
        None,
        Command("zoom in", "Zoom in", partial(stage.zoom, 1.5), ("+", "=")),
        Command("zoom out", "Zoom out", partial(stage.zoom, 1 / 1.5), ("-",)),
        Command("fit", "Fit the window", partial(stage.zoom, 1 / MAX_ZOOM), ("0",)),
        *(pan(*way) for way in (("left", -1, 0), ("right", 1, 0), ("up", 0, -1), ("down", 0, 1))),
        None,
        theme("dark", "Dark"),
        theme("light", "Light"),
        theme("system", "As the system"),
    ]


def _count(window: Window) -> list[Command | None]:
    session, errands, editor = window.session, window.errands, window.stage.editor

    def can_count() -> object:
        return session.regions.setup

    def any_regions() -> object:
        return session.regions.all

    def tool(kind: type[Line] | type[Zone], key: str) -> Command:
        def take() -> None:
            editor.take_tool(None if editor.tool is kind else kind)
            window.show_page(window.counts)

        name = kind.__name__.lower()
        return Command(name, f"Draw a {name}", take, (key,), can_count, lambda: editor.tool is kind, asks=True)

    def is_tracking() -> object:
        return session.settings.track or any_regions()

    def events_file() -> object:
        return session.presenter.counting.events_file

    track, show = lambda: session.change(track=not session.settings.track), partial(toggle_overlay, session, "regions")
    return [
        Command("track", "Track objects", track, ("T",), lambda: can_count() and not any_regions(), is_tracking),
        tool(Line, "D"),
        tool(Zone, "Z"),
        Command("type region", "Type a line or zone…", errands.type_region, (), can_count, asks=True),
        Command("regions", "Show lines and zones", show, checked=lambda: "regions" not in session.settings.hide),
        Command("reset counts", "Reset the counts", session.reset_counts, (), any_regions),
        None,
        Command("load regions", "Load a set-up…", errands.load_regions, (), can_count, asks=True),
        Command("save regions", "Save the set-up…", errands.save_regions, (), any_regions, asks=True),
        Command(
            "events",
            "Write events to a file…",
            errands.toggle_events,
            (),
            lambda: can_count() or events_file(),
            events_file,
            True,
        ),
    ]
