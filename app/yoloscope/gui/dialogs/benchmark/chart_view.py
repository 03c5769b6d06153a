"""Draws a benchmark's charts in the application's colours."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from yoloscope.tools.bench.charts import WRONG_COLOR, Chart

_MARGIN, _GAP = 14, 10
_HEAD_LINES, _FOOT_LINES, _ROW_LINES = 3.0, 2.0, 1.6
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class ChartView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._charts: Sequence[Chart] = ()
        self.setAccessibleName("Charts")

    def show_charts(self, charts: Sequence[Chart]) -> None:
        self._charts = charts
        self.setMinimumHeight(round(sum(map(self._height_of, charts))) + _MARGIN)
        self.setAccessibleDescription(
            " ".join(f"{chart.title}: {'; '.join(f'{b.title} {b.text}' for b in chart.bars)}." for chart in charts)
        )
        self.update()

    def _height_of(self, chart: Chart) -> float:
        return self.fontMetrics().height() * (_HEAD_LINES + _FOOT_LINES + _ROW_LINES * len(chart.bars))

    def _ink(self, opacity: float = 1) -> QColor:
        color = self.palette().text().color()
        color.setAlphaF(opacity)
        return color

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.rect(), self.palette().base())
            painter.translate(_MARGIN, _MARGIN)
            for chart in self._charts:
                self._paint_heading(painter, chart)
                self._paint_bars(painter, chart)
                painter.translate(0, self._height_of(chart))

    def _paint_heading(self, painter: QPainter, chart: Chart) -> None:
        line, width, bold = self.fontMetrics().height(), self.width() - 2 * _MARGIN, QFont(self.font())
        bold.setBold(True)
        painter.setFont(bold)
        painter.setPen(self._ink())
        painter.drawText(QRectF(0, 0, width, line), _LEFT, chart.title)
        left = painter.fontMetrics().horizontalAdvance(chart.title) + _GAP
        painter.setFont(self.font())
        painter.setPen(self._ink(0.7))
        unit = self.fontMetrics().elidedText(chart.unit, Qt.TextElideMode.ElideRight, width - left)
        painter.drawText(QRectF(left, 0, width - left, line), _LEFT, unit)
        left = 0
        for name, color in chart.series:
            painter.fillRect(QRectF(left, line * 1.8 - 5, 10, 10), QColor(color))
            painter.drawText(QRectF(left + 15, line * 1.3, width, line), _LEFT, name)
            left += self.fontMetrics().horizontalAdvance(name) + 15 + _MARGIN

    def _paint_bars(self, painter: QPainter, chart: Chart) -> None:
        metrics, width, ticks = self.fontMetrics(), self.width() - 2 * _MARGIN, chart.ticks
        line, all_bars = metrics.height(), [bar for shown in self._charts for bar in shown.bars]
        titles = min(max(metrics.horizontalAdvance(bar.title) for bar in all_bars) + 2, round(width * 0.38))
        values = max(metrics.horizontalAdvance(bar.text) for bar in all_bars)
        left, top, row = titles + _GAP, line * _HEAD_LINES, line * _ROW_LINES
        scale, bottom = max(width - left - values - _GAP, 20) / ticks[-1], top + row * len(chart.bars)
        label_width = max(metrics.horizontalAdvance(f"{tick:g}") for tick in ticks) + _GAP
        for n, tick in enumerate(ticks):
            x = left + tick * scale
            painter.setPen(self._ink(0.15))
            painter.drawLine(QPointF(x, top), QPointF(x, bottom))
            if ticks[1] * scale >= label_width or n in (0, len(ticks) - 1):
                painter.setPen(self._ink(0.7))
                painter.drawText(QRectF(x - 40, bottom, 80, line * 1.2), Qt.AlignmentFlag.AlignCenter, f"{tick:g}")
        for n, bar in enumerate(chart.bars):
            y = top + n * row
            painter.setPen(Qt.PenStyle.NoPen)
            for end, (_, color) in reversed(list(zip(bar.ends, chart.series, strict=False))):
                fill = QColor(WRONG_COLOR if bar.status == "wrong" else color)
                fill.setAlphaF(0.4 if bar.status == "wrong" else 1)
                painter.setBrush(fill)
                painter.drawRoundedRect(QRectF(left, y + row * 0.18, max(end * scale, 1), row * 0.64), 2, 2)
            painter.setPen(self._ink())
            title = metrics.elidedText(bar.title, Qt.TextElideMode.ElideLeft, titles)
            painter.drawText(QRectF(0, y, titles, row), _LEFT, title)
            painter.drawText(QRectF(0, y, width, row), _RIGHT, bar.text)
