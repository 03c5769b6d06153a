"""Evaluations as one page: curves, tables, and the pictures on which the models fail."""

import base64
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from yoloscope.errors import InputError
from yoloscope.imaging.image_file import read_picture
from yoloscope.pictures import Pixels
from yoloscope.tools import pages
from yoloscope.tools.eval import figures as tables
from yoloscope.tools.eval.dataset import Dataset, Sample
from yoloscope.tools.eval.evaluation import LEAST_CONF, Evaluation
from yoloscope.tools.eval.marks import Mark
from yoloscope.tools.eval.scoring import Scored

# Together these keep the page under 15 MB, whatever the data set.
_PICTURES = 24
_CHANGED = 6
_MOST_JPEG_BYTES = 80_000
_MOST_MARKS = 200
_SIDE, _CROP_SIDE = 720, 300

_MATRIX_CLASSES = 20
_CURVE_CLASSES = 5
_LISTED = 200
_CONFIDENT = 0.5

_NUMBER_PX, _PHONE_PX = 18, 340
"""An error's number, and the longer side of an enlarged picture on a small screen."""


@dataclass(frozen=True)
class _ErrorGroup:
    """A picture's errors of one kind and class: a line of its caption."""

    marks: list[Mark]
    places: list[tuple[float, float]]
    """Where the line's number is drawn, in fractions of the picture."""


@dataclass(frozen=True)
class _Thumbnail:
    """A picture, or a part of one, with marks whose corners are in its own fractions."""

    path: str
    label_file: str | None
    jpeg: str
    aspect: float
    marks: list[Mark]
    errors: Counter[str]
    groups: list[_ErrorGroup]


def as_html(runs: Mapping[str, Scored], figures: Mapping[str, tables.Figures]) -> bytes:
    """The page. Both mappings go by the models' titles. The others are held against the first model."""
    first, *others = runs
    verdict = tables.judge(runs)
    changes = {}
    if verdict.is_like_for_like:
        changes = {title: _changes(runs[first], runs[title], max(_CHANGED // len(others), 1)) for title in others}
    return pages.render(
        "eval.html",
        figures=figures,
        tables=tables,
        verdict=verdict,
        first=first,
        recall_curves={title: _recall_curve(run.evaluation) for title, run in runs.items()},
        details={title: _details(run, max(_PICTURES // len(runs), 3)) for title, run in runs.items()},
        changes=changes,
        by_class=_by_class(runs),
        root=runs[first].evaluation.dataset.root,
    )


def _by_class(runs: Mapping[str, Scored]) -> dict[str, object] | None:
    """Each model's headline figure for the classes that all know, those whose difference touches most objects first."""
    evaluations = [run.evaluation for run in runs.values()]
    first = evaluations[0]
    shared = set.intersection(*(set(each.labelled_classes) for each in evaluations))
    if not shared or any(each.measure != first.measure for each in evaluations):
        return None
    scores = {class_id: [100 * each.headline([class_id]) for each in evaluations] for class_id in sorted(shared)}
    objects = {class_id: first.curve(class_id).objects for class_id in scores}
    ranked = sorted(scores, key=lambda class_id: -np.ptp(scores[class_id]) * objects[class_id])
    rows = [(first.classes[class_id], objects[class_id], scores[class_id]) for class_id in ranked]
    return {"measure": first.headline_name, "rows": rows}


def _details(run: Scored, count: int) -> dict[str, object]:
    evaluation, conf, names = run.evaluation, run.conf, run.evaluation.classes
    errors, confusion = evaluation.errors(conf), evaluation.confusion(conf)
    labelled = Counter[int]()
    for (truth, _), times in confusion.items():
        labelled.update({} if truth is None else {truth: times})
    confident = max(conf, _CONFIDENT)
    unlabelled = [] if evaluation.measure == "classify" else evaluation.unlabelled(confident)
    mixed = [
        (names[a], names[b], n) for (a, b), n in confusion.most_common() if a is not None and b is not None and a != b
    ]
    dataset = evaluation.dataset
    crops = [_crop(dataset, evaluation.sample(picture), mark) for picture, mark in unlabelled[:count]]
    return {
        "conf_curves": _conf_curves(evaluation),
        "class_curves": {"All": _recall_curve(evaluation)}
        | {
            names[n]: _recall_curve(evaluation, n) for n, _ in labelled.most_common(_CURVE_CLASSES) if len(labelled) > 1
        },
        "matrix": _matrix(run, confusion, labelled),
        "mixed": mixed[:10],
        "faulty": int(np.count_nonzero(errors)),
        "worst": _thumbnails(run, [n for n in evaluation.worst_first(conf)[:count] if errors[n]]),
        "confident": confident,
        "unlabelled_count": len(unlabelled),
        "unlabelled": [(dataset.short_path(evaluation.sample(n).path), mark) for n, mark in unlabelled[:_LISTED]],
        "crops": [crop for crop in crops if crop],
    }


def _recall_curve(evaluation: Evaluation, class_id: int | None = None) -> list[tuple[float, float]]:
    precisions = evaluation.curve(class_id).precisions().tolist()
    reached = [(n / 100, precision) for n, precision in enumerate(precisions) if precision]
    return [*reached, (reached[-1][0] if reached else 0, 0)]


def _conf_curves(evaluation: Evaluation) -> dict[str, list[tuple[float, float]]]:
    confs = sorted({max(n / 100, LEAST_CONF) for n in range(101)} | {evaluation.best_conf})
    counts = [(conf, evaluation.counts(conf)) for conf in confs]
    return {
        "F1": [(conf, each.f1) for conf, each in counts],
        "Precision": [(conf, each.precision) for conf, each in counts if each.right + each.false],
        "Recall": [(conf, each.recall) for conf, each in counts],
    }


def _matrix(
    run: Scored, confusion: Counter[tuple[int | None, int | None]], labelled: Counter[int]
) -> dict[str, object]:
    """The classes with the most labels; then the rest as one; then nothing, which a classifier never finds."""
    evaluation = run.evaluation
    ranked = sorted(evaluation.class_ids(run.conf), key=lambda n: -labelled[n])
    places = {class_id: min(place, _MATRIX_CLASSES) for place, class_id in enumerate(ranked)}
    names = [evaluation.classes[n] for n in ranked[: _MATRIX_CLASSES + 1]]
    if len(ranked) > len(names):
        names[-1] = f"{len(ranked) - _MATRIX_CLASSES} others"
    size = len(names) + (evaluation.measure != "classify")
    cells = np.zeros((size, size), int)
    for pair, times in confusion.items():
        cells[tuple(-1 if n is None else places[n] for n in pair)] += times
    return {"names": names, "rows": cells.tolist(), "lumped": _MATRIX_CLASSES if len(ranked) > len(names) else None}


def _changes(before: Scored, after: Scored, count: int) -> dict[str, object]:
    """For the pictures that got better and worse: how many there are, and the largest changes as pairs."""
    both = np.intersect1d(before.evaluation.pictures, after.evaluation.pictures)
    gains = (before.evaluation.errors(before.conf) - after.evaluation.errors(after.conf))[both]
    changes: dict[str, object] = {}
    for word, amounts in (("better", gains), ("worse", -gains)):
        total = int((amounts > 0).sum())
        pictures = both[np.argsort(-amounts, kind="stable")][: min(total, count)].tolist()
        changes[word] = total, list(zip(_thumbnails(before, pictures), _thumbnails(after, pictures), strict=False))
    return changes


def _thumbnails(run: Scored, pictures: Iterable[int]) -> list[_Thumbnail]:
    thumbnails = []
    for picture in pictures:
        sample = run.evaluation.sample(picture)
        pixels = _pixels(sample.path)
        if pixels is not None:
            # A pair is drawn once, as its detection.
            marks = [mark for mark in run.evaluation.marks(picture, run.conf) if _is_drawn(mark)]
            thumbnails.append(_thumbnail(run.evaluation.dataset, sample, pixels, _SIDE, marks))
    return thumbnails


def _is_drawn(mark: Mark) -> bool:
    return mark.outcome == "missed" if mark.score is None else mark.outcome != "ignored"


def _error_groups(marks: Sequence[Mark], aspect: float) -> list[_ErrorGroup]:
    """Group the errors, and put each one's number just outside a corner where no other number is."""
    size = np.array([min(aspect, 1), min(1 / aspect, 1)]) * _PHONE_PX
    half = _NUMBER_PX / 2 / size
    groups: dict[tuple[str, str, str | None], _ErrorGroup] = {}
    taken = np.zeros((0, 2))
    errors = [mark for mark in marks if mark.outcome != "right"]
    for count, mark in enumerate(sorted(errors, key=lambda mark: -(mark.score or 0))):
        group = groups.setdefault((mark.outcome, mark.name, mark.labelled_as), _ErrorGroup([], []))
        group.marks.append(mark)
        if count >= _MOST_MARKS:
            continue
        (left, top), (right, bottom) = mark.corners.min(axis=0) - half, mark.corners.max(axis=0) + half
        for place in np.clip([(left, top), (right, top), (left, bottom), (right, bottom)], half, 1 - half):
            if not (np.abs(taken - place) < 2 * half).all(axis=1).any():
                taken = np.vstack([taken, place])
                group.places.append((float(place[0]), float(place[1])))
                break
    return list(groups.values())


def _crop(dataset: Dataset, sample: Sample, mark: Mark) -> _Thumbnail | None:
    """The detection, with enough round it to judge it by."""
    pixels = _pixels(sample.path)
    if pixels is None:
        return None
    size = np.array(pixels.shape[1::-1])
    corners = mark.corners * size
    low, high = corners.min(axis=0), corners.max(axis=0)
    sides = np.minimum(max(1.6 * (high - low).max(), 96), size).astype(int)
    left, top = ((low + high - sides) / 2).clip(0, size - sides).astype(int)
    moved = Mark("false", ((corners - (left, top)) / sides).astype(np.float32), mark.name, mark.score)
    return _thumbnail(dataset, sample, pixels[top : top + sides[1], left : left + sides[0]], _CROP_SIDE, [moved])


def _pixels(path: Path) -> Pixels | None:
    """None for a picture that has gone since it was scored."""
    try:
        return read_picture(path)
    except InputError:
        return None


def _thumbnail(dataset: Dataset, sample: Sample, pixels: Pixels, side: int, marks: list[Mark]) -> _Thumbnail:
    height, width = pixels.shape[:2]
    scale = min(side / max(width, height), 1)
    small = cv2.resize(
        pixels, (max(round(width * scale), 1), max(round(height * scale), 1)), interpolation=cv2.INTER_AREA
    )
    for quality in (80, 60, 35, 15, 5):
        jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        if len(jpeg) <= _MOST_JPEG_BYTES:
            break
    return _Thumbnail(
        path=dataset.short_path(sample.path),
        label_file=dataset.short_path(sample.label_file) if sample.label_file else None,
        jpeg=base64.b64encode(jpeg.tobytes()).decode(),
        aspect=width / height,
        marks=sorted(marks, key=lambda mark: mark.outcome != "right")[-_MOST_MARKS:],
        errors=Counter(mark.outcome for mark in marks),
        groups=_error_groups(marks, width / height),
    )
