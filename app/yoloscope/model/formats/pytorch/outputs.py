"""What a network's last layer gives: the graph's outputs, and the head that reads them."""

from dataclasses import dataclass

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from yoloscope.model.formats.pytorch.features import channels_of, enlarged, joined, reshaped
from yoloscope.model.formats.pytorch.modules import Feature, Module
from yoloscope.model.heads.base import Head
from yoloscope.model.heads.classifier import ClassifierHead

MAX_STRIDE = 128


@dataclass(frozen=True)
class Ending:
    """The outputs are laid out as the framework's exports have them, so that they are used in the same ways."""

    outputs: list[Feature]
    head: Head
    stride: int = 1
    keypoint_shape: tuple[int, int] | None = None


def strides_of(layer: Module, levels: list[Feature]) -> list[float]:
    strides = layer.tensor("stride")
    if strides.shape != (len(levels),) or not np.isin(strides, 2 ** np.arange(MAX_STRIDE.bit_length())).all():
        raise layer.error("does not have a usable stride for each of its inputs")
    return strides.tolist()


def checked(layer: Module, x: Feature, channels: int) -> Feature:
    if channels_of(x) != channels:
        raise layer.error(f"has a branch with {channels_of(x)} channels where {channels} belong")
    return x


def classify(layer: Module, inputs: Feature | list[Feature]) -> Ending:
    pooled = layer["pool"](layer["conv"](joined(inputs) if isinstance(inputs, list) else inputs))
    logits = layer["linear"](layer["drop"](reshaped(pooled, [1, channels_of(pooled)])))
    head = ClassifierHead(class_count=channels_of(logits), task="classify", suppressed=True, logits=False)
    return Ending([ops.softmax(logits, 1)], head)


def prototypes(block: Module, x: Feature) -> ov.Node:
    return block["cv3"](block["cv2"](block["upsample"](block["cv1"](x))))


def pyramid_prototypes(block: Module, levels: list[Feature]) -> ov.Node:
    """YOLO26 adds every level to the finest first."""
    block.skip("semseg")
    total, *coarser = levels
    for place, (refine, level) in enumerate(zip(block["feat_refine"].items(), coarser, strict=True), start=1):
        total = ops.add(total, enlarged(refine(level), [2**place] * 2))
    return prototypes(block, block["feat_fuse"](total))
