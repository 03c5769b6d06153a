"""The sink that puts one camera's events, alerts and watched time on record, and knows its counts for today."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from yoloscope.analytics.counters import Moment
from yoloscope.draw.look import Look
from yoloscope.pipeline.health import LEAST_COUNTING_FPS, Health
from yoloscope.regions import Event, Line, Region, Tally
from yoloscope.results import Frame, Result
from yoloscope.service.sinks.alerts import AlertWatch
from yoloscope.service.sinks.camera_alerts import CameraAlerts, ReadyAlert, recall_last_alert
from yoloscope.service.sinks.clips import ClipRecorder
from yoloscope.service.sinks.clock import Clock
from yoloscope.service.sinks.database import Database, DatabaseUnreadable
from yoloscope.service.sinks.event_log import EventLog, LoggedEvent
from yoloscope.service.sinks.media_store import MediaStore
from yoloscope.service.sinks.occupancy import add_occupancy
from yoloscope.service.sinks.periods import add_watched, day_key
from yoloscope.service.sinks.renaming import Renaming
from yoloscope.sinks.records.counts import OccupancyTotals, occupancies, sides_of
from yoloscope.sinks.sink import Sink, Update

_THUMBNAIL_PX = 400
_SAVE_SECONDS = 1.0
_OLDEST_CLIP_SECONDS = 3.0
"""A hidden object's `leave` may be known only long after its pictures have gone. Its clip shows when it became so."""
_LONGEST_STEP_SECONDS = 1.1 / LEAST_COUNTING_FPS
"""The time that one result vouches for, with a margin for jitter."""
_LONGEST_GAP_SECONDS = 10.0
"""Of more time than this between two results, as when the box was asleep, none was watched."""


class CameraLog(Sink):
    """It waits for no disk and no network. Any thread may read its attributes and call `counts`."""

    def __init__(
        self,
        name: str,
        health: Health,
        database: Database,
        clock: Clock,
        log: EventLog,
        store: MediaStore,
    ) -> None:
        self.name = name
        self.regions: tuple[Region, ...] = ()
        self.clips: ClipRecorder | None = None
        """It feeds this, and closes it."""
        self.latest: Result | None = None
        """With today's counts on its lines and zones, so that pictures agree with the page."""
        self.totals: Counter[tuple[str, str, str]] = Counter()
        """Since the start, by region, side and label."""
        self._database, self._clock, self._log, self._store = database, clock, log, store
        self._alerts = CameraAlerts(self._time_of)
        self._health = health
        self._writing = threading.Lock()
        """Held from an event's count in memory until it is on record."""
        self._new_region_names: Mapping[str, str] = {}
        """For the events of a frame that was under way when its regions were renamed."""
        self._seen: Frame | None = None
        """The last frame that had a result, unless an outage followed it."""
        self._unsaved_seconds = self._unsaved_watched_seconds = 0.0
        """The time up to that frame that is not saved yet, and how much of it was watched."""
        self._unsaved_occupancy: defaultdict[tuple[str, str], OccupancyTotals] = defaultdict(OccupancyTotals)
        self._is_lost = False
        """Whether its last event of an outage, in this run or an earlier one, is `lost`."""
        self._worked_at = clock.now()
        """The box's time of its last result, from which an outage is timed."""
        self._watched_day = 0
        """The last day on which it is known to have given a result."""
        self._thumbnail: str | None = None
        self._day = 0
        self._today: Counter[tuple[str, str]] = Counter()
        with clock.lock:
            self._load_today()
            clock.on_move += self._load_today, self._load_outage

    @property
    def current(self) -> Result | None:
        """The latest result, unless the camera has stopped giving any. An old one would pass for the present."""
        return self.latest if self._health.status == "ok" else None

    @property
    def is_watched_today(self) -> bool:
        """Whether today's counts are known at all."""
        return self._watched_day == day_key(self._clock.now()) or bool(self._todays())

    def counts(self) -> dict[str, dict[str, int]]:
        """Today's counts, in the shape of `Result.counts`."""
        result = self.current
        tallies = {tally.region.name: tally for tally in result.tallies} if result else {}
        return {
            region.name: self._for_today(tallies.get(region.name, Tally(region))).counts() for region in self.regions
        }

    def occupancy(self) -> dict[str, int]:
        """How many are in each zone. It is empty while the camera is lost."""
        result = self.current
        tallies = result.tallies if result else ()
        return {tally.region.name: len(tally.visits) for tally in tallies if not isinstance(tally.region, Line)}

    def configure(
        self, renaming: Renaming, regions: Sequence[Region], watches: Sequence[AlertWatch], labels: Sequence[str]
    ) -> None:
        """Count at these regions from now on, with the history of their old names, and watch for these alerts.

        The totals of `labels` begin at 0, since Prometheus would miss the event with which a series appears.
        """
        series = [(region.name, side) for region in regions for side in sides_of(region)]
        with self._clock.lock:
            self.take_names(renaming)
            renaming.move_history(self._database)
            self.regions = tuple(regions)
            totals = Counter({key: count for key, count in self.totals.items() if key[:2] in series})
            totals.update({(*each, label): 0 for label in labels for each in series})
            self.totals = totals
        new_watches = [watch for watch in watches if watch not in self._alerts.watches]
        if not renaming.is_empty or new_watches or self.latest is None:
            self.catch_up()
        for watch in new_watches:
            recall_last_alert(watch, self.name, self._database)
        self._alerts.watches = list(watches)

    def take_names(self, renaming: Renaming) -> None:
        """Put what comes from now on under the new names."""
        with self._clock.lock:
            self.name, self._new_region_names = renaming.name, renaming.regions

    def catch_up(self) -> None:
        """Take today's counts and an open outage from the database, once all that waits is in it."""
        self._database.commit()  # This one may take long, and must not hold up the other cameras.
        with self._writing, self._clock.lock:
            self._database.commit()
            self._load_today()
            self._load_outage()

    def write(self, update: Update) -> None:
        with self._writing:
            self._write(update)

    def _write(self, update: Update) -> None:
        with self._clock.lock:
            for event in update.events:
                self._count(self._renamed(event))
        result, clips = update.result, self.clips
        if result:
            self.latest = replace(result, tallies=tuple(map(self._for_today, result.tallies)))
            self._thumbnail = None
            self._note_watched(result)
            if clips:
                clips.write(self.latest)
        for event in self._with_outage_events(update):
            self._add(self._renamed(event))
        self._add_alerts(self._alerts.see(update, self.latest))
        if result and self.latest:
            at = self._time_of(result.frame)
            self._add_alerts(self._alerts.recovery(self.latest, max(0.0, at - self._worked_at)))
            self._worked_at, self._watched_day = at, day_key(at)
        if any(event.event == "lost" for event in update.events):
            self._save_watched()
            self._seen = None

    def _with_outage_events(self, update: Update) -> list[Event]:
        """Give an update's events, with `lost` and `restored` in turn also where an outage outlasts a pipeline."""
        events = [event for event in update.events if event.event not in ("lost", "restored")]
        lost = next((event for event in update.events if event.event == "lost"), None)
        if update.result and self._is_lost:
            seconds = max(0.0, self._time_of(update.result.frame) - self._worked_at)
            events.insert(0, Event(*Moment.of(update.result.frame), "restored", seconds=seconds))
            self._is_lost = False
        if lost and not self._is_lost:
            events.append(lost)
            self._is_lost, self._worked_at = True, self._time_of(lost)
        return events

    def check_outage(self) -> None:
        """Raise the alerts that are due for a camera that gives no results. Any thread may call it."""
        with self._writing:
            if self._health.status in ("lost", "stalled"):
                now = self._clock.now()
                self._add_alerts(self._alerts.outage(max(0.0, now - self._worked_at), now))

    def _renamed(self, event: Event) -> Event:
        """Give an event the present names of its region and its side."""
        name = event.name and self._new_region_names.get(event.name, event.name)
        line = next((region for region in self.regions if region.name == name and isinstance(region, Line)), None)
        return replace(event, name=name, side=line.side(event.direction) if line and event.direction else event.side)

    def _time_of(self, happening: Event | Frame) -> float:
        """The box's time for it."""
        return self._clock.corrected(happening.wall_time or time.time())

    def _load_today(self) -> None:
        """Take today's counts from the database. If that is failing, those in memory stand for them."""
        self._day = day_key(self._clock.now())
        query = """
            SELECT region, side, sum(count) FROM counts WHERE span = 'day' AND period = ? AND camera = ?
            GROUP BY region, side"""
        watched = "SELECT 1 FROM watched WHERE span = 'day' AND period = ? AND camera = ?"
        with suppress(DatabaseUnreadable):
            if self._database.read(watched, self._day, self.name):
                self._watched_day = self._day
            rows = self._database.read(query, self._day, self.name)
            if not (self._database.problem and self._today):
                self._today = Counter({(region, side): count for region, side, count in rows})

    def _load_outage(self) -> None:
        query = """
            SELECT event, at FROM events INDEXED BY outages WHERE event IN ('lost', 'restored') AND camera = ?
            ORDER BY id DESC LIMIT 1"""
        with suppress(DatabaseUnreadable):
            last = self._database.read(query, self.name)
            if last and last[0][0] == "lost" and (self._is_lost or self.latest is None):
                self._is_lost, self._worked_at = True, last[0][1]

    def _todays(self) -> Counter[tuple[str, str]]:
        """Today's counts, by region and side. They start again at midnight."""
        with self._clock.lock:
            day = day_key(self._clock.now())
            if day > self._day:
                self._day, self._today = day, Counter()
            return self._today.copy()

    def _for_today(self, tally: Tally) -> Tally:
        today, region = self._todays(), tally.region
        counts = [{"": today[region.name, side]} for side in sides_of(region)]
        if isinstance(region, Line):
            return replace(tally, left=counts[0], right=counts[1])
        return replace(tally, entries=counts[0])

    def _count(self, event: Event) -> None:
        if event.event not in ("cross", "enter"):
            return
        key = event.name or "", event.side or event.direction or "entries"
        self._today = self._todays()
        if day_key(self._time_of(event)) == self._day:
            self._today[key] += 1
        self.totals[*key, event.label or ""] += 1

    def _add_alerts(self, alerts: Iterable[ReadyAlert]) -> None:
        for alert in alerts:
            self._add(self._renamed(alert.raised.event), alert)

    def _add(self, event: Event, alert: ReadyAlert | None = None) -> None:
        """Put an event on record, with its picture and clip, or else the alert that it has raised."""
        clips, picture = self.clips, None
        shown = self.latest if clips and event.name is not None else None
        if alert and alert.jpeg:
            picture = self._store.add_picture(alert.jpeg, self._time_of(event))
        elif shown:
            picture = self._thumbnail or self._store.add_picture(_thumbnail_of(shown), self._time_of(event))
            self._thumbnail = picture
        with self._clock.lock:
            at, clip = self._time_of(event), None
            if clips and shown:
                clip = clips.cover(max(at, self._time_of(shown.frame) - _OLDEST_CLIP_SECONDS))
            self._log.add(_logged(event, alert, self.name, at)._replace(thumbnail=picture, clip=clip))

    def _note_watched(self, result: Result) -> None:
        """Add the time since the last result. At too low a rate, only a part of it counts as watched."""
        frame = result.frame
        gap = frame.time - self._seen.time if self._seen else 0.0
        if 0 < gap <= _LONGEST_GAP_SECONDS:
            self._unsaved_seconds += gap
            for (zone, label), totals in occupancies(result.tallies, gap):
                self._unsaved_occupancy[self._new_region_names.get(zone, zone), label].add(totals)
            self._unsaved_watched_seconds += gap if self._is_idling(result) else min(gap, _LONGEST_STEP_SECONDS)
        else:
            self._save_watched()
        self._seen = frame
        if self._unsaved_seconds >= (60 if self._database.problem else _SAVE_SECONDS):
            self._save_watched()

    def _is_idling(self, result: Result) -> bool:
        """Whether the camera itself has sent nothing since the last result, as some do while nothing happens."""
        is_next = self._seen is not None and result.frame.index == self._seen.index + 1
        is_quiet = result.still or not len(result.detections)
        return is_next and is_quiet and not any(problem.kind == "slow" for problem in self._health.problems)

    def _save_watched(self) -> None:
        if self._seen and self._unsaved_seconds:
            share = self._unsaved_watched_seconds / self._unsaved_seconds
            with self._clock.lock:
                end = self._time_of(self._seen)
                start, name, occupancy = end - self._unsaved_seconds, self.name, self._unsaved_occupancy
                add = partial(add_watched, camera=name, start=start, end=end, share=share)
                for region in self.regions:
                    self._database.change(partial(add, region=region.name))
                self._database.change(partial(add_occupancy, camera=name, figures=occupancy, start=start, end=end))
        self._unsaved_seconds = self._unsaved_watched_seconds = 0.0
        self._unsaved_occupancy = defaultdict(OccupancyTotals)

    def close(self) -> None:
        with self._writing:
            self._add_alerts(self._alerts.take_all())
        self._save_watched()
        with self._clock.lock:
            self._clock.on_move.remove(self._load_today)
            self._clock.on_move.remove(self._load_outage)
        if self.clips:
            self.clips.close()


def _thumbnail_of(result: Result) -> bytes:
    """Draw it without labels and trails, which take a third of the time and cannot be made out in the list."""
    look = replace(result.look or Look(), labels=False, trails=False)
    return replace(result, look=look).jpeg(_THUMBNAIL_PX)


def _logged(event: Event, alert: ReadyAlert | None, camera: str, at: float) -> LoggedEvent:
    logged = LoggedEvent(
        id=0,
        camera=camera,
        at=at,
        event=event.event,
        name=event.name,
        track_id=None if event.track_id is None else int(event.track_id),
        label=event.label,
        direction=event.direction,
        side=event.side,
        seconds=None if event.seconds is None else round(event.seconds, 3),
        speed=None if event.speed is None else round(event.speed, 2),
    )
    if alert is None:
        return logged
    reason, _, track_ids = alert.raised
    inside = len(track_ids) if reason == "crowd" else None
    return logged._replace(event="alert", alert=alert.rule.name, rule=alert.rule.key, reason=reason, inside=inside)
