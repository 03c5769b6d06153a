"""Fills a session from the command line or a config file, and turns a session back into either.

Both win over the stored settings, for this run only.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path

from yoloscope.config import MAX_LIVE_SOURCES, MODEL_KEYS, Config
from yoloscope.config_file import ConfigFile, read_config
from yoloscope.errors import InputError, YoloscopeError
from yoloscope.gui.state.model_slot import ModelRequest, ModelSlot, request_for
from yoloscope.gui.state.review import is_dataset
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.settings import OPTION_KEYS, Settings, ids_of, resolved, settings_of
from yoloscope.gui.state.tile import Tile
from yoloscope.options import GEOMETRY_KEYS, OPTIONS, OutputOptions, RecordingOptions, flags
from yoloscope.pipeline.batch import expanded
from yoloscope.sinks.paths import AlreadyExists
from yoloscope.sources.files import is_list
from yoloscope.sources.opening import is_live
from yoloscope.sources.redaction import redact

TOPIC = "config"
_EVENTS_TOPIC = "config events"
_UNUSED_TOPIC = "unused keys"
_UNUSED_KEYS = (
    *(key for key in OutputOptions.declared() if key not in ("events", "append", "overwrite")),
    *RecordingOptions.declared(),
)
_IF_EVENTS_EXIST = (
    "In the config file, add append = true or overwrite = true, or put {time} in the name. Then open it again."
)


@dataclass(frozen=True)
class Launch:
    shared: Config = field(default_factory=Config)
    sources: tuple[Config, ...] = ()
    """Without any, the first camera."""
    file: ConfigFile | None = None
    fullscreen: bool = False


def tiled(configs: tuple[Config, ...]) -> tuple[Config, ...]:
    """Give a config for each tile.

    A list gives each of its sources a tile. A folder stays in one, to be stepped through.
    """
    tiles = tuple(each for config in configs for each in (expanded([config]) if is_list(config.source) else [config]))
    if len(tiles) > MAX_LIVE_SOURCES:
        raise InputError(
            f"There are {len(tiles)} sources, and the grid holds {MAX_LIVE_SOURCES}.", "Name fewer, or their folder."
        )
    return tiles


def start(session: Session, launch: Launch) -> None:
    shared, configs = launch.shared, launch.sources or (launch.shared,)
    # A file means the same here as to `run`. Only blur stays on, since the user may count on it.
    usual = {key: getattr(Settings(), key) for key in OPTION_KEYS if launch.file and key != "blur"}
    session.always_loop = session.always_loop or launch.fullscreen
    session.shared, session.file = shared, launch.file
    slots = {_model_key(shared): session.shared_model}
    tiles = [_tile(session, config, slots, is_from_file=bool(launch.file)) for config in configs]
    if launch.file:
        _attach_events_files(session, tiles)
        _name_unused_keys(session, launch.file)
    session.set_tiles(tiles, tiles[0])
    session.change_shared(**usual | settings_of(shared))
    if any(tile.model is session.shared_model for tile in tiles):  # First, so that a video finds a model to wait for.
        request, *fallbacks = [_request(shared)] if launch.file else _requests(shared, session)
        old = session.shared_model.loaded
        if old and not old.request.is_same_model(request):
            session.shared_model.unload()  # Or it would count and write events until the new one is ready.
        session.shared_model.load(request, fallbacks)
    for tile, config in zip(tiles, configs, strict=True):
        if tile.model.tried is None:
            tile.model.load(_request(config))
        if len(tiles) == 1 and is_dataset(config.source):
            session.open_dataset(Path(config.source))
        else:
            tile.sources.open(config.source or None, config.camera_mode, insist=len(tiles) > 1 or bool(launch.file))


def open_config(session: Session, path: Path) -> None:
    """Replace the tiles with a config file's cameras. It reads the disk."""
    file = read_config(path)
    start(session, Launch(file.shared, file.cameras, file))


def open_grid(session: Session, texts: list[str]) -> None:
    """Sources in place of the selected tile's, each in a tile of its own. It reads the disk."""
    configs = tiled(tuple(Config(source=text) for text in texts))
    for place, config in enumerate(configs):
        if place:
            session.add_tile()
        session.sources.open(config.source, insist=len(configs) > 1)


def _tile(session: Session, config: Config, slots: dict[object, ModelSlot], *, is_from_file: bool) -> Tile:
    key = _model_key(config)
    if key not in slots:
        slots[key] = session.new_model_slot(f"model of {config.name}")
    tile, own, shared = session.new_tile(config, slots[key]), settings_of(config), settings_of(session.shared)
    usual = {key: getattr(Settings(), key) for key in shared}
    tile.own = {key: value for key, value in (usual | own).items() if value != shared.get(key)}
    tile.recalls_regions = not is_from_file
    return tile


def _attach_events_files(session: Session, tiles: Sequence[Tile]) -> None:
    """Give each tile the `events` file of its camera. If one cannot be used, the cameras open without any."""
    session.notifications.dismiss(_EVENTS_TOPIC)
    configs = {tile: tile.base.but(**{key: OPTIONS[key].default for key in _UNUSED_KEYS}) for tile in tiles}
    try:
        files = session.events.plan(list(configs.values()))
        first_track_id = files.first_track_id()
    except YoloscopeError as error:
        remedy = _IF_EVENTS_EXIST if isinstance(error, AlreadyExists) else error.remedy
        session.notifications.post(_EVENTS_TOPIC, "error", f"No events are being saved. {error.cause}", remedy)
        return
    for tile, config in configs.items():
        tile.new_event_sinks, tile.sources.first_track_id = partial(files.sinks, config), first_track_id


def _name_unused_keys(session: Session, file: ConfigFile) -> None:
    """Say which of a config file's keys have no effect in the window."""
    outputs = [key for key in _UNUSED_KEYS if any(key in camera.given() for camera in file.cameras)]
    parts = []
    if outputs:
        parts.append(f"{', '.join(outputs)} to `yoloscope run`")
    if file.service:
        parts.append(f"{', '.join(file.service)} to `yoloscope serve`")
    if parts:
        text = f"The window does not use all of {file.path.name}. It leaves {', and '.join(parts)}."
        session.notifications.post(_UNUSED_TOPIC, "warning", text)
    else:
        session.notifications.dismiss(_UNUSED_TOPIC)


def _model_key(config: Config) -> object:
    return tuple(getattr(config, key) for key in MODEL_KEYS)


def _request(config: Config) -> ModelRequest:
    return ModelRequest(config.model, config.model_options())


def _requests(config: Config, session: Session) -> list[ModelRequest]:
    """What was only remembered may be gone, and then gives way. What was named never does."""
    given, stored = config.model_options(), session.request
    if config.model is not None:
        stored = request_for(config.model, stored.options, session.shared_settings)
    last = stored.options
    options = replace(
        given,
        device=given.device if config.device else last.device,
        precision=given.precision if config.device or config.precision else last.precision,
        input_size=given.input_size if config.input_size else last.input_size,
        labels=given.labels or last.labels,
    )
    requests = [ModelRequest(stored.name, options), ModelRequest(stored.name, given), ModelRequest(config.model, given)]
    return [request for index, request in enumerate(requests) if request not in requests[:index]]


def save_config(session: Session, path: Path) -> None:
    """Save the tiles as cameras. It writes the disk."""
    from yoloscope.config_writer import write_config

    cameras = _cameras(session)
    if not cameras:
        raise InputError("There is no source to save.", "Open a camera or a stream first.")
    if any(camera.classes == () for camera in cameras):
        raise InputError("No class is shown, and a config file cannot say that.", "Tick at least one class.")
    session.file, variables = write_config(path, _shared(session), cameras, session.file)
    if variables:
        remedy = f"Variables stand for its passwords. Before it is opened, set: {', '.join(variables)}."
        session.notifications.post(TOPIC, "warning", f"Saved {path}", remedy, file=path)
    else:
        session.notifications.post(
            TOPIC, "info", f"Saved {path}", "`yoloscope run` and `yoloscope serve` take it too.", file=path
        )


def _shared(session: Session) -> Config:
    settings, slot = session.shared_settings, session.shared_model
    if session.file is None:
        return session.shared.without_geometry().but(camera_mode=None, **settings.options(), **slot.options())
    before = session.file.shared
    return _as_before(before.but(**settings.options(), **slot.options()), before, settings, slot)


def _cameras(session: Session) -> list[Config]:
    before = {camera.name: camera for camera in session.file.cameras} if session.file else {}
    taken = {tile.base.name for tile in session.tiles}
    cameras = []
    for tile in session.tiles:
        config, feed = _with_size(tile), tile.sources.feed
        source = (feed and feed.folder) or config.source
        if not source:
            continue
        name = tile.base.name or _free_name(source, taken)
        taken.add(name)
        if name in before:
            config = _as_before(config, before[name], tile.settings, tile.model)
        cameras.append(config.but(source=source, name=name))
    return cameras


def _with_size(tile: Tile) -> Config:
    """Give a tile's config with the size of the picture that its geometry is in."""
    config, feed = tile.config().with_drawn_as_options(), tile.sources.feed
    size = feed.setup.size if feed and feed.setup else None  # Still pictures have none: each may be another size.
    if size is None or not any(getattr(config, key) for key in GEOMETRY_KEYS):
        return config
    return config if config.size and not config.in_source_pixels else config.scaled_to(size)


def _as_before(config: Config, before: Config, settings: Settings, slot: ModelSlot) -> Config:
    """Keep the file's own spelling of what the user has not changed, such as `conf = 0.25` or a class's number.

    Otherwise it would pass for a change, and undo an edit that was made to the file meanwhile.
    """
    labels = slot.loaded.model.labels if slot.loaded else ()
    then = replace(Settings(), **settings_of(before))
    then = replace(then, classes=then.classes and resolved(then.classes, labels), blur=resolved(then.blur, labels))
    unchanged = [key for key in OPTION_KEYS if getattr(settings, key) == getattr(then, key)]
    request = slot.loaded.request if slot.loaded else slot.tried
    if request is None or request.is_same_model(_request(before)):
        unchanged += MODEL_KEYS
    return config.but(**{key: getattr(before, key) for key in unchanged})


def _free_name(source: str, taken: Collection[str | None]) -> str:
    stem = "camera" if is_live(source) else Path(source).stem.strip(" *?")[:70] or "camera"
    names = (f"{stem}-{number}" if number > 1 or stem == "camera" else stem for number in count(1))
    return next(name for name in names if name not in taken)


def run_command(tile: Tile) -> list[str]:
    """Give the `yoloscope run` line that does what a tile is doing.

    Defaults are left out, and a stream's password is replaced by stars.
    """
    config, loaded = tile.config(), tile.model.loaded
    if config.classes == ():
        raise InputError("No class is shown, and a command cannot say that.", "Tick at least one class.")
    feed = tile.sources.feed
    if feed and feed.player.size:  # No flag says what size the geometry was drawn at.
        config = config.scaled_to(feed.player.size)
    options = config.given()
    for key in options.keys() & {"classes", "blur"}:  # In a list, a name with a comma goes by its number.
        labels = loaded.model.labels if loaded else ()
        options[key] = [min(ids_of([name], labels), default=name) if "," in name else name for name in options[key]]
    return ["yoloscope", "run", redact(config.source), *flags(options)]
