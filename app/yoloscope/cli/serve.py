"""`yoloscope serve`: cameras in; counts, alerts, clips and a web page out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yoloscope.cli.console import say, show_notice, stderr
from yoloscope.cli.options import load_with_progress, with_options
from yoloscope.errors import InputError, counted
from yoloscope.options import PIPELINE_GROUPS
from yoloscope.sources.redaction import redact
from yoloscope.system.folders import data_folder
from yoloscope.system.heap import limit_fragmentation
from yoloscope.system.process import reloading_with, stopping_gently

if TYPE_CHECKING:
    from yoloscope.service.config import ServiceConfig, ServiceFile

_EXTRA = ("starlette", "uvicorn", "paho", "prometheus_client", "filelock", "apprise")


@with_options(*PIPELINE_GROUPS)
def serve(
    *sources: str, setup: bool = False, listen: str | None = None, data: Path | None = None, **options: Any
) -> int:
    """Count, alert and keep clips without a window, and show it all on a web page. Options win over the file's.

    Parameters
    ----------
    sources
        A config file, or cameras, stream URLs and videos. Default: the first camera, or the demo.
    setup
        Set the box up in the page. The config file is made if it is missing, and a code lets you choose the password.
    listen
        The page's host and port. Default: 127.0.0.1:8080. Any other host needs a password, or --setup.
    data
        The folder for the database and clips. Default: data, beside the config file.
    """
    if not all(map(find_spec, _EXTRA)):
        raise InputError(
            "`serve` needs a web server, an MQTT client and Apprise, which are not installed.",
            'Install yoloscope with its serve extra: in its folder, pip install ".[serve]"',
        )
    limit_fragmentation()
    from yoloscope.service.service import Service
    from yoloscope.service.setup.first_run import directions

    config, file = read_service_config(sources, options, listen, data, setup=setup)
    try:
        with Service(config, show_notice, file) as service:
            service.start(lambda camera: load_with_progress(camera.model, camera.model_options()))
            reloading = reloading_with(service.reloader.reload) if service.reloader else nullcontext()
            with stopping_gently(service.stop, stderr.show_cursor), reloading:
                cameras = counted(len(config.cameras), "camera")
                say(f"Serving {cameras} at {service.state.server.url}/ with data in {config.data}. Ctrl-C stops it.")
                if setup:
                    say(directions(service.state))
                service.wait()
    except InputError as error:
        raise InputError(redact(error.cause), redact(error.remedy)) from None
    return 0


def read_service_config(
    sources: Sequence[str],
    options: Mapping[str, Any],
    listen: str | None = None,
    data: Path | None = None,
    *,
    setup: bool = False,
) -> tuple[ServiceConfig, ServiceFile | None]:
    """The config, and its file."""
    from yoloscope.config_file import config_file_in
    from yoloscope.service.cameras import unnamed_cameras
    from yoloscope.service.config import CommandLine, ServiceFile, service_config
    from yoloscope.service.setup.first_run import file_to_set_up

    command_line, path = CommandLine(options, listen, data), config_file_in(sources)
    if path:
        file = file_to_set_up(path, command_line) if setup else ServiceFile(path, command_line)
        return file.read(), file
    if setup:
        raise InputError("--setup needs a config file to save to.", "Write it as: yoloscope serve --setup cameras.toml")
    written = command_line.laid_over({"data": str(data_folder().absolute())})
    return service_config(unnamed_cameras(sources, options, show_notice), written, None), None
