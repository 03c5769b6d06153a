"""Compares a target's networks with the CPU's at f32. A GPU or NPU meets it in a child process."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from yoloscope.model.identify.probe import bundled, subjects
from yoloscope.model.letterbox import fitted_pixels, place
from yoloscope.model.runtime import devices
from yoloscope.model.runtime.agreement import THRESHOLDS, Agreement, compare
from yoloscope.model.runtime.devices import REFERENCE, Target
from yoloscope.model.runtime.guard.verdicts import Variant, Verdict
from yoloscope.model.runtime.network import Network, build, throughput_fps
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.model.spec import ModelSpec
from yoloscope.pictures import ArrayPicture, Floats, Picture, Pixels
from yoloscope.results import Detections, Frame
from yoloscope.system.child import Message, Parent

_CHANGED_SHARE = 0.02
_LEAST_VALUES = 300

_CLEAR_RATIO = 3
_PICTURES_BESIDE_DRIFT = 3  # each delays a first start, and the drift is the finer measure


def drift(reference: Network, tried: Network, pixels: Pixels) -> float | None:
    """How far a quantised model's integer path strays from float arithmetic, measured by the model's own noise.

    Without VNNI, a CPU's sums of products can saturate. That may cost a few points of mAP and still leave the confident
    objects of a few pictures alone, and it must show for a model that knows none of them. So all raw outputs are
    compared. The yardstick is how far they move in float when one pixel value in fifty changes by one.

    None where the outputs are too few to tell, as a classifier's are, or a list of final objects.
    """
    noisy = pixels ^ (np.random.default_rng(0).random(pixels.shape) < _CHANGED_SHARE)
    ratios = []
    for expected, shaken, found in zip(
        _run(reference, pixels), _run(reference, noisy), _run(tried, pixels), strict=True
    ):
        if not expected.shape == shaken.shape == found.shape:
            continue
        noise = np.abs(shaken - expected).astype(np.float64)
        if noise.sum() ** 2 > _LEAST_VALUES * np.square(noise).sum():  # so many values share in it
            ratios.append(np.abs(found - expected).sum(dtype=np.float64) / noise.sum())
    return float(np.median(ratios)) if ratios else None


def _run(network: Network, pixels: Pixels) -> list[Floats]:
    return [np.nan_to_num(output, nan=1e9, posinf=1e9, neginf=-1e9) for output in network.dense_outputs(pixels)]


class Examiner:
    """One variant's two networks. `on_run` is called before each inference or timing."""

    def __init__(self, tried: Network, reference: Network, on_run: Callable[[], None] = lambda: None) -> None:
        self._tried, self._reference, self._on_run = tried, reference, on_run

    def examine(self) -> Verdict:
        """The verdict on the bundled pictures."""
        drifted = None
        if self._tried.target == Target("CPU", "int8"):
            drifted = drift(self._reference, self._tried, self._sample())
        shown = subjects() if drifted is None else subjects()[:_PICTURES_BESIDE_DRIFT]
        return Verdict(agreement=sum((self.compare(subject.picture) for subject in shown), Agreement()), drift=drifted)

    def compare(self, picture: Picture) -> Agreement:
        return compare(self._detect(self._reference, picture), self._detect(self._tried, picture))

    def race(self, cpu: Network, seconds: float) -> tuple[float, float]:
        """A frame's milliseconds on the device, and on the CPU, each timed for `seconds` at a time."""
        self._detect(cpu, bundled().picture)
        device_ms = cpu_ms = float("inf")
        for turn in range(3):  # the best of several, in turn, so that a busy moment does not decide
            device_ms = min(device_ms, self._frame_ms(self._tried, seconds))
            cpu_ms = min(cpu_ms, self._frame_ms(cpu, seconds))
            # The first turn also makes the device's requests and wakes it, so it cannot speak against it.
            if cpu_ms > device_ms * _CLEAR_RATIO or (turn and device_ms > cpu_ms * _CLEAR_RATIO):
                break
        return device_ms, cpu_ms

    def _sample(self) -> Pixels:
        picture = bundled().picture
        return fitted_pixels(picture, place(picture.size, self._tried.engine.size, "stretch"), 0)

    def _detect(self, network: Network, picture: Picture) -> Detections:
        self._on_run()
        return network.predict(Frame(picture), THRESHOLDS.conf).select(THRESHOLDS)

    def _frame_ms(self, network: Network, seconds: float) -> float:
        self._on_run()
        return 1000 / throughput_fps(network, [self._sample()], seconds)


class _RequestHandler:
    """Answers "prepare", which touches only the CPU; "examine", on the bundled pictures; and "compare", on a frame."""

    def __init__(self, parent: Parent) -> None:
        self._parent = parent
        self._spec: ModelSpec | None = None
        self._on_cpu: dict[Variant, tuple[Network, Network | None]] = {}
        self._examiners: dict[Variant, Examiner] = {}

    def answer(self, request: Message, pixels: Pixels | None) -> Message:
        variant = msgspec.convert(request["variant"], Variant)
        if request["do"] == "prepare":
            self._prepare(variant, request)
            return {}
        examiner = self._examiner(variant, request)
        if pixels is not None:
            return msgspec.to_builtins(examiner.compare(ArrayPicture(pixels)))
        verdict = examiner.examine()
        cpu = self._on_cpu[variant][1]
        if cpu:
            device_ms, cpu_ms = examiner.race(cpu, request["race_seconds"])
            verdict = replace(verdict, device_ms=device_ms, cpu_ms=cpu_ms)
        return msgspec.to_builtins(verdict)

    def _prepare(self, variant: Variant, request: Message) -> None:
        if variant in self._on_cpu:
            return
        self._parent.step("compiling for the CPU", request["compile_seconds"])
        spec = self._spec = self._spec or Recipe.from_json(request["recipe"]).read()
        own = devices.targets("CPU", "auto", quantised=spec.quantised)[0]
        racing = build(spec, variant.size, own, variant.job) if request["race"] else None
        self._on_cpu[variant] = reference_network(spec, variant), racing

    def _examiner(self, variant: Variant, request: Message) -> Examiner:
        assert self._spec
        if variant not in self._examiners:
            self._parent.step("compiling", request["compile_seconds"])
            # The size and the job are the parent's, which therefore finds the network in the cache.
            self._examiners[variant] = Examiner(
                build(self._spec, variant.size, variant.target, variant.job),
                self._on_cpu[variant][0],
                lambda: self._parent.step("running the model", request["infer_seconds"]),
            )
        return self._examiners[variant]


def reference_network(spec: ModelSpec, variant: Variant) -> Network:
    """Dense and with one stream, whatever the variant is."""
    return build(spec, variant.size, REFERENCE, "latency", dense=True)


if __name__ == "__main__":
    _parent = Parent()
    _parent.serve(_RequestHandler(_parent).answer, idle_seconds=60)
