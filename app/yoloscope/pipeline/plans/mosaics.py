"""Packs the parts of one or more frames into one input of the network, and takes its answer apart again."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from yoloscope.masks import Mask
from yoloscope.model.letterbox import fitted_pixels, round_up
from yoloscope.pictures import Floats, Pixels, Size
from yoloscope.pipeline.plans.parts import Parts, View, areas, cut_out
from yoloscope.results import Detections, Frame

GRID = 8
"""Parts are cut and laid on this grid of the network's pixels, so that its finer cells stay where they were."""
_SMALL_SIZES = ((128, 128), (256, 192), (384, 288), (512, 320))
_MOST_SMALL_SHARE = 0.7

Corner = tuple[int, int]


def small_sizes(full: Size, stride: int) -> list[Size]:
    """Give the inputs that save enough against the `full` one to be worth compiling, smallest first."""
    sizes = [(round_up(width, stride), round_up(height, stride)) for width, height in _SMALL_SIZES]
    return [size for size in sizes if math.prod(size) <= _MOST_SMALL_SHARE * math.prod(full)]


class _Piece(NamedTuple):
    """A window's size, and the edges of the input on which it lies.

    It must lie on the same edges of the mosaic. Only there does the model take half an object for one that is cut off.
    """

    width: int
    height: int
    at_left: bool
    at_top: bool
    at_right: bool
    at_bottom: bool


def _pieces_of(parts: Parts) -> list[_Piece]:
    placement = parts.view.placement
    (x, y), (width, height) = placement.offset, placement.network
    end_x, end_y = x + placement.scaled[0], y + placement.scaled[1]  # Padding between them does as well as an edge.
    return [
        _Piece(
            right - left,
            bottom - top,
            left == x == 0,
            top == y == 0,
            right == end_x == width,
            bottom == end_y == height,
        )
        for left, top, right, bottom in parts.windows
    ]


def _packed(pieces: Sequence[_Piece], size: Size) -> list[Corner] | None:
    """Find each piece a top left corner in an input of this size, on a skyline. None if they do not fit."""
    if sum(piece.width * piece.height for piece in pieces) > math.prod(size):
        return None

    def rank(index: int) -> tuple[int, ...]:
        piece = pieces[index]
        return not piece.at_top, piece.at_bottom, not (piece.at_left or piece.at_right), -piece.height, -piece.width

    skyline, corners = [0] * math.ceil(size[0] / GRID), [(0, 0)] * len(pieces)
    steps = {0}  # The lowest place begins where another piece does, or ends.
    for index in sorted(range(len(pieces)), key=rank):
        piece = pieces[index]
        span, last = math.ceil(piece.width / GRID), (size[0] - piece.width) // GRID
        columns = [0] if piece.at_left else [last] if piece.at_right else steps
        places = [(max(skyline[column : column + span]), column) for column in columns if 0 <= column <= last]
        top, column = min(places, default=(size[1], 0))
        if top + piece.height > size[1] or (piece.at_top and top > 0):
            return None
        if piece.at_bottom and not piece.at_top:
            top = size[1] - piece.height
        skyline[column : column + span] = [top + round_up(piece.height, GRID)] * span
        steps |= {column, column + span}
        corners[index] = column * GRID, top
    return corners


class Cutout:
    """A frame's parts in one view. They may go into several mosaics, and the view is scaled only once."""

    def __init__(self, frame: Frame, parts: Parts) -> None:
        self.parts, self.pieces = parts, _pieces_of(parts)
        self._frame = frame
        self._fitted: Pixels | None = None

    def fitted(self, pad: int) -> Pixels:
        """Give the input that the whole view would be."""
        if self._fitted is None:
            view = self.parts.view
            self._fitted = fitted_pixels(cut_out(self._frame, view.box).picture, view.placement, pad)
        return self._fitted


class Mosaic:
    """One input, and where the parts lie in it."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self._members: list[tuple[Cutout, list[int]]] = []
        """Each with the indices of those of its windows that lie here."""
        self._pieces: list[_Piece] = []
        self._corners: list[Corner] = []

    def add(self, cutout: Cutout, indices: Sequence[int]) -> list[int]:
        """Make room for as many of these windows of a cutout as fit, and return those."""
        pieces, taken = cutout.pieces, list(indices)
        if not self._take([pieces[index] for index in indices]):
            taken = []
            for index in sorted(indices, key=lambda index: -pieces[index].width * pieces[index].height):
                if self._take([pieces[index]]):
                    taken.append(index)
        if taken:
            self._members.append((cutout, taken))
        return taken

    def _take(self, pieces: list[_Piece]) -> bool:
        corners = _packed(self._pieces + pieces, self.size)
        if corners is not None:
            self._pieces, self._corners = self._pieces + pieces, corners
        return corners is not None

    def fits(self, size: Size) -> bool:
        return _packed(self._pieces, size) is not None

    def shrink_to(self, size: Size) -> None:
        """Move the parts into a smaller input, which they must fit."""
        corners = _packed(self._pieces, size)
        assert corners is not None
        self.size, self._corners = size, corners

    def pixels(self, pad: int) -> Pixels:
        if self._members[0][0].parts.is_whole:
            return self._members[0][0].fitted(pad)
        mosaic, corners = np.full((self.size[1], self.size[0], 3), pad, np.uint8), iter(self._corners)
        for cutout, indices in self._members:
            fitted = cutout.fitted(pad)
            for index, (x, y) in zip(indices, corners, strict=False):
                left, top, right, bottom = cutout.parts.windows[index]
                mosaic[y : y + bottom - top, x : x + right - left] = fitted[top:bottom, left:right]
        return mosaic

    def split(self, found: Detections) -> list[Detections]:
        """Give each member its objects, in its frame's pixels. One that two of its windows show comes only once."""
        indices = np.array([index for _, own in self._members for index in own])
        windows = np.array([each.parts.windows[index] for each, own in self._members for index in own], np.float32)
        corners = np.array(self._corners, np.float32)
        centres = (found.xyxy[:, None, :2] + found.xyxy[:, None, 2:]) / 2
        ends = corners + windows[:, 2:] - windows[:, :2]
        holds = np.asarray(((centres >= corners) & (centres <= ends)).all(axis=2))
        holders = holds.argmax(axis=1)
        shifts = (windows[:, :2] - corners)[holders]
        in_input, is_held = found.xyxy + shifts[:, [0, 1, 0, 1]], holds.any(axis=1)
        each, first = [], 0
        for cutout, own in self._members:
            rows = np.flatnonzero(is_held & (holders >= first) & (holders < first + len(own)))
            rows = rows[indices[holders[rows]] == cutout.parts.owners(in_input[rows])]
            each.append(_in_source(found[rows], shifts[rows], windows[holders[rows]], cutout.parts.view))
            first += len(own)
        return each


def _in_source(found: Detections, shifts: Floats, windows: Floats, view: View) -> Detections:
    """Move each object from the mosaic to the view's input by its shift, and from there to the picture."""
    origins, scale = view.to_source(shifts)[:, None], view.scale
    xyxy = (found.xyxy.reshape(-1, 2, 2) * scale + origins).reshape(-1, 4)
    limits = view.boxes_to_source(windows)
    inside = xyxy.clip(np.tile(limits[:, :2], 2), np.tile(limits[:, 2:], 2))
    corners = keypoints = masks = None
    if found.corners is not None:
        corners = found.corners * scale + origins
    if found.keypoints is not None:
        keypoints = found.keypoints.copy()
        keypoints[..., :2] = keypoints[..., :2] * scale + origins
    if found.masks is not None:
        places = zip(found.masks, origins[:, 0].tolist(), inside.tolist(), strict=True)
        masks = tuple(_mask_in_source(mask, origin, view, box) for mask, origin, box in places)
    moved = replace(found, xyxy=inside if corners is None else xyxy, masks=masks, keypoints=keypoints, corners=corners)
    is_visible = areas(inside) > 0  # A box may lie wholly in the padding.
    return moved if is_visible.all() else moved[is_visible]


def _mask_in_source(mask: Mask, origin: list[float], view: View, box: list[float]) -> Mask:
    per_x, per_y = view.placement.source_per_pixel
    corner = mask.origin[0] * per_x + origin[0], mask.origin[1] * per_y + origin[1]
    return Mask(mask.logits, corner, (mask.cell[0] * per_x, mask.cell[1] * per_y), (box[0], box[1], box[2], box[3]))
