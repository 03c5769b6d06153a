"""The sink that puts one camera's events, alerts and watched time on record, and knows its counts for today."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from yoloscope.regions import Event, Line, Region, Tally
from yoloscope.results import Result
from yoloscope.service.sinks.alerts import AlertRule, AlertWatch
from yoloscope.service.sinks.clips import ClipSink
from yoloscope.service.sinks.database import Database
from yoloscope.service.sinks.event_log import EventLog, LoggedEvent
from yoloscope.service.sinks.media_store import MediaStore
from yoloscope.service.sinks.periods import day_key, hour_key
from yoloscope.sinks.sink import Sink

_THUMBNAIL_PX, _ALERT_PICTURE_PX = 400, 1280
_SAVE_SECONDS = 1.0
_LONGEST_GAP_SECONDS = 10.0
"""More time than this between two results, as when the box was asleep, was not watched."""
_ADD_WATCHED = (
    "INSERT INTO watched VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET seconds = seconds + excluded.seconds"
)


def sides_of(region: Region) -> tuple[str, ...]:
    """What is counted there."""
    return (region.sides or ("left", "right")) if isinstance(region, Line) else ("entries",)


class CameraLog(Sink):
    """It waits for no disk and no network. Any thread may read its attributes and call `counts`."""

    def __init__(
        self,
        name: str,
        regions: Sequence[Region],
        database: Database,
        log: EventLog,
        store: MediaStore,
        *,
        clips: ClipSink | None = None,
        fps: float | None = None,
    ) -> None:
        """It feeds `clips`, and closes it."""
        self.name, self.regions = name, tuple(regions)
        self.latest: Result | None = None
        """With today's counts on its lines and zones, so that pictures agree with the page."""
        self.totals: Counter[tuple[str, str, str]] = Counter()
        """Since the start, by region, side and label."""
        self.on_alert: Callable[[AlertRule, LoggedEvent], None] = lambda rule, alert: None
        self._database, self._log, self._store, self._clips = database, log, store, clips
        self._watches: list[AlertWatch] = []
        self._longest_gap = max(_LONGEST_GAP_SECONDS, 3 / fps if fps else 0)
        self._is_lost = False
        self._seen_at: float | None = None
        self._watched: defaultdict[tuple[int, int], float] = defaultdict(float)
        """Seconds that are not saved yet, by hour and day."""
        self._saved_at = 0.0
        self._thumbnail: str | None = None
        self._lock = threading.Lock()
        self._day = day_key(time.time())
        query = "SELECT region, side, sum(count) FROM counts WHERE span = 'day' AND period = ? AND camera = ?"
        rows = database.read(f"{query} GROUP BY region, side", self._day, name)
        self._today = Counter({(region, side): count for region, side, count in rows})

    @property
    def status(self) -> str:
        return "ok" if self.latest and not self._is_lost else "lost"

    def counts(self) -> dict[str, dict[str, int]]:
        """Today's, in the shape of `Result.counts`."""
        today, inside = self._todays(), self.occupancy()
        return {
            region.name: ({} if isinstance(region, Line) else {"inside": inside.get(region.name, 0)})
            | {side: today[region.name, side] for side in sides_of(region)}
            for region in self.regions
        }

    def occupancy(self) -> dict[str, int]:
        """By zone. It is empty while the camera is lost."""
        tallies = self.latest.tallies if self.latest and not self._is_lost else ()
        return {tally.region.name: len(tally.visits) for tally in tallies if not isinstance(tally.region, Line)}

    def watch_for(self, rule: AlertRule) -> None:
        self._watches.append(AlertWatch(rule))

    def write(self, result: Result) -> None:
        for event in result.events:
            self._count(event)
        self.latest, self._thumbnail = replace(result, tallies=tuple(map(self._for_today, result.tallies))), None
        if self._clips:
            self._clips.write(self.latest)
        if not self._is_lost:
            self._note_watched(result.frame.wall_time or time.time())
        if not result.events:
            self._look_at_visits(result)

    def write_events(self, events: Sequence[Event]) -> None:
        result = self.latest if self.latest and events is self.latest.events else None
        for event in events:
            if event.event in ("lost", "restored"):
                self._is_lost, self._seen_at = event.event == "lost", None
                self._save_watched()
            elif not result:
                self._count(event)
            self._add(event)
        for watch in self._watches:
            for crossing in watch.crossings(events):
                self.on_alert(watch.rule, self._add(crossing, watch.rule.name))
        if result:  # Only now, so that an alert follows its `enter`.
            self._look_at_visits(result)

    def _for_today(self, tally: Tally) -> Tally:
        today, region = self._todays(), tally.region
        counts = [{"": today[region.name, side]} for side in sides_of(region)]
        if isinstance(region, Line):
            return replace(tally, left=counts[0], right=counts[1])
        return replace(tally, entries=counts[0])

    def _todays(self) -> Counter[tuple[str, str]]:
        with self._lock:
            return self._today.copy() if self._day == day_key(time.time()) else Counter()

    def _look_at_visits(self, result: Result) -> None:
        for watch in self._watches:
            for visit in watch.visits(result):
                self.on_alert(watch.rule, self._add(visit, watch.rule.name))

    def _count(self, event: Event) -> None:
        if event.event not in ("cross", "enter"):
            return
        key, day = (event.name or "", event.side or event.direction or "entries"), day_key(event.wall_time or 0)
        with self._lock:
            if day != self._day and day == day_key(time.time()):
                self._day, self._today = day, Counter()
            self._today[key] += day == self._day
            self.totals[*key, event.label or ""] += 1

    def _add(self, event: Event, alert: str | None = None) -> LoggedEvent:
        at, picture, clip = event.wall_time or time.time(), None, None
        if event.name is not None and self.latest:
            if alert:
                picture = self._store.add_picture(self.latest.jpeg(_ALERT_PICTURE_PX), at)
            elif self._clips:
                picture = self._thumbnail or self._store.add_picture(self.latest.jpeg(_THUMBNAIL_PX), at)
                self._thumbnail = picture
            clip = self._clips.cover(at) if self._clips else None
        track_id = None if event.track_id is None else int(event.track_id)
        seconds = None if event.seconds is None else round(event.seconds, 3)
        what = event.name, track_id, event.label, event.direction, event.side, seconds
        kind = "alert" if alert else event.event
        return self._log.add(LoggedEvent(0, self.name, at, kind, *what, alert, picture, clip))

    def _note_watched(self, now: float) -> None:
        before, self._seen_at = self._seen_at, now
        if before is not None and 0 < now - before <= self._longest_gap:
            turn = max(before, hour_key(now))
            for at, seconds in ((before, turn - before), (now, now - turn)):
                self._watched[hour_key(at), day_key(at)] += seconds
        if abs(now - self._saved_at) >= (60 if self._database.problem else _SAVE_SECONDS):
            self._saved_at = now
            self._save_watched()

    def _save_watched(self) -> None:
        for (hour, day), seconds in self._watched.items():
            for region in self.regions if seconds else ():
                self._database.write(_ADD_WATCHED, "hour", hour, self.name, region.name, seconds)
                self._database.write(_ADD_WATCHED, "day", day, self.name, region.name, seconds)
        self._watched.clear()

    def close(self) -> None:
        self._is_lost = True
        self._save_watched()
        if self._clips:
            self._clips.close()
