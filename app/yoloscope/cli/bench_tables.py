"""A benchmark, or several side by side, on a terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from yoloscope.cli.console import printable
from yoloscope.tools.bench.cells import Report
from yoloscope.tools.bench.columns import (
    CAMERAS,
    COSTS,
    LATENCY,
    SPEED,
    STAGE_TIMES,
    Reports,
    cameras_text,
    caveats,
    machine_words,
    model_names,
    remarks,
    row_titles,
    side_by_side,
)

_STYLES = {"ok": "", "wrong": "red", "failed": "yellow"}


def _line(console: Console, text: str = "", style: str = "") -> None:
    console.print(printable(text), style=style, soft_wrap=True)


def _print_table(console: Console, headings: Sequence[str], rows: Iterable[tuple[Sequence[str], str]]) -> None:
    figures = (Column(printable(heading), justify="right", overflow="fold") for heading in headings)
    table = Table(Column("", overflow="fold"), *figures, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for cells, style in rows:
        table.add_row(*map(printable, cells), style=style)
    console.print()
    console.print(table)


def show_report(console: Console, report: Report) -> None:
    _line(console, machine_words(report.machine), "dim")
    sizes = sorted({cell.network_size for cell in report.cells if cell.network_size})
    models = ", ".join(sorted(model_names(report.cells).values()))
    _line(console, f"{models}{' at ' * bool(sizes)}{', '.join(sizes)} on {report.source} ({report.frame_size})", "dim")
    titled = list(zip(row_titles(report.cells), report.cells, strict=True))
    ran = [(title, cell) for title, cell in titled if cell.status != "failed"]
    for columns, cells, lead in ((SPEED, titled, True), (COSTS, ran, False), (STAGE_TIMES, ran, False)):
        rows = [
            ([title, *[cell.status] * lead, *(column.text(cell) for column in columns)], _STYLES[cell.status])
            for title, cell in cells
        ]
        if rows:
            _print_table(console, ["Status"] * lead + [column.heading.replace(" ", "\n") for column in columns], rows)
    _line(console)
    for title, cell in titled:
        for remark in remarks(cell):
            _line(console, f"{title}: {remark}", _STYLES[cell.status] or "yellow")
    show_advice(console, report)


def show_advice(console: Console, report: Report) -> None:
    advice = report.recommendation
    if advice:
        title, cameras = row_titles(report.cells)[advice.cell], cameras_text(report.cells[advice.cell])
        _line(console, f"Recommended: {title}. {advice.reason} {cameras}".rstrip())
        _line(console, f"  {advice.command}", "bold")
    else:
        _line(console, "Nothing is recommended: no row ran and gave the right answers.", "red")


def show_comparison(console: Console, reports: Reports) -> None:
    for name, report in reports.items():
        _line(console, f"{name}: {machine_words(report.machine)}", "dim")
    rows = side_by_side(reports)
    places = range(len(reports))
    _print_table(console, [f"{n}\nFPS" for n in reports], (([r.title, *map(r.words, places)], "") for r in rows))
    for column in (LATENCY, CAMERAS):
        texts = ([row.title, *(column.text(cell) if cell else "" for cell in row.cells)] for row in rows)
        _print_table(console, [f"{name}\n{column.heading}" for name in reports], ((cells, "") for cells in texts))
    for caveat in caveats(reports):
        _line(console, f"\n{caveat}", "yellow")
