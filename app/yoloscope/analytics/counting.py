"""Tracking and counting, frame by frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from yoloscope.analytics.boxes import Box
from yoloscope.analytics.counters import PROVING_SECONDS, LineCounter, Moment, Position, ZoneCounter, hysteresis_px
from yoloscope.analytics.scene import SavedVisit, Scene, restored_track, saved_object
from yoloscope.analytics.scenery import Scenery
from yoloscope.analytics.track import Track
from yoloscope.analytics.tracker import Step, Tracker
from yoloscope.pictures import Floats
from yoloscope.regions import AnchorPoint, Event, Line, Point, Region, Tally, anchor_of, check_names, check_region
from yoloscope.results import NO_TRACK, Detections, Frame, Result

TRAIL_POINTS = 20
TRAIL_STEP_SECONDS = 0.095
# A detector misses some of those present in any one frame, and a track needs a few positions for its id.
_SETTLING_SECONDS, _SETTLING_FRAMES = 1.5, 4


@dataclass(slots=True)
class _TrackHistory:
    trail: Floats = field(default_factory=lambda: np.zeros((0, 2), np.float32))
    marked_at: float = -np.inf
    """When the trail's newest lasting point was set."""
    votes: dict[str, float] = field(default_factory=dict)
    label: str = ""
    """The class with the highest sum of scores, so that a car is not counted as the truck of one frame."""

    def vote(self, label: str, score: float) -> None:
        self.votes[label] = self.votes.get(label, 0.0) + score
        if label != self.label and self.votes[label] >= self.votes.get(self.label, 0.0):
            self.label = label

    def extend_trail(self, point: Point, time: float) -> Floats:
        """Return the trail up to this point, which it keeps if enough time has passed."""
        trail = np.concatenate((self.trail, [point]), dtype=np.float32)
        if time - self.marked_at >= TRAIL_STEP_SECONDS:
            self.trail, self.marked_at = trail[1 - TRAIL_POINTS :], time
        return trail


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
        tallies = tuple(counter.tally for counter in self._counters)
        if not self._scenery.ids:
            return tallies
        return tuple(replace(tally, scenery=frozenset(self._scenery.ids & tally.visits.keys())) for tally in tallies)

    @property
    def resting_ids(self) -> set[int]:
        return {track.id for track in self._tracker.tracks if track.is_resting}

    @property
    def _lines(self) -> list[LineCounter]:
        return [counter for counter in self._counters if isinstance(counter, LineCounter)]

    @property
    def _zones(self) -> list[ZoneCounter]:
        return [counter for counter in self._counters if isinstance(counter, ZoneCounter)]

    def reset(self) -> None:
        """Start afresh: no tracks, the first ids again and counts at zero."""
        self._tracker = Tracker(self._first_id)
        self._histories: dict[int, _TrackHistory] = {}
        self._latest: Moment | None = None
        self._joined: tuple[float, int] | None = None
        """The time of the first frame after a `join`, and how many have come since."""
        self._scenery = Scenery()
        self._saved_scene: Scene | None = None
        self._size = 1, 1
        self._counters = [_counter_for(counter.region) for counter in self._counters]

    def set_regions(self, regions: Sequence[Region], *, admit: bool = False) -> tuple[Event, ...]:
        """Change the regions, keeping the tracks. One that stays in place keeps its counts, also under a new name.

        The events end the visits to zones that were moved or deleted. With `admit`, whoever is in a new zone
        already occupies it without an entry.
        """
        for region in regions:
            check_region(region)
        unused, self._counters = self._counters, []
        for region in regions:
            kept = next((counter for counter in unused if counter.region.points == region.points), None)
            unused = [counter for counter in unused if counter is not kept]
            self._counters.append(kept or _counter_for(region))
            self._counters[-1].place(region)
            if admit and kept is None:
                self._admit_tracks(self._counters[-1])
        now, zones = self._latest, [counter for counter in unused if isinstance(counter, ZoneCounter)]
        return tuple(event for zone in zones for event in zone.close(now)) if now else ()

    def set_anchor_point(self, anchor_point: AnchorPoint) -> tuple[Event, ...]:
        """Count by another point, keeping the tracks. The point's jump is neither a crossing nor an entry."""
        self.anchor_point = anchor_point
        events: list[Event] = []
        for counter in self._counters:
            events += counter.forget(self._latest, list(self._histories)) if self._latest else ()
            self._admit_tracks(counter)
        return tuple(events)

    def _admit_tracks(self, counter: LineCounter | ZoneCounter) -> None:
        if self._latest and isinstance(counter, ZoneCounter):
            for track in self._tracker.tracks:
                if track.id in self._histories:
                    counter.admit(self._position(track, track.box), self._latest, self._latest)

    def join(self) -> tuple[Event, ...]:
        """End every track, because the next frame joins a scene that went on unseen, as a camera's first does.

        Whoever is in a zone then occupies it without an entry.
        """
        self._joined = np.inf, 0
        return self.finish()

    def interrupt(self) -> tuple[Event, ...]:
        """Do as `join` does, but keep the objects at rest, since the next frame is of the same place."""
        self._joined = np.inf, 0
        ended = self._tracker.interrupt()
        if self._latest is None:
            return ()
        resting = [track.id for track in self._tracker.tracks]
        crossings = [event for line in self._lines for event in line.forget(self._latest, resting)]
        return *crossings, *self._forget(self._latest, ended)

    def forget_rest(self) -> None:
        """Stop holding objects at rest, because what is detected has changed."""
        self._tracker.forget_rest()

    def update(self, frame: Frame, detections: Detections, conf: float, *, still: bool = False) -> Result:
        """Take a frame's detections down to `FLOOR`, and return those at or above `conf` with their tracks.

        The picture of a `still` frame, in which nothing has moved, is left unconverted.
        """
        now = Moment.of(frame)
        events: list[Event] = []
        if self._latest and (not frame.is_from(self._latest.source) or now.time < self._latest.time):
            events += self.finish()
        if self._latest is None and self._joined is None:
            self._scenery.skip_first_look()
        self._latest = now
        if not still:
            self._size = frame.picture.size
        if self._saved_scene:
            self._take_up(self._saved_scene, now)
        step = self._tracker.update(now.time, detections, conf, None if still else frame.picture)
        track_ids = np.full(len(detections), NO_TRACK, np.int64)
        track_ids[list(step.seen)] = [track.id for track in step.seen.values()]
        detections = replace(detections, track_ids=track_ids)
        events += self._forget(now, step.ended)
        positions, trails = self._follow(now.time, detections, step.seen, conf)
        self._scenery.update(now.time, step, detections, self._tracker.view)
        events += self._count(now, step, positions)
        shown = detections.scores >= conf
        shown_detections = detections if shown.all() else detections[shown]
        return Result(frame, shown_detections, trails=trails, tallies=self.tallies, events=tuple(events))

    def finish(self) -> tuple[Event, ...]:
        """End every track, as at the end of a source, and return the events that this causes. The counts stay."""
        self._tracker.reset()
        return tuple(self._forget(self._latest, list(self._histories))) if self._latest else ()

    def scene(self) -> Scene | None:
        """Describe the objects at rest. None until what was there at first has had the time to come to rest."""
        if self._saved_scene or self._latest is None or not self._scenery.is_known(self._latest.time):
            return None
        objects = []
        for track, colours in zip(self._tracker.tracks, self._tracker.descriptors.tolist(), strict=True):
            if track.is_resting:
                label, is_scenery = self._histories[track.id].label, track.id in self._scenery.ids
                visits = self._visits_of(track.id)
                objects.append(saved_object(track, self._size, label, colours, visits, is_scenery=is_scenery))
        return Scene(self._tracker.next_id, objects)

    def restore(self, scene: Scene) -> None:
        """Go on from a scene with the first frame. Whatever else is in that frame has arrived meanwhile."""
        self._saved_scene = scene
        self._scenery.skip_first_look()

    def _visits_of(self, track_id: int) -> dict[str, SavedVisit]:
        visits = {zone.region.name: zone.visit_of(track_id) for zone in self._zones}
        return {name: SavedVisit(visit[0], visit[1].wall_time) for name, visit in visits.items() if visit}

    def _take_up(self, scene: Scene, now: Moment) -> None:
        """Put a saved scene's objects back into the tracker, and into their zones."""
        self._saved_scene = None
        self._tracker.next_id = max(self._tracker.next_id, scene.next_id)
        for saved in scene.objects:
            track = restored_track(saved, self._size, now.time)
            self._tracker.add([track], np.array([saved.colours], np.float32))
            self._histories[track.id] = _TrackHistory(label=saved.label)
            self._histories[track.id].vote(saved.label, saved.rested_seconds)
            if saved.is_scenery:
                self._scenery.ids.add(track.id)
            position = self._position(track, track.box)
            for zone in self._zones:
                visit = saved.visits.get(zone.region.name)
                if visit:
                    last_inside = now.back_to(visit.last_inside)
                    zone.admit(position, last_inside.earlier(visit.seconds), last_inside, position.margin_px)
                else:
                    zone.admit(position, now, now)

    def _count(self, now: Moment, step: Step, positions: list[Position]) -> list[Event]:
        """Show a frame's tracks to the lines and zones."""
        is_settling = self._is_settling(now.time)
        # A track earns its id over a few frames, in which a fast object may already have passed a line.
        first = [self._position(track, track.first_box) for track in step.begun]
        vanished = [track.id for track in self._tracker.tracks if track.is_hidden and not track.rest]
        events: list[Event] = []
        for counter in self._counters:
            if isinstance(counter, LineCounter):
                events += counter.forget(now, step.jumped + vanished)
            else:
                counter.miss(vanished)
                for position in first:
                    if is_settling or position.track_id in self._scenery.ids:
                        counter.admit(position, now, now)
            events += counter.see(now, first + positions)
        return events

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
        self._scenery.ids.difference_update(track_ids)
        return [event for counter in self._counters for event in counter.forget(now, track_ids)]

    def _follow(
        self, time: float, detections: Detections, seen: dict[int, Track], conf: float
    ) -> tuple[list[Position], dict[int, Floats]]:
        """Find each track's place in this frame, and the trails of those that are shown."""
        labels, scores, are_shown = detections.labels, detections.scores.tolist(), (detections.scores >= conf).tolist()
        positions, trails = [], {}
        for index, track in sorted(seen.items()):
            history = self._histories.get(track.id)
            if history is None:
                history = self._histories[track.id] = _TrackHistory()
            history.vote(labels[index], scores[index])
            positions.append(self._position(track, track.box))
            trail = history.extend_trail(positions[-1].point, time)
            if are_shown[index]:
                trails[track.id] = trail
        return positions, trails

    def _position(self, track: Track, box: Box) -> Position:
        point = anchor_of(box, self.anchor_point)
        doubt_px = track.feet.doubt_px if self.anchor_point == "bottom" else track.feet.doubt_px / 2
        is_new = track.seen_at - track.first_seen_at < PROVING_SECONDS
        return Position(track.id, self._histories[track.id].label, point, hysteresis_px(box), doubt_px, is_new)


def _counter_for(region: Region) -> LineCounter | ZoneCounter:
    return LineCounter(region) if isinstance(region, Line) else ZoneCounter(region)
