"""From a checkpoint to a graph of any input size, with its head stated."""

from pathlib import Path

import numpy as np

from yoloscope.errors import InputError
from yoloscope.model.export import Export
from yoloscope.model.formats.pytorch.archive import open_archive
from yoloscope.model.formats.pytorch.kernels import DivergedError
from yoloscope.model.formats.pytorch.known_blocks import BLOCKS
from yoloscope.model.formats.pytorch.modules import BlockError, Module, Tree, UnknownBlockError
from yoloscope.model.formats.pytorch.network import build
from yoloscope.model.formats.pytorch.refusals import export_with_own_code, network_in, unknown_blocks
from yoloscope.model.formats.pytorch.tensors import Tensors
from yoloscope.model.formats.pytorch.training import channel_count, training_hints


def read_checkpoint(format_name: str, path: Path) -> Export:
    with open_archive(path) as archive, np.errstate(all="ignore"):
        network = network_in(archive.content, path)
        if (channels := channel_count(network)) not in (1, 3):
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
