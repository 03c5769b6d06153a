"""A graph's picture input, and the graph with that input fixed to one size."""

from dataclasses import dataclass
from typing import Literal

import openvino as ov

from yoloscope.errors import InputError
from yoloscope.model.export import Export, Quantisation
from yoloscope.model.heads.base import Shape
from yoloscope.pictures import Size

_TYPES = ("f32", "f16", "bf16", "f64", "u8", "i8", "i16")


def shape_of(output: ov.Output) -> Shape:
    """An output's shape, with -1 for each length that is not fixed."""
    shape = output.get_partial_shape()
    return tuple(length.get_length() if length.is_static else -1 for length in shape) if shape.rank.is_static else ()


def shape_words(shape: Shape) -> str:
    return "[" + ", ".join("?" if length < 0 else str(length) for length in shape) + "]"


@dataclass(frozen=True)
class Port:
    """The input as the file has it, but with the size that the graph scales every picture to, if it does."""

    shape: Shape
    layout: Literal["NCHW", "NHWC"]
    element_type: str
    quantisation: Quantisation | None = None

    @classmethod
    def of(cls, export: Export) -> "Port":
        inputs = export.graph.inputs
        shape, element_type = shape_of(inputs[0]) if inputs else (), inputs[0].get_element_type() if inputs else None
        if len(inputs) == 1 and len(shape) == 4 and element_type and element_type.get_type_name() in _TYPES:
            name = element_type.get_type_name()
            if shape[1:] == (-1, -1, -1):
                shape = shape[0], 3, -1, -1
            inner = _resized_to(export.graph) if -1 in shape[1:] else None
            if inner:
                shape = (*shape[:2], *inner) if shape[1] in (1, 3) else (shape[0], *inner, shape[3])
            if shape[1] in (1, 3):
                return cls(shape, "NCHW", name, export.input_quantisation)
            if shape[3] in (1, 3):
                return cls(shape, "NHWC", name, export.input_quantisation)
        taken = ", ".join(f"{port.get_element_type().get_type_name()} {shape_words(shape_of(port))}" for port in inputs)
        raise InputError(
            f"{export.path.name} does not take one picture of 1 or 3 channels. Its inputs: {taken or 'none'}.",
            "Export it with the picture as its only input, such as [1, 3, 640, 640].",
        )

    @property
    def channels(self) -> int:
        return self.shape[self.layout.index("C")]

    @property
    def batch(self) -> int:
        """How many pictures the graph insists on."""
        return max(self.shape[0], 1)

    @property
    def size(self) -> Size | None:
        """None where it is dynamic."""
        width, height = self.shape[self.layout.index("W")], self.shape[self.layout.index("H")]
        return (width, height) if min(width, height) > 0 else None

    def shape_at(self, size: Size, batch: int) -> list[int]:
        lengths = {"N": batch, "C": self.channels, "W": size[0], "H": size[1]}
        return [lengths[axis] for axis in self.layout]


def _resized_to(graph: ov.Model) -> Shape | None:
    """The height and width of a resize ahead of the first convolution. The outputs are in those pixels."""
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "Interpolate":
            sides = tuple(length for length in shape_of(node.output(0))[1:] if length > 3)
            return sides if len(sides) == 2 else None
        if "Convolution" in node.get_type_name():
            break
    return None


def static_copy(graph: ov.Model, port: Port, size: Size) -> ov.Model:
    """A copy of the graph with every dynamic length of its input fixed. NPUs need that, and it is faster."""
    copy = graph.clone()
    if -1 in shape_of(copy.input(0)):
        copy.reshape(port.shape_at(size, port.batch))
    return copy
