"""The owner of every thread of a session."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from yoloscope.errors import Cancelled
from yoloscope.gui.state.notifications import Notifications
from yoloscope.system.threads import BackgroundCall


class Workers:
    """Runs slow work off the caller's thread, and turns its failures into messages."""

    def __init__(self, notifications: Notifications) -> None:
        self._notifications = notifications
        self._calls: list[BackgroundCall[None]] = []
        self._lock = threading.Lock()

    def start(self, topic: str, work: Callable[[], object]) -> None:
        def guarded() -> None:
            with self.reporting(topic):
                work()

        with self._lock:
            self._calls = [call for call in self._calls if not call.done()]
            self._calls.append(BackgroundCall(topic, guarded))

    @contextmanager
    def reporting(self, topic: str) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            pass
        except Exception as error:
            self._notifications.report(topic, error)

    def join(self, timeout_seconds: float) -> bool:
        """Wait for all work, and for any that it starts.

        False if some is still inside a call that cannot be interrupted, such as a compilation.
        """
        deadline = time.monotonic() + timeout_seconds
        while True:
            with self._lock:
                running = [call for call in self._calls if not call.done()]
            if not running:
                return True
            if not running[0].join(deadline - time.monotonic()):
                return False


class NewestRequest:
    """Lets each request supersede those before it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._superseded = threading.Event()
        self._closed = False

    def begin(self) -> threading.Event:
        """The new request's ticket, which is set once it has been superseded."""
        with self._lock:
            self._superseded.set()
            if not self._closed:
                self._superseded = threading.Event()
            return self._superseded

    @contextmanager
    def committing(self, ticket: threading.Event) -> Iterator[None]:
        """Keep newer requests waiting for a moment. Raises Cancelled if one has already come."""
        with self._lock:
            if ticket.is_set():
                raise Cancelled
            yield

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._superseded.set()
