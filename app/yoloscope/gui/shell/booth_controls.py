"""The booth's buttons, which a touch or a move of the mouse brings up, and its lock's guard on the picture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QApplication, QFrame, QPushButton

from yoloscope.catalog.download import size_text
from yoloscope.gui.shell.menus import key_text
from yoloscope.gui.state.booth import TASKS, Booth, BoothModel
from yoloscope.gui.state.session import Session
from yoloscope.gui.viewer.grid import TileGrid
from yoloscope.gui.viewer.stage import Stage
from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.controls import button
from yoloscope.gui.widgets.layout import column, row
from yoloscope.gui.widgets.text import DOT, label
from yoloscope.gui.widgets.theme import px

LOCK_KEY = "Ctrl+L"
_SHOWN_MS = 4000
_HOLD_TO_UNLOCK_MS = 2000
_BOTTOM_SHARE = 0.78
"""The large figures lie below this share of the screen's height."""
_POINTER_EVENTS = (
    QEvent.Type.MouseMove,
    QEvent.Type.MouseButtonPress,
    QEvent.Type.MouseButtonDblClick,
    QEvent.Type.Wheel,
)
"""Qt turns a touch into these."""


@dataclass(frozen=True)
class _Face:
    value: str
    title: str
    is_current: bool
    is_enabled: bool = True


def _large_button(title: str, pressed: Callable[[], object]) -> QPushButton:
    made = button(title, pressed, "booth")
    made.setFont(theme.font(17, strong=True))
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.setCheckable(True)
    return made


class _Choices(QFrame):
    """A row of buttons whose number may change."""

    def __init__(self, name: str, chosen: Callable[[str], object]) -> None:
        super().__init__()
        self.setObjectName("segments")
        self.setAccessibleName(name)
        self.buttons: dict[str, QPushButton] = {}
        self._chosen = chosen
        self._row = row(gap=2, margins=(2, 2))
        self.setLayout(self._row)

    def show_faces(self, faces: Sequence[_Face]) -> None:
        if list(self.buttons) != [face.value for face in faces]:
            for old in self.buttons.values():
                old.hide()
                old.deleteLater()
            self.buttons = {face.value: _large_button("", partial(self._chosen, face.value)) for face in faces}
            for new in self.buttons.values():
                self._row.addWidget(new)
                new.show()
        for face in faces:
            self.buttons[face.value].setText(face.title)
            self.buttons[face.value].setChecked(face.is_current)
            self.buttons[face.value].setEnabled(face.is_enabled)
        self.setVisible(bool(faces))


class BoothControls(QFrame):
    def __init__(self, session: Session, booth: Booth, grid: TileGrid, leave: Callable[[], object]) -> None:
        super().__init__(grid)
        self.setObjectName("banner")
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self._session, self._booth, self._grid = session, booth, grid
        self.tasks = _Choices("Task", booth.choose_task)
        self.sizes = _Choices("Model size", booth.choose_size)
        self.devices = _Choices("Device", booth.choose_device)
        self.tour, self.leave = _large_button("Tour", booth.toggle_tour), _large_button("Leave", leave)
        self.lock = _large_button("Lock", lambda: None)
        self.leave.setCheckable(False)
        self.hint = label("", "muted")
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._hider = QTimer(self, singleShot=True, interval=_SHOWN_MS)
        self._hider.timeout.connect(self._rest)
        self._unlocker = QTimer(self, singleShot=True, interval=_HOLD_TO_UNLOCK_MS)
        self._unlocker.timeout.connect(booth.toggle_lock)
        self.lock.pressed.connect(self._press_lock)
        self.lock.released.connect(self._unlocker.stop)
        upper = row(None, self.tasks, 8, self.tour, self.lock, self.leave, None, gap=6)
        lower = row(None, self.sizes, self.devices, None, gap=14)
        self.setLayout(column(upper, lower, row(None, self.hint, None), gap=10, margins=(16, 14)))
        self.hide()

    def start(self) -> None:
        """Watch the mouse and the keys, for as long as the booth is open."""
        QApplication.instance().installEventFilter(self)  # type: ignore[union-attr]
        self.wake()

    def stop(self) -> None:
        QApplication.instance().removeEventFilter(self)  # type: ignore[union-attr]
        self._hider.stop()
        self.hide()
        self._grid.unsetCursor()

    def wake(self) -> None:
        self._booth.hold_tour()
        self._hider.start()
        if self.isHidden():
            self._grid.unsetCursor()
            self.show()
            self.refresh()

    def refresh(self) -> None:
        if self.isHidden():
            return
        booth, loaded = self._booth, self._session.model.loaded
        tasks = [self._face(task, task.capitalize(), booth.for_task(task)) for task in TASKS]
        self.tasks.show_faces(tasks)
        self.sizes.show_faces([self._face(model.size, model.size, model) for model in booth.sizes()])
        in_use = loaded.model.device if loaded else None
        self.devices.show_faces([_Face(device, device, device == in_use) for device in booth.devices])
        self.tour.setChecked(booth.is_touring)
        self.tour.setEnabled(not booth.is_locked and (booth.is_touring or len(booth.toured()) > 1))
        self.lock.setChecked(booth.is_locked)
        self.lock.setText("Locked" if booth.is_locked else "Lock")
        self.leave.setEnabled(not booth.is_locked)
        self.hint.setText(self._hint())
        size = self.sizeHint().boundedTo(self._grid.size())
        top = max(0, round(self._grid.height() * _BOTTOM_SHARE) - size.height() - px(8))
        self.setGeometry((self._grid.width() - size.width()) // 2, top, size.width(), size.height())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Come up for the pointer. When locked, come up for a key too, and keep the pointer from the picture."""
        is_pointer = event.type() in _POINTER_EVENTS
        if is_pointer or (event.type() == QEvent.Type.KeyPress and self._booth.is_locked):
            self.wake()
        return is_pointer and self._booth.is_locked and isinstance(watched, Stage)

    def _face(self, value: str, title: str, model: BoothModel | None) -> _Face:
        if model and not model.is_here:
            title = f"{title} ↓ {size_text(model.bytes)}" if model.bytes else f"{title} ↓"
        return _Face(value, title, model is not None and model == self._booth.current, self._booth.may_choose(model))

    def _hint(self) -> str:
        booth = self._booth
        if booth.is_locked:
            return f"The keys are off. To unlock, hold “Locked” for 2 seconds, or press {key_text(LOCK_KEY)}."
        keys = DOT.join(("1 2 3 task", "4 size", "5 device", "6 tour", f"{key_text(LOCK_KEY)} lock", "Esc leave"))
        if all(map(booth.for_task, TASKS)):
            return keys
        return f"{keys}\nA greyed task has no model here. Choose one in the window, or put it in the models folder."

    def _press_lock(self) -> None:
        if self._booth.is_locked:
            self._unlocker.start()
        else:
            self._booth.toggle_lock()

    def _rest(self) -> None:
        self.hide()
        self._grid.setCursor(Qt.CursorShape.BlankCursor)
