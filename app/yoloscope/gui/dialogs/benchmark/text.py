"""Shows a user's text as text: Qt would read a file called <b>.onnx as markup."""

from html import escape

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QSizePolicy


def plain_tip(text: str) -> str:
    return text and f"<p>{escape(text)}</p>"


def plain_label(name: str) -> QLabel:
    """It wraps, and a long path in it cannot widen the dialog."""
    label = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
    label.setAccessibleDescription(name)  # its accessible name stays its text
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label
