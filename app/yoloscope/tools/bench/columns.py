"""A benchmark's figures as text, alone or beside other machines', for the terminal, the window and the report."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from yoloscope.catalog.titles import model_titles
from yoloscope.errors import counted
from yoloscope.system.documents import read_json
from yoloscope.tools.bench.cells import BUSY_PERCENT, Cell, Machine, Report, leading_measure, parse_report

NOTHING = "–"
STAGES = ("read", "fit", "infer", "decode")
Reports = Mapping[str, Report]
"""By the name under which each is shown."""


def short_name(path: str) -> str:
    """The end of a path, which may come from another system."""
    return re.split(r"[\\/]+", path.rstrip("\\/"))[-1] or path


def model_names(cells: Sequence[Cell]) -> dict[str, str]:
    return model_titles(cell.model for cell in cells)


def row_titles(cells: Sequence[Cell]) -> list[str]:
    """Each cell's device and precision, with its model and size where those differ between the cells."""
    names, sizes = model_names(cells), {cell.input_size for cell in cells}
    return [
        " · ".join(
            [names[cell.model]] * (len(names) > 1)
            + [f"{cell.device} {cell.precision}"]
            + [cell.network_size or cell.input_size] * (len(sizes) > 1)
        )
        for cell in cells
    ]


def machine_words(machine: Machine) -> str:
    facts = (
        machine.cpu,
        machine.cores and counted(machine.cores, "core"),
        machine.memory_gb and f"{machine.memory_gb:.0f} GB",
        machine.system,
        machine.openvino and f"OpenVINO {machine.openvino}",
    )
    return ", ".join(str(fact) for fact in facts if fact)


def number(value: float | None, decimals: int | None = None) -> str:
    """Round a figure for showing. By default, a larger one gets fewer decimals."""
    if value is None:
        return NOTHING
    if decimals is None:
        decimals = 0 if value >= 100 else 1 if value >= 1 else 2
    return f"{value:.{decimals}f}"


def _whole(value: float | None, unit: str = "") -> str:
    return NOTHING if value is None else f"{value:.0f}{unit}"


def _seconds(milliseconds: float | None) -> str:
    return NOTHING if milliseconds is None else f"{milliseconds / 1000:.2f}"


def _agreement(cell: Cell) -> str:
    if cell.agreement is None:
        return NOTHING if cell.status == "failed" else "unproven"
    return f"{cell.agreement:.2f}"


def _cameras(cell: Cell) -> str:
    skipping = ", skipping" if cell.skip_still else ""
    return _whole(cell.streams, f"{'+' * cell.is_at_camera_limit} @{cell.camera_fps:g}{skipping}")


def cameras_text(cell: Cell) -> str:
    count = "at least " * cell.is_at_camera_limit + counted(cell.streams or 0, "camera")
    skipping = " with --skip-still" if cell.skip_still else ""
    return f"Enough for {count} at {cell.camera_fps:g} FPS{skipping}." if cell.streams else ""


def accuracy_text(cell: Cell) -> str:
    return f"{number(cell.accuracy, 1)}% {cell.accuracy_measure}"


def accuracy_notes(report: Report) -> list[str]:
    """Say what each accuracy in a report is."""
    measures = dict.fromkeys(cell.accuracy_measure for cell in report.cells if cell.accuracy is not None)
    if not measures:
        return []
    listed = "; ".join(map(str, measures))
    if report.data:
        return [f"Accuracy is {listed}, on {report.data}."]
    return [f"Accuracy is {listed}, the strongest candidate. True accuracy needs a labelled data set."]


def busy_text(report: Report) -> str:
    """Warn beside the answer if other programs slowed any row, since that can change which one wins."""
    most = max((cell.others_percent or 0 for cell in report.cells), default=0)
    if most <= BUSY_PERCENT:
        return ""
    return f"The machine was busy: other programs used up to {most:.0f}% of the processor. It may do better when idle."


def remarks(cell: Cell) -> list[str]:
    return [*([cell.reason] if cell.reason else []), *cell.warnings]


@dataclass(frozen=True)
class Column:
    heading: str
    meaning: str
    text: Callable[[Cell], str]


def _percentile(name: str) -> Column:
    meaning = f"Milliseconds for one inference at a time, after warm-up: the {name[1:]}th percentile"
    return Column(f"{name} ms", meaning, lambda cell: number(getattr(cell.latency_ms, name, None)))


def _stage(name: str, meaning: str) -> Column:
    return Column(f"{name.title()} ms", f"Milliseconds a frame for {meaning}", lambda c: number(c.stage_ms.get(name)))


FPS = Column("FPS", "Frames a second on a file, from decoding to objects", lambda c: number(c.fps))
LATENCY = _percentile("p50")
CAMERAS = Column("Cameras", "How many cameras, at the FPS after the @, were decoded, inferred and tracked", _cameras)
AGREEMENT = Column("Agreement", "The F1 of its confident objects against those of the CPU at f32", _agreement)
ACCURACY = Column(
    "Accuracy",
    "In percent: mAP or top-1 on the data set, or else agreement with the strongest candidate",
    lambda cell: number(cell.accuracy, 1),
)
LIVE_FPS = Column("Live FPS", "The most results a second that one live camera got", lambda c: number(c.live_fps))
CHOICE = (ACCURACY, AGREEMENT, LIVE_FPS, CAMERAS)
SPEED = (
    FPS,
    Column("Network FPS", "The network's best throughput, without decoding", lambda c: number(c.throughput_fps)),
    LATENCY,
    _percentile("p95"),
    _percentile("p99"),
)
COSTS = (
    Column("Cold s", "Seconds to compile with an empty cache", lambda cell: _seconds(cell.compile_cold_ms)),
    Column("Cached s", "Seconds to load from the cache", lambda cell: _seconds(cell.compile_cached_ms)),
    Column("First ms", "Milliseconds for the first inference", lambda cell: number(cell.first_inference_ms)),
    Column("Peak MB", "The process's peak memory", lambda cell: _whole(cell.peak_memory_mb)),
    Column("CPU load", "The pipeline's share of all cores", lambda cell: _whole(cell.cpu_load_percent, "%")),
    Column("Energy mJ", "The processor package's millijoules a frame", lambda cell: number(cell.energy_mj_per_frame)),
    Column("Spread", "The range of the repeats' FPS, over their median", lambda c: _whole(c.spread_percent, "%")),
)
STAGE_TIMES = (
    _stage("read", "decoding the source"),
    _stage("fit", "converting and scaling it"),
    _stage("infer", "inference, while other frames share the device"),
    _stage("decode", "turning outputs into objects"),
)


def read_reports(paths: Sequence[Path]) -> Reports:
    stems = [path.stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else [f"{n}: {path}" for n, path in enumerate(paths, 1)]
    return {name: parse_report(read_json(path), str(path)) for name, path in zip(names, paths, strict=True)}


@dataclass(frozen=True)
class Row:
    title: str
    cells: list[Cell | None]
    """One for each report."""

    def words(self, position: int) -> str:
        """A machine's FPS, and its ratio to that of the first machine that has this row."""
        cell = self.cells[position]
        if cell is None or cell.status != "ok":
            return cell.status if cell else NOTHING
        first = next(other for other in self.cells if other and other.status == "ok")
        ratio = f" ({cell.fps / first.fps:.2f}×)" if cell is not first and cell.fps and first.fps else ""
        return number(cell.fps) + ratio


def side_by_side(reports: Reports) -> list[Row]:
    """Pair the reports' rows. Models go by their file names, since each machine keeps them somewhere else.

    Only where one run has two of a name do their folders count. A run without `auto` pairs with another's `auto`
    through the size that this came to.
    """
    auto_sizes = {
        (short_name(cell.model), cell.network_size)
        for report in reports.values()
        for cell in report.cells
        if cell.input_size == "auto"
    }
    rows: dict[str, list[Cell | None]] = {}
    for position, report in enumerate(reports.values()):
        titles = model_names(report.cells)
        ends = Counter(map(short_name, titles))
        names = {model: title if ends[short_name(model)] > 1 else short_name(model) for model, title in titles.items()}
        has_auto = any(cell.input_size == "auto" for cell in report.cells)
        for cell in report.cells:
            stands_for_auto = not has_auto and (short_name(cell.model), cell.input_size) in auto_sizes
            size = "" if cell.input_size == "auto" or stands_for_auto else f" · {cell.input_size}"
            title = f"{names[cell.model]} · {cell.device} {cell.precision}{size}"
            rows.setdefault(title, [None] * len(reports))[position] = cell
    return [Row(title, cells) for title, cells in rows.items()]


def caveats(reports: Reports) -> list[str]:
    found = []
    if len({(short_name(report.source), report.frame_size) for report in reports.values()}) > 1:
        found.append("The runs used different sources, so their FPS include different decoding and input sizes.")
    measured = [report for report in reports.values() if leading_measure(report.cells)]
    if len({(leading_measure(report.cells), short_name(report.data or "")) for report in measured}) > 1:
        found.append("The runs measured accuracy in different ways, so those figures do not compare.")
    if len({report.machine.openvino for report in reports.values()}) > 1:
        found.append("The runs used different versions of OpenVINO.")
    return found
