"""Labelled pictures, whichever way they are stored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from yoloscope.results import Size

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


@dataclass(frozen=True)
class Sample:
    path: Path
    labels: Callable[[Size], list[GroundTruth]]
    """Given the picture's size. They are read on demand, so that a large set takes little memory."""


@dataclass
class LabelSummary:
    """What a set's labels hold, gathered as they are checked."""

    used: set[int] = field(default_factory=set)
    """The classes that have a label."""
    most_labels: int = 0
    """In one picture."""
    has_outlines: bool = False
    keypoint_count: int = 0

    def add(self, label: GroundTruth) -> None:
        self.used.add(label.class_id)
        self.has_outlines |= label.outline is not None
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
