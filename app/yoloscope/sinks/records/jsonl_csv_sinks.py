"""The results or events file that all of a run's sources write to."""

import codecs
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from yoloscope.errors import Notice, Notify
from yoloscope.results import Result
from yoloscope.sinks.paths import AlreadyExists, first_free
from yoloscope.sinks.records.jsonl_csv import Table, csv_text, encoded, event_record, json_text, result_rows
from yoloscope.sinks.records.record_file import Mode, RecordFile
from yoloscope.sinks.sink import ResultSink, Sink, Update
from yoloscope.sources.source import Source

Record = dict[str, object] | list[list[object]]
"""One line of JSON Lines, or the rows of CSV that stand for it."""


class TableFile:
    """Any thread may write. A file that is moved, deleted or truncated, as logrotate does it, is begun again."""

    def __init__(
        self, table: Table, mode: Mode, *, takes_free_name: bool, notify: Notify, on_file: Callable[[Path], None]
    ) -> None:
        self.table = table
        self._mode, self._takes_free_name, self._notify, self._on_file = mode, takes_free_name, notify, on_file
        self._file: RecordFile | None = None
        self._width = len(table.columns)
        self._early: list[Record] = []
        self._has_warned = self._closed = False
        self._lock = threading.Lock()

    def open(self) -> None:
        with self._lock:
            self._open()

    def write(self, record: Record) -> None:
        """Before `open` a record waits, for a run in which no source comes up must replace no file."""
        with self._lock:
            if self._mode == "a":
                self._open()
            if self._file:
                self._write(record)
            else:
                self._early.append(record)

    def close(self) -> None:
        with self._lock:
            file, self._file, self._closed = self._file, None, True
            if file:
                file.close()

    def _open(self) -> None:
        while self._file is None and not self._closed:
            try:
                self._begin(self._mode)
            except AlreadyExists:
                if not (self._takes_free_name and self.table.path):
                    raise
                self.table = replace(self.table, path=first_free(self.table.path))
        while self._file and self._early:
            self._write(self._early.pop(0))

    def _begin(self, mode: Mode) -> None:
        table = self.table
        if mode == "a":
            self._width = len(table.check_continuable())
            table.mend_end(self._width, self._notify)
        self._file = file = RecordFile(table.path, "frames" if table.content == "results" else "events", mode)
        if table.path:
            self._on_file(table.path)
        if table.format == "csv" and file.is_empty:
            # Without the byte order mark Excel takes UTF-8 for the local code page. In a pipe it gets in the way.
            mark = codecs.BOM_UTF8 if file.is_regular_file else b""
            file.write(mark + encoded(csv_text([table.columns])), units=0)

    def _write(self, record: Record) -> None:
        assert self._file
        if self._file.was_rotated():
            rotated = self._file
            self._begin("a")
            rotated.close()
        if isinstance(record, dict):
            self._file.write(encoded(f"{json_text(record)}\n"))
            return
        if self._width < len(self.table.columns) and not self._has_warned:
            self._warn_of_cut(record)
        self._file.write(encoded(csv_text(row[: self._width] for row in record)))

    def _warn_of_cut(self, rows: list[list[object]]) -> None:
        columns, width = self.table.columns, self._width
        cut = [name for row in rows for name, cell in zip(columns[width:], row[width:], strict=True) if cell]
        if cut:
            self._has_warned = True
            text = f"{self.table.path} keeps its own columns, which lack {cut[0]}. A new file would have it."
            self._notify(Notice(text, "warning"))


class ResultsSink(ResultSink):
    def __init__(self, file: TableFile) -> None:
        self._file = file

    def begin(self, source: Source, labels: Sequence[str]) -> None:
        self._file.open()

    def write_result(self, result: Result) -> None:
        self._file.write(result_rows(result) if self._file.table.format == "csv" else result.to_dict())


class EventsSink(Sink):
    def __init__(self, file: TableFile) -> None:
        self._file = file

    def begin(self, source: Source, labels: Sequence[str]) -> None:
        self._file.open()

    def write(self, update: Update) -> None:
        for record in map(event_record, update.events):
            self._file.write([list(record.values())] if self._file.table.format == "csv" else record)
