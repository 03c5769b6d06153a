"""The child process that measures one cell of a benchmark."""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from yoloscope.config import Config
from yoloscope.errors import Notice, YoloscopeError, counted
from yoloscope.model.model import Model
from yoloscope.model.options import Job
from yoloscope.model.runtime.agreement import THRESHOLDS, Agreement, compare
from yoloscope.model.runtime.devices import REFERENCE, Target
from yoloscope.model.runtime.network import latencies_ms, throughput_fps
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.option_parsers import format_input_size
from yoloscope.pictures import Pixels, Size
from yoloscope.results import Frame
from yoloscope.system.child import Message, Parent
from yoloscope.tools.bench.accuracy import accuracy_on, agreement_with
from yoloscope.tools.bench.cameras import compile_small_inputs, live_rate, most_cameras, sustains, trial_seconds
from yoloscope.tools.bench.candidates import read_facts
from yoloscope.tools.bench.machine import Meter, peak_memory_mb
from yoloscope.tools.bench.running import run_flat_out, spread_percent, unsteadiness
from yoloscope.tools.eval.layouts import open_dataset
from yoloscope.tools.eval.scoring import Matcher
from yoloscope.tools.footage import looping, spread_frames

REPEATS = 3
_SAMPLES = 12
_ACCURACY_SAMPLES = 24
_LEAST_COMPARED = 4
_LEAST_CAMERA_SECONDS = 1.5
_LEAST_PATIENCE_SECONDS, _PATIENCE_FRAMES = 30, 50
_LATENCY_SHARE, _THROUGHPUT_SHARE, _PIPELINE_SHARE = 0.25, 0.3, 0.45


class Measurement:
    def __init__(self, parent: Parent, request: Message) -> None:
        self._parent, self._request = parent, request
        self._text: str = request["footage"]
        self._aspect = Fraction(request["aspect"]) if request["aspect"] else None
        self._seconds: float = request["seconds"]
        self._source_size: Size = tuple(request["frame_size"])
        self._figures: dict[str, Any] = {}
        self._warnings: list[str] = []

    def _step(self, name: str, planned_seconds: float = 0) -> None:
        self._parent.step(name, self._request["timeout"] + planned_seconds)

    def _timed_step(self, name: str, seconds: float) -> None:
        """Once an inference has been timed, a hang shows long before the timeout that a compile needs."""
        patience = max(_LEAST_PATIENCE_SECONDS, _PATIENCE_FRAMES * self._figures["first_inference_ms"] / 1000)
        self._parent.step(name, seconds + min(patience, self._request["timeout"]))

    def _note(self, notice: Notice) -> None:
        self._warnings.append(notice.text)

    def take(self) -> Message:
        self._step("reading the model")
        recipe = Recipe.from_json(self._request["recipe"])
        spec, target = recipe.read(), Target(recipe.options.device, recipe.options.precision)
        home = dict(os.environ)
        os.environ["YOLOSCOPE_HOME"] = self._request["empty_home"]  # so that the first compile is a cold one
        model, inputs = self._compile(Model(recipe.name, spec, [target], recipe.input_size, self._note), target)
        self._time(model, inputs)
        self._figures["peak_memory_mb"] = peak_memory_mb()  # before the reference and the cameras add theirs
        os.environ.pop("YOLOSCOPE_HOME")
        os.environ.update(home)
        size = inputs[0].shape[1], inputs[0].shape[0]
        self._check(model, Model(recipe.name, spec, [REFERENCE], size))
        if self._figures["status"] == "ok":
            self._count_cameras(model, size)
            try:
                self._measure_accuracy(model, recipe, target)
            except YoloscopeError as error:  # The fault may be the strongest model's, and the timings still hold.
                self._warnings.append(f"Its accuracy could not be measured. {error.cause}")
        return {**self._figures, "network_size": format_input_size(size), "warnings": self._warnings}

    def _compile(self, cold: Model, target: Target) -> tuple[Model, list[Pixels]]:
        """A model held to the first frame's size, so that a folder of mixed pictures is still one cell."""
        self._step("compiling")
        spec = cold.spec
        started = time.perf_counter()
        network = cold.network(self._source_size)
        self._figures["compile_cold_ms"] = (time.perf_counter() - started) * 1000
        size = network.engine.size
        inputs = [
            spec.network_input(frame.picture, size)
            for frame in spread_frames(self._text, _SAMPLES, aspect=self._aspect)
        ]
        self._step("running the model")
        self._figures["first_inference_ms"] = latencies_ms(network, inputs, 0)[0]
        model = Model(cold.name, spec, [target], size)
        del cold, network
        self._step("loading from the cache")
        started = time.perf_counter()
        if model.network(size).cached:
            self._figures["compile_cached_ms"] = (time.perf_counter() - started) * 1000
        self._step("compiling for throughput")
        model.network(size, "throughput")
        return model, inputs

    def _time(self, model: Model, inputs: list[Pixels]) -> None:
        """The repeats take turns, so that a slow spell shows as spread rather than spoiling one figure."""
        size, seconds = (inputs[0].shape[1], inputs[0].shape[0]), self._seconds / REPEATS
        single, parallel = model.network(size), model.network(size, "throughput")
        self._timed_step("warming up", seconds + _LEAST_PATIENCE_SECONDS)
        latencies_ms(single, inputs, seconds / 10)
        latencies: list[float] = []
        throughputs, runs, usages = [], [], []
        with closing(looping(self._text, self._aspect)) as frames:
            run_flat_out(frames, model, seconds / 10, parallel.engine.parallelism + 1)
            whole = Meter()
            for repeat in range(1, REPEATS + 1):
                self._timed_step(f"timing, {repeat} of {REPEATS}", seconds)
                latencies += latencies_ms(single, inputs, seconds * _LATENCY_SHARE)
                throughputs.append(throughput_fps(parallel, inputs, seconds * _THROUGHPUT_SHARE))
                meter = Meter()
                runs.append(run_flat_out(frames, model, seconds * _PIPELINE_SHARE, parallel.engine.parallelism))
                usages.append(meter.read())
            others_percent = whole.read().others_percent
        rates, frame_count = [run.fps for run in runs], sum(run.frames for run in runs)
        joules = [usage.joules for usage in usages if usage.joules]
        self._warnings += unsteadiness(rates, others_percent)
        self._figures |= {
            "fps": statistics.median(rates),
            "throughput_fps": statistics.median(throughputs),
            "latency_ms": {f"p{rank}": float(np.percentile(latencies, rank)) for rank in (50, 95, 99)},
            "latency_samples": len(latencies),
            "stage_ms": {s: sum(run.stage_ms[s] for run in runs) / frame_count for s in runs[0].stage_ms},
            "cpu_load_percent": statistics.mean(usage.own_percent for usage in usages),
            "energy_mj_per_frame": 1000 * sum(joules) / frame_count if len(joules) == REPEATS else None,
            "spread_percent": spread_percent(rates),
            "others_percent": others_percent,
        }

    def _check(self, model: Model, reference: Model) -> None:
        """The frames alternate between the two networks that were timed. A slow device stops once there is proof."""
        agreement, end = Agreement(), time.perf_counter() + max(self._seconds, 5)
        jobs: tuple[Job, Job] = "throughput", "latency"
        count = 0
        with closing(spread_frames(self._text, _SAMPLES, aspect=self._aspect)) as frames:
            for count, frame in enumerate(frames, 1):
                self._step("checking its answers")
                expected = reference.predict(frame, THRESHOLDS.conf).select(THRESHOLDS)
                agreement += compare(
                    expected, model.predict(frame, THRESHOLDS.conf, jobs[count % 2]).select(THRESHOLDS)
                )
                if count >= _LEAST_COMPARED and agreement.expected >= _LEAST_COMPARED and time.perf_counter() > end:
                    break
        self._figures |= {"status": "ok", "agreement": agreement.f1, "reference_objects": agreement.expected}
        if agreement.wrong:
            self._figures |= {"status": "wrong", "reason": f"Against the CPU at f32, {agreement.words()}."}
        elif not agreement.expected:
            self._warnings.append(
                f"The CPU finds nothing for sure in the {counted(count, 'frame')} compared, so the answers are "
                "not proven. Measure on a source that shows the model's classes."
            )

    def _count_cameras(self, model: Model, size: Size) -> None:
        """Count cameras at the needed rate, and find one camera's best rate.

        That can be well below the rate on a file, which has several frames in flight.
        """
        needed, flat_out = self._request["camera_fps"], self._figures["fps"]
        seconds = max(_LEAST_CAMERA_SECONDS, self._seconds / 4)
        skip_still = self._figures["skip_still"] = self._request["skip_still"]
        counting_seconds = trial_seconds(needed, seconds, skip_still=skip_still)
        if skip_still:
            self._step("compiling the inputs for parts")
            compile_small_inputs(model, size)

        def is_sustained(count: int) -> bool:
            self._step(f"running {counted(count, 'camera')} at {needed:g} FPS", counting_seconds)
            return sustains(self._text, self._aspect, model, count, needed, counting_seconds, skip_still=skip_still)

        streams = most_cameras(max(flat_out / needed, float(skip_still)), is_sustained)
        self._step("finding a camera's best rate", trial_seconds(flat_out, seconds))
        live_fps = live_rate(self._text, self._aspect, model, flat_out, seconds)
        # Either trial can prove that one camera gets the needed rate, and then both figures say so.
        if streams:
            live_fps = max(live_fps, needed)
        elif live_fps >= needed:
            streams = 1
        self._figures |= {"streams": streams, "stream_fps": needed, "live_fps": live_fps}

    def _measure_accuracy(self, timed: Model, recipe: Recipe, target: Target) -> None:
        step = partial(self._step, "measuring its accuracy")
        step()
        accuracy: float | None
        if self._request["data"]:
            # The timed model is held to the source's shape, which `auto` would not do to the data set's pictures.
            model = Model(recipe.name, timed.spec, [target], recipe.input_size)
            accuracy, measure = accuracy_on(open_dataset(Path(self._request["data"])), model, step)
        else:
            other = Recipe.from_json(self._request["strongest"])
            spec = timed.spec if other.path == recipe.path else other.read()
            strongest = Model(other.name, spec, [REFERENCE], other.input_size)
            size = strongest.network(self._source_size).engine.size
            with closing(spread_frames(self._text, _ACCURACY_SAMPLES, aspect=self._aspect)) as frames:
                accuracy = agreement_with(strongest, timed, _announced(frames, step))
            measure = f"agreement with {self._request['strongest_title']} at {format_input_size(size)}"
        if accuracy is not None:
            self._figures |= {"accuracy": accuracy, "accuracy_measure": measure}


def _announced(frames: Iterator[Frame], step: Callable[[], None]) -> Iterator[Frame]:
    for frame in frames:
        step()
        yield frame


def _answer(parent: Parent, request: Message) -> Message:
    if request["do"] == "measure":
        return Measurement(parent, request).take()
    parent.step("reading the model", request["timeout"])
    recipe = Recipe.from_json(request["recipe"])
    spec = recipe.read()
    if request["data"]:  # Refuses a data set that does not fit the model.
        model = Model(recipe.name, spec, [REFERENCE], recipe.input_size)
        Matcher(model, Config(), open_dataset(Path(request["data"])))
    facts = read_facts(recipe, spec, tuple(request["frame_size"]), with_sizes=request["with_sizes"])
    return asdict(facts)


if __name__ == "__main__":
    _parent = Parent()
    _parent.serve(lambda request, _: _answer(_parent, request), idle_seconds=60)
