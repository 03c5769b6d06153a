"""Downloaded models in the cache: a folder each, which counts as complete once it has a receipt."""

import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import msgspec

from yoloscope.catalog.entries import Entry
from yoloscope.errors import YoloscopeError
from yoloscope.model.formats.locating import holds_model
from yoloscope.model.formats.readers import MODEL_SUFFIXES
from yoloscope.system.folders import MODELS, cache_folder, prove_writable, replacing

VERSION = 1
_RECEIPT = ".receipt.json"
_SPARES: dict[Path, tempfile.TemporaryDirectory[str]] = {}
"""For a cache that cannot be written, the folder that stands in until this process ends."""


@dataclass(frozen=True)
class Stored:
    name: str
    """A catalog id or an hf:// address."""
    path: Path
    """The file to open."""
    bytes: int


class _Receipt(msgspec.Struct):
    version: Literal[1]
    name: str
    main: str
    files: dict[str, int]
    """Each one's size."""


def root() -> Path:
    return cache_folder() / "models" / f"v{VERSION}"


def use_spare() -> None:
    """Keep further downloads in a temporary folder."""
    with writing_to_cache():
        _SPARES.setdefault(root(), tempfile.TemporaryDirectory(prefix="yoloscope-", ignore_cleanup_errors=True))


def _root_for_downloads() -> Path:
    spare = _SPARES.get(root())
    return Path(spare.name) if spare else root()


def folder_named(name: str) -> Path:
    """Where a model is, or will be once it is downloaded."""
    folder = root() / name
    return _root_for_downloads() / name if root() in _SPARES and not stored(folder) else folder


def check_writable() -> None:
    folder = _root_for_downloads()
    with writing_to_cache():
        folder.mkdir(parents=True, exist_ok=True)
        prove_writable(folder)


def nameless_file() -> IO[bytes]:
    return tempfile.TemporaryFile(dir=_root_for_downloads())


def path_of(entry: Entry) -> Path:
    return folder_named(entry.id) / entry.file_name


def is_here(entry: Entry) -> bool:
    return stored(folder_named(entry.id)) is not None


def stored(folder: Path) -> Stored | None:
    """The model in a cache folder, unless a file of it has gone or changed its size since it was verified."""
    with suppress(OSError, ValueError):
        receipt = msgspec.json.decode((folder / _RECEIPT).read_bytes(), type=_Receipt)
        if all((folder / name).stat().st_size == size for name, size in receipt.files.items()):
            return Stored(receipt.name, folder / receipt.main, sum(receipt.files.values()))
    return None


def downloads() -> list[Stored]:
    return [model for model in map(stored, _children(root())) if model]


def keep(folder: Path, name: str, main: str, files: Mapping[str, IO[bytes]]) -> Path:
    """Copy verified downloads into a folder.

    Each file appears by a rename, and the receipt comes last, so two processes may do this at once without a lock.
    """
    other = stored(folder)
    if other:  # A faster process may be using these files already.
        return other.path
    with writing_to_cache():
        sizes = {relative: _put(folder / relative, download) for relative, download in files.items()}
        _put(folder / _RECEIPT, io.BytesIO(msgspec.json.encode(_Receipt(1, name, main, sizes))))
    return folder / main


def _put(path: Path, content: IO[bytes]) -> int:
    """Give a file this content, and return its size."""
    content.seek(0)
    try:
        with replacing(path) as partial, partial.open("wb") as file:
            shutil.copyfileobj(content, file, 1 << 20)
            file.flush()
            os.fsync(file.fileno())
    except PermissionError:
        # Windows will not replace a file that another process has open. It may have put the same bytes there.
        if not path.is_file():
            raise
        with path.open("rb") as theirs:
            if _digest(theirs) != _digest(content):
                raise
    return content.seek(0, os.SEEK_END)


def _digest(file: IO[bytes]) -> bytes:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]


@contextmanager
def writing_to_cache() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise YoloscopeError(
            f"The cache {cache_folder()} cannot be written: {error.strerror or error}.",
            "Make room there and close programs that use it, or set YOLOSCOPE_HOME to another folder.",
        ) from None


def remove(entry: Entry) -> int:
    """Delete an entry's download, and return the bytes freed."""
    return delete(folder_named(entry.id))


def clear() -> int:
    """Delete every download, compiled model and stored scan, and return the bytes freed."""
    return sum(delete(cache_folder() / name) for name in ("models", "compiled", "scans"))


def delete(folder: Path) -> int:
    freed = 0
    with writing_to_cache(), suppress(FileNotFoundError, NotADirectoryError):
        freed = sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file() and path.name != _RECEIPT)
        shutil.rmtree(folder)
    return freed


def local_models() -> list[Path]:
    """Model files and export folders that were dropped into the models folder."""
    return [
        path
        for path in _children(MODELS)
        if holds_model(path) or any(file.suffix.lower() in MODEL_SUFFIXES for file in (path, *_children(path)))
    ]


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError:
        return []
