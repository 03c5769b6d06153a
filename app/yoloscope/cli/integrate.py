"""`yoloscope integrate`: a place in the desktop's menu and in the shell."""

import os
import re
import sys
from pathlib import Path
from typing import Literal

from cyclopts import App

from yoloscope.cli.console import say
from yoloscope.errors import InputError, YoloscopeError
from yoloscope.system.folders import ASSETS, replacing

app = App(name="integrate", help="Add a desktop entry, or print shell completion.")


@app.command
def desktop(*, remove: bool = False) -> None:
    """Add yoloscope to this user's application menu, on Linux.

    Parameters
    ----------
    remove
        Take it out again.
    """
    if sys.platform in ("win32", "darwin"):
        raise InputError("Desktop entries are for Linux.", "Make a shortcut to the yoloscope command instead.")
    path = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "applications/yoloscope.desktop"
    try:
        if remove:
            path.unlink(missing_ok=True)
        else:
            with replacing(path) as partial:
                partial.write_text(desktop_entry(sys.executable, ASSETS / "icon.svg"), encoding="utf-8")
    except OSError as error:
        raise YoloscopeError(f"Cannot change {path}: {error.strerror}.", "Check the folder's permissions.") from None
    say(f"{'Removed' if remove else 'Wrote'} {path}")


@app.command
def completion(shell: Literal["bash", "zsh", "fish", "powershell"], /) -> None:
    """Print a script that completes yoloscope's commands and options.

    Parameters
    ----------
    shell
        The shell that will read it.
    """
    from yoloscope.cli.main import app as whole

    sys.stdout.write(whole.generate_completion(prog_name="yoloscope", shell=shell))
    if shell == "zsh":
        # The script only defines its function, which is not enough when it is sourced.
        sys.stdout.write("compdef _cyclopts_yoloscope yoloscope\n")


def desktop_entry(python: str, icon: Path) -> str:
    # The specification escapes twice: once inside the argument's quotes, and once for the line's value.
    quoted = re.sub(r'(["`$\\])', r"\\\1", python).replace("\\", "\\\\").replace("%", "%%")
    lines = (
        "[Desktop Entry]",
        "Type=Application",
        "Name=yoloscope",
        "Comment=See what a YOLO model sees",
        f'Exec="{quoted}" -m yoloscope %f',
        f"Icon={icon}",
        "Terminal=false",
        "Categories=AudioVideo;Video;",
        "MimeType=video/mp4;video/x-matroska;video/webm;video/quicktime;image/jpeg;image/png;",
    )
    return "".join(f"{line}\n" for line in lines)
