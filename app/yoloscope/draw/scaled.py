"""A result drawn no larger than it will be looked at."""

import cv2

from yoloscope.draw.look import Look, View
from yoloscope.draw.renderer import render
from yoloscope.results import Pixels, Result, Size


def fitted_size(size: Size, longest_px: int) -> Size:
    scale = min(1.0, longest_px / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def render_within(result: Result, longest_px: int) -> Pixels:
    """With the look that its pipeline's config asks for, and so with its blur."""
    size = result.frame.picture.size
    return render(result, result.look or Look(), View((0, 0, *size), fitted_size(size, longest_px)))


def jpeg_within(result: Result, longest_px: int) -> bytes:
    return cv2.imencode(".jpg", render_within(result, longest_px), (cv2.IMWRITE_JPEG_QUALITY, 75))[1].tobytes()
