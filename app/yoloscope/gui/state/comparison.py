"""Which objects only one of two models finds."""

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.analytics.greedy import greedy_pairs
from yoloscope.draw.look import INK, WHITE, View
from yoloscope.gui.state.viewport import to_view
from yoloscope.model.options import plain_name
from yoloscope.results import Detections, Floats, Pixels, box_ious

_SAME_OBJECT_IOU = 0.5


def pair_objects(first: Detections, second: Detections) -> dict[int, int]:
    """The rows of `second` that show the same objects as rows of `first`: same class name, best overlap first."""
    if not len(first) or not len(second):
        return {}
    names = [np.array([plain_name(label) for label in each.labels]) for each in (first, second)]
    overlaps = box_ious(first.xyxy, second.xyxy) * (names[0][:, None] == names[1])
    return greedy_pairs(overlaps, _SAME_OBJECT_IOU)


def unshared(first: Detections, second: Detections) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    matched = pair_objects(first, second)
    return ~np.isin(np.arange(len(first)), list(matched)), ~np.isin(np.arange(len(second)), list(matched.values()))


def mark(pixels: Pixels, xyxy: Floats, view: View, mirror: bool) -> None:
    """White corner brackets, just inside each box, which may reach the picture's edge."""
    unit = max(1, round(view.pixel_ratio))
    for x1, y1, x2, y2 in xyxy.tolist():
        (xa, top), (xb, bottom) = to_view((x1, y1), view, mirror), to_view((x2, y2), view, mirror)
        inset = min(5 * unit, abs(xb - xa) / 8, (bottom - top) / 8)
        left, right, top, bottom = min(xa, xb) + inset, max(xa, xb) - inset, top + inset, bottom - inset
        arm = min(14 * unit, (right - left) / 3, (bottom - top) / 3)
        brackets = [
            np.array([(x + arm * towards_x, y), (x, y), (x, y + arm * towards_y)]).astype(np.int32)
            for x, towards_x in ((left, 1), (right, -1))
            for y, towards_y in ((top, 1), (bottom, -1))
        ]
        width_px = unit * (2 if arm >= 8 * unit else 1)  # Wide strokes would hide a small object.
        for color, thickness in ((INK, 2 * width_px), (WHITE, width_px)):
            cv2.polylines(pixels, brackets, False, color, thickness)
