"""Gives each object an id that lasts from frame to frame.

It follows SORT (a Kalman filter and an optimal assignment) and ByteTrack (weak detections may continue a track but not
start one). Pairs are judged by likelihood, since overlap vanishes for small or fast objects and at low frame rates.
A thumbnail of each frame gives the objects' colours, the camera's motion, and the looks of places where objects rest.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from yoloscope.analytics import appearance, kalman
from yoloscope.analytics.boxes import boxes_of
from yoloscope.analytics.camera_motion import CameraMotion
from yoloscope.analytics.matching import Observed, is_nested, other_classes, unmatched
from yoloscope.analytics.pairing import Pairing
from yoloscope.analytics.rest import View
from yoloscope.analytics.track import LOST_SECONDS, Track
from yoloscope.pictures import Floats, Picture, Size
from yoloscope.results import NO_TRACK, OUTAGE_SECONDS, Detections

_GAP_SECONDS = 2.0
"""After so long without a frame, an object may be anywhere."""
_HITS_FOR_ID = 2
_EVIDENCE_FOR_ID = 0.7
"""The sum of squared scores that earns an id. Frames more than `_EVIDENCE_SECONDS` apart count for more."""
_EVIDENCE_SECONDS = 0.1
_NESTED_EVIDENCE = 0.2
"""A box inside or round a tracked one is usually a part of that object, or that object with its neighbour."""
_STRONG_SCORE = 0.25
_APPEARANCE_SECONDS = 1.0
"""The time in view over which an earlier appearance fades."""
_EARLIER_SECONDS = 1.0
"""How often a view is put by, for the tracks that begin later."""
_THUMBNAIL_AREA_PX2, _THUMBNAIL_SIDE_PX = 288 * 216, 640


def thumbnail_size(size: Size) -> Size:
    """The size at which the tracker looks at a picture."""
    scale = min(1, math.sqrt(_THUMBNAIL_AREA_PX2 / math.prod(size)), _THUMBNAIL_SIDE_PX / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


class Step(NamedTuple):
    """What one frame did to the tracks that have an id."""

    seen: dict[int, Track]
    """By the index of each one's detection."""
    begun: list[Track]
    """Those that got their id in this frame."""
    ended: list[int]
    jumped: list[int]
    """Those that were found off their course after a gap. Nobody knows by which way they came."""


class _SettledFrame(NamedTuple):
    """A frame in which no track was on trial. Its pairs hold for as long as still frames repeat its detections."""

    observed: Observed
    conf: float
    columns: dict[int, int]
    seen: dict[int, Track]

    def repeats(self, detections: Detections, conf: float) -> bool:
        return detections is self.observed.detections and conf == self.conf


class Tracker:
    """It has no clock: times are passed in, and never go back without a reset or an interruption."""

    def __init__(self, first_id: int = 1) -> None:
        self.next_id = first_id
        self._last: _SettledFrame | None = None
        self.reset()

    def reset(self) -> None:
        """Drop every track. Their ids are not used again."""
        self.tracks: list[Track] = []
        self.descriptors = np.zeros((0, appearance.LENGTH), np.float32)
        """Each track's colours."""
        self._states = np.zeros((0, kalman.COLUMNS))
        self._picture_size = np.inf, np.inf
        self._begin_watching()

    def interrupt(self) -> list[int]:
        """Drop all tracks but those at rest, because nobody watches for a while. Return the ids that end."""
        ended = self._keep([track.is_resting for track in self.tracks])
        for track in self.tracks:
            track.hide()
        self._begin_watching()
        return ended

    def forget_rest(self) -> None:
        """Stop holding objects at rest, since the detector may now be blind to them. Those in view rest again."""
        for track in self.tracks:
            track.rest = None

    def add(self, tracks: list[Track], descriptors: Floats) -> None:
        """Begin to follow objects, from their boxes."""
        xyxy = np.array([track.box for track in tracks], np.float32)
        self.tracks += tracks
        self.descriptors = np.concatenate((self.descriptors, descriptors))
        self._states = np.concatenate((self._states, kalman.begin(kalman.measure(xyxy))))

    def update(self, time: float, detections: Detections, conf: float, picture: Picture | None) -> Step:
        """Take a frame's detections, best first. Only those at or above `conf` can start a track.

        Without a picture, nothing in it is taken to have changed, and boxes are paired by their motion alone.
        """
        is_first_frame, count = self._time is None, len(self.tracks)
        ended = self._advance(time)
        last = self._last
        if picture is None and last and last.repeats(detections, conf) and len(self.tracks) == count:
            self._continue_tracks(last.columns, last.observed, time, has_colours=False)
            step = Step(last.seen, [], ended, [])
        else:
            step = self._follow(time, detections, conf, picture, is_first_frame=is_first_frame)._replace(ended=ended)
        for track in self.tracks:
            if track.rest and track.misses:
                track.rest.miss(self.view, self._frame_seconds)
        return step

    def _follow(
        self, time: float, detections: Detections, conf: float, picture: Picture | None, *, is_first_frame: bool
    ) -> Step:
        """Pair detections with tracks, start tracks for the others, and give ids to those that have earned one."""
        strong = min(conf, _STRONG_SCORE)
        descriptors = self._look_at(picture, detections, time, strong)
        observed = Observed(detections, boxes_of(detections.xyxy), kalman.measure(detections.xyxy), descriptors)
        pairing = Pairing(self.tracks, self._states, self.descriptors, observed, strong)
        pairing.run(time, self.view)
        columns = pairing.columns
        self._continue_tracks(columns, observed, time, has_colours=picture is not None)
        columns |= self._start_tracks(columns, observed, time, conf)
        self._add_evidence(columns, detections)

        seen = {column: self.tracks[row] for row, column in columns.items()}
        on_trial = [track for track in seen.values() if track.id == NO_TRACK]
        self._last = None if on_trial else _SettledFrame(observed, conf, columns, seen)
        # Whoever lowers `conf` expects lower scores.
        needed = _EVIDENCE_FOR_ID * (strong / _STRONG_SCORE) ** 2
        begun = []
        for track in on_trial:
            is_proven = is_first_frame or (track.hits >= _HITS_FOR_ID and track.evidence >= needed)
            if is_proven and not self._resume_lost_track(track):
                track.id, self.next_id = self.next_id, self.next_id + 1
                begun.append(track)
        with_ids = {column: track for column, track in seen.items() if track.id != NO_TRACK}
        return Step(with_ids, begun, [], pairing.jumped)

    def _begin_watching(self) -> None:
        self._camera = CameraMotion()
        self.view: View | None = None
        """Of the newest picture that was looked at."""
        self._earlier_views: deque[tuple[float, View]] = deque(maxlen=2)
        self._last = None
        self._time: float | None = None
        self._interval = np.inf
        self._frame_seconds = 0.0
        """The time that the newest frame stands for: the interval before it, unless that was a gap."""

    def _advance(self, time: float) -> list[int]:
        """Move the tracks on, give up those that are overdue, and return the ids that ended."""
        ended = []
        if self._time is not None and time - self._time > max(OUTAGE_SECONDS, 2.5 * self._interval):
            ended = self.interrupt()
        if self._time is None:
            self._time = time
            return ended
        seconds, self._time = time - self._time, time
        self._frame_seconds = min(seconds, self._interval)
        self._interval = seconds or self._interval
        if not self.tracks:
            return ended
        kalman.predict(self._states, seconds)
        outside = kalman.is_outside(self._states, self._picture_size).tolist()
        for track, is_outside in zip(self.tracks, outside, strict=True):
            track.wait(self._frame_seconds, is_gap=seconds > _GAP_SECONDS, is_outside=is_outside)
        return self._keep([not track.is_overdue for track in self.tracks])

    def _keep(self, alive: list[bool]) -> list[int]:
        """Drop the other tracks, and return their ids."""
        if all(alive):
            return []
        ended = [track.id for track, kept in zip(self.tracks, alive, strict=True) if not kept]
        self.tracks = [track for track, kept in zip(self.tracks, alive, strict=True) if kept]
        self._states, self.descriptors = self._states[alive], self.descriptors[alive]
        return [track_id for track_id in ended if track_id != NO_TRACK]

    def _look_at(self, picture: Picture | None, detections: Detections, time: float, strong: float) -> Floats:
        """Take the view, move the tracks with the camera, and return the detections' descriptors."""
        is_view_due = not self._earlier_views or time - self._earlier_views[-1][0] >= _EARLIER_SECONDS
        if not len(detections) and not is_view_due and all(track.is_hidden and not track.rest for track in self.tracks):
            self._camera, picture = CameraMotion(), None
        if picture is None:
            return np.zeros((len(detections), appearance.LENGTH), np.float32)
        self._picture_size, size = picture.size, thumbnail_size(picture.size)
        scale = np.divide(size * 2, picture.size * 2, dtype=np.float32)
        pixels, xyxy = picture.pixels(size), np.multiply(detections.xyxy, scale, dtype=np.float32)
        self.view = View(pixels, picture.size, detections.xyxy[detections.scores >= strong])
        if is_view_due:
            self._earlier_views.append((time, self.view))
        transform = self._camera.update(pixels, xyxy)
        if transform is not None:
            transform[:, 2] /= scale[:2]
            kalman.follow_camera(self._states, transform)
        return appearance.describe(pixels, xyxy)

    def _earlier_view(self) -> View | None:
        """Give a view from a second or more ago. The very last one may show what is only now detected."""
        return self._earlier_views[0][1] if len(self._earlier_views) > 1 else None

    def _continue_tracks(self, pairs: dict[int, int], observed: Observed, time: float, *, has_colours: bool) -> None:
        """Show each of these rows its detection."""
        if not pairs:
            return
        detections, rows, columns = observed.detections, np.array(list(pairs)), np.array(list(pairs.values()))
        class_ids, boxes = detections.class_ids.tolist(), []
        for row, column in pairs.items():
            boxes.append(self.tracks[row].in_place(observed.boxes[column]))
            self.tracks[row].see(boxes[-1], class_ids[column], time, self._frame_seconds, self.view)
        self._states[rows] = kalman.correct(self._states[rows], kalman.measure(np.array(boxes, np.float32)))
        if has_colours:
            kept = math.exp(-min(self._interval, _APPEARANCE_SECONDS) / _APPEARANCE_SECONDS)
            weighted = observed.descriptors[columns] * detections.scores[columns, None]
            self.descriptors[rows] = self.descriptors[rows] * kept + weighted
            for index, class_id in other_classes(detections, columns):
                self.tracks[rows[index]].class_ids.add(class_id)

    def _start_tracks(self, pairs: dict[int, int], observed: Observed, time: float, conf: float) -> dict[int, int]:
        """Start a track on trial for each detection that belongs to no other, and return their rows and columns."""
        detections, tracks, columns = observed.detections, [], []
        for column in unmatched(detections, np.array(list(pairs.values()), np.intp), conf).tolist():
            box, class_id = observed.boxes[column], int(detections.class_ids[column])
            if not any(track.has_piece(box, class_id) for track in self.tracks):
                tracks.append(Track(box, class_id, time, self._earlier_view()))
                columns.append(column)
        started = dict(enumerate(columns, len(self.tracks)))
        if started:
            self.add(tracks, observed.descriptors[columns] * detections.scores[columns, None])
        return started

    def _add_evidence(self, pairs: dict[int, int], detections: Detections) -> None:
        on_trial = [(row, column) for row, column in pairs.items() if self.tracks[row].id == NO_TRACK]
        if not on_trial:
            return
        rows, columns = np.array(on_trial).T
        known = np.array([column for row, column in pairs.items() if self.tracks[row].id != NO_TRACK], np.intp)
        weights = np.where(is_nested(detections, columns, known), _NESTED_EVIDENCE, 1.0)
        weights *= max(1, min(self._frame_seconds, LOST_SECONDS) / _EVIDENCE_SECONDS)
        for row, evidence in zip(rows.tolist(), (weights * detections.scores[columns] ** 2).tolist(), strict=True):
            self.tracks[row].evidence += evidence

    def _resume_lost_track(self, new: Track) -> bool:
        """Give a new track the id of one that vanished near it and had its colours, if there is such a one."""
        rows = [row for row, track in enumerate(self.tracks) if track.may_return_as(new)]
        if not rows:
            return False
        colours = self.descriptors[self.tracks.index(new)]
        row = rows[appearance.distances(self.descriptors[rows], colours[None]).argmin()]
        if not appearance.are_alike(self.descriptors[row], colours):
            return False
        new.resume(self.tracks[row])
        self._keep([other != row for other in range(len(self.tracks))])
        return True
