"""Measures tracks' speeds on the ground, from the places of their feet and the frames' own times."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from yoloscope.option_parsers import Box
from yoloscope.regions import Event, Ground
from yoloscope.results import NO_TRACK, Detections, Frame, Result

WINDOW_SECONDS = 1.5
"""A speed is that of a straight line through the places of this long."""
_LEAST_SECONDS, _LEAST_PLACES = 0.4, 3
_MOST_SECONDS = 4.0
"""At a low frame rate, the window grows up to this to hold `_LEAST_PLACES`."""
_MOST_PLACES = 400
_EDGE_PX = 3
_JITTER = 0.02
"""How far a detector misplaces feet at the least, as a share of the square root of the box's area."""
_MOST_ERROR_SHARE, _MOST_ERROR_MS = 0.12, 0.18
"""A speed is given if its standard error is within this share of it, or within so many m/s."""
_FORGET_SECONDS = 10.0


class _Place(NamedTuple):
    time: float
    x: float
    y: float
    jitter: float
    """Like x and y, in metres."""


@dataclass(slots=True)
class _Path:
    places: deque[_Place] = field(default_factory=lambda: deque(maxlen=_MOST_PLACES))
    speed: float | None = None
    """The latest that was sure, unless a later place has put it in doubt."""


class Speedometer:
    """Is given one source's tracked results, in order."""

    def __init__(self, ground: Ground, area: Box) -> None:
        """`area` is the part of the picture that the model sees."""
        self.ground, self.area = ground, area
        to_metres = ground.to_metres()
        # With this sign, a point's third coordinate is positive below the horizon.
        self._to_metres = (to_metres * np.sign(to_metres[2] @ (*ground.points[0], 1))).tolist()
        self._paths: dict[int, _Path] = {}
        self._latest: tuple[float, int] | None = None
        """The last frame's time and breaks."""

    def measure(self, result: Result) -> Result:
        """Add speeds to a result's objects and crossings."""
        frame, found = result.frame, result.detections
        self._forget(frame)
        track_ids = [NO_TRACK] * len(found) if found.track_ids is None else found.track_ids.tolist()
        speeds = np.full(len(found), np.nan, np.float32)
        for row, (track_id, place) in enumerate(zip(track_ids, self._places(frame.time, found), strict=True)):
            if track_id != NO_TRACK and place:
                speeds[row] = self._follow(track_id, place)
        found = replace(found, speeds=speeds)
        return replace(result, detections=found, events=self.with_speeds(result.events), ground=self.ground)

    def with_speeds(self, events: tuple[Event, ...]) -> tuple[Event, ...]:
        """Give each crossing its track's latest speed. It may be counted just after the object was last seen whole."""
        return tuple(
            replace(event, speed=self._speed_at(event)) if event.event == "cross" else event for event in events
        )

    def _speed_at(self, event: Event) -> float | None:
        path = self._paths.get(event.track_id or NO_TRACK)
        return path.speed if path and event.time - path.places[-1].time <= _MOST_SECONDS else None

    def _forget(self, frame: Frame) -> None:
        if self._latest and (frame.time < self._latest[0] or frame.follows_break(self._latest[1])):
            self._paths.clear()
        self._latest = frame.time, frame.breaks
        oldest = frame.time - _FORGET_SECONDS
        self._paths = {track_id: path for track_id, path in self._paths.items() if path.places[-1].time >= oldest}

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

    def _follow(self, track_id: int, place: _Place) -> float:
        """Add a place to a track's path, and give its speed, or NaN."""
        path = self._paths.setdefault(track_id, _Path())
        places = path.places
        if places and places[-1].time == place.time:  # A paused frame comes again.
            places.pop()
        places.append(place)
        while place.time - places[0].time > (WINDOW_SECONDS + 1e-3 if len(places) > _LEAST_PLACES else _MOST_SECONDS):
            places.popleft()
        path.speed = _fitted_speed(places)
        return math.nan if path.speed is None else path.speed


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
