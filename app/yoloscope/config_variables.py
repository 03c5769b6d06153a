"""`${NAME}` in a config file: checks it, fills it from the environment, and puts it in place of a secret."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any
from urllib.parse import quote

from yoloscope.errors import InputError
from yoloscope.sources.address import is_address
from yoloscope.sources.redaction import address_parts, declare_secret

_DOLLAR = "${$}"
"""A dollar sign that means nothing. `$$` could not be it, since passwords hold that."""
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_VARIABLE = re.compile(rf"\$\{{({_NAME})\}}")
_VARIABLE_OR_DOLLAR = re.compile(rf"\$\{{({_NAME}|\$)\}}")
_LOGIN = re.compile(r"\s*[a-zA-Z][a-zA-Z0-9+.-]+://([^/]*)@")
_MARK = "VARIABLE"


def check_variables(value: object, where: str) -> None:
    """Refuse what was meant as a variable and would be taken as it stands, in any text within `value`.

    No message quotes the text, since it may be a password.
    """
    _map_texts(value, where, _check_text)


def with_variables(value: Any, where: str, stored: Mapping[str, str] = {}, *, is_secret: bool = False) -> Any:
    """Replace each `${NAME}` from `stored`, or else from the environment, in any text within `value`.

    What goes into an address, or into a value that `is_secret`, is hidden in every later name and message.
    """
    return _map_texts(value, where, lambda text, place: _filled(text, place, stored, is_secret))


def escaped(value: Any) -> Any:
    """Write each text within `value` so that no part of it reads as a variable."""
    return _map_texts(value, "", lambda text, _: re.sub(r"\$(?=[{A-Za-z_])", _DOLLAR, text))


def variable_names(text: str) -> list[str]:
    return _VARIABLE.findall(text)


def without_secrets(source: str, camera: str, taken: set[str]) -> str:
    """Put a variable, named after the camera, in place of each secret in a source. `taken` gains the new names."""
    # A variable that is there already must come through as one piece, whatever its name looks like.
    kept = iter(variable_names(source))
    pieces = []
    for part in address_parts(_VARIABLE.sub(_MARK, source)):
        if part.secret and _MARK not in part.text:
            name = _free_name(camera, part.secret, taken)
            taken.add(name)
            pieces.append(f"${{{name}}}")
        else:
            pieces.append(re.sub(_MARK, lambda _: _next_variable(kept), part.text))
    return "".join(pieces)


def _next_variable(names: Iterator[str]) -> str:
    name = next(names, None)
    return _MARK if name is None else f"${{{name}}}"


def variable_stem(owner: str, secret: str) -> str:
    """Make a variable's name from that of a camera or an alert, and the kind of its secret."""
    prefix = re.sub(r"[^A-Z0-9]+", "_", owner.upper()).strip("_")
    if not re.match(r"[A-Z]", prefix):
        prefix = f"CAMERA_{prefix}".rstrip("_")
    return f"{prefix}_{secret.upper()}"


def _free_name(camera: str, secret: str, taken: set[str]) -> str:
    stem = variable_stem(camera, secret)
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def _map_texts(value: Any, where: str, change: Callable[[str, str], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: _map_texts(each, f"{where}, {key}", change) for key, each in value.items()}
    if isinstance(value, list):
        return [_map_texts(each, where, change) for each in value]
    return change(value, where) if isinstance(value, str) else value


def _check_text(text: str, where: str) -> None:
    if "\0" in text:
        raise InputError(f"{where} holds a null character.", "Put a Windows path in single quotes.")
    literal = f"For a dollar sign itself, write {_DOLLAR}."
    rest = _VARIABLE_OR_DOLLAR.sub(" ", text)
    if "${" in rest:
        raise InputError(
            f"{where} holds a ${{ that begins no variable.",
            f"Write ${{NAME}}, with only letters, digits and _, and no default value. {literal}",
        )
    for name in re.findall(rf"\$({_NAME})", rest):
        if name in os.environ:
            raise InputError(
                f"{where} holds ${name}, which would not be replaced by that environment variable.",
                f"Write ${{{name}}}. {literal}",
            )


def _filled(text: str, where: str, stored: Mapping[str, str], is_secret: bool) -> str:
    values = {name: stored.get(name) or _environment(name, where) for name in variable_names(text)}
    replacements = values | {"$": "$"}
    plain = _VARIABLE_OR_DOLLAR.sub(lambda match: replacements[match[1]], text)
    if is_secret or is_address(plain):
        for value in values.values():
            declare_secret(value)
    if not is_address(plain):
        return plain

    def fill(match: re.Match[str]) -> str:
        value = replacements[match[1]]
        if match[0] != _DOLLAR and _needs_escaping(text, match.start()):
            return quote(value, safe=":", errors="surrogateescape")
        return value

    return _VARIABLE_OR_DOLLAR.sub(fill, text)


def _environment(name: str, where: str) -> str:
    value = os.environ.get(name)
    if not value:
        raise InputError(
            f"{where} needs the environment variable {name}, which is not set.",
            f"Set it first, such as with: export {name}=…",
        )
    return value


def _needs_escaping(address: str, place: int) -> bool:
    """Whether this place is in the login, or in the value of a query's parameter."""
    login = _LOGIN.match(address)
    if login and login.start(1) <= place < login.end(1):
        return True
    query = address[:place].partition("?")[2]
    return "=" in query.rpartition("&")[2]
