"""Masks, sampled straight onto the output's pixels inside their boxes."""

import cv2
import numpy as np

from yoloscope.draw.canvas import Canvas, Rect
from yoloscope.draw.palette import Color
from yoloscope.results import Floats, Mask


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
    rim_px = max(1, round(canvas.stroke_px * 0.6))
    core = cv2.erode(coverage, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * rim_px + 1, 2 * rim_px + 1)))
    rim_opacity = max(opacity, 0.9)
    canvas.paint(rect, cv2.addWeighted(coverage, rim_opacity, core, opacity - rim_opacity, 0), color)


def _edge_slope(logits: Floats) -> float:
    """How much the logits typically change from one cell to the next at the mask's edge."""
    before, after = logits[:, :-1], logits[:, 1:]
    steps = (after - before)[before * after < 0]
    if not steps.size:
        return max(float(np.abs(logits).max()), 1e-6)
    return float(np.abs(steps).sum()) / steps.size
