"""The events of all cameras, numbered, as the database, the page, MQTT and webhooks have them."""

import threading
from collections import deque
from datetime import datetime
from typing import Any, NamedTuple

from yoloscope.service.sinks.database import Database

_MOST_RECENT = 1000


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

    def record(self, base_url: str = "") -> dict[str, Any]:
        """For JSON. The files' names become addresses."""
        record = self._asdict()
        record["wall_time"] = datetime.fromtimestamp(record.pop("at")).astimezone().isoformat(timespec="milliseconds")
        return record | {key: record[key] and f"{base_url}/{record[key]}" for key in ("thumbnail", "clip")}

    def message(self, box: str, base_url: str) -> dict[str, Any]:
        """For MQTT and webhooks, whose readers are elsewhere. An alert also says in words what happened."""
        message = {"box": box} | self.record(base_url)
        if self.alert:
            crossed = f"crossed {self.name} ({self.side or self.direction})"
            what = crossed if self.direction else f"in {self.name} for {self.seconds or 0:.0f} s"
            message |= {"picture": message["thumbnail"], "text": f"{self.alert}: {self.label} {what}, at {self.camera}"}
        return message


COLUMNS = ", ".join(LoggedEvent._fields)


class EventLog:
    """For any thread."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self.last_id: int = database.read("SELECT coalesce(max(id), 0) FROM events")[0][0]
        self._recent: deque[LoggedEvent] = deque(maxlen=_MOST_RECENT)

    def add(self, event: LoggedEvent) -> LoggedEvent:
        """Gives it its id. It waits for no disk."""
        with self._lock:
            self.last_id += 1
            event = event._replace(id=self.last_id)
            self._database.write(
                f"INSERT OR IGNORE INTO events ({COLUMNS}) VALUES (?{', ?' * (len(event) - 1)})", *event
            )
            self._recent.append(event)
        self._database.hurry()
        return event

    def after(self, last_id: int, limit: int) -> list[LoggedEvent]:
        """Oldest first. Those that are not saved yet come only while the database is failing."""
        rows = self._database.read(f"SELECT {COLUMNS} FROM events WHERE id > ? ORDER BY id LIMIT ?", last_id, limit)
        if rows or not self._database.problem:
            return [LoggedEvent(*row) for row in rows]
        return [event for event in self._recent.copy() if event.id > last_id][:limit]
