"""A convolution's weights, into which batch normalisation and parallel convolutions are folded."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from yoloscope.model.formats.building import constant, fold_batch_norm
from yoloscope.model.formats.pytorch.features import integers, per_channel
from yoloscope.model.formats.pytorch.modules import Feature, Module
from yoloscope.pictures import Floats

CONV_2D = "torch.nn.modules.conv.Conv2d"
BATCH_NORMS = ("torch.nn.modules.batchnorm.BatchNorm2d", "torch.nn.modules.batchnorm.SyncBatchNorm")
SIZES = ("in_channels", "out_channels", "kernel_size", "transposed", "_reversed_padding_repeated_twice")
"""Attributes of a convolution that only repeat what its weights and padding say."""

_PAD_MODES = {"zeros": None, "reflect": "reflect", "replicate": "edge"}


class DivergedError(Exception):
    """Some weights are not numbers."""


def weights(values: Floats) -> ov.Node:
    if not np.isfinite(values).all():
        raise DivergedError
    return constant(values)


@dataclass(frozen=True, eq=False)
class Kernel:
    weight: Floats
    """[filters, channels of a group, height, width]"""
    bias: Floats
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    groups: int
    pad_mode: str | None = None

    @classmethod
    def of(cls, conv: Module) -> Self:
        conv.expect(CONV_2D).skip(*SIZES, "output_padding", "_padding_repeated_twice")
        weight, dilation = conv.tensor("weight"), conv.integers("dilation", 2)
        bias = conv.tensor("bias") if "bias" in conv else np.zeros(len(weight), np.float32)
        reach = [(side - 1) * step for side, step in zip(weight.shape[2:], dilation, strict=True)]
        if conv.raw("padding") == "same" and not any(length % 2 for length in reach):
            padding = [length // 2 for length in reach]
        else:
            padding = [0, 0] if conv.raw("padding") == "valid" else conv.integers("padding", 2)
        mode, stride = conv.value("padding_mode", str, "zeros"), conv.integers("stride", 2)
        if mode not in _PAD_MODES or min(*stride, *dilation) < 1 or min(padding) < 0 or bias.shape != weight.shape[:1]:
            raise conv.error("has a padding, stride or bias that cannot be built")
        return cls(weight, bias, stride, padding, dilation, conv.count("groups"), _PAD_MODES[mode])

    def normalised(self, norm: Module) -> Self:
        weight, bias = folded(self.weight, self.bias, norm)
        return replace(self, weight=weight, bias=bias)

    def identity(self) -> Self:
        """A 1x1 kernel that passes its input on, to stand beside this one."""
        filters, channels = self.weight.shape[:2]
        weight = np.tile(np.eye(channels, dtype=np.float32), (filters // channels, 1))[..., None, None]
        return replace(self, weight=weight, bias=np.zeros_like(self.bias), padding=[0, 0])

    def plus(self, smaller: "Kernel") -> Self:
        """One kernel for the sum of two that look at the same cells."""
        margins = np.subtract(self.weight.shape[2:], smaller.weight.shape[2:]) // 2
        is_centred = np.array_equal(np.subtract(self.padding, smaller.padding), margins * self.dilation)
        is_alike = smaller.weight.shape[2:] == (1, 1) or self.dilation == smaller.dilation
        if not (is_centred and is_alike and (self.stride, self.groups) == (smaller.stride, smaller.groups)):
            raise ValueError("its parallel convolutions do not line up")
        widened = np.pad(smaller.weight, [(0, 0), (0, 0), *((margin, margin) for margin in margins)])
        return replace(self, weight=self.weight + widened, bias=self.bias + smaller.bias)

    def __call__(self, x: Feature) -> ov.Node:
        padding = self.padding
        if self.pad_mode:
            x, padding = ops.pad(x, integers([0, 0, *padding]), integers([0, 0, *padding]), self.pad_mode), [0, 0]
        if self.groups == 1:
            y = ops.convolution(x, weights(self.weight), self.stride, padding, padding, self.dilation)
        else:
            grouped = weights(self.weight.reshape(self.groups, -1, *self.weight.shape[1:]))
            y = ops.group_convolution(x, grouped, self.stride, padding, padding, self.dilation)
        return ops.add(y, weights(self.bias.reshape(1, -1, 1, 1)))


def folded(weight: Floats, bias: Floats, norm: Module) -> tuple[Floats, Floats]:
    """The weight and bias of filters that are followed by a batch normalisation."""
    norm.expect(*BATCH_NORMS).skip("num_features", "momentum", "affine", "track_running_stats", "num_batches_tracked")
    norm.skip("process_group", "ddp_gpu_size")
    mean, variance = norm.tensor("running_mean"), norm.tensor("running_var")
    scale = norm.tensor("weight") if "weight" in norm else np.ones_like(mean)
    shift = norm.tensor("bias") if "bias" in norm else np.zeros_like(mean)
    if {values.shape for values in (mean, variance, scale, shift)} != {bias.shape}:
        raise norm.error("does not have one value for each channel")
    return fold_batch_norm(weight, scale, shift, mean - bias, variance, epsilon=norm.value("eps", float))


def batch_norm(norm: Module, x: Feature, channels: int) -> ov.Node:
    """One that follows no convolution."""
    gain, shift = folded(np.ones((channels, 1, 1, 1), np.float32), np.zeros(channels, np.float32), norm)
    return ops.add(ops.multiply(x, weights(gain.reshape(1, -1, 1, 1))), per_channel(shift))
