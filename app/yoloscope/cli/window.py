"""`yoloscope [SOURCE...]`: the window, or its stand-in where there is no display."""

import os
import sys
from typing import Any

from yoloscope.cli.console import say
from yoloscope.cli.options import with_options
from yoloscope.errors import InputError, YoloscopeError
from yoloscope.options import PIPELINE_GROUPS
from yoloscope.system.folders import ASSETS


@with_options(*PIPELINE_GROUPS)
def window(*sources: str, fullscreen: bool = False, **options: Any) -> int:
    """Shows what a YOLO model sees. Without a command it opens the window.

    Parameters
    ----------
    sources
        Cameras (0, /dev/video0), videos, pictures, folders, patterns, stream URLs, a config file, a data set or
        demo. Several make a grid. Default: the first camera.
    fullscreen
        Booth mode: only the picture and a large readout.
    """
    from yoloscope.config import Config
    from yoloscope.config_file import configs_for
    from yoloscope.sources.opening import liveness

    configs, file = configs_for(sources, options)
    shared = file.shared if file else Config.parse(**options)
    if not _has_display():
        from yoloscope.cli.run import run_without_display
        from yoloscope.pipeline.batch import expanded

        if any(liveness(config.source) != "file" for config in expanded(configs)):
            raise InputError("There is no display for the window.", "Use `yoloscope run` for a live source.")
        say(f"There is no display, so {'the source' if configs else 'the demo clip'} is processed to a file.")
        return run_without_display(configs or [shared.but(source="demo")])
    try:
        from yoloscope.gui.shell.application import Launch, launch
    except ImportError as error:
        packages = " ".join((ASSETS / "qt-packages.txt").read_text(encoding="ascii").split())
        raise YoloscopeError(
            f"Qt cannot be loaded: {error}",
            f"On Debian or Ubuntu: sudo apt-get install {packages}\n`yoloscope run` works without them.",
        ) from error
    return launch(Launch(shared, tuple(configs), file, fullscreen))


def _has_display() -> bool:
    return sys.platform in ("win32", "darwin") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    )
