"""Runs a whole source through a model."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from itertools import islice
from typing import TYPE_CHECKING

from yoloscope.model.identify.no_detections import Silence
from yoloscope.model.model import Model
from yoloscope.model.options import Thresholds
from yoloscope.pipeline.finishing import check_trackable, finish, floor_for
from yoloscope.pipeline.flow import job_for, predictions
from yoloscope.results import Result
from yoloscope.sources.source import Source

if TYPE_CHECKING:
    from yoloscope.analytics.counting import Analysis


def process(
    source: Source,
    model: Model,
    thresholds: Thresholds,
    analysis: Analysis | None = None,
    silence: Silence | None = None,
    *,
    blur: frozenset[int] = frozenset(),
    limit: int | None = None,
) -> Generator[Result, None, None]:
    """A result for every frame of a file, or for the newest frames of a live source. It closes the source."""
    with source:
        if analysis:
            check_trackable(model)
        frames = islice(source, limit)  # or reading ahead would report bad files that were not asked for
        found = predictions(frames, model, floor_for(thresholds, analysis), job_for(source), source.close)
        with closing(found):
            for prediction in found:
                result = finish(prediction, thresholds, analysis, blur)
                if silence:
                    silence.watch(prediction, result.detections)
                yield result
