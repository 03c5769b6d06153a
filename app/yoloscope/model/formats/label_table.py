"""Finds the class ids and names in a table, which may have a title, a header and further columns."""

import csv
import re
from collections.abc import Sequence

from yoloscope.errors import InputError
from yoloscope.system.documents import too_many

Row = list[str]

_MAX_CELLS = 2_000_000
_DELIMITERS = ",;\t"
_ID_HEADING = re.compile(r"(class|category|cat|label)?(id|index|idx|no|nr|number)?")
_NAME_HEADINGS = (re.compile(r"(class|category|cat|label|display)?names?"), re.compile(r"label|class|category"))
_CODE = re.compile(r"#?[0-9a-fA-F]{6}|n\d{8}|/[mg]/\w+|[\d\s.,()\[\]%-]*")  # colours, WordNet's and Freebase's ids
_REMEDY = "Give each class a row with its id and its name, under the header `id,name`."


def is_id(value: object) -> bool:
    if isinstance(value, str):
        return re.fullmatch(r"\d{1,6}", value) is not None
    return type(value) is int and 0 <= value < 1_000_000


def is_table(lines: Sequence[str]) -> bool:
    """Whether a text file's lines have a header, or else ids and a steady number of further columns."""
    rows = [re.split(f"[{_DELIMITERS}]", line) for line in lines]
    if len(rows) < 2 or len(rows[1]) < 2:
        return False
    steady = len({len(row) for row in rows}) == 1 and len(rows[0]) > 2 and all(is_id(row[0]) for row in rows)
    return steady or (_name_column(rows[0]) is not None and all(rows[0][1:]))


def table_entries(text: str, name: str) -> tuple[list[int], list[str]]:
    """The ids, if the table has any, and the names."""
    rows = _rows(text, name)
    filled = [[cell for cell in row if cell] for row in rows]
    if len(rows) == 1 and _name_column(filled[0]) is not None and _ID_HEADING.fullmatch(_heading(filled[0][0])):
        return [], []  # a header alone
    if all(len(row) == 1 for row in filled) or (len(rows) == 1 and not is_id(filled[0][0])):
        names = [cell for row in filled for cell in row]
        return [], names[1:] if names and _name_column(names[:1]) is not None else names
    header, body = _split_off_header(rows)
    columns = list(zip(*body, strict=True))
    named = _name_column(header)
    ids = _id_column(header if named is not None else [], columns)
    if named is None:
        named = _likeliest_names(columns, ids)
    for row in body:
        if named is None or not row[named] or (not header if ids is None else not is_id(row[ids])):
            shown = ", ".join(filter(None, row))[:60]
            raise InputError(f"{name} has a row that is not a class id and a name: {shown}.", _REMEDY)
    return [int(row[ids]) for row in body if ids is not None], [row[named] for row in body if named is not None]


def _rows(text: str, name: str) -> list[Row]:
    """The rows that hold anything, all of one length."""
    lines = [line for line in text.splitlines(keepends=True) if not line.startswith(("sep=", "# "))]
    delimiter = max(_DELIMITERS[::-1], key=lambda mark: sum(mark in line for line in lines))
    try:
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
    except csv.Error as error:
        raise InputError(f"{name} is not valid CSV: {error}.", _REMEDY) from None
    rows = [row for row in rows if any(row)]
    width = max(map(len, rows), default=0)
    if width * len(rows) > _MAX_CELLS:
        raise too_many(name, _MAX_CELLS, "cells")
    return [row + [""] * (width - len(row)) for row in rows]


def _split_off_header(rows: list[Row]) -> tuple[Row, list[Row]]:
    """The header is the last row before the first number, or else the first that has a heading for names."""
    first = next((place for place, row in enumerate(rows) if any(map(is_id, row))), None)
    for place, row in enumerate(rows[:first]):
        if _name_column(row) is not None and sum(map(bool, row)) > (first is None or place + 1 < first):
            return row, rows[place + 1 :]
    return (rows[0], rows[1:]) if first == 1 else ([], rows)


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).lower()


def _name_column(header: Row) -> int | None:
    places = (place for word in _NAME_HEADINGS for place, cell in enumerate(header) if word.fullmatch(_heading(cell)))
    return next(places, None)


def _id_column(header: Row, columns: Sequence[tuple[str, ...]]) -> int | None:
    """A column that is mostly numbers, and is headed as ids or counts the rows."""
    numbered = [place for place, cells in enumerate(columns) if 2 * sum(map(is_id, cells)) >= len(cells)]
    if header:
        named = _name_column(header)
        headed = [place for place in numbered if place != named and _ID_HEADING.fullmatch(_heading(header[place]))]
        # pandas puts its row numbers first, under no heading.
        return min(headed, key=lambda place: not header[place], default=None)
    return next((place for place in numbered if place == 0 or {"0", "1"} & set(columns[place])), None)


def _likeliest_names(columns: Sequence[tuple[str, ...]], ids: int | None) -> int | None:
    """The first column of words that differ from row to row, as a group's name or a flag does not."""
    others = [place for place, cells in enumerate(columns) if place != ids and any(cells)]
    return min(
        others,
        key=lambda place: (
            all(map(_CODE.fullmatch, columns[place])),
            len(set(columns[place])) <= 0.8 * len(columns[place]),
        ),
        default=None,
    )
