"""The JPEG frames of a camera or stream: checked cheaply, and decoded no larger than they are used."""

import io
import struct
import threading

import av
import cv2
import numpy as np
from PIL import JpegImagePlugin

from yoloscope.imaging.decoded import DecodedPicture, Geometry
from yoloscope.imaging.limits import MAX_PIXELS
from yoloscope.imaging.orientation import Orientation
from yoloscope.results import ArrayPicture, Picture, Pixels, Size

_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)
_SCAN_MARKER = 0xDA
_REMEMBERED_FRAMES = 30


def whole_jpeg_size(data: bytes) -> Size | None:
    """The size of a JPEG that has its headers and its end, which are what USB and network faults take away."""
    if not data.startswith(b"\xff\xd8"):
        return None
    place, width, height = 2, 0, 0
    # Some cameras leave stray bytes between segments.
    while 0 <= (place := data.find(b"\xff", place)) < len(data) - 9:
        marker, length = struct.unpack_from(">BH", data, place + 1)
        if marker in (0xFF, 0):
            place += 1
            continue
        if marker == _SCAN_MARKER:
            has_end = data.rfind(b"\xff\xd9", place) > 0
            return (width, height) if has_end and 0 < width * height <= MAX_PIXELS else None
        if marker in _FRAME_MARKERS:
            height, width = struct.unpack_from(">HH", data, place + 5)
        place += 2 + length
    return None


class JpegDecoder:
    """Decodes a frame as it is read, so that one that fails is never delivered.

    While only small sizes are asked for, libjpeg decodes at a half, quarter or eighth. Otherwise FFmpeg decodes once
    to planes, which serve every size. OpenCV's decoder would print a line for each frame of many webcams.
    """

    def __init__(self) -> None:
        self._codec = av.CodecContext.create("mjpeg", "r")
        self._codec.thread_count = 1
        self._lock = threading.Lock()
        self._count = 0
        self._small: Size | None = None
        self._small_asked_at = self._large_asked_at = -_REMEMBERED_FRAMES

    def decode(self, data: bytes, size: Size) -> Picture | None:
        self._count += 1
        if self._small is None or self._count - self._large_asked_at < _REMEMBERED_FRAMES:
            decoded = self.decode_whole(data, size)
        else:
            decoded = _decode_reduced(data, self._small)
        return decoded and _JpegPicture(self, data, size, decoded)

    def decode_whole(self, data: bytes, size: Size) -> Picture | None:
        try:
            with self._lock:
                frames = self._codec.decode(av.Packet(data))
        except av.FFmpegError:
            return None
        is_sound = frames and isinstance(frames[0], av.VideoFrame) and not frames[0].is_corrupt
        return DecodedPicture(frames[0], Geometry(size, Orientation())) if is_sound else None

    def note_demand(self, wanted: Size, size: Size) -> None:
        if 2 * wanted[0] > size[0] or 2 * wanted[1] > size[1]:
            self._large_asked_at = self._count
        elif not self._small or wanted >= self._small or self._count - self._small_asked_at >= _REMEMBERED_FRAMES:
            self._small, self._small_asked_at = wanted, self._count


def _decode_reduced(data: bytes, least: Size) -> Picture | None:
    try:
        with JpegImagePlugin.JpegImageFile(io.BytesIO(data)) as image:
            image.draft("RGB", least)
            rgb = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except (OSError, SyntaxError, ValueError):
        return None
    return ArrayPicture(np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), np.uint8))


class _JpegPicture:
    def __init__(self, decoder: JpegDecoder, data: bytes, size: Size, decoded: Picture) -> None:
        self._decoder = decoder
        self._data = data
        self.size = size
        self._decoded = decoded
        self._lock = threading.Lock()

    def pixels(self, size: Size | None = None) -> Pixels:
        wanted = size or self.size
        self._decoder.note_demand(wanted, self.size)
        with self._lock:
            width, height = self._decoded.size
            if (width, height) != self.size and (wanted[0] > width or wanted[1] > height):
                self._decoded = self._decoder.decode_whole(self._data, self.size) or self._decoded
            decoded = self._decoded
        return decoded.pixels(wanted)

    def grey(self, size: Size) -> Pixels:
        return self._decoded.grey(size)
