"""The lines and zones that were last drawn on each source."""

import hashlib
from pathlib import Path

from yoloscope.analytics.setup import Setup, read_setup, write_setup
from yoloscope.errors import InputError, Notice, Notify
from yoloscope.folders import settings_folder
from yoloscope.media.destinations import first_free
from yoloscope.results import Size


def recall(source_name: str, size: Size, notify: Notify) -> Setup | None:
    """Scaled to `size`. Those drawn on a picture of another shape stay stored for that shape."""
    path = _path(source_name, size)
    try:
        return read_setup(path).for_size(size) if path.is_file() else None
    except OSError:
        return None
    except InputError as error:
        try:
            fate = f" It is set aside as {path.rename(first_free(path.with_suffix('.damaged')))}."
        except OSError:
            fate = ""
        notify(Notice(f"{error.cause}{fate}", "warning"))
        return None


def remember(source_name: str, setup: Setup) -> None:
    write_setup(_path(source_name, setup.size), setup)


def _path(source_name: str, size: Size) -> Path:
    key = hashlib.sha256(ascii((source_name, round(size[0] / size[1], 2))).encode()).hexdigest()[:24]
    return settings_folder() / "regions" / f"{key}.json"
