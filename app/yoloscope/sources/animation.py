"""Animated GIF, WebP, PNG and AVIF as videos. FFmpeg cannot read animated WebP, so Pillow reads them all."""

import threading
from bisect import bisect_right
from contextlib import ExitStack
from pathlib import Path

from PIL import Image

from yoloscope.errors import InputError, Notice, Notify
from yoloscope.imaging.image_file import DECODING_ERRORS, opened, upright_bgr
from yoloscope.pictures import ArrayPicture, Pixels
from yoloscope.results import Frame
from yoloscope.sources.source import SeekableSource

_ERRORS = (*DECODING_ERRORS, Image.DecompressionBombError, InputError)


class AnimationSource(SeekableSource):
    kind = "video"
    states_pixel_aspect = True

    def __init__(self, path: Path, notify: Notify) -> None:
        super().__init__()
        self.name = str(path)
        self._path = path
        self._notify = notify
        self._lock = threading.Lock()
        self._closed = False
        self._position = 0
        self._starts_ms = [0.0]
        """When each frame seen so far starts, and when the last of them ends."""
        with ExitStack() as stack:
            self._image = stack.enter_context(opened(path))
            height, width = self._decode(0).shape[:2]
            self._file = stack.pop_all()
        self.size = width, height
        self.description = f"{self._image.format} {width}x{height}"
        self._count = self.frame_count = self._count_frames()
        self.fps = 1000 / self._starts_ms[1]
        self.duration = self._count / self.fps

    def _count_frames(self) -> int:
        with opened(self._path) as image:
            try:
                return getattr(image, "n_frames", 1)
            except _ERRORS:
                # A GIF that is cut inside a frame's header. Counting that frame lets `_reach` report it.
                return image.tell() + 1

    def _decode(self, index: int) -> Pixels:
        if index < self._image.tell() and self._image.format == "PNG":
            # Pillow loses its place in the chunks when it rewinds an animated PNG.
            self._file.close()
            self._image = self._file.enter_context(opened(self._path))
        self._image.seek(index)
        pixels = upright_bgr(self._image)
        if index == len(self._starts_ms) - 1:
            # Browsers show a frame of 10 ms or less for 100 ms, and animations are made for them.
            shown_ms = self._image.info.get("duration", 0)
            self._starts_ms.append(self._starts_ms[-1] + (shown_ms if shown_ms > 10 else 100))
        return pixels

    def _reach(self, index: int) -> Pixels | None:
        """Decode up to a frame, learning the times of those before it. None if the file ends first."""
        pixels = None
        for step in range(min(index, len(self._starts_ms) - 1), index + 1):
            if self._closed or step >= self._count:
                return None
            try:
                pixels = self._decode(step)
            except _ERRORS:
                self._count = self.frame_count = step
                self._notify(Notice(f"{self.name} is cut off or damaged after {step} frames.", "warning"))
                return None
        if len(self._starts_ms) > self._count:
            self.duration = self._starts_ms[self._count] / 1000
        return pixels

    def read(self) -> Frame | None:
        with self._lock:
            index = self._position
            pixels = self._reach(index)
            if pixels is None:
                return None
            self._position += 1
            picture, seconds = ArrayPicture(pixels), self._starts_ms[index] / 1000
            return Frame(picture, self.name, index, seconds, widening=self.widening(picture.size))

    def seek(self, position: int) -> None:
        with self._lock:
            if position >= len(self._starts_ms) - 1:
                self._reach(min(position, self._count - 1))
            self._position = max(0, min(position, self._count - 1))

    def position_at(self, seconds: float) -> int:
        shown_ms = seconds * 1000 + 1e-3
        with self._lock:
            while self._starts_ms[-1] <= shown_ms and self._reach(len(self._starts_ms) - 1) is not None:
                pass
            return max(0, min(bisect_right(self._starts_ms, shown_ms) - 1, self._count - 1))

    @property
    def position(self) -> int:
        return self._position

    def close(self) -> None:
        self._closed = True
        with self._lock:
            self._file.close()
