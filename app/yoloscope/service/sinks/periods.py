"""The box's local hours and days, named as the database names them, and the time watched in each."""

import sqlite3
import time
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple, get_args

Span = Literal["hour", "day"]


class Period(NamedTuple):
    key: int
    start: float
    end: float
    name: str
    """ISO 8601. An hour's has its offset from UTC."""


def hour_key(at: float) -> int:
    return int(at) - (int(at) + time.localtime(at).tm_gmtoff) % 3600


def day_key(at: float) -> int:
    return int(time.strftime("%Y%m%d", time.localtime(at)))


def start_of(span: Span, key: int) -> float:
    if span == "day":
        return datetime(key // 10_000, key // 100 % 100, key % 100).timestamp()
    return key if hour_key(key) == key else key + 1800  # Lord Howe Island moves its clocks by half an hour.


def periods(span: Span, since: float, until: float) -> Iterator[Period]:
    """Those that hold any time from `since` to just before `until`."""
    key = hour_key(since) if span == "hour" else day_key(since)
    start = start_of(span, key)
    while start < until:
        if span == "hour":
            following = hour_key(key + 3600)
            name = datetime.fromtimestamp(start).astimezone().isoformat()
        else:
            day = date(key // 10_000, key // 100 % 100, key % 100)
            following, name = int(f"{day + timedelta(1):%Y%m%d}"), day.isoformat()
        end = start_of(span, following)
        if start < end:
            yield Period(key, start, end, name)
        key, start = following, end


def add_watched(
    connection: sqlite3.Connection, camera: str, region: str, start: float, end: float, share: float
) -> None:
    """Add this share of the time from `start` to `end` to the hours and days that it falls in."""
    statement = """
        INSERT INTO watched VALUES (?, ?, ?, ?, ?)
        ON CONFLICT (span, period, camera, region) DO UPDATE SET seconds = seconds + excluded.seconds"""
    for span in get_args(Span):
        for period in periods(span, start, end):
            seconds = share * (min(end, period.end) - max(start, period.start))
            connection.execute(statement, (span, period.key, camera, region, seconds))
