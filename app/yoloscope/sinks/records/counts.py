"""The rows of counts for each period, as `/api/counts` and `scan --counts` give them."""

from collections.abc import Collection, Mapping

import msgspec

from yoloscope.regions import Line, Region

Series = tuple[str, str, str]
"""A camera, a region and a side."""


class CountRow(msgspec.Struct, gc=False):
    period: str
    camera: str
    region: str
    side: str
    label: str | None = msgspec.field(name="class")
    count: int | None
    """None where nothing was watched."""
    watched: float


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
        return [CountRow(period, *series, label, count, share) for label, count in counts.items()]
    only_label = next(iter(labels)) if len(labels) == 1 else None
    return [CountRow(period, *series, only_label, 0 if watched else None, share)]
