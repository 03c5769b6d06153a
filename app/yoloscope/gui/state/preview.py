"""The window's sink: it hands each result to the screen, the recording, the plot and the timeline."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from yoloscope.config import Config
from yoloscope.gui.state.comparison import unshared
from yoloscope.gui.state.feed import Feed
from yoloscope.gui.state.model_slot import LoadedModel, ModelSlot
from yoloscope.gui.state.nothing_found import NothingFound
from yoloscope.gui.state.pane import Pane, unseen
from yoloscope.gui.state.sightings import Sightings
from yoloscope.model.prediction import Prediction
from yoloscope.pipeline.postprocess import Postprocessor
from yoloscope.pipeline.predictor import Predictor
from yoloscope.results import Frame, Playback, Result
from yoloscope.sinks.sink import Sink


@dataclass(frozen=True)
class Comparison:
    slot: ModelSlot
    loaded: LoadedModel
    config: Config


class Preview(Sink):
    """`loaded` and `comparison` follow the pipeline's configuration."""

    def __init__(self, feed: Feed, model: ModelSlot, show: Callable[[Feed, tuple[Pane, ...]], None]) -> None:
        self.comparison: Comparison | None = None
        self.nothing_found: NothingFound | None = None
        self._feed, self._model, self._show = feed, model, show
        self._predictor: Predictor | None = None
        self._compare = Postprocessor(live=feed.player.live)
        self._loaded: LoadedModel | None = None
        self._noted: Playback | None = None

    def watch(self, prediction: Prediction, result: Result) -> None:
        feed, loaded, playback = self._feed, self._model.loaded, prediction.frame.playback
        if loaded is None or loaded.detector is not feed.pipeline.inferred_by or playback is None:
            self._loaded = None
            return
        if loaded is not self._loaded:
            feed.sightings = Sightings(feed.player.source.frame_count or 1) if feed.player.seekable else None
            self._loaded, self._noted = loaded, None
        if feed.sightings:
            last, position = self._noted, playback.position
            first = min(last.position + 1, position) if last and last.jumps == playback.jumps else position
            feed.sightings.note(first, position, prediction)
            self._noted = playback
        if self.nothing_found:
            self.nothing_found.watch(loaded, prediction, result.detections, is_playing=feed.player.playing)

    def write(self, result: Result) -> None:
        self._feed.history.add(result, self._feed.pipeline.resets)
        if self._loaded is None:  # Its model has just been replaced, and the frame comes again.
            return
        pane = Pane(self._loaded, result)
        if (other := self._other_pane(result.frame)) is None:
            self._show(self._feed, (pane,))
            return
        alone = unshared(result.detections, other.result.detections)
        panes = zip((pane, other), alone, strict=True)
        self._show(self._feed, tuple(replace(pane, unshared=pane.result.detections[rows]) for pane, rows in panes))

    def write_unseen(self, frame: Frame) -> None:
        if self._model.loaded is None:
            self._feed.sightings = self._loaded = None
        self._show(self._feed, (unseen(frame, self._feed.pipeline.tallies),))

    def _other_pane(self, frame: Frame) -> Pane | None:
        """After the first model, not beside it, so that each one's latency is its own."""
        if (comparison := self.comparison) is None:
            self._predictor = None
            return None
        loaded, config = comparison.loaded, comparison.config
        self._compare.configure(config, loaded.model, None)
        if not (self._predictor and self._predictor.serves(config, loaded.detector, "latency")):
            self._predictor = Predictor(config, loaded.detector, "latency")
        try:
            prediction = self._predictor.predict(frame, self._compare.floor)
        except Exception as error:
            if loaded.detector.is_broken:
                comparison.slot.give_up(loaded, error)
            return None
        return Pane(loaded, self._compare.results(prediction)[-1])
