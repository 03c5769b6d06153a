"""Names for sources and text for messages that show only what is known to be harmless."""

import functools
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from yoloscope.sources.address import MASK, AddressPart, is_address, split_secrets
from yoloscope.sources.files import local_name
from yoloscope.system.folders import settings_folder

_KEY_BYTES = 32
# Up to the last @, because people paste passwords that hold @, / or spaces without escaping them.
_SPACED_LOGIN = re.compile(r"(://[^/:\s]*:)(?![0-9]+(?:/|[.,:;]?\s))(?:(?!://).)*@")
_IN_TEXT = re.compile(r"""[a-z][a-z0-9+.-]{0,30}://\S*?(?=(?:#[0-9a-f]{8})?[.,:;)"'`]*(?:\s|$))""", re.IGNORECASE)


def source_name(text: str) -> str:
    """What a source is called in results, output names and remembered zones.

    Where what is hidden could tell two addresses apart, a tag such as `#3f9a1c2e` does so instead. It is keyed, so
    that nobody can try guesses against it.
    """
    if not is_address(text):
        name = local_name(text)
        return str(Path(name)) if os.path.lexists(name) else redact_mistyped(name)
    parts = split_secrets(text.strip())
    hidden = [part.text for part in parts if part.identifies]
    if not hidden:
        return _masked(parts)
    import hmac

    tag = hmac.digest(_name_key(settings_folder()), ascii(hidden).encode(), "sha256")[:4].hex()
    return f"{_masked(parts)}#{tag}"


def redact(text: str) -> str:
    """`text` with *** for whatever may be secret in each of its addresses."""
    if "://" not in text:
        return text
    text = _SPACED_LOGIN.sub(lambda login: f"{login[1]}{MASK}@" if " " in login[0] else login[0], text)
    return _IN_TEXT.sub(lambda address: _masked(split_secrets(address[0])), text)


def redact_mistyped(text: str) -> str:
    """For a name that matches no file, and so may be an address whose scheme is misspelt or left out."""
    if "://" in text or not re.search(r"..:.*@|^[^/\\]+@[^/\\]+/|[?&].*=", text):
        return redact(text)
    return _masked(split_secrets(f"any://{text}")).removeprefix("any://")


def _masked(parts: list[AddressPart]) -> str:
    return "".join(MASK if part.secret else part.text for part in parts)


@functools.cache
def _name_key(folder: Path) -> bytes:
    """Made once for each user. Where it cannot be stored, it lasts for this run."""
    path, key = folder / "names.key", os.urandom(_KEY_BYTES)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(key)
    with suppress(OSError):
        for _ in range(20):  # Another process may have made the file, and be about to fill it.
            if len(stored := path.read_bytes()) >= _KEY_BYTES:
                return stored
            time.sleep(0.01)
        path.write_bytes(key)
    return key
