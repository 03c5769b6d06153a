"""Whether anything has moved between two frames, judged on small grey copies."""

import cv2
import numpy as np

from yoloscope.results import Floats

CELL_PIXELS = 4
"""The longest side of a grey pixel, in the network's pixels. The smallest objects cover two of them."""

_LIGHT_CELLS = 15
"""A change that is smooth over so many cells is one of light."""
_LEAST_LEVELS = 4.0
_MOST_LEVELS = 24.0
"""Where all of the picture moves, the motion must not pass for noise."""
_NOISE_MEDIANS = 8.5
"""Of the absolute change. That is 5.7 standard deviations, which noise passes in one picture of several thousand."""
_EDGE_SHARE = 0.12
"""Compression, keyframes, light and a trembling mount change an edge in proportion to its contrast."""
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Background:
    """A grey picture that later ones of its size are compared with."""

    def __init__(self, grey: Floats) -> None:
        self._grey = grey
        self._allowance: Floats | None = None

    def differs_from(self, grey: Floats) -> bool:
        if self._allowance is None:
            self._allowance = np.asarray(cv2.morphologyEx(self._grey, cv2.MORPH_GRADIENT, _NEIGHBOURS) * _EDGE_SHARE)
        change = grey - self._grey
        change = np.abs(change - cv2.blur(change, (_LIGHT_CELLS, _LIGHT_CELLS)))
        noise = _NOISE_MEDIANS * float(np.median(change[::3, ::3]))
        return bool((change - self._allowance).max() > min(max(noise, _LEAST_LEVELS), _MOST_LEVELS))
