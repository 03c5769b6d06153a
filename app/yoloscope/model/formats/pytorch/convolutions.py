"""Blocks that are one convolution, or a few in a row, and those that change a map's size."""

import openvino as ov
import openvino.opset13 as ops

from yoloscope.model.formats.pytorch.features import halves, integers, joined
from yoloscope.model.formats.pytorch.kernels import CONV_2D, Kernel
from yoloscope.model.formats.pytorch.layers import identity, max_pooled
from yoloscope.model.formats.pytorch.modules import Block, Feature, Module

_TO_THE_END = 1 << 30


def in_turn(*children: str, skipping: tuple[str, ...] = ()) -> Block:
    """A block that only runs its children one after another."""

    def block(module: Module, x: Feature) -> Feature:
        module.skip(*skipping)
        for name in children:
            x = module[name](x)
        return x

    return block


def _with_norm(kernel: Kernel, block: Module) -> Kernel:
    """A fused block has no normalisation left."""
    return kernel.normalised(block["bn"]) if "bn" in block else kernel


def conv(block: Module, x: Feature) -> Feature:
    return block["act"](_with_norm(Kernel.of(block["conv"]), block)(x))


def _branch(block: Module) -> Kernel:
    """A convolution without an activation, which is added to another."""
    if block.kind == CONV_2D:
        return Kernel.of(block)
    if not (block.computes(conv) and block["act"].computes(identity)):
        raise block.error("stands where a convolution without an activation belongs")
    return _with_norm(Kernel.of(block["conv"]), block)


def conv_with_1x1(block: Module, x: Feature) -> Feature:
    kernel = Kernel.of(block["conv"])
    kernel = kernel.plus(Kernel.of(block["cv2"])) if "cv2" in block else kernel
    return block["act"](_with_norm(kernel, block)(x))


def rep_conv(block: Module, x: Feature) -> Feature:
    """RepVGG's 3x3, 1x1 and identity branches, as the one convolution that they add up to."""
    block.skip("g", "c1", "c2", "id_tensor")
    if "conv" in block:
        return block["act"](block["conv"](x))
    kernel = _branch(block["conv1"]).plus(_branch(block["conv2"]))
    return block["act"]((kernel.plus(kernel.identity().normalised(block["bn"])) if "bn" in block else kernel)(x))


def rep_depthwise(block: Module, x: Feature) -> Feature:
    block.skip("dim")
    kernel = _branch(block["conv"])
    return block["act"]((kernel.plus(_branch(block["conv1"])) if "conv1" in block else kernel)(x))


def conv_transpose(block: Module, x: Feature) -> Feature:
    y = block["conv_transpose"](x)
    return block["act"](block["bn"](y) if "bn" in block else y)


def ghost_conv(block: Module, x: Feature) -> ov.Node:
    y = block["cv1"](x)
    return joined([y, block["cv2"](y)])


def focus(block: Module, x: Feature) -> Feature:
    """The four pixels of each 2x2 square become channels, column by column."""
    corners = [(row, column) for column in (0, 1) for row in (0, 1)]
    stop, step, axes = integers([_TO_THE_END] * 2), integers([2, 2]), integers([2, 3])
    return block["conv"](joined([ops.slice(x, integers(corner), stop, step, axes) for corner in corners]))


def contract(block: Module, x: Feature) -> ov.Node:
    return ops.space_to_depth(x, "blocks_first", block.count("gain"))


def expand(block: Module, x: Feature) -> ov.Node:
    return ops.depth_to_space(x, "blocks_first", block.count("gain"))


def _smoothed(x: Feature) -> ov.Node:
    return ops.avg_pool(x, [1, 1], [0, 0], [0, 0], [2, 2], False)


def smoothed_conv(block: Module, x: Feature) -> Feature:
    return block["cv1"](_smoothed(x))


def smoothed_down(block: Module, x: Feature) -> ov.Node:
    block.skip("c")
    first, second = halves(_smoothed(x))
    return joined([block["cv1"](first), block["cv2"](max_pooled(second, [3, 3], [2, 2], [1, 1]))])


def stem(block: Module, x: Feature) -> Feature:
    """PeleeNet's."""
    y = block["stem_1"](x)
    return block["stem_3"](joined([block["stem_2b"](block["stem_2a"](y)), block["stem_2p"](y)]))
