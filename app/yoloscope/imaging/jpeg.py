"""The JPEG frames of a camera or stream: split apart, checked cheaply, and decoded no larger than they are used."""

import io
import re
import struct
import threading
from collections.abc import Iterable, Iterator

import av
import cv2
import numpy as np
from PIL import JpegImagePlugin

from yoloscope.imaging.decoded import DecodedPicture, Geometry
from yoloscope.imaging.geometry import Orientation
from yoloscope.imaging.limits import MAX_PIXELS
from yoloscope.pictures import ArrayPicture, Picture, Pixels, Size

_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)
_SCAN_MARKER = 0xDA
_REMEMBERED_FRAMES = 30
JPEG_START = b"\xff\xd8\xff"
_START_OR_END = re.compile(rb"\xff\xd8\xff|\xff\xd9")
_PART = re.compile(rb"\s*(?:--|content-type:\s*image/jpe?g|[ -~\r\n\t]+\xff\xd8\xff)", re.IGNORECASE)
_SEGMENTS = {*range(0xC0, 0xD0), 0xDB, 0xDD, *range(0xE0, 0xFF)}
_MAX_BYTES = 64 * 1024 * 1024


def whole_jpeg_size(data: bytes) -> Size | None:
    """The size of a JPEG that has its headers and its end, which are what USB and network faults take away."""
    if not data.startswith(b"\xff\xd8"):
        return None
    place, width, height = 2, 0, 0
    while True:
        place = data.find(b"\xff", place)  # Some cameras leave stray bytes between segments.
        if not 0 <= place < len(data) - 9:
            return None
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


def is_multipart(head: bytes) -> bool:
    return _PART.match(head) is not None


def split_jpegs(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Find the pictures of an MJPEG stream by their own markers. One that is cut short runs up to the next start.

    Cameras put the multipart boundary before a picture or after it, misspell it, leave it out, and state wrong lengths.
    Going by the markers also delivers a picture at its last byte, not at the start of the next.
    """
    data, place, is_in_header = bytearray(), 0, True
    for chunk in chunks:
        data += chunk
        while True:
            if place == 0:
                start = data.find(JPEG_START)
                del data[: start if start >= 0 else -2]
                if start < 0:
                    break
                place, is_in_header = 2, True
            # Header segments are stepped over: a thumbnail has markers of its own, and a table may look like one.
            while is_in_header and place + 4 <= len(data):
                is_in_header = data[place] == 0xFF and data[place + 1] in _SEGMENTS
                place += 2 + int.from_bytes(data[place + 2 : place + 4]) if is_in_header else 0
            if is_in_header:
                break
            marker = _START_OR_END.search(data, place)
            if marker is None and len(data) < _MAX_BYTES:
                place = max(place, len(data) - 2)
                break
            end = len(data) if marker is None else marker.start() if marker[0] == JPEG_START else marker.end()
            yield bytes(data[:end])
            del data[:end]
            place = 0
