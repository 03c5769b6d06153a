"""YOLOv3 and v4, and v5 and v7 without their decoding: raw anchor boxes for each cell, as grids or as flat rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import (
    best_classes,
    bounded_exp,
    centres_to_xyxy,
    grid_cells,
    logit,
    sigmoid,
    softmax,
)
from yoloscope.model.heads.base import AnchorsMismatch, Candidates, Clues, Head, Mismatch, Outputs
from yoloscope.model.heads.feature_maps import FeatureMap, Pyramid, roles_of
from yoloscope.model.heads.table import Extras, Prototypes, check_keypoint_count, keypoints_shown
from yoloscope.model.identify.hints import Anchors, Pair
from yoloscope.pictures import Floats, Size

_MAX_ANCHORS_A_CELL = 12

Shares = dict[int, tuple[Pair, ...]]
"""By stride."""

_LARGEST = 1.5  # times the input's side: no training gives a larger anchor
_SMALLEST_PIXELS = 2


@dataclass(frozen=True)
class Grid:
    values: FeatureMap
    anchors: tuple[Pair, ...]
    """In the network's pixels."""
    xy_scale: float = 1.0
    coefficients: FeatureMap | None = None
    """Mask coefficients, where they are an output of their own."""


@dataclass(frozen=True, kw_only=True)
class GridHead(Head):
    name = "grid"
    conventions = replace(Head.conventions, fit="stretch")
    uses_anchors = True
    usual_unit: ClassVar[str] = "pixel"

    class_count: int
    grids: tuple[Grid, ...] = ()
    extras: Extras
    squared: bool = False
    exclusive: bool = False
    """The class logits go through a softmax."""
    activated: bool = False
    """The graph has already turned objectness and class logits into scores."""
    activated_box_values: int = 0
    """How many have had their sigmoid too: 2 after OpenVINO's RegionYolo, all 4 in YOLOv5's exports for NPUs."""

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        pyramid, anchors = Pyramid.find(clues), clues.hints.anchors
        if not pyramid or not (pyramid.uniform or (anchors and anchors.by_stride)):
            return []
        prototypes = None if pyramid.spare is None else Prototypes.find(clues)
        if (pyramid.spare is not None and not prototypes) or len(pyramid.levels[0]) > 1 + bool(prototypes):
            return []
        if anchors and clues.raw_logits:
            shares = anchors.by_stride or {pyramid.strides[0]: anchors.sizes}
            counts = [len(shares.get(stride, ())) for stride in pyramid.strides]
            channels = pyramid.levels[0][0].channels
            if all(counts) and channels % counts[0] == 0:
                head = cls(class_count=channels // counts[0] - 5, extras=Extras(), squared=anchors.squared)
                return head._with_anchors([(level[0], None) for level in pyramid.levels], counts, anchors, clues)
        levels = pyramid.arranged(clues).levels
        for place in reversed(range(len(levels[0]))):
            pairs = [(level[place], level[1 - place] if len(level) == 2 else None) for level in levels]
            counts = [cls._anchor_count(values, clues) for values, _ in pairs]
            if all(counts):
                return cls._readings(pairs, counts, prototypes, clues)
        raise Mismatch("its values are not raw boxes, each followed by an objectness")

    @classmethod
    def _readings(
        cls,
        pairs: Sequence[tuple[FeatureMap, FeatureMap | None]],
        counts: Sequence[int],
        prototypes: Prototypes | None,
        clues: Clues,
    ) -> list[Self]:
        boxes = [
            cls.by_anchor(values, clues.sample(), clues.size, count)
            for (values, _), count in zip(pairs, counts, strict=True)
        ]
        if len({values.shape[2] for values in boxes}) > 1:
            raise Mismatch("its strides have different numbers of values for a box")
        rows, apart = np.concatenate([values.reshape(-1, values.shape[2]) for values in boxes]), pairs[0][1]
        if prototypes and apart and apart.channels != counts[0] * prototypes.count:
            raise Mismatch(f"{apart.channels} channels are not {counts[0]} × {prototypes.count} mask coefficients")
        head = cls._coded(rows, Extras(prototypes) if prototypes else keypoints_shown(rows, clues), joined=not apart)
        anchors = clues.hints.anchors
        if not anchors and max(counts) == 1:
            raise Mismatch("each cell has one raw box, and nothing says what its size is relative to")
        if not anchors:
            raise AnchorsMismatch(f"its outputs are raw grids with {counts[0]} boxes a cell, which need their anchors")
        readings = head._with_anchors(pairs, counts, anchors, clues)
        check_keypoint_count(head.extras, head.class_count, clues)
        if head.activated_box_values == 4 or anchors.squared or head.extras.width:
            return [replace(reading, squared=True) for reading in readings]
        if anchors.xy_scales or len(pairs) == 1 or (head.exclusive and head.class_count > 1):
            return readings
        squared = [replace(reading, squared=True) for reading in readings]
        return squared + readings if pairs[0][0].anchor_count else readings + squared

    @classmethod
    def by_anchor(cls, values: FeatureMap, outputs: Outputs, size: Size, count: int) -> Floats:
        """As [anchors, cells, 4 box values + objectness + the rest]."""
        return values.by_anchor(outputs, size, count)

    @classmethod
    def may_have(cls, count: int, values: FeatureMap, clues: Clues) -> bool:
        """Whether the map can be divided among this many anchors."""
        return values.anchor_count in (None, count) and values.channels % count == 0 and values.channels >= 6 * count

    @classmethod
    def _anchor_count(cls, values: FeatureMap, clues: Clues) -> int:
        """The most boxes that a cell can be taken to hold, whatever an anchors file says; 0 for none."""
        columns = grid_cells(clues.size, (values.stride,))[:, 0]
        for count in range(_MAX_ANCHORS_A_CELL, 0, -1):
            if cls.may_have(count, values, clues):
                boxes = cls.by_anchor(values, clues.sample(), clues.size, count)
                decoded = len(columns) > 25 and evidence.follows(boxes[0, :, 0], columns, least=0.9)
                if not decoded and evidence.are_raw_anchor_boxes(boxes):
                    return count
        return 0

    @classmethod
    def _coded(cls, rows: Floats, extras: Extras, *, joined: bool) -> Self:
        """A head without its grids: which sigmoids the graph has applied, and how the classes are scored."""
        classes, columns = extras.split(rows[:, 5:]) if joined else (rows[:, 5:], rows[:, :0])
        activated, class_count = evidence.are_fractions(rows[:, 4]), classes.shape[1]
        if not class_count or (activated and not evidence.are_fractions(classes)):
            raise Mismatch(f"{rows.shape[1]} values are not a box + objectness + class scores{extras.words}")
        if extras.keypoint_shape:
            points = extras.keypoints(columns)
            if evidence.are_fractions(points[..., :2]) or extras.leading != (points.shape[2] == 2):
                raise Mismatch("its keypoints are coded neither as YOLOv5-face's nor as YOLOv7-pose's")
            extras = replace(extras, logits=not evidence.are_fractions(points[..., 2:]))
        # Logits that were trained for a softmax lie about zero. A sigmoid's add up to about one object's worth.
        total = float(np.median(sigmoid(classes).sum(axis=1)))
        exclusive = not activated and (total < 0.85 if class_count == 1 else total > max(1.5, 0.3 * class_count))
        done = next((count for count in (4, 2) if activated and evidence.are_fractions(rows[:, :count])), 0)
        return cls(
            class_count=class_count,
            task=extras.task,
            extras=extras,
            exclusive=exclusive,
            activated=activated,
            activated_box_values=done,
        )

    def _with_anchors(
        self,
        pairs: Sequence[tuple[FeatureMap, FeatureMap | None]],
        counts: Sequence[int],
        anchors: Anchors,
        clues: Clues,
    ) -> list[Self]:
        """One reading for each unit that the anchors may be in."""
        counted = {values.stride: count for (values, _), count in zip(pairs, counts, strict=True)}
        return [
            replace(
                self,
                grids=tuple(
                    Grid(values, sizes[values.stride], anchors.xy_scales.get(values.stride, 1.0), coefficients)
                    for values, coefficients in pairs
                ),
            )
            for sizes in anchors_in_pixels(anchors, counted, clues.size, self.usual_unit)
        ]

    def class_scores(self, values: Floats) -> Floats:
        return values if self.activated else softmax(values) if self.exclusive else sigmoid(values)

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        *parts, tops = zip(*(self._decode_grid(grid, outputs, size, floor) for grid in self.grids), strict=True)
        xyxy, scores, class_ids, columns = map(np.concatenate, parts)
        return self.extras.attach(Candidates(xyxy, scores, class_ids, max(tops)), columns, outputs, size)

    def _decode_grid(
        self, grid: Grid, outputs: Outputs, size: Size, floor: float
    ) -> tuple[Floats, Floats, np.ndarray, Floats, float]:
        """Boxes, scores, class ids and extras, and the highest score of all."""
        stride, count = grid.values.stride, len(grid.anchors)
        boxes = self.by_anchor(grid.values, outputs, size, count)
        least = min(floor if self.activated else logit(floor), float(boxes[..., 4].max()))
        anchor, cell = np.nonzero(boxes[..., 4] >= least)
        values = boxes[anchor, cell]
        if grid.coefficients:
            values = np.hstack([values, grid.coefficients.by_anchor(outputs, size, count)[anchor, cell]])
        classes, columns = self.extras.split(values[:, 5:])
        objectness = values[:, 4:5] if self.activated else sigmoid(values[:, 4:5])
        kept, scores, class_ids, top = best_classes(objectness * self.class_scores(classes), floor)
        values, columns = values[kept], columns[kept]
        corners, anchors = grid_cells(size, (stride,))[cell[kept], :2], np.array(grid.anchors, np.float32)[anchor[kept]]

        xy_scale, done = 2.0 if self.squared and grid.xy_scale == 1 else grid.xy_scale, self.activated_box_values
        fractions = np.hstack([values[:, :done], sigmoid(values[:, done:4])])
        centres = (fractions[:, :2] * xy_scale - (xy_scale - 1) / 2 + corners) * stride
        factors = (2 * fractions[:, 2:]) ** 2 if self.squared else bounded_exp(values[:, 2:4])
        if self.extras.keypoint_shape:
            points = self.extras.keypoints(columns)
            offsets = (
                points[..., :2] * anchors[:, None] if self.extras.leading else (points[..., :2] * 2 - 0.5) * stride
            )
            points[..., :2] = offsets + corners[:, None] * stride
            columns = points.reshape(columns.shape)
        return centres_to_xyxy(centres, factors * anchors), scores, class_ids, columns, top

    def roles(self) -> dict[int, str]:
        sizes = "squared" if self.squared else "exponential"
        found = [(grid.values, f"{self.cell_words(grid, self.class_count)}, {sizes} sizes") for grid in self.grids] + [
            (grid.coefficients, "mask coefficients") for grid in self.grids if grid.coefficients
        ]
        return roles_of(found) | self.extras.roles()

    def cell_words(self, grid: Grid, class_count: int) -> str:
        return f"{len(grid.anchors)} anchors × (5 + {class_count}{'' if grid.coefficients else self.extras.words})"

    def channels_for(self, class_count: int) -> int:
        grid = self.grids[0]
        return grid.values.channels + len(grid.anchors) * (class_count - self.class_count)

    def arithmetic(self, class_count: int) -> str:
        grid = self.grids[0]
        return (
            f"Its output has {grid.values.channels} channels = {self.cell_words(grid, self.class_count)}; "
            f"{class_count} classes would need {self.channels_for(class_count)}."
        )


def anchors_in_pixels(anchors: Anchors, counts: Mapping[int, int], size: Size, usual_unit: str) -> list[Shares]:
    """The anchors in each unit that they may be in, likeliest first. `counts` is each stride's boxes a cell."""
    sides = [side for pair in anchors.sizes for side in pair]

    def scaled(unit: str, *, backwards: bool = False) -> Shares:
        shares = _share_out(anchors, counts, by_size=unit != "cell", backwards=backwards)
        factors = {s: size if unit == "picture" else (s, s) if unit == "cell" else (1, 1) for s in shares}
        return {s: tuple((w * factors[s][0], h * factors[s][1]) for w, h in share) for s, share in shares.items()}

    def fits(shares: Shares) -> bool:
        return all(max(pair) <= _LARGEST * max(size) for share in shares.values() for pair in share)

    in_cells = next(filter(fits, (scaled("cell"), scaled("cell", backwards=True))), None)
    if max(sides) <= 1:
        return [scaled("cell"), scaled("picture")][:: 1 if anchors.unit == "cell" else -1]
    if anchors.unit:
        return [in_cells if in_cells and anchors.unit == "cell" else scaled(anchors.unit)]
    if not in_cells:
        return [scaled("pixel")]
    return [in_cells, scaled("pixel")][:: 1 if usual_unit == "cell" or min(sides) < _SMALLEST_PIXELS else -1]


def _share_out(anchors: Anchors, counts: Mapping[int, int], *, by_size: bool, backwards: bool) -> Shares:
    """Where the file doesn't say, runs of anchors go to the strides in turn, or smaller runs to finer strides."""
    sizes, each = anchors.sizes, next(iter(counts.values()))
    if anchors.by_stride and all(stride in anchors.by_stride for stride in counts):
        runs = [anchors.by_stride[stride] for stride in counts]
    elif len(sizes) == each and max(map(max, sizes)) <= 1:
        runs = [sizes] * len(counts)  # fractions of the picture suit every stride
    else:
        runs = [sizes[start : start + each] for start in range(0, len(sizes), each)][:: -1 if backwards else 1]
        if by_size:
            runs.sort(key=lambda run: sum(width * height for width, height in run))
    if list(map(len, runs)) != list(counts.values()):
        needed = " + ".join(map(str, counts.values()))
        raise AnchorsMismatch(f"its grids have {needed} boxes a cell, but {len(sizes)} anchors were given")
    return dict(zip(counts, runs, strict=True))
