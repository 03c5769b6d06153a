"""A few lines over time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.layout import LEFT, RIGHT
from yoloscope.gui.widgets.theme import px


@dataclass(frozen=True)
class Series:
    color: QColor
    points: Sequence[tuple[float, float]]


def series_color(index: int) -> QColor:
    color = theme.color_of_class(index)
    return color.darker(130) if theme.colors is theme.LIGHT else color


class Plot(QWidget):
    """The vertical axis starts at zero. `stepped` holds each value until the next, as suits counts."""

    def __init__(self, name: str, time_text: Callable[[float], str], *, stepped: bool = False) -> None:
        super().__init__()
        self.series: Sequence[Series] = ()
        self._span = (0.0, 1.0)
        self._time_text, self._stepped = time_text, stepped
        self.setAccessibleName(name)
        self.setFixedHeight(px(132))

    def show_series(self, series: Sequence[Series], span: tuple[float, float]) -> None:
        if (series, span) != (self.series, self._span):
            self.series, self._span = series, span
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, (start, end) = theme.colors, self._span
        top = _round_up(max((value for each in self.series for _, value in each.points), default=0))
        with QPainter(self) as painter:
            painter.setFont(theme.font(11))
            gutter = painter.fontMetrics().horizontalAdvance(f"{top:g}") + px(8)
            area = QRectF(self.rect()).adjusted(gutter, px(8), -px(2), -px(20))
            for share in (0, 0.5, 1):
                y = round(area.bottom() - share * area.height())
                painter.setPen(QColor(colors.border))
                painter.drawLine(QPointF(area.left(), y), QPointF(area.right(), y))
                painter.setPen(QColor(colors.muted))
                painter.drawText(QRectF(0, y - px(8), gutter - px(6), px(16)), RIGHT, f"{top * share:g}")
            axis = QRectF(area.left(), area.bottom() + px(4), area.width(), px(16))
            painter.drawText(axis, LEFT, self._time_text(start))
            painter.drawText(axis, RIGHT, self._time_text(end))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            across, up = area.width() / max(end - start, 1e-6), area.height() / top
            for each in self.series:
                points: list[QPointF] = []
                for at, value in each.points:
                    x = area.left() + max(0, at - start) * across
                    if self._stepped and points:
                        points.append(QPointF(x, points[-1].y()))
                    points.append(QPointF(x, area.bottom() - value * up))
                painter.setPen(QPen(each.color, px(1.6), c=Qt.PenCapStyle.RoundCap))
                # One wide path of many segments is stroked far more slowly than the segments alone.
                painter.drawLines([end for pair in pairwise(points) for end in pair])


def _round_up(value: float) -> float:
    """A round number whose half is whole."""
    power = 10 ** math.floor(math.log10(max(value, 1)))
    return next(step * power for step in (2, 4, 6, 8, 10) if step * power >= value)
