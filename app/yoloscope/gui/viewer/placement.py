"""Where the rendered pictures lie in the widget that shows them."""

from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, QSize

from yoloscope.gui.state.presenter import RenderedFrame
from yoloscope.gui.state.viewport import PANE_GAP_PX, to_source, to_view
from yoloscope.regions import Point


@dataclass(frozen=True)
class ScreenPlacement:
    """Maps by what is on the screen, not by what was last asked for, so the mouse always hits what the user sees."""

    shown: RenderedFrame
    room: QSize

    def rect(self, pane: int = 0) -> QRectF:
        """In logical pixels, on whole device pixels."""
        (width, height), ratio, panes = self.shown.view.size, self.shown.view.pixel_ratio, len(self.shown.panes)
        left = (round(self.room.width() * ratio) - panes * width - (panes - 1) * PANE_GAP_PX) // 2
        top = (round(self.room.height() * ratio) - height) // 2
        return QRectF((left + pane * (width + PANE_GAP_PX)) / ratio, top / ratio, width / ratio, height / ratio)

    def pane_at(self, place: QPointF) -> int:
        return len(self.shown.panes) - 1 if place.x() > self.room.width() / 2 else 0

    def to_source(self, place: QPointF, pane: int = 0) -> Point:
        inside = (place - self.rect(pane).topLeft()) * self.shown.view.pixel_ratio
        return to_source((inside.x(), inside.y()), self.shown.view, self.shown.panes[0].look.mirror)

    def to_screen(self, point: Point, pane: int = 0) -> QPointF:
        inside = QPointF(*to_view(point, self.shown.view, self.shown.panes[0].look.mirror))
        return self.rect(pane).topLeft() + inside / self.shown.view.pixel_ratio
