"""The sink that puts one camera's events, alerts and watched time on record, and knows its counts for today."""

import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from yoloscope.pipeline.health import LEAST_COUNTING_FPS, Health
from yoloscope.regions import Event, Line, Region, Tally
from yoloscope.results import Frame, Result
from yoloscope.service.sinks.alerts import AlertRule, AlertWatch
from yoloscope.service.sinks.clips import ClipRecorder
from yoloscope.service.sinks.clock import Clock
from yoloscope.service.sinks.database import Database, DatabaseUnreadable
from yoloscope.service.sinks.event_log import EventLog, LoggedEvent
from yoloscope.service.sinks.media_store import MediaStore
from yoloscope.service.sinks.periods import add_watched, day_key
from yoloscope.service.sinks.renaming import Renaming
from yoloscope.sinks.records.counts import sides_of
from yoloscope.sinks.sink import Sink, Update

_THUMBNAIL_PX, _ALERT_PICTURE_PX = 400, 1280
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
        self._watches: list[AlertWatch] = []
        self._health = health
        self._writing = threading.Lock()
        """Held from an event's count in memory until it is on record."""
        self._new_region_names: Mapping[str, str] = {}
        """For the events of a frame that was under way when its regions were renamed."""
        self._seen: Frame | None = None
        """The last frame that had a result, unless an outage followed it."""
        self._unsaved_seconds = self._unsaved_watched_seconds = 0.0
        """The time up to that frame that is not saved yet, and how much of it was watched."""
        self._thumbnail: str | None = None
        self._day = 0
        self._today: Counter[tuple[str, str]] = Counter()
        with clock.lock:
            self._load_today()
            clock.on_move.append(self._load_today)

    @property
    def current(self) -> Result | None:
        """The latest result, unless the camera has stopped giving any. An old one would pass for the present."""
        return self.latest if self._health.status == "ok" else None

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
            self._watches = list(watches)
        if not renaming.is_empty:
            self.catch_up()

    def take_names(self, renaming: Renaming) -> None:
        """Put what comes from now on under the new names."""
        with self._clock.lock:
            self.name, self._new_region_names = renaming.name, renaming.regions

    def catch_up(self) -> None:
        """Take today's counts from the database, once all that waits is in it."""
        self._database.commit()  # This one may take long, and must not hold up the other cameras.
        with self._writing, self._clock.lock:
            self._database.commit()
            self._load_today()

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
        with self._clock.lock:
            for event in update.events:
                self._add(self._renamed(event))
            self._raise_alerts(update)
        if any(event.event == "lost" for event in update.events):
            self._save_watched()
            self._seen = None

    def _renamed(self, event: Event) -> Event:
        """Give an event the present names of its region and its side."""
        name = event.name and self._new_region_names.get(event.name, event.name)
        line = next((region for region in self.regions if region.name == name and isinstance(region, Line)), None)
        return replace(event, name=name, side=line.side(event.direction) if line and event.direction else event.side)

    def _raise_alerts(self, update: Update) -> None:
        for watch in self._watches:
            alerts = [event for event in update.events if watch.is_new_crossing(event, self._time_of(event))]
            for event in update.events:
                watch.note_leaving(event)
            if update.result:
                alerts += watch.visits(update.result, self._time_of(update.result.frame))
            for alert in alerts:
                self._add(alert, watch.rule)

    def _time_of(self, happening: Event | Frame) -> float:
        """The box's time for it."""
        return self._clock.corrected(happening.wall_time or time.time())

    def _load_today(self) -> None:
        """Take today's counts from the database. If that is failing, those in memory stand for them."""
        self._day = day_key(self._clock.now())
        query = """
            SELECT region, side, sum(count) FROM counts WHERE span = 'day' AND period = ? AND camera = ?
            GROUP BY region, side"""
        with suppress(DatabaseUnreadable):
            rows = self._database.read(query, self._day, self.name)
            if not (self._database.problem and self._today):
                self._today = Counter({(region, side): count for region, side, count in rows})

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

    def _add(self, event: Event, rule: AlertRule | None = None) -> None:
        """Put an event on record, with its picture and clip. With a `rule`, it is that one's alert."""
        at, picture, clip, clips = self._time_of(event), None, None, self.clips
        if event.name is not None and self.latest:
            if rule:
                picture = self._store.add_picture(self.latest.jpeg(_ALERT_PICTURE_PX), at)
            elif clips:
                picture = self._thumbnail or self._store.add_picture(self.latest.jpeg(_THUMBNAIL_PX), at)
                self._thumbnail = picture
            shown_at = max(at, self._time_of(self.latest.frame) - _OLDEST_CLIP_SECONDS)
            clip = clips.cover(shown_at) if clips else None
        logged = LoggedEvent(
            id=0,
            camera=self.name,
            at=at,
            event="alert" if rule else event.event,
            name=event.name,
            track_id=None if event.track_id is None else int(event.track_id),
            label=event.label,
            direction=event.direction,
            side=event.side,
            seconds=None if event.seconds is None else round(event.seconds, 3),
            alert=rule.name if rule else None,
            thumbnail=picture,
            clip=clip,
            rule=rule.key if rule else None,
            speed=None if event.speed is None else round(event.speed, 2),
        )
        self._log.add(logged)

    def _note_watched(self, result: Result) -> None:
        """Add the time since the last result. At too low a rate, only a part of it counts as watched."""
        frame = result.frame
        gap = frame.time - self._seen.time if self._seen else 0.0
        if 0 < gap <= _LONGEST_GAP_SECONDS:
            self._unsaved_seconds += gap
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
                add = partial(add_watched, camera=self.name, start=end - self._unsaved_seconds, end=end, share=share)
                for region in self.regions:
                    self._database.change(partial(add, region=region.name))
        self._unsaved_seconds = self._unsaved_watched_seconds = 0.0

    def close(self) -> None:
        self._save_watched()
        with self._clock.lock:
            self._clock.on_move.remove(self._load_today)
        if self.clips:
            self.clips.close()
