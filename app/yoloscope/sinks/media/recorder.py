"""Records frames as H.264 on a thread of its own, with their own timing."""

import os
import queue
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self

import av

from yoloscope.errors import InputError, Notice, Notify, YoloscopeError, ignore
from yoloscope.pictures import Pixels
from yoloscope.results import Frame
from yoloscope.sinks.media.encoder import Encoder
from yoloscope.sinks.paths import (
    TIME,
    AlreadyExists,
    check_video_name,
    check_writable,
    first_free,
    is_device,
    with_time,
)
from yoloscope.sources.source import Source
from yoloscope.sources.video import VideoSource
from yoloscope.system.threads import BackgroundCall

_QUEUED_FRAMES = 4
_LONGEST_SKIP_SECONDS = 2
# One frame of an MP4 can last 6.6 hours at most.
_LONGEST_GAP_SECONDS = 3600
_LONGEST_SIDE = 16384


class _Queued(NamedTuple):
    draw: Callable[[], Pixels]
    number: int
    time: float
    wall_time: float | None


class Recorder:
    """Writes `path`, which may hold `{time}`, or numbered segments of it. The file appears with the first frame.

    `write` waits while the encoder or the disk is behind, and `offer` drops the frame instead, so memory stays
    bounded. A failure is raised by the next of either, or by `close`. `paths` lists the files so far.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        source: Source,
        overwrite: bool = False,
        segment_seconds: float | None = None,
        notify: Notify = ignore,
        on_file: Callable[[Path], None] | None = None,
    ) -> None:
        self._template = str(path)
        self._source = source
        self._segment_seconds = segment_seconds
        self._notify = notify
        self._on_file = on_file
        self._takes_free_name = bool(segment_seconds) or TIME in self._template
        self._overwrite = overwrite and not self._takes_free_name
        self._fps = min(max(source.fps or 25, 0.1), 1000)
        self._numbers = count(1)
        self.paths: list[Path] = []

        first = with_time(self._template)
        check_video_name(first)
        original = source.path if isinstance(source, VideoSource) else None
        if original and os.path.exists(first) and os.path.exists(original) and first.samefile(original):  # noqa: PTH110
            raise InputError(f"{first} is the video that is being read.", "Choose another name.")
        check_writable(first_free(first) if self._takes_free_name else first, overwrite=overwrite)
        self._sound_from: Path | None = None
        """The file that the last frame came from."""

        self._encoder: Encoder | None = None
        self._previous: _Queued | None = None
        self._zero = 0.0
        """The source's time at the start of the current file."""
        self._failure: Exception | None = None
        self._reported = False
        self._closed = False
        self._queue: queue.Queue[_Queued | None] = queue.Queue(_QUEUED_FRAMES)
        self._thread = BackgroundCall("recorder", self._work)

    def write(self, frame: Frame, pixels: Pixels) -> None:
        """Queue a frame's pixels, which the caller must not change afterwards."""
        self._raise_failure()
        if not self._closed:
            self._queue.put(_Queued(lambda: pixels, frame.index, frame.time, frame.wall_time))

    def offer(self, frame: Frame, draw: Callable[[], Pixels]) -> bool:
        """Queue a frame to be drawn on the recorder's thread. It never waits: False says that there was no room."""
        self._raise_failure()
        try:
            self._queue.put_nowait(_Queued(draw, frame.index, frame.time, frame.wall_time))
        except queue.Full:
            return False
        return True

    def close(self) -> None:
        if not self._closed:
            self._queue.put(None)
            self._closed = True
        self._thread.join()
        if not self._reported:
            self._raise_failure()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _raise_failure(self) -> None:
        if self._failure:
            self._reported = True
            raise self._failure

    def _work(self) -> None:
        for queued in iter(self._queue.get, None):
            if self._failure is None:
                self._guarded(partial(self._record, queued))
        if self._encoder:
            self._guarded(self._encoder.close)

    def _guarded(self, step: Callable[[], None]) -> None:
        try:
            step()
        except av.FFmpegError as error:
            cause = f"Cannot encode {self._encoder.path if self._encoder else self._template}: {error.strerror}."
            self._failure = self._failure or YoloscopeError(cause, "Try a .mkv file, or write the results only.")
        except Exception as error:
            self._failure = self._failure or error

    def _record(self, queued: _Queued) -> None:
        previous, cut = self._previous, False
        if previous is not None:
            gap = queued.time - previous.time
            if gap == 0 and queued.number == previous.number and self._source.kind != "pictures":
                return  # A paused frame that was drawn again.
            skipped_far = gap > _LONGEST_SKIP_SECONDS and queued.number != previous.number + 1 and not self._source.live
            outlasts_segment = self._segment_seconds and queued.time - self._zero >= self._segment_seconds
            cut = gap <= 0 or skipped_far or (gap > _LONGEST_GAP_SECONDS and not outlasts_segment)
            if cut:  # A seek: the recording goes straight on.
                self._zero += gap - 1 / self._fps
        self._previous = queued
        pixels, seconds = queued.draw(), queued.time - self._zero
        if self._encoder and self._segment_seconds and seconds >= self._segment_seconds - 1e-6:
            self._encoder.close(seconds)
            self._encoder = None
        sound_from, file_seconds = self._source.sound_at(queued.time) or (None, 0.0)
        is_next_file, self._sound_from = sound_from != self._sound_from, sound_from
        if self._encoder is None:
            self._encoder, self._zero, cut = self._begin_file(pixels, queued.wall_time), queued.time, True
        if sound_from and self._encoder.sound and (cut or is_next_file):
            if not cut:
                self._encoder.sound.copy_until(seconds)
            self._encoder.sound.seek(sound_from, file_seconds, queued.time - self._zero)
        self._encoder.add(pixels, queued.time - self._zero)

    def _begin_file(self, pixels: Pixels, wall_time: float | None) -> Encoder:
        height, width = pixels.shape[:2]
        if max(width, height) > _LONGEST_SIDE:
            raise InputError(f"H.264 cannot hold {width}x{height} pixels.", "Write the results only.")
        path = self._next_path(wall_time)
        sound_from = self._sound_from
        if sound_from and not sound_from.is_file():
            self._notify(Notice(f"{sound_from} is gone, so {path} has no sound.", "warning"))
            sound_from = None
        overwrite = self._overwrite or is_device(path)
        try:
            encoder = Encoder(path, (width, height), self._fps, sound_from=sound_from, overwrite=overwrite)
        except AlreadyExists:
            if not self._takes_free_name:
                raise
            return self._begin_file(pixels, wall_time)  # Another run was quicker.
        self.paths.append(path)
        if self._on_file:
            self._on_file(path)
        return encoder

    def _next_path(self, wall_time: float | None) -> Path:
        path = with_time(self._template, wall_time)
        if TIME in self._template:
            return first_free(path)
        if not self._segment_seconds:
            return path
        numbered = (path.with_stem(f"{path.stem}-{number:04}") for number in self._numbers)
        return next(candidate for candidate in numbered if not os.path.lexists(candidate))
