"""A benchmark's results, and their JSON form."""

import json
import types
import typing
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal

from yoloscope.errors import InputError

VERSION = 1
MAX_BYTES = 16 << 20
STREAM_FPS = 30
MOST_STREAMS = 32
_LARGEST = 1e15
_REMEDY = "Give a file written by `yoloscope bench --json > FILE`."


@dataclass(frozen=True)
class Latency:
    p50: float
    p95: float
    p99: float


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
    fps: float | None = None
    """The whole pipeline's: decoding, fitting, inference and NMS."""
    throughput_fps: float | None = None
    """The network's alone."""
    latency_ms: Latency | None = None
    latency_samples: int | None = None
    stage_ms: dict[str, float] = field(default_factory=dict)
    streams: int | None = None
    agreement: float | None = None
    reference_objects: int | None = None
    compile_cold_ms: float | None = None
    compile_cached_ms: float | None = None
    first_inference_ms: float | None = None
    peak_memory_mb: float | None = None
    cpu_load_percent: float | None = None
    energy_mj_per_frame: float | None = None
    spread_percent: float | None = None
    warnings: list[str] = field(default_factory=list)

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
    cores: int | None = None
    memory_gb: float | None = None
    system: str = ""
    openvino: str = ""
    yoloscope: str = ""
    devices: list[Device] = field(default_factory=list)


@dataclass(frozen=True)
class Recommendation:
    cell: int
    """A position in the report's cells."""
    command: str
    reason: str


@dataclass(frozen=True)
class Report:
    machine: Machine
    cells: list[Cell]
    source: str = ""
    """Never holds a password."""
    frame_size: str = ""
    date: str = ""
    seconds: float | None = None
    """Spent measuring each cell."""
    interrupted: bool = False
    recommendation: Recommendation | None = None

    def as_json(self) -> dict[str, Any]:
        return {"version": VERSION, **asdict(self)}


def cell_from_json(data: object) -> Cell:
    return _restored(Cell, data, "the cell")


def read_report(path: Path) -> Report:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.", _REMEDY) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", _REMEDY) from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB.", _REMEDY)
    try:
        return parse_report(json.loads(content), str(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.", _REMEDY) from None


def parse_report(data: object, name: str) -> Report:
    if not isinstance(data, dict) or "cells" not in data or "version" not in data:
        raise InputError(f"{name} is not a benchmark result.", _REMEDY)
    if data["version"] != VERSION:
        raise InputError(
            f"{name} has format version {json.dumps(data['version'])[:20]}, and this yoloscope reads {VERSION}.",
            "Update yoloscope, or run that benchmark again with this one.",
        )
    try:
        report: Report = _restored(Report, data, "")
        if report.recommendation and report.recommendation.cell >= len(report.cells):
            raise ValueError(".recommendation.cell")
    except ValueError as error:
        raise InputError(f"{name} is damaged at {str(error).lstrip('.') or 'its top level'}.", _REMEDY) from None
    return report


def _restored(kind: Any, value: Any, where: str) -> Any:
    """`value` as the annotated type. Unknown fields are passed over. Raises ValueError with the place that is wrong."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        return None if value is None else _restored(inner[0], value, where)
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        known = {f.name: _restored(f.type, value[f.name], f"{where}.{f.name}") for f in fields(kind) if f.name in value}
        try:
            return kind(**known)
        except TypeError:
            raise ValueError(where) from None
    if origin is list and isinstance(value, list):
        return [_restored(inner[0], entry, f"{where}[{n}]") for n, entry in enumerate(value)]
    if origin is dict and isinstance(value, dict):
        return {key: _restored(inner[1], entry, where) for key, entry in value.items()}
    if (origin is Literal and value in inner) or (kind in (str, bool) and isinstance(value, kind)):
        return value
    if kind in (int, float) and type(value) in (int, float) and 0 <= value < _LARGEST:
        return kind(value)
    raise ValueError(where)
