"""One picture twice, with its labels and with the model's detections. Both zoom and pan together."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF, QWheelEvent
from PySide6.QtWidgets import QWidget

from yoloscope.draw.look import View
from yoloscope.gui.state.viewport import Viewport, to_source, to_view
from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.layout import LEFT
from yoloscope.gui.widgets.theme import px
from yoloscope.pictures import Floats, Size
from yoloscope.tools.eval.marks import Mark

COLORS = {"right": "#2fd58a", "missed": "#ffc53d", "false": "#ff5c5c", "wrong": "#d98bff", "ignored": "#99a1af"}
"""As in `eval`'s report."""
_TITLES = ("Labels", "The model’s detections")
_TITLE_PX, _GAP_PX = 26, 8
_ZOOM_PER_NOTCH = 1.25


def mark_text(mark: Mark) -> str:
    text = mark.name if mark.score is None else f"{mark.name} {mark.score:.2f}"
    return f"{text}, labelled {mark.labelled_as}" if mark.labelled_as else text


class MarkedPicture(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image: QImage | None = None
        self.marks: Sequence[Mark] = ()
        self.words = ""
        """Shown in place of a picture."""
        self._viewport = Viewport()
        self._pan_from = QPointF()
        self.setAccessibleName("Labels and detections")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def show_picture(self, image: QImage | None, marks: Sequence[Mark] = (), words: str = "") -> None:
        if image is not self.image:
            self._viewport = Viewport()
        self.image, self.marks, self.words = image, marks, words
        self.update()

    def zoom(self, factor: float, place: QPointF | None = None) -> None:
        if self.image:
            view, rects = self._layout()
            rect = next((rect for rect in rects if place is not None and rect.contains(place)), None)
            inside = place - rect.topLeft() if rect and place is not None else rects[0].center() - rects[0].topLeft()
            self._viewport = self._viewport.zoomed(factor, to_source((inside.x(), inside.y()), view, False), self._size)
            self.update()

    @property
    def _size(self) -> Size:
        return (self.image.width(), self.image.height()) if self.image else (1, 1)

    def _layout(self) -> tuple[View, list[QRectF]]:
        """Side by side, or one above the other where that makes them larger."""
        (width, height), gap, title = self._size, px(_GAP_PX), px(_TITLE_PX)
        beside = (self.width() - 3 * gap) // 2, self.height() - title - gap
        above = self.width() - 2 * gap, (self.height() - gap) // 2 - title
        room = max(beside, above, key=lambda room: min(room[0] / width, room[1] / height))
        self._viewport = replace(self._viewport, size=room)
        view = self._viewport.view(self._size)
        step = QPointF(view.size[0] + gap, 0) if room is beside else QPointF(0, view.size[1] + title)
        first = (QPointF(self.width() - view.size[0], self.height() + title - gap - view.size[1]) - step) / 2
        return view, [QRectF(first + step * index, QSizeF(*view.size)) for index in range(2)]

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.colors.stage))
            painter.setPen(QColor(theme.colors.muted))
            if self.image is None:
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.words)
                return
            view, rects = self._layout()
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            for title, rect, are_labels in zip(_TITLES, rects, (True, False), strict=True):
                painter.setFont(theme.font(12, strong=True))
                painter.setPen(QColor(theme.colors.muted))
                painter.drawText(QRectF(rect.left(), rect.top() - px(24), self.width(), px(24)), LEFT, title)
                painter.setClipRect(rect)
                painter.drawImage(rect, self.image, QRectF(*view.rect))
                self._paint_marks(painter, view, rect, [m for m in self.marks if (m.score is None) == are_labels])
                painter.setClipping(False)

    def _paint_marks(self, painter: QPainter, view: View, rect: QRectF, marks: list[Mark]) -> None:
        """Errors lie on top, and are named first. A name that would cover another is left out."""
        marks.sort(key=lambda mark: mark.outcome in ("right", "ignored"))

        def placed(points: Floats) -> QPolygonF:
            return QPolygonF([rect.topLeft() + QPointF(*to_view(at, view, False)) for at in points * self._size])

        lines = [[placed(line) for line in mark.lines] for mark in marks]
        for mark, own in zip(marks[::-1], lines[::-1], strict=True):
            color = QColor(COLORS[mark.outcome])
            style = Qt.PenStyle.DashLine if mark.outcome in ("missed", "ignored") else Qt.PenStyle.SolidLine
            for pen in (QPen(QColor(0, 0, 0, 130), px(3.5)), QPen(color, px(2), style)):
                painter.setPen(pen)
                for line in own:
                    painter.drawPolyline(line)
            painter.setPen(QPen(color, px(5), Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
            painter.drawPoints(placed(mark.dots))
        painter.setFont(theme.font(11, strong=True))
        painter.setPen(QColor(theme.DARK.stage))
        taken: list[QRectF] = []
        for mark, own in zip(marks, lines, strict=True):
            box, text = own[0].boundingRect(), mark_text(mark)
            width, height = painter.fontMetrics().horizontalAdvance(text) + px(8), px(16)
            left = max(rect.left(), min(box.left(), rect.right() - width))
            tag = QRectF(left, max(rect.top(), box.top() - height), width, height)
            if box.intersects(rect) and not any(map(tag.intersects, taken)):
                taken.append(tag)
                painter.fillRect(tag, QColor(COLORS[mark.outcome]))
                painter.drawText(tag, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, text)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(_ZOOM_PER_NOTCH ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pan_from = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        view, _ = self._layout()
        by = (self._pan_from - event.position()) * view.rect[2] / view.size[0]
        self._viewport, self._pan_from = self._viewport.panned((by.x(), by.y()), self._size), event.position()
        self.update()
