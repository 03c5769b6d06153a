"""A network camera as a source: RTSP, HTTP MJPEG, and the other live formats that FFmpeg reads."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple, TypeVar

import av
from av.container import InputContainer

from yoloscope.errors import InputError, Notice, Notify
from yoloscope.imaging.decoded import TrackPictures
from yoloscope.imaging.jpeg import JpegDecoder, split_jpegs, whole_jpeg_size
from yoloscope.pictures import Picture
from yoloscope.sources.containers import describe, packets_of, video_of
from yoloscope.sources.decoding import TrackDecoder
from yoloscope.sources.live import LiveSource
from yoloscope.sources.network.backlog import Backlog, QueuedPacket
from yoloscope.sources.network.connection import reason_of
from yoloscope.sources.network.download import Download
from yoloscope.sources.network.tap import PacketTap
from yoloscope.sources.network.timing import CaptureClock, Pacer
from yoloscope.system.threads import BackgroundCall

_PICTURE_SECONDS = 15
"""How long a keyframe may take to give a picture. The keyframe itself is waited for as long as packets arrive."""
_KEYFRAME_NOTICE_SECONDS = 5
# The next segment is fetched while the end of this one plays.
_PLAYLIST_LEAD_SECONDS = 2

Item = TypeVar("Item")


class Connection(NamedTuple):
    """A demuxer, the download that it may read from, or a download of JPEGs alone."""

    container: InputContainer | None = None
    download: Download | None = None

    def close(self) -> None:
        for part in self:
            if part is not None:
                part.close()


class StreamSource(LiveSource):
    """The capture thread only receives. Video is decoded on one more, and becomes BGR only where it is read."""

    kind = "stream"

    def __init__(self, name: str, first: Connection, connect: Callable[[], Connection], notify: Notify) -> None:
        super().__init__(name, f"Stream {name}", notify)
        self.tap = PacketTap(["h264"])  # Not every browser plays H.265.
        self._connect = connect
        self._connected: Connection | None = first
        self._backlog: Backlog[av.Packet[av.VideoStream]] = Backlog()
        self._has_warned_of_loss = False
        self._start(_PICTURE_SECONDS, self._silent())

    def _silent(self) -> InputError:
        return InputError(f"{self._title} sends no pictures that can be decoded.", "Set the camera to H.264 or MJPEG.")

    def _capture(self) -> None:
        connection, self._connected = self._connected or self._connect(), None
        container, download = connection
        reason = None
        self.tap.reset()
        try:
            with closing(connection):
                if container is not None:
                    self._receive(container)
                elif download is not None:
                    chunks = iter(partial(download.read, 1 << 20), b"")
                    self._receive_jpegs(split_jpegs(self._while_useful(chunks)))
        except av.FFmpegError as error:
            reason = reason_of(error)
        if not self._closing.is_set():
            reason = (download and download.fault) or reason or "the sender closed it"
            raise InputError(f"{self._title} broke off: {reason}.", "Check the network and the camera.")

    def _while_useful(
        self, items: Iterable[Item], is_keyframe: Callable[[Item], bool] = lambda jpeg: True
    ) -> Iterator[Item]:
        """Pass on what arrives, until the source is closed or its keyframes prove to give no pictures."""
        fruitless_since = None
        for item in items:
            if self._closing.is_set():
                return
            self._heard()
            if fruitless_since is not None and (self._alive_at or 0) >= fruitless_since:
                fruitless_since = None
            if fruitless_since is None and is_keyframe(item):
                fruitless_since = time.monotonic()
            if fruitless_since is not None and time.monotonic() - fruitless_since > _PICTURE_SECONDS:
                raise self._silent()
            yield item

    def _receive(self, container: InputContainer) -> None:
        track = video_of(container, self.name, low_delay=True)
        with closing(packets_of(container, track)) as packets:
            if track.codec_context.name == "mjpeg":
                self._receive_jpegs(map(bytes, self._while_useful(packets)))
            else:
                useful = self._while_useful(packets, lambda packet: packet.is_keyframe)
                self._receive_video(useful, track, is_playlist=container.format.name == "hls")

    def _receive_jpegs(self, jpegs: Iterable[bytes]) -> None:
        """Each JPEG stands alone, so only those that are read get decoded. HTTP gives them no times and no rate."""
        decoder = JpegDecoder()
        for data in jpegs:
            size = whole_jpeg_size(data)
            if size:
                self.size = self.size or size
                self.description = describe("MJPEG", size, None)
                self._offer(partial(decoder.decode, data, size), time.monotonic())
            else:
                self._pass_over("damaged")

    def _receive_video(
        self, packets: Iterable[av.Packet[av.VideoStream]], track: av.VideoStream, *, is_playlist: bool
    ) -> None:
        backlog = self._backlog = Backlog()
        pacer = Pacer(ahead=is_playlist)
        rate = float(track.average_rate or track.guessed_rate or 0)
        self.fps = rate if 0 < rate <= 240 else None
        pictures = TrackPictures(track)

        def decode() -> None:
            try:
                self._decode(backlog, track, pictures)
            finally:
                backlog.close()

        decoding = BackgroundCall("decode", decode)
        try:
            for packet in packets:
                due_at = pacer.due_at(seconds_of(packet), time.monotonic())
                self._grace_seconds = pacer.unpaced_seconds
                self.tap.add(packet, due_at, is_early=self._first_read is None)
                if not backlog.put(QueuedPacket(packet, due_at, packet.size, packet.is_keyframe)):
                    break
                if is_playlist:
                    self._closing.wait(due_at - time.monotonic() - _PLAYLIST_LEAD_SECONDS)
        finally:
            if not self._closing.is_set():
                backlog.drain()
            backlog.close()
            decoding.join()
        decoding.result()

    def _decode(
        self, backlog: Backlog[av.Packet[av.VideoStream]], track: av.VideoStream, pictures: TrackPictures
    ) -> None:
        clock, decoder = CaptureClock(), TrackDecoder(track)
        codec = track.codec_context.codec.canonical_name
        picture = None
        notice_at = time.monotonic() + _KEYFRAME_NOTICE_SECONDS
        for waiting, skipped in iter(backlog.take, None):
            if picture is None and not waiting.is_keyframe and time.monotonic() > notice_at:
                self._notify(Notice(f"{self._title} is connected, and has yet to send a keyframe. Waiting for one."))
                notice_at = math.inf
            if skipped:
                self._pass_over("busy", skipped)
                track.codec_context.flush_buffers()
            clock.note(seconds_of(waiting.packet), waiting.due_at)
            try:
                frames = decoder.decode(waiting.packet)
            except av.FFmpegError:
                frames = []
                if picture:  # Before the first keyframe, errors are to be expected.
                    self._pass_over("damaged")
            for frame in frames:
                if frame.is_corrupt and not decoder.conceals:
                    self._pass_over("damaged")
                    continue
                if frame.is_corrupt:
                    self._warn_of_loss()
                if picture is None:
                    self.tap.check(frame)
                    self.states_pixel_aspect = pictures.states_pixel_aspect
                picture = pictures.picture(frame)
                self.size = self.size or picture.size
                self.description = describe(codec, picture.size, self.fps)
                self._offer(partial(_itself, picture), clock.time_of(frame.time, time.monotonic()))

    def _warn_of_loss(self) -> None:
        if not self._has_warned_of_loss:
            self._has_warned_of_loss = True
            text = f"{self._title} loses frames, which smears what moves until the next keyframe. Check the network."
            self._notify(Notice(text, "warning"))

    def close(self) -> None:
        self._backlog.close()
        super().close()


def seconds_of(packet: av.Packet[av.VideoStream]) -> float | None:
    stamp = packet.pts if packet.dts is None else packet.dts
    return None if stamp is None else float(stamp * packet.time_base)


def _itself(picture: Picture) -> Picture:
    return picture
