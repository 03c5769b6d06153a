"""What an HTTP address may serve: live video, MJPEG, snapshots, files of no stated length, and HLS."""

import io
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, islice, pairwise
from types import SimpleNamespace

import av
import cv2
import pytest
from PIL import Image

from tests.sources.material import make_video, next_outage, number_in, numbered, reconnect
from tests.support import program, self_signed
from yoloscope.errors import InputError
from yoloscope.imaging.jpeg import JpegDecoder
from yoloscope.sources.opening import open_source
from yoloscope.sources.redaction import source_name

pytestmark = pytest.mark.filterwarnings("ignore:The demuxer did not use")

FRAGMENTED = {"movflags": "frag_every_frame+empty_moov+default_base_moof"}


class Handler(BaseHTTPRequestHandler):
    """A page is bytes, a status, an address to go on to, or a function that gives chunks of no stated length."""

    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path.partition("?")[0], 404)
        self.send_response(page if isinstance(page, int) else 302 if isinstance(page, str) else 200)
        if isinstance(page, str):
            self.send_header("Location", page)
        if length := len(page) if isinstance(page, bytes) else self.server.false_length:
            self.send_header("Content-Length", str(length))
        self.end_headers()
        with suppress(OSError):
            for chunk in page() if callable(page) else [page] if isinstance(page, bytes) else []:
                self.wfile.write(chunk)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.pages, server.asked, server.false_length, server.daemon_threads = {}, [], None, False
        server.url = f"http{'s' if context else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as server:
        yield server


def encoded(container, options, frames):
    """The bytes that each numbered frame adds."""
    written, chunks = [], []
    settings = {"container_options": {"flush_packets": "1", **options}}
    with av.open(SimpleNamespace(write=written.append), "w", container, **settings) as output:
        track = output.add_stream("libx264", 25, {"tune": "zerolatency", "g": "250"}, width=160, height=120)
        for number in range(frames):
            frame = av.VideoFrame.from_ndarray(numbered(number), "bgr24")
            frame.pts = number
            output.mux(track.encode(frame))
            chunks.append(b"".join(written))
            written.clear()
    return [*chunks, b"".join(written)]


def slowly(chunks, seconds=0.02):
    for chunk in chunks:
        yield chunk
        time.sleep(seconds)


def jpeg(number):
    return cv2.imencode(".jpg", numbered(number % 1000))[1].tobytes()


@pytest.mark.parametrize(
    ("container", "options", "false_length"),
    [("mp4", FRAGMENTED, None), ("mp4", FRAGMENTED, 2**31 - 1), ("matroska", {"cluster_time_limit": "40"}, None)],
)
def test_endless_video_is_live_and_reconnects(server, container, options, false_length):
    chunks = encoded(container, options, 60)[:-1]
    server.pages["/live"], server.false_length = lambda: slowly(chunks), false_length
    with open_source(f"{server.url}/live") as source:
        assert (source.kind, source.size) == ("stream", (160, 120))
        assert "broke off" in next_outage(source).cause
        source.reconnect()
        assert source.read().width == 160


@pytest.mark.parametrize(("container", "options"), [("mp4", FRAGMENTED), ("mpegts", {})])
def test_a_finished_video_of_no_stated_length_gives_every_frame_and_ends(server, monkeypatch, container, options):
    monkeypatch.setattr("yoloscope.sources.network.opening._TRIAL_SECONDS", 30)  # However busy the machine is.
    data = b"".join(encoded(container, options, 30))
    server.pages["/clip"] = lambda: [data]
    notices = []
    with open_source(f"{server.url}/clip", notify=notices.append) as source:
        assert source.kind == "video"
        assert [number_in(frame.pixels) for frame in source] == list(range(30))
    assert notices == []


@pytest.mark.parametrize(
    "framing",
    [
        b"Content-Type: image/jpeg\r\n\r\n%b\r\n--frame\r\n",
        b"%b\r\n--frame\r\n\r\n",
        b"%b",
        b"\n--x\nContent-Length: 9\n\n%b",
    ],
    ids=["boundary after", "no first header", "bare", "wrong length"],
)
def test_mjpeg_runs_live_in_any_framing(server, framing):
    server.pages["/video"] = lambda: slowly(framing % jpeg(number) for number in count())
    with open_source(f"{server.url}/video") as source:
        numbers = [number_in(frame.pixels) for frame in islice(source, 4)]
        assert (source.kind, source.skipped["damaged"], server.asked) == ("stream", 0, ["/video"])
    assert all(before < after for before, after in pairwise(numbers))


def test_only_the_jpegs_that_are_read_are_decoded(server, monkeypatch):
    decode, decoded = JpegDecoder.decode, []
    monkeypatch.setattr(JpegDecoder, "decode", lambda *arguments: decoded.append(1) or decode(*arguments))
    server.pages["/video"] = lambda: slowly((b"--frame\r\n\r\n" + jpeg(number) for number in count()), 0.005)
    with open_source(f"{server.url}/video") as source:
        source.read()
        while source.skipped["busy"] < 10:
            time.sleep(0.01)
        assert source.read().index > 10
    assert len(decoded) == 2


def test_waiting_takes_no_frame_and_polling_never_waits(server):
    go_on = threading.Event()

    def two_frames():
        yield b"--frame\r\n\r\n" + jpeg(1)
        go_on.wait(20)
        yield b"--frame\r\n\r\n" + jpeg(2)

    server.pages["/video"] = two_frames
    with open_source(f"{server.url}/video") as source:
        assert [source.wait(0), source.wait(0)] == [True, True]
        assert number_in(source.poll().pixels) == 1
        assert (source.wait(0.01), source.poll(), source.ended) == (False, None, False)
        go_on.set()
        assert source.wait(20)
        assert number_in(source.poll().pixels) == 2
    assert (source.wait(0), source.poll(), source.ended) == (True, None, True)


def test_a_pictures_address_is_one_upright_picture_with_a_harmless_name(server):
    data, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(numbered(7)[..., ::-1]).rotate(90, expand=True).save(data, "JPEG", exif=exif)
    server.pages["/photo"] = lambda: [data.getvalue()]
    with open_source(url := f"{server.url}/photo?p=hunter2") as source:
        (frame,) = source
    assert (source.kind, number_in(frame.pixels), frame.width, len(server.asked)) == ("pictures", 7, 160, 1)
    assert frame.source == source.name == source_name(url) != url


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_with_fps_a_pictures_address_is_a_camera_that_outlives_an_outage(server, monkeypatch, suffix):
    numbers = count()
    server.pages["/still"] = page = lambda: [cv2.imencode(suffix, numbered(next(numbers)))[1].tobytes()]
    with open_source(f"{server.url}/still", fps=20) as source:
        frames = list(islice(source, 4))
        server.pages["/still"] = 503
        with monkeypatch.context() as patch:
            patch.setattr("yoloscope.sources.live.OUTAGE_SECONDS", 0.3)
            next_outage(source)
        server.pages["/still"] = page
        reconnect(source)
        assert source.read().breaks == 1
    assert (source.live, source.fps) == (True, 20)
    for before, after in pairwise(frames):
        assert number_in(after.pixels) > number_in(before.pixels)
        assert after.time - before.time > 0.0499


def test_a_served_script_opens_nothing_else(server):
    server.pages["/gift.mp4"] = b"ffconcat version 1.0\nfile private.ts\n"
    with pytest.raises(InputError, match="a script that opens other files"):
        open_source(f"{server.url}/gift.mp4")
    assert server.asked == ["/gift.mp4"]


def playlist(*lines, ends=True):
    return "\n".join(["#EXTM3U", "#EXT-X-TARGETDURATION:2", *lines, "#EXT-X-ENDLIST" * ends, ""]).encode()


def encrypted(data, key):
    command = [program("openssl"), "aes-128-cbc", "-K", key.hex(), "-iv", "0" * 32]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="other systems use their own list of authorities")
@pytest.mark.parametrize("is_encrypted", [False, True])
@pytest.mark.parametrize("ends", [True, False], ids=["finished", "live"])
def test_the_segments_of_hls_get_the_certificate_check(server, tmp_path, monkeypatch, capfd, ends, is_encrypted):
    context, certificate, _ = self_signed(tmp_path)
    data, key = make_video(tmp_path / "a.ts").read_bytes(), bytes(range(16))
    with serving(context) as secure:
        secure.pages["/a.ts"], server.pages["/key"] = encrypted(data, key) if is_encrypted else data, key
        lines = ['#EXT-X-KEY:METHOD=AES-128,URI="key"' * is_encrypted, "#EXTINF:1.6,", f"{secure.url}/a.ts"]
        server.pages["/index.m3u8"] = playlist(*lines, ends=ends)
        with pytest.raises(InputError, match="certificate"):
            open_source(f"{server.url}/index.m3u8")
        assert secure.asked == []
        for name, value in (("SSL_CERT_FILE", str(certificate)), ("YOLOSCOPE_TLS_VERIFY", "0")):
            with monkeypatch.context() as patch:
                patch.setenv(name, value)
                with open_source(f"{server.url}/index.m3u8") as source:
                    assert (source.live, source.read().width) == (not ends, 160)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("options", [{}, {"hls_segment_type": "fmp4"}, {"hls_flags": "single_file"}], ids=str)
def test_finished_hls_is_followed_through_redirects_and_seeks(server, tmp_path, options):
    with av.open(str(make_video(tmp_path / "a.mp4"))) as clip:
        settings = {"hls_time": "0.4", "hls_playlist_type": "vod", **options}
        with av.open(str(tmp_path / "index.m3u8"), "w", container_options=settings) as output:
            track = output.add_stream_from_template(clip.streams.video[0])
            for packet in islice(clip.demux(), 40):
                packet.stream = track
                output.mux(packet)
    server.pages = {f"/edge/{path.name}": path.read_bytes() for path in tmp_path.iterdir()}
    server.pages |= {"/watch": "/all/master", "/all/low.m3u8": "/edge/index.m3u8"}
    server.pages["/all/master"] = b"#EXTM3U\r\n#EXT-X-STREAM-INF:BANDWIDTH=1000\r\nlow.m3u8\r\n"
    with open_source(f"{server.url}/watch") as source:
        assert [number_in(frame.pixels) for frame in source] == list(range(40))
        source.seek(23)
        assert number_in(source.read().pixels) == 23
