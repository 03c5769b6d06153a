"""A service whose cameras are never opened, so that a test can play their part with results of its own."""

import json
import ssl
import time
from contextlib import contextmanager
from dataclasses import replace

import httpx2
import numpy as np
import pytest

from benchmarks.serve_rig import Mosquitto, find_mosquitto, free_port
from tests.sources.material import numbered
from yoloscope.cli.serve import read_service_config
from yoloscope.pipeline.tracking import Tracking
from yoloscope.regions import Event
from yoloscope.results import ArrayPicture, Detections, Frame
from yoloscope.service.service import Service
from yoloscope.service.sinks.event_log import LoggedEvent

NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading the system's costs more than starting a service.
NO_CLIPS = "clips.enabled = false"
SIZE = 320, 240
HOSTILE = "=<img src=x onerror=alert(1)>/+#\"'{{7*7}} é"
REGIONS = 'line = ["gate:in/out=160,0,160,240"]\nzone = ["till=200,60,310,60,310,230,200,230"]\n'


def config_text(*cameras, top="", web=""):
    source = f"rtsp://127.0.0.1:{free_port()}/"
    tables = (f'[cameras.{json.dumps(name)}]\nsource = "{source}{n}"\n' for n, name in enumerate(cameras or ["door"]))
    return f'{REGIONS}{top}\n[web]\nlisten = "127.0.0.1:0"\n{web}\n{"".join(tables)}'


def read(folder, text):
    (folder / "cameras.toml").write_text(text, encoding="utf-8")
    return read_service_config([str(folder / "cameras.toml")], {})


@contextmanager
def running(folder, *cameras, **parts):
    config, _ = read(folder, config_text(*cameras, **parts))
    notices = []
    with (
        Service(config, notices.append) as service,
        httpx2.Client(base_url=service.state.server.url, trust_env=False, verify=NO_AUTHORITIES) as client,
    ):
        box = service.state
        box.service, box.notices, box.client = service, notices, client

        def get(path, **query):
            box.database.commit()
            return client.get(path, params=query).raise_for_status().json()

        box.json = get
        for alert in config.alerts:
            box.cameras[alert.camera].log.watch_for(alert.rule)
        service.start_deliveries()
        yield box


def mosquitto(folder, *settings):
    if not find_mosquitto():
        pytest.skip("needs mosquitto on PATH")
    return Mosquitto(folder, *settings)


def record(box, count=1, **fields):
    """Put crossings, or other events, straight on record."""
    crossed = LoggedEvent(0, "door", time.time(), "cross", "gate", 1, "person", "left", "in")
    for _ in range(count):
        box.service.events.add(crossed._replace(**fields))


def crossing(at=None, side="in", label="person", name="gate"):
    return Event("door", 0, 0, at or time.time(), "cross", name, 1, label, "left", side=side)


class Scene:
    """Plays people through the real tracker and counters into a camera's sinks, at five frames a second."""

    def __init__(self, box, camera="door", at=None):
        self.pipeline = box.cameras[camera].pipeline
        self.tracking = Tracking(self.pipeline.config.setup(SIZE), lambda notice: None, live=True)
        self.at, self.index = at or time.time(), 0

    def show(self, *xs, seconds=0.2):
        """Somebody stands at each x."""
        boxes = np.array([(x - 15, 100, x + 15, 180) for x in xs], np.float32).reshape(-1, 4)
        found = Detections(boxes, np.full(len(xs), 0.9, np.float32), np.zeros(len(xs), np.int64), ("person",))
        for _ in range(round(seconds * 5)):
            self.at, self.index = self.at + 0.2, self.index + 1
            captured_at = self.at - time.time() + time.monotonic()
            frame = Frame(ArrayPicture(numbered(self.index, SIZE)), "", self.index, self.at, captured_at, self.at)
            result = replace(self.tracking.update(frame, found, 0.25), look=self.pipeline.config.look(["person"]))
            for sink in self.pipeline.sinks:
                sink.write(result)
            self.tell(result.events)

    def walk(self, start, end):
        for x in range(start, end, 10 if end > start else -10):
            self.show(x)

    def outage(self, seconds):
        self.tell(self.tracking.interrupt(Event("", 0, 0, self.at, "lost")))
        self.at += seconds
        if seconds:
            self.tell([Event("", 0, 0, self.at, "restored", seconds=seconds)])

    def tell(self, events):
        for sink in self.pipeline.sinks if events else ():
            sink.write_events(events)
