"""A whole service, with a tiny real model, whose cameras show what a test tells them to."""

import functools
import json
import queue
import ssl
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import cv2
import httpx2
import numpy as np
import pytest

from benchmarks.serve_rig import Mosquitto, find_mosquitto
from tests.sources.material import numbered
from yoloscope.cli.serve import read_service_config
from yoloscope.errors import InputError
from yoloscope.model.options import ModelOptions
from yoloscope.pictures import ArrayPicture
from yoloscope.pipeline.loading import load_model
from yoloscope.results import Frame
from yoloscope.service import cameras as cameras_module
from yoloscope.service.service import Service
from yoloscope.service.sinks.event_log import LoggedEvent
from yoloscope.sources.source import Source

NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading the system's costs more than starting a service.
NO_CLIPS = "clips.enabled = false"
SIZE = 320, 240
HOSTILE = "=<img src=x onerror=alert(1)>/+#\"'{{7*7}} é"
REGIONS = 'line = ["gate:in/out=160,0,160,240"]\nzone = ["till=200,60,310,60,310,230,200,230"]\n'
STAGED = "rtsp://127.0.0.1:1/staged/"


def picture(number, xs):
    """A green figure stands at each x."""
    pixels = numbered(number, SIZE)
    for x in xs:
        pixels[100:180, x - 15 : x + 15] = 0, 255, 0
    return pixels


@functools.cache
def figure_model():
    """A network that calls each of `picture`'s figures a person. It has a box for each column of its input."""
    import openvino as ov
    import openvino.opset13 as ops

    image = ops.parameter([1, 3, 320, 320], np.float32)
    kernel = np.zeros((1, 3, 1, 30), np.float32)
    kernel[0, :2] = np.float32([-1, 1]).reshape(2, 1, 1) / 30
    row = ops.gather(image, [180], 2)
    greenness = ops.convolution(row, kernel, [1, 1], [0, 15], [0, 14], [1, 1])
    scores = ops.multiply(ops.power(ops.relu(greenness), np.float32(24)), np.float32(0.9))
    boxes = np.float32([[(x, 180, 30, 80) for x in range(320)]]).transpose(0, 2, 1)
    output = ops.concat([ops.constant(boxes.copy()), ops.reshape(scores, [1, 1, 320], False)], 1)
    folder = tempfile.TemporaryDirectory()
    ov.save_model(ov.Model([output], [image]), Path(folder.name, "figures.xml"), compress_to_fp16=False)
    Path(folder.name, "metadata.yaml").write_text("author: Ultralytics\ntask: detect\nnames: {0: person}\n")
    model = load_model(
        str(Path(folder.name, "figures.xml")), ModelOptions(device="CPU", precision="f32", input_size="export")
    )
    model.folder_kept_alive = folder
    return model


def config_text(*cameras, top="", web=""):
    tables = (f'[cameras.{json.dumps(name)}]\nsource = "{STAGED}{n}"\n' for n, name in enumerate(cameras or ["door"]))
    return f'{REGIONS}skip_still = false\n{top}\n[web]\nlisten = "127.0.0.1:0"\n{web}\n{"".join(tables)}'


def read(folder, text, setup=False):
    (folder / "cameras.toml").write_text(text, encoding="utf-8")
    return read_service_config([str(folder / "cameras.toml")], {}, setup=setup)


@contextmanager
def running(folder, *cameras, text=None, size=SIZE, setup=False, **parts):
    """Gives the service's state, with a client for its page. Cameras at `STAGED` wait for a `Scene`."""
    config, file = read(folder, text or config_text(*cameras, **parts), setup)
    staged = {f"{STAGED}{n}": StagedCamera(size) for n in range(len(config.cameras) + 3)}
    notices, open_source = [], cameras_module.open_source
    with (
        mock.patch.object(
            cameras_module, "open_source", lambda text, **how: staged.get(text) or open_source(text, **how)
        ),
        Service(config, notices.append, file) as service,
        httpx2.Client(base_url=service.state.server.url, trust_env=False, verify=NO_AUTHORITIES) as client,
    ):
        box = service.state
        box.service, box.notices, box.client, box.staged = service, notices, client, staged

        def get(path, **query):
            box.database.commit()
            return client.get(path, params=query).raise_for_status().json()

        box.json = get
        service.start(lambda camera: figure_model())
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


class StagedCamera(Source):
    """A live source that gives each frame, or raises each error, that it is handed."""

    name, kind, fps = "staged", "stream", 5

    def __init__(self, size):
        super().__init__()
        self.size, self.count, self.breaks = size, 0, 0
        self._handed, self._next, self._done = queue.SimpleQueue(), None, None

    def hand(self, frame_or_error):
        """Wait until the pipeline has dealt with it, and asks for more."""
        done = threading.Event()
        self._handed.put((frame_or_error, done))
        assert done.wait(20)

    def wait(self, timeout):
        if self._next is None:
            if self._done:
                self._done.set()
            try:
                self._next, self._done = self._handed.get(timeout=min(timeout, 0.02))
            except queue.Empty:
                return False
        return True

    def read(self):
        frame, self._next = self._next, None
        if isinstance(frame, Exception):
            raise frame
        return frame

    poll = read

    def reconnect(self):
        pass

    def close(self):
        pass


class Scene:
    """Has people pass a staged camera. Its frames are timed from `at`, and come as fast as the pipeline takes them."""

    def __init__(self, box, camera="door", at=None, fps=5):
        self.camera = box.staged[box.cameras[camera].pipeline.config.source]
        self.at, self.fps = at or time.time(), fps

    def show(self, *xs, seconds=0):
        """Somebody stands at each x, for at least one frame."""
        camera = self.camera
        for _ in range(max(1, round(seconds * self.fps))):
            self.at += 1 / self.fps
            camera.count += round(camera.fps / self.fps)
            pixels = cv2.resize(picture(camera.count, xs), camera.size, interpolation=cv2.INTER_NEAREST)
            captured_at = self.at - time.time() + time.monotonic()
            camera.hand(
                Frame(ArrayPicture(pixels), "", camera.count, self.at, captured_at, self.at, breaks=camera.breaks)
            )

    def walk(self, start, end):
        for x in range(start, end, 10 if end > start else -10):
            self.show(x)

    def outage(self, seconds=0):
        """The next frame ends it."""
        self.camera.breaks += 1
        self.camera.hand(InputError("The camera has gone."))
        self.at += seconds
