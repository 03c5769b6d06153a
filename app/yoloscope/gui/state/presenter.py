"""From predictions to the picture on the screen: thresholds, tracking, drawing and recording, on one thread."""

import functools
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from yoloscope.draw.look import Look, View
from yoloscope.draw.renderer import render
from yoloscope.gui.state.comparison import mark, unshared
from yoloscope.gui.state.counting import Counting
from yoloscope.gui.state.model_slot import Loaded
from yoloscope.gui.state.notifications import Board
from yoloscope.gui.state.recording import Recording
from yoloscope.gui.state.settings import Settings, SettingsStore
from yoloscope.gui.state.sightings import Sightings
from yoloscope.gui.state.source_slot import Feed
from yoloscope.gui.state.viewport import Viewport
from yoloscope.gui.state.workers import Crew
from yoloscope.model.options import Thresholds
from yoloscope.model.prediction import Prediction
from yoloscope.pipeline.finishing import finish
from yoloscope.regions import Tally
from yoloscope.results import Detections, Frame, Pixels, Result
from yoloscope.sources.player import Cue
from yoloscope.system.heap import Heap


@dataclass(frozen=True, eq=False)
class Sight:
    """A frame, and each model's prediction for it: none, one, or two that are being compared."""

    feed: Feed
    cue: Cue
    answers: tuple[tuple[Loaded, Prediction], ...]


@dataclass(frozen=True, eq=False)
class Pane:
    loaded: Loaded | None
    result: Result
    look: Look
    unshared: Detections | None = None
    """In a comparison, what the other model does not find."""

    def drawn(self, view: View | None = None) -> Pixels:
        """Without a view, whole and at the source's size."""
        size = self.result.frame.picture.size
        pixels = render(self.result, self.look, view)
        if self.unshared is not None and self.unshared.task != "classify":
            mark(pixels, self.unshared.xyxy, view or View((0, 0, *size), size), self.look.mirror)
        return pixels


@dataclass(frozen=True, eq=False)
class Shown:
    feed: Feed
    position: int
    view: View
    panes: tuple[Pane, ...]
    pictures: tuple[Pixels, ...]
    """One for each pane, in BGRA: a screen takes that without conversion."""

    @property
    def result(self) -> Result:
        return self.panes[0].result


class Presenter:
    """Takes the newest sight. Its methods return at once; `shown` changes later, and then `pictured` is called."""

    def __init__(self, store: SettingsStore, crew: Crew, board: Board, pictured: Callable[[], None]) -> None:
        self.shown: Shown | None = None
        self.viewport = Viewport()
        self.sightings: Sightings | None = None
        self.counting = Counting(board)
        self.recording = Recording(board)
        self.watch: Callable[[Sight, Detections], None] = lambda sight, detections: None
        """Sees each new frame's objects."""
        self._store, self._crew, self._pictured = store, crew, pictured
        self._orders = threading.Condition()
        self._next: Sight | None = None
        self._held: Sight | None = None
        self._tasks: list[tuple[str, Callable[[], None]]] = []
        self._stale = False
        self._closing = False
        self._finished = threading.Event()
        crew.start("drawing", self._work)

    def offer(self, sight: Sight) -> None:
        with self._orders:
            if self._next and self._next.feed is sight.feed and sight.feed.player.playing:
                sight.feed.undrawn += 1
            self._next = sight
            self._orders.notify()

    def redraw(self) -> None:
        with self._orders:
            self._stale = True
            self._orders.notify()

    def do(self, topic: str, task: Callable[[], None]) -> None:
        """Run something between two frames. It may use `counting` and `recording`."""
        with self._orders:
            self._tasks.append((topic, task))
            self._orders.notify()

    def rest(self) -> None:
        """Keep a player that has just paused on the frame that is shown."""
        self.do("drawing", lambda: self._held.feed.player.rest_on(self._held.cue) if self._held else None)

    def close(self) -> None:
        """Wait until the recording and the events file are whole."""
        with self._orders:
            self._closing = True
            self._orders.notify()
        self._finished.wait()

    def _work(self) -> None:
        heap = Heap()
        try:
            while self._turn():
                heap.trim_if_due()
            with self._crew.reporting("events"):
                self.counting.end_tracks()
                self.counting.write_events_to(None, "")
            self.recording.stop()
        finally:
            self._finished.set()

    def _turn(self) -> bool:
        with self._orders:
            self._orders.wait_for(lambda: self._next or self._stale or self._tasks or self._closing)
            if self._next and self._next.feed.player.has_withdrawn(self._next.cue):
                self._next = None
            sight, tasks, closing = self._next or (self._held if self._stale else None), self._tasks, self._closing
            self._next, self._tasks, self._stale = None, [], False
        if sight and not closing:
            with self._crew.reporting("drawing"):
                self._present(sight)
        for topic, task in tasks:
            with self._crew.reporting(topic):
                task()
            self.redraw()
        return not closing

    def _present(self, sight: Sight) -> None:
        previous, self._held, feed = self._held, sight, sight.feed
        follows_on = previous is not None and previous.feed is feed and previous.cue.run == sight.cue.run
        if not follows_on:
            self.counting.reset()
        panes = self._panes(sight, self._store.current)
        started = time.perf_counter()
        view = self.viewport.view(sight.cue.frame.picture.size, len(panes))
        pictures = tuple(np.asarray(cv2.cvtColor(pane.drawn(view), cv2.COLOR_BGR2BGRA), np.uint8) for pane in panes)
        self.shown = Shown(feed, sight.cue.position, view, panes, pictures)
        self._pictured()
        # Without a model nothing would be blurred, and a recording must not show what was meant to be hidden.
        if sight.answers or not self._store.current.blur:
            self.recording.add(feed, sight.cue.frame, panes[0].drawn)
        if sight is previous:
            return
        own_ms = {"read": sight.cue.read_ms, "draw": (time.perf_counter() - started) * 1000}
        steps = [own_ms, *(pane.result.stage_ms for pane in panes)]
        feed.timing.add(time.monotonic(), steps, feed.skipped)
        self._note_sightings(sight, previous, follows_on)
        self.watch(sight, panes[0].result.detections)

    def _panes(self, sight: Sight, settings: Settings) -> tuple[Pane, ...]:
        setup = sight.feed.setup
        can_track = not sight.answers or sight.answers[0][0].model.task != "classify"
        self.counting.follow(setup if setup and can_track and (settings.track or setup.regions) else None)
        if not sight.answers:
            return (Pane(None, _bare(sight.cue.frame, self.counting.tallies), settings.look(())),)
        panes: list[Pane] = []
        for loaded, prediction in sight.answers:
            thresholds, look = _choices(settings, loaded.model.labels)
            finishing = finish if panes else self.counting.finish
            panes.append(Pane(loaded, finishing(prediction, thresholds, blur=look.blur), look))
        if len(panes) == 1:
            return tuple(panes)
        alone = unshared(panes[0].result.detections, panes[1].result.detections)
        return tuple(
            replace(pane, unshared=pane.result.detections[rows]) for pane, rows in zip(panes, alone, strict=True)
        )

    def _note_sightings(self, sight: Sight, previous: Sight | None, follows_on: bool) -> None:
        player, position = sight.feed.player, sight.cue.position
        if not sight.answers or not player.seekable:
            self.sightings = None
            return
        loaded, prediction = sight.answers[0]
        is_same = previous and previous.feed is sight.feed and previous.answers and previous.answers[0][0] is loaded
        if not is_same or self.sightings is None:
            self.sightings = Sightings(player.source.frame_count or 1)
        first = min(previous.cue.position + 1, position) if previous and follows_on and is_same else position
        self.sightings.note(first, position, prediction)


@functools.lru_cache(maxsize=4)
def _choices(settings: Settings, labels: tuple[str, ...]) -> tuple[Thresholds, Look]:
    """Matching class names costs up to a millisecond, and they seldom change."""
    return settings.thresholds(labels), settings.look(labels)


def _bare(frame: Frame, tallies: tuple[Tally, ...]) -> Result:
    nothing = Detections(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int64), ())
    return Result(frame, nothing, tallies=tallies)
