"""From one source's predictions to its results: select, track, count, and choose what to blur."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from yoloscope.config import Config
from yoloscope.draw.look import Look
from yoloscope.errors import InputError, Notify, ignore
from yoloscope.model.model import Model
from yoloscope.model.options import Thresholds
from yoloscope.model.prediction import Prediction
from yoloscope.pipeline.plans.parts import blurred_outside
from yoloscope.regions import Event, Tally
from yoloscope.results import Detections, Result, Size

if TYPE_CHECKING:
    from yoloscope.analytics.blur_hold import BlurHold
    from yoloscope.pipeline.tracking import Tracking

Watch = Callable[[Prediction, Result], None]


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
    if model.task == "classify" and (config.tiles or config.crop):
        raise InputError(
            f"{model.name} is a classifier: it judges a picture as a whole.", "Leave out --tiles and --crop."
        )


class Postprocessor:
    """One thread uses it at a time, and gives it each inferred frame in order."""

    def __init__(
        self, notify: Notify = ignore, *, live: bool = False, look_ahead: bool = False, first_id: int = 1
    ) -> None:
        """With `look_ahead`, a result that blurs waits for a few of the frames after it."""
        self.floor = 1.0
        """The lowest score that is needed: tracking and blur also use objects that are too weak to show."""
        self.tracking: Tracking | None = None
        self._notify, self._live, self._look_ahead, self._first_id = notify, live, look_ahead, first_id
        self._thresholds, self._look = Thresholds(), Look()
        self._hold: BlurHold | None = None
        self._selected: tuple[Thresholds, Detections] | None = None
        self._configured: tuple[Config, Model] | None = None

    @property
    def tallies(self) -> tuple[Tally, ...]:
        return self.tracking.tallies if self.tracking else ()

    @property
    def is_settled(self) -> bool:
        """Whether the last objects may be repeated. One frame's miss or false find must not end or start a track."""
        return self.tracking is None or self.tracking.is_settled

    def configure(self, config: Config, model: Model, size: Size | None) -> tuple[Event, ...]:
        """`size` is that of the source. The events are those of tracks that end because tracking does."""
        before, self._configured = self._configured, (config, model)
        if before and before[0] is config and before[1] is model:
            return ()
        blurred = self._look.blur, self._thresholds.conf
        self._thresholds, self._look = config.thresholds(model.labels), config.look(model.labels)
        if not self._look.blur:
            self._hold = None
        elif not before or before[1] is not model or blurred != (self._look.blur, self._thresholds.conf):
            from yoloscope.analytics.blur_hold import BlurHold

            self._hold = BlurHold(self._look.blur, self._thresholds.conf, self._look_ahead)
        events = self._configure_tracking(config, model, size or (1, 1))
        self.floor = min([self._thresholds.conf, *(part.FLOOR for part in (self.tracking, self._hold) if part)])
        return events

    def _configure_tracking(self, config: Config, model: Model, size: Size) -> tuple[Event, ...]:
        if not config.tracks:
            ended, self.tracking = self.tracking, None
            return ended.finish() if ended else ()
        check_trackable(model)
        if self.tracking:
            self.tracking.set_setup(config.setup(size))
        else:
            from yoloscope.pipeline.tracking import Tracking

            self.tracking = Tracking(config.setup(size), self._notify, live=self._live, first_id=self._first_id)
        return ()

    def results(self, prediction: Prediction, watch: Watch | None = None, *, still: bool = False) -> list[Result]:
        """One, unless blur is looking ahead. A `still` frame has the prediction of the one before."""
        frame, thresholds, started = prediction.frame, self._thresholds, time.perf_counter()
        weakest = min(thresholds.conf, self.tracking.FLOOR) if self.tracking else thresholds.conf
        wanted = replace(thresholds, conf=weakest)
        if not (still and self._selected and self._selected[0] == wanted):
            self._selected = wanted, prediction.select(wanted)
        detections = self._selected[1]
        selected = time.perf_counter()
        stage_ms = dict(prediction.stage_ms, decode=prediction.stage_ms["decode"] + (selected - started) * 1000)
        result = Result(frame, detections)
        if self.tracking:
            result = self.tracking.update(frame, detections, thresholds.conf, still=still)
            stage_ms["track"] = (time.perf_counter() - selected) * 1000
        age_ms = None if frame.captured_at is None else (time.monotonic() - frame.captured_at) * 1000
        result = replace(result, age_ms=age_ms, stage_ms=stage_ms, still=still, look=self._look)
        if watch:
            watch(prediction, result)
        if self._hold is None:
            return [result]
        everything = Thresholds(min(thresholds.conf, self._hold.FLOOR), thresholds.iou, sys.maxsize)
        return self._covered(self._hold.update(result, prediction.select(everything, extras=False)))

    def reset_counts(self) -> None:
        if self.tracking:
            self.tracking.reset()

    def flush(self) -> list[Result]:
        """The results that were waiting for frames that will not come."""
        return self._covered(self._hold.flush()) if self._hold else []

    def _covered(self, results: list[Result]) -> list[Result]:
        crop = self._configured[0].crop if self._configured else None
        return [blurred_outside(result, crop) for result in results] if crop else results
