import base64
import socket
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, islice, pairwise, takewhile

import av
import cv2
import pytest

from benchmarks.serve_rig import free_rtp_port
from tests.sources.material import LOGIN, make_video, next_outage, number_in, numbered, played, reconnect, rtsp_server
from tests.support import cli_here, self_signed, shared
from yoloscope.errors import InputError
from yoloscope.sinks.media.recorder import Recorder
from yoloscope.sources.opening import open_source

pytestmark = pytest.mark.filterwarnings("ignore:The demuxer did not use")


class Camera(BaseHTTPRequestHandler):
    """MJPEG at 50 FPS, of which every fifth frame is cut short."""

    def do_GET(self):
        if self.headers["Authorization"] != f"Basic {base64.b64encode(LOGIN.encode()).decode()}":
            return self.reply(401, {"WWW-Authenticate": 'Basic realm="cam"', "Content-Length": 0})
        if body := self.server.files.get(self.path):
            return self.serve_file(body)
        if self.path != "/video":
            return self.reply(404, {"Content-Length": 0})
        self.reply(200, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
        self.server.connections.release()
        with suppress(OSError):
            for number in count():
                self.server.flowing.wait()
                data = cv2.imencode(".jpg", numbered(number % 1000))[1].tobytes()[: -200 if number % 5 == 4 else None]
                self.wfile.write(
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(data), data)
                )
                time.sleep(0.02)
        return None

    def serve_file(self, body):
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        headers = {"Content-Length": len(body) - start, "Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}
        self.reply(206, headers, body[start:][: self.server.hangs_up_after])

    def reply(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def http(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        server.flowing, server.files = threading.Event(), {"/index": b"<html><body>Camera settings</body></html>"}
        server.flowing.set()
        server.hangs_up_after = None
        server.daemon_threads = False  # One that is still inside OpenCV when Python exits aborts the process.
        server.connections = threading.Semaphore(0)
        server.url = f"http://{LOGIN}@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.flowing.set()
        server.shutdown()


def test_rtsp_goes_on_after_its_server_restarts_and_so_does_the_recording(tmp_path):
    rtsp = rtsp_server(tmp_path)
    with (
        rtsp,
        open_source(rtsp.urls[0]) as source,
        Recorder(tmp_path / "a.mp4", source=source) as recorder,
    ):
        frames = list(islice(source, 5))
        rtsp.stop()
        outage = next_outage(source)
        rtsp.start()
        reconnect(source)
        frames += islice(source, 5)
        for frame in frames:
            recorder.write(frame, frame.pixels)
        assert (source.kind, source.size, source.description) == ("stream", (160, 120), "h264 160x120@25")
    assert [frame.breaks for frame in frames] == [0] * 5 + [1] * 5
    assert all(before.index < after.index for before, after in pairwise(frames))
    assert [time for time, _ in played(tmp_path / "a.mp4")] == pytest.approx([frame.time for frame in frames], abs=0.01)
    assert frames[-1].source == f"rtsp://viewer:***@127.0.0.1:{rtsp.port}/cam0"
    assert "hunter2" not in str(outage)


def test_an_rtsp_camera_that_offers_only_udp_just_works(tmp_path, monkeypatch):
    with rtsp_server(tmp_path, transport="udp") as server:
        with open_source(server.urls[0]) as source:
            assert source.read().width == 160
        monkeypatch.setenv("YOLOSCOPE_RTSP_TRANSPORT", "tcp")
        with pytest.raises(InputError):
            open_source(server.urls[0])


def test_an_sdp_file_is_a_live_source(tmp_path, monkeypatch):
    port, done, path = free_rtp_port(), threading.Event(), tmp_path / "cam.sdp"
    lines = ["v=0", "c=IN IP4 127.0.0.1", f"m=video {port} RTP/AVP 96", "a=rtpmap:96 H264/90000"]
    path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    with monkeypatch.context() as patch, pytest.raises(InputError, match="Nothing has arrived"):
        patch.setattr("yoloscope.sources.network.connection.TIMEOUT_SECONDS", 0.3)
        open_source(str(path))

    def send():
        with av.open(f"rtp://127.0.0.1:{port}?localaddr=127.0.0.1", "w", "rtp") as output:
            track = output.add_stream("libx264", 25, {"tune": "zerolatency", "g": "5"}, width=160, height=120)
            for number in takewhile(lambda _: not done.wait(0.02), count()):
                frame = av.VideoFrame.from_ndarray(numbered(number % 1000), "bgr24")
                frame.pts = number
                output.mux(track.encode(frame))

    sender = threading.Thread(target=send)
    sender.start()
    try:
        with open_source(str(path)) as source:
            numbers = [number_in(frame.pixels) for frame in islice(source, 3)]
    finally:
        done.set()
        sender.join()
    assert (source.kind, source.name, source.size) == ("stream", str(path), (160, 120))
    assert numbers[0] < numbers[1] < numbers[2]


def test_mjpeg_gives_a_slow_reader_the_newest_whole_frame(http):
    with open_source(f"{http.url}/video") as source:
        numbers = [number_in(source.read().pixels) for _ in range(10)]
        enough = source.skipped["busy"] + 20
        while source.skipped["busy"] < enough:
            time.sleep(0.01)
        assert number_in(source.read().pixels) >= numbers[-1] + 10
        assert source.skipped["damaged"] >= 5
    assert all(number % 5 != 4 for number in numbers)


def test_a_short_stall_is_no_break_and_a_long_one_is_an_outage(http, monkeypatch):
    monkeypatch.setattr("yoloscope.sources.live._PAUSE_SECONDS", 0.2)
    with open_source(f"{http.url}/video") as source:
        http.flowing.clear()
        while not source.is_silent:
            time.sleep(0.01)
        http.flowing.set()
        assert [frame.breaks for frame in islice(source, 3)] == [0, 0, 0]
        with monkeypatch.context() as patch:
            patch.setattr("yoloscope.sources.live.OUTAGE_SECONDS", 0.3)
            http.flowing.clear()
            assert "stopped sending" in next_outage(source).cause
        http.flowing.set()
        source.reconnect()
        assert source.read().breaks == 1


def test_closing_a_stalled_stream_does_not_hang(http):
    with open_source(f"{http.url}/video") as source:
        http.flowing.clear()
        reader = threading.Thread(target=lambda: list(source))
        reader.start()
        began = time.monotonic()
    reader.join()
    assert time.monotonic() - began < 3, "the connection itself times out after 10 s"


def test_a_connection_that_stays_silent_is_replaced(http, monkeypatch):
    monkeypatch.setattr("yoloscope.sources.network.connection.OUTAGE_SECONDS", 1)
    with open_source(f"{http.url}/video") as source:
        first = source.read()
        http.flowing.clear()
        assert "no data for 1 s" in next_outage(source).cause
        http.flowing.set()
        reconnect(source)
        assert [http.connections.acquire(timeout=20) for _ in range(2)] == [True, True]
        assert max(frame.captured_at for frame in islice(source, 3)) > first.captured_at + 1


def test_a_server_that_never_answers_times_out(monkeypatch):
    monkeypatch.setattr("yoloscope.sources.network.connection.TIMEOUT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(InputError, match="no answer"):
        open_source(f"rtsp://127.0.0.1:{mute.getsockname()[1]}/cam")


def test_each_refusal_has_its_cause_and_none_holds_the_password(http):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        causes = {
            f"{http.url}/video".replace("hunter2", "hunter22"): "user name or password",
            f"{http.url}/other?password=hunter2": "no stream at that path",
            f"{http.url}/index": "does not send video",
            f"rtsp://{LOGIN}@127.0.0.1:{closed.getsockname()[1]}/cam": "Cannot reach",
        }
        for url, cause in causes.items():
            with pytest.raises(InputError, match=cause) as raised:
                open_source(url)
            assert "hunter2" not in f"{raised.value} {raised.value.__context__}"


def test_an_address_of_a_finished_file_gives_every_frame_and_ends(http, tmp_path):
    http.files["/clip.mkv"] = make_video(tmp_path / "clip.mkv").read_bytes()
    http.files["/snapshot.jpg"] = cv2.imencode(".jpg", numbered(7))[1].tobytes()
    for name, numbers in (("clip.mkv", list(range(40))), ("snapshot.jpg", [7])):
        with open_source(f"{http.url}/{name}") as source:
            assert [number_in(frame.pixels) for frame in source] == numbers


def test_a_file_is_read_to_its_end_although_its_server_hangs_up(http, tmp_path):
    http.files["/clip.mkv"] = data = make_video(tmp_path / "clip.mkv", 200).read_bytes()
    http.hangs_up_after = len(data) // 3
    with open_source(f"{http.url}/clip.mkv") as source:
        assert [number_in(frame.pixels) for frame in source] == list(range(200))


def test_a_seek_in_a_served_file_jumps_also_after_a_pause(http, tmp_path, monkeypatch):
    padded = {"b": "8M", "maxrate": "8M", "bufsize": "1M", "nal-hrd": "cbr"}
    http.files["/clip.flv"] = make_video(tmp_path / "clip.flv", options=padded).read_bytes()
    with open_source(f"{http.url}/clip.flv") as source:
        source.position_at(0)
        later, clock = time.monotonic() + 60, time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: max(later, clock()))
        monkeypatch.setattr(source, "_rewind", lambda: pytest.fail("it decodes from the start"))
        source.seek(30)
        assert number_in(source.read().pixels) == 30


@pytest.mark.skipif(sys.platform != "linux", reason="other systems use their own list of authorities")
def test_a_certificate_must_be_trusted_unless_the_check_is_turned_off(http, tmp_path, monkeypatch):
    context, certificate, _ = self_signed(tmp_path)
    accept = http.get_request

    def accept_securely():
        connection, address = accept()
        return context.wrap_socket(connection, server_side=True), address

    http.get_request, http.handle_error = accept_securely, lambda *arguments: None
    url = f"{http.url}/video".replace("http", "https")
    with pytest.raises(InputError, match="YOLOSCOPE_TLS_VERIFY=0"):
        open_source(url)
    for name, value in (("SSL_CERT_FILE", str(certificate)), ("YOLOSCOPE_TLS_VERIFY", "False")):
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            with open_source(url) as source:
                assert source.read().width == 160


def test_a_password_reaches_no_output_of_a_run(http, tmp_path):
    model = shared("models/yolo-fastest-darknet")
    outputs = "--results", tmp_path / "out.jsonl", "--output", tmp_path
    done = cli_here("run", f"{http.url}/video", "--model", model, "--frames", 3, *outputs)
    results = (tmp_path / "out.jsonl").read_text()
    assert (done.returncode, len(results.splitlines())) == (0, 3)
    assert "hunter2" not in results + done.stdout + done.stderr
    assert b"hunter2" not in (tmp_path / "stream.mp4").read_bytes()
