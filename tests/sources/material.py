"""Small videos and results for the media tests, and an independent way to read videos back."""

import errno
import io
import json
import time
from contextlib import suppress
from fractions import Fraction

import av
import cv2
import numpy as np

from benchmarks.serve_rig import MediaMtx
from tests.support import SHARED, program
from yoloscope.errors import InputError
from yoloscope.masks import Mask
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Detections, Frame, Result

LOGIN = "viewer:hunter2"
_MANIFEST = SHARED / "awkward/made/manifest.json"
MANIFEST = json.loads(_MANIFEST.read_text(encoding="utf-8")) if _MANIFEST.exists() else {}


def difference(first, second):
    assert first.shape == second.shape
    return float(cv2.absdiff(first, second).mean())


def number_in(pixels):
    """The frame number that a test video shows in its top twelfth."""
    height, width = pixels.shape[:2]
    return sum(int(pixels[height // 24, int((bit + 0.5) * width / 10)].mean() > 128) << bit for bit in range(10))


def numbered(number, size=(160, 120)):
    width, height = size
    pixels = np.tile(np.uint8([40, 90, 200] * width), (height, 1)).reshape(height, width, 3)
    for bit in range(10):
        pixels[: height // 6, bit * width // 10 : (bit + 1) * width // 10] = 255 * (number >> bit & 1)
    return pixels


def make_video(path, count=40, *, codec="libx264", container=None, options=None, size=(160, 120), **settings):
    """25 frames a second, each showing its number."""
    with av.open(f"file:{path}", "w", container) as output:
        track = output.add_stream(codec, 25, {"g": "10", **(options or {})}, width=size[0], height=size[1])
        matrix = settings.pop("matrix", None)
        if matrix:
            track.set_display_matrix(matrix)
        for name, value in settings.items():
            setattr(track.codec_context, name, value)
        for number in range(count):
            frame = av.VideoFrame.from_ndarray(numbered(number, size), "bgr24")
            frame.pts, frame.time_base = number, Fraction(1, 25)
            output.mux(track.encode(frame))
        output.mux(track.encode(None))
    return path


def rtsp_server(folder, clip=None, **options):
    """It needs `LOGIN`, and plays numbered frames unless it is given a clip."""
    program("mediamtx")
    clip = clip or make_video(folder / "clip.mp4", 100, options={"bf": "0", "preset": "ultrafast"})
    return MediaMtx(folder, [clip], login=LOGIN, **options)


def next_outage(source):
    """Read a live source until it fails, and give the error."""
    deadline = time.monotonic() + 30
    try:
        while time.monotonic() < deadline:
            source.wait(0.1)
            source.poll()
    except InputError as outage:
        return outage
    raise AssertionError("there was no outage")


def reconnect(source):
    """Try until a live source is back."""
    for _ in range(100):
        with suppress(InputError):
            return source.reconnect()
        time.sleep(0.1)
    return source.reconnect()


def played(path):
    """Each frame's time and pixels. It raises if any of them is damaged."""
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.options = {"err_detect": "explode"}
        return [(frame.time, frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)]


class FileOnASmallDisk(io.FileIO):
    """A limit on the process would also hit the test runner's own files, and whatever other threads write."""

    def __init__(self, *arguments, room, **options):
        super().__init__(*arguments, **options)
        self.room = room

    def write(self, data):
        if self.tell() >= self.room:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(data[: self.room - self.tell()])


def mask_of(inside, left=0, top=0):
    height, width = inside.shape
    return Mask(
        np.where(inside, 1, -1).astype(np.float32), (left, top), (1, 1), (left, top, left + width, top + height)
    )


def result(source="clip.mp4", index=0, *, boxes=((10, 20, 60, 80),), names=("person", "car"), age_ms=None, **fields):
    """A 200x100 frame with an object per box: class 0 at 0.9, class 1 at 0.8, and so on."""
    rows = np.arange(len(boxes))
    xyxy = np.array(boxes, np.float32).reshape(-1, 4)
    found = Detections(xyxy, (0.9 - rows / 10).astype(np.float32), fields.pop("class_ids", rows), names, **fields)
    return Result(Frame(ArrayPicture(np.zeros((100, 200, 3), np.uint8)), str(source), index, index / 25), found, age_ms)
