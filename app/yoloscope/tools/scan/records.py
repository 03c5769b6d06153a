"""A scan's appearances and counts as CSV and JSON Lines."""

from collections.abc import Iterable, Sequence
from typing import Any

from yoloscope.results import RECORD_VERSION
from yoloscope.sinks.records.counts import COLUMNS, cells
from yoloscope.sinks.records.jsonl_csv import csv_text, encoded, json_text, wall_time_text
from yoloscope.sources.recording import part_at
from yoloscope.tools.scan.counts import Periods
from yoloscope.tools.scan.findings import Appearance, Scan

APPEARANCE_COLUMNS = (
    *("version", "source", "track_id", "label", "score", "start", "end", "wall_time"),
    *("moved", "speed", "from", "to"),
)


def appearance_record(scan: Scan, appearance: Appearance) -> dict[str, Any]:
    """Give `APPEARANCE_COLUMNS`, in that order. What does not apply is None."""
    return {
        "version": RECORD_VERSION,
        "source": part_at(scan.parts, appearance.start).file.name,
        "track_id": appearance.track_id,
        "label": appearance.label,
        "score": round(appearance.score, 3),
        "start": round(appearance.start, 3),
        "end": round(appearance.end, 3),
        "wall_time": wall_time_text(scan.wall_time(appearance.start)),
        "moved": appearance.moved,
        "speed": None if appearance.speed is None else round(appearance.speed, 2),
        "from": appearance.first_region,
        "to": appearance.last_region,
    }


def appearance_rows(scan: Scan) -> Iterable[list[Any]]:
    """Give the cells of each appearance's row in a CSV file."""
    for appearance in scan.appearances:
        record = appearance_record(scan, appearance)
        yield list((record | {"moved": "true" if appearance.moved else "false"}).values())


def csv_file(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Make a CSV file. Spreadsheets need the byte order mark to read it as UTF-8."""
    return encoded("\ufeff" + csv_text([header]) + csv_text(rows))


def appearances_csv(scans: Sequence[Scan]) -> bytes:
    return csv_file(APPEARANCE_COLUMNS, (row for scan in scans for row in appearance_rows(scan)))


def appearances_jsonl(scans: Sequence[Scan]) -> bytes:
    records = (appearance_record(scan, appearance) for scan in scans for appearance in scan.appearances)
    return b"".join(encoded(json_text(record) + "\n") for record in records)


def counts_csv(scans: Sequence[Scan], minutes: float) -> bytes:
    rows = (row for scan in scans for row in Periods(scan, minutes).rows())
    return csv_file(COLUMNS, map(cells, rows))
