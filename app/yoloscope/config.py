"""The one description of a pipeline. Flags, the window's settings, a config file and Python arguments become it."""

import math
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal

import msgspec

from yoloscope.analytics.setup import Setup, read_setup
from yoloscope.draw.look import Look
from yoloscope.errors import InputError
from yoloscope.model.identify.hints import Hints
from yoloscope.model.options import ModelOptions, Thresholds, class_ids, format_input_size, parse_input_size
from yoloscope.regions import AnchorPoint, Line, Region, check_names, check_region, parse_line, parse_zone, region_text
from yoloscope.results import Size, Task
from yoloscope.system.folders import user_path

MAX_LIVE_SOURCES = 64
OVERLAYS = ("boxes", "masks", "labels", "scores", "skeletons", "trails", "regions")

MIN_TILE = 64

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in whole pixels."""
Classes = str | tuple[str | int, ...]

MODEL_KEYS = (
    *("model", "device", "precision", "input_size", "labels", "anchors"),
    *("head", "task", "keypoints", "fit", "color", "mean", "scale"),
)
"""Pipelines that agree in these share one model."""


class Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The options of `run`, by their flags' names. None is the default.

    Making one checks all that can be checked without a model, a source or the disk.
    """

    model: str | None = None
    device: str | None = None
    precision: str | None = None
    input_size: str | None = None
    labels: str | None = None
    anchors: str | None = None
    head: str | None = None
    task: Task | None = None
    keypoints: str | None = None
    fit: Literal["letterbox", "stretch", "crop"] | None = None
    color: Literal["rgb", "bgr"] | None = None
    mean: str | None = None
    scale: str | None = None

    camera_mode: str | None = None
    aspect: Fraction | None = None
    source_fps: float | None = None
    fps: float | None = None
    frames: int | None = None
    skip_still: bool | None = None
    """None is off, except for `serve`."""
    tiles: str | None = None
    crop: str | None = None

    conf: float | None = None
    iou: float | None = None
    max_objects: int | None = None
    classes: Classes | None = None

    hide: tuple[str, ...] = ()
    blur: Classes | None = None
    annotate_blurred: bool = False
    mask_opacity: float | None = None
    mirror: bool = False

    track: bool = False
    line: tuple[str, ...] = ()
    zone: tuple[str, ...] = ()
    regions: str | None = None
    anchor_point: AnchorPoint | None = None
    size: tuple[int, int] | None = None
    """The picture that the lines, zones and crop were drawn on."""

    results: str | None = None
    results_format: Literal["jsonl", "csv", "coco", "yolo"] | None = None
    output: str | None = None
    events: str | None = None
    dataset: str | None = None
    unsure: bool = False
    overwrite: bool = False
    append: bool = False
    segment: float | None = None

    def __post_init__(self) -> None:
        self.model_options()
        self._numbers(Thresholds())
        if unknown := [word for word in self.hide if word not in (*OVERLAYS, "all")]:
            raise InputError(f"--hide does not know '{unknown[0]}'.", f"Choose from {', '.join(OVERLAYS)}, or all.")
        check_names(self._typed_regions())
        _tile_side(self.tiles)
        _crop_box(self.crop)
        if self.dataset is not None and self.dataset.strip() in ("", "-"):
            raise InputError("--dataset names no folder.", "Give one, such as --dataset my-set.")
        if self.mask_opacity is not None and not 0 <= self.mask_opacity <= 1:
            raise InputError(f"--mask-opacity is {self.mask_opacity:g}.", "Give a number from 0 to 1.")
        if self.fps is not None and not 0 < self.fps < math.inf:
            raise InputError(f"--fps is {self.fps:g}.", "Give a number above 0, such as 5 or 0.2.")
        if self.source_fps is not None and not 0 < self.source_fps <= 1000:
            raise InputError(f"--source-fps is {self.source_fps:g}.", "Give a number above 0, up to 1000.")
        if self.size is not None and min(self.size) < 1:
            raise InputError("size has a side under 1.", "Give a width and a height, such as [640, 360].")
        if self.frames is not None and self.frames < 1:
            raise InputError(f"--frames is {self.frames}.", "Give 1 or more.")

    @property
    def hidden(self) -> tuple[str, ...]:
        return OVERLAYS if "all" in self.hide else self.hide

    @property
    def skips_still(self) -> bool:
        """Blur must see every frame."""
        return bool(self.skip_still) and not self.blur

    @property
    def crop_box(self) -> Box | None:
        return _crop_box(self.crop)

    def crop_for(self, size: Size) -> Box | None:
        """The crop on a picture of this size."""
        box = self.crop_box
        if box is None or self.size is None:
            return box
        x, y = size[0] / self.size[0], size[1] / self.size[1]
        return round(box[0] * x), round(box[1] * y), round(box[2] * x), round(box[3] * y)

    def tile_size(self, network: Size) -> Size | None:
        side = _tile_side(self.tiles)
        return None if self.tiles is None else (side, side) if side else network

    def model_options(self) -> ModelOptions:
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
        labels, anchors = (user_path(text) if text else None for text in (self.labels, self.anchors))
        size, hints = parse_input_size(self.input_size or "auto"), Hints(**facts, origins=origins)
        return ModelOptions(self.device or "AUTO", self.precision or "auto", size, labels, anchors, hints)

    def thresholds(self, labels: Sequence[str], defaults: Thresholds | None = None) -> Thresholds:
        numbers = self._numbers(defaults or Thresholds())
        return Thresholds(numbers.conf, numbers.iou, numbers.max_objects, _ids(self.classes, labels))

    def look(self, labels: Sequence[str]) -> Look:
        changes: dict[str, Any] = dict.fromkeys(self.hidden, False)
        changes["blur"] = _ids(self.blur, labels) or frozenset()
        if self.mask_opacity is not None:
            changes["mask_opacity"] = self.mask_opacity
        return Look(mirror=self.mirror, annotate_blurred=self.annotate_blurred, **changes)

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        defaults = Options()
        values = {key: getattr(self, key) for key in KEYS}
        return {key: value for key, value in values.items() if value != getattr(defaults, key)}

    def _numbers(self, defaults: Thresholds) -> Thresholds:
        return Thresholds(
            defaults.conf if self.conf is None else self.conf,
            defaults.iou if self.iou is None else self.iou,
            defaults.max_objects if self.max_objects is None else self.max_objects,
        )

    def _typed_regions(self) -> tuple[Region, ...]:
        lines = (parse_line(text, f"line {number}") for number, text in enumerate(self.line, 1))
        return *lines, *(parse_zone(text, f"zone {number}") for number, text in enumerate(self.zone, 1))


KEYS: tuple[str, ...] = Options.__struct_fields__


class Config(Options, frozen=True, kw_only=True):
    """The options, and the source that they are for."""

    source: str = ""
    """It may hold a password."""
    name: str | None = None
    """What a config file calls the camera. It stands for the source in results, events and notices."""
    drawn: Setup | None = None
    """Lines and zones from the window, in place of `line`, `zone` and `regions`."""

    def __repr__(self) -> str:
        return f"Config({self.given()})"

    @classmethod
    def parse(cls, **written: Any) -> "Config":
        """Make one from values as people write them, such as `crop="0,0,640,360"`."""
        return cls(**{key: as_typed(key, value) for key, value in written.items()})

    def but(self, **changes: Any) -> "Config":
        return Config(**msgspec.structs.asdict(self) | changes)

    @property
    def counts(self) -> bool:
        return bool(self.drawn.regions if self.drawn else self.line or self.zone or self.regions)

    @property
    def tracks(self) -> bool:
        return self.track or self.counts

    def named_regions(self) -> tuple[Region, ...]:
        """The lines and zones, for their names and sides, before the source's size is known."""
        if self.drawn:
            return self.drawn.regions
        stored = read_setup(user_path(self.regions)).regions if self.regions else ()
        return *stored, *self._typed_regions()

    def setup(self, size: Size) -> Setup:
        """The lines and zones on a source of this size."""
        if self.drawn:
            return self.drawn
        stored = read_setup(user_path(self.regions)).for_size(size) if self.regions else Setup(size)
        typed = Setup(self.size or size, self._typed_regions()).stretched_to(size)
        regions = (*stored.regions, *typed.regions)
        check_names(regions)
        for region in regions:
            check_region(region, size)
        return Setup(size, regions, self.anchor_point or stored.anchor_point)

    def given(self) -> dict[str, Any]:
        options = super().given()
        if self.drawn is None:
            return options
        kept = {key: value for key, value in options.items() if key not in ("line", "zone", "regions", "anchor_point")}
        return kept | _region_options(self.drawn)


def _region_options(setup: Setup) -> dict[str, Any]:
    """The options that give these lines and zones."""
    options = {
        "line": tuple(region_text(each) for each in setup.regions if isinstance(each, Line)),
        "zone": tuple(region_text(each) for each in setup.regions if not isinstance(each, Line)),
        "anchor_point": setup.regions and setup.anchor_point != "center" and setup.anchor_point,
    }
    return {key: value for key, value in options.items() if value}


def model_values(model: str | None, options: ModelOptions) -> dict[str, Any]:
    """The inverse of `Options.model_options`, with absolute paths."""
    hints = options.overrides
    return {
        "model": model,
        "device": None if options.device.upper() == "AUTO" else options.device,
        "precision": None if options.precision == "auto" else options.precision,
        "input_size": None if options.input_size == "auto" else format_input_size(options.input_size),
        "labels": options.labels and str(options.labels.absolute()),
        "anchors": options.anchors and str(options.anchors.absolute()),
        **{key: getattr(hints, key) for key in ("head", "task", "fit", "color")},
        "keypoints": hints.keypoint_shape and _text(hints.keypoint_shape),
        "mean": hints.mean and _text(hints.mean),
        "scale": hints.scale and _text(hints.scale),
    }


def flags(options: Mapping[str, Any]) -> list[str]:
    """Options as the words of a command line."""
    words = []
    for key, given in options.items():
        if given is False:
            continue
        flag = f"--{key.replace('_', '-')}"
        for value in given if key in ("line", "zone") else [given]:
            text = _text(value)
            words += [flag] if value is True else [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return words


def as_typed(key: str, value: object) -> Any:
    """A value as people write it in a file or a program, such as `input_size = 320`, as its option's type."""
    if key in ("hide", "line", "zone") and isinstance(value, str):
        value = [value]
    if key == "hide" and isinstance(value, list | tuple) and all(isinstance(text, str) for text in value):
        return tuple(word.strip().lower() for text in value for word in text.split(",") if word.strip())
    if key in ("classes", "blur") and isinstance(value, int) and not isinstance(value, bool):
        return (value,)
    if key in ("source", "input_size", "keypoints", "mean", "scale", "tiles", "crop") and type(value) in (
        int,
        float,
        list,
        tuple,
    ):
        return _text(value, "x" if key == "input_size" else ",")
    if key == "aspect" and value is not None:
        return _aspect(value)
    if key == "tiles" and isinstance(value, bool):
        return "auto" if value else None
    if key in ("task", "fit", "color", "anchor_point", "results_format") and isinstance(value, str):
        return value.strip().lower().replace("centre", "center")
    return value


def _aspect(value: object) -> Fraction:
    width, _, height = str(value).replace("/", ":").partition(":")
    try:
        aspect = Fraction(float(width) / float(height or 1)).limit_denominator(10_000)
    except (ValueError, ArithmeticError):
        aspect = Fraction(0)
    if not 0.1 <= aspect <= 10:
        raise InputError(f"--aspect {value} is not a picture's shape.", "Give its width and height, such as 16:9.")
    return aspect


def _text(value: object, separator: str = ",") -> str:
    if isinstance(value, Fraction):
        return f"{value.numerator}:{value.denominator}"
    if isinstance(value, list | tuple):
        return separator.join(map(_text, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def _ids(classes: Classes | None, labels: Sequence[str]) -> frozenset[int] | None:
    """Only the window asks for no class at all."""
    return None if classes is None else frozenset() if classes == () else class_ids(classes, labels)


def _tile_side(text: str | None) -> int | None:
    if text is None or text.strip().lower() == "auto":
        return None
    if not (re.fullmatch(r"\s*[0-9]{1,6}\s*", text) and int(text) >= MIN_TILE):
        raise InputError(
            f"--tiles {text[:40]} cannot be used.", f"Give auto, or a tile's side in pixels, from {MIN_TILE}."
        )
    return int(text)


def _crop_box(text: str | None) -> Box | None:
    """Any two opposite corners will do."""
    if text is None:
        return None
    remedy = "Give two opposite corners in source pixels, such as 640,0,1920,720."
    try:
        x1, y1, x2, y2 = (round(float(word)) for word in text.replace(",", " ").split())
    except (ValueError, OverflowError):
        raise InputError(f"--crop {text[:80]} is not x1,y1,x2,y2.", remedy) from None
    left, top, right, bottom = max(0, min(x1, x2)), max(0, min(y1, y2)), max(x1, x2), max(y1, y2)
    if min(right - left, bottom - top) < 2:
        raise InputError(f"--crop {text[:80]} holds next to no pixels.", remedy)
    return left, top, right, bottom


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
