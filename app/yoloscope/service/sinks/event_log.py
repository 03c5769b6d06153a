"""The events of all cameras, numbered, as the database, the page, MQTT and webhooks have them."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from yoloscope.service.sinks.clock import duration_text
from yoloscope.service.sinks.database import Database, DatabaseUnreadable

_MOST_RECENT = 1000

Reason = Literal["cross", "visit", "crowd", "lost", "restored", "test"]


class LoggedEvent(NamedTuple):
    """A row of `events`."""

    id: int
    camera: str
    at: float
    """Seconds since the epoch."""
    event: str
    name: str | None = None
    track_id: int | None = None
    label: str | None = None
    direction: str | None = None
    side: str | None = None
    seconds: float | None = None
    alert: str | None = None
    thumbnail: str | None = None
    clip: str | None = None
    """Both are names in the data folder."""
    rule: str | None = None
    """For an alert, the key of the rule that raised it."""
    speed: float | None = None
    """For a crossing, in m/s."""
    reason: Reason | None = None
    """For an alert, what raised it."""
    inside: int | None = None
    """For a crowd, how many it has."""

    @property
    def local_time(self) -> datetime:
        return datetime.fromtimestamp(self.at).astimezone()

    @property
    def text(self) -> str:
        """Say in words what an alert is about."""
        lasted = duration_text(self.seconds or 0)
        match self.reason:
            case "cross":
                return f"{self.label} crossed {self.name} ({self.side or self.direction}), at {self.camera}"
            case "crowd":
                return f"{self.inside} in {self.name} for {lasted}, at {self.camera}"
            case "lost":
                return f"{self.camera} has been lost for {lasted}"
            case "restored":
                return f"{self.camera} is back after {lasted}"
            case "test":
                return f"this is a test, from {self.camera}"
        return f"{self.label} in {self.name} for {lasted}, at {self.camera}"

    def record(self, base_url: str = "") -> dict[str, Any]:
        """For JSON. The files' names become addresses."""
        record = self._asdict()
        del record["rule"], record["at"]
        record["wall_time"] = self.local_time.isoformat(timespec="milliseconds")
        return record | {key: record[key] and f"{base_url}/{record[key]}" for key in ("thumbnail", "clip")}

    def message(self, box: str, base_url: str) -> dict[str, Any]:
        """For MQTT and webhooks, whose readers are elsewhere. An alert also says in words what happened."""
        message = {"box": box} | self.record(base_url)
        if self.alert:
            message |= {"picture": message["thumbnail"], "text": f"{self.alert}: {self.text}"}
        return message


_COLUMNS = ", ".join(LoggedEvent._fields)


def _id_before_first() -> int:
    """Give the time in milliseconds, which is above every id of a database that was deleted between two runs."""
    return round(time.time() * 1000)


class EventLog:
    """For any thread."""

    def __init__(self, database: Database) -> None:
        self.on_add: list[Callable[[], None]] = []
        last_saved_id = database.read("SELECT coalesce(max(id), 0) FROM events")[0][0]
        self.last_id: int = max(last_saved_id, database.state("last_event_id", 0)) or _id_before_first()
        """The ids go on in a new database, since receivers tell repeats by them."""
        self._database = database
        self._lock = threading.Lock()
        self._recent: deque[LoggedEvent] = deque(maxlen=_MOST_RECENT)
        """So that deliveries go on while the database fails, and over its replacement."""

    def add(self, event: LoggedEvent) -> None:
        """Give it its id, and save it. It waits for no disk."""
        with self._lock:
            event = event._replace(id=self.last_id + 1)
            self._database.write(f"INSERT INTO events ({_COLUMNS}) VALUES ({', '.join('?' * len(event))})", *event)
            self._recent.append(event)
            self.last_id = event.id
            self._database.set_state("last_event_id", event.id)
        self._database.wake()
        for listener in self.on_add.copy():
            listener()

    def after(self, last_id: int, limit: int, rule: str | None = None) -> list[LoggedEvent]:
        """The next events, or one rule's next alerts, oldest first. Raises `DatabaseUnreadable`."""
        recent = self._recent.copy()
        self._database.commit()  # Or a kill could give the id of a delivered event to another.
        events = {event.id: event for event in recent if event.id > last_id and rule in (None, event.rule)}
        if not recent or recent[0].id > last_id + 1:
            condition, values = ("id > ?", [last_id]) if rule is None else ("id > ? AND rule = ?", [last_id, rule])
            query = f"SELECT {_COLUMNS} FROM events WHERE {condition} ORDER BY id LIMIT {limit}"
            events |= {row[0]: LoggedEvent(*row) for row in self._database.read(query, *values)}
        return sorted(events.values())[:limit]

    def saved(self, ids: Sequence[int]) -> list[LoggedEvent]:
        """Those of these events that the database has."""
        query = f"SELECT {_COLUMNS} FROM events WHERE id IN ({', '.join('?' * len(ids))}) ORDER BY id"
        return [LoggedEvent(*row) for row in self._database.read(query, *ids)]

    def count_after(self, last_id: int, rule: str) -> int:
        """How many later alerts of this rule can be read."""
        try:
            rows = self._database.read("SELECT count(*) FROM events WHERE id > ? AND rule = ?", last_id, rule)
        except DatabaseUnreadable:
            return 0
        return int(rows[0][0])
