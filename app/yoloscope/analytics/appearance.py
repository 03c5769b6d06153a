"""What an object looks like: histograms of brightness and colour for bands across the middle of its box."""

import cv2
import numpy as np

from yoloscope.pictures import Floats, Pixels

_BANDS, _ROWS, _COLUMNS = 4, 16, 6
_LEVELS, _BINS = 32, 7
LENGTH = _BANDS * 3 * _BINS
_SMALLEST_AREA_PX2 = 8 * 8
_ALIKE_DISTANCE = 0.25

# The edges of a box are mostly background.
_ACROSS = np.linspace(0.25, 0.75, _COLUMNS, dtype=np.float32)
_DOWN = np.linspace(0.08, 0.92, _ROWS, dtype=np.float32)


def _level_table() -> Pixels:
    """From YCrCb to levels. They are finest among dark and dull colours, as most clothes and vehicles have."""
    values = np.arange(256)
    luma, chroma = (np.sqrt(values) - 3) / 12, (values - 104) / 48
    levels = np.rint(np.stack((luma, chroma, chroma), axis=1).clip(0, 1) * (_LEVELS - 1))
    return np.asarray(levels + _LEVELS * np.arange(3), np.uint8)[None]


_LEVEL_TABLE = _level_table()
# A level is shared between its two nearest bins, so a slight change of light is a slight change of the histogram.
_SHARES = np.maximum(1 - np.abs(np.linspace(0, _BINS - 1, _LEVELS)[:, None] - np.arange(_BINS)), 0).astype(np.float32)


def describe(pixels: Pixels, xyxy: Floats) -> Floats:
    """A descriptor for each box, as [N, LENGTH]. It is zeros, meaning unknown, for a box too small to show much."""
    count = len(xyxy)
    if not count:
        return np.zeros((0, LENGTH), np.float32)
    x = xyxy[:, 0:1] + (xyxy[:, 2:3] - xyxy[:, 0:1]) * _ACROSS - 0.5
    y = xyxy[:, 1:2] + (xyxy[:, 3:4] - xyxy[:, 1:2]) * _DOWN - 0.5
    x, y = np.tile(x, _ROWS), np.repeat(y, _COLUMNS, axis=1)
    samples = cv2.remap(pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    levels = cv2.LUT(cv2.cvtColor(samples, cv2.COLOR_BGR2YCrCb), _LEVEL_TABLE).reshape(count * _BANDS, -1)
    places = levels + 3 * _LEVELS * np.arange(count * _BANDS)[:, None]
    counts = np.bincount(places.ravel(), minlength=count * _BANDS * 3 * _LEVELS).astype(np.float32)
    histograms = (counts.reshape(-1, _LEVELS) @ _SHARES).reshape(count, LENGTH)
    large = (xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1]) >= _SMALLEST_AREA_PX2
    return np.sqrt(histograms) * large[:, None]


def distances(first: Floats, second: Floats) -> Floats:
    """The Hellinger distance of each pair of rows, from 0 to 1, or 0 if one is unknown. A row may be a weighted sum."""
    lengths = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    likeness = np.divide(np.vecdot(first, second), lengths, out=np.ones_like(lengths), where=lengths > 0)
    return np.asarray(np.sqrt(np.maximum(1 - likeness, 0)), np.float32)


def are_alike(first: Floats, second: Floats) -> bool:
    """Whether two descriptors are known, and near enough to be of one object."""
    return bool(first.any() and second.any() and distances(first[None], second[None])[0] < _ALIKE_DISTANCE)
