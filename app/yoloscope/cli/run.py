"""`yoloscope run`: sources in, results and annotated copies out, with no window."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from yoloscope.cli.console import show_notice, stderr
from yoloscope.cli.options import PipelineFlags, load_with_progress
from yoloscope.errors import InputError, Notice
from yoloscope.system.process import INTERRUPTED, stopping_gently

if TYPE_CHECKING:
    from yoloscope.config import Config

FileOrStdout = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group="Outputs")
@dataclass(frozen=True, kw_only=True)
class OutputFlags:
    results: FileOrStdout = None
    """A file, or - for stdout. With no output named, a pipe gets JSON Lines."""
    results_format: Literal["jsonl", "csv", "coco", "yolo"] | None = None
    """Default: by the extension."""
    output: str | None = None
    """The annotated video, picture or folder. Any path may hold {time}."""
    events: FileOrStdout = None
    """Crossings, entries and exits, as .csv or .jsonl."""
    dataset: str | None = None
    """Add frames and their labels to the YOLO data set in this folder. Thin a video with --fps."""
    unsure: bool = False
    """Give --dataset only the frames with an object that the model is unsure of."""
    overwrite: bool = False
    """Replace outputs that exist."""
    append: bool = False
    """Continue JSON Lines and CSV files that exist."""
    segment: float | None = None
    """Start a new recording after this many minutes."""


def run(
    *sources: str,
    model: str | None = None,
    frames: int | None = None,
    outputs: OutputFlags = OutputFlags(),
    flags: PipelineFlags = PipelineFlags(),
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
    """
    from yoloscope.config_file import configs_for

    if not sources:
        raise InputError("No source was given.", "Name a camera, video, picture or folder: yoloscope run demo")
    configs, file = configs_for(sources, flags.given(outputs, model=model, frames=frames))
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
    from yoloscope.pipeline.runner import Runner
    from yoloscope.pipeline.source_list import expanded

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
