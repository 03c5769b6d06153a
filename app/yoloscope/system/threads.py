"""The one way to run a call on a thread of its own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from yoloscope.errors import Cancelled

_WAKE_SECONDS = 0.05
_PREFIX = "yoloscope-"

Outcome = TypeVar("Outcome")


def is_background_thread() -> bool:
    """Whether the caller runs in a `BackgroundCall`."""
    return threading.current_thread().name.startswith(_PREFIX)


class BackgroundCall(Future[Outcome]):
    """Starts `work` on a daemon thread, and is the future of what it returns or raises.

    Unlike an executor's thread, this one can be left behind in a call that never returns, and the process still exits.
    """

    def __init__(self, name: str, work: Callable[[], Outcome]) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        self._thread = threading.Thread(target=self._run, args=[work], name=_PREFIX + name, daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[], Outcome]) -> None:
        try:
            self.set_result(work())
        except BaseException as error:  # it is raised again for whoever asks for the result
            self.set_exception(error)

    def join(self, timeout_seconds: float | None = None) -> bool:
        """Wait for the thread to end. False if it has not."""
        self._thread.join(timeout_seconds)
        return not self._thread.is_alive()

    def wait(self, cancel: threading.Event | None = None, tick: Callable[[], object] = lambda: None) -> Outcome:
        """Wait for the result, in short steps that let Ctrl-C through. `tick` is called after each.

        Raises Cancelled once `cancel` is set, and leaves the thread behind.
        """
        while not (cancel and cancel.is_set()):
            if self.join(_WAKE_SECONDS):
                return self.result()
            tick()
        raise Cancelled
