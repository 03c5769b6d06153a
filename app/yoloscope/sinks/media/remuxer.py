"""Puts a camera's H.264 or H.265 packets into an MP4 as they are."""

import io
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av

from yoloscope.sinks.media.encoder import MP4_OPTIONS, MUXER_OPTIONS, TICKS_PER_SECOND, DiskFile
from yoloscope.sources.network.tap import CodedPacket

_JUMP_SECONDS = 5.0
_START_CODE = b"\0\0\1"
_ID_PLACES = {7: 4, 8: 1}
"""For the NAL types of a sequence and a picture parameter set, the byte at which its id begins."""
_HEVC_VPS, _HEVC_SPS, _HEVC_PPS = 32, 33, 34
_TICK = Fraction(1, TICKS_PER_SECOND)


class Remuxer:
    """The file plays at every moment of being written. The first packet must be a keyframe. Raises `OSError`."""

    def __init__(self, path: Path) -> None:
        self._disk = DiskFile(path, overwrite=False)
        # The header has to wait for the first packet, which has the parameter sets.
        options = MUXER_OPTIONS | MP4_OPTIONS | {"movflags": MP4_OPTIONS["movflags"] + "+delay_moov"}
        self._output = av.open(self._disk, "w", "mp4", container_options=options)
        self._last: CodedPacket | None = None
        self._tick = 0

    def add(self, packet: CodedPacket) -> None:
        last, self._last = self._last, packet
        step = max(1, round(_step_seconds(last, packet) * TICKS_PER_SECOND)) if last else 0
        self._tick += step
        data = _without_outdated_sets(packet) if packet.is_keyframe else packet.data
        if last is None:
            self._declare_video(data, packet.track.codec)
        muxed = av.Packet(data)
        muxed.stream, muxed.time_base, muxed.is_keyframe = self._output.streams[0], _TICK, packet.is_keyframe
        muxed.dts, muxed.pts = self._tick, self._tick + round(_delay_seconds(packet) * TICKS_PER_SECOND)
        muxed.duration = step or TICKS_PER_SECOND // 25
        self._output.mux(muxed)
        if self._disk.error:
            raise self._disk.error

    def _declare_video(self, keyframe: bytes, codec: str | None) -> None:
        """Add the file's track, with the size and the parameter sets that FFmpeg finds in its first keyframe."""
        with av.open(io.BytesIO(keyframe), "r", codec) as sample:
            video = self._output.add_stream_from_template(sample.streams.video[0], opaque=True)
        video.time_base = _TICK
        if codec == "hevc":
            video.codec_context.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's default, hev1.

    def close(self) -> None:
        with self._disk.file:
            with suppress(av.FFmpegError):
                self._output.close()
            if self._disk.error:
                raise self._disk.error
            self._disk.sync()


def _without_outdated_sets(keyframe: CodedPacket) -> bytes:
    """Keep only the last parameter set of each id.

    A camera may announce other sets than its keyframes hold. The file's header would declare both, and some players
    take the first.
    """
    units = [unit.rstrip(b"\0") for unit in keyframe.data.split(_START_CODE)[1:]]
    ids = list(map(_parameter_set_id if keyframe.track.codec == "h264" else _hevc_parameter_set_id, units))
    last_places = {set_id: place for place, set_id in enumerate(ids)}
    kept = [unit for place, unit in enumerate(units) if ids[place] is None or last_places[ids[place]] == place]
    return b"".join(b"\0" + _START_CODE + unit for unit in kept if unit)


def _parameter_set_id(unit: bytes) -> tuple[int, int] | None:
    """A parameter set's NAL type and id. None for any other unit."""
    nal_type = int.from_bytes(unit[:1]) & 0x1F
    if nal_type not in _ID_PLACES:
        return None
    return nal_type, _exp_golomb(unit[_ID_PLACES[nal_type] :])


def _hevc_parameter_set_id(unit: bytes) -> tuple[int, int] | None:
    """The same for H.265. Cameras have one video and one sequence parameter set, so their ids are not read."""
    nal_type = int.from_bytes(unit[:1]) >> 1 & 0x3F
    if nal_type not in (_HEVC_VPS, _HEVC_SPS, _HEVC_PPS):
        return None
    return nal_type, _exp_golomb(unit[2:]) if nal_type == _HEVC_PPS else 0


def _exp_golomb(data: bytes) -> int:
    """Read the number at the start. Its code has as many bits after its first 1 as before it."""
    bits = int.from_bytes(data[:4].ljust(4, b"\0"))
    leading_zeros = min(32 - bits.bit_length(), 15)
    return (bits >> (31 - 2 * leading_zeros)) - 1


def _step_seconds(last: CodedPacket, packet: CodedPacket) -> float:
    """By the camera's clock, unless that is missing or has jumped."""
    if last.dts_seconds is not None and packet.dts_seconds is not None:
        step = packet.dts_seconds - last.dts_seconds
        if 0 < step < _JUMP_SECONDS:
            return step
    return packet.at - last.at


def _delay_seconds(packet: CodedPacket) -> float:
    """How long after its decoding a frame is shown, where there are B-frames."""
    if packet.dts_seconds is None or packet.pts_seconds is None:
        return 0.0
    return min(max(0.0, packet.pts_seconds - packet.dts_seconds), _JUMP_SECONDS)
