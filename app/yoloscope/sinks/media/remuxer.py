"""Puts a camera's H.264 packets into an MP4 as they are."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av

from yoloscope.results import Size
from yoloscope.sinks.media.encoder import MP4_OPTIONS, MUXER_OPTIONS, TICKS_PER_SECOND, DiskFile
from yoloscope.sources.network.tap import H264Packet

_JUMP_SECONDS = 5.0
_START_CODE = b"\0\0\1"
_ID_PLACES = {7: 4, 8: 1}
"""For the NAL types of a sequence and a picture parameter set, the byte at which its id begins."""
_TICK = Fraction(1, TICKS_PER_SECOND)


class Remuxer:
    """The file plays at every moment of being written. The first packet must be a keyframe. Raises `OSError`."""

    def __init__(self, path: Path, size: Size) -> None:
        self._disk = DiskFile(path, overwrite=False)
        # The header has to wait for the first packet, which has the parameter sets.
        options = MUXER_OPTIONS | MP4_OPTIONS | {"movflags": MP4_OPTIONS["movflags"] + "+delay_moov"}
        self._output = av.open(self._disk, "w", "mp4", container_options=options)
        self._video = self._output.add_mux_stream("h264", width=size[0], height=size[1], time_base=_TICK)
        self._last: H264Packet | None = None
        self._tick = 0

    def add(self, packet: H264Packet) -> None:
        last, self._last = self._last, packet
        step = max(1, round(_step_seconds(last, packet) * TICKS_PER_SECOND)) if last else 0
        self._tick += step
        muxed = av.Packet(_without_outdated_sets(packet.data) if packet.is_keyframe else packet.data)
        muxed.stream, muxed.time_base, muxed.is_keyframe = self._video, _TICK, packet.is_keyframe
        muxed.dts, muxed.pts = self._tick, self._tick + round(_delay_seconds(packet) * TICKS_PER_SECOND)
        muxed.duration = step or TICKS_PER_SECOND // 25
        self._output.mux(muxed)
        if self._disk.error:
            raise self._disk.error

    def close(self) -> None:
        with self._disk.file:
            with suppress(av.FFmpegError):
                self._output.close()
            if self._disk.error:
                raise self._disk.error
            self._disk.sync()


def _without_outdated_sets(keyframe: bytes) -> bytes:
    """Keep only the last parameter set of each id.

    A camera may announce other sets than its keyframes hold. The file's header would declare both, and some players
    take the first.
    """
    units = [unit.rstrip(b"\0") for unit in keyframe.split(_START_CODE)[1:]]
    last_places = {_parameter_set_id(unit): place for place, unit in enumerate(units)}
    kept = [
        unit
        for place, unit in enumerate(units)
        if _parameter_set_id(unit) is None or last_places[_parameter_set_id(unit)] == place
    ]
    return b"".join(b"\0" + _START_CODE + unit for unit in kept if unit)


def _parameter_set_id(unit: bytes) -> tuple[int, int] | None:
    """A parameter set's NAL type and id. None for any other unit."""
    nal_type = int.from_bytes(unit[:1]) & 0x1F
    if nal_type not in _ID_PLACES:
        return None
    bits = int.from_bytes(unit[_ID_PLACES[nal_type] :][:4].ljust(4, b"\0"))
    leading_zeros = min(32 - bits.bit_length(), 15)  # An Exp-Golomb code has as many bits after its first 1.
    return nal_type, (bits >> (31 - 2 * leading_zeros)) - 1


def _step_seconds(last: H264Packet, packet: H264Packet) -> float:
    """By the camera's clock, unless that is missing or has jumped."""
    if last.dts_seconds is not None and packet.dts_seconds is not None:
        step = packet.dts_seconds - last.dts_seconds
        if 0 < step < _JUMP_SECONDS:
            return step
    return packet.at - last.at


def _delay_seconds(packet: H264Packet) -> float:
    """How long after its decoding a frame is shown, where there are B-frames."""
    if packet.dts_seconds is None or packet.pts_seconds is None:
        return 0.0
    return min(max(0.0, packet.pts_seconds - packet.dts_seconds), _JUMP_SECONDS)
