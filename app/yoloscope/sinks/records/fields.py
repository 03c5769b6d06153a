"""Results and events as the plain data that JSON Lines and CSV hold."""

from datetime import datetime
from typing import Any

from yoloscope.regions import Event
from yoloscope.results import RECORD_VERSION, Result

RESULT_COLUMNS = (
    *("source", "frame", "time", "label", "class_id", "score", "x1", "y1", "x2", "y2", "track_id"),
    "still",
    *(f"corner{number}_{axis}" for number in (1, 2, 3, 4) for axis in "xy"),
)
EVENT_COLUMNS = (
    *("version", "source", "time", "frame", "wall_time"),
    *("event", "name", "track_id", "label", "direction", "seconds", "side"),
)
FEWEST_COLUMNS = 11
"""Columns are only ever added at the end, and both kinds of CSV began with this many."""


def result_rows(result: Result) -> list[list[Any]]:
    """One row of `RESULT_COLUMNS` per object."""
    place = result.frame.source, result.frame.index, round(result.frame.time, 6)
    return [
        [
            *place,
            found["label"],
            found["class_id"],
            found["score"],
            *found.get("box", [None] * 4),
            found.get("track_id"),
            "true" if result.still else None,
            *(value for corner in found.get("corners", [(None, None)] * 4) for value in corner),
        ]
        for found in result.object_records(shapes=False)
    ]


def event_record(event: Event) -> dict[str, Any]:
    """`EVENT_COLUMNS`, in that order. What does not apply is None."""
    wall_time = None
    if event.wall_time is not None:
        wall_time = datetime.fromtimestamp(event.wall_time).astimezone().isoformat(timespec="milliseconds")
    return {
        "version": RECORD_VERSION,
        "source": event.source,
        "time": round(event.time, 6),
        "frame": int(event.frame),
        "wall_time": wall_time,
        "event": event.event,
        "name": event.name,
        "track_id": None if event.track_id is None else int(event.track_id),
        "label": event.label,
        "direction": event.direction,
        "seconds": None if event.seconds is None else round(event.seconds, 3),
        "side": event.side,
    }
