"""Puts a picture into a network's input, and maps coordinates back.

The host does this, not the graph, so that one compiled model serves sources of any size, and a video is scaled
while it is converted. Both directions use the same whole-pixel placement, so no rounding can differ between them.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from yoloscope.model.identify.hints import Fit
from yoloscope.pictures import Floats, Picture, Pixels, Size

# Auto sizes come from this short list, so that a folder of mixed pictures compiles a handful of shapes at most.
_SHORT_SIDE_SHARES = (0.4, 0.6, 0.75)


@dataclass(frozen=True)
class Placement:
    """Where a source picture lies in a network's input."""

    source: Size
    network: Size
    scaled: Size
    offset: tuple[int, int]
    """Negative where the picture is cropped."""
    fit: Fit

    @property
    def source_per_pixel(self) -> tuple[float, float]:
        return self.source[0] / self.scaled[0], self.source[1] / self.scaled[1]

    def to_source(self, xy: Floats) -> Floats:
        """Network coordinates [..., 2] as source coordinates."""
        return (xy - np.array(self.offset, np.float32)) * np.array(self.source_per_pixel, np.float32)


def widened(size: Size, widening: float) -> Size:
    """Give the size that the model is to take a picture for. See `Frame.widening`."""
    return max(1, round(size[0] * widening)), size[1]


def place(source: Size, network: Size, fit: Fit, *, centred: bool = True, widening: float = 1.0) -> Placement:
    if fit == "stretch":
        return Placement(source, network, network, (0, 0), fit)
    width, height = widened(source, widening)
    ratio = (min if fit == "letterbox" else max)(network[0] / width, network[1] / height)
    slack = 0.5 if fit == "letterbox" else 1e-6  # as in training, a letterbox rounds and a crop rounds down
    scaled = max(1, int(width * ratio + slack)), max(1, int(height * ratio + slack))
    spare = network[0] - scaled[0], network[1] - scaled[1]
    halve = math.trunc if fit == "letterbox" else round  # again as in training
    offset = (halve(spare[0] / 2), halve(spare[1] / 2)) if centred else (0, 0)
    return Placement(source, network, scaled, offset, fit)


def fitted_pixels(picture: Picture, placement: Placement, pad: int) -> Pixels:
    """The network's input as height × width × 3, still u8 and BGR."""
    if placement.fit == "crop":
        return _cropped(picture, placement)
    scaled = picture.pixels(placement.scaled)
    if placement.scaled == placement.network:
        return scaled
    (left, top), (width, height) = placement.offset, placement.network
    right, bottom = width - placement.scaled[0] - left, height - placement.scaled[1] - top
    padded = cv2.copyMakeBorder(scaled, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(pad, pad, pad))
    return np.asarray(padded, np.uint8)


def _cropped(picture: Picture, placement: Placement) -> Pixels:
    """Classifiers are trained on Pillow's anti-aliased scaling, and their scores move a lot without it."""
    from PIL import Image

    corners = placement.to_source(np.array([(0, 0), placement.network], np.float32)).clip(0, placement.source)
    x1, y1, x2, y2 = corners.ravel().tolist()
    return np.asarray(
        Image.fromarray(picture.pixels()).resize(placement.network, Image.Resampling.BILINEAR, (x1, y1, x2, y2))
    )


def round_up(length: float, stride: int) -> int:
    return math.ceil(length / stride) * stride


def snug_size(source: Size, export: Size, stride: int) -> Size:
    """The smallest of a few inputs that holds the source at the scale that the export's size would give it."""
    scaled = place(source, export, "letterbox").scaled
    width, height = (
        min(side for side in (*(round_up(full * share, stride) for share in _SHORT_SIDE_SHARES), full) if side >= used)
        for used, full in zip(scaled, export, strict=True)
    )
    return width, height
