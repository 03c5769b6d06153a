"""Runs the one loop over a recording, with a sink that gathers what a scan keeps."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from yoloscope.config import Config
from yoloscope.draw.look import View
from yoloscope.errors import Cancelled, Notice, Notify, ignore
from yoloscope.model.model import Model
from yoloscope.model.options import Thresholds
from yoloscope.pictures import Pixels, fitted_size
from yoloscope.pipeline.batch import run_alone
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.regions import Event, Line, Zone
from yoloscope.results import OUTAGE_SECONDS, Result
from yoloscope.sinks.sink import Sink, Update
from yoloscope.sources.recording import RecordingSource, footage_seconds, placed
from yoloscope.sources.source import Source
from yoloscope.tools.scan.appearances import Appearances, jpeg_of, without_overlays
from yoloscope.tools.scan.findings import Passage, Scan, Span

SCAN_FPS = 5.0
_SCENE_PX = 800
_SCENE_SAMPLES = 15
_MOST_PROBLEMS = 50


def scan_config(config: Config) -> Config:
    """Add a scan's defaults to a config."""
    return config.but(
        track=True,
        skip_still=config.skip_still is not False,
        fps=config.fps or SCAN_FPS,
        recorded_at=config.recorded_at or "auto",
    )


class _EmptyScene:
    """Takes the median of frames that are spread over the recording, however long that turns out to be."""

    def __init__(self, duration: float | None) -> None:
        self._samples: list[Pixels] = []
        self._step_seconds = min(60.0, (duration or 0) / _SCENE_SAMPLES) or 1.0
        self._due = 0.0

    def add(self, result: Result) -> None:
        frame = result.frame
        if frame.time < self._due:
            return
        size = fitted_size((round(frame.width * frame.widening), frame.height), _SCENE_PX)
        self._samples.append(result.render(without_overlays(result.look), View((0, 0, *frame.picture.size), size)))
        if len(self._samples) > _SCENE_SAMPLES:
            del self._samples[1::2]
            self._step_seconds *= 2
        self._due = frame.time + self._step_seconds

    def jpeg(self) -> bytes:
        stack = np.stack(self._samples, axis=-1)
        stack.sort(kind="stable")
        return jpeg_of(np.ascontiguousarray(stack[..., len(self._samples) // 2]), 75)


class Scanner(Sink):
    """Scans one recording. Any thread may read its progress, and call `cancel`."""

    def __init__(self, config: Config, notify: Notify = ignore) -> None:
        self.pipeline = Pipeline(scan_config(config), [self], notify=self._note)
        self.camera = config.name or Path(self.pipeline.name).stem
        self.scan: Scan | None = None
        """Is set when the pipeline closes, unless no frame was scanned."""
        self.done_seconds = 0.0
        self.total_seconds = footage_seconds(placed(config.files), config.start, config.end) or None
        """Like `done_seconds`, of footage."""
        self._notify = notify
        self._source: RecordingSource | None = None
        self._watched: list[Span] = []
        self._passages: list[Passage] = []
        self._problems: list[str] = []
        self._breaks = 0
        self._began_at = 0.0

    @property
    def seconds_left(self) -> float | None:
        """None until enough has been scanned to tell."""
        elapsed = time.monotonic() - self._began_at
        if not self.total_seconds or not self.done_seconds or elapsed < 1:
            return None
        return max(0.0, self.total_seconds - self.done_seconds) * elapsed / self.done_seconds

    def run(self, model: Model) -> Scan:
        """Scan on this thread. After `cancel` it returns the part that is done, or raises `Cancelled` if none is."""
        run_alone(self.pipeline, model)
        if self.scan is None:
            raise Cancelled
        return self.scan

    def cancel(self) -> None:
        self.pipeline.stop()

    def begin(self, source: Source, labels: Sequence[str]) -> None:
        assert isinstance(source, RecordingSource)
        assert source.size
        config, detector = self.pipeline.config, self.pipeline.detector
        self._source, self._size = source, source.size
        self._model = Path(detector.model.name).name if detector else ""
        self._conf = Thresholds().conf if config.conf is None else config.conf
        self._setup = config.setup(source.size)
        self._fps = min(config.fps or math.inf, source.fps or 25)
        self._appearances = Appearances(source.size, self._setup.anchor_point, 1 / self._fps)
        self._scene = _EmptyScene(source.duration)
        self.total_seconds, self._began_at = source.duration, time.monotonic()

    def write(self, update: Update) -> None:
        self._passages += filter(None, map(_passage, update.events))
        if update.result:
            self._watch(update.result)
            self._appearances.add(update.result)
            self._scene.add(update.result)

    def _watch(self, result: Result) -> None:
        """Add a frame's time to that which was scanned."""
        start, end = result.frame.time, result.frame.time + 1 / self._fps
        goes_on = self._watched and not result.frame.follows_break(self._breaks)
        if goes_on and start - self._watched[-1][1] <= OUTAGE_SECONDS:
            self.done_seconds += end - self._watched[-1][1]
            self._watched[-1] = self._watched[-1][0], end
        else:
            self.done_seconds += end - start
            self._watched.append((start, end))
        self._breaks = result.frame.breaks

    def close(self) -> None:
        source, self._source = self._source, None
        if source is None or not self._watched:
            return
        config, regions = self.pipeline.config, self._setup.regions
        last = min(source.end, source.parts[-1].end or math.inf)
        self.scan = Scan(
            camera=self.camera,
            model=self._model,
            size=self._size,
            aspect=source.widening(self._size) * self._size[0] / self._size[1],
            fps=self._fps,
            parts=source.parts,
            watched=[(start, max(start, min(end, last))) for start, end in self._watched],
            is_finished=source.is_at_end,
            appearances=self._appearances.finished(self._passages, self._conf),
            lines=[region for region in regions if isinstance(region, Line)],
            zones=[region for region in regions if isinstance(region, Zone)],
            passages=sorted(self._passages, key=lambda passage: passage.time),
            scene=self._scene.jpeg(),
            heat=self._appearances.heat.round(2).tolist(),
            is_blurred=bool(config.blur),
            speed_unit=config.speed_unit or "km/h",
            problems=self._problems,
        )
        del self._appearances, self._scene

    def _note(self, notice: Notice) -> None:
        if notice.kind != "info" and len(self._problems) < _MOST_PROBLEMS:
            self._problems.append(notice.text.partition("\n")[0])
        self._notify(notice)


def _passage(event: Event) -> Passage | None:
    """None for an event that no object caused."""
    if event.event not in ("cross", "enter", "leave") or not (event.name and event.track_id and event.label):
        return None
    side = {"cross": event.side or event.direction, "enter": "entries", "leave": None}[event.event]
    return Passage(event.time, event.event, event.name, side, event.track_id, event.label, event.seconds, event.speed)
