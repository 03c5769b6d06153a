"""Works out a model's spec: options and metadata suggest it, and runs on bundled pictures check and complete it."""

from dataclasses import replace

import openvino as ov

from yoloscope.errors import InputError
from yoloscope.model.export import Export
from yoloscope.model.formats.opening import read_anchors
from yoloscope.model.graph.input_spec import Port, shape_of, static_copy
from yoloscope.model.graph.preprocess import Preprocessing
from yoloscope.model.heads import HEADS
from yoloscope.model.heads.base import Head, Mismatch, Shape
from yoloscope.model.heads.feature_maps import stride_of
from yoloscope.model.identify.class_names import label_counts, name_classes
from yoloscope.model.identify.head_search import HeadSearch
from yoloscope.model.identify.hints import Hints, without
from yoloscope.model.identify.probe import Probe, known_conventions
from yoloscope.model.identify.trial import CONVINCING, Trial
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime.core import reason
from yoloscope.model.spec import ModelSpec
from yoloscope.pictures import Size

DEFAULT_SIZE = (640, 640)
_PIXEL_FACTS = ("color", "mean", "scale")
_TRIAL = "a trial on the bundled pictures"


def work_out(export: Export, options: ModelOptions) -> ModelSpec:
    port = Port.of(export)
    hints = _gather(export, port, options)
    size = port.size or hints.size or DEFAULT_SIZE
    graph = _static(export, port, size)
    shapes = [_one_picture(shape_of(output), port.batch) for output in graph.outputs]
    probe = Probe(export, port, size)

    search = HeadSearch(
        graph,
        shapes,
        probe,
        hints,
        options.overrides,
        usual_pixels=lambda kind: _conventions(kind, hints, port)[0],
        label_counts=label_counts(export, options.labels),
    )
    found = search.find()
    readings, origins, notes = found.readings, dict(found.origins), list(found.notes)
    custom = hints.over(readings[0].conventions)
    assert custom.fit and custom.pad is not None
    conventions = _conventions(type(readings[0]), hints, port)
    naming = name_classes(export, readings[0], options.labels)
    trial = Trial(probe, naming.labels, custom.fit, custom.pad)
    head, preprocessing, settled_by = readings[0], conventions[0], f"the custom of {readings[0].name} models"
    if len(readings) > 1 or len(conventions) > 1 or (head.uses_anchors and not export.raw_logits):
        try:
            choice = trial.choose(readings, conventions)
        except Mismatch as mismatch:
            raise search.refusal({head.name: mismatch}) from None
        head, preprocessing = readings[choice.reading], conventions[choice.convention]
        if choice.merit >= CONVINCING:
            settled_by = _TRIAL
        elif len(readings) > 1 and not head.has_custom:
            raise search.refusal({head.name: Mismatch("the order of its box values could not be told")})
        elif not hints.scale:
            notes.append(f"The file does not say how it takes pixels, so it gets the usual {preprocessing.words()}.")
    chosen = any(getattr(options.overrides, fact) for fact in _PIXEL_FACTS)
    checked = export.hints.scale and not (chosen or export.head or export.raw_logits)
    better = trial.overrule(head, preprocessing) if checked else None
    if better:
        notes.append(
            f"It finds nothing with the {preprocessing.words()} that {hints.origins['scale']} gives, "
            f"so it gets {better.words()}."
        )
        preprocessing, hints, settled_by = better, without(hints, *_PIXEL_FACTS), _TRIAL

    origins |= {fact: hints.origins.get(fact, settled_by) for fact in _PIXEL_FACTS}
    if hints.scale and not hints.mean:
        origins["mean"] = origins["scale"]
    origins |= {
        "labels": naming.origin,
        "fit": hints.origins.get("fit", f"the custom of {head.name} models"),
        "size": "the input's shape" if port.size else hints.origins.get("size", "the default"),
    }
    stride = max(hints.stride or 32, 0 if export.head or head.suppressed else stride_of(shapes, size))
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
    known = port.quantisation
    if known:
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


def _conventions(kind: type[Head], stated: Hints, port: Port) -> list[Preprocessing]:
    """The custom first, then every other known convention that agrees with what was stated."""
    custom = stated.over(kind.conventions)
    assert custom.color and custom.mean and custom.scale
    found = [Preprocessing(custom.color, custom.mean, custom.scale)]
    for known in known_conventions(port):
        mean = stated.mean or (custom.mean if stated.scale else known.mean)
        found.append(Preprocessing(stated.color or known.color, mean, stated.scale or known.scale))
    return list(dict.fromkeys(found))
