"""Works out a model's spec: from options and metadata first, shapes second, and a trial where those don't say."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import openvino as ov

from yoloscope.errors import InputError
from yoloscope.model.export import Export
from yoloscope.model.formats.anchor_files import read_anchors
from yoloscope.model.graph.input_spec import Port, shape_of, shape_words, static_copy
from yoloscope.model.graph.preprocess import Preprocessing
from yoloscope.model.heads import HEADS
from yoloscope.model.heads.arithmetic import strides_for
from yoloscope.model.heads.base import Clues, Head, Mismatch, Outputs, Shape
from yoloscope.model.identify.class_names import name_classes
from yoloscope.model.identify.hints import Hints
from yoloscope.model.identify.probe import Probe, bundled, known_conventions
from yoloscope.model.identify.trial import CONVINCING, hold_trial
from yoloscope.model.letterbox import fitted_pixels, place
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime.core import reason
from yoloscope.model.spec import ModelSpec
from yoloscope.results import Size

DEFAULT_SIZE = (640, 640)
_PIXEL_FACTS = ("color", "mean", "scale")


def work_out(export: Export, options: ModelOptions) -> ModelSpec:
    port = Port.of(export)
    hints = _gather(export, port, options)
    size = port.size or hints.size or DEFAULT_SIZE
    graph = _static(export, port, size)
    shapes = [_one_picture(shape_of(output), port.batch) for output in graph.outputs]
    probe = Probe(export, port, size)

    readings, origins = _read(export, graph, shapes, probe, hints)
    notes = []
    custom = hints.over(readings[0].conventions)
    assert custom.fit and custom.pad is not None
    conventions = _conventions(custom, hints, port)
    naming = name_classes(export, readings[0], options.labels)
    head, preprocessing, settled_by = readings[0], conventions[0], f"the custom of {readings[0].name} models"
    if len(readings) > 1 or len(conventions) > 1:
        verdict = hold_trial(probe, readings, conventions, naming.labels, custom.fit, custom.pad)
        if verdict is None:
            raise _refusal(export, shapes, [f"{head.name}: it sees objects everywhere under every pixel convention"])
        head, preprocessing = readings[verdict.reading], conventions[verdict.convention]
        if verdict.merit >= CONVINCING:
            settled_by = "a trial on the bundled pictures"
        elif len(readings) > 1 and not head.has_custom:
            raise _refusal(export, shapes, [f"{head.name}: the order of its box values could not be told"])
        elif not hints.scale:
            notes.append(f"The file does not say how it takes pixels, so it gets the usual {preprocessing.words()}.")

    origins |= {fact: hints.origins.get(fact, settled_by) for fact in _PIXEL_FACTS}
    if hints.scale and not hints.mean:
        origins["mean"] = origins["scale"]
    origins |= {
        "labels": naming.origin,
        "fit": hints.origins.get("fit", f"the custom of {head.name} models"),
        "size": "the input's shape" if port.size else hints.origins.get("size", "the default"),
    }
    stride = max([hints.stride or 32, *(max(s) for shape in shapes for n in shape if (s := strides_for(n, size)))])
    all_notes = (*export.notes, *notes, *naming.notes)
    return ModelSpec(
        export, port, size, stride, head, naming.labels, preprocessing, custom.fit, custom.pad, origins, all_notes
    )


def _gather(export: Export, port: Port, options: ModelOptions) -> Hints:
    chosen = options.overrides
    if options.anchors:
        chosen = replace(
            chosen, anchors=read_anchors(options.anchors), origins={**chosen.origins, "anchors": "--anchors"}
        )
    names = [head.name for head in HEADS]
    if chosen.head and chosen.head not in names:
        raise InputError(f"There is no head called '{chosen.head}'.", f"Choose from {', '.join(names)}.")
    stated = export.hints
    if chosen.task and chosen.task != stated.task:
        stated = replace(stated, keypoint_shape=None)
    hints = chosen.over(stated).over(_from_input_type(port))
    for fact in ("mean", "scale"):
        if len(getattr(hints, fact) or (0,)) not in (1, port.channels):
            raise InputError(
                f"--{fact} has {len(getattr(hints, fact))} values, but {export.path.name} takes {port.channels} "
                "channel(s).",
                "Give one value, or one for each channel.",
            )
    return hints


def _from_input_type(port: Port) -> Hints:
    """A byte input spans the pixels' range, so its quantisation gives the mean and scale away."""
    if port.element_type not in ("u8", "i8"):
        return Hints()
    mean, scale = 0.0, 1.0
    if known := port.quantisation:
        lowest = ((-128 if port.element_type == "i8" else 0) - known.zero_point) * known.scale
        if not any(abs(255 * known.scale / span - 1) < 0.03 for span in (1, 2, 255)):
            return Hints()
        mean, scale = round(-lowest / known.scale, 3) + 0.0, round(1 / known.scale, 3)
    return Hints(mean=(mean,), scale=(scale,), origins=dict.fromkeys(("mean", "scale"), "the input's type"))


def _static(export: Export, port: Port, size: Size) -> ov.Model:
    try:
        return static_copy(export.graph, port, size) if -1 in shape_of(export.graph.input(0)) else export.graph
    except RuntimeError as error:
        raise InputError(
            f"{export.path.name} has a dynamic input, but does not accept {size[0]}x{size[1]}: {reason(error)}",
            "Export it with a fixed input size.",
        ) from error


def _one_picture(shape: Shape, batch: int) -> Shape:
    return (1, *shape[1:]) if len(shape) > 1 and (shape[0] == batch or (shape[0] == -1 and len(shape) > 2)) else shape


def _conventions(custom: Hints, stated: Hints, port: Port) -> list[Preprocessing]:
    """The custom first, then every other known convention that agrees with what was stated."""
    assert custom.color and custom.mean and custom.scale
    found = [Preprocessing(custom.color, custom.mean, custom.scale)]
    for known in known_conventions(port):
        mean = stated.mean or (custom.mean if stated.scale else known.mean)
        found.append(Preprocessing(stated.color or known.color, mean, stated.scale or known.scale))
    return list(dict.fromkeys(found))


def _read(
    export: Export, graph: ov.Model, shapes: Sequence[Shape], probe: Probe, hints: Hints
) -> tuple[Sequence[Head], dict[str, str]]:
    """The readings of the first head that recognises the outputs, and their origins."""
    if export.head and hints.head in (None, export.head.name) and hints.task in (None, export.head.task):
        return [export.head], {fact: hints.origins[fact] for fact in ("task", "head")}
    sampled = False

    @functools.cache
    def outputs_under(preprocessing: Preprocessing) -> Outputs:
        nonlocal sampled
        sampled = True
        picture = bundled().picture
        return probe.run(fitted_pixels(picture, place(picture.size, probe.size, "stretch"), 0), preprocessing)

    anchor_offers = [] if hints.anchors else list(export.nearby_anchors)
    tried: dict[str, str] = {}
    for kind in (kind for kind in HEADS if hints.head in (None, kind.name)):
        usual = _conventions(hints.over(kind.conventions), hints, probe.port)[0]
        for path, anchors in [*anchor_offers, (None, hints.anchors)]:
            clues = Clues(
                shapes,
                probe.size,
                replace(hints, anchors=anchors),
                functools.partial(outputs_under, usual),
                pixel_coordinates=bool(export.hints.task)
                and export.pixel_coordinates
                and export.hints.fit != "stretch"  # RT-DETR
                and probe.port.layout == "NCHW",
                channels_last=probe.port.layout == "NHWC",
                names=[" ".join(output.get_names()).lower() for output in graph.outputs],
                tflite=export.normalised_by_custom,
                graph_class_count=lambda: _graph_class_count(graph, probe.size),
            )
            try:
                readings = kind.recognise(clues)
                if readings and hints.task not in (None, readings[0].task):
                    raise Mismatch(
                        f"its task would be {readings[0].task}, but {hints.origins['task']} says {hints.task}"
                    )
            except Mismatch as mismatch:
                tried.setdefault(kind.name, str(mismatch))
                continue
            if readings:
                seen = "shapes and the values on a bundled picture" if sampled else "shapes"
                origins = {fact: hints.origins.get(fact, seen) for fact in ("task", "head")}
                if anchors and hasattr(readings[0], "grids"):
                    origins["anchors"] = path.name if path else hints.origins.get("anchors", "metadata")
                return readings, origins
    raise _refusal(export, shapes, [f"{name}: {why}" for name, why in tried.items()], hints.head)


def _graph_class_count(graph: ov.Model, size: Size) -> int | None:
    """The width of the sigmoid over all grid cells, in a graph whose outputs hold only class ids."""
    widths, anchor_widths = [], set()
    for node in graph.get_ops():
        if node.get_type_name() != "Sigmoid":
            continue
        shape = shape_of(node.output(0))
        if len(shape) == 3:
            widths += [width for width, cells in (shape[1:], shape[:0:-1]) if strides_for(cells, size)]
        elif len(shape) == 5 and shape[4] > 5:  # v5 and v7: [1, anchors, rows, columns, 5 + classes]
            anchor_widths.add(shape[4] - 5)
    # A pose has a second sigmoid, over its keypoints' scores, and then the count is better left unknown.
    counts = set(widths) or anchor_widths
    return counts.pop() if len(counts) == 1 else None


def _refusal(export: Export, shapes: Sequence[Shape], tried: Sequence[str], head: str | None = None) -> InputError:
    outputs = ", ".join(shape_words(shape) for shape in shapes[:12])
    lines = [f"No {head + ' ' if head else 'known '}head reads the outputs of {export.path.name}: {outputs}."]
    lines += [f"  Tried {attempt}." for attempt in tried]
    if not tried:
        lines.append(f"  Those shapes fit none of: {head or ', '.join(kind.name for kind in HEADS)}.")
    return InputError(
        "\n".join(lines),
        "If it is a YOLO model, say more with --head, --task, --keypoints or --anchors, or export it again.",
    )
