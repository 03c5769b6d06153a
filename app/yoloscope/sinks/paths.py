"""The rules for paths that are written to."""

import errno
import os
import re
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO

from yoloscope.errors import InputError, YoloscopeError
from yoloscope.system.folders import prove_writable, replacing, user_path

WRITTEN_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
WRITTEN_VIDEO_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
TIME = "{time}"
_MAX_NAME_LENGTH = 255
_ELSEWHERE = "Choose a place that you can write to."
# Windows denies access to a file that a spreadsheet or a player has open.
_IF_DENIED = "Close any program that has it open, or choose a place that you can write to."
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+:", re.IGNORECASE)


class AlreadyExists(InputError):
    """A file that must not be replaced."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy or "Pass --overwrite to replace it, or choose another name.")


def check_not_address(path: Path) -> None:
    """As a path, rtsp://host/live would make a folder called rtsp:. The rest is not shown, for it may hold a secret."""
    if path.parts and _SCHEME.fullmatch(path.parts[0]):
        raise InputError(
            f"{path.parts[0]}//… is an address, and outputs are written only to files.",
            "Name a file or a folder. Results and events can also be piped on from stdout, with -.",
        )


def with_time(text: str, seconds: float | None = None) -> Path:
    """Fill in `{time}` with the local time, in a form that sorts and that every file system takes."""
    check_not_address(Path(text))
    return user_path(text.replace(TIME, time.strftime("%Y%m%d-%H%M%S", time.localtime(seconds))))


def first_free(path: Path, is_taken: Callable[[Path], bool] = os.path.lexists) -> Path:
    """`path`, or else name_2, name_3 and so on."""
    numbered = (path.with_stem(f"{path.stem}_{number}") if number > 1 else path for number in count(1))
    return next(candidate for candidate in numbered if not is_taken(candidate))


def is_device(path: Path) -> bool:
    """/dev/null, a pipe and their like: writing to one replaces nothing."""
    return path.is_char_device() or path.is_fifo() or path.parent == Path("/dev/fd") or path == Path("/dev/stdout")


def check_writable(path: Path, *, overwrite: bool, remedy: str = "", check_folder: bool = True) -> None:
    """Refuse a file that cannot or must not be written, without leaving anything behind."""
    check_not_address(path)
    try:
        if is_device(path):
            return
        # Unlike `exists`, `stat` tells a free name from one that the system does not allow.
        if stat.S_ISDIR(path.stat().st_mode):
            raise InputError(f"{path} is a folder.", "Name a file.")
        if not overwrite:
            raise AlreadyExists(f"{path} already exists.", remedy)
        os.close(os.open(path, os.O_WRONLY))
    except (FileNotFoundError, NotADirectoryError):
        # Windows calls such a name missing, and so does every system in a folder that is yet to be made.
        if any(len(part) > _MAX_NAME_LENGTH for part in path.parts):
            cause = f"Cannot write {path}: a name can have at most {_MAX_NAME_LENGTH} characters."
            raise InputError(cause, "Choose a shorter one.") from None
        if check_folder:
            check_folder_writable(path.parent, path)
    except OSError as error:
        remedy = _IF_DENIED if isinstance(error, PermissionError) else _ELSEWHERE
        raise InputError(f"Cannot write {path}: {error.strerror}.", remedy) from None


def check_folder_writable(folder: Path, shown: Path) -> None:
    """The folder, or the nearest one above it that exists, must take new files."""
    check_not_address(folder)
    try:
        nearest = next((above for above in (folder, *folder.parents) if above.exists()), folder)
        if not nearest.is_dir():
            raise InputError(f"Cannot write {shown}: {nearest} is a file, not a folder.", _ELSEWHERE)
        prove_writable(nearest)
    except FileNotFoundError:
        raise InputError(f"Cannot write {shown}: no file can be made there.", _ELSEWHERE) from None
    except OSError as error:
        raise InputError(f"Cannot write {shown}: {error.strerror}.", _ELSEWHERE) from None


class PathClaims:
    """The files that a run will write. No file is claimed twice, and none that the run reads."""

    def __init__(self, read: Iterable[Path]) -> None:
        self._read = {_identity(path) for path in read}
        self._claimed: set[object] = set()
        self._writable_folders: set[Path] = set()

    def is_read(self, path: Path) -> bool:
        return _identity(path) in self._read

    def is_taken(self, path: Path) -> bool:
        return os.path.lexists(path) or _identity(path) in self._claimed

    def is_in_use(self, path: Path) -> bool:
        """Whether this run reads or writes it."""
        return self.is_read(path) or _identity(path) in self._claimed

    def claim(self, path: Path, *, overwrite: bool, remedy: str = "") -> None:
        """Refuse a file that cannot or must not be written. `remedy` is for one that exists."""
        identity = _identity(path)
        if identity in self._read:
            raise InputError(f"{path} is an input, and is never replaced.", "Write to another name or folder.")
        if identity in self._claimed and not is_device(path):
            raise InputError(
                f"{path} is named for two outputs that cannot share it.",
                "Give each its own file. Cameras share one that is named at the top of their config file.",
            )
        self._claimed.add(identity)
        check_writable(path, overwrite=overwrite, remedy=remedy, check_folder=path.parent not in self._writable_folders)
        if not os.path.lexists(path):
            self._writable_folders.add(path.parent)

    def check_folder(self, folder: Path) -> None:
        """Refuse a folder that takes no new files."""
        if folder not in self._writable_folders:
            check_folder_writable(folder, folder)
            self._writable_folders.add(folder)


def _identity(path: Path) -> object:
    """Give what is the same for two names of one file, through links too."""
    try:
        status = path.stat()
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))


def write_failure(name: object, error: OSError, kept: str = "") -> YoloscopeError:
    if isinstance(error, FileExistsError) and os.path.lexists(str(name)):
        return AlreadyExists(f"{name} appeared after the run began, and is kept.")
    cause = f"Cannot write {name}: {error.strerror or error}. {kept}".rstrip()
    is_denied = isinstance(error, PermissionError)
    return YoloscopeError(cause, _IF_DENIED if is_denied else "Free some space on that disk, or write somewhere else.")


def sync_file(file: IO[bytes]) -> None:
    """Force what was written to the disk."""
    try:
        os.fsync(file.fileno())
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # A pipe, or a file system that has no such thing.
            raise


def sync_folder(folder: Path) -> None:
    """Force the names of new files to the disk. Windows neither allows nor needs it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_whole(path: Path, content: bytes, *, overwrite: bool = True) -> None:
    """The file appears whole or not at all, even after a power cut."""
    try:
        if is_device(path):
            path.write_bytes(content)
            return
        target = path.resolve()
        with replacing(target) as partial:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                sync_file(file)
            if not overwrite:  # A hard link would take the name in one step, but FAT and many shares have none.
                target.touch(exist_ok=False)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise write_failure(path, error) from None


def check_video_name(path: Path) -> None:
    check_not_address(path)
    if path.suffix.lower() not in WRITTEN_VIDEO_FORMATS:
        raise InputError(
            f"A video cannot be saved as {path}.", f"End the name with one of {', '.join(WRITTEN_VIDEO_FORMATS)}."
        )
