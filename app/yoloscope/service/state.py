"""What the page, its API, the metrics and MQTT show of a running service."""

from collections.abc import Callable
from dataclasses import dataclass, field

from yoloscope.errors import Notice, Notify, YoloscopeError
from yoloscope.service.cameras import Camera
from yoloscope.service.config import ServiceConfig
from yoloscope.service.history import HistoryReader
from yoloscope.service.server import WebServer
from yoloscope.service.sinks.clock import Clock
from yoloscope.service.sinks.database import Database
from yoloscope.service.sinks.delivery import DeliveryQueue
from yoloscope.service.sinks.media_store import MediaStore
from yoloscope.service.sinks.mqtt import MqttPublisher
from yoloscope.service.sinks.worker import Worker
from yoloscope.sources.redaction import redact


@dataclass
class ServiceState:
    """`Service` fills it. Any thread may read it."""

    config: ServiceConfig
    notify: Notify
    server: WebServer
    database: Database
    clock: Clock
    store: MediaStore
    history: HistoryReader
    cameras: dict[str, Camera] = field(default_factory=dict)
    """A change replaces the whole mapping, so it is safe to iterate over."""
    parts: list[Worker] = field(default_factory=list)
    """The workers that last as long as the service, those above included."""
    webhooks: list[DeliveryQueue] = field(default_factory=list)
    mqtt: MqttPublisher | None = None
    mqtt_queue: DeliveryQueue | None = None
    is_running: bool = False
    setup_code: str | None = field(default=None, repr=False)
    """With it, the first password is chosen. None once the box has had one."""
    waiting_keys: tuple[str, ...] = ()
    """Those that have been edited in the config file, and cannot change while the service runs."""

    @property
    def workers(self) -> list[Worker]:
        """All that work in the background."""
        recorders = [camera.log.clips for camera in self.cameras.values()]
        return [worker for worker in (*self.parts, *recorders, *self.webhooks, self.mqtt, self.mqtt_queue) if worker]

    def problems(self) -> list[str]:
        """What is wrong with the box. Each camera has its own problems too."""
        waiting = [f"The new `{key}` in the config file applies from the next start." for key in self.waiting_keys]
        names = [*self.cameras, *(alert.name for alert in self.config.alert_tables)]
        return [redact(text, shown=names) for worker in self.workers for text in worker.problems()] + waiting


class ProblemLog(Worker):
    """Tells the log of each of the box's problems when it begins, and when its part works again."""

    def __init__(self, state: ServiceState, give_up: Callable[[YoloscopeError], None]) -> None:
        """`give_up` ends the service, for the one failure that no page could show."""
        super().__init__("log", 0.5)
        self._state, self._give_up = state, give_up
        self._told: dict[Worker, list[str]] = {}
        self._failing: set[Worker] = set()
        self.start()

    def step(self) -> None:
        if self._state.server.has_died:
            self._give_up(YoloscopeError("The web server has stopped.", "Start `yoloscope serve` again."))
        workers = self._state.workers
        self._told = {worker: self._told.get(worker, []) for worker in workers}
        self._failing.intersection_update(workers)
        for worker in workers:
            problems = worker.problems()
            for text in problems:
                if text not in self._told[worker]:
                    self._state.notify(Notice(text, "warning"))
            self._told[worker] = problems
            if not worker.is_working:
                self._failing.add(worker)
            elif worker in self._failing:
                self._failing.remove(worker)
                self._state.notify(Notice(f"The {worker.name} works again."))

    def close(self) -> None:
        self.stop()
        self.step()
