"""Maps HDR video, which phones record by default, to the sRGB that screens and models expect.

swscale can do this, but takes four seconds to set up for each size.
"""

import functools

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.results import Floats, Pixels

PQ, HLG = 16, 18
"""FFmpeg's numbers for the two HDR transfer functions."""
_WHITE_NITS = 203
_KNEE = 0.7
# ITU-R BT.2087's matrix between the linear primaries, in BGR order.
_BT2020_TO_BT709 = np.array([[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]])


def tone_mapped(pixels: Pixels, transfer: int) -> Pixels:
    light = cv2.transform(cv2.LUT(pixels, _light_table(transfer)), _BT2020_TO_BT709)
    # Square roots keep the shadows apart on the way back to 8 bits.
    roots = cv2.convertScaleAbs(cv2.sqrt(np.maximum(light, 0, out=light)), alpha=255)
    return np.asarray(cv2.LUT(roots, _srgb_table()), np.uint8)


def _nits(signal: NDArray[np.float64], transfer: int) -> NDArray[np.float64]:
    """ITU-R BT.2100's two curves. HLG's is for a display of 1000 nits."""
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        return 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * scene**1.2


@functools.cache
def _light_table(transfer: int) -> Floats:
    """Light as a share of white. Highlights roll off instead of clipping."""
    light = _nits(np.linspace(0, 1, 256), transfer) / _WHITE_NITS
    rolled_off = _KNEE + (1 - _KNEE) * np.tanh((light - _KNEE) / (1 - _KNEE))
    return np.where(light < _KNEE, light, rolled_off).astype(np.float32)


@functools.cache
def _srgb_table() -> Pixels:
    light = np.linspace(0, 1, 256) ** 2
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return (255 * signal).round().astype(np.uint8)
