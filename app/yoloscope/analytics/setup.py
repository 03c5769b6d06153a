"""A set-up of lines and zones, and the file that it is saved in."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from yoloscope.errors import InputError
from yoloscope.regions import (
    MAX_COORDINATE,
    AnchorPoint,
    Line,
    Point,
    Region,
    Zone,
    check_names,
    check_region,
    scaled_regions,
)
from yoloscope.results import Size
from yoloscope.system import schema
from yoloscope.system.documents import read_json
from yoloscope.system.folders import replacing

VERSION = 1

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
        if not has_same_shape(size, self.size):
            raise InputError(
                f"The lines and zones were drawn on a {self.size[0]}x{self.size[1]} picture, "
                f"but this source is {size[0]}x{size[1]}, which has another aspect ratio.",
                "Draw them again on this source, or use a source of the same shape.",
            )
        return Setup(size, scaled_regions(self.regions, self.size, size), self.anchor_point)


def has_same_shape(first: Size, second: Size) -> bool:
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= _ASPECT_TOLERANCE


_Side = Annotated[float, msgspec.Meta(ge=1, le=MAX_COORDINATE, multiple_of=1)]


class _SavedRegion(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    type: str
    name: str
    points: tuple[Point, ...]
    sides: tuple[str, str] | None = None


class _SavedSetup(msgspec.Struct, forbid_unknown_fields=True):
    """A misspelt key is refused: passing over it would silently count by the default."""

    version: Literal[1]
    size: tuple[_Side, _Side]
    regions: tuple[_SavedRegion, ...]
    anchor_point: str = "center"


def read_setup(path: Path) -> Setup:
    """Read and check a set-up file."""
    document = read_json(path)
    schema.check_version(document, VERSION, str(path))
    keys = _SavedSetup.__struct_fields__ + _SavedRegion.__struct_fields__
    saved = schema.convert(document, _SavedSetup, str(path), _SAVE_AGAIN, keys=keys)
    try:
        size = int(saved.size[0]), int(saved.size[1])
        return _checked(Setup(size, tuple(map(_region, saved.regions)), _anchor_point(saved.anchor_point)))
    except InputError as error:
        raise InputError(f"Cannot use the set-up {path}. {error.cause}", error.remedy) from None


def write_setup(path: Path, setup: Setup) -> None:
    """Save a set-up, replacing the file in one step. What could not be read back is refused."""
    saved = msgspec.to_builtins([_saved(region) for region in _checked(setup).regions])
    rows = ",".join(f"\n    {json.dumps(row, ensure_ascii=False)}" for row in saved)
    text = (
        f'{{\n  "version": {VERSION},\n  "size": {json.dumps(setup.size)},\n'
        f'  "anchor_point": "{setup.anchor_point}",\n  "regions": [{rows}\n  ]\n}}\n'
    )
    try:
        with replacing(path) as partial:
            partial.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.", "Choose a folder that you can write to.") from error


def _checked(setup: Setup) -> Setup:
    check_names(setup.regions)
    for region in setup.regions:
        check_region(region, setup.size)
    return setup


def _saved(region: Region) -> _SavedRegion:
    points = tuple((float(x), float(y)) for x, y in region.points)
    if isinstance(region, Line):
        return _SavedRegion("line", region.name, points, region.sides)
    return _SavedRegion("zone", region.name, points)


def _region(saved: _SavedRegion) -> Region:
    match saved.type.strip().lower(), saved.sides:
        case "line", sides:
            return Line(saved.name, saved.points, sides)
        case "zone", None:
            return Zone(saved.name, saved.points)
    raise InputError('A region\'s "type" must be "line" or "zone", and only a line has "sides".', _SAVE_AGAIN)


def _anchor_point(word: str) -> AnchorPoint:
    match word.strip().lower():
        case "center" | "centre":
            return "center"
        case "bottom":
            return "bottom"
    raise InputError('"anchor_point" must be "center" or "bottom".', _SAVE_AGAIN)
