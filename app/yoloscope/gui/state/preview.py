"""The window's sink: it hands results to the screen, the plot and the timeline, and notices when nothing is found."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from yoloscope.config import Config
from yoloscope.gui.state.feed import Feed, TimelineScores
from yoloscope.gui.state.model_slot import LoadedModel, ModelSlot
from yoloscope.gui.state.notifications import Notifications, Offer
from yoloscope.gui.state.pane import Pane, unseen, unshared
from yoloscope.gui.state.replay import PLAYBACK_FLOOR
from yoloscope.gui.state.settings import Settings
from yoloscope.gui.state.workers import Workers
from yoloscope.model.identify.no_detections import NoDetections
from yoloscope.model.prediction import Prediction
from yoloscope.pipeline.batch import InStep
from yoloscope.pipeline.health import Problem
from yoloscope.results import Detections, Frame, Result
from yoloscope.sinks.sink import Sink, Update
from yoloscope.sources.frames import FrameSource
from yoloscope.sources.player import Player

_NOTHING_FOUND_TOPIC = "nothing found"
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
            self._notifications.dismiss(_NOTHING_FOUND_TOPIC)
        watcher = self._watcher
        if watcher.broken:
            return
        watcher.watch(prediction, detections)
        if watcher.broken:
            self._notifications.dismiss(_NOTHING_FOUND_TOPIC)
        elif self._offer_at is not None and (time.monotonic() > self._offer_at or not is_playing):
            self._offer_at = None
            offer = Offer(
                "Why?", lambda: self._workers.start(_NOTHING_FOUND_TOPIC, lambda: self._explain(watcher, loaded))
            )
            self._notifications.post(_NOTHING_FOUND_TOPIC, "warning", "Nothing has been detected.", offer=offer)

    def _explain(self, watcher: NoDetections, loaded: LoadedModel) -> None:
        model = loaded.model
        text = watcher.explain(model.spec, self._settings().thresholds(model.labels))
        if text:
            self._notifications.post(_NOTHING_FOUND_TOPIC, "warning", text)


@dataclass(frozen=True)
class Comparison:
    slot: ModelSlot
    loaded: LoadedModel
    config: Config


class _SecondModel:
    """A pipeline of its own for the model that is compared. Its source is the frames that the first one has shown."""

    def __init__(self, comparison: Comparison, player: Player) -> None:
        self.loaded = comparison.loaded
        self._frame: Frame | None = None
        source = FrameSource(player.name, iter(lambda: self._frame, None))
        source.aspect = player.aspect
        self._in_step = InStep(source, Config())
        self._in_step.pipeline.spare_floor = PLAYBACK_FLOOR

    def result(self, frame: Frame, config: Config) -> Result | None:
        self._frame = frame
        self._in_step.pipeline.configure(config, self.loaded.detector)
        self._in_step.pipeline.step()
        updates = self._in_step.take()
        return updates[-1].result if updates else None


class Preview(Sink):
    """`loaded` and `comparison` follow the pipeline's configuration."""

    def __init__(self, feed: Feed, model: ModelSlot, show: Callable[[Feed, tuple[Pane, ...]], None]) -> None:
        self.comparison: Comparison | None = None
        self.nothing_found: NothingFound | None = None
        self._feed, self._model, self._show = feed, model, show
        self._second: _SecondModel | None = None
        self._loaded: LoadedModel | None = None
        self._noted: tuple[int, int] | None = None
        """The position and the breaks of the last frame that was watched."""

    def watch(self, prediction: Prediction, result: Result) -> None:
        feed, loaded, playback = self._feed, self._model.loaded, prediction.frame.playback
        if loaded is None or loaded.detector is not feed.pipeline.inferred_by or playback is None:
            self._loaded = None
            return
        if loaded is not self._loaded:
            feed.timeline_scores = TimelineScores(feed.player.source.frame_count or 1) if feed.player.seekable else None
            self._loaded, self._noted = loaded, None
        if feed.timeline_scores:
            last, position = self._noted, playback.position
            first = min(last[0] + 1, position) if last and not prediction.frame.follows_break(last[1]) else position
            feed.timeline_scores.note(first, position, prediction)
            self._noted = position, prediction.frame.breaks
        if self.nothing_found:
            self.nothing_found.watch(loaded, prediction, result.detections, is_playing=feed.player.playing)

    def write(self, update: Update) -> None:
        if update.result:
            self._show_result(update.result)
        elif update.frame:
            if self._model.loaded is None:
                self._feed.timeline_scores = self._loaded = None
            self._show(self._feed, (unseen(update.frame, update.tallies),))

    def _show_result(self, result: Result) -> None:
        self._feed.history.add(result, self._feed.pipeline.resets)
        self._feed.stillness.add(result.frame)
        if self._loaded is None:  # Its model has just been replaced, and the frame comes again.
            return
        pane = Pane(self._loaded, result)
        other = self._other_pane(result.frame)
        if other is None:
            self._show(self._feed, (pane,))
            return
        alone = unshared(result.detections, other.result.detections)
        panes = zip((pane, other), alone, strict=True)
        self._show(self._feed, tuple(replace(pane, unshared=pane.result.detections[rows]) for pane, rows in panes))

    def _other_pane(self, frame: Frame) -> Pane | None:
        """Run the second model. It runs after the first, not beside it, so that each one's latency is its own."""
        comparison = self.comparison
        if comparison is None:
            self._second = None
            return None
        loaded = comparison.loaded
        if self._second is None or self._second.loaded is not loaded:
            self._second = _SecondModel(comparison, self._feed.player)
        try:
            result = self._second.result(frame, comparison.config)
        except Exception as error:
            if loaded.detector.is_broken:
                comparison.slot.give_up(loaded, error)
            else:
                problem = Problem.of("frames", error, f"The second model, {loaded.title}, failed on a frame.")
                self._feed.pipeline.health.note(problem, of=comparison.slot)
            return None
        return Pane(loaded, result) if result else None
