"""A benchmark as one HTML page that needs no other file, script or network."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from yoloscope.tools.bench.cells import Report
from yoloscope.tools.bench.charts import WRONG_COLOR, Chart, charts
from yoloscope.tools.bench.columns import (
    COSTS,
    SPEED,
    STAGE_TIMES,
    Column,
    machine_words,
    model_names,
    remarks,
    row_titles,
)
from yoloscope.tools.bench.comparison import Reports, caveats, side_by_side

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def html_page(reports: Reports) -> str:
    """One report, or several side by side followed by each in full."""
    first = next(iter(reports.values()))
    if len(reports) == 1:
        title = ", ".join(sorted(model_names(first.cells).values()))
        body = _about(first) + _advice(first) + _charts(charts(first.cells)) + _details(first)
    else:
        title = " against ".join(reports)
        body = _comparison(reports) + "".join(
            f"<h2>{escape(name)}</h2>{_about(report)}{_advice(report)}{_details(report)}"
            for name, report in reports.items()
        )
    meanings = "".join(f"<dt>{c.heading}</dt><dd>{escape(c.meaning)}</dd>" for c in (*SPEED, *COSTS, *STAGE_TIMES))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>yoloscope benchmark: {escape(title)}</title>"
        f"<style>\n{files('yoloscope.measure').joinpath('report.css').read_text(encoding='utf-8')}</style></head>\n"
        f'<body><p class="brand">yoloscope benchmark</p><h1>{escape(title)}</h1>\n{body}\n'
        f"{_card('What the figures mean', f'<dl>{meanings}</dl>')}</body></html>\n"
    )


def _card(title: str, content: str, style: str = "") -> str:
    return f'<section class="card {style}"><h3>{escape(title)}</h3>{content}</section>\n'


def _lines(lines: Iterable[str]) -> str:
    return "".join(f'<p class="soft">{escape(line)}</p>' for line in lines if line)


def _about(report: Report) -> str:
    devices = (device for device in report.machine.devices if device.name != "CPU")
    others = [f"{device.name}: {device.full_name}, {device.driver or 'driver unknown'}" for device in devices]
    models = ", ".join(sorted(model_names(report.cells).values()))
    run = f"{models} on {report.source} ({report.frame_size}), {report.date[:16].replace('T', ' ')}"
    return _lines([machine_words(report.machine), *others, run, "The run was interrupted." * report.interrupted])


def _advice(report: Report) -> str:
    if not (advice := report.recommendation):
        return _card("No recommendation", _lines(["No row ran and gave the right answers."]), "advice")
    cell = report.cells[advice.cell]
    captions = {"FPS": "frames a second", "p50 ms": "ms an inference", "Streams": "streams at 30 FPS"}
    captions["Agreement"] = "agreement with the CPU at f32"
    tiles = "".join(
        f"<div><b>{column.text(cell)}</b><span>{captions[column.heading]}</span></div>"
        for column in SPEED
        if column.heading in captions
    )
    content = f'<div class="tiles">{tiles}</div>{_lines([advice.reason])}<pre>{escape(advice.command)}</pre>'
    return _card(f"Recommended: {row_titles(report.cells)[advice.cell]}", content, "advice")


def _charts(shown: Sequence[Chart]) -> str:
    return f'<div class="charts">{"".join(map(_chart, shown))}</div>\n'


def _chart(chart: Chart) -> str:
    ticks, rows = chart.ticks, []
    for bar in chart.bars:
        colors = [WRONG_COLOR if bar.status == "wrong" else color for _, color in chart.series]
        layers = "".join(
            f'<i style="width:{100 * end / ticks[-1]:.2f}%;background:{color}"></i>'
            for end, color in reversed(list(zip(bar.ends, colors, strict=False)))
        )
        style = "" if bar.status == "ok" else bar.status
        rows.append(
            f'<div>{escape(bar.title)}</div><div class="track {style}">{layers}</div>'
            f'<div class="value {style}">{bar.text}</div>'
        )
    axis = "".join(f'<span style="left:{100 * tick / ticks[-1]:.2f}%">{tick:g}</span>' for tick in ticks)
    legend = "".join(f'<span><i style="background:{color}"></i>{name}</span>' for name, color in chart.series)
    return (
        f'<figure class="card"><figcaption><h3>{chart.title}</h3><p>{chart.unit}</p></figcaption>'
        f'<div class="legend">{legend}</div><div class="plot" style="--step:{100 / (len(ticks) - 1):.3f}%">'
        f'{"".join(rows)}<div></div><div class="axis">{axis}</div></div></figure>\n'
    )


def _table(headings: Sequence[str], rows: Iterable[tuple[str, Sequence[str]]], best: int | None = None) -> str:
    """Headings and rows' titles are text; the cells are markup."""
    head = "".join(f'<th scope="col">{escape(heading)}</th>' for heading in ("Row", *headings))
    body = "".join(
        f'<tr class="{"best" * (n == best)}"><th scope="row">{escape(title)}</th>'
        f"<td>{'</td><td>'.join(cells)}</td></tr>"
        for n, (title, cells) in enumerate(rows)
    )
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def _details(report: Report) -> str:
    titled = list(zip(row_titles(report.cells), report.cells, strict=True))
    best = report.recommendation.cell if report.recommendation else None

    def figures(columns: Sequence[Column], *, lead: bool) -> str:
        rows = []
        for title, cell in titled:
            status = f'<span class="pill {cell.status}">{cell.status}</span>'
            first = [status, escape(cell.weights or ""), escape(cell.network_size or cell.input_size)] * lead
            rows.append((title, first + [column.text(cell) for column in columns]))
        return _table(["Status", "Weights", "Input"] * lead + [column.heading for column in columns], rows, best)

    notes = "".join(f"<li><b>{escape(t)}:</b> {escape(remark)}</li>" for t, cell in titled for remark in remarks(cell))
    return _card("Speed and answers", figures(SPEED, lead=True) + (notes and f"<ul>{notes}</ul>")) + _card(
        "Costs and stages", figures((*COSTS, *STAGE_TIMES), lead=False)
    )


def _comparison(reports: Reports) -> str:
    rows = side_by_side(reports)
    table = _table(list(reports), ((row.title, [row.words(n) for n in range(len(reports))]) for row in rows))
    pairs = [(f"{name}: {row.title}", c) for row in rows for name, c in zip(reports, row.cells, strict=True) if c]
    shown = charts([cell for _, cell in pairs], [title for title, _ in pairs])[:2]
    machines = _lines(f"{name}: {machine_words(report.machine)}" for name, report in reports.items())
    return machines + _card("Frames a second, whole pipeline", table + _lines(caveats(reports))) + _charts(shown)
