"""Whether a frame would teach a model nothing that an earlier one does not."""

from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.results import Floats, Pixels, averaged

REMEMBERED = 1000
_SIZE = 128, 96
_CHANGED_LEVELS = 20
_CHANGED_SHARE = 1 / 3

Thumbnail = NDArray[np.int16]


def thumbnail(pixels: Pixels) -> Thumbnail:
    """Without its mean, so that a change of exposure is none."""
    grey = averaged(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), _SIZE).astype(np.int16)
    return np.asarray(grey - round(grey.mean()), np.int16)


class NearDuplicates:
    """Outside the objects' boxes any change counts, since it may be an object that the model has missed."""

    def __init__(self) -> None:
        self._kept: deque[Thumbnail] = deque(maxlen=REMEMBERED)

    def add(self, small: Thumbnail) -> None:
        self._kept.append(small)

    def holds(self, small: Thumbnail, fractions: Floats) -> bool:
        """`fractions` are the frame's boxes, as xyxy in 0..1."""
        cells = (fractions * (_SIZE * 2) + (0, 0, 1, 1)).clip(0).astype(int).tolist()
        outside = np.ones(small.shape, np.uint8)
        for left, top, right, bottom in cells:
            outside[max(0, top - 1) : bottom + 1, max(0, left - 1) : right + 1] = 0
        for earlier in reversed(self._kept):
            if cv2.norm(small, earlier, cv2.NORM_INF, outside) <= _CHANGED_LEVELS:
                changed = np.abs(small - earlier) > _CHANGED_LEVELS
                boxes = (changed[top:bottom, left:right] for left, top, right, bottom in cells)
                if all(box.sum() <= _CHANGED_SHARE * box.size for box in boxes):
                    return True
        return False
