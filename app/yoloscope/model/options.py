"""What a user may choose about a model and its answers."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np

from yoloscope import option_parsers as parsers
from yoloscope.errors import InputError, first_few
from yoloscope.model.identify.hints import Hints
from yoloscope.option_parsers import Classes, InputSize, Merge
from yoloscope.pictures import Ints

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

_MOST_CLASSES = 100_000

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
class MergedClasses:
    """A model's classes after `--merge`. A merged class has the id of its first member, and no other id changes."""

    model_labels: tuple[str, ...]
    groups: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """Each merged class's name, and its members' ids."""

    @classmethod
    def of(cls, merges: Sequence[Merge], labels: Sequence[str]) -> Self:
        """Refuses a class that the model lacks, or that is merged twice."""
        names = {plain_name(merge.name): merge.name for merge in merges}
        members: dict[str, list[int]] = {name: [] for name in names}
        merged_into: dict[int, str] = {}
        for merge in merges:
            name = plain_name(merge.name)
            for class_id in sorted(class_ids(merge.classes, labels)):
                if class_id > _MOST_CLASSES:
                    raise InputError(f"The model has no class {class_id}.", "Give one of its numbers.")
                if merged_into.setdefault(class_id, name) != name:
                    raise InputError(
                        f"--merge puts '{labels[class_id] if labels else class_id}' into both "
                        f"{names[merged_into[class_id]]} and {merge.name}.",
                        "Name each class once.",
                    )
                members[name].append(class_id)
        for class_id, label in enumerate(labels if merges else ()):
            if plain_name(label) in names and class_id not in merged_into:  # As the car in car=truck,bus.
                members[plain_name(label)].insert(0, class_id)
        return cls(tuple(labels), tuple((names[name], tuple(dict.fromkeys(ids))) for name, ids in members.items()))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Every class's name, by id. The other members of a merged class keep theirs, though no object has them."""
        labels = list(self.model_labels)
        for name, (first, *_) in self.groups:
            labels += map(str, range(len(labels), first + 1))  # A model that names no classes.
            labels[first] = name
        return tuple(labels)

    def label(self, class_id: int) -> str:
        """Give a class's name, or its number where it has none."""
        return self.labels[class_id] if class_id < len(self.labels) else str(class_id)

    def ids(self, wanted: Classes) -> frozenset[int]:
        """Give the ids of classes that are named or numbered. A member's name stands for its whole merged class."""
        new_names = {plain_name(name): members[0] for name, members in self.groups}
        only_new = new_names.keys() - map(plain_name, self.model_labels) if new_names else set()
        names = [plain_name(word) for word in wanted if isinstance(word, str)]
        ids = {new_names[name] for name in names if name in new_names}
        old = [word for word in wanted if isinstance(word, int) or plain_name(word) not in only_new]
        if old:
            ids.update(self.merged_ids(np.array(list(class_ids(old, self.model_labels)))).tolist())
        return frozenset(ids)

    def merged_ids(self, model_ids: Ints) -> Ints:
        merged = model_ids.copy()
        for _, members in self.groups:
            merged[np.isin(model_ids, members)] = members[0]
        return merged

    def model_ids(self, merged_ids: frozenset[int]) -> frozenset[int]:
        """Give the model's own classes that these hold."""
        return merged_ids.union(*(members for _, members in self.groups if members[0] in merged_ids))


@dataclass(frozen=True)
class Thresholds:
    """Which of a model's candidates become objects."""

    conf: float = 0.25
    iou: float | None = None
    """None is the head's own default."""
    max_objects: int = 300
    classes: frozenset[int] | None = None
    """By their ids after `merge`."""
    merge: MergedClasses | None = None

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
            raise InputError(
                f"The model has no class '{number}'.",
                f"Did you mean '{near}'?" if near else f"It has {len(labels)}, numbered from 0: {first_few(labels, 8)}",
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
