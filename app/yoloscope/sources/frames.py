"""Frames that a program or a tool has already, as a source."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Real

from yoloscope.errors import InputError
from yoloscope.pictures import ArrayPicture, checked_picture
from yoloscope.results import Frame
from yoloscope.sources.source import Source

ARRAYS_NAME = "frames"
_ARRAYS_FPS = 30
"""The rate of arrays that come without times."""


class FrameSource(Source):
    """Gives every frame of an iterable, in order. Frames are taken one at a time, on the thread that asks."""

    kind = "video"

    def __init__(self, name: str, frames: Iterable[Frame], *, may_delay: bool = False) -> None:
        super().__init__()
        self.name = name
        self._frames = iter(frames)
        self._may_delay = may_delay
        self._has_ended = False

    @property
    def reads_ahead(self) -> bool:
        return False

    @property
    def may_delay(self) -> bool:
        return self._may_delay

    @property
    def ended(self) -> bool:
        return self._has_ended

    def read(self) -> Frame | None:
        frame = None if self._has_ended else next(self._frames, None)
        self._has_ended |= frame is None
        if frame is not None and self.aspect is not None:
            return replace(frame, widening=self.widening(frame.picture.size))
        return frame

    def close(self) -> None:
        self._has_ended = True


class RecordedFrames(FrameSource):
    """Frames that a tool decodes itself. They are read ahead, as a file's are."""

    @property
    def reads_ahead(self) -> bool:
        return True


def frames_of(items: Iterable[object], *, keep_size: bool, fps: float | None = None) -> Iterator[Frame]:
    """Make a frame of each BGR array, or pair of an array and its seconds. Programs reuse buffers, so it copies."""
    last: Frame | None = None
    fps = fps or _ARRAYS_FPS
    for index, item in enumerate(items):
        pixels, seconds = item if isinstance(item, tuple | list) and len(item) == 2 else (item, index / fps)
        picture = ArrayPicture(checked_picture(pixels).copy())
        if not isinstance(seconds, Real) or not math.isfinite(seconds) or (last and float(seconds) < last.time):
            raise InputError(f"Frame {index} has the time {seconds!r:.40}.", "Give seconds that never go back.")
        if keep_size and last and picture.size != last.picture.size:
            raise InputError(f"Frame {index} has another size than those before it.", "Track frames of one size.")
        last = Frame(picture, ARRAYS_NAME, index, float(seconds))
        yield last
