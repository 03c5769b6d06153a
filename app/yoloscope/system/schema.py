"""Checks a parsed document against a type with msgspec, and words its complaints for the user."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, TypeVar

import msgspec

from yoloscope.errors import InputError

T = TypeVar("T")
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]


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
    unknown = re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL)
    if unknown:
        return unknown_key(unknown[1], keys, where, remedy)
    return InputError(f"{where}: {problem[:1].lower()}{problem[1:200].replace('`', '')}.", remedy)


def unknown_key(key: str, keys: Iterable[str], where: str, remedy: str) -> InputError:
    """Make the error for a key that does not exist, with the nearest of `keys` as its remedy if one is near."""
    word, known = key.lower(), list(keys)
    near = get_close_matches(word, known, cutoff=0.75) or [each for each in known if word.startswith(each)]
    near = near or get_close_matches(word, known)
    return InputError(f"{where}: there is no key '{key[:60]}'.", f"Did you mean '{near[0]}'?" if near else remedy)


def check_version(document: object, newest: int, name: str) -> None:
    """Call it before `convert`, so that a later release's file is not called malformed."""
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > newest:
        raise InputError(
            f"{name} has version {version}, and this yoloscope reads up to version {newest}.", "Update yoloscope."
        )
