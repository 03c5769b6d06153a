"""Masks, sampled straight onto the output's pixels inside their boxes."""

from functools import lru_cache

import cv2
import numpy as np

from yoloscope.draw.canvas import Canvas, Rect
from yoloscope.draw.palette import Color
from yoloscope.masks import Mask
from yoloscope.pictures import Floats


def draw_mask(canvas: Canvas, mask: Mask, box: Rect, color: Color, opacity: float) -> None:
    """A translucent fill with a stronger rim. `box` is the mask's own, on the canvas."""
    rect = canvas.clip(box)
    if rect is None or mask.logits.size == 0:
        return
    left, top, right, bottom = rect
    origin = (canvas.origin[0] + left * canvas.step[0], canvas.origin[1] + top * canvas.step[1])
    logits = mask.sample(origin, canvas.step, (right - left, bottom - top))
    # Logits divided by their slope are a distance from the edge, which gives each pixel's coverage.
    per_pixel = _edge_slope(mask.logits) * canvas.step[1] / mask.cell[1]
    coverage = cv2.addWeighted(logits, 200 / per_pixel, logits, 0, 127.5, dtype=cv2.CV_8U)
    core = cv2.erode(coverage, _disc(max(1, round(canvas.stroke_px * 0.6))))
    rim_opacity = max(opacity, 0.9)
    canvas.paint(rect, cv2.addWeighted(coverage, rim_opacity, core, opacity - rim_opacity, 0), color)


@lru_cache(maxsize=8)
def _disc(radius_px: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius_px + 1, 2 * radius_px + 1))


def _edge_slope(logits: Floats) -> float:
    """How much the logits typically change from one cell to the next at the mask's edge."""
    if logits.shape[1] > 1:
        before, after = logits[:, :-1], logits[:, 1:]
        edge = (cv2.multiply(before, after) < 0).view(np.uint8)
        if slope := cv2.mean(cv2.absdiff(before, after), edge)[0]:
            return slope
    return max(float(np.abs(logits).max()), 1e-6)
