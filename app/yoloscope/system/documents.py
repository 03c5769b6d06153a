"""Text, JSON, YAML and Python literals as people save them, within limits of size and nesting."""

import json
import math
import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path

from yoloscope.errors import InputError

MAX_BYTES = 2 * 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 200_000

_BINARY = re.compile("[\x00-\x08\x0e-\x1f]")
_REMEDY = "Correct the file, or save it again as UTF-8 text."


def read_bytes(path: Path, count: int) -> bytes:
    """The first `count` bytes of a file. Where it cannot be read, the error has the `OSError` as its `__cause__`."""
    try:
        with path.open("rb") as file:
            return file.read(count)
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist.", "Check the path.") from error
    except OSError as error:
        if os.path.isdir(path):  # noqa: PTH112  (pathlib's raises where it may not look)
            raise InputError(f"{path} is a folder, not a file.", "Name the file itself.") from error
        raise InputError(f"{path} cannot be read: {error.strerror}.", "Check the path and its permissions.") from error


def read_whole(path: Path, max_bytes: int) -> bytes:
    """All of a file. One that is larger than `max_bytes` is refused without being read."""
    size = path.stat().st_size if os.path.isfile(path) else 0  # noqa: PTH113
    _check_size(size, str(path), max_bytes)
    content = read_bytes(path, (size or max_bytes) + 1)  # a pipe states no size
    _check_size(len(content), str(path), max_bytes)
    return content


def read_text(path: Path) -> str:
    return decode(read_bytes(path, MAX_BYTES + 1), path.name)


def read_json(path: Path) -> object:
    """A JSON file's content, whatever its extension. Errors name its whole path."""
    return parse_json(decode(read_bytes(path, MAX_BYTES + 1), str(path)), str(path))


def read_document(path: Path) -> object:
    """A JSON or YAML file's content, by its extension."""
    parse = parse_yaml if path.suffix.lower() in (".yaml", ".yml") else parse_json
    return parse(read_text(path), path.name)


def decode(data: bytes, name: str) -> str:
    """Text in UTF-8, or in UTF-16 or UTF-32, with every line ended by a line feed."""
    _check_size(len(data), name)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise InputError(f"{name} is not UTF-8 text.", "Save it again as UTF-8.") from None
    if _BINARY.search(text):
        raise InputError(f"{name} is not a text file.", _REMEDY)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str, name: str) -> object:
    _check_size(len(text), name)
    try:
        return _within_limits(json.loads(text, strict=False), name)
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError as error:
        raise InputError(f"{name} is not valid JSON: {error}.", _REMEDY) from None


def parse_literal(text: str, name: str) -> object:
    """JSON, or a Python literal such as `{0: 'person'}`. Nothing is evaluated."""
    import ast

    _check_size(len(text), name)
    if text.count(",") > MAX_VALUES:
        raise too_many(name, MAX_VALUES, "values")
    try:
        return _within_limits(json.loads(text), name)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            return _within_limits(ast.literal_eval(text.strip()), name)
    except (RecursionError, MemoryError):
        raise _too_deep(name) from None
    except (ValueError, SyntaxError, TypeError, OverflowError) as error:
        if "too many nested" in str(error):
            raise _too_deep(name) from None
        raise InputError(f"{name} is neither JSON nor a plain Python literal.", _REMEDY) from None


def parse_yaml(text: str, name: str) -> object:
    """YAML with every scalar kept as text, so that classes named `no` or `007` keep their names."""
    import yaml

    _check_size(len(text), name)
    try:
        _measure_yaml(text, name)
        documents = yaml.load_all(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return _within_limits(next(documents, None), name)
    except RecursionError:
        raise _too_deep(name) from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it holds characters that YAML forbids"
        if "nesting depth" in problem:
            raise _too_deep(name) from None
        where = f" on line {mark.line + 1}" if mark else ""
        raise InputError(f"{name} is not valid YAML: {problem}{where}.", _REMEDY) from None


def _measure_yaml(text: str, name: str) -> None:
    """Apply the limits before anything is built: libyaml recurses in C, where too deep a nest is a crash."""
    import yaml

    depth = 0
    for count, event in enumerate(yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _too_deep(name)
        if count > MAX_VALUES:
            raise too_many(name, MAX_VALUES, "values")


def _within_limits(document: object, name: str) -> object:
    """Walk level by level, counting a YAML alias every time that it is used."""
    level, count, characters = [document], 0, 0
    for _ in range(MAX_DEPTH + 1):
        below: list[object] = []
        for value in level:
            if isinstance(value, str):
                characters += len(value)
            elif isinstance(value, Mapping | list | tuple | set):
                below += value.values() if isinstance(value, Mapping) else value
                count += len(value)
                if count > MAX_VALUES:
                    raise too_many(name, MAX_VALUES, "values")
        _check_size(characters, name)
        if not below:
            return document
        level = below
    raise _too_deep(name)


def _check_size(size: int, name: str, max_bytes: int = MAX_BYTES) -> None:
    if size > max_bytes:
        raise InputError(
            f"{name} is larger than the limit of {max_bytes >> 20:,} MB.", "Check that it is the right file."
        )


def _too_deep(name: str) -> InputError:
    return InputError(f"{name} is nested deeper than the limit of {MAX_DEPTH} levels.", _REMEDY)


def too_many(name: str, limit: int, things: str) -> InputError:
    return InputError(f"{name} has more than the limit of {limit:,} {things}.", "Check that it is the right file.")


def as_mapping(value: object) -> Mapping[object, object]:
    return value if isinstance(value, Mapping) else {}


def as_flag(value: object) -> bool | None:
    word = str(value).strip().lower() if isinstance(value, str | bool) else ""
    return True if word in ("true", "yes", "on", "1") else False if word in ("false", "no", "off", "0") else None


def as_numbers(value: object) -> tuple[float, ...]:
    """The finite numbers of a scalar, a nested list or text like "[640, 640]". Empty if anything else is among them."""
    if isinstance(value, list | tuple):
        parts = [as_numbers(part) for part in value]
        return tuple(number for part in parts for number in part) if all(parts) else ()
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return ()
    try:
        words = re.findall(r"[^\s,;()\[\]]+", value) if isinstance(value, str) else [value]
        numbers = tuple(float(word) for word in words)
    except (ValueError, OverflowError):
        return ()
    return numbers if all(map(math.isfinite, numbers)) else ()


def as_counts(value: object) -> tuple[int, ...]:
    """Like `as_numbers`, for whole numbers from 1 to 65,536."""
    numbers = as_numbers(value)
    return tuple(map(int, numbers)) if all(n.is_integer() and 1 <= n <= 65_536 for n in numbers) else ()
