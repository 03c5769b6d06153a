"""Whether two runs of a model find the same objects.

Honest arithmetic at a lower precision moves scores by up to 0.25 and boxes by a few pixels. So only confident objects
are judged, and a partner may be a weaker one: an object that slips across a threshold is not a disagreement.
"""

import math
from dataclasses import astuple, dataclass

import numpy as np

from yoloscope.model.options import Thresholds
from yoloscope.results import Detections, box_ious

CONFIDENT = 0.5
THRESHOLDS = Thresholds(conf=0.2)
"""What both runs must keep."""
LEAST_F1 = 0.9
_SCORE_SLACK = 0.3
_LEAST_IOU = 0.6
_POINT_SLACK = 0.15  # of the box's diagonal
_MASK_GRID = 32


@dataclass(frozen=True)
class Agreement:
    """Counts of confident objects. They add up over frames."""

    expected: int = 0
    """The reference's."""
    missed: int = 0
    found: int = 0
    invented: int = 0

    def __add__(self, other: "Agreement") -> "Agreement":
        return Agreement(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def f1(self) -> float | None:
        """None where the reference found nothing, which proves nothing."""
        if not self.expected:
            return None
        recall, precision = 1 - self.missed / self.expected, 1 - self.invented / max(self.found, 1)
        return 2 * recall * precision / (recall + precision) if recall else 0.0

    @property
    def wrong(self) -> bool:
        """One odd object is forgiven, unless it is most of the evidence: NMS can honestly keep another box."""
        if self.f1 is None:
            return self.invented > 1
        return self.f1 < LEAST_F1 and (max(self.missed, self.invented) > 1 or self.expected < 3)

    def words(self) -> str:
        return f"it misses {self.missed} of {self.expected} confident objects and invents {self.invented}"


def compare(reference: Detections, other: Detections) -> Agreement:
    expected, found = reference.scores >= CONFIDENT, other.scores >= CONFIDENT
    missed, invented = expected.copy(), found.copy()
    overlaps = box_ious(reference.xyxy, other.xyxy)
    gaps = np.abs(reference.scores[:, None] - other.scores)
    alike = (reference.class_ids[:, None] == other.class_ids) & (overlaps >= _LEAST_IOU) & (gaps <= _SCORE_SLACK)
    pairs = np.argwhere(alike & (expected[:, None] | found)).tolist()
    taken_rows, taken_columns = set(), set()
    for row, column in sorted(pairs, key=lambda pair: float(gaps[*pair] - overlaps[*pair])):
        if row not in taken_rows and column not in taken_columns and _same_shape(reference[[row]], other[[column]]):
            taken_rows.add(row)
            taken_columns.add(column)
            missed[row] = invented[column] = False
    return Agreement(*(int(flags.sum()) for flags in (expected, missed, found, invented)))


def _same_shape(first: Detections, second: Detections) -> bool:
    """Whether the masks, keypoints or corners of two single objects match."""
    left, top, right, bottom = first.xyxy[0].tolist()
    slack = _POINT_SLACK * math.hypot(right - left, bottom - top)
    if first.masks and second.masks:
        grid = (left, top), ((right - left) / _MASK_GRID, (bottom - top) / _MASK_GRID), (_MASK_GRID, _MASK_GRID)
        ours, theirs = first.masks[0].sample(*grid) > 0, second.masks[0].sample(*grid) > 0
        return bool((ours & theirs).sum() >= _LEAST_IOU * (ours | theirs).sum())
    if first.keypoints is not None and second.keypoints is not None:
        seen = first.keypoints[0, :, 2] >= CONFIDENT
        distances = np.hypot(*(first.keypoints[0, seen, :2] - second.keypoints[0, seen, :2]).T)
        return not seen.any() or bool(distances.mean() <= slack / 2)
    if first.corners is not None and second.corners is not None:
        return bool(np.linalg.norm(first.corners[0][:, None] - second.corners[0], axis=2).min(axis=1).max() <= slack)
    return True
