"""Rows, columns and frames."""

from collections.abc import Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QLayout,
    QScrollArea,
    QWidget,
)

from yoloscope.gui.widgets.theme import px

LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
Part = QWidget | QLayout | int | None
"""In a row or column, a number is a gap, and None takes up the slack."""


def row(*parts: Part, gap: int = 8, margins: tuple[int, int] = (0, 0)) -> QBoxLayout:
    return _box(QBoxLayout.Direction.LeftToRight, parts, gap, margins)


def column(*parts: Part, gap: int = 8, margins: tuple[int, int] = (0, 0)) -> QBoxLayout:
    return _box(QBoxLayout.Direction.TopToBottom, parts, gap, margins)


def _box(direction: QBoxLayout.Direction, parts: Sequence[Part], gap: int, margins: tuple[int, int]) -> QBoxLayout:
    box = QBoxLayout(direction)
    box.setSpacing(px(gap))
    box.setContentsMargins(*(px(margin) for margin in margins * 2))
    for part in parts:
        if part is None:
            box.addStretch(1)
        elif isinstance(part, int):
            box.addSpacing(px(part))
        elif isinstance(part, QLayout):
            box.addLayout(part)
        else:
            box.addWidget(part)
    return box


def frame(name: str, layout: QLayout) -> QFrame:
    """`name` selects its look in the style sheet."""
    made = QFrame()
    made.setObjectName(name)
    made.setLayout(layout)
    return made


def scrolling(content: QWidget) -> QScrollArea:
    """Up and down only."""
    content.setObjectName("page")
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(content)
    return area


def resize_within_screen(dialog: QWidget, size: QSize) -> None:
    """It leaves room for the window manager's frame."""
    dialog.resize(size.boundedTo(dialog.screen().availableSize() - QSize(20, 50)))
