"""Pairs one frame's detections with the tracks, in passes from the surest to the boldest."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from yoloscope.analytics import appearance, kalman
from yoloscope.analytics.boxes import STEADY_IOU, iou, is_at
from yoloscope.analytics.greedy import greedy_pairs
from yoloscope.analytics.kalman import Rows, States
from yoloscope.analytics.matching import Expected, Observed, match, match_by_looks, stands_alone, unmatched
from yoloscope.analytics.rest import View
from yoloscope.analytics.track import Track
from yoloscope.pictures import Floats
from yoloscope.results import NO_TRACK, box_ious

_MAX_COST = 10.5
_MAX_SWERVE_COST = 12.0
_SLIVER_IOU = 0.05
"""The least of an object at rest that is still taken for it."""


class Pairing:
    """It restarts, in place, the filter of each track that it finds off its course."""

    def __init__(
        self, tracks: list[Track], states: States, descriptors: Floats, observed: Observed, strong_score: float
    ) -> None:
        self.columns: dict[int, int] = {}
        """For each track's row, its detection."""
        self.jumped: list[int] = []
        """The ids that were found off their course after a gap."""
        self._tracks, self._states, self._descriptors = tracks, states, descriptors
        self._observed, self._strong_score = observed, strong_score

    def run(self, time: float, view: View | None) -> None:
        self._pair_undisturbed()
        if self._has_leftovers:
            self._pair_on_course()
        if self._has_leftovers:
            self._pair_in_place(view)
        if not self._has_leftovers:
            return
        spare = unmatched(self._observed.detections, self._taken_columns(), self._strong_score)
        if not len(spare):
            return
        for row, track in enumerate(self._tracks):
            if track.rest and row not in self.columns:
                track.rest.look(view)  # If its place is empty, it may have set off.
        self._pair_swerved(spare, time)
        self._pair_after_gap(spare)

    def _pair_undisturbed(self) -> None:
        """Pair the objects at rest that were just seen, or whose place looks as it did, with boxes that fill it."""
        rows = self._free_rows(lambda track: track.is_undisturbed)
        if len(rows):
            pairs = greedy_pairs(box_ious(self._places(rows), self._observed.detections.xyxy), STEADY_IOU)
            self._add_in_place(rows[list(pairs)], pairs.values())

    def _pair_on_course(self) -> None:
        rows, columns = self._free_rows(lambda track: not track.is_hidden), self._free_columns()
        if not len(rows):
            return
        expected, observed = self._expected, self._observed
        if len(rows) < len(self._tracks):
            expected, observed = expected.take(rows), observed.take(columns)
        found, partners = match(expected, observed, strong_score=self._strong_score, max_cost=_MAX_COST)
        self._add(rows[found], columns[partners])

    def _pair_in_place(self, view: View | None) -> None:
        """Pair the other objects at rest with any box in their places that may be theirs, whole or in part."""
        rows = self._free_rows(lambda track: track.rest is not None)
        if not len(rows):
            return
        columns = unmatched(self._observed.detections, self._taken_columns(), min_score=0)
        overlaps = box_ious(self._places(rows), self._observed.detections.xyxy[columns])
        for row, column in np.argwhere(overlaps >= _SLIVER_IOU):
            if not self._may_be_resting(rows[row], columns[column], view):
                overlaps[row, column] = 0
        pairs = greedy_pairs(overlaps, _SLIVER_IOU)
        self._add_in_place(rows[list(pairs)], columns[list(pairs.values())])

    def _may_be_resting(self, row: int, column: int, view: View | None) -> bool:
        track, observed = self._tracks[row], self._observed
        assert track.rest
        place, box = track.rest.place, observed.boxes[column]
        is_of_its_class = observed.detections.class_ids[column] in track.class_ids
        if iou(box, place.box) < STEADY_IOU and not (is_of_its_class and is_at(box, place.box)):
            return False
        is_alike = appearance.are_alike(self._descriptors[row], observed.descriptors[column])
        return is_alike or view is None or not place.shows_another(view, box)

    def _pair_swerved(self, spare: Rows, time: float) -> None:
        """Pair missing tracks with spare detections as if each had changed course when it was last seen.

        A ball bounces and a dog jumps. But beside others of its class, a missing object is more likely hidden.
        """
        detections, taken = self._observed.detections, self._taken_columns()
        rows = self._free_rows(lambda track: track.may_have_swerved(time))
        if not len(rows):
            return
        spare = spare[stands_alone(detections.xyxy[spare], detections.class_ids[spare], detections, taken)]
        if not len(spare):
            return
        last_boxes = kalman.last_boxes(self._states[rows])
        rows = rows[stands_alone(last_boxes, self._expected.class_ids[rows], detections, taken)]
        unseen_seconds = time - np.array([self._tracks[row].seen_at for row in rows])
        states = kalman.swerved(self._states[rows], unseen_seconds)
        expected, observed = self._expected.take(rows)._replace(states=states), self._observed.take(spare)
        found, partners = match(expected, observed, strong_score=self._strong_score, max_cost=_MAX_SWERVE_COST)
        self._states[rows[found]] = states[found]
        self._add(rows[found], spare[partners])

    def _pair_after_gap(self, spare: Rows) -> None:
        """Pair the tracks that were lost in a gap between frames with spare detections anywhere."""
        rows = self._free_rows(lambda track: track.may_have_jumped)
        if not len(rows):
            return
        spare = np.intersect1d(spare, self._free_columns())
        found, partners = match_by_looks(self._expected.take(rows), self._observed.take(spare))
        self._states[rows[found]] = kalman.begin(self._observed.measurements[spare[partners]])
        self._add(rows[found], spare[partners])
        self.jumped = [self._tracks[row].id for row in rows[found]]

    @cached_property
    def _expected(self) -> Expected:
        tracks = self._tracks
        class_ids = np.array([track.class_id for track in tracks], np.int64)
        on_trial = np.array([track.id == NO_TRACK for track in tracks], np.bool_)
        # What passes in front of an object at rest must not take its track along, so that one has to look as it did.
        just_seen = np.array([track.misses == 1 and not track.is_resting for track in tracks], np.bool_)
        has_left = np.array([track.is_outside for track in tracks], np.bool_) & ~just_seen
        return Expected(self._states, self._descriptors, class_ids, on_trial, just_seen, has_left)

    @property
    def _has_leftovers(self) -> bool:
        return len(self.columns) < min(len(self._tracks), len(self._observed.boxes))

    def _add(self, rows: Iterable[int], columns: Iterable[int]) -> None:
        self.columns.update(zip(map(int, rows), map(int, columns), strict=True))

    def _add_in_place(self, rows: Rows, columns: Iterable[int]) -> None:
        """Add pairs of objects at rest. The filters of those that were missing have drifted from their places."""
        self._add(rows, columns)
        missed = [row for row in rows.tolist() if self._tracks[row].misses > 1]
        if missed:
            self._states[missed] = kalman.begin(kalman.measure(self._places(missed)))

    def _places(self, rows: Iterable[int]) -> Floats:
        rests = (self._tracks[row].rest for row in rows)
        return np.array([rest.place.box for rest in rests if rest], np.float32)

    def _free_rows(self, is_wanted: Callable[[Track], bool]) -> Rows:
        rows = [row for row, track in enumerate(self._tracks) if row not in self.columns and is_wanted(track)]
        return np.array(rows, np.intp)

    def _taken_columns(self) -> Rows:
        return np.array(list(self.columns.values()), np.intp)

    def _free_columns(self) -> Rows:
        taken = set(self.columns.values())
        return np.array([column for column in range(len(self._observed.boxes)) if column not in taken], np.intp)
