"""A program's own arrays as frames."""

import math
from collections.abc import Iterable, Iterator
from numbers import Real

from yoloscope.errors import InputError
from yoloscope.results import ArrayPicture, Frame, checked_picture

NAME = "frames"
FPS = 30
"""The rate of arrays that come without times."""


def frames_of(items: Iterable[object], *, keep_size: bool) -> Iterator[Frame]:
    """Each item is a BGR array, or one with its time in seconds. They are copied, since programs reuse buffers."""
    last: Frame | None = None
    for index, item in enumerate(items):
        pixels, seconds = item if isinstance(item, tuple | list) and len(item) == 2 else (item, index / FPS)
        picture = ArrayPicture(checked_picture(pixels).copy())
        if not isinstance(seconds, Real) or not math.isfinite(seconds) or (last and float(seconds) < last.time):
            raise InputError(f"Frame {index} has the time {seconds!r:.40}.", "Give seconds that never go back.")
        if keep_size and last and picture.size != last.picture.size:
            raise InputError(f"Frame {index} has another size than those before it.", "Track frames of one size.")
        yield (last := Frame(picture, NAME, index, float(seconds)))
