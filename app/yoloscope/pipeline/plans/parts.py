"""Infers a part of a picture, and answers in the coordinates of the whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from yoloscope.errors import InputError
from yoloscope.masks import Mask
from yoloscope.model.letterbox import Placement
from yoloscope.model.options import Job, Thresholds
from yoloscope.model.prediction import Prediction
from yoloscope.option_parsers import Box
from yoloscope.pictures import ArrayPicture, Floats, Ints, Size
from yoloscope.results import Detections, Frame


class AreaError(InputError):
    """The crop or the tiles do not suit a picture of this size."""


@dataclass(frozen=True)
class View:
    """A box of a picture, and where it lies in the network's input."""

    box: Box
    placement: Placement

    @cached_property
    def scale(self) -> Floats:
        """The picture's pixels to one of the input's, across and down."""
        return np.array(self.placement.source_per_pixel, np.float32)

    @cached_property
    def _origin(self) -> Floats:
        """Where the input's top left corner lies in the picture."""
        return np.asarray(self.box[:2] - self.placement.offset * self.scale, np.float32)

    def to_source(self, xy: Floats) -> Floats:
        return xy * self.scale + self._origin

    def boxes_to_source(self, xyxy: Floats) -> Floats:
        """Map boxes of the input to the picture, and clip them to the view."""
        return self.clipped(self.to_source(xyxy.reshape(-1, 2, 2)))

    def clipped(self, xyxy: Floats) -> Floats:
        corners = np.maximum(xyxy.reshape(-1, 2, 2), self.box[:2], dtype=np.float32)
        return np.minimum(corners, self.box[2:], dtype=np.float32).reshape(-1, 4)

    def boxes_to_input(self, xyxy: Floats) -> Floats:
        return ((xyxy.reshape(-1, 2, 2) - self._origin) / self.scale).reshape(-1, 4)


class Parts(NamedTuple):
    """The parts of a view that are to be inferred. They keep its scale."""

    view: View
    windows: Sequence[Box]
    """In the pixels of the view's input. They may overlap."""
    cores: Sequence[Box]
    """What each is there to show, without its margin. These do not overlap."""
    changes: Floats
    """The xyxy of the changes that they show, in the picture's pixels."""

    @property
    def pixel_count(self) -> int:
        return sum((right - left) * (bottom - top) for left, top, right, bottom in self.windows)

    @property
    def is_whole(self) -> bool:
        return size_of(self.windows[0]) == self.view.placement.network

    def owners(self, xyxy: Floats) -> Ints:
        """Tell which window answers for each box of the input: the one whose core it overlaps most."""
        return np.asarray(shared_areas(xyxy, np.array(self.cores, np.float32)).argmax(axis=1))


class Request(NamedTuple):
    """What a plan asks of the detector: some boxes of a frame, or some parts, or nothing."""

    frame: Frame
    job: Job
    floor: float
    """The lowest score that is wanted."""
    iou: float | None
    """For NMS."""
    boxes: Sequence[Box] = ()
    """Each gets an input of its own."""
    parts: Sequence[Parts] = ()
    """These may share an input with others."""


class Inferred(NamedTuple):
    """How much of a frame was inferred, as `Result` tells it."""

    parts: tuple[Box, ...] = ()
    share: float = 1.0


class PartDetections(NamedTuple):
    """What the model found in one box of a picture."""

    box: Box
    found: Detections
    """In the whole picture's coordinates, and after NMS."""


class Answer(NamedTuple):
    """What the detector found for a request."""

    prediction: Prediction
    """For the first box, in its coordinates, or else for the parts' mosaic. Its `stage_ms` are the request's."""
    others: list[PartDetections]
    """For the other boxes, or each of the `Parts`. There may be hundreds, so features and prototypes are not kept."""
    best_score: float


def crop_within(crop: Box | None, size: Size) -> Box:
    """What the crop covers of a picture. None is all of it."""
    if crop is None:
        return 0, 0, *size
    if crop[0] >= size[0] or crop[1] >= size[1]:
        raise AreaError(
            f"--crop {','.join(map(str, crop))} lies outside the picture, which is {size[0]}x{size[1]}.",
            "Give x1,y1,x2,y2 in its pixels.",
        )
    return crop[0], crop[1], min(crop[2], size[0]), min(crop[3], size[1])


def size_of(box: Box) -> Size:
    return box[2] - box[0], box[3] - box[1]


def areas(xyxy: Floats) -> Floats:
    sides = np.maximum(xyxy[..., 2:] - xyxy[..., :2], 0)
    return np.asarray(sides[..., 0] * sides[..., 1])


def shared_areas(first: Floats, second: Floats) -> Floats:
    """Measure the overlap of every xyxy in `first` with every one in `second`, as [len(first), len(second)]."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    np.maximum(sides, 0, out=sides)
    return np.asarray(sides[..., 0] * sides[..., 1])


def cut_out(frame: Frame, box: Box) -> Frame:
    if size_of(box) == frame.picture.size:
        return frame
    left, top, right, bottom = box
    return replace(frame, picture=ArrayPicture(np.ascontiguousarray(frame.pixels[top:bottom, left:right])))


def moved(found: Detections, x: float | Floats, y: float | Floats) -> Detections:
    """Move objects to the right and down, all by the same or each by its own."""
    by = np.zeros((len(found), 3), np.float32)
    by[:, 0], by[:, 1] = x, y
    return replace(
        found,
        xyxy=found.xyxy + by[:, [0, 1, 0, 1]],
        masks=found.masks and tuple(map(_moved_mask, found.masks, by[:, 0].tolist(), by[:, 1].tolist())),
        keypoints=None if found.keypoints is None else found.keypoints + by[:, None],
        corners=None if found.corners is None else found.corners + by[:, None, :2],
    )


def _moved_mask(mask: Mask, x: float, y: float) -> Mask:
    left, top, right, bottom = mask.box
    origin = mask.origin[0] + x, mask.origin[1] + y
    return Mask(mask.logits, origin, mask.cell, (left + x, top + y, right + x, bottom + y))


@dataclass(frozen=True, eq=False, kw_only=True)
class CroppedPrediction(Prediction):
    """Its frame is the whole one. Its candidates and placement are the part's."""

    part: Prediction
    box: Box

    @classmethod
    def of(cls, frame: Frame, part: Prediction, box: Box) -> Self:
        return cls(frame, part.candidates, part.placement, part.head, part.labels, part.stage_ms, part=part, box=box)

    def prepare(self, thresholds: Thresholds) -> None:
        self.part.prepare(thresholds)

    def select(self, thresholds: Thresholds, *, extras: bool = True) -> Detections:
        return moved(self.part.select(thresholds, extras=extras), *self.box[:2])
