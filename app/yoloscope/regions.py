"""Lines and zones, and what is counted at them. Coordinates are pixels of the upright source picture."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Point = tuple[float, float]
AnchorPoint = Literal["center", "bottom"]
Direction = Literal["left", "right"]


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
