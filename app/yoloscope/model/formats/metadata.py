"""Collects the hints inside and beside a model file, strongest first, and checks them against its graph."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import openvino as ov

from yoloscope.errors import InputError
from yoloscope.model.export import Export
from yoloscope.model.formats.exporters import (
    UnsupportedTask,
    config_hints,
    darkflow_hints,
    model_info_hints,
    preprocessor_hints,
    ultralytics_hints,
)
from yoloscope.model.formats.files import Location
from yoloscope.model.formats.labels import parse_labels
from yoloscope.model.graph.input_spec import shape_of
from yoloscope.model.heads.base import Shape
from yoloscope.model.identify.hints import IMAGENET_MEAN, IMAGENET_SCALE, Hints, stated_by, without
from yoloscope.system.documents import as_mapping, parse_literal, read_document

Interpret = Callable[[Mapping[object, object], str], Hints]

_PASSING_ON = ("Convert", "Transpose", "Gather", "Interpolate", "Unsqueeze")
_BAKING_OPTIONS = ("scale", "scale_values", "mean_values", "reverse_input_channels")


def with_metadata(
    export: Export,
    location: Location,
    *,
    embeds_a_digest: bool = False,
    may_prepare_pixels: bool = False,
    appended_texts: Iterable[tuple[str, str]] = (),
    metadata_elsewhere: Path | None = None,
) -> Export:
    """Give an export the hints inside and beside its file, with a note for whatever is passed over.

    The keywords are what a reader knows of its format: the graph's own metadata is only a digest of metadata.yaml;
    tools add preprocessing to such graphs; the file ends in named texts; its metadata.yaml may be in another folder.
    """
    graph = export.graph
    notes: list[str] = []
    embedded = _embedded_hints(graph, "rt_info" if embeds_a_digest else "the file's metadata", appended_texts, notes)
    beside, used = Hints(), []
    for path, interpret in _side_files(location, metadata_elsewhere):
        try:
            side = interpret(as_mapping(read_document(path)), path.name)
        except InputError as error:
            if isinstance(error, UnsupportedTask) and embedded.task is None:
                raise
            notes.append(f"{path.name} is passed over. {error.cause}")
            used.append(path)
            continue
        why = _mismatch(side, embedded, graph)
        if why:
            notes.append(f"{path.name} seems to belong to another model, and is passed over: {why}.")
            used.append(path)
        elif interpret is not ultralytics_hints or side.color:  # Bare names are one more label file.
            beside = beside.over(side)
            used.append(path)
    # Full metadata inside the file cannot have been mixed up.
    hints = embedded.over(beside) if embedded.task and not embeds_a_digest else beside.over(embedded)
    hints = _corrected(hints, graph, may_prepare_pixels, notes).over(export.hints)
    return replace(export, hints=hints, side_files=tuple(used), notes=tuple(notes))


def _embedded_hints(graph: ov.Model, origin: str, texts: Iterable[tuple[str, str]], notes: list[str]) -> Hints:
    hints = Hints()
    with _passing_over_damage(notes):
        hints = ultralytics_hints(as_mapping(_section(graph, "framework")), origin)
    with _passing_over_damage(notes):
        hints = hints.over(model_info_hints(_section(graph, "model_info")))
    with _passing_over_damage(notes):
        for name, text in texts:
            origin = f"{name} inside the file"
            if text.lstrip().startswith("{"):
                hints = ultralytics_hints(as_mapping(parse_literal(text, origin)), origin).over(hints)
            elif not hints.labels and "calibration" not in name:
                hints = hints.over(stated_by(origin, labels=parse_labels(text, origin)))
    return hints


@contextmanager
def _passing_over_damage(notes: list[str]) -> Iterator[None]:
    """The graph may still tell what the model is, so bad metadata is no reason to refuse it."""
    try:
        yield
    except UnsupportedTask:
        raise
    except InputError as error:
        notes.append(f"Some of the model's metadata is passed over. {error.cause}")


def _section(graph: ov.Model, name: str) -> dict[str, str]:
    if not graph.has_rt_info([name]):
        return {}
    try:
        entries = as_mapping(graph.get_rt_info()[name])
        return {str(key): str(getattr(value, "value", "")) for key, value in entries.items()}
    except (RuntimeError, UnicodeError):
        return {}


def _side_files(location: Location, elsewhere: Path | None) -> Iterator[tuple[Path, Interpret]]:
    stem = location.path.stem
    path = location.beside(f"{stem}.meta")
    if path:
        yield path, darkflow_hints
    for name in dict.fromkeys((f"{stem}.yaml", "metadata.yaml", "metadata.yml", "metadata.json")):
        path = location.beside(name)
        if path:
            yield path, ultralytics_hints
    if elsewhere and elsewhere.is_file():
        yield elsewhere, ultralytics_hints
    folder = location.path.absolute().parent
    for name, interpret in (("config.json", config_hints), ("preprocessor_config.json", preprocessor_hints)):
        above = folder.parent / name
        path = location.beside(name) or (above if folder.name == "onnx" and above.is_file() else None)
        if path:
            yield path, interpret


def _corrected(hints: Hints, graph: ov.Model, may_prepare_pixels: bool, notes: list[str]) -> Hints:
    """Put right what an exporter's metadata says wrongly about some graphs."""
    if hints.labels and hints.task is None and [shape_of(port)[1:] for port in graph.outputs] == [(len(hints.labels),)]:
        if hints.stride:  # Only YOLOv5 writes a stride and no task. Its classifiers are normalised as ImageNet's are.
            origin = hints.origins["stride"]
            hints = stated_by(origin, fit="crop", mean=IMAGENET_MEAN, scale=IMAGENET_SCALE).over(hints)
        elif hints.fit == "letterbox" and _section(graph, "model_info"):  # Ultralytics writes that for every task.
            hints = without(hints, "fit", "pad")
    if may_prepare_pixels and hints.scale and prepares_its_own_pixels(graph, _section(graph, "conversion_parameters")):
        notes.append(f"The graph prepares its own pixels, so the settings in {hints.origins['scale']} are not used.")
        hints = without(hints, "color", "mean", "scale")
    return hints


def _mismatch(side: Hints, embedded: Hints, graph: ov.Model) -> str | None:
    """Why a side file's hints plainly belong to another model, if they do."""
    if side.task and embedded.task and side.task != embedded.task:
        return f"its task is {side.task}, and the model's own is {embedded.task}"
    if side.labels and embedded.labels and len(side.labels) != len(embedded.labels):
        return f"it has {len(side.labels)} labels, and the model itself has {len(embedded.labels)}"
    lengths = _fixed_lengths(map(shape_of, graph.outputs))
    if side.labels and lengths and not _fits_outputs(side, graph, lengths):
        shapes = ", ".join(str(port.partial_shape) for port in graph.outputs)
        return f"a {side.task or 'YOLO'} model with {len(side.labels)} classes would not give {shapes}"
    sides = [length for port in graph.inputs[:1] for length in shape_of(port)[1:] if length > 4]
    # A reshaped export has a new size and the same labels, so size counts only where those cannot be compared.
    if side.size and len(sides) == 2 and not embedded.labels and sorted(sides) != sorted(side.size):
        return f"it is for {side.size[0]}x{side.size[1]} pictures, and the model takes {sides[1]}x{sides[0]}"
    return None


def _fits_outputs(hints: Hints, graph: ov.Model, lengths: set[int]) -> bool:
    classes = len(hints.labels or ())
    if hints.task == "classify":
        return classes in lengths
    if hints.task is None or hints.anchors or len(graph.outputs) > 2:
        per_anchor = any(length % (5 + classes) == 0 for length in lengths)
        return per_anchor or hints.anchors is None
    shapes = [shape_of(port) for port in graph.outputs]
    extras = {
        "detect": {0},
        "obb": {1},
        "pose": {math.prod(hints.keypoint_shape)} if hints.keypoint_shape else set(range(2, 1000)),
        "segment": _fixed_lengths(shape for shape in shapes if len(shape) == 4),
    }[hints.task]
    final, raw = {6}, {4 + classes, 5 + classes, classes}
    bases = final if hints.suppressed else raw if hints.suppressed is False else final | raw
    rows = _fixed_lengths(shape for shape in shapes if len(shape) < 4)
    return not rows or any(base + extra in rows for base in bases for extra in extras)


def _fixed_lengths(shapes: Iterable[Shape]) -> set[int]:
    return {length for shape in shapes for length in shape[1:] if length > 0}


def prepares_its_own_pixels(graph: ov.Model, conversion_options: dict[str, str]) -> bool:
    """Whether preprocessing was added after the export, which leaves the exporter's instructions behind, now wrong."""
    if any(conversion_options.get(key, "") not in ("", "False", "None", "()", "{}") for key in _BAKING_OPTIONS):
        return True
    if not graph.inputs or graph.inputs[0].element_type.is_integral():
        return True
    port = graph.inputs[0]
    for _ in range(8):
        readers = [target.get_node() for target in port.get_target_inputs()]
        readers = [node for node in readers if node.get_type_name() != "ShapeOf"]
        if len(readers) != 1 or readers[0].get_type_name() not in _PASSING_ON:
            return len(readers) == 1 and readers[0].get_type_name() in ("Divide", "Multiply", "Subtract")
        port = readers[0].output(0)
    return False
