"""Fixtures and small tools for the tests of the session and of the window."""

import functools
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from tests.support import SHARED, shared
from yoloscope.gui.state import model_slot
from yoloscope.gui.state.session import Session
from yoloscope.model.options import ModelOptions
from yoloscope.pipeline.loading import load_model
from yoloscope.system.folders import ASSETS

FAST, SEGMENTER = "yolo-fastest-darknet", "yolo26n-seg-ir"
QUANTISED = "yolo-lc-v2region-tflite"
"""It knows only people. Unlike the segmenter, it compiles in a moment."""
ASTRONAUT = ASSETS / "pictures" / "astronaut.png"
WALK_FRAMES = 24


def model(name):
    return str(shared(f"models/{name}"))


def wait(condition, seconds=60, idle=time.sleep):
    deadline, pause = time.monotonic() + seconds, 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        idle(pause := min(pause * 1.2, 0.03))
    return value


def errors(session):
    return [message for message in session.notifications.messages if message.kind == "error"]


def is_settled(session):
    """What was last asked for has been opened, loaded and drawn."""
    if session.sources.opening or session.model.loading or session.compare_model.loading:
        return False
    shown, player = session.shown, session.player
    models = [session.model.loaded, *filter(None, [session.model.loaded and session.compare_model.loaded])]
    return bool(
        shown
        and shown.feed is session.sources.feed
        and [pane.loaded for pane in shown.panes] == models
        and (player.playing or not player.seekable or shown.position == player.position)
    )


def write_clip(path, pictures, fps):
    with av.open(str(path), "w") as container:
        track = container.add_stream("libx264", fps, options={"crf": "14", "g": "12", "preset": "ultrafast"})
        track.codec_context.height, track.codec_context.width = pictures[0].shape[:2]
        for picture in pictures:
            container.mux(track.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        container.mux(track.encode())
    return str(path)


def read_clip(path, most=None):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="bgr24") for frame in islice(container.decode(video=0), most)]


def number_in(pixels):
    """Of a frame of the `numbered` clip."""
    return round(float(pixels[..., :3].mean()) / 8)


@pytest.fixture(scope="session")
def numbered(tmp_path_factory):
    """30 grey frames at 3 a second, each 8 levels brighter than the last."""
    pictures = [np.full((90, 160, 3), 8 * number, np.uint8) for number in range(30)]
    return write_clip(tmp_path_factory.mktemp("numbered") / "numbered.mp4", pictures, 3)


@pytest.fixture(scope="session")
def walk(tmp_path_factory):
    """One person, whose picture's centre goes from x = 170 to 446 of 640x360."""
    person, pictures = cv2.resize(cv2.imread(str(ASTRONAUT)), (300, 300), interpolation=cv2.INTER_AREA), []
    for number in range(WALK_FRAMES):
        pictures.append(np.full((360, 640, 3), 110, np.uint8))
        pictures[-1][30:330, 20 + 12 * number : 320 + 12 * number] = person
    return write_clip(tmp_path_factory.mktemp("walk") / "walk.mp4", pictures, 15)


@pytest.fixture
def home(private_home, tmp_path, monkeypatch):
    """Fresh settings and downloads, and the run's compiled models."""
    folder, compiled = tmp_path / "home", private_home / "cache" / "compiled"
    for each in (folder / "cache", compiled):
        each.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        (folder / "cache" / "compiled").symlink_to(compiled)
    monkeypatch.setenv("YOLOSCOPE_HOME", str(folder))
    return folder


@functools.cache
def _fast_model():
    return load_model(str(SHARED / "models" / FAST), ModelOptions())


@pytest.fixture
def one_fast_model(home, monkeypatch):
    """With the default options, FAST is read once for all tests. Any other request is really loaded."""

    def load(name, options, **more):
        is_usual = name and Path(name).name == FAST and options == ModelOptions()
        return _fast_model() if is_usual else load_model(name, options, **more)

    monkeypatch.setattr(model_slot, "load_model", load)


@pytest.fixture
def new_session(one_fast_model, tmp_path):
    """Makes sessions. A test fails if one leaks a thread or meets an unexpected error."""
    before, sessions, unexpected = set(threading.enumerate()), [], []

    def make():
        session = Session()
        post = session.notifications.post

        def watched(topic, kind, text, *more, **named):
            unexpected.extend([text] if text.startswith("Unexpected") else [])
            post(topic, kind, text, *more, **named)

        session.notifications.post = watched
        session.change(lasting=False, save_folder=str(tmp_path / "saved"))
        sessions.append(session)
        return session

    yield make
    assert [session.close(60) for session in sessions] == [True] * len(sessions)
    assert unexpected == []
    wait(lambda: all(thread in before or "process_request" in thread.name for thread in threading.enumerate()), 15)


@pytest.fixture
def session(new_session):
    return new_session()


class Loopback(ThreadingHTTPServer):
    """Serves /live as an MJPEG camera does, and any `model` as a mirror does. Both stall while `flowing` is clear."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.flowing, self.closing = threading.Event(), threading.Event()
        self.flowing.set()
        self.model = None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with suppress(OSError):
            if self.path == "/live":
                self._stream()
            elif self.path == "/yolov5n.onnx" and self.server.model:
                self._model()
            else:
                self.send_error(404)

    def _model(self):
        content = self.server.model
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2])
        self.server.flowing.wait()
        self.wfile.write(content[len(content) // 2 :])

    def _stream(self):
        jpeg = cv2.imencode(".jpg", cv2.resize(cv2.imread(str(ASTRONAUT)), (320, 320)))[1].tobytes()
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        while self.server.flowing.wait() and not self.server.closing.wait(0.04):
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            self.wfile.write(head.encode() + jpeg + b"\r\n")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def loopback(monkeypatch):
    """Downloads are allowed, and go only here."""
    with Loopback() as server:
        monkeypatch.setenv("YOLOSCOPE_OFFLINE", "0")
        monkeypatch.setenv("YOLOSCOPE_MIRROR", f"http://{server.address}")
        threading.Thread(target=server.serve_forever, args=(0.02,), name="process_request", daemon=True).start()
        yield server
        server.closing.set()
        server.flowing.set()
        server.shutdown()


@pytest.fixture
def mirror(loopback):
    """The same server, with yolov5n to download."""
    loopback.model = shared("models/yolov5n-onnx-fp16/yolov5n.onnx").read_bytes()
    return loopback
