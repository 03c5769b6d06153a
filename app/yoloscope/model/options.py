"""What a user may choose about a model and its answers."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from yoloscope.errors import InputError
from yoloscope.model.identify.hints import Hints
from yoloscope.results import Size

MIN_INPUT_SIDE, MAX_INPUT_SIDE = 32, 4096

InputSize = Literal["auto", "export"] | Size
Job = Literal["latency", "throughput"]
"""What a compiled model is tuned for: one frame soonest, or most frames a second."""


@dataclass(frozen=True)
class ModelOptions:
    """How to open and run a model."""

    device: str = "AUTO"
    precision: str = "auto"
    input_size: InputSize = "auto"
    labels: Path | None = None
    anchors: Path | None = None
    overrides: Hints = field(default_factory=Hints)


@dataclass(frozen=True)
class Thresholds:
    """Which of a model's candidates become objects."""

    conf: float = 0.25
    iou: float | None = None
    """None is the head's own default."""
    max_objects: int = 300
    classes: frozenset[int] | None = None

    def __post_init__(self) -> None:
        for name, value in (("conf", self.conf), ("iou", self.iou)):
            if value is not None and not 0 <= value <= 1:
                raise InputError(f"--{name} is {value:g}, but it is a fraction.", "Give a number from 0 to 1.")
        if self.max_objects < 1:
            raise InputError(f"--max-objects is {self.max_objects}.", "Give 1 or more.")


def parse_input_size(text: str) -> InputSize:
    word = text.strip().lower()
    if word == "auto":
        return "auto"
    if word == "export":
        return "export"
    match = re.fullmatch(r"([0-9]{1,6})(?:\s*[x×]\s*([0-9]{1,6}))?", word)
    if not match:
        raise InputError(f"'{text}' is not an input size.", "Give auto, export, a side such as 320, or 640x384.")
    size = int(match[1]), int(match[2] or match[1])
    if not all(MIN_INPUT_SIDE <= side <= MAX_INPUT_SIDE for side in size):
        raise InputError(
            f"An input size of {text} is out of range.", f"Give sides from {MIN_INPUT_SIDE} to {MAX_INPUT_SIDE}."
        )
    return size


def format_input_size(size: InputSize) -> str:
    return size if isinstance(size, str) else f"{size[0]}x{size[1]}"


def plain_name(label: str) -> str:
    """A class name without the case, spaces, hyphens and underscores in which its spellings differ."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", label)).casefold()


def class_ids(wanted: str | Iterable[str | int], labels: Sequence[str]) -> frozenset[int]:
    """The ids of classes given by name or number, as a list or with commas between them."""
    plain = [plain_name(label) for label in labels]
    if isinstance(wanted, str):
        wanted = [wanted] if plain_name(wanted) in plain else [word for word in wanted.split(",") if word.strip()]
    ids: set[int] = set()
    for word in wanted:
        name = plain_name(word) if isinstance(word, str) else None
        number = str(word).strip()
        if name in plain:
            ids.update(index for index, label in enumerate(plain) if label == name)
        elif re.fullmatch(r"[0-9]{1,9}", number) and (int(number) < len(labels) or not labels):
            ids.add(int(number))
        else:
            near = get_close_matches(number.lower(), labels, n=1)
            some = ", ".join(labels[:8]) + (", …" if len(labels) > 8 else "")
            raise InputError(
                f"The model has no class '{number}'.",
                f"Did you mean '{near[0]}'?" if near else f"It has {len(labels)}, numbered from 0: {some}",
            )
    if not ids:
        raise InputError("The list of classes is empty.", "Name some, such as person,car, or leave the option out.")
    return frozenset(ids)
