"""Pairs a model's classes with the annotations' categories, by name."""

from collections.abc import Collection, Sequence

from yoloscope.errors import InputError, Notice, Notify
from yoloscope.model.options import plain_name
from yoloscope.tools.eval.annotations import Annotations

# Pascal VOC's and darknet's names for COCO's classes.
_SYNONYMS = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (", …" if len(names) > 5 else "")


def pair_classes(
    model_name: str, labels: Sequence[str], annotations: Annotations, wanted: Collection[int] | None, notify: Notify
) -> dict[int, int]:
    """The category of each class id that has one. Sets that share only a stray name or two are refused."""
    used = sorted({found["category_id"] for found in annotations.objects})
    # Some labelling tools list a parent category under the name of its only child; the one with objects must win.
    exact = {plain_name(annotations.categories[n]): n for n in (*range(len(annotations.categories)), *used)}
    loose = {_SYNONYMS.get(name, name): category for name, category in exact.items()}
    pairs = {}
    for class_id, name in enumerate(map(plain_name, labels)):
        category = exact.get(name, loose.get(_SYNONYMS.get(name, name)))
        if category is not None and (wanted is None or class_id in wanted):
            pairs[class_id] = category
    unknown = [annotations.categories[category] for category in used if category not in pairs.values()]
    shared = len(used) - len(unknown)
    if not shared or (wanted is None and len(set(pairs.values())) < min(len(labels), len(used)) / 2):
        ours = list(labels) if wanted is None else [labels[class_id] for class_id in sorted(wanted)]
        raise InputError(
            f"The classes of {model_name} ({_some(ours)}) do not fit the categories of {annotations.name} "
            f"({_some([annotations.categories[category] for category in used])}): {shared} of the names match.",
            "Give annotations of the model's classes, or name its classes with --labels."
            + (" To score only those that match, list them with --classes." if shared else ""),
        )
    if unknown and wanted is None:
        text = (
            f"{len(unknown)} of {len(used)} categories are not scored: the model has no such class ({_some(unknown)})."
        )
        notify(Notice(text, "warning"))
    return pairs
