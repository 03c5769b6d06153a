"""From a .cfg and its .weights to a graph whose outputs are the raw grids.

The [yolo] and [region] layers stay outside the graph: their inputs become its outputs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from yoloscope.errors import InputError, counted
from yoloscope.model.export import Export
from yoloscope.model.formats.anchors import pairs_from
from yoloscope.model.formats.building import finish
from yoloscope.model.formats.darknet.cfg import Section, parse_cfg
from yoloscope.model.formats.darknet.layers import GraphBuilder, Weights, build_layer, read_weights, shape_of
from yoloscope.model.identify.hints import Anchors, Pair, stated_by
from yoloscope.model.runtime.core import reason
from yoloscope.system.documents import read_text

KINDS = ("yolo", "region")

MAX_LAYER_VALUES = 1 << 30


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
    needed = len(mask) * (5 + classes)
    if channels != needed:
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


def read_darknet(format_name: str, cfg: Path, weights_path: Path) -> Export:
    sections, weights = parse_cfg(read_text(cfg), cfg.name), read_weights(weights_path)
    builder, grids = _build(sections, weights)
    anchors = anchors_of(grids)
    if weights.wanted != len(weights.values):
        raise _size_mismatch(cfg, weights_path, weights, grids)
    if not weights.sound:
        raise InputError(
            f"{weights_path.name}, read as {cfg.name} lays it out, holds values that are not numbers.",
            "Its training diverged, or it belongs to another .cfg. Try an earlier checkpoint.",
        )
    _, height, width = shape_of(builder.picture)
    pooled = [round(width / side) for _, _, side in map(shape_of, builder.layers) if side > 1]
    letterboxed = sections[0].flag("letter_box")
    hints = stated_by(
        cfg.name,
        task="detect",
        head="region" if grids[0].section.kind == "region" else "grid",
        size=(width, height),
        stride=max(*pooled, *(grid.stride for grid in grids), 1),
        anchors=anchors,
        fit="letterbox" if letterboxed else "stretch",
        pad=128 if letterboxed else None,
        color="rgb",
        scale=(255.0,),
    )
    graph = finish("darknet", builder.picture, [(f"stride_{grid.stride}", grid.logits) for grid in grids])
    return Export(cfg, format_name, graph, (cfg, weights_path), hints, resizable=True, raw_logits=True)


def cfg_anchors(text: str, name: str) -> Anchors:
    """The anchors of a cfg alone, for a model that was converted from it."""
    return anchors_of(_build(parse_cfg(text, name), Weights(np.zeros(0, np.float32)))[1])


def _build(sections: list[Section], weights: Weights) -> tuple[GraphBuilder, list[DetectionLayer]]:
    net, *layers = sections
    channels, height, width = net.integer("channels", 3), net.integer("height"), net.integer("width")
    builder, grids = GraphBuilder(ops.parameter([1, channels, height, width], ov.Type.f32), weights, []), []
    for section in layers:
        if section.kind in KINDS:
            grids.append(read_grid(section, builder.last, width))
            builder.layers.append(builder.last)
            continue
        try:
            builder.layers.append(build_layer(section, builder))
        except (RuntimeError, ValueError, TypeError) as error:
            raise section.error(
                f"cannot be built on a layer of shape {shape_of(builder.last)}: {reason(error)}"
            ) from None
        if not 0 < math.prod(shape_of(builder.last)) <= MAX_LAYER_VALUES:
            raise section.error(f"has the shape {shape_of(builder.last)}: the limit is {MAX_LAYER_VALUES:,} values")
    if not grids:
        raise InputError(
            f"{net.file_name} has no [yolo] or [region] layer: it is cut off, or is not a detector.",
            "Use the .cfg that the weights were trained with.",
        )
    return builder, grids


def _size_mismatch(cfg: Path, path: Path, weights: Weights, grids: list[DetectionLayer]) -> InputError:
    """The usual cause is a cfg for another number of classes, which the difference gives away."""
    cause = f"{path.name} does not fit {cfg.name}: it holds {len(weights.values):,} weights, not {weights.wanted:,}."
    per_class = sum(len(grid.anchors) * _weights_per_filter(grid.logits) for grid in grids)
    more_classes, rest = divmod(len(weights.values) - weights.wanted, per_class or math.inf)
    classes = grids[0].classes + int(more_classes)
    if rest == 0 and classes > 0:
        return InputError(
            f"{cause}\nThat is right for {counted(classes, 'class', 'classes')}, and the cfg has {grids[0].classes}.",
            f"Set classes={classes} in each [{grids[0].section.kind}], "
            f"and filters={len(grids[0].anchors) * (5 + classes)} in the layer before it.",
        )
    cut = ", and check that the download was not cut off" if len(weights.values) < weights.wanted else ""
    return InputError(cause, f"Use the .cfg that the weights were trained with{cut}.")


def _weights_per_filter(logits: ov.Node) -> int:
    """Of the convolution that makes the logits, with its bias; 0 if something else makes them."""
    source = logits.input_value(0).get_node() if logits.get_type_name() == "Add" else logits
    return math.prod(list(source.get_input_shape(1))[1:]) + 1 if source.get_type_name() == "Convolution" else 0
