"""Measures tracks' speeds on the ground, from the places of their feet and the frames' own times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from yoloscope.option_parsers import Box
from yoloscope.regions import Event, Ground
from yoloscope.results import NO_TRACK, Detections, Result

_WINDOWS_SECONDS = 1.5, 3.0
"""A speed is that of a straight line through the places of the shortest of these that gives a sure one."""
_LEAST_SECONDS, _LEAST_PLACES = 0.4, 3
_MOST_SECONDS = 4
"""At a low frame rate, the window grows up to this to hold `_LEAST_PLACES`."""
_SLOTS_A_SECOND = 30
"""A path keeps one place for each slot of time, so a higher frame rate costs no more."""
_EDGE_PX = 3
_JITTER = 0.02
"""How far a detector misplaces feet at the least, as a share of the square root of the box's area."""
_MOST_ERROR_SHARE, _MOST_ERROR_MS = 0.1, 0.15
"""A speed is given if its standard error is within this share of it, or within so many m/s."""
_KEPT_SECONDS = 10
"""A paused player gives frames again, and may step back."""


class _Place(NamedTuple):
    time: float
    x: float
    y: float
    jitter: float
    """Like x and y, in metres."""


@dataclass(slots=True)
class _Path:
    """Where one track has been."""

    places: dict[int, _Place] = field(default_factory=dict)
    """By their slots of time."""
    time: float = 0.0
    speed: float | None = None
    """At that time, which is when it last had a place."""

    def add(self, place: _Place) -> None:
        slot = round(place.time * _SLOTS_A_SECOND)
        self.places[slot] = place
        if len(self.places) > _KEPT_SECONDS * _SLOTS_A_SECOND:
            del self.places[next(iter(self.places))]
        slots = range(slot - _MOST_SECONDS * _SLOTS_A_SECOND, slot + 1)
        recent = [self.places[each] for each in slots if each in self.places]
        self.time = place.time
        for seconds in _WINDOWS_SECONDS:
            window = [each for each in recent if place.time - each.time <= seconds + 1e-3]
            self.speed = _fitted_speed(window if len(window) >= _LEAST_PLACES else recent[-_LEAST_PLACES:])
            if self.speed is not None:
                break


class Speedometer:
    """Measures one source's tracks. It needs no word of a seek or an outage, since no moving track outlasts one."""

    def __init__(self, ground: Ground, area: Box) -> None:
        """`area` is the part of the picture that the model sees."""
        self.ground, self.area = ground, area
        to_metres = ground.to_metres()
        # With this sign, a point's third coordinate is positive below the horizon.
        self._to_metres = (to_metres * np.sign(to_metres[2] @ (*ground.points[0], 1))).tolist()
        self._paths: dict[int, _Path] = {}
        self._resets = 0

    def measure(self, result: Result, resets: int = 0) -> Result:
        """Add speeds to a result's objects and crossings. `resets` is how often the ids have started again."""
        if resets != self._resets:
            self._paths, self._resets = {}, resets
        time, found = result.frame.time, result.detections
        self._paths = {key: path for key, path in self._paths.items() if abs(time - path.time) <= _KEPT_SECONDS}
        track_ids = [NO_TRACK] * len(found) if found.track_ids is None else found.track_ids.tolist()
        speeds = np.full(len(found), np.nan, np.float32)
        for row, (track_id, place) in enumerate(zip(track_ids, self._places(time, found), strict=True)):
            if track_id != NO_TRACK and place:
                path = self._paths.setdefault(track_id, _Path())
                path.add(place)
                speeds[row] = math.nan if path.speed is None else path.speed
        found = replace(found, speeds=speeds)
        return replace(result, detections=found, events=self.with_speeds(result.events), ground=self.ground)

    def with_speeds(self, events: tuple[Event, ...]) -> tuple[Event, ...]:
        """Give each crossing its track's latest speed. It may be counted just after the object was last seen whole."""
        return tuple(
            replace(event, speed=self._speed_at(event)) if event.event == "cross" else event for event in events
        )

    def _speed_at(self, event: Event) -> float | None:
        path = self._paths.get(event.track_id or NO_TRACK)
        return path.speed if path and event.time - path.time <= _MOST_SECONDS else None

    def _places(self, time: float, found: Detections) -> list[_Place | None]:
        """Give each object's place. None where the edge cuts its box, or it is far from the rectangle."""
        places: list[_Place | None] = []
        for left, top, right, bottom in found.xyxy.tolist():
            gaps = left - self.area[0], top - self.area[1], self.area[2] - right, self.area[3] - bottom
            # An oriented box is seen from above, where its middle stands on the ground.
            x, y = (left + right) / 2, bottom if found.corners is None else (top + bottom) / 2
            jitter_px = max(1.0, _JITTER * math.sqrt((right - left) * (bottom - top)))
            feet, beside = self._on_ground(x, y), self._on_ground(x, y + jitter_px)
            if feet and beside and min(gaps) >= _EDGE_PX:
                places.append(_Place(time, *feet, math.dist(feet, beside)))
            else:
                places.append(None)
        return places

    def _on_ground(self, x: float, y: float) -> tuple[float, float] | None:
        """Give a pixel's place in metres. None above the horizon, or more than the rectangle's length outside it."""
        along, across, scale = (row[0] * x + row[1] * y + row[2] for row in self._to_metres)
        if scale <= 0:
            return None
        (length, width), place = self.ground.metres, (along / scale, across / scale)
        beyond = max(-place[0], place[0] - length, -place[1], place[1] - width)
        return place if beyond <= max(length, width) else None


def _fitted_speed(places: Sequence[_Place]) -> float | None:
    """Give the speed along the best straight line through the places. None if they are too few, or too scattered."""
    if len(places) < _LEAST_PLACES or places[-1].time - places[0].time < _LEAST_SECONDS - 1e-3:
        return None
    table = np.array(places)
    centred = table - table.mean(axis=0)
    times, points = centred[:, 0], centred[:, 1:3]
    spread = times @ times
    velocity = times @ points / spread
    scatter = np.square(points - np.outer(times, velocity)).sum() / (len(places) - 2)
    error = math.sqrt(max(scatter, places[-1].jitter ** 2) / spread)
    speed = math.hypot(*velocity)
    return speed if error <= max(_MOST_ERROR_SHARE * speed, _MOST_ERROR_MS) else None
