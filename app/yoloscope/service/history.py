"""Reads events and counts back from the database."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from yoloscope.regions import Region
from yoloscope.service.sinks.clock import Clock
from yoloscope.service.sinks.database import Database, Row
from yoloscope.service.sinks.event_log import LoggedEvent
from yoloscope.service.sinks.media_store import MediaStore
from yoloscope.service.sinks.periods import Period, Span, key_of, periods, start_of
from yoloscope.sinks.records.counts import (
    ALL_CLASSES,
    CountRow,
    OccupancyTotals,
    Series,
    count_rows,
    sides_of,
    zone_rows,
)

_USUAL_DAYS: dict[Span, int] = {"15min": 2, "hour": 7, "day": 366}
_MOST_DAYS = 20 * 366
_PERIODS_AT_ONCE = 400
_UNSAVED_SECONDS = 1.5
"""The present period's watched time is this far behind."""

_Place = tuple[int, str, str]
"""A period's number among those that are read, a camera and a region."""


class CountQuery(NamedTuple):
    """Which rows are wanted. None stands for all."""

    span: Span
    camera: str | None = None
    region: str | None = None
    label: str | None = None
    """`ALL_CLASSES` gives one row for all classes together."""

    def row_label(self, label: str) -> str | None:
        """Give the label of the row that takes this class's figures. None if they are not wanted."""
        if self.label == ALL_CLASSES:
            return ALL_CLASSES
        return label if self.label in (None, label) else None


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
        self,
        camera: str | None,
        since: float | None,
        until: float | None,
        before_id: int | None,
        limit: int,
        *,
        only_alerts: bool = False,
    ) -> list[dict[str, Any]]:
        """Newest first."""
        filters = {
            "camera = ?": camera,
            "at >= ?": since,
            "at < ?": until,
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

    def counted_regions(self) -> list[dict[str, Any]]:
        """List the lines and zones of the config, and then those that have left it, with the classes counted there."""
        sides: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        labels: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for camera, region, side in self._configured_series():
            sides[camera, region].add(side)
        query = """
            SELECT camera, region, side, label FROM counts WHERE span = 'day'
            UNION SELECT camera, region, 'entries', label FROM occupancy WHERE span = 'day' AND label != ?"""
        for camera, region, side, label in self._database.read(query, ALL_CLASSES):
            sides[camera, region].add(side)
            labels[camera, region].add(label)
        return [
            {"camera": key[0], "region": key[1], "is_zone": own == {"entries"}, "classes": sorted(labels[key])}
            for key, own in sides.items()
        ]

    def _configured_series(self) -> list[Series]:
        return [
            (camera, region.name, side)
            for camera, regions in self.regions.items()
            for region in regions
            for side in sides_of(region)
        ]

    def counts(self, wanted: CountQuery, since: float | None, until: float | None) -> Iterator[list[CountRow]]:
        """The rows in pieces, oldest first. They begin on the first record's day."""
        span, now = wanted.span, self._clock.now()
        end = now if until is None else min(until, now)
        if since is None:
            since = max(end - _USUAL_DAYS[span] * 86_400, self._first_at(span, now))
        since = max(since, self._first_at("day", now), now - _MOST_DAYS * 86_400)
        remaining = periods(span, since, end) if since < end else iter(())
        for piece in iter(lambda: list(islice(remaining, _PERIODS_AT_ONCE)), []):
            yield self._rows(wanted, piece, now)
        for period in self._counted_after(span, now):
            if since < period.end and (until is None or period.start < until):
                yield self._rows(wanted, [period], now)

    def _counted_after(self, span: Span, now: float) -> Iterator[Period]:
        """The periods still to come that have counts, because the clock is behind or was ahead."""
        query = "SELECT DISTINCT period FROM counts WHERE span = ? AND period > ? ORDER BY period"
        for (key,) in self._database.read(query, span, key_of(span, now)):
            start = start_of(span, key)
            if start > now:
                yield next(periods(span, start, start + 1))

    def _first_at(self, span: Span, now: float) -> float:
        queries = (f"SELECT min(period) FROM {table} WHERE span = ?" for table in ("counts", "watched"))
        keys = [key for query in queries for (key,) in self._database.read(query, span) if key is not None]
        return start_of(span, min([key_of(span, now), *keys]))

    def _rows(self, wanted: CountQuery, piece: Sequence[Period], now: float) -> list[CountRow]:
        counted = self._counted(wanted, piece)
        watched: defaultdict[_Place, float] = defaultdict(float)
        for place, (seconds,) in self._read("watched", "seconds", wanted, piece):
            watched[place] += seconds
        occupancy, waits = self._occupancy(wanted, piece), self._waits(wanted, piece)
        labels = {
            series: {label for each in by_period.values() for label in each} if wanted.label is None else {wanted.label}
            for series, by_period in counted.items()
        }
        lines = {(camera, region) for camera, region, side in counted if side != "entries"}
        rows = []
        for number, period in enumerate(piece):
            end = min(period.end, now - _UNSAVED_SECONDS) if period.start <= now else period.end
            length = max(1e-3, end - period.start)
            for series, by_period in counted.items():
                place = number, series[0], series[1]
                basics = period.name, series, by_period.get(number, {}), labels[series], watched.get(place, 0) / length
                if series[:2] in lines:
                    rows += count_rows(*basics)
                else:
                    rows += zone_rows(*basics, occupancy.get(place, {}), waits.get(place, {}))
        return rows

    def _read(self, table: str, columns: str, wanted: CountQuery, piece: Sequence[Period]) -> list[tuple[_Place, Row]]:
        """Read a table's rows for these periods. Hours from under another time zone may begin at the half hour."""
        keys = [period.key for period in piece]
        last = piece[-1].key if wanted.span == "day" else piece[-1].end - 1
        query = f"""
            SELECT period, camera, region, {columns} FROM {table}
            WHERE span = ? AND period BETWEEN ? AND ?
                AND camera = coalesce(?, camera) AND region = coalesce(?, region)"""
        found = self._database.read(query, wanted.span, keys[0], last, wanted.camera, wanted.region)
        return [((bisect_right(keys, row[0]) - 1, row[1], row[2]), row[3:]) for row in found]

    def _counted(self, wanted: CountQuery, piece: Sequence[Period]) -> dict[Series, dict[int, dict[str, int]]]:
        """Give the counts by series, the period's number and label. A series of the config is there without any."""
        counted: dict[Series, dict[int, dict[str, int]]] = {
            (camera, region, side): {}
            for camera, region, side in self._configured_series()
            if wanted.camera in (None, camera) and wanted.region in (None, region)
        }
        for (number, camera, region), (side, own, count) in self._read("counts", "side, label, count", wanted, piece):
            by_period, label = counted.setdefault((camera, region, side), {}), wanted.row_label(own)
            if label is not None:
                by_label = by_period.setdefault(number, {})
                by_label[label] = by_label.get(label, 0) + count
        return counted

    def _occupancy(self, wanted: CountQuery, piece: Sequence[Period]) -> dict[_Place, dict[str, OccupancyTotals]]:
        occupancy: defaultdict[_Place, dict[str, OccupancyTotals]] = defaultdict(dict)
        for place, (label, *values) in self._read("occupancy", "label, seconds, object_seconds, most", wanted, piece):
            if label == ALL_CLASSES or wanted.label in (None, label):
                occupancy[place].setdefault(label, OccupancyTotals()).add(OccupancyTotals(*values))
        return occupancy

    def _waits(self, wanted: CountQuery, piece: Sequence[Period]) -> dict[_Place, dict[str, tuple[int, float]]]:
        waits: defaultdict[_Place, dict[str, tuple[int, float]]] = defaultdict(dict)
        for place, (own, visits, seconds) in self._read("waits", "label, visits, seconds", wanted, piece):
            label = wanted.row_label(own)
            if label is not None:
                earlier_visits, earlier_seconds = waits[place].get(label, (0, 0.0))
                waits[place][label] = earlier_visits + visits, earlier_seconds + seconds
        return waits
