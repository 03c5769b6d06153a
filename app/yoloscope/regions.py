"""Lines, zones, ignored areas and the ground: how they are typed, what they must be like, and what is counted.

Coordinates are pixels of the upright source picture, where y points down.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, TypeVar

from yoloscope.errors import InputError

if TYPE_CHECKING:
    import numpy as np

Point = tuple[float, float]
AnchorPoint = Literal["center", "bottom"]
Direction = Literal["left", "right"]

MAX_REGIONS = 64
MAX_ZONE_POINTS = 100
MAX_NAME_CHARACTERS = 80
MAX_COORDINATE = 1_000_000
MIN_GROUND_METRES, MAX_GROUND_METRES = 0.05, 5000

_LINE_FORM = "Write it as [NAME=]x1,y1,x2,y2 in pixels of the source, such as door=320,0,320,480."
_ZONE_FORM = "Write it as [NAME=]x1,y1,x2,y2,x3,y3... in pixels of the source, such as till=0,0,200,0,200,150."
_IGNORED_FORM = "Write it as x1,y1,x2,y2,x3,y3... in pixels of the source, such as 0,0,200,0,200,30,0,30."
_GROUND_FORM = (
    "Write it as x1,y1,x2,y2,x3,y3,x4,y4=12x8: the corners of a rectangle on the ground in pixels of the source, "
    "then the metres from the first to the second and from the second to the third."
)
_LEAST_CORNER_PX = 2
"""How far each of the ground's corners must stand out from the line between its neighbours."""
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


@dataclass(frozen=True)
class IgnoredArea:
    """A polygon in which objects are dropped."""

    points: tuple[Point, ...]


@dataclass(frozen=True)
class Ground:
    """A rectangle on the ground, by which speeds are measured."""

    points: tuple[Point, ...]
    """Its corners in the picture, in order."""
    metres: tuple[float, float]
    """From the first corner to the second, and from the second to the third."""

    def to_metres(self) -> np.ndarray:
        """Give the homography from pixels to metres, counted from the first corner towards the second and the last."""
        import cv2
        import numpy as np

        length, width = self.metres
        corners = np.array([(0, 0), (length, 0), (length, width), (0, width)], np.float32)
        return cv2.getPerspectiveTransform(np.array(self.points, np.float32), corners)


Region = Line | Zone
AnyRegion = TypeVar("AnyRegion", bound=Region)
Shape = Region | IgnoredArea | Ground
AnyShape = TypeVar("AnyShape", bound=Shape)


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
    speed: float | None = None
    """In m/s, for a crossing where the ground is known and the speed is sure."""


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
    scenery: frozenset[int] = field(default=frozenset(), compare=False, repr=False)
    """Those of them that were there when the camera was first watched, and have not moved since."""

    def totals(self) -> dict[str, int]:
        """Over all classes."""
        if isinstance(self.region, Line):
            left, right = self.region.sides or ("left", "right")
            return {left: sum(self.left.values()), right: sum(self.right.values())}
        return {"inside": sum(self.inside.values()), "entries": sum(self.entries.values())}

    def counts(self) -> dict[str, int]:
        """Give the totals, and as `inside:person` the occupancy of each class that is in a zone."""
        return self.totals() | {f"inside:{label}": count for label, count in self.inside.items() if count}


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


def parse_ignored_area(text: str) -> IgnoredArea:
    """Read `x1,y1,x2,y2,x3,y3...`."""
    area = IgnoredArea(_without_repeats(_points(text, "An ignored area", _IGNORED_FORM)))
    check_region(area)
    return area


def parse_ground(text: str) -> Ground:
    """Read `x1,y1,x2,y2,x3,y3,x4,y4=12x8`."""
    corners, _, lengths = text.partition("=")
    return measured_ground(_without_repeats(_points(corners, "The ground", _GROUND_FORM)), lengths)


def measured_ground(corners: Sequence[Point], lengths: str) -> Ground:
    """Make the ground from its corners and its two lengths, written as `12x8`."""
    length = r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*m?\s*"
    match = re.fullmatch(f"{length}[x×*]{length}", lengths.lower())
    if not match:
        raise InputError(
            "The ground needs two lengths in metres, such as 12x8 or 7.5x3.",
            "Give the one from its first corner to its second, then the next. As an option, they follow an =.",
        )
    ground = Ground(tuple(corners), (float(match[1]), float(match[2])))
    check_region(ground)
    return ground


def region_text(shape: Shape) -> str:
    """Spell a shape as its option takes it."""
    points = ",".join(f"{value:g}" for point in shape.points for value in point)
    if isinstance(shape, IgnoredArea):
        return points
    if isinstance(shape, Ground):
        return f"{points}={shape.metres[0]:g}x{shape.metres[1]:g}"
    name = shape.name
    if isinstance(shape, Line) and (shape.sides or _WITH_SIDES.fullmatch(name)):
        name += ":" + "/".join(shape.sides or ("", ""))
    return f"{name}={points}"


def scaled_region(shape: AnyShape, old: tuple[int, int], new: tuple[int, int]) -> AnyShape:
    """Move a shape from a picture of one size to another."""
    return replace(shape, points=tuple((x * new[0] / old[0], y * new[1] / old[1]) for x, y in shape.points))


def scaled_regions(shapes: Sequence[AnyShape], old: tuple[int, int], new: tuple[int, int]) -> tuple[AnyShape, ...]:
    return tuple(scaled_region(shape, old, new) for shape in shapes)


def check_region(shape: Shape, size: tuple[int, int] | None = None) -> None:
    """Refuse a shape that cannot do its job, or that does not lie inside a picture of `size`."""
    subject = _subject(shape)
    for x, y in shape.points:
        if not (abs(x) <= MAX_COORDINATE and abs(y) <= MAX_COORDINATE):
            raise InputError(f"{subject} has the point {x:g},{y:g}, which no picture has.", "Use pixels of the source.")
        if size and not (0 <= x <= size[0] and 0 <= y <= size[1]):
            raise InputError(
                f"{subject} has the point {x:g},{y:g}, outside the {size[0]}x{size[1]} picture.",
                f"Keep x between 0 and {size[0]}, and y between 0 and {size[1]}.",
            )
    if isinstance(shape, Line):
        _check_line(subject, shape.points)
        _check_sides(subject, shape.sides)
    elif isinstance(shape, Ground):
        _check_ground(shape)
    else:
        form = _ZONE_FORM if isinstance(shape, Zone) else _IGNORED_FORM
        _check_polygon(subject, _without_repeats(shape.points), form)


def _subject(shape: Shape) -> str:
    """Give the words with which a message about a shape begins. A name that cannot be one is refused."""
    if isinstance(shape, IgnoredArea):
        return "An ignored area"
    if isinstance(shape, Ground):
        return "The ground"
    kind = "line" if isinstance(shape, Line) else "zone"
    if not is_name(shape.name):
        raise InputError(
            f"{shape.name[:MAX_NAME_CHARACTERS]!r} cannot be the name of a {kind}.",
            f"Use 1 to {MAX_NAME_CHARACTERS} characters on one line.",
        )
    return f'The {kind} "{shape.name}"'


def check_names(regions: tuple[Region, ...]) -> None:
    """Refuse too many regions, or two whose events could not be told apart."""
    if len(regions) > MAX_REGIONS:
        raise InputError(f"There are {len(regions)} lines and zones.", f"Keep to {MAX_REGIONS} or fewer.")
    names = [region.name for region in regions]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f'Two lines or zones are named "{name}".', "Give each a name of its own.")


def check_ignored_count(count: int) -> None:
    if count > MAX_REGIONS:
        raise InputError(f"There are {count} ignored areas.", f"Keep to {MAX_REGIONS} or fewer.")


def _parse(text: str, default_name: str, kind: str, form: str) -> tuple[str, tuple[Point, ...]]:
    name, _, coordinates = text.rpartition("=")
    name = name.strip() or default_name
    return name, _points(coordinates, f'The {kind} "{name}"', form)


def _points(coordinates: str, subject: str, form: str) -> tuple[Point, ...]:
    numbers = []
    for word in re.findall(r"[^\s,;()\[\]]+", coordinates):
        try:
            numbers.append(float(word))
        except ValueError:
            raise InputError(f"{subject} has {word[:40]!r} where a number belongs.", form) from None
    if len(numbers) % 2:
        raise InputError(f"{subject} has {len(numbers)} numbers, but each point takes two.", form)
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def is_name(name: str) -> bool:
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
        if not is_name(side) or ":" in side or "/" in side:
            raise InputError(f"{subject} cannot have a side named {side[:MAX_NAME_CHARACTERS]!r}.", _SIDES_FORM)
    if sides and sides[0] == sides[1]:
        raise InputError(f'{subject} has two sides named "{sides[0]}".', _SIDES_FORM)


def _check_polygon(subject: str, points: tuple[Point, ...], form: str) -> None:
    if len(points) < 3:
        raise InputError(f"{subject} needs at least 3 different points, and has {len(points)}.", form)
    if len(points) > MAX_ZONE_POINTS:
        raise InputError(f"{subject} has {len(points)} points.", f"Keep to {MAX_ZONE_POINTS} or fewer.")
    if _in_fractions(points):
        raise InputError(f"{subject} lies within one pixel: its numbers look like fractions.", form)
    if crosses_itself(points):
        raise InputError(f"{subject} crosses itself.", "Give its corners in order, going once round the edge.")
    if polygon_area(points) < 1:
        raise InputError(f"{subject} has no area: its points lie on one line.", "Move a corner off that line.")


def _check_ground(ground: Ground) -> None:
    """From wherever a rectangle is seen, its outline turns the same way at all four corners."""
    points = ground.points
    if len(points) != 4:
        raise InputError(f"The ground needs 4 different corners, and has {len(points)}.", _GROUND_FORM)
    _check_polygon("The ground", points, _GROUND_FORM)
    triples = [(points[index - 2], points[index], points[index - 1]) for index in range(4)]
    offsets_px = [leftness(before, after, corner) / math.dist(before, after) for before, after, corner in triples]
    if not (min(offsets_px) >= _LEAST_CORNER_PX or max(offsets_px) <= -_LEAST_CORNER_PX):
        raise InputError(
            "The ground's corners cannot be those of a rectangle: one points inwards, or three lie on a line.",
            "Mark a rectangle that lies flat on the ground, such as a parking bay or a stretch of a lane.",
        )
    if not all(MIN_GROUND_METRES <= length <= MAX_GROUND_METRES for length in ground.metres):
        raise InputError(
            f"The ground cannot be {ground.metres[0]:g} by {ground.metres[1]:g} m.",
            f"Give lengths in metres, from {MIN_GROUND_METRES} to {MAX_GROUND_METRES}.",
        )


def anchor_of(xyxy: Sequence[float], anchor_point: AnchorPoint) -> Point:
    """Give the point by which a box is counted."""
    left, top, right, bottom = xyxy
    return (left + right) / 2, bottom if anchor_point == "bottom" else (top + bottom) / 2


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
