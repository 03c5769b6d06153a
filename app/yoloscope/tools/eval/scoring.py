"""Runs a model over a data set, and matches each picture as its result comes."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace

import numpy as np

from yoloscope.config import Config
from yoloscope.errors import InputError, Notice, Notify, ignore
from yoloscope.imaging.image_file import opened
from yoloscope.model.model import Model
from yoloscope.model.options import Thresholds
from yoloscope.options import flags
from yoloscope.pipeline.results_of import results_of
from yoloscope.results import Detections, Size
from yoloscope.sources.images import PictureSource
from yoloscope.system.shell import quoted
from yoloscope.tools.eval.categories import class_names, pair_classes
from yoloscope.tools.eval.dataset import Dataset, Sample
from yoloscope.tools.eval.evaluation import Evaluation
from yoloscope.tools.eval.matching import FIND, LABEL, Shape, match
from yoloscope.tools.eval.overlaps import COCO_SIGMAS

CONF = 0.001
MAX_OBJECTS = 100
_RATE_WINDOW = 8


class Matcher:
    """Gathers one model's matches. Making one refuses a data set that does not fit the model."""

    def __init__(self, model: Model, config: Config, dataset: Dataset, notify: Notify = ignore) -> None:
        self.shape = _shape(model, dataset, notify)
        # COCO's limit of 100 would cap the recall on crowded pictures.
        most = max(MAX_OBJECTS, math.ceil(1.5 * dataset.summary.most_labels))
        thresholds = config.thresholds(model.labels, Thresholds(conf=CONF, max_objects=most))
        self._pairs = pair_classes(model.name, model.labels, dataset, thresholds.classes, notify)
        self._scored, self._classes = set(self._pairs.values()), class_names(model.labels, dataset)
        self.config = config.but(conf=thresholds.conf, max_objects=thresholds.max_objects)
        """What to run the model with."""
        if model.task == "classify":  # An answer that the data set does not know is still a wrong one.
            others = [n for n in range(len(model.labels)) if n not in self._pairs]
            self._pairs |= {class_id: n for n, class_id in enumerate(others, len(self._classes))}
            self._classes += tuple(model.labels[n] for n in others)
        elif len(self._pairs) < len(model.labels):
            self.config = self.config.but(classes=tuple(self._pairs))
        self._dataset, self._task, self._name, self._floor = dataset, model.task, model.name, thresholds.conf
        self._pictures: list[int] = []
        self._finds, self._labels, self._in_top5 = bytearray(), bytearray(), 0

    def add(self, picture: int, found: Detections, size: Size) -> None:
        """`picture` is a position among the data set's samples."""
        labels = [label for label in self._dataset.samples[picture].labels(size) if label.class_id in self._scored]
        found = found[np.isin(found.class_ids, list(self._pairs))]
        found = replace(found, class_ids=np.array([self._pairs[n] for n in found.class_ids.tolist()], np.int64))
        if self._task == "classify":
            if not labels:
                return
            self._in_top5 += labels[0].class_id in found.class_ids[:5]
            found = found[:1]
        self._check_keypoints(found)
        finds, known = match(found, labels, size, self.shape)
        finds["picture"], known["picture"] = picture, picture
        finds["mistaken"][finds["mistaken"] >= 0] += len(self._labels) // LABEL.itemsize
        self._finds += finds.tobytes()
        self._labels += known.tobytes()
        self._pictures.append(picture)

    def evaluation(self) -> Evaluation:
        """No picture can be added afterwards."""
        if not self._pictures:
            raise InputError(f"No picture of {self._dataset.name} can be read.", "Check that they open in a viewer.")
        rows = np.frombuffer(self._finds, FIND), np.frombuffer(self._labels, LABEL)
        top5 = self._in_top5 / len(self._pictures) if self._task == "classify" else None
        return Evaluation(
            self._dataset, self._classes, self._task, self.shape, self._floor, self._pictures, *rows, top5
        )

    def _check_keypoints(self, found: Detections) -> None:
        count = self._dataset.summary.keypoint_count
        if found.keypoints is not None and found.keypoints.shape[1] != count:
            raise InputError(
                f"{self._name} gives {found.keypoints.shape[1]} keypoints, but {self._dataset.name} has {count}.",
                "Give a data set with the model's keypoints.",
            )


@dataclass(frozen=True)
class Scored:
    """A model's evaluation, and how it was run."""

    evaluation: Evaluation
    config: Config
    """As the user gave it."""
    model: str
    device: str
    precision: str
    fps: float | None
    """Pictures a second, while they were being scored."""

    def command(self) -> str:
        """Runs the model as it was scored, at its best confidence."""
        options = {"model": self.model} | self.config.given()
        if self.evaluation.task != "classify":
            options["conf"] = self.evaluation.best_conf
        if (most := self.evaluation.dataset.summary.most_labels) > Thresholds.max_objects:
            options.setdefault("max_objects", math.ceil(1.5 * most))
        return quoted(["yoloscope", "run", "SOURCE", *flags(options)])


def score(
    model: Model,
    config: Config,
    dataset: Dataset,
    notify: Notify = ignore,
    picture_done: Callable[[], None] = lambda: None,
) -> Scored:
    """A picture that cannot be read is reported as `bad_input`, and left out. `picture_done` may raise, to stop."""
    matcher, times = Matcher(model, config, dataset, notify), []
    # A model is compiled for each shape of picture and keeps only the last few, so like shapes go together.
    order = sorted(range(len(dataset.samples)), key=lambda picture: _aspect(dataset.samples[picture]))
    source = PictureSource(dataset.name, [dataset.samples[picture].path for picture in order], notify)
    waiting = iter(order)
    with closing(results_of([matcher.config], lambda _: model, notify, source=source)) as results:
        for result in results:
            picture = next(n for n in waiting if str(dataset.samples[n].path) == result.frame.source)
            matcher.add(picture, result.detections, result.frame.picture.size)
            times.append(time.perf_counter())
            picture_done()
    return Scored(matcher.evaluation(), config, model.name, model.device, model.precision, _rate(times))


def best_of(runs: Sequence[Scored]) -> Scored:
    """The one with the highest F1 at its own best confidence, which is what it would give in use."""
    return max(runs, key=lambda run: run.evaluation.counts(run.evaluation.best_conf).f1)


def _aspect(sample: Sample) -> float:
    with suppress(InputError), opened(sample.path) as image:
        return image.width / image.height
    return 0


def _rate(times: Sequence[float]) -> float | None:
    """The median over short stretches, which leaves out the pauses for compiling."""
    if len(times) < 2 * _RATE_WINDOW:
        return None
    return _RATE_WINDOW / float(np.median(np.subtract(times[_RATE_WINDOW:], times[:-_RATE_WINDOW])))


def _shape(model: Model, dataset: Dataset, notify: Notify) -> Shape | None:
    summary, name = dataset.summary, dataset.name
    if model.task == "classify" and dataset.form != "folders":
        raise InputError(
            f"{model.name} is a classifier, but {name} has labelled objects.",
            "Give a folder that holds a folder of pictures for each class.",
        )
    if model.task != "classify" and dataset.form == "folders":
        raise InputError(
            f"{model.name} finds objects, but {name} has no label files, only folders that would suit a classifier.",
            "Give a data.yaml, or a folder with images and labels in it.",
        )
    if model.task == "obb" and not summary.has_outlines:
        raise InputError(
            f"{model.name} gives oriented boxes, but those of {name} are all upright.",
            "Give labels with four corners, or polygons.",
        )
    if model.task == "pose":
        if not (count := summary.keypoint_count):
            raise InputError(
                f"{model.name} is a pose model, but {name} has no keypoints.",
                "Give a data.yaml that states kpt_shape, or annotations such as person_keypoints_val2017.json.",
            )
        if count != len(COCO_SIGMAS):
            notify(Notice(f"COCO has no tolerances for {count} keypoints, so each gets a sigma of 1/{count}."))
        return "pose"
    if model.task == "segment" and not summary.has_outlines:
        notify(Notice(f"{name} has no masks, so only boxes are scored.", "warning"))
    return "mask" if model.task == "segment" and summary.has_outlines else None
