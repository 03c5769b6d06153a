"""Finds the track ids that a file has used, so that a run which continues it repeats none."""

import csv
import os
import re

from yoloscope.errors import InputError
from yoloscope.sinks.records.jsonl_csv import Table

_WHOLE_BYTES = 32 * 2**20
_SAMPLES = 256
_SAMPLE_BYTES = 64 * 2**10
_TAIL_BYTES = 8 * 2**20
_FEWEST_BYTES_OF_A_TRACK = 40
_IN_JSON = re.compile(rb'"track_id": ?([0-9]{1,15})[.,}]')
_IN_CSV = re.compile(r"([0-9]{1,15})(?:\.0+)? *")
"""pandas saves a column that has gaps as 7.0."""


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
        return max((int(match[1]) for text in ids if (match := _IN_CSV.fullmatch(text))), default=0)
