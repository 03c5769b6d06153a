"""Which devices there are, and how each is asked to compile."""

from dataclasses import dataclass
from typing import Any

import openvino as ov

from yoloscope.errors import InputError
from yoloscope.model.graph.dequantize import unpack_weights
from yoloscope.model.options import Job
from yoloscope.model.runtime.core import core
from yoloscope.model.runtime.drivers import capabilities, device_property, is_intel

PRECISIONS = {"f32": "FP32", "f16": "FP16", "bf16": "BF16", "int8": "INT8"}
"""By OpenVINO's capability. `int8` is a quantised model's integer path; the others compute any model in floats."""
_AUTO_ORDER = ("GPU", "NPU", "CPU")


@dataclass(frozen=True)
class Target:
    """A device, and the precision that it really computes in."""

    device: str
    precision: str

    def __str__(self) -> str:
        return f"CPU at {self.precision}" if self.device == "CPU" else self.device

    def compile(self, graph: ov.Model, job: Job) -> ov.CompiledModel:
        """It may change the graph. Raises RuntimeError."""
        if self.precision != "int8":
            unpack_weights(graph)
        return core().compile_model(graph, self.device, self.config(job))

    def config(self, job: Job) -> dict[str, Any]:
        """OpenVINO derives streams and threads from the hint and the device's cores."""
        config: dict[str, Any] = {"PERFORMANCE_HINT": job.upper()}
        if not self.device.startswith("NPU"):  # it computes only in f16
            config["INFERENCE_PRECISION_HINT"] = self.float_type
        if self.device == "CPU":
            config["ENABLE_CPU_PINNING"] = False  # decoding and drawing share these cores
            if self.precision != "int8":
                config["LP_TRANSFORMS_MODE"] = False
        if self.device.startswith("GPU"):
            # Loaded from the cache, a GPU's network has one stream whatever the hint says. Two requests still overlap.
            config["NUM_STREAMS"] = "1"
            # The throughput hint would put it behind the batching device, which cannot be cached, asks for hundreds
            # of requests, and holds a lone frame for a second.
            config["ALLOW_AUTO_BATCHING"] = False
            # Otherwise Intel's driver spins a core for as long as it waits for the GPU.
            config["GPU_QUEUE_THROTTLE"] = "LOW"
        return config

    @property
    def float_type(self) -> str:
        """Between integer layers bf16 is no faster than f32, and some graphs do not compile with it."""
        if self.precision != "int8":
            return self.precision
        own = own_precision(self.device)
        return "f32" if own == "bf16" else own


REFERENCE = Target("CPU", "f32")
"""What every other target is compared with."""


def present() -> list[str]:
    return list(core().available_devices)


def precisions(device: str, *, quantised: bool = False) -> list[str]:
    """What a device can compute a model in. A device accepts any hint, so only its capabilities tell."""
    able = capabilities(device)
    names = [name for name, capability in PRECISIONS.items() if capability in able and (quantised or name != "int8")]
    return names or ["f32"]


def own_precision(device: str, *, quantised: bool = False) -> str:
    able = precisions(device, quantised=quantised)
    if "int8" in able:
        return "int8"
    hint = device_property(device, "INFERENCE_PRECISION_HINT") or ""
    name = hint if isinstance(hint, str) else hint.get_type_name()
    return name if name in able else able[0]


def targets(device: str, precision: str, *, quantised: bool = False) -> list[Target]:
    """What to try, best first. OpenVINO's own AUTO is not used: it starts on the CPU and never picks the NPU."""
    device, precision = device.strip().upper(), precision.strip().lower()
    if precision != "auto" and precision not in PRECISIONS:
        raise InputError(f"'{precision}' is not a precision.", f"Choose auto, {', '.join(PRECISIONS)}.")
    names = _auto_order() if device == "AUTO" else [_named(device)]
    if precision == "auto":
        own = [Target(name, own_precision(name, quantised=quantised)) for name in names]
        return [*own, REFERENCE] if "CPU" in names and REFERENCE not in own else own
    if precision == "int8" and not quantised:
        raise not_quantised()
    able = [Target(name, precision) for name in names if precision in precisions(name, quantised=True)]
    if not able:
        offers = "; ".join(f"{name} has {', '.join(precisions(name, quantised=quantised))}" for name in names)
        raise InputError(
            f"{' and '.join(names)} cannot compute in {precision}.", f"{offers}. Or choose --precision auto."
        )
    return able


def not_quantised() -> InputError:
    return InputError(
        "int8 is for quantised models, and this one computes in floats.",
        "Choose --precision auto, or quantise the model with `yoloscope optimize`.",
    )


def _auto_order() -> list[str]:
    """The GPU plugin's fast kernels are for Intel's GPUs, so even an integrated one comes before another maker's."""

    def rank(name: str) -> tuple[int, bool, bool]:
        discrete = "DISCRETE" in str(device_property(name, "DEVICE_TYPE")).upper()
        return _AUTO_ORDER.index(name[:3]), not is_intel(name), not discrete

    return sorted((name for name in present() if name[:3] in _AUTO_ORDER), key=rank)


def _named(device: str) -> str:
    if device == "CPU":  # asking for the others would load their drivers
        return device
    names = present()
    for name in names:
        if device in (name, f"{name}.0") or name == f"{device}.0":
            return name
    raise InputError(
        f"There is no device '{device}' here. Present: {', '.join(names)}.",
        "Choose one of those or AUTO. `yoloscope devices` says why a GPU or NPU is missing.",
    )
