"""Greedy assignment by overlap."""

import numpy as np

from yoloscope.pictures import Floats


def greedy_pairs(overlaps: Floats, least: float) -> dict[int, int]:
    """From rows to columns, best overlap first, using none twice."""
    rows, columns = np.nonzero(overlaps >= least)
    order = np.argsort(-overlaps[rows, columns], kind="stable")
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return pairs
