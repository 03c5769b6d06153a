"""Names for sources and text for messages that show only what is known to be harmless."""

import functools
import os
import re
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

from yoloscope.sources.address import AddressPart, is_address, split_secrets
from yoloscope.sources.files import local_name
from yoloscope.system.folders import settings_folder

_MASK = "***"
_KEY_BYTES = 32
_SHORTEST_DECLARED = 4
# Up to the last @, because people paste passwords that hold @, / or spaces without escaping them.
_SPACED_LOGIN = re.compile(r"(://[^/:\s]*:)(?![0-9]+(?:/|[.,:;]?\s))(?:(?!://).)*@")
_IN_TEXT = re.compile(r"""[a-z][a-z0-9+.-]{0,30}://\S*?(?=(?:#[0-9a-f]{8})?[.,:;)"'`]*(?:\s|$))""", re.IGNORECASE)
_declared: set[str] = set()


def declare_secret(value: str) -> None:
    """The user keeps this in a variable, so from now on it is hidden even where it reads as a word."""
    value = value.strip().partition("://")[2] if is_address(value) else value
    if len(value) >= _SHORTEST_DECLARED and not os.path.lexists(value):
        _declared.update((value, quote(value, safe=":", errors="surrogateescape")))


def secrets_checkpoint() -> Callable[[], None]:
    """Give a function that forgets all values which are declared from now on."""
    return functools.partial(_declared.intersection_update, _declared.copy())


def address_parts(text: str, shown: Collection[str] = ()) -> list[AddressPart]:
    """As `split_secrets`, with each declared value as a secret too, unless it is within a text of `shown`."""
    parts, hidden, place = [], _declared_places(text, shown) if is_address(text) else set(), 0
    for part in split_secrets(text):
        if part.secret:
            parts.append(part)
        else:
            for is_hidden, run in groupby(enumerate(part.text, place), lambda each: each[0] in hidden):
                parts.append(AddressPart("".join(letter for _, letter in run), "token" * is_hidden, is_hidden))
        place += len(part.text)
    return parts


def source_name(text: str) -> str:
    """What a source is called in results, output names and remembered zones.

    Where what is hidden could tell two addresses apart, a tag such as `#3f9a1c2e` does so instead. It is keyed, so
    that nobody can try guesses against it.
    """
    if not is_address(text):
        name = local_name(text)
        return str(Path(name)) if os.path.lexists(name) else redact_mistyped(name)
    parts = address_parts(text.strip())
    hidden = [part.text for part in parts if part.identifies]
    if not hidden:
        return _masked(parts)
    import hmac

    tag = hmac.digest(_name_key(settings_folder()), ascii(hidden).encode(), "sha256")[:4].hex()
    return f"{_masked(parts)}#{tag}"


def redact(text: str, shown: Collection[str] = ()) -> str:
    """`text` with *** for each declared value, and for whatever may be secret in each of its addresses.

    `shown` has names that the reader sees anyway, and may have chosen. A mask in one would confirm a guessed secret.
    """
    if "://" in text:
        text = _SPACED_LOGIN.sub(lambda login: f"{login[1]}{_MASK}@" if " " in login[0] else login[0], text)
        text = _IN_TEXT.sub(lambda address: _masked(address_parts(address[0], shown)), text)
    for value in sorted(_hidden_values(shown), key=len, reverse=True):
        text = text.replace(value, _MASK)
    return text


def redact_mistyped(text: str) -> str:
    """For a name that matches no file, and so may be an address whose scheme is misspelt or left out."""
    if "://" in text or not re.search(r"..:.*@|^[^/\\]+@[^/\\]+/|[?&].*=", text):
        return redact(text)
    return _masked(address_parts(f"any://{text}")).removeprefix("any://")


def _hidden_values(shown: Collection[str]) -> list[str]:
    return [value for value in _declared.copy() if not any(value in name for name in shown)]


def _declared_places(address: str, shown: Collection[str]) -> set[int]:
    """The scheme always shows."""
    patterns = (re.compile(re.escape(value)) for value in _hidden_values(shown))
    found = (match for pattern in patterns for match in pattern.finditer(address, address.index("://") + 3))
    return {place for match in found for place in range(*match.span())}


def _masked(parts: list[AddressPart]) -> str:
    runs = groupby(parts, lambda part: bool(part.secret))
    return "".join(_MASK if is_secret else "".join(part.text for part in run) for is_secret, run in runs)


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
            stored = path.read_bytes()
            if len(stored) >= _KEY_BYTES:
                return stored
            time.sleep(0.01)
        path.write_bytes(key)
    return key
