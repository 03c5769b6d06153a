"""Brings a stored picture to its source's coordinates: upright, and at the source's first size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from yoloscope.pictures import ArrayPicture, Picture, Pixels, Size


class Orientation(NamedTuple):
    """One of the eight ways to store a picture, as the steps to the upright one, in this order."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_exif(cls, tag: object) -> Self:
        return cls(tag in (5, 6, 7, 8), tag in (2, 3, 6, 7), tag in (3, 4, 7, 8))

    @classmethod
    def from_display_matrix(cls, matrix: Sequence[int]) -> Self:
        """A video's 3x3 matrix shows the stored (x, y) at (a·x + c·y, b·x + d·y)."""
        a, b, _, c, d = matrix[:5]
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def turned(self, size: Size) -> Size:
        """The upright size of a stored size, and the other way round."""
        return (size[1], size[0]) if self.transpose else size

    def apply(self, pixels: Pixels) -> Pixels:
        if self.transpose:
            pixels = np.asarray(cv2.transpose(pixels), np.uint8)
        if self.flip_x or self.flip_y:
            axis = -1 if self.flip_x and self.flip_y else int(self.flip_x)
            pixels = np.asarray(cv2.flip(pixels, axis), np.uint8)
        return pixels


def fitted(picture: Picture, size: Size) -> Picture:
    """Scale a picture to `size`, between black bars where its shape differs.

    That keeps lines, zones and the recording right when a source changes its size.
    """
    return picture if picture.size == size else _FittedPicture(picture, size)


def has_bars(picture: Picture) -> bool:
    """Whether the source has changed its shape."""
    return isinstance(picture, _FittedPicture) and not 0.99 < picture.relative_width < 1.01


@dataclass(frozen=True, eq=False)
class _FittedPicture:
    inner: Picture
    size: Size

    @property
    def relative_width(self) -> float:
        return (self.inner.size[0] / self.inner.size[1]) / (self.size[0] / self.size[1])

    def pixels(self, size: Size | None = None) -> Pixels:
        width, height = size or self.size
        relative_width = self.relative_width
        if not has_bars(self):
            return self.inner.pixels((width, height))
        inner_width = max(1, round(width * min(1, relative_width)))
        inner_height = max(1, round(height / max(1, relative_width)))
        left, top = (width - inner_width) // 2, (height - inner_height) // 2
        pixels = np.zeros((height, width, 3), np.uint8)
        pixels[top : top + inner_height, left : left + inner_width] = self.inner.pixels((inner_width, inner_height))
        return pixels

    def grey(self, size: Size) -> Pixels:
        return ArrayPicture(self.pixels()).grey(size) if has_bars(self) else self.inner.grey(size)
