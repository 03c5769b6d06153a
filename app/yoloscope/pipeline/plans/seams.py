"""Makes one list of what overlapping views of a picture found, so that an object on a seam comes out once and whole.

A detection that touches an edge of its view inside the picture is a piece. A piece gives way to a whole detection of
the same object. Pieces of an object that no view saw whole are joined.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, combinations
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.masks import Mask
from yoloscope.option_parsers import Box
from yoloscope.pictures import Floats
from yoloscope.pipeline.plans.parts import PartDetections, areas
from yoloscope.results import Detections, box_ious

_EDGE = 0.01
"""A box that ends within this share of a view from its edge touches it."""
_SAME_IOU = 0.5
_MISREAD_IOU = 0.7
"""A piece that fits another class's whole detection this well is a part of it, as a bus's front passes for a truck."""
_INSIDE = 0.8
_TRUSTED = 0.5
"""A whole detection takes a piece's place only if it has this share of the piece's score."""
_OUTSIDE = -10.0
"""A mask's logit where none of its pieces lies."""

Flags = NDArray[np.bool_]


def merged(views: Sequence[PartDetections], area: Box) -> Detections:
    """Merge the views of an area, best first.

    Two detections of one view never replace each other: its own NMS or its head has judged them.
    """
    if len(views) == 1:
        return views[0].found
    found, cuts = concatenated([view.found for view in views]), [_is_cut(view, area) for view in views]
    is_cut, starts = np.concatenate(cuts), [0, *accumulate(len(view.found) for view in views)]
    view_of = np.repeat(np.arange(len(views)), np.diff(starts)).tolist()
    partners: dict[int, dict[int, bool]] = defaultdict(dict)
    for a, b in combinations([index for index, view in enumerate(views) if len(view.found)], 2):
        for row, other, is_alike in _pairs(views[a], cuts[a], views[b], cuts[b]):
            partners[starts[a] + row][starts[b] + other] = partners[starts[b] + other][starts[a] + row] = is_alike
    scores, taken, groups = found.scores.copy(), set[int](), []
    for row in np.argsort(-scores * np.where(is_cut, _TRUSTED, 1), kind="stable").tolist():
        if row in taken:
            continue
        taken.add(row)
        group = [row]
        for member in group:
            for other in sorted(partners[member].keys() - taken, key=lambda other: -scores[other]):
                taken.add(other)
                if partners[member][other]:
                    scores[row] = max(scores[row], scores[other])
                    if is_cut[row] and all(view_of[other] != view_of[each] for each in group):
                        group.append(other)
        pieces = [each for each in group if is_cut[each]]
        groups.append(pieces if len(pieces) > 1 else group)  # A weak whole detection only completes a lone piece.
    groups.sort(key=lambda group: -scores[group[0]])
    return joined(found, groups, scores[[group[0] for group in groups]])


def _is_cut(view: PartDetections, area: Box) -> Flags:
    box = np.array(view.box)
    is_inner = box != area
    gaps = (view.found.xyxy - box) * (1, 1, -1, -1)
    return np.asarray(((gaps < _EDGE * (box[2:] - box[:2]).max()) & is_inner).any(axis=1))


def _pairs(a: PartDetections, a_is_cut: Flags, b: PartDetections, b_is_cut: Flags) -> Iterator[tuple[int, int, bool]]:
    """Rows of two views that show one object, and whether they agree on its class and outline."""
    if min(a.box[2], b.box[2]) <= max(a.box[0], b.box[0]) or min(a.box[3], b.box[3]) <= max(a.box[1], b.box[1]):
        return
    a_seen, b_seen = _clipped(a.found.xyxy, b.box), _clipped(b.found.xyxy, a.box)
    a_rows, b_rows = np.flatnonzero(areas(a_seen)), np.flatnonzero(areas(b_seen))
    rows, others = np.nonzero(box_ious(a_seen[a_rows], b_seen[b_rows]))
    rows, others = a_rows[rows], b_rows[others]
    a_cut, b_cut = a_is_cut[rows], b_is_cut[others]
    # A piece is held against as much of the other detection as its view could see.
    first = np.where(b_cut[:, None], a_seen[rows], a.found.xyxy[rows])
    second = np.where(a_cut[:, None], b_seen[others], b.found.xyxy[others])
    shared = areas(np.hstack([np.maximum(first, second)[:, :2], np.minimum(first, second)[:, 2:]]))
    iou = shared / (areas(first) + areas(second) - shared)
    is_same_class = a.found.class_ids[rows] == b.found.class_ids[others]
    is_alike = is_same_class & (iou > _SAME_IOU)
    a_scores, b_scores = a.found.scores[rows], b.found.scores[others]
    is_trusted = np.where(a_cut, b_scores >= _TRUSTED * a_scores, a_scores >= _TRUSTED * b_scores)
    is_inside = shared > _INSIDE * np.where(a_cut, areas(first), areas(second))
    is_part = (a_cut != b_cut) & is_trusted & ((is_same_class & is_inside) | (iou > _MISREAD_IOU))
    for pair in np.flatnonzero(is_alike | is_part).tolist():
        row, other = int(rows[pair]), int(others[pair])
        if a.found.corners is None or b.found.corners is None or _overlap(a.found.corners[row], b.found.corners[other]):
            yield row, other, bool(is_alike[pair])


def _overlap(first: Floats, second: Floats) -> bool:
    """Ships that lie side by side on a slant have nearly the same upright box."""
    shared, _ = cv2.intersectConvexConvex(first, second)
    return bool(shared > 0.3 * min(cv2.contourArea(first), cv2.contourArea(second)))


def _clipped(xyxy: Floats, box: Box) -> Floats:
    return np.asarray(xyxy.clip(box[:2] * 2, box[2:] * 2), np.float32)


def concatenated(lists: Sequence[Detections]) -> Detections:
    full = [each for each in lists if len(each)] or lists
    if len(full) == 1:
        return full[0]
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
