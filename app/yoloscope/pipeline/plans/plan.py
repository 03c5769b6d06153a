"""One source's plan: which boxes or parts of each frame to infer, and what is known without asking."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from yoloscope.config import Config
from yoloscope.model.letterbox import place, widened
from yoloscope.model.model import Model
from yoloscope.model.options import Job
from yoloscope.model.prediction import Prediction
from yoloscope.option_parsers import Box
from yoloscope.pictures import Size
from yoloscope.pipeline.plans import tiles
from yoloscope.pipeline.plans.blur import BlurPlan
from yoloscope.pipeline.plans.changes import Changes
from yoloscope.pipeline.plans.known import KnownObjects
from yoloscope.pipeline.plans.parts import (
    Answer,
    CroppedPrediction,
    Inferred,
    PartDetections,
    Parts,
    Request,
    View,
    crop_within,
    size_of,
)
from yoloscope.results import Frame
from yoloscope.sources.source import Source

REFRESH_SECONDS = 3.0
"""The whole frame is inferred at least this often, for what changes too faintly or only in colour."""
_DOUBT_SECONDS = 1.0
"""The least time between two second looks for a doubt. A track outlasts it."""
_BUSY_FRAMES = 8
"""After so many whole frames in a row, as when the camera moves, only one in so many is searched for changes."""


def plan_for(config: Config, model: Model, job: Job, size: Size, source: Source, *, repeats: bool) -> "Plan":
    """Plan for pictures of one size. A source that `repeats` may give a frame again, which is not inferred again."""
    plan_type = ChangesPlan if config.skips_still and source.kind != "pictures" else Plan
    return plan_type(config, model, job, size, source, repeats=repeats)


class Plan:
    """Infers all of each frame: the picture or its crop, and any tiles.

    `request_for` may run several frames ahead of `merge`. Each is given the frames in order.
    """

    packs = False
    """Whether it asks for parts, which the detector packs into mosaics."""

    def __init__(self, config: Config, model: Model, job: Job, size: Size, source: Source, *, repeats: bool) -> None:
        self._settings = _settings(config, model, job, size)
        self._job, self._repeats = job, repeats
        is_low = config.iou is not None and config.iou < model.spec.head.default_iou
        self._iou = None if config.blur and is_low else config.iou
        """For the detector's NMS. A low --iou would drop one of two people who overlap before the blur sees them."""
        self._results_iou = config.iou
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
        self.inferred = Inferred()
        """Of the frame that was merged last."""
        self._last: Prediction | None = None
        self._floor = math.inf
        """How far down the scores go that are known."""

    def serves(self, config: Config, model: Model, job: Job, size: Size) -> bool:
        return _settings(config, model, job, size) == self._settings

    def request_for(self, frame: Frame, floor: float) -> Request:
        """Ask for what it takes to know all of a frame's objects down to a score of `floor`."""
        request = Request(frame, self._job, min(floor, tiles.FLOOR) if len(self.boxes) > 1 else floor, self._iou)
        if self._is_repeat(request):
            return request
        return request._replace(boxes=self.boxes + self.blur.affordable_tiles() if self.blur else self.boxes)

    def merge(self, request: Request, answer: Answer | None) -> Prediction | Request:
        """Make a request's answer, if it needed one, a prediction for the whole frame. Or ask for a second look."""
        frame = request.frame
        if answer is None:
            assert self._last
            return replace(self._last, frame=frame)
        if self.blur:
            answer = self.blur.take_tiles(request, answer)
        prediction = answer.prediction
        if answer.others:
            prediction = tiles.MergedPrediction.of_tiles(request, answer, self._results_iou)
        elif prediction.frame is not frame:
            prediction = CroppedPrediction.of(frame, prediction, request.boxes[0])
        if self._repeats:
            self._last, self._floor = prediction, request.floor
        return prediction

    def forget(self) -> None:
        """Drop what is known, since a frame has failed and the next may be like that one."""
        self._last, self._floor = None, math.inf

    def _is_repeat(self, request: Request) -> bool:
        is_same = self._last is not None and self._last.frame.picture is request.frame.picture
        return is_same and request.floor >= self._floor


class ChangesPlan(Plan):
    """For `--skip-still`. In the picture or its crop, and in each tile, it infers only the parts that have changed."""

    packs = True

    def __init__(self, config: Config, model: Model, job: Job, size: Size, source: Source, *, repeats: bool) -> None:
        super().__init__(config, model, job, size, source, repeats=repeats)
        views = [_view_of(box, model, job, source.widening(size)) for box in self.boxes]
        self._known = {view: KnownObjects(view) for view in views}
        self._area = views[0]
        self._pixel_count = sum(math.prod(view.placement.network) for view in views)
        self._config, self._ignored = config, config.ignored_for(size)
        ignored = [area.points for area in self._ignored]
        self._changes = Changes(size, self._area.box, float(views[-1].scale.max()), ignored)
        self._may_cut = model.task != "classify" and model.spec.fit != "crop"
        self._refreshed: tuple[float, int] = -math.inf, 0
        """The time and the breaks of the last frame that was asked for whole."""
        self._doubted_at = -math.inf
        self._wholes_in_a_row = 0
        self._looks: list[tuple[Sequence[Parts], Mapping[str, float]]] = []
        """The parts and the `stage_ms` of each look so far, at a frame that needs one more."""

    def serves(self, config: Config, model: Model, job: Job, size: Size) -> bool:
        """Compare the ignored areas too. They may be read from a file, so that is done once for each config."""
        if config is not self._config and config.ignored_for(size) != self._ignored:
            return False
        self._config = config
        return super().serves(config, model, job, size)

    def request_for(self, frame: Frame, floor: float) -> Request:
        request = Request(frame, self._job, min(floor, tiles.FLOOR), self._iou)
        if self._is_repeat(request):
            return request
        since_refresh = frame.time - self._refreshed[0]
        starts_over = request.floor < self._floor or since_refresh < 0 or frame.follows_break(self._refreshed[1])
        self._floor = request.floor
        parts = self._parts_for(frame, starts_over=starts_over, is_due=since_refresh >= REFRESH_SECONDS)
        if len(parts) == len(self._known) and all(each.is_whole for each in parts):
            self._refreshed = frame.time, frame.breaks
            self._wholes_in_a_row += 1
        else:
            self._wholes_in_a_row = 0
        return request._replace(parts=parts)

    def _parts_for(self, frame: Frame, *, starts_over: bool, is_due: bool) -> list[Parts]:
        views, everything = self._known.values(), np.array([self._area.box], np.float32)
        is_busy, phase = self._wholes_in_a_row >= _BUSY_FRAMES, self._wholes_in_a_row % _BUSY_FRAMES
        if starts_over or (is_busy and phase == _BUSY_FRAMES - 1):
            self._changes.start_over(frame)
        if starts_over or (is_busy and phase > 0):
            return [known.whole(everything) for known in views]
        changes = self._changes.take(frame, whole=is_due)
        if is_due or (len(changes) and not self._may_cut):
            return [known.whole(changes) for known in views]
        return list(filter(None, (known.parts_for(changes) for known in views))) if len(changes) else []

    def merge(self, request: Request, answer: Answer | None) -> Prediction | Request:
        frame, started = request.frame, time.perf_counter()
        if answer is None and self._last and self._is_repeat(request):
            self._last = replace(self._last, frame=frame)
            return self._last
        wanted = self._take(request, answer)
        self._looks.append((request.parts, answer.prediction.stage_ms if answer else {}))
        if wanted:
            return request._replace(parts=wanted)

        looks, self._looks = self._looks, []
        self.inferred = self._inferred([each for parts, _ in looks for each in parts])
        if answer is None:
            assert self._last
            self._last = replace(self._last, frame=frame, stage_ms=dict.fromkeys(self._last.stage_ms, 0.0))
            return self._last
        area, *tile_views = (
            PartDetections(view.box, known.found) for view, known in self._known.items() if known.found is not None
        )
        self._last = tiles.MergedPrediction.of(frame, [*tile_views, area], self._area, answer, started)
        for _, earlier_ms in looks[:-1]:
            stage_ms = {stage: ms + earlier_ms.get(stage, 0) for stage, ms in self._last.stage_ms.items()}
            self._last = replace(self._last, stage_ms=stage_ms)
        return self._last

    def forget(self) -> None:
        super().forget()
        self._looks = []
        for known in self._known.values():
            known.found = None

    def _take(self, request: Request, answer: Answer | None) -> list[Parts]:
        """Update what is known, and return what needs another look. A third is always at a whole view."""
        now, is_first_look = request.frame.time, not self._looks
        may_doubt = is_first_look and not 0 <= now - self._doubted_at < _DOUBT_SECONDS
        in_doubt = {view for view, known in self._known.items() if may_doubt and known.is_in_doubt}
        wanted: dict[View, Parts] = {}
        for parts, seen in zip(request.parts, answer.others if answer else (), strict=True):
            known = self._known[parts.view]
            again = known.update(parts, seen.found)
            if again:
                wanted[parts.view] = again if is_first_look else known.whole()
            if parts.is_whole:
                in_doubt.discard(parts.view)
                known.is_in_doubt &= is_first_look
        if in_doubt:
            self._doubted_at = now
        for view, known in self._known.items():
            if known.found is None or view in in_doubt:
                wanted[view] = known.whole()
        return list(wanted.values())

    def _inferred(self, parts: list[Parts]) -> Inferred:
        boxes = []
        for each in parts:
            boxes += each.view.boxes_to_source(np.array(each.windows, np.float32)).round().astype(int).tolist()
        return Inferred(tuple(map(tuple, boxes)), sum(each.pixel_count for each in parts) / self._pixel_count)


def _view_of(box: Box, model: Model, job: Job, widening: float) -> View:
    size, spec = size_of(box), model.spec
    network = model.network(widened(size, widening), job)
    return View(box, place(size, network.engine.size, spec.fit, centred=spec.head.centred, widening=widening))


def _settings(config: Config, model: Model, job: Job, size: Size) -> tuple[object, ...]:
    is_merged = config.tiles or config.skips_still
    geometry = config.crop, config.size, config.tiles, is_merged and config.iou
    return model, job, size, config.skips_still, bool(config.blur), geometry
