"""What a check found, remembered for each model, device, driver and configuration."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from yoloscope.model.options import Job
from yoloscope.model.runtime import cache
from yoloscope.model.runtime.agreement import Agreement
from yoloscope.model.runtime.devices import Target
from yoloscope.model.spec import ModelSpec
from yoloscope.pictures import Size
from yoloscope.system.folders import cache_folder, replacing

FIRST_FRAMES = 4
_MOST_DRIFT = 1.4  # sound models measure about 0.9 at most, and those that lose mAP 1.8 to 9
_SLOWER = 1.1  # a smaller difference is noise, and the device still frees the CPU for decoding
_ENOUGH_EMPTY_FRAMES = 12


@dataclass(frozen=True)
class Variant:
    """One configuration of a model. Another size or number of streams runs other code in the device."""

    target: Target
    size: Size
    job: Job


@dataclass(frozen=True)
class Verdict:
    failure: str | None = None
    agreement: Agreement = field(default_factory=Agreement)
    drift: float | None = None
    frames: int = 0
    """How many of a user's frames were compared."""
    device_ms: float = 0.0
    """Zero where it was not timed."""
    cpu_ms: float = 0.0

    @property
    def drifts(self) -> bool:
        return self.drift is not None and self.drift > _MOST_DRIFT

    @property
    def faulty(self) -> bool:
        return bool(self.failure) or self.agreement.wrong or self.drifts

    def settles(self, target: Target) -> bool:
        """Whether no more frames need be compared. For the CPU, clear evidence from the bundled pictures is enough."""
        if self.faulty or self.drift is not None:
            return True
        if not self.agreement.expected:
            return self.frames >= _ENOUGH_EMPTY_FRAMES
        if target.device == "CPU":
            return self.agreement.f1 == 1 or self.frames >= FIRST_FRAMES
        return self.frames >= 1

    def objection(self, target: Target, model_name: str) -> str | None:
        if self.failure:
            return f"{target} failed its check with {model_name}. {self.failure}"
        wrong = f"{target} gives wrong answers with {model_name}: against the CPU at f32,"
        if self.agreement.wrong:
            return f"{wrong} {self.agreement.words()}."
        if self.drifts:
            return f"{wrong} its outputs are off by {self.drift:.1f} times the model's own rounding."
        if self.device_ms > self.cpu_ms * _SLOWER:
            times = f"{self.device_ms:.1f} ms a frame against {self.cpu_ms:.1f}"
            return f"{target} is slower than the CPU with {model_name}: {times}."
        return None


def key_for(spec: ModelSpec, variant: Variant) -> str:
    """It changes with this code, so a verdict needs no version of its own."""
    return cache.key_for(variant.target.device, "verdict", variant, spec.export.identity, spec.preprocessing, spec.head)


def _folder() -> Path:
    return cache_folder() / "verdicts"


def recall(key: str) -> Verdict | None:
    """A damaged file only costs a new check."""
    try:
        return msgspec.json.decode((_folder() / f"{key}.json").read_bytes(), type=Verdict)
    except (OSError, ValueError, RecursionError):
        return None


def remember(key: str, verdict: Verdict) -> None:
    with suppress(OSError), replacing(_folder() / f"{key}.json") as partial:
        partial.write_bytes(msgspec.json.encode(verdict))


def forget_all() -> int:
    """How many there were. Raises OSError."""
    files = list(_folder().glob("*.json"))
    for file in files:
        file.unlink(missing_ok=True)
    return len(files)
