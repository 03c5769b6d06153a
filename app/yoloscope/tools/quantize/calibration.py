"""The pictures that a model is calibrated and checked on."""

import math
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from yoloscope.errors import InputError, Notify
from yoloscope.model.letterbox import place
from yoloscope.model.spec import ModelSpec
from yoloscope.results import ArrayPicture, Frame, Picture
from yoloscope.sources.opening import expand
from yoloscope.tools.footage import spread_frames

LEAST_FRAMES, DEFAULT_FRAMES, MOST_FRAMES = 20, 200, 2000
_MOST_BYTES = 1 << 30


def frames_that_fit(spec: ModelSpec, count: int) -> int:
    """Up to `count`: they are all held in memory."""
    return min(count, max(_MOST_BYTES // (spec.size[0] * spec.size[1] * 4), LEAST_FRAMES))


def frames_from(sources: Sequence[str], count: int, notify: Notify) -> Iterator[Frame]:
    """Up to `count`, from all along all of the sources."""
    texts = [text for source in sources for text in expand(source)]
    texts, given = texts[:: math.ceil(len(texts) / count)], 0
    for position, text in enumerate(texts):
        for frame in spread_frames(text, math.ceil((count - given) / (len(texts) - position)), notify):
            given += 1
            yield frame


def shrunk(spec: ModelSpec, frames: Iterable[Frame]) -> list[Picture]:
    """Copies at the size that the network sees, so that memory does not depend on the footage's resolution."""
    pictures: list[Picture] = []
    for frame in frames:
        size = frame.picture.size
        scaled = place(size, spec.size, spec.fit).scaled
        if scaled[0] * scaled[1] >= size[0] * size[1]:
            pixels = frame.pixels
        elif spec.fit == "crop":
            pixels = np.asarray(cv2.resize(frame.pixels, scaled, interpolation=cv2.INTER_AREA), np.uint8)
        else:
            pixels = frame.picture.pixels(scaled)
        pictures.append(ArrayPicture(pixels.copy()))
    if len(pictures) < LEAST_FRAMES:
        raise InputError(
            f"{len(pictures)} frame{' is' if len(pictures) == 1 else 's are'} too few to calibrate on and check.",
            f"Use a camera, or a video or folder with at least {LEAST_FRAMES}; some hundreds are better.",
        )
    return pictures


def split(pictures: Sequence[Picture]) -> tuple[list[Picture], list[Picture]]:
    """Those to calibrate on, and a fifth to check on: two stretches, since a video's neighbouring frames are alike."""
    held = [position * 10 // len(pictures) in (4, 9) for position in range(len(pictures))]
    pairs = list(zip(pictures, held, strict=True))
    return [picture for picture, out in pairs if not out], [picture for picture, out in pairs if out]
