"""Quantises a model on the user's footage, saves it, and measures what that gained and cost."""

import itertools
import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import openvino as ov

from yoloscope.errors import InputError, Notify, YoloscopeError, ignore
from yoloscope.model import own_metadata
from yoloscope.model.formats.opening import read_anchors
from yoloscope.model.graph.input_spec import Port
from yoloscope.model.graph.reshape import RefitError
from yoloscope.model.identify.hints import Anchors
from yoloscope.model.model import Model
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime import devices
from yoloscope.model.runtime.agreement import THRESHOLDS, Agreement, compare
from yoloscope.model.runtime.devices import REFERENCE
from yoloscope.model.runtime.guard.checking import Guard
from yoloscope.model.runtime.network import build, sized_graph, throughput_fps
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.model.spec import ModelSpec
from yoloscope.pictures import Picture, Size
from yoloscope.results import Frame
from yoloscope.sinks.paths import check_folder_writable, check_writable, write_failure
from yoloscope.tools.quantize.quantising import (
    DEFAULT_FRAMES,
    check_float,
    frames_from,
    frames_that_fit,
    quantised,
    shrunk,
    split,
)

OnStep = Callable[[str, float], None]
"""Told what is being done, and the share of the whole that is done."""
_TIMED_SECONDS, _REPEATS = 0.5, 3


@dataclass(frozen=True)
class Int8Result:
    path: Path
    calibration_frames: int
    held_out_frames: int
    float_bytes: int
    int8_bytes: int
    float_fps: float
    """The network's alone, at the device's own precision."""
    int8_fps: float
    agreement: Agreement


def optimize_model(
    spec: ModelSpec,
    options: ModelOptions,
    sources: Sequence[str],
    folder: Path,
    *,
    frames: int = DEFAULT_FRAMES,
    overwrite: bool = False,
    notify: Notify = ignore,
    on_step: OnStep = lambda text, share: None,
) -> Int8Result:
    check_float(spec)
    _check_output(folder, _file_names(spec), spec, overwrite)
    on_step("Reading frames", 0)
    pictures = shrunk(spec, frames_from(sources, frames_that_fit(spec, frames), notify))
    return optimize_pictures(spec, options, pictures, folder, notify=notify, on_step=on_step)


def optimize_pictures(
    spec: ModelSpec,
    options: ModelOptions,
    pictures: Sequence[Picture],
    folder: Path,
    *,
    notify: Notify = ignore,
    on_step: OnStep = lambda text, share: None,
) -> Int8Result:
    """Nothing appears in `folder` until the new model has been reopened and run."""
    if spec.head.task == "classify" and not isinstance(options.input_size, str) and options.input_size != spec.size:
        spec = _resized(spec, options.input_size)
    names, (calibration, held_out), done = _file_names(spec), split(pictures), itertools.count()

    def step(text: str) -> None:
        on_step(text, min(next(done) / (len(pictures) + 2), 1))

    graph = quantised(spec, calibration, lambda: step("Calibrating"))
    own_metadata.mark(graph)
    nearest = next(above for above in (folder, *folder.absolute().parents) if above.is_dir())
    try:
        with tempfile.TemporaryDirectory(prefix=".yoloscope-", dir=nearest, ignore_cleanup_errors=True) as scratch:
            _save(graph, Path(scratch, names[-1]), spec, options)
            step("Compiling")
            int8 = _reopened(Path(scratch, names[-1]), spec, options, notify)
            float_fps, int8_fps, agreement = _measure(spec, int8, held_out, step)
            folder.mkdir(parents=True, exist_ok=True)
            for file_name in names:
                Path(scratch, file_name).replace(folder / file_name)
    except OSError as error:
        raise write_failure(folder, error) from None
    float_bytes, int8_bytes = _bytes_of(spec), sum((folder / file_name).stat().st_size for file_name in names[::2])
    counts = len(calibration), len(held_out)
    return Int8Result(folder / names[-1], *counts, float_bytes, int8_bytes, float_fps, int8_fps, agreement)


def save_copy(recipe: Recipe, folder: Path) -> None:
    """Save a model as OpenVINO IR in a new folder, with the metadata that opens it without reading options."""
    if folder.exists():
        raise InputError(f"{folder} already exists.", "Choose another name.")
    check_folder_writable(folder, folder)
    spec = recipe.read()
    refusal = InputError(
        f"{spec.export.path.name} would not read the same as OpenVINO IR.", f"Ship {spec.export.path} as it is."
    )
    if spec.export.input_quantisation or any(spec.export.output_quantisation):  # Their scales are not in the graph.
        raise refusal
    graph = spec.export.graph.clone()
    own_metadata.mark(graph)
    try:
        with tempfile.TemporaryDirectory(prefix=".yoloscope-", dir=folder.parent) as scratch:
            made = Path(scratch, "made")
            made.mkdir()
            _save(graph, made / f"{folder.name}.xml", spec, recipe.options)
            if _changed_fact(spec, Recipe(folder.name, made, None, ModelOptions()).read()):
                raise refusal
            made.rename(folder)
    except OSError as error:
        raise write_failure(folder, error) from None


def _file_names(spec: ModelSpec) -> tuple[str, str, str]:
    stem = f"{spec.export.path.stem}-int8"
    return f"{stem}.bin", own_metadata.FILE_NAME, f"{stem}.xml"


def _resized(spec: ModelSpec, size: Size) -> ModelSpec:
    """A classifier from the catalog may run at another size than its file's, and so must its INT8 form."""
    try:
        export = replace(spec.export, graph=sized_graph(spec, size))
    except RefitError:
        return spec
    return replace(spec, export=export, port=Port.of(export), size=size)


def _bytes_of(spec: ModelSpec) -> int:
    return sum(file.stat().st_size for file in set(spec.export.files))


def _check_output(folder: Path, names: Sequence[str], spec: ModelSpec, overwrite: bool) -> None:
    check_folder_writable(folder, folder)
    if folder.exists() and folder.samefile(spec.export.path.parent):
        raise InputError(f"{folder} holds the float model and its metadata.", "Give --output another folder.")
    for file_name in names:
        check_writable(folder / file_name, overwrite=overwrite)
    other = next((file for file in folder.glob("*.xml") if file.name not in names), None)
    if other:
        raise InputError(
            f"{folder} holds another model, {other.name}, and they would share one metadata.yaml.",
            "Give --output a folder of its own.",
        )


def _save(graph: ov.Model, path: Path, spec: ModelSpec, options: ModelOptions) -> None:
    try:
        ov.save_model(graph, path, compress_to_fp16=False)
    except RuntimeError as error:
        raise OSError(str(error).strip().splitlines()[-1]) from error
    keypoint_shape = options.overrides.keypoint_shape or spec.export.hints.keypoint_shape
    text = own_metadata.metadata_text(spec, keypoint_shape, _anchors(spec, options))
    path.with_name(own_metadata.FILE_NAME).write_text(text, encoding="utf-8")


def _anchors(spec: ModelSpec, options: ModelOptions) -> Anchors | None:
    if "anchors" not in spec.origins:
        return None
    if options.anchors:
        return read_anchors(options.anchors)
    nearby = (anchors for path, anchors in spec.export.nearby_anchors if path.name == spec.origins["anchors"])
    return next(nearby, spec.export.hints.anchors)


def _changed_fact(original: ModelSpec, copy: ModelSpec) -> str | None:
    """Name a fact in which a saved copy reads differently."""
    facts = "head", "labels", "preprocessing", "fit", "pad", "size"
    return next((fact for fact in facts if getattr(copy, fact) != getattr(original, fact)), None)


def _reopened(path: Path, original: ModelSpec, options: ModelOptions, notify: Notify) -> Model:
    """As it will run: under the guard, which leaves the integer path if that is wrong on this machine."""
    recipe = Recipe(path.name, path, None, ModelOptions(options.device))
    spec = recipe.read()
    fact = _changed_fact(original, spec)
    if fact:
        raise YoloscopeError(
            f"The INT8 model would get another {fact} than {original.export.path.name}, so it is not kept.",
            "Export the model with its decoding, as ONNX or OpenVINO IR, and quantise that.",
        )
    targets = devices.targets(options.device, "auto", quantised=spec.quantised)
    return Model(recipe.name, spec, targets, options.input_size, notify, Guard(recipe, spec, notify))


def _measure(
    before: ModelSpec, int8: Model, held: Sequence[Picture], step: Callable[[str], None]
) -> tuple[float, float, Agreement]:
    """At the input size of the first picture, so that a folder of many shapes is compiled once."""
    network = int8.network(held[0].size, "throughput")
    size = network.engine.size
    reference, agreement = build(before, size, REFERENCE, "latency", dense=True), Agreement()
    for frame in map(Frame, held):
        step("Comparing")
        found = (each.predict(frame, THRESHOLDS.conf).select(THRESHOLDS) for each in (reference, network))
        agreement += compare(*found)
    step("Timing")
    floating = build(before, size, devices.targets(int8.device, "auto")[0], "throughput")
    inputs = [before.network_input(picture, size) for picture in held[:8]]
    rates = [[throughput_fps(each, inputs, _TIMED_SECONDS) for each in (floating, network)] for _ in range(_REPEATS)]
    return statistics.median(pair[0] for pair in rates), statistics.median(pair[1] for pair in rates), agreement
