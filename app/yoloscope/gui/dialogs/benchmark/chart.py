"""A benchmark's one chart: accuracy against speed, with a list of its rows."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QButtonGroup, QPushButton, QSizePolicy, QWidget

from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.controls import button
from yoloscope.gui.widgets.layout import LEFT, RIGHT, column, row
from yoloscope.gui.widgets.theme import px
from yoloscope.tools.bench.cells import Cell, Report
from yoloscope.tools.bench.charts import TradeOff, row_kind
from yoloscope.tools.bench.columns import number, row_titles

_CENTRE = Qt.AlignmentFlag.AlignCenter


def verdict(cell: Cell) -> str:
    if cell.status == "failed":
        return "Failed"
    if cell.status == "wrong":
        return "Wrong answers"
    speed = f"{number(cell.camera_rate)} FPS"
    return speed if cell.accuracy is None else f"{number(cell.accuracy, 1)}% at {speed}"


def _draw_dot(painter: QPainter, centre: QPointF, row_number: int | None, kind: str) -> None:
    colors, radius = theme.colors, px(10 if row_number else 4)
    tone = QColor(colors.muted if kind == "slow" else colors.accent)
    painter.setPen(QPen(tone, px(1.5)))
    painter.setBrush(tone if kind == "best" else QColor(colors.surface))
    painter.drawEllipse(centre, radius, radius)
    painter.setFont(theme.font(11, strong=True))
    painter.setPen(QColor(colors.on_accent) if kind == "best" else tone)
    box = QRectF(centre.x() - radius, centre.y() - radius, 2 * radius, 2 * radius)
    painter.drawText(box, _CENTRE, str(row_number or ""))


class TradeOffPlot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.chart: TradeOff | None = None
        self.setAccessibleName("Accuracy against speed")
        self.setFixedHeight(px(230))

    def show_chart(self, chart: TradeOff | None) -> None:
        self.chart = chart
        self.setVisible(chart is not None)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.chart is None:
            return
        chart, colors, line = self.chart, theme.colors, px(16)
        area = QRectF(self.rect()).adjusted(px(42), px(30), -px(16), -px(38))

        def point(across: float, up: float) -> QPointF:
            return QPointF(area.left() + across * area.width(), area.bottom() - up * area.height())

        def write(text: str, across: float, top: float) -> None:
            painter.drawText(QRectF(point(across, 0).x() - px(60), top, px(120), line), _CENTRE, text)

        with QPainter(self) as painter:
            painter.setFont(theme.font(11))
            for place, text in chart.up:
                painter.setPen(QColor(colors.border))
                painter.drawLine(point(0, place), point(1, place))
                painter.setPen(QColor(colors.muted))
                painter.drawText(QRectF(0, point(0, place).y() - line / 2, px(32), line), RIGHT, f"{text}%")
            for place, text in chart.across:
                write(text, place, area.bottom() + px(4))
            write("Live FPS", 0.5, area.bottom() + px(20))
            painter.setPen(QPen(QColor(colors.text), 1, Qt.PenStyle.DashLine))
            painter.drawLine(point(chart.needed.place, 0), point(chart.needed.place, 1))
            write(chart.needed.text, chart.needed.place, 0)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for dot in chart.dots:
                _draw_dot(painter, point(dot.across, dot.up), None if dot.is_crowded else dot.number, dot.kind)


class RowButton(QAbstractButton):
    def __init__(self, row_number: int) -> None:
        super().__init__()
        self.title = self.figure = ""
        self.kind = "slow"
        self._number = row_number
        self._is_sound = True
        self.setCheckable(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedHeight(px(32))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def show_cell(self, title: str, cell: Cell, kind: str) -> None:
        self.title, self.figure, self.kind = title, verdict(cell), kind
        self._is_sound = cell.status == "ok"
        self.setAccessibleName(f"{title}: {self.figure}")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, words = theme.colors, QRectF(self.rect()).adjusted(px(36), 0, -px(10), 0)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(colors.accent) if self.hasFocus() else Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colors.raised) if self.isChecked() else Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), px(7), px(7))
            _draw_dot(painter, QPointF(px(18), self.height() / 2), self._number, self.kind)
            painter.setFont(theme.font(strong=True))
            painter.setPen(QColor(colors.text if self._is_sound else colors.danger))
            painter.drawText(words, RIGHT, self.figure)
            room = round(words.width()) - painter.fontMetrics().horizontalAdvance(self.figure) - px(12)
            painter.setFont(theme.font())
            painter.setPen(QColor(colors.text))
            title = painter.fontMetrics().elidedText(self.title, Qt.TextElideMode.ElideLeft, room)
            painter.drawText(words, LEFT | Qt.TextFlag.TextSingleLine, title)


class RowList(QWidget):
    """A click selects a row, and the button beside it puts it to use. Both are called with its place."""

    def __init__(self, selected: Callable[[int], None], use: Callable[[int], None]) -> None:
        super().__init__()
        self.rows: list[RowButton] = []
        self.use_buttons: list[QPushButton] = []
        self._use, self._column = use, column(gap=2)
        self._group = QButtonGroup(self)
        self._group.idClicked.connect(selected)
        self.setLayout(self._column)

    def show_report(self, report: Report, selected: int) -> None:
        for place in range(len(self.rows), len(report.cells)):
            self.rows.append(RowButton(place + 1))
            self.use_buttons.append(button("Use", partial(self._use, place), "quiet"))
            self._group.addButton(self.rows[-1], place)
            self._column.addLayout(row(self.rows[-1], self.use_buttons[-1], gap=4))
        for place, widgets in enumerate(zip(self.rows, self.use_buttons, strict=True)):
            for widget in widgets:
                widget.setVisible(place < len(report.cells))
        for place, (title, cell) in enumerate(zip(row_titles(report.cells), report.cells, strict=True)):
            self.rows[place].show_cell(title, cell, row_kind(report, place))
            self.use_buttons[place].setEnabled(cell.status == "ok")
            self.use_buttons[place].setAccessibleName(f"Use {title}")
        self.rows[selected].setChecked(True)
