"""Says what is probably wrong where the figures point to a mistake in the data set, or to a model of no use."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from yoloscope.errors import InputError
from yoloscope.pictures import Size
from yoloscope.results import Detections, box_ious
from yoloscope.tools.eval.dataset import Dataset, GroundTruth
from yoloscope.tools.eval.evaluation import USUAL_CONF, Evaluation
from yoloscope.tools.eval.matching import SHAPES, Group

_USELESS_BELOW = 0.1
"""Of mAP50, or a classifier's top-1."""
_TELLING_SHARE = 0.1
"""A symptom counts once it touches this share of the labels."""
_HARDLY_EVER = 0.05
_LEAST_MIX_UPS = 3
_FITTING_IOU = 0.6

_CENTRE_AND_SIZE = "centre x, centre y, width, height"
_CORNER_AND_SIZE = "left, top, width, height"
_BOX_READINGS = {
    _CENTRE_AND_SIZE: lambda x, y, width, height: (x - width / 2, y - height / 2, x + width / 2, y + height / 2),
    _CORNER_AND_SIZE: lambda left, top, width, height: (left, top, left + width, top + height),
    "two corners (x1, y1, x2, y2)": lambda x1, y1, x2, y2: (x1, y1, x2, y2),
    "two corners with y first (y1, x1, y2, x2)": lambda y1, x1, y2, x2: (x1, y1, x2, y2),
}


class BoxReadings:
    """Notices boxes whose four numbers mean something else than their format says, by which reading the model fits."""

    def __init__(self, dataset: Dataset) -> None:
        self._name = dataset.name
        self._proper = _CORNER_AND_SIZE if dataset.form == "coco" else _CENTRE_AND_SIZE
        self._count = 0
        self._fitting = Counter[str]()

    def add(self, detections: Detections, labels: Sequence[GroundTruth], size: Size) -> None:
        written = np.array([label.written for label in labels if label.written], np.float32).reshape(-1, 4)
        confident = (detections.xyxy[detections.scores >= USUAL_CONF] / (size * 2)).astype(np.float32)
        self._count += len(written)
        for reading, to_corners in _BOX_READINGS.items():
            boxes = np.column_stack(to_corners(*written.T)).clip(0, 1)
            self._fitting[reading] += int((box_ious(boxes, confident) >= _FITTING_IOU).any(axis=1).sum())

    def check(self) -> None:
        """Refuse the data set if another reading fits far better than the proper one."""
        proper = self._fitting[self._proper]
        for reading, fitting in self._fitting.most_common(1):
            if fitting > 3 * proper and fitting >= _TELLING_SHARE * self._count:
                raise InputError(
                    f"The boxes of {self._name} are probably written as {reading}: read so, {fitting} of "
                    f"{self._count} fit a detection, against {proper} as they should be read.",
                    f"Write them as {self._proper}.",
                )


def diagnose(evaluation: Evaluation) -> str | None:
    """Why the model should not be deployed on these figures, with the likely cause and its fix. None if it may be."""
    is_useless = _is_useless(evaluation)
    cause = _paired_wrongly(evaluation) or _mixed_up(evaluation, least=1 if is_useless else _LEAST_MIX_UPS)
    if cause or not is_useless:
        return cause
    return f"Its {evaluation.headline_name} is only {100 * evaluation.headline():.1f}. {_why_useless(evaluation)}"


def _is_useless(evaluation: Evaluation) -> bool:
    if evaluation.measure == "classify":
        classes = len(evaluation.labelled_classes)
        return evaluation.headline() < _USELESS_BELOW or (classes > 1 and evaluation.headline() <= 1 / classes)
    average = evaluation.average_precision()
    return average is None or average.map50 < _USELESS_BELOW


def _paired_wrongly(evaluation: Evaluation) -> str | None:
    """Classes that were paired by number for want of names, and that the model hardly ever finds, however weakly."""
    if evaluation.unnamed is None:
        return None
    group: Group = "box" if evaluation.measure in SHAPES else "all"
    counts = {class_id: evaluation.counts(0, class_id, group) for class_id in evaluation.labelled_classes}
    unfound = {class_id: each.objects for class_id, each in counts.items() if each.recall < _HARDLY_EVER}
    if not unfound or sum(unfound.values()) < _TELLING_SHARE * evaluation.curve().objects:
        return None
    worst = max(unfound, key=lambda class_id: unfound[class_id])
    return (
        f"{evaluation.unnamed} has no class names, and its numbers may mean other classes: class {worst} was "
        f"taken as {evaluation.classes[worst]}, and {counts[worst].right} of its {unfound[worst]} labels were found. "
        "Name a data set's classes in data.yaml or classes.txt, and a model's with --labels."
    )


def _mixed_up(evaluation: Evaluation, least: int) -> str | None:
    """Classes that the model nearly always calls by one other name, at least `least` times."""
    confusion = evaluation.confusion(0 if evaluation.measure == "classify" else USUAL_CONF)
    mix_ups = [
        (labelled, called, times)
        for (labelled, called), times in confusion.most_common()
        if labelled is not None and called is not None and times >= least and times > 10 * confusion[labelled, labelled]
    ]
    if not mix_ups or sum(times for _, _, times in mix_ups) < _TELLING_SHARE * evaluation.curve().objects:
        return None
    labelled, called, times = mix_ups[0]
    name = evaluation.classes[labelled]
    return (
        f"The class names are probably in another order than the labels' numbers: of the {name} labels, the model "
        f"calls {times} {evaluation.classes[called]} and {confusion[labelled, labelled]} {name}. "
        "Check the order of the data set's names and the model's, and that both count from 0."
    )


def _why_useless(evaluation: Evaluation) -> str:
    if evaluation.measure == "classify":
        return "Check that the pictures are in the right folders, and that this is the trained model."
    boxes = evaluation.average_precision(group="box")
    if boxes and boxes.map50 >= _USELESS_BELOW:
        if evaluation.measure == "pose":
            return "Its boxes fit but its keypoints do not: check that the labels list them in the model's order."
        return "Its boxes fit but its masks do not: check the labels' outlines, and the model's training and export."
    if evaluation.curve(group="small").objects > evaluation.curve().objects / 2:
        return "Most of the objects are small: try tiles (--tiles auto) or a larger --input-size, and check the labels."
    counts = evaluation.counts(USUAL_CONF)
    if not counts.right + counts.false:
        return (
            f"It detects nothing with a score of {USUAL_CONF:g} or more: check that it was trained on pictures like "
            "these, and that `yoloscope inspect` reads it rightly."
        )
    return (
        "Few of its detections fit a label: check that the labels belong to these pictures, and that the model was "
        "trained on their classes. The worst pictures in the report (--report) show both."
    )
