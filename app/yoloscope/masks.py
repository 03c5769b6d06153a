"""An object's mask, and COCO's run-length encoding of it."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.pictures import Floats, Size


@dataclass(frozen=True, eq=False)
class Mask:
    """One object's mask, kept as the few prototype cells around its box until someone needs pixels."""

    logits: Floats
    """Positive inside the object."""
    origin: tuple[float, float]
    """Where the top left corner of `logits` lies in the source picture."""
    cell: tuple[float, float]
    """The width and height of one cell, in source pixels."""
    box: tuple[float, float, float, float]
    """The mask is empty outside this xyxy."""

    def sample(self, origin: tuple[float, float], step: tuple[float, float], size: Size) -> Floats:
        """Logits on a grid of `size` pixels, each `step` source pixels large, whose top left corner is `origin`.

        The caller keeps the grid inside `box`.
        """
        scale_x, scale_y = step[0] / self.cell[0], step[1] / self.cell[1]
        shift_x = (origin[0] - self.origin[0]) / self.cell[0] + scale_x / 2 - 0.5
        shift_y = (origin[1] - self.origin[1]) / self.cell[1] + scale_y / 2 - 0.5
        to_cells = np.array([[scale_x, 0, shift_x], [0, scale_y, shift_y]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        sampled = cv2.warpAffine(self.logits, to_cells, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(sampled, np.float32)

    def patch(self) -> tuple[int, int, NDArray[np.bool_]]:
        """The source pixels whose indices lie in the box, as left, top and a boolean array."""
        # As other tools crop. Going by pixel centres instead costs 0.2 of COCO's mask mAP.
        left, top, right, bottom = (math.ceil(edge - 1e-3) for edge in self.box)
        if right <= left or bottom <= top:
            return left, top, np.zeros((0, 0), np.bool_)
        return left, top, self.sample((left, top), (1, 1), (right - left, bottom - top)) > 0

    def full(self, size: Size) -> NDArray[np.bool_]:
        """The mask over a whole picture of `size` (width, height)."""
        whole = np.zeros((size[1], size[0]), np.bool_)
        left, top, inside = self.patch()
        whole[top : top + inside.shape[0], left : left + inside.shape[1]] = inside
        return whole


def clipped_patch(mask: Mask, size: Size) -> tuple[int, int, NDArray[np.bool_]]:
    """`Mask.patch` without what lies outside a picture of this size."""
    left, top, inside = mask.patch()
    inside = inside[max(0, -top) : max(0, size[1] - top), max(0, -left) : max(0, size[0] - left)]
    return max(0, left), max(0, top), inside


def encode_mask(mask: Mask, size: Size) -> dict[str, Any]:
    """COCO's run-length encoding, at a cost that follows the object's box. pycocotools wants the whole picture."""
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
