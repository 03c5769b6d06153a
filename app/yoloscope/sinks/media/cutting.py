"""Cuts a time range out of a recording as an MP4 with sound, by copying its packets where that is possible."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer

from yoloscope.errors import Cancelled, InputError, ignore
from yoloscope.sinks.media.audio import AudioTrack
from yoloscope.sinks.media.encoder import TICKS_PER_SECOND, DiskFile
from yoloscope.sinks.media.recorder import Recorder
from yoloscope.sinks.paths import write_failure
from yoloscope.sources.containers import open_file, packets_of, video_of
from yoloscope.sources.opening import input_files, open_source
from yoloscope.sources.recording import Part, RecordingSource, VideoFile
from yoloscope.sources.source import Source
from yoloscope.system.folders import replacing

_COPIED_CODECS = ("h264", "hevc", "vp9", "av1")
_UNORDERED_FORMATS = ("avi", "h264", "hevc")
"""They store no presentation times."""
_SEEK_MARGINS_SECONDS = (0, 1.5, 10, 60)
_TICK = Fraction(1, TICKS_PER_SECOND)


class _CannotCopy(Exception):
    """The packets do not fit into one MP4 as they are."""


def as_recording(name: str, source_fps: float | None = None) -> list[Part]:
    """Give one video file as the parts that `cut` takes."""
    with open_source(name, source_fps=source_fps) as source:
        return [Part(VideoFile.of(source, measures=True))]


def cut(
    parts: Sequence[Part],
    start: float,
    end: float,
    path: Path,
    cancel: threading.Event | None = None,
    source_fps: float | None = None,
) -> None:
    """Write the frames from `start` to `end`, in seconds of the recording, to an MP4 that appears only when whole.

    Video that browsers do not play, or whose files differ in their encoding, is encoded anew as H.264.
    """
    parts = [part for part in parts if part.start < end and start < part.end]
    if not parts:
        raise InputError(f"The video has no frame from {start:g} s to {end:g} s.", "Choose a range inside it.")
    cancel = cancel or threading.Event()
    try:
        with replacing(path) as partial:
            try:
                _copy(parts, start, end, partial, cancel)
            except (_CannotCopy, av.FFmpegError):
                _encode(parts, start, end, partial, cancel, source_fps)
    except OSError as error:
        raise write_failure(path, error) from None


def _copy(parts: Sequence[Part], start: float, end: float, path: Path, cancel: threading.Event) -> None:
    """The frames from the keyframe before `start` get times below 0, which players decode and do not show."""
    with ExitStack() as opened:
        disk = DiskFile(path, overwrite=True)
        opened.enter_context(disk.file)
        output = opened.enter_context(av.open(disk, "w", "mp4"))
        copy: av.VideoStream | None = None
        sound, encoding, last_dts = None, None, None
        for part in parts:
            file = input_files(part.file.name)[0]
            with closing(open_file(file)) as container:
                track = video_of(container, part.file.name)
                if copy is None:
                    copy, encoding = _add_copy(output, track), _encoding(track)
                    sound = AudioTrack.of(file, output)
                    if sound:
                        opened.callback(sound.close)
                if _encoding(track) != encoding or container.format.name in _UNORDERED_FORMATS:
                    raise _CannotCopy
                tick = track.time_base or _TICK
                # What to add to a time on the file's own clock to get the copy's.
                shift = part.start - start - float((track.start_time or 0) * tick)
                begins = max(0.0, part.start - start)
                if sound:
                    sound.seek(file, begins - shift, begins)
                for packet in _packets_from(container, track, round((begins - shift) / tick)):
                    if cancel.is_set():
                        raise Cancelled
                    if packet.pts is None:
                        raise _CannotCopy
                    pts = round((packet.pts * tick + shift) * TICKS_PER_SECOND)
                    dts = _decoding_tick(packet, pts, last_dts)
                    if dts >= (end - start) * TICKS_PER_SECOND - 1:
                        break
                    if pts < dts or (part is not parts[0] and pts < (begins - 0.5) * TICKS_PER_SECOND):
                        raise _CannotCopy
                    duration = round((packet.duration or 0) * tick * TICKS_PER_SECOND)
                    packet.stream, packet.time_base = copy, _TICK
                    packet.pts, packet.dts, packet.duration = pts, dts, duration
                    last_dts = dts
                    output.mux(packet)
                    if sound:
                        sound.copy_until(dts / TICKS_PER_SECOND)
                if sound:
                    sound.copy_until(min(end, part.end) - start)
        if sound:
            sound.finish(min(end, parts[-1].end) - start)
        output.close()
        if disk.error:
            raise disk.error
        disk.sync()


def _encoding(track: av.VideoStream) -> tuple[object, ...]:
    codec = track.codec_context
    return codec.codec.canonical_name, codec.width, codec.height, codec.extradata


def _add_copy(output: av.container.OutputContainer, track: av.VideoStream) -> av.VideoStream:
    codec = track.codec_context.codec.canonical_name
    if codec not in _COPIED_CODECS:
        raise _CannotCopy
    copy = output.add_stream_from_template(track, opaque=True)
    copy.time_base = _TICK
    if codec == "hevc":
        copy.codec_context.codec_tag = "hvc1"  # Apple's players take no other.
    return copy


def _decoding_tick(packet: av.Packet[av.VideoStream], pts: int, last_dts: int | None) -> int:
    """Give a packet's decoding time in the copy, where it must rise. Matroska has none for its first few."""
    if packet.dts is None or packet.pts is None or packet.time_base is None:
        dts = pts - TICKS_PER_SECOND if last_dts is None else last_dts + 1
    else:
        dts = pts - round((packet.pts - packet.dts) * packet.time_base * TICKS_PER_SECOND)
    return dts if last_dts is None else max(dts, last_dts + 1)


def _packets_from(container: InputContainer, track: av.VideoStream, stamp: int) -> Iterator[av.Packet[av.VideoStream]]:
    """Give a track's packets from a keyframe at or before a timestamp. MPEG-TS has no index, and lands anywhere."""
    if stamp <= (track.start_time or 0):
        return packets_of(container, track)
    for margin_seconds in _SEEK_MARGINS_SECONDS:
        container.seek(stamp - round(margin_seconds / (track.time_base or _TICK)), stream=track)
        packets = packets_of(container, track)
        keyframe = next((packet for packet in packets if packet.is_keyframe), None)
        if keyframe is not None and keyframe.pts is not None and keyframe.pts <= stamp:
            return chain([keyframe], packets)
        packets.close()
    raise _CannotCopy


def _encode(
    parts: Sequence[Part], start: float, end: float, path: Path, cancel: threading.Event, source_fps: float | None
) -> None:
    def open_part(name: str) -> Source:
        return open_source(name, source_fps=source_fps)

    with (
        RecordingSource(open_part(parts[0].file.name), parts, open_part, ignore, start, end) as source,
        Recorder(path, source=source, overwrite=True) as recorder,
    ):
        for frame in source:
            if cancel.is_set():
                raise Cancelled
            recorder.write(frame, frame.pixels)
    if not recorder.paths:
        raise InputError(f"The video has no frame from {start:g} s to {end:g} s.", "Choose a longer range.")
