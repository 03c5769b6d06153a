"""The entry point: finds the command, and turns its failures into one message and an exit code."""

import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from yoloscope import __version__
from yoloscope.cli.console import say
from yoloscope.cli.window import window
from yoloscope.errors import Cancelled, InputError, YoloscopeError
from yoloscope.sources.redaction import redact
from yoloscope.system.process import INTERRUPTED, discard_writes, prepare_streams, stopping_with, tune_process
from yoloscope.system.shell import is_on

app = App(
    name="yoloscope",
    help="Shows what a YOLO model sees. Without a command it opens the window.",
    version=__version__,
    default_parameter=Parameter(negative=(), show_default=False),
    help_format="plaintext",
    result_action="return_value",
)
app.default(window)
for _name, _target, _summary in (
    ("run", "run:run", "Process sources without a window, and write results or annotated copies."),
    ("scan", "scan:scan", "Find what appears in recordings, cut it out, and report on it."),
    ("serve", "serve:serve", "Count, alert and keep clips without a window, and show it all on a web page."),
    ("inspect", "inspect:inspect", "Say what a model is, and how that is known."),
    ("bench", "bench:bench", "Time models on devices, and check their answers."),
    ("eval", "eval:evaluate", "Score models on a data set, and show where they fail."),
    ("optimize", "optimize:optimize", "Quantise a float model to INT8."),
    ("models", "models:app", "List, download and remove catalog models."),
    ("devices", "devices:devices", "List devices, and say why one is missing."),
    ("cameras", "cameras:cameras", "List cameras and their modes."),
    ("integrate", "integrate:app", "Add a desktop entry, or print shell completion."),
):
    app.command(f"yoloscope.cli.{_target}", name=_name, help=_summary)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    tune_process(converts_models="optimize" in (arguments or sys.argv))
    prepare_streams()
    with stopping_with(_interrupt):
        sys.exit(_exit_code(arguments))


def _interrupt() -> NoReturn:
    raise KeyboardInterrupt


def _refuse_split_lists(words: Sequence[str]) -> None:
    """In `--classes 2 0` the 0 would be a camera, and be recorded."""
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for option, value, following in zip(words, words[1:], words[2:], strict=False):
        if option not in ("--classes", "--blur", "--hide") or not re.fullmatch(r"[\w,][\w ,-]*", following):
            continue
        if re.fullmatch(r"[0-9]+", following) or not (following == "demo" or os.path.lexists(following)):
            raise InputError(
                f"{following!r} follows {option} {value}, and would be taken for a source.",
                f"Join a list with commas: {option} {value.rstrip(',')},{following.strip(',')}. "
                "Quote a name that has a space, and put a camera's number before the options.",
            )


def _exit_code(arguments: Sequence[str] | None) -> int:
    try:
        _refuse_split_lists(sys.argv[1:] if arguments is None else arguments)
        code = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
        return code if isinstance(code, int) else 0
    except CycloptsError as error:
        say(f"{redact(str(error))}\nSee --help for the options.", "red")
        return 2
    except YoloscopeError as error:
        say(str(error), "red")
        return error.exit_code
    except (KeyboardInterrupt, Cancelled):
        return INTERRUPTED
    except BrokenPipeError:
        discard_writes(sys.stdout.fileno())  # or the exit's own flush complains
        return 0
    except Exception as error:
        if is_on("YOLOSCOPE_DEBUG"):
            raise
        say(f"Unexpected {type(error).__name__}: {redact(str(error))}\nYOLOSCOPE_DEBUG=1 shows where.", "red")
        return 1
