"""Small operations on [1, channels, height, width] maps whose height and width are not known yet."""

from collections.abc import Sequence

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from yoloscope.model.formats.building import constant
from yoloscope.model.formats.pytorch.modules import Feature


def channels_of(x: Feature) -> int:
    output = x.output(0) if isinstance(x, ov.Node) else x
    return output.get_partial_shape()[1].get_length()


def integers(values: Sequence[int] | int) -> ov.Node:
    return ops.constant(np.array(values, np.int64))


def per_channel(values: np.ndarray) -> ov.Node:
    return constant(values.reshape(1, -1, 1, 1))


def joined(parts: Sequence[Feature], axis: int = 1) -> ov.Node:
    return ops.concat(list(parts), axis)


def split(x: Feature, lengths: Sequence[int], axis: int = 1) -> list[ov.Output]:
    return ops.variadic_split(x, integers(axis), integers(lengths)).outputs()


def halves(x: Feature) -> list[ov.Output]:
    return split(x, [(channels_of(x) + 1) // 2, -1])


def reshaped(x: Feature, shape: Sequence[int]) -> ov.Node:
    return ops.reshape(x, integers(shape), False)


def transposed(x: Feature, order: Sequence[int]) -> ov.Node:
    return ops.transpose(x, integers(order))


def sides_of(x: Feature) -> ov.Node:
    return ops.gather(ops.shape_of(x), integers([2, 3]), integers(0))


def as_map(values: Feature, channels: int, like: Feature) -> ov.Node:
    """Values in the order [channels, cells], with the height and width of another map."""
    return ops.reshape(values, joined([integers([1, channels]), sides_of(like)], 0), False)


def enlarged(x: Feature, factors: Sequence[float]) -> ov.Node:
    return _nearest(x, constant(factors), "scales")


def resized_like(x: Feature, like: Feature) -> ov.Node:
    return _nearest(x, sides_of(like), "sizes")


def _nearest(x: Feature, target: ov.Node, given_as: str) -> ov.Node:
    how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return ops.interpolate(x, target, "nearest", given_as, axes=integers([2, 3]), **how)


def cell_corners(x: Feature) -> ov.Node:
    """The column and row of every cell, as [1, 2, cells]. It becomes a constant once the input has a size."""
    one, zero = integers(1), integers(0)
    columns, rows = (ops.range(zero, ops.gather(ops.shape_of(x), integers(axis), zero), one, "f32") for axis in (3, 2))
    across = ops.multiply(reshaped(columns, [1, 1, 1, -1]), per_channel(np.array([1, 0])))
    down = ops.multiply(reshaped(rows, [1, 1, -1, 1]), per_channel(np.array([0, 1])))
    return reshaped(ops.add(across, down), [1, 2, -1])
