"""Decides which detection continues which track. Costs are negative log likelihoods."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.analytics import appearance, kalman
from yoloscope.analytics.boxes import Box
from yoloscope.analytics.kalman import Measurements, Rows, States, Values
from yoloscope.pictures import Floats, Ints
from yoloscope.results import Detections, box_ious

_SCORE_COST = 2.0
_WEAK_COST = 3.0
_OTHER_CLASS_COST = 3.0
"""Detectors waver between similar classes, so another class is unlikely but possible."""
_TRIAL_COST = 3.0
_APPEARANCE_COST = 25.0
_ALIKE, _UNLIKE = 0.15, 0.4
"""The usual distances in appearance between two views of one object, and between two objects."""
_SAME_OBJECT_IOU = 0.6
_SAME_OBJECT_IOU_ACROSS_CLASSES = 0.7
_TOUCHING_IOU = 0.05
_NESTED_SHARE = 0.7


class Expected(NamedTuple):
    """The tracks, as parallel arrays."""

    states: States
    descriptors: Floats
    class_ids: Ints
    on_trial: NDArray[np.bool_]
    just_seen: NDArray[np.bool_]
    has_left: NDArray[np.bool_]
    """It went out of the picture, so it can only come back where it left."""

    def take(self, rows: Rows) -> "Expected":
        return Expected._make(each[rows] for each in self)


class Observed(NamedTuple):
    """A frame's detections, as parallel arrays."""

    detections: Detections
    boxes: list[Box]
    measurements: Measurements
    descriptors: Floats

    def take(self, columns: Rows) -> "Observed":
        boxes = [self.boxes[column] for column in columns.tolist()]
        return Observed(self.detections[columns], boxes, self.measurements[columns], self.descriptors[columns])


def match(expected: Expected, observed: Observed, *, strong_score: float, max_cost: float) -> tuple[Rows, Rows]:
    """Rows of tracks, and their detections. A weak detection cannot continue a track that is on trial."""
    detections = observed.detections
    rows, columns, costs = kalman.plausible_pairs(expected.states, observed.measurements, max_cost)
    on_trial, scores = expected.on_trial[rows], detections.scores[columns]
    weak = scores < strong_score
    costs += _SCORE_COST * (1 - scores) + _WEAK_COST * weak + _TRIAL_COST * on_trial
    costs += _OTHER_CLASS_COST * (expected.class_ids[rows] != detections.class_ids[columns])
    costs += _APPEARANCE_COST * _unlikeness(expected, observed, rows, columns)
    allowed = (costs < max_cost) & ~(weak & on_trial)
    away = expected.has_left[rows]
    if away.any():
        overlaps = box_ious(kalman.last_boxes(expected.states), detections.xyxy)
        allowed &= ~away | (overlaps[rows, columns] > 0)
    return _assign(rows[allowed], columns[allowed], costs[allowed] - max_cost)


def match_by_looks(expected: Expected, observed: Observed) -> tuple[Rows, Rows]:
    """Pair tracks that may be anywhere with detections of their class and colours. Nearness decides between rivals."""
    rows, columns = np.nonzero(expected.class_ids[:, None] == observed.detections.class_ids)
    unlikeness = appearance.distances(expected.descriptors[rows], observed.descriptors[columns])
    distances = kalman.distances_from_last(expected.states[rows], observed.measurements[columns])
    costs = _APPEARANCE_COST * (np.maximum(unlikeness, _ALIKE) - _UNLIKE) - 1 / (1 + distances)
    allowed = unlikeness < _UNLIKE
    return _assign(rows[allowed], columns[allowed], costs[allowed])


def unmatched(detections: Detections, matched: Rows, min_score: float) -> Rows:
    """The detections without a track, less those that repeat another, such as a car also seen as a truck."""
    free = detections.scores >= min_score
    free[matched] = False
    (candidates,) = free.nonzero()
    if not len(candidates):
        return candidates
    outranking = np.arange(len(detections)) < candidates[:, None]
    outranking[:, matched] = True
    same_class = detections.class_ids[candidates, None] == detections.class_ids
    limits = np.where(same_class, _SAME_OBJECT_IOU, _SAME_OBJECT_IOU_ACROSS_CLASSES)
    repeats = outranking & (box_ious(detections.xyxy[candidates], detections.xyxy) > limits)
    if detections.corners is not None:
        # Ships moored side by side at a slant have nearly the same upright hull.
        for row, other in np.argwhere(repeats):
            overlap = _polygon_iou(detections.corners[candidates[row]], detections.corners[other])
            repeats[row, other] = overlap > limits[row, other]
    return candidates[~repeats.any(axis=1)]


def other_classes(detections: Detections, columns: Rows) -> list[tuple[int, int]]:
    """Find the further classes that these detections' objects are seen as. Each comes with its index in `columns`."""
    class_ids = detections.class_ids
    if len(columns) == len(detections) or class_ids.min() == class_ids.max():
        return []
    repeats = box_ious(detections.xyxy[columns], detections.xyxy) > _SAME_OBJECT_IOU_ACROSS_CLASSES
    repeats[:, columns] = False
    return [(index, int(class_ids[other])) for index, other in np.argwhere(repeats).tolist()]


def stands_alone(xyxy: Floats, class_ids: Ints, detections: Detections, matched: Rows) -> NDArray[np.bool_]:
    """Whether each box is clear of the matched detections of its class."""
    touching = box_ious(xyxy, detections.xyxy[matched]) > _TOUCHING_IOU
    return ~np.logical_or.reduce(touching & (class_ids[:, None] == detections.class_ids[matched]), axis=1)


def is_nested(detections: Detections, columns: Rows, others: Rows) -> NDArray[np.bool_]:
    """Whether each of these detections lies mostly inside another of its class, or round it."""
    first, second = detections.xyxy[columns, None], detections.xyxy[others]
    shared = (np.minimum(first[..., 2:], second[:, 2:]) - np.maximum(first[..., :2], second[:, :2])).clip(0).prod(-1)
    smaller = np.minimum((first[..., 2:] - first[..., :2]).prod(-1), (second[:, 2:] - second[:, :2]).prod(-1))
    same_class = detections.class_ids[columns, None] == detections.class_ids[others]
    return np.logical_or.reduce(same_class & (shared > _NESTED_SHARE * smaller), axis=1)


def _unlikeness(expected: Expected, observed: Observed, rows: Rows, columns: Rows) -> Floats:
    """How much worse each pair looks than it should.

    An object changes its looks as it enters shade or goes behind a sign. So for a track that was just seen, they only
    decide between rivals. One that was hidden must look as it did.
    """
    distances = appearance.distances(expected.descriptors[rows], observed.descriptors[columns]).clip(_ALIKE, _UNLIKE)
    of_row, of_column = np.ones(len(expected.states), np.float32), np.ones(len(observed.measurements), np.float32)
    np.minimum.at(of_row, rows, distances)
    np.minimum.at(of_column, columns, distances)
    best = np.where(expected.just_seen[rows], np.minimum(of_row[rows], of_column[columns]), _ALIKE)
    return np.asarray(distances - best, np.float32)


def _assign(rows: Rows, columns: Rows, costs: Values) -> tuple[Rows, Rows]:
    """Of these pairs, whose costs are negative, the cheapest set that uses no row or column twice."""
    row_uses, column_uses = np.bincount(rows), np.bincount(columns)
    if np.count_nonzero(row_uses) == np.count_nonzero(column_uses) == len(rows):
        return rows, columns
    import lap

    matrix = np.zeros((max(len(row_uses), len(column_uses)),) * 2)
    matrix[rows, columns] = costs
    chosen = lap.lapjv(matrix, return_cost=False)[0][rows] == columns
    return rows[chosen], columns[chosen]


def _polygon_iou(first: Floats, second: Floats) -> float:
    shared = cv2.intersectConvexConvex(first, second)[0]
    return shared / max(cv2.contourArea(first) + cv2.contourArea(second) - shared, 1e-9)
