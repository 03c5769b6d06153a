"""Pieces for graphs that are built from bare weights."""

from collections.abc import Sequence

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.typing import ArrayLike

from yoloscope.pictures import Floats


def constant(values: ArrayLike) -> ov.Node:
    return ops.constant(np.ascontiguousarray(values, np.float32))


def fold_batch_norm(
    kernel: Floats, scale: Floats, shift: Floats, mean: Floats, variance: Floats, *, epsilon: float = 1e-5
) -> tuple[Floats, Floats]:
    """The kernel and bias of one convolution that does the work of a convolution and a batch normalisation."""
    with np.errstate(all="ignore"):
        gain = scale / np.sqrt(variance + np.float32(epsilon))
        return kernel * gain.reshape(-1, 1, 1, 1), shift - mean * gain


def finish(name: str, picture: ov.Node, outputs: Sequence[tuple[str, ov.Node]]) -> ov.Model:
    """A model whose nodes have the same names in every process, without which the compiled cache never hits."""
    graph = ov.Model([ops.result(node) for _, node in outputs], [picture], name)
    for place, node in enumerate(graph.get_ordered_ops()):
        node.set_friendly_name(f"{node.get_type_name()}_{place}")
    graph.input(0).get_tensor().set_names({"images"})
    for port, (output_name, _) in zip(graph.outputs, outputs, strict=True):
        port.get_tensor().set_names({output_name})
    return graph
