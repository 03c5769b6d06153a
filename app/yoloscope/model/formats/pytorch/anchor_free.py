"""Ultralytics' last layers: branches on each level for boxes, classes and extras, and their decoding."""

import math
from dataclasses import replace

import openvino as ov
import openvino.opset13 as ops

from yoloscope.model.formats.building import constant
from yoloscope.model.formats.pytorch.features import (
    cell_corners,
    channels_of,
    integers,
    joined,
    reshaped,
    split,
    transposed,
)
from yoloscope.model.formats.pytorch.kernels import Kernel
from yoloscope.model.formats.pytorch.layers import IDENTITY
from yoloscope.model.formats.pytorch.modules import Feature, Module
from yoloscope.model.formats.pytorch.outputs import Ending, checked, strides_of
from yoloscope.model.heads.anchor_free import AnchorFreeHead
from yoloscope.model.heads.end_to_end import EndToEndHead
from yoloscope.model.heads.table import Extras, OutputTable, Prototypes

_FINAL_OBJECTS = 300
_SIZES_AND_CACHES = ("nl", "no", "anchors", "strides", "shape", "detect")
_SWITCHES = ("dynamic", "export", "format", "legacy", "xyxy", "end2end", "_end2end", "max_det", "agnostic_nms")


class _HeadBranches:
    """YOLOv10 and 26 have two sets. As in Ultralytics, the one-to-one set runs only where fusing left no other."""

    def __init__(self, layer: Module, levels: list[Feature]) -> None:
        layer.skip(*_SIZES_AND_CACHES, *_SWITCHES)
        self._layer, self._levels = layer, levels
        self._end_to_end = "one2one_cv2" in layer and not _has_first_set(layer)
        self._class_count, self._strides = layer.count("nc"), strides_of(layer, levels)
        corners = [cell_corners(level) for level in levels]
        self.centres = ops.add(joined(corners, 2), constant([0.5]))
        """Of every cell, in cells: [1, 2, cells]."""
        zeros = (ops.multiply(cells, constant([0])) for cells in corners)
        self.scales = joined([ops.add(z, constant([s])) for z, s in zip(zeros, self._strides, strict=True)], 2)
        """From cells to pixels, in the same shape."""

    def run(self, channels: int, *names: str) -> ov.Node:
        """[1, channels, cells] from the branches of these names, one after another."""
        maps = self._levels
        for name in names:
            self._layer.skip(name, f"one2one_{name}")
            branches = self._layer[f"one2one_{name}" if self._end_to_end else name].items()
            maps = [branch(x) for branch, x in zip(branches, maps, strict=True)]
        return joined([reshaped(checked(self._layer, x, channels), [1, channels, -1]) for x in maps], 2)

    def ending(self, extras: Extras, columns: Feature | None = None) -> Ending:
        boxes = self._boxes(columns if extras.angle else None)
        scores = ops.sigmoid(self.run(self._class_count, "cv3"))
        rest = [] if columns is None else [columns]
        shared = {"class_count": self._class_count, "task": extras.task, "extras": extras}
        head: AnchorFreeHead | EndToEndHead
        if self._end_to_end:
            table = _best_rows(boxes, scores, rest)
            head = EndToEndHead(table=OutputTable(0, 6 + extras.width), suppressed=True, **shared)  # type: ignore[arg-type]
        else:
            table = joined([boxes, scores, *rest])
            head = AnchorFreeHead(table=OutputTable(0, channels_of(table), transposed=True), **shared)  # type: ignore[arg-type]
        return Ending([table], head, int(max(self._strides)), extras.keypoint_shape)

    def _boxes(self, angles: Feature | None) -> ov.Node:
        """Centres and sizes in pixels; corners where they are final and upright."""
        bins = self._layer.count("reg_max")
        before, after = split(self._layer["dfl"](self.run(4 * bins, "cv2")), [2, 2])
        if self._end_to_end and angles is None:
            pairs = ops.subtract(self.centres, before), ops.add(self.centres, after)
        else:
            shift = ops.multiply(ops.subtract(after, before), constant([0.5]))
            pairs = ops.add(shift if angles is None else _turned(shift, angles), self.centres), ops.add(before, after)
        return joined([ops.multiply(pair, self.scales) for pair in pairs])


def _has_first_set(layer: Module) -> bool:
    """Ultralytics 8.3 fuses YOLOv10 by putting identities in its place, and later versions remove it."""
    return "cv2" in layer and IDENTITY not in layer.kinds_in("cv2")


def expected_bin(block: Module, logits: Feature) -> ov.Node:
    """Each side's distance is the mean of a distribution over bins."""
    block.skip("c1")
    values = Kernel.of(block["conv"]).weight.reshape(1, 1, -1, 1)
    shares = ops.softmax(reshaped(logits, [1, 4, channels_of(logits) // 4, -1]), 2)
    return ops.reduce_sum(ops.multiply(shares, constant(values)), integers([2]))


def _turned(offsets: Feature, angles: Feature) -> ov.Node:
    quarter_turned = ops.multiply(ops.gather(offsets, integers([1, 0]), integers(1)), constant([[[-1], [1]]]))
    return ops.add(ops.multiply(offsets, ops.cos(angles)), ops.multiply(quarter_turned, ops.sin(angles)))


def _best_rows(boxes: Feature, scores: Feature, rest: list[Feature]) -> ov.Node:
    """[1, objects, box + score + class id + rest], where each class of each cell competes."""
    class_count = integers(channels_of(scores))
    flat = reshaped(transposed(scores, [0, 2, 1]), [-1])
    count = ops.minimum(ops.gather(ops.shape_of(flat), integers(0), integers(0)), integers(_FINAL_OBJECTS))
    best, places = ops.topk(flat, count, 0, "max", "value", "i64").outputs()
    cells, class_ids = ops.divide(places, class_count), ops.convert(ops.floor_mod(places, class_count), "f32")
    box, *others = (ops.gather(columns, cells, integers(2)) for columns in (boxes, *rest))
    return transposed(joined([box, reshaped(best, [1, 1, -1]), reshaped(class_ids, [1, 1, -1]), *others]), [0, 2, 1])


def detect(layer: Module, levels: list[Feature]) -> Ending:
    return _HeadBranches(layer, levels).ending(Extras())


def segment(layer: Module, levels: list[Feature], *, pyramid: bool = False) -> Ending:
    layer.skip("npr")
    branches, count = _HeadBranches(layer, levels), layer.count("nm")
    ending = branches.ending(Extras(Prototypes(1, count, channels_last=False)), branches.run(count, "cv4"))
    prototypes = checked(layer, layer["proto"](levels if pyramid else levels[0]), count)
    return replace(ending, outputs=[*ending.outputs, prototypes])


def oriented(layer: Module, levels: list[Feature], *, in_radians: bool = False) -> Ending:
    layer.skip("ne", "angle")
    branches = _HeadBranches(layer, levels)
    angles = branches.run(1, "cv4")
    if not in_radians:  # from -45° to 135°
        angles = ops.multiply(ops.subtract(ops.sigmoid(angles), constant([0.25])), constant([math.pi]))
    return branches.ending(Extras(angle=True), angles)


def pose(layer: Module, levels: list[Feature], *, plain_offsets: bool = False) -> Ending:
    """YOLO26's keypoints are plain offsets from the cell's centre, and have a last convolution of their own."""
    layer.skip("nk")
    count, depth = layer.integers("kpt_shape", 2)
    if count < 1 or depth not in (2, 3):
        raise layer.error("has keypoints of other than 2 or 3 values")
    branches = _HeadBranches(layer, levels)
    if plain_offsets:
        layer.skip("flow_model", "nk_sigma", "cv4_sigma", "one2one_cv4_sigma")
    raw = branches.run(count * depth, *(("cv4", "cv4_kpts") if plain_offsets else ("cv4",)))
    offsets, *visibility = split(reshaped(raw, [1, count, depth, -1]), [2, 1][: depth - 1], 2)
    if not plain_offsets:
        offsets = ops.subtract(ops.multiply(offsets, constant([2])), constant([0.5]))
    points = ops.multiply(ops.add(offsets, branches.centres), branches.scales)
    columns = reshaped(joined([points, *map(ops.sigmoid, visibility)], 2), [1, count * depth, -1])
    return branches.ending(Extras(keypoint_shape=(count, depth)), columns)
