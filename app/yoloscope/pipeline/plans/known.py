"""What is known of a view's objects: which parts a change calls for, and how their answers join the rest.

A part shows the model less of the scene than the whole view does. That hardly matters for an object that the model is
sure of. But the score of a weak one, and the choice between two classes, go by the surroundings.
"""

import math

import numpy as np

from yoloscope.option_parsers import Box
from yoloscope.pictures import Floats
from yoloscope.pipeline.plans.changes import NO_CHANGES
from yoloscope.pipeline.plans.mosaics import GRID
from yoloscope.pipeline.plans.parts import Parts, View, areas, shared_areas
from yoloscope.pipeline.plans.seams import Flags, concatenated
from yoloscope.results import Detections, box_ious

MARGIN = 8
"""What a part shows around its objects, in the network's pixels."""
WIDE_MARGIN = 64
"""The same where one or two objects move, and the model is unsure of one."""
MARGIN_SHARE = 0.2
"""A large object needs more: this share of its shorter side."""
_SECOND_MARGIN = 32
"""The same in a second look at an object that a part's edge has cut."""
_LEAST_SCORE = 0.25
"""Weaker objects neither widen a part nor ask for a second look. So the parts do not depend on `--conf`."""
_SURE_SCORE = 0.5
_MOST_UNSURE_SHARE = 1 / 3
_RIVAL_SCORE = 0.1
_RIVAL_IOU = 0.7
_MOST_SHARE = 0.65
"""Parts that cover more of a view would save nothing."""
_EDGE = 2
"""A box that ends within so many of the network's pixels from a part's edge is cut by it."""
_SAME_IOU = 0.5
_INSIDE = 0.8
_MOVED_IOU = 0.3
_UNCHANGED_SHARE = 0.3


class KnownObjects:
    """One view's objects, each as it was when its place was last inferred."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.found: Detections | None = None
        self.is_in_doubt = False
        """An object has come or gone although its place hardly changed. The model may have erred just that once."""

    def whole(self, changes: Floats = NO_CHANGES) -> Parts:
        everything = [(0, 0, *self.view.placement.network)]
        return Parts(self.view, everything, everything, changes)

    def parts_for(self, changes: Floats, margin: int = MARGIN) -> Parts | None:
        """Choose the parts that show these changes, and all of each object that they touch. None if none is in view."""
        view, known = self.view, self.found
        changes = view.clipped(changes)
        changes = changes[areas(changes) > 0]
        if not len(changes):
            return None
        wanted = changes
        if known is not None:
            is_touched = (known.scores >= _LEAST_SCORE) & _touches(known.xyxy, changes)
            moving = known[is_touched]
            unsure_count = np.count_nonzero(moving.scores < _SURE_SCORE)
            is_unsure = unsure_count > _MOST_UNSURE_SHARE * len(moving)
            if (is_unsure and unsure_count > 1) or _have_rivals(moving, known):
                return self.whole(changes)
            margin = WIDE_MARGIN if is_unsure else margin
            wanted = np.concatenate((changes, moving.xyxy))
        cores, windows = self._grouped(view.boxes_to_input(wanted), margin)
        parts = Parts(view, windows, cores, changes)
        is_worth_it = parts.pixel_count <= _MOST_SHARE * math.prod(view.placement.network)
        return parts if is_worth_it else self.whole(changes)

    def _grouped(self, xyxy: Floats, margin: int) -> tuple[list[Box], list[Box]]:
        """Group boxes of the input that overlap, or are cheaper in one window. Return the groups' cores and windows."""
        sides = xyxy[:, 2:] - xyxy[:, :2]
        margins = (margin + MARGIN_SHARE * sides.min(axis=1))[:, None]
        starts = np.maximum((xyxy[:, :2] - margins) // GRID * GRID, 0)
        ends = np.minimum(np.ceil((xyxy[:, 2:] + margins) / GRID) * GRID, self.view.placement.network)
        cores = np.hstack((np.floor(xyxy[:, :2]), np.ceil(xyxy[:, 2:]))).astype(int).tolist()
        waiting = list(zip(cores, np.hstack((starts, ends)).astype(int).tolist(), strict=True))
        groups: list[tuple[Box, Box]] = []
        while waiting:
            core, window = waiting.pop()
            for other_core, other_window in groups:
                if not _overlap(window, other_window):
                    continue
                joined = _around(window, other_window)
                if _overlap(core, other_core) or _area(joined) <= _area(window) + _area(other_window):
                    groups.remove((other_core, other_window))
                    waiting.append((_around(core, other_core), joined))
                    break
            else:
                groups.append((core, window))
        return [core for core, _ in groups], [window for _, window in groups]

    def update(self, parts: Parts, seen: Detections) -> Parts | None:
        """Take what the model saw in some parts. Where they showed too little, return what needs a second look."""
        known = self.found
        if parts.is_whole:
            self.is_in_doubt = known is not None and _raises_doubt(known, seen, parts.changes)
            self.found = seen
            return None
        if known is None:
            return self.whole()

        changed_shares, overlaps = _changed_shares(known.xyxy, parts.changes), box_ious(seen.xyxy, known.xyxy)
        is_touched = changed_shares > 0
        is_news = _touches(seen.xyxy, parts.changes) | (overlaps[:, is_touched] > _SAME_IOU).any(axis=1)
        is_uncut, was_shown = np.split(self._is_uncut(np.concatenate((seen.xyxy, known.xyxy)), parts), [len(seen)])
        is_found_again = (overlaps[is_news & is_uncut] > _SAME_IOU).any(axis=0)
        counts = known.scores >= _LEAST_SCORE
        has_faded = ~counts & (changed_shares > _UNCHANGED_SHARE)
        is_replaced = is_touched & (was_shown | is_found_again | has_faded)
        replaced, kept = known[is_replaced], known[~is_replaced]

        is_news &= ~_repeats(seen, kept)  # A part also shows still objects, or pieces of them.
        news = seen[is_news & is_uncut]
        if _have_rivals(news, news) or _have_rivals(news, replaced):
            return self.whole()
        self.is_in_doubt |= _raises_doubt(replaced, news, parts.changes)
        found = concatenated([kept, news])
        self.found = found[np.argsort(-found.scores, kind="stable")]

        cut = seen[is_news & ~is_uncut & (seen.scores >= _LEAST_SCORE)]
        unsettled = concatenated([cut, known[is_touched & ~is_replaced & counts]])
        if (unsettled.scores < _SURE_SCORE).any():
            return self.whole()
        return self.parts_for(unsettled.xyxy, _SECOND_MARGIN) if len(unsettled) else None

    def _is_uncut(self, xyxy: Floats, parts: Parts) -> Flags:
        """Tell which boxes lie inside their own part, clear of those of its edges that are not the view's."""
        boxes, placement = self.view.boxes_to_input(xyxy), self.view.placement
        windows = np.array(parts.windows)[parts.owners(boxes)]
        starts, ends = windows[:, :2], windows[:, 2:]
        starts_inside = (boxes[:, :2] >= starts + _EDGE) | (starts <= placement.offset)
        ends_inside = (boxes[:, 2:] <= ends - _EDGE) | (ends - placement.offset >= placement.scaled)
        return np.asarray((starts_inside & ends_inside).all(axis=1))


def _have_rivals(found: Detections, others: Detections) -> bool:
    """Whether one of the objects is also among the others, but as another class."""
    are_rivals = found.class_ids[:, None] != others.class_ids
    if not are_rivals.any():
        return False
    are_rivals &= (found.scores[:, None] >= _LEAST_SCORE) & (others.scores >= _RIVAL_SCORE)
    return bool((are_rivals & (box_ious(found.xyxy, others.xyxy) > _RIVAL_IOU)).any())


def _repeats(seen: Detections, kept: Detections) -> Flags:
    """Tell which of the objects seen are one that is kept, or a piece of it."""
    is_alike = seen.class_ids[:, None] == kept.class_ids
    is_alike &= kept.scores >= np.minimum(seen.scores, _LEAST_SCORE)[:, None]
    if not is_alike.any():
        return np.zeros(len(seen), np.bool_)
    is_piece = shared_areas(seen.xyxy, kept.xyxy) > _INSIDE * areas(seen.xyxy)[:, None]
    return np.asarray((is_alike & (is_piece | (box_ious(seen.xyxy, kept.xyxy) > _SAME_IOU))).any(axis=1))


def _raises_doubt(before: Detections, after: Detections, changes: Floats) -> bool:
    overlap = box_ious(before.xyxy, after.xyxy) > _MOVED_IOU
    gone = before.xyxy[(before.scores >= _LEAST_SCORE) & ~overlap.any(axis=1)]
    come = after.xyxy[(after.scores >= _LEAST_SCORE) & ~overlap.any(axis=0)]
    if not (len(gone) or len(come)):
        return False
    boxes = np.concatenate((gone, come))
    return bool((_changed_shares(boxes, changes) < _UNCHANGED_SHARE).any())


def _changed_shares(xyxy: Floats, changes: Floats) -> Floats:
    return np.asarray(shared_areas(xyxy, changes).sum(axis=1) / np.maximum(areas(xyxy), 1))


def _touches(xyxy: Floats, others: Floats) -> Flags:
    return np.asarray(shared_areas(xyxy, others).any(axis=1))


def _overlap(a: Box, b: Box) -> bool:
    return a[0] <= b[2] and b[0] <= a[2] and a[1] <= b[3] and b[1] <= a[3]


def _around(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def _area(box: Box) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])
