"""Saves the grid as a config file."""

from pathlib import Path

from yoloscope.config_file import write_config
from yoloscope.errors import InputError
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.startup import TOPIC
from yoloscope.gui.state.tile import without_geometry
from yoloscope.sources.opening import is_camera, is_live


def save_config(session: Session, path: Path) -> None:
    """It writes the disk."""
    cameras, taken = [], {tile.base.name for tile in session.tiles}
    for tile in session.tiles:
        config, feed = tile.config(), tile.sources.feed
        if source := (feed and feed.folder) or config.source:
            taken.add(name := tile.base.name or _free_name(source, taken))
            cameras.append(config.but(source=source, name=name))
    if not cameras:
        raise InputError("There is no source to save.", "Open a camera or a stream first.")
    if any(camera.classes == () for camera in cameras):
        raise InputError("No class is shown, and a config file cannot say that.", "Tick at least one class.")
    shared = session.shared.but(**session.shared_settings.options(), **session.shared_model.options())
    if not session.file:
        shared = without_geometry(shared).but(camera_mode=None)
    if variables := write_config(path, shared, cameras, session.file):
        remedy = f"It holds no password. Before it is opened, set: {', '.join(variables)}."
        session.notifications.post(TOPIC, "warning", f"Saved {path}", remedy)
    else:
        session.notifications.post(TOPIC, "info", f"Saved {path}", "`yoloscope run` and `yoloscope serve` take it too.")


def _free_name(source: str, taken: set[str | None]) -> str:
    stem = "camera" if is_live(source) or is_camera(source) else Path(source).stem.strip(" *?")[:70] or "camera"
    names = (f"{stem}-{number}" if number > 1 or stem == "camera" else stem for number in range(1, 999))
    return next(name for name in names if name not in taken)
