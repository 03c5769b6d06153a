"""The [yolo] and [region] layers, which stay outside the graph: their inputs become its outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import openvino as ov

from yoloscope.model.formats.anchors import pairs_from
from yoloscope.model.formats.darknet.cfg import Section
from yoloscope.model.formats.darknet.layers import shape_of
from yoloscope.model.identify.hints import Anchors, Pair

KINDS = ("yolo", "region")


@dataclass(frozen=True)
class DetectionLayer:
    section: Section
    logits: ov.Node
    stride: int
    anchors: tuple[Pair, ...]
    classes: int


def read_grid(section: Section, node: ov.Node, picture_width: int) -> DetectionLayer:
    if "tree" in section.options:
        raise section.unsupported("uses YOLO9000's `tree`")
    if section.integer("coords", 4) != 4:
        raise section.unsupported("has more or fewer than 4 `coords`")
    listed = pairs_from(section.numbers("anchors"), section.file_name)
    mask = section.integers("mask") if "mask" in section.options else range(section.integer("num", len(listed)))
    if not all(0 <= index < len(listed) for index in mask):
        raise section.error(f"uses anchors beyond the {len(listed)} that it lists")
    classes, (channels, _, width) = section.integer("classes", 20), shape_of(node)
    if channels != (needed := len(mask) * (5 + classes)):
        raise section.error(
            f"needs {needed} channels = {len(mask)} anchors × (5 + {classes} classes), but gets {channels}",
            "Make `classes` here agree with `filters` in the layer before it.",
        )
    if section.flag("new_coords") and node.get_type_name() == "Sigmoid":
        node = node.input_value(0).get_node()
    return DetectionLayer(
        section, node, max(1, round(picture_width / width)), tuple(listed[index] for index in mask), classes
    )


def anchors_of(grids: Sequence[DetectionLayer]) -> Anchors:
    first = grids[0]
    for place, grid in enumerate(grids[1:], start=1):
        if "region" in (first.section.kind, grid.section.kind):
            raise grid.section.unsupported("is a second output beside a [region]")
        if grid.classes != first.classes or grid.section.flag("new_coords") != first.section.flag("new_coords"):
            raise grid.section.error(f"differs in `classes` or `new_coords` from the one on line {first.section.line}")
        if grid.stride in (earlier.stride for earlier in grids[:place]):
            raise grid.section.unsupported(f"is a second grid of stride {grid.stride}")
    if first.section.kind == "region":
        return Anchors(first.anchors, "cell")
    finest_first = sorted(grids, key=lambda grid: grid.stride)
    return Anchors(
        sizes=tuple(anchor for grid in finest_first for anchor in grid.anchors),
        unit="pixel",
        by_stride={grid.stride: grid.anchors for grid in finest_first},
        xy_scales={grid.stride: grid.section.number("scale_x_y", 1.0) for grid in finest_first},
        squared=first.section.flag("new_coords"),
    )
