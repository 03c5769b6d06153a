"""Builds a model for one input size and device (refit, cut, fuse, split, compile and cache), runs it and times it."""

from __future__ import annotations

import itertools
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import openvino as ov

from yoloscope.model.graph.input_spec import static_copy
from yoloscope.model.graph.preprocess import fuse
from yoloscope.model.graph.reshape import RefitError, refitted
from yoloscope.model.graph.strip_decode import Cut, cut_head
from yoloscope.model.heads.base import Candidates, Head, Outputs
from yoloscope.model.letterbox import fitted_pixels, place
from yoloscope.model.options import Job, Thresholds
from yoloscope.model.prediction import Prediction
from yoloscope.model.runtime import cache
from yoloscope.model.runtime.core import reason
from yoloscope.model.runtime.devices import REFERENCE, Target
from yoloscope.model.runtime.drivers import has_amx
from yoloscope.model.runtime.engine import DeviceError, Engine
from yoloscope.model.spec import ModelSpec
from yoloscope.pictures import ArrayPicture, Floats, Pixels, Size
from yoloscope.results import Frame

if TYPE_CHECKING:
    from yoloscope.model.runtime.on_demand import Branches, Deferred

_LEAST_PREPARED = 0.1  # a lower floor is there for a slider or a blur, and its objects are seldom drawn


@dataclass(frozen=True)
class Network:
    """A compiled model, and the head that reads its outputs."""

    spec: ModelSpec
    engine: Engine
    head: Head
    target: Target
    cached: bool
    branches: Branches | None = None
    """With these the engine is only the trunk, and the head reads `dense_outputs`."""

    def predict(self, frame: Frame, floor: float, patience_seconds: float | None = None) -> Prediction:
        """Fit a frame, infer it and decode it. Raises DeviceError if the device takes over `patience_seconds`."""
        spec, started = self.spec, time.perf_counter()
        placement = place(
            frame.picture.size, self.engine.size, spec.fit, centred=spec.head.centred, widening=frame.widening
        )
        pixels = fitted_pixels(frame.picture, placement, spec.pad)
        fitted = time.perf_counter()
        with self.engine.infer(pixels, patience_seconds=patience_seconds) as outputs:
            inferred = time.perf_counter()
            candidates, deferred = self.decode(outputs, floor)
        decoded = time.perf_counter()
        stage_ms = {"fit": 1000 * (fitted - started), "infer": 1000 * (inferred - fitted)}
        stage_ms["decode"] = 1000 * (decoded - inferred)
        prediction = Prediction(frame, candidates, placement, spec.head, spec.labels, stage_ms, deferred)
        if deferred:  # here frames run side by side, which they no longer do where they are selected
            prediction.prepare(Thresholds(max(floor, _LEAST_PREPARED)))
            stage_ms["infer"] += 1000 * (time.perf_counter() - decoded)
        return prediction

    def decode(self, outputs: Outputs, floor: float) -> tuple[Candidates, Deferred | None]:
        """Read the engine's outputs."""
        if self.branches:
            return self.branches.decode(outputs, self.engine.size, floor)
        return self.head.decode(outputs, self.engine.size, floor), None

    def run_layers(self, pixels: Pixels) -> None:
        """For timing one fitted frame. Which layers a split network runs depends on the objects in it."""
        if self.branches:
            self.predict(Frame(ArrayPicture(pixels)), Thresholds.conf)
        else:
            with self.engine.infer(pixels):
                pass

    def dense_outputs(self, pixels: Pixels) -> list[Floats]:
        """Copies of all that the head reads, for one fitted frame."""
        with self.engine.infer(pixels) as outputs:
            return self.branches.dense_outputs(outputs) if self.branches else [output.copy() for output in outputs]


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


def final_graph(spec: ModelSpec, size: Size) -> tuple[ov.Model, Cut | None]:
    """The dense graph at this size, without its decoding where that can be cut, taking u8 frames."""
    graph, quantisation = sized_graph(spec, size), spec.export.output_quantisation
    shorter = None if any(quantisation) else cut_head(graph, spec.head, size)
    if shorter:
        return fuse(shorter[0], spec.port, spec.preprocessing), shorter[1]
    return fuse(graph, spec.port, spec.preprocessing, quantisation), None


def build(spec: ModelSpec, size: Size, target: Target, job: Job, *, dense: bool = False) -> Network:
    """Raises RefitError for a size that the graph cannot have, and DeviceError where the device refuses it.

    `dense` computes masks and keypoints at every cell. So does a GPU or NPU, where each further call would cost more
    than it saves, and a CPU with AMX, where the split gains under 5% and slows the start.
    """
    pays = target.device == "CPU" and (target.precision == "f32" or not has_amx())
    on_demand = not dense and pays and spec.head.task in ("segment", "pose")
    facts = spec.export.identity, size, spec.preprocessing, spec.head, target, target.config(job), on_demand
    key = cache.key_for(target.device, *facts)
    network = _fetched(key, spec, target, job)
    if network:
        return network
    try:
        graph, made_cut = final_graph(spec, size)
        network = _split_network(key, graph, made_cut, spec, target, job) if on_demand and made_cut else None
        if network:
            return network
        compiled = target.compile(graph, job)
    except RuntimeError as error:
        raise DeviceError(
            f"{target} cannot compile {spec.export.path.name}: {reason(error)}",
            "Export the model again, as ONNX or OpenVINO IR."
            if target == REFERENCE
            else "Try --device CPU --precision f32.",
        ) from error
    cache.keep(key, msgspec.to_builtins({"cut": made_cut}), compiled)
    # Some drivers go wrong only with a loaded network. That is the one that later runs get, so it is the one that the
    # guard and the benchmark must see.
    network = None if target.device == "CPU" else _fetched(key, spec, target, job)
    if network:
        return replace(network, cached=False)
    head = made_cut.head(spec.head) if made_cut else spec.head
    return Network(spec, Engine(compiled, target.device), head, target, cached=False)


def _split_network(key: str, graph: ov.Model, cut: Cut, spec: ModelSpec, target: Target, job: Job) -> Network | None:
    """None unless the graph can be split, and its branches give the same on patches as on the whole map."""
    from yoloscope.model.runtime.on_demand import Branches, split
    from yoloscope.model.runtime.patches import PatchedBranch

    head = cut.head(spec.head)
    try:
        pieces = split(graph, head, target.float_type)
        if not pieces:
            return None
        trunk, parts = pieces
        engine = Engine(target.compile(trunk, job), target.device)
        patched = [
            PatchedBranch(target.compile(part.strip, job), partial(target.compile, part.whole, job), part.layout.reach)
            for part in parts
        ]
        branches = Branches(head, [part.layout for part in parts], patched)
        with engine.infer(np.random.default_rng(0).integers(0, 256, (*engine.size[::-1], 3), np.uint8)) as outputs:
            if not branches.are_exact(outputs):
                return None
    except (RuntimeError, DeviceError):
        return None
    for number, branch in enumerate(patched):
        cache.keep(f"{key}-strip{number}", {}, branch.strip.compiled)
        cache.keep(f"{key}-whole{number}", {}, branch.whole.compiled)
    cache.keep(key, msgspec.to_builtins({"cut": cut, "layouts": branches.layouts}), engine.compiled)
    return Network(spec, engine, head, target, cached=False, branches=branches)


def _fetched(key: str, spec: ModelSpec, target: Target, job: Job) -> Network | None:
    device, config = target.device, target.config(job)
    main = cache.fetch(key, device, config)
    if not main:
        return None
    facts, engine = main[0], Engine(main[1], device)
    if facts["cut"] is None:
        return Network(spec, engine, spec.head, target, cached=True)
    head = msgspec.convert(facts["cut"], Cut).head(spec.head)
    if "layouts" not in facts:
        return Network(spec, engine, head, target, cached=True)

    from yoloscope.model.runtime.on_demand import Branches, Layout
    from yoloscope.model.runtime.patches import PatchedBranch

    layouts, patched = msgspec.convert(facts["layouts"], list[Layout]), []
    for number, layout in enumerate(layouts):
        strip = cache.fetch(f"{key}-strip{number}", device, config)
        whole = cache.fetch_later(f"{key}-whole{number}", device, config)
        if not (strip and whole):
            return None
        patched.append(PatchedBranch(strip[1], whole, layout.reach))
    return Network(spec, engine, head, target, cached=True, branches=Branches(head, layouts, patched))


def latencies_ms(network: Network, inputs: Sequence[Pixels], seconds: float) -> list[float]:
    """The times of one request after another. There is at least one."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    for pixels in itertools.cycle(inputs):
        started = time.perf_counter()
        network.run_layers(pixels)
        times.append((time.perf_counter() - started) * 1000)
        if time.perf_counter() >= end:
            break
    return times


def throughput_fps(network: Network, inputs: Sequence[Pixels], seconds: float) -> float:
    """Frames a second, with as many requests at once as the device asks for."""
    count = network.engine.parallelism
    with ThreadPoolExecutor(count) as pool:
        started = time.perf_counter()
        per_worker = list(pool.map(lambda _: latencies_ms(network, inputs, seconds), range(count)))
        elapsed = time.perf_counter() - started
    # The last requests end one by one. Each worker's own rate leaves out that idle tail, but would flatter a
    # device that takes them in turn, unless there were many.
    if min(map(len, per_worker)) < 5:
        return sum(map(len, per_worker)) / elapsed
    return sum(1000 * len(times) / sum(times) for times in per_worker)
