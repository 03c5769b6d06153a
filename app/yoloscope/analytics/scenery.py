"""Scenery: what was there when a camera was first watched and has not moved since, such as a poster or a parked car."""

import math

from yoloscope.analytics.boxes import STEADY_IOU, Box, boxes_of, iou
from yoloscope.analytics.rest import Place, View
from yoloscope.analytics.tracker import Step
from yoloscope.results import Detections

_FIRST_LOOK_SECONDS = 1.5
_RESTING_SECONDS = 2.0
"""How much longer it takes until what was there has come to rest."""
_MOST_GLIMPSES = 100


class Scenery:
    """Whatever is found after the first look has arrived, unless that look had a glimpse of it."""

    def __init__(self) -> None:
        self.ids: set[int] = set()
        self._first_look_until: float | None = None
        self._glimpses: list[Place] = []
        """The places of the first look's detections that have no id, mostly because their scores are low."""

    def skip_first_look(self) -> None:
        """Take nothing more for scenery, since this source is no camera, or has been watched before."""
        self._first_look_until = -math.inf

    def is_known(self, time: float) -> bool:
        """Whether the scenery has been found, and has had the time to come to rest."""
        return self._first_look_until is not None and time >= self._first_look_until + _RESTING_SECONDS

    def update(self, time: float, step: Step, detections: Detections, view: View | None) -> None:
        if self._first_look_until is None:
            self._first_look_until = time + _FIRST_LOOK_SECONDS
        is_first_look = time <= self._first_look_until
        if is_first_look and view:
            for box in boxes_of(detections.xyxy):
                if len(self._glimpses) < _MOST_GLIMPSES and not self._glimpses_at(box):
                    self._glimpses.append(Place.seen(box, view))
        for track in step.begun:
            glimpses = self._glimpses_at(track.first_box)
            if is_first_look or (view and any(place.judge(view) == "there" for place in glimpses)):
                self.ids.add(track.id)
        if is_first_look or step.begun:
            taken = [place for track in step.seen.values() for place in self._glimpses_at(track.box)]
            self._glimpses = [place for place in self._glimpses if place not in taken]
        if self.ids:
            self.ids.difference_update(track.id for track in step.seen.values() if track.has_moved)

    def _glimpses_at(self, box: Box) -> list[Place]:
        return [place for place in self._glimpses if iou(box, place.box) >= STEADY_IOU]
