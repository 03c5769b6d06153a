"""Cuts an anchor-free graph before its box decoding, so that only the cells that pass the threshold are decoded.

The cut is checked, not trusted: the part that is removed runs on made-up logits, and must give the objects that
`LevelsHead` makes of the same logits.
"""

from dataclasses import dataclass, replace

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from yoloscope.model.graph.input_spec import shape_of
from yoloscope.model.heads.anchor_free import AnchorFreeHead
from yoloscope.model.heads.base import Candidates, Head, Outputs
from yoloscope.model.heads.end_to_end import EndToEndHead
from yoloscope.model.heads.levels import Level, LevelsHead
from yoloscope.model.runtime.core import core
from yoloscope.pictures import Floats, Size


@dataclass(frozen=True)
class Cut:
    """What must be remembered to read a cut graph's outputs."""

    strides: list[int]
    bins: int
    plain_extras: bool
    top: int | None

    def head(self, whole: Head) -> LevelsHead:
        assert isinstance(whole, AnchorFreeHead | EndToEndHead) and whole.class_count
        extras, each = whole.extras, 3 if whole.extras.width else 2
        levels = tuple(Level(s, tuple(range(n * each, (n + 1) * each))) for n, s in enumerate(self.strides))
        if extras.prototypes:
            extras = replace(
                extras, prototypes=replace(extras.prototypes, index=each * len(levels), channels_last=True)
            )
        return LevelsHead(
            class_count=whole.class_count,
            task=whole.task,
            suppressed=whole.suppressed,
            levels=levels,
            bins=self.bins,
            extras=extras,
            plain_extras=self.plain_extras,
            top=self.top,
        )


def cut_head(graph: ov.Model, head: Head, size: Size) -> tuple[ov.Model, Cut] | None:
    """The shorter form of a static NCHW graph, or None where it has none that passes the check."""
    if not isinstance(head, AnchorFreeHead | EndToEndHead) or head.normalised or not head.class_count:
        return None
    if head.extras.prototypes and head.extras.prototypes.channels_last:
        return None
    levels = _branches(graph, head, size)
    if not levels:
        return None
    bins = shape_of(next(iter(levels.values()))[0])[1] // 4
    top = shape_of(graph.output(head.table.index))[-2] if head.suppressed else None
    try:
        cut = _first_that_agrees(graph, head, size, [Cut(list(levels), bins, plain, top) for plain in (False, True)])
    except RuntimeError:
        return None
    if cut is None:
        return None
    kept = [output for outputs in levels.values() for output in outputs]
    if head.extras.prototypes:
        kept.append(graph.get_results()[head.extras.prototypes.index].input_value(0))
    # Channels last is how the CPU's convolutions leave them, and puts a cell's values side by side.
    return ov.Model([ops.transpose(output, [0, 2, 3, 1]) for output in kept], graph.get_parameters()), cut


def _branches(graph: ov.Model, head: AnchorFreeHead | EndToEndHead, size: Size) -> dict[int, list[ov.Output]]:
    """By stride, the box, class and extra branches' last outputs; nothing if the graph is not built that way."""
    wanted = [head.class_count, head.extras.width][: 2 if head.extras.width else 1]
    levels = {}
    for stride, (boxes, *others) in _last_convolutions(graph.get_results()[head.table.index], size).items():
        if head.extras.angle:  # the boxes depend on the angle, so it is met before the classes
            others.reverse()
        if shape_of(boxes)[1] % 4 or [shape_of(output)[1] for output in others] != wanted:
            return {}
        levels[stride] = [boxes, *others]
    return levels


def _last_convolutions(result: ov.Node, size: Size) -> dict[int, list[ov.Output]]:
    """By stride, the convolutions nearest to an output, in the order in which the graph joins them."""
    found: dict[int, list[ov.Output]] = {}
    seen, waiting = set(), [result]
    while waiting:
        node = waiting.pop()
        kind = node.get_type_name()
        if node.get_instance_id() in seen or kind == "ShapeOf":
            continue
        seen.add(node.get_instance_id())
        if kind.startswith("NonMaxSuppression"):
            return {}
        biased = kind == "Add" and node.input_value(0).get_node().get_type_name() == "Convolution"
        shape = shape_of(node.output(0)) if biased or kind == "Convolution" else ()
        if len(shape) == 4 and shape[0] == 1:
            stride = size[0] // shape[3]
            if (shape[3] * stride, shape[2] * stride) == size:
                found.setdefault(stride, []).append(node.output(0))
                continue
        waiting += [source.get_node() for source in reversed(node.input_values())]
    return dict(sorted(found.items()))


def _first_that_agrees(
    graph: ov.Model, head: AnchorFreeHead | EndToEndHead, size: Size, options: list[Cut]
) -> Cut | None:
    graph = graph.clone()
    for node in graph.get_ops():  # a dynamic export's decoding asks for shapes from further up
        if node.get_type_name() != "ShapeOf":
            continue
        shape = shape_of(node.input_value(0))
        if -1 not in shape:
            node.output(0).replace(ops.constant(np.array(shape), node.get_output_element_type(0)).output(0))
    random = np.random.default_rng(0)
    parameters, logits = [], []
    for outputs in _branches(graph, head, size).values():
        for part, output in enumerate(outputs):
            low, high = ((0.5, 2.5), (-9.0, -7.0), (-0.5, 0.5))[part]  # box, class and extra values
            values = random.uniform(low, high, shape_of(output)).astype(np.float32)
            if part == 1:  # two neighbours of one class, so that any suppression inside the graph shows
                values[0, random.integers(values.shape[1]), -1, -2:] = random.uniform(-1, 1, 2)[: values.shape[3]]
            parameter = ops.parameter(values.shape, output.get_element_type())
            for consumer in output.get_target_inputs():
                consumer.replace_source_output(parameter.output(0))
            parameters.append(parameter)
            logits.append(values)
    tail = ov.Model([ops.convert(graph.get_results()[head.table.index].input_value(0), "f32")], parameters)
    table = core().compile_model(tail, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(logits)[0]

    prototypes = np.zeros((1, 1, 1, 1), np.float32)
    whole = head.decode(
        Outputs([table if i == head.table.index else prototypes for i in range(len(graph.outputs))]), size, 0.1
    )
    raw = Outputs([*(values.transpose(0, 2, 3, 1) for values in logits), prototypes])
    return next((cut for cut in options if _agree(whole, cut.head(head).decode(raw, size, 0.1))), None)


def _agree(first: Candidates, second: Candidates) -> bool:
    """Whether they hold the same objects, within what a quantised tail rounds away."""

    def rows(found: Candidates) -> Floats:
        parts: list[tuple[np.ndarray | None, float]] = [(found.class_ids, 0.1), (found.scores, 0.05), (found.xyxy, 3)]
        parts += [(found.keypoints, 2), (found.coefficients, 0.1), (found.angles, 0.05)]
        return np.hstack([values.reshape(len(values), -1) / slack for values, slack in parts if values is not None])

    if not len(first.scores) == len(second.scores) > 0:
        return False
    return bool(np.all(np.abs(rows(first)[:, None] - rows(second)).max(axis=2).min(axis=1) <= 1))
