"""JSON Lines and CSV: the columns, how a record is spelt, and how an earlier file is continued."""

import codecs
import csv
import io
import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from yoloscope.errors import InputError, Notice, Notify
from yoloscope.regions import Event
from yoloscope.results import RECORD_VERSION, Result
from yoloscope.sinks.paths import write_failure

RESULT_COLUMNS = (
    *("source", "frame", "time", "label", "class_id", "score", "x1", "y1", "x2", "y2", "track_id"),
    "still",
    *(f"corner{number}_{axis}" for number in (1, 2, 3, 4) for axis in "xy"),
    "speed",
)
EVENT_COLUMNS = (
    *("version", "source", "time", "frame", "wall_time"),
    *("event", "name", "track_id", "label", "direction", "seconds", "side", "speed"),
)
FEWEST_COLUMNS = 11
"""Columns are only ever added at the end, and both kinds of CSV began with this many."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_LONGEST_LINE_BYTES = 16 * 2**20
_ANOTHER_NAME = "Name another file, or put {time} in the name."

_WHOLE_BYTES = 32 * 2**20
_SAMPLES = 256
_SAMPLE_BYTES = 64 * 2**10
_TAIL_BYTES = 8 * 2**20
_FEWEST_BYTES_OF_A_TRACK = 40
_IN_JSON = re.compile(rb'"track_id": ?([0-9]{1,15})[.,}]')
_IN_CSV = re.compile(r"([0-9]{1,15})(?:\.0+)? *")
"""pandas saves a column that has gaps as 7.0."""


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
            found.get("speed"),
        ]
        for found in result.object_records(shapes=False)
    ]


def wall_time_text(seconds: float | None) -> str | None:
    """Write seconds since the epoch as ISO 8601, in local time."""
    if seconds is None:
        return None
    return datetime.fromtimestamp(round(seconds, 3)).astimezone().isoformat(timespec="milliseconds")


def event_record(event: Event) -> dict[str, Any]:
    """`EVENT_COLUMNS`, in that order. What does not apply is None."""
    return {
        "version": RECORD_VERSION,
        "source": event.source,
        "time": round(event.time, 6),
        "frame": int(event.frame),
        "wall_time": wall_time_text(event.wall_time),
        "event": event.event,
        "name": event.name,
        "track_id": None if event.track_id is None else int(event.track_id),
        "label": event.label,
        "direction": event.direction,
        "seconds": None if event.seconds is None else round(event.seconds, 3),
        "side": event.side,
        "speed": None if event.speed is None else round(event.speed, 2),
    }


def encoded(text: str) -> bytes:
    """Bytes of a file name that are not UTF-8 become \\udcxx, which JSON readers accept."""
    return text.encode("utf-8", "backslashreplace")


def json_text(record: object) -> str:
    text = json.dumps(record, ensure_ascii=False)
    if text.isascii():
        return text
    # Some readers split lines at these too.
    return text.replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


@dataclass(frozen=True)
class Table:
    """A file of results or events. `path` None is stdout."""

    path: Path | None
    format: Literal["jsonl", "csv"]
    content: Literal["results", "events"]

    @property
    def columns(self) -> tuple[str, ...]:
        return RESULT_COLUMNS if self.content == "results" else EVENT_COLUMNS

    def check_continuable(self) -> tuple[str, ...]:
        """Refuse a file that new records would spoil: one of another kind, or one that was saved in another form.

        Returns its columns, which in an older CSV are fewer.
        """
        if self.path is None or not self.path.is_file():
            return self.columns
        try:
            with self.path.open("rb") as file:
                head = file.read(_LONGEST_LINE_BYTES).removeprefix(codecs.BOM_UTF8)
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.", _ANOTHER_NAME) from None
        try:
            text = codecs.getincrementaldecoder("utf-8")().decode(
                head, final=len(head) < _LONGEST_LINE_BYTES and b"\n" not in head
            )
        except UnicodeDecodeError:
            raise InputError(
                f"Cannot append to {self.path}: it is not UTF-8 text.", "Save it as UTF-8, or name another file."
            ) from None
        first, ended, _ = text.lstrip("\r\n").partition("\n")
        if not text.strip():
            return self.columns
        if self.format == "csv":
            header = tuple(cell.strip().lower() for cell in cells_of(first))
            if len(header) >= FEWEST_COLUMNS and header == self.columns[: len(header)]:
                return header
            problem = f"its first line is not {','.join(self.columns)}, so new rows would not fit"
        elif self._is_record(first, is_whole=bool(ended)):
            return self.columns
        else:
            problem = f"it does not hold version {RECORD_VERSION} {self.content}, one to a line"
        raise InputError(f"Cannot append to {self.path}: {problem}.", _ANOTHER_NAME)

    def _is_record(self, line: str, *, is_whole: bool) -> bool:
        record = _parsed(line)
        if record is None:
            return not is_whole and _is_torn_record(line)
        own_field = "objects" if self.content == "results" else "event"
        return record.get("version") == RECORD_VERSION and own_field in record

    def mend_end(self, column_count: int, notify: Notify) -> None:
        """An editor may have dropped the last line's end, and a power cut may have left half a line."""
        path = self.path
        if path is None or not path.is_file():
            return
        try:
            with path.open("r+b") as file:
                start = file.seek(max(0, file.seek(0, os.SEEK_END) - _LONGEST_LINE_BYTES))
                tail = file.read()
                last = tail.rpartition(b"\n")[2]
                line = last.decode("utf-8-sig", "replace")
                if not start and not tail.removeprefix(codecs.BOM_UTF8).strip():
                    file.truncate(0)
                elif self._is_torn(line, column_count):
                    file.truncate(start + len(tail) - len(last))
                    notify(Notice(f"{path} ended in half a line, which was removed: {line[:60]!r}", "warning"))
                elif last:
                    file.write(b"\r\n" if self.format == "csv" and not last.endswith(b"\r") else b"\n")
        except OSError as error:
            raise write_failure(path, error) from None

    def _is_torn(self, line: str, column_count: int) -> bool:
        if line and not line.strip("\0"):  # The file's length reached the disk, and its content did not.
            return True
        if self.format == "jsonl":
            return _is_torn_record(line)
        return bool(line.strip()) and "\r" not in line and len(cells_of(line)) < column_count


def _is_torn_record(line: str) -> bool:
    """Whether this is the start of one record of ours, and nothing more."""
    opening = f'{{"version": {RECORD_VERSION}, "source": '
    is_ours = line.startswith(opening) or (bool(line) and opening.startswith(line))
    return is_ours and line.count(opening) <= 1 and _parsed(line) is None


def cells_of(line: str) -> list[str]:
    try:
        return next(csv.reader([line], skipinitialspace=True), [])
    except csv.Error:
        return []


def _parsed(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def last_track_id(table: Table) -> int:
    """The highest id in the file, or 0.

    A long file is only sampled, and the answer then leaves room for every id that fits between two samples. Its end
    alone would not do: that may be a night without objects, or one parked car.
    """
    if table.path is None or not table.path.is_file():
        return 0
    try:
        with table.path.open("rb") as file:
            length = file.seek(0, os.SEEK_END)
            stride = 0 if length <= _WHOLE_BYTES else length // _SAMPLES
            samples = [(number * stride, _SAMPLE_BYTES) for number in range(_SAMPLES)]
            highest = 0
            for start, count in [*samples, (length - _TAIL_BYTES, _TAIL_BYTES)] if stride else [(0, length)]:
                file.seek(start)
                highest = max(highest, _highest(file.read(count), table, is_cut=start > 0))
    except OSError as error:
        raise InputError(f"Cannot read {table.path}: {error.strerror}.", "Check its permissions.") from None
    return highest + stride // _FEWEST_BYTES_OF_A_TRACK


def _highest(data: bytes, table: Table, *, is_cut: bool) -> int:
    if table.format == "jsonl":
        return max(map(int, set(_IN_JSON.findall(data))), default=0)
    column = table.columns.index("track_id")
    ids: set[str] = set()
    rows = csv.reader(data.decode("latin-1").split("\n")[is_cut:], skipinitialspace=True)
    while True:
        try:
            ids.update(row[column] for row in rows if len(row) > column)
        except csv.Error:  # A damaged line does not hide those after it.
            continue
        return max((int(match[1]) for match in map(_IN_CSV.fullmatch, ids) if match), default=0)
