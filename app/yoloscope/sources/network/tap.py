"""Hands a stream's H.264 packets to a recorder, which then need not encode."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import av

from yoloscope.results import Size

_START_CODE = b"\0\0\0\1"
_MOST_HELD_PACKETS = 600


@dataclass(eq=False)
class Track:
    """The video of one connection. Packets of two tracks cannot follow each other in a file."""

    size: Size | None = None
    """Set only for what a browser plays as it is: upright H.264 of 8 bits, with 4:2:0 colour."""
    is_known: bool = False


class H264Packet(NamedTuple):
    data: bytes
    """In Annex B form. A keyframe has its parameter sets in front."""
    is_keyframe: bool
    at: float
    """When it was due, on `time.monotonic()`'s clock."""
    dts_seconds: float | None
    pts_seconds: float | None
    track: Track


class PacketTap:
    """Costs nothing without a listener."""

    def __init__(self) -> None:
        self.track = Track()
        self._lock = threading.Lock()
        self._listener: Callable[[H264Packet], None] | None = None
        self._held: list[H264Packet] = []

    def listen(self, listener: Callable[[H264Packet], None]) -> None:
        """It must return at once. Before the source's first read, it also gets those since the last keyframe."""
        with self._lock:
            for packet in self._held:
                listener(packet)
            self._listener, self._held = listener, []

    def reset(self) -> None:
        self.track = Track()

    def describe(self, codec: str, frame: av.VideoFrame) -> None:
        """Call it with the track's first decoded frame."""
        is_plain = frame.format.name in ("yuv420p", "yuvj420p") and frame.side_data.get("DISPLAYMATRIX") is None
        self.track.size = (frame.width, frame.height) if codec == "h264" and is_plain else None
        self.track.is_known = True

    def add(self, packet: av.Packet[av.VideoStream], at: float, *, is_early: bool) -> None:
        """`is_early` says that no frame has been read yet, so that a listener may still come."""
        with self._lock:
            if not is_early or packet.is_keyframe or len(self._held) >= _MOST_HELD_PACKETS:
                self._held.clear()
            is_wanted = (self._listener or is_early) and (self.track.size or not self.track.is_known)
            decoder = packet.stream.codec_context
            if not is_wanted or decoder.name != "h264":
                return
            data = annex_b(bytes(packet), decoder.extradata or b"", is_keyframe=packet.is_keyframe)
            dts, pts = (None if tick is None else float(tick * packet.time_base) for tick in (packet.dts, packet.pts))
            (self._listener or self._held.append)(H264Packet(data, packet.is_keyframe, at, dts, pts, self.track))


def annex_b(data: bytes, extradata: bytes, *, is_keyframe: bool) -> bytes:
    """RTSP and MPEG-TS have start codes already. MP4 and FLV have lengths, and their parameter sets in an avcC."""
    if len(extradata) < 7 or extradata[0] != 1:
        return extradata + data if is_keyframe else data
    units, place = [], 5
    for count_mask in (0x1F, 0xFF) if is_keyframe else ():
        count, place = int.from_bytes(extradata[place : place + 1]) & count_mask, place + 1
        for _ in range(count):
            end = place + 2 + int.from_bytes(extradata[place : place + 2])
            units.append(extradata[place + 2 : end])
            place = end
    width, place = (extradata[4] & 3) + 1, 0
    while place < len(data):
        end = place + width + int.from_bytes(data[place : place + width])
        units.append(data[place + width : end])
        place = end
    return b"".join(_START_CODE + unit for unit in units if unit)
