"""One source's plan: which boxes of each frame to infer, and what is known without asking."""

from dataclasses import replace

from yoloscope.config import Config
from yoloscope.model.letterbox import widened
from yoloscope.model.model import Model
from yoloscope.model.options import Job
from yoloscope.model.prediction import Prediction
from yoloscope.option_parsers import Box
from yoloscope.pictures import Size
from yoloscope.pipeline.plans import tiles
from yoloscope.pipeline.plans.blur import BlurPlan
from yoloscope.pipeline.plans.changes import StillFrames
from yoloscope.pipeline.plans.parts import Answer, CroppedPrediction, crop_within, size_of
from yoloscope.results import Frame
from yoloscope.sources.source import Source


class Plan:
    """Combines the crop, the tiles and `--skip-still` for pictures of one size.

    `boxes_for` may run several frames ahead of `merge` and `recall`. Each is given the frames in order.
    """

    def __init__(self, config: Config, model: Model, job: Job, size: Size, source: Source, *, repeats: bool) -> None:
        """A source that `repeats` may give a frame again, which is then not inferred again."""
        self._settings = _settings(config, model, job, size)
        self._model, self.job = model, job
        self.iou = None if config.blur and not config.tiles else config.iou
        """For the NMS of further boxes. Where those feed only the blur, a low --iou must not thin them out."""
        is_classifier = model.task == "classify"  # Only the window gets here with one, by a change of model.
        area = crop_within(None if is_classifier else config.crop_for(size), size)
        tile = None if is_classifier else config.tile_size(model.input_size)
        widening = source.widening(size)
        if tile:
            tile = max(1, round(tile[0] / widening)), tile[1]
        self.boxes = [area, *(tiles.tile_boxes(area, tile) if tile else ())]
        """All that it may ask for: the picture or its crop, and then any tiles of that."""
        self.blur = BlurPlan(self.boxes, model, job, size, source) if config.blur else None
        blur_tiles = self.blur.tiles if self.blur else []
        self.sizes = [widened(size_of(box), widening) for box in self.boxes[:2] + blur_tiles[:1]]
        """The sizes that the model is given, the finest last."""
        self._still = StillFrames() if config.skips_still and source.kind != "pictures" else None
        self._keeps_last = repeats or self._still is not None
        self._last: Prediction | None = None
        self._last_floor = 1.0

    def serves(self, config: Config, model: Model, job: Job, size: Size) -> bool:
        return _settings(config, model, job, size) == self._settings

    def floor(self, wanted: float) -> float:
        """The lowest score to ask for, so that all objects down to `wanted` come out right."""
        return min(wanted, tiles.FLOOR) if len(self.boxes) > 1 else wanted

    def all_boxes(self) -> list[Box]:
        """The boxes for a frame of which nothing is skipped, and after them the blur's own tiles."""
        return self.boxes + self.blur.affordable_tiles() if self.blur else self.boxes

    def boxes_for(self, frame: Frame) -> list[Box]:
        """The boxes to infer. None, if the frame was inferred before or nothing has moved in it."""
        if self._last and self._last.frame.picture is frame.picture:
            return []
        if self._still is None:
            return self.all_boxes()
        if self._still.is_still(frame):
            return []
        finest = size_of(self.boxes[-1])
        network = self._model.network(self.sizes[-1], self.job).engine.size
        self._still.keep(frame, max(finest[0] / network[0], finest[1] / network[1]), self.boxes[0])
        return self.boxes

    def merge(self, frame: Frame, answer: Answer, floor: float) -> Prediction:
        """Make the detector's answer, which goes down to `floor`, one prediction for the whole frame."""
        if self.blur:
            answer = self.blur.take_tiles(answer)
        prediction = answer.prediction
        if answer.others:
            prediction = tiles.TiledPrediction.of(frame, answer, floor, self.iou)
        elif prediction.frame is not frame:
            prediction = CroppedPrediction.of(frame, prediction, answer.box)
        if self._keeps_last:
            self._last, self._last_floor = prediction, floor
        return prediction

    def is_new(self, frame: Frame) -> bool:
        """Whether this is another picture than the one that was last inferred."""
        return self._last is None or self._last.frame.picture is not frame.picture

    def has_recalled(self, prediction: Prediction) -> bool:
        """Whether a prediction is that of an earlier picture, as a still frame's is."""
        return self._keeps_last and self.is_new(prediction.frame)

    def recall(self, frame: Frame, floor: float) -> Prediction | None:
        """The last prediction, as that of a frame with no boxes to infer. None if it does not reach down to `floor`."""
        if self._last is None or self._last_floor > floor:
            return None
        stage_ms = dict.fromkeys(self._last.stage_ms, 0.0) if self.is_new(frame) else self._last.stage_ms
        return replace(self._last, frame=frame, stage_ms=stage_ms)

    def forget(self) -> None:
        """Drop the last prediction, since a later frame has failed and the next may be like that one."""
        self._last = None


def _settings(config: Config, model: Model, job: Job, size: Size) -> tuple[object, ...]:
    geometry = config.crop, config.size, config.tiles, config.tiles and config.iou
    return model, job, size, config.skips_still, bool(config.blur), geometry
