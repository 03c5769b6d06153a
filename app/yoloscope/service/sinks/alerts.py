"""Decides when one camera's visits and crossings are worth an alert."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from yoloscope.analytics.counters import Moment
from yoloscope.regions import Event
from yoloscope.results import Floats, Result, box_ious

_SAME_IOU = 0.3
_JUST_SECONDS = 2.5
_MOST_CROSSERS = 1000


@dataclass(frozen=True)
class AlertRule:
    name: str
    key: str
    """Its name in quotes, with a number if an earlier rule has that name too."""
    region: str
    seconds: float = 0.0
    """For a zone, how long a visit must have lasted."""
    side: str | None = None
    """For a line, the side that must be reached: its name, or left or right."""
    labels: frozenset[str] | None = None
    between: tuple[int, int] | None = None
    """Minutes after the local midnight. The second is left out, and may be the smaller."""
    webhook: str | None = field(default=None, repr=False)

    def applies(self, label: str | None, wall_time: float) -> bool:
        if self.labels is not None and label not in self.labels:
            return False
        if self.between is None:
            return True
        (start, end), now = self.between, time.localtime(wall_time)
        minute = 60 * now.tm_hour + now.tm_min
        return start <= minute < end if start < end else not end <= minute < start


class AlertWatch:
    """One rule on one camera. A visit gives one alert, also if the tracker renumbers it. Scenery gives none."""

    def __init__(self, rule: AlertRule, alerted: Iterable[int] = ()) -> None:
        self.rule = rule
        self.alerted = set(alerted)
        """The tracks whose visits have had their alert."""
        self._crossers: dict[int | None, None] = {}
        self._last_seen: dict[int, tuple[Floats, float]] = {}
        """Where and when each of `alerted` was."""
        self._visitors: set[int] = set()

    def is_new_crossing(self, event: Event, now: float) -> bool:
        """Whether an event is a crossing that calls for an alert. `now` is the box's time for it."""
        rule = self.rule
        if (event.event, event.name) != ("cross", rule.region) or event.track_id in self._crossers:
            return False
        if rule.side not in (None, event.side, event.direction) or not rule.applies(event.label, now):
            return False
        self._crossers[event.track_id] = None
        if len(self._crossers) > _MOST_CROSSERS:
            del self._crossers[next(iter(self._crossers))]
        return True

    def note_leaving(self, event: Event) -> None:
        """Forget a visit that this event ends, and where visitors were if it is an outage."""
        if event.event == "lost":
            self._last_seen.clear()
        if (event.event, event.name) == ("leave", self.rule.region) and event.track_id is not None:
            self.alerted.discard(event.track_id)
            self._last_seen.pop(event.track_id, None)

    def visits(self, result: Result, now: float) -> Iterator[Event]:
        """An `enter`, with the seconds so far, for each visit that now calls for an alert."""
        rule, frame, found = self.rule, result.frame, result.detections
        tally = next((tally for tally in result.tallies if tally.region.name == rule.region), None)
        if tally is None or found.track_ids is None:
            return
        boxes = dict(zip(found.track_ids.tolist(), found.xyxy, strict=True)) if tally.visits else {}
        for track_id, (label, seconds) in tally.visits.items():
            if track_id not in self._visitors and self._takes_over(track_id, boxes, frame.time):
                self.alerted.add(track_id)
            is_due = track_id not in tally.scenery and seconds >= rule.seconds and rule.applies(label, now)
            if is_due and track_id not in self.alerted:
                self.alerted.add(track_id)
                yield Event(*Moment.of(frame), "enter", rule.region, track_id, label, seconds=seconds)
            if track_id in self.alerted and track_id in boxes:
                self._last_seen[track_id] = boxes[track_id], frame.time
        self._visitors = set(tally.visits)

    def _takes_over(self, track_id: int, boxes: dict[int, Floats], time: float) -> bool:
        """Whether a new track stands where one that has had its alert has just gone missing."""
        missing = [
            box
            for each, (box, seen_at) in self._last_seen.items()
            if each not in boxes and time - seen_at <= _JUST_SECONDS
        ]
        return track_id in boxes and any(
            box_ious(boxes[track_id][None], box[None])[0, 0] >= _SAME_IOU for box in missing
        )
