"""The packets that have arrived and wait for the decoder."""

import threading
import time
from collections import deque
from typing import Generic, NamedTuple, TypeVar

_MOST_LAG_SECONDS = 1.0
_MOST_BYTES = 32 * 1024 * 1024

Packet = TypeVar("Packet")


class QueuedPacket(NamedTuple, Generic[Packet]):
    packet: Packet
    due_at: float
    size: int
    is_keyframe: bool


class Backlog(Generic[Packet]):
    """Keeps lag from growing when decoding is slower than the stream.

    Lag is the time that a packet has waited here, so a slow clock, a stall or a slow network is never taken for it.
    A decoder that is a second behind goes on at the newest keyframe that has arrived, so skipping leaves no pause.
    """

    def __init__(self) -> None:
        self._waiting: deque[QueuedPacket[Packet]] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._is_closed = False

    def put(self, waiting: QueuedPacket[Packet]) -> bool:
        """False once it is closed. While it is full, the sender has to wait."""
        with self._changed:
            self._changed.wait_for(lambda: self._bytes < _MOST_BYTES or self._is_closed)
            self._waiting.append(waiting)
            self._bytes += waiting.size
            self._changed.notify_all()
            return not self._is_closed

    def take(self) -> tuple[QueuedPacket[Packet], int] | None:
        """The next packet when it is due, and how many were passed over for it. None once it is closed."""
        with self._changed:
            while not self._is_closed and not (self._waiting and self._waiting[0].due_at <= time.monotonic()):
                self._changed.wait(self._waiting[0].due_at - time.monotonic() if self._waiting else None)
            if self._is_closed:
                return None
            now, skipped = time.monotonic(), 0
            if now - self._waiting[0].due_at > _MOST_LAG_SECONDS:
                places = (place for place, one in enumerate(self._waiting) if one.is_keyframe and one.due_at <= now)
                skipped = max(places, default=0)
            taken = [self._waiting.popleft() for _ in range(skipped + 1)]
            self._bytes -= sum(one.size for one in taken)
            self._changed.notify_all()
            return taken[-1], skipped

    def drain(self) -> None:
        """Wait until every packet has been taken."""
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting or self._is_closed)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
