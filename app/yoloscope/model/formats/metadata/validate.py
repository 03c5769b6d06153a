"""Checks metadata against the graph that it claims to describe."""

import math

import openvino as ov

from yoloscope.model.identify.hints import Hints

_PASSING_ON = ("Convert", "Transpose", "Gather", "Interpolate", "Unsqueeze")
_BAKING_OPTIONS = ("scale", "scale_values", "mean_values", "reverse_input_channels")


def misfit(side: Hints, embedded: Hints, graph: ov.Model) -> str | None:
    """Why a side file's hints plainly belong to another model, if they do."""
    if side.task and embedded.task and side.task != embedded.task:
        return f"its task is {side.task}, and the model's own is {embedded.task}"
    if side.labels and embedded.labels and len(side.labels) != len(embedded.labels):
        return f"it has {len(side.labels)} labels, and the model itself has {len(embedded.labels)}"
    lengths = {length for port in graph.outputs for length in static_lengths(port)[1:] if length}
    if side.labels and lengths and not _fits_outputs(side, graph, lengths):
        shapes = ", ".join(str(port.partial_shape) for port in graph.outputs)
        return f"a {side.task or 'YOLO'} model with {len(side.labels)} classes would not give {shapes}"
    sides = [length for port in graph.inputs[:1] for length in static_lengths(port)[1:] if length > 4]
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
    prototypes = {length for port in graph.outputs if len(shape := static_lengths(port)) == 4 for length in shape[1:]}
    extras = {
        "detect": {0},
        "obb": {1},
        "pose": {math.prod(hints.keypoint_shape)} if hints.keypoint_shape else set(range(2, 1000)),
        "segment": prototypes - {0},
    }[hints.task]
    final, raw = {6}, {4 + classes, 5 + classes, classes}
    bases = final if hints.suppressed else raw if hints.suppressed is False else final | raw
    rows = {length for port in graph.outputs if len(shape := static_lengths(port)) < 4 for length in shape[1:]} - {0}
    return not rows or any(base + extra in rows for base in bases for extra in extras)


def static_lengths(port: ov.Output) -> list[int]:
    """A port's shape, with 0 for a dynamic dimension."""
    shape = port.partial_shape
    return [side.get_length() if side.is_static else 0 for side in shape] if shape.rank.is_static else []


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
