"""The rules for paths that are written to."""

import os
import stat
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path

from yoloscope.errors import InputError, YoloscopeError
from yoloscope.system.folders import prove_writable, replacing

WRITTEN_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
WRITTEN_VIDEO_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
TIME = "{time}"
_MAX_NAME_LENGTH = 255
_ELSEWHERE = "Choose a place that you can write to."
# Windows denies access to a file that a spreadsheet or a player has open.
_IF_DENIED = "Close any program that has it open, or choose a place that you can write to."


def with_time(text: str, seconds: float | None = None) -> Path:
    """Fill in `{time}` with the local time, in a form that sorts and that every file system takes."""
    return Path(os.path.expanduser(text.replace(TIME, time.strftime("%Y%m%d-%H%M%S", time.localtime(seconds)))))  # noqa: PTH111


def first_free(path: Path, is_taken: Callable[[Path], bool] = os.path.lexists) -> Path:
    """`path`, or else name_2, name_3 and so on."""
    numbered = (path.with_stem(f"{path.stem}_{number}") if number > 1 else path for number in count(1))
    return next(candidate for candidate in numbered if not is_taken(candidate))


def is_device(path: Path) -> bool:
    """/dev/null, a pipe and their like: writing to one replaces nothing."""
    return path.is_char_device() or path.is_fifo() or path.parent == Path("/dev/fd") or path == Path("/dev/stdout")


def check_writable(path: Path, *, overwrite: bool, remedy: str = "", check_folder: bool = True) -> None:
    """Refuse a file that cannot or must not be written, without leaving anything behind."""
    try:
        if is_device(path):
            return
        # Unlike `exists`, `stat` tells a free name from one that the system does not allow.
        if stat.S_ISDIR(path.stat().st_mode):
            raise InputError(f"{path} is a folder.", "Name a file.")
        if not overwrite:
            raise InputError(
                f"{path} already exists.", remedy or "Pass --overwrite to replace it, or choose another name."
            )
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
    try:
        nearest = next((above for above in (folder, *folder.parents) if above.exists()), folder)
        if not nearest.is_dir():
            raise InputError(f"Cannot write {shown}: {nearest} is a file, not a folder.", _ELSEWHERE)
        prove_writable(nearest)
    except FileNotFoundError:
        raise InputError(f"Cannot write {shown}: no file can be made there.", _ELSEWHERE) from None
    except OSError as error:
        raise InputError(f"Cannot write {shown}: {error.strerror}.", _ELSEWHERE) from None


def write_failure(name: object, error: OSError, kept: str = "") -> YoloscopeError:
    cause = f"Cannot write {name}: {error.strerror or error}. {kept}".rstrip()
    is_denied = isinstance(error, PermissionError)
    return YoloscopeError(cause, _IF_DENIED if is_denied else "Free some space on that disk, or write somewhere else.")


def write_whole(path: Path, content: bytes) -> None:
    try:
        if is_device(path):
            path.write_bytes(content)
            return
        with replacing(path.resolve()) as partial:
            partial.write_bytes(content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise write_failure(path, error) from None


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in WRITTEN_VIDEO_FORMATS:
        raise InputError(
            f"A video cannot be saved as {path}.", f"End the name with one of {', '.join(WRITTEN_VIDEO_FORMATS)}."
        )
