"""Booth mode's large figures: the rate on the left, the counts on the right, and a sign while it records."""

import math

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter

from yoloscope.gui.state.presenter import RenderedFrame
from yoloscope.gui.viewer.captions import plate, plate_size
from yoloscope.gui.widgets.theme import px
from yoloscope.gui.widgets.words import DOT, arrows
from yoloscope.regions import Line, Tally

_MOST_TALLIES = 6
_FULL_SIZE_TALLIES = 2
RECORDING_RED = QColor(200, 30, 40)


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


def paint_recording_sign(painter: QPainter, room: QRectF, text: str, panes: int) -> None:
    """Paint a red sign in the left corner that the large figures leave free."""
    margin = room.height() / 36
    within = room.adjusted(margin, margin, -margin, -margin)
    size = max(12, 3 * room.height() / px(100))
    plate(painter, [(f"● {text}", size)], within.bottomLeft() if panes > 1 else within.topLeft(), within, RECORDING_RED)
