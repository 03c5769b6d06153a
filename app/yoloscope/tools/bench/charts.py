"""What a benchmark's charts show. The report's template draws them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from yoloscope.tools.bench.cells import Cell
from yoloscope.tools.bench.columns import STAGES, number, row_titles
from yoloscope.tools.charts import Bar, BarRow, Tick, round_ticks

STAGE_COLORS = ("#0e9f8e", "#e0a020", "#3b76e8", "#a565d8")
_STRONG, _MEDIUM, _LIGHT = "#3b76e8", "#82a9f2", "#b9cff8"
WRONG_COLOR = "#e0524d"


@dataclass(frozen=True)
class ChartRow:
    title: str
    ends: tuple[float, ...]
    """Where each series ends. All start at 0, and the first is drawn on top. Empty for a failed cell."""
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


def charts(cells: Sequence[Cell], titles: Sequence[str] | None = None) -> list[Chart]:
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
