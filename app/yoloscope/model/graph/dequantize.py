"""Tells a quantised graph, and rewrites one so that it computes in floats."""

from contextlib import suppress

import openvino as ov
import openvino.opset13 as ops

_PACKED = ("i8", "u8", "i4", "u4")


def is_quantised(graph: ov.Model) -> bool:
    """Whether it has an integer path. Integer weights alone give none."""
    return any(node.get_type_name() == "FakeQuantize" for node in graph.get_ops())


def unpack_weights(graph: ov.Model) -> None:
    """Turn integer weights into float constants, in place. Activations are still rounded where the file says so.

    Turning off OpenVINO's integer path is not enough: it then unpacks some files' weights wrongly where there are two
    streams, and multiplies matrices in integers all the same. So no computation on constants is left to it.
    """
    nodes = graph.get_ordered_ops()
    if not any(_is_integer(node) for node in nodes):
        return
    for node in nodes:
        if node.get_type_name() in ("Constant", "Parameter", "Result") or node.get_output_size() != 1:
            continue
        sources = [source.get_node() for source in node.input_values()]
        if all(source.get_type_name() == "Constant" for source in sources):
            with suppress(RuntimeError):  # an operation that only a device can run
                values = ov.Tensor(node.get_output_element_type(0), node.get_output_shape(0))
                if node.evaluate([values], [source.get_tensor_view() for source in sources]):
                    node.output(0).replace(ops.constant(values).output(0))


def _is_integer(node: ov.Node) -> bool:
    kind = node.get_type_name()
    return kind == "FakeQuantize" or (kind == "Constant" and node.get_element_type().get_type_name() in _PACKED)
