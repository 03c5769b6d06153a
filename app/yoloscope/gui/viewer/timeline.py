"""A slider over a file's frames, with marks where the chosen classes were seen and the range to export."""

from itertools import groupby

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QSlider

from yoloscope.gui.state.feed import MarkedRange
from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.theme import px


class Timeline(QSlider):
    sought = Signal(int)

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.stretches: list[tuple[float, float, int | None]] = []
        """The processed parts, as fractions from and to, with the class that was seen there."""
        self.marked = MarkedRange()
        self.setAccessibleName("Timeline")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedHeight(px(30))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.actionTriggered.connect(lambda _: self.sought.emit(self.sliderPosition()))

    def show_position(self, position: int, frame_count: int) -> None:
        if not self.isSliderDown():
            self.setMaximum(min(max(frame_count - 1, position), 2**31 - 1))
            self.setPageStep(max(1, frame_count // 20))
            self.setValue(min(position, self.maximum()))

    def show_marks(self, marks: dict[int, int | None], slot_count: int) -> None:
        stretches = []
        for (_, class_id), group in groupby(enumerate(sorted(marks)), lambda pair: (pair[1] - pair[0], marks[pair[1]])):
            slots = [slot for _, slot in group]
            stretches.append((slots[0] / slot_count, (slots[-1] + 1) / slot_count, class_id))
        if stretches != self.stretches:
            self.stretches = stretches
            self.update()

    def show_range(self, marked: MarkedRange) -> None:
        if marked != self.marked:
            self.marked = marked
            self.update()

    def groove(self) -> QRectF:
        return QRectF(px(8), (self.height() - px(4)) / 2, self.width() - px(16), px(4))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.setSliderDown(True)
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.isSliderDown():
            groove = self.groove()
            share = max(0, min((event.position().x() - groove.left()) / groove.width(), 1))
            self.setSliderPosition(round(share * self.maximum()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.setSliderDown(False)

    def _x_of(self, position: int) -> float:
        groove = self.groove()
        return groove.left() + groove.width() * position / max(1, self.maximum())

    def _paint_range(self, painter: QPainter) -> None:
        first, last = self.marked.first, self.marked.last
        left, right = self._x_of(first.position if first else 0), self._x_of(last.position if last else self.maximum())
        top, height = px(3), self.height() - px(6)
        painter.fillRect(QRectF(left, top, right - left, height), QColor(theme.colors.accent_wash))
        for mark in filter(None, (first, last)):
            painter.fillRect(QRectF(self._x_of(mark.position) - px(1), top, px(2), height), QColor(theme.colors.accent))

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, groove = theme.colors, self.groove()
        x = self._x_of(self.sliderPosition())
        with QPainter(self) as painter:
            if self.marked:
                self._paint_range(painter)
            for start, end, class_id in self.stretches:
                left, width = groove.left() + start * groove.width(), max(1.0, (end - start) * groove.width())
                color = QColor(colors.hover) if class_id is None else theme.color_of_class(class_id)
                painter.fillRect(QRectF(left, groove.bottom() + px(6), width, px(3)), color)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            for color_name, right in ((colors.hover, groove.right()), (colors.muted, x)):
                painter.setBrush(QColor(color_name))
                painter.drawRoundedRect(QRectF(groove.topLeft(), QPointF(right, groove.bottom())), px(2), px(2))
            painter.setPen(QPen(QColor(colors.surface), 2))
            painter.setBrush(QColor(colors.accent if self.hasFocus() or self.isSliderDown() else colors.text))
            painter.drawEllipse(QPointF(x, groove.center().y()), px(7), px(7))
