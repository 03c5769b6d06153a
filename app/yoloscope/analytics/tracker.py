"""Gives each object an id that lasts from frame to frame.

It follows SORT (a Kalman filter and an optimal assignment) and ByteTrack (weak detections may continue a track but not
start one). Pairs are judged by likelihood, since overlap vanishes for small or fast objects and at low frame rates.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from yoloscope.analytics import kalman
from yoloscope.analytics.kalman import Measurements, Rows
from yoloscope.analytics.matching import match, stands_alone, unmatched
from yoloscope.results import NO_TRACK, Detections, Floats, Ints

LOST_SECONDS = 2.0
"""How long a track that is not seen is waited for."""

_TRIAL_SECONDS = 0.25
"""The same for a track that has no id yet."""
_SIGHTINGS_FOR_ID = 3
_STRONG_SCORE = 0.25
_MAX_COST = 8.5
_MAX_SWERVE_COST = 10.0
_SWERVE_SECONDS = 1.0


class Step(NamedTuple):
    """What one frame did to the tracks."""

    track_ids: Ints
    """For each detection, its track's id or `NO_TRACK`."""
    begun: dict[int, Floats]
    """The tracks that got their id in this frame, each with the box in which it was first seen."""
    ended: list[int]


@dataclass(slots=True)
class _Track:
    first_xyxy: Floats
    class_id: int
    seen_at: float
    sightings: int = 0
    id: int = NO_TRACK


class Tracker:
    """Tracks boxes by their motion alone. It has no clock: times are passed in, and never go back without a reset."""

    def __init__(self, first_id: int = 1) -> None:
        self._next_id = first_id
        self.reset()

    def reset(self) -> None:
        """Drop every track. Their ids are not used again."""
        self._tracks: list[_Track] = []
        self._states = np.zeros((0, kalman.COLUMNS))
        self._time: float | None = None
        self._interval = np.inf

    @property
    def is_settled(self) -> bool:
        """Every track has its id, and was seen in the last frame."""
        return all(track.id != NO_TRACK and track.seen_at == self._time for track in self._tracks)

    def update(self, time: float, detections: Detections, conf: float) -> Step:
        """Take a frame's detections, best first. Only those at or above `conf` can start a track."""
        first_frame = self._time is None
        ended = self._advance(time)
        measurements = kalman.measure(detections.xyxy)
        rows, columns = self._pair(time, detections, measurements, min(conf, _STRONG_SCORE))
        self._states[rows] = kalman.correct(self._states[rows], measurements[columns])
        pairs = list(zip(rows.tolist(), columns.tolist(), strict=True))
        class_ids = detections.class_ids.tolist()
        if fresh := unmatched(detections, columns, conf).tolist():
            pairs += enumerate(fresh, len(self._tracks))
            self._tracks += [_Track(detections.xyxy[column].copy(), class_ids[column], time) for column in fresh]
            self._states = np.concatenate((self._states, kalman.begin(measurements[fresh])))
        track_ids, begun = [NO_TRACK] * len(class_ids), {}
        for row, column in pairs:
            track = self._tracks[row]
            track.class_id, track.seen_at = class_ids[column], time
            track.sightings += 1
            if track.id == NO_TRACK and (first_frame or track.sightings >= _SIGHTINGS_FOR_ID):
                track.id, self._next_id = self._next_id, self._next_id + 1
                begun[track.id] = track.first_xyxy
            track_ids[column] = track.id
        return Step(np.array(track_ids, np.int64), begun, ended)

    def _advance(self, time: float) -> list[int]:
        """Give up the tracks that are overdue, move the others on, and return the ids that ended."""
        if self._time is None:
            self._time = time
            return []
        seconds, self._time = time - self._time, time
        # On a slow source a track must outlive the usual gap between frames, but a single long gap is an outage.
        usual = min(seconds, self._interval)
        self._interval = seconds or self._interval
        lost, trial = max(LOST_SECONDS, 2.5 * usual), max(_TRIAL_SECONDS, 2.5 * usual)
        alive = [time - track.seen_at <= (trial if track.id == NO_TRACK else lost) for track in self._tracks]
        ended = []
        if not all(alive):
            ended = [track.id for track, kept in zip(self._tracks, alive, strict=True) if not kept]
            self._tracks = [track for track, kept in zip(self._tracks, alive, strict=True) if kept]
            self._states = self._states[alive]
        kalman.predict(self._states, seconds)
        return [track_id for track_id in ended if track_id != NO_TRACK]

    def _pair(
        self, time: float, detections: Detections, measurements: Measurements, strong: float
    ) -> tuple[Rows, Rows]:
        """Rows of tracks and their detections: first those on a steady course, then those that swerved."""
        class_ids = np.array([track.class_id for track in self._tracks], np.int64)
        on_trial = np.array([track.id == NO_TRACK for track in self._tracks], np.bool_)
        rows, columns = match(
            self._states, class_ids, on_trial, detections, measurements, strong_score=strong, max_cost=_MAX_COST
        )
        if len(rows) == len(self._tracks) or not len(spare := unmatched(detections, columns, strong)):
            return rows, columns

        # A ball bounces and a dog jumps. But beside others of its class, a missing object is more likely hidden.
        unseen_seconds = time - np.array([track.seen_at for track in self._tracks])
        recent = unseen_seconds <= max(_SWERVE_SECONDS, 1.5 * self._interval)
        recent[rows] = False
        (missing,) = recent.nonzero()
        spare = spare[stands_alone(detections.xyxy[spare], detections.class_ids[spare], detections, columns)]
        if not len(missing) or not len(spare):
            return rows, columns
        missing = missing[
            stands_alone(kalman.last_boxes(self._states[missing]), class_ids[missing], detections, columns)
        ]
        states = kalman.swerved(self._states[missing], unseen_seconds[missing])
        found, partners = match(
            states,
            class_ids[missing],
            on_trial[missing],
            detections[spare],
            measurements[spare],
            strong_score=strong,
            max_cost=_MAX_SWERVE_COST,
        )
        self._states[missing[found]] = states[found]
        return np.concatenate((rows, missing[found])), np.concatenate((columns, spare[partners]))
