"""How well each detection covers each label, as [detections, labels] in 0..1.

A crowd is measured by the detection's share in it.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.masks import encode_mask
from yoloscope.pictures import Size
from yoloscope.results import Detections
from yoloscope.tools.eval.dataset import GroundTruth

Overlaps = NDArray[np.float64]

COCO_SIGMAS = np.array([26, 25, 25, 35, 35, 79, 79, 72, 72, 62, 62, 107, 107, 87, 87, 89, 89]) / 1000
"""How far apart people place each of COCO's 17 keypoints, over the object's size."""


def box_corners(xyxy: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.reshape(xyxy, (-1, 4))[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2).astype(np.float64)


def label_corners(labels: Sequence[GroundTruth], *, oriented: bool) -> NDArray[np.float64]:
    """[N, 4, 2]. An oriented box is the smallest round its label's polygons."""
    corners = box_corners(np.array([label.xyxy for label in labels]))
    for row, label in enumerate(labels):
        if oriented and isinstance(label.outline, list):
            points = np.concatenate(label.outline, dtype=np.float32).reshape(-1, 2)
            corners[row] = cv2.boxPoints(cv2.minAreaRect(points))
    return corners


def areas(corners: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of rectangles, turned or not."""
    sides = np.linalg.norm(corners[:, 1:3] - corners[:, :2], axis=2)
    return sides[:, 0] * sides[:, 1]


def box_overlaps(
    detections: NDArray[np.float64], labels: NDArray[np.float64], crowd: NDArray[np.bool_], *, oriented: bool
) -> Overlaps:
    """Both are corners."""
    low = np.maximum(detections.min(axis=1)[:, None], labels.min(axis=1))
    high = np.minimum(detections.max(axis=1)[:, None], labels.max(axis=1))
    shared = (high - low).clip(0).prod(axis=2)
    if oriented:
        for row, column in np.argwhere(shared):
            pair = detections[row].astype(np.float32), labels[column].astype(np.float32)
            shared[row, column] = max(cv2.intersectConvexConvex(*pair)[0], 0)
    own = areas(detections)[:, None]
    return shared / np.maximum(np.where(crowd, own, own + areas(labels) - shared), 1e-9)


def mask_overlaps(
    detections: Detections, labels: Sequence[GroundTruth], size: Size, wanted: NDArray[np.bool_]
) -> Overlaps:
    """Only detections with a `wanted` pair get their pixels. A label with no outline is a crowd that fills its box."""
    from pycocotools import mask as rle

    overlaps, rows = np.zeros(wanted.shape), np.flatnonzero(wanted.any(axis=1))
    if detections.masks and len(rows):
        outlines = [label.outline or [box_corners(np.array(label.xyxy)).ravel().tolist()] for label in labels]
        encoded = [rle.frPyObjects(outline, size[1], size[0]) for outline in outlines]
        overlaps[rows] = rle.iou(
            [encode_mask(detections.masks[row], size) for row in rows],
            [rle.merge(mask) if isinstance(mask, list) else mask for mask in encoded],
            [label.crowd or not label.outline for label in labels],
        )
    return overlaps


def has_pose(label: GroundTruth, count: int) -> bool:
    points = label.keypoints or ()
    return len(points) == count * 3 and max(points[2::3]) > 0


def pose_overlaps(keypoints: NDArray[np.float32], labels: Sequence[GroundTruth]) -> Overlaps:
    """COCO's object keypoint similarity. For a label without points, distances count from three times its box."""
    found, count = keypoints[..., :2].astype(np.float64), keypoints.shape[1]
    variances = (2 * (COCO_SIGMAS if count == len(COCO_SIGMAS) else np.full(count, 1 / count))) ** 2
    overlaps = np.zeros((len(found), len(labels)))
    for column, label in enumerate(labels):
        if has_pose(label, count):
            points = np.reshape(label.keypoints or (), (count, 3))
            gaps, counted = found - points[:, :2], points[:, 2] > 0
        else:
            low, high = np.reshape(label.xyxy, (2, 2))
            gaps, counted = found - found.clip(2 * low - high, 2 * high - low), np.ones(count, bool)
        errors = (gaps**2).sum(axis=2) / variances / (label.area + 1e-9) / 2
        overlaps[:, column] = np.exp(-errors[:, counted]).mean(axis=1)
    return overlaps
