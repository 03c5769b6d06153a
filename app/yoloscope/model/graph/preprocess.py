"""Fuses a model's pixel conventions into its graph, so that it takes raw u8 NHWC BGR frames and gives f32."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from openvino.preprocess import ColorFormat, PrePostProcessor
from openvino.utils.decorators import custom_preprocess_function

from yoloscope.model.export import Quantisation
from yoloscope.model.graph.input_spec import Port, shape_of
from yoloscope.model.identify.hints import Color


@dataclass(frozen=True)
class Preprocessing:
    """What a network expects of a pixel: (value - mean) / scale, in this colour order."""

    color: Color
    mean: tuple[float, ...] = (0.0,)
    scale: tuple[float, ...] = (1.0,)

    def words(self) -> str:
        mean, scale = (",".join(f"{value:g}" for value in values) for values in (self.mean, self.scale))
        return f"--color {self.color} --mean {mean} --scale {scale}"


def steps_in_words(port: Port, preprocessing: Preprocessing) -> list[str]:
    """What `fuse` adds before the network."""
    mean, scale = (", ".join(f"{value:g}" for value in values) for values in (preprocessing.mean, preprocessing.scale))
    steps = {
        "u8 to f32": True,
        "BGR to grey": port.channels == 1,
        "BGR to RGB": port.channels == 3 and preprocessing.color == "rgb",
        f"subtract {mean}": any(preprocessing.mean),
        f"divide by {scale}": set(preprocessing.scale) != {1},
        f"f32 to {port.element_type}": port.element_type != "f32",
        "NHWC to NCHW": port.layout == "NCHW",
    }
    return [step for step, applies in steps.items() if applies]


def fuse(
    graph: ov.Model,
    port: Port,
    preprocessing: Preprocessing,
    output_quantisation: Sequence[Quantisation | None] = (),
    normalise: Callable[[ov.Output], ov.Node] | None = None,
) -> ov.Model:
    """Change a static graph in place. `normalise` is a further step on the f32 NHWC picture."""
    shape = shape_of(graph.input(0))
    batch, height, width = (shape[port.layout.index(axis)] for axis in "NHW")
    processor = PrePostProcessor(graph)
    tensor = processor.input(0).tensor()
    tensor.set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC")).set_color_format(ColorFormat.BGR)
    tensor.set_shape([1, height, width, 3])
    processor.input(0).model().set_layout(ov.Layout(port.layout))

    # Steps run in the order given, and mean and scale need floats.
    steps = processor.input(0).preprocess().convert_element_type(ov.Type.f32)
    if port.channels == 1:
        steps.convert_color(ColorFormat.GRAY)
    elif preprocessing.color == "rgb":
        steps.convert_color(ColorFormat.RGB)
    if any(preprocessing.mean):
        steps.mean(_one_or_each(preprocessing.mean))
    if set(preprocessing.scale) != {1}:
        steps.scale(_one_or_each(preprocessing.scale))
    if normalise:
        steps.custom(custom_preprocess_function(normalise))
    if port.element_type[0] in "ui":
        steps.custom(custom_preprocess_function(lambda real: _quantised(real, port)))
    if batch > 1:
        steps.custom(custom_preprocess_function(lambda one: ops.concat([one] * batch, axis=0)))

    for index in range(len(graph.outputs)):
        after = processor.output(index).postprocess().convert_element_type(ov.Type.f32)
        quantisation = output_quantisation[index] if output_quantisation else None
        if quantisation:
            after.custom(custom_preprocess_function(lambda whole, known=quantisation: _real(whole, known)))
        if batch > 1 and shape_of(graph.output(index))[:1] == (batch,):
            after.custom(custom_preprocess_function(lambda many: ops.gather(many, [0], 0)))
    return processor.build()


def _one_or_each(values: tuple[float, ...]) -> float | list[float]:
    return float(values[0]) if len(values) == 1 else [float(value) for value in values]


def _quantised(real: ov.Output, port: Port) -> ov.Node:
    known = port.quantisation or Quantisation(1.0, -128 if port.element_type == "i8" else 0)
    limits = np.iinfo(getattr(ov.Type, port.element_type).to_dtype())
    whole = ops.add(ops.multiply(real, np.float32(1 / known.scale)), np.float32(known.zero_point))
    return ops.clamp(ops.round(whole, "half_to_even"), limits.min, limits.max)


def _real(whole: ov.Output, known: Quantisation) -> ov.Node:
    return ops.multiply(ops.subtract(whole, np.float32(known.zero_point)), np.float32(known.scale))
