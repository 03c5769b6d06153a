"""Runs models × devices × precisions × input sizes, each cell in a child process, and recommends one."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import msgspec

from yoloscope.catalog.download import Progress
from yoloscope.catalog.resolving import resolve
from yoloscope.catalog.titles import model_title, model_titles
from yoloscope.errors import Cancelled, InputError, Notice, Notify, YoloscopeError, ignore
from yoloscope.model.model import Model
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime import devices
from yoloscope.model.runtime.devices import REFERENCE, Target, not_quantised
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.option_parsers import InputSize, format_input_size
from yoloscope.sources.opening import open_source
from yoloscope.system.child import Child, ChildFailure, Message
from yoloscope.tools.bench.advice import Deployment, recommend
from yoloscope.tools.bench.candidates import Candidate, ModelFacts, strongest
from yoloscope.tools.bench.cells import CAMERA_FPS, Cell, Report
from yoloscope.tools.bench.machine import describe_machine
from yoloscope.tools.eval.layouts import open_dataset
from yoloscope.tools.footage import Footage, is_read_once, repeatable_footage
from yoloscope.tools.quantize.faster import make_faster
from yoloscope.tools.quantize.quantising import require_nncf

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
    input_sizes: Sequence[InputSize] = ()
    """With none, each model runs at `auto`, unless `fps` is given."""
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
    fps: float | None = None
    """The rate that each camera needs."""
    skip_still: bool = False
    """Whether the cameras that are counted infer only what has changed."""
    data: Path | None = None
    """A data set to measure accuracy on."""
    aspect: Fraction | None = None
    """The true shape of the source's pictures."""

    def __post_init__(self) -> None:
        for name, value in (("seconds", self.seconds), ("timeout", self.timeout)):
            if value is not None and not 0 < value <= MAX_SECONDS:
                raise InputError(f"--{name} is {value:g}.", f"Give a number above 0, up to {MAX_SECONDS}.")
        if self.fps is not None and not CAMERA_RATES[0] <= self.fps <= CAMERA_RATES[1]:
            least, most = CAMERA_RATES
            raise InputError(f"--fps is {self.fps:g}.", f"Give the cameras' rate, from {least} to {most}.")

    @property
    def explores(self) -> bool:
        """Whether to try a few input sizes, and INT8."""
        return self.fps is not None and not self.input_sizes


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
        self._not_tried: list[str] = []
        self._data_name: str | None = None
        self.measured: list[Recipe] = []
        """What each finished cell ran."""

    def fetch_models(self) -> None:
        """Download what is needed. `run` does it too, if it has not been done."""
        plan = self._plan
        plan_targets(plan)  # what can be refused now must not wait for a download
        if not is_read_once(plan.source):
            open_source(plan.source).close()
        if plan.data:
            self._data_name = open_dataset(plan.data, notify=self._notify).name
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
            candidates = [self._read(recipe, footage) for recipe in self._recipes]
            if plan.explores:
                candidates += self._int8_copies(candidates, targets, footage)
            grid = [row for candidate in candidates for row in _rows(candidate, targets)]
            if not grid:
                raise not_quantised()
            seconds = plan.seconds or min(max(_DEFAULT_TOTAL_SECONDS / len(grid), _DEFAULT_RANGE[0]), _DEFAULT_RANGE[1])
            date = datetime.now().astimezone().isoformat(timespec="seconds")
            report = Report(
                describe_machine(),
                [],
                footage.name,
                format_input_size(footage.size),
                date,
                seconds,
                needed_fps=plan.fps or CAMERA_FPS,
                data=self._data_name,
                not_tried=self._not_tried,
            )
            # An address is left out of the recommended command, which could not hold its password.
            shown = None if plan.source == "demo" or "://" in plan.source else plan.source
            deployment = Deployment(shown, plan.aspect, plan.fps)
            titles = model_titles(candidate.recipe.name for candidate in candidates)
            try:
                for recipe, facts in grid:
                    reference = strongest(candidates, facts.task)
                    request = {
                        "seconds": seconds,
                        "strongest": reference.as_json(),
                        "strongest_title": titles[reference.name],
                    }
                    cell = self._measure(recipe, self._common_request(footage) | request, len(report.cells), len(grid))
                    cells = [*report.cells, replace(cell, weights=facts.weights)]
                    self.measured.append(recipe)
                    advice = recommend(cells, [done.options for done in self.measured], deployment)
                    report = replace(report, cells=cells, recommendation=advice)
                    self._on_cell(report)
            except (KeyboardInterrupt, Cancelled):
                return replace(report, interrupted=True)
            return report

    def _common_request(self, footage: Footage) -> Message:
        plan = self._plan
        return {
            "footage": footage.text,
            "frame_size": footage.true_size,
            "aspect": str(plan.aspect) if plan.aspect else None,
            "camera_fps": plan.fps or CAMERA_FPS,
            "skip_still": plan.skip_still,
            "data": plan.data and str(plan.data.absolute()),
        }

    def _read(self, recipe: Recipe, footage: Footage) -> Candidate:
        """Read a model, so that one that cannot be used is refused before any time is spent."""
        plan, title = self._plan, model_title(recipe.name)
        self._on_step(f"Reading {title}", 0, 0)
        request = {
            "do": "read",
            "recipe": recipe.as_json(),
            "with_sizes": plan.explores,
            "timeout": max(plan.timeout, DEFAULT_TIMEOUT),
        }
        try:
            with Child(_CHILD) as child:
                answer = child.ask(self._common_request(footage) | request, cancel=self._cancel)
            facts = msgspec.convert(answer, ModelFacts)
        except ChildFailure:
            facts = ModelFacts()  # Its cells fail in the same way, and say why.
        for note in facts.notes:
            self._notify(Notice(note))
        if facts.why_no_sizes:
            self._not_tried.append(f"No other input size is tried for {title}: {facts.why_no_sizes}.")
        sizes: Sequence[InputSize] = plan.input_sizes or facts.sizes or ("auto",)
        return Candidate(recipe, facts, list(dict.fromkeys(sizes)))

    def _int8_copies(self, candidates: list[Candidate], targets: list[Target], footage: Footage) -> list[Candidate]:
        """Quantise each float model on the source, or note why not."""
        floats = [each.recipe for each in candidates if each.facts.task and not each.facts.quantised]
        device = next((target.device for target in targets if target.precision == "int8"), None)
        if device is None:
            if floats:
                self._not_tried.append("INT8 is not tried: it is not among the chosen devices' precisions.")
            return []
        copies = []
        for recipe in floats:
            try:
                folder = self._quantise(recipe, device, footage)
            except YoloscopeError as error:
                why = " ".join(str(error).splitlines())
                self._not_tried.append(f"INT8 is not tried for {model_title(recipe.name)}. {why}")
            else:
                copy = self._read(Recipe(folder, Path(folder), None, ModelOptions()), footage)
                copies.append(replace(copy, is_int8_copy=True))
        return copies

    def _quantise(self, recipe: Recipe, device: str, footage: Footage) -> str:
        """Make an INT8 copy among the optimized models, where the recommended command will still find it."""
        require_nncf()
        options = replace(recipe.options, device=device, input_size="auto")
        title = f"Quantising {model_title(recipe.name)}"
        self._on_step(title, 0, 0)
        gain = make_faster(
            Model(recipe.name, recipe.read(), [REFERENCE], "auto"),
            options,
            footage.text,
            aspect=self._plan.aspect,
            source_name=footage.name,
            on_progress=lambda text, share: self._on_step(f"{title}: {text.lower()}", 0, 0),
            cancel=self._cancel,
            keep_unproven=True,
        )
        if gain.name is None:
            raise YoloscopeError(gain.objection or "")
        return gain.name

    def _measure(self, recipe: Recipe, request: Message, done: int, total: int) -> Cell:
        options = recipe.options
        cell = Cell(recipe.name, options.device, options.precision, format_input_size(options.input_size), "failed")
        title = f"{model_title(cell.model)} on {cell.device} at {cell.precision}"
        self._on_step(title, done, total)
        with tempfile.TemporaryDirectory(prefix="yoloscope-cell-", ignore_cleanup_errors=True) as home:
            own = {"do": "measure", "recipe": recipe.as_json(), "empty_home": home, "timeout": self._plan.timeout}
            try:
                with Child(_CHILD, _NO_DRIVER_CACHES) as child:
                    figures = child.ask(
                        request | own,
                        cancel=self._cancel,
                        on_step=lambda step: self._on_step(f"{title}: {step}", done, total),
                    )
            except YoloscopeError as error:
                return replace(cell, reason=error.cause)
        return msgspec.convert(asdict(cell) | figures, Cell)


def _rows(candidate: Candidate, targets: list[Target]) -> Iterator[tuple[Recipe, ModelFacts]]:
    """Give the ways to run a model. INT8 is only for a quantised one, and a copy made for INT8 runs in nothing else."""
    if candidate.is_int8_copy:
        targets = [target for target in targets if target.precision == "int8"]
    elif not candidate.facts.quantised:
        targets = [target for target in targets if target.precision != "int8"]
    for size in candidate.input_sizes:
        recipe = candidate.at(size)
        for target in targets:
            yield replace(recipe, options=replace(recipe.options, **asdict(target))), candidate.facts
