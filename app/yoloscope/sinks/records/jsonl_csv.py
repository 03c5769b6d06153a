"""JSON Lines and CSV: how a record is spelt, and how an earlier file is continued."""

import codecs
import csv
import io
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from yoloscope.errors import InputError, Notice, Notify
from yoloscope.results import RECORD_VERSION
from yoloscope.sinks.paths import write_failure
from yoloscope.sinks.records.fields import EVENT_COLUMNS, FEWEST_COLUMNS, RESULT_COLUMNS

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_LONGEST_LINE_BYTES = 16 * 2**20
_ANOTHER_NAME = "Name another file, or put {time} in the name."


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
        if (path := self.path) is None or not path.is_file():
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
