"""The eight ways in which a stored picture can differ from the upright one."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from yoloscope.results import Pixels, Size


class Orientation(NamedTuple):
    """The steps to the upright picture, in this order."""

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
