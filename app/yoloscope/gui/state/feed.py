"""An open source in the window, with what is gathered from it for the plot of counts and the timeline."""

from __future__ import annotations

import statistics
from collections import deque
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from yoloscope.analytics.setup import Setup
from yoloscope.gui.state.timing import Timing
from yoloscope.model.options import Thresholds
from yoloscope.model.prediction import Prediction
from yoloscope.option_parsers import clock_text
from yoloscope.pictures import Pixels
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.regions import Line, Tally
from yoloscope.results import Frame, Result
from yoloscope.sources.player import Player

if TYPE_CHECKING:
    from yoloscope.gui.state.scan_cache import ScanKey
    from yoloscope.tools.scan.findings import Scan

_MOST_POINTS = 300
SLOTS = 600
_SAMPLE_SIZE, _SAMPLE_SECONDS = (96, 54), 0.5
_CHANGED_LEVELS = 8
_MOST_CHANGED_SHARE = 0.3
"""In half a second, a fixed camera on a busy street changes by a fifth, and one that is carried by two thirds."""


def headline(tally: Tally) -> int:
    """What is plotted: a line's crossings so far, or how many are in a zone."""
    counts = (*tally.left.values(), *tally.right.values()) if isinstance(tally.region, Line) else tally.inside.values()
    return sum(counts)


class CountHistory:
    """Keeps the counts over time, for the plot. One thread adds, and any may read."""

    def __init__(self) -> None:
        self.points: tuple[tuple[float, dict[str, int]], ...] = ()
        """Source seconds and each region's headline. It gets coarser instead of longer."""
        self._step_seconds = 0.2
        self._resets = 0

    def add(self, result: Result, resets: int) -> None:
        """`resets` changes when the counts start again."""
        if resets != self._resets:
            self.points, self._step_seconds, self._resets = (), 0.2, resets
        points, seconds = self.points, result.frame.time
        if not result.tallies or (points and seconds - points[-1][0] < self._step_seconds):
            return
        if len(points) >= _MOST_POINTS:
            points, self._step_seconds = points[::2], self._step_seconds * 2
        self.points = (*points, (seconds, {tally.region.name: headline(tally) for tally in result.tallies}))


class TimelineScores:
    """Keeps each class's best score in each stretch of a file, so that other thresholds need no new inference."""

    def __init__(self, frame_count: int) -> None:
        self.slot_count = max(1, min(frame_count, SLOTS))
        self._frame_count = max(1, frame_count)
        self._best: dict[int, dict[int, float]] = {}

    def note(self, first: int, last: int, prediction: Prediction) -> None:
        """Record a prediction, which stands for the frames from `first` to `last`."""
        found = prediction.candidates
        rows = found.scores.argsort()
        scores = dict(zip(found.class_ids[rows].tolist(), found.scores[rows].tolist(), strict=True))
        for slot in range(self._slot_of(first), self._slot_of(last) + 1):
            known = self._best.get(slot, {})
            self._best[slot] = known | {key: score for key, score in scores.items() if score > known.get(key, -1)}

    def _slot_of(self, position: int) -> int:
        return min(position * self.slot_count // self._frame_count, self.slot_count - 1)

    def marks(self, thresholds: Thresholds) -> dict[int, int | None]:
        """For each slot that was processed, the best of the chosen classes in it, if any."""
        marks: dict[int, int | None] = {}
        classes = thresholds.classes
        if classes and thresholds.merge:
            classes = thresholds.merge.model_ids(classes)
        for slot, scores in self._best.copy().items():
            chosen = [key for key in scores if classes is None or key in classes]
            best = max(chosen, key=scores.__getitem__, default=None)
            marks[slot] = best if best is not None and scores[best] >= thresholds.conf else None
        return marks


class Stillness:
    """Tells a fixed camera from one that moves, by how much of its picture changes. One thread adds; any may ask."""

    def __init__(self) -> None:
        self._last: tuple[float, Pixels] | None = None
        self._changed_shares: deque[float] = deque(maxlen=5)

    def add(self, frame: Frame) -> None:
        if self._last and abs(frame.time - self._last[0]) < _SAMPLE_SECONDS:
            return
        grey = frame.picture.grey(_SAMPLE_SIZE)
        if self._last:
            self._changed_shares.append(float(np.mean(cv2.absdiff(grey, self._last[1]) > _CHANGED_LEVELS)))
        self._last = frame.time, grey

    @property
    def is_mostly_still(self) -> bool:
        shares = self._changed_shares.copy()
        return len(shares) == shares.maxlen and statistics.median(shares) < _MOST_CHANGED_SHARE


class RangeEnd(NamedTuple):
    position: int
    time: float


@dataclass(frozen=True)
class MarkedRange:
    """The first and the last frame to export. None is the video's own."""

    first: RangeEnd | None = None
    last: RangeEnd | None = None

    def __bool__(self) -> bool:
        return self.first is not None or self.last is not None

    def starting(self, mark: RangeEnd) -> MarkedRange:
        """Move the in mark. An out mark before it is dropped."""
        return replace(self, first=mark) if self.last and self.last >= mark else MarkedRange(first=mark)

    def ending(self, mark: RangeEnd) -> MarkedRange:
        """Move the out mark. An in mark after it is dropped."""
        return replace(self, last=mark) if self.first and self.first <= mark else MarkedRange(last=mark)

    def seconds(self, fps: float | None) -> tuple[float | None, float | None]:
        """Give the range as the options `start` and `end`. It ends just before the frame that follows the last."""
        start = self.first.time if self.first else None
        return start, self.last.time + 0.9 / (fps or 25) if self.last else None

    def frame_count(self, of_video: int | None) -> int | None:
        stop = self.last.position + 1 if self.last else of_video
        return stop and stop - (self.first.position if self.first else 0)

    def __str__(self) -> str:
        start = clock_text(self.first.time, exact=True) if self.first else "the start"
        return f"from {start} to {clock_text(self.last.time, exact=True) if self.last else 'the end'}"


@dataclass(eq=False)
class Feed:
    text: str = field(repr=False)
    """What opens it again, from any folder. It may hold a password."""
    title: str
    camera_mode: str | None
    player: Player
    pipeline: Pipeline
    playlist: tuple[str, ...] = field(default=(), repr=False)
    """The files that previous and next go through, this one among them."""
    folder: str | None = field(default=None, repr=False)
    """The folder, pattern or list that was opened, where this is one of its files."""
    setup: Setup | None = None
    """None where nothing can be counted: in still pictures."""
    timing: Timing = field(default_factory=Timing)
    history: CountHistory = field(default_factory=CountHistory)
    stillness: Stillness = field(default_factory=Stillness)
    timeline_scores: TimelineScores | None = None
    scan: tuple[ScanKey, Scan] | None = None
    marked: MarkedRange = field(default_factory=MarkedRange)
    undrawn: int = 0
    """Frames that were inferred and counted, and then overtaken while another was being drawn."""

    @property
    def is_video_file(self) -> bool:
        """Whether it is a video that can be read again, as a pipe cannot."""
        return self.player.kind == "video" and self.player.seekable

    @property
    def skipped(self) -> dict[str, int]:
        """By cause."""
        skipped, damaged = self.pipeline.skipped, self.player.source.skipped["damaged"]
        model = skipped["busy"] + skipped["failed"]
        return {"decoding": skipped["late"], "model": model, "drawing": self.undrawn, "damaged": damaged}

    @property
    def silence(self) -> str | None:
        """Why a live source's picture stands still, in words. A short silence is shown before it is an outage."""
        if self.pipeline.health.status == "lost":
            return "No signal"
        return "Waiting for the camera" if self.player.playing and self.player.is_silent else None

    def close(self) -> None:
        """Release the source. The pipeline's thread finishes the rest."""
        self.pipeline.stop()
        self.player.close()
