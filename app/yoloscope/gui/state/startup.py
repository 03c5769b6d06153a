"""Fills a session from the command line or a config file, which win over the stored settings for this run."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from yoloscope.config import MAX_LIVE_SOURCES, MODEL_KEYS, Config
from yoloscope.config_file import ConfigFile, read_config
from yoloscope.errors import InputError
from yoloscope.gui.state.last_model import request_for
from yoloscope.gui.state.model_slot import ModelSlot, Request
from yoloscope.gui.state.review import is_dataset
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.settings import OPTION_KEYS, Settings, settings_of
from yoloscope.gui.state.tile import Tile
from yoloscope.pipeline.source_list import expanded
from yoloscope.sources.files import is_list

TOPIC = "config"


@dataclass(frozen=True)
class Launch:
    shared: Config = field(default_factory=Config)
    sources: tuple[Config, ...] = ()
    """Without any, the first camera."""
    file: ConfigFile | None = None
    fullscreen: bool = False


def tiled(configs: tuple[Config, ...]) -> tuple[Config, ...]:
    """A list gives each of its sources a tile. A folder stays in one, to be stepped through."""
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
    session.set_tiles(tiles, tiles[0])
    session.change_shared(**usual | settings_of(shared))
    if any(tile.model is session.shared_model for tile in tiles):  # First, so that a video finds a model to wait for.
        request, *fallbacks = [_request(shared)] if launch.file else _requests(shared, session)
        session.shared_model.load(request, fallbacks)
    for tile, config in zip(tiles, configs, strict=True):
        if tile.model.tried is None:
            tile.model.load(_request(config))
        if len(tiles) == 1 and is_dataset(config.source):
            session.open_dataset(Path(config.source))
        else:
            tile.sources.open(config.source or None, config.camera_mode, insist=len(tiles) > 1 or bool(launch.file))


def open_config(session: Session, path: Path) -> None:
    """It reads the disk."""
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
    if (key := _model_key(config)) not in slots:
        slots[key] = session.new_model_slot(f"model of {config.name}")
    tile, own, shared = session.new_tile(config, slots[key]), settings_of(config), settings_of(session.shared)
    usual = {key: getattr(Settings(), key) for key in shared}
    tile.own = {key: value for key, value in (usual | own).items() if value != shared.get(key)}
    tile.recalls_regions = not is_from_file
    return tile


def _model_key(config: Config) -> object:
    return tuple(getattr(config, key) for key in MODEL_KEYS)


def _request(config: Config) -> Request:
    return Request(config.model, config.model_options())


def _requests(config: Config, session: Session) -> list[Request]:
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
    requests = [Request(stored.name, options), Request(stored.name, given), Request(config.model, given)]
    return [request for index, request in enumerate(requests) if request not in requests[:index]]
