"""Chooses a model's class names from the option, its metadata and the files beside it."""

from dataclasses import dataclass
from pathlib import Path

from yoloscope.errors import WrongLabelCount, counted
from yoloscope.model.export import Export
from yoloscope.model.formats.labels import read_labels
from yoloscope.model.formats.opening import is_named_labels
from yoloscope.model.heads.base import Head
from yoloscope.system.folders import MODELS


@dataclass(frozen=True)
class Naming:
    labels: tuple[str, ...]
    origin: str
    notes: tuple[str, ...] = ()


def label_counts(export: Export, labels_file: Path | None) -> tuple[int, ...]:
    """The length of each list of class names that `name_classes` could choose."""
    if labels_file:
        return (len(read_labels(labels_file)),)
    lists = [export.hints.labels, *(labels for _, labels in export.nearby_labels)]
    return tuple(len(labels) for labels in lists if labels)


def name_classes(export: Export, head: Head, labels_file: Path | None) -> Naming:
    count = head.class_count
    if labels_file:
        labels = read_labels(labels_file)
        if count is not None and len(labels) != count:
            raise WrongLabelCount(
                f"{export.path.name} predicts {counted(count, 'class', 'classes')}, but {labels_file.name} has "
                f"{counted(len(labels), 'label')}.\n{head.arithmetic(len(labels))}",
                f"Give a file with {counted(count, 'label')}, or leave out --labels.",
                count,
            )
        return Naming(labels, "--labels")

    # A model that names its own classes has no use for a data set's file that happens to lie beside it.
    named = bool(export.hints.labels) and count in (None, len(export.hints.labels or ()))
    offers = [(path.name, labels) for path, labels in export.nearby_labels if not named or is_named_labels(path)]
    if export.hints.labels:
        offers.insert(0, (export.hints.origins.get("labels", "metadata"), export.hints.labels))
    fitting = next(((origin, labels) for origin, labels in offers if count in (None, len(labels))), None)
    notes = [
        f"{origin} is passed over: it has {counted(len(labels), 'label')}, and the model has "
        f"{counted(count, 'class', 'classes')}."
        for origin, labels in offers
        if count is not None and len(labels) != count
    ]
    if fitting:
        return Naming(fitting[1], fitting[0], tuple(notes))
    if count == 80:
        notes.append("The model names no classes. It has 80, so they are assumed to be COCO's; --labels sets others.")
        return Naming(read_labels(MODELS / "labels" / "coco80.txt"), "assumed to be COCO's", tuple(notes))
    notes.append("The model names no classes, so they are numbered; --labels names them.")
    return Naming(tuple(str(number) for number in range(count or 0)), "numbered", tuple(notes))
