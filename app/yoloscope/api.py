"""The two public functions."""

import logging
import os
from collections.abc import Generator, Iterable
from contextlib import closing

from yoloscope.errors import Notice
from yoloscope.model.model import Model
from yoloscope.model.options import ModelOptions, Thresholds, class_ids
from yoloscope.pipeline.loading import load_model
from yoloscope.pipeline.processing import process
from yoloscope.results import Result
from yoloscope.sources.opening import expand, open_source

_LOG = logging.getLogger("yoloscope")


def _log(notice: Notice) -> None:
    _LOG.log(logging.INFO if notice.kind in ("info", "restored") else logging.WARNING, "%s", notice.text)


def load(
    model: str | os.PathLike[str] | None = None,
    device: str = "AUTO",
    *,
    precision: str = "auto",
    input_size: str | int = "auto",
    labels: str | os.PathLike[str] | None = None,
    anchors: str | os.PathLike[str] | None = None,
) -> Model:
    """Open a model file, an export folder, a catalog id or `hf://owner/repo[/file]`; None is the default model.

    The arguments mean what the command line's options of the same names do. Raises `InputError` for a model or
    option that cannot be used, and `YoloscopeError` for any other failure. Notices go to the "yoloscope" logger.
    """
    options = ModelOptions.from_arguments(device, precision, input_size, labels, anchors)
    return load_model(model, options, notify=_log)


def run(
    source: str | int | os.PathLike[str],
    model: Model | str | os.PathLike[str] | None = None,
    *,
    conf: float = 0.25,
    iou: float | None = None,
    max_objects: int = 300,
    classes: str | Iterable[str | int] | None = None,
    track: bool = False,
) -> Generator[Result, None, None]:
    """Results for a camera, video, picture, folder, pattern, stream URL or "demo", in order.

    A file loses no frame; a live source skips to its newest. Leaving the loop stops the threads and frees the
    source. If you keep the generator in a variable, call its `close()`.
    """
    model = model if isinstance(model, Model) else load(model)
    thresholds = Thresholds(conf, iou, max_objects, None if classes is None else class_ids(classes, model.labels))
    for text in expand(str(source) if isinstance(source, int) else os.fspath(source)):
        analysis = None
        if track:
            from yoloscope.analytics.counting import Analysis

            analysis = Analysis()
        with closing(process(open_source(text, notify=_log), model, thresholds, analysis)) as results:
            yield from results
