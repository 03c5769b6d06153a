"""`yoloscope run`: sources in, results and annotated copies out, with no window."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yoloscope.cli.console import show_notice, stderr
from yoloscope.cli.options import load_with_progress, with_options
from yoloscope.errors import InputError, Notice
from yoloscope.options import PIPELINE_GROUPS, OutputOptions, RecordingOptions
from yoloscope.system.process import INTERRUPTED, stopping_gently

if TYPE_CHECKING:
    from yoloscope.config import Config


@with_options(*PIPELINE_GROUPS, RecordingOptions, OutputOptions)
def run(*sources: str, **options: Any) -> int:
    """Process sources without a window, and write results or annotated copies.

    Parameters
    ----------
    sources
        Cameras (0, /dev/video0), videos, pictures, folders, patterns, stream URLs, lists of them, a config file or
        demo. Live sources run at once, and files in turn.
    """
    from yoloscope.config_file import configs_for

    if not sources:
        raise InputError("No source was given.", "Name a camera, video, picture or folder: yoloscope run demo")
    configs, file = configs_for(sources, options)
    is_piped = not (
        sys.stdout.isatty() or any(each.results or each.output or each.events or each.dataset for each in configs)
    )
    for place, config in enumerate(configs):
        if config.results is None and (is_piped or config.results_format):
            configs[place] = config.but(results="-")
    return run_configs(configs, [file.path] if file else [])


def run_configs(configs: Sequence[Config], protected: Sequence[Path] = ()) -> int:
    """Return the exit code. Paths and the first source are checked before the model, which may be a long download."""
    from yoloscope.cli.summary import Summary
    from yoloscope.pipeline.batch import Batch, expanded
    from yoloscope.pipeline.output_files import OutputFiles

    had_bad_input = False

    def notify(notice: Notice) -> None:
        nonlocal had_bad_input
        had_bad_input |= notice.kind == "bad_input"
        show_notice(notice)

    with (
        OutputFiles(expanded(configs, notify), notify, protected) as files,
        Batch(files.pipelines, lambda error: notify(Notice(str(error), "bad_input"))) as batch,
    ):
        summary = Summary(files.pipelines)
        if not batch.prepare(lambda config: load_with_progress(config.model, config.model_options())):
            return 2
        with stopping_gently(batch.stop, stderr.show_cursor) as interrupted:
            batch.run()
    summary.show(files.written, interrupted=interrupted.is_set())
    if interrupted.is_set():
        return INTERRUPTED
    return 1 if batch.failed else 2 if had_bad_input else 0


def run_without_display(configs: Sequence[Config]) -> int:
    """Annotate sources into a fresh folder of the temporary directory, which works from anywhere."""
    import tempfile

    folder = Path(tempfile.mkdtemp(prefix="yoloscope-"))
    try:
        return run_configs([config.but(output=str(folder), results=None, events=None) for config in configs])
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()
