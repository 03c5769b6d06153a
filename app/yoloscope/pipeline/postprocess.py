"""From one source's predictions to its results: select, track, count, and choose what to blur."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from yoloscope.analytics.counters import Moment
from yoloscope.analytics.setup import Setup
from yoloscope.config import Config
from yoloscope.draw.look import Look
from yoloscope.errors import InputError, Notify
from yoloscope.model.model import Model
from yoloscope.model.options import MergedClasses, Thresholds
from yoloscope.model.prediction import Prediction
from yoloscope.pictures import Size
from yoloscope.pipeline.plans.blur import BlurPlan
from yoloscope.pipeline.plans.parts import Inferred, crop_within
from yoloscope.pipeline.plans.seams import concatenated
from yoloscope.regions import AnchorPoint, Event, Ground, IgnoredArea, Line, Tally, anchor_of
from yoloscope.results import Detections, Frame, Result
from yoloscope.sinks.sink import Update
from yoloscope.sources.source import Source

if TYPE_CHECKING:
    from yoloscope.analytics.blur_hold import BlurHold
    from yoloscope.analytics.ground import Speedometer
    from yoloscope.pipeline.tracking import Tracking

Watch = Callable[[Prediction, Result], None]


class RegionError(InputError):
    """The source is there, but its lines, zones or crop do not fit it."""


def check_fit(config: Config, source: Source, name: str) -> Setup | None:
    """Refuse lines, zones or a crop that this source cannot have. Return its set-up, if that had to be worked out."""
    if source.kind == "pictures" and source.size is None and config.counts:
        raise RegionError(
            f"Lines and zones count in a video or a live source, and {name} is neither.",
            "Name a video, a camera or a stream, or leave out --line, --zone and --regions.",
        )
    if source.kind == "pictures" and source.size is None and config.ground:
        raise RegionError(
            f"Speeds are measured in a video or a live source, and {name} is neither.",
            "Name a video, a camera or a stream, or leave out --ground.",
        )
    try:
        setup = config.setup(source.size) if source.size and (config.counts or config.shapes) else None
        if source.size and source.kind != "pictures":
            crop_within(config.crop_for(source.size), source.size)
    except InputError as error:
        raise RegionError(f"{name}: {error.cause}", error.remedy) from None
    return setup


def check_trackable(model: Model) -> None:
    if model.task == "classify":
        raise InputError(
            f"{model.name} is a classifier: it finds no objects to track or count.",
            "Choose a detection, segmentation, pose or oriented-box model, or turn tracking off.",
        )


def check_config(config: Config, model: Model) -> None:
    """Refuse what this model cannot do, such as a class that it lacks."""
    config.thresholds(model.labels)
    config.look(model.labels)
    if config.tracks:
        check_trackable(model)
    if model.task == "classify" and (config.tiles or config.crop or config.ignore):
        raise InputError(
            f"{model.name} is a classifier: it judges a picture as a whole.", "Leave out --tiles, --crop and --ignore."
        )


def outside(areas: Sequence[IgnoredArea], found: Detections, anchor_point: AnchorPoint) -> Detections:
    """Drop the objects whose anchor point lies in one of the areas."""
    contours = [np.array(area.points, np.float32) for area in areas]
    kept = []
    for box in found.xyxy.tolist():
        anchor = anchor_of(box, anchor_point)
        kept.append(all(cv2.pointPolygonTest(contour, anchor, False) < 0 for contour in contours))
    return found[np.array(kept, np.bool_)]


def with_ending(result: Result, events: tuple[Event, ...], tallies: tuple[Tally, ...]) -> Result:
    """Add the events of a source's end to its last result. Zones keep their tallies, which say who is in that frame."""
    pairs = zip(result.tallies, tallies, strict=False)
    final = tuple(after if isinstance(after.region, Line) else before for before, after in pairs)
    return replace(result, events=(*result.events, *events), tallies=final)


class Outages:
    """Makes a source's `lost` and `restored` events."""

    def __init__(self, name: str) -> None:
        self._latest = Moment(name, 0.0, 0, None)
        self._lost_at: float | None = None
        """On `time.monotonic()`'s clock, which a correction of the date does not move."""
        self._captured_at: float | None = None

    def begin(self) -> Event | None:
        """Make the event for a loss, at the time of the last frame. None if the source is lost already."""
        if self._lost_at is not None:
            return None
        self._lost_at = self._captured_at or time.monotonic()
        return Event(*self._latest._replace(wall_time=self._latest.wall_time or time.time()), "lost")

    def see(self, frame: Frame) -> Event | None:
        """Make the event for the end of an outage, if this frame is that. The last frame given again is not."""
        lost_at = self._lost_at
        if lost_at is not None and frame.captured_at is not None and frame.captured_at == self._captured_at:
            return None
        self._latest, self._captured_at, self._lost_at = Moment.of(frame), frame.captured_at, None
        if lost_at is None:
            return None
        return Event(*self._latest, "restored", seconds=max(0.0, (frame.captured_at or time.monotonic()) - lost_at))


class Postprocessor:
    """One thread uses it at a time, and gives it each inferred frame in order."""

    def __init__(self, name: str, notify: Notify, first_id: int) -> None:
        self.floor = 1.0
        """The lowest score that is needed: tracking and blur also use objects that are too weak to show."""
        self.tracking: Tracking | None = None
        self.outages = Outages(name)
        self._notify, self._first_id = notify, first_id
        self._live = self._may_delay = False
        self._tracking_type: Callable[..., Tracking] | None = None
        self._thresholds, self._look = Thresholds(), Look()
        self._hold: BlurHold | None = None
        self._ignored: tuple[IgnoredArea, ...] = ()
        self._anchor_point: AnchorPoint = "center"
        self._speedometer: Speedometer | None = None
        self._selected: tuple[Thresholds, Detections] | None = None
        self._checked: tuple[Config, Size | None, Setup | None] | None = None
        self._configured: tuple[Config, Model, Size] | None = None
        self._newest: list[Result] = []
        """In a file that is counted, the newest result waits here in case it is the last."""

    def start(self, config: Config, source: Source, name: str, tracking_type: Callable[..., Tracking] | None) -> None:
        """Take up a source, unless the config's lines, zones or crop do not fit it."""
        self._checked = config, source.size, check_fit(config, source, name)
        self._live, self._may_delay, self._tracking_type = source.live, source.may_delay, tracking_type

    @property
    def tallies(self) -> tuple[Tally, ...]:
        return self.tracking.tallies if self.tracking else ()

    def configure(self, config: Config, model: Model, size: Size) -> tuple[Event, ...]:
        """Follow a config on a source of this size. The events are those of tracks that end because tracking does."""
        before = self._configured
        if before and before[0] is config and before[1] is model and before[2] == size:
            return ()
        thresholds, look = config.thresholds(model.labels), config.look(model.labels)
        setup = self._setup_of(config, size) if config.tracks or config.drawn else None
        events = self._configure_tracking(setup if config.tracks else None, model)
        self._configure_ground(setup.ground if setup else None, config, size)
        ignored_before, self._selected = self._ignored, None
        self._ignored = setup.ignored if setup else config.ignored_for(size)
        self._anchor_point = setup.anchor_point if setup else config.anchor_point or "center"
        if self.tracking and before:
            detected_before = before[1], before[0].crop, self._thresholds, ignored_before
            if detected_before != (model, config.crop, thresholds, self._ignored):
                self.tracking.forget_rest()
        has_same_classes = before is not None and before[1] is model and before[0].merge == config.merge
        if not look.blur:
            self._hold = None
        elif not has_same_classes or (look.blur, thresholds.conf) != (self._look.blur, self._thresholds.conf):
            from yoloscope.analytics.blur_hold import BlurHold

            # It goes by the model's own classes, so that no object that NMS drops after a merge is laid bare.
            blurred = MergedClasses.of(config.merge, model.labels).model_ids(look.blur)
            self._hold = BlurHold(blurred, thresholds.conf, self._may_delay)
        self._configured, self._thresholds, self._look = (config, model, size), thresholds, look
        self.floor = min([thresholds.conf, *(part.FLOOR for part in (self.tracking, self._hold) if part)])
        return events

    def _setup_of(self, config: Config, size: Size) -> Setup:
        """Give the set-up that was checked at the start, if it is this one. It may come from a file."""
        checked = self._checked
        if checked and checked[0] is config and checked[1] == size and checked[2]:
            return checked[2]
        return config.setup(size)

    def _configure_tracking(self, setup: Setup | None, model: Model) -> tuple[Event, ...]:
        """Without a `setup`, nothing is tracked."""
        if setup is None:
            ended, self.tracking = self.tracking, None
            return ended.finish() if ended else ()
        check_trackable(model)
        if self.tracking:
            self.tracking.set_setup(setup)
        else:
            from yoloscope.pipeline.tracking import Tracking

            tracking_type = self._tracking_type or Tracking
            self.tracking = tracking_type(setup, self._notify, live=self._live, first_id=self._first_id)
        return ()

    def _configure_ground(self, ground: Ground | None, config: Config, size: Size) -> None:
        if ground is None:
            self._speedometer = None
            return
        from yoloscope.analytics.ground import Speedometer

        area, speedometer = crop_within(config.crop_for(size), size), self._speedometer
        if speedometer is None or (speedometer.ground, speedometer.area) != (ground, area):
            self._speedometer = Speedometer(ground, area)

    def results(
        self, prediction: Prediction, blur: BlurPlan | None, watch: Watch | None, inferred: Inferred
    ) -> list[Result]:
        """Take a frame's prediction, and return the results that are ready. In a file they may be earlier frames'."""
        result = self._tracked(prediction, inferred)
        if watch:
            watch(prediction, result)
        ready = [result]
        if self._hold and blur:
            # With the model's own NMS, since a lower --iou would lay bare one of two people who overlap.
            everything = Thresholds(min(self._thresholds.conf, self._hold.FLOOR), None, sys.maxsize)
            in_tiles = [found[found.scores >= everything.conf] for found in blur.found]
            candidates = concatenated([prediction.select(everything, extras=False), *in_tiles])
            ready = self._hold.update(result, candidates, blur.unseen)
        if self._may_delay and result.tallies:
            ready = self._newest + ready
            ready, self._newest = ready[:-1], ready[-1:]
        return ready

    def _tracked(self, prediction: Prediction, inferred: Inferred) -> Result:
        """Select a frame's objects, and track and count them. A still frame has the objects of the one before."""
        still = not inferred.share
        frame, conf, started = prediction.frame, self._thresholds.conf, time.perf_counter()
        wanted = replace(self._thresholds, conf=min(conf, self.tracking.FLOOR)) if self.tracking else self._thresholds
        if not (still and self._selected and self._selected[0] == wanted):
            self._selected = wanted, self._select(prediction, wanted)
        detections = self._selected[1]
        selected = time.perf_counter()
        stage_ms = {"read": frame.read_ms, **prediction.stage_ms}
        stage_ms["decode"] += (selected - started) * 1000
        result = Result(frame, detections)
        if self.tracking:
            result = self.tracking.update(frame, detections, conf, still=still)
            if self._speedometer:
                result = self._speedometer.measure(result, self.tracking.resets)
            stage_ms["track"] = (time.perf_counter() - selected) * 1000
        age_ms = None if frame.captured_at is None else (time.monotonic() - frame.captured_at) * 1000
        return replace(
            result,
            age_ms=age_ms,
            stage_ms=stage_ms,
            still=still,
            look=self._look,
            ignored=self._ignored,
            parts=inferred.parts,
            inferred_share=inferred.share,
        )

    def _select(self, prediction: Prediction, thresholds: Thresholds) -> Detections:
        """Apply the thresholds and the ignored areas. An ignored object does not count towards `max_objects`."""
        if not self._ignored or prediction.head.task == "classify":  # The window may change to a classifier.
            return prediction.select(thresholds)
        found = prediction.select(replace(thresholds, max_objects=sys.maxsize))
        return outside(self._ignored, found, self._anchor_point)[: thresholds.max_objects]

    def reset_counts(self) -> None:
        if self.tracking:
            self.tracking.reset()

    def interrupt(self) -> tuple[Event, ...]:
        """Begin an outage, unless one is under way. The events are the ends of its visits, and `lost`."""
        lost = self.outages.begin()
        if lost is None:
            return ()
        return self._with_speeds(self.tracking.interrupt(lost)) if self.tracking else (lost,)

    def _with_speeds(self, events: tuple[Event, ...]) -> tuple[Event, ...]:
        return self._speedometer.with_speeds(events) if self._speedometer else events

    def finish(self) -> list[Update]:
        """End the tracks, and give up the results that wait. The last of those carries the events of the end."""
        results, self._newest = self._newest, []
        if self._hold:
            results += self._hold.flush()
        events = self._with_speeds(self.tracking.finish()) if self.tracking else ()
        updates = [Update.of(result) for result in results]
        if events and results:
            last = with_ending(results[-1], events, self.tallies)
            updates[-1] = Update(last.frame, last, last.events, self.tallies)
        elif events:
            updates.append(Update(events=events, tallies=self.tallies))
        return updates
