"""Saves the grid as a config file."""

from collections.abc import Collection
from dataclasses import replace
from itertools import count
from pathlib import Path

from yoloscope.config import MODEL_KEYS, Config
from yoloscope.errors import InputError
from yoloscope.gui.state.model_slot import ModelSlot
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.settings import OPTION_KEYS, Settings, resolved, settings_of
from yoloscope.gui.state.startup import TOPIC
from yoloscope.gui.state.tile import Tile
from yoloscope.options import GEOMETRY_KEYS
from yoloscope.sources.opening import is_live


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
        session.notifications.post(TOPIC, "warning", f"Saved {path}", remedy)
    else:
        session.notifications.post(TOPIC, "info", f"Saved {path}", "`yoloscope run` and `yoloscope serve` take it too.")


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
    if request is None or (request.name, request.options) == (before.model, before.model_options()):
        unchanged += MODEL_KEYS
    return config.but(**{key: getattr(before, key) for key in unchanged})


def _free_name(source: str, taken: Collection[str | None]) -> str:
    stem = "camera" if is_live(source) else Path(source).stem.strip(" *?")[:70] or "camera"
    names = (f"{stem}-{number}" if number > 1 or stem == "camera" else stem for number in count(1))
    return next(name for name in names if name not in taken)
