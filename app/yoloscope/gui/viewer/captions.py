"""Words painted over the picture: the object under the mouse, and the sides of a comparison."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen

from yoloscope.catalog.titles import model_titles
from yoloscope.gui.state.pane import Pane
from yoloscope.gui.viewer.placement import ScreenPlacement
from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.theme import px
from yoloscope.gui.widgets.words import DOT, milliseconds_text
from yoloscope.regions import Point
from yoloscope.results import NO_TRACK, Detections

_PLATE = QColor(11, 12, 15, 215)
_PAD_IN_LINES = 0.45


def plate_size(lines: Sequence[tuple[str, float]]) -> QSizeF:
    metrics = [QFontMetricsF(font) for font in _fonts(lines)]
    pad = metrics[-1].height() * _PAD_IN_LINES
    width = max(each.horizontalAdvance(text) for each, (text, _) in zip(metrics, lines, strict=True))
    return QSizeF(math.ceil(width + 3 * pad) + 1, sum(each.height() for each in metrics) + 2 * pad)


def _fonts(lines: Sequence[tuple[str, float]]) -> list[QFont]:
    return [theme.font(size, strong=not index) for index, (_, size) in enumerate(lines)]


def plate(
    painter: QPainter, lines: Sequence[tuple[str, float]], at: QPointF, within: QRectF, color: QColor = _PLATE
) -> QRectF:
    """Lines of text and their sizes, the first one strong. It moves and shortens them to stay `within`."""
    fonts, size = _fonts(lines), plate_size(lines)
    size.setWidth(min(size.width(), within.width()))
    pad = QFontMetricsF(fonts[-1]).height() * _PAD_IN_LINES
    left = max(within.left(), min(at.x(), within.right() - size.width()))
    top = max(within.top(), min(at.y(), within.bottom() - size.height()))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(color)
    painter.drawRoundedRect(covered := QRectF(QPointF(left, top), size), pad, pad)
    top += pad
    for index, ((text, _), font) in enumerate(zip(lines, fonts, strict=True)):
        metrics = QFontMetricsF(font)
        painter.setFont(font)
        painter.setPen(QColor("#c3c9d4" if index else "white"))
        shown = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, size.width() - 3 * pad)
        painter.drawText(QPointF(left + 1.5 * pad, top + metrics.ascent()), shown)
        top += metrics.height()
    return covered


def object_at(detections: Detections, point: Point) -> int | None:
    """The smallest box there, since a large one can always be reached elsewhere."""
    boxes = detections.xyxy
    rows = np.flatnonzero(((boxes[:, :2] <= point) & (boxes[:, 2:] >= point)).all(axis=1))
    if not len(rows) or detections.task == "classify":
        return None
    return int(rows[np.argmin((boxes[rows, 2:] - boxes[rows, :2]).prod(axis=1))])


def object_words(detections: Detections, row: int) -> tuple[str, str]:
    x1, y1, x2, y2 = detections.xyxy[row].tolist()
    track_id = NO_TRACK if detections.track_ids is None else int(detections.track_ids[row])
    title = detections.labels[row] + ("" if track_id == NO_TRACK else f"  #{track_id}")
    return title, f"score {detections.scores[row]:.2f}{DOT}{x2 - x1:.0f} × {y2 - y1:.0f} px"


def paint_hover(painter: QPainter, placement: ScreenPlacement, mouse: QPointF) -> None:
    pane = placement.pane_at(mouse)
    detections, rect = placement.shown.panes[pane].result.detections, placement.rect(pane)
    if not rect.contains(mouse) or (row := object_at(detections, placement.to_source(mouse, pane))) is None:
        return
    x1, y1, x2, y2 = detections.xyxy[row].tolist()
    box = QRectF(placement.to_screen((x1, y1), pane), placement.to_screen((x2, y2), pane)).normalized()
    painter.setPen(QPen(QColor("white"), 1.5))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRect(box.intersected(rect))
    title, details = object_words(detections, row)
    within = QRectF(QPointF(), placement.room.toSizeF())
    plate(painter, [(title, 13), (details, 12)], mouse + QPointF(px(14), px(16)), within)


def side_words(pane: Pane, panes: Sequence[Pane]) -> tuple[str, str, str]:
    assert pane.loaded and pane.unshared is not None
    latency = milliseconds_text(sum(pane.result.stage_ms[step] for step in ("fit", "infer", "decode")))
    found = f"{len(pane.result.detections)} found, {len(pane.unshared)} only here"
    title = model_titles(each.loaded.name for each in panes if each.loaded)[pane.loaded.name]
    return title, DOT.join((pane.loaded.place, latency)), found


def paint_sides(painter: QPainter, placement: ScreenPlacement) -> list[QRectF]:
    """Under each picture where there is room, and else over its lower edge."""
    covered = []
    for index, pane in enumerate(placement.shown.panes):
        rect, (title, *details) = placement.rect(index), side_words(pane, placement.shown.panes)
        within = QRectF(rect.left() + px(6), 0, rect.width() - px(12), placement.room.height() - px(8))
        lines = [(title, 13), *((line, 12) for line in details)]
        covered.append(plate(painter, lines, rect.bottomLeft() + QPointF(0, px(8)), within))
    return covered
