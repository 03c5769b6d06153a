"""A model file as it was read, before anything is concluded from it."""

from dataclasses import dataclass, field
from pathlib import Path

import openvino as ov

from yoloscope.model.heads.base import Head
from yoloscope.model.identify.hints import Anchors, Hints


@dataclass(frozen=True)
class Quantisation:
    """How an integer input or output stands for real values: real = (integer - zero_point) × scale."""

    scale: float
    zero_point: int


@dataclass(frozen=True)
class Export:
    """A graph with the file's own inputs and outputs, and what the file and its neighbours say about it."""

    path: Path
    format: str
    """The reader's name for it, for people to read."""
    graph: ov.Model
    files: tuple[Path, ...]
    """Every file that the graph and its weights came from."""
    hints: Hints
    side_files: tuple[Path, ...] = ()
    """The neighbours that were read for the hints."""
    notes: tuple[str, ...] = ()
    nearby_labels: tuple[tuple[Path, tuple[str, ...]], ...] = ()
    """Label lists beside the model, likeliest first. They may belong to another model."""
    nearby_anchors: tuple[tuple[Path, Anchors], ...] = ()
    input_quantisation: Quantisation | None = None
    output_quantisation: tuple[Quantisation | None, ...] = ()
    """By output index. Empty where no output is quantised."""
    head: Head | None = None
    """Stated by a reader that built the graph, so that it need not be recognised."""
    resizable: bool = False
    """A static graph of this format can be rewritten for another input size."""
    pixel_coordinates: bool = False
    """Exporters that write metadata give boxes in pixels in this format."""
    normalised_by_custom: bool = False
    """Exporters give boxes in 0..1 in this format."""
    identity: tuple[object, ...] = field(init=False)
    """Which state of the files the graph is. They may be replaced or removed while it is in use."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "identity", tuple(map(_state, self.files)))


def _state(file: Path) -> tuple[str, int, int, int]:
    """Hashing its content would cost more than compiling a small model."""
    status = file.stat()
    return str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns
