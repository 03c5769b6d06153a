"""Where bundled files, the cache and the settings live, and how stored files are replaced."""

import errno
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parents[1]
_DATA = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent.parent

ASSETS = _DATA / "assets"
MODELS = _DATA / "models"


def user_path(name: str | Path) -> Path:
    """With `~` expanded. Unlike pathlib, it takes `~old.txt`, which is nobody's home, for a file's name."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def cache_folder() -> Path:
    """Downloads, compiled models, device verdicts and scans. It may not exist yet, and may be read-only."""
    home = os.environ.get("YOLOSCOPE_HOME")
    return Path(home).expanduser() / "cache" if home else platformdirs.user_cache_path("yoloscope", appauthor=False)


def settings_folder() -> Path:
    """Settings and remembered regions. It may not exist yet, and may be read-only."""
    home = os.environ.get("YOLOSCOPE_HOME")
    return Path(home).expanduser() if home else platformdirs.user_config_path("yoloscope", appauthor=False)


def data_folder() -> Path:
    """What `serve` counts and records without a config file. It may not exist yet."""
    home = os.environ.get("YOLOSCOPE_HOME")
    return (Path(home).expanduser() if home else platformdirs.user_data_path("yoloscope", appauthor=False)) / "data"


def prove_writable(folder: Path) -> None:
    """Raises `OSError` unless a file can be made there.

    Call it before using `tempfile` in a folder: on Windows that tries two billion names where it may not write.
    """
    probe = folder / f".{uuid.uuid4().hex}.partial"
    probe.touch(exist_ok=False)
    probe.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` on success, so that no reader ever sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_not_read_only(path: Path) -> None:
    """Raise `OSError` for a file that may not be written. Replacing it would take no notice of that."""
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def save_text(path: Path, text: str, *, is_private: bool = False) -> None:
    """Replace a file that users also edit. It keeps its permissions and links, and is whole after a power cut.

    One that `is_private` is for its owner alone, from its first byte on.
    """
    path = path.resolve()
    check_not_read_only(path)
    kept_mode = stat.S_IMODE(path.stat().st_mode) if path.exists() and not is_private else None
    with replacing(path) as partial:
        partial.touch(0o666 if kept_mode is None and not is_private else 0o600)
        with partial.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if kept_mode is not None:
            partial.chmod(kept_mode)
