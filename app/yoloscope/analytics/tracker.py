"""Gives each object an id that lasts from frame to frame.

It follows SORT (a Kalman filter and an optimal assignment) and ByteTrack (weak detections may continue a track but not
start one). Pairs are judged by likelihood, since overlap vanishes for small or fast objects and at low frame rates.
A thumbnail of each frame gives the objects' colours and the camera's motion.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from yoloscope.analytics import appearance, kalman
from yoloscope.analytics.camera_motion import CameraMotion
from yoloscope.analytics.kalman import Rows, Values
from yoloscope.analytics.matching import Expected, Observed, is_nested, match, match_by_looks, stands_alone, unmatched
from yoloscope.results import NO_TRACK, OUTAGE_SECONDS, Detections, Floats, Ints, Picture, Size

_LOST_SECONDS = 2.0
"""How long a track that is not seen is waited for. Time in which no frame came is not part of it."""
_LEFT_SECONDS = 0.5
"""The same for one whose course has led out of the picture. Whoever comes in there later is usually someone else."""
_TRIAL_SECONDS = 0.25
"""The same for a track that has no id yet."""
_FEWEST_MISSES = 2
"""However slow the source is, a track is looked for in so many frames."""
_GAP_SECONDS = 2.0
"""After so long without a frame, an object may be anywhere."""
_SIGHTINGS_FOR_ID = 2
_EVIDENCE_FOR_ID = 0.7
"""The sum of squared scores that earns an id. Frames more than `_EVIDENCE_SECONDS` apart count for more."""
_EVIDENCE_SECONDS = 0.1
_NESTED_EVIDENCE = 0.2
"""A box inside or round a tracked one is usually a part of that object, or that object with its neighbour."""
_STRONG_SCORE = 0.25
_MAX_COST = 10.5
_MAX_SWERVE_COST = 12.0
_SWERVE_SECONDS = 1.0
_APPEARANCE_SECONDS = 1.0
"""The time in view over which an earlier appearance fades."""
_THUMBNAIL_AREA_PX2, _THUMBNAIL_SIDE_PX = 288 * 216, 640


def thumbnail_size(size: Size) -> Size:
    """The size at which the tracker looks at a picture."""
    scale = min(1, math.sqrt(_THUMBNAIL_AREA_PX2 / math.prod(size)), _THUMBNAIL_SIDE_PX / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


class Step(NamedTuple):
    """What one frame did to the tracks."""

    track_ids: Ints
    """For each detection, its track's id or `NO_TRACK`."""
    begun: dict[int, Floats]
    """The tracks that got their id in this frame, each with the box in which it was first seen."""
    ended: list[int]
    jumped: list[int]
    """The tracks that were found off their course after a gap. Nobody knows by which way they came."""


@dataclass(slots=True)
class _Tracklet:
    first_xyxy: Floats
    class_id: int
    seen_at: float
    sightings: int = 0
    evidence: float = 0.0
    id: int = NO_TRACK
    misses: int = 0
    """The frames since it was last seen."""
    missed_seconds: float = 0.0
    """The time that those frames stand for, which leaves out gaps between them."""
    was_in_gap: bool = False


class Tracker:
    """It has no clock: times are passed in, and never go back without a reset."""

    def __init__(self, first_id: int = 1) -> None:
        self._next_id = first_id
        self.reset()

    def reset(self) -> None:
        """Drop every track. Their ids are not used again."""
        self._tracks: list[_Tracklet] = []
        self._states = np.zeros((0, kalman.COLUMNS))
        self._descriptors = np.zeros((0, appearance.LENGTH), np.float32)
        self._camera = CameraMotion()
        self._picture_size = np.inf, np.inf
        self._time: float | None = None
        self._interval = np.inf
        self._frame_seconds = 0.0
        """The time that the newest frame stands for: the interval before it, unless that was a gap."""

    @property
    def is_settled(self) -> bool:
        """Every track has its id, and was seen in the last frame."""
        return all(track.id != NO_TRACK and not track.misses for track in self._tracks)

    def update(self, time: float, detections: Detections, conf: float, picture: Picture | None) -> Step:
        """Take a frame's detections, best first. Only those at or above `conf` can start a track.

        Without a picture, the camera is taken to rest and boxes are paired by their motion alone.
        """
        first_frame, strong = self._time is None, min(conf, _STRONG_SCORE)
        ended = self._advance(time)
        observed = Observed(detections, kalman.measure(detections.xyxy), self._look_at(picture, detections))
        rows, columns, jumped = self._pair(time, observed, strong)
        self._states[rows] = kalman.correct(self._states[rows], observed.measurements[columns])
        weighted = observed.descriptors * detections.scores[:, None]
        if picture is not None:
            kept = math.exp(-min(self._interval, _APPEARANCE_SECONDS) / _APPEARANCE_SECONDS)
            self._descriptors[rows] = self._descriptors[rows] * kept + weighted[columns]
        pairs = list(zip(rows.tolist(), columns.tolist(), strict=True))
        class_ids = detections.class_ids.tolist()
        if fresh := unmatched(detections, columns, conf).tolist():
            pairs += enumerate(fresh, len(self._tracks))
            self._tracks += [_Tracklet(detections.xyxy[column].copy(), class_ids[column], time) for column in fresh]
            self._states = np.concatenate((self._states, kalman.begin(observed.measurements[fresh])))
            self._descriptors = np.concatenate((self._descriptors, weighted[fresh]))
        self._add_evidence(pairs, detections)
        # Whoever lowers `conf` expects lower scores.
        needed = _EVIDENCE_FOR_ID * (strong / _STRONG_SCORE) ** 2
        track_ids, begun = [NO_TRACK] * len(class_ids), {}
        for row, column in pairs:
            track = self._tracks[row]
            track.class_id, track.seen_at = class_ids[column], time
            track.sightings += 1
            track.misses, track.missed_seconds, track.was_in_gap = 0, 0.0, False
            is_proven = track.sightings >= _SIGHTINGS_FOR_ID and track.evidence >= needed
            if track.id == NO_TRACK and (first_frame or is_proven):
                track.id, self._next_id = self._next_id, self._next_id + 1
                begun[track.id] = track.first_xyxy
            track_ids[column] = track.id
        return Step(np.array(track_ids, np.int64), begun, ended, jumped)

    def _look_at(self, picture: Picture | None, detections: Detections) -> Floats:
        """Move the tracks with the camera, and return the detections' descriptors."""
        if not (self._tracks or len(detections)):
            self._camera = CameraMotion()
        elif picture is not None:
            self._picture_size, size = picture.size, thumbnail_size(picture.size)
            scale = np.divide(size * 2, picture.size * 2, dtype=np.float32)
            pixels, xyxy = picture.pixels(size), np.multiply(detections.xyxy, scale, dtype=np.float32)
            if (transform := self._camera.update(pixels, xyxy)) is not None:
                transform[:, 2] /= scale[:2]
                kalman.follow_camera(self._states, transform)
            return appearance.describe(pixels, xyxy)
        return np.zeros((len(detections), appearance.LENGTH), np.float32)

    def _add_evidence(self, pairs: list[tuple[int, int]], detections: Detections) -> None:
        if not (on_trial := [pair for pair in pairs if self._tracks[pair[0]].id == NO_TRACK]):
            return
        rows, columns = np.array(on_trial).T
        known = np.array([column for row, column in pairs if self._tracks[row].id != NO_TRACK], np.intp)
        weights = np.where(is_nested(detections, columns, known), _NESTED_EVIDENCE, 1.0)
        weights *= max(1, min(self._frame_seconds, _LOST_SECONDS) / _EVIDENCE_SECONDS)
        for row, evidence in zip(rows.tolist(), (weights * detections.scores[columns] ** 2).tolist(), strict=True):
            self._tracks[row].evidence += evidence

    def _advance(self, time: float) -> list[int]:
        """Move the tracks on, give up those that are overdue, and return the ids that ended."""
        if self._time is None:
            self._time = time
            return []
        seconds, self._time = time - self._time, time
        is_outage = seconds > max(OUTAGE_SECONDS, 2.5 * self._interval)
        self._frame_seconds = min(seconds, self._interval)
        self._interval = seconds or self._interval
        kalman.predict(self._states, seconds)
        is_outside = kalman.is_outside(self._states, self._picture_size).tolist()
        alive = []
        for track, has_left in zip(self._tracks, is_outside, strict=True):
            track.misses += 1
            track.missed_seconds += self._frame_seconds
            track.was_in_gap |= seconds > _GAP_SECONDS
            patience = _TRIAL_SECONDS if track.id == NO_TRACK else _LEFT_SECONDS if has_left else _LOST_SECONDS
            alive.append(not is_outage and (track.misses <= _FEWEST_MISSES or track.missed_seconds <= patience))
        ended = []
        if not all(alive):
            ended = [track.id for track, kept in zip(self._tracks, alive, strict=True) if not kept]
            self._tracks = [track for track, kept in zip(self._tracks, alive, strict=True) if kept]
            self._states, self._descriptors = self._states[alive], self._descriptors[alive]
        return [track_id for track_id in ended if track_id != NO_TRACK]

    def _pair(self, time: float, observed: Observed, strong: float) -> tuple[Rows, Rows, list[int]]:
        """Pair rows of tracks with detections: those on a steady course, those that swerved, and those lost in a gap.

        The ids of the last kind are returned too.
        """
        class_ids = np.array([track.class_id for track in self._tracks], np.int64)
        on_trial = np.array([track.id == NO_TRACK for track in self._tracks], np.bool_)
        just_seen = np.array([track.misses == 1 for track in self._tracks], np.bool_)
        has_left = ~just_seen & kalman.is_outside(self._states, self._picture_size)
        expected = Expected(self._states, self._descriptors, class_ids, on_trial, just_seen, has_left)
        rows, columns = match(expected, observed, strong_score=strong, max_cost=_MAX_COST)
        if len(rows) == len(self._tracks):
            return rows, columns, []
        spare = unmatched(observed.detections, columns, strong)
        if not len(spare):
            return rows, columns, []

        is_missing = np.ones(len(self._tracks), np.bool_)
        is_missing[rows] = False
        unseen_seconds = time - np.array([track.seen_at for track in self._tracks])
        was_in_gap = np.array([track.was_in_gap for track in self._tracks], np.bool_)
        (recent,) = np.nonzero(is_missing & ~was_in_gap & (just_seen | (unseen_seconds <= _SWERVE_SECONDS)))
        found, partners = self._pair_swerved(expected, observed, recent, spare, columns, unseen_seconds, strong)
        rows, columns = np.concatenate((rows, found)), np.concatenate((columns, partners))

        (lost,) = np.nonzero(is_missing & was_in_gap & ~on_trial)
        if not len(lost):
            return rows, columns, []
        spare = np.setdiff1d(spare, partners)
        found, partners = match_by_looks(expected.take(lost), observed.take(spare))
        found, partners = lost[found], spare[partners]
        self._states[found] = kalman.begin(observed.measurements[partners])
        jumped = [self._tracks[row].id for row in found]
        return np.concatenate((rows, found)), np.concatenate((columns, partners)), jumped

    def _pair_swerved(
        self,
        expected: Expected,
        observed: Observed,
        missing: Rows,
        spare: Rows,
        matched: Rows,
        unseen_seconds: Values,
        strong: float,
    ) -> tuple[Rows, Rows]:
        """Pair missing tracks with spare detections as if each had changed course when it was last seen.

        A ball bounces and a dog jumps. But beside others of its class, a missing object is more likely hidden.
        """
        detections = observed.detections
        spare = spare[stands_alone(detections.xyxy[spare], detections.class_ids[spare], detections, matched)]
        if not len(missing) or not len(spare):
            return missing[:0], spare[:0]
        last_boxes = kalman.last_boxes(self._states[missing])
        missing = missing[stands_alone(last_boxes, expected.class_ids[missing], detections, matched)]
        states = kalman.swerved(self._states[missing], unseen_seconds[missing])
        swerving = expected.take(missing)._replace(states=states)
        found, partners = match(swerving, observed.take(spare), strong_score=strong, max_cost=_MAX_SWERVE_COST)
        self._states[missing[found]] = states[found]
        return missing[found], spare[partners]
