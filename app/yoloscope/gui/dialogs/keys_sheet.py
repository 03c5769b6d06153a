"""The sheet of keys."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QScrollArea, QWidget

from yoloscope import __version__
from yoloscope.gui.widgets.command import Menus, key_text
from yoloscope.gui.widgets.labels import heading, label
from yoloscope.gui.widgets.layout import Part, column, frame, resize_within_screen, row

_COLUMNS = (("&Playback",), ("&View", "&Count"), ("&File", "&Model", "&Grid"))
_MOUSE = "The wheel zooms, a drag pans, and a double click enlarges. Delete removes the selected line or zone."


class KeysSheet(QDialog):
    def __init__(self, parent: QWidget, table: Menus) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keys")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        columns = []
        for titles in _COLUMNS:
            parts: list[Part] = []
            for title in titles:
                parts += [8, heading(title.replace("&", ""))]
                parts += [
                    row(
                        label(command.title.rstrip("…"), size=12),
                        None,
                        label(key_text(command.keys[0]), "key", size=11),
                    )
                    for command in table[title]
                    if command and command.keys
                ]
            columns.append(column(*parts, None, gap=4))
        head = row(label("Keys", size=17, strong=True), None, label(f"yoloscope {__version__}", "muted", size=12))
        foot = label(_MOUSE, "muted", size=12, wrap=True)
        page = frame("page", column(head, row(*columns, gap=32), foot, gap=10, margins=(24, 18)))
        scroller = QScrollArea()
        scroller.setAccessibleName("Keys")
        scroller.setWidgetResizable(True)
        scroller.setWidget(page)
        self.setLayout(column(scroller))
        resize_within_screen(self, page.sizeHint() + QSize(12, 12))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Question:
            self.close()
        else:
            super().keyPressEvent(event)
