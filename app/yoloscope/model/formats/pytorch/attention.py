"""Blocks that attend: to other cells, or to a map's channels."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from yoloscope.model.formats.building import constant
from yoloscope.model.formats.pytorch.features import (
    as_map,
    channels_of,
    halves,
    integers,
    joined,
    reshaped,
    split,
    transposed,
)
from yoloscope.model.formats.pytorch.kernels import weights
from yoloscope.model.formats.pytorch.modules import Feature, Module


def _attend(queries: Feature, keys: Feature, values: Feature, scale: float) -> ov.Node:
    """All are [areas, heads, depth, cells], and so is the result."""
    likeness = ops.matmul(ops.multiply(queries, constant([scale])), keys, True, False)
    return ops.matmul(values, ops.softmax(likeness, 3), False, True)


def _self_attention(block: Module, x: Feature, key_depth: int, scale: float, areas: int) -> Feature:
    """Cells attend to those of their own area, a band of rows. A convolution of the values adds their positions."""
    heads, depth = block.count("num_heads"), block.count("head_dim")
    projected = block["qkv"](x)
    if channels_of(projected) != heads * (2 * key_depth + depth):
        raise block.error("has heads that do not add up to its channels")
    if areas == 1:
        projected = reshaped(projected, [1, heads, 2 * key_depth + depth, -1])
    else:
        projected = transposed(reshaped(projected, [heads, 2 * key_depth + depth, areas, -1]), [2, 0, 1, 3])
    queries, keys, values = split(projected, [key_depth, key_depth, depth], 2)
    attended, plain = (
        as_map(part if areas == 1 else transposed(part, [1, 2, 0, 3]), heads * depth, x)
        for part in (_attend(queries, keys, values, scale), values)
    )
    return block["proj"](ops.add(attended, block["pe"](plain)))


def attention(block: Module, x: Feature) -> Feature:
    block.skip("format")
    return _self_attention(block, x, block.count("key_dim"), block.value("scale", float), 1)


def area_attention(block: Module, x: Feature) -> Feature:
    block.skip("all_head_dim")
    return _self_attention(block, x, block.count("head_dim"), block.count("head_dim") ** -0.5, block.count("area"))


def _residual(x: Feature, *units: Module) -> Feature:
    for unit in units:
        x = ops.add(x, unit(x))
    return x


def psa_block(block: Module, x: Feature) -> Feature:
    return _residual(x, block["attn"], block["ffn"]) if block.flag("add") else block["ffn"](block["attn"](x))


def area_block(block: Module, x: Feature) -> Feature:
    return _residual(x, block["attn"], block["mlp"])


def psa(block: Module, x: Feature) -> Feature:
    block.skip("c")
    first, second = halves(block["cv1"](x))
    return block["cv2"](joined([first, _residual(second, block["attn"], block["ffn"])]))


def c2psa(block: Module, x: Feature) -> Feature:
    block.skip("c")
    first, second = halves(block["cv1"](x))
    return block["cv2"](joined([first, block["m"](second)]))


def channel_attention(block: Module, x: Feature) -> ov.Node:
    return ops.multiply(x, block["act"](block["fc"](block["pool"](x))))


def spatial_attention(block: Module, x: Feature) -> ov.Node:
    summary = joined([reduce(x, integers([1]), True) for reduce in (ops.reduce_mean, ops.reduce_max)])
    return ops.multiply(x, block["act"](block["cv1"](summary)))


def transformer_block(block: Module, x: Feature) -> ov.Node:
    """Its layers work on [1, cells, channels]."""
    block.skip("c2")
    x = block["conv"](x) if "conv" in block else x
    channels = channels_of(x)
    cells = transposed(reshaped(x, [1, channels, -1]), [0, 2, 1])
    return as_map(transposed(block["tr"](_residual(cells, block["linear"])), [0, 2, 1]), channels, x)


def transformer_layer(block: Module, cells: Feature) -> ov.Node:
    cells = ops.add(cells, block["ma"]([block[name](cells) for name in "qkv"]))
    return ops.add(cells, block["fc2"](block["fc1"](cells)))


def multihead_attention(layer: Module, inputs: list[Feature]) -> Feature:
    layer.skip("embed_dim", "kdim", "vdim", "_qkv_same_embed_dim", "dropout")
    if layer.flag("batch_first", False) or layer.flag("add_zero_attn"):
        raise layer.error("has options that no YOLO sets")
    heads, depth = layer.count("num_heads"), layer.count("head_dim")
    matrices, biases = (np.split(layer.tensor(f"in_proj_{name}"), 3) for name in ("weight", "bias"))
    projected = (
        ops.add(ops.matmul(weights(matrix), cells, False, True), weights(bias[:, None]))
        for cells, matrix, bias in zip(inputs, matrices, biases, strict=True)
    )
    queries, keys, values = (reshaped(part, [1, heads, depth, -1]) for part in projected)
    attended = reshaped(_attend(queries, keys, values, depth**-0.5), [1, heads * depth, -1])
    return layer["out_proj"](transposed(attended, [0, 2, 1]))
