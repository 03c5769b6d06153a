"""A benchmark, or several side by side, on a terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from yoloscope.cli.console import print_line, printable, stdout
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


def _print_table(headings: Sequence[str], rows: Iterable[tuple[Sequence[str], str]]) -> None:
    figures = (Column(printable(heading), justify="right", overflow="fold") for heading in headings)
    table = Table(Column("", overflow="fold"), *figures, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for cells, style in rows:
        table.add_row(*map(printable, cells), style=style)
    stdout.print()
    stdout.print(table)


def show_report(report: Report) -> None:
    print_line(machine_words(report.machine), "dim")
    sizes = sorted({cell.network_size for cell in report.cells if cell.network_size})
    models = ", ".join(sorted(model_names(report.cells).values()))
    print_line(f"{models}{' at ' * bool(sizes)}{', '.join(sizes)} on {report.source} ({report.frame_size})", "dim")
    titled = list(zip(row_titles(report.cells), report.cells, strict=True))
    ran = [(title, cell) for title, cell in titled if cell.status != "failed"]
    for columns, cells, lead in ((SPEED, titled, True), (COSTS, ran, False), (STAGE_TIMES, ran, False)):
        rows = [
            ([title, *[cell.status] * lead, *(column.text(cell) for column in columns)], _STYLES[cell.status])
            for title, cell in cells
        ]
        if rows:
            _print_table(["Status"] * lead + [column.heading.replace(" ", "\n") for column in columns], rows)
    print_line()
    for title, cell in titled:
        for remark in remarks(cell):
            print_line(f"{title}: {remark}", _STYLES[cell.status] or "yellow")
    show_advice(stdout, report)


def show_advice(console: Console, report: Report) -> None:
    advice = report.recommendation
    if advice:
        title, cameras = row_titles(report.cells)[advice.cell], cameras_text(report.cells[advice.cell])
        print_line(f"Recommended: {title}. {advice.reason} {cameras}".rstrip(), console=console)
        print_line(f"  {advice.command}", "bold", console)
    else:
        print_line("Nothing is recommended: no row ran and gave the right answers.", "red", console)


def show_comparison(reports: Reports) -> None:
    for name, report in reports.items():
        print_line(f"{name}: {machine_words(report.machine)}", "dim")
    rows = side_by_side(reports)
    places = range(len(reports))
    _print_table([f"{n}\nFPS" for n in reports], (([r.title, *map(r.words, places)], "") for r in rows))
    for column in (LATENCY, CAMERAS):
        texts = ([row.title, *(column.text(cell) if cell else "" for cell in row.cells)] for row in rows)
        _print_table([f"{name}\n{column.heading}" for name in reports], ((cells, "") for cells in texts))
    for caveat in caveats(reports):
        print_line(f"\n{caveat}", "yellow")
