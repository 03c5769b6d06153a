"""What the user is being told at the moment."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from yoloscope.errors import Notice, YoloscopeError
from yoloscope.gui.state.wording import for_window
from yoloscope.pipeline.health import describe
from yoloscope.sources.redaction import redact

Kind = Literal["info", "warning", "lost", "problem", "error", "question"]

_MOST_NOTES = 3
_NOTE_SECONDS = {"info": 6.0, "warning": 15.0}
_LETTERS_READ_A_SECOND = 10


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
    file: Path | None = None
    """The file that it says was saved, which the window offers to show."""
    posted_at: float = field(default_factory=time.monotonic)

    @property
    def is_note(self) -> bool:
        """Whether it goes away by itself. The others wait until they are dismissed or mended."""
        return self.kind in _NOTE_SECONDS and not self.stays

    def has_expired(self, now: float) -> bool:
        if not self.is_note:
            return False
        return now - self.posted_at > max(_NOTE_SECONDS[self.kind], len(self.text) / _LETTERS_READ_A_SECOND)


class Notifications:
    """The current messages, oldest first. Any thread may post."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.messages: tuple[Message, ...] = ()
        self._changed = changed
        self._lock = threading.Lock()

    def post(
        self,
        topic: str,
        kind: Kind,
        text: str,
        remedy: str = "",
        offer: Offer | None = None,
        *,
        stays: bool = False,
        file: Path | None = None,
    ) -> None:
        """Show a message. Only a note can be pushed out by later ones, and an "info" before a "warning"."""
        message = Message(topic, kind, for_window(redact(text)), for_window(redact(remedy)), offer, stays, file)
        with self._lock:
            kept = [other for other in self.messages if other.topic != topic]
            notes = [other for other in kept if other.is_note]
            if message.is_note and len(notes) >= _MOST_NOTES:
                kept.remove(min(notes, key=lambda note: note.kind == "warning"))
            self.messages = (*kept, message)
        self._changed()

    def notify(self, notice: Notice, connection: str = "connection") -> None:
        """Show a notice. `connection` is the topic of its source's outages."""
        if notice.kind == "problem":  # It is read from the camera's health, for as long as it lasts.
            return
        if notice.kind in ("lost", "restored"):
            self.post(connection, "lost" if notice.kind == "lost" else "info", notice.text)
        else:
            self.post(notice.text, "info" if notice.kind == "info" else "warning", notice.text)

    def report(self, topic: str, error: Exception, offer: Offer | None = None) -> None:
        self.post(topic, "error", describe(error), error.remedy if isinstance(error, YoloscopeError) else "", offer)

    def ask(self, topic: str, question: str, details: str, answer: Offer) -> None:
        """Ask before something is lost. To dismiss the question is to say no."""

        def accept() -> None:
            self.dismiss(topic)
            answer.accept()

        self.post(topic, "question", question, details, Offer(answer.title, accept))

    def dismiss(self, *topics: str) -> None:
        self._keep(lambda message: message.topic not in topics)

    def expire(self, now: float) -> None:
        """Remove the notes that have had their time."""
        self._keep(lambda message: not message.has_expired(now))

    def _keep(self, wanted: Callable[[Message], bool]) -> None:
        with self._lock:
            before, self.messages = self.messages, tuple(filter(wanted, self.messages))
            if len(before) == len(self.messages):
                return
        self._changed()
