"""A loopback web server that can misbehave, and a fresh cache for every test."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

import pytest

from tests.support import shared


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append((path, self.headers.get("Authorization")))
        answer = self.server.routes.get(path, 404)
        if callable(answer):
            answer(self)
        elif isinstance(answer, int):
            self.begin(0, answer)
        elif isinstance(answer, str):
            self.begin(0, 302, Location=answer)
        else:
            self.begin(len(answer))
            self.wfile.write(answer)

    def do_HEAD(self):
        if self.server.silent:
            self.server.released.wait()
        self.begin(0, 404)

    def begin(self, length, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """`routes` maps a path to a body, a status, an address to redirect to, or a function of the handler."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.routes, self.requests, self.silent, self.released = {}, [], False, threading.Event()

    def server_bind(self):
        """Without HTTPServer's look-up of its own name, which takes many seconds on some Macs."""
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


@pytest.fixture
def serve():
    servers = []

    def start(tls=None):
        servers.append(Server(tls))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return servers[-1]

    yield start
    for server in servers:
        server.released.set()
        server.shutdown()
        server.server_close()


@pytest.fixture(autouse=True)
def server(serve, tmp_path, monkeypatch):
    """Stands in for both the mirror and Hugging Face, so that no test can reach out."""
    server = serve()
    monkeypatch.setenv("YOLOSCOPE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("YOLOSCOPE_MIRROR", server.url + "/mirror/")
    monkeypatch.setenv("HF_ENDPOINT", server.url + "/hub")
    monkeypatch.setenv("HF_TOKEN", "hf_test")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("YOLOSCOPE_OFFLINE", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_IMPLICIT_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    return server


@pytest.fixture
def cached_files(tmp_path):
    return lambda: sorted(path.name for path in (tmp_path / "home").rglob("*") if path.is_file())


@pytest.fixture
def yolov5n():
    """Byte for byte the catalog's file."""
    return shared("models/yolov5n-onnx-fp16/yolov5n.onnx").read_bytes()
