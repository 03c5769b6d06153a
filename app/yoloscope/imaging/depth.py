"""Reads the deep, float and many-band pictures of sensors, which Pillow refuses or cuts to their high bytes.

They do not say which value is white, so that is found from their values.
"""

import logging
import math
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.imaging.geometry import Orientation
from yoloscope.imaging.limits import MAX_PIXELS, check_size, too_large
from yoloscope.pictures import Pixels

_DEPTHS = (8, 10, 12, 14, 16)
_MOST_SAMPLES = 500_000
_STRAY_SHARE = 0.001
_LEAST_SPAN = 1 / 3
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_ALPHAS = (1, 2)
_ORIENTATION, _NO_DATA = 274, 42113

# It would print a line for each odd tag.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def to_8_bits(values: NDArray[Any], no_data: float | None = None) -> Pixels:
    """Sensors store 10, 12 or 14 bits in 16-bit files, and thermal cameras use a narrow band high up."""
    if values.dtype == np.uint8:
        return values
    black, white = _levels(values, no_data)
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = np.subtract(values, black, dtype=np.float32)
        scaled *= 255 / (white - black)
    if no_data is not None:
        scaled[values == no_data] = 0
    np.clip(np.nan_to_num(scaled, copy=False), 0, 255, out=scaled)
    return np.rint(scaled, out=scaled).astype(np.uint8)


def opacity_8_bits(alpha: NDArray[Any]) -> Pixels:
    """Opacity is never stretched: a picture that is half transparent all over stays so."""
    most = float(np.nanmax(alpha))
    opaque = 1 if alpha.dtype.kind == "f" and most < 2 else _full_scale(most)
    return np.asarray(cv2.convertScaleAbs(alpha.astype(np.float32), alpha=255 / opaque), np.uint8)


def _full_scale(value: float) -> float:
    return next((2**bits - 1 for bits in _DEPTHS if value < 2**bits), value)


def _levels(values: NDArray[Any], no_data: float | None) -> tuple[float, float]:
    step = math.ceil(math.sqrt(values.size / _MOST_SAMPLES))
    samples = np.sort(values[::step, ::step], axis=None).astype(np.float64)
    samples = samples[np.isfinite(samples) & (samples != no_data)]
    if values.dtype.kind in "iu":
        # A hot column, or a mark for "no reading", takes the largest value that the file can hold.
        unsaturated = samples[samples < np.iinfo(values.dtype).max]
        samples = unsaturated if len(unsaturated) > 0.95 * len(samples) and unsaturated[-1] > 0 else samples
    if not len(samples):
        return 0, 1
    low, high = _usual_range(samples)
    is_fraction = values.dtype.kind == "f" and (high < 2 or 0.05 < samples[len(samples) * 9 // 10] <= 1)
    white = 1 if is_fraction else _full_scale(high)
    is_narrow = 0 < high - low < _LEAST_SPAN * white
    is_signed = low < min(high, -0.1 * abs(high))
    return (low, high) if is_narrow or is_signed else (0, white)


def _usual_range(ascending: NDArray[np.float64]) -> tuple[float, float]:
    """The least and greatest value, without the few that lie far from all others."""
    strays = max(3, int(len(ascending) * _STRAY_SHARE)) if len(ascending) >= 64 else 0
    low, high = ascending[strays], ascending[-1 - strays]
    reach = (high - low) / 20
    near = ascending[(ascending >= low - reach) & (ascending <= high + reach)]
    # One that is only just over a depth's end must not make the picture four times as dark.
    return float(near[0]), float(min(near[-1], _full_scale(high)))


class Bands(NamedTuple):
    values: NDArray[Any]
    """Height × width × 3 in RGB order, or × 1."""
    alpha: NDArray[Any] | None
    orientation: Orientation
    no_data: float | None = None
    is_negative: bool = False


def read_tiff_bands(file: BinaryIO, name: str) -> Bands | None:
    """Read the first page. Of three or more bands the first three are the colours, and of two the first is the grey."""
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file, name="picture") as tiff:
        page = tiff.pages.first
        if page.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
            return None
        check_size(name, (page.imagewidth, page.imagelength))
        if page.size > 4 * MAX_PIXELS:
            raise too_large(f"{name}, with all its bands,")
        planes, _, height, width, samples = page.shaped
        stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        values = stored.transpose(1, 2, 0, 3).reshape(height, width, planes * samples)
        if values.dtype.kind not in "uif" or not values.size:
            return None
        extras = tuple(page.extrasamples) or ((2,) if page.photometric == _RGB and values.shape[2] == 4 else ())
        has_alpha = values.shape[2] in (2, 4) and bool(extras) and extras[-1] in _ALPHAS
        no_data = None
        with suppress(TypeError, ValueError, OverflowError):
            no_data = float(values.dtype.type(float(page.tags.valueof(_NO_DATA))))
        return Bands(
            np.ascontiguousarray(values[..., : 3 if values.shape[2] >= 3 else 1]),
            values[..., -1] if has_alpha else None,
            Orientation.from_exif(page.tags.valueof(_ORIENTATION)),
            no_data,
            page.photometric == _WHITE_IS_ZERO,
        )
