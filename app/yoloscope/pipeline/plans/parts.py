"""Infers a part of a picture, and answers in the coordinates of the whole."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from yoloscope.errors import InputError
from yoloscope.model.options import Thresholds
from yoloscope.model.prediction import Prediction
from yoloscope.option_parsers import Box
from yoloscope.results import ArrayPicture, Detections, Floats, Frame, Mask, Size


class AreaError(InputError):
    """The crop or the tiles do not suit a picture of this size."""


class PartDetections(NamedTuple):
    """What the model found in one box of a picture."""

    box: Box
    found: Detections
    """In the whole picture's coordinates, and after NMS."""


class Answer(NamedTuple):
    """What the detector found in the boxes of a request."""

    box: Box
    """The first of them."""
    prediction: Prediction
    """For that box, in its coordinates. Its `stage_ms` are for all boxes."""
    others: list[PartDetections]
    """The other boxes' objects. There may be hundreds of boxes, so their features and prototypes are not kept."""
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
