"""Draws a tile's picture at the size of its place on the screen, on a thread of its own."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from yoloscope.draw.look import View
from yoloscope.gui.state.feed import Feed
from yoloscope.gui.state.optical_flow import OverlayFlow
from yoloscope.gui.state.pane import Pane
from yoloscope.gui.state.settings import Settings
from yoloscope.gui.state.viewport import Viewport
from yoloscope.gui.state.workers import Workers
from yoloscope.pictures import Pixels
from yoloscope.results import Frame, Result

_NEXT_FRAME_SECONDS = 0.08
"""So long after a drawing, a new result waits for the camera's next frame, so that no frame is drawn twice."""
_GRID_CORES = min(0.5, (os.cpu_count() or 1) / 10)
"""What a grid may spend on frames that are not inferred. The rest is the model's, and Python's lock is shared too."""
_LONG_PAUSE_SECONDS = 2.0
"""For a tile whose turns would be fewer than its results, so that it does better to show those."""

_Offer = tuple[Feed, tuple[Pane, ...]]


@dataclass(frozen=True, eq=False)
class RenderedFrame:
    feed: Feed
    view: View
    panes: tuple[Pane, ...]
    """One, or two that are being compared."""
    pictures: tuple[Pixels, ...]
    """One for each pane, in BGRA: a screen takes that without conversion."""
    carried: Result | None = None
    """Where the picture is a later frame than the inferred one: that frame, with the overlays moved to it."""

    @property
    def result(self) -> Result:
        """The last that was inferred. Counts and snapshots come from it."""
        return self.panes[0].result

    @property
    def frame(self) -> Frame:
        """The one in the picture."""
        return (self.carried or self.result).frame

    @property
    def position(self) -> int:
        playback = self.result.frame.playback
        return playback.position if playback else 0


class Presenter:
    """Draws a tile's newest result. A live camera's goes on its newest frame, so that the picture waits for no model.

    Its methods return at once; `shown` changes later, and then `pictured` is called.
    """

    def __init__(
        self,
        settings: Callable[[], Settings],
        workers: Workers,
        pictured: Callable[[], None],
        tiles_in_view: Callable[[], int],
    ) -> None:
        self.shown: RenderedFrame | None = None
        self.viewport = Viewport()
        self.is_visible = True
        self._settings, self._workers, self._pictured = settings, workers, pictured
        self._tiles_in_view = tiles_in_view
        self._orders = threading.Condition()
        self._next: _Offer | None = None
        self._held: _Offer | None = None
        self._stale = self._rests = self._closing = self._has_camera_frame = False
        self._is_held_drawn = True
        self._flow = OverlayFlow()
        self._drawn_at = self._next_turn_at = 0.0
        self._last_ms: dict[str, float] = {}
        """What the last drawing took, by step."""
        workers.start("drawing", self._work)

    def offer(self, feed: Feed, panes: tuple[Pane, ...]) -> None:
        with self._orders:
            if self._next and self._next[0] is feed and feed.player.playing and self.is_visible:
                feed.undrawn += 1
            self._next = feed, panes
            if self.is_visible:
                self._orders.notify()

    def note_camera_frame(self) -> None:
        if self.is_visible:
            with self._orders:
                self._has_camera_frame = True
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
        """Nothing is decoded or drawn for a tile that is out of sight."""
        with self._orders:
            self.is_visible = visible
            self._orders.notify()

    def rest(self) -> None:
        """Keep a player that has just paused on the last inferred frame that was shown."""
        with self._orders:
            self._rests = True
            self._orders.notify()

    def close(self) -> None:
        with self._orders:
            self._closing = True
            self._orders.notify()

    def _has_orders(self) -> bool:
        has_result = self._next is not None and self.is_visible
        return has_result or self._has_camera_frame or self._stale or self._rests or self._closing

    def _work(self) -> None:
        while True:
            with self._orders:
                self._orders.wait_for(self._has_orders, None if self._is_held_drawn else _NEXT_FRAME_SECONDS / 2)
                if self._closing:
                    return
                offer, is_stale, rests = self._next, self._stale, self._rests
                self._next, self._stale, self._rests, self._has_camera_frame = None, False, False, False
            if rests and self._held:
                self._held[0].player.rest_on(self._held[1][0].result.frame)
            if offer and offer[0].player.has_withdrawn(offer[1][0].result.frame):
                offer = None
            with self._workers.reporting("drawing"):
                self._present(offer, is_stale=is_stale)

    def _present(self, offer: _Offer | None, *, is_stale: bool) -> None:
        previous, self._held = self._held, offer or self._held
        if self._held is None:
            return
        feed, panes = self._held
        if offer:
            self._is_held_drawn = False
        if previous and previous[0] is not feed:
            self._flow = OverlayFlow()
        settings, started = self._settings(), time.thread_time()
        is_smooth = self._is_smooth(feed, panes, settings)
        frame = self._latest_frame(feed, panes[0].result.frame) if is_smooth else panes[0].result.frame
        read_ms = (time.thread_time() - started) * 1000

        shown = self.shown
        is_on_screen = shown is not None and shown.feed is feed and shown.frame.time == frame.time
        may_wait = is_smooth and time.monotonic() < self._drawn_at + _NEXT_FRAME_SECONDS
        if is_stale or not is_on_screen or not (self._is_held_drawn or may_wait):
            self._draw(feed, tuple(pane.styled(settings) for pane in panes), frame)
            self._last_ms["read"] = read_ms
            if frame is not panes[0].result.frame and not is_on_screen:
                self._next_turn_at = self._drawn_at + self._pause_seconds(feed, time.thread_time() - started)
        if offer and (previous is None or _is_new_result(previous[1], panes)):
            self._note_timing(feed, panes)

    def _pause_seconds(self, feed: Feed, cost_seconds: float) -> float:
        """Give the time until this tile may show a frame ahead of the model again. A single tile always may."""
        seconds = cost_seconds * (self._tiles_in_view() - 1) / _GRID_CORES
        are_results_quicker = seconds * feed.pipeline.stats.fps > 1
        return max(seconds, _LONG_PAUSE_SECONDS) if are_results_quicker else seconds

    def _is_smooth(self, feed: Feed, panes: tuple[Pane, ...], settings: Settings) -> bool:
        """Whether frames may be shown before they are inferred. Blur needs the model, and a comparison its frame."""
        is_watched = feed.player.live and feed.player.playing and self.is_visible
        return is_watched and len(panes) == 1 and panes[0].loaded is not None and not settings.blur

    def _latest_frame(self, feed: Feed, inferred: Frame) -> Frame:
        """Choose the frame to draw on. The picture never goes back in time, and no overlay crosses a break."""
        frames = [inferred]
        if self.shown and self.shown.feed is feed:
            frames.append(self.shown.frame)
        newest = feed.player.peek() if time.monotonic() >= self._next_turn_at else None
        if newest:
            frames.append(newest)
        return max((each for each in frames if not each.follows_break(inferred.breaks)), key=lambda each: each.time)

    def _draw(self, feed: Feed, panes: tuple[Pane, ...], frame: Frame) -> None:
        self._is_held_drawn, self._drawn_at = True, time.monotonic()
        started = time.perf_counter()
        carried = None if frame is panes[0].result.frame else self._flow.carry(panes[0].result, frame)
        drawn = (replace(panes[0], result=carried),) if carried else panes
        view = self.viewport.view(frame.picture.size, len(panes))
        pictures = tuple(np.asarray(cv2.cvtColor(pane.drawn(view), cv2.COLOR_BGR2BGRA), np.uint8) for pane in drawn)
        self.shown = RenderedFrame(feed, view, panes, pictures, carried)
        self._pictured()
        self._last_ms = {"draw": (time.perf_counter() - started) * 1000}

    def _note_timing(self, feed: Feed, panes: tuple[Pane, ...]) -> None:
        skipped = feed.skipped
        skipped["model"] += feed.player.slowed
        compared = ({**pane.result.stage_ms, "read": 0} for pane in panes[1:])
        feed.timing.add(time.monotonic(), [self._last_ms, panes[0].result.stage_ms, *compared], skipped)


def _is_new_result(before: tuple[Pane, ...], panes: tuple[Pane, ...]) -> bool:
    """Whether it has another picture or another model, and is not the same frame with other settings."""
    is_same_picture = before[0].result.frame.picture is panes[0].result.frame.picture
    return not is_same_picture or before[-1].loaded is not panes[-1].loaded
