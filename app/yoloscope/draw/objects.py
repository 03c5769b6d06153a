"""What is drawn on an object itself: its blur, its mask and its keypoints."""

from functools import lru_cache

import cv2
import numpy as np

from yoloscope.draw.canvas import Canvas, Rect
from yoloscope.draw.look import INK, WHITE, Color
from yoloscope.masks import Mask
from yoloscope.pictures import Floats

_CELLS_ACROSS = 4
_CELLS_ALONG = 10

VISIBLE_SCORE = 0.5

COCO_KEYPOINTS = 17
_COCO_FACE_KEYPOINTS = 5
_LEFT: Color = (69, 159, 255)
_RIGHT: Color = (130, 230, 110)
_TRUNK = np.array([(5, 6), (5, 11), (6, 12), (11, 12), (0, 1), (0, 2), (1, 3), (2, 4)])
_LEFT_LIMBS = np.array([(5, 7), (7, 9), (11, 13), (13, 15)])
_RIGHT_LIMBS = _LEFT_LIMBS + 1
COCO_LIMBS = np.concatenate([_TRUNK, _LEFT_LIMBS, _RIGHT_LIMBS])


def blur_box(canvas: Canvas, box: Rect) -> None:
    """Reduce a box to a few averages, and smooth those. Unlike a convolution, this cannot be undone.

    The cells follow the whole box and not its visible part, so zooming in shows no more.
    """
    width, height = box[2] - box[0], box[3] - box[1]
    rect = canvas.clip(box)
    if rect is None:
        return
    area = canvas.area(rect)
    size = (area.shape[1], area.shape[0])
    cell_px = max(min(width, height) / _CELLS_ACROSS, max(width, height) / _CELLS_ALONG, 2)
    columns, rows = (max(1, round(side / cell_px)) for side in size)
    # Eight by eight samples average a cell as well as all of its pixels do, at a cost that does not grow.
    cells = cv2.resize(cv2.resize(area, (columns * 8, rows * 8)), (columns, rows), interpolation=cv2.INTER_AREA)
    cv2.resize(cv2.GaussianBlur(cv2.resize(cells, None, fx=4, fy=4), (0, 0), 1.5), size, dst=area)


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
        slope = cv2.mean(cv2.absdiff(before, after), edge)[0]
        if slope:
            return slope
    return max(float(np.abs(logits).max()), 1e-6)


def draw_keypoints(canvas: Canvas, keypoints: Floats, box: Rect, color: Color, *, sides: bool) -> None:
    """Draw one object's confident points, and the limbs between COCO's 17.

    With `sides`, left and right limbs get colours of their own.
    """
    points = canvas.project(keypoints[:, :2])
    seen = keypoints[:, 2] >= VISIBLE_SCORE
    # A distant figure would vanish under strokes of the full width.
    width_px = min(canvas.stroke_px * 1.3, max(1.0, max(box[2] - box[0], box[3] - box[1]) / 45))
    if len(points) != COCO_KEYPOINTS:
        radius_px = max(2.0, width_px * 1.3) * (1 if len(points) < 30 else 0.6)
        canvas.dots(points[seen], INK, radius_px + 0.7)
        canvas.dots(points[seen], WHITE, radius_px - 0.3)
        return
    for limbs, side_color in ((_TRUNK, color), (_LEFT_LIMBS, _LEFT), (_RIGHT_LIMBS, _RIGHT)):
        canvas.stroke(points[limbs[seen[limbs].all(axis=1)]], side_color if sides else color, round(width_px))
    face = np.arange(len(points)) < _COCO_FACE_KEYPOINTS
    canvas.dots(points[seen & face], WHITE, width_px * 0.6)
    canvas.dots(points[seen & ~face], WHITE, width_px * 0.95)
