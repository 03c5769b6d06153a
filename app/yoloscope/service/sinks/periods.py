"""The box's local quarter-hours, hours and days, named as the database names them, and the time watched in each."""

import sqlite3
import time
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple, get_args

Span = Literal["15min", "hour", "day"]
_SECONDS = {"15min": 900, "hour": 3600}


class Period(NamedTuple):
    key: int
    start: float
    end: float
    name: str
    """ISO 8601. One shorter than a day has its offset from UTC."""


def day_key(at: float) -> int:
    return int(time.strftime("%Y%m%d", time.localtime(at)))


def key_of(span: Span, at: float) -> int:
    """Give the key of the period that holds this time."""
    if span == "day":
        return day_key(at)
    return int(at) - (int(at) + time.localtime(at).tm_gmtoff) % _SECONDS[span]


def start_of(span: Span, key: int) -> float:
    if span == "day":
        return datetime(key // 10_000, key // 100 % 100, key % 100).timestamp()
    return key if key_of(span, key) == key else key + 1800  # Lord Howe Island moves its clocks by half an hour.


def periods(span: Span, since: float, until: float) -> Iterator[Period]:
    """Those that hold any time from `since` to just before `until`."""
    key = key_of(span, since)
    start = start_of(span, key)
    while start < until:
        if span != "day":
            following = key_of(span, key + _SECONDS[span])
            name = datetime.fromtimestamp(start).astimezone().isoformat()
        else:
            day = date(key // 10_000, key // 100 % 100, key % 100)
            following, name = int(f"{day + timedelta(1):%Y%m%d}"), day.isoformat()
        end = start_of(span, following)
        if start < end:
            yield Period(key, start, end, name)
        key, start = following, end


def overlaps(start: float, end: float) -> Iterator[tuple[Span, int, float]]:
    """Give the span and key of each period that the time from `start` to `end` falls in, and its seconds in that."""
    for span in get_args(Span):
        for period in periods(span, start, end):
            yield span, period.key, min(end, period.end) - max(start, period.start)


def add_watched(
    connection: sqlite3.Connection, camera: str, region: str, start: float, end: float, share: float
) -> None:
    """Add this share of the time from `start` to `end` to the periods that it falls in."""
    statement = """
        INSERT INTO watched VALUES (?, ?, ?, ?, ?)
        ON CONFLICT (span, period, camera, region) DO UPDATE SET seconds = seconds + excluded.seconds"""
    for span, key, seconds in overlaps(start, end):
        connection.execute(statement, (span, key, camera, region, share * seconds))
