"""A benchmark's results, and their JSON form."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, Literal

import msgspec

from yoloscope.config import MAX_LIVE_SOURCES
from yoloscope.errors import InputError
from yoloscope.system import schema

VERSION = 2
"""Version 1 recommended the fastest row, and had no accuracy. Its files are read as they are."""
CAMERA_FPS = 30.0
BUSY_PERCENT = 15
"""Other programs that use more of the processor than this spoil a timing."""
_FIRST_CAMERA_LIMIT = 32
_Figure = Annotated[float, msgspec.Meta(ge=0, lt=1e15)]
_Count = Annotated[int, msgspec.Meta(ge=0, lt=10**15)]
_REMEDY = "Give a file written by `yoloscope bench --json > FILE`."


@dataclass(frozen=True)
class Latency:
    p50: _Figure
    p95: _Figure
    p99: _Figure


@dataclass(frozen=True)
class Cell:
    """One model on one device, at one precision and input size. What was not measured is None."""

    model: str
    device: str
    precision: str
    input_size: str
    """As it was asked for."""
    status: Literal["ok", "wrong", "failed"]
    reason: str | None = None
    weights: str | None = None
    network_size: str | None = None
    fps: _Figure | None = None
    """The whole pipeline's: decoding, fitting, inference and NMS."""
    throughput_fps: _Figure | None = None
    """The network's alone."""
    latency_ms: Latency | None = None
    latency_samples: _Count | None = None
    stage_ms: dict[str, _Figure] = field(default_factory=dict)
    streams: _Count | None = None
    """How many cameras it keeps up with."""
    agreement: _Figure | None = None
    reference_objects: _Count | None = None
    compile_cold_ms: _Figure | None = None
    compile_cached_ms: _Figure | None = None
    first_inference_ms: _Figure | None = None
    peak_memory_mb: _Figure | None = None
    cpu_load_percent: _Figure | None = None
    energy_mj_per_frame: _Figure | None = None
    spread_percent: _Figure | None = None
    warnings: list[str] = field(default_factory=list)
    stream_fps: _Figure | None = None
    """The cameras' rate. A file without it was measured at 30 FPS, and with 32 at most."""
    accuracy: _Figure | None = None
    """From 0 to 100."""
    accuracy_measure: str | None = None
    """What `accuracy` is, such as "Box mAP". Only rows with the same measure can be ranked."""
    live_fps: _Figure | None = None
    """The most results a second that one live camera got."""
    others_percent: _Figure | None = None
    """The share of the processor that other programs used meanwhile."""
    skip_still: bool = False
    """Whether the cameras were counted with `--skip-still`."""

    @property
    def camera_rate(self) -> float:
        """The speed that is held against the needed rate. Version 1 has only the rate on a file."""
        return (self.fps or 0) if self.live_fps is None else self.live_fps

    @property
    def camera_fps(self) -> float:
        return self.stream_fps or CAMERA_FPS

    @property
    def is_at_camera_limit(self) -> bool:
        return self.streams == (MAX_LIVE_SOURCES if self.stream_fps else _FIRST_CAMERA_LIMIT)

    @property
    def is_reference(self) -> bool:
        return (self.device, self.precision) == ("CPU", "f32")


@dataclass(frozen=True)
class Device:
    name: str
    full_name: str = ""
    precisions: list[str] = field(default_factory=list)
    default_precision: str = ""
    int8: bool = False
    driver: str | None = None


@dataclass(frozen=True)
class Machine:
    cpu: str = "unknown CPU"
    cores: _Count | None = None
    memory_gb: _Figure | None = None
    system: str = ""
    openvino: str = ""
    yoloscope: str = ""
    devices: list[Device] = field(default_factory=list)


@dataclass(frozen=True)
class Recommendation:
    cell: _Count
    """A position in the report's cells."""
    command: str
    reason: str
    keeps_up: bool = True
    """False if no row reaches the needed rate. The command then holds a rate that this row does reach."""


@dataclass(frozen=True)
class Report:
    machine: Machine
    cells: list[Cell]
    source: str = ""
    """Never holds a password."""
    frame_size: str = ""
    date: str = ""
    seconds: _Figure | None = None
    """Spent measuring each cell."""
    interrupted: bool = False
    recommendation: Recommendation | None = None
    needed_fps: _Figure = CAMERA_FPS
    data: str | None = None
    """The data set that accuracy was measured on."""
    not_tried: list[str] = field(default_factory=list)
    """Why other input sizes or INT8 were left out."""

    def as_json(self) -> dict[str, Any]:
        return {"version": VERSION, **asdict(self)}


def leading_measure(cells: Sequence[Cell]) -> str | None:
    """Give the measure that rows are ranked by: that of the first model that has an accuracy."""
    return next((cell.accuracy_measure for cell in cells if cell.accuracy is not None), None)


def parse_report(data: object, name: str) -> Report:
    """Unknown fields are passed over."""
    if not isinstance(data, dict) or "cells" not in data or "version" not in data:
        raise InputError(f"{name} is not a benchmark result.", _REMEDY)
    schema.check_version(data, VERSION, name)
    report = schema.convert(data, Report, name, _REMEDY)
    if report.recommendation and report.recommendation.cell >= len(report.cells):
        raise InputError(f"{name} recommends a cell that it does not have.", _REMEDY)
    return report
