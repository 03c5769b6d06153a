"""Labelled pictures, whichever way they are stored."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from yoloscope.errors import InputError, Notice, Notify
from yoloscope.pictures import Size

MOST_REPORTED = 20

Outline = list[list[float]] | dict[str, Any]
"""Polygons of x, y, x, y..., or COCO's run lengths."""


@dataclass(frozen=True)
class GroundTruth:
    """One labelled object, in pixels of the upright picture. A picture's class is a label as large as the picture."""

    class_id: int
    xyxy: tuple[float, float, float, float]
    area: float
    """Of the object itself where that is known, as against its box."""
    crowd: bool = False
    """A region in which nothing is right, false or missed."""
    outline: Outline | None = None
    keypoints: Sequence[float] | None = None
    """x, y and a visibility for each, which is 0 where the point is not labelled."""
    written: Sequence[float] | None = None
    """The box's four numbers as its file has them, in fractions of the picture."""


@dataclass(frozen=True)
class Sample:
    path: Path
    labels: Callable[[Size], list[GroundTruth]]
    """Given the picture's size. They are read on demand, so that a large set takes little memory."""
    label_file: Path | None = None
    """Where its labels are, or belong if it has none. None where the picture's folder is its label."""


@dataclass
class LabelSummary:
    """What a set's labels hold, gathered as they are checked."""

    used: set[int] = field(default_factory=set)
    """The classes that have a label."""
    most_labels: int = 0
    """In one picture."""
    count: int = 0
    outlined: int = 0
    """How many of them have a polygon or a mask."""
    keypoint_count: int = 0

    def add_picture(self, labels: Sequence[GroundTruth]) -> None:
        self.most_labels = max(self.most_labels, len(labels))
        for label in labels:
            self.used.add(label.class_id)
            self.count += 1
            self.outlined += label.outline is not None
            if label.keypoints and any(label.keypoints[2::3]):
                self.keypoint_count = self.keypoint_count or len(label.keypoints) // 3


@dataclass(frozen=True)
class Dataset:
    name: str
    form: Literal["coco", "yolo", "folders"]
    classes: tuple[str, ...]
    """By id. A class that the set does not name has its number."""
    samples: Sequence[Sample]
    summary: LabelSummary
    split: str | None = None
    left_out: int = 0
    """Pictures that are not among the samples, because they are missing or have a bad label."""

    @cached_property
    def root(self) -> Path:
        """The deepest folder that holds every picture, and their label files unless all share one."""
        files = [sample.path for sample in self.samples]
        if self.form == "yolo":
            files += [sample.label_file for sample in self.samples if sample.label_file]
        folders = {file.parent for file in files}
        # commonpath would refuse pictures on two drives.
        return Path(*os.path.commonprefix([folder.parts for folder in folders]))  # noqa: RUF071

    def short_path(self, file: Path) -> str:
        """A file's path from `root`, which tells door/0001.jpg from yard/0001.jpg."""
        return (file.relative_to(self.root) if file.is_relative_to(self.root) else file).as_posix()


def report_left_out(name: str, problems: Sequence[str], kept: int, total: int, remedy: str, notify: Notify) -> None:
    """Report why pictures are left out, as `bad_input`. With none `kept`, the data set is refused."""
    if not problems:
        return
    if not kept:
        raise InputError("\n".join([f"No picture of {name} has usable labels.", *problems[:5]]), remedy)
    lines = list(problems[:MOST_REPORTED])
    if len(problems) > MOST_REPORTED:
        lines.append(f"… and {len(problems) - MOST_REPORTED} more.")
    lines.append(f"{total - kept} of {total} pictures are left out of every figure. {remedy}")
    notify(Notice("\n".join(lines), "bad_input"))
