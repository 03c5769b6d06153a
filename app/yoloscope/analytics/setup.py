"""A set-up of lines and zones, and the file that it is saved in."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from yoloscope.analytics.rules import MAX_COORDINATE, check_names, check_region
from yoloscope.errors import InputError
from yoloscope.regions import AnchorPoint, Line, Point, Region, Zone
from yoloscope.results import Size
from yoloscope.system.folders import replacing

VERSION = 1
MAX_FILE_BYTES = 1_000_000

_ASPECT_TOLERANCE = 0.01
"""Lets 854x480 and 1920x1088 pass as 16:9."""
_SAVE_AGAIN = "Correct the file, or draw the lines and zones in the window and save them again."


@dataclass(frozen=True)
class Setup:
    """Regions, with the size of the picture that they were drawn on."""

    size: Size
    regions: tuple[Region, ...] = ()
    anchor_point: AnchorPoint = "center"

    def for_size(self, size: Size) -> "Setup":
        """The same regions on a picture of another size. Another aspect ratio is refused."""
        if size == self.size:
            return self
        (width, height), (old_width, old_height) = size, self.size
        if abs(width * old_height / (height * old_width) - 1) > _ASPECT_TOLERANCE:
            raise InputError(
                f"The lines and zones were drawn on a {old_width}x{old_height} picture, "
                f"but this source is {width}x{height}, which has another aspect ratio.",
                "Draw them again on this source, or use a source of the same shape.",
            )

        def scaled(x: float, y: float) -> Point:
            return x / old_width * width, y / old_height * height

        regions = tuple(replace(each, points=tuple(scaled(*point) for point in each.points)) for each in self.regions)
        return Setup(size, regions, self.anchor_point)


def read_setup(path: Path) -> Setup:
    """Read and check a set-up file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the set-up {path}: {error.strerror}.", "Name a file of lines and zones saved from the window."
        ) from error
    try:
        return _decode(content)
    except InputError as error:
        raise InputError(f"Cannot use the set-up {path}. {error.cause}", error.remedy) from error


def write_setup(path: Path, setup: Setup) -> None:
    """Save a set-up, replacing the file in one step. What could not be read back is refused."""
    _check_setup(setup)
    rows = ",".join(
        "\n    "
        + json.dumps(
            {"type": "line" if isinstance(each, Line) else "zone", "name": each.name, "points": each.points},
            ensure_ascii=False,
        )
        for each in setup.regions
    )
    text = (
        f'{{\n  "version": {VERSION},\n  "size": {json.dumps(setup.size)},\n'
        f'  "anchor_point": "{setup.anchor_point}",\n  "regions": [{rows}\n  ]\n}}\n'
    )
    try:
        with replacing(path) as partial:
            partial.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.", "Choose a folder that you can write to.") from error


def _check_setup(setup: Setup) -> None:
    check_names(setup.regions)
    for region in setup.regions:
        check_region(region, setup.size)


def _decode(content: bytes) -> Setup:
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"It is larger than {MAX_FILE_BYTES:,} bytes.", _SAVE_AGAIN)
    try:
        data = json.loads(content)
    except json.JSONDecodeError as error:
        raise InputError(f"It is not JSON: {error.msg} at line {error.lineno}.", _SAVE_AGAIN) from error
    except UnicodeDecodeError as error:
        raise InputError("It is not Unicode text.", "Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise InputError("It is nested too deeply, or holds an endless number.", _SAVE_AGAIN) from error
    _expect(data, ("version", "size", "anchor_point", "regions"), "The file")
    if data.get("version") != VERSION:
        version = json.dumps(data["version"])[:20] if "version" in data else "missing"
        raise InputError(
            f"Its version is {version}, and this yoloscope reads version {VERSION}.",
            "Update yoloscope, or save the set-up again with this one.",
        )
    width, height = _pair(data.get("size"), '"size"')
    if min(width, height) < 1 or width % 1 or height % 1:
        raise InputError('"size" must be a width and a height in whole pixels.', _SAVE_AGAIN)
    anchor_point = _keyword(data.get("anchor_point", "center"))
    if anchor_point not in get_args(AnchorPoint):
        raise InputError('"anchor_point" must be "center" or "bottom".', _SAVE_AGAIN)
    if not isinstance(data.get("regions"), list):
        raise InputError('"regions" must be a list.', _SAVE_AGAIN)
    regions = tuple(_decode_region(entry, number) for number, entry in enumerate(data["regions"], 1))
    setup = Setup((int(width), int(height)), regions, anchor_point)
    _check_setup(setup)
    return setup


def _decode_region(entry: Any, number: int) -> Region:
    _expect(entry, ("type", "name", "points"), f"Region {number}")
    kind, name, rows = _keyword(entry.get("type")), entry.get("name"), entry.get("points")
    if kind not in ("line", "zone") or not isinstance(name, str) or not isinstance(rows, list):
        raise InputError(f'Region {number} needs a "type" (line or zone), a "name" and "points".', _SAVE_AGAIN)
    points = tuple(_pair(row, f"Each point of region {number}") for row in rows)
    return Line(name, points) if kind == "line" else Zone(name, points)


def _expect(value: Any, keys: tuple[str, ...], subject: str) -> None:
    """A misspelt key is refused: passing over it would silently count by the default."""
    if not isinstance(value, dict):
        raise InputError(f"{subject} must be an object with {', '.join(keys)}.", _SAVE_AGAIN)
    unknown = [key for key in value if key not in keys]
    if unknown and value.get("version", VERSION) == VERSION:
        raise InputError(f"{subject} has the key {unknown[0][:40]!r}, not one of {', '.join(keys)}.", _SAVE_AGAIN)


def _keyword(value: Any) -> Any:
    return value.strip().lower().replace("centre", "center") if isinstance(value, str) else value


def _pair(value: Any, subject: str) -> Point:
    if not isinstance(value, list) or len(value) != 2 or not all(map(_is_coordinate, value)):
        raise InputError(f"{subject} must be two numbers up to {MAX_COORDINATE:,}, such as [640, 480].", _SAVE_AGAIN)
    return float(value[0]), float(value[1])


def _is_coordinate(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= MAX_COORDINATE
