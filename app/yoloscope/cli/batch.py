"""One `yoloscope run`, from opening its sources to its exit code."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from yoloscope.cli.console import say, show_notice
from yoloscope.cli.options import load_with_progress
from yoloscope.cli.summary import Summary, progress_bar
from yoloscope.errors import InputError, Notice
from yoloscope.model.identify.no_detections import Silence
from yoloscope.model.model import Model
from yoloscope.model.options import ModelOptions
from yoloscope.pipeline.choices import Choices
from yoloscope.pipeline.finishing import check_trackable
from yoloscope.pipeline.flow import job_for
from yoloscope.pipeline.processing import process
from yoloscope.sinks.outputs import OutputPlan, Outputs
from yoloscope.sources.opening import expand, open_source
from yoloscope.sources.source import Source
from yoloscope.system.process import INTERRUPTED, stopping_with


class Batch:
    def __init__(
        self,
        sources: Sequence[str],
        model_name: str | None,
        options: ModelOptions,
        choices: Choices,
        plan: OutputPlan,
        frame_limit: int | None = None,
        camera_mode: str | None = None,
    ) -> None:
        self._texts = [text for source in sources for text in expand(source)]
        self._model_name, self._options, self._choices, self._plan = model_name, options, choices, plan
        self._frame_limit, self._camera_mode = frame_limit, camera_mode
        self._summary, self._silence = Summary(), Silence()
        self._interrupted = self._bad_input = False

    def run(self) -> int:
        """The exit code. Paths and the first source are checked before the model, which may be a long download."""
        read = [self._options.labels, self._options.anchors, self._choices.regions_file]
        protected = [path for path in (*read, self._model_name and Path(self._model_name)) if path]
        outputs = Outputs(self._plan, self._texts, notify=self._notify, protected=protected)
        model: Model | None = None
        with outputs:
            for text in self._texts:
                if self._done or not (source := self._open(text)):
                    continue
                with source:
                    if model is None:
                        model = self._load()
                    self._process(text, source, model, outputs)
        if model is not None:
            self._summary.show(model, outputs.written, interrupted=self._interrupted)
            if not self._interrupted and (
                why := self._silence.explain(model.spec, self._choices.thresholds(model.labels))
            ):
                say(why, "yellow")
        return INTERRUPTED if self._interrupted else 2 if self._bad_input else 0

    @property
    def _done(self) -> bool:
        return self._interrupted or self._summary.frames == self._frame_limit

    def _notify(self, notice: Notice) -> None:
        self._bad_input |= notice.kind == "bad_input"
        show_notice(notice)

    def _open(self, text: str) -> Source | None:
        """None for a source that cannot be used, which does not keep the others from running."""
        try:
            with ExitStack() as unless_usable:
                source = open_source(text, notify=self._notify, camera_mode=self._camera_mode)
                unless_usable.push(source)
                self._check_regions(source)
                unless_usable.pop_all()
                return source
        except InputError as error:
            self._notify(Notice(str(error), "bad_input"))
        except KeyboardInterrupt:
            self._interrupted = True
        return None

    def _check_regions(self, source: Source) -> None:
        if not self._choices.counts:
            return
        if source.size is None:
            raise InputError(
                f"Lines and zones count in a video or a live source, and {source.name} is neither.",
                "Name a video, a camera or a stream, or leave out --line, --zone and --regions.",
            )
        try:
            self._choices.regions(source.size)
        except InputError as error:
            raise InputError(f"{source.name}: {error.cause}", error.remedy) from None

    def _load(self) -> Model:
        model = load_with_progress(self._model_name, self._options)
        self._choices.thresholds(model.labels)
        if self._choices.blur is not None:
            self._choices.look(model.labels)
        if self._choices.tracks:
            check_trackable(model)
        return model

    def _process(self, text: str, source: Source, model: Model, outputs: Outputs) -> None:
        thresholds, analysis = self._choices.thresholds(model.labels), self._choices.analysis(source.size)
        if source.size:
            model.network(source.size, job_for(source))  # so that a live source's first frame does not wait for it
        if source.live:
            say(f"{source.name}: {source.description}. Ctrl-C ends the run.")
        look = self._choices.look(model.labels) if outputs.wants_pixels else None
        from yoloscope.draw.renderer import render

        sinks = outputs.sinks(text, lambda result: render(result, look))  # type: ignore[arg-type]
        begun, blur = False, look.blur if look else frozenset()
        left = self._frame_limit and self._frame_limit - self._summary.frames
        with (
            stopping_with(lambda: self._stop(source)),
            self._summary.timing(source),
            progress_bar(source, left, hidden="-" in (self._plan.results, self._plan.events)) as advance,
            closing(process(source, model, thresholds, analysis, self._silence, blur=blur, limit=left)) as results,
        ):
            while not self._done:
                try:
                    result = next(results, None)
                except InputError as error:
                    self._notify(Notice(str(error), "bad_input"))
                    break
                if result is None:
                    break
                if not begun:  # a source that gives no frame replaces no file
                    for sink in sinks:
                        sink.begin(source, model.labels)
                    begun = True
                for sink in sinks:
                    sink.write(result)
                    sink.write_events(result.events)
                self._summary.add(result)
                advance()
        if analysis and begun:
            events = analysis.finish()
            for sink in sinks:
                sink.write_events(events)
            self._summary.tallies += [(source.name, tally) for tally in analysis.tallies]
        for sink in sinks:
            sink.close()

    def _stop(self, source: Source) -> None:
        """The first signal ends the run between two frames, so that no record is cut; a second, at once."""
        if self._interrupted:
            raise KeyboardInterrupt
        self._interrupted = True
        threading.Thread(target=source.close, name="yoloscope-stop").start()
