"""Puts detections together: lists end to end, and the pieces of one object into its box, mask and keypoints."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from yoloscope.results import Detections, Floats, Mask

_OUTSIDE = -10.0


def concatenated(lists: Sequence[Detections]) -> Detections:
    full = [each for each in lists if len(each)] or lists
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(each, name) for each in full])
        for name in ("xyxy", "scores", "class_ids", "keypoints", "corners")
        if getattr(full[0], name) is not None
    }
    masks = full[0].masks and tuple(mask for each in full for mask in each.masks or ())
    return replace(full[0], masks=masks, **arrays)


def joined(found: Detections, groups: Sequence[list[int]], scores: Floats) -> Detections:
    """One object for each group of rows."""
    objects = found[np.array([group[0] for group in groups], np.int64)]
    masks = list(objects.masks or ())
    for row, group in enumerate(groups):
        if len(group) == 1:
            continue
        objects.xyxy[row] = *found.xyxy[group, :2].min(axis=0), *found.xyxy[group, 2:].max(axis=0)
        if found.corners is not None and objects.corners is not None:
            corners = objects.corners[row] = cv2.boxPoints(cv2.minAreaRect(found.corners[group].reshape(-1, 2)))
            objects.xyxy[row] = *corners.min(axis=0), *corners.max(axis=0)
        if found.keypoints is not None and objects.keypoints is not None:
            points = found.keypoints[group]
            objects.keypoints[row] = points[points[..., 2].argmax(axis=0), np.arange(points.shape[1])]
        if found.masks:
            masks[row] = _union([found.masks[piece] for piece in group], objects.xyxy[row])
    return replace(objects, scores=scores, masks=objects.masks and tuple(masks))


def _union(pieces: Sequence[Mask], xyxy: Floats) -> Mask:
    """On the first piece's size of cell. Each piece counts only inside its own box."""
    (x1, y1, x2, y2), cell = xyxy.tolist(), pieces[0].cell
    logits = np.full((math.ceil((y2 - y1) / cell[1]), math.ceil((x2 - x1) / cell[0])), _OUTSIDE, np.float32)
    for piece in pieces:
        left, top = int((piece.box[0] - x1) / cell[0]), int((piece.box[1] - y1) / cell[1])
        window = logits[top : math.ceil((piece.box[3] - y1) / cell[1]), left : math.ceil((piece.box[2] - x1) / cell[0])]
        origin = x1 + left * cell[0], y1 + top * cell[1]
        np.maximum(window, piece.sample(origin, cell, (window.shape[1], window.shape[0])), out=window)
    return Mask(logits, (x1, y1), cell, (x1, y1, x2, y2))
