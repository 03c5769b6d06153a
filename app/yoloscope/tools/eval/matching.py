"""Pairs one picture's detections with its labels by COCO's rules, and keeps the outcome in a few bytes for each.

The best detection chooses first, so dropping weak ones changes no other pair: one matching serves every confidence.
It is done by 50 criteria at once, each a bit of `hit` and `ignored`: ten overlaps from 0.5 to 0.95, for each of
`GROUPS`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from yoloscope.pictures import Size
from yoloscope.results import Detections
from yoloscope.tools.eval import overlaps
from yoloscope.tools.eval.dataset import GroundTruth

Measure = Literal["box", "obb", "mask", "pose", "classify"]
"""What decides whether a detection fits a label."""
Group = Literal["all", "small", "medium", "large", "box"]
"""All objects and those of one size, by the measure; and the boxes of a model that is judged by masks or poses."""
Rows = NDArray[Any]
Columns = Rows | Mapping[str, Rows]

THRESHOLDS = np.linspace(0.5, 0.95, 10)
SIZES: dict[Group, tuple[float, float]] = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
"""COCO's ranges of area, in pixels of the source."""
GROUPS: tuple[Group, ...] = ("all", *SIZES, "box")
SHAPES: tuple[Measure, ...] = ("mask", "pose")

# Corners are fractions of the picture. They and `points`, a place in a list or -1, are only for drawing.
_COMMON = [("picture", "u4"), ("class_id", "u4"), ("corners", "f2", (4, 2)), ("points", "i4"), ("ignored", "u8")]
DETECTION = np.dtype([*_COMMON, ("score", "f4"), ("hit", "u8"), ("mistaken", "i4"), ("alone", "?")])
"""`mistaken` is the row of a label of another class that the detection lies on, or -1. `alone`: it lies on no label."""
LABEL = np.dtype([*_COMMON, ("found_at", "f4")])
"""`found_at` is the score of the label's detection, or -1."""

_ALONE_BELOW = 0.2
_NEAR = 0.25
"""Where the boxes overlap by less, a mask is not held against a label of another class."""
_MOST_POSES = 20


def match(
    detections: Detections, labels: Sequence[GroundTruth], size: Size, measure: Measure = "box"
) -> tuple[Rows, Rows]:
    """Pair them by `measure`, as arrays of `DETECTION` and `LABEL`.

    The detections come best first, with the labels' class ids.
    """
    oriented = measure == "obb"
    if detections.corners is None:
        corners = overlaps.box_corners(detections.xyxy)
    else:
        corners = detections.corners.astype(np.float64)
    labelled = overlaps.label_corners(labels, oriented=oriented)
    found = _rows(DETECTION, detections.class_ids.tolist(), corners / size)
    found["score"] = detections.scores
    known = _rows(LABEL, [label.class_id for label in labels], labelled / size)
    same = found["class_id"][:, None] == known["class_id"]
    crowd = np.array([label.crowd for label in labels], bool)
    boxes = overlaps.box_overlaps(corners, labelled, crowd, oriented=oriented)

    fits, ignored, spared = boxes, crowd, np.zeros(len(detections), bool)
    if measure in SHAPES:
        _record(found, known, _pair(boxes * same, crowd[None], crowd), crowd[None], spared[None], "box")
    # A label that lacks the mask or the keypoints is neither found nor missed.
    if measure == "mask":
        ignored = crowd = crowd | np.array([not label.outline for label in labels], bool)
        fits = overlaps.mask_overlaps(detections, labels, size, (same & (boxes > 0)) | (boxes >= _NEAR))
    elif detections.keypoints is not None:
        count = detections.keypoints.shape[1]
        ignored = crowd | np.array([not overlaps.has_pose(label, count) for label in labels], bool)
        rank_in_class = np.tril(detections.class_ids[:, None] == detections.class_ids).sum(axis=1)
        spared = rank_in_class > max(_MOST_POSES, len(labels))
        fits = overlaps.pose_overlaps(detections.keypoints, labels) * ~spared[:, None]
    ignored_by_size = _outside(np.array([label.area for label in labels])) | ignored
    pairs = _pair(fits * same, ignored_by_size, crowd)
    _record(found, known, pairs, ignored_by_size, _outside(overlaps.areas(corners)) | spared, "all")

    own = pairs[0]
    known["found_at"] = -1
    known["found_at"][own[own >= 0]] = detections.scores[own >= 0]
    could_be = ~same & ~ignored & (own < 0)[:, None] & (detections.scores[:, None] > known["found_at"])
    found["mistaken"] = _pair(fits * could_be, np.zeros((1, len(labels)), bool), crowd, THRESHOLDS[:1])[0]
    found["alone"] = (boxes < _ALONE_BELOW).all(axis=1)
    return found, known


def _rows(kind: np.dtype[Any], class_ids: Sequence[int], corners: NDArray[np.float64]) -> Rows:
    rows = np.zeros(len(class_ids), kind)
    rows["class_id"] = class_ids
    rows["corners"] = corners.clip(-9, 9)
    rows["points"] = -1
    return rows


def has_flag(rows: Columns, field: Literal["hit", "ignored"], group: Group = "all", step: int = 0) -> NDArray[np.bool_]:
    """Whether each row is a hit, or is ignored, in one group at the overlap `THRESHOLDS[step]`."""
    return (rows[field] & np.uint64(1 << (GROUPS.index(group) * len(THRESHOLDS) + step))) != 0


def _outside(areas: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.array([(areas < low) | (areas > high) for low, high in ((0, np.inf), *SIZES.values())])


def _pair(
    fits: overlaps.Overlaps,
    ignored: NDArray[np.bool_],
    crowd: NDArray[np.bool_],
    thresholds: NDArray[np.float64] = THRESHOLDS,
) -> NDArray[np.int64]:
    """Each detection's label or -1, as [criteria, detections]. The `ignored` [groups, labels] are a last resort."""
    least = np.tile(thresholds, len(ignored))[:, None]
    preference = 2.0 * ~ignored.repeat(len(thresholds), axis=0)
    pairs, free = np.full((len(least), len(fits)), -1), np.ones(preference.shape, bool)
    for row in np.flatnonzero((fits >= thresholds[0]).any(axis=1)):
        merit = np.where(free & (fits[row] >= least), fits[row] + preference, 0)
        criteria = np.flatnonzero(merit.any(axis=1))
        pairs[criteria, row] = best = merit[criteria].argmax(axis=1)
        free[criteria, best] = crowd[best]
    return pairs


def _record(
    found: Rows,
    known: Rows,
    pairs: NDArray[np.int64],
    ignored: NDArray[np.bool_],
    spared: NDArray[np.bool_],
    first_group: Group,
) -> None:
    """`spared` is [groups, detections]: those are not false where they have no label."""
    ignored, spared = ignored.repeat(len(THRESHOLDS), axis=0), spared.repeat(len(THRESHOLDS), axis=0)
    on_ignored = np.take_along_axis(np.pad(ignored, ((0, 0), (0, 1))), pairs, axis=1)
    first_bit = GROUPS.index(first_group) * len(THRESHOLDS)
    bits = np.uint64(1) << np.arange(first_bit, first_bit + len(pairs), dtype=np.uint64)
    found["hit"] |= bits @ ((pairs >= 0) & ~on_ignored)
    found["ignored"] |= bits @ np.where(pairs >= 0, on_ignored, spared)
    known["ignored"] |= bits @ ignored
