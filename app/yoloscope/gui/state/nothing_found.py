"""Offers an explanation when a model has looked at a source for a while and found nothing."""

import time

from yoloscope.gui.state.model_slot import Loaded
from yoloscope.gui.state.notifications import Board, Offer
from yoloscope.gui.state.presenter import Sight
from yoloscope.gui.state.settings import SettingsStore
from yoloscope.gui.state.workers import Crew
from yoloscope.model.identify.no_detections import Silence
from yoloscope.results import Detections

TOPIC = "nothing found"
_PATIENCE_SECONDS = 4.0


class NothingFound:
    """The explanation compiles the model again, so it is worked out only when it is asked for."""

    def __init__(self, store: SettingsStore, crew: Crew, board: Board) -> None:
        self._store, self._crew, self._board = store, crew, board
        self._subject: tuple[object, Loaded] | None = None
        self._silence = Silence()
        self._offer_at: float | None = None

    def watch(self, sight: Sight, detections: Detections) -> None:
        if not sight.answers:
            return
        loaded, prediction = sight.answers[0]
        if self._subject != (sight.feed, loaded):
            self._subject, self._silence = (sight.feed, loaded), Silence()
            self._offer_at = time.monotonic() + _PATIENCE_SECONDS
            self._board.dismiss(TOPIC)
        silence = self._silence
        if silence.broken:
            return
        silence.watch(prediction, detections)
        if silence.broken:
            self._board.dismiss(TOPIC)
        elif self._offer_at is not None and (time.monotonic() > self._offer_at or not sight.feed.player.playing):
            self._offer_at = None
            offer = Offer("Why?", lambda: self._crew.start(TOPIC, lambda: self._explain(silence, loaded)))
            self._board.post(TOPIC, "warning", "Nothing has been detected.", offer=offer)

    def _explain(self, silence: Silence, loaded: Loaded) -> None:
        model = loaded.model
        if text := silence.explain(model.spec, self._store.current.thresholds(model.labels)):
            self._board.post(TOPIC, "warning", text)
