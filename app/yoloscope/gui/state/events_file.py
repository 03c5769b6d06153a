"""The file that the events of every tile go to, while the user wants one."""

import threading
from collections.abc import Sequence
from pathlib import Path

from yoloscope.errors import YoloscopeError
from yoloscope.gui.state.notifications import Notifications
from yoloscope.results import Result
from yoloscope.sinks.output_sinks import OutputPlan, OutputSinks
from yoloscope.sinks.sink import Sink, Update

TOPIC = "events"


class EventsFile(Sink):
    """It outlasts the pipelines that write to it, so their `close` leaves it open."""

    def __init__(self, notifications: Notifications) -> None:
        self.path: Path | None = None
        self._notifications = notifications
        self._lock = threading.RLock()
        self._outputs: OutputSinks | None = None
        self._sinks: list[Sink] = []

    def write_to(self, path: Path | None, sources: Sequence[str] = ()) -> None:
        """None closes the file. An existing one is replaced."""
        with self._lock:
            outputs, self._outputs, self._sinks, self.path = self._outputs, None, [], None
            if outputs:
                outputs.close()
            if path:
                outputs = OutputSinks(
                    OutputPlan(events=str(path), overwrite=True), sources, notify=self._notifications.notify
                )
                outputs.open()
                self._outputs, self._sinks, self.path = outputs, outputs.sinks(sources[0], Result.draw), path

    def write(self, update: Update) -> None:
        with self._lock:
            try:
                for sink in self._sinks:
                    sink.write(update)
            except YoloscopeError as error:
                self._notifications.report(TOPIC, error)
                self.write_to(None)
