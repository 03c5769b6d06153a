"""What the user is being told at the moment."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from yoloscope.errors import Notice, YoloscopeError
from yoloscope.sources.redaction import redact

Kind = Literal["info", "warning", "lost", "error"]

_MOST_MESSAGES = 3
_LIFE_SECONDS = {"info": 6.0, "warning": 15.0}


class Offer(NamedTuple):
    """Something that the user can do about a message. `accept` returns at once."""

    title: str
    accept: Callable[[], object]


@dataclass(frozen=True)
class Message:
    topic: str
    """A message replaces the earlier one on its topic."""
    kind: Kind
    text: str
    remedy: str = ""
    offer: Offer | None = None
    stays: bool = False
    """It is the outcome of a long wait, which nobody may have watched."""
    posted_at: float = field(default_factory=time.monotonic)


class Notifications:
    """The few current messages, oldest first. Any thread may post."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.messages: tuple[Message, ...] = ()
        self._changed = changed
        self._lock = threading.Lock()

    def post(
        self, topic: str, kind: Kind, text: str, remedy: str = "", offer: Offer | None = None, *, stays: bool = False
    ) -> None:
        with self._lock:
            kept = [message for message in self.messages if message.topic != topic]
            if len(kept) >= _MOST_MESSAGES:
                kept.remove(min(kept, key=lambda message: (message.kind == "lost", message.kind == "error")))
            self.messages = (*kept, Message(topic, kind, redact(text), redact(remedy), offer, stays))
        self._changed()

    def notify(self, notice: Notice, connection: str = "connection") -> None:
        """`connection` is the topic of this source's outages."""
        if notice.kind in ("lost", "restored"):
            self.post(connection, "lost" if notice.kind == "lost" else "info", notice.text)
        else:
            self.post(notice.text, "info" if notice.kind == "info" else "warning", notice.text)

    def report(self, topic: str, error: Exception, offer: Offer | None = None) -> None:
        if isinstance(error, YoloscopeError):
            self.post(topic, "error", error.cause, error.remedy, offer)
        else:
            self.post(topic, "error", f"Unexpected {type(error).__name__}: {error}", "", offer)

    def dismiss(self, *topics: str) -> None:
        self._keep(lambda message: message.topic not in topics)

    def expire(self, now: float) -> None:
        """Errors and outages stay until they are dismissed or mended."""
        self._keep(lambda each: each.stays or now - each.posted_at < _LIFE_SECONDS.get(each.kind, float("inf")))

    def _keep(self, wanted: Callable[[Message], bool]) -> None:
        with self._lock:
            before, self.messages = self.messages, tuple(filter(wanted, self.messages))
            if len(before) == len(self.messages):
                return
        self._changed()
