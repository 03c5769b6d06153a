"""What a line and a zone make of the tracks that pass them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from yoloscope.regions import Direction, Event, Line, Point, Region, Tally, Zone, leftness
from yoloscope.results import Floats, Frame

HYSTERESIS = 0.15
"""A share of the square root of the box's area."""
_SMALLEST_AREA_PX2 = 20 * 20
"""Smaller boxes jitter no less than one of this size."""


def hysteresis_px(xyxy: Floats) -> Floats:
    """How far past an edge each box's point must be. It follows the box, as a detector's jitter does."""
    sizes = xyxy[:, 2:] - xyxy[:, :2]
    return np.sqrt(np.maximum(sizes[:, 0] * sizes[:, 1], _SMALLEST_AREA_PX2) * HYSTERESIS**2)


class Sighting(NamedTuple):
    """Where a track is in one frame."""

    track_id: int
    label: str
    point: Point
    margin_px: float
    """The hysteresis for an object of this size."""


class Moment(NamedTuple):
    """A frame's place in its source, without the picture."""

    source: str
    time: float
    frame: int
    wall_time: float | None

    @classmethod
    def of(cls, frame: Frame) -> "Moment":
        return cls(frame.source, frame.time, frame.index, frame.wall_time)


@dataclass(slots=True)
class _Approach:
    settled_left: bool
    """The side on which the track was last clear of the line."""
    is_left: bool
    last: Sighting
    went_through: bool = False
    """Whether its latest change of side was between the line's ends."""


class LineCounter:
    """Counts a track once it has gone through the line and is clear of it."""

    def __init__(self, line: Line) -> None:
        self._counts: dict[Direction, Counter[str]] = {"left": Counter(), "right": Counter()}
        self._approaches: dict[int, _Approach] = {}
        self.place(line)

    def place(self, line: Region) -> None:
        """The same line under another name."""
        self.region = line
        self._start, self._end = line.points
        self._length = math.dist(*line.points)

    @property
    def tally(self) -> Tally:
        return Tally(self.region, left=dict(self._counts["left"]), right=dict(self._counts["right"]))

    def see(self, now: Moment, sightings: Sequence[Sighting]) -> Iterator[Event]:
        for sighting in sightings:
            distance = leftness(self._start, self._end, sighting.point) / self._length
            approach = self._approaches.get(sighting.track_id)
            if approach is None:
                if distance:
                    self._approaches[sighting.track_id] = _Approach(distance > 0, distance > 0, sighting)
                continue
            if distance and (distance > 0) != approach.is_left:
                step = approach.last.point, sighting.point
                approach.went_through = leftness(*step, self._start) * leftness(*step, self._end) <= 0
                approach.is_left = distance > 0
            approach.last = sighting
            if approach.is_left != approach.settled_left and abs(distance) > sighting.margin_px:
                yield from self._settle(now, approach)

    def forget(self, now: Moment, track_ids: Sequence[int]) -> Iterator[Event]:
        """A track that ends just past the line has crossed it: it may have left the picture before it was clear."""
        for track_id in track_ids:
            approach = self._approaches.pop(track_id, None)
            if approach and approach.is_left != approach.settled_left:
                yield from self._settle(now, approach)

    def _settle(self, now: Moment, approach: _Approach) -> Iterator[Event]:
        approach.settled_left = approach.is_left
        if approach.went_through:
            direction: Direction = "left" if approach.is_left else "right"
            self._counts[direction][approach.last.label] += 1
            side = self.region.side(direction) if isinstance(self.region, Line) else None
            track_id, label = approach.last.track_id, approach.last.label
            yield Event(*now, "cross", self.region.name, track_id, label, direction, side=side)


@dataclass(slots=True)
class _Visit:
    label: str
    entered_at: float
    seen_at: float


class ZoneCounter:
    """A visit starts at the zone's edge, and ends when the track is clear of the zone or is given up."""

    def __init__(self, zone: Zone) -> None:
        self._entries: Counter[str] = Counter()
        self._seconds = 0.0
        self._visits: dict[int, _Visit] = {}
        self.place(zone)

    def place(self, zone: Region) -> None:
        """The same zone under another name."""
        self.region = zone
        self._contour = np.array(zone.points, np.float32)

    def admit(self, now: Moment, sightings: Sequence[Sighting]) -> None:
        """Those who were there before anyone looked occupy the zone, but nobody saw them enter."""
        for track_id, label, point, _ in sightings:
            if cv2.pointPolygonTest(self._contour, point, False) >= 0:
                self._visits[track_id] = _Visit(label, now.time, now.time)

    def close(self, now: Moment) -> Iterator[Event]:
        return self.forget(now, list(self._visits))

    @property
    def tally(self) -> Tally:
        inside = dict(Counter(visit.label for visit in self._visits.values()))
        visits = {track_id: (visit.label, visit.seen_at - visit.entered_at) for track_id, visit in self._visits.items()}
        return Tally(self.region, inside=inside, entries=dict(self._entries), seconds=self._seconds, visits=visits)

    def see(self, now: Moment, sightings: Sequence[Sighting]) -> Iterator[Event]:
        for track_id, label, point, margin_px in sightings:
            depth = cv2.pointPolygonTest(self._contour, point, True)
            visit = self._visits.get(track_id)
            if visit is None:
                if depth >= 0:
                    self._visits[track_id] = _Visit(label, now.time, now.time)
                    self._entries[label] += 1
                    yield Event(*now, "enter", self.region.name, track_id, label)
            elif depth >= 0:
                self._seconds += now.time - visit.seen_at
                visit.seen_at = now.time
            elif depth < -margin_px:
                yield from self.forget(now, [track_id])

    def forget(self, now: Moment, track_ids: Sequence[int]) -> Iterator[Event]:
        """A visit lasts until the track was last seen inside, not until it was missed."""
        for track_id in track_ids:
            if visit := self._visits.pop(track_id, None):
                seconds = visit.seen_at - visit.entered_at
                yield Event(*now, "leave", self.region.name, track_id, visit.label, seconds=seconds)
