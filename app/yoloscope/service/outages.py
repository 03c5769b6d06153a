"""Keeps time on what gives no frames: a camera that is down, and the box itself while it was off."""

from yoloscope.service.sinks.event_log import EventLog, LoggedEvent
from yoloscope.service.sinks.worker import Worker
from yoloscope.service.state import ServiceState

_KEY = "running_at"
_SAVE_SECONDS = 5.0


class OutageTimer(Worker):
    def __init__(self, state: ServiceState, events: EventLog) -> None:
        super().__init__("outages", 0.5)
        self._state, self._events = state, events
        self._is_started = False

    def start(self) -> None:
        """Give each camera a `restarted` event, with the time since the box last ran. A first start has none."""
        clock, stopped_at = self._state.clock, self._state.database.state(_KEY, None)
        with clock.lock:
            now = clock.now()
            if stopped_at is not None:
                seconds = None if clock.is_guess else round(max(0.0, now - stopped_at), 1)
                for camera in self._state.cameras:
                    self._events.add(LoggedEvent(0, camera, now, "restarted", seconds=seconds))
        self._is_started = True
        self._save()
        super().start()

    def step(self) -> None:
        for camera in self._state.cameras.values():
            camera.log.check_outage()
        if abs(self._state.clock.now() - self._state.database.state(_KEY, 0)) >= _SAVE_SECONDS:
            self._save()

    def _save(self) -> None:
        self._state.database.set_state(_KEY, self._state.clock.now())

    def close(self) -> None:
        self.stop()
        if self._is_started:
            self._save()
