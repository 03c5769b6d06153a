"""Runs models × devices × precisions × input sizes, each cell in a child process, and recommends one."""

import itertools
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import msgspec

from yoloscope.catalog.download import Progress
from yoloscope.catalog.resolving import resolve
from yoloscope.catalog.titles import model_title
from yoloscope.config import model_values
from yoloscope.errors import Cancelled, InputError, Notice, Notify, YoloscopeError, ignore
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime import devices
from yoloscope.model.runtime.devices import Target, not_quantised
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.option_parsers import InputSize, format_input_size
from yoloscope.options import flags
from yoloscope.sources.opening import open_source
from yoloscope.system.child import Child, ChildFailure
from yoloscope.system.shell import quoted
from yoloscope.tools.bench.cells import CAMERA_FPS, Cell, Recommendation, Report
from yoloscope.tools.bench.machine import describe_machine
from yoloscope.tools.footage import Footage, is_read_once, repeatable_footage

MAX_SECONDS = 3600
CAMERA_RATES = 1, 240
DEFAULT_TIMEOUT = 180.0
_CHILD = "yoloscope.tools.bench.cell_child"
_DEFAULT_TOTAL_SECONDS, _DEFAULT_RANGE = 24.0, (4.0, 15.0)
# The drivers' own kernel caches would make a cold compile warm.
_NO_DRIVER_CACHES = {"NEO_CACHE_PERSISTENT": "0", "CUDA_CACHE_DISABLE": "1"}


@dataclass(frozen=True)
class BenchmarkPlan:
    """An empty list of devices or precisions means all that there are."""

    models: Sequence[str | None] = (None,)
    devices: Sequence[str] = ()
    precisions: Sequence[str] = ()
    input_sizes: Sequence[InputSize] = ("auto",)
    source: str = "demo"
    seconds: float | None = None
    """For timing each cell. None makes a run of a few cells last about a minute."""
    timeout: float = DEFAULT_TIMEOUT
    """How long one step of a cell may overrun before it counts as hung."""
    options: ModelOptions = field(default_factory=ModelOptions)
    """How the models are read."""
    own: Mapping[str | None, ModelOptions] = field(default_factory=dict)
    """For the models that are read in another way."""
    mirror: str | None = None
    """Where catalog models are downloaded from."""
    camera_fps: float = CAMERA_FPS
    """The rate of the cameras that are counted."""
    aspect: Fraction | None = None
    """The true shape of the source's pictures."""

    def __post_init__(self) -> None:
        for name, value in (("seconds", self.seconds), ("timeout", self.timeout)):
            if value is not None and not 0 < value <= MAX_SECONDS:
                raise InputError(f"--{name} is {value:g}.", f"Give a number above 0, up to {MAX_SECONDS}.")
        if not CAMERA_RATES[0] <= self.camera_fps <= CAMERA_RATES[1]:
            least, most = CAMERA_RATES
            raise InputError(f"--fps is {self.camera_fps:g}.", f"Give the cameras' rate, from {least} to {most}.")


def plan_targets(plan: BenchmarkPlan, notify: Notify = ignore) -> list[Target]:
    """A precision is left out on the devices that lack it, and refused if all do."""
    names: list[str] = []
    for wanted in plan.devices or ("AUTO",):
        found = [target.device for target in devices.targets(wanted, "auto")]
        names += sorted(found, key=lambda name: (name != "CPU", name))
    names = list(dict.fromkeys(names))
    if not plan.precisions:
        return [Target(name, precision) for name in names for precision in devices.precisions(name, quantised=True)]
    targets: list[Target] = []
    for precision in plan.precisions:
        refusals = []
        for name in names:
            try:
                targets += devices.targets(name, precision, quantised=True)
            except InputError as error:
                refusals.append(error)
        if len(refusals) == len(names):
            raise refusals[0]
        for refusal in refusals:
            notify(Notice(f"{refusal.cause} That row is left out."))
    return sorted(dict.fromkeys(targets), key=lambda target: names.index(target.device))


class Benchmark:
    """One run. Its callbacks are called on the thread that runs it."""

    def __init__(
        self,
        plan: BenchmarkPlan,
        *,
        notify: Notify = ignore,
        cancel: threading.Event | None = None,
        on_download: Callable[[Progress], None] | None = None,
        on_step: Callable[[str, int, int], None] = lambda text, done, total: None,
        on_cell: Callable[[Report], None] = lambda report: None,
    ) -> None:
        self._plan, self._notify, self._cancel = plan, notify, cancel or threading.Event()
        self._on_download, self._on_step, self._on_cell = on_download, on_step, on_cell
        self._recipes: list[Recipe] = []
        self.measured: list[Recipe] = []
        """What each finished cell ran."""

    def fetch_models(self) -> None:
        """Download what is needed. `run` does it too, if it has not been done."""
        plan = self._plan
        plan_targets(plan)  # what can be refused now must not wait for a download
        if not is_read_once(plan.source):
            open_source(plan.source).close()
        for name in dict.fromkeys(plan.models):
            found = resolve(
                name, notify=self._notify, progress=self._on_download, cancel=self._cancel, mirror=self._plan.mirror
            )
            self._recipes.append(Recipe(found.name, found.path, found.metadata, plan.own.get(name, plan.options)))

    def run(self) -> Report:
        """Cancelling, or Ctrl-C, once the cells have begun gives the finished ones, marked as interrupted."""
        plan = self._plan
        targets = plan_targets(plan, self._notify)
        with tempfile.TemporaryDirectory(prefix="yoloscope-bench-", ignore_cleanup_errors=True) as scratch:
            footage = repeatable_footage(plan.source, plan.aspect, Path(scratch), self._notify, self._cancel)
            if not self._recipes:
                self.fetch_models()
            grid = [row for recipe in self._recipes for row in self._rows(recipe, targets)]
            if not grid:
                raise not_quantised()
            seconds = plan.seconds or min(max(_DEFAULT_TOTAL_SECONDS / len(grid), _DEFAULT_RANGE[0]), _DEFAULT_RANGE[1])
            date = datetime.now().astimezone().isoformat(timespec="seconds")
            report = Report(describe_machine(), [], footage.name, format_input_size(footage.size), date, seconds)
            # An address is left out of the recommended command, which could not hold its password.
            shown = None if plan.source == "demo" or "://" in plan.source else plan.source
            try:
                for recipe, weights, size, target in grid:
                    run = replace(recipe, options=replace(recipe.options, **asdict(target), input_size=size))
                    cell = self._measure(run, footage, seconds, len(report.cells), len(grid))
                    cells = [*report.cells, replace(cell, weights=weights)]
                    self.measured.append(run)
                    advice = recommend(cells, [done.options for done in self.measured], shown, plan.aspect)
                    report = replace(report, cells=cells, recommendation=advice)
                    self._on_cell(report)
            except (KeyboardInterrupt, Cancelled):
                return replace(report, interrupted=True)
            return report

    def _rows(self, recipe: Recipe, targets: list[Target]) -> list[tuple[Recipe, str | None, InputSize, Target]]:
        """Reads the model, so that one that cannot be used is refused before any time is spent."""
        self._on_step(f"Reading {model_title(recipe.name)}", 0, 0)
        request = {"do": "read", "recipe": recipe.as_json(), "timeout": max(self._plan.timeout, DEFAULT_TIMEOUT)}
        try:
            with Child(_CHILD) as child:
                facts = child.ask(request, cancel=self._cancel)
        except ChildFailure:
            facts = {"weights": None, "notes": [], "quantised": False}  # its cells fail in the same way, and say why
        for note in facts["notes"]:
            self._notify(Notice(note))
        usable = [target for target in targets if facts["quantised"] or target.precision != "int8"]
        pairs = itertools.product(dict.fromkeys(self._plan.input_sizes), usable)
        return [(recipe, facts["weights"], size, target) for size, target in pairs]

    def _measure(self, recipe: Recipe, footage: Footage, seconds: float, done: int, total: int) -> Cell:
        options = recipe.options
        cell = Cell(recipe.name, options.device, options.precision, format_input_size(options.input_size), "failed")
        title = f"{model_title(cell.model)} on {cell.device} at {cell.precision}"
        self._on_step(title, done, total)
        with tempfile.TemporaryDirectory(prefix="yoloscope-cell-", ignore_cleanup_errors=True) as home:
            request = {"do": "measure", "recipe": recipe.as_json(), "empty_home": home, "timeout": self._plan.timeout}
            frames = {"footage": footage.text, "frame_size": footage.true_size, "seconds": seconds}
            try:
                with Child(_CHILD, _NO_DRIVER_CACHES) as child:
                    figures = child.ask(
                        request | frames | {"camera_fps": self._plan.camera_fps},
                        cancel=self._cancel,
                        on_step=lambda step: self._on_step(f"{title}: {step}", done, total),
                    )
            except YoloscopeError as error:
                return replace(cell, reason=error.cause)
        return msgspec.convert(asdict(cell) | figures, Cell)


def recommend(
    cells: Sequence[Cell], options: Sequence[ModelOptions], source: str | None, aspect: Fraction | None = None
) -> Recommendation | None:
    """The fastest cell that is right. One whose answers are not proven is chosen only for want of another."""
    usable = [n for n, cell in enumerate(cells) if cell.status == "ok" and cell.fps]
    proven = [n for n in usable if cells[n].agreement is not None or cells[n].is_reference]
    if not usable:
        return None
    best = max(proven or usable, key=lambda n: cells[n].fps or 0)
    cell = cells[best]
    reason = f"It gives {cell.fps:.1f} FPS"
    if not proven:
        reason += ", but its answers are not proven on these frames."
    elif len(cells) > 1:
        reason += ", the most of those whose answers are right."
    else:
        reason += "."
    if len({(cells[n].model, cells[n].network_size) for n in usable}) > 1:
        reason += " A smaller model or input is usually less accurate, which is not weighed here."
    return Recommendation(best, command_line(cell, options[best], source, aspect=aspect), reason)


def command_line(
    cell: Cell, options: ModelOptions, source: str | None, platform: str = sys.platform, aspect: Fraction | None = None
) -> str:
    values = model_values(cell.model, options) | {
        "device": cell.device,
        "precision": cell.precision,
        "input_size": None if cell.input_size == "auto" else cell.input_size,
        "labels": options.labels,
        "anchors": options.anchors,
        "aspect": aspect,
    }
    words = ["yoloscope", *([f"./{source}" if source.startswith("-") else source] if source else [])]
    return quoted([*words, *flags({key: value for key, value in values.items() if value is not None})], platform)
