"""Pairs a model's classes with a data set's, by name."""

from collections.abc import Collection, Sequence

from yoloscope.errors import InputError, Notice, Notify, first_few
from yoloscope.model.options import plain_name
from yoloscope.tools.eval.dataset import Dataset

# Pascal VOC's and darknet's names for COCO's classes.
_SYNONYMS = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}


def usual_name(label: str) -> str:
    """Give a class's name in the one form that its spellings and synonyms share."""
    name = plain_name(label)
    return _SYNONYMS.get(name, name)


def _are_numbers(names: Sequence[str]) -> bool:
    return all(plain_name(name) in (str(n), f"class{n}") for n, name in enumerate(names))


def _pair_by_id(labels: Sequence[str], dataset: Dataset) -> bool:
    """Whether either side has no names. Digits on both sides are names, which may come in any order."""
    are_digits = all(name.isdecimal() for name in (*labels, *dataset.classes))
    is_unnamed = _are_numbers(dataset.classes), _are_numbers(labels)
    return dataset.form == "yolo" and (all(is_unnamed) or (any(is_unnamed) and not are_digits))


def unnamed_side(model_name: str, labels: Sequence[str], dataset: Dataset) -> str | None:
    """The name of the data set or model whose classes take the other's names, for want of their own."""
    if not _pair_by_id(labels, dataset):
        return None
    return dataset.name if _are_numbers(dataset.classes) else model_name


def class_names(labels: Sequence[str], dataset: Dataset) -> tuple[str, ...]:
    """What to call the data set's classes. Where it has only numbers, the model's names serve."""
    if not _pair_by_id(labels, dataset):
        return dataset.classes
    first, second = (labels, dataset.classes) if _are_numbers(dataset.classes) else (dataset.classes, labels)
    return (*first, *second[len(first) :])


def pair_classes(
    model_name: str, labels: Sequence[str], dataset: Dataset, wanted: Collection[int] | None, notify: Notify
) -> dict[int, int]:
    """The data set's id for each class id that has one. Sets that share only a stray name or two are refused."""
    used, classes = sorted(dataset.summary.used), dataset.classes
    unnamed = unnamed_side(model_name, labels, dataset)
    if unnamed:
        names = class_names(labels, dataset)
        taken = first_few([f"{class_id} as {names[class_id]}" for class_id in used])
        notify(Notice(f"{unnamed} has no class names, so classes pair by number ({taken}).", "warning"))
        labels = classes = tuple(map(str, range(max(len(classes), len(labels)))))[: len(labels) or None]
    # Some labelling tools list a parent category under the name of its only child; the one with objects must win.
    exact = {plain_name(classes[n]): n for n in (*range(len(classes)), *used) if n < len(classes)}
    loose = {usual_name(name): category for name, category in exact.items()}
    pairs = {}
    for class_id, name in enumerate(map(plain_name, labels)):
        category = exact.get(name, loose.get(usual_name(name)))
        if category is not None and (wanted is None or class_id in wanted):
            pairs[class_id] = category
    unknown = [dataset.classes[category] for category in used if category not in pairs.values()]
    shared = len(used) - len(unknown)
    if not shared or (wanted is None and len(set(pairs.values())) < min(len(labels), len(used)) / 2):
        ours = list(labels) if wanted is None else [labels[class_id] for class_id in sorted(wanted)]
        raise InputError(
            f"The classes of {model_name} ({first_few(ours)}) do not fit those of {dataset.name} "
            f"({first_few([dataset.classes[category] for category in used])}): {shared} of the names match.",
            "Give a data set of the model's classes, or name its classes with --labels."
            + (" To score only those that match, list them with --classes." if shared else ""),
        )
    if unknown and wanted is None:
        text = f"{len(unknown)} of {len(used)} classes are not scored: {model_name} lacks them ({first_few(unknown)})."
        notify(Notice(text, "warning"))
    return pairs
