"""A set-up of lines, zones, ignored areas and the ground, and the file that it is saved in."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from yoloscope.errors import InputError
from yoloscope.pictures import Size
from yoloscope.regions import (
    MAX_COORDINATE,
    AnchorPoint,
    Ground,
    IgnoredArea,
    Line,
    Point,
    Region,
    Shape,
    Zone,
    check_ignored_count,
    check_names,
    check_region,
    scaled_regions,
)
from yoloscope.system import schema
from yoloscope.system.documents import read_json
from yoloscope.system.folders import replacing

VERSION = 2
"""It added ignored areas and the ground. A set-up that has neither is still written as version 1."""

_ASPECT_TOLERANCE = 0.01
"""Lets 854x480 and 1920x1088 pass as 16:9."""
_SAVE_AGAIN = "Correct the file, or draw the lines and zones in the window and save them again."


@dataclass(frozen=True)
class Setup:
    """Regions, with the size of the picture that they were drawn on."""

    size: Size
    regions: tuple[Region, ...] = ()
    anchor_point: AnchorPoint = "center"
    ignored: tuple[IgnoredArea, ...] = ()
    ground: Ground | None = None

    @property
    def shapes(self) -> tuple[Shape, ...]:
        """All that is drawn on the picture, from the bottom up."""
        return *filter(None, [self.ground]), *self.ignored, *self.regions

    def with_shapes(self, shapes: Iterable[Shape]) -> "Setup":
        """Give a set-up that has these instead. Of several grounds, the last stays."""
        shapes = list(shapes)
        regions = tuple(shape for shape in shapes if isinstance(shape, Line | Zone))
        ignored = tuple(shape for shape in shapes if isinstance(shape, IgnoredArea))
        ground = next((shape for shape in reversed(shapes) if isinstance(shape, Ground)), None)
        return Setup(self.size, regions, self.anchor_point, ignored, ground)

    def checked(self) -> "Setup":
        """Refuse shapes that cannot be used together, or on a picture of its size."""
        check_names(self.regions)
        check_ignored_count(len(self.ignored))
        for shape in self.shapes:
            check_region(shape, self.size)
        return self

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
        return Setup(size, anchor_point=self.anchor_point).with_shapes(scaled_regions(self.shapes, self.size, size))


def has_same_shape(first: Size, second: Size) -> bool:
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= _ASPECT_TOLERANCE


_Side = Annotated[float, msgspec.Meta(ge=1, le=MAX_COORDINATE, multiple_of=1)]


class _SavedRegion(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    type: str
    name: str | None = None
    points: tuple[Point, ...]
    sides: tuple[str, str] | None = None
    metres: tuple[float, float] | None = None


class _SavedSetup(msgspec.Struct, forbid_unknown_fields=True):
    """A misspelt key is refused: passing over it would silently count by the default."""

    version: Literal[1, 2]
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
        setup = Setup(size, anchor_point=_anchor_point(saved.anchor_point))
        return setup.with_shapes(map(_shape, saved.regions)).checked()
    except InputError as error:
        raise InputError(f"Cannot use the set-up {path}. {error.cause}", error.remedy) from None


def write_setup(path: Path, setup: Setup) -> None:
    """Save a set-up, replacing the file in one step. What could not be read back is refused."""
    saved = msgspec.to_builtins([_saved(shape) for shape in setup.checked().shapes])
    version = VERSION if setup.ignored or setup.ground else 1
    rows = ",".join(f"\n    {json.dumps(row, ensure_ascii=False)}" for row in saved)
    text = (
        f'{{\n  "version": {version},\n  "size": {json.dumps(setup.size)},\n'
        f'  "anchor_point": "{setup.anchor_point}",\n  "regions": [{rows}\n  ]\n}}\n'
    )
    try:
        with replacing(path) as partial:
            partial.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.", "Choose a folder that you can write to.") from error


def _saved(shape: Shape) -> _SavedRegion:
    points = tuple((float(x), float(y)) for x, y in shape.points)
    match shape:
        case Line():
            return _SavedRegion(type="line", name=shape.name, points=points, sides=shape.sides)
        case Zone():
            return _SavedRegion(type="zone", name=shape.name, points=points)
        case IgnoredArea():
            return _SavedRegion(type="ignore", points=points)
        case Ground():
            return _SavedRegion(type="ground", points=points, metres=shape.metres)


def _shape(saved: _SavedRegion) -> Shape:
    match saved.type.strip().lower(), saved.name, saved.sides, saved.metres:
        case "line", str(name), sides, None:
            return Line(name, saved.points, sides)
        case "zone", str(name), None, None:
            return Zone(name, saved.points)
        case "ignore", None, None, None:
            return IgnoredArea(saved.points)
        case "ground", None, None, tuple(metres):
            return Ground(saved.points, metres)
    raise InputError(
        'A region\'s "type" must be "line" or "zone" with a "name", "ignore", or "ground" with "metres", '
        'and only a line has "sides".',
        _SAVE_AGAIN,
    )


def _anchor_point(word: str) -> AnchorPoint:
    match word.strip().lower():
        case "center" | "centre":
            return "center"
        case "bottom":
            return "bottom"
    raise InputError('"anchor_point" must be "center" or "bottom".', _SAVE_AGAIN)
