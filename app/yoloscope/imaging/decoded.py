"""A decoded video frame as a `Picture`, converted only at the sizes that someone asks for."""

import threading
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from yoloscope.imaging import hdr
from yoloscope.imaging.orientation import Orientation
from yoloscope.results import Pixels, Size

_SMALL_FORMATS = {
    f"yuv{full_range}{chroma}p{depth}": f"yuv{full_range}420p{depth}"
    for chroma in ("420", "422", "444")
    for full_range, depth in (("", ""), ("j", ""), ("", "10le"), ("", "12le"))
}
_MATRICES_OF_SWSCALE = (0, 1, 2, 4, 5, 6, 7, 9)
_UNSPECIFIED = 2


@dataclass(frozen=True)
class Geometry:
    """How a video's stored frames are shown. It holds for the whole video, even if later frames differ in size."""

    size: Size
    """Upright, with square pixels."""
    orientation: Orientation

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: Fraction | None = None) -> Self:
        matrix = frame.side_data.get("DISPLAYMATRIX")
        orientation = Orientation()
        if matrix is not None:
            orientation = Orientation.from_display_matrix(np.frombuffer(bytes(matrix), np.int32).tolist())
        plausible = pixel_aspect is not None and 0.1 <= float(pixel_aspect) <= 10
        width = max(1, round(frame.width * float(pixel_aspect or 1))) if plausible else frame.width
        return cls(orientation.turned((width, frame.height)), orientation)


class _Reformatters(threading.local):
    """Setting swscale up costs more than a conversion, and one context cannot serve two threads."""

    def __init__(self) -> None:
        self._by_job: dict[tuple[object, ...], VideoReformatter] = {}

    def convert(self, frame: av.VideoFrame, pixel_format: str) -> Pixels:
        job = frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range
        if job not in self._by_job:
            if len(self._by_job) >= 4:
                del self._by_job[next(iter(self._by_job))]
            self._by_job[job] = VideoReformatter()
        converted = self._by_job[job].reformat(frame, format=pixel_format, threads=1)
        return np.asarray(converted.to_ndarray(), np.uint8)


_reformatters = _Reformatters()


class DecodedPicture:
    def __init__(self, frame: av.VideoFrame, geometry: Geometry) -> None:
        if frame.colorspace not in _MATRICES_OF_SWSCALE:
            frame.colorspace = _UNSPECIFIED
        self._frame = frame
        # Read now, because PyAV clears the tag while another thread converts the frame.
        self._transfer = frame.color_trc
        self._geometry = geometry
        self._full: Pixels | None = None
        self._lock = threading.Lock()

    @property
    def size(self) -> Size:
        return self._geometry.size

    def pixels(self, size: Size | None = None) -> Pixels:
        frame, orientation = self._frame, self._geometry.orientation
        if size is None or size == self.size:
            with self._lock:
                if self._full is None:
                    self._full = self._finished(_resized(_bgr(frame), orientation.turned(self.size)))
                return self._full
        stored = orientation.turned(size)
        if frame.format.name in _SMALL_FORMATS and stored[0] * stored[1] < frame.width * frame.height:
            return self._finished(_shrunk(frame, stored))
        return _resized(self.pixels(), size)

    def _finished(self, pixels: Pixels) -> Pixels:
        if self._transfer in (hdr.PQ, hdr.HLG):
            pixels = hdr.tone_mapped(pixels, self._transfer)
        return self._geometry.orientation.apply(pixels)


def _bgr(frame: av.VideoFrame) -> Pixels:
    if frame.format.has_palette or any(component.is_alpha for component in frame.format.components):
        from yoloscope.imaging.image_file import over_white

        return over_white(_reformatters.convert(frame, "bgra"))
    if frame.interlaced_frame and frame.height % 4 and frame.format.name in _SMALL_FORMATS.values():
        # FFmpeg 9 refuses 4:2:0 fields of an odd height, as NTSC's 486 lines make. A copy is not marked as interlaced.
        return _shrunk(frame, (frame.width, frame.height))
    return _reformatters.convert(frame, "bgr24")


def _resized(pixels: Pixels, size: Size) -> Pixels:
    if pixels.shape[1::-1] == size:
        return np.ascontiguousarray(pixels)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR), np.uint8)


def _shrunk(frame: av.VideoFrame, size: Size) -> Pixels:
    """Scale the planes, then convert the small picture: a quarter to a half of the time that swscale takes for both."""
    width, height = size
    # swscale's fast conversion needs even sizes.
    small = av.VideoFrame(width + width % 2, height + height % 2, _SMALL_FORMATS[frame.format.name])
    small.colorspace, small.color_range = frame.colorspace or _UNSPECIFIED, frame.color_range
    depth = np.uint16 if frame.format.name.endswith("le") else np.uint8
    for plane, small_plane in zip(frame.planes, small.planes, strict=True):
        _scale_plane(_view(plane, depth), _view(small_plane, depth)[:height, :width])
    return np.ascontiguousarray(_reformatters.convert(small, "bgr24")[:height, :width])


def _view(plane: VideoPlane, depth: type[np.generic]) -> NDArray[Any]:
    rows = np.frombuffer(memoryview(plane), depth).reshape(plane.height, -1)
    return rows[:, : plane.width]


def _scale_plane(plane: NDArray[Any], small: NDArray[Any]) -> None:
    height, width = small.shape
    factor = plane.shape[1] // width
    if factor % 2 and plane.shape == (height * factor, width * factor):
        # At an odd whole factor, such as 1080p to 640x360, every bilinear sample falls exactly on a pixel.
        small[:] = plane[factor // 2 :: factor, factor // 2 :: factor]
    else:
        cv2.resize(plane, (width, height), small, interpolation=cv2.INTER_LINEAR)
