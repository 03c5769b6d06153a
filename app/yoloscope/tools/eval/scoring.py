"""Runs a model over a data set, and matches each picture as its result comes."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from yoloscope.config import Config
from yoloscope.errors import InputError, Notice, Notify, ignore
from yoloscope.imaging.image_file import opened
from yoloscope.model.model import Model
from yoloscope.model.options import Thresholds
from yoloscope.options import flags
from yoloscope.pictures import Size
from yoloscope.pipeline.batch import results_of
from yoloscope.results import Detections
from yoloscope.sources.images import PictureSource
from yoloscope.system.shell import quoted
from yoloscope.tools.eval import marks
from yoloscope.tools.eval.categories import class_names, pair_classes, unnamed_side
from yoloscope.tools.eval.dataset import MOST_REPORTED, Dataset, GroundTruth, Sample, report_left_out
from yoloscope.tools.eval.diagnosis import BoxReadings, diagnose
from yoloscope.tools.eval.evaluation import LEAST_CONF, Evaluation
from yoloscope.tools.eval.matching import DETECTION, LABEL, SHAPES, Measure, Rows, match
from yoloscope.tools.eval.other_formats import refuse_other_formats
from yoloscope.tools.eval.overlaps import COCO_SIGMAS

MAX_OBJECTS = 100
_LEAST_OUTLINED_SCORE = 0.01
"""A weaker detection is drawn as its box: there are many, and each outline costs time and memory."""
_RATE_WINDOW = 8


class Matcher:
    """Gathers one model's matches. Making one refuses a data set that does not fit the model."""

    def __init__(self, model: Model, config: Config, dataset: Dataset, notify: Notify = ignore) -> None:
        self._dataset = dataset
        self._name = model.name
        self._notify = notify
        self._measure = _measure(model, dataset, notify)
        # COCO's limit of 100 would cap the recall on crowded pictures.
        most = max(MAX_OBJECTS, math.ceil(1.5 * dataset.summary.most_labels))
        thresholds = config.thresholds(model.labels, Thresholds(max_objects=most))
        labels = thresholds.merge.labels if thresholds.merge else model.labels
        self._pairs = pair_classes(model.name, labels, dataset, thresholds.classes, notify)
        self._scored = set(self._pairs.values())
        self._classes = class_names(labels, dataset)
        self._unnamed = unnamed_side(model.name, labels, dataset)
        self.config = config.but(conf=LEAST_CONF, max_objects=thresholds.max_objects)
        """What to run the model with. mAP and the best confidence need the weak detections, whatever --conf says."""
        if model.task == "classify":  # An answer that the data set does not know is still a wrong one.
            others = [n for n in range(len(labels)) if n not in self._pairs]
            self._pairs |= {class_id: n for n, class_id in enumerate(others, len(self._classes))}
            self._classes += tuple(labels[n] for n in others)
        elif len(self._pairs) < len(labels):
            self.config = self.config.but(classes=tuple(self._pairs))
        self._pictures: list[int] = []
        self._detections = bytearray()
        self._labels = bytearray()
        self._points: list[marks.Points] = []
        self._in_top5 = 0
        self._box_readings = BoxReadings(dataset)
        self._failures: list[InputError] = []
        self._is_resumed = False

    def resume(self, earlier: Evaluation, without: Sequence[int]) -> None:
        """Start from an earlier evaluation of the same model, less the pictures that are to be added again."""
        is_kept = ~np.isin(earlier.labels["picture"], without)
        detections = earlier.detections[~np.isin(earlier.detections["picture"], without)]
        is_mistaken = detections["mistaken"] >= 0
        detections["mistaken"][is_mistaken] = np.cumsum(is_kept)[detections["mistaken"][is_mistaken]] - 1
        self._detections = bytearray(detections.tobytes())
        self._labels = bytearray(earlier.labels[is_kept].tobytes())
        self._pictures = sorted(set(earlier.pictures) - set(without))
        self._points = list(earlier.points)
        self._is_resumed = True

    def add(self, picture: int, found: Detections, size: Size) -> None:
        """Match one picture, by its position among the data set's samples. One whose labels fail is left out."""
        try:
            labels = [label for label in self._dataset.samples[picture].labels(size) if label.class_id in self._scored]
        except InputError as error:
            self._failures.append(error)
            if len(self._failures) > MOST_REPORTED and not self._pictures:
                raise
            return
        found = found[np.isin(found.class_ids, list(self._pairs))]
        found = replace(found, class_ids=np.array([self._pairs[n] for n in found.class_ids.tolist()], np.int64))
        if self._measure == "classify":
            if not labels:
                return
            self._in_top5 += labels[0].class_id in found.class_ids[:5]
            found = found[:1]
        self._check_keypoints(found)
        self._box_readings.add(found, labels, size)
        detections, known = match(found, labels, size, self._measure)
        if self._measure in SHAPES:
            self._keep_shapes(detections, found, known, labels, size)
        detections["picture"] = known["picture"] = picture
        detections["mistaken"][detections["mistaken"] >= 0] += len(self._labels) // LABEL.itemsize
        self._detections += detections.tobytes()
        self._labels += known.tobytes()
        self._pictures.append(picture)

    def evaluation(self) -> Evaluation:
        """What the matches come to. No picture can be added afterwards."""
        name = self._dataset.name
        if self._failures:
            causes = [error.cause for error in self._failures]
            scored = len(self._pictures)
            report_left_out(name, causes, scored, scored + len(causes), self._failures[0].remedy, self._notify)
        if not self._pictures:
            raise InputError(f"No picture of {name} can be read.", "Check that they open in a viewer.")
        if not self._is_resumed:  # A few pictures say nothing about how the whole set is written.
            self._box_readings.check()
        return Evaluation(
            dataset=self._dataset,
            classes=self._classes,
            measure=self._measure,
            pictures=self._pictures,
            detections=np.frombuffer(self._detections, DETECTION),
            labels=np.frombuffer(self._labels, LABEL),
            points=self._points,
            top5=self._in_top5 / len(self._pictures) if self._measure == "classify" else None,
            unnamed=self._unnamed,
        )

    def _keep_shapes(
        self, detections: Rows, found: Detections, known: Rows, labels: Sequence[GroundTruth], size: Size
    ) -> None:
        """Keep the outlines or keypoints for drawing, and note in the rows where they are."""
        for row in np.flatnonzero(found.scores >= _LEAST_OUTLINED_SCORE).tolist():
            detections["points"][row] = self._keep(marks.detection_points(found, row, size))
        label_points = marks.label_keypoints if self._measure == "pose" else marks.label_outline
        for row, label in enumerate(labels):
            known["points"][row] = self._keep(label_points(label, size))

    def _keep(self, points: marks.Points | None) -> int:
        if points is None:
            return -1
        self._points.append(points)
        return len(self._points) - 1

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
    problem: str | None = None
    """Why the model should not be deployed on these figures, and what is probably wrong."""

    @property
    def conf(self) -> float:
        """The confidence that precision, recall and F1 are given at: the one asked for, or else the best."""
        if self.config.conf is None or self.evaluation.measure == "classify":
            return self.evaluation.best_conf
        return self.config.conf

    def command(self) -> str:
        """Runs the model as it was scored, at its best confidence."""
        options = {"model": self.model} | self.config.given()
        if self.evaluation.measure != "classify":
            options["conf"] = self.evaluation.best_conf
        most = self.evaluation.dataset.summary.most_labels
        if most > Thresholds.max_objects:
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

    def count() -> None:
        times.append(time.perf_counter())
        picture_done()

    _match_each(matcher, model, dataset, range(len(dataset.samples)), notify, count)
    evaluation = matcher.evaluation()
    return Scored(evaluation, config, model.name, model.device, model.precision, _rate(times), diagnose(evaluation))


def score_again(
    model: Model, scored: Scored, pictures: Sequence[int], notify: Notify, picture_done: Callable[[], None]
) -> Scored:
    """Bring a model's evaluation up to date after the label files of some pictures have changed."""
    dataset = scored.evaluation.dataset
    matcher = Matcher(model, scored.config, dataset)
    matcher.resume(scored.evaluation, without=pictures)
    _match_each(matcher, model, dataset, pictures, notify, picture_done)
    evaluation = matcher.evaluation()
    return replace(scored, evaluation=evaluation, problem=diagnose(evaluation))


def _match_each(
    matcher: Matcher,
    model: Model,
    dataset: Dataset,
    pictures: Sequence[int],
    notify: Notify,
    picture_done: Callable[[], None],
) -> None:
    """Run the model on the pictures, and give each result to the matcher."""
    # A model is compiled for each shape of picture and keeps only the last few, so like shapes go together.
    order = sorted(pictures, key=lambda picture: _aspect(dataset.samples[picture]))
    source = PictureSource(dataset.name, [dataset.samples[picture].path for picture in order], notify)
    waiting = iter(order)
    with closing(results_of(source, model, matcher.config, notify)) as results:
        for result in results:
            picture = next(n for n in waiting if str(dataset.samples[n].path) == result.frame.source)
            matcher.add(picture, result.detections, result.frame.picture.size)
            picture_done()


def _aspect(sample: Sample) -> float:
    with suppress(InputError), opened(sample.path) as image:
        return image.width / image.height
    return 0


def _rate(times: Sequence[float]) -> float | None:
    """The median over short stretches, which leaves out the pauses for compiling."""
    if len(times) < 2 * _RATE_WINDOW:
        return None
    return _RATE_WINDOW / float(np.median(np.subtract(times[_RATE_WINDOW:], times[:-_RATE_WINDOW])))


def _measure(model: Model, dataset: Dataset, notify: Notify) -> Measure:
    """What to judge the model by: its own task's measure. A data set that lacks the labels for it is refused."""
    summary, name = dataset.summary, dataset.name
    if model.task == "classify" and dataset.form != "folders":
        raise InputError(
            f"{model.name} is a classifier, but {name} has labelled objects.",
            "Give a folder that holds a folder of pictures for each class.",
        )
    if model.task != "classify" and dataset.form == "folders":
        refuse_other_formats(Path(name))
        raise InputError(
            f"{model.name} finds objects, but {name} has no label files, only folders that would suit a classifier.",
            "Give a data.yaml, or a folder with images and labels in it.",
        )
    if model.task == "obb" and not summary.outlined:
        raise InputError(
            f"{model.name} gives oriented boxes, but those of {name} are all upright.",
            "Give labels with four corners, or polygons.",
        )
    if model.task == "pose":
        count = summary.keypoint_count
        if not count:
            raise InputError(
                f"{model.name} is a pose model, but {name} has no keypoints.",
                "Give a data.yaml that states kpt_shape, or annotations such as person_keypoints_val2017.json.",
            )
        if count != len(COCO_SIGMAS):
            notify(Notice(f"COCO has no tolerances for {count} keypoints, so each gets a sigma of 1/{count}."))
        return "pose"
    if model.task == "segment":
        if summary.outlined >= summary.count / 2:
            return "mask"
        masks = f"masks for only {summary.outlined} of {summary.count} labels" if summary.outlined else "no masks"
        notify(Notice(f"{name} has {masks}, so only boxes are scored.", "warning"))
    return "box" if model.task in ("detect", "segment") else model.task
