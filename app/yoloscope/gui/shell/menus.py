"""Turns the table of commands into Qt's actions, menus and keys."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from yoloscope.gui.state.workers import Workers
from yoloscope.gui.widgets.command import Command, Menus, key_text
from yoloscope.gui.widgets.labels import tooltip

# A shortcut would take these from a focused button, slider or list. They act only when no widget wants them.
_SHARED_KEYS = ("Space", "Left", "Right", "Up", "Down", "Home", "PgUp", "PgDown")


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
