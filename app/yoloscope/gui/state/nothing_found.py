"""Offers an explanation when a model has looked at a source for a while and found nothing."""

import time
from collections.abc import Callable

from yoloscope.gui.state.model_slot import LoadedModel
from yoloscope.gui.state.notifications import Notifications, Offer
from yoloscope.gui.state.settings import Settings
from yoloscope.gui.state.workers import Workers
from yoloscope.model.identify.no_detections import NoDetections
from yoloscope.model.prediction import Prediction
from yoloscope.results import Detections

TOPIC = "nothing found"
_PATIENCE_SECONDS = 4.0


class NothingFound:
    """Watches one source. The explanation compiles the model again, so it is worked out only when it is asked for."""

    def __init__(self, settings: Callable[[], Settings], workers: Workers, notifications: Notifications) -> None:
        self._settings, self._workers, self._notifications = settings, workers, notifications
        self._loaded: LoadedModel | None = None
        self._watcher = NoDetections()
        self._offer_at: float | None = None

    def watch(self, loaded: LoadedModel, prediction: Prediction, detections: Detections, *, is_playing: bool) -> None:
        if self._loaded is not loaded:
            self._loaded, self._watcher = loaded, NoDetections()
            self._offer_at = time.monotonic() + _PATIENCE_SECONDS
            self._notifications.dismiss(TOPIC)
        watcher = self._watcher
        if watcher.broken:
            return
        watcher.watch(prediction, detections)
        if watcher.broken:
            self._notifications.dismiss(TOPIC)
        elif self._offer_at is not None and (time.monotonic() > self._offer_at or not is_playing):
            self._offer_at = None
            offer = Offer("Why?", lambda: self._workers.start(TOPIC, lambda: self._explain(watcher, loaded)))
            self._notifications.post(TOPIC, "warning", "Nothing has been detected.", offer=offer)

    def _explain(self, watcher: NoDetections, loaded: LoadedModel) -> None:
        model = loaded.model
        text = watcher.explain(model.spec, self._settings().thresholds(model.labels))
        if text:
            self._notifications.post(TOPIC, "warning", text)
