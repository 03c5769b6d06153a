"""One model's matches on a data set, and what follows from them at any confidence, with no new inference."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from yoloscope.results import Floats, Task
from yoloscope.tools.eval.dataset import Dataset, Sample
from yoloscope.tools.eval.matching import THRESHOLDS, Columns, Group, Rows, Shape, lane

Outcome = Literal["right", "missed", "false", "wrong", "ignored"]

_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Counts:
    """At an overlap of 0.5. A find of the wrong class is false, and its label is missed. The shares are in 0..1."""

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


@dataclass(frozen=True)
class Mark:
    """A find or a label, to draw. A pair gives one of each, with the same outcome."""

    outcome: Outcome
    corners: Floats
    """[4, 2], in fractions of the picture."""
    name: str
    score: float | None = None
    """None for a label."""
    labelled_as: str | None = None
    """For a find of the wrong class."""


class Curve:
    """Some finds, best first, against their labels."""

    def __init__(self, finds: Columns, labels: Rows, group: Group = "box", step: int = 0) -> None:
        counted = ~lane(finds, "ignored", group, step)
        self._scores = finds["score"][counted]
        self._right = np.concatenate([[0], np.cumsum(lane(finds, "hit", group, step)[counted])])
        self.objects = int((~lane(labels, "ignored", group)).sum())

    def counts(self, conf: float) -> Counts:
        shown = int(self._shown(np.array(conf)))
        right = int(self._right[shown])
        return Counts(right, shown - right, self.objects - right)

    def best_conf(self, floor: float) -> float:
        """In steps of 0.001. Of a range that is equally good, the middle."""
        confs = np.unique(np.maximum(np.arange(1001) / 1000, floor))
        shown = self._shown(confs)
        f1 = self._right[shown] / np.maximum(shown + self.objects, 1)
        best = np.flatnonzero(f1 == f1.max())
        return float(confs[best[len(best) // 2 if f1.max() else 0]])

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
    """A picture goes by its position among the data set's samples. `finds` and `labels` are grouped by picture."""

    dataset: Dataset
    classes: tuple[str, ...]
    """The data set's, then those that only a classifier has."""
    task: Task
    shape: Shape | None
    floor: float
    """No weaker find is known."""
    pictures: Sequence[int]
    """Those that were scored."""
    finds: Rows
    labels: Rows
    top5: float | None = None

    def sample(self, picture: int) -> Sample:
        return self.dataset.samples[picture]

    @cached_property
    def best_conf(self) -> float:
        """Where F1 over all objects is highest. A classifier answers whatever its confidence."""
        return 0.0 if self.task == "classify" else self.curve().best_conf(self.floor)

    def counts(self, conf: float, class_id: int | None = None, group: Group = "box") -> Counts:
        return self.curve(class_id, group).counts(conf)

    def curve(self, class_id: int | None = None, group: Group = "box") -> Curve:
        if class_id is None and group == "box":
            return self._overall
        return Curve(*self._of_class(class_id), group)

    @cached_property
    def class_ids(self) -> list[int]:
        """The classes with a label, or with a find at the best confidence."""
        shown = (self.finds["score"] >= self.best_conf) & ~lane(self.finds, "ignored")
        labelled = self.labels["class_id"][~lane(self.labels, "ignored")]
        return np.union1d(self.finds["class_id"][shown], labelled).tolist()

    def average_precision(self, class_id: int | None = None, group: Group = "box") -> AveragePrecision | None:
        """Of one class, or the mean of those that have labels. None where there are none."""
        known = self._average_precisions
        if group not in known:
            known[group] = {}
            for each in np.unique(self.labels["class_id"][~lane(self.labels, "ignored", group)]).tolist():
                rows = self._of_class(each)
                known[group][each] = [Curve(*rows, group, n).precisions().mean() for n in range(len(THRESHOLDS))]
        table = np.array([steps for each, steps in known[group].items() if class_id in (None, each)])
        return AveragePrecision(float(table.mean()), float(table[:, 0].mean())) if len(table) else None

    def marks(self, picture: int, conf: float) -> list[Mark]:
        """The picture's labels, then its finds from the best down."""
        finds = self.finds[self.finds["picture"] == picture]
        finds, rows = finds[finds["score"] >= conf], np.flatnonzero(self.labels["picture"] == picture)
        wrong = self._is_wrong(finds, conf)
        mistaken, labels, marks = set(finds["mistaken"][wrong].tolist()), self.labels[rows], []
        for row, label, ignored in zip(rows.tolist(), labels, lane(labels, "ignored"), strict=True):
            outcome: Outcome = "right" if label["found_at"] >= conf else "wrong" if row in mistaken else "missed"
            name, corners = self.classes[label["class_id"]], label["corners"].astype(np.float32)
            marks.append(Mark("ignored" if ignored else outcome, corners, name))
        for find, is_wrong, hit, ignored in zip(finds, wrong, lane(finds, "hit"), lane(finds, "ignored"), strict=True):
            outcome = "ignored" if ignored else "right" if hit else "wrong" if is_wrong else "false"
            truth = self.classes[self.labels["class_id"][find["mistaken"]]] if is_wrong else None
            name, corners = self.classes[find["class_id"]], find["corners"].astype(np.float32)
            marks.append(Mark(outcome, corners, name, float(find["score"]), truth))
        return marks

    def errors(self, conf: float) -> NDArray[np.int64]:
        """For every sample: its misses, false finds and wrong classes."""
        false, count = self._false(conf), len(self.dataset.samples)
        pictures = false["picture"][~self._is_wrong(false, conf)], self._missed(conf)["picture"]
        return np.bincount(np.concatenate(pictures), minlength=count)

    def worst_first(self, conf: float) -> list[int]:
        """All scored pictures: the most errors first, and among equals the most confident false find."""
        false, boldest = self._false(conf), np.zeros(len(self.dataset.samples), np.float32)
        np.maximum.at(boldest, false["picture"], false["score"])
        pictures = np.sort(self.pictures)
        return pictures[np.lexsort((-boldest[pictures], -self.errors(conf)[pictures]))].tolist()

    def confusion(self, conf: float) -> Counter[tuple[int | None, int | None]]:
        """How often each labelled class was found as each class. None is no label, or no find."""
        false = self._false(conf)
        wrong, counted = self._is_wrong(false, conf), self.labels[~lane(self.labels, "ignored")]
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
        """The finds that lie on no label of any class, best first, each with its picture."""
        finds = self._false(conf)
        finds = finds[finds["alone"]]
        return [
            (
                int(find["picture"]),
                Mark("false", find["corners"].astype(np.float32), self.classes[find["class_id"]], float(find["score"])),
            )
            for find in finds[np.argsort(-finds["score"], kind="stable")]
        ]

    def _false(self, conf: float) -> Rows:
        shown = self.finds[self.finds["score"] >= conf]
        return shown[~lane(shown, "hit") & ~lane(shown, "ignored")]

    def _missed(self, conf: float) -> Rows:
        return self.labels[(self.labels["found_at"] < conf) & ~lane(self.labels, "ignored")]

    def _is_wrong(self, finds: Rows, conf: float) -> NDArray[np.bool_]:
        """A find on a label that is also found rightly is only false."""
        wrong = finds["mistaken"] >= 0
        wrong[wrong] = self.labels["found_at"][finds["mistaken"][wrong]] < conf
        return wrong

    def _of_class(self, class_id: int | None) -> tuple[Columns, Rows]:
        order, ids = self._ranking
        rows = order if class_id is None else order[ids == class_id]
        labels = self.labels if class_id is None else self.labels[self.labels["class_id"] == class_id]
        return {field: self.finds[field][rows] for field in ("score", "hit", "ignored")}, labels

    @cached_property
    def _ranking(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """The finds' rows from the best down, and their classes."""
        order = np.argsort(-self.finds["score"], kind="stable").astype(np.uint32)
        return order, self.finds["class_id"][order]

    @cached_property
    def _overall(self) -> Curve:
        return Curve(*self._of_class(None))

    @cached_property
    def _average_precisions(self) -> dict[Group, dict[int, list[float]]]:
        return {}
