"""Quantises a model on the user's footage, saves it, and measures what that gained and cost."""

import math
import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import openvino as ov

from yoloscope.errors import InputError, Notify, YoloscopeError, ignore
from yoloscope.model import own_metadata
from yoloscope.model.formats.anchor_files import read_anchors
from yoloscope.model.identify.hints import Anchors
from yoloscope.model.letterbox import fitted_pixels, place
from yoloscope.model.model import Model
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime.agreement import THRESHOLDS, Agreement, compare
from yoloscope.model.runtime.devices import Target, own_precision
from yoloscope.model.runtime.pace import throughput_fps
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.model.spec import ModelSpec
from yoloscope.results import ArrayPicture, Frame, Picture
from yoloscope.sinks.destinations import check_folder_writable, check_writable, write_failure
from yoloscope.sources.opening import expand
from yoloscope.tools.footage import spread_frames
from yoloscope.tools.quantize.quantising import check_float, quantised

LEAST_FRAMES, DEFAULT_FRAMES, MOST_FRAMES = 20, 200, 2000
_MOST_BYTES = 1 << 30
_TIMED_SECONDS, _REPEATS = 0.5, 3


@dataclass(frozen=True)
class Outcome:
    path: Path
    calibration_frames: int
    held_out_frames: int
    float_bytes: int
    int8_bytes: int
    float_fps: float
    """The network's alone, on the CPU at its own precision."""
    int8_fps: float
    agreement: Agreement


def optimize_model(
    name: str,
    spec: ModelSpec,
    options: ModelOptions,
    sources: Sequence[str],
    folder: Path,
    *,
    frames: int = DEFAULT_FRAMES,
    overwrite: bool = False,
    notify: Notify = ignore,
    on_step: Callable[[str], None] = lambda text: None,
) -> Outcome:
    """Nothing appears in `folder` until the new model has been reopened and run."""
    check_float(spec)
    stem = f"{spec.export.path.stem}-int8"
    names = f"{stem}.bin", own_metadata.FILE_NAME, f"{stem}.xml"
    _check_output(folder, names, spec, overwrite)
    on_step("Reading frames")
    calibration, held_out = split(_pictures(spec, sources, frames, notify))
    on_step(f"Calibrating on {len(calibration)} frames")
    graph = quantised(spec, calibration)
    own_metadata.mark(graph)
    nearest = next(above for above in (folder, *folder.absolute().parents) if above.is_dir())
    try:
        with tempfile.TemporaryDirectory(prefix=".yoloscope-", dir=nearest, ignore_cleanup_errors=True) as scratch:
            _save(graph, Path(scratch, names[-1]), spec, options)
            on_step(f"Comparing on {len(held_out)} other frames")
            reopened = _reopened(Path(scratch, names[-1]), spec)
            float_fps, int8_fps, agreement = _measure(name, spec, reopened, held_out)
            folder.mkdir(parents=True, exist_ok=True)
            for file_name in names:
                Path(scratch, file_name).replace(folder / file_name)
    except OSError as error:
        raise write_failure(folder, error) from None
    float_bytes, int8_bytes = _bytes_of(spec), sum((folder / file_name).stat().st_size for file_name in names[::2])
    counts = len(calibration), len(held_out)
    return Outcome(folder / names[-1], *counts, float_bytes, int8_bytes, float_fps, int8_fps, agreement)


def _bytes_of(spec: ModelSpec) -> int:
    return sum(file.stat().st_size for file in set(spec.export.files))


def _check_output(folder: Path, names: Sequence[str], spec: ModelSpec, overwrite: bool) -> None:
    check_folder_writable(folder, folder)
    if folder.exists() and folder.samefile(spec.export.path.parent):
        raise InputError(f"{folder} holds the float model and its metadata.", "Give --output another folder.")
    for file_name in names:
        check_writable(folder / file_name, overwrite=overwrite)
    if other := next((file for file in folder.glob("*.xml") if file.name not in names), None):
        raise InputError(
            f"{folder} holds another model, {other.name}, and they would share one metadata.yaml.",
            "Give --output a folder of its own.",
        )


def _pictures(spec: ModelSpec, sources: Sequence[str], count: int, notify: Notify) -> list[Picture]:
    """Shrunk to what the network sees, so that memory does not depend on the footage's resolution."""
    count = min(count, max(_MOST_BYTES // (spec.size[0] * spec.size[1] * 4), LEAST_FRAMES))
    texts = [text for source in sources for text in expand(source)]
    texts = texts[:: math.ceil(len(texts) / count)]
    pictures: list[Picture] = []
    for position, text in enumerate(texts):
        for frame in spread_frames(text, math.ceil((count - len(pictures)) / (len(texts) - position)), notify):
            size = frame.picture.size
            scaled = place(size, spec.size, spec.fit).scaled
            if scaled[0] * scaled[1] >= size[0] * size[1]:
                pixels = frame.pixels
            elif spec.fit == "crop":
                pixels = np.asarray(cv2.resize(frame.pixels, scaled, interpolation=cv2.INTER_AREA), np.uint8)
            else:
                pixels = frame.picture.pixels(scaled)
            pictures.append(ArrayPicture(pixels.copy()))
    if len(pictures) < LEAST_FRAMES:
        raise InputError(
            f"{len(pictures)} frame{' is' if len(pictures) == 1 else 's are'} too few to calibrate on and check.",
            f"Give --source a video or a folder with at least {LEAST_FRAMES}; some hundreds are better.",
        )
    return pictures


def split(pictures: Sequence[Picture]) -> tuple[list[Picture], list[Picture]]:
    """Those to calibrate on, and a fifth to check on: two stretches, since a video's neighbouring frames are alike."""
    held = [position * 10 // len(pictures) in (4, 9) for position in range(len(pictures))]
    pairs = list(zip(pictures, held, strict=True))
    return [picture for picture, out in pairs if not out], [picture for picture, out in pairs if out]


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


def _reopened(path: Path, original: ModelSpec) -> ModelSpec:
    spec = Recipe(path.name, path, None, ModelOptions()).read()
    for fact in ("head", "labels", "preprocessing", "fit", "pad", "size"):
        if getattr(spec, fact) != getattr(original, fact):
            raise YoloscopeError(
                f"The INT8 model would get another {fact} than {original.export.path.name}, so it is not kept.",
                "Export the model with its decoding, as ONNX or OpenVINO IR, and quantise that.",
            )
    return spec


def _measure(name: str, before: ModelSpec, after: ModelSpec, held: Sequence[Picture]) -> tuple[float, float, Agreement]:
    own = Target("CPU", own_precision("CPU"))
    floating, int8 = Model(name, before, [own], "export"), Model(name, after, [Target("CPU", "int8")], "export")
    reference = floating if own.precision == "f32" else Model(name, before, [Target("CPU", "f32")], "export")
    agreement = Agreement()
    for frame in map(Frame, held):
        found = (model.predict(frame, THRESHOLDS.conf, "throughput").select(THRESHOLDS) for model in (reference, int8))
        agreement += compare(*found)
    inputs = [fitted_pixels(picture, place(picture.size, before.size, before.fit), before.pad) for picture in held[:8]]
    engines = [model.network(before.size, "throughput") for model in (floating, int8)]
    rates = [[throughput_fps(engine, inputs, _TIMED_SECONDS) for engine in engines] for _ in range(_REPEATS)]
    return statistics.median(pair[0] for pair in rates), statistics.median(pair[1] for pair in rates), agreement
