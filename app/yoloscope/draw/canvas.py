"""The output picture, the mapping onto it from source pixels, and the strokes that overlays are made of."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.draw.look import Color, View
from yoloscope.pictures import Picture, Pixels

Points = NDArray[np.float64]
"""[..., 2], in output pixels, where (0, 0) is the outer corner of the first pixel."""
Rect = tuple[int, int, int, int]
"""Left, top, right and bottom in output pixels. The last two are exclusive."""

_LEAST_TEXT_PX = 9
_SHADOW = 0.4
_SHIFT = 4
_FARTHEST = 1e6
"""Keeps fixed-point coordinates inside 32 bits at any zoom."""


class Canvas:
    """A fresh copy of the viewed part of a picture."""

    def __init__(self, picture: Picture, view: View, mirror: bool) -> None:
        self.width, self.height = view.size
        self.pixels = _background(picture, view, mirror)
        x, y, width, height = view.rect
        self.origin = (x + width if mirror else x, y)
        """The source point at the output's top left corner."""
        self.step = (width / self.width * (-1 if mirror else 1), height / self.height)
        """Source pixels per output pixel. Mirroring makes the first negative."""
        side = math.sqrt(self.width * self.height) / view.pixel_ratio
        self.text_px = round(view.pixel_ratio * max(10, 7 + side / 110, side / 72))
        """The size of text, which every other size follows."""
        self.least_text_px = round(_LEAST_TEXT_PX * view.pixel_ratio)
        self.stroke_px = max(1, round(self.text_px / 7.5))

    def project(self, source_points: NDArray[Any] | Sequence[tuple[float, float]]) -> Points:
        """Source points as output points."""
        points = (np.asarray(source_points, np.float64) - self.origin) / self.step
        return np.fmin(np.fmax(points, -_FARTHEST), _FARTHEST)

    def project_boxes(self, xyxy: NDArray[Any]) -> list[Rect]:
        """Source boxes as output rectangles, which may reach beyond the canvas."""
        corners = np.sort(self.project(xyxy.reshape(-1, 2, 2)), axis=1)
        return [tuple(row) for row in np.rint(corners).astype(int).reshape(-1, 4).tolist()]

    def clip(self, rect: Rect) -> Rect | None:
        """The visible part of a rectangle, if it has one."""
        left, top, right, bottom = max(rect[0], 0), max(rect[1], 0), min(rect[2], self.width), min(rect[3], self.height)
        return (left, top, right, bottom) if left < right and top < bottom else None

    def is_small(self, box: Rect) -> bool:
        return area_px(box) < (5 * self.text_px) ** 2

    def area(self, rect: Rect) -> Pixels:
        """A writable view of a clipped rectangle."""
        return self.pixels[rect[1] : rect[3], rect[0] : rect[2]]

    def frame(self, rect: Rect, color: Color, width_px: int) -> None:
        """A crisp outline just inside a rectangle. A shadow round it keeps a pale one visible on pale ground."""
        left, top, right, bottom = rect
        shadow = tuple(round(value * _SHADOW) for value in color)
        for inset in range(-((width_px + 2) // 3), min(width_px, (min(right - left, bottom - top) + 1) // 2)):
            corners = (left + inset, top + inset), (right - 1 - inset, bottom - 1 - inset)
            cv2.rectangle(self.pixels, *corners, shadow if inset < 0 else color)

    def stroke(self, paths: Sequence[Points] | Points, color: Color, width_px: int, *, closed: bool = False) -> None:
        """Smooth lines through each path's points."""
        # OpenCV's smooth lines come out about a pixel wider than their thickness, which it rounds up to even.
        thickness = max(1, width_px // 2 * 2)
        fixed = list(_fixed(paths)) if isinstance(paths, np.ndarray) else [_fixed(path) for path in paths]
        cv2.polylines(self.pixels, fixed, closed, color, thickness, cv2.LINE_AA, _SHIFT)

    def dots(self, centres: Points, color: Color, radius_px: float) -> None:
        """Smooth discs."""
        for centre in _fixed(centres).tolist():
            cv2.circle(self.pixels, centre, round(radius_px * 2**_SHIFT), color, cv2.FILLED, cv2.LINE_AA, _SHIFT)

    def fill(self, polygon: Points, color: Color) -> None:
        """A smooth, opaque convex polygon."""
        cv2.fillConvexPoly(self.pixels, _fixed(polygon), color, cv2.LINE_AA, _SHIFT)

    def tint(self, polygon: Points, color: Color, opacity: float) -> None:
        """A translucent polygon with hard edges, for an outline to cover."""
        (left, top), (right, bottom) = np.floor(polygon.min(axis=0)), np.ceil(polygon.max(axis=0))
        rect = self.clip((int(left), int(top), int(right), int(bottom)))
        if rect:
            area = self.area(rect)
            filled = area.copy()
            cv2.fillPoly(filled, [_fixed(polygon - rect[:2])], color, cv2.LINE_8, _SHIFT)
            cv2.addWeighted(filled, opacity, area, 1 - opacity, 0, dst=area)

    def paint(self, rect: Rect, alpha: NDArray[Any], color: Color) -> None:
        """Blend a colour into a clipped rectangle by an 8-bit alpha of the same size."""
        area = self.area(rect)
        weight = cv2.cvtColor(alpha, cv2.COLOR_GRAY2BGR)
        paint = np.empty_like(weight)
        paint[0] = color
        paint[1:] = paint[0]
        cv2.multiply(paint, weight, dst=paint, scale=1 / 255)
        cv2.multiply(area, cv2.bitwise_not(weight, dst=weight), dst=area, scale=1 / 255)
        cv2.add(area, paint, dst=area)


def area_px(rect: Rect) -> int:
    return (rect[2] - rect[0]) * (rect[3] - rect[1])


def _fixed(points: Points) -> NDArray[np.int32]:
    """OpenCV's fixed-point coordinates, whose whole numbers are pixel centres."""
    return np.rint((points - 0.5) * 2**_SHIFT).astype(np.int32)


def _background(picture: Picture, view: View, mirror: bool) -> Pixels:
    x, y, width, height = view.rect
    if max(abs(x), abs(y), abs(width - picture.size[0]), abs(height - picture.size[1])) < 1e-3:
        whole = picture.pixels(None if view.size == picture.size else view.size)
        return np.asarray(cv2.flip(whole, 1), np.uint8) if mirror else whole.copy()
    # Cropping first keeps coordinates small: OpenCV's warps are limited to 16 bits on some builds.
    left, top = max(math.floor(x) - 1, 0), max(math.floor(y) - 1, 0)
    part = picture.pixels()[top : math.ceil(y + height) + 1, left : math.ceil(x + width) + 1]
    step_x, step_y = width / view.size[0] * (-1 if mirror else 1), height / view.size[1]
    start_x, start_y = (x + width if mirror else x) - left, y - top
    to_source = np.array([[step_x, 0, start_x + step_x / 2 - 0.5], [0, step_y, start_y + step_y / 2 - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(part, to_source, view.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.uint8)
