"""One H.264 file that plays at every moment of being written."""

import os
import struct
from collections import deque
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from yoloscope.errors import YoloscopeError
from yoloscope.imaging.geometry import fitted
from yoloscope.imaging.limits import codec_threads
from yoloscope.pictures import ArrayPicture, Pixels, Size
from yoloscope.sinks.media.audio import AudioTrack
from yoloscope.sinks.paths import WRITTEN_VIDEO_FORMATS, sync_file, sync_folder, write_failure

TICKS_PER_SECOND = 90_000
# Half-second fragments are all that a kill can lose. On closing, FFmpeg turns them into an ordinary MP4 with an index.
MP4_OPTIONS = {"movflags": "hybrid_fragmented+default_base_moof", "frag_duration": "500000"}
_MATROSKA_OPTIONS = {"cluster_time_limit": "500"}
MUXER_OPTIONS = {"flush_packets": "1", "max_interleave_delta": "250000"}
# zerolatency holds no frames back, so they reach the disk at once, also from a slow source.
_ENCODER_OPTIONS = {"preset": "superfast", "tune": "zerolatency", "crf": "23"}
_BT601, _BT709, _SRGB, _LIMITED_RANGE = 6, 1, 13, 1


class DiskFile:
    """The file as FFmpeg sees it. After a failure it takes no more writes, lest the header point at a lost index."""

    def __init__(self, path: Path, *, overwrite: bool) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.file = path.open("wb" if overwrite else "xb", buffering=0)
        self.error: OSError | None = None
        self._folder, self._position = path.parent, 0

    def write(self, data: bytes) -> int:
        rest = memoryview(data)
        try:
            while rest and self.error is None:
                rest = rest[self.file.write(rest) :]
        except OSError as error:
            self.error = error
        self._position += len(data)
        return len(data)

    def seekable(self) -> bool:
        return self.file.seekable()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = self.file.seek(offset, whence)
        return self._position

    def tell(self) -> int:
        return self._position

    def sync(self) -> None:
        sync_file(self.file)
        sync_folder(self._folder)


class Encoder:
    def __init__(self, path: Path, size: Size, fps: float, *, sound_from: Path | None, overwrite: bool) -> None:
        self.path = path
        self._size = size
        self._step_ticks = round(TICKS_PER_SECOND / fps)
        self._last_tick = -1
        container_format = WRITTEN_VIDEO_FORMATS[path.suffix.lower()]
        self._is_mp4 = container_format != "matroska"
        self._checkpoints: deque[tuple[int, float]] = deque([(0, 0.0)], maxlen=16)
        """Recent file lengths that end on a whole fragment, each with the seconds that it holds."""
        try:
            self._disk = DiskFile(path, overwrite=overwrite)
        except OSError as error:
            raise write_failure(path, error) from None
        options = MUXER_OPTIONS | (MP4_OPTIONS if self._is_mp4 else _MATROSKA_OPTIONS)
        self._output = av.open(self._disk, "w", container_format, container_options=options)
        self._video = self._output.add_stream(
            "libx264",
            Fraction(fps).limit_denominator(1001),
            dict(_ENCODER_OPTIONS),
            width=size[0] + size[0] % 2,
            height=size[1] + size[1] % 2,
            time_base=Fraction(1, TICKS_PER_SECOND),
        )
        encoder = self._video.codec_context
        encoder.gop_size = max(1, round(2 * fps))
        encoder.thread_count = codec_threads(size)
        encoder.colorspace, encoder.color_range = _BT601, _LIMITED_RANGE
        encoder.color_primaries, encoder.color_trc = _BT709, _SRGB
        self.sound = AudioTrack.of(sound_from, self._output) if sound_from else None

    def add(self, pixels: Pixels, seconds: float) -> None:
        if pixels.shape[1::-1] != self._size:  # A camera may come back in another shape.
            pixels = fitted(ArrayPicture(pixels), self._size).pixels()
        width, height = self._size
        if width % 2 or height % 2:
            pixels = np.asarray(cv2.copyMakeBorder(pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE), np.uint8)
        # OpenCV converts five times as fast as swscale, to BT.601.
        planes = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        # Matroska counts in milliseconds, and two frames must not share one.
        least_tick = self._last_tick + TICKS_PER_SECOND // 1000 if self._last_tick >= 0 else 0
        frame.pts = self._last_tick = max(round(seconds * TICKS_PER_SECOND), least_tick)
        frame.time_base = Fraction(1, TICKS_PER_SECOND)
        if self.sound:
            self.sound.copy_until(seconds)
        self._mux(frame)
        if self._disk.error:
            raise self._failure(self._disk.error)
        if self._disk.tell() > self._checkpoints[-1][0]:
            self._checkpoints.append((self._disk.tell(), seconds))

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._video.encode(frame):
            packet.duration = self._step_ticks
            self._output.mux(packet)

    def close(self, end_seconds: float | None = None) -> None:
        """Finish the file. Its sound runs to `end_seconds`, or to the end of its last frame."""
        if self._disk.file.closed:
            return
        try:
            self._mux(None)
            if self.sound:
                self.sound.finish(end_seconds or (self._last_tick + self._step_ticks) / TICKS_PER_SECOND)
            self._output.close()
            if self._disk.error:
                raise self._failure(self._disk.error)
            self._disk.sync()
        except OSError as error:
            raise write_failure(self.path, error) from None
        finally:
            self._release()

    def _release(self) -> None:
        with suppress(av.FFmpegError):
            self._output.close()
        if self.sound:
            self.sound.close()
        self._disk.file.close()

    def _failure(self, error: OSError) -> YoloscopeError:
        """Cut the file back to its last whole fragment, or remove it if it has none."""
        self._release()
        length, seconds = self._checkpoints[-1]
        if not self.path.is_file():
            return write_failure(self.path, error)
        with suppress(OSError):
            os.truncate(self.path, length)
            if not seconds or (self._is_mp4 and not has_fragment(self.path)):
                self.path.unlink()
                return write_failure(self.path, error, "Nothing was recorded in it.")
        return write_failure(self.path, error, f"It plays, and holds the first {seconds:.1f} s.")


def has_fragment(path: Path) -> bool:
    with path.open("rb") as file:
        while len(header := file.read(8)) == 8:
            length, name = struct.unpack(">I4s", header)
            if name == b"moof" or length < 8:
                return name == b"moof"
            file.seek(length - 8, os.SEEK_CUR)
    return False
