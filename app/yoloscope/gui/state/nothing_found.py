"""Offers an explanation when a model has looked at a source for a while and found nothing."""

import time
from collections.abc import Callable

from yoloscope.gui.state.model_slot import Loaded
from yoloscope.gui.state.notifications import Board, Offer
from yoloscope.gui.state.settings import Settings
from yoloscope.gui.state.workers import Crew
from yoloscope.model.identify.no_detections import Silence
from yoloscope.model.prediction import Prediction
from yoloscope.results import Detections

TOPIC = "nothing found"
_PATIENCE_SECONDS = 4.0


class NothingFound:
    """Watches one source. The explanation compiles the model again, so it is worked out only when it is asked for."""

    def __init__(self, settings: Callable[[], Settings], crew: Crew, board: Board) -> None:
        self._settings, self._crew, self._board = settings, crew, board
        self._loaded: Loaded | None = None
        self._silence = Silence()
        self._offer_at: float | None = None

    def watch(self, loaded: Loaded, prediction: Prediction, detections: Detections, *, is_playing: bool) -> None:
        if self._loaded is not loaded:
            self._loaded, self._silence = loaded, Silence()
            self._offer_at = time.monotonic() + _PATIENCE_SECONDS
            self._board.dismiss(TOPIC)
        silence = self._silence
        if silence.broken:
            return
        silence.watch(prediction, detections)
        if silence.broken:
            self._board.dismiss(TOPIC)
        elif self._offer_at is not None and (time.monotonic() > self._offer_at or not is_playing):
            self._offer_at = None
            offer = Offer("Why?", lambda: self._crew.start(TOPIC, lambda: self._explain(silence, loaded)))
            self._board.post(TOPIC, "warning", "Nothing has been detected.", offer=offer)

    def _explain(self, silence: Silence, loaded: Loaded) -> None:
        model = loaded.model
        if text := silence.explain(model.spec, self._settings().thresholds(model.labels)):
            self._board.post(TOPIC, "warning", text)
