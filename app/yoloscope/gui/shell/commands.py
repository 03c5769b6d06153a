"""Everything that can be asked of the window: one table for the menus, the keys and the sheet of keys."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtCore import QPointF

from yoloscope.gui.panels.objects import toggle_overlay
from yoloscope.gui.shell.actions import Actions
from yoloscope.gui.shell.booth_controls import LOCK_KEY
from yoloscope.gui.shell.menus import Command, Menus
from yoloscope.gui.state.booth import TASKS, Booth
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.viewport import MAX_ZOOM
from yoloscope.gui.viewer.grid import TileGrid
from yoloscope.gui.viewer.region_editor import Crop, Tool
from yoloscope.gui.widgets.theme import px
from yoloscope.regions import Ground, IgnoredArea, Line, Zone
from yoloscope.sources.player import Player, next_speed

_BESIDE_A_DATASET = (
    *("open", "open folder", "open stream", "open dataset", "open dataset folder", "open config", "quit"),
    *("models", "labels", "benchmark", "dark", "light", "system", "keys"),
)
"""The other commands act on a source, which is then out of sight."""


@dataclass(frozen=True)
class WindowParts:
    """What the commands act on."""

    session: Session
    dialog_actions: Actions
    grid: TileGrid
    booth: Booth
    show_booth_controls: Callable[[], None]
    close: Callable[[], object]
    toggle_booth: Callable[[], None]
    toggle_timing: Callable[[], None]
    add_source: Callable[[], None]
    show_counts: Callable[[], None]
    show_scan: Callable[[], None]
    show_keys: Callable[[], None]
    offer_comparisons: Callable[[], None]


def commands_of(window: WindowParts) -> Menus:
    menus: Menus = {
        "&File": _file(window),
        "&Model": _model(window),
        "&Playback": _playback(window),
        "&Search": _search(window),
        "&View": _view(window),
        "&Grid": _grid(window),
        "&Count": _count(window),
        "&Booth": _booth(window),
        "&Help": [Command("keys", "Keys", window.show_keys, ("?", "F1"), asks=True)],
    }

    def guarded(command: Command) -> Command:
        def is_enabled() -> object:
            if window.booth.is_locked:
                return command.name == "lock"
            return (command.name in _BESIDE_A_DATASET or not window.session.review.path) and command.enabled()

        return replace(command, enabled=is_enabled)

    return {title: [command and guarded(command) for command in commands] for title, commands in menus.items()}


def _file(window: WindowParts) -> list[Command | None]:
    session, dialog_actions, saving = window.session, window.dialog_actions, window.session.saving

    def kind() -> str | None:
        return session.shown.feed.player.source.kind if session.shown else None

    def can_export() -> object:
        return kind() == "video" and session.model.loaded and not saving.export

    def can_mark() -> object:
        return session.shown and session.shown.feed.is_video_file

    def has_marks() -> object:
        return session.shown and session.shown.feed.marked

    export, cut = partial(dialog_actions.export, annotated=True), partial(dialog_actions.export, annotated=False)

    return [
        Command("open", "Open a file…", dialog_actions.open_file, ("Ctrl+O",), asks=True),
        Command("open folder", "Open a folder…", dialog_actions.open_folder, ("Ctrl+Shift+O",), asks=True),
        Command("open stream", "Open a stream…", dialog_actions.open_stream, ("Ctrl+U",), asks=True),
        Command("open dataset", "Open a data set…", dialog_actions.open_dataset, ("Ctrl+D",), asks=True),
        Command("open dataset folder", "Open a data set’s folder…", dialog_actions.open_dataset_folder, asks=True),
        None,
        Command("snapshot", "Save a snapshot", saving.snapshot, ("S",), kind),
        Command("copy", "Copy the picture", dialog_actions.copy_picture, ("Ctrl+C",), kind),
        Command("record", "Record or stop", saving.toggle_recording, ("R",), lambda: kind() not in (None, "pictures")),
        Command("save folder", "Folder for snapshots and recordings…", dialog_actions.choose_save_folder, asks=True),
        Command(
            "command",
            "Copy as command",
            dialog_actions.copy_command,
            ("Ctrl+Shift+C",),
            lambda: kind() and session.model.loaded,
        ),
        None,
        Command("mark in", "Mark in", partial(saving.mark, "in"), ("Shift+I",), can_mark),
        Command("mark out", "Mark out", partial(saving.mark, "out"), ("Shift+O",), can_mark),
        Command("clear marks", "Clear the marks", saving.clear_marks, ("Shift+X",), has_marks),
        Command("export", "Export annotated…", export, ("Ctrl+E",), can_export, asks=True),
        Command("cut", "Export as it is…", cut, ("Ctrl+Shift+E",), lambda: can_mark() and not saving.export, asks=True),
        None,
        Command("quit", "Quit", window.close, ("Q", "Ctrl+Q")),
    ]


def _model(window: WindowParts) -> list[Command | None]:
    session, dialog_actions = window.session, window.dialog_actions

    def is_comparing() -> object:
        return session.compare_model.loaded or session.compare_model.loading

    def compare() -> None:
        (session.compare_model.unload if is_comparing() else window.offer_comparisons)()

    def finds_objects() -> object:
        return session.shown and not (session.model.loaded and session.model.loaded.model.task == "classify")

    def is_cropping() -> object:
        return session.tile.crop or window.grid.stage.editor.tool is Crop

    def crop() -> None:
        window.grid.stage.editor.take_tool(None if is_cropping() else Crop)
        session.tile.set_crop(())

    def tiles() -> None:
        session.change(tiles=None if session.settings.tiles else "auto")

    return [
        Command("models", "Choose a model…", dialog_actions.choose_model, ("Ctrl+M",), asks=True),
        Command("labels", "Use a labels file…", dialog_actions.choose_labels, asks=True),
        None,
        Command("tiles", "Tiles, for small objects", tiles, (), finds_objects, lambda: session.settings.tiles),
        Command("crop", "Crop to a part", crop, ("X",), finds_objects, is_cropping, asks=True),
        None,
        Command(
            "compare", "Compare", compare, ("C",), lambda: session.model.loaded or is_comparing(), is_comparing, True
        ),
        Command(
            "compare model",
            "Another model to compare…",
            dialog_actions.choose_compare_model,
            (),
            lambda: session.model.loaded,
            asks=True,
        ),
        Command(
            "make faster",
            "Make it faster",
            lambda: session.speed_up.start(session.tile),
            (),
            lambda: session.speed_up.is_possible(session.tile),
            asks=True,
        ),
        Command("benchmark", "Benchmark…", dialog_actions.benchmark, ("Ctrl+B",), asks=True),
    ]


def _playback(window: WindowParts) -> list[Command | None]:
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
        Command("previous", "Previous file", lambda: session.sources.go(-1), ("<", "PgUp"), has_neighbours),
        Command("next", "Next file", lambda: session.sources.go(1), (">", "PgDown"), has_neighbours),
    ]


def _search(window: WindowParts) -> list[Command | None]:
    scans = window.session.scans

    def scan() -> None:
        """Turn to the list, and start a scan unless the one in hand is whole and up to date."""
        window.show_scan()
        shown = scans.shown
        if scans.can_start and not (shown and shown.is_current and shown.scan.is_finished):
            scans.start()

    def can_scan() -> object:
        return scans.can_start or scans.running or scans.shown

    def jump(name: str, key: str, *, forwards: bool) -> Command:
        return Command(name, name.capitalize(), partial(scans.jump, forwards=forwards), (key,), lambda: scans.shown)

    return [
        Command("scan", "Scan this video", scan, ("Ctrl+F",), can_scan, asks=True),
        Command("stop scan", "Stop the scan", scans.stop, (), lambda: scans.running),
        None,
        jump("next appearance", "Ctrl+Right", forwards=True),
        jump("previous appearance", "Ctrl+Left", forwards=False),
        None,
        Command("report", "Save the report…", window.dialog_actions.save_report, (), lambda: scans.shown, asks=True),
    ]


def _view(window: WindowParts) -> list[Command | None]:
    session, grid = window.session, window.grid

    def switch(name: str, title: str, key: str) -> Command:
        def is_on() -> bool:
            return bool(getattr(session.settings, name))

        return Command(
            name, title, lambda: session.change(lasting=True, tile=None, **{name: not is_on()}), (key,), checked=is_on
        )

    def theme(name: str, title: str) -> Command:
        return Command(name, title, lambda: session.change(theme=name), checked=lambda: session.settings.theme == name)

    def pan(name: str, across: int, down: int) -> Command:
        by = QPointF(-across * px(80), -down * px(80))
        return Command(f"pan {name}", f"Pan {name}", lambda: grid.stage.pan(by), (f"Shift+{name.capitalize()}",))

    return [
        Command("fullscreen", "Full screen", window.toggle_booth, ("F", "F11")),
        switch("panel", "Side panel", "Ctrl+P"),
        Command("timing", "Timing", window.toggle_timing, ("I",)),
        switch("mirror", "Mirror", "M"),
        None,
        Command("zoom in", "Zoom in", lambda: grid.stage.zoom(1.5), ("+", "=")),
        Command("zoom out", "Zoom out", lambda: grid.stage.zoom(1 / 1.5), ("-",)),
        Command("fit", "Fit the window", lambda: grid.stage.zoom(1 / MAX_ZOOM), ("0",)),
        *(pan(*way) for way in (("left", -1, 0), ("right", 1, 0), ("up", 0, -1), ("down", 0, 1))),
        None,
        theme("dark", "Dark"),
        theme("light", "Light"),
        theme("system", "As the system"),
    ]


def _booth(window: WindowParts) -> list[Command | None]:
    booth = window.booth

    def command(name: str, title: str, act: Callable[[], None], key: str) -> Command:
        def run() -> None:
            act()
            window.show_booth_controls()

        return Command(name, title, run, (key,), lambda: booth.is_open)

    return [
        *(
            command(task, task.capitalize(), partial(booth.choose_task, task), str(number))
            for number, task in enumerate(TASKS, 1)
        ),
        command("size", "Next model size", booth.next_size, "4"),
        command("device", "Next device", booth.next_device, "5"),
        command("tour", "Tour of the tasks", booth.toggle_tour, "6"),
        command("lock", "Lock or unlock the keys", booth.toggle_lock, LOCK_KEY),
    ]


def _grid(window: WindowParts) -> list[Command | None]:
    session, dialog_actions, grid = window.session, window.dialog_actions, window.grid

    def has_several() -> bool:
        return len(session.tiles) > 1

    def select(steps: int) -> None:
        session.select(session.tiles[(session.tiles.index(session.tile) + steps) % len(session.tiles)])

    return [
        Command("add source", "Add a source…", window.add_source, ("Ctrl+N",), asks=True),
        Command("remove source", "Remove this source", session.remove_tile, ("Ctrl+W",), has_several, asks=True),
        None,
        Command("enlarge", "Enlarge", grid.toggle_enlarged, ("E",), has_several, lambda: grid.is_enlarged),
        Command("next source", "Select the next", partial(select, 1), ("N",), has_several),
        Command("previous source", "Select the previous", partial(select, -1), ("Shift+N",), has_several),
        None,
        Command("open config", "Open a config file…", dialog_actions.open_config, asks=True),
        Command("save config", "Save as a config file…", dialog_actions.save_config, ("Ctrl+S",), asks=True),
    ]


def _count(window: WindowParts) -> list[Command | None]:
    session, dialog_actions, grid = window.session, window.dialog_actions, window.grid

    def can_count() -> object:
        return session.regions.setup

    def any_regions() -> object:
        return session.regions.all

    def tool(name: str, title: str, kind: Tool, key: str) -> Command:
        def take() -> None:
            grid.stage.editor.take_tool(None if grid.stage.editor.tool is kind else kind)
            window.show_counts()

        return Command(name, title, take, (key,), can_count, lambda: grid.stage.editor.tool is kind, asks=True)

    def is_tracking() -> object:
        return session.settings.track or session.regions.need_tracking

    def can_track() -> object:
        return can_count() and not session.regions.need_tracking

    def can_undo() -> object:
        return session.regions.can_undo or grid.stage.editor.tool

    def events_file() -> object:
        return session.events.path

    track, show = lambda: session.change(track=not session.settings.track), partial(toggle_overlay, session, "regions")
    return [
        Command("track", "Track objects", track, ("T",), can_track, is_tracking),
        tool("line", "Draw a line", Line, "D"),
        tool("zone", "Draw a zone", Zone, "Z"),
        tool("ignore", "Ignore an area", IgnoredArea, "A"),
        tool("ground", "Mark the ground, for speeds", Ground, "G"),
        Command("undo", "Undo a change to regions", lambda: grid.stage.editor.undo(), ("Ctrl+Z",), can_undo),
        Command("type region", "Type a line or zone…", dialog_actions.type_region, (), can_count, asks=True),
        Command("regions", "Show lines and zones", show, checked=lambda: "regions" not in session.settings.hide),
        Command("reset counts", "Reset the counts", session.reset_counts, (), any_regions),
        None,
        Command("load regions", "Load a set-up…", dialog_actions.load_regions, (), can_count, asks=True),
        Command(
            "save regions",
            "Save the set-up…",
            dialog_actions.save_regions,
            (),
            lambda: session.regions.shapes,
            asks=True,
        ),
        Command(
            "events",
            "Write events to a file…",
            dialog_actions.toggle_events,
            (),
            lambda: can_count() or events_file(),
            events_file,
            True,
        ),
    ]
