"""A camera that gives one picture for each request."""

import time
from contextlib import closing
from functools import partial

from yoloscope.errors import InputError, LoginRefused, Notice, Notify
from yoloscope.imaging.image_file import decode_picture
from yoloscope.imaging.jpeg import JpegDecoder, whole_jpeg_size
from yoloscope.pictures import ArrayPicture, Picture
from yoloscope.sources.containers import describe
from yoloscope.sources.files import kind_of
from yoloscope.sources.live import LiveSource
from yoloscope.sources.network.download import Download


class SnapshotSource(LiveSource):
    """Requests keep to a fixed beat, and never overlap. A picture's time is that of its request."""

    kind = "stream"

    def __init__(self, url: str, name: str, fps: float, first: bytes, notify: Notify) -> None:
        super().__init__(name, f"Camera {name}", notify)
        self._url = url
        self.fps = fps
        self._period_seconds = self._interval_seconds = 1 / fps
        self._decoder = JpegDecoder()
        self._due_at = time.monotonic()
        picture = ArrayPicture(decode_picture(first, name, notify))
        self.size = picture.size
        self.description = describe("snapshots", picture.size, fps)
        self._offer(lambda: picture, self._due_at)
        self._due_at += self._period_seconds
        self._start(0, InputError(f"{self._title} sends no pictures."))

    def _capture(self) -> None:
        while not self._closing.wait(min(self._due_at - time.monotonic(), 3600)):
            now = time.monotonic()
            if now < self._due_at:
                continue
            asked_at = self._due_at if now - self._due_at < self._period_seconds / 2 else now
            try:
                data = self._fetch()
            except LoginRefused:
                raise
            except InputError:
                # One refusal from a busy camera is no outage.
                if time.monotonic() - (self._alive_at or 0) > self._patience_seconds:
                    raise
                self._pass_over("damaged")
            else:
                self._offer(partial(self._decode, data), asked_at)
            self._due_at = asked_at + self._period_seconds

    def _fetch(self) -> bytes:
        with closing(Download(self._url, self.name)) as download:
            if kind_of(download.head()) in (None, "video"):
                raise InputError(f"{self._title} answers, but not with a picture.", "Check the camera.")
            return download.whole()

    def _decode(self, data: bytes) -> Picture | None:
        size = whole_jpeg_size(data)
        if size and b"Exif" not in data[:256]:
            return self._decoder.decode(data, size)
        damage: list[Notice] = []
        try:
            pixels = decode_picture(data, self.name, damage.append)
        except InputError:
            return None
        return None if damage else ArrayPicture(pixels)
