"""Reads events and counts back from the database."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from yoloscope.regions import Region
from yoloscope.service.sinks.clock import Clock
from yoloscope.service.sinks.database import Database
from yoloscope.service.sinks.event_log import LoggedEvent
from yoloscope.service.sinks.media_store import MediaStore
from yoloscope.service.sinks.periods import Period, Span, day_key, hour_key, periods, start_of
from yoloscope.sinks.records.counts import CountRow, count_rows, sides_of

_USUAL_DAYS: dict[Span, int] = {"hour": 7, "day": 366}
_MOST_DAYS = 20 * 366
_PERIODS_AT_ONCE = 400
_UNSAVED_SECONDS = 1.5
"""The present period's watched time is this far behind."""


class HistoryReader:
    def __init__(
        self,
        database: Database,
        clock: Clock,
        store: MediaStore,
        regions: Mapping[str, Sequence[Region]],
        after_seconds: float,
    ) -> None:
        """`regions` has each camera's. An event's clip is offered once it has the `after_seconds` that follow."""
        self._database, self._clock, self._store = database, clock, store
        self.regions, self.after_seconds = regions, after_seconds

    def knows(self, camera: str) -> bool:
        """One that has left the config keeps its history."""
        query = "SELECT 1 FROM events WHERE camera = ? LIMIT 1"
        return camera in self.regions or bool(self._database.read(query, camera))

    def events(
        self, camera: str | None, since: float | None, before_id: int | None, limit: int, *, only_alerts: bool = False
    ) -> list[dict[str, Any]]:
        """Newest first."""
        filters = {
            "camera = ?": camera,
            "at >= ?": since,
            "(at, id) < (SELECT at, id FROM events WHERE id = ?)": before_id,
        }
        given = {condition: value for condition, value in filters.items() if value is not None}
        table = "events INDEXED BY alerts_by_time WHERE event = 'alert'" if only_alerts else "events WHERE true"
        query = f"""
            SELECT {", ".join(f"chosen.{column}" for column in LoggedEvent._fields)},
                clip.began, clip.ended, clip.whole, thumbnail.name
            FROM (SELECT * FROM {" AND ".join([table, *given])} ORDER BY at DESC, id DESC LIMIT ?) AS chosen
            LEFT JOIN files AS clip ON clip.name = chosen.clip
            LEFT JOIN files AS thumbnail ON thumbnail.name = chosen.thumbnail
            ORDER BY at DESC, id DESC"""
        records = []
        for *row, began, ended, is_whole, stored in self._database.read(query, *given.values(), limit):
            event = LoggedEvent(*row)
            plays = began is not None and (
                event.at <= ended + 2 if is_whole else event.at + self.after_seconds <= ended
            )
            has_picture = stored or (event.thumbnail and self._store.recent_picture(event.thumbnail))
            event = event._replace(
                clip=event.clip if plays else None, thumbnail=event.thumbnail if has_picture else None
            )
            records.append(event.record() | {"clip_seconds": round(max(0, event.at - began), 2) if plays else None})
        return records

    def counts(
        self, camera: str | None, span: Span, since: float | None, until: float | None
    ) -> Iterator[list[CountRow]]:
        """The rows in pieces, oldest first. They begin on the first record's day."""
        now = self._clock.now()
        end = now if until is None else min(until, now)
        if since is None:
            since = max(end - _USUAL_DAYS[span] * 86_400, self._first_at(span, now))
        since = max(since, self._first_at("day", now), now - _MOST_DAYS * 86_400)
        remaining = periods(span, since, end) if since < end else iter(())
        for piece in iter(lambda: list(islice(remaining, _PERIODS_AT_ONCE)), []):
            yield self._rows(camera, span, piece, now)
        for period in self._counted_after(span, now):
            if since < period.end and (until is None or period.start < until):
                yield self._rows(camera, span, [period], now)

    def _counted_after(self, span: Span, now: float) -> Iterator[Period]:
        """The periods still to come that have counts, because the clock is behind or was ahead."""
        query = "SELECT DISTINCT period FROM counts WHERE span = ? AND period > ? ORDER BY period"
        for (key,) in self._database.read(query, span, hour_key(now) if span == "hour" else day_key(now)):
            start = start_of(span, key)
            if start > now:
                yield next(periods(span, start, start + 1))

    def _first_at(self, span: Span, now: float) -> float:
        queries = (f"SELECT min(period) FROM {table} WHERE span = ?" for table in ("counts", "watched"))
        keys = [key for query in queries for (key,) in self._database.read(query, span) if key is not None]
        return start_of(span, min([hour_key(now) if span == "hour" else day_key(now), *keys]))

    def _rows(self, camera: str | None, span: Span, piece: Sequence[Period], now: float) -> list[CountRow]:
        # Hours that were stored under another time zone may begin at the half hour.
        keys = [period.key for period in piece]
        last = piece[-1].key if span == "day" else piece[-1].end - 1
        where = "WHERE span = ? AND period BETWEEN ? AND ? AND camera = coalesce(?, camera)"
        values = span, keys[0], last, camera
        counted: defaultdict[tuple[str, str, str], dict[int, dict[str, int]]] = defaultdict(dict)
        for name, regions in self.regions.items():
            for region in regions if camera in (None, name) else ():
                counted.update({(name, region.name, side): {} for side in sides_of(region)})
        watched: defaultdict[tuple[int, str, str], float] = defaultdict(float)
        found = self._database.read(f"SELECT period, camera, region, side, label, count FROM counts {where}", *values)
        for key, name, region_name, side, label, count in found:
            by_label = counted[name, region_name, side].setdefault(bisect_right(keys, key) - 1, {})
            by_label[label] = by_label.get(label, 0) + count
        found = self._database.read(f"SELECT period, camera, region, seconds FROM watched {where}", *values)
        for key, name, region_name, seconds in found:
            watched[bisect_right(keys, key) - 1, name, region_name] += seconds
        labels = {series: {label for each in places.values() for label in each} for series, places in counted.items()}
        rows = []
        for place, period in enumerate(piece):
            end = min(period.end, now - _UNSAVED_SECONDS) if period.start <= now else period.end
            length = max(1e-3, end - period.start)
            for series, places in counted.items():
                seconds = watched.get((place, series[0], series[1]), 0.0)
                rows += count_rows(period.name, series, places.get(place, {}), labels[series], seconds / length)
        return rows
