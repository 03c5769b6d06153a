"""Finds the same objects in two answers for one frame."""

import numpy as np

from yoloscope.analytics.greedy import greedy_pairs
from yoloscope.model.options import plain_name
from yoloscope.results import Detections, box_ious

_SAME_OBJECT_IOU = 0.5


def pair_objects(first: Detections, second: Detections) -> dict[int, int]:
    """The rows of `second` that show the same objects as rows of `first`: same class name, best overlap first."""
    if not len(first) or not len(second):
        return {}
    names = [np.array([plain_name(label) for label in each.labels]) for each in (first, second)]
    overlaps = box_ious(first.xyxy, second.xyxy) * (names[0][:, None] == names[1])
    return greedy_pairs(overlaps, _SAME_OBJECT_IOU)
