"""The array arithmetic that heads share."""

import functools
import math

import numpy as np

from yoloscope.pictures import Floats, Ints, Size

STRIDE_SETS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32), (8, 16), (4, 8, 16), (4, 8, 16, 32, 64))


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)  # unlike exp, it cannot overflow


def logit(score: float) -> float:
    return -math.inf if score <= 0 else math.inf if score >= 1 else math.log(score / (1 - score))


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def bounded_exp(logs: Floats) -> Floats:
    return np.exp(np.minimum(logs, 12))


def centres_to_xyxy(centres: Floats, sizes: Floats) -> Floats:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1, dtype=np.float32)


def highest(scores: Floats) -> float:
    return float(scores.max(initial=0))


def best_classes(scores: Floats, floor: float) -> tuple[Ints, Floats, Ints, float]:
    """For [N, classes] scores: the rows that reach the floor, their scores and classes, and the highest of all."""
    best = scores.max(axis=1)
    rows = np.flatnonzero(best >= floor)
    return rows, best[rows], scores[rows].argmax(axis=1), highest(best)


def grid_shape(size: Size, stride: int) -> Size:
    return math.ceil(size[0] / stride), math.ceil(size[1] / stride)


@functools.lru_cache(maxsize=256)  # placing outputs asks for the same few many thousand times
def cell_count(size: Size, strides: tuple[int, ...]) -> int:
    return sum(math.prod(grid_shape(size, stride)) for stride in strides)


@functools.lru_cache(maxsize=256)
def strides_for(cells: float, size: Size) -> tuple[int, ...] | None:
    """The strides whose grids have this many cells together."""
    return next((strides for strides in STRIDE_SETS if cell_count(size, strides) == cells), None)


def is_grid_count(rows: int, size: Size) -> bool:
    """Whether there is a row for each cell, or for each of a few anchors in each."""
    return any(strides_for(rows / anchors, size) for anchors in (3, 1, 2, 4))


@functools.lru_cache(maxsize=32)
def grid_cells(size: Size, strides: tuple[int, ...]) -> Floats:
    """Column, row and stride of every cell, level after level, as [N, 3]."""
    levels = []
    for stride in strides:
        rows, columns = np.indices(grid_shape(size, stride)[::-1]).reshape(2, -1)
        levels.append(np.stack([columns, rows, np.full_like(rows, stride)], axis=1))
    return np.concatenate(levels).astype(np.float32)
