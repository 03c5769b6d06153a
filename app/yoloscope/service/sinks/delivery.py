"""The queue that takes events from the database to one receiver, such as a broker or a webhook."""

import json
import time
from collections import Counter, deque
from collections.abc import Collection, Mapping
from typing import Literal, Protocol

from yoloscope.service.sinks.clock import Clock
from yoloscope.service.sinks.database import Database, DatabaseUnreadable
from yoloscope.service.sinks.event_log import EventLog, LoggedEvent
from yoloscope.service.sinks.worker import Worker

_RETRY_SECONDS: tuple[float, ...] = (1, 2, 4, 8, 15, 30)
"""The last one repeats."""
_MOST_REFUSALS = 5
_ALERT_LIFETIME_SECONDS = 86_400
_LATE_SECONDS = 60
_BATCH = 50
_PLACE = "delivered:"
_CLOSING_SECONDS = 2.0


class NotDelivered(Exception):
    """`cause` completes a sentence that begins with the receiver's name.

    `down`: no other event would have got through. `failed`: another might. `refused`: this one probably never will.
    """

    def __init__(self, cause: str, kind: Literal["down", "failed", "refused"]) -> None:
        super().__init__(cause)
        self.cause, self.kind = cause, kind


class Receiver(Protocol):
    @property
    def is_ready(self) -> bool:
        """False while it knows that sending is no use, and says so itself."""

    def send(self, event: LoggedEvent) -> str | None:
        """Return once the receiver has it, or raise `NotDelivered`.

        If it took only a part, give the words that complete a sentence which begins with its name.
        """


class DeliveryQueue(Worker):
    """Follows the event log, and saves how far the receiver has taken it.

    So a receiver that is down or slow holds up nothing and costs no memory, and a restart loses nothing. An event may
    arrive twice.
    """

    def __init__(
        self,
        name: str,
        key: str,
        receiver: Receiver,
        database: Database,
        log: EventLog,
        clock: Clock,
        rule: str | None = None,
    ) -> None:
        """Its place is saved under `key`. With a `rule`, it takes only that one's alerts, and tries each for a day."""
        super().__init__(name, 0.5)
        self.delivered = 0
        self.dropped = 0
        self._key, self._receiver, self._rule = _PLACE + key, receiver, rule
        self._database, self._log, self._clock = database, log, clock
        last_id, pending_ids = json.loads(database.state(self._key, None) or f"[{log.last_id}, []]")
        self._last_id: int = min(last_id, log.last_id)
        """Events up to this one are done with, or pending."""
        self._pending = deque(log.saved(pending_ids))
        self._refusals: Counter[int] = Counter()
        self._failures = 0
        self._retry_at = 0.0
        self._save()
        log.on_add.append(self.wake)
        self.start()

    @property
    def waiting(self) -> int:
        """How many of its rule's alerts are still to be delivered."""
        return len(self._pending) + self._log.count_after(self._last_id, self._rule or "")

    def step(self) -> None:
        """Deliver for about a second."""
        self._take_more()
        deadline = time.monotonic() + 1
        while self._pending and self._receiver.is_ready and self._retry_at <= time.monotonic() < deadline:
            self._deliver_next()
            self.wake()

    def _take_more(self) -> None:
        newest_id, room = self._log.last_id, _BATCH - len(self._pending)
        if self._last_id >= newest_id or room <= 0:
            return
        try:
            events = self._log.after(self._last_id, room, self._rule)
        except DatabaseUnreadable:
            return
        if events:
            self._pending.extend(events)
            self._last_id = events[-1].id
        if len(events) < room:
            self._last_id = max(self._last_id, newest_id)
        self._save()

    def _deliver_next(self) -> None:
        event = self._pending[0]
        try:
            shortfall = self._receiver.send(event)
        except NotDelivered as failure:
            self._put_off(event, failure)
        else:
            if shortfall:
                self.warn(f"The {self.name} {shortfall}.")
            self.delivered += 1
            self._finish(event)
            self._failures = 0
            is_behind = self._pending and self._clock.now() - event.at > _LATE_SECONDS
            self.problem = f"The {self.name} is over a minute behind. Nothing is lost." if is_behind else None
        self._save()

    def _put_off(self, event: LoggedEvent, failure: NotDelivered) -> None:
        """Wait before the next try, and give the event up if it is hopeless."""
        self.problem = f"The {self.name} {failure.cause}. What it misses is sent later."
        self._retry_at = time.monotonic() + _RETRY_SECONDS[min(self._failures, len(_RETRY_SECONDS) - 1)]
        self._failures += 1
        if failure.kind == "refused":
            self._refusals[event.id] += 1
        is_expired = self._rule is not None and self._clock.proven_time() - event.at > _ALERT_LIFETIME_SECONDS
        if is_expired or self._refusals[event.id] >= _MOST_REFUSALS:
            self.dropped += 1
            self._finish(event)
            self.warn(f"Alerts were given up, because the {self.name} {failure.cause}. The page still lists them.")
            if not self._pending:
                self.problem = None
        elif failure.kind != "down":
            self._pending.rotate(-1)

    def _finish(self, event: LoggedEvent) -> None:
        self._pending.popleft()
        del self._refusals[event.id]

    def _save(self) -> None:
        self._database.set_state(self._key, json.dumps([self._last_id, [event.id for event in self._pending]]))

    def close(self) -> None:
        """Give the last events a moment to leave. Those that do not are sent at the next start."""
        deadline = time.monotonic() + _CLOSING_SECONDS
        while self._receiver.is_ready and not self._failures and time.monotonic() < deadline:
            if not self._pending and self._last_id >= self._log.last_id:
                break
            self.wake()
            time.sleep(0.02)
        self._log.on_add.remove(self.wake)
        self.stop(0.2)


def move_places(database: Database, old_keys: Mapping[str, str]) -> None:
    """Have queues go on from the places that they had under their old keys, which are listed by the new ones."""
    places = {key: database.state(_PLACE + old_key, None) for key, old_key in old_keys.items()}
    for key, place in places.items():
        database.set_state(_PLACE + key, place)


def forget_other_places(database: Database, keys: Collection[str]) -> None:
    """Forget how far any other receivers had got. One that is put back must not get all that came in between."""
    for key in database.state_keys():
        if key.startswith(_PLACE) and key.removeprefix(_PLACE) not in keys:
            database.set_state(key, None)
