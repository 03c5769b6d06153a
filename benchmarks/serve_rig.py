"""`yoloscope serve` in a child process, with a broker, a webhook and a browser on loopback. The tests use it too."""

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
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx2
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from prometheus_client.parser import text_string_to_metric_families

T = TypeVar("T")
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


def find_mosquitto() -> str | None:
    """Debian and conda-forge put it in an sbin, which is seldom on the PATH."""
    folders = os.get_exec_path()
    beside = [str(Path(folder).parent / "sbin") for folder in folders]
    return shutil.which("mosquitto", path=os.pathsep.join(folders + beside))


class Served:
    """It is ready once it is made."""

    def __init__(self, *arguments: object, log: Path, password: str = "", env: Mapping[str, str] = {}) -> None:
        self.log = log
        command = [sys.executable, "-m", "yoloscope", "serve", *map(str, arguments)]
        with log.open("w") as output:
            self.process = subprocess.Popen(command, stderr=output, env={**os.environ, "no_proxy": "127.0.0.1", **env})
        try:
            self.url = until(self._address, 120)
        except BaseException:
            self.process.kill()
            raise
        auth = ("owner", password) if password else None
        self.client = httpx2.Client(base_url=self.url, auth=auth, trust_env=False, timeout=30)

    def _address(self) -> str | None:
        if self.process.poll() is not None:
            raise RuntimeError(self.log.read_text())
        found = re.search(r"Serving .* at (\S+)/ ", self.log.read_text())
        return found and found[1]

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
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.process.kill()


class Mosquitto:
    """It keeps its sessions over a restart."""

    def __init__(self, folder: Path, settings: str = "allow_anonymous true") -> None:
        self.port, self._file = free_port(), folder / "mosquitto.conf"
        self._file.write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {folder}/\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )

    def start(self) -> None:
        self.process = subprocess.Popen([find_mosquitto() or "mosquitto", "-c", self._file], stderr=subprocess.DEVNULL)
        until(self._answers, 20)

    def _answers(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.wait()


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
