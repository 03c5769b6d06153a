"""YOLOv8, v9, 11 and 12: a row for each grid cell, with its box, class scores and extras."""

from dataclasses import dataclass, replace
from typing import Self

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import best_classes, centres_to_xyxy, grid_cells, logit, sigmoid, strides_for
from yoloscope.model.heads.base import Candidates, Clues, Head, Mismatch, Outputs
from yoloscope.model.heads.table import Extras, OutputTable, tables
from yoloscope.pictures import Floats, Size


@dataclass(frozen=True, kw_only=True)
class AnchorFreeHead(Head):
    name = "anchor-free"
    default_iou = 0.7

    class_count: int
    table: OutputTable
    extras: Extras
    corners: bool = False
    logits: bool = False
    """The class scores have not had their sigmoid."""

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        hints = clues.hints
        for table, row_count in tables(clues, min_width=5):
            if clues.shapes[table.index] in clues.shapes[table.index + 1 :]:
                continue  # YOLOv9 gives its auxiliary branch first, and its main one last.
            strides = strides_for(row_count, clues.size)
            extras = Extras.stated(clues)
            stated = bool(extras and hints.labels and 4 + len(hints.labels) + extras.width == table.width)
            if not strides and not (stated and not hints.suppressed):
                continue
            rows = table.rows(clues.sample())
            if not strides and table.width > 5 and evidence.are_ids(rows[:, 5]):
                raise Mismatch("its sixth column holds class ids")
            positions = None
            if strides:
                positions = _cell_centres(rows, strides, clues.size)
                # At a small input size one object fills the picture, and every cell gives the same centre.
                if not stated and not _follow(rows, positions):
                    raise Mismatch("its first two columns are not the centres of boxes")
                extras = extras or _extras_shown(rows, positions)
            assert extras
            return [cls._checked(table, extras, rows, positions, clues.size, stated=stated and bool(strides))]
        return []

    @classmethod
    def _checked(
        cls, table: OutputTable, extras: Extras, rows: Floats, positions: Floats | None, size: Size, *, stated: bool
    ) -> Self:
        boxes, (scores, columns) = rows[:, :4], extras.split(rows[:, 4:])
        logits = stated and evidence.are_background_logits(scores)
        if not (logits or evidence.are_sparse_scores(scores) or (stated and evidence.are_fractions(scores))):
            raise Mismatch(f"{table.width} columns are not 4 box values + class scores{extras.words}")
        head = cls(
            class_count=scores.shape[1],
            task=extras.task,
            normalised=evidence.are_normalised(boxes),
            table=table,
            extras=extras,
            corners=positions is not None and not extras.angle and evidence.are_corners(boxes),
            logits=logits,
        )
        xyxy = head._xyxy(boxes, size)
        centres, sizes = (xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2]
        if positions is not None and not evidence.lie_near(positions, centres, sizes, size):
            raise Mismatch("its first four columns are not boxes in pixels or in 0..1")
        if not extras.keypoint_shape:
            return head
        points = extras.keypoints(columns)
        normalised = evidence.are_normalised(points[..., :2])
        middles = points[..., :2].mean(axis=1) * (size if normalised else 1)
        if not evidence.lie_near(middles, centres, 2 * sizes, size):
            raise Mismatch(f"its last {extras.width} columns are not keypoints")
        unscored = not evidence.are_fractions(points[..., 2:])
        return replace(head, extras=replace(extras, normalised=normalised, logits=unscored))

    def _xyxy(self, boxes: Floats, size: Size) -> Floats:
        xyxy = boxes if self.corners else centres_to_xyxy(boxes[:, :2], boxes[:, 2:])
        return self.in_pixels(xyxy, size)

    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        table = self.table.rows(outputs)
        classes = table[:, 4 : 4 + self.class_count]
        kept, scores, class_ids, best = best_classes(classes, logit(floor) if self.logits else floor)
        if self.logits:
            scores, best = sigmoid(scores), float(sigmoid(classes.max()))
        rows = table[kept]
        found = Candidates(self._xyxy(rows[:, :4], size), scores, class_ids, best)
        return self.extras.attach(found, rows[:, 4 + self.class_count :], outputs, size)

    def roles(self) -> dict[int, str]:
        columns = f"4 box values + {self.class_count} class scores{self.extras.words}"
        return self.table.roles(columns) | self.extras.roles()

    def arithmetic(self, class_count: int) -> str:
        return (
            f"Its output has {self.table.width} channels = 4 + {self.class_count}{self.extras.words}; "
            f"{class_count} classes would need {4 + class_count + self.extras.width}."
        )


def _cell_centres(rows: Floats, strides: tuple[int, ...], size: Size) -> Floats:
    """In pixels, with the finest stride first unless the boxes follow only the other order."""
    orders = [(cells[:, :2] + 0.5) * cells[:, 2:] for cells in (grid_cells(size, strides[::step]) for step in (1, -1))]
    return next((centres for centres in orders if _follow(rows, centres)), orders[0])


def _follow(rows: Floats, positions: Floats) -> bool:
    return all(evidence.follows(rows[:, axis], positions[:, axis]) for axis in (0, 1))


def _extras_shown(rows: Floats, positions: Floats) -> Extras:
    """Keypoints move with their cell, and an angle is rarely near zero; class scores do neither."""
    width = rows.shape[1]
    for first in range(5, width - 1):
        if evidence.follows(rows[:, first], positions[:, 0]) and evidence.follows(rows[:, first + 1], positions[:, 1]):
            depth = 2 if first + 2 == width or evidence.follows(rows[:, first + 2], positions[:, 0]) else 3
            if (width - first) % depth == 0:
                return Extras(keypoint_shape=((width - first) // depth, depth))
    angle = width > 5 and not evidence.are_sparse_scores(rows[:, -1:])
    # Decoded YOLOX has these shapes too. Its only class stays in 0..1, as no angle does; of several, one is high
    # wherever the objectness is.
    classes = rows[rows[:, 4] > 0.3, 5 : width - angle]
    only_class = angle and width == 6 and evidence.are_fractions(rows[:, 5])
    if only_class or (classes.size and classes.max(axis=1).min() > 0.5):
        raise Mismatch("its fifth column is an objectness")
    return Extras(angle=angle)
