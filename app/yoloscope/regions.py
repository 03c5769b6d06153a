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


@dataclass(frozen=True)
class Zone:
    """Counts what is inside a polygon."""

    name: str
    points: tuple[Point, ...]


Region = Line | Zone


@dataclass(frozen=True)
class Event:
    """One crossing, entry or exit. `direction` looks from the line's first point to its second."""

    source: str
    time: float
    frame: int
    wall_time: float | None
    """Seconds since the epoch, for live sources."""
    event: Literal["cross", "enter", "leave"]
    name: str
    track_id: int
    label: str
    direction: Direction | None = None
    seconds: float | None = None
    """Time spent in the zone, on leaving it."""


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
