"""`yoloscope run`: sources in, results and annotated copies out, with no window."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from yoloscope.cli.options import CountingFlags, DeviceFlags, LookFlags, ObjectFlags, ReadingFlags, choices_from
from yoloscope.errors import InputError

if TYPE_CHECKING:
    from yoloscope.model.options import ModelOptions
    from yoloscope.pipeline.choices import Choices

FileOrStdout = Annotated[str | None, Parameter(allow_leading_hyphen=True, group="Outputs")]
Switch = Annotated[bool, Parameter(group="Outputs")]


def run(
    *sources: str,
    model: str | None = None,
    frames: int | None = None,
    camera_mode: str | None = None,
    results: FileOrStdout = None,
    results_format: Annotated[Literal["jsonl", "csv", "coco", "yolo"] | None, Parameter(group="Outputs")] = None,
    output: Annotated[str | None, Parameter(group="Outputs")] = None,
    events: FileOrStdout = None,
    overwrite: Switch = False,
    append: Switch = False,
    segment: Annotated[float | None, Parameter(group="Outputs")] = None,
    running: DeviceFlags = DeviceFlags(),
    reading: ReadingFlags = ReadingFlags(),
    objects: ObjectFlags = ObjectFlags(),
    look: LookFlags = LookFlags(),
    counting: CountingFlags = CountingFlags(),
) -> int:
    """Process sources without a window, and write results or annotated copies.

    Parameters
    ----------
    sources
        Cameras (0, /dev/video0), videos, pictures, folders, patterns, stream URLs or demo.
    model
        A file, export folder, catalog id or hf://owner/repo. Default: yolo11n-seg.
    frames
        Stop after this many results, over all sources.
    camera_mode
        WxH@FPS. Default: about 1280x720@30.
    results
        A file, or - for stdout. With no output named, a pipe gets JSON Lines.
    results_format
        Default: by the extension.
    output
        The annotated video, picture or folder. Any path may hold {time}.
    events
        Crossings, entries and exits, as .csv or .jsonl.
    overwrite
        Replace outputs that exist.
    append
        Continue JSON Lines and CSV files that exist.
    segment
        Start a new recording after this many minutes.
    """
    from yoloscope.cli.batch import Batch
    from yoloscope.sinks.outputs import OutputPlan

    if not sources:
        raise InputError("No source was given.", "Name a camera, video, picture or folder: yoloscope run demo")
    if frames is not None and frames < 1:
        raise InputError(f"--frames is {frames}.", "Give 1 or more.")
    choices = choices_from(objects, look, counting)
    if events and not choices.counts:
        raise InputError("--events has nothing to write without a line or zone.", "Add --line, --zone or --regions.")
    if results is None and (results_format or (not (output or events) and not sys.stdout.isatty())):
        results = "-"
    plan = OutputPlan(results, results_format, output, events, overwrite, append, segment)
    return Batch(sources, model, running.options(reading), choices, plan, frames, camera_mode).run()


def run_without_display(source: str, model: str | None, options: ModelOptions, choices: Choices) -> int:
    """Annotate a source into a fresh folder of the temporary directory, which works from anywhere."""
    import tempfile

    from yoloscope.cli.batch import Batch
    from yoloscope.sinks.outputs import OutputPlan

    folder = Path(tempfile.mkdtemp(prefix="yoloscope-"))
    try:
        return Batch([source], model, options, choices, OutputPlan(output=str(folder))).run()
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()
