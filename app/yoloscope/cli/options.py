"""The options that several commands share, and their translation for the pipeline.

Imports wait until they are needed, so that `--help` and a mistyped option answer at once.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

if TYPE_CHECKING:
    from yoloscope.config import Config
    from yoloscope.model.model import Model
    from yoloscope.model.options import ModelOptions

Repeated = Annotated[list[str] | None, Parameter(negative=())]


@Parameter(name="*", group="Reading the model")
@dataclass(frozen=True, kw_only=True)
class ReadingFlags:
    labels: Path | None = None
    """Class names: .txt, .names, YAML or JSON."""
    anchors: Path | None = None
    """Anchor sizes, for raw grids."""
    head: str | None = None
    """The output layout, as `inspect` names it."""
    task: Literal["detect", "segment", "pose", "obb", "classify"] | None = None
    """What the model does."""
    keypoints: str | None = None
    """N,D: the number of keypoints, and 2 or 3 values for each."""
    fit: Literal["letterbox", "stretch", "crop"] | None = None
    """How a picture is put into the input."""
    color: Literal["rgb", "bgr"] | None = None
    """The colour order that the model takes."""
    mean: str | None = None
    """Subtracted from 0..255 pixels: one value or three."""
    scale: str | None = None
    """What pixels are then divided by: one value or three."""

    def options(self, device: str = "AUTO") -> ModelOptions:
        return config_from(self, device=device).model_options()


@Parameter(name="*", group="Running the model")
@dataclass(frozen=True, kw_only=True)
class DeviceFlags:
    device: str | None = None
    """AUTO (the default), CPU, GPU, GPU.1 or NPU."""
    precision: str | None = None
    """auto (the default), f32, f16, bf16, or int8 for a quantised model."""
    input_size: str | None = None
    """auto (the default: the source's aspect ratio), export, N or WxH."""

    def options(self, reading: ReadingFlags) -> ModelOptions:
        return config_from(self, reading).model_options()


@Parameter(name="*", group="Reading the source")
@dataclass(frozen=True, kw_only=True)
class SourceFlags:
    camera_mode: str | None = None
    """WxH@FPS. Default: about 1280x720@30."""
    aspect: str | None = None
    """The picture's true shape, such as 16:9, where the file does not say. Coordinates stay as they are."""
    source_fps: float | None = None
    """The rate of a file that has no timing."""
    fps: float | None = None
    """At most this many results a second from each source. A picture's URL is asked for this often."""
    skip_still: bool = False
    """Do not infer a frame in which nothing has moved: it gets the last objects."""


@Parameter(name="*", group="Small objects")
@dataclass(frozen=True, kw_only=True)
class AreaFlags:
    tiles: str | None = None
    """Also infer overlapping tiles of N source pixels. auto is the network's size."""
    crop: str | None = None
    """x1,y1,x2,y2: infer only this part. Coordinates stay those of the whole picture."""


@Parameter(name="*", group="Choosing objects")
@dataclass(frozen=True, kw_only=True)
class ObjectFlags:
    conf: float | None = None
    """The lowest score kept. Default: 0.25; for eval, 0.001."""
    iou: float | None = None
    """The overlap above which NMS drops a box. Default: 0.7, or 0.45 for anchor-based heads."""
    max_objects: int | None = None
    """The most objects in a frame. Default: 300; for eval, 100."""
    classes: str | None = None
    """Names or numbers, such as person,car."""


@Parameter(name="*", group="The look")
@dataclass(frozen=True, kw_only=True)
class LookFlags:
    hide: Repeated = None
    """Overlays to leave out: boxes, masks, labels, scores, skeletons, trails, regions, or all."""
    blur: str | None = None
    """Classes to blur, such as person,car."""
    annotate_blurred: bool = False
    """Draw masks, skeletons and labels on blurred objects too."""
    mask_opacity: float | None = None
    """From 0 to 1. Default: 0.4."""
    mirror: bool = False
    """Flip the picture left to right; text stays readable."""


@Parameter(name="*", group="Tracking and counting")
@dataclass(frozen=True, kw_only=True)
class CountingFlags:
    track: bool = False
    """Give objects ids that last."""
    line: Repeated = None
    """Count crossings of NAME=x1,y1,x2,y2, in source pixels. door:in/out=... names its sides; repeatable."""
    zone: Repeated = None
    """Count what is inside NAME=x1,y1,x2,y2,x3,y3...; repeatable."""
    regions: Path | None = None
    """Lines and zones saved from the window."""
    anchor_point: Literal["center", "bottom"] | None = None
    """The point of a box that counts. Default: center."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class PipelineFlags:
    source: SourceFlags = SourceFlags()
    running: DeviceFlags = DeviceFlags()
    reading: ReadingFlags = ReadingFlags()
    area: AreaFlags = AreaFlags()
    objects: ObjectFlags = ObjectFlags()
    look: LookFlags = LookFlags()
    counting: CountingFlags = CountingFlags()

    def given(self, *others: object, **more: object) -> dict[str, Any]:
        return _given(*vars(self).values(), *others, **more)


def _given(*groups: object, **more: object) -> dict[str, Any]:
    """The options that were typed, by their keys in a `Config`."""
    from yoloscope.config import as_typed

    values = {key: value for group in groups for key, value in vars(group).items()} | more
    typed = {key: value for key, value in values.items() if value is not None and value is not False}
    typed |= {key: str(value) for key, value in typed.items() if isinstance(value, Path)}
    return {key: as_typed(key, tuple(value) if isinstance(value, list) else value) for key, value in typed.items()}


def config_from(*groups: object, **more: object) -> Config:
    from yoloscope.config import Config

    return Config(**_given(*groups, **more))


def load_with_progress(name: str | None, options: ModelOptions) -> Model:
    from yoloscope.cli.console import download_progress, show_notice
    from yoloscope.pipeline.loading import load_model

    with download_progress() as progress:
        return load_model(name, options, notify=show_notice, progress=progress)
