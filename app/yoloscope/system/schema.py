"""Checks JSON or parsed TOML against a type with msgspec, and words its complaints for the user."""

import json
import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from yoloscope.errors import InputError

T = TypeVar("T")
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]


def read_limited(path: Path, remedy: str, max_bytes: int) -> bytes:
    """An error's `__cause__` is an `OSError` where the file could not be opened, as against being damaged."""
    try:
        with path.open("rb") as file:
            size = path.stat().st_size or max_bytes  # a pipe states none
            content = b"" if size > max_bytes else file.read(size + 1)
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist.", remedy) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", remedy) from error
    if max(size, len(content)) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes.", remedy)
    return content


def read_json(path: Path, remedy: str, max_bytes: int) -> object:
    content = read_limited(path, remedy, max_bytes)
    try:
        return json.loads(content)  # msgspec's own parser refuses byte order marks and UTF-16
    except UnicodeDecodeError:
        raise InputError(f"{path} is not Unicode text.", "Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        problem = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"{path} is not valid JSON: {problem}.", remedy) from None


def convert(document: object, kind: type[T], name: str, remedy: str, *, keys: Iterable[str] = ()) -> T:
    """`document` as a `kind`. `name` is the file's, and `keys` are suggested for an unknown one."""
    try:
        return msgspec.convert(document, kind)
    except UnicodeError:
        raise InputError(f"{name} holds text that is not Unicode.", remedy) from None
    except msgspec.ValidationError as error:
        raise complaint(error, name, remedy, keys) from None


def complaint(error: Exception, name: str, remedy: str, keys: Iterable[str] = ()) -> InputError:
    """msgspec's error in the user's words."""
    problem, _, place = str(error).partition(" - at `$")
    where = f"{name}, at {place.strip('.`')}" if place else name
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        word, known = unknown[1].lower(), list(keys)
        near = get_close_matches(word, known, cutoff=0.75) or [key for key in known if word.startswith(key)]
        near = near or get_close_matches(word, known)
        return InputError(
            f"{where}: there is no key '{unknown[1][:60]}'.", f"Did you mean '{near[0]}'?" if near else remedy
        )
    return InputError(f"{where}: {problem[:1].lower()}{problem[1:200].replace('`', '')}.", remedy)


def check_version(document: object, newest: int, name: str) -> None:
    """Call it before `convert`, so that a later release's file is not called malformed."""
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > newest:
        raise InputError(
            f"{name} has version {version}, and this yoloscope reads up to version {newest}.", "Update yoloscope."
        )
