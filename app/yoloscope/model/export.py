"""A model file as it was read, before anything is concluded from it."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import openvino as ov

from yoloscope.errors import InputError
from yoloscope.model.heads.base import Head
from yoloscope.model.identify.hints import Anchors, Hints

FileState = tuple[str, int, int, int]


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
    hints: Hints = field(default_factory=Hints)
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
    raw_logits: bool = False
    """The reader built the graph, and ended it before every activation of its head."""
    normalised_by_custom: bool = False
    """Exporters give boxes in 0..1 in this format."""
    identity: tuple[FileState, ...] = ()
    """Which state of the files the graph is. They may be replaced or removed while it is in use."""

    def __post_init__(self) -> None:
        if not self.identity:  # a copy keeps the original's, whatever has become of the files
            object.__setattr__(self, "identity", tuple(map(file_state, self.files)))

    def digest(self) -> str:
        """Of the files' content, by which another process can tell that it has read the same model."""
        digests = []
        with suppress(OSError):
            for name, *_ in self.identity:
                with Path(name).open("rb") as file:
                    digests.append(hashlib.file_digest(file, "sha256").hexdigest())
            if all(file_state(Path(state[0])) == state for state in self.identity):
                return " ".join(digests)
        raise InputError(f"{self.path} has changed since it was loaded.", "Load the model again.")


def file_state(file: Path) -> FileState:
    """Hashing its content would cost more than compiling a small model."""
    status = file.stat()
    return str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns
