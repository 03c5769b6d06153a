"""A benchmark's one chart: a bar for each way of running the model."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QButtonGroup, QPushButton, QSizePolicy, QWidget

from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.controls import button
from yoloscope.gui.widgets.layout import LEFT, RIGHT, column, row
from yoloscope.gui.widgets.theme import px
from yoloscope.tools.bench.cells import Cell, Report
from yoloscope.tools.bench.columns import number, row_titles


def verdict(cell: Cell) -> str:
    if cell.status == "failed":
        return "Failed"
    return f"{number(cell.fps)} FPS" + ", but wrong answers" * (cell.status == "wrong")


class SpeedBar(QAbstractButton):
    def __init__(self) -> None:
        super().__init__()
        self.title = self.figure = ""
        self.share, self.tone = 0.0, "muted"
        self.setCheckable(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedHeight(px(44))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def show_cell(self, title: str, cell: Cell, share: float, *, is_best: bool) -> None:
        self.title, self.figure, self.share = title, verdict(cell), share
        self.tone = "accent" if is_best else "muted" if cell.status == "ok" else "danger"
        self.setAccessibleName(f"{title}: {self.figure}")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, words = theme.colors, QRectF(px(10), px(5), self.width() - px(20), px(20))
        track = QRectF(words.left(), px(28), words.width(), px(8))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(colors.accent) if self.hasFocus() else Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colors.raised) if self.isChecked() else Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), px(7), px(7))
            painter.setPen(Qt.PenStyle.NoPen)
            for color, share in ((colors.hover, 1.0), (getattr(colors, self.tone), self.share)):
                painter.setBrush(QColor(color))
                painter.drawRoundedRect(track.adjusted(0, 0, (share - 1) * track.width(), 0), px(4), px(4))
            painter.setFont(theme.font(strong=True))
            painter.setPen(QColor(colors.danger if self.tone == "danger" else colors.text))
            painter.drawText(words, RIGHT, self.figure)
            room = round(words.width()) - painter.fontMetrics().horizontalAdvance(self.figure) - px(12)
            painter.setFont(theme.font())
            painter.setPen(QColor(colors.text))
            title = painter.fontMetrics().elidedText(self.title, Qt.TextElideMode.ElideLeft, room)
            painter.drawText(words, LEFT | Qt.TextFlag.TextSingleLine, title)


class SpeedChart(QWidget):
    """A click selects a bar, and the button beside it puts it to use. Both are called with its place."""

    def __init__(self, selected: Callable[[int], None], use: Callable[[int], None]) -> None:
        super().__init__()
        self.bars: list[SpeedBar] = []
        self.use_buttons: list[QPushButton] = []
        self._use, self._rows = use, column(gap=2)
        self._group = QButtonGroup(self)
        self._group.idClicked.connect(selected)
        self.setLayout(self._rows)

    def show_report(self, report: Report, selected: int) -> None:
        for place in range(len(self.bars), len(report.cells)):
            self.bars.append(SpeedBar())
            self.use_buttons.append(button("Use", partial(self._use, place), "quiet"))
            self._group.addButton(self.bars[-1], place)
            self._rows.addLayout(row(self.bars[-1], self.use_buttons[-1], gap=4))
        for place, widgets in enumerate(zip(self.bars, self.use_buttons, strict=True)):
            for widget in widgets:
                widget.setVisible(place < len(report.cells))
        best = report.recommendation.cell if report.recommendation else None
        fastest = max(cell.fps or 0 for cell in report.cells) or 1
        for place, (title, cell) in enumerate(zip(row_titles(report.cells), report.cells, strict=True)):
            self.bars[place].show_cell(title, cell, (cell.fps or 0) / fastest, is_best=place == best)
            self.use_buttons[place].setEnabled(cell.status == "ok")
            self.use_buttons[place].setAccessibleName(f"Use {title}")
        self.bars[selected].setChecked(True)
