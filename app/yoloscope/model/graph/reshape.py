"""Rewrites a static graph for another input size, or for batch 1.

Convolutions take any size. What holds a static export to its own are constants: Reshape targets, the sizes of
upsampling, and tables with an entry for each grid cell (anchor points, strides). Each table is fitted as
a·column + b·row + c on every level. The fit must give back the original, and the outputs must get the predicted
shapes; otherwise the rewrite is refused.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.typing import NDArray

from yoloscope.model.graph.input_spec import Port, shape_of, shape_words
from yoloscope.model.heads.arithmetic import STRIDE_SETS, cell_count, grid_shape
from yoloscope.model.heads.base import Shape
from yoloscope.pictures import Size

_STRIDES = (2, 4, 8, 16, 32, 64)
_ELEMENTWISE = ("Add", "Subtract", "Multiply", "Divide")


class RefitError(Exception):
    """The graph cannot be trusted at the new size. The text says why."""


def refitted(graph: ov.Model, port: Port, size: Size) -> ov.Model:
    """A copy of a static graph that takes one picture of `size`."""
    assert port.size
    graph = graph.clone()
    if -1 in shape_of(graph.input(0)):
        graph.reshape(port.shape_at(port.size, 1))
    change = _Change(port.size, size, port.batch)
    try:
        nodes = graph.get_ordered_ops()
        before = {node.get_instance_id(): [shape_of(output) for output in node.outputs()] for node in nodes}
        expected = [change.predictions(shape_of(output)) for output in graph.outputs]
        graph.get_parameters()[0].set_partial_shape(ov.PartialShape(port.shape_at(size, 1)))
        for node in nodes:
            if node.get_type_name() != "Constant":
                _rewrite(node, before, change)
                node.validate_and_infer_types()
        graph = graph.clone()  # drops the shape bounds that the nodes cached
    except RuntimeError as error:
        raise RefitError("its graph holds sizes that cannot be rewritten") from error
    for output, allowed in zip(graph.outputs, expected, strict=True):
        if shape_of(output) not in allowed:
            raise RefitError(f"an output became {shape_words(shape_of(output))}, not {shape_words(allowed[0])}")
    return graph


class _Change:
    """How lengths and tables that belong to the old size map to the new one."""

    def __init__(self, old: Size, new: Size, batch: int) -> None:
        self.old, self.new, self.batch = old, new, batch
        if old != new and any(side % 32 for side in old):
            raise RefitError("its own size is not a multiple of 32")
        self.grids = {grid_shape(old, s)[::-1]: grid_shape(new, s)[::-1] for s in _STRIDES}
        self.tables = {cell_count(old, strides): strides for strides in reversed(STRIDE_SETS)}
        self.counts: dict[int, int] = {}
        # A level's cells may be split into four areas (YOLO12), or hold three anchors each (YOLOv5).
        for factor, strides in itertools.product((0.25, 3, 1), [*((s,) for s in _STRIDES), *STRIDE_SETS]):
            lengths = cell_count(old, strides) * factor, cell_count(new, strides) * factor
            if not (lengths[0] % 1 or lengths[1] % 1):
                self.counts[int(lengths[0])] = int(lengths[1])

    def variants(self, shape: Shape) -> Iterator[Shape]:
        """The shape with one grid, or one count of cells, at the new size. Later axes are the likelier ones."""
        for axis in range(len(shape) - 2, 0, -1):
            if (shape[axis], shape[axis + 1]) in self.grids:
                yield (*shape[:axis], *self.grids[shape[axis], shape[axis + 1]], *shape[axis + 2 :])
        for axis in range(len(shape) - 1, -1, -1):
            if shape[axis] in self.counts:
                yield (*shape[:axis], self.counts[shape[axis]], *shape[axis + 1 :])

    def one_picture(self, shape: Shape) -> Shape:
        return (shape[0] // self.batch, *shape[1:]) if shape and shape[0] % self.batch == 0 else shape

    def reshape_target(self, old: Shape, was: Shape, now: Shape) -> Shape | None:
        """The new target of a Reshape from `was` to `old`, whose input has become `now`. None to leave it."""
        same_area = math.prod(self.old) == math.prod(self.new)
        if was == now and not (same_area and len(old) >= 4 and old[-2:] in self.grids):
            return None
        one = self.one_picture(old)
        for target in (*self.variants(one), one):
            if math.prod(target) == math.prod(now):
                return target
        raise RefitError(f"the new form of a Reshape to {shape_words(old)} is unknown")

    def predictions(self, shape: Shape) -> list[Shape]:
        """What an output may become. Only a list of final objects keeps its shape."""
        shape = self.one_picture(shape)
        fixed = len(shape) <= 3 and not any(length in self.tables or length / 3 in self.tables for length in shape)
        return [shape] if fixed else list(self.variants(shape)) or [shape]

    def table(self, values: NDArray[np.generic]) -> NDArray[np.generic] | None:
        """A constant with an entry for each cell, regenerated; None for any other constant."""
        for axis, length in enumerate(values.shape):
            strides = self.tables.get(length)
            if strides:
                levels = [grid_shape(self.old, stride)[::-1] for stride in strides]
                parts = np.split(np.moveaxis(values, axis, 0), np.cumsum([math.prod(level) for level in levels])[:-1])
                fresh = [self._level(part, level) for part, level in zip(parts, levels, strict=True)]
                return np.moveaxis(np.concatenate(fresh), 0, axis)
        for axis in range(values.ndim - 2, 0, -1):
            level = (values.shape[axis], values.shape[axis + 1])
            if level in self.grids and min(level) > 1:
                cells = np.moveaxis(values, (axis, axis + 1), (0, 1))
                fresh_cells = self._level(cells.reshape(-1, *cells.shape[2:]), level)
                return np.moveaxis(fresh_cells.reshape(*self.grids[level], *cells.shape[2:]), (0, 1), (axis, axis + 1))
        return None

    def _level(self, values: NDArray[np.generic], level: tuple[int, int]) -> NDArray[np.generic]:
        old, new = (
            np.column_stack([*np.indices(grid).reshape(2, -1), np.ones(math.prod(grid))])
            for grid in (level, self.grids[level])
        )
        flat = values.reshape(len(values), -1).astype(np.float64)
        plane = np.stack([flat[min(level[1], len(flat) - 1)] - flat[0], flat[min(1, len(flat) - 1)] - flat[0], flat[0]])
        if not np.array_equal(np.einsum("nk,kc->nc", old, plane), flat):
            raise RefitError("it holds a table for its grid that is not made of cell positions or strides")
        return np.einsum("nk,kc->nc", new, plane).reshape(len(new), *values.shape[1:]).astype(values.dtype)


def _rewrite(node: ov.Node, before: dict[int, list[Shape]], change: _Change) -> None:
    kind = node.get_type_name()
    if kind in _ELEMENTWISE and change.old != change.new:
        for index in (0, 1):
            values = _constant(node.input_value(index))
            table = change.table(values) if values is not None and values.ndim else None
            if table is not None:
                _set(node, index, table)
    if kind not in ("Reshape", "Interpolate"):
        return
    source, old = node.input_value(0), before[node.get_instance_id()][0]
    was, now = before[source.get_node().get_instance_id()][source.get_index()], shape_of(source)
    if -1 in (*old, *was, *now):
        return
    if kind == "Reshape":
        target = change.reshape_target(old, was, now)
        if target:
            _set(node, 1, np.array(target))
    elif node.get_attributes().get("shape_calculation_mode", "sizes") == "sizes":
        # The factor is kept, so a wrong Reshape further up shows as a mismatch further down.
        new, count = np.array(old) * now // was, shape_of(node.input_value(1))[0]
        axes = _constant(node.input_value(node.get_input_size() - 1)) if node.get_input_size() > 2 else None
        _set(node, 1, new[-count:] if axes is None or count == len(new) else new[axes])


def _constant(output: ov.Output) -> NDArray[np.generic] | None:
    """A constant's values, also behind the Convert that compressed weights have."""
    node = output.get_node()
    if node.get_type_name() == "Convert":
        node = node.input_value(0).get_node()
    return node.get_data() if node.get_type_name() == "Constant" else None


def _set(node: ov.Node, index: int, values: NDArray[np.generic]) -> None:
    constant = ops.constant(np.ascontiguousarray(values), node.get_input_element_type(index))
    node.input(index).replace_source_output(constant.output(0))
