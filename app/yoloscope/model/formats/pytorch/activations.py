"""The activations of `torch.nn`, and those that the yolov5 repository adds."""

import openvino as ov
import openvino.opset13 as ops

from yoloscope.model.formats.building import constant
from yoloscope.model.formats.pytorch.features import integers, per_channel
from yoloscope.model.formats.pytorch.modules import Block, Feature, Module

_SELU = 1.6732632423543772, 1.0507009873554805


def _leaky(x: Feature, slope: float) -> ov.Node:
    return ops.prelu(x, constant([slope]))


def _prelu(layer: Module, x: Feature) -> ov.Node:
    layer.skip("num_parameters", "init")
    return ops.prelu(x, per_channel(layer.tensor("weight")))


def _clamp(layer: Module, x: Feature) -> ov.Node:
    return ops.clamp(x, layer.value("min_val", float), layer.value("max_val", float))


def _gelu(layer: Module, x: Feature) -> ov.Node:
    return ops.gelu(x, "tanh" if layer.value("approximate", str, "none") == "tanh" else "erf")


def _celu(layer: Module, x: Feature) -> ov.Node:
    alpha = layer.value("alpha", float)
    return ops.multiply(ops.elu(ops.multiply(x, constant([1 / alpha])), 1.0), constant([alpha]))


def _softplus(layer: Module, x: Feature) -> ov.Node:
    layer.skip("threshold")  # Above it, PyTorch skips a term that is too small to matter.
    beta = layer.value("beta", float)
    return ops.multiply(ops.softplus(ops.multiply(x, constant([beta]))), constant([1 / beta]))


def _acon(layer: Module, x: Feature, beta: Feature) -> ov.Node:
    """A smooth maximum of two learnt slopes, where beta says how sharp."""
    first, second = layer.tensor("p1"), layer.tensor("p2")
    gap = ops.multiply(x, per_channel(first - second))
    return ops.add(ops.multiply(gap, ops.sigmoid(ops.multiply(gap, beta))), ops.multiply(x, per_channel(second)))


def _meta_acon(layer: Module, x: Feature) -> ov.Node:
    return _acon(layer, x, ops.sigmoid(layer["fc2"](layer["fc1"](ops.reduce_mean(x, integers([2, 3]), True)))))


ACTIVATIONS: dict[str, Block] = {
    "SiLU": lambda _, x: ops.swish(x),
    "ReLU": lambda _, x: ops.relu(x),
    "ReLU6": _clamp,
    "Hardtanh": _clamp,
    "LeakyReLU": lambda layer, x: _leaky(x, layer.value("negative_slope", float)),
    "RReLU": lambda layer, x: _leaky(x, (layer.value("lower", float) + layer.value("upper", float)) / 2),
    "PReLU": _prelu,
    "Hardswish": lambda _, x: ops.hswish(x),
    "Hardsigmoid": lambda _, x: ops.hsigmoid(x),
    "Mish": lambda _, x: ops.mish(x),
    "GELU": _gelu,
    "ELU": lambda layer, x: ops.elu(x, layer.value("alpha", float)),
    "CELU": _celu,
    "SELU": lambda _, x: ops.multiply(ops.elu(x, _SELU[0]), constant([_SELU[1]])),
    "Sigmoid": lambda _, x: ops.sigmoid(x),
    "LogSigmoid": lambda _, x: ops.negative(ops.softplus(ops.negative(x))),
    "Tanh": lambda _, x: ops.tanh(x),
    "Tanhshrink": lambda _, x: ops.subtract(x, ops.tanh(x)),
    "Softplus": _softplus,
    "Softsign": lambda _, x: ops.softsign(x),
}
YOLOV5_ACTIVATIONS: dict[str, Block] = {
    **{name: ACTIVATIONS[name] for name in ("SiLU", "Hardswish", "Mish")},
    "MemoryEfficientMish": ACTIVATIONS["Mish"],
    "FReLU": lambda layer, x: ops.maximum(x, layer["bn"](layer["conv"](x))),
    "AconC": lambda layer, x: _acon(layer, x, per_channel(layer.tensor("beta"))),
    "MetaAconC": _meta_acon,
}
