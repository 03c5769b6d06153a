"""Finds out, for a run's summary, whether the class filter hides most of what crosses a line."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from yoloscope.config import Config
from yoloscope.errors import ignore
from yoloscope.model.options import MergedClasses
from yoloscope.model.prediction import Prediction
from yoloscope.pictures import Size
from yoloscope.pipeline.postprocess import outside
from yoloscope.pipeline.tracking import Tracking
from yoloscope.regions import Line, Tally
from yoloscope.results import Result, box_ious
from yoloscope.system.shell import quoted

_SAME_IOU = 0.5
"""A hidden box that overlaps a shown one so much is the same object under a second name."""
_STEP_SECONDS = 0.095
"""Ten frames a second are enough to count by."""
_NAMES_SHOWN = 3


class HiddenCrossings:
    """Tracks and counts the objects that one source's class filter leaves out. It infers nothing."""

    def __init__(self, config: Config, labels: Sequence[str], size: Size) -> None:
        self._thresholds = config.thresholds(labels)
        self._counted_label = MergedClasses.of(config.merge, labels).label(min(self._thresholds.classes or [0]))
        setup = config.setup(size)
        self._setup = replace(setup, regions=tuple(region for region in setup.regions if isinstance(region, Line)))
        self._tracking = Tracking(self._setup, ignore, live=False)
        self._watched_at = -np.inf

    def watch(self, prediction: Prediction, result: Result) -> None:
        frame, thresholds = result.frame, self._thresholds
        if result.still or 0 <= frame.time - self._watched_at < _STEP_SECONDS:
            return
        self._watched_at = frame.time
        classes = np.unique(prediction.candidates.class_ids[prediction.candidates.scores >= thresholds.conf])
        if thresholds.merge:
            classes = thresholds.merge.merged_ids(classes)
        hidden_classes = frozenset(classes.tolist()) - (thresholds.classes or frozenset())
        if not hidden_classes:
            return
        hidden = prediction.select(replace(thresholds, classes=hidden_classes), extras=False)
        hidden = hidden[box_ious(hidden.xyxy, result.detections.xyxy).max(axis=1, initial=0) < _SAME_IOU]
        self._tracking.update(frame, outside(self._setup.ignored, hidden, self._setup.anchor_point), thresholds.conf)

    def hints(self, counted: Sequence[Tally]) -> Iterator[str]:
        """Say what the model calls the hidden objects, for each line that more of them crossed than were counted."""
        self._tracking.finish()
        shown = {tally.region.name: sum(tally.totals().values()) for tally in counted}
        for tally in self._tracking.tallies:
            hidden, line = Counter(tally.left) + Counter(tally.right), tally.region.name
            if hidden.total() > shown.get(line, 0):
                ranked = hidden.most_common(_NAMES_SHOWN)
                calls = ", ".join(f"{count} {label}" for label, count in ranked)
                merge = quoted(["--merge", f"{self._counted_label}={ranked[0][0]}"])
                yield (
                    f'--classes hides most of what crosses "{line}". The model calls those objects: {calls}. '
                    f"If they are what you count, add {merge}."
                )
