"""Pictures in memory, and the types of the arrays that all other parts pass around."""

from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.errors import InputError

Pixels = NDArray[np.uint8]
"""Height × width × 3, in BGR order."""
Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
Size = tuple[int, int]
"""Width, height."""


class Picture(Protocol):
    """A decoded, upright picture that makes its pixels on demand. It is safe to use from several threads.

    The arrays that it returns may be shared: copy one before drawing on it.
    """

    @property
    def size(self) -> Size: ...

    def pixels(self, size: Size | None = None) -> Pixels:
        """The picture at full size, or scaled bilinearly to `size` by the cheapest route."""

    def grey(self, size: Size) -> Pixels:
        """Its brightness as height × width, averaged down to `size`. A video frame is not converted to BGR for it."""


def averaged(plane: NDArray[Any], size: Size) -> NDArray[Any]:
    """Shrunk by halves while that is possible, which OpenCV does three times faster. An odd last line is left out.

    Where eight pixels or more make one each way, only a quarter of them are read, since memory is what takes the time.
    """
    if plane.shape[1] >= 8 * size[0] and plane.shape[0] >= 8 * size[1]:
        height, width = plane.shape[0] // 4, plane.shape[1] // 4
        plane = cv2.resize(plane[: 4 * height, : 4 * width], (width, height), interpolation=cv2.INTER_LINEAR)
    while plane.shape[1] >= 2 * size[0] and plane.shape[0] >= 2 * size[1]:
        height, width = plane.shape[0] // 2, plane.shape[1] // 2
        plane = cv2.resize(plane[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)


@dataclass(frozen=True, eq=False)
class ArrayPicture:
    """A picture whose full-size pixels already exist."""

    bgr: Pixels

    @property
    def size(self) -> Size:
        return self.bgr.shape[1], self.bgr.shape[0]

    def pixels(self, size: Size | None = None) -> Pixels:
        if size is None or size == self.size:
            return self.bgr
        return np.asarray(cv2.resize(self.bgr, size, interpolation=cv2.INTER_LINEAR), np.uint8)

    def grey(self, size: Size) -> Pixels:
        return averaged(cv2.cvtColor(self.bgr, cv2.COLOR_BGR2GRAY), size)


def checked_picture(picture: object) -> Pixels:
    """A program's array as contiguous pixels. Raises InputError for any other type or shape."""
    if not (
        isinstance(picture, np.ndarray) and picture.dtype == np.uint8 and picture.shape[2:] == (3,) and picture.size
    ):
        found = (
            f"{picture.dtype} of shape {picture.shape}" if isinstance(picture, np.ndarray) else type(picture).__name__
        )
        raise InputError(
            f"A picture must be a height × width × 3 array of uint8, not {found}.",
            "Pass raw BGR pixels in 0..255, as cv2.imread gives them.",
        )
    return np.ascontiguousarray(picture)


def fitted_size(size: Size, longest_px: int) -> Size:
    """The size with the same shape whose longer side is at most `longest_px`."""
    scale = min(1.0, longest_px / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
