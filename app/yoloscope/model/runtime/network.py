"""Builds a model for one input size and device: refit, cut, fuse, compile, and cache."""

import operator
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import openvino as ov

from yoloscope.model.graph.input_spec import static_copy
from yoloscope.model.graph.preprocess import fuse
from yoloscope.model.graph.reshape import RefitError, refitted
from yoloscope.model.graph.strip_decode import Cut, cut_head
from yoloscope.model.heads.base import Candidates, Head
from yoloscope.model.letterbox import fitted_pixels, place
from yoloscope.model.options import Job
from yoloscope.model.prediction import Prediction
from yoloscope.model.runtime import cache
from yoloscope.model.runtime.core import reason
from yoloscope.model.runtime.devices import REFERENCE, Target
from yoloscope.model.runtime.engine import DeviceError, Engine
from yoloscope.model.spec import ModelSpec
from yoloscope.results import Frame, Size


@dataclass(frozen=True)
class Network:
    """A compiled model, and the head that reads its outputs."""

    engine: Engine
    head: Head
    target: Target
    cached: bool

    def predict(
        self, spec: ModelSpec, frame: Frame, floor: float, run: Callable[..., Any] = operator.call
    ) -> Prediction:
        """`run` calls the device's part. Fitting stays on the caller's thread, which keeps its video converters."""
        started = time.perf_counter()
        placement = place(frame.picture.size, self.engine.size, spec.fit, centred=spec.head.centred)
        pixels = fitted_pixels(frame.picture, placement, spec.pad)
        fitted = time.perf_counter()

        def infer() -> tuple[float, Candidates]:
            with self.engine.infer(pixels) as outputs:
                return time.perf_counter(), self.head.decode(outputs, placement.network, floor)

        inferred, candidates = run(infer)
        stages = {"fit": fitted - started, "infer": inferred - fitted, "decode": time.perf_counter() - inferred}
        stage_ms = {stage: seconds * 1000 for stage, seconds in stages.items()}
        return Prediction(frame, candidates, placement, spec.head, spec.labels, stage_ms)


def can_resize(spec: ModelSpec) -> bool:
    """Whether other input sizes are worth trying. A static graph that gives 0..1 has its size baked into numbers."""
    return spec.port.size is None or (spec.export.resizable and not spec.head.normalised)


def follows_aspect(spec: ModelSpec) -> bool:
    """Whether `auto` fits the input to the source. Stretched YOLO models learnt on squashed pictures; DETR did not."""
    return can_resize(spec) and (spec.fit == "letterbox" or (spec.head.name == "queries" and spec.port.size is None))


def sized_graph(spec: ModelSpec, size: Size) -> ov.Model:
    """A static copy of the file's graph at this size. Raises RefitError where it cannot have that size."""
    graph, port = spec.export.graph, spec.port
    if size != spec.size and not can_resize(spec):
        raise RefitError(f"this {spec.export.format} export has a fixed size")
    if port.size is None:
        try:
            return static_copy(graph, port, size)
        except RuntimeError as error:
            raise RefitError(reason(error)) from error
    if size != spec.size or port.batch > 1:
        try:
            return refitted(graph, port, size)
        except RefitError:
            if size != spec.size:
                raise
    return static_copy(graph, port, size)


def final_graph(spec: ModelSpec, size: Size, *, cut: bool = True) -> tuple[ov.Model, Cut | None]:
    """What is compiled: the graph at this size, without its decoding where that can be cut, taking u8 frames."""
    graph, quantisation = sized_graph(spec, size), spec.export.output_quantisation
    if cut and not any(quantisation) and (shorter := cut_head(graph, spec.head, size)):
        return fuse(shorter[0], spec.port, spec.preprocessing), shorter[1]
    return fuse(graph, spec.port, spec.preprocessing, quantisation), None


def build(spec: ModelSpec, size: Size, target: Target, job: Job, *, cut: bool = True) -> Network:
    """Raises RefitError for a size that the graph cannot have, and DeviceError where the device refuses it."""
    device, config = target.device, target.config(job)
    key = cache.key_for(device, spec.export.identity, size, spec.preprocessing, spec.head, target, config, cut)
    facts, compiled = cache.fetch(key, device, config) or ({}, None)
    cached = compiled is not None
    if compiled is None:
        try:
            graph, made_cut = final_graph(spec, size, cut=cut)
            compiled = target.compile(graph, job)
        except RuntimeError as error:
            raise DeviceError(
                f"{target} cannot compile {spec.export.path.name}: {reason(error)}",
                "Export the model again, as ONNX or OpenVINO IR."
                if target == REFERENCE
                else "Try --device CPU --precision f32.",
            ) from error
        facts = {"cut": made_cut and vars(made_cut)}
        cache.keep(key, facts, compiled)
        # Some drivers go wrong only with a loaded network. That is the one that later runs get, so it is the one
        # that the guard and the benchmark must see.
        if device != "CPU" and (loaded := cache.fetch(key, device, config)):
            facts, compiled = loaded
    head = Cut(**facts["cut"]).head(spec.head) if facts["cut"] else spec.head
    return Network(Engine(compiled, device), head, target, cached)
