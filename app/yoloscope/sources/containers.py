"""Opens files and addresses with FFmpeg, and finds the video in them."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from yoloscope.errors import InputError
from yoloscope.imaging.limits import check_size, codec_threads

# FFmpeg can play a text file as a scrolling terminal.
_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")

# PyAV 18 refuses a whole file for one tag that is not UTF-8, unless told not to. PyAV 19 has no such option.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def open_input(address: str, **options: Any) -> InputContainer:
    container: InputContainer = av.open(address, "r", **options, **_LENIENT_TAGS)
    return container


def open_file(path: Path) -> InputContainer:
    # The prefix keeps a name such as 12:30.mp4 from being taken for a protocol.
    return open_input(f"file:{path.absolute()}")


def video_of(container: InputContainer, name: str, *, low_delay: bool = False) -> av.VideoStream:
    """The main video track, with its decoder set up."""
    tracks = [track for track in container.streams.video if not track.disposition & Disposition.attached_pic]
    playable = [track for track in tracks if track.codec_context and track.codec_context.name not in _TEXT_CODECS]
    if not playable:
        if any(track.codec_context is None for track in tracks):
            raise InputError(f"{name} uses a video codec that cannot be decoded.", "Convert it to H.264.")
        raise InputError(f"{name} holds no video.", "Name a video, a picture, a folder, a camera or a stream.")
    track = max(playable, key=lambda track: (bool(track.disposition & Disposition.default), _area(track)))
    size = track.codec_context.width, track.codec_context.height
    check_size(name, size)
    track.codec_context.thread_count = codec_threads(size)
    # Each frame thread holds a frame back.
    track.codec_context.thread_type = "SLICE" if low_delay and size[0] * size[1] <= 1920 * 1088 else "AUTO"
    return track


def _area(track: av.VideoStream) -> int:
    return track.codec_context.width * track.codec_context.height


def packets_of(container: InputContainer, *tracks: Stream) -> Iterator[av.Packet[Any]]:
    """The packets that hold data, of these tracks or of all."""
    # PyAV's generator stops its timeout and frees its buffers only if it is closed, not if it is dropped.
    packets = cast("Generator[av.Packet[Any]]", container.demux(*tracks))
    # PyAV trips at the end of an MPEG-TS in which a track appeared after the start.
    with closing(packets), suppress(IndexError):
        yield from (packet for packet in packets if packet.size)


def describe(codec: str, size: tuple[int, int], fps: float | None) -> str:
    return f"{codec} {size[0]}x{size[1]}" + (f"@{round(fps, 2):g}" if fps else "")
