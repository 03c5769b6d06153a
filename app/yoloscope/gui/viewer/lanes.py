"""A scan's appearances under the timeline: a lane for each class, with a thumbnail under the mouse."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHideEvent, QMouseEvent, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QLabel, QWidget

from yoloscope.gui.state.scans import ShownScan
from yoloscope.gui.viewer.timeline import Timeline
from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.glyphs import image_of
from yoloscope.gui.widgets.layout import RIGHT, column, frame
from yoloscope.gui.widgets.text import DOT, label
from yoloscope.gui.widgets.theme import px
from yoloscope.option_parsers import clock_text

if TYPE_CHECKING:
    from yoloscope.tools.scan.findings import Appearance

MOST_LANES = 8
"""The rarest classes share the last."""
_LANE_PX = 14
_REACH_PX = 4
"""How near the mouse must be to a bar, which may be only 2 pixels wide."""
_RESTING_OPACITY = 0.4


class Lane(NamedTuple):
    title: str
    appearances: list[Appearance]


def lanes_of(appearances: list[Appearance]) -> list[Lane]:
    """Group appearances by class, the commonest first."""
    by_class: dict[str, list[Appearance]] = defaultdict(list)
    for appearance in appearances:
        by_class[appearance.label].append(appearance)
    lanes = sorted(map(Lane._make, by_class.items()), key=lambda lane: -len(lane.appearances))
    if len(lanes) <= MOST_LANES:
        return lanes
    rare = lanes[MOST_LANES - 1 :]
    others = Lane(f"{len(rare)} more classes", [each for lane in rare for each in lane.appearances])
    return [*lanes[: MOST_LANES - 1], others]


def times_text(appearance: Appearance) -> str:
    return f"{clock_text(appearance.start)} – {clock_text(appearance.end)}"


class Lanes(QWidget):
    """Its bars lie under the groove of `timeline`, and its titles to the left of that."""

    sought = Signal(float)
    """In seconds."""

    def __init__(self, timeline: Timeline) -> None:
        super().__init__()
        self.lanes: list[Lane] = []
        self.picture, self._caption = QLabel(), label(size=12)
        self.thumbnail = frame("banner", column(self.picture, self._caption, gap=4, margins=(6, 6)))
        self.thumbnail.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._timeline = timeline
        self._shown: ShownScan | None = None
        self._duration, self._now = 1.0, 0.0
        self._bars = QPixmap()
        """Thousands of bars are too slow to paint at each move of the playhead."""
        self._bars_state: object = None
        self.setAccessibleName("Appearances by class")
        self.setMouseTracking(True)
        self.hide()

    def show_scan(self, shown: ShownScan | None, duration: float | None) -> None:
        if shown is self._shown:
            return
        self._shown, self._bars_state = shown, None
        self.lanes = lanes_of(shown.appearances) if shown else []
        self._duration = duration or (shown and shown.scan.watched[-1][1]) or 1.0
        self.thumbnail.hide()
        self.setFixedHeight(len(self.lanes) * px(_LANE_PX) + px(4))
        self.setVisible(bool(self.lanes))
        self.update()

    def show_time(self, seconds: float) -> None:
        if seconds != self._now:
            self._now = seconds
            self.update()

    def x_of(self, seconds: float) -> float:
        groove = self._timeline.groove().translated(self._timeline.x() - self.x(), 0)
        return groove.left() + groove.width() * min(seconds / self._duration, 1.0)

    def _seconds_at(self, x: float) -> float:
        left, right = self.x_of(0), self.x_of(self._duration)
        return (x - left) / (right - left) * self._duration

    def _appearance_at(self, place: QPointF) -> Appearance | None:
        """Find the appearance under the mouse. Of several, it is the one whose picture is nearest in time."""
        row = int(place.y() // px(_LANE_PX))
        if not 0 <= row < len(self.lanes):
            return None
        earliest, seconds, latest = (self._seconds_at(place.x() + side * px(_REACH_PX)) for side in (-1, 0, 1))
        near = [each for each in self.lanes[row].appearances if each.start <= latest and earliest <= each.end]
        return min(near, key=lambda each: abs(each.best_at - seconds), default=None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        appearance = self._appearance_at(event.position())
        if appearance and event.button() == Qt.MouseButton.LeftButton:
            self.sought.emit(appearance.start)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        appearance, window = self._appearance_at(event.position()), self.window()
        if appearance is None or self._shown is None:
            self.thumbnail.hide()
            return
        pixels = self._shown.thumbnail(appearance)
        if pixels is not None:
            self.picture.setPixmap(QPixmap.fromImage(image_of(pixels)))
        self.picture.setVisible(pixels is not None)
        self._caption.setText(f"{appearance.label}{DOT}{times_text(appearance)}")
        self.thumbnail.setParent(window)
        self.thumbnail.show()
        self.thumbnail.adjustSize()
        size, mouse = self.thumbnail.size(), self.mapTo(window, event.position().toPoint())
        left = max(0, min(mouse.x() - size.width() // 2, window.width() - size.width()))
        self.thumbnail.move(left, self._timeline.mapTo(window, QPoint()).y() - size.height() - px(8))

    def leaveEvent(self, event: QEvent) -> None:
        self.thumbnail.hide()

    def hideEvent(self, event: QHideEvent) -> None:
        self.thumbnail.hide()

    def paintEvent(self, event: QPaintEvent) -> None:
        state = self.size(), self._timeline.geometry(), self.devicePixelRatioF(), theme.colors
        if state != self._bars_state:
            self._bars, self._bars_state = self._painted_bars(), state
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._bars)
            playhead = QRectF(self.x_of(self._now), 0, 1, len(self.lanes) * px(_LANE_PX))
            painter.fillRect(playhead, QColor(theme.colors.text))

    def _painted_bars(self) -> QPixmap:
        """Paint the titles and the bars. What was not scanned has no background, and what rests is faint."""
        bars = QPixmap(self.size() * self.devicePixelRatioF())
        bars.setDevicePixelRatio(self.devicePixelRatioF())
        bars.fill(Qt.GlobalColor.transparent)
        left, width = self.x_of(0), self.x_of(self._duration) - self.x_of(0)
        title_px = round(left) - px(14)

        def bar(row: int, start: float, end: float) -> QRectF:
            from_x, to_x = (left + width * min(seconds / self._duration, 1.0) for seconds in (start, end))
            return QRectF(from_x, row * px(_LANE_PX) + px(2), max(to_x - from_x, px(2)), px(_LANE_PX - 4))

        with QPainter(bars) as painter:
            painter.setFont(theme.font(11))
            painter.setPen(QColor(theme.colors.muted))
            for row, lane in enumerate(self.lanes):
                title = painter.fontMetrics().elidedText(lane.title, Qt.TextElideMode.ElideRight, title_px)
                place = QRectF(px(6), row * px(_LANE_PX), title_px, px(_LANE_PX))
                painter.drawText(place, RIGHT | Qt.TextFlag.TextSingleLine, title)
                for span in self._shown.scan.watched if self._shown else ():
                    painter.fillRect(bar(row, *span), QColor(theme.colors.raised))
                for appearance in lane.appearances:
                    presence, color = (
                        bar(row, appearance.start, appearance.end),
                        theme.color_of_class(appearance.class_id),
                    )
                    color.setAlphaF(_RESTING_OPACITY)
                    painter.fillRect(presence, QColor(theme.colors.raised))  # Or several faint bars would add up.
                    painter.fillRect(presence, color)
                for appearance in lane.appearances:
                    for span in appearance.active if appearance.moved else ():
                        painter.fillRect(bar(row, *span), theme.color_of_class(appearance.class_id))
        return bars
