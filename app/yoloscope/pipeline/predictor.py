"""One source's use of a detector."""

from dataclasses import replace
from functools import partial

from yoloscope.config import Config
from yoloscope.model.options import Job
from yoloscope.model.prediction import Prediction
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.plans.changes import StillFrames
from yoloscope.pipeline.plans.parts import CroppedPrediction, crop_within, cut_out, size_of
from yoloscope.pipeline.plans.tiles import predict_tiles, tile_boxes
from yoloscope.results import Frame, Size

PLAYBACK_FLOOR = 0.05
"""A played frame keeps its candidates down to this score, so that it follows the sliders without new inference."""


class Predictor:
    """Wraps the detector in what the config asks for, and remembers the last prediction where it may serve again."""

    def __init__(self, config: Config, detector: Detector, job: Job, *, follows_on: bool = True) -> None:
        """Unrelated pictures do not follow on from each other, so none of them counts as still."""
        self.detector, self._job = detector, job
        self._key = _key(config)
        is_classifier = detector.model.task == "classify"  # Only the window gets here with one, by a change of model.
        self._crop = None if is_classifier else config.crop
        self._tile = None if is_classifier else config.tile_size(detector.model.input_size)
        self._iou = config.iou
        self._still = StillFrames() if config.skips_still and follows_on else None
        self._last: tuple[Prediction, float] | None = None

    def serves(self, config: Config, detector: Detector, job: Job) -> bool:
        return detector is self.detector and job == self._job and _key(config) == self._key

    @property
    def skips_still(self) -> bool:
        return self._still is not None

    def prepare(self, size: Size) -> int:
        """Compile for this size, which must not happen during a turn. It gives how many frames can run at once."""
        return max(self.detector.prepare(view, self._job) for view in self._views(size))

    def infer(self, frame: Frame, floor: float) -> Prediction:
        """For any thread. It remembers nothing."""
        box, predict = crop_within(self._crop, frame.picture.size), partial(self.detector.predict, job=self._job)
        part = cut_out(frame, box)
        prediction = predict_tiles(part, self._tile, floor, self._iou, predict) if self._tile else predict(part, floor)
        return prediction if part is frame else CroppedPrediction.of(frame, prediction, box)

    def predict(self, frame: Frame, floor: float) -> Prediction:
        """For frames that come one at a time. One that a player hands out again is not inferred again."""
        if (last := self._last) and last[0].frame.picture is frame.picture and last[1] <= floor:
            return replace(last[0], frame=frame)
        floor = min(floor, PLAYBACK_FLOOR) if frame.playback else floor
        prediction = self.infer(frame, floor)
        self.remember(prediction, floor)
        self._keep(frame)
        return prediction

    def remember(self, prediction: Prediction, floor: float) -> None:
        self._last = (prediction, floor) if self._still or prediction.frame.playback else None

    def is_still(self, frame: Frame, floor: float) -> bool:
        """Whether `repeat` may stand in for `predict`."""
        if not (self._still and (last := self._last)) or last[1] > floor or last[0].frame.picture is frame.picture:
            return False
        return self._still.is_still(frame)

    def will_be_still(self, frame: Frame) -> bool:
        """For a reader that is ahead of the predictions, and will `infer` every frame for which this is false."""
        if self._still and self._still.is_still(frame):
            return True
        self._keep(frame)
        return False

    def repeat(self, frame: Frame) -> Prediction:
        """The last prediction, as this frame's."""
        assert self._last
        return replace(self._last[0], frame=frame, stage_ms=dict.fromkeys(("fit", "infer", "decode"), 0.0))

    def _keep(self, frame: Frame) -> None:
        if self._still:
            finest = self._views(frame.picture.size)[-1]
            network = self.detector.model.network(finest, self._job).engine.size
            shrink = max(finest[0] / network[0], finest[1] / network[1])
            self._still.keep(frame, shrink, crop_within(self._crop, frame.picture.size))

    def _views(self, size: Size) -> list[Size]:
        """The sizes that the model is given: the crop's, and then a tile's."""
        area = size_of(crop_within(self._crop, size))
        return [area, *map(size_of, tile_boxes(area, self._tile)[:1])] if self._tile else [area]


def _key(config: Config) -> tuple[object, ...]:
    return config.skips_still, config.crop, config.tiles and (config.tiles, config.iou)
