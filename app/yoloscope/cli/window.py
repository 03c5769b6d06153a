"""`yoloscope [SOURCE]`: the window, or its stand-in where there is no display."""

import os
import sys

from yoloscope.cli.console import say
from yoloscope.cli.options import CountingFlags, DeviceFlags, LookFlags, ObjectFlags, ReadingFlags, choices_from
from yoloscope.errors import InputError, YoloscopeError
from yoloscope.system.folders import ASSETS


def window(
    source: str | None = None,
    /,
    *,
    model: str | None = None,
    camera_mode: str | None = None,
    fullscreen: bool = False,
    running: DeviceFlags = DeviceFlags(),
    reading: ReadingFlags = ReadingFlags(),
    objects: ObjectFlags = ObjectFlags(),
    look: LookFlags = LookFlags(),
    counting: CountingFlags = CountingFlags(),
) -> int:
    """Shows what a YOLO model sees. Without a command it opens the window.

    Parameters
    ----------
    source
        A camera (0, /dev/video0), video, picture, folder, pattern, stream URL or demo. Default: the first camera.
    model
        A file, export folder, catalog id or hf://owner/repo. Default: the last one used, else yolo11n-seg.
    camera_mode
        WxH@FPS. Default: about 1280x720@30.
    fullscreen
        Booth mode: only the picture and a large readout.
    """
    options, choices = running.options(reading), choices_from(objects, look, counting)
    if not _has_display():
        from yoloscope.cli.run import run_without_display

        if source is not None and _is_live(source):
            raise InputError("There is no display for the window.", "Use `yoloscope run` for a live source.")
        say(f"There is no display, so {'the demo clip' if source is None else 'the source'} is processed to a file.")
        return run_without_display(source or "demo", model, options, choices)
    try:
        from yoloscope.gui.shell.application import Launch, launch
    except ImportError as error:
        packages = " ".join((ASSETS / "qt-packages.txt").read_text(encoding="ascii").split())
        raise YoloscopeError(
            f"Qt cannot be loaded: {error}",
            f"On Debian or Ubuntu: sudo apt-get install {packages}\n`yoloscope run` works without them.",
        ) from error
    named = frozenset(name for name, value in vars(running).items() if value)
    return launch(Launch(source, model, options, named, choices, camera_mode, fullscreen))


def _has_display() -> bool:
    return sys.platform in ("win32", "darwin") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    )


def _is_live(source: str) -> bool:
    from yoloscope.sources.opening import is_live

    return is_live(source)
