"""Results and events as the plain data that JSON Lines and CSV hold."""

from datetime import datetime
from typing import Any

import numpy as np

from yoloscope.regions import Event
from yoloscope.results import NO_TRACK, Floats, Result
from yoloscope.sinks.records.rle import encode_mask

VERSION = 1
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


def _rounded(values: Floats, digits: int) -> list[Any]:
    """JSON has no NaN or infinity, which a faulty device can produce."""
    wide = values.astype(np.float64)
    wide[~np.isfinite(wide)] = 0
    return wide.round(digits).tolist()


def object_records(result: Result, *, shapes: bool = True) -> list[dict[str, Any]]:
    """One dictionary per object. `shapes` adds masks and keypoints."""
    found = result.detections
    objects: list[dict[str, Any]] = [
        {"label": label, "class_id": class_id, "score": score}
        for label, class_id, score in zip(
            found.labels, found.class_ids.tolist(), _rounded(found.scores, 5), strict=True
        )
    ]
    fields: dict[str, list[Any]] = {}
    if found.task != "classify":
        fields["box"] = _rounded(found.xyxy, 2)
    if shapes and found.masks is not None:
        fields["mask"] = [encode_mask(mask, result.frame.picture.size) for mask in found.masks]
    if shapes and found.keypoints is not None:
        fields["keypoints"] = _rounded(found.keypoints, 3)
    if found.corners is not None:
        fields["corners"] = _rounded(found.corners, 2)
    if found.track_ids is not None:
        fields["track_id"] = [None if track_id == NO_TRACK else track_id for track_id in found.track_ids.tolist()]
    for field, values in fields.items():
        for record, value in zip(objects, values, strict=True):
            if value is not None:
                record[field] = value
    return objects


def result_record(result: Result) -> dict[str, Any]:
    """The record that `run` writes as one line of JSON Lines."""
    frame = result.frame
    record: dict[str, Any] = {
        "version": VERSION,
        "source": frame.source,
        "frame": frame.index,
        "time": round(frame.time, 6),
        "width": frame.width,
        "height": frame.height,
    }
    if result.age_ms is not None:
        record["age_ms"] = round(result.age_ms, 1)
    if result.still:
        record["still"] = True
    record["objects"] = object_records(result)
    return record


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
        for found in object_records(result, shapes=False)
    ]


def event_record(event: Event) -> dict[str, Any]:
    """`EVENT_COLUMNS`, in that order. What does not apply is None."""
    wall_time = None
    if event.wall_time is not None:
        wall_time = datetime.fromtimestamp(event.wall_time).astimezone().isoformat(timespec="milliseconds")
    return {
        "version": VERSION,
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
