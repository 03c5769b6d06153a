"""From a prediction to a result: thresholds, then tracking and counting."""

from __future__ import annotations

import sys
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from yoloscope.errors import InputError
from yoloscope.model.model import Model
from yoloscope.model.options import Thresholds
from yoloscope.model.prediction import Prediction
from yoloscope.results import Detections, Result

if TYPE_CHECKING:
    from yoloscope.analytics.counting import Analysis


def check_trackable(model: Model) -> None:
    if model.task == "classify":
        raise InputError(
            f"{model.name} is a classifier: it finds no objects to track or count.",
            "Choose a detection, segmentation, pose or oriented-box model, or turn tracking off.",
        )


def floor_for(thresholds: Thresholds, analysis: Analysis | None) -> float:
    """The lowest score that is needed: a tracker also sees objects that are too weak to show."""
    return min(thresholds.conf, analysis.FLOOR) if analysis else thresholds.conf


def finish(
    prediction: Prediction, thresholds: Thresholds, analysis: Analysis | None = None, blur: frozenset[int] = frozenset()
) -> Result:
    """With an analysis, call it once for each frame, in order. `blur` is the classes that will be blurred."""
    frame, started = prediction.frame, time.perf_counter()
    detections = prediction.select(replace(thresholds, conf=floor_for(thresholds, analysis)))
    selected = time.perf_counter()
    stage_ms = {**prediction.stage_ms, "decode": prediction.stage_ms["decode"] + (selected - started) * 1000}
    result = Result(frame, detections)
    if analysis:
        result = analysis.update(frame, detections, thresholds.conf)
        stage_ms["track"] = (time.perf_counter() - selected) * 1000
    age_ms = None if frame.captured_at is None else (time.monotonic() - frame.captured_at) * 1000
    return replace(result, age_ms=age_ms, stage_ms=stage_ms, to_blur=_objects_to_blur(prediction, thresholds, blur))


def _objects_to_blur(prediction: Prediction, thresholds: Thresholds, blur: frozenset[int]) -> Detections | None:
    if not blur:
        return None
    classes = None if prediction.head.task == "classify" else blur
    return prediction.select(replace(thresholds, classes=classes, max_objects=sys.maxsize))
