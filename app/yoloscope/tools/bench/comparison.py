"""Sets the reports of several machines side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from yoloscope.tools.bench.cells import Cell, Report, read_report
from yoloscope.tools.bench.columns import model_names, number, short_name

Reports = Mapping[str, Report]
"""By the name under which each is shown."""


def read_reports(paths: Sequence[Path]) -> Reports:
    stems = [path.stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else [f"{n}: {path}" for n, path in enumerate(paths, 1)]
    return {name: read_report(path) for name, path in zip(names, paths, strict=True)}


@dataclass(frozen=True)
class Row:
    title: str
    cells: list[Cell | None]
    """One for each report."""

    def words(self, position: int) -> str:
        """A machine's FPS, and its ratio to that of the first machine that has this row."""
        cell = self.cells[position]
        if cell is None or cell.status != "ok":
            return cell.status if cell else ""
        first = next(other for other in self.cells if other and other.status == "ok")
        ratio = f" ({cell.fps / first.fps:.2f}×)" if cell is not first and cell.fps and first.fps else ""
        return number(cell.fps) + ratio


def side_by_side(reports: Reports) -> list[Row]:
    """Models are paired by the ends of their paths, since each machine keeps them somewhere else."""
    rows: dict[str, list[Cell | None]] = {}
    for position, report in enumerate(reports.values()):
        names = model_names(report.cells)
        for cell in report.cells:
            size = "" if cell.input_size == "auto" else f" · {cell.input_size}"
            title = f"{names[cell.model]} · {cell.device} {cell.precision}{size}"
            rows.setdefault(title, [None] * len(reports))[position] = cell
    return [Row(title, cells) for title, cells in rows.items()]


def caveats(reports: Reports) -> list[str]:
    found = []
    if len({(short_name(report.source), report.frame_size) for report in reports.values()}) > 1:
        found.append("The runs used different sources, so their FPS include different decoding and input sizes.")
    if len({report.machine.openvino for report in reports.values()}) > 1:
        found.append("The runs used different versions of OpenVINO.")
    return found
