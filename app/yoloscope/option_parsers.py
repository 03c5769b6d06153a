"""Turns what people write for an option, on the command line, in a file or in a program, into its typed value.

A parser takes the value and the option's key, and raises `InputError` for what cannot be used.
"""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from fractions import Fraction
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from yoloscope.errors import InputError
from yoloscope.regions import (
    MAX_COORDINATE,
    AnyRegion,
    Ground,
    IgnoredArea,
    Line,
    Zone,
    check_ignored_count,
    is_name,
    parse_ground,
    parse_ignored_area,
    parse_line,
    parse_zone,
)
from yoloscope.system.folders import user_path

OVERLAYS = ("boxes", "masks", "labels", "scores", "skeletons", "trails", "regions", "grid")
MIN_INPUT_SIDE, MAX_INPUT_SIDE = 32, 4096
MIN_TILE = 64
MAX_SOURCE_FPS = 1000

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in whole pixels."""
Classes = tuple[str | int, ...]
InputSize = Literal["auto", "export"] | tuple[int, int]
RecordedAt = Literal["auto"] | datetime
Parser = Callable[[Any, str], Any]


class Merge(NamedTuple):
    """Classes that become one, and its name."""

    name: str
    classes: Classes


def flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def wrong_type(name: str, value: object, wanted: str) -> InputError:
    return InputError(f"{name} cannot be of type {type(value).__name__}.", f"Give {wanted}.")


def switch(value: object, key: str) -> bool:
    if not isinstance(value, bool):
        raise wrong_type(key, value, "true or false")
    return value


def text(value: object, key: str) -> str:
    if not isinstance(value, str):
        raise wrong_type(key, value, "text, in quotes")
    return value


def one_of(choices: object) -> Parser:
    """Make a parser for the words of a `Literal` type."""
    words = get_args(choices)

    def parse(value: object, key: str) -> str:
        word = text(value, key).strip().lower().replace("centre", "center")
        if word not in words:
            raise InputError(f"{flag(key)} does not know '{word[:40]}'.", f"Choose from {', '.join(words)}.")
        return word

    return parse


def path_text(value: object, key: str) -> str:
    """Keep a path as it is written, since `-`, a last slash or `hf://` may mean something."""
    name = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(name, str):
        raise wrong_type(key, value, "a file's path, as text or a Path")
    if "\0" in name:
        raise InputError(f"{key} holds a zero byte, which no path can.", "Pass the file's path, not its content.")
    return name


def path(value: object, key: str) -> Path | None:
    name = path_text(value, key)
    return user_path(name) if name else None


def dataset_folder(value: object, key: str) -> str:
    name = path_text(value, key)
    if name.strip() in ("", "-"):
        raise InputError(f"{flag(key)} names no folder.", f"Give one, such as {flag(key)} my-set.")
    return name


def number(value: object, key: str) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise wrong_type(key, value, "a number")
    try:
        return float(value)
    except OverflowError:
        raise InputError(f"{flag(key)} is too large.", "Give a smaller number.") from None


def fraction(value: object, key: str) -> float:
    share = number(value, key)
    if not 0 <= share <= 1:
        raise InputError(f"{flag(key)} is {share:g}, but it is a fraction.", "Give a number from 0 to 1.")
    return share


def positive(value: object, key: str) -> float:
    amount = number(value, key)
    if not 0 < amount < math.inf:
        raise InputError(f"{flag(key)} is {amount:g}.", "Give a number above 0, such as 5 or 0.2.")
    return amount


def source_fps(value: object, key: str) -> float:
    rate = positive(value, key)
    if rate > MAX_SOURCE_FPS:
        raise InputError(f"{flag(key)} is {rate:g}.", f"Give frames a second, up to {MAX_SOURCE_FPS}.")
    return rate


def seconds(value: object, key: str) -> float:
    """Read a time in a video: seconds, m:ss or h:mm:ss."""
    if isinstance(value, time):  # TOML reads 00:01:30 without quotes as a time of day.
        value = value.isoformat()
    if isinstance(value, timedelta):
        value = value.total_seconds()
    amount = math.nan
    if not isinstance(value, str):
        amount = number(value, key)
    elif re.fullmatch(r"[0-9]{1,9}(:[0-5]?[0-9]){0,2}([.,][0-9]*)?", value.strip()):
        pieces = reversed(value.replace(",", ".").split(":"))
        amount = sum(float(piece) * 60**place for place, piece in enumerate(pieces))
    if not 0 <= amount < math.inf:
        raise InputError(
            f"{flag(key)} is '{str(value)[:40]}'.", "Give seconds or h:mm:ss from the start, such as 90 or 1:02:30."
        )
    return amount


def clock_text(seconds: float, *, exact: bool = False) -> str:
    """Write a time in a video as m:ss or h:mm:ss, with hundredths if it is to be `exact`."""
    whole, hundredths = divmod(int(max(0, seconds) * 100 + 1e-6), 100)
    hours, minutes, rest = whole // 3600, whole // 60 % 60, whole % 60
    text = f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"
    return f"{text}.{hundredths:02}" if exact else text


def recorded_at(value: object, key: str) -> RecordedAt:
    """Read `auto`, or a date and time. One without an offset from UTC is local."""
    written = value.isoformat() if isinstance(value, date) else text(value, key).strip()
    if written.lower() == "auto":
        return "auto"
    with suppress(ValueError):
        moment = datetime.fromisoformat(written.upper())
        if 1971 <= moment.year < 3000:
            return moment
    raise InputError(
        f"{flag(key)} is '{written[:40]}'.",
        "Give auto, or a date and time such as 2027-01-02T08:00:00 or 2027-01-02T08:00:00+01:00.",
    )


def format_recorded_at(value: RecordedAt) -> str:
    return value if isinstance(value, str) else value.isoformat()


def count(value: object, key: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise wrong_type(key, value, "a whole number")
    if int(value) < 1:
        raise InputError(f"{flag(key)} is {value}.", "Give 1 or more.")
    return int(value)


def classes(value: object, key: str) -> Classes:
    """Read names or numbers, as a list or with commas between them."""
    words: list[object]
    if isinstance(value, str):
        words = [word.strip() for word in value.split(",") if word.strip()]
    elif isinstance(value, Iterable) and not isinstance(value, bytes | Mapping):
        words = list(value)
    else:
        words = [value]
    if not words:
        raise InputError("The list of classes is empty.", f"Name some, such as person,car, or leave {key} out.")
    return tuple(_class(word, key) for word in words)


def blurred_classes(value: object, key: str) -> Classes | None:
    """Read classes. With an empty list, a camera turns off the blur at the top of its file."""
    return None if isinstance(value, list | tuple) and not value else classes(value, key)


def merges(value: object, key: str) -> tuple[Merge, ...]:
    """Read `NAME=CLASS,CLASS` texts, or a mapping from names to classes."""
    pairs = value.items() if isinstance(value, Mapping) else [each.partition("=")[::2] for each in _texts(value, key)]
    merged = []
    for written, members in pairs:
        name = text(written, f"A name in {key}").strip()
        if not is_name(name) or "," in name or "=" in name or members in ("", []):
            raise _unusable(key, name, "Give a name and the classes that get it, such as vehicle=car,truck,bus.")
        merged.append(Merge(name, classes(members, key)))
    return tuple(merged)


def format_merges(merged: Iterable[Merge]) -> list[str]:
    return [f"{merge.name}={','.join(map(str, merge.classes))}" for merge in merged]


def overlays(value: object, key: str) -> tuple[str, ...]:
    words = [word.strip().lower() for each in _texts(value, key) for word in each.split(",") if word.strip()]
    for word in words:
        if word not in (*OVERLAYS, "all"):
            raise InputError(f"{flag(key)} does not know '{word[:40]}'.", f"Choose from {', '.join(OVERLAYS)}, or all.")
    return OVERLAYS if "all" in words else tuple(words)


def parse_input_size(value: object, key: str = "input_size") -> InputSize:
    written = _joined(value, key, "x")
    word = written.strip().lower()
    if word == "auto":
        return "auto"
    if word == "export":
        return "export"
    match = re.fullmatch(r"([0-9]{1,6})(?:\s*[x×]\s*([0-9]{1,6}))?", word)
    if not match:
        raise InputError(f"'{written}' is not an input size.", "Give auto, export, a side such as 320, or 640x384.")
    size = int(match[1]), int(match[2] or match[1])
    if not all(MIN_INPUT_SIDE <= side <= MAX_INPUT_SIDE for side in size):
        raise InputError(
            f"An input size of {written} is out of range.", f"Give sides from {MIN_INPUT_SIDE} to {MAX_INPUT_SIDE}."
        )
    return size


def format_input_size(size: InputSize) -> str:
    return size if isinstance(size, str) else f"{size[0]}x{size[1]}"


def head_name(value: object, key: str) -> str:
    return text(value, key).strip().lower().replace("_", "-")


def keypoint_shape(value: object, key: str) -> tuple[int, int]:
    written = _joined(value, key)
    match = re.fullmatch(r"\s*([1-9][0-9]{0,3})\s*[,x]\s*([23])\s*", written)
    if not match:
        raise InputError(f"{flag(key)} {written} is not N,D.", "Give their number, and 2 or 3 values for each: 17,3.")
    return int(match[1]), int(match[2])


def channel_means(value: object, key: str) -> tuple[float, ...]:
    written = _joined(value, key)
    means = _numbers(written)
    if len(means) not in (1, 3):
        raise _unusable(key, written, "Give one number or three, such as 127.5 or 123.7,116.3,103.5.")
    return means


def channel_scales(value: object, key: str) -> tuple[float, ...]:
    written = _joined(value, key)
    scales = _numbers(written)
    if len(scales) not in (1, 3) or 0 in scales:
        raise _unusable(key, written, "Give one number or three, such as 255 or 58.4,57.1,57.4, and no zero.")
    return scales


def aspect(value: object, key: str) -> Fraction:
    """Read 16:9, 16/9 or 1.78."""
    written = str(value) if isinstance(value, Fraction) else _joined(value, key, ":")
    sides = _numbers(re.sub(r"[:/x×]", " ", written)) if "," not in written else ()
    if len(sides) == 1:
        sides = (sides[0], 1)
    if len(sides) != 2 or min(sides) <= 0 or not 0.1 <= sides[0] / sides[1] <= 10:
        raise _unusable(key, written, "Give the picture's width and height, such as 16:9.")
    return Fraction(sides[0] / sides[1]).limit_denominator(10_000)


def format_aspect(shape: Fraction) -> str:
    return f"{shape.numerator}:{shape.denominator}"


def tiles(value: object, key: str) -> Literal["auto"] | int | None:
    if isinstance(value, bool):
        return "auto" if value else None
    word = _joined(value, key).strip().lower()
    if word == "auto":
        return "auto"
    if not re.fullmatch(r"[0-9]{1,6}", word) or int(word) < MIN_TILE:
        raise _unusable(key, word, f"Give auto, or a tile's side in pixels, from {MIN_TILE}.")
    return int(word)


def box(value: object, key: str) -> Box:
    """Read any two opposite corners."""
    written = _joined(value, key)
    corners = [round(coordinate) for coordinate in _numbers(written)]
    remedy = "Give two opposite corners in source pixels, such as 640,0,1920,720."
    if len(corners) != 4:
        raise InputError(f"{flag(key)} {written[:80]} is not x1,y1,x2,y2.", remedy)
    left, right = sorted(max(0, x) for x in corners[0::2])
    top, bottom = sorted(max(0, y) for y in corners[1::2])
    if min(right - left, bottom - top) < 2:
        raise InputError(f"{flag(key)} {written[:80]} holds next to no pixels.", remedy)
    return left, top, right, bottom


def picture_size(value: object, key: str) -> tuple[int, int]:
    sides = _numbers(re.sub(r"[xX×]", " ", _joined(value, key)))
    if len(sides) != 2 or not all(side.is_integer() and 2 <= side <= MAX_COORDINATE for side in sides):
        raise InputError(f"{key} is not a picture's width and height.", f"Write it as {key} = [640, 360].")
    return int(sides[0]), int(sides[1])


def lines(value: object, key: str) -> tuple[Line, ...]:
    return _regions(value, key, parse_line)


def zones(value: object, key: str) -> tuple[Zone, ...]:
    return _regions(value, key, parse_zone)


def ignored_areas(value: object, key: str) -> tuple[IgnoredArea, ...]:
    """Read one polygon or a list of them. Each is text, or its points, flat or in pairs."""
    polygons = value if isinstance(value, list | tuple) and not any(map(_is_number_or_point, value)) else [value]
    check_ignored_count(len(polygons))
    return tuple(parse_ignored_area(_joined(polygon, key)) for polygon in polygons)


def ground(value: object, key: str) -> Ground:
    """Read `CORNERS=12x8`, or a pair of the corners and the two lengths."""
    if isinstance(value, list | tuple) and len(value) == 2:
        value = f"{_joined(value[0], key)}={_joined(value[1], key, 'x')}"
    return parse_ground(_joined(value, key))


def _is_number_or_point(value: object) -> bool:
    return isinstance(value, Real) or (isinstance(value, list | tuple) and len(value) == 2)


def _regions(value: object, key: str, parse: Callable[[str, str], AnyRegion]) -> tuple[AnyRegion, ...]:
    """Read `NAME=POINTS` texts, or a mapping from names to points, which may be flat or in pairs."""
    if isinstance(value, Mapping):
        value = [f"{text(name, f'The name of a {key}')}={points}" for name, points in value.items()]
    return tuple(parse(each, f"{key} {place}") for place, each in enumerate(_texts(value, key), 1))


def _class(word: object, key: str) -> str | int:
    if isinstance(word, str):
        return word
    if not isinstance(word, Integral) or isinstance(word, bool):
        raise wrong_type(f"A class in {key}", word, 'names or numbers, such as ["person", 2]')
    return int(word)


def _texts(value: object, key: str) -> list[str]:
    """Take one text, or a list of them."""
    return [text(each, key) for each in (value if isinstance(value, list | tuple) else [value])]


def _joined(value: object, key: str, separator: str = ",") -> str:
    """Write a number, or a list of numbers, as the command line would."""
    if isinstance(value, list | tuple):
        return separator.join(_joined(each, key, separator) for each in value)
    if isinstance(value, str):
        return value
    return f"{number(value, key):.15g}"


def _numbers(written: str) -> tuple[float, ...]:
    """Read numbers with commas or spaces between them. Give none if one is not a finite number."""
    try:
        numbers = tuple(float(word) for word in written.replace(",", " ").split())
    except ValueError:
        return ()
    return numbers if all(map(math.isfinite, numbers)) else ()


def _unusable(key: str, written: str, remedy: str) -> InputError:
    return InputError(f"{flag(key)} {written[:80]} cannot be used.", remedy)
