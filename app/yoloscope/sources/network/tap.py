"""Hands a stream's packets to a recorder, which then need not encode."""

from __future__ import annotations

import io
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import av

COPIED_CODECS = ("h264", "hevc")
_START_CODE = b"\0\0\0\1"
_MOST_HELD_PACKETS = 600


@dataclass(eq=False)
class StreamTrack:
    """The video of one connection. Packets of two tracks cannot follow each other in a file."""

    codec: str | None = None
    """Known from its first packet on, if it is one that the tap hands on."""
    is_plain: bool = True
    """False once it proves to be something that a browser would not play as it is."""


class CodedPacket(NamedTuple):
    data: bytes
    """In Annex B form. A keyframe has its parameter sets in front."""
    is_keyframe: bool
    at: float
    """When it was due, on `time.monotonic()`'s clock."""
    dts_seconds: float | None
    pts_seconds: float | None
    track: StreamTrack


class PacketTap:
    """Costs nothing without a listener."""

    def __init__(self, codecs: Collection[str]) -> None:
        self._codecs = codecs
        self.track = StreamTrack()
        self._lock = threading.Lock()
        self._listener: Callable[[CodedPacket], None] | None = None
        self._held: list[CodedPacket] = []

    def listen(self, listener: Callable[[CodedPacket], None]) -> None:
        """It must return at once. Before the source's first read, it also gets those since the last keyframe."""
        with self._lock:
            for packet in self._held:
                listener(packet)
            self._listener, self._held = listener, []

    def stop_listening(self) -> None:
        with self._lock:
            self._listener = None

    def reset(self) -> None:
        self.track = StreamTrack()

    def check(self, frame: av.VideoFrame) -> None:
        """Judge the track by its first decoded frame, which must be upright, and of 8 bits with 4:2:0 colour."""
        is_upright = frame.side_data.get("DISPLAYMATRIX") is None
        self.track.is_plain = is_upright and frame.format.name in ("yuv420p", "yuvj420p")

    def add(self, packet: av.Packet[av.VideoStream], at: float, *, is_early: bool) -> None:
        """`is_early` says that no frame has been read yet, so that a listener may still come."""
        with self._lock:
            if not is_early or packet.is_keyframe or len(self._held) >= _MOST_HELD_PACKETS:
                self._held.clear()
            decoder = packet.stream.codec_context
            if not ((self._listener or is_early) and self.track.is_plain and decoder.name in self._codecs):
                return
            self.track.codec = decoder.name
            data = annex_b(bytes(packet), decoder.extradata or b"", decoder.name, is_keyframe=packet.is_keyframe)
            dts, pts = (None if tick is None else float(tick * packet.time_base) for tick in (packet.dts, packet.pts))
            (self._listener or self._held.append)(CodedPacket(data, packet.is_keyframe, at, dts, pts, self.track))


def annex_b(data: bytes, extradata: bytes, codec: str, *, is_keyframe: bool) -> bytes:
    """Give a packet start codes, and a keyframe its parameter sets.

    RTSP and MPEG-TS have start codes already. MP4 and FLV have lengths, and their parameter sets in an avcC or hvcC.
    """
    if len(extradata) < 7 or extradata[0] != 1:
        return extradata + data if is_keyframe else data
    parameter_sets, width = _read_avcc(extradata) if codec == "h264" else _read_hvcc(extradata)
    units = parameter_sets if is_keyframe else []
    stream = io.BytesIO(data)
    while stream.tell() < len(data):
        units.append(_read_unit(stream, width))
    return b"".join(_START_CODE + unit for unit in units if unit)


def _read_avcc(record: bytes) -> tuple[list[bytes], int]:
    """Give its parameter sets, and the number of bytes in which packets state a unit's length."""
    stream, units = io.BytesIO(record[5:]), []
    for count_mask in (0x1F, 0xFF):
        count = int.from_bytes(stream.read(1)) & count_mask
        units += [_read_unit(stream, 2) for _ in range(count)]
    return units, (record[4] & 3) + 1


def _read_hvcc(record: bytes) -> tuple[list[bytes], int]:
    stream, units = io.BytesIO(record[21:]), []
    width = (int.from_bytes(stream.read(1)) & 3) + 1
    for _ in range(int.from_bytes(stream.read(1))):
        count = int.from_bytes(stream.read(3)[1:])
        units += [_read_unit(stream, 2) for _ in range(count)]
    return units, width


def _read_unit(stream: io.BytesIO, length_bytes: int) -> bytes:
    return stream.read(int.from_bytes(stream.read(length_bytes)))
