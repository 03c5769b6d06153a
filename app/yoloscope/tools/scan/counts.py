"""Adds a scan's crossings and visits up for each period. Times are on the scan's clock."""

import time
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from yoloscope.regions import Line, Region
from yoloscope.sinks.records.counts import ALL_CLASSES, CountRow, OccupancyTotals, count_rows, sides_of, zone_rows
from yoloscope.tools.scan.findings import Scan, Span

_DAY_SECONDS = 86_400


class Periods:
    """The periods from a scan's first frame to its last. They start at round times of the day, or of the recording."""

    def __init__(self, scan: Scan, minutes: float, span: Span | None = None) -> None:
        self._scan, self._step = scan, round(minutes * 60, 6)
        first, last = span or (scan.clock(scan.watched[0][0]), scan.clock(scan.watched[-1][1]))
        self.edges = [self._floor(first)]
        """Each period's start, and the end of the last."""
        while len(self.edges) < 2 or self.edges[-1] < last - 1 / scan.fps - 1e-3:
            self.edges.append(self._following(self.edges[-1]))
        self._watched_spans = [(scan.clock(start), scan.clock(end)) for start, end in scan.watched]
        self.watched = [0.0] * len(self)
        """The seconds of each that were scanned."""
        for span in self._watched_spans:
            for place, seconds in self._pieces(span):
                self.watched[place] += seconds

    def __len__(self) -> int:
        return len(self.edges) - 1

    def _floor(self, at: float) -> float:
        into = (at + _utc_offset(at)) % _DAY_SECONDS if self._scan.has_clock else at
        return at - into % self._step

    def _following(self, start: float) -> float:
        if not self._scan.has_clock:
            return start + self._step
        end = start + min(self._step, _DAY_SECONDS - (start + _utc_offset(start)) % _DAY_SECONDS)
        # A period of several hours ends at its time of day, also where the clocks change in it.
        return end + _utc_offset(start) - _utc_offset(end) if end - start > 3600 else end

    def name(self, place: int) -> str:
        """Give a period's start as ISO 8601, or as seconds where there is no clock."""
        start = self.edges[place]
        return datetime.fromtimestamp(start).astimezone().isoformat() if self._scan.has_clock else f"{start:.10g}"

    def share_watched(self, place: int) -> float:
        return self.watched[place] / (self.edges[place + 1] - self.edges[place])

    def place_of(self, at: float) -> int:
        return min(max(bisect_right(self.edges, at) - 1, 0), len(self) - 1)

    def _pieces(self, span: Span) -> Iterator[tuple[int, float]]:
        """Give each period that a span lies in, with the seconds that it has there."""
        start, end = span
        for place in range(self.place_of(start), self.place_of(end) + 1):
            seconds = min(end, self.edges[place + 1]) - max(start, self.edges[place])
            if seconds > 1e-3:
                yield place, seconds

    def counts(self, region: str, side: str) -> dict[int, Counter[str]]:
        """Count a side's crossings or a zone's entries, by period and class."""
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        for passage in self._scan.passages:
            if (passage.region, passage.side) == (region, side):
                counts[self.place_of(self._scan.clock(passage.time))][passage.label] += 1
        return dict(counts)

    def _visits(self, zone: str) -> dict[str, list[Span]]:
        """List the visits to a zone by class, and all of them under `ALL_CLASSES`."""
        visits: dict[str, list[Span]] = {ALL_CLASSES: []}
        for passage in self._scan.passages:
            if passage.event == "leave" and passage.region == zone:
                span = self._scan.clock(passage.time - (passage.seconds or 0)), self._scan.clock(passage.time)
                for label in (ALL_CLASSES, passage.label):
                    visits.setdefault(label, []).append(span)
        return visits

    def occupancy(self, zone: str) -> list[OccupancyTotals]:
        """Give a zone's occupancy by all classes in each period."""
        return self._occupancy(self._visits(zone)[ALL_CLASSES])

    def _occupancy(self, visits: Iterable[Span]) -> list[OccupancyTotals]:
        """Go through the entries and exits in order. Only the time that was scanned counts."""
        changes = sorted(change for start, end in visits for change in ((start, 1), (end + 1e-2, -1)))
        totals = [OccupancyTotals(seconds) for seconds in self.watched]
        inside, since = 0, 0.0
        for at, change in changes:
            for span in _within((since, at), self._watched_spans) if inside else ():
                for place, seconds in self._pieces(span):
                    totals[place].add(OccupancyTotals(0, inside * seconds, inside))
            inside, since = inside + change, at
        return totals

    def _waits(self, visits: Iterable[Span]) -> dict[int, tuple[int, float]]:
        """Give by period the number of visits that ended, and their seconds together. Only scanned time counts."""
        waits: dict[int, tuple[int, float]] = {}
        for start, end in visits:
            count, seconds = waits.get(self.place_of(end), (0, 0.0))
            scanned = sum(until - since for since, until in _within((start, end), self._watched_spans))
            waits[self.place_of(end)] = count + 1, seconds + scanned
        return waits

    def rows(self) -> Iterator[CountRow]:
        """Give the rows that `/api/counts` would, oldest first."""
        series = [self._series(region, side) for region in self._scan.regions for side in sides_of(region)]
        for period in zip(*series, strict=True):
            for rows in period:
                yield from rows

    def _series(self, region: Region, side: str) -> Iterator[list[CountRow]]:
        """Give one side's rows for each period."""
        counts, visits = self.counts(region.name, side), self._visits(region.name)
        labels = set(visits).union(*counts.values()) - {ALL_CLASSES}
        occupancy = {label: self._occupancy(own) for label, own in visits.items()}
        waits = {label: self._waits(own) for label, own in visits.items() if label != ALL_CLASSES}
        series = self._scan.camera, region.name, side
        for place in range(len(self)):
            name, counted, share = self.name(place), counts.get(place, Counter()), self.share_watched(place)
            if isinstance(region, Line):
                yield count_rows(name, series, counted, labels, share)
                continue
            inside = {label: own[place] for label, own in occupancy.items() if own[place].most or label == ALL_CLASSES}
            ended = {label: own[place] for label, own in waits.items() if place in own}
            yield zone_rows(name, series, counted, labels, share, inside, ended)


def _utc_offset(at: float) -> int:
    return time.localtime(at).tm_gmtoff


def _within(span: Span, spans: Sequence[Span]) -> Iterator[Span]:
    """Give the parts of a span that lie in any of some others, which are in order."""
    for place in range(bisect_right(spans, span[0], key=lambda other: other[1]), len(spans)):
        start, end = spans[place]
        if start >= span[1]:
            return
        yield max(start, span[0]), min(end, span[1])


def busiest(totals: Sequence[int], length: int) -> tuple[int, int]:
    """Find the first run of so many periods that has the highest sum. It gives the run's first period, and the sum."""
    sums = [sum(totals[place : place + length]) for place in range(max(1, len(totals) - length + 1))]
    return sums.index(max(sums)), max(sums)
