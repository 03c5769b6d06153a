"""A benchmark as the content of a CSV, JSON or HTML file."""

import json
from dataclasses import fields
from pathlib import Path

from yoloscope.errors import InputError
from yoloscope.sinks.paths import check_writable, write_whole
from yoloscope.sinks.records.jsonl_csv import csv_text, encoded
from yoloscope.tools.bench import columns
from yoloscope.tools.bench.cells import VERSION, Cell, Report
from yoloscope.tools.bench.charts import charts, compared_charts, row_kind, trade_off
from yoloscope.tools.bench.columns import STAGES, Reports, caveats, side_by_side
from yoloscope.tools.pages import render

SUFFIXES = {".html": "A page with charts", ".json": "JSON, for comparing machines", ".csv": "A spreadsheet"}
_LAST = ("accuracy", "accuracy_measure", "live_fps", "others_percent", "skip_still")
"""The columns of version 1 keep their places."""
_SPECIAL = ("latency_ms", "stage_ms", "warnings", "stream_fps", *_LAST)
_PLAIN = [entry.name for entry in fields(Cell) if entry.name not in _SPECIAL]
_RANKS = ("p50", "p95", "p99")


def as_csv(reports: Reports) -> bytes:
    """A row for each cell. What was not measured is empty."""
    rows: list[list[object]] = [
        [
            *("version", "report", "cpu", "source", *_PLAIN),
            *(f"latency_{rank}_ms" for rank in _RANKS),
            *(f"{stage}_ms" for stage in STAGES),
            *("warnings", "stream_fps", *_LAST),
        ]
    ]
    for name, report in reports.items():
        rows += [
            [
                *(VERSION, name, report.machine.cpu, report.source, *(getattr(cell, field) for field in _PLAIN)),
                *(getattr(cell.latency_ms, rank, None) for rank in _RANKS),
                *(cell.stage_ms.get(stage) for stage in STAGES),
                " ".join(cell.warnings),
                None if cell.streams is None else cell.camera_fps,
                *(getattr(cell, field) for field in _LAST),
            ]
            for cell in report.cells
        ]
    return encoded(csv_text(rows))


def as_json(report: Report) -> bytes:
    return (json.dumps(report.as_json(), indent=2) + "\n").encode()


def as_html(reports: Reports) -> bytes:
    """One report, or several side by side followed by each in full."""
    rows = side_by_side(reports)
    first, *others = reports.values()
    shown = compared_charts(list(reports), rows) if others else charts(first.cells)
    words = {"columns": columns, "caveats": caveats(reports), "trade_off": trade_off, "row_kind": row_kind}
    return render("bench.html", reports=reports, rows=rows, charts=shown, **words)


def save_report(path: Path, report: Report) -> None:
    """In the format that the suffix names, replacing a file that is there."""
    suffix, reports = path.suffix.lower(), {report.date: report}
    if suffix not in SUFFIXES:
        raise InputError(f"A report cannot be saved as {path.name}.", f"End the name with {', '.join(SUFFIXES)}.")
    check_writable(path, overwrite=True)
    write_whole(path, as_json(report) if suffix == ".json" else (as_csv if suffix == ".csv" else as_html)(reports))
