"""Servers on loopback: `yoloscope serve`, cameras, a broker and a webhook; and a browser. The tests use them too."""

import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx2
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from prometheus_client.parser import text_string_to_metric_families

T = TypeVar("T")
_TOOLS = Path(__file__).resolve().parents[1] / ".tools" / "bin"
_QUIET_BROWSER = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")


def until(condition: Callable[[], T], seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} s")
        time.sleep(0.1)
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def free_rtp_port() -> int:
    """An even one, since the next is RTCP's."""
    while True:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port % 2 == 0:
            return port


def find_mosquitto() -> str | None:
    """Debian and conda-forge put it in an sbin, which is seldom on the PATH."""
    folders = os.get_exec_path()
    beside = [str(Path(folder).parent / "sbin") for folder in folders]
    return shutil.which("mosquitto", path=os.pathsep.join(folders + beside))


class Server:
    """A program that can be stopped and started again. It is ready once its log matches the pattern `ready`."""

    def __init__(self, command: Sequence[object], log: Path, ready: str, **popen_options: Any) -> None:
        self.log = log
        self._command, self._ready, self._options = [str(word) for word in command], ready, popen_options

    def start(self) -> re.Match[str]:
        with self.log.open("w") as output:
            self.process = subprocess.Popen(self._command, stdout=output, stderr=output, **self._options)
        try:
            return until(self._announcement, 120)
        except BaseException:
            self.process.kill()
            raise

    def _announcement(self) -> re.Match[str] | None:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self._command[0]} failed:\n{self.log.read_text()}")
        return re.search(self._ready, self.log.read_text())

    def stop(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


class Served(Server):
    """`yoloscope serve`. It is ready once it is made."""

    def __init__(self, *arguments: object, log: Path, password: str = "", env: Mapping[str, str] = {}) -> None:
        command = [sys.executable, "-m", "yoloscope", "serve", *arguments]
        super().__init__(command, log, r"Serving .* at (\S+)/ ", env={**os.environ, "no_proxy": "127.0.0.1", **env})
        self.url = self.start()[1]
        auth = ("owner", password) if password else None
        self.client = httpx2.Client(base_url=self.url, auth=auth, trust_env=False, timeout=30)

    def json(self, path: str, **query: object) -> Any:
        return self.client.get(path, params=query).raise_for_status().json()

    def metric(self, name: str) -> float:
        """Summed over its labels."""
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.client.close()
        self.stop()


class MediaMtx(Server):
    """An RTSP server that plays each clip in a loop. `login` is user:password."""

    def __init__(
        self, folder: Path, clips: Sequence[Path], *, port: int = 0, transport: str = "tcp", login: str = ""
    ) -> None:
        self.port = port or free_port()
        self.urls = [f"rtsp://{login and f'{login}@'}127.0.0.1:{self.port}/cam{n}" for n in range(len(clips))]
        rtp, (user, _, password) = free_rtp_port(), login.partition(":")
        settings = {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": [transport],
            "rtpAddress": f"127.0.0.1:{rtp}",
            "rtcpAddress": f"127.0.0.1:{rtp + 1}",
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"), False),
            "authInternalUsers": [{"user": user or "any", "pass": password, "permissions": [{"action": "read"}]}],
            "paths": {f"cam{n}": {"alwaysAvailable": True, "alwaysAvailableFile": str(c)} for n, c in enumerate(clips)},
        }
        file = folder / "mediamtx.yml"
        file.write_text(json.dumps(settings))
        program = shutil.which("mediamtx") or _TOOLS / "mediamtx"
        super().__init__([program, file], folder / "mediamtx.log", "listener opened", cwd=folder)

    def stop(self) -> None:
        """End it as a power cut ends a camera."""
        self.process.kill()
        self.process.wait()


class Mosquitto(Server):
    """It keeps its sessions over a restart."""

    def __init__(self, folder: Path, settings: str = "allow_anonymous true") -> None:
        self.port, file = free_port(), folder / "mosquitto.conf"
        file.write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {folder}/\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )
        super().__init__(
            [find_mosquitto() or "mosquitto", "-c", file], folder / "mosquitto.log", r"version \S+ running"
        )


@contextmanager
def subscribed(port: int, prepare: Callable[[Client], object] = id) -> Iterator[list[MQTTMessage]]:
    """Every message, in a session that outlasts the broker's restarts."""
    messages: list[MQTTMessage] = []
    is_subscribed = threading.Event()
    client = Client(CallbackAPIVersion.VERSION2, f"listener{os.urandom(4).hex()}", clean_session=False)
    client.on_connect = lambda *arguments: client.subscribe("#", qos=1)
    client.on_subscribe = lambda *arguments: is_subscribed.set()
    client.on_message = lambda client, data, message: messages.append(message)
    client.reconnect_delay_set(1, 1)
    prepare(client)
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        until(is_subscribed.is_set)
        yield messages
    finally:
        client.disconnect()


class Hook(ThreadingHTTPServer):
    """Keeps the JSON that it is sent while its `status` is 200."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _HookHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.refused = 200, 0
        self.bodies: list[dict[str, Any]] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class _HookHandler(BaseHTTPRequestHandler):
    server: Hook

    def do_POST(self) -> None:
        body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        if status == 200:
            self.server.bodies.append(body)
        else:
            self.server.refused += 1
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments: object) -> None:
        pass


@contextmanager
def chromium() -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET_BROWSER)
        yield browser
        browser.close()
