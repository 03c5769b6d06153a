"""A decoded video frame as a `Picture`, converted only at the sizes that someone asks for."""

import threading
from dataclasses import dataclass
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from yoloscope.imaging import hdr
from yoloscope.imaging.deinterlace import deinterlace
from yoloscope.imaging.orientation import Orientation
from yoloscope.results import ArrayPicture, Picture, Pixels, Size, averaged

_SMALL_FORMATS = {
    f"yuv{full_range}{chroma}p{depth}": f"yuv{full_range}420p{depth}"
    for chroma in ("420", "422", "444")
    for full_range, depth in (("", ""), ("j", ""), ("", "10le"), ("", "12le"))
}
_MATRICES_OF_SWSCALE = (1, 4, 5, 6, 7, 9)
_RGB, _BT709, _UNSPECIFIED = 0, 1, 2


@dataclass(frozen=True)
class Geometry:
    """How a stored frame is shown."""

    size: Size
    """Upright, with square pixels."""
    orientation: Orientation


class TrackPictures:
    """Makes pictures of a track's frames, in the order of their decoding. Create it before anything is decoded."""

    def __init__(self, track: av.VideoStream) -> None:
        self._decoder = track.codec_context
        stated = track.sample_aspect_ratio
        self._container_aspect = stated if stated != self._decoder.sample_aspect_ratio else None
        self._stored_size: Size | None = None
        self._geometry: Geometry | None = None

    @property
    def states_pixel_aspect(self) -> bool:
        """Whether the container or the codec does. Ask once a frame has been decoded."""
        return bool(self._container_aspect or self._decoder.sample_aspect_ratio)

    def picture(self, frame: av.VideoFrame) -> Picture:
        # PyAV's frames do not tell their pixel aspect. It changes only at a keyframe, when the decoder has it.
        if self._geometry is None or frame.key_frame or (frame.width, frame.height) != self._stored_size:
            self._stored_size = frame.width, frame.height
            orientation = self._geometry.orientation if self._geometry else _orientation_of(frame)
            aspect = float(self._container_aspect or self._decoder.sample_aspect_ratio or 1)
            width = max(1, round(frame.width * aspect)) if 0.1 <= aspect <= 10 else frame.width
            self._geometry = Geometry(orientation.turned((width, frame.height)), orientation)
        return DecodedPicture(frame, self._geometry)


def _orientation_of(frame: av.VideoFrame) -> Orientation:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    return Orientation.from_display_matrix(np.frombuffer(bytes(matrix), np.int32).tolist())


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
        if frame.colorspace not in _MATRICES_OF_SWSCALE and not (frame.format.is_rgb and frame.colorspace == _RGB):
            # As players do. JPEG's matrix is always BT.601, and its decoder says so.
            is_hd = max(frame.width, frame.height) >= 1280 or min(frame.width, frame.height) >= 720
            frame.colorspace = _BT709 if is_hd else _UNSPECIFIED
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
        with self._lock:
            if self._frame.interlaced_frame and self._frame.format.name in _SMALL_FORMATS:
                self._frame = _progressive(self._frame)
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

    def grey(self, size: Size) -> Pixels:
        frame, orientation = self._frame, self._geometry.orientation
        if frame.format.name not in _SMALL_FORMATS:
            return ArrayPicture(self.pixels()).grey(size)
        luma = averaged(planes_of(frame)[0], orientation.turned(size))
        return orientation.apply((luma >> (frame.format.components[0].bits - 8)).astype(np.uint8))

    def _finished(self, pixels: Pixels) -> Pixels:
        if self._transfer in (hdr.PQ, hdr.HLG):
            pixels = hdr.tone_mapped(pixels, self._transfer)
        return self._geometry.orientation.apply(pixels)


def _bgr(frame: av.VideoFrame) -> Pixels:
    if frame.format.has_palette or any(component.is_alpha for component in frame.format.components):
        from yoloscope.imaging.image_file import over_white

        return over_white(_reformatters.convert(frame, "bgra"))
    pixels = _reformatters.convert(frame, "bgr24")
    if frame.interlaced_frame:
        pixels = pixels.copy()
        deinterlace(pixels)
    return pixels


def _progressive(frame: av.VideoFrame) -> av.VideoFrame:
    """A copy, since the decoder predicts later frames from this one."""
    copy = av.VideoFrame(frame.width, frame.height, frame.format.name)
    copy.colorspace, copy.color_range = frame.colorspace, frame.color_range
    for plane, copied_plane in zip(planes_of(frame), planes_of(copy), strict=True):
        copied_plane[:] = plane
        deinterlace(copied_plane)
    return copy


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
    for plane, small_plane in zip(planes_of(frame), planes_of(small), strict=True):
        _scale_plane(plane, small_plane[:height, :width])
    return np.ascontiguousarray(_reformatters.convert(small, "bgr24")[:height, :width])


def planes_of(frame: av.VideoFrame) -> list[NDArray[Any]]:
    """View a planar frame's own memory as arrays."""
    depth = np.uint16 if frame.format.name.endswith("le") else np.uint8
    return [
        np.frombuffer(memoryview(plane), depth).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes
    ]


def _scale_plane(plane: NDArray[Any], small: NDArray[Any]) -> None:
    height, width = small.shape
    factor = plane.shape[1] // width
    if factor % 2 and plane.shape == (height * factor, width * factor):
        # At an odd whole factor, such as 1080p to 640x360, every bilinear sample falls exactly on a pixel.
        small[:] = plane[factor // 2 :: factor, factor // 2 :: factor]
    else:
        cv2.resize(plane, (width, height), small, interpolation=cv2.INTER_LINEAR)
