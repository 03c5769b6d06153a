"""Pipelines that write what their configs name: results, events, annotated copies and data sets."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from yoloscope.config import OVERLAYS, Config
from yoloscope.errors import InputError, Notify
from yoloscope.model.options import Thresholds
from yoloscope.pipeline.crop import crop_within, cut_out, moved
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.results import ArrayPicture, Result
from yoloscope.sinks.dataset import DatasetSink, DatasetWriter
from yoloscope.sinks.destinations import with_time
from yoloscope.sinks.outputs import OutputPlan, Outputs


class OutputFiles:
    """Checks every path when it is made, and touches none before there is something to write."""

    def __init__(self, configs: Sequence[Config], notify: Notify, protected: Sequence[Path] = ()) -> None:
        if any(config.events for config in configs) and not any(config.counts for config in configs):
            raise InputError(
                "--events has nothing to write without a line or zone.", "Add --line, --zone or --regions."
            )
        if any(config.unsure for config in configs) and not any(config.dataset for config in configs):
            raise InputError("--unsure chooses frames for a data set.", "Add --dataset DIR.")
        read = {text for config in configs for text in (config.labels, config.anchors, config.regions, config.model)}
        protected = [*protected, *(Path(text).expanduser() for text in read if text)]
        plans = [_plan(config) for config in configs]
        parts = [[plan] for plan in plans] if len(set(plans)) == 1 else [_by_file(plan) for plan in plans]
        self._outputs: dict[OutputPlan, Outputs] = {}
        for plan in dict.fromkeys(plan for own in parts for plan in own):
            writers = [config for config, own in zip(configs, parts, strict=True) if plan in own]
            names = {config.source: config.name for config in writers if config.name}
            texts = [config.source for config in writers]
            self._outputs[plan] = Outputs(plan, texts, notify=notify, protected=protected, names=names)
        tracks = any(config.tracks for config in configs)
        first_id = 1 + max((outputs.last_track_id() for outputs in self._outputs.values() if tracks), default=0)
        self.pipelines = [
            Pipeline(
                config,
                [sink for plan in own for sink in self._outputs[plan].sinks(config.source, Result.draw)],
                notify=notify,
                first_id=first_id,
            )
            for config, own in zip(configs, parts, strict=True)
        ]
        self._closing = ExitStack()
        for outputs in self._outputs.values():
            self._closing.enter_context(outputs)
        self._datasets: dict[Path, DatasetWriter] = {}
        for pipeline in self.pipelines:
            if text := pipeline.config.dataset:
                pipeline.sinks.append(self._dataset_sink(with_time(text), pipeline.config, notify))

    def _dataset_sink(self, root: Path, config: Config, notify: Notify) -> DatasetSink:
        if (key := root.resolve()) not in self._datasets:
            self._datasets[key] = DatasetWriter(root, notify)
            self._closing.callback(self._datasets[key].close)
        conf = Thresholds.conf if config.conf is None else config.conf
        return DatasetSink(
            self._datasets[key], partial(_for_training, config), (1 + conf) / 2 if config.unsure else None
        )

    @property
    def written(self) -> list[Path]:
        described = [writer.folder.description for writer in self._datasets.values() if writer.added]
        return [path for outputs in self._outputs.values() for path in outputs.written] + described

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.__exit__(*exception)  # type: ignore[arg-type]


def _for_training(config: Config, result: Result) -> Result:
    """Blurred where that was asked for, and only the crop, since nothing beyond it is labelled."""
    frame = result.frame
    if result.look and result.look.blur:
        bare: dict[str, Any] = dict.fromkeys((*OVERLAYS, "mirror"), False)
        frame = replace(frame, picture=ArrayPicture(replace(result, look=replace(result.look, **bare)).draw()))
    box = crop_within(config.crop_box, frame.picture.size)
    return Result(cut_out(frame, box), moved(result.detections, -box[0], -box[1]))


def _plan(config: Config) -> OutputPlan:
    files = config.results, config.results_format, config.output, config.events
    return OutputPlan(*files, config.overwrite, config.append, config.segment)


def _by_file(plan: OutputPlan) -> list[OutputPlan]:
    """Cameras whose plans differ can still share a file."""
    bare = OutputPlan(overwrite=plan.overwrite, append=plan.append)
    parts = (
        replace(bare, results=plan.results, results_format=plan.results and plan.results_format),
        replace(bare, events=plan.events),
        replace(bare, output=plan.output, segment_minutes=plan.segment_minutes if plan.output else None),
    )
    return [part for part in parts if part != bare]
