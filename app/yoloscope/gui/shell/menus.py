"""Turns a table of commands into Qt's actions, menus and keys, and into the sheet that lists the keys."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDialog, QMainWindow, QMenu, QScrollArea, QWidget

from yoloscope import __version__
from yoloscope.gui.state.workers import Workers
from yoloscope.gui.widgets.layout import Part, column, frame, resize_within_screen, row
from yoloscope.gui.widgets.text import heading, label, tooltip

# A shortcut would take these from a focused button, slider or list. They act only when no widget wants them.
_SHARED_KEYS = ("Space", "Left", "Right", "Up", "Down", "Home", "PgUp", "PgDown")
_COLUMNS = (("&Playback", "&Search", "&Grid"), ("&View", "&Count", "&Booth"), ("&File", "&Model"))
_MOUSE = "The wheel zooms, a drag pans, and a double click enlarges. Delete removes the selected line or zone."


@dataclass(frozen=True)
class Command:
    name: str
    title: str
    run: Callable[[], object]
    keys: tuple[str, ...] = ()
    enabled: Callable[[], object] = lambda: True
    checked: Callable[[], object] | None = None
    asks: bool = False
    """It opens a dialog or menu, which the booth never does."""


Menus = dict[str, list[Command | None]]
"""None is a separator."""


def key_text(key: str) -> str:
    return QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText)


class MenuSet:
    def __init__(self, window: QMainWindow, table: Menus, workers: Workers) -> None:
        self.table = table
        self.actions: dict[str, QAction] = {}
        self.menus: dict[str, QMenu] = {}
        self._commands = [command for commands in table.values() for command in commands if command]
        self._workers = workers
        self._is_booth = False
        for title, commands in table.items():
            self.menus[title] = menu = window.menuBar().addMenu(title)
            for command in commands:
                if command is None:
                    menu.addSeparator()
                else:
                    self.actions[command.name] = action = self._action(window, command)
                    menu.addAction(action)
                    window.addAction(action)  # Its keys then work while the menu bar is hidden.
        self.menus["&Booth"].menuAction().setVisible(False)  # The booth has no menu bar, and only there do they act.

    def _action(self, window: QMainWindow, command: Command) -> QAction:
        shown_key = key_text(command.keys[0]) if command.keys else ""
        action = QAction(f"{command.title}\t{shown_key}" if shown_key else command.title, window)
        action.setShortcuts([QKeySequence(key) for key in command.keys if key not in _SHARED_KEYS])
        action.setToolTip(tooltip(command.title.rstrip("…") + (f"  ({shown_key})" if shown_key else "")))
        action.setCheckable(command.checked is not None)
        action.setAutoRepeat(command.name.startswith(("step", "zoom", "pan ")))
        action.triggered.connect(partial(self._run, command))
        return action

    def _run(self, command: Command, _checked: bool = False) -> None:
        with self._workers.reporting(command.name):
            command.run()
        self.refresh(booth=self._is_booth)

    def refresh(self, *, booth: bool) -> None:
        self._is_booth = booth
        for command in self._commands:
            action = self.actions[command.name]
            action.setEnabled(bool(command.enabled()) and not (booth and command.asks))
            if command.checked:
                action.setChecked(bool(command.checked()))

    def press(self, event: QKeyEvent) -> bool:
        """Act on a key that no widget wanted. False if it means nothing."""
        if event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier:
            return False
        key = QKeySequence(event.key()).toString()
        command = next((command for command in self._commands if key in _SHARED_KEYS and key in command.keys), None)
        if command and self.actions[command.name].isEnabled():
            self.actions[command.name].trigger()
        return command is not None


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
