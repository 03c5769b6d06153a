"""What a user may choose about a model and its answers."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from yoloscope import option_parsers as parsers
from yoloscope.errors import InputError
from yoloscope.model.identify.hints import Hints
from yoloscope.option_parsers import InputSize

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
        parsers.fraction(self.conf, "conf")
        parsers.count(self.max_objects, "max_objects")
        if self.iou is not None:
            parsers.fraction(self.iou, "iou")


def plain_name(label: str) -> str:
    """A class name without the case, spaces, hyphens and underscores in which its spellings differ."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", label)).casefold()


def class_ids(wanted: str | int | Iterable[str | int], labels: Sequence[str]) -> frozenset[int]:
    """Give the ids of classes that are named or numbered, as a list or with commas between them."""
    plain = [plain_name(label) for label in labels]
    words = parsers.classes(wanted, "classes")
    with_commas = ",".join(map(str, words))
    if len(words) > 1 and plain_name(with_commas) in plain:  # One name, such as "tench, Tinca tinca".
        words = (with_commas,)
    ids: set[int] = set()
    for word in words:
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
    return frozenset(ids)


def _nearest_label(word: str, labels: Sequence[str]) -> str | None:
    """Another word for a class, then a class that has the word in its name, and only then a misspelling."""
    by_name, name = {plain_name(label): label for label in labels}, plain_name(word)
    singulars = name, name.removesuffix("s"), name.removesuffix("es"), re.sub("ies$", "y", name)
    synonyms = [other for group in _SYNONYMS if set(singulars) & set(group) for other in group]
    for other in (*singulars, *synonyms):
        if other in by_name:
            return by_name[other]
    within = (label for label in labels if set(singulars) & set(re.split(r"[\s_,-]+", label.casefold())))
    misspelt = (by_name[close] for close in get_close_matches(name, by_name, n=1, cutoff=0.75))
    return next(within, None) or next(misspelt, None)
