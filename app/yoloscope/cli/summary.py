"""What a run says on stderr while it goes, and when it ends."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from yoloscope.cli.console import StepBar, printable, say, stderr, step_bar
from yoloscope.errors import counted, first_few
from yoloscope.model.identify.no_detections import NoDetections
from yoloscope.model.prediction import Prediction
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.regions import Line, Tally
from yoloscope.results import Result
from yoloscope.sinks.sink import ResultSink
from yoloscope.sources.opening import liveness
from yoloscope.sources.source import Source

if TYPE_CHECKING:
    from yoloscope.cli.hidden_crossings import HiddenCrossings

_LABELS_SHOWN = 12
_NOTED_SHRINK = 3


class _ProgressSink(ResultSink):
    """A bar for a file, or for the only live source. There is none where data goes to the terminal."""

    def __init__(self, pipeline: Pipeline, *, is_alone: bool) -> None:
        self._pipeline, self._is_alone = pipeline, is_alone
        self._bar, self._showing = StepBar(), ExitStack()

    def begin(self, source: Source, labels: Sequence[str]) -> None:
        name, config = self._pipeline.name, self._pipeline.config
        if source.live:
            say(f"{name}: {source.description}. Ctrl-C ends the run.")
        count = source.frame_count
        if count and config.fps and source.duration:
            count = min(count, round(source.duration * config.fps))
        total = min(filter(None, (count, config.frames)), default=None)
        is_among_data = "-" in (config.results, config.events) and sys.stdout.isatty()
        is_hidden = is_among_data or (source.live and not self._is_alone)
        self._bar = self._showing.enter_context(step_bar(name[-40:], total, frames=True, hidden=is_hidden))

    def write_result(self, result: Result) -> None:
        self._bar.advance()

    def close(self) -> None:
        self._showing.close()


class Summary:
    """It attaches itself to the pipelines."""

    def __init__(self, pipelines: Sequence[Pipeline]) -> None:
        self._pipelines = pipelines
        self._watchers: dict[str | None, tuple[NoDetections, Pipeline]] = {}
        self._hidden: dict[Pipeline, HiddenCrossings] = {}
        self._shrunk = 1.0
        """The most by which a picture was shrunk for a model that looks for objects."""
        for pipeline in pipelines:
            watcher, _ = self._watchers.setdefault(pipeline.config.model, (NoDetections(), pipeline))
            pipeline.watch = partial(self._watch, watcher, pipeline)
            pipeline.sinks.append(_ProgressSink(pipeline, is_alone=len(pipelines) == 1))

    def show(self, written: Sequence[Path], *, interrupted: bool) -> None:
        pipelines = self._pipelines
        frames = sum(pipeline.stats.frames for pipeline in pipelines)
        if not frames and not interrupted:
            return
        seconds = _seconds(pipelines)
        rate = f" ({frames / seconds:.1f} FPS)" if frames > 1 and seconds else ""
        models = dict.fromkeys(pipeline.detector.model for pipeline in pipelines if pipeline.detector)
        where = "; ".join(f"{model.name} on {model.device} at {model.precision}" for model in models)
        done = f"{'Interrupted after ' * interrupted}{counted(frames, 'frame')}"
        say(f"{done} in {seconds:.1f} s{rate}: {where}.")
        self._show_cameras()
        objects = sum((pipeline.stats.objects for pipeline in pipelines), Counter[str]())
        if objects:
            say(f"Objects over all frames: {_counts(objects)}.")
        if any(pipeline.config.skip_still for pipeline in pipelines):
            say(_inferred_pixels(pipelines))
        skipped = sum((pipeline.skipped for pipeline in pipelines), Counter[str]())
        if skipped:
            say(f"Frames skipped: {_counts(skipped)}.")
        tallies = [(pipeline.name, tally) for pipeline in pipelines for tally in pipeline.tallies]
        if tallies:
            _show_tallies(tallies)
        for pipeline, hidden in self._hidden.items():
            for hint in hidden.hints(pipeline.tallies):
                say(f"{pipeline.name}: {hint}" if len(pipelines) > 1 else hint, "yellow")
        for pipeline in pipelines:
            for problem in pipeline.health.problems:
                if problem.kind != "lost":
                    say(f"{pipeline.name}: {problem}", "yellow")
        for path in written:
            inside = list(path.iterdir()) if path.is_dir() else ()
            say(f"Wrote {inside[0] if len(inside) == 1 else path}")
        if round(self._shrunk, 1) > _NOTED_SHRINK:
            remedies = "--tiles auto, --crop x1,y1,x2,y2 or a larger --input-size would find more of them."
            say(f"The model saw the picture {self._shrunk:.1f} times smaller, and may miss small objects: {remedies}")
        for watcher, pipeline in () if interrupted else self._watchers.values():
            model = pipeline.detector and pipeline.detector.model
            why = watcher.explain(model.spec, pipeline.config.thresholds(model.labels)) if model else None
            if why:
                say(why, "yellow")

    def _watch(self, watcher: NoDetections, pipeline: Pipeline, prediction: Prediction, result: Result) -> None:
        watcher.watch(prediction, result.detections)
        if pipeline.config.classes and any(isinstance(tally.region, Line) for tally in result.tallies):
            from yoloscope.cli.hidden_crossings import HiddenCrossings

            if pipeline not in self._hidden:
                self._hidden[pipeline] = HiddenCrossings(pipeline.config, prediction.labels, result.frame.picture.size)
            self._hidden[pipeline].watch(prediction, result)
        if not pipeline.config.tiles and result.detections.task != "classify":
            self._shrunk = max(self._shrunk, *prediction.placement.source_per_pixel)

    def _show_cameras(self) -> None:
        live = [
            pipeline
            for pipeline in self._pipelines
            if (pipeline.source.live if pipeline.source else liveness(pipeline.config.source) != "file")
        ]
        for pipeline in live if len(live) > 1 else ():
            frames, seconds = pipeline.stats.frames, _seconds([pipeline])
            skips = pipeline.config.skips_still and frames
            inferred = f", {pipeline.stats.inferred / frames:.0%} of the pixels inferred" if skips else ""
            say(f"  {pipeline.name}: {frames} frames ({frames / (seconds or 1):.1f} FPS){inferred}")


def _inferred_pixels(pipelines: Sequence[Pipeline]) -> str:
    frames = max(1, sum(pipeline.stats.frames for pipeline in pipelines))
    still = sum(pipeline.stats.still for pipeline in pipelines)
    inferred = sum(pipeline.stats.inferred for pipeline in pipelines)
    blurs = any(pipeline.config.skip_still and pipeline.config.blur for pipeline in pipelines)
    why = " A source that blurs skips nothing." if blurs else ""
    return f"Pixels inferred: {inferred / frames:.0%}. Still frames, not inferred: {still} ({still / frames:.0%}).{why}"


def _seconds(pipelines: Sequence[Pipeline]) -> float:
    starts = [pipeline.stats.started_at for pipeline in pipelines if pipeline.stats.started_at]
    ends = [pipeline.stats.ended_at for pipeline in pipelines if pipeline.stats.started_at and pipeline.stats.ended_at]
    return max(ends) - min(starts) if ends else 0.0


def _show_tallies(tallies: Sequence[tuple[str, Tally]]) -> None:
    from rich.table import Table

    several = len({source for source, _ in tallies}) > 1
    table = Table(*["Source"] * several, "Line or zone", "Left", "Right", "Entries", "Time inside")
    for source, tally in tallies:
        cells = ["", "", _total(tally.entries), f"{tally.seconds:.1f} s"]
        if isinstance(tally.region, Line):
            left, right = (f"{side}: " for side in tally.region.sides) if tally.region.sides else ("", "")
            cells = [left + _total(tally.left), right + _total(tally.right), "", ""]
        table.add_row(*map(printable, [*[source] * several, tally.region.name, *cells]))
    stderr.print(table)


def _counts(counts: Mapping[str, int]) -> str:
    ranked = (+Counter(counts)).most_common()
    return first_few([f"{count} {name}" for name, count in ranked], _LABELS_SHOWN)


def _total(counts: Mapping[str, int]) -> str:
    return _counts(counts) or "0"
