"""What is drawn of a detection or a label: its box, and the mask or keypoints that it was judged by."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.draw.objects import COCO_KEYPOINTS, COCO_LIMBS, VISIBLE_SCORE
from yoloscope.masks import Mask
from yoloscope.pictures import Floats, Size
from yoloscope.results import Detections
from yoloscope.tools.eval.dataset import GroundTruth

Outcome = Literal["right", "missed", "false", "wrong", "ignored"]
Points = NDArray[np.float16]
"""[N, 2], in fractions of the picture. NaN is a hidden keypoint, or the break between two pieces of an outline."""

# These keep an outline to a few hundred bytes, since a whole data set's are held in memory.
_MASK_CELLS = 96
_MOST_PIECES = 6
_TOLERANCE = 0.008
"""How far an outline may be simplified, over its piece's size."""


@dataclass(frozen=True)
class Mark:
    """A detection or a label, to draw. A pair gives one of each, with the same outcome."""

    outcome: Outcome
    corners: Floats
    """[4, 2], in fractions of the picture."""
    name: str
    score: float | None = None
    """None for a label."""
    labelled_as: str | None = None
    """For a detection of the wrong class."""
    outline: Points | None = None
    keypoints: Points | None = None

    @property
    def lines(self) -> list[Floats]:
        """The polylines to draw: a mask's outline, or else the box and any limbs."""
        if self.outline is not None:
            outline = self.outline.astype(np.float32)
            pieces = np.split(outline, np.flatnonzero(np.isnan(outline[:, 0])))
            return [piece[1:] for piece in pieces[1:]]
        box = self.corners[[0, 1, 2, 3, 0]]
        if self.keypoints is None or len(self.keypoints) != COCO_KEYPOINTS:
            return [box]
        limbs = self.keypoints.astype(np.float32)[COCO_LIMBS]
        return [box, *(limb for limb in limbs if not np.isnan(limb).any())]

    @property
    def dots(self) -> Floats:
        """The keypoints that are visible."""
        if self.keypoints is None:
            return np.zeros((0, 2), np.float32)
        return self.keypoints[~np.isnan(self.keypoints[:, 0])].astype(np.float32)


def detection_points(detections: Detections, row: int, size: Size) -> Points | None:
    """A detection's keypoints, or the outline of its mask."""
    if detections.keypoints is not None:
        keypoints = detections.keypoints[row]
        return _keypoints(keypoints[:, :2], keypoints[:, 2] >= VISIBLE_SCORE, size)
    return _outline(_mask_polygons(detections.masks[row]), size) if detections.masks else None


def label_keypoints(label: GroundTruth, size: Size) -> Points | None:
    if not label.keypoints:
        return None
    keypoints = np.array(label.keypoints, np.float32).reshape(-1, 3)
    return _keypoints(keypoints[:, :2], keypoints[:, 2] > 0, size)


def label_outline(label: GroundTruth, size: Size) -> Points | None:
    if label.outline is None or label.crowd:
        return None
    if isinstance(label.outline, list):
        return _outline([np.array(polygon, np.float32) for polygon in label.outline], size)
    runs = label.outline["counts"]
    columns = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size)
    return _outline(_polygons(columns.T), size)


def _keypoints(xy: Floats, visible: NDArray[np.bool_], size: Size) -> Points:
    return np.where(visible[:, None], (xy / size).clip(-9, 9), np.nan).astype(np.float16)


def _mask_polygons(mask: Mask) -> list[Floats]:
    left, top, right, bottom = mask.box
    step = max((right - left) / _MASK_CELLS, (bottom - top) / _MASK_CELLS, 1)
    grid = max(math.ceil((right - left) / step), 1), max(math.ceil((bottom - top) / step), 1)
    inside = mask.sample((left, top), (step, step), grid) > 0
    return [polygon * step + np.array([left, top], np.float32) for polygon in _polygons(inside)]


def _polygons(inside: NDArray[np.bool_]) -> list[Floats]:
    contours, _ = cv2.findContours(np.ascontiguousarray(inside, np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [contour.astype(np.float32) + 0.5 for contour in contours]


def _outline(polygons: Sequence[Floats], size: Size) -> Points | None:
    """The largest polygons, simplified and closed, each after a break."""
    pieces = sorted((polygon.reshape(-1, 2) for polygon in polygons), key=cv2.contourArea, reverse=True)
    rows = []
    for piece in pieces[:_MOST_PIECES]:
        simple = cv2.approxPolyDP(piece, _TOLERANCE * float(np.ptp(piece, axis=0).max()), closed=True).reshape(-1, 2)
        rows += [np.full((1, 2), np.nan), simple, simple[:1]]
    return (np.concatenate(rows) / size).clip(-9, 9).astype(np.float16) if rows else None
