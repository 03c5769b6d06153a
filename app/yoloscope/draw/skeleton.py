"""Keypoints of any number, and the limbs between COCO's 17."""

import numpy as np

from yoloscope.draw.canvas import Canvas, Rect
from yoloscope.draw.palette import INK, WHITE, Color
from yoloscope.pictures import Floats

VISIBLE_SCORE = 0.5

_COCO_KEYPOINTS = 17
_COCO_FACE_KEYPOINTS = 5
_LEFT: Color = (69, 159, 255)
_RIGHT: Color = (130, 230, 110)
_TRUNK = np.array([(5, 6), (5, 11), (6, 12), (11, 12), (0, 1), (0, 2), (1, 3), (2, 4)])
_LEFT_LIMBS = np.array([(5, 7), (7, 9), (11, 13), (13, 15)])
_RIGHT_LIMBS = _LEFT_LIMBS + 1


def draw_keypoints(canvas: Canvas, keypoints: Floats, box: Rect, color: Color, *, sides: bool) -> None:
    """One object's confident points. With `sides`, left and right limbs get colours of their own."""
    points = canvas.project(keypoints[:, :2])
    seen = keypoints[:, 2] >= VISIBLE_SCORE
    # A distant figure would vanish under strokes of the full width.
    width_px = min(canvas.stroke_px * 1.3, max(1.0, max(box[2] - box[0], box[3] - box[1]) / 45))
    if len(points) != _COCO_KEYPOINTS:
        radius_px = max(2.0, width_px * 1.3) * (1 if len(points) < 30 else 0.6)
        canvas.dots(points[seen], INK, radius_px + 0.7)
        canvas.dots(points[seen], WHITE, radius_px - 0.3)
        return
    for limbs, side_color in ((_TRUNK, color), (_LEFT_LIMBS, _LEFT), (_RIGHT_LIMBS, _RIGHT)):
        canvas.stroke(points[limbs[seen[limbs].all(axis=1)]], side_color if sides else color, round(width_px))
    face = np.arange(len(points)) < _COCO_FACE_KEYPOINTS
    canvas.dots(points[seen & face], WHITE, width_px * 0.6)
    canvas.dots(points[seen & ~face], WHITE, width_px * 0.95)
