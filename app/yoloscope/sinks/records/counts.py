"""The rows of counts for each period, as `/api/counts` and `scan --counts` give them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import msgspec

from yoloscope.regions import Line, Region, Tally

Series = tuple[str, str, str]
"""A camera, a region and a side."""
ALL_CLASSES = ""
"""The label of figures over all classes. The most that were inside at once cannot be had from those of each class."""


class CountRow(msgspec.Struct, gc=False):
    period: str
    camera: str
    region: str
    side: str
    label: str | None = msgspec.field(name="class")
    count: int | None
    """None where nothing was watched."""
    watched: float


class ZoneRow(CountRow, gc=False):
    mean_inside: float | None
    most_inside: int | None
    """Both are None where occupancy was not measured."""
    mean_seconds: float | None
    """Of the visits that ended in the period. None if none did."""


COLUMNS = ZoneRow.__struct_encode_fields__


@dataclass
class OccupancyTotals:
    seconds: float = 0.0
    """The time that was measured. A class's figures cover only the time in which there was any of it."""
    object_seconds: float = 0.0
    """The time that objects spent inside, summed over them."""
    most: int = 0

    def add(self, other: "OccupancyTotals") -> None:
        self.seconds += other.seconds
        self.object_seconds += other.object_seconds
        self.most = max(self.most, other.most)

    def scaled(self, factor: float) -> "OccupancyTotals":
        return OccupancyTotals(factor * self.seconds, factor * self.object_seconds, self.most)


def occupancies(tallies: Iterable[Tally], seconds: float) -> Iterator[tuple[tuple[str, str], OccupancyTotals]]:
    """Give by zone and label the occupancy of a result that stood for this long."""
    for tally in tallies:
        if not isinstance(tally.region, Line):
            for label, count in {ALL_CLASSES: sum(tally.inside.values()), **tally.inside}.items():
                yield (tally.region.name, label), OccupancyTotals(seconds, count * seconds, count)


def cells(row: CountRow) -> list[object]:
    """Give a row's value for each of `COLUMNS`. A line's last ones are empty."""
    values = msgspec.structs.astuple(row)
    return [*values, *[None] * (len(COLUMNS) - len(values))]


def sides_of(region: Region) -> tuple[str, ...]:
    """What is counted there."""
    return (region.sides or ("left", "right")) if isinstance(region, Line) else ("entries",)


def count_rows(
    period: str, series: Series, counts: Mapping[str, int], labels: Collection[str], watched: float
) -> list[CountRow]:
    """Make a period's row for each class that was counted, or one row that says 0 or unknown.

    `labels` are the series' classes in all periods, and `watched` is the share of this period that was watched.
    """
    share = min(1.0, max(0.001, round(watched, 3))) if watched else 0.0
    if counts:
        return [CountRow(period, *series, label or None, count, share) for label, count in counts.items()]
    only_label = next(iter(labels)) if len(labels) == 1 else None
    return [CountRow(period, *series, only_label or None, 0 if watched else None, share)]


def zone_rows(
    period: str,
    series: Series,
    counts: Mapping[str, int],
    labels: Collection[str],
    watched: float,
    occupancy: Mapping[str, OccupancyTotals],
    waits: Mapping[str, tuple[int, float]],
) -> list[CountRow]:
    """As `count_rows`, with a row also for each class that was inside and did not enter.

    `waits` has for each class the number of visits that ended, and their seconds together.
    """
    others = {label: 0 for label in (*occupancy, *waits) if label not in (ALL_CLASSES, *counts)}
    measured_seconds = occupancy.get(ALL_CLASSES, OccupancyTotals()).seconds
    rows: list[CountRow] = []
    for row in count_rows(period, series, {**counts, **others}, labels, watched):
        inside = occupancy.get(row.label or ALL_CLASSES, OccupancyTotals())
        visits, seconds = waits.get(row.label or ALL_CLASSES, (0, 0.0))
        mean_inside = round(inside.object_seconds / measured_seconds, 3) if measured_seconds else None
        most_inside = inside.most if measured_seconds else None
        mean_seconds = round(seconds / visits, 1) if visits else None
        rows.append(ZoneRow(period, *series, row.label, row.count, row.watched, mean_inside, most_inside, mean_seconds))
    return rows
