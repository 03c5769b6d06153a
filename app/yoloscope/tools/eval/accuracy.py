"""Scores a model on annotated pictures, by COCO's rules."""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yoloscope.config import Config
from yoloscope.errors import InputError, Notice, Notify, ignore
from yoloscope.imaging.image_file import read_picture
from yoloscope.model.model import Model
from yoloscope.model.options import Thresholds
from yoloscope.pipeline.results_of import results_for
from yoloscope.results import ArrayPicture, Detections, Frame, Size
from yoloscope.sinks.rle import encode_mask
from yoloscope.tools.eval.annotations import Annotations
from yoloscope.tools.eval.categories import pair_classes

DEFAULT_THRESHOLDS = Thresholds(conf=0.001, max_objects=100)
_IOU_TYPES = {"box": "bbox", "mask": "segm", "pose": "keypoints"}


@dataclass(frozen=True)
class Score:
    """Average precision in 0..100: over IoU 0.5 to 0.95, and at 0.5."""

    map: float
    map50: float


@dataclass(frozen=True)
class ClassScores:
    label: str
    objects: int
    scores: dict[str, Score]


@dataclass(frozen=True)
class Accuracy:
    images: int
    scores: dict[str, Score]
    """By kind: box, mask or pose."""
    classes: tuple[ClassScores, ...]


def score_model(
    model: Model,
    annotations: Annotations,
    paths: Sequence[Path],
    thresholds: Thresholds = DEFAULT_THRESHOLDS,
    *,
    notify: Notify = ignore,
    picture_done: Callable[[], None] = lambda: None,
) -> Accuracy:
    """`paths` are the files of the annotations' pictures, in their order."""
    if model.task in ("classify", "obb"):
        raise InputError(
            f"{model.name} gives {'no' if model.task == 'classify' else 'oriented'} boxes, which COCO cannot score.",
            "Choose a detection, segmentation or pose model.",
        )
    pairs = pair_classes(model.name, model.labels, annotations, thresholds.classes, notify)
    categories = set(pairs.values())
    truth = [found for found in annotations.objects if found["category_id"] in categories]
    kinds = _kinds(model, annotations.name, truth, notify)
    sizes: list[Size] = []
    found: list[dict[str, Any]] = []
    frames = _frames(annotations, paths, notify)
    classes_wanted = None if thresholds.classes is None else tuple(thresholds.classes)
    config = Config(
        conf=thresholds.conf, iou=thresholds.iou, max_objects=thresholds.max_objects, classes=classes_wanted
    )
    with closing(results_for(frames, model, config)) as results:
        for image_id, result in enumerate(results):
            sizes.append(result.frame.picture.size)
            detections = result.detections
            if "pose" in kinds:
                _check_keypoint_count(model.name, annotations.name, detections, truth)
            found += _entries(detections, image_id, sizes[-1], pairs, "mask" in kinds)
            picture_done()
    by_kind = {kind: score_entries(kind, sizes, truth, found, notify) for kind in kinds}
    counts = Counter(entry["category_id"] for entry in truth if not entry["iscrowd"])
    classes = tuple(
        ClassScores(annotations.categories[n], counts[n], {kind: of[n] for kind, of in by_kind.items() if n in of})
        for n in sorted(counts)
    )
    return Accuracy(len(sizes), {kind: _mean(list(of.values())) for kind, of in by_kind.items()}, classes)


def _mean(scores: Sequence[Score]) -> Score:
    count = max(len(scores), 1)
    return Score(sum(score.map for score in scores) / count, sum(score.map50 for score in scores) / count)


def _kinds(model: Model, name: str, truth: Sequence[dict[str, Any]], notify: Notify) -> list[str]:
    if model.task == "pose":
        if not any(entry.get("num_keypoints") for entry in truth):
            raise InputError(
                f"{model.name} is a pose model, but {name} has no keypoints.",
                "Give keypoint annotations, such as person_keypoints_val2017.json.",
            )
        return ["box", "pose"]
    if model.task == "segment":
        if any("segmentation" in entry for entry in truth):
            return ["box", "mask"]
        notify(Notice(f"{name} has no masks, so only boxes are scored.", "warning"))
    return ["box"]


def _check_keypoint_count(model_name: str, name: str, found: Detections, truth: Sequence[dict[str, Any]]) -> None:
    count = next(len(entry["keypoints"]) // 3 for entry in truth if "keypoints" in entry)
    if found.keypoints is not None and found.keypoints.shape[1] != count:
        raise InputError(
            f"{model_name} gives {found.keypoints.shape[1]} keypoints, but {name} has {count} for each object.",
            "Give annotations with the model's keypoints.",
        )


def _frames(annotations: Annotations, paths: Sequence[Path], notify: Notify) -> Iterator[Frame]:
    for listed, path in zip(annotations.pictures, paths, strict=True):
        picture = ArrayPicture(read_picture(path, notify=notify))
        if listed.size not in (None, picture.size):
            assert listed.size
            turned = " It is turned by its EXIF tag." if listed.size == picture.size[::-1] else ""
            raise InputError(
                f"{path} is {picture.size[0]}x{picture.size[1]}, but {annotations.name} says "
                f"{listed.size[0]}x{listed.size[1]}.{turned}",
                "Give --images the pictures as they were when they were annotated.",
            )
        yield Frame(picture, str(path))


def _entries(
    found: Detections, image_id: int, size: Size, pairs: dict[int, int], with_masks: bool
) -> Iterator[dict[str, Any]]:
    for row, class_id in enumerate(found.class_ids.tolist()):
        if class_id not in pairs:
            continue
        left, top, right, bottom = found.xyxy[row].tolist()
        entry: dict[str, Any] = {
            "image_id": image_id,
            "category_id": pairs[class_id],
            "score": float(found.scores[row]),
        }
        entry["bbox"] = [left, top, right - left, bottom - top]
        if with_masks and found.masks:
            entry["segmentation"] = encode_mask(found.masks[row], size)
        if found.keypoints is not None:
            entry["keypoints"] = found.keypoints[row].ravel().tolist()
        yield entry


def score_entries(
    kind: str,
    sizes: Sequence[Size],
    truth: Sequence[dict[str, Any]],
    found: Sequence[dict[str, Any]],
    notify: Notify = ignore,
) -> dict[int, Score]:
    """The score of each category that has objects."""
    count = next((len(entry["keypoints"]) // 3 for entry in truth if "keypoints" in entry), 0)
    known = [_completed(entry, kind, count) for entry in truth]
    guessed = [{**entry, "id": n, "iscrowd": 0, "area": 1.0} for n, entry in enumerate(found, 1)]
    categories = sorted({entry["category_id"] for entry in known})
    with redirect_stdout(io.StringIO()):  # pycocotools prints its progress
        scoring = COCOeval(_indexed(sizes, categories, known), _indexed(sizes, categories, guessed), _IOU_TYPES[kind])
        # Only the figure over all object sizes is reported, and each further range costs as much again.
        scoring.params.areaRng, scoring.params.areaRngLbl = [[0, float("inf")]], ["all"]
        scoring.params.maxDets = scoring.params.maxDets[-1:]
        if kind == "pose" and count != len(scoring.params.kpt_oks_sigmas):
            scoring.params.kpt_oks_sigmas = np.full(count, 1 / count)
            notify(Notice(f"COCO has no tolerances for {count} keypoints, so each gets a sigma of 1/{count}."))
        scoring.evaluate()
        scoring.accumulate()
    precision = scoring.eval["precision"][..., 0, 0] * 100  # IoU threshold × recall × category; negative where none
    return {
        category: Score(float(precision[..., n].mean()), float(precision[0, :, n].mean()))
        for n, category in enumerate(categories)
        if precision[0, 0, n] >= 0
    }


def _completed(entry: dict[str, Any], kind: str, keypoint_count: int) -> dict[str, Any]:
    """An object that lacks the shape being scored is neither a hit nor a miss."""
    if kind == "mask" and "segmentation" not in entry:
        x, y, width, height = entry["bbox"]
        return {**entry, "iscrowd": 1, "segmentation": [[x, y, x + width, y, x + width, y + height, x, y + height]]}
    if kind == "pose" and len(entry.get("keypoints", ())) != keypoint_count * 3:
        return {**entry, "keypoints": [0] * keypoint_count * 3, "num_keypoints": 0}
    return dict(entry)


def _indexed(sizes: Sequence[Size], categories: Sequence[int], entries: list[dict[str, Any]]) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": n, "width": width, "height": height} for n, (width, height) in enumerate(sizes)],
        "categories": [{"id": category} for category in categories],
        "annotations": entries,
    }
    coco.createIndex()
    return coco
