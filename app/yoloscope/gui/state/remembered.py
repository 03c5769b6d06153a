"""The lines and zones that were last drawn on each source."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from yoloscope.analytics.setup import Setup, read_setup, write_setup
from yoloscope.errors import InputError, Notice, Notify
from yoloscope.gui.state.settings import set_aside
from yoloscope.results import Size
from yoloscope.sources.address import is_address
from yoloscope.system.folders import settings_folder


def recall(source_name: str, size: Size, notify: Notify, text: str = "") -> Setup | None:
    """Scaled to `size`. Those drawn on a picture of another shape stay stored for that shape.

    `text` is what opened the source. It finds those that were stored before addresses had tags.
    """
    path = _path(source_name, size)
    if is_address(text) and not os.path.lexists(path):
        path = _path(_untagged_name(text.strip()), size)
    try:
        setup = read_setup(path) if os.path.isfile(path) else None  # noqa: PTH113
    except InputError as error:
        is_damaged = not isinstance(error.__cause__, OSError)
        notify(Notice(error.cause + (set_aside(path) if is_damaged else ""), "warning"))
        return None
    with suppress(InputError):  # Two upright shapes that share a key can still differ by too much.
        return setup and setup.for_size(size)
    return None


def remember(source_name: str, setup: Setup) -> None:
    write_setup(_path(source_name, setup.size), setup)


def _untagged_name(address: str) -> str:
    """Exactly the name that the first release gave an address. It only ever finds a file, and is never shown."""
    secret = r"pass(?:word|wd|phrase)?|pw[ds]?|psw|pas|token|secret|key|auth(?:orization)?|sig(?:nature)?|credential"
    address = re.sub(r"(://[^/:\s]*:)(?:(?!://[^/:\s]*:).)*@", r"\1***@", address)
    return re.sub(rf"((?:{secret})=)[^&\s]+", r"\1***", address, flags=re.IGNORECASE)


def _path(source_name: str, size: Size) -> Path:
    key = hashlib.sha256(ascii((source_name, round(size[0] / size[1], 2))).encode()).hexdigest()[:24]
    return settings_folder() / "regions" / f"{key}.json"
