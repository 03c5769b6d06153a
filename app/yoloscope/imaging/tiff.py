"""The TIFFs of sensors and satellites, which Pillow refuses or cuts to their high bytes: deep, float or many bands."""

import logging
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from yoloscope.imaging.limits import MAX_PIXELS, check_size, too_large
from yoloscope.imaging.orientation import Orientation

_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_ALPHAS = (1, 2)
_ORIENTATION, _NO_DATA = 274, 42113

# It would print a line for each odd tag.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Bands(NamedTuple):
    values: NDArray[Any]
    """Height × width × 3 in RGB order, or × 1."""
    alpha: NDArray[Any] | None
    orientation: Orientation
    no_data: float | None = None
    is_negative: bool = False


def read_bands(file: BinaryIO, name: str) -> Bands | None:
    """The first page. Of three or more bands the first three are the colours, and of two the first is the grey."""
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
