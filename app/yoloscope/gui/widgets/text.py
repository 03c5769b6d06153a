"""Labels whose text is never read as markup, and figures as the window writes them."""

import html
import math

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QLabel,
    QSizePolicy,
)

from yoloscope.gui.state.timing import RecentTiming
from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.theme import px
from yoloscope.regions import Line

TASKS = {
    "detect": "Detection",
    "segment": "Segmentation",
    "pose": "Pose",
    "obb": "Oriented boxes",
    "classify": "Classification",
}
DOT = "  ·  "
FASTER_HINT = "Calibrates an INT8 copy of the model on this source, and uses it if it is faster and agrees"
_ARROWS = "→↘↓↙←↖↑↗"


def tooltip(text: str) -> str:
    return f'<span style="white-space: pre">{html.escape(text)}</span>' if text else ""


def label(text: str = "", tone: str = "", *, size: float = 13, strong: bool = False, wrap: bool = False) -> QLabel:
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text)
    made.setProperty("tone", tone)
    made.setFont(theme.font(size, strong=strong))
    if wrap:
        made.setWordWrap(True)
        made.setMinimumWidth(px(40))  # Or one long word, such as a path, would widen the window.
    return made


def heading(text: str) -> QLabel:
    return label(text, "heading", size=12, strong=True)


class ElidedLabel(QLabel):
    """One line of changing text. It is shortened to fit, and never makes its neighbours move."""

    def __init__(self, name: str, tone: str = "muted", size: float = 12) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("tone", tone)
        self.setFont(theme.font(size))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
            painter.drawText(self.rect(), self.alignment() | Qt.TextFlag.TextSingleLine, shown)


def milliseconds_text(milliseconds: float) -> str:
    return f"{milliseconds:.1f} ms" if milliseconds < 9.95 else f"{milliseconds:.0f} ms"


def fps_text(summary: RecentTiming | None) -> str:
    return _fps_text(summary.fps if summary else 0)


def rates_text(summary: RecentTiming | None) -> str:
    """Give the rate of a live source's picture as well as the model's."""
    if summary is None or not summary.shown_fps:
        return fps_text(summary)
    return f"{_fps_text(summary.shown_fps)} shown{DOT}{fps_text(summary)} inferred"


def _fps_text(fps: float) -> str:
    return f"{fps:.1f} FPS" if 0 < fps < 9.95 else f"{fps:.0f} FPS"


def arrows(line: Line, *, mirror: bool) -> tuple[str, str]:
    """The ways on the screen that lead to its left side and to its right."""
    (x1, y1), (x2, y2) = line.points
    eighth = round(math.atan2(x1 - x2, (y1 - y2) if mirror else (y2 - y1)) / (math.pi / 4))
    return _ARROWS[eighth % 8], _ARROWS[(eighth + 4) % 8]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
