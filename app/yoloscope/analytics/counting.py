"""Tracking and counting, frame by frame."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from yoloscope.analytics.counters import LineCounter, Moment, Sighting, ZoneCounter, hysteresis_px
from yoloscope.analytics.tracker import Tracker
from yoloscope.regions import AnchorPoint, Event, Line, Region, Tally, check_names, check_region
from yoloscope.results import NO_TRACK, Detections, Floats, Frame, Result

TRAIL_POINTS = 20
TRAIL_STEP_SECONDS = 0.095
# A detector misses some of those present in any one frame, and a track needs a few sightings for its id.
_SETTLING_SECONDS, _SETTLING_FRAMES = 1.5, 4


@dataclass(slots=True)
class _TrackHistory:
    trail: Floats
    marked_at: float
    """When the trail's newest lasting point was set."""
    votes: Counter[str] = field(default_factory=Counter)
    label: str = ""
    """The class with the highest sum of scores, so that a car is not counted as the truck of one frame."""


class Analysis:
    """Follows the objects of one source and counts them at lines and zones. One thread uses it at a time."""

    FLOOR = 0.1
    """The lowest score that helps tracking."""

    def __init__(self, regions: Sequence[Region] = (), anchor_point: AnchorPoint = "center", first_id: int = 1) -> None:
        self.anchor_point = anchor_point
        check_names(tuple(regions))
        self._first_id = first_id
        self._counters: list[LineCounter | ZoneCounter] = []
        self.reset()
        self.set_regions(regions)

    @property
    def tallies(self) -> tuple[Tally, ...]:
        """The counts so far, in the order of the regions."""
        return tuple(counter.tally for counter in self._counters)

    @property
    def is_settled(self) -> bool:
        return self._tracker.is_settled

    def reset(self) -> None:
        """Start afresh: no tracks, the first ids again and counts at zero."""
        self._tracker = Tracker(self._first_id)
        self._histories: dict[int, _TrackHistory] = {}
        self._latest: Moment | None = None
        self._joined: tuple[float, int] | None = None
        """The time of the first frame after a `join`, and how many have come since."""
        self._counters = [_counter_for(counter.region) for counter in self._counters]

    def set_regions(self, regions: Sequence[Region]) -> tuple[Event, ...]:
        """Change the regions, keeping the tracks. One that stays in place keeps its counts, also under a new name.

        The events end the visits to zones that were moved or deleted.
        """
        for region in regions:
            check_region(region)
        unused, self._counters = self._counters, []
        for region in regions:
            kept = next((counter for counter in unused if counter.region.points == region.points), None)
            unused = [counter for counter in unused if counter is not kept]
            self._counters.append(kept or _counter_for(region))
            self._counters[-1].place(region)
        now, zones = self._latest, [counter for counter in unused if isinstance(counter, ZoneCounter)]
        return tuple(event for zone in zones for event in zone.close(now)) if now else ()

    def join(self) -> tuple[Event, ...]:
        """End every track, because the next frame joins a scene that went on unseen, as a camera's first does.

        Whoever is in a zone then occupies it without an entry.
        """
        self._joined = np.inf, 0
        return self.finish()

    def update(self, frame: Frame, detections: Detections, conf: float, *, still: bool = False) -> Result:
        """Take a frame's detections down to `FLOOR`, and return those at or above `conf` with their tracks.

        The picture of a `still` frame, in which nothing has moved, is left unconverted.
        """
        now = Moment.of(frame)
        events: list[Event] = []
        if self._latest and (now.source != self._latest.source or now.time < self._latest.time):
            events += self.finish()
        self._latest = now
        picture = None if still else frame.picture
        track_ids, begun, ended, jumped = self._tracker.update(now.time, detections, conf, picture)
        events += self._forget(now, ended)
        detections = replace(detections, track_ids=track_ids)
        sightings, trails = self._follow(now.time, detections, conf)
        is_settling = self._is_settling(now.time)
        # A track earns its id over a few frames, in which a fast object may already have passed a line.
        first = self._first_sightings(begun) if begun else []
        for counter in self._counters:
            if is_settling and isinstance(counter, ZoneCounter):
                counter.admit(now, first)
            if isinstance(counter, LineCounter):
                events += counter.forget(now, jumped)
            events += counter.see(now, first + sightings)
        shown = detections.scores >= conf
        shown_detections = detections if shown.all() else detections[shown]
        return Result(frame, shown_detections, trails=trails, tallies=self.tallies, events=tuple(events))

    def finish(self) -> tuple[Event, ...]:
        """End every track, as at the end of a source, and return the events that this causes. The counts stay."""
        self._tracker.reset()
        return tuple(self._forget(self._latest, list(self._histories))) if self._latest else ()

    def _is_settling(self, time: float) -> bool:
        if self._joined is None:
            return False
        since, frames = min(self._joined[0], time), self._joined[1] + 1
        self._joined = (since, frames) if time - since <= _SETTLING_SECONDS or frames <= _SETTLING_FRAMES else None
        return self._joined is not None

    def _forget(self, now: Moment, track_ids: list[int]) -> list[Event]:
        if not track_ids:
            return []
        for track_id in track_ids:
            self._histories.pop(track_id, None)
        return [event for counter in self._counters for event in counter.forget(now, track_ids)]

    def _first_sightings(self, begun: dict[int, Floats]) -> list[Sighting]:
        points, margins = _anchors(np.array(list(begun.values())), self.anchor_point)
        return [
            Sighting(track_id, self._histories[track_id].label, (x, y), margin_px)
            for track_id, (x, y), margin_px in zip(begun, points.tolist(), margins.tolist(), strict=True)
        ]

    def _follow(self, time: float, detections: Detections, conf: float) -> tuple[list[Sighting], dict[int, Floats]]:
        """Each track's place in this frame, and the trails of those that are shown."""
        assert detections.track_ids is not None
        points, margins = _anchors(detections.xyxy, self.anchor_point)
        sightings, trails = [], {}
        rows = zip(
            detections.track_ids.tolist(),
            detections.labels,
            detections.scores.tolist(),
            points.tolist(),
            margins.tolist(),
            (detections.scores >= conf).tolist(),
            strict=True,
        )
        for row, (track_id, label, score, (x, y), margin_px, shown) in enumerate(rows):
            if track_id == NO_TRACK:
                continue
            history = self._histories.get(track_id)
            if history is None:
                history = self._histories[track_id] = _TrackHistory(points[:0], -np.inf)
            history.votes[label] += score
            if label != history.label and history.votes[label] >= history.votes[history.label]:
                history.label = label
            trail = np.concatenate((history.trail, points[row : row + 1]))
            if time - history.marked_at >= TRAIL_STEP_SECONDS:
                history.trail, history.marked_at = trail[1 - TRAIL_POINTS :], time
            if shown:
                trails[track_id] = trail
            sightings.append(Sighting(track_id, history.label, (x, y), margin_px))
        return sightings, trails


def _counter_for(region: Region) -> LineCounter | ZoneCounter:
    return LineCounter(region) if isinstance(region, Line) else ZoneCounter(region)


def _anchors(xyxy: Floats, anchor_point: AnchorPoint) -> tuple[Floats, Floats]:
    """For each box, the point that counts and its hysteresis in pixels."""
    points = (xyxy[:, :2] + xyxy[:, 2:]) / np.float32(2)
    if anchor_point == "bottom":
        points[:, 1] = xyxy[:, 3]
    return points, hysteresis_px(xyxy)
