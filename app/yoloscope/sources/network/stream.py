"""A network camera as a source: RTSP, HTTP MJPEG, and the other live formats that FFmpeg reads."""

from __future__ import annotations

import errno
import os
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial

import av
from av.container import InputContainer

from yoloscope.errors import InputError, Notify
from yoloscope.imaging.decoded import DecodedPicture, Geometry
from yoloscope.imaging.jpeg import JpegDecoder, whole_jpeg_size
from yoloscope.sources.containers import describe, open_input, packets_of, video_of
from yoloscope.sources.live import LiveSource
from yoloscope.sources.network.backlog import Backlog
from yoloscope.sources.redaction import redact
from yoloscope.sources.source import Source
from yoloscope.sources.video import VideoSource
from yoloscope.system.shell import is_on

_SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "tcp", "udp")
_TLS_SCHEMES = ("rtsps", "https", "rtmps")
_LINUX_AUTHORITIES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem")
_PLAYLISTS = ("hls", "dash")
_TIMEOUT_SECONDS = 5
# The first picture needs a keyframe, and cameras send one as seldom as every 10 s.
_FIRST_FRAME_SECONDS = 15

# PyAV 19 warns of the TLS options on a plain connection. They are for the https address that it may redirect to.
warnings.filterwarnings("ignore", "The demuxer did not use", module=r"yoloscope\.media\.")


def open_address(url: str, notify: Notify) -> Source:
    """A stream, or a video where the address serves a finished file, of which no frame should be skipped."""
    scheme, _, rest = url.partition("://")
    url, name = f"{scheme.lower()}://{rest}", redact(url)
    if scheme.lower() not in _SCHEMES:
        raise InputError(f"{name} is not a kind of address that can be read.", f"Use one of {', '.join(_SCHEMES)}.")
    container = _connect_interruptibly(url, name)
    if url.startswith("http") and _is_finished(container):
        container.close()
        return VideoSource(name, partial(_connect, url, name, is_file=True), notify)
    return StreamSource(url, name, container, notify)


def _connect_interruptibly(url: str, name: str) -> InputContainer:
    """On the main thread, FFmpeg would hold Ctrl-C up until its timeout."""
    outcome: Future[InputContainer] = Future()

    def connect() -> None:
        try:
            outcome.set_result(_connect(url, name))
        except Exception as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=connect, name="connect", daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)
    return outcome.result()


def _is_finished(container: InputContainer) -> bool:
    if container.format.name in _PLAYLISTS:
        return bool(container.duration)
    return container.format.name != "mpjpeg" and bool(container.duration or container.size)


def _connect(url: str, name: str, *, is_file: bool = False) -> InputContainer:
    options = {"protocol_whitelist": ",".join([*_SCHEMES, "rtp", "tls", "crypto", "httpproxy"]), **_tls_options()}
    if url.startswith("rtsp"):
        transport = os.environ.get("YOLOSCOPE_RTSP_TRANSPORT", "tcp").lower()
        if transport not in ("tcp", "udp"):
            raise InputError(f"YOLOSCOPE_RTSP_TRANSPORT is {transport!r}.", "Set it to tcp or udp.")
        options |= {"rtsp_transport": transport, "allowed_media_types": "video"}
    if is_file:
        # A server hangs up on a reader that pauses, and PyAV's own timeout does not cover a seek.
        options |= {"reconnect": "1", "rw_timeout": str(round(_TIMEOUT_SECONDS * 1e6))}
    else:
        # By default FFmpeg studies 5 s of a stream before it gives the first frame.
        options |= {"analyzeduration": "500000", "fpsprobesize": "3"}
    began = time.monotonic()
    try:
        return open_input(url, container_options=options, timeout=_TIMEOUT_SECONDS)
    except av.FFmpegError as error:
        # FFmpeg's own message holds the address with its password.
        failure = _explain(error, name, timed_out=time.monotonic() - began >= _TIMEOUT_SECONDS)
    raise failure


def _tls_options() -> dict[str, str]:
    """FFmpeg 9 checks certificates by default, and 8 does not. PyAV's Linux wheels know only Red Hat's list of them."""
    if not is_on("YOLOSCOPE_TLS_VERIFY", default=True):
        return {"tls_verify": "0"}
    lists = (os.environ.get("SSL_CERT_FILE", ""), *(_LINUX_AUTHORITIES if sys.platform == "linux" else ()))
    found = next(filter(os.path.isfile, lists), None)
    return {"tls_verify": "1"} | ({"ca_file": found} if found else {})


def _explain(error: av.FFmpegError, name: str, *, timed_out: bool) -> InputError:
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return InputError(
            f"{name} refuses the user name or password.",
            "Give them as scheme://user:password@host/path, with characters such as / ? # written as %2F %3F %23.",
        )
    if isinstance(error, av.HTTPNotFoundError):
        return InputError(
            f"{name} answers, but has no stream at that path.", "Look the path up in the camera's manual."
        )
    if isinstance(error, av.InvalidDataError) and not timed_out:
        return InputError(f"{name} does not send video.", "Give the address of the stream itself, not of a web page.")
    if error.errno == errno.EIO and name.lower().startswith(_TLS_SCHEMES) and not timed_out:
        return InputError(
            f"Cannot reach {name}: its host is unknown, or its certificate is not trusted.",
            "Check the address. For a camera that signs its own certificate, set YOLOSCOPE_TLS_VERIFY=0.",
        )
    reason = f"no answer in {_TIMEOUT_SECONDS} s" if timed_out else str(error.strerror)
    return InputError(f"Cannot reach {name}: {reason}.", "Check the address, the network, and that the camera is on.")


class StreamSource(LiveSource):
    kind = "stream"
    _retry_seconds = (0.2, 0.4, 0.8, 1.5, 2)

    def __init__(self, url: str, name: str, container: InputContainer, notify: Notify) -> None:
        super().__init__(name, f"Stream {name}", notify)
        self._url = url
        self._connected: InputContainer | None = container
        self._start(_FIRST_FRAME_SECONDS, self._silent())

    def _silent(self) -> InputError:
        return InputError(f"{self._title} sends no pictures that can be decoded.", "Set the camera to H.264 or MJPEG.")

    def _capture(self) -> None:
        container, self._connected = self._connected or _connect(self._url, self.name), None
        reason = "the sender closed it"
        try:
            with container:
                track = video_of(container, self.name, low_delay=True)
                if track.codec_context.name == "mjpeg":
                    self._receive_jpegs(container, track)
                else:
                    self._receive_video(container, track)
        except av.FFmpegError as error:
            reason = f"no data for {_TIMEOUT_SECONDS} s" if isinstance(error, av.ExitError) else str(error.strerror)
        if not self._closing.is_set():
            raise InputError(f"{self._title} broke off: {reason}.", "Check the network and the camera.")

    def _packets(self, container: InputContainer, track: av.VideoStream) -> Iterator[av.Packet[av.VideoStream]]:
        connected_at = time.monotonic()
        for packet in packets_of(container, track):
            if self._closing.is_set():
                return
            if time.monotonic() - max(connected_at, self._alive_at or 0) > _FIRST_FRAME_SECONDS:
                raise self._silent()
            yield packet

    def _receive_jpegs(self, container: InputContainer, track: av.VideoStream) -> None:
        """Each JPEG stands alone, so only those that are read get decoded. HTTP gives them no times and no rate."""
        decoder = JpegDecoder()
        for packet in self._packets(container, track):
            if size := whole_jpeg_size(data := bytes(packet)):
                self.size = self.size or size
                self.description = describe("MJPEG", size, None)
                self._offer(partial(decoder.decode, data, self.size), time.monotonic())
            else:
                self._pass_over("damaged")

    def _receive_video(self, container: InputContainer, track: av.VideoStream) -> None:
        backlog, geometry, decoder = Backlog(), None, track.codec_context
        comes_in_bursts = container.format.name in _PLAYLISTS
        due_at, last_seconds = time.monotonic(), None
        for packet in self._packets(container, track):
            stamp = packet.pts if packet.dts is None else packet.dts
            seconds = None if stamp is None else float(stamp * packet.time_base)
            if comes_in_bursts and seconds is not None:
                step = 0 if last_seconds is None else min(max(0, seconds - last_seconds), 1)
                due_at, last_seconds = max(due_at + step, time.monotonic() - 0.5), seconds
                self._closing.wait(due_at - time.monotonic())
            if not backlog.admit(seconds, time.monotonic(), is_keyframe=packet.is_keyframe):
                self._pass_over("busy")
                continue
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                frames = []
                if geometry:  # Before the first keyframe, errors are to be expected.
                    self._pass_over("damaged")
            for frame in frames:
                if frame.is_corrupt:
                    self._pass_over("damaged")
                    continue
                geometry = geometry or self._describe(frame, track)
                picture = DecodedPicture(frame, geometry)
                self._offer(partial(_itself, picture), backlog.capture_time(frame.time, time.monotonic()))

    def _describe(self, frame: av.VideoFrame, track: av.VideoStream) -> Geometry:
        """A stream keeps its first size across reconnections, so that lines, zones and the recording stay right."""
        geometry = Geometry.of(frame, track.sample_aspect_ratio)
        self.size = self.size or geometry.size
        rate = float(track.average_rate or track.guessed_rate or 0)
        self.fps = rate if 0 < rate <= 240 else None
        self.description = describe(track.codec_context.codec.canonical_name, geometry.size, self.fps)
        return Geometry(self.size, geometry.orientation)


def _itself(picture: DecodedPicture) -> DecodedPicture:
    return picture
