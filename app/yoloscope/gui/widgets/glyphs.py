"""The window's icons, as vectors on a grid of 24, and pictures as Qt's images."""

import functools

import numpy as np
from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QIcon, QImage, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from yoloscope.gui.widgets import theme
from yoloscope.pictures import Pixels


def _ring(x: float, y: float, radius: float) -> str:
    return f"M{x - radius} {y}a{radius} {radius} 0 1 0 {2 * radius} 0a{radius} {radius} 0 1 0 {-2 * radius} 0"


_FRAME = "M5 4.5h14a2 2 0 0 1 2 2v11a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2v-11a2 2 0 0 1 2-2z"
# Each is an outline and a solid part.
_GLYPHS = {
    "play": ("", "M8 5.5v13l11-6.5z"),
    "pause": ("", "M7.5 6h2v12h-2zM14.5 6h2v12h-2z"),
    "step back": ("M17.5 7v10", "M13.5 7.5v9L6.5 12z"),
    "step forward": ("M6.5 7v10", "M10.5 7.5v9l7-4.5z"),
    "previous": ("M6.5 6.5v11M17 6.5 11 12l6 5.5", ""),
    "next": ("M17.5 6.5v11M7 6.5l6 5.5-6 5.5", ""),
    "loop": ("M4 12v-1a4 4 0 0 1 4-4h11M16.5 4l3 3-3 3M20 12v1a4 4 0 0 1-4 4H5M7.5 20l-3-3 3-3", ""),
    "record": (_ring(12, 12, 8.5), _ring(12, 12, 3.5)),
    "stop": (_ring(12, 12, 8.5), "M9.5 9.5h5v5h-5z"),
    "snapshot": (
        "M5 7.5h2.5L9 5h6l1.5 2.5H19a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V9.5a2 2 0 0 1 2-2z"
        + _ring(12, 13, 3),
        "",
    ),
    "benchmark": ("M5 19a9 9 0 1 1 14 0M12 13.5l4-4.5", _ring(12, 13.5, 0.8)),
    "compare": (_FRAME + "M12 2.5v19", ""),
    "panel": (_FRAME + "M15 4.5v15", ""),
    "fullscreen": ("M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5", ""),
    "camera": ("M5 6.5h8a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2v-7a2 2 0 0 1 2-2zM15 10.5l6-3v9l-6-3", ""),
    "video": (_FRAME, "M10.5 9.5v5l4-2.5z"),
    "pictures": (_FRAME + "M3.5 17l5-5.5 4.5 4.5 3-2.5 4.5 4", _ring(15.5, 9, 0.6)),
    "stream": ("M8.5 8.5a5 5 0 0 0 0 7M15.5 8.5a5 5 0 0 1 0 7M5.5 5.5a9.2 9.2 0 0 0 0 13"
               "M18.5 5.5a9.2 9.2 0 0 1 0 13", _ring(12, 12, 0.8)),
    "model": ("M12 3.5 21 8l-9 4.5L3 8zM3 12.2l9 4.5 9-4.5M3 16.4l9 4.5 9-4.5", ""),
    "device": ("M6.5 6.5h11v11h-11zM10 3v3M14 3v3M10 18v3M14 18v3M3 10h3M3 14h3M18 10h3M18 14h3", "M11 11h2v2h-2z"),
    "dot": ("", _ring(12, 12, 7)),
    "back": ("M14.5 6l-6 6 6 6", ""),
    "forward": ("M9.5 6l6 6-6 6", ""),
    "up": ("M6 14.5l6-6 6 6", ""),
    "down": ("M7 10l5 5 5-5", ""),
    "close": ("M7 7l10 10M17 7 7 17", ""),
    "check": ("M5.5 12.5l4.5 4.5 8.5-9.5", ""),
    "search": (_ring(11, 11, 6) + "M15.5 15.5 20 20", ""),
    "cut": (_ring(6.5, 7, 2.5) + _ring(6.5, 17, 2.5) + "M8.6 8.4 20 17M8.6 15.6 20 7", ""),
    "line": ("M6 18 18 6", _ring(5.5, 18.5, 1.6) + _ring(18.5, 5.5, 1.6)),
    "zone": ("M12 4l8.5 6-3 9.5h-11l-3-9.5z", ""),
    "ignore": (_ring(12, 12, 8.5) + "M6 6l12 12", ""),
    "ground": ("M7.5 6h9l5 12.5h-19zM12 6v12.5M5.4 11.5h13.2", ""),
    "delete": ("M4.5 7h15M9.5 7V4.5h5V7M6.5 7l1 12.5h9l1-12.5", ""),
    "blur": ("M12 3.5c3.5 4 6 7 6 10.5a6 6 0 0 1-12 0c0-3.5 2.5-6.5 6-10.5z", ""),
    "info": (_ring(12, 12, 9) + "M12 11v5.5M12 7.6v.1", ""),
    "warning": ("M12 4l9.5 16h-19zM12 10v4.5M12 17.3v.1", ""),
    "error": (_ring(12, 12, 9) + "M12 7.5V13M12 16.4v.1", ""),
    "download": ("M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 19.5h14", ""),
}  # fmt: skip


@functools.lru_cache(maxsize=256)
def pixmap(name: str, color: str, side_px: int, pixel_ratio: float = 1.0) -> QPixmap:
    parts = zip(_GLYPHS[name], ("none", color), strict=True)
    paths = "".join(f'<path fill="{fill}" d="{path}"/>' for path, fill in parts if path)
    style = f'stroke="{color}" stroke-width="1.8" stroke-linecap="round" stroke-linejoin="round"'
    svg = f'<svg viewBox="0 0 24 24"><g {style}>{paths}</g></svg>'
    made = QPixmap(round(side_px * pixel_ratio), round(side_px * pixel_ratio))
    made.fill(Qt.GlobalColor.transparent)
    with QPainter(made) as painter:
        QSvgRenderer(QByteArray(svg.encode())).render(painter)
    made.setDevicePixelRatio(pixel_ratio)
    return made


def icon(name: str, color: str, pixel_ratio: float) -> QIcon:
    """It takes the accent colour while its button is checked."""
    made, side_px = QIcon(), theme.px(18)
    made.addPixmap(pixmap(name, color, side_px, pixel_ratio))
    made.addPixmap(pixmap(name, theme.colors.faint, side_px, pixel_ratio), QIcon.Mode.Disabled)
    made.addPixmap(pixmap(name, theme.colors.accent, side_px, pixel_ratio), QIcon.Mode.Normal, QIcon.State.On)
    return made


def image_of(bgr: Pixels) -> QImage:
    """Copy pixels into an image. Any thread may call it."""
    bgr = np.ascontiguousarray(bgr)
    image = QImage(bgr.data, bgr.shape[1], bgr.shape[0], bgr.strides[0], QImage.Format.Format_BGR888)
    return image.convertToFormat(QImage.Format.Format_RGB32)
