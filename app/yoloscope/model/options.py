"""What a user may choose about a model and its answers."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path
from typing import Literal, Self

from yoloscope.errors import InputError
from yoloscope.model.identify.hints import Hints
from yoloscope.results import Size
from yoloscope.system.folders import user_path

MIN_INPUT_SIDE, MAX_INPUT_SIDE = 32, 4096
_SYNONYMS = (
    ("person", "people", "pedestrian", "human", "man", "men", "woman", "women", "child", "children"),
    ("car", "automobile", "vehicle"),
    ("bicycle", "bike"),
    ("motorcycle", "motorbike"),
    ("airplane", "aeroplane", "plane"),
    ("truck", "lorry"),
    ("boat", "ship"),
    ("couch", "sofa"),
    ("tv", "tvmonitor", "television"),
    ("mouse", "mice"),
    ("knife", "knives"),
)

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

    @classmethod
    def from_arguments(
        cls, device: object, precision: object, input_size: object, labels: object, anchors: object
    ) -> Self:
        """From what a program passed, which may be anything."""
        if not isinstance(device, str):
            raise wrong_type("device", device, 'text, such as "CPU" or "GPU.1"')
        if not isinstance(precision, str):
            raise wrong_type("precision", precision, 'text, such as "auto" or "f32"')
        if not isinstance(input_size, str | Integral):
            raise wrong_type("input_size", input_size, 'a side such as 320, or text such as "640x384" or "export"')
        return cls(
            device,
            precision,
            parse_input_size(str(input_size)),
            None if labels is None else user_path(path_text(labels, "labels")),
            None if anchors is None else user_path(path_text(anchors, "anchors")),
        )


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
            if value is None and name == "iou":
                continue
            if not isinstance(value, Real) or isinstance(value, bool):
                raise wrong_type(name, value, "a number from 0 to 1")
            if not 0 <= float(value) <= 1:
                raise InputError(f"--{name} is {value:g}, but it is a fraction.", "Give a number from 0 to 1.")
        if not isinstance(self.max_objects, Integral):
            raise wrong_type("max_objects", self.max_objects, "a whole number")
        if self.max_objects < 1:
            raise InputError(f"--max-objects is {self.max_objects}.", "Give 1 or more.")


def wrong_type(name: str, value: object, wanted: str) -> InputError:
    return InputError(f"{name} cannot be of type {type(value).__name__}.", f"Pass {wanted}.")


def path_text(value: object, name: str) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str):
        raise wrong_type(name, value, "a file's path, as text or a Path")
    if "\0" in text:
        raise InputError(f"{name} holds a zero byte, which no path can.", "Pass the file's path, not its content.")
    return text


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


def class_ids(wanted: str | int | Iterable[str | int], labels: Sequence[str]) -> frozenset[int]:
    """The ids of classes given by name or number, as a list or with commas between them."""
    plain = [plain_name(label) for label in labels]
    if isinstance(wanted, str):
        wanted = [wanted] if plain_name(wanted) in plain else [word for word in wanted.split(",") if word.strip()]
    elif isinstance(wanted, bytes) or not isinstance(wanted, Iterable):
        wanted = [wanted]  # type: ignore[list-item]
    ids: set[int] = set()
    for word in wanted:
        if not isinstance(word, str | Integral) or isinstance(word, bool):
            raise wrong_type("A class", word, 'names or numbers, such as ["person", 2]')
        name = plain_name(word) if isinstance(word, str) else None
        number = str(word).strip()
        if name in plain:
            ids.update(index for index, label in enumerate(plain) if label == name)
        elif re.fullmatch(r"[0-9]{1,9}", number) and (int(number) < len(labels) or not labels):
            ids.add(int(number))
        else:
            near = _nearest_label(number, labels)
            some = ", ".join(labels[:8]) + (", …" if len(labels) > 8 else "")
            raise InputError(
                f"The model has no class '{number}'.",
                f"Did you mean '{near}'?" if near else f"It has {len(labels)}, numbered from 0: {some}",
            )
    if not ids:
        raise InputError("The list of classes is empty.", "Name some, such as person,car, or leave the option out.")
    return frozenset(ids)


def _nearest_label(word: str, labels: Sequence[str]) -> str | None:
    """Another word for a class, then a class that has the word in its name, and only then a misspelling."""
    by_name, name = {plain_name(label): label for label in labels}, plain_name(word)
    singulars = name, name.removesuffix("s"), name.removesuffix("es"), re.sub("ies$", "y", name)
    synonyms = [other for group in _SYNONYMS if set(singulars) & set(group) for other in group]
    if known := next((other for other in (*singulars, *synonyms) if other in by_name), None):
        return by_name[known]
    within = (label for label in labels if set(singulars) & set(re.split(r"[\s_,-]+", label.casefold())))
    misspelt = (by_name[close] for close in get_close_matches(name, by_name, n=1, cutoff=0.75))
    return next(within, None) or next(misspelt, None)
