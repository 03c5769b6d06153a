"""Turns a line of text into an 8-bit coverage picture."""

import threading
import unicodedata
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

Coverage = NDArray[np.uint8]
"""Height × width, 255 where there is ink."""

MAX_CHARACTERS = 40

_WEIGHT = 500
_LOCK = threading.Lock()
"""Neither OpenCV's nor FreeType's faces may be used by two threads at once."""


def line_height(size_px: int) -> int:
    """The height of every line at this size. It leaves room for stacked accents."""
    return round(size_px * 1.45)


@lru_cache(maxsize=1024)
def _rasterise(text: str, size_px: int) -> Coverage:
    height = line_height(size_px)
    baseline = round(height / 2 + size_px * 0.36)
    with _LOCK:
        width = cv2.getTextSize((0, 0), text, (0, 0), _face(), size_px, _WEIGHT)[2]
        sheet = np.zeros((height, width + size_px), np.uint8)
        cv2.putText(sheet, text, (0, baseline), (255,), _face(), size_px, _WEIGHT)
    return sheet[:, : max(width, 1)]


def rasterise(text: str, size_px: int) -> Coverage:
    """One line, shortened to `MAX_CHARACTERS`. The array is shared: do not write to it."""
    text = " ".join(unicodedata.normalize("NFC", text[: 4 * MAX_CHARACTERS]).split())
    if len(text) > MAX_CHARACTERS:
        text = text[: MAX_CHARACTERS - 1] + "…"
    return _rasterise(text, size_px)


@cache
def _face() -> cv2.FontFace:
    return cv2.FontFace("sans")
