"""Carries news from the session's threads to the GUI thread."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from yoloscope.gui.state.session import Session

T = TypeVar("T")


class QtBridge(QObject):
    """However many frames come, at most one wake-up waits in Qt's queue."""

    woken = Signal()
    _knocked = Signal()
    _posted = Signal(object)

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._is_waiting = False
        self._knocked.connect(self._answer, Qt.ConnectionType.QueuedConnection)
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        session.wake = self._knock

    def fetch(self, topic: str, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """Do `work` in the background, then `done` on the GUI thread. A failure becomes a message."""

        def carry() -> None:
            outcome = work()
            self._posted.emit(lambda: done(outcome))

        self._session.workers.start(topic, carry)

    def _knock(self) -> None:
        if not self._is_waiting:
            self._is_waiting = True
            self._knocked.emit()

    def _answer(self) -> None:
        self._is_waiting = False
        self.woken.emit()

    def _deliver(self, delivery: Callable[[], object]) -> None:
        delivery()
