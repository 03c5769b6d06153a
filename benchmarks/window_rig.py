"""Runs a script against the real window, on a display and in a home of its own. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from yoloscope.system.process import tune_process

if TYPE_CHECKING:
    from yoloscope.gui.shell.window import Window

SHARED = Path(__file__).resolve().parents[2] / "shared"
_INSIDE = "YOLOSCOPE_RIG"

Script = Iterator[float]
"""It runs on the GUI thread, and yields the seconds for which the window is left alone."""


def enter_rig(
    *, webcam: Path | None = None, webcams: int = 1, screen: str = "1400x900", env: Mapping[str, str] = {}
) -> Path:
    """Start this program again under Xvfb, and exit with its code. Inside, return a scratch folder."""
    tune_process()  # as the command line does
    if _INSIDE in os.environ:
        return Path(os.environ[_INSIDE])
    camera: Sequence[object] = ()
    if webcam:
        camera = (
            SHARED / "virtual-webcam" / "with-webcam",
            *("--video", webcam) * webcams,
            "--python",
            sys.executable,
            "--",
        )
    server = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{screen}x24", "-nolisten", "tcp"]
    with (
        tempfile.TemporaryDirectory(prefix="yoloscope-") as scratch,
        subprocess.Popen(server, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as xvfb,
    ):
        try:
            display = {"DISPLAY": f":{xvfb.stdout.readline().strip()}", "QT_QPA_PLATFORM": "xcb"}
            home = {_INSIDE: scratch, "YOLOSCOPE_HOME": f"{scratch}/home", "YOLOSCOPE_OFFLINE": "1"}
            environment = {**os.environ, **display, **home, **env}
            code = subprocess.run([*map(str, camera), sys.executable, *sys.argv], env=environment).returncode
        finally:
            xvfb.terminate()
    sys.exit(code)


def model_path(name: str) -> str:
    """A folder of ../shared/models may go by its bare name."""
    return str(SHARED / "models" / name) if (SHARED / "models" / name).exists() else name


def drive(script: Callable[["Window"], Script], source: str, **options: object) -> None:
    """Open the window, follow the script, and close it."""
    from PySide6.QtCore import QTimer

    from yoloscope.config import Config
    from yoloscope.gui.shell.application import Launch, launch

    wanted = Launch(Config.parse(**options), (Config.parse(source=source, **options),))

    failures = []

    def advance(window: "Window", steps: Script) -> None:
        try:
            QTimer.singleShot(round(next(steps) * 1000), lambda: advance(window, steps))
        except Exception as error:
            failures.append(error)
            window.close_without_asking()

    code = launch(
        wanted,
        lambda window: QTimer.singleShot(0, lambda: advance(window, script(window))),
    )
    if not failures:
        sys.exit(code or 1)
    if not isinstance(failures[0], StopIteration):
        raise failures[0]


def until(window: "Window", condition: Callable[[], object], seconds: float = 120) -> Script:
    deadline = time.monotonic() + seconds
    while not condition():
        errors = [message.text for message in window.session.notifications.messages if message.kind == "error"]
        if errors or time.monotonic() > deadline:
            raise RuntimeError(errors[0] if errors else f"The window did not get there in {seconds:g} s.")
        yield 0.02


def until_detecting(window: "Window") -> Script:
    """Until the model that was last asked for is on the screen."""
    slot = window.session.model

    def is_detecting() -> object:
        shown = window.stage.shown
        is_settled = slot.loaded and not slot.loading and not window.session.sources.opening
        return (
            is_settled and shown and shown.feed is window.session.sources.feed and shown.panes[0].loaded is slot.loaded
        )

    yield from until(window, is_detecting)
