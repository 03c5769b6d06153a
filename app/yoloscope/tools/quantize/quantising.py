"""Makes a float graph INT8 with NNCF, up to where its head's decoding starts, and picks the pictures for that."""

import importlib.util
import itertools
import logging
import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from fractions import Fraction
from io import StringIO
from typing import Any

import cv2
import numpy as np
import openvino as ov
import openvino.opset13 as ops

from yoloscope.errors import InputError, Notify, YoloscopeError
from yoloscope.model.graph.preprocess import fuse
from yoloscope.model.identify.probe import subjects
from yoloscope.model.letterbox import place, snug_size, widened
from yoloscope.model.runtime.core import core, reason
from yoloscope.model.runtime.network import follows_aspect
from yoloscope.model.spec import ModelSpec
from yoloscope.pictures import ArrayPicture, Picture, Size
from yoloscope.results import Frame
from yoloscope.sources.opening import expand
from yoloscope.system.shell import install_command
from yoloscope.tools.footage import spread_frames

_LAYERS = ("Convolution", "GroupConvolution", "ConvolutionBackpropData", "GroupConvolutionBackpropData", "MatMul")
_STEM_LAYERS = 8
_RESHAPING = ("Transpose", "Reshape", "Convert", "Squeeze", "Unsqueeze")
LEAST_FRAMES, DEFAULT_FRAMES, MOST_FRAMES = 20, 200, 2000
_MOST_BYTES = 1 << 30


def require_nncf() -> None:
    if importlib.util.find_spec("nncf") is None:
        raise YoloscopeError(
            "Quantising needs NNCF, which is not installed.",
            f"To add the optimize extra, run: {install_command('nncf')}",
        )


def is_float(spec: ModelSpec) -> bool:
    return not (spec.quantised or spec.weights.startswith("INT") or spec.export.input_quantisation)


def check_float(spec: ModelSpec) -> None:
    if not is_float(spec):
        raise InputError(
            f"{spec.export.path.name} is already quantised.",
            "Use it as it is, or give the float export (f32 or f16) that it was made from.",
        )


def decoding_nodes(graph: ov.Model) -> list[ov.Node]:
    """Everything after the last learned layers.

    Boxes in pixels and scores in 0..1 share a tensor there, and 256 levels cannot hold both. The convolution that
    follows a softmax only sums the bins of a box's side, so it belongs to the decoding too.
    """
    nodes = graph.get_ordered_ops()
    feeding: set[int] = set()
    for node in reversed(nodes):
        if node.get_instance_id() in feeding or (node.get_type_name() in _LAYERS and not _follows_softmax(node)):
            feeding.add(node.get_instance_id())
            feeding.update(source.get_node().get_instance_id() for source in node.input_values())
    kept = (node for node in nodes if node.get_instance_id() not in feeding)
    return [node for node in kept if node.get_type_name() not in ("Constant", "Result")]


def _follows_softmax(node: ov.Node) -> bool:
    source = node.input_value(0).get_node()
    while source.get_type_name() in _RESHAPING:
        source = source.input_value(0).get_node()
    return source.get_type_name() == "Softmax"


def fragile_nodes(graph: ov.Model) -> list[ov.Node]:
    """The first layers and their activations, in a network that starts with depthwise convolutions.

    Their few channels have very unequal ranges, and nothing mixes them to average the rounding out.
    """
    depths = {parameter.get_instance_id(): 0 for parameter in graph.get_parameters()}
    stem = []
    for node in graph.get_ordered_ops():
        sources = (source.get_node().get_instance_id() for source in node.input_values())
        above = [depths[source] for source in sources if source in depths]
        if above:
            depths[node.get_instance_id()] = depth = max(above) + (node.get_type_name() in _LAYERS)
            if depth <= _STEM_LAYERS and node.get_type_name() != "Result":
                stem.append(node)
    return stem if any(node.get_type_name() == "GroupConvolution" for node in stem) else []


def _join_swishes(graph: ov.Model) -> None:
    """ONNX spells SiLU as x·sigmoid(x). NNCF would round each half, which costs YOLOX-nano 8 points of mAP."""
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "Multiply":
            for value, gate in itertools.permutations(node.input_values()):
                if gate.get_node().get_type_name() == "Sigmoid" and gate.get_node().input_value(0) == value:
                    swish = ops.swish(value, ops.constant(1, value.get_element_type()), name=node.get_friendly_name())
                    node.output(0).replace(swish.output(0))


def quantised(spec: ModelSpec, pictures: Sequence[Picture], on_picture: Callable[[], None]) -> ov.Model:
    """A graph with the file's own input and outputs."""
    os.environ["NNCF_CI"] = "1"  # the one switch that keeps NNCF from sending telemetry; it is read on import
    with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):  # NNCF draws its bars on stdout
        import nncf
        from nncf.quantization.range_estimator import RangeEstimatorParametersSet

        nncf.set_log_level(logging.ERROR)
        # One scene spans less than the model will meet, and whatever lies outside the ranges is clipped. So the
        # bundled pictures join in, and a range is the widest of any picture, not NNCF's mean of them.
        varied = [*pictures, *(subject.picture for subject in subjects())]
        widest = nncf.AdvancedQuantizationParameters(
            activations_range_estimator_params=RangeEstimatorParametersSet.MINMAX
        )
        graph = spec.export.graph.clone()
        _join_swishes(graph)
        spared = [*fragile_nodes(graph), *decoding_nodes(graph)]
        for number, node in enumerate(spared):
            node.set_friendly_name(f"float/{number}/{node.get_friendly_name()}")  # NNCF needs them to be unique
        try:
            return nncf.quantize(
                graph,
                nncf.Dataset(varied, _feeder(spec, _calibration_size(spec, pictures), on_picture)),
                preset=nncf.QuantizationPreset.MIXED,
                subset_size=len(varied),
                advanced_parameters=widest,
                ignored_scope=nncf.IgnoredScope([node.get_friendly_name() for node in spared], validate=False),
            )
        except Exception as error:  # NNCF's errors share no base class
            raise YoloscopeError(
                f"NNCF cannot quantise {spec.export.path.name}: {reason(error)}",
                "Export the model again as f32 ONNX or OpenVINO IR, with a fixed size.",
            ) from error


def _calibration_size(spec: ModelSpec, pictures: Sequence[Picture]) -> Size:
    """A dynamic graph is calibrated as it will run, without a square's padding."""
    sizes = {snug_size(picture.size, spec.size, spec.stride) for picture in pictures}
    return sizes.pop() if len(sizes) == 1 and spec.port.size is None and follows_aspect(spec) else spec.size


def _feeder(spec: ModelSpec, size: Size, on_picture: Callable[[], None]) -> Any:
    """Turns a picture into the file's own input, by the very steps that are fused in front of it at run time."""
    port = spec.port
    element_type = getattr(ov.Type, port.element_type)
    parameter = ops.parameter(port.shape_at(size, 1), element_type)
    steps = fuse(ov.Model([ops.result(parameter)], [parameter]), port, spec.preprocessing)
    prepare = core().compile_model(steps, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})

    def feed(picture: Picture) -> Any:
        on_picture()
        pixels = spec.network_input(picture, size)
        return np.repeat(prepare(pixels[None])[0], port.batch, axis=0)

    return feed


def frames_that_fit(spec: ModelSpec, count: int) -> int:
    """Up to `count`: they are all held in memory."""
    return min(count, max(_MOST_BYTES // (spec.size[0] * spec.size[1] * 4), LEAST_FRAMES))


def frames_from(sources: Sequence[str], count: int, notify: Notify, aspect: Fraction | None = None) -> Iterator[Frame]:
    """Up to `count`, from all along all of the sources."""
    texts = [text for source in sources for text in expand(source)]
    texts, given = texts[:: math.ceil(len(texts) / count)], 0
    for position, text in enumerate(texts):
        for frame in spread_frames(text, math.ceil((count - given) / (len(texts) - position)), notify, aspect):
            given += 1
            yield frame


def shrunk(spec: ModelSpec, frames: Iterable[Frame]) -> list[Picture]:
    """Copy frames at the size and shape that the network sees, so that large footage takes no more memory."""
    pictures: list[Picture] = []
    for frame in frames:
        size = widened(frame.picture.size, frame.widening)
        scaled = place(size, spec.size, spec.fit).scaled
        if scaled[0] * scaled[1] >= size[0] * size[1]:
            pixels = frame.picture.pixels(size)
        elif spec.fit == "crop":
            pixels = np.asarray(cv2.resize(frame.pixels, scaled, interpolation=cv2.INTER_AREA), np.uint8)
        else:
            pixels = frame.picture.pixels(scaled)
        pictures.append(ArrayPicture(pixels.copy()))
    if len(pictures) < LEAST_FRAMES:
        raise InputError(
            f"{len(pictures)} frame{' is' if len(pictures) == 1 else 's are'} too few to calibrate on and check.",
            f"Use a camera, or a video or folder with at least {LEAST_FRAMES}; some hundreds are better.",
        )
    return pictures


def split(pictures: Sequence[Picture]) -> tuple[list[Picture], list[Picture]]:
    """Those to calibrate on, and a fifth to check on: two stretches, since a video's neighbouring frames are alike."""
    held = [position * 10 // len(pictures) in (4, 9) for position in range(len(pictures))]
    pairs = list(zip(pictures, held, strict=True))
    return [picture for picture, out in pairs if not out], [picture for picture, out in pairs if out]
