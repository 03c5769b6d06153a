"""Text on a rounded plate, and where to put it so that it stays legible."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from yoloscope.draw.canvas import Canvas, Points, Rect
from yoloscope.draw.look import INK, Color
from yoloscope.draw.text import Coverage, line_height, rasterise
from yoloscope.pictures import Pixels

_EDGE, _OBJECT, _TAKEN = 1, 2, 3
"""What a tag would cover, from the least harm to the most."""


class Arrow(NamedTuple):
    """Stands among a tag's words."""

    degrees: int
    """Clockwise from pointing right."""


@dataclass(frozen=True, eq=False)
class Tag:
    """A sprite, ready to blend."""

    premultiplied: Pixels
    transparency: Pixels
    width: int
    height: int


@lru_cache(maxsize=256)
def make_tag(words: tuple[str | Arrow, ...], size_px: int, plate: Color | None, ink: Color = INK) -> Tag:
    """Words side by side. Each is rasterised alone, so a changing score never costs a new name."""
    height = line_height(size_px)
    gap = np.zeros((height, round(size_px * 0.38)), np.uint8)
    drawn = (rasterise(word, size_px) if isinstance(word, str) else _arrow(word.degrees, size_px) for word in words)
    letters = np.concatenate([gap, *(part for word in drawn for part in (word, gap))], axis=1)
    width = letters.shape[1]
    shape = _plate(width, height) if plate else np.zeros_like(letters)
    behind = cv2.multiply(shape, cv2.bitwise_not(letters), scale=1 / 255)
    premultiplied = cv2.transform(cv2.merge([letters, behind]), np.array([ink, plate or INK]).T / 255)
    transparency = cv2.cvtColor(cv2.bitwise_not(cv2.add(letters, behind)), cv2.COLOR_GRAY2BGR)
    return Tag(np.asarray(premultiplied, np.uint8), np.asarray(transparency, np.uint8), width, height)


def joined(first: Tag, second: Tag, gap_px: int) -> Tag:
    """Two tags of one height that stay side by side."""
    gap = np.zeros((first.height, gap_px, 3), np.uint8)
    premultiplied = np.concatenate([first.premultiplied, gap, second.premultiplied], axis=1)
    transparency = np.concatenate([first.transparency, ~gap, second.transparency], axis=1)
    return Tag(premultiplied, transparency, first.width + gap_px + second.width, first.height)


def paste(canvas: Canvas, tag: Tag, left: int, top: int) -> None:
    """Blend a tag in, cut to the canvas."""
    rect = canvas.clip((left, top, left + tag.width, top + tag.height))
    if rect:
        part = np.s_[rect[1] - top : rect[3] - top, rect[0] - left : rect[2] - left]
        area = canvas.area(rect)
        cv2.multiply(area, tag.transparency[part], dst=area, scale=1 / 255)
        cv2.add(area, tag.premultiplied[part], dst=area)


class TagLayout:
    """Places tags inside the canvas and clear of each other, first come first served, and draws them last."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self._cell_px = max(2, canvas.text_px // 6)
        self._cost = np.zeros((canvas.height // self._cell_px + 1, canvas.width // self._cell_px + 1), np.uint8)
        self._placed: list[tuple[Tag, int, int]] = []

    def place(self, tag: Tag, corners: Iterable[tuple[float, float]], *, always: bool = False) -> bool:
        """Take the first top left corner that covers least. With none free the tag is left out, unless `always`."""
        best: tuple[int, int, int] | None = None
        for x, y in corners:
            left = max(0, min(round(x), self._canvas.width - tag.width))
            top = max(0, min(round(y), self._canvas.height - tag.height))
            cells = self._cells((left, top, left + tag.width, top + tag.height))
            cost = int(cells.max()) if np.count_nonzero(cells) else 0
            if best is None or cost < best[0]:
                best = cost, left, top
            if not cost:
                break
        if best is None or (best[0] == _TAKEN and not always):
            return False
        _, left, top = best
        self._cells((left, top, left + tag.width, top + tag.height))[:] = _TAKEN
        self._placed.append((tag, left, top))
        return True

    def keep_clear(self, rect: Rect, *, strictly: bool) -> None:
        """Keep later tags off this clipped rectangle: `strictly`, or where they have another place."""
        cells = self._cells(rect)
        np.maximum(cells, _TAKEN if strictly else _OBJECT, out=cells)

    def avoid(self, outline: Points) -> None:
        """Keep tags off a region's edge where they have another place. Call it before any is placed."""
        cells = np.floor(outline / self._cell_px).astype(np.int32)
        cv2.polylines(self._cost, [cells], len(outline) > 2, (_EDGE,))

    def draw(self) -> None:
        for tag, left, top in reversed(self._placed):
            paste(self._canvas, tag, left, top)

    def _cells(self, rect: Rect) -> np.ndarray:
        cell, half = self._cell_px, self._cell_px // 2
        left, top, right, bottom = rect
        return self._cost[
            (top + half) // cell : (bottom + half) // cell, (left + half) // cell : (right + half) // cell
        ]


def _arrow(degrees: int, size_px: int) -> Coverage:
    fine = 4
    width, height = round(size_px * 1.05), line_height(size_px)
    half = np.array([(0.5, 0), (0.02, 0.42), (0.02, 0.13), (-0.48, 0.13)])
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    shape = np.concatenate([half, half[:0:-1] * (1, -1)]) @ np.array([(cos, sin), (-sin, cos)])
    sheet = np.zeros((height * fine, width * fine), np.uint8)
    cv2.fillPoly(sheet, [np.rint((shape * size_px + (width / 2, height / 2)) * fine - 0.5).astype(np.int32)], (255,))
    return np.asarray(cv2.resize(sheet, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def _plate(width: int, height: int) -> Coverage:
    ends = _rounded_square(height)
    reach = min(height, width) // 2
    shape = np.full((height, width), 255, np.uint8)
    shape[:, :reach], shape[:, width - reach :] = ends[:, :reach], ends[:, height - reach :]
    return shape


@lru_cache(maxsize=16)
def _rounded_square(side: int) -> Coverage:
    radius = side * 0.2
    beyond = np.maximum(np.abs(np.arange(side) + 0.5 - side / 2) - (side / 2 - radius), 0)
    return (np.clip(radius + 0.5 - np.hypot(beyond, beyond[:, None]), 0, 1) * 255).astype(np.uint8)
