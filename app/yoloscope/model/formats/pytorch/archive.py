"""The file that `torch.save` writes: a pickle, and the raw bytes of each tensor."""

import io
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from yoloscope.errors import InputError
from yoloscope.model.formats.files import cut_off
from yoloscope.model.formats.pytorch.tensors import storage_of
from yoloscope.model.formats.pytorch.unpickling import PickleError, PickleLimitError, unpickle

MAX_PICKLE_BYTES = 16 << 20
MAX_UNPACKED_BYTES = 2 << 30

_OLD_MAGIC = b"\x8a\nl\xfc\x9cF"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError, struct.error)
_TOO_BIG = "No YOLO checkpoint comes near that. Check that it is the right file, or export the model as ONNX."


@dataclass(frozen=True)
class Archive:
    content: object
    storage: Callable[[str], bytes]
    """The bytes under a key. Only those that are asked for are read, so an optimiser's state costs nothing."""


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    with path.open("rb") as file:
        start = file.read(18)
        if not start.startswith(b"PK") and _OLD_MAGIC not in start:
            raise InputError(
                f"{path.name} is damaged, or is no PyTorch checkpoint.", "Use the best.pt that training saved."
            )
        yield _zipped(path, file) if start.startswith(b"PK") else _unzipped(path, file)


def damaged(path: Path) -> InputError:
    return InputError(f"{path.name} is damaged.", "Download or copy it again.")


def _zipped(path: Path, file: BinaryIO) -> Archive:
    try:
        archive = zipfile.ZipFile(file)
    except _ZIP_ERRORS:
        raise damaged(path) if zipfile.is_zipfile(file) else cut_off(path) from None
    members = {member.filename: member for member in archive.infolist()}
    pickled = min((name for name in members if name.rpartition("/")[2] == "data.pkl"), key=len, default=None)
    if pickled is None:
        raise InputError(f"{path.name} is an archive.", "Unpack it, and name the model file or folder inside.")
    folder = pickled.removesuffix("data.pkl")
    if f"{folder}constants.pkl" in members:
        raise InputError(
            f"{path.name} is a TorchScript program, which only PyTorch can run.",
            "Open the .pt that it was exported from, or export that as ONNX.",
        )
    _check_size(path, sum(member.file_size for member in members.values()), MAX_UNPACKED_BYTES, "unpacks to")
    _check_size(path, members[pickled].file_size, MAX_PICKLE_BYTES, "has a pickle of")

    def read(name: str) -> bytes:
        member = members.get(name)
        if member is None or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise damaged(path)
        try:
            with archive.open(member) as opened:
                return opened.read(member.file_size)  # Without a size, all is inflated before the length is checked.
        except (*_ZIP_ERRORS, OSError):
            raise damaged(path) from None

    return Archive(_next_pickle(path, io.BytesIO(read(pickled))), lambda key: read(f"{folder}data/{key}"))


def _unzipped(path: Path, file: BinaryIO) -> Archive:
    """Before PyTorch 1.6: three pickles about the format, the content, the storages' keys, then each storage."""
    size = path.stat().st_size
    _check_size(path, size, MAX_UNPACKED_BYTES, "has")
    file.seek(0)
    start = io.BytesIO(file.read(MAX_PICKLE_BYTES))
    widths: dict[str, int] = {}
    try:
        *_, content, keys = (_next_pickle(path, start, widths) for _ in range(5))
    except InputError:
        if start.tell() == size:
            raise cut_off(path) from None
        if start.tell() == MAX_PICKLE_BYTES:
            _check_size(path, MAX_PICKLE_BYTES + 1, MAX_PICKLE_BYTES, "has a pickle of over")
        raise
    if not isinstance(keys, list):
        raise damaged(path)
    spans, position = {}, start.tell()
    for key in keys:
        if not isinstance(key, str) or key not in widths:
            raise damaged(path)
        file.seek(position)
        length = int.from_bytes(file.read(8), "little") * widths[key]
        spans[key], position = (position + 8, length), position + 8 + length
        if position > size:
            raise cut_off(path, position)

    def read(key: str) -> bytes:
        if key not in spans:
            raise damaged(path)
        file.seek(spans[key][0])
        return file.read(spans[key][1])

    return Archive(content, read)


def _next_pickle(path: Path, file: BinaryIO, widths: dict[str, int] | None = None) -> object:
    """`widths` is filled with the bytes in one value of each storage."""
    try:
        content, references = unpickle(file)
    except PickleLimitError as error:
        raise InputError(f"The pickle in {path.name} {error}.", _TOO_BIG) from None
    except PickleError:
        raise damaged(path) from None
    if widths is not None:
        widths |= {found.key: found.dtype.itemsize for found in map(storage_of, references) if found}
    return content


def _check_size(path: Path, size: int, limit: int, verb: str) -> None:
    if size > limit:
        raise InputError(f"{path.name} {verb} {size >> 20:,} MiB: the limit is {limit >> 20:,} MiB.", _TOO_BIG)
