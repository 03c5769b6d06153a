"""Pairs one picture's finds with its labels by COCO's rules, and keeps the outcome in a few bytes for each.

The best find chooses first, so dropping weak finds changes no other pair: one matching serves every confidence.
It is done in 50 lanes at once, each a bit of `hit` and `ignored`: ten overlaps from 0.5 to 0.95, for each of `GROUPS`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from yoloscope.results import Detections, Size
from yoloscope.tools.eval import overlaps
from yoloscope.tools.eval.dataset import GroundTruth

Shape = Literal["mask", "pose"]
Group = Literal["box", "small", "medium", "large", "shape"]
"""All boxes, those of one size, and the masks or poses."""
Rows = NDArray[Any]
Columns = Rows | Mapping[str, Rows]

THRESHOLDS = np.linspace(0.5, 0.95, 10)
SIZES: dict[Group, tuple[float, float]] = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
"""COCO's ranges of area, in pixels of the source."""
GROUPS: tuple[Group, ...] = ("box", *SIZES, "shape")

# Corners are fractions of the picture, and only for drawing.
_COMMON = [("picture", "u4"), ("class_id", "u4"), ("corners", "f2", (4, 2)), ("ignored", "u8")]
FIND = np.dtype([*_COMMON, ("score", "f4"), ("hit", "u8"), ("mistaken", "i4"), ("alone", "?")])
"""`mistaken` is the row of a label of another class that the find lies on, or -1. `alone`: it lies on no label."""
LABEL = np.dtype([*_COMMON, ("found_at", "f4")])
"""`found_at` is the score of the label's find, or -1."""

_ALONE_BELOW = 0.2
_MOST_POSES = 20


def match(
    finds: Detections, labels: Sequence[GroundTruth], size: Size, shape: Shape | None = None
) -> tuple[Rows, Rows]:
    """Arrays of `FIND` and `LABEL`. The finds come best first, with the labels' class ids."""
    oriented = finds.task == "obb"
    corners = overlaps.box_corners(finds.xyxy) if finds.corners is None else finds.corners.astype(np.float64)
    labelled = overlaps.label_corners(labels, oriented=oriented)
    found, known = np.zeros(len(finds), FIND), np.zeros(len(labels), LABEL)
    found["class_id"], found["corners"], found["score"] = finds.class_ids, (corners / size).clip(-9, 9), finds.scores
    known["class_id"], known["corners"] = [label.class_id for label in labels], (labelled / size).clip(-9, 9)
    crowd, same = np.array([label.crowd for label in labels], bool), found["class_id"][:, None] == known["class_id"]
    boxes = overlaps.box_overlaps(corners, labelled, crowd, oriented=oriented)

    ignored = _outside(np.array([label.area for label in labels])) | crowd
    pairs = _pair(boxes * same, ignored, crowd)
    _record(found, known, pairs, ignored, _outside(overlaps.areas(corners)), first_lane=0)
    if shape:
        _match_shapes(found, known, finds, labels, size, same, boxes)

    own = pairs[0]
    known["found_at"] = -1
    known["found_at"][own[own >= 0]] = finds.scores[own >= 0]
    could_be = ~same & ~crowd & (own < 0)[:, None] & (finds.scores[:, None] > known["found_at"])
    found["mistaken"] = _pair(boxes * could_be, np.zeros((1, len(labels)), bool), crowd, THRESHOLDS[:1])[0]
    found["alone"] = (boxes < _ALONE_BELOW).all(axis=1)
    return found, known


def lane(rows: Columns, field: Literal["hit", "ignored"], group: Group = "box", step: int = 0) -> NDArray[np.bool_]:
    """`step` counts through `THRESHOLDS`."""
    return (rows[field] & np.uint64(1 << (GROUPS.index(group) * len(THRESHOLDS) + step))) != 0


def _outside(areas: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.array([(areas < low) | (areas > high) for low, high in ((0, np.inf), *SIZES.values())])


def _match_shapes(
    found: Rows,
    known: Rows,
    finds: Detections,
    labels: Sequence[GroundTruth],
    size: Size,
    same: NDArray[np.bool_],
    boxes: overlaps.Overlaps,
) -> None:
    """A label that lacks the shape is neither found nor missed."""
    crowd, surplus = np.array([label.crowd for label in labels], bool), np.zeros(len(finds), bool)
    if finds.keypoints is None:
        ignored = crowd = crowd | np.array([not label.outline for label in labels], bool)
        fits = overlaps.mask_overlaps(finds, labels, size, same & (boxes > 0))
    else:
        ignored = crowd | np.array([not overlaps.has_pose(label, finds.keypoints.shape[1]) for label in labels], bool)
        surplus = np.tril(finds.class_ids[:, None] == finds.class_ids).sum(axis=1) > max(_MOST_POSES, len(labels))
        fits = overlaps.pose_overlaps(finds.keypoints, labels) * ~surplus[:, None]
    pairs = _pair(fits * same, ignored[None], crowd)
    _record(found, known, pairs, ignored[None], surplus[None], GROUPS.index("shape") * len(THRESHOLDS))


def _pair(
    fits: overlaps.Overlaps,
    ignored: NDArray[np.bool_],
    crowd: NDArray[np.bool_],
    thresholds: NDArray[np.float64] = THRESHOLDS,
) -> NDArray[np.int64]:
    """Each find's label or -1, as [lanes, finds]. `ignored` is [groups, labels]: those are a last resort."""
    least = np.tile(thresholds, len(ignored))[:, None]
    preference = 2.0 * ~ignored.repeat(len(thresholds), axis=0)
    pairs, free = np.full((len(least), len(fits)), -1), np.ones(preference.shape, bool)
    for row in np.flatnonzero((fits >= thresholds[0]).any(axis=1)):
        merit = np.where(free & (fits[row] >= least), fits[row] + preference, 0)
        lanes = np.flatnonzero(merit.any(axis=1))
        pairs[lanes, row] = best = merit[lanes].argmax(axis=1)
        free[lanes, best] = crowd[best]
    return pairs


def _record(
    found: Rows,
    known: Rows,
    pairs: NDArray[np.int64],
    ignored: NDArray[np.bool_],
    spared: NDArray[np.bool_],
    first_lane: int,
) -> None:
    """`spared` is [groups, finds]: those are not false where they have no label."""
    ignored, spared = ignored.repeat(len(THRESHOLDS), axis=0), spared.repeat(len(THRESHOLDS), axis=0)
    on_ignored = np.take_along_axis(np.pad(ignored, ((0, 0), (0, 1))), pairs, axis=1)
    bits = np.uint64(1) << np.arange(first_lane, first_lane + len(pairs), dtype=np.uint64)
    found["hit"] |= bits @ ((pairs >= 0) & ~on_ignored)
    found["ignored"] |= bits @ np.where(pairs >= 0, on_ignored, spared)
    known["ignored"] |= bits @ ignored
