"""The one way in which a part of the service works in the background, and says what is wrong with it."""

import threading
import time

from yoloscope.pipeline.health import describe

_STUCK_SECONDS = 90.0
_WARNING_SECONDS = 86_400.0
_LEAST_PAUSE_SECONDS = 0.02


class Worker:
    """Calls `step` again and again on a thread of its own. A step that raises is reported, and the next one follows."""

    def __init__(self, name: str, pause_seconds: float) -> None:
        """`name` says what it looks after, as in "the database". Metrics have it as a label."""
        self.name = name
        self.problem: str | None = None
        """Why it cannot do its job now."""
        self._pause_seconds = pause_seconds
        self._warning: tuple[float, str] | None = None
        self._error: str | None = None
        self._stepped_at = time.monotonic()
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)

    def step(self) -> None:
        raise NotImplementedError

    def start(self) -> None:
        self._stepped_at = time.monotonic()
        self._thread.start()

    def wake(self) -> None:
        """Cut the pause before the next step short."""
        self._wake.set()

    def warn(self, text: str) -> None:
        """Show for a day what has happened, although the work goes on."""
        self._warning = time.monotonic(), text

    @property
    def failure(self) -> str | None:
        """What is wrong with the thread itself: it has died, hangs, or meets an unexpected error."""
        if self._closing.is_set() or self._thread.ident is None:
            return None
        if not self._thread.is_alive():
            return f"The thread for the {self.name} has stopped. Restart `yoloscope serve`."
        if time.monotonic() - self._stepped_at > _STUCK_SECONDS:
            return f"The thread for the {self.name} hangs. Check the disk, and restart `yoloscope serve`."
        return self._error

    @property
    def is_working(self) -> bool:
        return self.failure is None and self.problem is None

    def problems(self) -> list[str]:
        """All that the user should know of it."""
        texts = [self.failure, self.problem]
        if self._warning and time.monotonic() - self._warning[0] < _WARNING_SECONDS:
            texts.append(self._warning[1])
        return [text for text in texts if text]

    def _work(self) -> None:
        while not self._closing.is_set():
            self._wake.clear()
            try:
                self.step()
                self._error = None
            except Exception as error:
                self._error = f"The thread for the {self.name} fails, and tries again. {describe(error)}"
            self._stepped_at = time.monotonic()
            self._closing.wait(_LEAST_PAUSE_SECONDS)
            if not self._closing.is_set():
                self._wake.wait(self._pause_seconds)

    def stop(self, timeout_seconds: float | None = None) -> None:
        """Let the present step finish, and take no more."""
        self._closing.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join(timeout_seconds)
