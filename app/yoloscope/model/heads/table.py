"""Outputs that are a table with a row for each candidate, and the columns that may follow its scores."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from yoloscope.model.heads.base import Candidates, Clues, Outputs
from yoloscope.results import Floats, Size, Task


@dataclass(frozen=True)
class Table:
    """An output of two real dimensions, in either orientation."""

    index: int
    width: int
    transposed: bool = False
    """It is stored as [columns, rows]."""

    def rows(self, outputs: Outputs) -> Floats:
        values = outputs[self.index]
        return values.reshape(self.width, -1).T if self.transposed else values.reshape(-1, self.width)


def tables(clues: Clues, min_width: int) -> Iterator[tuple[Table, int]]:
    """Each output that is a table, with its number of rows. The orientation with more rows comes first."""
    for index, shape in enumerate(clues.shapes):
        if len(shape) == 2 or (len(shape) > 2 and math.prod(shape[:-2]) in (1, -1)):
            first, second = shape[-2:]
            both = [(Table(index, second), first), (Table(index, first, transposed=True), second)]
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
        for index, shape in enumerate(clues.shapes):
            for divisor in (4, 2, 8, 1) if len(shape) == 4 else ():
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

    @classmethod
    def stated(cls, clues: Clues) -> "Extras | None":
        """The extras of the task that the hints name, or None if they don't say enough."""
        task, keypoint_shape = clues.hints.task, clues.hints.keypoint_shape
        if keypoint_shape and task in (None, "pose"):
            return cls(keypoint_shape=keypoint_shape)
        if task in (None, "segment") and (prototypes := Prototypes.find(clues)):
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
            if self.normalised:
                keypoints[..., :2] *= size
            return replace(found, keypoints=keypoints, keypoints_scored=self.keypoint_shape[1] == 3)
        return replace(found, angles=columns[:, 0]) if self.angle else found
