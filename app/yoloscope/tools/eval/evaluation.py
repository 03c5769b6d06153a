"""One model's matches on a data set, and what follows from them at any confidence, with no new inference."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from yoloscope.pictures import Floats
from yoloscope.tools.eval.dataset import Dataset, Sample
from yoloscope.tools.eval.marks import Mark, Outcome, Points
from yoloscope.tools.eval.matching import THRESHOLDS, Columns, Group, Measure, Rows, has_flag

LEAST_CONF = 0.001
"""No weaker detection is scored."""
USUAL_CONF = 0.25
MEASURE_NAMES = {"box": "Box", "obb": "OBB", "mask": "Mask", "pose": "Pose"}

_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Counts:
    """At an overlap of 0.5. A detection of the wrong class is false, and its label is missed. Shares are in 0..1."""

    right: int
    false: int
    missed: int

    @property
    def objects(self) -> int:
        return self.right + self.missed

    @property
    def precision(self) -> float:
        return self.right / max(self.right + self.false, 1)

    @property
    def recall(self) -> float:
        return self.right / max(self.objects, 1)

    @property
    def f1(self) -> float:
        return 2 * self.right / max(2 * self.right + self.false + self.missed, 1)


@dataclass(frozen=True)
class AveragePrecision:
    """In 0..1: over the overlaps 0.5 to 0.95, and at 0.5."""

    map: float
    map50: float


class Curve:
    """Some detections, best first, against their labels."""

    def __init__(self, detections: Columns, labels: Rows, group: Group = "all", step: int = 0) -> None:
        counted = ~has_flag(detections, "ignored", group, step)
        self._scores = detections["score"][counted]
        self._right = np.concatenate([[0], np.cumsum(has_flag(detections, "hit", group, step)[counted])])
        self.objects = int((~has_flag(labels, "ignored", group)).sum())

    def counts(self, conf: float) -> Counts:
        shown = int(self._shown(np.array(conf)))
        right = int(self._right[shown])
        return Counts(right, shown - right, self.objects - right)

    def best_conf(self) -> float | None:
        """Where F1 is highest, in steps of 0.001; of a range that is equally good, the middle. None if it is 0."""
        confs = np.arange(1, 1001) / 1000
        shown = self._shown(confs)
        f1 = self._right[shown] / np.maximum(shown + self.objects, 1)
        best = np.flatnonzero(f1 == f1.max())
        return float(confs[best[len(best) // 2]]) if f1.max() else None

    def precisions(self) -> NDArray[np.float64]:
        """The best precision with a recall of at least 0, 0.01, ... 1."""
        right = self._right[1:]
        envelope = np.maximum.accumulate((right / np.arange(1, len(right) + 1))[::-1])[::-1]
        return np.append(envelope, 0)[np.searchsorted(right / max(self.objects, 1), _RECALLS)]

    def _shown(self, confs: NDArray[np.float64]) -> NDArray[np.int64]:
        return len(self._scores) - np.searchsorted(self._rising, confs.astype(np.float32))

    @cached_property
    def _rising(self) -> Floats:
        return self._scores[::-1].copy()


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A picture goes by its position among the data set's samples. `detections` and `labels` are grouped by picture."""

    dataset: Dataset
    classes: tuple[str, ...]
    """The data set's, then those that only a classifier has."""
    measure: Measure
    pictures: Sequence[int]
    """Those that were scored."""
    detections: Rows
    labels: Rows
    points: Sequence[Points] = ()
    """The outlines or keypoints that the rows refer to."""
    top5: float | None = None
    unnamed: str | None = None
    """The model or data set that has no class names, if the classes were paired by number."""
    _average_precisions: dict[Group, dict[int, list[float]]] = field(default_factory=dict, init=False)

    def sample(self, picture: int) -> Sample:
        return self.dataset.samples[picture]

    @cached_property
    def best_conf(self) -> float:
        """Where F1 over all objects is highest. A classifier answers whatever its confidence."""
        return 0.0 if self.measure == "classify" else self.curve().best_conf() or USUAL_CONF

    @property
    def headline_name(self) -> str:
        return "top-1" if self.measure == "classify" else f"{MEASURE_NAMES[self.measure]} mAP"

    def headline(self, class_ids: Collection[int] | None = None) -> float:
        """The figure that models are ranked by, in 0..1: mAP by the measure, or top-1. By default, of all classes."""
        chosen = self.labelled_classes if class_ids is None else class_ids
        if self.measure == "classify":
            counts = [self.counts(0, class_id) for class_id in chosen]
            return sum(each.right for each in counts) / max(sum(each.objects for each in counts), 1)
        averages = [self.average_precision(class_id) for class_id in chosen]
        return sum(each.map for each in averages if each) / max(len(averages), 1)

    def counts(self, conf: float, class_id: int | None = None, group: Group = "all") -> Counts:
        return self.curve(class_id, group).counts(conf)

    def curve(self, class_id: int | None = None, group: Group = "all") -> Curve:
        if class_id is None and group == "all":
            return self._overall
        return Curve(*self._of_class(class_id), group)

    @cached_property
    def labelled_classes(self) -> list[int]:
        return np.unique(self.labels["class_id"][~has_flag(self.labels, "ignored")]).tolist()

    def class_ids(self, conf: float) -> list[int]:
        """The classes with a label, or with a detection at that confidence."""
        shown = (self.detections["score"] >= conf) & ~has_flag(self.detections, "ignored")
        return sorted({*np.unique(self.detections["class_id"][shown]).tolist(), *self.labelled_classes})

    def average_precision(self, class_id: int | None = None, group: Group = "all") -> AveragePrecision | None:
        """Of one class, or the mean of those that have labels. None where there are none."""
        known = self._average_precisions
        if group not in known:
            known[group] = {}
            for each in np.unique(self.labels["class_id"][~has_flag(self.labels, "ignored", group)]).tolist():
                rows = self._of_class(each)
                known[group][each] = [Curve(*rows, group, n).precisions().mean() for n in range(len(THRESHOLDS))]
        table = np.array([steps for each, steps in known[group].items() if class_id in (None, each)])
        return AveragePrecision(float(table.mean()), float(table[:, 0].mean())) if len(table) else None

    def marks(self, picture: int, conf: float) -> list[Mark]:
        """The picture's labels, then its detections from the best down."""
        detections = self.detections[self.detections["picture"] == picture]
        detections = detections[detections["score"] >= conf]
        wrong = self._is_wrong(detections, conf)
        mistaken = set(detections["mistaken"][wrong].tolist())
        marks = []
        for row in np.flatnonzero(self.labels["picture"] == picture).tolist():
            label = self.labels[row]
            outcome: Outcome = "wrong" if row in mistaken else "missed"
            marks.append(self._mark(label, "right" if label["found_at"] >= conf else outcome))
        for detection, is_wrong in zip(detections, wrong, strict=True):
            outcome = "wrong" if is_wrong else "false"
            truth = self.classes[self.labels["class_id"][detection["mistaken"]]] if is_wrong else None
            score = float(detection["score"])
            marks.append(self._mark(detection, "right" if has_flag(detection, "hit") else outcome, score, truth))
        return marks

    def _mark(self, row: Rows, outcome: Outcome, score: float | None = None, labelled_as: str | None = None) -> Mark:
        points = self.points[int(row["points"])] if row["points"] >= 0 else None
        return Mark(
            outcome="ignored" if has_flag(row, "ignored") else outcome,
            corners=row["corners"].astype(np.float32),
            name=self.classes[int(row["class_id"])],
            score=score,
            labelled_as=labelled_as,
            outline=points if self.measure == "mask" else None,
            keypoints=points if self.measure == "pose" else None,
        )

    def errors(self, conf: float, outcome: Outcome | None = None) -> NDArray[np.int64]:
        """For every sample: its misses, false positives and wrong classes, or only those of one `outcome`."""
        false, count = self._false(conf), len(self.dataset.samples)
        is_wrong = self._is_wrong(false, conf)
        wrong = np.bincount(false["picture"][is_wrong], minlength=count)
        counts = {
            "missed": np.bincount(self._missed(conf)["picture"], minlength=count) - wrong,
            "false": np.bincount(false["picture"][~is_wrong], minlength=count),
            "wrong": wrong,
        }
        return counts[outcome] if outcome else counts["missed"] + counts["false"] + wrong

    def worst_first(self, conf: float, outcome: Outcome | None = None) -> list[int]:
        """The scored pictures: the most errors first, and among equals the most confident false positive.

        With an `outcome`, only the pictures that have such an error.
        """
        false, boldest = self._false(conf), np.zeros(len(self.dataset.samples), np.float32)
        np.maximum.at(boldest, false["picture"], false["score"])
        errors = self.errors(conf, outcome)
        pictures = np.flatnonzero(errors) if outcome else np.sort(self.pictures)
        return pictures[np.lexsort((-boldest[pictures], -errors[pictures]))].tolist()

    def confusion(self, conf: float) -> Counter[tuple[int | None, int | None]]:
        """How often each labelled class was found as each class. None is no label, or no detection."""
        false = self._false(conf)
        wrong, counted = self._is_wrong(false, conf), self.labels[~has_flag(self.labels, "ignored")]
        truths = self.labels["class_id"][false["mistaken"][wrong]].tolist()
        table: Counter[tuple[int | None, int | None]] = Counter()
        table.update(
            (each, each if at >= conf else None)
            for each, at in zip(counted["class_id"].tolist(), counted["found_at"], strict=True)
        )
        table.update(zip(truths, false["class_id"][wrong].tolist(), strict=True))
        table.subtract((each, None) for each in truths)
        table.update((None, each) for each in false["class_id"][~wrong].tolist())
        return +table

    def unlabelled(self, conf: float) -> list[tuple[int, Mark]]:
        """The detections that lie on no label of any class, best first, each with its picture."""
        detections = self._false(conf)
        detections = detections[detections["alone"]]
        ranked = detections[np.argsort(-detections["score"], kind="stable")]
        return [(int(row["picture"]), self._mark(row, "false", float(row["score"]))) for row in ranked]

    def _false(self, conf: float) -> Rows:
        shown = self.detections[self.detections["score"] >= conf]
        return shown[~has_flag(shown, "hit") & ~has_flag(shown, "ignored")]

    def _missed(self, conf: float) -> Rows:
        return self.labels[(self.labels["found_at"] < conf) & ~has_flag(self.labels, "ignored")]

    def _is_wrong(self, detections: Rows, conf: float) -> NDArray[np.bool_]:
        """A detection on a label that is also found rightly is only false."""
        wrong = detections["mistaken"] >= 0
        wrong[wrong] = self.labels["found_at"][detections["mistaken"][wrong]] < conf
        return wrong

    def _of_class(self, class_id: int | None) -> tuple[Columns, Rows]:
        order, ids = self._ranking
        rows = order if class_id is None else order[ids == class_id]
        labels = self.labels if class_id is None else self.labels[self.labels["class_id"] == class_id]
        return {name: self.detections[name][rows] for name in ("score", "hit", "ignored")}, labels

    @cached_property
    def _ranking(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """The detections' rows from the best down, and their classes."""
        order = np.argsort(-self.detections["score"], kind="stable").astype(np.uint32)
        return order, self.detections["class_id"][order]

    @cached_property
    def _overall(self) -> Curve:
        return Curve(*self._of_class(None))
