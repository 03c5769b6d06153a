"""From a checkpoint to a graph of any input size, with its head stated."""

from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from yoloscope.errors import InputError
from yoloscope.model.export import Export
from yoloscope.model.formats.building import finish
from yoloscope.model.formats.pytorch.archive import open_archive
from yoloscope.model.formats.pytorch.kernels import DivergedError
from yoloscope.model.formats.pytorch.known_blocks import BLOCKS
from yoloscope.model.formats.pytorch.modules import BlockError, Module, Tree, UnknownBlockError
from yoloscope.model.formats.pytorch.outputs import Ending
from yoloscope.model.formats.pytorch.refusals import export_with_own_code, network_in, unknown_blocks
from yoloscope.model.formats.pytorch.tensors import Tensors
from yoloscope.model.formats.pytorch.training import channel_count, training_hints


def read_checkpoint(format_name: str, path: Path) -> Export:
    with open_archive(path) as archive, np.errstate(all="ignore"):
        network = network_in(archive.content, path)
        channels = channel_count(network)
        if channels not in (1, 3):
            raise InputError(
                f"{path.name} takes pictures of {channels} channels.", "Use a model for colour or grey pictures."
            )
        tree = Tree(Tensors(archive.storage), BLOCKS)
        try:
            graph, ending = build(Module(tree, network), channels)
            tree.refuse_ignored()
        except UnknownBlockError as error:
            raise unknown_blocks(path, network, str(error)) from None
        except BlockError as error:
            cause = f"{path.name} cannot be built: {str(error).rstrip('.')}."
            raise InputError(cause, export_with_own_code(path, network)) from None
        except DivergedError:
            raise InputError(
                f"{path.name} holds weights that are not numbers.", "Its training diverged. Try an earlier checkpoint."
            ) from None
        notes: list[str] = []
        hints = training_hints(archive.content, network, ending, tree.tensors, notes)
    return Export(path, format_name, graph, (path,), hints, notes=tuple(notes), head=ending.head, resizable=True)


def build(network: Module, channels: int) -> tuple[ov.Model, Ending]:
    """Build the graph of a list of layers, each of which names the earlier ones that it reads.

    It takes one RGB or grey picture in 0..1, whose sides are any multiples of the stride.
    """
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
    ending = outputs[-1] if outputs else None
    if not isinstance(ending, Ending):
        raise network.error("does not end in a layer that detects or classifies")
    named = [(f"output{place}", node) for place, node in enumerate(ending.outputs)]
    return finish("checkpoint", picture, named), ending
