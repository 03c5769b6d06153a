"""Drawing and dragging lines, zones, ignored areas and the ground with the mouse, and drawing the crop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPainterPathStroker, QPen, QPolygonF, QRegion

from yoloscope.gui.state.region_edits import TOPIC
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.tile import Tile
from yoloscope.gui.viewer.captions import plate
from yoloscope.gui.viewer.placement import ScreenPlacement
from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.theme import px
from yoloscope.option_parsers import Box
from yoloscope.regions import Ground, IgnoredArea, Line, Point, Shape, Zone, check_region


class Crop:
    """The tool that marks the part of the picture that is inferred."""


Tool = type[Line] | type[Zone] | type[IgnoredArea] | type[Ground] | type[Crop]
_REACH_PX = 9
_POINT_COUNTS: dict[Tool, int] = {Line: 2, Crop: 2, Ground: 4}
_HINTS: dict[Tool, str] = {
    Crop: "Drag over the part that the model is to see. Esc cancels.",
    Line: "Click both ends of the line, or drag. Esc cancels.",
    Zone: "Click each corner, then the first again or Enter. Esc cancels.",
    IgnoredArea: "Click each corner of what is to be ignored, then the first again or Enter. Esc cancels.",
    Ground: "Click the four corners of a rectangle on the ground, in order. Esc cancels.",
}


@dataclass(frozen=True)
class Grip:
    region: Shape
    corner: int | None
    """None is the whole region."""


class RegionEditor:
    """Draws and drags regions, the ground and the crop with the mouse.

    The session hears of a region only once it is finished or let go, so its counts are not reset all the way.
    """

    def __init__(
        self, session: Session, tile: Tile, changed: Callable[[], None], ask_lengths: Callable[[Sequence[Point]], None]
    ) -> None:
        """`ask_lengths` gets the ground's corners, once all four are drawn."""
        self.tool: Tool | None = None
        self.selected: Shape | None = None
        self._session, self._tile, self._changed, self._ask_lengths = session, tile, changed, ask_lengths
        self._points: list[Point] = []
        self._drag: tuple[Grip, Point] | None = None
        self._dragged: Shape | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self.tool or self._drag)

    def take_tool(self, tool: Tool | None) -> None:
        """Take a tool in hand. None gives up whatever was begun."""
        self.tool, self.selected, self._points, self._drag, self._dragged = tool, None, [], None, None
        hidden, needed = self._session.settings.hide, {"regions", "grid"} if tool is Ground else {"regions"}
        if tool not in (None, Crop) and needed.intersection(hidden):
            self._session.change(hide=tuple(name for name in hidden if name not in needed))
        self._changed()

    def delete_selected(self) -> None:
        if self.selected and self.selected in self._tile.regions.shapes:
            self._tile.regions.delete(self.selected)
        self.take_tool(None)

    def undo(self) -> None:
        """Take back the last point of the shape in hand, or else the last change."""
        if self._points:
            self.take_back_point()
            self._changed()
        else:
            self.take_tool(None)
            self._tile.regions.undo()

    def grip_at(self, placement: ScreenPlacement, place: QPointF) -> Grip | None:
        """Find what the mouse can drag: a corner, else an edge, else the inside of a zone or ignored area."""
        if placement.pane_at(place):
            return None
        shapes = [(region, _polygon(placement, region.points)) for region in reversed(self._visible(placement))]
        for region, polygon in shapes:
            for corner, point in enumerate(polygon.toList()):
                if QLineF(point, place).length() <= px(_REACH_PX):
                    return Grip(region, corner)
        for region, polygon in shapes:
            path, stroker = QPainterPath(), QPainterPathStroker()
            path.addPolygon(polygon)
            path.closeSubpath()
            stroker.setWidth(px(_REACH_PX) * 1.5)
            if stroker.createStroke(path).contains(place):
                return Grip(region, None)
        is_zoomed = self._tile.presenter.viewport.zoom > 1  # Then a drag inside a zone pans.
        inside = (region for region, polygon in shapes if polygon.containsPoint(place, Qt.FillRule.OddEvenFill))
        grips = (Grip(region, None) for region in inside if not isinstance(region, Ground))
        return None if is_zoomed else next(grips, None)

    def _visible(self, placement: ScreenPlacement) -> list[Shape]:
        look = placement.shown.panes[0].look
        shapes = self._tile.regions.shapes if look.regions else ()
        return [shape for shape in shapes if look.grid or not isinstance(shape, Ground)]

    def press(self, placement: ScreenPlacement, place: QPointF) -> bool:
        """False if the press is not the editor's."""
        if self.tool:
            is_full = self.tool is Ground and len(self._points) == 4
            if is_full or (len(self._points) >= 3 and self._is_at(placement, place, 0)):
                self.finish()
            elif not (self._points and self._is_at(placement, place, -1)):
                self._add_point(placement, place)
            return True
        grip = self.grip_at(placement, place)
        self.selected = grip.region if grip else None
        self._drag = (grip, placement.to_source(place)) if grip else None
        return grip is not None

    def move(self, placement: ScreenPlacement, place: QPointF) -> None:
        if self._drag is None:
            return
        (grip, start), now, size = self._drag, placement.to_source(place), placement.shown.result.frame.picture.size
        moving = grip.region.points if grip.corner is None else [grip.region.points[grip.corner]]
        shift = [
            max(-min(values), min(round(now[axis] - start[axis]), size[axis] - max(values)))
            for axis, values in enumerate(zip(*moving, strict=True))
        ]
        points = tuple(
            (x + shift[0], y + shift[1]) if grip.corner in (None, index) else (x, y)
            for index, (x, y) in enumerate(grip.region.points)
        )
        self._dragged = replace(grip.region, points=points)

    def release(self, placement: ScreenPlacement, place: QPointF) -> None:
        if self.tool in (Line, Crop) and self._points and not self._is_at(placement, place, 0):
            self._add_point(placement, place)
        drag, dragged, self._drag, self._dragged = self._drag, self._dragged, None, None
        if drag and dragged and dragged != drag[0].region:
            with self._session.workers.reporting(TOPIC):
                self._tile.regions.change(drag[0].region, dragged)
                self.selected = dragged

    def take_back_point(self) -> None:
        self._points = self._points[:-1]

    def finish(self) -> None:
        """Close the shape in hand, and add it.

        A shape that cannot count is explained, and stays in hand to be corrected.
        """
        if self.tool is Crop and len(self._points) == 2:
            corners, self._points = self._points, []
            with self._session.workers.reporting(TOPIC):
                self._tile.set_crop(corners)
                self.take_tool(None)
        elif self.tool is Line or self.tool is Zone:
            with self._session.workers.reporting(TOPIC):
                region = self._tile.regions.add(self.tool, self._points)
                self.take_tool(None)
                self.selected = region
            if self.tool is Line:
                self._points = []
        elif self.tool is IgnoredArea:
            with self._session.workers.reporting(TOPIC):
                self.put(IgnoredArea(tuple(self._points)))
        elif self.tool is Ground:
            with self._session.workers.reporting(TOPIC):
                check_region(Ground(tuple(self._points), (1, 1)))  # So that nobody types lengths in vain.
                self._ask_lengths(self._points)

    def put(self, shape: IgnoredArea | Ground) -> None:
        """Add a finished shape, and select it."""
        self._tile.regions.put(shape)
        self.take_tool(None)
        self.selected = shape

    def _add_point(self, placement: ScreenPlacement, place: QPointF) -> None:
        (x, y), (width, height) = placement.to_source(place), placement.shown.result.frame.picture.size
        self._points.append((max(0, min(round(x), width)), max(0, min(round(y), height))))
        if self.tool and len(self._points) == _POINT_COUNTS.get(self.tool):
            self.finish()

    def _is_at(self, placement: ScreenPlacement, place: QPointF, index: int) -> bool:
        rect = placement.rect()
        inside = QPointF(max(rect.left(), min(place.x(), rect.right())), max(rect.top(), min(place.y(), rect.bottom())))
        return QLineF(placement.to_screen(self._points[index]), inside).length() <= px(_REACH_PX)

    def paint(self, painter: QPainter, placement: ScreenPlacement, mouse: QPointF | None) -> None:
        if self.tool:
            polygon = _polygon(placement, self._points)
            if self.tool is Crop and self._points and mouse is not None:
                _dim_around(painter, placement.rect(), QRectF(polygon.toList()[0], mouse))
            else:
                _paint_shape(painter, polygon, mouse, closed=len(self._points) == _POINT_COUNTS.get(self.tool))
            room = QRectF(QPointF(), placement.room.toSizeF()).adjusted(px(10), px(10), -px(10), -px(10))
            for number, corner in enumerate(polygon.toList() if self.tool is Ground else (), 1):
                plate(painter, [(str(number), 12)], corner + QPointF(px(6), px(6)), room)
            plate(painter, [(_HINTS[self.tool], 12)], room.bottomLeft(), room)
            return
        selected, dragged = self.selected, self._dragged
        if dragged:
            _paint_shape(painter, _polygon(placement, dragged.points), None, closed=not isinstance(dragged, Line))
        elif selected and selected in self._visible(placement):
            # Its edges are in the picture already, where they keep off the labels.
            _paint_corners(painter, _polygon(placement, selected.points))


def paint_crop(painter: QPainter, placement: ScreenPlacement, box: Box) -> None:
    for pane in range(len(placement.shown.panes)):
        corners = placement.to_screen(box[:2], pane), placement.to_screen(box[2:], pane)
        _dim_around(painter, placement.rect(pane), QRectF(*corners))


def _dim_around(painter: QPainter, picture: QRectF, part: QRectF) -> None:
    part = part.normalized().intersected(picture)
    for rect in QRegion(picture.toRect()) - QRegion(part.toRect()):  # type: ignore[attr-defined]
        painter.fillRect(rect, QColor(0, 0, 0, 140))
    painter.setPen(QPen(QColor("white"), px(1), Qt.PenStyle.DashLine))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRect(part)


def _polygon(placement: ScreenPlacement, points: tuple[Point, ...] | list[Point]) -> QPolygonF:
    return QPolygonF([placement.to_screen(point) for point in points])


def _paint_shape(painter: QPainter, polygon: QPolygonF, towards: QPointF | None, *, closed: bool) -> None:
    corners, accent = polygon.toList(), QColor(theme.DARK.accent)
    ending = corners[:1] if closed else [towards] if towards is not None else []
    for color, width in ((QColor(0, 0, 0, 150), 4), (accent, 2)):
        painter.setPen(QPen(color, px(width)))
        painter.drawPolyline(QPolygonF([*corners, *ending]))
    _paint_corners(painter, polygon)


def _paint_corners(painter: QPainter, polygon: QPolygonF) -> None:
    painter.setPen(QPen(QColor(theme.DARK.accent), px(2)))
    painter.setBrush(QColor("white"))
    for corner in polygon.toList():
        painter.drawEllipse(corner, px(5), px(5))
