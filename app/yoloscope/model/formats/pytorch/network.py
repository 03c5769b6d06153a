"""Builds the graph of a whole network: a list of layers, each of which names the earlier ones that it reads."""

from typing import Any

import openvino as ov
import openvino.opset13 as ops

from yoloscope.model.formats.building import finish
from yoloscope.model.formats.pytorch.modules import Module
from yoloscope.model.formats.pytorch.outputs import Ending


def build(network: Module, channels: int) -> tuple[ov.Model, Ending]:
    """The graph takes one RGB or grey picture in 0..1, whose sides are any multiples of the stride."""
    network.skip_attributes()  # Trainers hang all kinds of things on it.
    network.skip("criterion", "transforms")
    picture = ops.parameter([1, channels, -1, -1], ov.Type.f32)
    outputs: list[Any] = []

    def earlier(layer: Module, place: int) -> Any:
        if place == -1 and not outputs:
            return picture
        if not -len(outputs) <= place < len(outputs) or isinstance(outputs[place], Ending):
            raise layer.error(f"reads layer {place}, which does not come before it")
        return outputs[place]

    for layer in network["model"].items():
        inputs = [earlier(layer, place) for place in layer.integers("f")]
        outputs.append(layer(inputs[0] if isinstance(layer.raw("f"), int) else inputs))
    if not outputs or not isinstance(ending := outputs[-1], Ending):
        raise network.error("does not end in a layer that detects or classifies")
    named = [(f"output{place}", node) for place, node in enumerate(ending.outputs)]
    return finish("checkpoint", picture, named), ending
