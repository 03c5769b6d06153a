"""Keeps in the database how many objects were in each zone over time."""

import sqlite3
from collections import defaultdict
from collections.abc import Mapping

from yoloscope.service.sinks.periods import overlaps
from yoloscope.sinks.records.counts import ALL_CLASSES, OccupancyTotals

JOIN_OCCUPANCY = """
    seconds = seconds + excluded.seconds,
    object_seconds = object_seconds + excluded.object_seconds,
    most = max(most, excluded.most)"""


def add_occupancy(
    connection: sqlite3.Connection,
    camera: str,
    figures: Mapping[tuple[str, str], OccupancyTotals],
    start: float,
    end: float,
) -> None:
    """Share figures out among the periods that the time from `start` to `end` falls in."""
    statement = f"""
        INSERT INTO occupancy VALUES (?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (span, period, camera, region, label) DO UPDATE SET {JOIN_OCCUPANCY}"""
    for span, key, seconds in overlaps(start, end):
        for (region, label), whole in figures.items():
            part = whole.scaled(seconds / (end - start))
            values = span, key, camera, region, label, part.seconds, part.object_seconds, part.most
            connection.execute(statement, values)


def move_occupancy(connection: sqlite3.Connection, since: float, until: float, seconds: float) -> None:
    """Move the figures from between `since` and `until` by this many seconds."""
    query = """
        SELECT period, camera, region, label, seconds, object_seconds, most FROM occupancy
        WHERE span = '15min' AND period > ? - 900 AND period < ?"""
    quarters: defaultdict[tuple[int, str, str], dict[str, OccupancyTotals]] = defaultdict(dict)
    for key, camera, region, label, *values in connection.execute(query, (since, until)).fetchall():
        quarters[key, camera, region][label] = OccupancyTotals(*values)
    for (key, camera, region), by_label in quarters.items():
        start, end = max(key, since), min(key + 900, until)
        share = min(1.0, (end - start) / max(by_label[ALL_CLASSES].seconds, 1e-3))
        for sign, offset in ((-1, 0.0), (1, seconds)):
            figures = {(region, label): each.scaled(sign * share) for label, each in by_label.items()}
            add_occupancy(connection, camera, figures, start + offset, end + offset)
    connection.execute("DELETE FROM occupancy WHERE seconds < 1e-6")
