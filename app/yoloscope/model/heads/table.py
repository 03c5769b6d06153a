"""Outputs that are a table with a row for each candidate, and the columns that may follow its scores."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from yoloscope.model.heads import evidence
from yoloscope.model.heads.arithmetic import sigmoid
from yoloscope.model.heads.base import Candidates, Clues, KeypointsUnstated, Outputs
from yoloscope.model.heads.feature_maps import Pyramid
from yoloscope.pictures import Floats, Size
from yoloscope.results import Task


@dataclass(frozen=True)
class OutputTable:
    """An output of two real dimensions, in either orientation."""

    index: int
    width: int
    transposed: bool = False
    """It is stored as [columns, rows]."""
    continued: tuple[int, ...] = ()
    """The outputs that hold its further rows, where each stride has one."""

    @property
    def indices(self) -> tuple[int, ...]:
        return self.index, *self.continued

    def rows(self, outputs: Outputs) -> Floats:
        arrays = [outputs[index] for index in self.indices]
        parts = [a.reshape(self.width, -1).T if self.transposed else a.reshape(-1, self.width) for a in arrays]
        return np.concatenate(parts) if self.continued else parts[0]

    def roles(self, words: str) -> dict[int, str]:
        return dict.fromkeys(self.indices, words)


def _split_by_stride(clues: Clues) -> OutputTable | None:
    pyramid = Pyramid.find(clues)
    if not pyramid or not pyramid.uniform or len(pyramid.levels[0]) > 1:
        return None
    first, *others = (level[0] for level in pyramid.levels)
    if not others or others[0].index == first.index:
        return None
    transposed = first.inner == 1
    width = first.outer if transposed else clues.shapes[first.index][-1]
    return OutputTable(first.index, width, transposed, tuple(other.index for other in others))


def tables(clues: Clues, min_width: int) -> Iterator[tuple[OutputTable, int]]:
    """Each table among the outputs, with its number of rows. The orientation with more rows comes first."""
    split = _split_by_stride(clues)
    if split:
        if split.width >= min_width:
            yield split, sum(math.prod(clues.shapes[index]) for index in split.indices) // split.width
        return
    for index, shape in enumerate(clues.shapes):
        if len(shape) == 2 or (len(shape) > 2 and math.prod(shape[:-2]) in (1, -1)):
            first, second = shape[-2:]
            both = [(OutputTable(index, second), first), (OutputTable(index, first, transposed=True), second)]
            yield from (
                (table, rows) for table, rows in both[:: 1 if first >= second else -1] if table.width >= min_width
            )


@dataclass(frozen=True)
class Prototypes:
    """The output that holds a segmenter's mask prototypes."""

    index: int
    count: int
    channels_last: bool

    @classmethod
    def find(cls, clues: Clues) -> "Prototypes | None":
        width, height = clues.size
        pyramid = Pyramid.find(clues)
        for index, shape in enumerate(clues.shapes):
            taken = pyramid and pyramid.uniform and index != pyramid.spare
            for divisor in (4, 2, 8, 1) if len(shape) == 4 and not taken else ():
                if shape[2:] == (height // divisor, width // divisor) and 1 < shape[1] <= 64:
                    return cls(index, shape[1], channels_last=False)
                if shape[1:3] == (height // divisor, width // divisor) and 1 < shape[3] <= 64:
                    return cls(index, shape[3], channels_last=True)
        return None

    def read(self, outputs: Outputs) -> Floats:
        values = outputs[self.index][0].copy()
        return values.transpose(2, 0, 1) if self.channels_last else values


@dataclass(frozen=True)
class Extras:
    """The columns after the scores: mask coefficients, keypoints, an angle or nothing."""

    prototypes: Prototypes | None = None
    keypoint_shape: tuple[int, int] | None = None
    normalised: bool = False
    angle: bool = False
    leading: bool = False
    """They come before the class scores, as YOLOv5-face's landmarks do."""
    logits: bool = False
    """The keypoints' scores have not had their sigmoid."""

    @classmethod
    def stated(cls, clues: Clues) -> "Extras | None":
        """The extras of the task that the hints name, or None if they don't say enough."""
        task, keypoint_shape = clues.hints.task, clues.hints.keypoint_shape
        if keypoint_shape and task in (None, "pose"):
            return cls(keypoint_shape=keypoint_shape)
        prototypes = Prototypes.find(clues) if task in (None, "segment") else None
        if prototypes:
            return cls(prototypes)
        return cls() if task == "detect" else cls(angle=True) if task == "obb" else None

    @property
    def task(self) -> Task:
        return "segment" if self.prototypes else "pose" if self.keypoint_shape else "obb" if self.angle else "detect"

    @property
    def width(self) -> int:
        if self.prototypes:
            return self.prototypes.count
        return math.prod(self.keypoint_shape) if self.keypoint_shape else int(self.angle)

    @property
    def words(self) -> str:
        if self.prototypes:
            return f" + {self.width} mask coefficients"
        if self.keypoint_shape:
            return " + {} keypoints × {}".format(*self.keypoint_shape)
        return " + 1 angle" if self.angle else ""

    def roles(self) -> dict[int, str]:
        return {self.prototypes.index: f"{self.width} mask prototypes"} if self.prototypes else {}

    def split(self, columns: Floats) -> tuple[Floats, Floats]:
        """The class columns and the extra ones."""
        if self.leading:
            return columns[:, self.width :], columns[:, : self.width]
        count = max(columns.shape[1] - self.width, 0)
        return columns[:, :count], columns[:, count:]

    def keypoints(self, columns: Floats) -> Floats:
        """The keypoint columns as [N, K, 2 or 3]."""
        assert self.keypoint_shape
        return columns.reshape(len(columns), *self.keypoint_shape)

    def attach(self, found: Candidates, columns: Floats, outputs: Outputs, size: Size) -> Candidates:
        """Add the candidates' extra columns to them."""
        if self.prototypes:
            prototypes = self.prototypes.read(outputs) if len(columns) else np.zeros((self.width, 1, 1), np.float32)
            return replace(found, coefficients=columns, prototypes=prototypes)
        if self.keypoint_shape:
            keypoints = np.ones((len(columns), self.keypoint_shape[0], 3), np.float32)
            keypoints[..., : self.keypoint_shape[1]] = self.keypoints(columns)
            if self.logits:
                keypoints[..., 2] = sigmoid(keypoints[..., 2])
            if self.normalised:
                keypoints[..., :2] *= size
            return replace(found, keypoints=keypoints, keypoints_scored=self.keypoint_shape[1] == 3)
        return replace(found, angles=columns[:, 0]) if self.angle else found


def keypoints_shown(rows: Floats, clues: Clues) -> Extras:
    """The keypoints before or after the class scores of rows with an objectness. They move with their box."""
    moves, width = evidence.moves_with(rows[:, 5:], rows[:, :2]), rows.shape[1] - 5
    stated = clues.hints.keypoint_shape
    shapes = [stated] if stated else [(count, depth) for depth in (2, 3) for count in range(2, width)]
    merits, chance = {Extras(): 0.0}, 0.03 if stated else 0.1
    for count, depth in (shape for shape in shapes if math.prod(shape) < width):
        for leading in (False, True):
            own = moves[:, : count * depth] if leading else moves[:, -count * depth :]
            likeness = evidence.keypoint_likeness(own, depth)
            if likeness.mean() > 2 * chance:
                merits[Extras(keypoint_shape=(count, depth), leading=leading)] = float((likeness - chance).sum())
    seen = max(merits, key=lambda extras: merits[extras])
    if stated or not seen.keypoint_shape:
        return seen
    # A list of class names may leave room for more keypoints than were seen to move.
    count, depth = seen.keypoint_shape
    for more in range(count, width // depth + 1):
        longer = replace(seen, keypoint_shape=(more, depth))
        if longer in merits and width - longer.width in clues.label_counts:
            return longer
    return seen


def check_keypoint_count(extras: Extras, class_count: int, clues: Clues) -> None:
    """Raise KeypointsUnstated where some of the classes could be keypoints.

    A keypoint that was never trained does not move with its box, so `keypoints_shown` takes it for class scores.
    """
    is_stated = clues.hints.keypoint_shape is not None or class_count in clues.label_counts
    if extras.keypoint_shape and class_count > 1 and not is_stated:
        raise KeypointsUnstated(extras.keypoint_shape, extras.width + class_count)
