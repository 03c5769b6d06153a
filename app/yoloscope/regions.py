"""Lines and zones: what is counted at them, how they are typed, and what they must be like to count.

Coordinates are pixels of the upright source picture, where y points down.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from yoloscope.errors import InputError

Point = tuple[float, float]
AnchorPoint = Literal["center", "bottom"]
Direction = Literal["left", "right"]

MAX_REGIONS = 64
MAX_ZONE_POINTS = 100
MAX_NAME_CHARACTERS = 80
MAX_COORDINATE = 1_000_000

_LINE_FORM = "Write it as [NAME=]x1,y1,x2,y2 in pixels of the source, such as door=320,0,320,480."
_ZONE_FORM = "Write it as [NAME=]x1,y1,x2,y2,x3,y3... in pixels of the source, such as till=0,0,200,0,200,150."
_SIDES_FORM = "Write the left and the right side as two different words, such as door:in/out=320,0,320,480."
_WITH_SIDES = re.compile(r"(.*):([^:/]*)/([^:]*)", re.DOTALL)


@dataclass(frozen=True)
class Line:
    """Counts crossings between its two points."""

    name: str
    points: tuple[Point, ...]
    sides: tuple[str, str] | None = None
    """What the left and the right side are called, such as in and out."""

    def side(self, direction: Direction) -> str | None:
        return self.sides and self.sides[direction == "right"]


@dataclass(frozen=True)
class Zone:
    """Counts what is inside a polygon."""

    name: str
    points: tuple[Point, ...]


Region = Line | Zone
AnyRegion = TypeVar("AnyRegion", bound=Region)


@dataclass(frozen=True)
class Event:
    """One crossing, entry or exit, or the start or end of a live source's outage, which has no region or object."""

    source: str
    time: float
    frame: int
    wall_time: float | None
    """Seconds since the epoch, for live sources."""
    event: Literal["cross", "enter", "leave", "lost", "restored"]
    name: str | None = None
    track_id: int | None = None
    label: str | None = None
    direction: Direction | None = None
    """The side that was reached, looking from the line's first point to its second."""
    seconds: float | None = None
    """Time spent in the zone, on leaving it; the length of the outage, on being restored."""
    side: str | None = None
    """The name of the side that was reached, where the line has names for them."""


@dataclass(frozen=True)
class Tally:
    """A region's counts so far. The mappings go from label to count."""

    region: Region
    left: Mapping[str, int] = field(default_factory=dict)
    right: Mapping[str, int] = field(default_factory=dict)
    inside: Mapping[str, int] = field(default_factory=dict)
    entries: Mapping[str, int] = field(default_factory=dict)
    seconds: float = 0.0
    """Time spent in the zone, summed over all visits."""
    visits: Mapping[int, tuple[str, float]] = field(default_factory=dict, compare=False, repr=False)
    """For each track in the zone, its label and the seconds for which it has been seen there."""

    def totals(self) -> dict[str, int]:
        """Over all classes."""
        if isinstance(self.region, Line):
            left, right = self.region.sides or ("left", "right")
            return {left: sum(self.left.values()), right: sum(self.right.values())}
        return {"inside": sum(self.inside.values()), "entries": sum(self.entries.values())}


def parse_line(text: str, default_name: str) -> Line:
    """Read `[NAME[:LEFT/RIGHT]=]x1,y1,x2,y2`. An empty `:/` names no sides, for a name that would look as if it did."""
    name, points = _parse(text, default_name, "line", _LINE_FORM)
    line = Line(name, points)
    match = _WITH_SIDES.fullmatch(name)
    if match:
        name, left, right = map(str.strip, match.groups())
        line = Line(name or default_name, points, (left, right) if left or right else None)
    check_region(line)
    return line


def parse_zone(text: str, default_name: str) -> Zone:
    """Read `[NAME=]x1,y1,x2,y2,x3,y3...`. The first point may be repeated at the end."""
    name, points = _parse(text, default_name, "zone", _ZONE_FORM)
    zone = Zone(name, _without_repeats(points))
    check_region(zone)
    return zone


def region_text(region: Region) -> str:
    """What `--line` or `--zone` takes."""
    name = region.name
    if isinstance(region, Line) and (region.sides or _WITH_SIDES.fullmatch(name)):
        name += ":" + "/".join(region.sides or ("", ""))
    return f"{name}={','.join(f'{value:g}' for point in region.points for value in point)}"


def scaled_regions(regions: Sequence[AnyRegion], old: tuple[int, int], new: tuple[int, int]) -> tuple[AnyRegion, ...]:
    """Move regions from a picture of one size to another."""

    def scaled(points: tuple[Point, ...]) -> tuple[Point, ...]:
        return tuple((x * new[0] / old[0], y * new[1] / old[1]) for x, y in points)

    return tuple(replace(region, points=scaled(region.points)) for region in regions)


def check_region(region: Region, size: tuple[int, int] | None = None) -> None:
    """Refuse a region that cannot count, or that does not lie inside a picture of `size`."""
    kind = "line" if isinstance(region, Line) else "zone"
    if not _is_name(region.name):
        raise InputError(
            f"{region.name[:MAX_NAME_CHARACTERS]!r} cannot be the name of a {kind}.",
            f"Use 1 to {MAX_NAME_CHARACTERS} characters on one line.",
        )
    subject = f'The {kind} "{region.name}"'
    for x, y in region.points:
        if not (abs(x) <= MAX_COORDINATE and abs(y) <= MAX_COORDINATE):
            raise InputError(f"{subject} has the point {x:g},{y:g}, which no picture has.", "Use pixels of the source.")
        if size and not (0 <= x <= size[0] and 0 <= y <= size[1]):
            raise InputError(
                f"{subject} has the point {x:g},{y:g}, outside the {size[0]}x{size[1]} picture.",
                f"Keep x between 0 and {size[0]}, and y between 0 and {size[1]}.",
            )
    if isinstance(region, Line):
        _check_line(subject, region.points)
        _check_sides(subject, region.sides)
    else:
        _check_zone(subject, _without_repeats(region.points))


def check_names(regions: tuple[Region, ...]) -> None:
    """Refuse too many regions, or two whose events could not be told apart."""
    if len(regions) > MAX_REGIONS:
        raise InputError(f"There are {len(regions)} lines and zones.", f"Keep to {MAX_REGIONS} or fewer.")
    names = [region.name for region in regions]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f'Two lines or zones are named "{name}".', "Give each a name of its own.")


def _parse(text: str, default_name: str, kind: str, form: str) -> tuple[str, tuple[Point, ...]]:
    name, _, coordinates = text.rpartition("=")
    name = name.strip() or default_name
    numbers = []
    for word in re.findall(r"[^\s,;()\[\]]+", coordinates):
        try:
            numbers.append(float(word))
        except ValueError:
            raise InputError(f'The {kind} "{name}" has {word[:40]!r} where a number belongs.', form) from None
    if len(numbers) % 2:
        raise InputError(f'The {kind} "{name}" has {len(numbers)} numbers, but each point takes two.', form)
    return name, tuple(zip(numbers[::2], numbers[1::2], strict=True))


def _is_name(name: str) -> bool:
    is_plain = not re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", name)
    return is_plain and bool(name.strip()) and len(name) <= MAX_NAME_CHARACTERS


def _without_repeats(points: tuple[Point, ...]) -> tuple[Point, ...]:
    kept = tuple(point for index, point in enumerate(points) if index == 0 or point != points[index - 1])
    return kept[:-1] if len(kept) > 1 and kept[0] == kept[-1] else kept


def _in_fractions(points: tuple[Point, ...]) -> bool:
    return all(0 <= value <= 1 for point in points for value in point)


def _check_line(subject: str, points: tuple[Point, ...]) -> None:
    if len(points) != 2:
        raise InputError(f"{subject} needs 2 points, and has {len(points)}.", _LINE_FORM)
    if points[0] != points[1] and _in_fractions(points):
        raise InputError(f"{subject} lies within one pixel: its numbers look like fractions.", _LINE_FORM)
    if math.dist(*points) < 1:
        raise InputError(f"{subject} has no length: both ends are at the same place.", "Move one end away.")


def _check_sides(subject: str, sides: tuple[str, str] | None) -> None:
    for side in sides or ():
        if not _is_name(side) or ":" in side or "/" in side:
            raise InputError(f"{subject} cannot have a side named {side[:MAX_NAME_CHARACTERS]!r}.", _SIDES_FORM)
    if sides and sides[0] == sides[1]:
        raise InputError(f'{subject} has two sides named "{sides[0]}".', _SIDES_FORM)


def _check_zone(subject: str, points: tuple[Point, ...]) -> None:
    if len(points) < 3:
        raise InputError(f"{subject} needs at least 3 different points, and has {len(points)}.", _ZONE_FORM)
    if len(points) > MAX_ZONE_POINTS:
        raise InputError(f"{subject} has {len(points)} points.", f"Keep to {MAX_ZONE_POINTS} or fewer.")
    if _in_fractions(points):
        raise InputError(f"{subject} lies within one pixel: its numbers look like fractions.", _ZONE_FORM)
    if crosses_itself(points):
        raise InputError(f"{subject} crosses itself.", "Give its corners in order, going once round the edge.")
    if polygon_area(points) < 1:
        raise InputError(f"{subject} has no area: its points lie on one line.", "Move a corner off that line.")


def leftness(start: Point, end: Point, point: Point) -> float:
    """Positive if `point` is on the left, looking from `start` to `end`: its distance times the line's length."""
    return (end[1] - start[1]) * (point[0] - start[0]) - (end[0] - start[0]) * (point[1] - start[1])


def polygon_area(points: Sequence[Point]) -> float:
    """The area of a polygon that does not cross itself."""
    return abs(sum(leftness(points[0], points[index - 1], points[index]) for index in range(len(points)))) / 2


def crosses_itself(points: Sequence[Point]) -> bool:
    """Whether two edges that are not neighbours cross or touch."""
    edges = [(points[index - 1], points[index]) for index in range(len(points))]
    return any(
        _segments_meet(*edges[first], *edges[second])
        for first in range(len(edges))
        for second in range(first + 2, len(edges) - (first == 0))
    )


def _segments_meet(a: Point, b: Point, c: Point, d: Point) -> bool:
    for axis in (0, 1):
        if max(a[axis], b[axis]) < min(c[axis], d[axis]) or max(c[axis], d[axis]) < min(a[axis], b[axis]):
            return False
    return leftness(a, b, c) * leftness(a, b, d) <= 0 and leftness(c, d, a) * leftness(c, d, b) <= 0
