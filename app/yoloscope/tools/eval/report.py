"""Evaluations as one page: curves, tables, and the pictures on which the models fail."""

import base64
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from yoloscope.errors import InputError
from yoloscope.imaging.image_file import read_picture
from yoloscope.results import Pixels
from yoloscope.tools import pages
from yoloscope.tools.eval import figures as tables
from yoloscope.tools.eval.evaluation import Evaluation, Mark
from yoloscope.tools.eval.scoring import Scored, best_of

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


@dataclass(frozen=True)
class _Thumbnail:
    """A picture, or a part of one, with marks whose corners are in its own fractions."""

    path: Path
    jpeg: str
    aspect: float
    marks: list[Mark]
    errors: Counter[str]


def as_html(runs: Mapping[str, Scored], figures: Mapping[str, tables.Figures]) -> bytes:
    """Both go by the models' titles. The first model is the one that the others are held against."""
    (first_title, first), *others = ((title, run.evaluation) for title, run in runs.items())
    best, count = best_of(list(runs.values())), max(_PICTURES // len(runs), 3)
    return pages.render(
        "eval.html",
        figures=figures,
        tables=tables,
        best=next(title for title, run in runs.items() if run is best),
        first=first_title,
        recall_curves={title: _recall_curve(run.evaluation) for title, run in runs.items()},
        details={title: _details(run.evaluation, count) for title, run in runs.items()},
        changes={title: _changes(first, other, max(_CHANGED // len(others), 1)) for title, other in others},
    )


def _details(evaluation: Evaluation, count: int) -> dict[str, object]:
    conf, names = evaluation.best_conf, evaluation.classes
    errors, confusion = evaluation.errors(conf), evaluation.confusion(conf)
    labelled = Counter[int]()
    for (truth, _), times in confusion.items():
        labelled.update({} if truth is None else {truth: times})
    confident = max(conf, _CONFIDENT)
    unlabelled = [] if evaluation.task == "classify" else evaluation.unlabelled(confident)
    mixed = [
        (names[a], names[b], n) for (a, b), n in confusion.most_common() if a is not None and b is not None and a != b
    ]
    return {
        "conf_curves": _conf_curves(evaluation),
        "class_curves": {"All": _recall_curve(evaluation)}
        | {
            names[n]: _recall_curve(evaluation, n) for n, _ in labelled.most_common(_CURVE_CLASSES) if len(labelled) > 1
        },
        "matrix": _matrix(evaluation, confusion, labelled),
        "mixed": mixed[:10],
        "faulty": int(np.count_nonzero(errors)),
        "worst": _thumbnails(evaluation, [n for n in evaluation.worst_first(conf)[:count] if errors[n]]),
        "confident": confident,
        "unlabelled_count": len(unlabelled),
        "unlabelled": [(evaluation.sample(picture).path, mark) for picture, mark in unlabelled[:_LISTED]],
        "crops": [
            crop for picture, mark in unlabelled[:count] if (crop := _crop(evaluation.sample(picture).path, mark))
        ],
    }


def _recall_curve(evaluation: Evaluation, class_id: int | None = None) -> list[tuple[float, float]]:
    precisions = evaluation.curve(class_id).precisions().tolist()
    reached = [(n / 100, precision) for n, precision in enumerate(precisions) if precision]
    return [*reached, (reached[-1][0] if reached else 0, 0)]


def _conf_curves(evaluation: Evaluation) -> dict[str, list[tuple[float, float]]]:
    confs = sorted({max(n / 100, evaluation.floor) for n in range(101)} | {evaluation.best_conf})
    counts = [(conf, evaluation.counts(conf)) for conf in confs]
    return {
        "F1": [(conf, each.f1) for conf, each in counts],
        "Precision": [(conf, each.precision) for conf, each in counts if each.right + each.false],
        "Recall": [(conf, each.recall) for conf, each in counts],
    }


def _matrix(
    evaluation: Evaluation, confusion: Counter[tuple[int | None, int | None]], labelled: Counter[int]
) -> dict[str, object]:
    """The classes with the most labels; then the rest as one; then nothing, which a classifier never finds."""
    ranked = sorted(evaluation.class_ids, key=lambda n: -labelled[n])
    places = {class_id: min(place, _MATRIX_CLASSES) for place, class_id in enumerate(ranked)}
    names = [evaluation.classes[n] for n in ranked[: _MATRIX_CLASSES + 1]]
    if len(ranked) > len(names):
        names[-1] = f"{len(ranked) - _MATRIX_CLASSES} others"
    size = len(names) + (evaluation.task != "classify")
    cells = np.zeros((size, size), int)
    for pair, times in confusion.items():
        cells[tuple(-1 if n is None else places[n] for n in pair)] += times
    return {"names": names, "rows": cells.tolist(), "lumped": _MATRIX_CLASSES if len(ranked) > len(names) else None}


def _changes(before: Evaluation, after: Evaluation, count: int) -> dict[str, object]:
    """For the pictures that got better and worse: how many there are, and the largest changes as pairs."""
    both = np.intersect1d(before.pictures, after.pictures)
    gains = (before.errors(before.best_conf) - after.errors(after.best_conf))[both]
    changes: dict[str, object] = {}
    for word, amounts in (("better", gains), ("worse", -gains)):
        pictures = both[np.argsort(-amounts, kind="stable")][: (total := int((amounts > 0).sum()))][:count].tolist()
        changes[word] = total, list(zip(_thumbnails(before, pictures), _thumbnails(after, pictures), strict=False))
    return changes


def _thumbnails(evaluation: Evaluation, pictures: Iterable[int]) -> list[_Thumbnail]:
    thumbnails = []
    for picture in pictures:
        if (pixels := _pixels(path := evaluation.sample(picture).path)) is not None:
            # A pair is drawn once, as its find.
            marks = [mark for mark in evaluation.marks(picture, evaluation.best_conf) if _is_drawn(mark)]
            shown = sorted(marks, key=lambda mark: mark.outcome != "right")[-_MOST_MARKS:]
            thumbnails.append(_thumbnail(path, pixels, _SIDE, shown, Counter(mark.outcome for mark in marks)))
    return thumbnails


def _is_drawn(mark: Mark) -> bool:
    return mark.outcome == "missed" if mark.score is None else mark.outcome != "ignored"


def _crop(path: Path, mark: Mark) -> _Thumbnail | None:
    """The find, with enough round it to judge it by."""
    if (pixels := _pixels(path)) is None:
        return None
    size = np.array(pixels.shape[1::-1])
    corners = mark.corners * size
    low, high = corners.min(axis=0), corners.max(axis=0)
    sides = np.minimum(max(1.6 * (high - low).max(), 96), size).astype(int)
    left, top = ((low + high - sides) / 2).clip(0, size - sides).astype(int)
    moved = Mark("false", ((corners - (left, top)) / sides).astype(np.float32), mark.name, mark.score)
    return _thumbnail(path, pixels[top : top + sides[1], left : left + sides[0]], _CROP_SIDE, [moved], Counter())


def _pixels(path: Path) -> Pixels | None:
    """None for a picture that has gone since it was scored."""
    try:
        return read_picture(path)
    except InputError:
        return None


def _thumbnail(path: Path, pixels: Pixels, side: int, marks: list[Mark], errors: Counter[str]) -> _Thumbnail:
    height, width = pixels.shape[:2]
    scale = min(side / max(width, height), 1)
    small = cv2.resize(
        pixels, (max(round(width * scale), 1), max(round(height * scale), 1)), interpolation=cv2.INTER_AREA
    )
    for quality in (80, 60, 35, 15, 5):
        jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        if len(jpeg) <= _MOST_JPEG_BYTES:
            break
    return _Thumbnail(path, base64.b64encode(jpeg.tobytes()).decode(), width / height, marks, errors)
