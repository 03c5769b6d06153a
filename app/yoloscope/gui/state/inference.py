"""Runs the models on the newest frame that is due, while the player decodes the next."""

import threading
from collections.abc import Callable, Sequence

from yoloscope.analytics.counting import Analysis
from yoloscope.gui.state.model_slot import Loaded, ModelSlot
from yoloscope.gui.state.presenter import Presenter, Sight
from yoloscope.gui.state.settings import SettingsStore
from yoloscope.gui.state.source_slot import Feed
from yoloscope.gui.state.workers import Crew
from yoloscope.model.prediction import Prediction
from yoloscope.sources.player import Cue

FLOOR = min(0.05, Analysis.FLOOR)
"""Candidates are kept down to this score, so that a paused frame follows the thresholds without inference."""


class Inference:
    """One thread for all sources, so a slow frame of the old one cannot follow the new one's first."""

    def __init__(
        self,
        slots: Sequence[ModelSlot],
        store: SettingsStore,
        presenter: Presenter,
        crew: Crew,
        is_current: Callable[[Feed], bool],
    ) -> None:
        self._slots, self._store, self._presenter, self._is_current = slots, store, presenter, is_current
        self._orders = threading.Condition()
        self._next: tuple[Feed, Cue] | None = None
        self._ended: Feed | None = None
        self._closing = False
        crew.start("inference", self._work)

    def offer(self, feed: Feed, cue: Cue) -> None:
        with self._orders:
            if not self._is_current(feed):
                return
            if self._next and self._next[0] is feed and self._next[1].run == cue.run and feed.player.playing:
                feed.uninferred += 1
            self._next, self._ended = (feed, cue), None
            self._orders.notify()

    def finish(self, feed: Feed) -> None:
        """The source has ended: after its last frame, so do its tracks."""
        with self._orders:
            self._ended = feed
            self._orders.notify()

    def close(self) -> None:
        with self._orders:
            self._closing = True
            self._orders.notify()

    def _work(self) -> None:
        while True:
            with self._orders:
                self._orders.wait_for(lambda: self._next or self._ended or self._closing)
                if self._closing:
                    return
                offered, ended, self._next, self._ended = self._next, self._ended, None, None
            if offered:
                feed, cue = offered
                self._presenter.offer(Sight(feed, cue, self._answers(cue)))
            if ended and self._is_current(ended):
                self._presenter.do("events", self._presenter.counting.end_tracks)

    def _answers(self, cue: Cue) -> tuple[tuple[Loaded, Prediction], ...]:
        """One model after the other, so that each one's latency is its own."""
        answers = []
        for slot in self._slots:
            if (loaded := slot.loaded) is None:
                break
            try:
                answers.append((loaded, loaded.model.predict(cue.frame, min(FLOOR, self._store.current.conf))))
            except Exception as error:
                slot.give_up(loaded, error)
                break
        return tuple(answers)
