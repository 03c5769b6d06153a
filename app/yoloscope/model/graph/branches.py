"""Splits off an output's last layers where they are local, so that a cell follows from the few features round it."""

import math
from dataclasses import dataclass

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from yoloscope.model.graph.input_spec import shape_of

_POINTWISE = (
    *("Add", "Subtract", "Multiply", "Divide", "Convert", "FakeQuantize", "Clamp"),
    *("Swish", "Sigmoid", "Relu", "PRelu", "HSwish", "Mish", "Gelu"),
)
_CHANNELS_LAST, _CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


@dataclass(frozen=True)
class Reach:
    """How a branch's output lies over its features."""

    scale: int
    """Output cells for each feature cell, along a side."""
    halo: int
    """How many output cells at the edge of a piece depend on features outside it."""


@dataclass(frozen=True)
class Branch:
    features: ov.Output
    """Where it starts in the whole graph."""
    layers: ov.Model
    """From those features, as `handed_over` gives them, to the output. It can be reshaped."""
    reach: Reach


def split_branch(graph: ov.Model, index: int, float_type: str) -> Branch | None:
    """The longest local run that only this channels-last output uses. The graph is not changed."""
    copy = graph.clone()
    nodes = copy.get_ordered_ops()
    varying = _varying(nodes)
    last = copy.get_results()[index].input_value(0).get_node()
    while last.get_type_name() == "Convert":
        last = last.input_value(0).get_node()
    inside, frontier = {last.get_instance_id()}, {last.input_value(0)}
    scale, halo, found = 1, 0, None
    for position in reversed(range(len(nodes))):
        node = nodes[position]
        if not node.get_output_size() or node.output(0) not in frontier:
            continue
        users = (user.get_node() for user in node.output(0).get_target_inputs())
        reach = _reach(node, varying)
        if reach is None or any(_id(user) in varying and _id(user) not in inside for user in users):
            break
        inside.add(_id(node))
        frontier = frontier - {node.output(0)} | {v for v in node.input_values() if _id(v.get_node()) in varying}
        scale, halo = scale * reach.scale, halo + reach.halo * scale
        if node.get_type_name() not in _POINTWISE and len(frontier) == 1:
            found = position, Reach(scale, halo)
    if found is None:
        return None
    first = nodes[found[0]]
    features = graph.get_ordered_ops()[found[0]].input_value(0)
    _, channels, rows, columns = shape_of(features)
    source = first.input_value(0).get_node()
    levels = _levels(source)
    parameter = ops.parameter([1, rows, columns, channels], ov.Type.u8 if levels else getattr(ov.Type, float_type))
    start = ops.transpose(ops.convert(parameter, features.get_element_type()), _CHANNELS_FIRST)
    if levels:  # from each level's number back to its value, in the form that opens the integer path
        start = ops.fake_quantize(start, *_numbers(source, levels), *source.input_values()[3:], levels)
    first.input(0).replace_source_output(start.output(0))
    return Branch(features, ov.Model([ops.convert(last, np.float32)], [parameter]), found[1])


def handed_over(features: ov.Output, float_type: str) -> ov.Output:
    """Channels last, and in the type that they were computed in: widening them to f32 would eat much of the gain."""
    source = features.get_node()
    levels = _levels(source)
    if levels:
        features = ops.fake_quantize(features, *source.input_values()[3:], *_numbers(source, levels), levels)
    return ops.transpose(ops.convert(features, "u8" if levels else float_type), _CHANNELS_LAST).output(0)


def _levels(node: ov.Node) -> int | None:
    """How many values a node rounds to, if a byte can number them."""
    levels = node.get_attributes()["levels"] if node.get_type_name() == "FakeQuantize" else None
    return levels if levels and levels <= 256 else None


def _numbers(quantiser: ov.Node, levels: int) -> list[ov.Node]:
    return [ops.constant(end, quantiser.get_output_element_type(0)) for end in (0, levels - 1)]


def _id(node: ov.Node) -> int:
    return node.get_instance_id()


def _varying(nodes: list[ov.Node]) -> set[int]:
    """The nodes that depend on the picture. A static graph's shapes do not."""
    found: set[int] = set()
    for node in nodes:
        kind = node.get_type_name()
        if kind == "Parameter" or (kind != "ShapeOf" and any(_id(v.get_node()) in found for v in node.input_values())):
            found.add(_id(node))
    return found


def _reach(node: ov.Node, varying: set[int]) -> Reach | None:
    """None for a node that is not local, or that treats cells differently by their place."""
    kind = node.get_type_name()
    fixed = [shape_of(value) for value in node.input_values() if _id(value.get_node()) not in varying]
    if kind in _POINTWISE:
        return Reach(1, 0) if all(math.prod(shape[-2:]) == 1 for shape in fixed) else None
    if kind not in ("Convolution", "GroupConvolution", "ConvolutionBackpropData") or len(fixed) != 1:
        return None
    (*_, height, width), attributes = fixed[0], node.get_attributes()
    before, after = shape_of(node.input_value(0))[2:], shape_of(node.output(0))[2:]
    if height != width or set(attributes["dilations"]) != {1}:
        return None
    if kind == "ConvolutionBackpropData":
        plain = set(attributes["strides"]) == {width} and after == tuple(side * width for side in before)
        return Reach(width, 0) if plain else None
    return Reach(1, width // 2) if before == after and set(attributes["strides"]) == {1} else None
