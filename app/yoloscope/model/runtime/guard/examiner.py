"""Compares a target's networks with the CPU's at f32. A GPU or NPU meets it in a child process."""

from collections.abc import Callable
from dataclasses import replace

import msgspec

from yoloscope.model.identify.probe import bundled, subjects
from yoloscope.model.letterbox import fitted_pixels, place
from yoloscope.model.runtime import devices
from yoloscope.model.runtime.agreement import THRESHOLDS, Agreement, compare
from yoloscope.model.runtime.devices import REFERENCE, Target
from yoloscope.model.runtime.guard.drift import drift
from yoloscope.model.runtime.guard.verdicts import Variant, Verdict
from yoloscope.model.runtime.network import Network, build
from yoloscope.model.runtime.pace import throughput_fps
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.model.spec import ModelSpec
from yoloscope.results import ArrayPicture, Detections, Frame, Picture, Pixels
from yoloscope.system.child import Message, Parent

_CLEAR_RATIO = 3
_PICTURES_BESIDE_DRIFT = 3  # each delays a first start, and the drift is the finer measure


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
        return compare(self._find(self._reference, picture), self._find(self._tried, picture))

    def race(self, cpu: Network, seconds: float) -> tuple[float, float]:
        """A frame's milliseconds on the device, and on the CPU, each timed for `seconds` at a time."""
        self._find(cpu, bundled().picture)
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

    def _find(self, network: Network, picture: Picture) -> Detections:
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
        if cpu := self._on_cpu[variant][1]:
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
