"""What a line and a zone make of the tracks that pass them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from yoloscope.analytics.boxes import Box, area
from yoloscope.regions import Direction, Event, Line, Point, Region, Tally, Zone, leftness
from yoloscope.results import Frame

HYSTERESIS = 0.15
"""A share of the square root of the box's area."""
_SMALLEST_AREA_PX2 = 20 * 20
"""Smaller boxes jitter no less than one of this size."""
_STEP_OUT_SECONDS = 2.0
"""Whoever is back in a zone within this time has not left it."""
PROVING_SECONDS = 0.5
"""How long a doubtful visit must last: one that only grazes the zone, or is made by a new track."""


def hysteresis_px(box: Box) -> float:
    """How far past an edge a box's point must be. It follows the box, as a detector's jitter does."""
    return HYSTERESIS * math.sqrt(max(area(box), _SMALLEST_AREA_PX2))


class Position(NamedTuple):
    """Where a track is in one frame."""

    track_id: int
    label: str
    point: Point
    margin_px: float
    """The hysteresis for an object of this size."""
    doubt_px: float = 0.0
    """How much too high or too low the point may be, because the box has an unusual height."""
    is_new: bool = False
    """Whether its track is so young that it may be a passing mistake of the detector's."""


class Moment(NamedTuple):
    """A frame's place in its source, without the picture."""

    source: str
    time: float
    frame: int
    wall_time: float | None

    @classmethod
    def of(cls, frame: Frame) -> "Moment":
        return cls(frame.source, frame.time, frame.index, frame.wall_time)

    def earlier(self, seconds: float) -> "Moment":
        wall_time = None if self.wall_time is None else self.wall_time - seconds
        return self._replace(time=self.time - seconds, wall_time=wall_time)

    def back_to(self, wall_time: float | None) -> "Moment":
        """Give the moment of an earlier date, or this one if the dates do not allow that."""
        if wall_time is None or self.wall_time is None:
            return self
        return self.earlier(max(self.wall_time - wall_time, 0))


@dataclass(slots=True)
class _Approach:
    settled_left: bool
    """The side on which the track was last clear of the line."""
    is_left: bool
    last: Position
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
        self._flatness = abs(self._end[0] - self._start[0]) / self._length

    @property
    def tally(self) -> Tally:
        return Tally(self.region, left=dict(self._counts["left"]), right=dict(self._counts["right"]))

    def see(self, now: Moment, positions: Sequence[Position]) -> Iterator[Event]:
        for position in positions:
            distance = leftness(self._start, self._end, position.point) / self._length
            approach = self._approaches.get(position.track_id)
            if approach is None:
                if distance:
                    self._approaches[position.track_id] = _Approach(distance > 0, distance > 0, position)
                continue
            if distance and (distance > 0) != approach.is_left:
                step = approach.last.point, position.point
                approach.went_through = leftness(*step, self._start) * leftness(*step, self._end) <= 0
                approach.is_left = distance > 0
            approach.last = position
            margin_px = position.margin_px + position.doubt_px * self._flatness
            if approach.is_left != approach.settled_left and abs(distance) > margin_px:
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
    entered: Moment
    last_inside: Moment
    is_present: bool = True
    """False while it is clear of the zone, or has vanished."""
    left_at: float | None = None
    """When it was first seen clear of the zone, if it has not come back since."""

    @property
    def seconds(self) -> float:
        return self.last_inside.time - self.entered.time


class ZoneCounter:
    """A visit starts inside the zone's edge. It ends when the track has stayed clear of the zone, or is given up."""

    def __init__(self, zone: Zone) -> None:
        self._entries: Counter[str] = Counter()
        self._seconds = 0.0
        self._visits: dict[int, _Visit] = {}
        self._doubtful: dict[int, tuple[_Visit, Point]] = {}
        """The visits that do not count yet, each with the point at which it began."""
        self._has_looked = False
        self.place(zone)

    def place(self, zone: Region) -> None:
        """The same zone under another name."""
        self.region = zone
        self._contour = np.array(zone.points, np.float32)

    def admit(self, position: Position, entered: Moment, last_inside: Moment, slack_px: float = 0.0) -> None:
        """Let in an object that nobody saw enter, if it is inside or within `slack_px` of that."""
        if cv2.pointPolygonTest(self._contour, position.point, True) >= -slack_px:
            self._visits[position.track_id] = _Visit(position.label, entered, last_inside)

    def visit_of(self, track_id: int) -> tuple[float, Moment] | None:
        """Give the seconds of a track's visit, and when it was last seen inside."""
        visit = self._visits.get(track_id)
        return (visit.seconds, visit.last_inside) if visit and visit.is_present else None

    def close(self, now: Moment) -> Iterator[Event]:
        return self.forget(now, list(self._visits))

    @property
    def tally(self) -> Tally:
        present = {track_id: visit for track_id, visit in self._visits.items() if visit.is_present}
        inside = dict(Counter(visit.label for visit in present.values()))
        visits = {track_id: (visit.label, visit.seconds) for track_id, visit in present.items()}
        return Tally(self.region, inside=inside, entries=dict(self._entries), seconds=self._seconds, visits=visits)

    def see(self, now: Moment, positions: Sequence[Position]) -> Iterator[Event]:
        for position in positions:
            depth = cv2.pointPolygonTest(self._contour, position.point, True)
            visit = self._visits.get(position.track_id)
            if visit is None:
                yield from self._begin_visit(now, position, depth)
            elif depth >= 0:
                self._seconds += now.time - visit.last_inside.time
                visit.last_inside, visit.is_present, visit.left_at = now, True, None
            elif depth < -position.margin_px - position.doubt_px and visit.left_at is None:
                visit.is_present, visit.left_at = False, now.time
        self._has_looked = True
        gone = [
            track_id
            for track_id, visit in self._visits.items()
            if visit.left_at is not None and now.time - visit.left_at >= _STEP_OUT_SECONDS
        ]
        yield from self.forget(now, gone)

    def _begin_visit(self, now: Moment, position: Position, depth: float) -> Iterator[Event]:
        """Count a visit once it is clear, has lasted, or is that of something too fast for either."""
        track_id = position.track_id
        if depth < 0 and track_id not in self._doubtful:
            return
        visit, start = self._doubtful.setdefault(track_id, (_Visit(position.label, now, now), position.point))
        if depth >= 0:
            visit.last_inside = now
        is_clear = depth > position.margin_px + position.doubt_px and not position.is_new
        is_fast = math.dist(start, position.point) >= position.margin_px / HYSTERESIS
        was_there = not self._has_looked  # The zone's first frame shows no entry to doubt.
        if is_clear or is_fast or was_there or visit.seconds >= PROVING_SECONDS:
            del self._doubtful[track_id]
            self._visits[track_id] = visit
            self._seconds += visit.seconds
            self._entries[visit.label] += 1
            yield Event(*visit.entered, "enter", self.region.name, track_id, visit.label)
        elif depth < 0 and now.time - visit.entered.time >= PROVING_SECONDS:
            del self._doubtful[track_id]

    def miss(self, track_ids: Sequence[int]) -> None:
        """Stop counting these tracks as inside. Their visits go on if they turn up again."""
        for track_id in self._visits.keys() & track_ids:
            self._visits[track_id].is_present = False

    def forget(self, now: Moment, track_ids: Sequence[int]) -> Iterator[Event]:
        """End these tracks' visits, as of the frame in which each was last seen inside."""
        for track_id in track_ids:
            self._doubtful.pop(track_id, None)
            visit = self._visits.pop(track_id, None)
            if visit:
                yield Event(*visit.last_inside, "leave", self.region.name, track_id, visit.label, seconds=visit.seconds)
