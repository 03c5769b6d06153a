"""The options that several commands share, and their translation for the pipeline.

Imports wait until they are needed, so that `--help` and a mistyped option answer at once.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from yoloscope.errors import InputError

if TYPE_CHECKING:
    from yoloscope.model.model import Model
    from yoloscope.model.options import ModelOptions
    from yoloscope.pipeline.choices import Choices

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

    def options(self, device: str = "AUTO", precision: str = "auto", input_size: str = "auto") -> ModelOptions:
        from yoloscope.model.identify.hints import Hints
        from yoloscope.model.options import ModelOptions, parse_input_size

        facts: dict[str, Any] = {
            "head": self.head and self.head.strip().lower().replace("_", "-"),
            "task": self.task,
            "keypoint_shape": _keypoint_shape(self.keypoints),
            "fit": self.fit,
            "color": self.color,
            "mean": _channel_values("--mean", self.mean),
            "scale": _channel_values("--scale", self.scale),
        }
        origins = {fact: f"--{fact}".replace("keypoint_shape", "keypoints") for fact, value in facts.items() if value}
        if self.keypoints and not self.task:
            facts["task"], origins["task"] = "pose", "--keypoints"
        hints = Hints(**facts, origins=origins)
        return ModelOptions(device, precision, parse_input_size(input_size), self.labels, self.anchors, hints)


@Parameter(name="*", group="Running the model")
@dataclass(frozen=True, kw_only=True)
class DeviceFlags:
    device: str | None = None
    """AUTO (the default), CPU, GPU, GPU.1 or NPU."""
    precision: str | None = None
    """auto (the default), f32, f16 or bf16."""
    input_size: str | None = None
    """auto (the default: the source's aspect ratio), export, N or WxH."""

    def options(self, reading: ReadingFlags) -> ModelOptions:
        return reading.options(self.device or "AUTO", self.precision or "auto", self.input_size or "auto")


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
    """Overlays to leave out: boxes, masks, labels, scores, skeletons, trails, regions."""
    blur: str | None = None
    """Classes to blur, such as person,car."""
    mask_opacity: float | None = None
    """From 0 to 1."""
    mirror: bool = False
    """Flip the picture left to right; text stays readable."""


@Parameter(name="*", group="Tracking and counting")
@dataclass(frozen=True, kw_only=True)
class CountingFlags:
    track: bool = False
    """Give objects ids that last."""
    line: Repeated = None
    """Count crossings of NAME=x1,y1,x2,y2, in source pixels. The name is optional; repeatable."""
    zone: Repeated = None
    """Count what is inside NAME=x1,y1,x2,y2,x3,y3...; repeatable."""
    regions: Path | None = None
    """Lines and zones saved from the window."""
    anchor_point: Literal["center", "bottom"] | None = None
    """The point of a box that counts. Default: center."""


def choices_from(objects: ObjectFlags, look: LookFlags, counting: CountingFlags) -> Choices:
    from yoloscope.pipeline.choices import Choices

    return Choices(
        conf=objects.conf,
        iou=objects.iou,
        max_objects=objects.max_objects,
        classes=objects.classes,
        hide=tuple(word.strip().lower() for text in look.hide or () for word in text.split(",") if word.strip()),
        blur=look.blur,
        mask_opacity=look.mask_opacity,
        mirror=look.mirror,
        track=counting.track,
        lines=tuple(counting.line or ()),
        zones=tuple(counting.zone or ()),
        regions_file=counting.regions,
        anchor_point=counting.anchor_point,
    )


def load_with_progress(name: str | None, options: ModelOptions) -> Model:
    from yoloscope.cli.console import download_progress, show_notice
    from yoloscope.pipeline.loading import load_model

    with download_progress() as progress:
        return load_model(name, options, notify=show_notice, progress=progress)


def _keypoint_shape(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*([1-9][0-9]{0,3})\s*[,x]\s*([23])\s*", text)
    if not match:
        raise InputError(f"--keypoints {text} is not N,D.", "Give their number, and 2 or 3 values for each: 17,3.")
    return int(match[1]), int(match[2])


def _channel_values(option: str, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        values = tuple(float(word) for word in text.replace(",", " ").split())
    except ValueError:
        values = ()
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)) or (option == "--scale" and not all(values)):
        example = "255 or 58.4,57.1,57.4, and no zero" if option == "--scale" else "127.5 or 123.7,116.3,103.5"
        raise InputError(f"{option} {text} cannot be used.", f"Give one number or three, such as {example}.")
    return values
