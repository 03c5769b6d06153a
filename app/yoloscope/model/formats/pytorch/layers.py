"""The layers of `torch.nn` that have weights, pool, resize or hold others."""

from typing import Any

import openvino as ov
import openvino.opset13 as ops

from yoloscope.model.formats.building import constant
from yoloscope.model.formats.pytorch.features import channels_of, enlarged, integers
from yoloscope.model.formats.pytorch.kernels import BATCH_NORMS, CONV_2D, SIZES, Kernel, batch_norm, weights
from yoloscope.model.formats.pytorch.modules import SEQUENTIAL, Block, Feature, Module

IDENTITY = "torch.nn.modules.linear.Identity"
_MAX_ENLARGEMENT = 64


def identity(layer: Module, x: Feature) -> Feature:
    return x


def _dropout(layer: Module, x: Feature) -> Feature:
    layer.skip("p")
    return x


def _sequential(container: Module, x: Feature) -> Feature:
    waiting = container.items()[::-1]
    while waiting:
        layer = waiting.pop()
        if layer.kind == CONV_2D and waiting and waiting[-1].kind in BATCH_NORMS:
            x = Kernel.of(layer).normalised(waiting.pop())(x)
        else:
            x = layer(x)
    return x


def transposed_convolution(conv: Module, x: Feature) -> ov.Node:
    conv.skip(*SIZES, "padding_mode")
    weight, groups, padding = conv.tensor("weight"), conv.count("groups"), conv.integers("padding", 2)
    convolve = ops.convolution_backprop_data if groups == 1 else ops.group_convolution_backprop_data
    y = convolve(
        x,
        weights(weight if groups == 1 else weight.reshape(groups, -1, *weight.shape[1:])),
        conv.integers("stride", 2),
        pads_begin=padding,
        pads_end=padding,
        dilations=conv.integers("dilation", 2),
        output_padding=conv.integers("output_padding", 2),
    )
    return ops.add(y, weights(conv.tensor("bias").reshape(1, -1, 1, 1))) if "bias" in conv else y


def _linear(layer: Module, x: Feature) -> ov.Node:
    layer.skip("in_features", "out_features")
    y = ops.matmul(x, weights(layer.tensor("weight")), False, True)
    return ops.add(y, weights(layer.tensor("bias"))) if "bias" in layer else y


def max_pooled(
    x: Feature, size: list[int], stride: list[int], padding: list[int], rounding: str = "floor"
) -> ov.Output:
    return ops.max_pool(x, stride, [1, 1], padding, padding, size, rounding).output(0)


def _max_pool(pool: Module, x: Feature) -> ov.Output:
    if pool.integers("dilation", 2) != [1, 1] or pool.flag("return_indices"):
        raise pool.error("is dilated, or gives indices")
    size, stride, padding = (pool.integers(name, 2) for name in ("kernel_size", "stride", "padding"))
    return max_pooled(x, size, stride, padding, "ceil" if pool.flag("ceil_mode") else "floor")


def _average_pool(pool: Module, x: Feature) -> ov.Node:
    size, stride, padding = (pool.integers(name, 2) for name in ("kernel_size", "stride", "padding"))
    rounding = "ceil" if pool.flag("ceil_mode") else "floor"
    return ops.avg_pool(x, stride, padding, padding, size, not pool.flag("count_include_pad"), rounding)


def _global_average_pool(pool: Module, x: Feature) -> ov.Node:
    if pool.integers("output_size", 2) != [1, 1]:
        raise pool.error("pools to more than one cell")
    return ops.reduce_mean(x, integers([2, 3]), True)


def _upsample(layer: Module, x: Feature) -> ov.Node:
    layer.skip("name", "recompute_scale_factor")
    stated, mode = layer.raw("scale_factor"), layer.value("mode", str)
    factors: list[Any] = list(stated) if isinstance(stated, tuple) else [stated] * 2
    if not all(isinstance(factor, int | float) and factor in range(1, _MAX_ENLARGEMENT + 1) for factor in factors):
        raise layer.error("does not enlarge by a whole factor")
    corners = "align_corners" if layer.flag("align_corners", False) else "half_pixel"
    if mode in ("nearest", "nearest-exact"):
        return enlarged(x, factors)
    if mode not in ("bilinear", "bicubic"):
        raise layer.error(f"has the mode {mode[:40]!a}")
    how = "linear_onnx" if mode == "bilinear" else "cubic"
    return ops.interpolate(
        x, constant(factors), how, "scales", coordinate_transformation_mode=corners, axes=integers([2, 3])
    )


def _zero_pad(layer: Module, x: Feature) -> ov.Node:
    layer.skip("value")
    left, right, top, bottom = layer.integers("padding", 4)
    return ops.pad(x, integers([0, 0, top, left]), integers([0, 0, bottom, right]), "constant")


LAYERS: dict[str, Block] = {
    SEQUENTIAL: _sequential,
    CONV_2D: lambda conv, x: Kernel.of(conv)(x),
    **dict.fromkeys(BATCH_NORMS, lambda norm, x: batch_norm(norm, x, channels_of(x))),
    "torch.nn.modules.conv.ConvTranspose2d": transposed_convolution,
    IDENTITY: identity,
    "torch.nn.modules.linear.Linear": _linear,
    "torch.nn.modules.linear.NonDynamicallyQuantizableLinear": _linear,
    "torch.nn.modules.linear._LinearWithBias": _linear,
    "torch.nn.modules.dropout.Dropout": _dropout,
    "torch.nn.modules.dropout.Dropout2d": _dropout,
    "torch.nn.modules.pooling.MaxPool2d": _max_pool,
    "torch.nn.modules.pooling.AvgPool2d": _average_pool,
    "torch.nn.modules.pooling.AdaptiveAvgPool2d": _global_average_pool,
    "torch.nn.modules.upsampling.Upsample": _upsample,
    "torch.nn.modules.padding.ZeroPad2d": _zero_pad,
}
