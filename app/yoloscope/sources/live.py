"""What cameras and streams share: only the newest frame is kept, and an outage is reported and waited out."""

import threading
import time
from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from yoloscope.errors import Notice, Notify, YoloscopeError
from yoloscope.imaging.fit import fitted
from yoloscope.results import Frame, Picture
from yoloscope.sources.source import Source

_SILENCE_SECONDS = 1.25
_SILENT_FRAMES = 2.5


class _Capture(NamedTuple):
    decode: Callable[[], Picture | None]
    number: int
    captured_at: float


class LiveSource(Source):
    """One thread captures and reconnects. Another watches the clock, because the first may be stuck in a driver.

    Frames are numbered and timed from the first one that is read. All have the size that the source had at the start.
    """

    _retry_seconds: tuple[float, ...]
    """The waits before each new attempt. The last one repeats."""

    def __init__(self, name: str, title: str, notify: Notify) -> None:
        super().__init__()
        self.name = name
        self._title = title
        self._notify = notify
        self._closing = threading.Event()
        self._changed = threading.Condition()
        self._newest: _Capture | None = None
        self._first_read: tuple[int, float] | None = None
        self._count = 0
        self._last_captured_at = 0.0
        self._alive_at: float | None = None
        self._interval_seconds = 0.0
        self._grace_seconds = 0.0
        self._is_lost = False
        self._has_ended = False
        self._failure: Exception | None = None
        self._threads = [
            threading.Thread(target=self._keep_capturing, name="capture", daemon=True),
            threading.Thread(target=self._watch, name="capture watchdog", daemon=True),
        ]

    @abstractmethod
    def _capture(self) -> None:
        """Connect and `_offer` frames. Return on closing, or raise `YoloscopeError` to be called again."""

    def _start(self, timeout_seconds: float, silence: YoloscopeError) -> None:
        """Wait for the first frame. Until then, a failure is final."""
        try:
            for thread in self._threads:
                thread.start()
            with self._changed:
                deadline = time.monotonic() + timeout_seconds
                # Short waits, because Windows does not interrupt a wait for Ctrl-C.
                while self._newest is None and not self._has_ended and time.monotonic() < deadline:
                    self._changed.wait(0.1)
                if self._newest is None:
                    raise self._failure or silence
        except BaseException:
            self.close()
            raise

    def _keep_capturing(self) -> None:
        attempts = 0
        try:
            while not self._closing.is_set():
                count_before = self._count
                try:
                    self._capture()
                    return
                except YoloscopeError as error:
                    if self._alive_at is None:
                        raise
                    self._report_lost(error.cause)
                attempts = 0 if self._count > count_before + 1 else attempts + 1
                self._closing.wait(self._retry_seconds[min(attempts, len(self._retry_seconds) - 1)])
        except Exception as error:
            self._failure = error
        finally:
            with self._changed:
                self._has_ended = True
                self._changed.notify_all()

    @property
    def _patience_seconds(self) -> float:
        """How long a silence is an outage. A camera that sends a frame a second gets longer."""
        return max(_SILENCE_SECONDS, _SILENT_FRAMES * self._interval_seconds) + self._grace_seconds

    def _watch(self) -> None:
        was_silent = False
        left_seconds = _SILENCE_SECONDS
        while not self._closing.wait(min(max(0.1, left_seconds), _SILENCE_SECONDS)) and not self._has_ended:
            alive_at = self._alive_at
            left_seconds = self._patience_seconds - (0 if alive_at is None else time.monotonic() - alive_at)
            is_silent = left_seconds < 0
            # Twice in a row, so that waking from a pause of the whole process is no outage.
            if is_silent and was_silent:
                self._report_lost(f"{self._title} has stopped sending pictures.")
            was_silent = is_silent

    def _report_lost(self, cause: str) -> None:
        with self._changed:
            if self._is_lost or self._closing.is_set():
                return
            self._is_lost = True
        self._notify(Notice(f"{cause} Waiting for it to come back.", "lost"))

    def _offer(self, decode: Callable[[], Picture | None], captured_at: float) -> None:
        """`decode` runs only for a frame that is read. It gives None if the frame proves to be damaged."""
        now = time.monotonic()
        with self._changed:
            if self._alive_at is not None:
                self._interval_seconds += (
                    min(now - self._alive_at, 2 * self._patience_seconds) - self._interval_seconds
                ) / 8
            self._alive_at = now
            was_lost, self._is_lost = self._is_lost, False
        if was_lost:
            self._notify(Notice(f"{self._title} is back.", "restored"))
        with self._changed:
            if self._newest is not None and self._first_read is not None:
                self.skipped["busy"] += 1
            self._last_captured_at = max(captured_at, self._last_captured_at + 1e-4)
            self._newest = _Capture(decode, self._count, self._last_captured_at)
            self._count += 1
            self._changed.notify_all()

    def _pass_over(self, cause: str, count: int = 1) -> None:
        """Count frames that were captured and are not offered."""
        with self._changed:
            self._count += count
            self.skipped[cause] += count
            if cause == "busy":
                self._alive_at = time.monotonic()

    @property
    def ended(self) -> bool:
        return self._closing.is_set() or (self._has_ended and self._newest is None)

    def wait(self, timeout: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self._newest is not None or self.ended, timeout)

    def poll(self) -> Frame | None:
        """As `read`, but it never waits: None if there is no new frame, or it proves to be damaged."""
        with self._changed:
            capture, self._newest = self._newest, None
            failure = self._failure if self._has_ended else None
        if self._closing.is_set():
            return None
        if capture is None:
            if failure:
                raise failure
            return None
        if (picture := capture.decode()) is None:
            with self._changed:
                self.skipped["damaged"] += 1
            return None
        first_number, first_at = self._first_read = self._first_read or (capture.number, capture.captured_at)
        at = capture.captured_at
        wall_time = time.time() - (time.monotonic() - at)
        picture = fitted(picture, self.size or picture.size)
        return Frame(
            picture,
            self.name,
            capture.number - first_number,
            at - first_at,
            at,
            wall_time,
            widening=self.widening(picture.size),
        )

    def read(self) -> Frame | None:
        while True:
            self.wait(0.25)  # Short, because Windows does not interrupt a wait for Ctrl-C.
            had_ended = self.ended
            if (frame := self.poll()) or had_ended:
                return frame

    def close(self) -> None:
        was_open = not self._closing.is_set()
        self._closing.set()
        with self._changed:
            self._changed.notify_all()
        # A thread that is stuck in a driver or on the network lets go by itself, at its own timeout.
        deadline = time.monotonic() + 0.6
        for thread in self._threads:
            if was_open and thread.is_alive() and thread is not threading.current_thread():
                thread.join(max(0, deadline - time.monotonic()))
