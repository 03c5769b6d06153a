"""Darknet's weights, and its layers as OpenVINO operations. None holds a size, so the graph can be reshaped."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from openvino import opset1

from yoloscope.errors import InputError
from yoloscope.model.formats.building import constant, fold_batch_norm
from yoloscope.model.formats.darknet.cfg import Section
from yoloscope.model.formats.files import cut_off
from yoloscope.pictures import Floats
from yoloscope.system.documents import read_bytes

_LONG_HEADER_BYTES, _SHORT_HEADER_BYTES = 20, 16

_ACTIVATIONS: dict[str, Callable[[ov.Node], ov.Node]] = {
    "linear": lambda node: node,
    "leaky": lambda node: ops.prelu(node, constant([0.1])),
    "relu": ops.relu,
    "relu6": lambda node: ops.clamp(node, 0.0, 6.0),
    "logistic": ops.sigmoid,
    "mish": ops.mish,
    "swish": ops.swish,
    "silu": ops.swish,
    "tanh": ops.tanh,
    "elu": lambda node: ops.elu(node, 1.0),
}
# Each of these changes what a layer computes, so ignoring it would give wrong answers without a word.
_UNSUPPORTED_FLAGS = (
    "antialiasing", "binary", "xnor", "flipped", "cbn", "dontload", "dontloadscales", "coordconv",
    "sway", "rotate", "stretch", "stretch_sway", "maxpool_depth", "reverse", "flatten", "extra",
)  # fmt: skip


@dataclass
class Weights:
    values: Floats
    wanted: int = 0
    """How many the layers have asked for so far."""
    sound: bool = True
    """False once a layer has met a value that is not finite."""

    def take(self, count: int) -> Floats | None:
        """The next floats, or None if the file has run out. They are counted either way, for the error message."""
        self.wanted += count
        return self.values[self.wanted - count : self.wanted] if self.wanted <= len(self.values) else None


def read_weights(path: Path) -> Weights:
    """Read a short header, then every layer's floats. Nothing marks where a layer ends."""
    start = read_bytes(path, _LONG_HEADER_BYTES)
    if len(start) < _LONG_HEADER_BYTES:
        raise cut_off(path)
    major, minor = struct.unpack("<II", start[:8])
    if major >= 1000 or minor >= 1000:
        raise InputError(f"{path.name} does not begin as darknet weights do.", "Download or save it again.")
    # From version 0.2 the count of pictures seen has 64 bits.
    header_bytes = _LONG_HEADER_BYTES if major * 10 + minor >= 2 else _SHORT_HEADER_BYTES
    if path.stat().st_size % 4:
        raise cut_off(path)
    with path.open("rb") as file:
        return Weights(np.fromfile(file, "<f4", offset=header_bytes))


@dataclass
class GraphBuilder:
    """A graph in the making."""

    picture: ov.Node
    weights: Weights
    layers: list[ov.Node]

    @property
    def last(self) -> ov.Node:
        return self.layers[-1] if self.layers else self.picture

    def earlier(self, section: Section, key: str) -> list[ov.Node]:
        """The layers that an option names: from the start, or backwards from here if negative."""
        indices = section.integers(key)
        for index in indices:
            if not -len(self.layers) <= index < len(self.layers):
                raise section.error(f"refers to layer {index}, but only {len(self.layers)} come before it")
        return [self.layers[index] for index in indices]


def build_layer(section: Section, builder: GraphBuilder) -> ov.Node:
    if section.kind not in _LAYERS:
        raise section.unsupported("is a kind of layer")
    for key in _UNSUPPORTED_FLAGS:
        if section.flag(key):
            raise section.unsupported(f"uses `{key}`")
    return _LAYERS[section.kind](section, builder)


def shape_of(node: ov.Node) -> tuple[int, int, int]:
    """Channels, height and width."""
    _, channels, height, width = node.get_output_shape(0)
    return channels, height, width


def _activated(node: ov.Node, section: Section, default: str = "linear") -> ov.Node:
    name = section.options.get("activation", default)
    if name not in _ACTIVATIONS:
        raise section.unsupported(f"uses the activation `{name[:40]}`")
    return _ACTIVATIONS[name](node)


def _strides(section: Section) -> list[int]:
    stride = section.integer("stride", 1)
    return [section.integer("stride_y", stride), section.integer("stride_x", stride)]


def _convolutional(section: Section, builder: GraphBuilder) -> ov.Node:
    if "share_index" in section.options:
        raise section.unsupported("uses `share_index`")
    filters, size, groups = (section.integer(key, 1) for key in ("filters", "size", "groups"))
    channels = shape_of(builder.last)[0]
    if channels % groups or filters % groups:
        raise section.error(f"cannot share {channels} channels and {filters} filters among {groups} groups")
    dilation = section.integer("dilation", 1) if size > 1 else 1
    padding = dilation * (size // 2 if section.flag("pad") else section.integer("padding", 0, least=0))
    shape = [*([groups] if groups > 1 else []), filters // groups, channels // groups, size, size]
    per_filter = builder.weights.take(filters * (4 if section.flag("batch_normalize") else 1))
    stored = builder.weights.take(filters * (channels // groups) * size * size)
    if per_filter is None or stored is None:
        # The shapes must still be worked out, to tell how many weights the cfg needs.
        kernel_node, bias = ops.parameter(shape, ov.Type.f32), np.zeros(filters, np.float32)
    else:
        kernel, (bias, *norm) = stored.reshape(filters, -1, size, size), per_filter.reshape(-1, filters)
        if norm:
            kernel, bias = fold_batch_norm(kernel, norm[0], bias, norm[1], norm[2])
        builder.weights.sound &= bool(np.isfinite(kernel).all() and np.isfinite(bias).all())
        kernel_node = constant(kernel.reshape(shape))
    convolve = ops.group_convolution if groups > 1 else ops.convolution
    node = convolve(builder.last, kernel_node, _strides(section), [padding] * 2, [padding] * 2, [dilation] * 2)
    return _activated(ops.add(node, constant(bias.reshape(1, -1, 1, 1))), section, "logistic")


def _pool(section: Section, builder: GraphBuilder) -> ov.Node:
    """Darknet pads by size - 1 in all, with the odd cell at the bottom right."""
    size = section.integer("size", section.integer("stride", 1))
    padding = section.integer("padding", size - 1, least=0)
    before, after = [padding // 2] * 2, [padding - padding // 2] * 2
    if section.kind == "local_avgpool":
        return ops.avg_pool(builder.last, _strides(section), before, after, [size] * 2, exclude_pad=True)
    return opset1.max_pool(builder.last, _strides(section), before, after, [size] * 2)


def _avgpool(section: Section, builder: GraphBuilder) -> ov.Node:
    return ops.reduce_mean(builder.last, [2, 3], keep_dims=True)


def _route(section: Section, builder: GraphBuilder) -> ov.Node:
    parts = builder.earlier(section, "layers")
    _require_one_size(section, parts)
    groups, group = section.integer("groups", 1), section.integer("group_id", 0, least=0)
    if group >= groups or any(shape_of(part)[0] % groups for part in parts):
        raise section.error(f"cannot take group {group} of {groups} from its layers")
    if groups > 1:
        shares = [shape_of(part)[0] // groups for part in parts]
        parts = [_channels(part, group * share, (group + 1) * share) for part, share in zip(parts, shares, strict=True)]
    return parts[0] if len(parts) == 1 else ops.concat(parts, 1)


def _shortcut(section: Section, builder: GraphBuilder) -> ov.Node:
    """Where channel counts differ, darknet adds the channels that both have."""
    if section.options.get("weights_type", "none") != "none":
        raise section.unsupported("uses `weights_type`")
    if section.number("alpha", 1) != 1 or section.number("beta", 1) != 1:
        raise section.unsupported("uses `alpha` or `beta`")
    node, others = builder.last, builder.earlier(section, "from")
    _require_one_size(section, [node, *others])
    channels = shape_of(node)[0]
    for other in others:
        common = min(channels, shape_of(other)[0])
        added = ops.add(_channels(node, 0, common), _channels(other, 0, common))
        node = added if common == channels else ops.concat([added, _channels(node, common, channels)], 1)
    return _activated(node, section)


def _product(section: Section, builder: GraphBuilder) -> ov.Node:
    """[sam] weighs every value, and [scale_channels] every channel or, with scale_wh, every position."""
    weighed = builder.earlier(section, "from")[0]
    channels, height, width = shape_of(weighed)
    per_layer = (1, height, width) if section.flag("scale_wh") else (channels, 1, 1)
    if shape_of(builder.last) != ((channels, height, width) if section.kind == "sam" else per_layer):
        raise section.error(f"cannot weigh a layer of shape {shape_of(weighed)} by one of {shape_of(builder.last)}")
    return _activated(ops.multiply(weighed, builder.last), section)


def _upsample(section: Section, builder: GraphBuilder) -> ov.Node:
    factors = constant([section.integer("stride", 2)] * 2)
    node = ops.interpolate(
        builder.last,
        factors,
        "nearest",
        "scales",
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
        axes=[2, 3],
    )
    scale = section.number("scale", 1)
    return node if scale == 1 else ops.multiply(node, constant([np.clip(scale, -1e30, 1e30)]))


def _reorg(section: Section, builder: GraphBuilder) -> ov.Node:
    """YOLOv2's [reorg] shuffles values in an order of its own; only [reorg3d] is a true space-to-depth."""
    stride = section.integer("stride", 1)
    channels, height, width = shape_of(builder.last)
    if height % stride or width % stride or (section.kind == "reorg" and channels % stride**2):
        raise section.error(f"cannot fold a layer of shape {channels, height, width} by {stride}")
    if section.kind == "reorg":
        return ops.reorg_yolo(builder.last, [stride])
    return ops.space_to_depth(builder.last, "blocks_first", stride)


def _channels(node: ov.Node, start: int, stop: int) -> ov.Node:
    return node if stop - start == shape_of(node)[0] else ops.slice(node, [start], [stop], [1], [1])


def _require_one_size(section: Section, nodes: list[ov.Node]) -> None:
    sizes = list(dict.fromkeys(f"{width}x{height}" for _, height, width in map(shape_of, nodes)))
    if len(sizes) > 1:
        raise section.error(
            f"joins layers of different sizes, {' and '.join(sizes)}",
            "Check the layer numbers, and that width and height in [net] are multiples of 32.",
        )


_LAYERS: dict[str, Callable[[Section, GraphBuilder], ov.Node]] = {
    "convolutional": _convolutional,
    "maxpool": _pool,
    "local_avgpool": _pool,
    "avgpool": _avgpool,
    "route": _route,
    "shortcut": _shortcut,
    "sam": _product,
    "scale_channels": _product,
    "upsample": _upsample,
    "reorg": _reorg,
    "reorg3d": _reorg,
    "dropout": lambda section, builder: builder.last,
}
