"""Text that is never read as markup."""

import html

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QLabel,
    QSizePolicy,
)

from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.theme import px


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
