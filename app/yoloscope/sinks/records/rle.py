"""COCO's run-length encoding, at a cost that follows the object's box. pycocotools wants the whole picture."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.results import Mask, Size


def clipped_patch(mask: Mask, size: Size) -> tuple[int, int, NDArray[np.bool_]]:
    left, top, inside = mask.patch()
    inside = inside[max(0, -top) : max(0, size[1] - top), max(0, -left) : max(0, size[0] - left)]
    return max(0, left), max(0, top), inside


def encode_mask(mask: Mask, size: Size) -> dict[str, Any]:
    width, height = size
    return {"size": [height, width], "counts": _as_text(_run_lengths(*clipped_patch(mask, size), size))}


def _run_lengths(left: int, top: int, inside: NDArray[np.bool_], size: Size) -> NDArray[np.int64]:
    """Alternating runs of outside and inside, down each column of the picture in turn."""
    width, height = size
    if not inside.size:
        return np.array([width * height])
    columns = cv2.copyMakeBorder(cv2.transpose(inside.view(np.uint8)), 0, 0, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
    flat = columns.ravel()
    column, row = np.divmod(np.flatnonzero(flat[1:] != flat[:-1]), columns.shape[1])
    edges = (left + column) * height + top + row
    if inside.shape[0] == height:
        # A run that reaches the bottom goes straight on at the top of the next column.
        edges, times = np.unique(edges, return_counts=True)
        edges = edges[times == 1]
    runs = np.diff(edges, prepend=0, append=width * height)
    return runs if runs[-1] else runs[:-1]


def _as_text(runs: NDArray[np.int64]) -> str:
    """From the fourth on, a run is stored as its difference from the one two before, in signed groups of 5 bits."""
    values = runs.copy()
    values[3:] -= runs[1:-2]
    magnitudes = np.where(values < 0, ~values, values)
    shifts = np.arange(0, int(magnitudes.max()).bit_length() + 1, 5)
    continues = (magnitudes[:, None] >> (shifts + 4)) > 0
    characters = ((values[:, None] >> shifts) & 31) + continues * 32 + 48
    used = np.ones_like(continues)
    used[:, 1:] = continues[:, :-1]
    return characters[used].astype(np.uint8).tobytes().decode("ascii")
