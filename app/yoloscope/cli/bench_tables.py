"""A benchmark, or several side by side, on a terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from yoloscope.cli.console import print_line, printable, stdout
from yoloscope.tools.bench.cells import Report
from yoloscope.tools.bench.charts import TradeOff, trade_off
from yoloscope.tools.bench.columns import (
    ACCURACY,
    CAMERAS,
    CHOICE,
    COSTS,
    LATENCY,
    SPEED,
    STAGE_TIMES,
    Reports,
    accuracy_notes,
    busy_text,
    cameras_text,
    caveats,
    machine_words,
    model_names,
    remarks,
    row_titles,
    side_by_side,
)

_STYLES = {"ok": "", "wrong": "red", "failed": "yellow"}
_CHART_WIDTH = 72
_GUTTER = 6


def _print_table(headings: Sequence[str], rows: Iterable[tuple[Sequence[str], str]], console: Console = stdout) -> None:
    figures = (Column(printable(heading), justify="right", overflow="fold") for heading in headings)
    table = Table(Column("", overflow="fold"), *figures, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for cells, style in rows:
        table.add_row(*map(printable, cells), style=style)
    console.print()
    console.print(table)


def show_report(report: Report) -> None:
    print_line(machine_words(report.machine), "dim")
    sizes = sorted({cell.network_size for cell in report.cells if cell.network_size})
    models = ", ".join(sorted(model_names(report.cells).values()))
    print_line(f"{models}{' at ' * bool(sizes)}{', '.join(sizes)} on {report.source} ({report.frame_size})", "dim")
    titled = list(zip(_numbered_titles(report), report.cells, strict=True))
    ran = [(title, cell) for title, cell in titled if cell.status != "failed"]
    if ran:
        for columns in (COSTS, STAGE_TIMES, SPEED):
            rows = [([title, *(each.text(cell) for each in columns)], _STYLES[cell.status]) for title, cell in ran]
            _print_table([column.heading.replace(" ", "\n") for column in columns], rows)
    print_line()
    for title, cell in titled:
        for remark in remarks(cell):
            print_line(f"{title}: {remark}", _STYLES[cell.status] or "yellow")
    show_advice(stdout, report)


def _numbered_titles(report: Report) -> list[str]:
    return [f"{number} {title}" for number, title in enumerate(row_titles(report.cells), 1)]


def show_advice(console: Console, report: Report) -> None:
    """Print the answer: the rows to choose among, their chart, and the one to ship."""
    advice = report.recommendation
    rows = []
    for place, (title, cell) in enumerate(zip(_numbered_titles(report), report.cells, strict=True)):
        style = "bold" if advice and advice.cell == place else _STYLES[cell.status]
        rows.append(([title, cell.status, *(column.text(cell) for column in CHOICE)], style))
    _print_table(["Status", *(column.heading.replace(" ", "\n") for column in CHOICE)], rows, console)
    console.print()
    chart = trade_off(report)
    if chart and len(chart.dots) > 1:
        for line in chart_lines(chart, min(console.width, _CHART_WIDTH)):
            print_line(line, console=console)
        console.print()
    for note in (*accuracy_notes(report), *report.not_tried):
        print_line(note, "dim", console)
    if advice is None:
        print_line("Nothing is recommended: no row ran and gave the right answers.", "red", console)
        return
    title, cameras = row_titles(report.cells)[advice.cell], cameras_text(report.cells[advice.cell])
    print_line(f"Recommended: {title}. {advice.reason} {cameras}".rstrip(), console=console)
    if busy_text(report):
        print_line(busy_text(report), "yellow", console)
    print_line(f"  {advice.command}", "bold", console)


def chart_lines(chart: TradeOff, width: int) -> list[str]:
    """Draw accuracy against speed in ASCII. Each row is its number, and the recommended one is in brackets."""
    last_column, last_line = max(width - 2 * _GUTTER, 20), 2 * (len(chart.up) - 1)
    needed = round(chart.needed.place * last_column)
    lines = [[" "] * (last_column + _GUTTER) for _ in range(last_line + 1)]
    for dot in reversed(chart.dots):
        text = f"[{dot.number}]" if dot.kind == "best" else str(dot.number)
        line = lines[round((1 - dot.up) * last_line)]
        side = range(needed) if dot.across < chart.needed.place else range(needed + 1, len(line))
        _place_mark(line, text, round(dot.across * last_column), side)
    ticks = {round((1 - tick.place) * last_line): tick.text for tick in chart.up}
    drawn = ["Accuracy, %", f"{'':{_GUTTER + needed}}{chart.needed.text}"]
    for position, line in enumerate(lines):
        if line[needed] == " ":
            line[needed] = ":"
        drawn.append(f"{ticks.get(position, ''):>{_GUTTER - 2}} |{''.join(line).rstrip()}")
    axis = ""
    for tick in chart.across:
        axis = f"{axis.ljust(_GUTTER + round(tick.place * last_column))}{tick.text} "
    rule = f"{'+':>{_GUTTER}}{'-' * (last_column + 1)}"
    return [*drawn, rule, axis.rstrip(), f"{'':{_GUTTER}}Live FPS"]


def _place_mark(line: list[str], text: str, column: int, side: range) -> None:
    """Write a mark at the free place nearest its column, on its own side of the needed rate's line."""
    starts = range(side.start, side.stop - len(text) + 1)
    free = [start for start in starts if not "".join(line[max(start - 1, 0) : start + len(text) + 1]).strip()]
    if free:
        start = min(free, key=lambda start: abs(start + len(text) // 2 - column))
        line[start : start + len(text)] = text


def show_comparison(reports: Reports) -> None:
    for name, report in reports.items():
        print_line(f"{name}: {machine_words(report.machine)}", "dim")
    rows = side_by_side(reports)
    places = range(len(reports))
    _print_table([f"{n}\nFPS" for n in reports], (([r.title, *map(r.words, places)], "") for r in rows))
    for column in (ACCURACY, LATENCY, CAMERAS):
        texts = ([row.title, *(column.text(cell) if cell else "" for cell in row.cells)] for row in rows)
        _print_table([f"{name}\n{column.heading}" for name in reports], ((cells, "") for cells in texts))
    for caveat in caveats(reports):
        print_line(f"\n{caveat}", "yellow")
