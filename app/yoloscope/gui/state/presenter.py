"""Draws a tile's newest result at the size of its place on the screen, on a thread of its own."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from yoloscope.draw.look import View
from yoloscope.gui.state.feed import Feed
from yoloscope.gui.state.pane import Pane
from yoloscope.gui.state.settings import Settings
from yoloscope.gui.state.viewport import Viewport
from yoloscope.gui.state.workers import Workers
from yoloscope.results import Pixels, Result

_Offer = tuple[Feed, tuple[Pane, ...]]


@dataclass(frozen=True, eq=False)
class RenderedFrame:
    feed: Feed
    view: View
    panes: tuple[Pane, ...]
    """One, or two that are being compared."""
    pictures: tuple[Pixels, ...]
    """One for each pane, in BGRA: a screen takes that without conversion."""

    @property
    def result(self) -> Result:
        return self.panes[0].result

    @property
    def position(self) -> int:
        playback = self.result.frame.playback
        return playback.position if playback else 0


class Presenter:
    """Draws a tile's newest result.

    Its methods return at once; `shown` changes later, and then `pictured` is called.
    """

    def __init__(self, settings: Callable[[], Settings], workers: Workers, pictured: Callable[[], None]) -> None:
        self.shown: RenderedFrame | None = None
        self.viewport = Viewport()
        self.is_visible = True
        self._settings, self._workers, self._pictured = settings, workers, pictured
        self._orders = threading.Condition()
        self._next: _Offer | None = None
        self._held: _Offer | None = None
        self._stale = self._rests = self._closing = False
        workers.start("drawing", self._work)

    def offer(self, feed: Feed, panes: tuple[Pane, ...]) -> None:
        with self._orders:
            if self._next and self._next[0] is feed and feed.player.playing and self.is_visible:
                feed.undrawn += 1
            self._next = feed, panes
            if self.is_visible:
                self._orders.notify()

    def redraw(self) -> None:
        with self._orders:
            self._stale = True
            self._orders.notify()

    def set_viewport(self, viewport: Viewport) -> None:
        if viewport != self.viewport:
            self.viewport = viewport
            self.redraw()

    def set_visible(self, visible: bool) -> None:
        """Nothing is drawn for a tile that is out of sight."""
        with self._orders:
            self.is_visible = visible
            self._orders.notify()

    def rest(self) -> None:
        """Keep a player that has just paused on the frame that is shown."""
        with self._orders:
            self._rests = True
            self._orders.notify()

    def close(self) -> None:
        with self._orders:
            self._closing = True
            self._orders.notify()

    def _work(self) -> None:
        while True:
            with self._orders:
                self._orders.wait_for(
                    lambda: (self._next and self.is_visible) or self._stale or self._rests or self._closing
                )
                if self._closing:
                    return
                offer, is_stale, rests = self._next, self._stale, self._rests
                self._next, self._stale, self._rests = None, False, False
            if rests and self._held:
                self._held[0].player.rest_on(self._held[1][0].result.frame)
            if offer and offer[0].player.has_withdrawn(offer[1][0].result.frame):
                offer = None
            offer = offer or (self._held if is_stale else None)
            if offer:
                with self._workers.reporting("drawing"):
                    self._present(offer)

    def _present(self, offer: _Offer) -> None:
        (feed, panes), settings, started = offer, self._settings(), time.perf_counter()
        panes, frame = tuple(pane.styled(settings) for pane in panes), panes[0].result.frame
        view = self.viewport.view(frame.picture.size, len(panes))
        pictures = tuple(np.asarray(cv2.cvtColor(pane.drawn(view), cv2.COLOR_BGR2BGRA), np.uint8) for pane in panes)
        previous, self._held, self.shown = self.shown, offer, RenderedFrame(feed, view, panes, pictures)
        self._pictured()
        is_new = previous is None or previous.result.frame.picture is not frame.picture
        if frame.playback and (is_new or (previous and previous.panes[-1].loaded is not panes[-1].loaded)):
            own_ms = {"draw": (time.perf_counter() - started) * 1000}
            skipped = feed.skipped
            skipped["model"] += feed.player.slowed
            steps = [own_ms, panes[0].result.stage_ms, *({**pane.result.stage_ms, "read": 0} for pane in panes[1:])]
            feed.timing.add(time.monotonic(), steps, skipped)
