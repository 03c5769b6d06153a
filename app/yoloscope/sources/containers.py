"""Opens files and addresses with FFmpeg, and finds the video in them."""

from __future__ import annotations

import functools
from collections.abc import Generator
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
_INDIRECT_FORMATS = {"concat", "hls", "dash", "imf", "sdp", "vobsub", "avisynth", "vapoursynth"}
_NAMED_FORMATS = {".ffconcat": "concat", ".m3u8": "hls", ".m3u": "hls"}

# PyAV 18 refuses a whole file for one tag that is not UTF-8, unless told not to. PyAV 19 has no such option.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def open_input(source: Any, *, also: str = "", container_options: dict[str, str], **options: Any) -> InputContainer:
    """An address or a readable object. A script or playlist, which opens other things, only if it is `also`."""
    allowed = container_options | {"format_whitelist": f"{_plain_formats()},{also}"}
    container: InputContainer = av.open(source, "r", container_options=allowed, **options, **_LENIENT_TAGS)
    return container


@functools.cache
def _plain_formats() -> str:
    return ",".join(sorted(av.formats_available - _INDIRECT_FORMATS))


def open_file(path: Path) -> InputContainer:
    """A playlist counts only under its own extension: a video from a stranger must not play the user's files."""
    also = _NAMED_FORMATS.get(path.suffix.lower(), "")
    try:
        # The prefix keeps a name such as 12:30.mp4 from being taken for a protocol.
        return open_input(f"file:{path.absolute()}", also=also, container_options={})
    except av.FFmpegError:
        if not also and path.is_file():
            with suppress(OSError), path.open("rb") as file:
                refuse_script(file.read(16), str(path))
        raise


def refuse_script(head: bytes, name: str) -> None:
    for start, suffix in ((b"ffconcat", ".ffconcat"), (b"#EXTM3U", ".m3u8"), (b"v=0", ".sdp")):
        if head.startswith(start):
            raise InputError(
                f"{name} holds no video, but a script that opens other files or streams.",
                f"If you trust it, save it under a name that ends in {suffix}.",
            )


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
    # Each further thread holds a frame back, and has frames of its own. Dozens of streams may run at once.
    track.codec_context.thread_count = 1 if low_delay and size[0] * size[1] <= 1920 * 1088 else codec_threads(size)
    track.codec_context.thread_type = "AUTO"
    return track


def _area(track: av.VideoStream) -> int:
    return track.codec_context.width * track.codec_context.height


def packets_of(container: InputContainer, *tracks: Stream) -> Generator[av.Packet[Any]]:
    """The packets that hold data, of these tracks or of all."""
    # PyAV's generator stops its timeout and frees its buffers only if it is closed, not if it is dropped.
    packets = cast("Generator[av.Packet[Any]]", container.demux(*tracks))
    # PyAV trips at the end of an MPEG-TS in which a track appeared after the start.
    with closing(packets), suppress(IndexError):
        yield from (packet for packet in packets if packet.size)


def describe(codec: str, size: tuple[int, int], fps: float | None) -> str:
    return f"{codec} {size[0]}x{size[1]}" + (f"@{round(fps, 2):g}" if fps else "")
