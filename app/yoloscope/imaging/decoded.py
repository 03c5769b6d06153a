"""A decoded video frame as a `Picture`, converted only at the sizes that someone asks for."""

import functools
import threading
from dataclasses import dataclass
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from yoloscope.imaging.geometry import Orientation
from yoloscope.pictures import ArrayPicture, Floats, Picture, Pixels, Size, averaged

_SMALL_FORMATS = {
    f"yuv{full_range}{chroma}p{depth}": f"yuv{full_range}420p{depth}"
    for chroma in ("420", "422", "444")
    for full_range, depth in (("", ""), ("j", ""), ("", "10le"), ("", "12le"))
}
_MATRICES_OF_SWSCALE = (1, 4, 5, 6, 7, 9)
_RGB, _BT709, _UNSPECIFIED = 0, 1, 2
_PQ, _HLG = 16, 18
"""FFmpeg's numbers for the two HDR transfer functions."""
_WHITE_NITS = 203
_KNEE = 0.7
# ITU-R BT.2087's matrix between the linear primaries, in BGR order.
_BT2020_TO_BT709 = np.array([[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]])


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
        if self._transfer in (_PQ, _HLG):
            pixels = _tone_mapped(pixels, self._transfer)
        return self._geometry.orientation.apply(pixels)


def _bgr(frame: av.VideoFrame) -> Pixels:
    if frame.format.has_palette or any(component.is_alpha for component in frame.format.components):
        from yoloscope.imaging.image_file import over_white

        return over_white(_reformatters.convert(frame, "bgra"))
    pixels = _reformatters.convert(frame, "bgr24")
    if frame.interlaced_frame:
        pixels = pixels.copy()
        _deinterlace(pixels)
    return pixels


def _progressive(frame: av.VideoFrame) -> av.VideoFrame:
    """A copy, since the decoder predicts later frames from this one."""
    copy = av.VideoFrame(frame.width, frame.height, frame.format.name)
    copy.colorspace, copy.color_range = frame.colorspace, frame.color_range
    for plane, copied_plane in zip(planes_of(frame), planes_of(copy), strict=True):
        copied_plane[:] = plane
        _deinterlace(copied_plane)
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


def _deinterlace(rows: NDArray[Any]) -> None:
    """Take the combs out of a frame in place, by limiting each odd row to the range of the rows above and below it.

    What stood still keeps nearly all its detail, and what moved is left where the top field saw it. No other frame
    is needed, so a frame is the same after a seek, and one that is skipped costs nothing.
    """
    above, below, odd = rows[:-2:2], rows[2::2], rows[1:-1:2]
    np.minimum(np.maximum(odd, np.minimum(above, below)), np.maximum(above, below), out=odd)
    if len(rows) % 2 == 0:
        rows[-1] = rows[-2]


def _tone_mapped(pixels: Pixels, transfer: int) -> Pixels:
    """Map HDR, which phones record by default, to sRGB. swscale can, but takes four seconds to set up for each size."""
    light = cv2.transform(cv2.LUT(pixels, _light_table(transfer)), _BT2020_TO_BT709)
    # Square roots keep the shadows apart on the way back to 8 bits.
    roots = cv2.convertScaleAbs(cv2.sqrt(np.maximum(light, 0, out=light)), alpha=255)
    return np.asarray(cv2.LUT(roots, _srgb_table()), np.uint8)


def _nits(signal: NDArray[np.float64], transfer: int) -> NDArray[np.float64]:
    """ITU-R BT.2100's two curves. HLG's is for a display of 1000 nits."""
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        return 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * scene**1.2


@functools.cache
def _light_table(transfer: int) -> Floats:
    """Light as a share of white. Highlights roll off instead of clipping."""
    light = _nits(np.linspace(0, 1, 256), transfer) / _WHITE_NITS
    rolled_off = _KNEE + (1 - _KNEE) * np.tanh((light - _KNEE) / (1 - _KNEE))
    return np.where(light < _KNEE, light, rolled_off).astype(np.float32)


@functools.cache
def _srgb_table() -> Pixels:
    light = np.linspace(0, 1, 256) ** 2
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return (255 * signal).round().astype(np.uint8)
