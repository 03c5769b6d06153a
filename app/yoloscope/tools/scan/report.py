"""A scan's report: one page, with a section for each recording. `templates/scan.html` lays it out."""

import base64
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import quote

import cv2
import numpy as np

from yoloscope.draw.look import SPEED_UNITS, Look
from yoloscope.errors import counted
from yoloscope.option_parsers import clock_text
from yoloscope.regions import Line, Region, Zone
from yoloscope.sinks.paths import write_whole
from yoloscope.sinks.records.counts import OccupancyTotals, sides_of
from yoloscope.sinks.records.jsonl_csv import wall_time_text
from yoloscope.sources.recording import clock_origin, part_at
from yoloscope.tools import pages
from yoloscope.tools.charts import COLORS, Bar, BarRow, Tick, round_ticks
from yoloscope.tools.scan.clips import Clip, clip_of
from yoloscope.tools.scan.counts import Periods, busiest
from yoloscope.tools.scan.findings import DEFAULT_MINUTES, Appearance, Scan, Span
from yoloscope.tools.scan.records import APPEARANCE_COLUMNS, appearance_rows, csv_file

MOST_BYTES = 14_000_000
_MOST_RECORDINGS = 32
_MOST_PICTURES = 1000
_MOST_CSV_ROWS = 20_000
_MOST_SHOWN_ROWS = 200
_MOST_PATHS = 300
_MOST_CLASSES = 16
_MOST_COLUMNS = 100
_TIMELINE_STEPS = 500
_ROUND_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400)

Item = TypeVar("Item")
Box = tuple[float, float, float, float]


def write_report(
    scans: Sequence[Scan],
    path: Path,
    *,
    minutes: float = DEFAULT_MINUTES,
    clips: Mapping[str, Sequence[Clip]] | None = None,
    unread: Sequence[str] = (),
    overwrite: bool = True,
) -> None:
    """Write the report. It leaves out what would make it too large, and says so.

    `clips` has each camera's, and `unread` a sentence for each file or recording that no scan holds.
    """
    share = 1.0
    while True:
        by_size = sorted(scans, key=lambda scan: -len(scan.appearances))
        shown = {scan.camera for scan in by_size[: math.ceil(_MOST_RECORDINGS * share)]}
        sections = [
            Section(scan, minutes, (clips or {}).get(scan.camera, ()), path.parent, share / len(shown))
            for scan in scans
        ]
        page = pages.render(
            "scan.html",
            sections=sections,
            detailed=[section for section in sections if section.scan.camera in shown],
            moved=Counter(each.label for scan in scans for each in scan.appearances if each.moved).most_common(),
            footage=length_text(sum(scan.watched_seconds for scan in scans)),
            unread=unread,
            counted=counted,
            data_address=_data_address,
        )
        if len(page) <= MOST_BYTES or share < 0.01:
            break
        share /= 2
    write_whole(path, page, overwrite=overwrite)


def length_text(seconds: float) -> str:
    """Word a length of time: 1.4 s, 3 min 5 s, 2 h 10 min."""
    whole = round(seconds)
    if whole < 60:
        return f"{round(seconds, 1) if seconds < 10 else whole:g} s"
    if whole < 3570:
        return f"{whole // 60} min {whole % 60} s".removesuffix(" 0 s")
    return "{} h {} min".format(*divmod(round(seconds / 60), 60)).removesuffix(" 0 min")


def _data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _spread(items: Sequence[Item], most: int) -> Sequence[Item]:
    """Choose at most so many, evenly."""
    return items if len(items) <= most else [items[place * len(items) // most] for place in range(most)]


class Worded(NamedTuple):
    """A cell that the page words for people, and the CSV gives as a plain value."""

    text: str
    value: str | float


Cell = str | int | float | Worded | None


@dataclass(frozen=True)
class Table:
    """The page shows its first rows, and offers it as CSV."""

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    """None is unknown."""
    total: int
    """How many rows there were before any were left out."""

    @property
    def shown_rows(self) -> Sequence[Sequence[Cell]]:
        return [
            [cell.text if isinstance(cell, Worded) else cell for cell in row] for row in self.rows[:_MOST_SHOWN_ROWS]
        ]

    @property
    def csv(self) -> bytes:
        rows = ([cell.value if isinstance(cell, Worded) else cell for cell in row] for row in self.rows)
        return csv_file(self.header, rows)


class Columns(NamedTuple):
    """A chart over time."""

    about: str
    series: list[tuple[str, str, list[Box]]]
    """Each one's name, colour and columns."""
    across: list[Tick]
    up: list[Tick]
    gaps: list[Span]


class Peak(NamedTuple):
    name: str
    when: str
    total: int


class Card(NamedTuple):
    """An appearance on the contact sheet."""

    appearance: Appearance
    when: str
    details: str
    place: str
    """Its file, and the time in that."""
    clip: str | None


class Section:
    """What the report says of one recording."""

    def __init__(self, scan: Scan, minutes: float, clips: Sequence[Clip], folder: Path, share: float) -> None:
        """`folder` is the report's, and `share` this section's part of the pictures and rows that a report holds."""
        self.scan, self.clips = scan, clips
        self._minutes, self._folder, self._share = minutes, folder, share
        self.moving = [each for each in scan.appearances if each.moved]
        self.resting = [each for each in scan.appearances if not each.moved]
        self._span = scan.clock(scan.watched[0][0]), scan.clock(scan.watched[-1][1])
        self._has_days = scan.has_clock and len({datetime.fromtimestamp(at).date() for at in self._span}) > 1

    # Times

    def _time_text(self, at: float, *, seconds: bool = True) -> str:
        if not self.scan.has_clock:
            return clock_text(at)
        moment = datetime.fromtimestamp(at)
        day = f"{moment.day} {moment:%b} " if self._has_days else ""
        return f"{day}{moment:%H:%M:%S}" if seconds or moment.second else f"{day}{moment:%H:%M}"

    @property
    def when(self) -> str:
        if not self.scan.has_clock:
            return " to ".join(map(clock_text, self._span))
        first, last = (datetime.fromtimestamp(at) for at in self._span)
        last_day = f"{last:%A} {last.day} {last:%B %Y}, " if self._has_days else ""
        return f"{first:%A} {first.day} {first:%B %Y}, {first:%H:%M:%S} to {last_day}{last:%H:%M:%S}"

    @property
    def footage(self) -> str:
        return length_text(self.scan.watched_seconds)

    @property
    def clock_origin(self) -> str:
        return clock_origin(self.scan.parts)

    @cached_property
    def gaps(self) -> list[Span]:
        watched = self.scan.watched
        return [(self.scan.clock(end), self.scan.clock(start)) for (_, end), (start, _) in pairwise(watched)]

    @property
    def gap_length(self) -> str:
        return length_text(sum(end - start for start, end in self.gaps))

    def _ticks(self, span: Span) -> list[Tick]:
        """Put up to six ticks on round times."""
        start, end = span
        step = next((each for each in _ROUND_SECONDS if end - start <= 6 * each), None)
        step = step or 86_400 * math.ceil((end - start) / 6 / 86_400)
        times = [at for at in Periods(self.scan, min(step, 86_400) / 60, span).edges if start - 1e-3 <= at <= end + 1]
        ticks = []
        for at in times[:: max(1, step // 86_400)]:
            text = self._time_text(at, seconds=step < 60)
            if self._has_days:
                text = text.removesuffix(" 00:00") if text.endswith(" 00:00") else text.split()[-1]
            ticks.append(Tick(min(1.0, (at - start) / (end - start)), text))
        return ticks

    # The timeline

    @cached_property
    def _classes(self) -> list[str]:
        """Those that moved most often come first."""
        moved = Counter(each.label for each in self.moving)
        return sorted({each.label for each in self.scan.appearances}, key=lambda label: (-moved[label], label))

    def color(self, label: str) -> str:
        return COLORS[self._classes.index(label) % len(COLORS)]

    @property
    def timeline(self) -> tuple[list[BarRow], list[Tick], list[Span]]:
        rows = []
        for label in self._classes[:_MOST_CLASSES]:
            bars, own = [], [each for each in self.scan.appearances if each.label == label]
            moving = [each for each in own if each.moved]
            present = [(each.start, each.end) for each in own]
            active = [span for each in moving for span in each.active]
            for spans, color in ((present, f"{self.color(label)}40"), (active, self.color(label))):
                on_clock = [(self.scan.clock(start), self.scan.clock(end)) for start, end in spans]
                bars += [Bar(start, end, color) for start, end in _shares(on_clock, self._span)]
            still = f" + {len(own) - len(moving)} still" if len(own) > len(moving) else ""
            rows.append(BarRow(label, bars, f"{len(moving)}{still}".removeprefix("0 + ")))
        return rows, self._ticks(self._span), _shares(self.gaps, self._span)

    @property
    def other_classes(self) -> list[str]:
        return self._classes[_MOST_CLASSES:]

    # Lines and zones

    @cached_property
    def _periods(self) -> Periods:
        return Periods(self.scan, self._minutes)

    @cached_property
    def _chart_periods(self) -> tuple[Periods, float]:
        """Give the periods of the charts and their seconds. They are the table's, unless those are too few or many."""
        length, seconds = self._span[1] - self._span[0], self._minutes * 60
        if length < 3 * seconds:
            seconds = next((each for each in _ROUND_SECONDS if length <= 24 * each), seconds)
        elif length > _MOST_COLUMNS * seconds:
            seconds = next((each for each in _ROUND_SECONDS if length <= _MOST_COLUMNS * each), 86_400)
        return Periods(self.scan, seconds / 60), seconds

    def _table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[Cell]], total: int = 0) -> Table:
        kept = list(islice(rows, math.ceil(_MOST_CSV_ROWS * self._share)))
        return Table(f"{self.scan.camera} {name}", header, kept, total or len(kept))

    @staticmethod
    def _by_period(periods: Periods, region: Region, side: str) -> list[int]:
        counts = periods.counts(region.name, side)
        return [counts[place].total() if place in counts else 0 for place in range(len(periods))]

    def peak(self, region: Region) -> Peak | None:
        """Find the busiest hour, to the quarter. Shorter footage gets its busiest period."""
        is_hour = self._span[1] - self._span[0] >= 3595
        periods = Periods(self.scan, 15) if is_hour else self._chart_periods[0]
        sides = [self._by_period(periods, region, side) for side in sides_of(region)]
        length = min(4, len(periods)) if is_hour else 1
        first, total = busiest([sum(each) for each in zip(*sides, strict=True)], length)
        start, end = (self._time_text(periods.edges[place], seconds=False) for place in (first, first + length))
        name = "peak hour" if is_hour else f"busiest {length_text(self._chart_periods[1])}"
        return Peak(name, f"{start}–{end.split()[-1]}", total) if total else None

    def _columns(self, about: str, series: Sequence[tuple[str, str, Sequence[Span]]]) -> Columns:
        """Make a chart. Each series has a name, a colour, and the bottom and top of its column in each period."""
        periods, seconds = self._chart_periods
        span = periods.edges[0], periods.edges[-1]
        up, top = round_ticks(max(high for _, _, heights in series for _, high in heights), whole=True)
        edges = [(edge - span[0]) / (span[1] - span[0]) for edge in periods.edges]
        places = [(left + (right - left) / 10, right - (right - left) / 10) for left, right in pairwise(edges)]
        drawn = []
        for name, color, heights in series:
            columns = zip(places, heights, strict=True)
            drawn.append((name, color, [(*place, low / top, high / top) for place, (low, high) in columns if high]))
        unknown = [(span[0], self._span[0]), *self.gaps, (self._span[1], span[1])]
        gaps = _shares([(start, end) for start, end in unknown if end - start > 1], span)
        return Columns(f"{about} in each {length_text(seconds)}", drawn, self._ticks(span), up, gaps)

    def count_chart(self, region: Region) -> Columns:
        periods, series = self._chart_periods[0], []
        below = [0] * len(periods)
        for side, color in zip(sides_of(region), COLORS, strict=False):
            tops = [low + count for low, count in zip(below, self._by_period(periods, region, side), strict=True)]
            series.append((side, color, list(zip(below, tops, strict=True))))
            below = tops
        return self._columns("Crossings to each side" if isinstance(region, Line) else "Entries", series)

    def occupancy_chart(self, zone: Zone) -> Columns:
        levels = self._chart_periods[0].occupancy(zone.name)
        most = [(0.0, float(level.most)) for level in levels]
        mean = [(0.0, _mean_inside(level)) for level in levels]
        return self._columns("Inside at once,", [("most", f"{COLORS[2]}50", most), ("mean", COLORS[2], mean)])

    def count_table(self, region: Region) -> Table:
        """Give a row for each period, with a column for each side and class."""
        periods = self._periods
        counts = {side: periods.counts(region.name, side) for side in sides_of(region)}
        seen = Counter(each.label for each in self.scan.passages if each.region == region.name and each.side)
        keys = [(side, label) for side in counts for label, _ in seen.most_common()]
        has_total = len(keys) != 1
        levels = periods.occupancy(region.name) if isinstance(region, Zone) else None

        def row(place: int) -> list[Cell]:
            cells = [counts[side].get(place, Counter())[label] for side, label in keys]
            known: list[Cell] = [*cells, *[sum(cells)] * has_total]
            if levels:
                known += [round(_mean_inside(levels[place]), 2), levels[place].most]
            share = min(1.0, periods.share_watched(place))
            when = Worded(self._time_text(periods.edges[place], seconds=self._minutes % 1 > 0), periods.name(place))
            return [when, *(known if share else [None] * len(known)), Worded(f"{share:.0%}", round(share, 3))]

        header = ["Period", *(f"{side}: {label}" for side, label in keys), *["Total"] * has_total]
        header += ["Mean inside", "Most inside", "Watched"] if levels else ["Watched"]
        return self._table(region.name, header, map(row, range(len(periods))), len(periods))

    @property
    def routes(self) -> Table | None:
        """Count the appearances by their first and last line or zone."""
        names = [region.name for region in self.scan.regions]
        routes = Counter((each.first_region, each.last_region) for each in self.moving if each.first_region)
        if len(names) < 2 or not routes:
            return None
        rows: list[list[Cell]] = [[first, *(routes[first, last] for last in names)] for first in names]
        return self._table("routes", ["From", *(f"to {name}" for name in names)], rows)

    def _ranges(self, name: str, first: str, unit: str, values: Mapping[tuple[str, str], list[float]]) -> Table | None:
        rows: list[list[Cell]] = [
            [*key, len(own), *np.percentile(own, (50, 85)).round(1).tolist()] for key, own in sorted(values.items())
        ]
        header = first, "Class", "Count", f"Median {unit}", f"85% {unit}"
        return self._table(name, header, rows) if rows else None

    @property
    def waits(self) -> Table | None:
        """Only visits that were seen from their start to their end count."""
        seconds = defaultdict(list)
        margin = 1.5 / self.scan.fps
        for each in self.scan.passages:
            if each.seconds is None:
                continue
            entered = each.time - each.seconds
            if any(start + margin < entered and each.time + margin < end for start, end in self.scan.watched):
                seconds[each.region, each.label].append(each.seconds)
        return self._ranges("waits", "Zone", "s", seconds)

    @property
    def speeds(self) -> Table | None:
        speeds, factor = defaultdict(list), SPEED_UNITS[self.scan.speed_unit]
        for passage in self.scan.passages:
            if passage.speed is not None:
                speeds[f"{passage.region}, {passage.side}", passage.label].append(passage.speed * factor)
        for each in self.moving:
            if each.speed is not None:
                speeds["Anywhere", each.label].append(each.speed * factor)
        return self._ranges("speeds", "Where", self.scan.speed_unit, speeds)

    # Pictures

    @property
    def heatmap(self) -> bytes:
        """Make a PNG to lay over the scene. Its scale is the square root, or one wait would outshine every path."""
        heat = cv2.GaussianBlur(cv2.resize(np.array(self.scan.heat, np.float32), None, fx=2, fy=2), (0, 0), 2.5)
        level = np.sqrt(heat.clip(0) / max(float(heat.max()), 1e-9))
        colors = cv2.applyColorMap((60 + 195 * level).astype(np.uint8), cv2.COLORMAP_INFERNO)
        return cv2.imencode(".png", np.dstack([colors, (225 * (3 * level).clip(0, 1)).astype(np.uint8)]))[1].tobytes()

    @property
    def paths(self) -> Sequence[Appearance]:
        return _spread([each for each in self.moving if len(each.path) > 1], _MOST_PATHS)

    @cached_property
    def cards(self) -> tuple[list[Card], list[Card]]:
        """Give the cards of those that moved, and of the others. Each class gets an even part of the pictures."""
        groups = defaultdict(list)
        for each in self.scan.appearances:
            if each.jpeg:
                groups[each.moved, each.label].append(each)
        room, chosen = math.ceil(_MOST_PICTURES * self._share), list[Appearance]()
        for place, group in enumerate(sorted(groups.values(), key=len)):
            chosen += _spread(group, (room - len(chosen)) // (len(groups) - place))
        cards = [self._card(each) for each in sorted(chosen, key=lambda each: (each.start, each.track_id))]
        return [card for card in cards if card.appearance.moved], [card for card in cards if not card.appearance.moved]

    def _card(self, appearance: Appearance) -> Card:
        scan, details = self.scan, [length_text(appearance.end - appearance.start + 1 / self.scan.fps)]
        if appearance.route:
            details.append(appearance.route)
        if appearance.moved and appearance.speed is not None:
            details.append(Look(speed_unit=scan.speed_unit).speed_text(appearance.speed))
        part, clip, address = part_at(scan.parts, appearance.start), clip_of(appearance, self.clips), None
        if clip:
            address = f"{_link(clip.path, self._folder)}#t={max(0.0, appearance.start - clip.start - 1):.1f}"
        place = f"{clock_text(appearance.start - part.start)} in {Path(part.file.name).name}"
        return Card(appearance, self._time_text(scan.clock(appearance.start)), " · ".join(details), place, address)

    @property
    def appearance_table(self) -> Table:
        return self._table("appearances", APPEARANCE_COLUMNS, appearance_rows(self.scan), len(self.scan.appearances))

    @property
    def file_table(self) -> Table:
        scan = self.scan
        rows: list[list[Cell]] = [
            [
                Path(part.file.name).name,
                Worded(self._time_text(scan.clock(part.start)), wall_time_text(part.wall_time) or part.start),
                Worded(length_text(part.file.seconds), round(part.file.seconds, 3)),
            ]
            for part in scan.parts
        ]
        return self._table("files", ("File", "Begins", "Length"), rows, len(rows))


def _mean_inside(totals: OccupancyTotals) -> float:
    return totals.object_seconds / totals.seconds if totals.seconds else 0.0


def _shares(spans: Iterable[Span], whole: Span) -> list[Span]:
    """Give spans as shares of a whole, and join those that are too near to tell apart."""
    shares: list[Span] = []
    for span in sorted(spans):
        start, end = ((at - whole[0]) / max(whole[1] - whole[0], 1e-3) for at in span)
        if shares and start - shares[-1][1] < 1 / _TIMELINE_STEPS:
            shares[-1] = shares[-1][0], max(shares[-1][1], end)
        else:
            shares.append((start, end))
    return shares


def _link(path: Path, folder: Path) -> str:
    """Give a file's address as seen from a folder, so that the two can be moved together."""
    if path.absolute().anchor != folder.absolute().anchor:  # Windows has no way from one drive to another.
        return path.absolute().as_uri()
    return quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix()))
