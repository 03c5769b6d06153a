"""Finds the boxes, classes and extras among the raw outputs of an anchor-free head, whether joined or apart."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import grid_cells, softmax
from yoloscope.model.heads.base import Clues
from yoloscope.model.heads.feature_maps import Pyramid
from yoloscope.model.heads.table import Extras, Prototypes
from yoloscope.pictures import Floats

_BINS = (1, *range(4, 65))
_UNLIKE_SIDES = 1.5  # logits; trained heads are near 0.3


@dataclass(frozen=True, eq=False)
class Span:
    """Some channels of the map at one place among each stride's maps, with their values on the bundled picture."""

    place: int
    start: int
    values: Floats
    medians: Floats

    @property
    def width(self) -> int:
        return len(self.medians)

    def cut(self, width: int) -> tuple["Span", list["Span"]]:
        """The first channels, and the rest if there is any."""
        rest = Span(self.place, self.start + width, self.values[:, width:], self.medians[width:])
        return Span(self.place, self.start, self.values[:, :width], self.medians[:width]), [rest][: rest.width]

    def background_run(self) -> int:
        """How many channels from the first are what a class is in most cells: a logit far below zero, or near zero."""
        low = (self.medians < -3) | ((self.medians < 0.05) & (np.abs(self.values - 0.5).max(axis=0) < 0.52))
        return int(np.argmin(np.append(low, False)))


@dataclass(frozen=True, eq=False)
class Division:
    """One way to divide a cell's values."""

    boxes: Span
    classes: Span
    rest: Span | None
    extras: Extras

    @property
    def spans(self) -> list[Span]:
        return [self.boxes, self.classes, *filter(None, [self.rest])]


def divide(pyramid: Pyramid, clues: Clues) -> Division | None:
    """The division that the values bear out best. The metadata only says what to try, and what to prefer."""
    blocks = []
    for place, maps in enumerate(zip(*pyramid.levels, strict=True)):
        values = np.concatenate([part.by_cell(clues.sample(), clues.size) for part in maps])
        blocks.append(Span(place, 0, values, np.median(values, axis=0)))
    prototypes = None if pyramid.spare is None else Prototypes.find(clues)
    if pyramid.spare is not None and not prototypes:
        return None
    named, cells = len(clues.hints.labels or ()), grid_cells(clues.size, pyramid.strides)
    options = [
        (_unlikeness(boxes) - 0.5 * (classes.width == named), boxes, classes, rest)
        for boxes, classes, rest in _divisions(blocks, named)
    ]
    for doubt, boxes, classes, rest in sorted(options, key=lambda option: option[0]):
        stated = classes.width == named
        if _are_boxes(boxes, cells, doubt, stated=stated) and _are_classes(classes, stated=stated):
            extras = _extras(rest, boxes, prototypes, cells, clues)
            if extras:
                return Division(boxes, classes, rest, extras)
    return None


def _divisions(blocks: Sequence[Span], named: int) -> Iterator[tuple[Span, Span, Span | None]]:
    """Boxes begin an output. Classes follow them or begin another, and at most one part is left."""
    for block in blocks:
        others = [other for other in blocks if other is not block]
        for bins in (bins for bins in _BINS if 4 * bins <= block.width):
            boxes, joined = block.cut(4 * bins)
            for holder in joined or others:
                if holder.medians[0] > 0.5:
                    continue
                for count in {named, holder.background_run()} & set(range(1, holder.width + 1)):
                    classes, after = holder.cut(count)
                    # Some exporters add the sum of the scores, as a shortcut.
                    left = after + [o for o in others if o is not holder and not (o.width == 1 and _are_scores(o))]
                    if len(left) < 2:
                        yield boxes, classes, left[0] if left else None


def _unlikeness(boxes: Span) -> float:
    """Over all cells, the four sides of a box have much the same distribution."""
    return float(boxes.medians.reshape(4, -1).std(axis=0).mean())


def _are_boxes(boxes: Span, cells: Floats, doubt: float, *, stated: bool) -> bool:
    if evidence.are_fractions(boxes.values) and boxes.values.any():
        return False
    if any(evidence.follows(boxes.values[:, 0], cells[:, 0] * unit, least=0.8) for unit in (1, cells[:, 2])):
        return False  # a coordinate, not a distance
    if boxes.width == 4:  # distances in cells; an offset from a cell's corner is often negative, and pixels are more
        return bool(boxes.medians.max() < 32 and (stated or np.mean(boxes.values < 0) < 0.05))
    return bool(np.median(boxes.medians) > -3 and (stated or doubt < _UNLIKE_SIDES))


def _are_scores(span: Span) -> bool:
    return evidence.are_sparse_scores(span.values)


def _are_classes(classes: Span, *, stated: bool) -> bool:
    best = float(np.median(classes.values.max(axis=1)))
    return (
        best < (0.25 if stated else 0.05) if evidence.are_fractions(classes.values) else best < (-1 if stated else -3)
    )


def _extras(
    rest: Span | None, boxes: Span, prototypes: Prototypes | None, cells: Floats, clues: Clues
) -> Extras | None:
    """What the remaining channels are, or None if they are nothing known."""
    if rest is None or (rest.background_run() == rest.width and clues.hints.task != "obb"):
        return None if rest or prototypes else Extras()
    if prototypes:
        return Extras(prototypes) if rest.width == prototypes.count else None
    if rest.width == 1:
        return Extras(angle=True)
    stated = clues.hints.keypoint_shape
    if stated and math.prod(stated) != rest.width:
        return None
    depth = stated[1] if stated else _keypoint_depth(rest, boxes, cells)
    if not depth:
        return None
    extras = Extras(keypoint_shape=(rest.width // depth, depth))
    return replace(extras, logits=not evidence.are_fractions(extras.keypoints(rest.values)[..., 2:]))


def _keypoint_depth(rest: Span, boxes: Span, cells: Floats) -> int | None:
    """A keypoint moves with its box: with the offset of its centre, or with its cell if the graph has decoded it."""
    sides = boxes.values.reshape(len(cells), 4, -1)
    bins = np.arange(sides.shape[2], dtype=np.float32)
    sides = sides[..., 0] if len(bins) == 1 else np.einsum("nsb,b->ns", softmax(sides), bins)
    fits = {
        depth: max(
            float(evidence.keypoint_likeness(evidence.moves_with(rest.values, centres), depth).mean())
            for centres in (sides[:, 2:] - sides[:, :2], cells[:, :2] * cells[:, 2:])
        )
        for depth in (3, 2)
        if rest.width % depth == 0
    }
    return max((depth for depth in fits if fits[depth] > 0.1), key=lambda depth: fits[depth], default=None)
