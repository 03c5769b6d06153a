"""Builds a model for one input size and device: refit, cut, fuse, compile, and cache."""

from dataclasses import dataclass

import openvino as ov

from yoloscope.model.graph.input_spec import static_copy
from yoloscope.model.graph.preprocess import fuse
from yoloscope.model.graph.reshape import RefitError, refitted
from yoloscope.model.graph.strip_decode import Cut, cut_head
from yoloscope.model.heads.base import Head
from yoloscope.model.options import Job
from yoloscope.model.runtime import cache
from yoloscope.model.runtime.core import core, reason
from yoloscope.model.runtime.devices import Target
from yoloscope.model.runtime.engine import DeviceError, Engine
from yoloscope.model.spec import ModelSpec
from yoloscope.results import Size


@dataclass(frozen=True)
class Network:
    """A compiled model, and the head that reads its outputs."""

    engine: Engine
    head: Head
    cached: bool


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
    key = cache.key_for(device, spec.export.identity, size, spec.preprocessing, spec.head, config, cut)
    facts, compiled = cache.fetch(key, device, config) or ({}, None)
    cached = compiled is not None
    if compiled is None:
        try:
            graph, made_cut = final_graph(spec, size, cut=cut)
            compiled = core().compile_model(graph, device, config)
        except RuntimeError as error:
            raise DeviceError(
                f"{device} cannot compile {spec.export.path.name}: {reason(error)}",
                "Export the model again, as ONNX or OpenVINO IR." if device == "CPU" else "Try --device CPU.",
            ) from error
        facts = {"cut": made_cut and vars(made_cut)}
        cache.keep(key, facts, compiled)
        # Some drivers go wrong only with a loaded network. That is the one that later runs get, so it is the one
        # that the guard and the benchmark must see.
        if device != "CPU" and (loaded := cache.fetch(key, device, config)):
            facts, compiled = loaded
    head = Cut(**facts["cut"]).head(spec.head) if facts["cut"] else spec.head
    return Network(Engine(compiled, device), head, cached)
