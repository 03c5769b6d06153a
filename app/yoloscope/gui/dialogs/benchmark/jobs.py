"""Runs the dialog's slow work on threads, and brings what they say to the GUI thread."""

import queue
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, QTimer

from yoloscope.errors import Cancelled, YoloscopeError
from yoloscope.sources.redaction import redact
from yoloscope.system.threads import BackgroundCall

_POLL_MS = 50

Outcome = TypeVar("Outcome")


class Jobs:
    """The threads never touch a Qt object, so it does not matter to them when the dialog is destroyed."""

    def __init__(self, owner: QObject) -> None:
        self._calls: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._running: list[BackgroundCall[None]] = []
        self._timer = QTimer(owner, interval=_POLL_MS)
        self._timer.timeout.connect(self.deliver)

    def post(self, function: Callable[..., object], *arguments: object) -> None:
        """From a job's thread: have the GUI thread call this."""
        self._calls.put(partial(function, *arguments))

    def start(
        self, work: Callable[[], Outcome], done: Callable[[Outcome], object], failed: Callable[[str], object]
    ) -> None:
        """Exactly one of `done` and `failed` is called. Work that was cancelled fails with no text."""

        def run() -> None:
            try:
                self.post(done, work())
            except Cancelled:
                self.post(failed, "")
            except YoloscopeError as error:
                self.post(failed, str(error))
            except Exception as error:
                self.post(failed, f"Unexpected {type(error).__name__}: {redact(str(error))}")

        self._running.append(BackgroundCall("benchmark", run))
        self._timer.start()

    def deliver(self) -> None:
        self._running = [job for job in self._running if not job.join(0)]
        if not self._running:
            self._timer.stop()
        while not self._calls.empty():
            self._calls.get()()

    def join(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        for job in self._running:
            job.join(max(end - time.monotonic(), 0))
