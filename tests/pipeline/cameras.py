"""MJPEG cameras on loopback that can be down, stall, or change what they show."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import pytest

from tests.support import ROOT

PERSON = cv2.resize(cv2.imread(str(ROOT / "assets/pictures/astronaut.png")), (320, 320))
WHOLE_PICTURE = (0, 0, 320, 0, 320, 320, 0, 320)


class Cameras(ThreadingHTTPServer):
    """Any path is a camera. One in `down` refuses, one in `stalled` sends nothing, and `.jpg` is a snapshot."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Camera)
        self.down, self.stalled, self.pictures, self.asked = set(), set(), {}, []
        self.closing = threading.Event()

    def url(self, name, login=""):
        return f"http://{login}127.0.0.1:{self.server_port}/{name}"


class _Camera(BaseHTTPRequestHandler):
    def do_GET(self):
        name, server = self.path[1:], self.server
        server.asked.append((name, self.headers["Authorization"]))
        if name in server.down:
            return self.send_error(503)
        if name == "private" and not self.headers["Authorization"]:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            return self.end_headers()
        self.send_response(200)
        if name.endswith(".jpg"):
            jpeg = self.jpeg(name)
            self.send_header("Content-Type", "image/jpeg")
            self.send_header("Content-Length", str(len(jpeg)))
            self.end_headers()
            return self.wfile.write(jpeg)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(OSError):
            while not server.closing.wait(0.05) and name not in server.down:
                if name not in server.stalled:
                    jpeg = self.jpeg(name)
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                    self.wfile.write(head.encode() + jpeg + b"\r\n")
        return None

    def jpeg(self, name):
        return cv2.imencode(".jpg", self.server.pictures.get(name, PERSON))[1].tobytes()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def cameras():
    with Cameras() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), name="process_request", daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
