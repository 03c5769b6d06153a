"""Raises one camera's alerts, and holds each back until it has its picture."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from yoloscope.analytics.counters import Moment
from yoloscope.regions import Event
from yoloscope.results import Frame, Result
from yoloscope.service.sinks.alert_picture import PICTURE_PX, AlertPicture, RecentResults
from yoloscope.service.sinks.alerts import AlertRule, AlertWatch, Raised
from yoloscope.service.sinks.database import Database, DatabaseUnreadable
from yoloscope.sinks.sink import Update


class ReadyAlert(NamedTuple):
    rule: AlertRule
    raised: Raised
    jpeg: bytes | None


class CameraAlerts:
    """One thread at a time may call it. `watches` may be replaced at any time."""

    def __init__(self, time_of: Callable[[Event | Frame], float]) -> None:
        """`time_of` gives the box's time."""
        self.watches: list[AlertWatch] = []
        self._time_of = time_of
        self._recent = RecentResults()
        self._waiting: list[tuple[AlertRule, Raised, AlertPicture]] = []

    def see(self, update: Update, latest: Result | None) -> list[ReadyAlert]:
        """Give the alerts that are ready after this update. `latest` is the last result, which may be its own."""
        if latest is None:
            return []
        if update.result:
            for *_, picture in self._waiting:
                picture.consider(latest)
        if any(watch.rule.region for watch in self.watches):
            self._recent.add(latest)
        for watch in self.watches:
            for raised in watch.see(update, self._time_of):
                self._waiting.append((watch.rule, raised, AlertPicture(raised.track_ids, self._recent, latest)))
        if any(event.event == "lost" for event in update.events):
            return self.take_all()
        return self._take(lambda picture: picture.is_ready)

    def take_all(self) -> list[ReadyAlert]:
        """Give the alerts that wait for a better picture, since none will come."""
        return self._take(lambda picture: True)

    def _take(self, is_due: Callable[[AlertPicture], bool]) -> list[ReadyAlert]:
        due = [waiting for waiting in self._waiting if is_due(waiting[-1])]
        self._waiting = [waiting for waiting in self._waiting if not is_due(waiting[-1])]
        return [ReadyAlert(rule, raised, picture.jpeg()) for rule, raised, picture in due]

    def outage(self, seconds: float, now: float) -> Iterator[ReadyAlert]:
        """Give the alerts that are due for a camera that has been down so long."""
        for watch in self.watches:
            if watch.is_new_outage(seconds, now):
                yield ReadyAlert(watch.rule, Raised("lost", Event("", 0, 0, None, "lost", seconds=seconds), ()), None)

    def recovery(self, result: Result, seconds: float) -> Iterator[ReadyAlert]:
        """Say that the camera is back, for each rule that has reported it lost, whatever its hours and cooldown."""
        for watch in self.watches:
            if watch.is_outage_reported:
                watch.is_outage_reported = False
                back = Event(*Moment.of(result.frame), "restored", seconds=seconds)
                yield ReadyAlert(watch.rule, Raised("restored", back, ()), result.jpeg(PICTURE_PX))


def recall_last_alert(watch: AlertWatch, camera: str, database: Database) -> None:
    """Have a new watch go on from its rule's last alerts, so that a cooldown and an outage outlast a restart."""
    query = """
        SELECT at, reason FROM events INDEXED BY alerts_by_rule WHERE rule = ? AND camera = ?
        ORDER BY id DESC LIMIT 2"""
    with suppress(DatabaseUnreadable):
        last = database.read(query, watch.rule.key, camera)
        watch.fired_at = next((at for at, reason in last if reason != "restored"), None)
        watch.is_outage_reported = bool(last) and last[0][1] == "lost"
