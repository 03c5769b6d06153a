"""Text on a rounded plate, and where to put it so that it stays legible."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from yoloscope.draw.canvas import Canvas, Rect
from yoloscope.draw.palette import INK, Color
from yoloscope.draw.text import Coverage, line_height, rasterise
from yoloscope.results import Pixels


@dataclass(frozen=True, eq=False)
class Tag:
    """A sprite, ready to blend."""

    premultiplied: Pixels
    transparency: Pixels
    width: int
    height: int


@lru_cache(maxsize=256)
def make_tag(words: tuple[str, ...], size_px: int, plate: Color | None, ink: Color = INK, opacity: float = 1) -> Tag:
    """Words side by side. Each is rasterised alone, so a changing score never costs a new name."""
    height = line_height(size_px)
    gap = np.zeros((height, round(size_px * 0.38)), np.uint8)
    letters = np.concatenate([gap, *(part for word in words for part in (rasterise(word, size_px), gap))], axis=1)
    width = letters.shape[1]
    shape = _plate(width, height) if plate else np.zeros_like(letters)
    behind = cv2.multiply(shape, cv2.bitwise_not(letters), scale=opacity / 255)
    premultiplied = cv2.transform(cv2.merge([letters, behind]), np.array([ink, plate or INK]).T / 255)
    transparency = cv2.cvtColor(cv2.bitwise_not(cv2.add(letters, behind)), cv2.COLOR_GRAY2BGR)
    return Tag(np.asarray(premultiplied, np.uint8), np.asarray(transparency, np.uint8), width, height)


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
        self._cell_px = max(2, canvas.text_px // 4)
        self._taken = np.zeros((canvas.height // self._cell_px + 1, canvas.width // self._cell_px + 1), np.bool_)
        self._placed: list[tuple[Tag, int, int]] = []

    def place(self, tag: Tag, corners: Iterable[tuple[float, float]], *, always: bool = False) -> None:
        """Take the first free top left corner. With none free the tag is left out, unless it is wanted `always`."""
        spots = []
        for x, y in corners:
            left = max(0, min(round(x), self._canvas.width - tag.width))
            top = max(0, min(round(y), self._canvas.height - tag.height))
            cells = self._cells((left, top, left + tag.width, top + tag.height))
            spots.append((left, top, cells))
            if not np.count_nonzero(cells):
                break
        else:
            if not always:
                return
            left, top, cells = spots[0]
        cells[:] = True
        self._placed.append((tag, left, top))

    def keep_clear(self, rect: Rect) -> None:
        """Let no later tag cover this clipped rectangle."""
        self._cells(rect)[:] = True

    def draw(self) -> None:
        for tag, left, top in reversed(self._placed):
            paste(self._canvas, tag, left, top)

    def _cells(self, rect: Rect) -> np.ndarray:
        cell, half = self._cell_px, self._cell_px // 2
        left, top, right, bottom = rect
        return self._taken[
            (top + half) // cell : (bottom + half) // cell, (left + half) // cell : (right + half) // cell
        ]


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
