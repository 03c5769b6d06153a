"""Finds out what an address serves: a stream, a finished video, or a picture."""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from pathlib import Path

from yoloscope.errors import InputError, Notify
from yoloscope.imaging.jpeg import JPEG_START, is_multipart, split_jpegs
from yoloscope.sources.containers import refuse_script
from yoloscope.sources.files import MJPEG_SUFFIXES, kind_of
from yoloscope.sources.network import connection
from yoloscope.sources.network.connection import QUICK_START, SCHEMES, connect, connect_file, connect_rtsp
from yoloscope.sources.network.download import Download
from yoloscope.sources.network.stream import Connection, StreamSource
from yoloscope.sources.redaction import source_name
from yoloscope.sources.source import Source
from yoloscope.sources.video import VideoSource
from yoloscope.system.documents import decode, read_text
from yoloscope.system.threads import BackgroundCall

_TRIAL_SECONDS = 0.5
_TRIAL_BYTES = 16 * 1024 * 1024


def open_address(url: str, notify: Notify, fps: float | None, source_fps: float | None) -> Source:
    url, name = _with_lower_scheme(url), source_name(url)
    if url.partition("://")[0] not in SCHEMES:
        raise InputError(f"{name} is not a kind of address that can be read.", f"Use one of {', '.join(SCHEMES)}.")
    if url.startswith("http"):
        make_source = BackgroundCall("connect", partial(_examine, url, name, notify, fps, source_fps)).wait()
        return make_source()
    return _open_stream(name, partial(connect_stream, url, name), notify)


def connect_stream(url: str, name: str) -> Connection:
    """Connect to an address that is known to be live, and no playlist."""
    url = _with_lower_scheme(url)
    if url.startswith("http"):
        return _connect_http(url, name)
    return Connection(connect_rtsp(url, name) if url.startswith("rtsp") else connect(url, name, QUICK_START))


def _with_lower_scheme(url: str) -> str:
    scheme, _, rest = url.partition("://")
    return f"{scheme.lower()}://{rest}"


def open_sdp(path: Path, notify: Notify) -> Source:
    name = str(path)
    return _open_stream(name, partial(_listen, read_text(path), name), notify)


def _open_stream(name: str, connect: Callable[[], Connection], notify: Notify) -> Source:
    """Connect on another thread: on the main one, FFmpeg would hold Ctrl-C up until its timeout."""
    return StreamSource(name, BackgroundCall("connect", connect).wait(), connect, notify)


def _listen(description: str, name: str) -> Connection:
    """Wait for the RTP that an SDP file describes."""
    lines = [line.strip() for line in description.splitlines() if line.strip()]
    if not any(line.startswith("m=video") for line in lines):
        raise InputError(f"{name} describes no video: it has no m=video line.", "Use the SDP file of the sender.")
    began = time.monotonic()
    text = io.BytesIO("\n".join([*lines, ""]).encode())
    container = connect(text, name, QUICK_START | {"allowed_media_types": "video"}, format="sdp", also="sdp")
    if time.monotonic() - began >= connection.TIMEOUT_SECONDS:
        container.close()
        raise InputError(
            f"Nothing has arrived in {connection.TIMEOUT_SECONDS} s at the port that {name} names.",
            "Start the sender, and check that it sends to this machine and that no firewall is in the way.",
        )
    return Connection(container)


def _examine(url: str, name: str, notify: Notify, fps: float | None, source_fps: float | None) -> Callable[[], Source]:
    """What makes the source. A live stream keeps this first connection, as some cameras allow no second."""
    video = partial(VideoSource, name, partial(connect_file, url, name), notify, source_fps=source_fps)
    stream = partial(StreamSource, name, connect=partial(_connect_http, url, name), notify=notify)
    suffix = Path(url.partition("?")[0]).suffix.lower()
    with ExitStack() as unless_live:
        download = unless_live.enter_context(closing(Download(url, name)))
        head = download.head()
        if head.startswith(b"#EXTM3U"):
            return _playlist(url, name, notify)
        if suffix == ".sdp" and b"v=0" in head[:16]:
            listen = partial(_listen, decode(download.whole(), name), name)
            return partial(_open_stream, name, listen, notify)
        refuse_script(head, name)
        if head.startswith(JPEG_START) and download.size and suffix in MJPEG_SUFFIXES:
            return video
        if is_multipart(head) or (head.startswith(JPEG_START) and _is_bare_mjpeg(download)):
            unless_live.pop_all()
            return partial(stream, Connection(download=download))
        if kind_of(head) in ("picture", "animation"):
            return _picture(url, name, download.whole(), fps, notify) or video
        if download.size or _comes_all_at_once(download):
            if not download.size and download.has_ended:
                data = download.whole()
                return partial(
                    VideoSource, name, lambda: connect(io.BytesIO(data), name, {}), notify, source_fps=source_fps
                )
            return video
        is_fragmented = b"mvex" in download.ahead and b"mehd" not in download.ahead
        container = connect(download, name, QUICK_START)
        # The duration of a fragmented MP4 is only that of the fragments so far.
        if container.duration and not is_fragmented:
            container.close()
            return video
        unless_live.pop_all()
        return partial(stream, Connection(container, download))


def _is_bare_mjpeg(download: Download) -> bool:
    """Whether JPEGs keep coming in an answer of no stated length. Two may be a photo and its preview."""
    if download.size:
        return False

    def chunks() -> Iterator[bytes]:
        seen = 0
        while seen < len(download.ahead) or download.fetch():
            yield bytes(download.ahead[seen:])
            seen = len(download.ahead)

    return len(list(islice(split_jpegs(chunks()), 3))) == 3


def _comes_all_at_once(download: Download) -> bool:
    """A file of no stated length ends at once, or comes faster than any camera films."""
    deadline = time.monotonic() + _TRIAL_SECONDS
    while time.monotonic() < deadline and len(download.ahead) < _TRIAL_BYTES and download.fetch():
        pass
    return len(download.ahead) >= _TRIAL_BYTES or (download.has_ended and time.monotonic() < deadline)


def _connect_http(url: str, name: str) -> Connection:
    with ExitStack() as unless_connected:
        download = unless_connected.enter_context(closing(Download(url, name)))
        head = download.head()
        is_mjpeg = is_multipart(head) or head.startswith(JPEG_START)
        container = None if is_mjpeg else connect(download, name, QUICK_START)
        unless_connected.pop_all()
        return Connection(container, download)


def _playlist(url: str, name: str, notify: Notify) -> Callable[[], Source]:
    from yoloscope.sources.network.hls import connect_hls

    container = connect_hls(url, name)
    if container.duration:
        container.close()
        return partial(VideoSource, name, partial(connect_hls, url, name), notify)
    return partial(StreamSource, name, Connection(container), lambda: Connection(connect_hls(url, name)), notify)


def _picture(url: str, name: str, data: bytes, fps: float | None, notify: Notify) -> Callable[[], Source] | None:
    """None for an animation."""
    from yoloscope.imaging.image_file import decode_picture, is_animated
    from yoloscope.sources.images import PictureSource
    from yoloscope.sources.network.snapshot import SnapshotSource

    if is_animated(data, name):
        return None
    if fps:
        return partial(SnapshotSource, url, name, fps, data, notify)
    return partial(PictureSource, name, (), notify, decode_picture(data, name, notify))
