"""`yoloscope optimize`: a float model as INT8, calibrated on the user's footage."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yoloscope.cli.console import print_json, print_line, say, show_notice, step_bar
from yoloscope.cli.options import load_with_progress, with_options
from yoloscope.errors import InputError
from yoloscope.options import ReadingOptions
from yoloscope.system.folders import user_path

if TYPE_CHECKING:
    from yoloscope.tools.quantize.optimizing import Int8Result

VERSION = 1


@with_options(ReadingOptions)
def optimize(
    model: str,
    /,
    *,
    source: list[str],
    output: Path,
    frames: int | None = None,
    overwrite: bool = False,
    json: bool = False,
    **reading: Any,
) -> None:
    """Quantise a float model to INT8, and say what that gains and costs.

    Parameters
    ----------
    model
        A file, export folder, catalog id or hf://owner/repo, with f32 or f16 weights, such as a .pt.
    source
        Footage like what the model will see: a video, folder, pattern, camera or stream; repeatable.
    output
        The folder for the OpenVINO IR and its metadata.yaml.
    frames
        How many frames to take. A fifth of them is kept for the check. Default: 200.
    overwrite
        Replace an earlier result in that folder.
    json
        Print the figures as JSON.
    """
    from yoloscope.config import Config
    from yoloscope.tools.quantize.optimizing import optimize_model
    from yoloscope.tools.quantize.quantising import DEFAULT_FRAMES, LEAST_FRAMES, MOST_FRAMES, require_nncf

    frames = DEFAULT_FRAMES if frames is None else frames
    if not LEAST_FRAMES <= frames <= MOST_FRAMES:
        raise InputError(f"--frames is {frames}.", f"Give a number from {LEAST_FRAMES} to {MOST_FRAMES}.")
    require_nncf()
    options = Config.parse(device="CPU", **reading).model_options()
    loaded = load_with_progress(model, options)
    if loaded.input_size != loaded.spec.size:
        options = replace(options, input_size=loaded.input_size)
    with step_bar("Quantising", 1) as bar:
        outcome = optimize_model(
            loaded.spec,
            options,
            source,
            user_path(output),
            frames=frames,
            overwrite=overwrite,
            notify=show_notice,
            on_step=lambda text, share: bar.show(text, share, 1),
        )
    if json:
        _print_json(outcome)
    else:
        _print_words(outcome)
    if outcome.agreement.wrong:
        say(f"INT8 changes this model's answers: {outcome.agreement.words()}. Score it with `eval` first.", "yellow")
    elif outcome.agreement.f1 is None:
        say("The float model finds nothing in this footage, so it proves nothing and calibrates badly.", "yellow")
    if outcome.int8_fps < outcome.float_fps:
        say("It is no faster on this CPU.", "yellow")


def _print_json(outcome: Int8Result) -> None:
    f1 = outcome.agreement.f1
    print_json(
        {
            "version": VERSION,
            "path": str(outcome.path),
            "calibration_frames": outcome.calibration_frames,
            "held_out_frames": outcome.held_out_frames,
            "bytes": {"float": outcome.float_bytes, "int8": outcome.int8_bytes},
            "throughput_fps": {"float": round(outcome.float_fps, 2), "int8": round(outcome.int8_fps, 2)},
            "speed_up": round(outcome.int8_fps / outcome.float_fps, 2),
            "agreement": None if f1 is None else round(f1, 3),
            "reference_objects": outcome.agreement.expected,
        }
    )


def _print_words(outcome: Int8Result) -> None:
    f1 = outcome.agreement.f1
    agreement = "unproven" if f1 is None else f"{f1:.2f} over {outcome.agreement.expected} objects"
    lines = (
        f"Wrote {outcome.path}, calibrated on {outcome.calibration_frames} frames.",
        f"Size       {outcome.int8_bytes / 1e6:.1f} MB, from {outcome.float_bytes / 1e6:.1f}",
        f"Speed-up   {outcome.int8_fps / outcome.float_fps:.2f}×: {outcome.int8_fps:.1f} FPS, from "
        f"{outcome.float_fps:.1f} (the network alone, on the CPU)",
        f"Agreement  {agreement}, on {outcome.held_out_frames} frames that it was not calibrated on",
    )
    print_line("\n".join(lines))
