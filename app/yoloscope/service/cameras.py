"""Makes a camera of whatever `serve` is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yoloscope.config import Config
from yoloscope.errors import InputError, Notify
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.service.live_view import LiveView
from yoloscope.service.sinks.camera_log import CameraLog
from yoloscope.sources.address import is_address
from yoloscope.sources.looped import LoopedSource
from yoloscope.sources.opening import DEMO, is_live, open_first_camera, open_source
from yoloscope.sources.source import Source

_SNAPSHOT_FPS = 1.0


@dataclass
class Camera:
    pipeline: Pipeline
    log: CameraLog
    view: LiveView
    problem: str | None = None
    """Why it was last lost."""


def open_as_camera(text: str, *, notify: Notify, fps: float | None, **options: Any) -> Source:
    """A video plays in a loop, and a picture's address is asked for again and again."""
    source = open_source(text, notify=notify, fps=fps, **options)
    if source.live:
        return source
    if source.kind == "video":
        return LoopedSource(source, notify)
    source.close()
    if is_address(text) and fps is None:
        return open_as_camera(text, notify=notify, fps=_SNAPSHOT_FPS, **options)
    raise InputError(
        f"{source.name} is still pictures, and `serve` watches cameras, streams and videos.",
        "Name one of those, or use `yoloscope run`.",
    )


def unnamed_cameras(sources: Sequence[str], options: Mapping[str, Any], notify: Notify) -> list[Config]:
    """For sources from the command line. With none, the first camera that gives pictures, or the demo."""
    if not sources:
        camera = open_first_camera(notify=notify, camera_mode=options.get("camera_mode"))
        if camera:
            camera.close()
        sources = [camera.name if camera else DEMO]
    # SQLite, JSON and MQTT take no bytes of a file name that are not UTF-8.
    stems = (Path(text).stem.encode(errors="replace").decode() for text in sources)
    names = ["camera" if is_live(text) else stem or "camera" for text, stem in zip(sources, stems, strict=True)]
    return [
        Config.parse(source=text, name=f"{name} {number}" if names.count(name) > 1 else name, **options)
        for number, (text, name) in enumerate(zip(sources, names, strict=True), 1)
    ]
