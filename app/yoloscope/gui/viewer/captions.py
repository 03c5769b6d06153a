"""Words painted over the picture: the object under the mouse, the sides of a comparison, and the booth's figures."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen

from yoloscope.catalog.titles import model_titles
from yoloscope.gui.state.pane import Pane
from yoloscope.gui.state.presenter import RenderedFrame
from yoloscope.gui.viewer.placement import ScreenPlacement
from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.text import DOT, arrows, milliseconds_text
from yoloscope.gui.widgets.theme import px
from yoloscope.regions import Line, Point, Tally
from yoloscope.results import NO_TRACK, Detections

_PLATE = QColor(11, 12, 15, 215)
_PAD_IN_LINES = 0.45
_MOST_TALLIES = 6
_FULL_SIZE_TALLIES = 2
_MOST_CLASSES = 6
RECORDING_RED = QColor(200, 30, 40)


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
    covered = QRectF(QPointF(left, top), size)
    painter.drawRoundedRect(covered, pad, pad)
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
    """Find the smallest box at a point, since a large one can always be reached elsewhere."""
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
    shown, rect = placement.shown, placement.rect(pane)
    detections = (shown.carried or shown.panes[pane].result).detections
    row = object_at(detections, placement.to_source(mouse, pane))
    if row is None or not rect.contains(mouse):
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


def tally_words(tally: Tally, *, mirror: bool) -> tuple[str, str]:
    """A large figure, and the line under it. The way to the left of the screen comes first."""
    region, totals = tally.region, tally.totals()
    if not isinstance(region, Line):
        return f"{totals['inside']:,} inside", DOT.join((region.name, f"{totals['entries']:,} entered"))
    ways = zip(arrows(region, mirror=mirror), totals.values(), region.sides or ("", ""), strict=True)
    first, second = sorted(ways, key=lambda way: way[0] not in "←↖↙↑")
    halves = f"{first[0]} {first[1]:,} {first[2]}".strip(), f"{second[1]:,} {second[2]}".strip() + f" {second[0]}"
    return "    ".join(halves), region.name


def paint_booth(painter: QPainter, room: QRectF, shown: RenderedFrame, readout: tuple[str, str]) -> list[QRectF]:
    """In rows along the bottom, or along the top where a comparison has its captions below."""
    unit, margin = min(room.height(), room.width() * 9 / 16) / px(100), room.height() / 36
    within, is_on_top = room.adjusted(margin, margin, -margin, -margin), len(shown.panes) > 1
    edge = within.top() if is_on_top else within.bottom()

    def lines(words: tuple[str, str], size: float) -> list[tuple[str, float]]:
        return [(words[0], size * unit), (words[1], max(11, 0.4 * size * unit))]

    look = shown.panes[0].look
    tallies = shown.result.tallies[:_MOST_TALLIES] if look.regions else ()
    left = within.adjusted(0, 0, -within.width() * 0.6 * bool(tallies), 0)
    covered = [plate(painter, lines(readout, 5 if tallies else 6.5), QPointF(left.left(), edge), left)]
    within.setLeft(covered[0].right() + margin)
    size, gap = 8 / math.sqrt(max(1, len(tallies) / _FULL_SIZE_TALLIES)), margin / 2
    row = QRectF(within)
    for tally in reversed(tallies):
        words = lines(tally_words(tally, mirror=look.mirror), size)
        if row != within and plate_size(words).width() > row.width():
            if is_on_top:
                within.setTop(covered[-1].bottom() + gap)
            else:
                within.setBottom(covered[-1].top() - gap)
            row = QRectF(within)
        covered.append(plate(painter, words, row.topRight() if is_on_top else row.bottomRight(), row))
        row.setRight(covered[-1].left() - gap)
    return covered


class ClassCount(NamedTuple):
    class_id: int
    label: str
    objects: int


def class_tally(shown: RenderedFrame) -> list[ClassCount]:
    """Count the objects of the commonest classes. A comparison has its own counts under each side."""
    detections = shown.result.detections
    if len(shown.panes) > 1 or detections.task == "classify":
        return []
    counts = Counter(zip(detections.class_ids.tolist(), detections.labels, strict=True))
    tally = [ClassCount(class_id, label, count) for (class_id, label), count in counts.items()]
    return sorted(tally, key=lambda each: (-each.objects, each.class_id))[:_MOST_CLASSES]


def paint_class_tally(painter: QPainter, room: QRectF, tally: Sequence[ClassCount]) -> None:
    """Paint it down the top right corner, with a bar in each class's colour."""
    margin = room.height() / 36
    within = room.adjusted(room.width() * 0.7, margin, -margin, -margin)
    size = max(11, 3 * min(room.height(), room.width() * 9 / 16) / px(100))
    for class_id, label, objects in tally:
        covered = plate(painter, [(f"{objects:,}  {label}", size)], within.topRight(), within)
        bar = covered.height() / 9
        place = QRectF(covered.left() + bar, covered.top() + 2 * bar, bar, 5 * bar)
        painter.fillRect(place, theme.color_of_class(class_id))
        within.setTop(covered.bottom() + margin / 4)


def paint_recording_sign(painter: QPainter, room: QRectF, text: str, panes: int) -> None:
    """Paint a red sign in the left corner that the large figures leave free."""
    margin = room.height() / 36
    within = room.adjusted(margin, margin, -margin, -margin)
    size = max(12, 3 * room.height() / px(100))
    plate(painter, [(f"● {text}", size)], within.bottomLeft() if panes > 1 else within.topLeft(), within, RECORDING_RED)
