"""A model's files and their neighbours, and the refusals of files that are cut off or are something else."""

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from yoloscope.errors import InputError
from yoloscope.system.documents import read_bytes

MAX_NEIGHBOURS = 20_000

UNREADABLE_SUFFIXES = {
    ".engine": "a TensorRT engine",
    ".trt": "a TensorRT engine",
    ".mlmodel": "a Core ML model",
    ".mlpackage": "a Core ML model",
    ".h5": "a Keras model",
    ".keras": "a Keras model",
    ".param": "an NCNN model",
    ".rknn": "an RKNN model",
    ".hef": "a Hailo model",
    ".mnn": "an MNN model",
    ".pte": "an ExecuTorch model",
    ".ort": "an ONNX Runtime model",
}
_WEB_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html|head|body)", re.I | re.S
)
_SERVER_ERROR = re.compile(rb'\s*(\{\s*"(error|message)"|(<\?xml[^>]*>\s*)?<Error>|(404:? |Entry )?not found)', re.I)
_MEDIA = re.compile(rb"\xff\xd8\xff[\xdb\xe0-\xef]|\x89PNG\r\n|GIF8[79]a|RIFF|\x1aE\xdf\xa3|....ftyp", re.S)
_ARCHIVE = (b"PK\x03\x04", b"\x1f\x8b\x08", b"7z\xbc\xaf", b"Rar!")


@dataclass(frozen=True)
class Location:
    path: Path
    """The file that describes the graph."""
    weights: Path | None
    """For formats that keep them apart."""
    neighbours: tuple[Path, ...]

    def beside(self, name: str) -> Path | None:
        """The neighbour of that name, in any letter case."""
        return named(name, self.neighbours)


def listing(folder: Path) -> tuple[Path, ...]:
    """A folder's entries, without hidden ones such as the `._name` twins that macOS leaves in archives."""
    try:
        with os.scandir(folder) as entries:
            names = (entry.name for entry in entries if not entry.name.lower().endswith((".jpg", ".jpeg", ".png")))
            return tuple(folder / name for name in sorted(itertools.islice(names, MAX_NEIGHBOURS)) if name[0] != ".")
    except OSError:
        return ()


def named(name: str, neighbours: Sequence[Path]) -> Path | None:
    matches = [path for path in neighbours if path.name.lower() == name.lower() and path.is_file()]
    return min(matches, key=lambda path: path.name != name, default=None)


def partner(path: Path, suffix: str, holds: str, neighbours: Sequence[Path]) -> Path:
    """The other half of a model: the file with the same stem that `holds` its weights or its network."""
    expected = path.with_suffix(suffix)
    found = expected if expected.is_file() else named(expected.name, neighbours)
    if found is None:
        raise InputError(
            f"{path.name} is only half of a model: {expected.name}, which holds the {holds}, is not beside it.",
            "Put both files in one folder, with the same name before the extension.",
        )
    refuse_placeholder(found)
    return found


def first_bytes(path: Path) -> bytes:
    return read_bytes(path, 1024)


def refuse_placeholder(path: Path) -> None:
    """Raise for what a failed download leaves under a model's name."""
    start, name = first_bytes(path), path.name
    if not start:
        raise InputError(f"{name} is empty.", "Download or export it again.")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(
            f"{name} is a Git LFS pointer: a short note that stands for the model, not the model.",
            "Run `git lfs install` and `git lfs pull` in its repository, or download the file from its web page.",
        )
    if _WEB_PAGE.match(start):
        raise InputError(
            f"{name} is an HTML web page that was saved under a model's name.",
            "Download it again with the page's Download or Raw button.",
        )
    if _SERVER_ERROR.match(start):
        raise InputError(
            f"{name} holds a server's error message, not a model.", "Check the address and download it again."
        )


def refuse_other_kind(path: Path) -> None:
    """Raise for a file that is plainly of a kind that no reader takes."""
    start, suffix, name = first_bytes(path), path.suffix.lower(), path.name
    if suffix in UNREADABLE_SUFFIXES:
        raise InputError(
            f"{name} is {UNREADABLE_SUFFIXES[suffix]}, which OpenVINO cannot read.",
            "Export the trained model again as OpenVINO IR or ONNX.",
        )
    if start.startswith(_ARCHIVE):
        raise InputError(f"{name} is an archive.", "Unpack it, and name the model file or folder inside.")
    if _MEDIA.match(start):
        raise InputError(f"{name} is a picture or a video, not a model.", "Give it as the source instead.")


def cut_off(path: Path, needed_bytes: int | None = None) -> InputError:
    """The error for a model file that ends early."""
    needed = f", and needs at least {needed_bytes:,}" if needed_bytes else ""
    return InputError(
        f"{path.name} is cut off: it has {path.stat().st_size:,} bytes{needed}.",
        "A download or a copy probably stopped early. Get the file again.",
    )
