"""Declares each option once. Flags, config files, the window's settings and Python arguments are read through it.

To add an option, give it a field in one of the groups, and a parser. None means that nobody gave a value.
`--help` imports this, so it must import nothing heavy.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from fractions import Fraction
from pathlib import Path
from typing import Any, ClassVar, Literal

from yoloscope import option_parsers as parsers
from yoloscope.option_parsers import Box, Classes, InputSize, Merge, Parser, RecordedAt, flag
from yoloscope.regions import (
    AnchorPoint,
    Ground,
    IgnoredArea,
    Line,
    Shape,
    Zone,
    region_text,
    scaled_region,
    scaled_regions,
)

Size = tuple[int, int]
_Task = Literal["detect", "segment", "pose", "obb", "classify"]
_Fit = Literal["letterbox", "stretch", "crop"]
_Color = Literal["rgb", "bgr"]
_SpeedUnit = Literal["km/h", "mph"]
_ResultsFormat = Literal["jsonl", "csv", "coco", "yolo"]


def _plain(value: object) -> object:
    if isinstance(value, Path):
        return str(value)
    return list(value) if isinstance(value, tuple) else value


def _region_texts(regions: Iterable[Shape]) -> list[str]:
    return [region_text(region) for region in regions]


def _scaled_box(box: Box, old: Size, new: Size) -> Box:
    """Round outwards, so that it never becomes empty."""
    left, right = (x * new[0] / old[0] for x in box[0::2])
    top, bottom = (y * new[1] / old[1] for y in box[1::2])
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


@dataclass(frozen=True)
class Option:
    """How an option is read and written."""

    parse: Parser
    help: str | None
    """None for a key that only config files have."""
    default: Any = None
    """An option whose default is `()` may be repeated."""
    write: Callable[[Any], Any] = _plain
    """Gives a value as a config file has it."""
    scale: Callable[[Any, Size, Size], Any] | None = None
    """For geometry: moves a value from a picture of one size to another."""
    is_path: bool = False
    """In a config file, it counts from the file's folder."""
    may_be_stdout: bool = False
    """Whether `-` is a value, and not the start of the next flag."""
    flag_type: type | None = None
    """What the command line reads before `parse`, where the field's type would be too strict."""
    off: object = None
    """How a camera turns off what the top of its file sets. TOML has no null, so most options have no way."""


def option(parse: Parser, help: str | None, **more: Any) -> Any:
    """Declare a field as an option. The arguments are those of `Option`."""
    declared = Option(parse, help, **more)
    return field(default=declared.default, metadata={"option": declared})


def switch(help: str) -> Any:
    return option(parsers.switch, help, default=False)


@dataclass(frozen=True, kw_only=True)
class Group:
    """Options that `--help` shows under one heading, and that a command takes together."""

    heading: ClassVar[str]

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {each.name: each.metadata["option"] for each in fields(cls) if "option" in each.metadata}


@dataclass(frozen=True, kw_only=True)
class ModelChoice(Group):
    heading = "Running the model"

    model: str | None = option(
        parsers.path_text,
        "A file, export folder, catalog id or hf://owner/repo. Default: yolo11n-seg; in the window, the last one used.",
    )


@dataclass(frozen=True, kw_only=True)
class DeviceOptions(Group):
    heading = "Running the model"

    device: str | None = option(parsers.text, "AUTO (the default), CPU, GPU, GPU.1 or NPU.")
    precision: str | None = option(parsers.text, "auto (the default), f32, f16, bf16, or int8 for a quantised model.")
    input_size: InputSize | None = option(
        parsers.parse_input_size,
        "auto (the default: the source's aspect ratio), export, N or WxH.",
        write=parsers.format_input_size,
    )


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(Group):
    heading = "Reading the model"

    labels: Path | None = option(parsers.path, "Class names: .txt, .names, YAML or JSON.", is_path=True)
    anchors: Path | None = option(parsers.path, "Anchor sizes, for raw grids.", is_path=True)
    head: str | None = option(parsers.head_name, "The output layout, as `inspect` names it.")
    task: _Task | None = option(parsers.one_of(_Task), "What the model does.")
    keypoints: tuple[int, int] | None = option(
        parsers.keypoint_shape, "N,D: the number of keypoints, and 2 or 3 values for each."
    )
    fit: _Fit | None = option(parsers.one_of(_Fit), "How a picture is put into the input.")
    color: _Color | None = option(parsers.one_of(_Color), "The colour order that the model takes.")
    mean: tuple[float, ...] | None = option(parsers.channel_means, "Subtracted from 0..255 pixels: one value or three.")
    scale: tuple[float, ...] | None = option(
        parsers.channel_scales, "What pixels are then divided by: one value or three."
    )


@dataclass(frozen=True, kw_only=True)
class SourceOptions(Group):
    heading = "Reading the source"

    camera_mode: str | None = option(parsers.text, "WxH@FPS. Default: about 1280x720@30.")
    aspect: Fraction | None = option(
        parsers.aspect,
        "The picture's true shape, such as 16:9, where the file does not say. Coordinates stay as they are.",
        write=parsers.format_aspect,
    )
    source_fps: float | None = option(parsers.source_fps, "The rate of a file that has no timing.")
    fps: float | None = option(
        parsers.positive,
        "At most this many results a second from each source. A picture's URL is asked for this often.",
    )
    skip_still: bool | None = option(
        parsers.switch, "Infer only the parts of a frame that have changed. Other objects stay as they were."
    )
    """None is off, except for `serve`."""


@dataclass(frozen=True, kw_only=True)
class RecordingOptions(Group):
    heading = "Recordings"

    start: float | None = option(
        parsers.seconds, "Begin at this time of a video, in seconds or h:mm:ss.", flag_type=str
    )
    end: float | None = option(parsers.seconds, "Stop at this time of a video.", flag_type=str)
    join: bool = switch("The files are consecutive parts of one recording.")
    recorded_at: RecordedAt | None = option(
        parsers.recorded_at,
        "When a recording began, as ISO 8601. auto reads the file's name, or else its metadata.",
        write=parsers.format_recorded_at,
    )


@dataclass(frozen=True, kw_only=True)
class AreaOptions(Group):
    heading = "Small objects"

    tiles: Literal["auto"] | int | None = option(
        parsers.tiles, "Also infer overlapping tiles of N source pixels. auto is the network's size.", off=False
    )
    crop: Box | None = option(
        parsers.box,
        "x1,y1,x2,y2: infer only this part. Coordinates stay those of the whole picture.",
        scale=_scaled_box,
    )


@dataclass(frozen=True, kw_only=True)
class ObjectOptions(Group):
    heading = "Choosing objects"

    conf: float | None = option(parsers.fraction, "The lowest score kept. Default: 0.25; for eval, 0.001.")
    iou: float | None = option(
        parsers.fraction, "The overlap above which NMS drops a box. Default: 0.7, or 0.45 for anchor-based heads."
    )
    max_objects: int | None = option(parsers.count, "The most objects in a frame. Default: 300; for eval, 100.")
    classes: Classes | None = option(parsers.classes, "Names or numbers, such as person,car.")
    """None is all. Only the window asks for no class at all."""
    merge: tuple[Merge, ...] = option(
        parsers.merges,
        "Make one class of several, as in vehicle=car,truck,bus, or rename one; repeatable.",
        default=(),
        write=parsers.format_merges,
    )


@dataclass(frozen=True, kw_only=True)
class LookOptions(Group):
    heading = "The look"

    hide: tuple[str, ...] = option(
        parsers.overlays, f"Overlays to leave out: {', '.join(parsers.OVERLAYS)}, or all.", default=()
    )
    blur: Classes | None = option(parsers.blurred_classes, "Classes to blur, such as person,car.", off=[])
    annotate_blurred: bool = switch("Draw masks, skeletons and labels on blurred objects too.")
    mask_opacity: float | None = option(parsers.fraction, "From 0 to 1. Default: 0.4.")
    mirror: bool = switch("Flip the picture left to right; text stays readable.")
    speed_unit: _SpeedUnit | None = option(
        parsers.one_of(_SpeedUnit), "For speeds on labels. Default: km/h. Results are always in m/s."
    )


@dataclass(frozen=True, kw_only=True)
class CountingOptions(Group):
    heading = "Tracking and counting"

    track: bool = switch("Give objects ids that last.")
    line: tuple[Line, ...] = option(
        parsers.lines,
        "Count crossings of NAME=x1,y1,x2,y2, in source pixels. door:in/out=... names its sides; repeatable.",
        default=(),
        write=_region_texts,
        scale=scaled_regions,
    )
    zone: tuple[Zone, ...] = option(
        parsers.zones,
        "Count what is inside NAME=x1,y1,x2,y2,x3,y3...; repeatable.",
        default=(),
        write=_region_texts,
        scale=scaled_regions,
    )
    ignore: tuple[IgnoredArea, ...] = option(
        parsers.ignored_areas,
        "Drop the objects whose anchor point is inside x1,y1,x2,y2,x3,y3...; repeatable. Blur still covers them.",
        default=(),
        write=_region_texts,
        scale=scaled_regions,
    )
    ground: Ground | None = option(
        parsers.ground,
        "Measure speeds. x1,y1,...,x4,y4=12x8 are the corners of a rectangle on the ground, and its sides in metres.",
        write=region_text,
        scale=scaled_region,
    )
    regions: Path | None = option(
        parsers.path, "Lines, zones, ignored areas and the ground, saved from the window.", is_path=True
    )
    anchor_point: AnchorPoint | None = option(
        parsers.one_of(AnchorPoint), "The point of a box that counts. Default: center."
    )
    size: Size | None = option(parsers.picture_size, None)
    """The picture that the regions, the ground and the crop were drawn on. None is the source's own."""


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Group):
    heading = "Outputs"

    results: str | None = option(
        parsers.path_text,
        "A file, or - for stdout. With no output named, a pipe gets JSON Lines.",
        is_path=True,
        may_be_stdout=True,
    )
    results_format: _ResultsFormat | None = option(parsers.one_of(_ResultsFormat), "Default: by the extension.")
    output: str | None = option(
        parsers.path_text, "The annotated video, picture or folder. Any path may hold {time}.", is_path=True
    )
    events: str | None = option(
        parsers.path_text, "Crossings, entries and exits, as .csv or .jsonl.", is_path=True, may_be_stdout=True
    )
    dataset: str | None = option(
        parsers.dataset_folder,
        "Add frames and their labels to the YOLO data set in this folder. Thin a video with --fps.",
        is_path=True,
    )
    unsure: bool = switch("Give --dataset only the frames with an object that the model is unsure of.")
    overwrite: bool = switch("Replace outputs that exist.")
    append: bool = switch("Continue JSON Lines and CSV files that exist.")
    segment: float | None = option(parsers.positive, "Start a new recording after this many minutes.")
    frames: int | None = option(parsers.count, "Stop after this many results, over all sources.")


@dataclass(frozen=True, kw_only=True)
class PipelineOptions(
    ModelChoice,
    DeviceOptions,
    ReadingOptions,
    SourceOptions,
    AreaOptions,
    ObjectOptions,
    LookOptions,
    CountingOptions,
):
    """What the window, `run` and `serve` all take."""


PIPELINE_GROUPS: tuple[type[Group], ...] = PipelineOptions.__bases__
_GROUPS: tuple[type[Group], ...] = (*PIPELINE_GROUPS, RecordingOptions, OutputOptions)
OPTIONS = {key: each for group in _GROUPS for key, each in group.declared().items()}
GEOMETRY_KEYS = tuple(key for key, each in OPTIONS.items() if each.scale)


def parse_options(written: Mapping[str, object]) -> dict[str, Any]:
    """Check options as people write them, and give their typed values. One that is None is left out."""
    return {key: OPTIONS[key].parse(value, key) for key, value in written.items() if value is not None}


def flags(options: Mapping[str, Any]) -> list[str]:
    """Spell typed values as the words of a command line."""
    words = []
    for key, value in options.items():
        declared = OPTIONS[key]
        if value is True:
            words.append(flag(key))
        elif value is not False and declared.help is not None:
            written = declared.write(value)
            for text in map(_flag_text, written if declared.default == () else [written]):
                words += [f"{flag(key)}={text}"] if text.startswith("-") else [flag(key), text]
    return words


def _flag_text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_flag_text, value))
    return f"{value:.15g}" if isinstance(value, float) else str(value)
