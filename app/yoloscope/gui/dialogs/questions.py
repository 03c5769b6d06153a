"""Questions to the user. None runs an event loop of its own, so the picture plays on behind it."""

import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QLineEdit, QToolButton, QWidget

from yoloscope.gui.state import review
from yoloscope.gui.widgets import glyphs, theme
from yoloscope.gui.widgets.controls import button
from yoloscope.gui.widgets.layout import column, row
from yoloscope.gui.widgets.text import label
from yoloscope.gui.widgets.theme import px
from yoloscope.model.formats.readers import MODEL_SUFFIXES, PARTNER_SUFFIXES

MODEL_FILES = f"Models ({' '.join(f'*{suffix}' for suffix in (*MODEL_SUFFIXES, *PARTNER_SUFFIXES))})"
DATASET_FILES = f"Data sets ({' '.join(f'*{suffix}' for suffix in review.SUFFIXES)})"


def ask_file(
    parent: QWidget, title: str, filters: str, chosen: Callable[[Path], object], near: str = "", *, many: bool = False
) -> None:
    """Ask for a file that exists. With `many`, `chosen` is called for each."""
    dialog = _file_dialog(parent, title, chosen, near)
    dialog.setNameFilter(f"{filters};;All files (*)")
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles if many else QFileDialog.FileMode.ExistingFile)
    dialog.open()


def ask_folder(parent: QWidget, title: str, chosen: Callable[[Path], object], near: str = "") -> None:
    dialog = _file_dialog(parent, title, chosen, near)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.open()


def ask_new_file(parent: QWidget, title: str, filters: str, chosen: Callable[[Path], object], name: str) -> None:
    """Ask where to save a file.

    A name without a suffix gets the filter's first, if any. The dialog asks before an existing file is chosen.
    """

    def follow_filter() -> None:
        suffixes = re.findall(r"\*\.(\w+)", f"{dialog.selectedNameFilter()} {filters}")
        dialog.setDefaultSuffix(suffixes[0] if suffixes else "")

    dialog = _file_dialog(parent, title, chosen, "")
    dialog.setNameFilter(filters)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    follow_filter()
    dialog.filterSelected.connect(follow_filter)
    dialog.selectFile(name)
    dialog.open()


def _file_dialog(parent: QWidget, title: str, chosen: Callable[[Path], object], near: str) -> QFileDialog:
    dialog = QFileDialog(parent, title, near)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setOption(QFileDialog.Option.HideNameFilterDetails)
    dialog.setViewMode(QFileDialog.ViewMode.List)
    # Where the system has no dialog of its own, Qt's has black arrows, whatever the theme.
    for name, glyph in (("backButton", "back"), ("forwardButton", "forward"), ("toParentButton", "up")):
        arrow = dialog.findChild(QToolButton, name)
        if arrow:
            arrow.setIcon(glyphs.icon(glyph, theme.colors.text, dialog.devicePixelRatioF()))
    dialog.filesSelected.connect(lambda names: [chosen(Path(name)) for name in names if name])
    return dialog


class TextQuestion(QDialog):
    def __init__(
        self, parent: QWidget, title: str, hint: str, verb: str, answered: Callable[[str], object], text: str = ""
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(px(440))
        self.answer = QLineEdit(text)
        self.answer.setAccessibleName(title)
        self.answer.selectAll()
        confirm = button(verb, self.accept, "primary")
        confirm.setDefault(True)
        self.accepted.connect(lambda: answered(self.answer.text().strip()))
        words = label(title, size=15, strong=True), label(hint, "muted", wrap=True)
        buttons = row(None, button("Cancel", self.reject), confirm)
        self.setLayout(column(*words, self.answer, 4, buttons, gap=10, margins=(20, 18)))


class Confirmation(QDialog):
    """Asks before something is lost. Enter and Esc both say no."""

    def __init__(self, parent: QWidget, title: str, loss: str, verb: str, confirmed: Callable[[], object]) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(px(440))
        self.confirm = button(verb, self.accept)
        go_on = button("Keep going", self.reject, "primary")
        go_on.setDefault(True)
        self.accepted.connect(confirmed)
        words = label(title, size=15, strong=True), label(loss, "muted", wrap=True)
        self.setLayout(column(*words, 4, row(None, self.confirm, go_on), gap=10, margins=(20, 18)))
        go_on.setFocus()
