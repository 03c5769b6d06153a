"""Chooses and draws the picture of an alert: its object marked, whole if it can be, and with nothing over it."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from yoloscope.draw.look import Look, View
from yoloscope.pictures import fitted_size
from yoloscope.results import Detections, Result

PICTURE_PX = 1280
_KEPT_FRAMES, _KEPT_STEP_SECONDS = 3, 1.0
_MOST_WAIT_SECONDS = 2.0
_EDGE = 0.005
"""A box this close to the picture's edge, as a share of its longer side, is taken to be cut by it."""
_GAP, _LEAST_GAP_PX = 0.01, 6
"""From an object to the outside of its mark, as such a share too."""
_BOLDNESS = 2.0
"""Of the mark, which must show in a phone's small preview."""
_LEAST_HEIGHT = 0.75
"""An object that has less of its greatest recent height is taken to be partly hidden."""


class RecentResults:
    """A few of the last seconds' results, in case an alert's object is hidden or half gone when it is raised."""

    def __init__(self) -> None:
        self._results: deque[Result] = deque(maxlen=_KEPT_FRAMES)

    def add(self, result: Result) -> None:
        """Those from before an outage go, and so do those from before the camera began to blur."""
        last = self._results[-1] if self._results else None
        if last and (last.look != result.look or result.frame.follows_break(last.frame.breaks)):
            self._results.clear()
        if not self._results or result.frame.time - self._results[-1].frame.time >= _KEPT_STEP_SECONDS:
            self._results.append(result)

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)


class AlertPicture:
    """The best view so far of one alert's objects. While they are cut by the picture's edge, it waits for a better."""

    def __init__(self, track_ids: Collection[int], earlier: Iterable[Result], latest: Result) -> None:
        self._track_ids = list(track_ids)
        self._deadline = latest.frame.time + _MOST_WAIT_SECONDS
        self._is_late = False
        self._greatest_height = 0.0
        self._best = latest
        # A crowd is of one moment. Its members come and go, so no other frame would show it better.
        self._is_single = len(self._track_ids) == 1
        for result in (*earlier, latest) if self._is_single else ():
            self.consider(result)

    @property
    def is_ready(self) -> bool:
        return not self._is_single or self._is_late or self._is_whole(self._best)

    def consider(self, result: Result) -> None:
        """Take a later result as the best if it shows the object whole, or more of it."""
        self._is_late = result.frame.time >= self._deadline
        boxes = self._objects(result).xyxy
        self._greatest_height = float((boxes[:, 3] - boxes[:, 1]).max(initial=self._greatest_height))
        shows_more = not self._is_whole(self._best) and self._area(result) > self._area(self._best)
        if self._is_whole(result) or shows_more:
            self._best = result

    def jpeg(self) -> bytes:
        """Draw the best view. Its blur is the camera's."""
        result, found = self._best, self._objects(self._best)
        size = result.frame.picture.size
        gap = np.array([-1, -1, 1, 1], np.float32) * max(_GAP * max(size), _LEAST_GAP_PX)
        marks = replace(found, xyxy=found.xyxy + gap, corners=None)
        look = result.look or Look()
        look = replace(look, boxes=True, masks=False, labels=False, skeletons=False, trails=False, regions=False)
        view = View((0, 0, *size), fitted_size(size, PICTURE_PX), _BOLDNESS)
        pixels = replace(result, detections=marks).render(look, view)
        return cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()

    def _objects(self, result: Result) -> Detections:
        found = result.detections
        return found[:0] if found.track_ids is None else found[np.isin(found.track_ids, self._track_ids)]

    def _area(self, result: Result) -> float:
        boxes = self._objects(result).xyxy
        return float((boxes[:, 2:] - boxes[:, :2]).prod(axis=1).sum())

    def _is_whole(self, result: Result) -> bool:
        boxes = self._objects(result).xyxy
        if not len(boxes):
            return False
        left, top, right, bottom = boxes[0]
        width, height = result.frame.picture.size
        is_clear = min(left, top, width - right, height - bottom) > _EDGE * max(width, height)
        return bool(is_clear and bottom - top >= _LEAST_HEIGHT * self._greatest_height)
