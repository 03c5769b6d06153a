"""The last layers of the yolov5 repository and its face fork: one convolution on each level, and its decoding."""

from dataclasses import replace

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from yoloscope.model.formats.building import constant
from yoloscope.model.formats.pytorch.features import cell_corners, joined, reshaped, split, transposed
from yoloscope.model.formats.pytorch.kernels import weights
from yoloscope.model.formats.pytorch.modules import Feature, Module
from yoloscope.model.formats.pytorch.outputs import Ending, checked, strides_of
from yoloscope.model.heads.objectness import ObjectnessHead
from yoloscope.model.heads.table import Extras, OutputTable, Prototypes
from yoloscope.pictures import Floats

_FACE = Extras(keypoint_shape=(5, 2))
_SIZES_AND_CACHES = ("nl", "grid", "anchor_grid", "detect", "npr")
_SWITCHES = ("export", "export_cat", "dynamic", "onnx_dynamic")


def detect(layer: Module, levels: list[Feature]) -> Ending:
    """The face fork's layer has the same name. Only its ten further values tell it apart."""
    further = layer.count("no") - 5 - layer.count("nc")
    if further not in (0, _FACE.width):
        raise layer.error(f"is not the block of that name that yoloscope knows: it gives {further} further values")
    return _ending(layer, levels, _FACE if further else Extras())


def segment(layer: Module, levels: list[Feature]) -> Ending:
    count = layer.count("nm")
    ending = _ending(layer, levels, Extras(Prototypes(1, count, channels_last=False)))
    return replace(ending, outputs=[*ending.outputs, checked(layer, layer["proto"](levels[0]), count)])


def _ending(layer: Module, levels: list[Feature], extras: Extras) -> Ending:
    layer.skip(*_SIZES_AND_CACHES, *_SWITCHES, "no")
    class_count, per_cell, strides = layer.count("nc"), layer.count("na"), strides_of(layer, levels)
    width, anchors = 5 + class_count + extras.width, layer.tensor("anchors").reshape(len(levels), per_cell, 1, 2)
    rows = []
    for conv, level, stride, sizes in zip(layer["m"].items(), levels, strides, anchors, strict=True):
        logits = reshaped(checked(layer, conv(level), per_cell * width), [1, per_cell, width, -1])
        corners = ops.multiply(transposed(cell_corners(level), [0, 2, 1]), constant([stride]))
        decoded = _decoded(transposed(logits, [0, 1, 3, 2]), corners, stride, sizes * stride, extras)
        rows.append(reshaped(decoded, [1, -1, width]))
    head = ObjectnessHead(class_count=class_count, task=extras.task, table=OutputTable(0, width), extras=extras)
    return Ending([joined(rows)], head, int(max(strides)), extras.keypoint_shape)


def _decoded(logits: Feature, corners: Feature, stride: float, anchors: Floats, extras: Extras) -> ov.Node:
    """[1, anchors, cells, box + scores + extras]. The corners of the cells and the anchors are in pixels."""
    if extras.keypoint_shape:  # The landmarks lie between the objectness and the classes.
        first, landmarks, classes = split(logits, [5, extras.width, -1], 3)
        count = extras.keypoint_shape[0]
        reach = ops.multiply(landmarks, weights(np.tile(anchors, count)))
        logits, rest = joined([first, classes], 3), [ops.add(reach, joined([corners] * count, 2))]
    else:
        logits, *rest = split(logits, [-1, extras.width], 3) if extras.width else [logits]
    offsets, sizes, scores = split(ops.sigmoid(logits), [2, 2, -1], 3)
    centres = ops.add(ops.multiply(offsets, constant([2 * stride])), ops.subtract(corners, constant([stride / 2])))
    return joined([centres, ops.multiply(ops.multiply(sizes, sizes), weights(4 * anchors)), scores, *rest], 3)
