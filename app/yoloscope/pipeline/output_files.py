"""Pipelines that write what their configs name: results, events, annotated copies and data sets."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Self

from yoloscope.config import Config
from yoloscope.errors import InputError, Notify
from yoloscope.model.options import Thresholds
from yoloscope.option_parsers import OVERLAYS
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.plans.parts import crop_within, cut_out, moved
from yoloscope.results import ArrayPicture, Result
from yoloscope.sinks.labels.dataset import DatasetSink, DatasetWriter
from yoloscope.sinks.output_sinks import OutputPlan, OutputSinks
from yoloscope.sinks.paths import TIME, is_device, with_time
from yoloscope.sources.files import VIDEO_SUFFIXES
from yoloscope.system.folders import user_path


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
        protected = [*protected, *(user_path(text) for text in read if text)]
        plans, turns = [_plan(config) for config in configs], _turns(configs)
        is_one_plan = len(set(plans)) == 1 and not any(turns)
        parts = [
            [(part, turn if part.output else 0) for part in ([plan] if is_one_plan else _by_file(plan))]
            for plan, turn in zip(plans, turns, strict=True)
        ]
        distinct = dict.fromkeys(key for own in parts for key in own)
        if not is_one_plan:
            _check_apart([plan for plan, _ in distinct])
        self._outputs: dict[tuple[OutputPlan, int], OutputSinks] = {}
        for key in distinct:
            writers = [config for config, own in zip(configs, parts, strict=True) if key in own]
            names = {config.source: config.name for config in writers if config.name}
            texts = [config.source for config in writers]
            self._outputs[key] = OutputSinks(key[0], texts, notify=notify, protected=protected, names=names)
        tracks = any(config.tracks for config in configs)
        first_id = 1 + max((outputs.last_track_id() for outputs in self._outputs.values() if tracks), default=0)
        self.pipelines = [
            Pipeline(
                config,
                [sink for key in own for sink in self._outputs[key].sinks(config.source, Result.draw)],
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
    box = crop_within(config.crop_for(frame.picture.size), frame.picture.size)
    return Result(cut_out(frame, box), moved(result.detections, -box[0], -box[1]))


def _plan(config: Config) -> OutputPlan:
    files = config.results, config.results_format, config.output, config.events
    return OutputPlan(*files, config.overwrite, config.append, config.segment)


def _turns(configs: Sequence[Config]) -> list[int]:
    """How many named cameras before each record the same source. `OutputSinks` knows a source only by its text."""
    counters = defaultdict[str, Iterator[int]](count)
    return [next(counters[config.source]) if config.name and config.output else 0 for config in configs]


def _check_apart(plans: Sequence[OutputPlan]) -> None:
    """Two writers of one file would replace each other's work."""
    videos = [plan.output for plan in plans if plan.output and Path(plan.output).suffix.lower() in VIDEO_SUFFIXES]
    texts = [*videos, *(text for plan in plans for text in (plan.results, plan.events))]
    paths = [user_path(text) for text in texts if text and text != "-" and TIME not in text]
    for path, uses in Counter(os.path.realpath(path) for path in paths if not is_device(path)).items():
        if uses > 1:
            raise InputError(
                f"{path} is named for several outputs that cannot share it.",
                "Give each its own file, or name it once, with overwrite or append, at the top of the config file.",
            )


def _by_file(plan: OutputPlan) -> list[OutputPlan]:
    """Cameras whose plans differ can still share a file."""
    bare = OutputPlan(overwrite=plan.overwrite, append=plan.append)
    parts = (
        replace(bare, results=plan.results, results_format=plan.results and plan.results_format),
        replace(bare, events=plan.events),
        replace(bare, output=plan.output, segment_minutes=plan.segment_minutes if plan.output else None),
    )
    return [part for part in parts if part != bare]
