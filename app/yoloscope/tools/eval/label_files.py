"""Reads YOLO's label files: a line for each object, in fractions of the picture."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from yoloscope.errors import InputError, Notice, Notify
from yoloscope.pictures import Size
from yoloscope.system.documents import read_whole
from yoloscope.tools.eval.dataset import Dataset, GroundTruth, LabelSummary, Sample, report_left_out

MAX_BYTES = 256 << 20
MAX_CLASSES = 50_000

_REMEDY = "Correct those. A box is a class's number, then centre x, centre y, width and height, all in 0..1."
_ROUNDING = 0.01
_OVERHANG = 0.5
"""The corners of an oriented box, and keypoints, may lie outside the picture."""
_SHARE_OF_BOX = 0.53
"""What a person covers of their box on average in COCO, whose tolerances for keypoints go by that area."""


@dataclass(frozen=True)
class LabelFormat:
    classes: tuple[str, ...] = ()
    """Empty where nothing says what the classes are."""
    keypoint_shape: tuple[int, int] | None = None


class _BadLine(ValueError):
    """What is wrong with a line."""


def read_yolo(
    name: str, split: str | None, pictures: Sequence[Path], missing: Sequence[str], form: LabelFormat, notify: Notify
) -> Dataset:
    """A picture with a bad line is left out: without that label, a right detection would count as false.

    `missing` has a message for each picture that is listed but is not there.
    """
    samples, summary, problems, bare = [], LabelSummary(), list(missing), 0
    files = [label_file(picture) for picture in pictures]
    usual = _usual_place(pictures, files)
    for picture, file in zip(pictures, files, strict=True):
        labels, bad = _read(file, form, (1, 1))
        problems += bad
        if not bad:
            samples.append(Sample(picture, partial(_labels, picture, form), file or _label_places(picture)[usual:][0]))
            bare += file is None
            summary.add_picture(labels)
    total = len(pictures) + len(missing)
    report_left_out(name, problems, len(samples) if summary.used else 0, total, _REMEDY, notify)
    if not summary.used:
        raise InputError(
            f"None of the {len(pictures)} pictures of {name} has a label.",
            f"Those of {pictures[0]} belong in {_label_places(pictures[0])[0]}.",
        )
    if bare:
        notify(Notice(f"Pictures with no label file count as empty: {bare} of {len(samples)}."))
    classes = form.classes or tuple(map(str, range(max(summary.used) + 1)))
    return Dataset(name, "yolo", classes, samples, summary, split, total - len(samples))


def label_file(picture: Path) -> Path | None:
    return next(filter(os.path.lexists, _label_places(picture)), None)


def _usual_place(pictures: Sequence[Path], files: Sequence[Path | None]) -> int:
    """Tell which of `_label_places` a set's first label file is in, so that a missing one belongs there too.

    It counts from the end, since a picture outside `images` lacks the first places.
    """
    for picture, file in zip(pictures, files, strict=True):
        if file:
            places = _label_places(picture)
            return places.index(file) - len(places)
    return 0


def _label_places(picture: Path) -> list[Path]:
    """Under `labels` in place of the last `images`, as trainers look; else beside the picture, as darknet has it."""
    beside = picture.with_suffix(".txt")
    parts = beside.parts
    swapped = [n for n, part in enumerate(parts) if part.lower() in ("images", "jpegimages")][-1:]
    apart = [Path(*parts[:n], labels, *parts[n + 1 :]) for n in swapped for labels in ("labels", "Labels")]
    return [*apart, beside, beside.parent / "labels" / beside.name]


def read_lines(path: Path) -> list[str]:
    content = read_whole(path, MAX_BYTES)
    try:
        return [line.strip() for line in content.decode(json.detect_encoding(content)).splitlines()]
    except UnicodeError:
        raise InputError(f"{path} is not Unicode text.", "Save it as UTF-8.") from None


def _labels(picture: Path, form: LabelFormat, size: Size) -> list[GroundTruth]:
    labels, bad = _read(label_file(picture), form, size)
    if bad:
        raise InputError(bad[0], "It has changed since the data set was opened. Correct it.")
    return labels


def _read(file: Path | None, form: LabelFormat, size: Size) -> tuple[list[GroundTruth], list[str]]:
    """A file's labels, and a message for each bad line. A repeated line counts once, as it does in training."""
    try:
        lines = read_lines(file) if file else []
    except InputError as error:
        return [], [error.cause]
    labels, bad = {}, []
    for number, line in enumerate(lines, 1):
        words = tuple(line.partition("#")[0].split())
        if words:
            try:
                labels[words] = _label(words, form, size)
            except _BadLine as error:
                bad.append(f"{file}, line {number}: {error}.")
    return list(labels.values()), bad


def _label(words: tuple[str, ...], form: LabelFormat, size: Size) -> GroundTruth:
    count, values = form.keypoint_shape or (0, 3)
    expected = 5 + count * values
    if len(words) in ((expected + 1,) if count else (6, 10)) and words[-1].isdecimal():
        words = words[:-1]  # CVAT adds the id of a track.
    try:
        first, *numbers = map(float, words)
    except ValueError:
        word = next(word for word in words if not _is_number(word))
        raise _BadLine(f"{word[:40]!r} is not a number" + "; use spaces and decimal points" * ("," in word)) from None
    limit = len(form.classes) or MAX_CLASSES
    if not (first.is_integer() and 0 <= first < limit):
        raise _BadLine(f"there is no class {words[0][:20]}, only 0 to {limit - 1}")
    if len(words) == expected:
        return _box(int(first), numbers, values, size)
    if count:
        raise _BadLine(f"it has {len(words)} numbers, but a class, a box and {count}×{values} keypoints are {expected}")
    if len(words) < 7 or len(words) % 2 == 0:
        hint = "; if the last is a score, remove it" if len(words) == 6 else "; keypoints need kpt_shape in data.yaml"
        raise _BadLine(
            f"it has {len(words)} numbers, which is not a class with a box or a polygon" + hint * (len(words) > 5)
        )
    if 2 in numbers[6::3]:
        raise _BadLine("it seems to have keypoints, which need kpt_shape in data.yaml")
    _check_fractions(numbers, _OVERHANG if len(numbers) == 8 else _ROUNDING)
    points = np.reshape(numbers, (-1, 2)) * size
    (left, top), (right, bottom) = points.min(axis=0).clip(0, size).tolist(), points.max(axis=0).clip(0, size).tolist()
    if right <= left or bottom <= top:
        raise _BadLine("its polygon has no area")
    area = cv2.contourArea(points.astype(np.float32))
    return GroundTruth(int(first), (left, top, right, bottom), area, outline=[points.ravel().tolist()])


def _box(class_id: int, numbers: list[float], values: int, size: Size) -> GroundTruth:
    _check_fractions(numbers[:4], _ROUNDING)
    x, y, width, height = (number * side for number, side in zip(numbers, size * 2, strict=False))
    if width <= 0 or height <= 0:
        raise _BadLine("its box has no area")
    xyxy = max(x - width / 2, 0), max(y - height / 2, 0), min(x + width / 2, size[0]), min(y + height / 2, size[1])
    keypoints: list[float] = []
    for start in range(4, len(numbers), values):
        x, y, *stated = numbers[start : start + values]
        is_labelled = stated[0] > 0 if stated else min(x, y) >= 0 and max(x, y) > 0
        _check_fractions([x, y] * is_labelled, _OVERHANG)
        keypoints += (x * size[0], y * size[1], 2) if is_labelled else (0, 0, 0)
    area = width * height * (_SHARE_OF_BOX if keypoints else 1)
    return GroundTruth(class_id, xyxy, area, keypoints=keypoints or None, written=numbers[:4])


def _check_fractions(numbers: Sequence[float], slack: float) -> None:
    for number in numbers:
        if not -slack <= number <= 1 + slack:
            raise _BadLine(f"{number:g} is not a fraction of the picture, from 0 to 1")


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
