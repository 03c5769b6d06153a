"""What a benchmark's charts show. Each front draws them in its own way."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from yoloscope.tools.bench.cells import Cell, Report, leading_measure
from yoloscope.tools.bench.columns import STAGES, Row, number, row_titles
from yoloscope.tools.charts import Bar, BarRow, Tick, round_ticks

STAGE_COLORS = ("#0e9f8e", "#e0a020", "#3b76e8", "#a565d8")
_STRONG, _MEDIUM, _LIGHT = "#3b76e8", "#82a9f2", "#b9cff8"
WRONG_COLOR = "#e0524d"
_DOT_WIDTH, _DOT_HEIGHT = 0.06, 0.1
RowKind = Literal["best", "fast", "slow"]


@dataclass(frozen=True)
class ChartRow:
    title: str
    ends: tuple[float, ...]
    """Where each series ends. All start at 0, and the first is drawn on top. Empty for a failed cell or a heading."""
    text: str
    status: str = "ok"


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    series: tuple[tuple[str, str], ...]
    """Each one's name and colour."""
    bars: tuple[ChartRow, ...]

    @property
    def axis(self) -> tuple[list[Tick], float]:
        return round_ticks(max((end for bar in self.bars for end in bar.ends), default=0))

    def rows(self) -> list[BarRow]:
        rows = []
        for row in self.bars:
            colors = [WRONG_COLOR if row.status == "wrong" else color for _, color in self.series]
            bars = [Bar(0, end / self.axis[1], color) for end, color in zip(row.ends, colors, strict=False)]
            rows.append(BarRow(row.title, bars[::-1], row.text, row.status))
        return rows


class Dot(NamedTuple):
    """A row on the chart of accuracy against speed. Its place is in shares of the axes."""

    number: int
    """The row's, from 1."""
    across: float
    up: float
    kind: RowKind
    is_crowded: bool
    """Whether its number would cover another's, so that it is drawn small and without one."""


@dataclass(frozen=True)
class TradeOff:
    """Accuracy against speed, as the terminal, the window and the report draw it."""

    dots: list[Dot]
    """The recommended row is last, so that it is drawn on top."""
    across: list[Tick]
    up: list[Tick]
    needed: Tick


def row_kind(report: Report, place: int) -> RowKind:
    """Say whether a row is the recommended one, another that keeps up, or neither."""
    cell = report.cells[place]
    if report.recommendation and report.recommendation.cell == place:
        return "best"
    return "fast" if cell.status == "ok" and cell.camera_rate >= report.needed_fps else "slow"


def trade_off(report: Report) -> TradeOff | None:
    """Place the rows that can be ranked. None where no row has an accuracy."""
    measure = leading_measure(report.cells)
    ranked = {
        place: cell
        for place, cell in enumerate(report.cells)
        if cell.accuracy is not None and cell.accuracy_measure == measure
    }
    if not ranked:
        return None
    # The room past the needed rate keeps its line and its name inside the chart.
    across, fastest = round_ticks(max(1.25 * report.needed_fps, *(cell.camera_rate for cell in ranked.values())))
    accuracies = [cell.accuracy or 0 for cell in ranked.values()]
    up, lowest, highest = _accuracy_axis(min(accuracies), max(accuracies))
    dots: list[Dot] = []
    for place in sorted(ranked, key=lambda place: row_kind(report, place) != "best"):
        x, y = ranked[place].camera_rate / fastest, ((ranked[place].accuracy or 0) - lowest) / (highest - lowest)
        numbered = (dot for dot in dots if not dot.is_crowded)
        is_crowded = any(abs(dot.across - x) < _DOT_WIDTH and abs(dot.up - y) < _DOT_HEIGHT for dot in numbered)
        dots.append(Dot(place + 1, x, y, row_kind(report, place), is_crowded))
    needed = Tick(report.needed_fps / fastest, f"{report.needed_fps:g} FPS needed")
    return TradeOff(dots[::-1], across, up, needed)


def _accuracy_axis(least: float, most: float) -> tuple[list[Tick], float, float]:
    """Give ticks and both ends for an axis that starts just below the rows, since they often lie close together."""
    lowest = max(10 * math.ceil(least / 10 - 1.2), 0)
    ticks, span = round_ticks(most - lowest, whole=True)
    lowest = max(min(lowest, 100 - round(span)), 0)  # It must not run past 100%.
    return [Tick(tick.place, f"{lowest + tick.place * span:g}") for tick in ticks], lowest, lowest + span


def charts(cells: Sequence[Cell], titles: Sequence[str] = ()) -> list[Chart]:
    def bars(values: Callable[[Cell], Sequence[float | None]], *, stacked: bool = False) -> tuple[ChartRow, ...]:
        made = []
        for title, cell in zip(titles or row_titles(cells), cells, strict=True):
            own = values(cell)
            ends = tuple(sum(filter(None, own[: n + 1])) if stacked else own[n] or 0 for n in range(len(own)))
            text = number(ends[-1]) if stacked else " / ".join(map(number, own))
            if cell.status == "failed":
                made.append(ChartRow(title, (), "failed", cell.status))
            else:
                made.append(ChartRow(title, ends, text + " · wrong" * (cell.status == "wrong"), cell.status))
        return tuple(made)

    return [
        Chart(
            "Speed",
            "frames a second; longer is better",
            (("whole pipeline", _STRONG), ("network alone", _LIGHT)),
            bars(lambda cell: (cell.fps, cell.throughput_fps)),
        ),
        Chart(
            "Latency",
            "milliseconds for one inference; shorter is better",
            (("p50", _STRONG), ("p95", _MEDIUM), ("p99", _LIGHT)),
            bars(lambda cell: [getattr(cell.latency_ms, rank, None) for rank in ("p50", "p95", "p99")]),
        ),
        Chart(
            "Stages",
            "milliseconds a frame; stages of different frames overlap",
            tuple(zip(STAGES, STAGE_COLORS, strict=True)),
            bars(lambda cell: [cell.stage_ms.get(stage) for stage in STAGES], stacked=True),
        ),
        Chart(
            "Compiling",
            "seconds; shorter is better",
            (("cached", _STRONG), ("cold", _LIGHT)),
            bars(lambda cell: [ms and ms / 1000 for ms in (cell.compile_cached_ms, cell.compile_cold_ms)]),
        ),
    ]


def compared_charts(machines: Sequence[str], rows: Sequence[Row]) -> list[Chart]:
    """Chart speed and latency with a heading for each row, and under it a bar for each machine that ran it."""
    bars: dict[Chart, list[ChartRow]] = defaultdict(list)
    for row in rows:
        ran = {machine: cell for machine, cell in zip(machines, row.cells, strict=True) if cell}
        for chart in charts(list(ran.values()), list(ran))[:2]:
            bars[replace(chart, bars=())] += ChartRow(row.title, (), "", "heading"), *chart.bars
    return [replace(chart, bars=tuple(own)) for chart, own in bars.items()]
