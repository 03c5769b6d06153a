"""Carries a result's overlays to a later frame of its camera, by optical flow."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from yoloscope.pictures import Floats, Pixels, fitted_size
from yoloscope.pipeline.plans.parts import moved
from yoloscope.results import OUTAGE_SECONDS, Frame, Result

_GREY_SIDE_PX = 320
_WINDOW, _LEVELS = (9, 9), 3
_STEPS = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03
_MOST_POINTS = 600
"""In a crowd each box gets fewer, so that the cost stays at about a millisecond."""
_KEPT_FRAMES = 90
_CATCH_UP_STRIDE = 3
"""A new result catches up through every third of the frames that were shown while it was inferred."""


class _Grey(NamedTuple):
    time: float
    pixels: Pixels


class OverlayFlow:
    """Follows one camera. Each object moves by the median flow of a grid of points in its box, and keeps its shape."""

    def __init__(self) -> None:
        self._shown: deque[_Grey] = deque(maxlen=_KEPT_FRAMES)
        self._result: Result | None = None
        self._reached: _Grey | None = None
        self._shifts: Floats = np.zeros((0, 2), np.float32)
        """How far each of the result's objects has moved by the frame `_reached`, in source pixels."""

    def carry(self, result: Result, frame: Frame) -> Result:
        """Give the result as it would look on a later frame. It is only for drawing."""
        found = result.detections
        if frame.time - result.frame.time > OUTAGE_SECONDS:  # The model has stopped answering.
            return replace(result, frame=frame, detections=found[:0], trails={}, parts=())
        if not len(found) or found.task == "classify":
            return replace(result, frame=frame)
        while self._shown and self._shown[0].time < result.frame.time:
            self._shown.popleft()
        if result is not self._result:
            self._start_from(result)
        grey = self._grey_of(frame)
        self._advance(result, grey)
        if not self._shown or self._shown[-1].time < grey.time:
            self._shown.append(grey)
        found = moved(found, *self._shifts.T)
        return replace(result, frame=frame, detections=found, trails=_extended_trails(result, self._shifts))

    def _start_from(self, result: Result) -> None:
        self._result, self._reached = result, self._grey_of(result.frame)
        self._shifts = np.zeros((len(result.detections), 2), np.float32)
        for grey in list(self._shown)[_CATCH_UP_STRIDE::_CATCH_UP_STRIDE]:
            self._advance(result, grey)

    def _grey_of(self, frame: Frame) -> _Grey:
        known = next((grey for grey in self._shown if grey.time == frame.time), None)
        return known or _Grey(frame.time, frame.picture.grey(fitted_size(frame.picture.size, _GREY_SIDE_PX)))

    def _advance(self, result: Result, grey: _Grey) -> None:
        assert self._reached
        if grey.time > self._reached.time:
            scale = grey.pixels.shape[1] / result.frame.width
            boxes = (result.detections.xyxy + np.tile(self._shifts, 2)) * scale
            self._shifts = self._shifts + median_flow(self._reached.pixels, grey.pixels, boxes) / scale
            self._reached = grey


def median_flow(before: Pixels, after: Pixels, xyxy: Floats) -> Floats:
    """Give each box's move between two grey pictures, as [N, 2]. One with no point that can be followed stays."""
    side = int(np.clip(np.sqrt(_MOST_POINTS / len(xyxy)), 2, 5))
    places = np.linspace(0.25, 0.75, side)  # The middle of a box is the most likely to show its object.
    grid = np.stack(np.meshgrid(places, places), axis=-1).reshape(-1, 2)
    starts = (xyxy[:, None, :2] + grid * (xyxy[:, None, 2:] - xyxy[:, None, :2])).astype(np.float32).reshape(-1, 2)
    ends, followed, _ = cv2.calcOpticalFlowPyrLK(
        before, after, starts, starts.copy(), winSize=_WINDOW, maxLevel=_LEVELS, criteria=_STEPS
    )
    moves = np.where(followed > 0, ends - starts, np.inf).reshape(len(xyxy), -1, 2)
    # Sorting puts the points that were lost last. NumPy's nanmedian would take longer than the flow.
    middles = np.count_nonzero(followed.reshape(len(xyxy), -1), axis=1) // 2
    medians = np.sort(moves, axis=1)[np.arange(len(xyxy)), middles]
    return np.where(np.isfinite(medians), medians, 0).astype(np.float32)


def _extended_trails(result: Result, shifts: Floats) -> dict[int, Floats]:
    """Lengthen each trail to where its object is now."""
    trails, track_ids = dict(result.trails), result.detections.track_ids
    for row, track_id in enumerate(() if track_ids is None else track_ids.tolist()):
        if len(trails.get(track_id, ())):
            trails[track_id] = np.vstack([trails[track_id], trails[track_id][-1] + shifts[row]])
    return trails
