"""Decodes a file's next frames while the last ones are inferred and written."""

import threading
import time
from collections import deque
from dataclasses import replace

from yoloscope.results import Frame
from yoloscope.sources.source import Source
from yoloscope.system.threads import BackgroundCall

_STUCK_SECONDS = 0.5


class ReadAhead:
    """Reads ahead on a thread of its own, and offers the frames as a live source does: by `wait` and `poll`.

    So a pipe or a server that falls silent never holds up the reader.
    """

    def __init__(self, source: Source, most_frames: int | None) -> None:
        self.depth = 1
        """How many frames may wait. Reading goes on when half of them have been taken."""
        self._source, self._most_frames = source, most_frames
        self._changed = threading.Condition()
        self._waiting: deque[Frame] = deque()
        self._failure: Exception | None = None
        self._is_reading = True
        self._is_closing = False
        self._reading = BackgroundCall("read", self._read)

    @property
    def ended(self) -> bool:
        with self._changed:
            return not (self._is_reading or self._waiting or self._failure)

    def wait(self, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: bool(self._waiting) or not self._is_reading, timeout)

    def poll(self) -> Frame | None:
        """Take the next frame. A failure to read is raised after the frames before it."""
        with self._changed:
            frame = self._waiting.popleft() if self._waiting else None
            if len(self._waiting) <= self.depth // 2:
                self._changed.notify_all()
            if frame is None and self._failure:
                raise self._failure
            return frame

    def close(self) -> None:
        """End the thread. If it is stuck in a read, as on a silent pipe, closing the source wakes it."""
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
        if not self._reading.join(_STUCK_SECONDS):
            self._source.close()
            self._reading.join(4 * _STUCK_SECONDS)

    def _read(self) -> None:
        count, failure = 0, None
        try:
            while count != self._most_frames and self._read_one():
                count += 1
        except Exception as error:
            failure = error
        with self._changed:
            self._is_reading, self._failure = False, failure
            self._changed.notify_all()

    def _read_one(self) -> bool:
        """Read a frame, and wait until there is room for another. False at the end."""
        started = time.perf_counter()
        frame = self._source.poll()
        if frame is None:
            return False
        with self._changed:
            self._waiting.append(replace(frame, read_ms=(time.perf_counter() - started) * 1000))
            self._changed.notify_all()
            self._changed.wait_for(lambda: len(self._waiting) < self.depth or self._is_closing)
            return not self._is_closing
