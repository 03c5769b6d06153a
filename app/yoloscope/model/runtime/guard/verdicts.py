"""What a check found, remembered for each model, device and driver."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from yoloscope.model.options import InputSize
from yoloscope.model.runtime import cache
from yoloscope.model.runtime.agreement import Agreement
from yoloscope.model.runtime.devices import Target
from yoloscope.model.spec import ModelSpec
from yoloscope.system.folders import cache_folder, replacing

VERSION = 1
_SLOWER = 1.1  # a smaller difference is noise, and the device still frees the CPU for decoding
_ENOUGH_EMPTY_FRAMES = 12


@dataclass(frozen=True)
class Verdict:
    failure: str | None = None
    agreement: Agreement = field(default_factory=Agreement)
    frames: int = 0
    """How many of a user's frames were compared."""
    device_ms: float = 0.0
    cpu_ms: float = 0.0

    @property
    def faulty(self) -> bool:
        return bool(self.failure) or self.agreement.wrong

    @property
    def slower(self) -> bool:
        return self.device_ms > self.cpu_ms * _SLOWER

    @property
    def settled(self) -> bool:
        """Whether later runs can do without a check."""
        return self.faulty or self.frames >= (1 if self.agreement.expected else _ENOUGH_EMPTY_FRAMES)

    def objection(self, device: str, model_name: str) -> str | None:
        if self.failure:
            return f"{device} failed its check with {model_name}. {self.failure}"
        if self.agreement.wrong:
            return f"{device} gives wrong answers with {model_name}: against the CPU, {self.agreement.words()}."
        if self.slower:
            times = f"{self.device_ms:.1f} ms a frame against {self.cpu_ms:.1f}"
            return f"{device} is slower than the CPU with {model_name}: {times}."
        return None

    @classmethod
    def from_json(cls, data: Any) -> Self:
        agreement = Agreement(**{name: int(count) for name, count in data["agreement"].items()})
        failure = data["failure"] and str(data["failure"])
        return cls(failure, agreement, int(data["frames"]), float(data["device_ms"]), float(data["cpu_ms"]))


def key_for(spec: ModelSpec, target: Target, input_size: InputSize) -> str:
    """A size that the user chose has its own verdict: a device may lack the memory for it alone."""
    facts = target.precision, spec.export.identity, spec.preprocessing, spec.head, input_size
    return cache.key_for(target.device, "verdict", facts)


def _folder() -> Path:
    return cache_folder() / "verdicts"


def recall(key: str) -> Verdict | None:
    """A damaged file, or one of another version, only costs a new check."""
    try:
        data = json.loads((_folder() / f"{key}.json").read_bytes())
        return Verdict.from_json(data) if data["version"] == VERSION else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        return None


def remember(key: str, verdict: Verdict) -> None:
    with suppress(OSError), replacing(_folder() / f"{key}.json") as partial:
        partial.write_text(json.dumps({"version": VERSION, **asdict(verdict)}), encoding="utf-8")


def forget_all() -> int:
    """How many there were. Raises OSError."""
    files = list(_folder().glob("*.json"))
    for file in files:
        file.unlink(missing_ok=True)
    return len(files)
