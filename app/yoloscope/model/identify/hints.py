"""What is known about a model before its graph is looked at, and where each fact came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from yoloscope.pictures import Size
from yoloscope.results import Task

Fit = Literal["letterbox", "stretch", "crop"]
Color = Literal["rgb", "bgr"]
Pair = tuple[float, float]

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_SCALE = (58.395, 57.12, 57.375)


@dataclass(frozen=True)
class Anchors:
    """Prior box sizes, as a file gives them. A head shares them out among its grids."""

    sizes: tuple[Pair, ...]
    """Width and height of each."""
    unit: Literal["pixel", "cell", "picture"] | None = None
    """None where the file does not say."""
    by_stride: Mapping[int, tuple[Pair, ...]] | None = None
    """Which of them belong to which grid, where the file says."""
    xy_scales: Mapping[int, float] = field(default_factory=dict)
    """Darknet's scale_x_y, by stride."""
    squared: bool = False
    """Sizes are (2·sigmoid)² of the anchor (YOLOv5, darknet's new_coords), not exponentials."""


@dataclass(frozen=True)
class Hints:
    """Facts from options, the catalog, metadata and side files. None means that nobody said."""

    task: Task | None = None
    head: str | None = None
    labels: tuple[str, ...] | None = None
    keypoint_shape: tuple[int, int] | None = None
    size: Size | None = None
    """The size it was exported or trained at."""
    stride: int | None = None
    suppressed: bool | None = None
    """The graph gives final objects: it is end-to-end, or holds NMS."""
    anchors: Anchors | None = None
    fit: Fit | None = None
    pad: int | None = None
    """The grey level of letterbox bars."""
    color: Color | None = None
    mean: tuple[float, ...] | None = None
    """Subtracted from 0..255 pixels: one value, or one per channel in the model's colour order."""
    scale: tuple[float, ...] | None = None
    """What pixels are then divided by."""
    origins: Mapping[str, str] = field(default_factory=dict)
    """For each field that is set, who said so: "metadata.yaml", "--task", "the catalog"."""

    def over(self, weaker: "Hints") -> "Hints":
        """These hints, with their gaps filled from `weaker`."""
        stated = {name: value for name, value in vars(self).items() if value is not None}
        return replace(weaker, **{**stated, "origins": {**weaker.origins, **self.origins}})


def stated_by(origin: str, **facts: Any) -> Hints:
    """Hints from those facts that are not None."""
    known = {name: value for name, value in facts.items() if value is not None}
    return Hints(**known, origins=dict.fromkeys(known, origin))


def without(hints: Hints, *names: str) -> Hints:
    blank: dict[str, Any] = {field.name: None for field in fields(hints) if field.name in names}
    return replace(hints, **blank, origins={name: who for name, who in hints.origins.items() if name not in names})
