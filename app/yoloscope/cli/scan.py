"""`yoloscope scan`: a recorder's files in, and appearances, counts, clips and a report out."""

from typing import Annotated, Any

from cyclopts import Parameter

from yoloscope.cli.options import with_options
from yoloscope.errors import InputError
from yoloscope.options import PIPELINE_GROUPS, RecordingOptions

_Output = Annotated[str | None, Parameter(group="Outputs", allow_leading_hyphen=True)]


@with_options(RecordingOptions, *PIPELINE_GROUPS)
def scan(
    *recordings: str,
    report: _Output = None,
    appearances: _Output = None,
    counts: _Output = None,
    every: Annotated[float | None, Parameter(group="Outputs")] = None,
    clips: _Output = None,
    overwrite: Annotated[bool, Parameter(group="Outputs")] = False,
    **options: Any,
) -> int:
    """Find what appears in recordings, cut it out, and report on it.

    Each camera's files are one recording, by the times in their names. It is tracked at 5 frames a second, with
    --skip-still. With no output named, the appearances are printed as a table.

    Parameters
    ----------
    recordings
        Videos, folders with their subfolders, patterns, lists of them, or a config file.
    report
        One HTML page with timelines, pictures, counts, a heatmap and paths.
    appearances
        Each track once, as .csv or .jsonl, or - for JSON Lines on stdout.
    counts
        The counts of the lines and zones for each period, as .csv.
    every
        The minutes in a period. Default: 15.
    clips
        A folder for a clip of each appearance. Those that overlap are merged.
    overwrite
        Replace outputs that exist.
    """
    from yoloscope.cli.console import show_notice
    from yoloscope.cli.scan_run import ScanRun
    from yoloscope.config_file import configs_for
    from yoloscope.tools.scan.outputs import ScanOutputs

    if not recordings:
        raise InputError("No recording was given.", "Name a video or a recorder's folder: yoloscope scan footage/")
    names = {"report": report, "appearances": appearances, "counts": counts, "clips": clips}
    outputs = ScanOutputs.parse(names, every, overwrite=overwrite)
    configs, file = configs_for(recordings, options)
    if file:
        file.warn_of_unused_keys(show_notice)
    return ScanRun(outputs).run(configs, [file.path] if file else [])
