"""The sink of `--dataset`: it chooses the frames that are worth labelling, and names them."""

import hashlib
import re
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.errors import Notice, Notify, counted
from yoloscope.pictures import Floats, Pixels, averaged
from yoloscope.results import Result
from yoloscope.sinks.labels.dataset_folder import DatasetFolder
from yoloscope.sinks.output_names import as_stem
from yoloscope.sinks.sink import ResultSink

REMEMBERED = 1000
_SIZE = 128, 96
_CHANGED_LEVELS = 20
_CHANGED_SHARE = 1 / 3

Thumbnail = NDArray[np.int16]

_NAME = re.compile(r"(.*)_[0-9]{6,}_[0-9a-f]{8}")


def thumbnail(pixels: Pixels) -> Thumbnail:
    """Without its mean, so that a change of exposure is none."""
    grey = averaged(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), _SIZE).astype(np.int16)
    return np.asarray(grey - round(grey.mean()), np.int16)


class NearDuplicates:
    """Tells whether a frame would teach a model nothing that an earlier one does not.

    Outside the objects' boxes any change counts, since it may be an object that the model has missed.
    """

    def __init__(self) -> None:
        self._kept: deque[Thumbnail] = deque(maxlen=REMEMBERED)

    def add(self, small: Thumbnail) -> None:
        self._kept.append(small)

    def holds(self, small: Thumbnail, fractions: Floats) -> bool:
        """`fractions` are the frame's boxes, as xyxy in 0..1."""
        cells = (fractions * (_SIZE * 2) + (0, 0, 1, 1)).clip(0).astype(int).tolist()
        outside = np.ones(small.shape, np.uint8)
        for left, top, right, bottom in cells:
            outside[max(0, top - 1) : bottom + 1, max(0, left - 1) : right + 1] = 0
        for earlier in reversed(self._kept):
            if cv2.norm(small, earlier, cv2.NORM_INF, outside) <= _CHANGED_LEVELS:
                changed = np.abs(small - earlier) > _CHANGED_LEVELS
                boxes = (changed[top:bottom, left:right] for left, top, right, bottom in cells)
                if all(box.sum() <= _CHANGED_SHARE * box.size for box in boxes):
                    return True
        return False


class DatasetWriter:
    """Any number of sources may share it, from their own threads."""

    def __init__(self, root: Path, notify: Notify) -> None:
        self.folder = DatasetFolder(root)
        self.added = 0
        self._left_out: Counter[str] = Counter()
        self._notify, self._lock = notify, threading.Lock()
        self._duplicates = NearDuplicates()
        self._earlier: dict[str, list[Path]] = defaultdict(list)
        """What former runs took from a source of each name."""
        for path in self.folder.pictures():
            named = _NAME.fullmatch(path.stem)
            if named:
                self._earlier[named[1]].append(path)

    def leave_out(self, why: str) -> None:
        with self._lock:
            self._left_out[why] += 1

    def offer(self, result: Result) -> None:
        frame, found = result.frame, result.detections
        stem = as_stem(frame.source.rpartition("@")[2] if "://" in frame.source else Path(frame.source).stem)
        small = thumbnail(frame.pixels)
        # Two cameras' clips are often both called video.mp4.
        name = f"{stem}_{frame.index:06d}_{hashlib.sha256(small.tobytes()).hexdigest()[:8]}"
        with self._lock:
            self.folder.agree(found)
            for path in self._earlier.pop(stem, [])[-REMEMBERED:]:
                data = np.fromfile(path, np.uint8)
                pixels = cv2.imdecode(data, cv2.IMREAD_COLOR) if len(data) else None
                if pixels is not None:
                    self._duplicates.add(thumbnail(np.asarray(pixels, np.uint8)))
            if self.folder.has(name):
                self._left_out["already in the set"] += 1
            elif self._duplicates.holds(small, np.asarray(found.xyxy / (frame.picture.size * 2), np.float32)):
                self._left_out["nearly the same as another"] += 1
            else:
                self.folder.add(name, result)
                self._duplicates.add(small)
                self.added += 1

    def close(self) -> None:
        if not (self.added or self._left_out):
            return
        train, val = self.folder.counts
        text = (
            f"Added {counted(self.added, 'frame')} to {self.folder.root}, which has {train} in train and {val} in val."
        )
        if self._left_out:
            text += f" Left out: {', '.join(f'{count} {why}' for why, count in self._left_out.most_common())}."
        self._notify(Notice(text + " Training needs some in each: add more footage." * (not (train and val))))


class DatasetSink(ResultSink):
    def __init__(self, writer: DatasetWriter, as_saved: Callable[[Result], Result], sure_score: float | None) -> None:
        """With a `sure_score`, only frames with an object below it are kept."""
        self._writer, self._as_saved, self._sure_score = writer, as_saved, sure_score

    def write_result(self, result: Result) -> None:
        if result.still:
            self._writer.leave_out("nearly the same as another")
        elif self._sure_score and not (result.detections.scores < self._sure_score).any():
            self._writer.leave_out("with no unsure object")
        else:
            self._writer.offer(self._as_saved(result))
