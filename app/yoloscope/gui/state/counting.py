"""Tracking and counting for frames that may be shown more than once, and out of order."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from yoloscope.analytics.counting import Analysis
from yoloscope.analytics.setup import Setup
from yoloscope.errors import YoloscopeError
from yoloscope.gui.state.comparison import pairs
from yoloscope.gui.state.notifications import Board
from yoloscope.model.options import Thresholds
from yoloscope.model.prediction import Prediction
from yoloscope.pipeline.finishing import finish
from yoloscope.regions import Event, Line, Tally
from yoloscope.results import NO_TRACK, Result
from yoloscope.sinks.outputs import OutputPlan, Outputs

TOPIC = "events"
_MOST_POINTS = 300


def headline(tally: Tally) -> int:
    """What is plotted: a line's crossings so far, or how many are in a zone."""
    counts = (*tally.left.values(), *tally.right.values()) if isinstance(tally.region, Line) else tally.inside.values()
    return sum(counts)


class Counting:
    """Only the presenter's thread calls it. Any thread may read its attributes."""

    def __init__(self, board: Board) -> None:
        self.history: tuple[tuple[float, dict[str, int]], ...] = ()
        """Source seconds and each region's headline. It gets coarser instead of longer."""
        self.events_file: Path | None = None
        self._board = board
        self._analysis: Analysis | None = None
        self._setup: Setup | None = None
        self._tracked: Result | None = None
        self._outputs: Outputs | None = None
        self._step_seconds = 0.2

    @property
    def tallies(self) -> tuple[Tally, ...]:
        return self._analysis.tallies if self._analysis else ()

    def follow(self, setup: Setup | None) -> None:
        """None turns tracking off."""
        if setup is None:
            self.reset()
            self._analysis = None
        elif self._analysis is None:
            self._analysis = Analysis(setup.regions, setup.anchor_point)
        elif setup is not self._setup:
            if setup.anchor_point != self._analysis.anchor_point:
                self.end_tracks()  # Or the jump from centre to foot would count as a crossing.
                self._analysis.anchor_point = setup.anchor_point
            self._analysis.set_regions(setup.regions)
        self._setup = setup

    def finish(self, prediction: Prediction, thresholds: Thresholds, blur: frozenset[int]) -> Result:
        """The tracker sees each frame once. Shown again, its objects get the ids that they had."""
        analysis, tracked, frame = self._analysis, self._tracked, prediction.frame
        if analysis is None:
            return finish(prediction, thresholds, blur=blur)
        if tracked is None or (tracked.frame.index, tracked.frame.time) != (frame.index, frame.time):
            self._tracked = result = finish(prediction, thresholds, analysis, blur)
            self._write(result.events)
            self._plot(result)
            return result
        result = finish(prediction, thresholds, blur=blur)
        ids = np.full(len(result.detections), NO_TRACK, np.int64)
        if tracked.detections.track_ids is not None:
            for row, earlier in pairs(result.detections, tracked.detections).items():
                ids[row] = tracked.detections.track_ids[earlier]
        trails = {track_id: trail for track_id, trail in tracked.trails.items() if track_id in ids}
        return replace(
            result, detections=replace(result.detections, track_ids=ids), trails=trails, tallies=self.tallies
        )

    def end_tracks(self) -> None:
        if self._analysis:
            self._write(self._analysis.finish())

    def reset(self) -> None:
        if self._analysis:
            self.end_tracks()
            self._analysis.reset()
        self.history, self._tracked, self._step_seconds = (), None, 0.2

    def write_events_to(self, path: Path | None, source: str) -> None:
        """None closes the file. An existing one is replaced."""
        outputs, self._outputs, self.events_file = self._outputs, None, None
        if outputs:
            outputs.close()
        if path:
            plan = OutputPlan(events=str(path), overwrite=True)
            outputs = Outputs(plan, [source], notify=self._board.notify)
            outputs.open()
            self._outputs, self.events_file = outputs, path

    def _write(self, events: Iterable[Event]) -> None:
        try:
            if self._outputs:
                (sink,) = self._outputs.sinks("", lambda result: result.frame.pixels)
                sink.write_events(tuple(events))
        except YoloscopeError as error:
            self._board.report(TOPIC, error)
            self.write_events_to(None, "")

    def _plot(self, result: Result) -> None:
        history, seconds = self.history, result.frame.time
        if not result.tallies or (history and seconds - history[-1][0] < self._step_seconds):
            return
        if len(history) >= _MOST_POINTS:
            history, self._step_seconds = history[::2], self._step_seconds * 2
        self.history = (*history, (seconds, {tally.region.name: headline(tally) for tally in result.tallies}))
