"""The cameras of `serve`, made of whatever it is given."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from yoloscope.config import Config
from yoloscope.errors import InputError, Notice, Notify
from yoloscope.model.model import Model
from yoloscope.model.options import MergedClasses
from yoloscope.pictures import Size
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.service.live_view import LiveView
from yoloscope.service.scene_memory import SceneMemory
from yoloscope.service.sinks.camera_log import CameraLog
from yoloscope.service.sinks.clip_stream import ClipStream
from yoloscope.service.sinks.database import Database
from yoloscope.sinks.records.counts import sides_of
from yoloscope.sources.address import is_address
from yoloscope.sources.looped import LoopedSource
from yoloscope.sources.opening import DEMO, is_live, open_first_camera, open_source
from yoloscope.sources.redaction import redact, source_name
from yoloscope.sources.source import Source

_SNAPSHOT_FPS = 1.0


@dataclass
class Camera:
    """One camera as others see it: by its name, and never by its address."""

    pipeline: Pipeline
    log: CameraLog
    view: LiveView
    outputs: Config
    """The config under which its output files were planned."""
    source: Source | None = None
    """From the moment that it is open, which is a little before its pipeline has it."""
    size_memory: "SizeMemory | None" = None
    scene: SceneMemory | None = None
    clip_settings: object = None
    """All that its log's recorder was made of."""
    clip_stream: ClipStream | None = None

    @property
    def status(self) -> Literal["ok", "lost"]:
        """Whether it gives results. Its problems say why not."""
        return "ok" if self.log.current else "lost"

    @property
    def is_failing(self) -> bool:
        """Whether the box loses what this camera sends: its frames give no results, or a sink fails."""
        return any(problem.kind in ("stalled", "sink") for problem in self.pipeline.health.problems)

    def problems(self) -> list[str]:
        """What is wrong with it, and the remedies, the gravest first."""
        texts = (self.without_address(str(problem)) for problem in self.pipeline.health.problems)
        return [text.removeprefix(f"{self.pipeline.name}: ") for text in texts]

    def without_address(self, text: str) -> str:
        """Put its name for its address. Masking is not enough, since a key in a path can read as a word."""
        source = self.pipeline.config.source
        if is_address(source):
            text = text.replace(source_name(source), self.pipeline.name)
        regions = [name for region in self.log.regions for name in (region.name, *sides_of(region))]
        return redact(text, shown=[self.pipeline.name, *regions])

    def class_names(self) -> dict[int, str]:
        assert self.pipeline.detector
        return class_names(self.pipeline.config, self.pipeline.detector.model)

    def chosen_classes(self) -> list[str]:
        """The names of the classes that it keeps. It is empty where none is left out."""
        assert self.pipeline.detector
        config, model = self.pipeline.config, self.pipeline.detector.model
        return [] if config.classes is None else list(counted_classes(config, model))

    def stop_clips(self) -> None:
        if self.clip_stream:
            self.clip_stream.close()
            self.pipeline.health.resolve("clips")
        clips, self.log.clips, self.clip_stream = self.log.clips, None, None
        if clips:
            clips.close()


class SizeMemory:
    """Remembers the size at which a camera was first counted, for a config file that states none."""

    def __init__(self, config: Config, database: Database, old_name: str) -> None:
        """`old_name` is the one that the camera has had so far."""
        self._database, self._key = database, f"size:{config.name}"
        shapes = [shape.points for shape in config.shapes]
        self._shapes = [json.dumps(shape) for shape in (*shapes, config.crop) if shape]
        size, shapes_then = json.loads(database.state(f"size:{old_name}", "[null, []]"))
        self.size: Size | None = None
        """None at first, and once all its lines, zones and crop have been drawn anew."""
        if set(self._shapes) & set(shapes_then):
            self.size = size[0], size[1]

    def announce_scaling(self, source: Source, notify: Notify) -> None:
        if self.size and source.size and source.size != self.size:
            first, now = (f"{width}x{height}" for width, height in (self.size, source.size))
            text = (
                f"It was first counted at {first}, and now gives {now}, so its lines, zones and crop are scaled. "
                "If they were drawn on another size, set `size`."
            )
            notify(Notice(text))

    def save(self, source: Source | None) -> None:
        """Store it under the camera's present name. `source` is None while that is not open."""
        size = self.size or (source and source.size)
        if size:
            self._database.set_state(self._key, json.dumps([size, self._shapes]))


def class_names(config: Config, model: Model) -> dict[int, str]:
    """Give the names of all the classes that a camera could count, by their ids."""
    merged = MergedClasses.of(config.merge, model.labels)
    every_class = tuple(range(len(model.labels) or model.spec.head.class_count or 0))
    return {class_id: merged.label(class_id) for class_id in sorted(merged.ids(every_class))}


def counted_classes(config: Config, model: Model) -> tuple[str, ...]:
    kept = config.thresholds(model.labels).classes
    return tuple(name for class_id, name in class_names(config, model).items() if kept is None or class_id in kept)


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
