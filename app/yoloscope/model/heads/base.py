"""What a head is given, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from yoloscope.errors import InputError
from yoloscope.model.identify.hints import Hints
from yoloscope.pictures import Floats, Ints, Size
from yoloscope.results import Task

Shape = tuple[int, ...]
"""An output's shape at batch 1. A length that changes from run to run is -1."""


class Outputs(Sequence[Floats]):
    """A network's f32 outputs, read by index. They are valid only until the request runs again."""

    def __init__(self, arrays: Sequence[Floats]) -> None:
        self._arrays = arrays

    def __len__(self) -> int:
        return len(self._arrays)

    def __getitem__(self, index: int) -> Floats:  # type: ignore[override]
        if not isinstance(index, int) or not 0 <= index < len(self):
            raise OutputIndexError(
                f"The model has no output {index!r}.", f"It has {len(self)}: use an index from 0 to {len(self) - 1}."
            )
        return self._arrays[index]


class OutputIndexError(InputError, IndexError):
    """An output that the model does not have was asked for."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Everything above the floor, in the network's pixels, in any order. It shares no memory with the outputs."""

    xyxy: Floats
    scores: Floats
    class_ids: Ints
    best_score: float
    """The highest score of all, even where it is below the floor."""
    coefficients: Floats | None = None
    prototypes: Floats | None = None
    """[P, height, width], over the whole input."""
    keypoints: Floats | None = None
    angles: Floats | None = None
    """Radians by which each xyxy is turned about its centre."""
    places: Floats | None = None
    """Each one's column, row and stride, where the head knows its cell."""
    keypoints_scored: bool = True


@dataclass(frozen=True)
class Clues:
    """What a head may look at to recognise itself. The hints suggest a reading, and the values must bear it out."""

    shapes: Sequence[Shape]
    size: Size
    hints: Hints
    sample: Callable[[], Outputs]
    """The outputs on a bundled picture. The first call compiles the model, so rule out by shape first."""
    raw_logits: bool = False
    """Our own reader built the graph, and left out every activation at its end."""
    tflite: bool = False
    channels_last: bool = False
    """The input is NHWC."""
    names: Sequence[str] = ()
    """Each output's names, in lower case, with spaces between them."""
    graph_class_count: Callable[[], int | None] = field(default=lambda: None)
    label_counts: Collection[int] = ()
    """The length of each list of class names that came with the model."""


class Mismatch(Exception):
    """The shapes are this head's, but something else rules it out. The text says what, for the refusal."""


class AnchorsMismatch(Mismatch):
    """The values are this head's, but the anchors are lacking or cannot be its own."""


class KeypointsUnstated(Exception):
    """The values are this head's, but nothing says how many of them are keypoints. No other head may be tried."""

    def __init__(self, keypoint_shape: tuple[int, int], value_count: int) -> None:
        self.keypoint_shape = keypoint_shape
        """Of the keypoints that were seen to move with their boxes."""
        self.value_count = value_count
        """Keypoint values and class scores together."""


@dataclass(frozen=True, kw_only=True)
class Head(ABC):
    """One way to read a network's outputs."""

    name: ClassVar[str]
    conventions: ClassVar[Hints] = Hints(color="rgb", mean=(0.0,), scale=(255.0,), fit="letterbox", pad=114)
    """What this family's models customarily take."""
    centred: ClassVar[bool] = True
    default_iou: ClassVar[float] = 0.45
    uses_anchors: ClassVar[bool] = False
    has_custom: ClassVar[bool] = True
    """Whether its first reading is the usual one, and may stand where a trial cannot tell them apart."""

    class_count: int | None
    """None where the outputs hold only a class id, and nothing else tells."""
    task: Task = "detect"
    suppressed: bool = False
    """The graph gives final objects, so no NMS follows."""
    normalised: bool = False
    """Coordinates are in 0..1."""

    @classmethod
    @abstractmethod
    def recognise(cls, clues: Clues) -> Sequence[Self]:
        """Every reading of this kind that the clues allow, the customary one first."""

    @abstractmethod
    def decode(self, outputs: Outputs, size: Size, floor: float) -> Candidates:
        """The candidates that score `floor` or more, for an input of `size`."""

    @abstractmethod
    def roles(self) -> dict[int, str]:
        """What each output that it reads holds, by index."""

    def arithmetic(self, class_count: int) -> str:
        """Why the outputs cannot be those of `class_count` classes."""
        return f"Its output has one score for each of {self.class_count}."

    def in_pixels(self, boxes: Floats, size: Size) -> Floats:
        """Scale boxes of four values each to the network's pixels, where this head has them in 0..1."""
        return boxes * np.array(size * 2 if self.normalised else 1, np.float32)
