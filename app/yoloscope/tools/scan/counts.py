"""Adds a scan's crossings and visits up for each period. Times are on the scan's clock."""

import time
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from yoloscope.sinks.records.counts import CountRow, count_rows, sides_of
from yoloscope.tools.scan.findings import Scan, Span

_DAY_SECONDS = 86_400


class Occupancy(NamedTuple):
    """How many were in a zone at once during a period."""

    mean: float
    most: int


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

    def visits(self, zone: str, label: str | None = None) -> list[Span]:
        """List the visits to a zone, of one class or of all."""
        return [
            (self._scan.clock(passage.time - (passage.seconds or 0)), self._scan.clock(passage.time))
            for passage in self._scan.passages
            if passage.event == "leave" and passage.region == zone and label in (None, passage.label)
        ]

    def occupancy(self, visits: Iterable[Span]) -> list[Occupancy | None]:
        """Give each period's occupancy over the time that was scanned. None where none was."""
        changes = sorted(change for start, end in visits for change in ((start, 1), (end + 1e-2, -1)))
        seconds, most = [0.0] * len(self), [0] * len(self)
        inside, since = 0, 0.0
        for at, change in changes:
            for span in _within((since, at), self._watched_spans) if inside else ():
                for place, length in self._pieces(span):
                    seconds[place] += inside * length
                    most[place] = max(most[place], inside)
            inside, since = inside + change, at
        return [
            Occupancy(total / watched, peak) if watched else None
            for total, peak, watched in zip(seconds, most, self.watched, strict=True)
        ]

    def rows(self) -> Iterator[CountRow]:
        """Give the rows that `/api/counts` would, oldest first."""
        scan = self._scan
        series = {(each.name, side): self.counts(each.name, side) for each in scan.regions for side in sides_of(each)}
        labels = {key: {label for each in counts.values() for label in each} for key, counts in series.items()}
        for place in range(len(self)):
            name, share = self.name(place), self.share_watched(place)
            for key, counts in series.items():
                yield from count_rows(name, (scan.camera, *key), counts.get(place, {}), labels[key], share)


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
