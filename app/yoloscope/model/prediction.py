"""A frame's candidates, and their way to objects: thresholds, NMS, and back to the source's pixels."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from yoloscope.masks import Mask
from yoloscope.model.heads.base import Candidates, Head
from yoloscope.model.letterbox import Placement
from yoloscope.model.options import MergedClasses, Thresholds
from yoloscope.pictures import Floats, Ints
from yoloscope.results import Detections, Frame

if TYPE_CHECKING:
    from yoloscope.model.runtime.on_demand import Deferred
    from yoloscope.model.runtime.patches import Window

_MAX_NMS_INPUT = 10_000


@dataclass(frozen=True, eq=False)
class Prediction:
    """One inference on one frame. Any thresholds at or above its floor can be applied without another."""

    frame: Frame
    candidates: Candidates
    placement: Placement
    head: Head
    labels: tuple[str, ...]
    stage_ms: Mapping[str, float]
    deferred: Deferred | None = None
    """Gives the masks or keypoints, where the candidates come without them."""
    _prepared: dict[Thresholds, Detections] = field(default_factory=dict)

    def prepare(self, thresholds: Thresholds) -> None:
        """Do the work of `select` now, on this thread. Whatever other thresholds share of it is not done again."""
        self._prepared[thresholds] = self.select(thresholds)

    def select(self, thresholds: Thresholds, *, extras: bool = True) -> Detections:
        """Without `extras` the objects have neither masks nor keypoints, which saves computing them."""
        prepared = self._prepared.pop(thresholds, None) if extras else None
        if prepared is not None:
            return prepared
        found, placement = self.candidates, self.placement
        rows = self._survivors(thresholds)
        if extras and self.deferred:
            found, rows = self.deferred.extras(rows), np.arange(len(rows))
        limits = np.array(placement.source * 2, np.float32)
        corners = keypoints = masks = None
        if self.head.task == "classify":
            xyxy = np.tile(limits * np.array([0, 0, 1, 1], np.float32), (len(rows), 1))
        elif found.angles is not None:
            corners = placement.to_source(turned_corners(found.xyxy[rows], found.angles[rows]))
            xyxy = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
        else:
            xyxy = placement.to_source(found.xyxy[rows].reshape(-1, 2, 2)).reshape(-1, 4).clip(0, limits)
        if extras and found.keypoints is not None:
            keypoints = found.keypoints[rows]
            keypoints[..., :2] = placement.to_source(keypoints[..., :2])
        if extras and found.coefficients is not None:
            masks = self._masks(found.coefficients[rows], xyxy)
        detections = Detections(
            *(xyxy, found.scores[rows], found.class_ids[rows], self.labels, self.head.task, masks, keypoints, corners),
            keypoints_scored=found.keypoints_scored,
        )
        detections = renamed(detections, thresholds.merge)
        inside = xyxy.clip(0, limits)
        visible = np.flatnonzero((inside[:, 2:] > inside[:, :2]).all(axis=1))  # a box may lie wholly in the padding
        return detections if len(visible) == len(rows) else detections[visible]

    def _masks(self, coefficients: Floats, xyxy: Floats) -> tuple[Mask, ...]:
        """Each mask from only the prototype cells under its box, and one more all round for the interpolation."""
        placement, prototypes = self.placement, self.candidates.prototypes
        if self.deferred:
            rows, columns = self.deferred.prototype_grid
        else:
            assert prototypes is not None
            _, rows, columns = prototypes.shape
        per_x, per_y = placement.source_per_pixel
        cell = placement.network[0] / columns * per_x, placement.network[1] / rows * per_y
        zero_x, zero_y = -placement.offset[0] * per_x, -placement.offset[1] * per_y
        windows: list[Window] = []
        for x1, y1, x2, y2 in xyxy.tolist():
            left = min(max(math.floor((x1 - zero_x) / cell[0]) - 1, 0), columns - 1)
            top = min(max(math.floor((y1 - zero_y) / cell[1]) - 1, 0), rows - 1)
            right = max(math.ceil((x2 - zero_x) / cell[0]) + 1, left + 1)
            bottom = max(math.ceil((y2 - zero_y) / cell[1]) + 1, top + 1)
            windows.append((left, top, right, bottom))
        if self.deferred:
            prototypes = self.deferred.prototypes(windows)
        assert prototypes is not None
        masks = []
        for weights, (left, top, right, bottom), box in zip(coefficients, windows, xyxy.tolist(), strict=True):
            # einsum works on the strided view in place, and never wakes BLAS's threads.
            logits = np.einsum("p,pyx->yx", weights, prototypes[:, top:bottom, left:right], order="C")
            masks.append(Mask(logits, (zero_x + left * cell[0], zero_y + top * cell[1]), cell, tuple(box)))
        return tuple(masks)

    def _survivors(self, thresholds: Thresholds) -> Ints:
        found, merge = self.candidates, thresholds.merge
        class_ids = merge.merged_ids(found.class_ids) if merge else found.class_ids
        wanted = np.isfinite(found.xyxy).all(axis=1)
        if self.head.task != "classify":
            wanted &= found.scores >= thresholds.conf
        if thresholds.classes is not None:
            wanted &= np.isin(class_ids, list(thresholds.classes))
        rows = np.flatnonzero(wanted)
        rows = rows[np.argsort(-found.scores[rows], kind="stable")[:_MAX_NMS_INPUT]]
        if self.head.task == "classify":
            rows = rows[np.sort(np.unique(class_ids[rows], return_index=True)[1])]
        elif len(rows) > 1 and (merge or not self.head.suppressed):
            iou = self.head.default_iou if thresholds.iou is None else thresholds.iou
            angles = None if found.angles is None else found.angles[rows]
            rivals = _rivals(class_ids[rows], merge) if merge and self.head.suppressed else class_ids[rows]
            rows = rows[suppress(found.xyxy[rows], rivals, iou, angles)]
        return rows[: thresholds.max_objects]


def renamed(found: Detections, merge: MergedClasses | None) -> Detections:
    """Give objects the ids and names of their merged classes."""
    return replace(found, class_ids=merge.merged_ids(found.class_ids), class_names=merge.labels) if merge else found


def merged_after_nms(found: Detections, merge: MergedClasses | None, iou: float) -> Detections:
    """Merge the classes of objects that come best first, and drop those that then double another."""
    found = renamed(found, merge)
    return after_nms(found, _rivals(found.class_ids, merge), iou) if merge else found


def after_nms(found: Detections, rivals: Ints, iou: float) -> Detections:
    """Apply NMS to objects that come best first. Those with the same number in `rivals` compete."""
    if len(found) < 2:
        return found
    if found.corners is None:
        return found[suppress(found.xyxy, rivals, iou)]
    along, across = found.corners[:, 0] - found.corners[:, 3], found.corners[:, 0] - found.corners[:, 1]
    centres, halves = found.corners.mean(axis=1), np.linalg.norm([along, across], axis=2).T / 2
    unturned = np.concatenate([centres - halves, centres + halves], axis=1)
    return found[suppress(unturned, rivals, iou, np.arctan2(along[:, 1], along[:, 0]))]


def _rivals(merged_ids: Ints, merge: MergedClasses) -> Ints:
    """Give classes for a second NMS, in which only the objects of a class that was made of several compete."""
    of_several = [members[0] for _, members in merge.groups if len(members) > 1]
    return np.where(np.isin(merged_ids, of_several), merged_ids, -1 - np.arange(len(merged_ids)))


def chosen(found: Detections, thresholds: Thresholds, default_iou: float) -> Detections:
    """Apply thresholds to objects that have been through NMS, and come best first."""
    iou = default_iou if thresholds.iou is None else thresholds.iou
    found = merged_after_nms(found[found.scores >= thresholds.conf], thresholds.merge, iou)
    if thresholds.classes is not None:
        found = found[np.isin(found.class_ids, list(thresholds.classes))]
    return found[: thresholds.max_objects]


def suppress(xyxy: Floats, class_ids: Ints, iou: float, angles: Floats | None = None) -> Ints:
    """Class-aware NMS on boxes that come best first: the positions of those that stay."""
    sizes = xyxy[:, 2:] - xyxy[:, :2]
    ranks = np.arange(len(xyxy), 0, -1, dtype=np.float32)
    kept = []
    for class_id in set(class_ids.tolist()):
        rows = np.flatnonzero(class_ids == class_id)
        if angles is None:
            boxes = np.concatenate([xyxy[rows, :2], sizes[rows]], axis=1, dtype=np.float64)
            staying = cv2.dnn.NMSBoxes(boxes, ranks[rows], 0, iou)  # type: ignore[arg-type]
        else:
            centres, degrees = xyxy[rows, :2] + sizes[rows] / 2, np.degrees(angles[rows])
            turned = list(zip(centres.tolist(), sizes[rows].tolist(), degrees.tolist(), strict=True))
            staying = cv2.dnn.NMSBoxesRotated(turned, ranks[rows].tolist(), 0, iou)
        kept.append(rows[np.asarray(staying, np.int64)])
    return np.sort(np.concatenate(kept))


def turned_corners(xyxy: Floats, angles: Floats) -> Floats:
    """The [N, 4, 2] corners of boxes turned about their centres."""
    centres, halves = (xyxy[:, :2] + xyxy[:, 2:]) / 2, (xyxy[:, 2:] - xyxy[:, :2]) / 2
    cos, sin = np.cos(angles), np.sin(angles)
    along, across = np.stack([cos, sin], axis=1) * halves[:, :1], np.stack([-sin, cos], axis=1) * halves[:, 1:]
    return centres[:, None] + np.stack([along + across, along - across, -along - across, across - along], axis=1)
