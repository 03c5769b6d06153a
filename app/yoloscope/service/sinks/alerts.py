"""Decides when one camera's crossings, visits, crowds and outages are worth an alert."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from yoloscope.analytics.counters import Moment
from yoloscope.pictures import Floats
from yoloscope.regions import Event, Tally
from yoloscope.results import OUTAGE_SECONDS, Frame, Result, box_ious
from yoloscope.service.sinks.event_log import Reason
from yoloscope.sinks.sink import Update

_SAME_IOU = 0.3
_JUST_SECONDS = 2.5
_MOST_CROSSERS = 1000
_DIP_SECONDS = 3.0
"""A crowd that is too small for less than this, as when one of it is hidden, is still the same crowd."""


@dataclass(frozen=True)
class AlertRule:
    name: str
    key: str
    """Its name in quotes, with a number if an earlier rule has that name too."""
    region: str | None
    """None for a rule that waits for the camera to be lost."""
    seconds: float = 0.0
    """How long a visit, a crowd or an outage must have lasted."""
    side: str | None = None
    """For a line, the side that must be reached: its name, or left or right."""
    labels: frozenset[str] | None = None
    between: tuple[int, int] | None = None
    """Minutes after the local midnight. The second is left out, and may be the smaller."""
    webhook: str | None = field(default=None, repr=False)
    notify: tuple[str, ...] = field(default=(), repr=False)
    """Apprise's addresses."""
    more_than: int | None = None
    """For a zone: the rule is about a crowd of more than so many, and not about each visit."""
    cooldown: float = 0.0

    def applies(self, label: str | None, wall_time: float) -> bool:
        return self.counts(label) and self.is_on(wall_time)

    def counts(self, label: str | None) -> bool:
        return self.labels is None or label in self.labels

    def is_on(self, wall_time: float) -> bool:
        if self.between is None:
            return True
        (start, end), now = self.between, time.localtime(wall_time)
        minute = 60 * now.tm_hour + now.tm_min
        return start <= minute < end if start < end else not end <= minute < start


class Raised(NamedTuple):
    """An alert, as it is raised."""

    reason: Reason
    event: Event
    track_ids: tuple[int, ...]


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
        self._crowd: tuple[float, float] | None = None
        """When the present crowd formed, and when it was last seen."""
        self._is_crowd_reported = False
        self.is_outage_reported = False
        self.fired_at: float | None = None
        """The box's time of the last alert, from which the cooldown runs."""

    def see(self, update: Update, time_of: Callable[[Event | Frame], float]) -> Iterator[Raised]:
        """Give the alerts that an update raises. `time_of` gives the box's time.

        A crossing or a visit within the cooldown raises none. A crowd that outlasts it raises one then.
        """
        for event in update.events:
            if self.is_new_crossing(event, time_of(event)) and self._fire(time_of(event)):
                yield Raised("cross", event, (event.track_id or 0,))
            self.note_leaving(event)
        if update.result is None:
            return
        now = time_of(update.result.frame)
        if self.rule.more_than is not None:
            yield from self._crowds(update.result, self.rule.more_than, now)
            return
        for visit in self.visits(update.result, now):
            if self._fire(now):
                yield Raised("visit", visit, (visit.track_id or 0,))

    def is_new_outage(self, seconds: float, now: float) -> bool:
        """Whether an outage that has lasted so long now calls for an alert."""
        rule = self.rule
        if rule.region is not None or self.is_outage_reported or seconds < rule.seconds or not rule.is_on(now):
            return False
        self.is_outage_reported = self._fire(now)
        return self.is_outage_reported

    def _fire(self, now: float) -> bool:
        """Begin a cooldown, unless the last one is still running."""
        if self.fired_at is not None and abs(now - self.fired_at) < self.rule.cooldown:
            return False
        self.fired_at = now
        return True

    def _tally(self, result: Result) -> Tally | None:
        return next((tally for tally in result.tallies if tally.region.name == self.rule.region), None)

    def _crowds(self, result: Result, more_than: int, now: float) -> Iterator[Raised]:
        """Give an alert if too many have been in the zone for long enough, once until they are few again."""
        rule, frame, tally = self.rule, result.frame, self._tally(result)
        visits = tally.visits if tally else {}
        inside = {track_id: label for track_id, (label, _) in visits.items() if rule.counts(label)}
        gap = abs(frame.time - self._crowd[1]) if self._crowd else 0.0
        if len(inside) <= more_than:
            if gap >= _DIP_SECONDS:
                self._crowd, self._is_crowd_reported = None, False
            return
        if gap >= OUTAGE_SECONDS:  # Nobody knows that it lasted, but one that was reported is not reported again.
            self._crowd = None
        formed_at = self._crowd[0] if self._crowd else frame.time
        self._crowd, seconds = (formed_at, frame.time), frame.time - formed_at
        if not self._is_crowd_reported and seconds >= rule.seconds and rule.is_on(now) and self._fire(now):
            self._is_crowd_reported = True
            labels = set(inside.values())
            label = labels.pop() if len(labels) == 1 else None
            crowd = Event(*Moment.of(frame), "enter", rule.region, None, label, seconds=seconds)
            yield Raised("crowd", crowd, tuple(inside))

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
        tally = self._tally(result)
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
