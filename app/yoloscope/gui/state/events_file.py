"""The file that the events of every tile go to, while the user wants one."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from yoloscope.config import Config
from yoloscope.errors import YoloscopeError
from yoloscope.gui.state.notifications import Notifications
from yoloscope.pipeline.output_files import OutputFiles
from yoloscope.sinks.sink import Sink, Update

TOPIC = "events"


class EventsFile(Sink):
    """Writes every tile's events to the file that was chosen in the window, and keeps those of config files open.

    The files outlast the pipelines that write to them, so a pipeline's `close` leaves them open.
    """

    def __init__(self, notifications: Notifications) -> None:
        self.path: Path | None = None
        self._notifications = notifications
        self._lock = threading.RLock()
        self._outputs: OutputFiles | None = None
        self._sinks: list[Sink] = []
        self._closing = ExitStack()
        self._closing.callback(self.write_to, None)

    def plan(self, configs: Sequence[Config]) -> OutputFiles:
        """Check the `events` files that these configs name, as `run` does. They stay open until `close_all`."""
        files = OutputFiles(configs, self._notifications.notify)
        self._closing.callback(files.close)
        return files

    def close_all(self) -> None:
        self._closing.close()

    def write_to(self, path: Path | None, sources: Sequence[str] = ()) -> None:
        """None closes the file. An existing one is replaced."""
        with self._lock:
            outputs, self._outputs, self._sinks, self.path = self._outputs, None, [], None
            if outputs:
                outputs.close()
            if path:
                configs = [Config(source=source, events=str(path), overwrite=True) for source in sources]
                outputs = OutputFiles(configs, self._notifications.notify)
                outputs.open()
                self._outputs, self._sinks, self.path = outputs, outputs.sinks(configs[0]), path

    def write(self, update: Update) -> None:
        with self._lock:
            try:
                for sink in self._sinks:
                    sink.write(update)
            except YoloscopeError as error:
                self._notifications.report(TOPIC, error)
                self.write_to(None)
