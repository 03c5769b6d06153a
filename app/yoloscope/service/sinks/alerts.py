"""Decides when one camera's visits and crossings are worth an alert."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from yoloscope.regions import Event
from yoloscope.results import Floats, Result, box_ious

_SAME_IOU = 0.3
_BRIEF_OUTAGE_SECONDS = 60.0
_SETTLING_SECONDS = 3.0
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
    """One rule on one camera. A visit gives one alert, also if the tracker renumbers it or the camera blinks."""

    def __init__(self, rule: AlertRule) -> None:
        self.rule = rule
        self._crossers: dict[int | None, None] = {}
        self._alerted: dict[int, Floats | None] = {}
        """The visits that have had their alert, each with the box in which it was last seen."""
        self._visitors: set[int] = set()
        self._cut_short = 0
        """How many of them an outage has ended."""
        self._seen_at = 0.0
        self._back_at: float | None = None

    def crossings(self, events: Sequence[Event], now: float) -> Iterator[Event]:
        """The crossings that call for an alert. `now` is the box's time."""
        rule = self.rule
        for event in events:
            if event.event == "lost":
                self._cut_short, self._back_at = self._cut_short + len(self._alerted), None
                self._alerted, self._visitors = {}, set()
            is_wanted = (event.event, event.name) == ("cross", rule.region) and event.track_id not in self._crossers
            is_wanted &= rule.side in (None, event.side, event.direction)
            if is_wanted and rule.applies(event.label, now):
                self._crossers[event.track_id] = None
                if len(self._crossers) > _MOST_CROSSERS:
                    del self._crossers[next(iter(self._crossers))]
                yield event

    def visits(self, result: Result, now: float) -> Iterator[Event]:
        """An `enter`, with the seconds so far, for each visit that now calls for an alert."""
        rule, frame, found = self.rule, result.frame, result.detections
        visits = next((tally.visits for tally in result.tallies if tally.region.name == rule.region), None)
        if visits is None or found.track_ids is None:
            return
        self._age_outage(now)
        boxes = dict(zip(found.track_ids.tolist(), found.xyxy, strict=True)) if visits else {}
        entered = {event.track_id for event in result.events if (event.event, event.name) == ("enter", rule.region)}
        for track_id in visits.keys() - self._visitors:
            if self._cut_short and track_id not in entered and rule.applies(visits[track_id][0], now):
                self._cut_short -= 1
                self._alerted[track_id] = None
            elif self._takes_over(boxes.get(track_id), boxes):
                self._alerted[track_id] = None
        self._visitors = set(visits)
        self._alerted = {each: boxes.get(each, box) for each, box in self._alerted.items() if each in visits}
        for track_id, (label, seconds) in visits.items():
            if track_id not in self._alerted and seconds >= rule.seconds and rule.applies(label, now):
                self._alerted[track_id] = boxes.get(track_id)
                visit = Event(
                    frame.source, frame.time, frame.index, frame.wall_time, "enter", rule.region, track_id, label
                )
                yield replace(visit, seconds=seconds)

    def _age_outage(self, now: float) -> None:
        self._back_at = self._back_at or now
        if now - self._seen_at > _BRIEF_OUTAGE_SECONDS or now - self._back_at > _SETTLING_SECONDS:
            self._cut_short = 0
        self._seen_at = now

    def _takes_over(self, box: Floats | None, boxes: dict[int, Floats]) -> bool:
        """Whether a new track stands where one that has had its alert has just gone missing."""
        missing = (last for track_id, last in self._alerted.items() if last is not None and track_id not in boxes)
        return box is not None and any(box_ious(box[None], last[None])[0, 0] >= _SAME_IOU for last in missing)
