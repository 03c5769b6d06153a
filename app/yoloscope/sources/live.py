"""What cameras and streams share: only the newest frame is kept, and a disconnect or a long silence is an outage."""

import threading
import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from yoloscope.errors import InputError, Notify, YoloscopeError
from yoloscope.imaging.geometry import fitted
from yoloscope.pictures import Picture
from yoloscope.results import OUTAGE_SECONDS, Frame
from yoloscope.sources.source import Source
from yoloscope.system.threads import BackgroundCall

_PAUSE_SECONDS = 1.25
"""A silence this long is worth showing, although it is no outage yet."""
_SILENT_FRAMES = 2.5
"""A slow camera may be silent for so many of its usual intervals, however long they are."""


@dataclass(eq=False)
class _Capture:
    decode: Callable[[], Picture | None]
    number: int
    captured_at: float
    breaks: int
    _decoded: list[Picture | None] = field(default_factory=list, init=False)
    _decoding: threading.Lock = field(default_factory=threading.Lock, init=False)

    def picture(self) -> Picture | None:
        """Decode it, but only once for all who ask. None if it is damaged."""
        with self._decoding:
            if not self._decoded:
                self._decoded.append(self.decode())
            return self._decoded[0]


class LiveSource(Source):
    """Captures on a thread that lasts as long as one connection. After an outage, its reader calls `reconnect`.

    Frames are numbered and timed from the first one that is read. All have the size that the source had at the start.
    """

    def __init__(self, name: str, title: str, notify: Notify) -> None:
        super().__init__()
        self.name = name
        self.overtaken = 0
        """Of the frames that were skipped as "busy", those that were ready and waited for the reader."""
        self.on_frame: Callable[[], None] | None = None
        """For someone beside the reader who wants to `peek`: it is called at each frame, and must return at once."""
        self._title = title
        self._notify = notify
        self._closing = threading.Event()
        self._changed = threading.Condition()
        self._capturing: BackgroundCall[None] | None = None
        self._newest: _Capture | None = None
        self._last: _Capture | None = None
        """The last one offered, read or not. It is kept only for `peek`."""
        self._first_read: _Capture | None = None
        self._count = self._breaks = 0
        self._last_captured_at = 0.0
        self._alive_at: float | None = None
        self._heard_at = 0.0
        self._interval_seconds = 0.0
        self._grace_seconds = 0.0
        """How much longer than its interval a source that comes in bursts may be silent."""
        self._is_connected = False
        self._failure: Exception | None = None

    @abstractmethod
    def _capture(self) -> None:
        """Connect and `_offer` frames. Return on closing, and raise when the connection fails."""

    def _start(self, timeout_seconds: float, silence: YoloscopeError) -> None:
        """Connect for the first time, and wait for the first frame. The timeout starts again at each `_heard`."""
        try:
            self._heard()
            self._start_capturing()
            with self._changed:
                while self._newest is None and self._is_connected:
                    if time.monotonic() - self._heard_at > timeout_seconds:
                        break
                    self._changed.wait(0.1)  # Short, because Windows does not interrupt a wait for Ctrl-C.
                if self._newest is None:
                    raise self._failure or silence
        except BaseException:
            self.close()
            raise

    def reconnect(self) -> None:
        # A connection that is only silent is kept until its own timeout ends it.
        if not self._is_connected:
            self._start_capturing()
        with self._changed:
            self._changed.wait_for(lambda: self._newest or not self._is_connected or self._closing.is_set())
            if self._newest is None and self._failure:
                raise self._failure

    def _start_capturing(self) -> None:
        self._is_connected, self._failure = True, None
        self._capturing = BackgroundCall("capture", self._capture_until_disconnected)

    def _capture_until_disconnected(self) -> None:
        failure = None
        try:
            self._capture()
        except Exception as error:
            failure = error
        with self._changed:
            self._is_connected, self._failure = False, failure
            self._changed.notify_all()

    def _heard(self) -> None:
        """Note that data has arrived, which may not make a picture yet."""
        self._heard_at = time.monotonic()

    @property
    def _silent_seconds(self) -> float:
        return 0.0 if self._alive_at is None else time.monotonic() - self._alive_at

    @property
    def _patience_seconds(self) -> float:
        """How long a silence is an outage."""
        return max(OUTAGE_SECONDS, _SILENT_FRAMES * self._interval_seconds + self._grace_seconds)

    @property
    def is_silent(self) -> bool:
        return self._silent_seconds > max(_PAUSE_SECONDS, _SILENT_FRAMES * self._interval_seconds) + self._grace_seconds

    def _offer(self, decode: Callable[[], Picture | None], captured_at: float) -> None:
        """Make this the newest frame. `decode` runs only if it is read, and gives None if it proves to be damaged."""
        with self._changed:
            if self._alive_at is not None:
                interval_seconds = min(self._silent_seconds, 2 * self._patience_seconds)
                self._interval_seconds += (interval_seconds - self._interval_seconds) / 8
            self._alive_at = time.monotonic()
            self._last_captured_at = max(captured_at, self._last_captured_at + 1e-4)
            capture = _Capture(decode, self._count, self._last_captured_at, self._breaks)
            self._count += 1
            self._last = capture if self.on_frame else None
            self._keep_for_reader(capture)
        if self.on_frame:
            self.on_frame()

    def _keep_for_reader(self, capture: _Capture) -> None:
        if self._first_read is not None:
            is_due = self._is_due(capture.captured_at - self._first_read.captured_at)
            if not is_due and self._newest is None:
                return
            if is_due and self._newest is not None:
                self.skipped["busy"] += 1
                self.overtaken += 1
        self._newest = capture
        self._changed.notify_all()

    def _pass_over(self, cause: str, count: int = 1) -> None:
        """Count frames that were captured and are not offered."""
        with self._changed:
            self._count += count
            self.skipped[cause] += count
            if cause == "busy":
                self._alive_at = time.monotonic()

    def _note_break(self) -> None:
        """Note that the next frame does not follow on from the last. It is due whatever the rate."""
        with self._changed:
            self._breaks += 1
            self._slot = None

    @property
    def ended(self) -> bool:
        return self._closing.is_set() or not (self._is_connected or self._failure or self._newest)

    @property
    def _is_lost(self) -> bool:
        return self._failure is not None or self._silent_seconds > self._patience_seconds

    def wait(self, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self._newest is not None or self._is_lost or self.ended, timeout)

    def poll(self) -> Frame | None:
        with self._changed:
            if self._closing.is_set():
                return None
            capture, self._newest = self._newest, None
            if capture is None and self._is_lost:
                self._note_break()
                raise self._failure or InputError(f"{self._title} has stopped sending pictures.", "Check the camera.")
        if capture is None:
            return None
        picture = capture.picture()
        with self._changed:
            if picture is None:
                self.skipped["damaged"] += 1
                return None
            if self._first_read is None:
                self._first_read = replace(capture, decode=lambda: None)  # Or its picture would be kept for ever.
                self._is_due(0.0)
        return self._frame_of(capture, picture)

    def peek(self) -> Frame | None:
        """Give the newest frame without taking it from the reader, from any thread. It needs `on_frame`."""
        capture = self._last
        picture = capture.picture() if capture and self._first_read else None
        return self._frame_of(capture, picture) if capture and picture else None

    def _frame_of(self, capture: _Capture, picture: Picture) -> Frame:
        first, picture = self._first_read, fitted(picture, self.size or picture.size)
        assert first
        return Frame(
            picture,
            self.name,
            index=capture.number - first.number,
            time=capture.captured_at - first.captured_at,
            captured_at=capture.captured_at,
            wall_time=time.time() - (time.monotonic() - capture.captured_at),
            widening=self.widening(picture.size),
            breaks=capture.breaks,
        )

    def read(self) -> Frame | None:
        frame = None
        while frame is None and not self.ended:
            self.wait(0.25)  # Short, because Windows does not interrupt a wait for Ctrl-C.
            frame = self.poll()
        return frame

    def close(self) -> None:
        was_open = not self._closing.is_set()
        self._closing.set()
        with self._changed:
            self._changed.notify_all()
        if was_open and self._capturing:
            self._capturing.join(0.6)  # One that is stuck in a driver or on the network lets go at its own timeout.
