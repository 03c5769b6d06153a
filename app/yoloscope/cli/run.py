"""`yoloscope run`: sources in, results and annotated copies out, with no window."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from yoloscope.cli.console import show_notice, stderr
from yoloscope.cli.options import (
    AreaFlags,
    CountingFlags,
    DeviceFlags,
    LookFlags,
    ObjectFlags,
    ReadingFlags,
    SourceFlags,
    given,
    load_with_progress,
)
from yoloscope.errors import InputError, Notice
from yoloscope.system.process import INTERRUPTED, stopping_gently

if TYPE_CHECKING:
    from yoloscope.config import Config

FileOrStdout = Annotated[str | None, Parameter(allow_leading_hyphen=True, group="Outputs")]
Switch = Annotated[bool, Parameter(group="Outputs")]


def run(
    *sources: str,
    model: str | None = None,
    frames: int | None = None,
    results: FileOrStdout = None,
    results_format: Annotated[Literal["jsonl", "csv", "coco", "yolo"] | None, Parameter(group="Outputs")] = None,
    output: Annotated[str | None, Parameter(group="Outputs")] = None,
    events: FileOrStdout = None,
    dataset: Annotated[str | None, Parameter(group="Outputs")] = None,
    unsure: Switch = False,
    overwrite: Switch = False,
    append: Switch = False,
    segment: Annotated[float | None, Parameter(group="Outputs")] = None,
    source: SourceFlags = SourceFlags(),
    running: DeviceFlags = DeviceFlags(),
    reading: ReadingFlags = ReadingFlags(),
    area: AreaFlags = AreaFlags(),
    objects: ObjectFlags = ObjectFlags(),
    look: LookFlags = LookFlags(),
    counting: CountingFlags = CountingFlags(),
) -> int:
    """Process sources without a window, and write results or annotated copies.

    Parameters
    ----------
    sources
        Cameras (0, /dev/video0), videos, pictures, folders, patterns, stream URLs, lists of them, a config file or
        demo. Live sources run at once, and files in turn.
    model
        A file, export folder, catalog id or hf://owner/repo. Default: yolo11n-seg.
    frames
        Stop after this many results, over all sources.
    results
        A file, or - for stdout. With no output named, a pipe gets JSON Lines.
    results_format
        Default: by the extension.
    output
        The annotated video, picture or folder. Any path may hold {time}.
    events
        Crossings, entries and exits, as .csv or .jsonl.
    dataset
        Add frames and their labels to the YOLO data set in this folder. Thin a video with --fps.
    unsure
        Give --dataset only the frames with an object that the model is unsure of.
    overwrite
        Replace outputs that exist.
    append
        Continue JSON Lines and CSV files that exist.
    segment
        Start a new recording after this many minutes.
    """
    from yoloscope.config_file import configs_for

    if not sources:
        raise InputError("No source was given.", "Name a camera, video, picture or folder: yoloscope run demo")
    files = {"results": results, "results_format": results_format, "output": output, "events": events}
    modes = {"overwrite": overwrite, "append": append, "segment": segment, "dataset": dataset, "unsure": unsure}
    options = given(
        source, running, reading, area, objects, look, counting, model=model, frames=frames, **files, **modes
    )
    configs, file = configs_for(sources, options)
    is_piped = not (
        sys.stdout.isatty() or any(each.results or each.output or each.events or each.dataset for each in configs)
    )
    for place, config in enumerate(configs):
        if config.results is None and (is_piped or config.results_format):
            configs[place] = config.but(results="-")
    return run_configs(configs, [file.path] if file else [])


def run_configs(configs: Sequence[Config], protected: Sequence[Path] = ()) -> int:
    """The exit code. Paths and the first source are checked before the model, which may be a long download."""
    from yoloscope.cli.summary import Summary
    from yoloscope.pipeline.output_files import OutputFiles
    from yoloscope.pipeline.runner import Runner, expanded

    had_bad_input = False

    def notify(notice: Notice) -> None:
        nonlocal had_bad_input
        had_bad_input |= notice.kind == "bad_input"
        show_notice(notice)

    with (
        OutputFiles(expanded(configs), notify, protected) as files,
        Runner(files.pipelines, notify=notify, most_frames=configs[0].frames) as runner,
    ):
        summary = Summary(files.pipelines)
        if not runner.prepare(lambda config: load_with_progress(config.model, config.model_options())):
            return 2
        with stopping_gently(runner.stop, stderr.show_cursor) as interrupted:
            runner.start()
            runner.wait()
    summary.show(files.written, interrupted=interrupted.is_set())
    return INTERRUPTED if interrupted.is_set() else 2 if had_bad_input else 0


def run_without_display(configs: Sequence[Config]) -> int:
    """Annotate sources into a fresh folder of the temporary directory, which works from anywhere."""
    import tempfile

    folder = Path(tempfile.mkdtemp(prefix="yoloscope-"))
    try:
        return run_configs([config.but(output=str(folder), results=None, events=None) for config in configs])
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()
