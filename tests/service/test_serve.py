"""The command itself, with a real model, an RTSP server, a broker and a webhook."""

import json
import signal
import sqlite3
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import av
import cv2
import numpy as np

from benchmarks.serve_rig import Hook, Served, free_port, subscribed, until
from tests.service.box import mosquitto, running
from tests.sources.material import played, rtsp_server
from tests.support import ROOT, cli_here, shared
from yoloscope.service.service import Service

CONFIG = """
model = '{model}'
classes = ["person"]
fps = 5
zone = ["till=0,0,480,0,480,270,0,270"]
cameras.door.source = "rtsp://viewer:${{DOOR_PASSWORD}}@127.0.0.1:{port}/cam0"
cameras.private = {{source = "clip.mp4", blur = "person", hide = "all"}}
cameras.down.source = "rtsp://127.0.0.1:{closed}/${{DOWN_KEY}}"
clips = {{before = 1, after = 1}}
web = {{listen = "127.0.0.1:0", password = "${{WEB_PASSWORD}}"}}
mqtt = {{url = "mqtt://box:${{MQTT_PASSWORD}}@127.0.0.1:{broker}", name = "shop"}}
[[alerts]]
name = "late"
camera = "door"
region = "till"
classes = "person"
seconds = 0.5
webhook = "{hook}/${{HOOK_KEY}}"
"""
SECRETS = {
    "DOOR_PASSWORD": "hunter2",
    "DOWN_KEY": "marmalade",
    "HOOK_KEY": "gooseberry",
    "WEB_PASSWORD": "rhubarb",
    "MQTT_PASSWORD": "quince",
}


def visit(path):
    """A room that a person visits three times for three seconds, and then for longer after a long absence.

    On a machine so busy that it gives about one frame a second, the tracker may join the short visits into one.
    """
    empty = np.full((270, 480, 3), 110, np.uint8)
    occupied = empty.copy()
    occupied[15:255, 120:360] = cv2.resize(cv2.imread(str(ROOT / "assets/pictures/astronaut.png")), (240, 240))
    with av.open(str(path), "w") as output:
        track = output.add_stream("libx264", 10, {"g": "10", "bf": "0", "preset": "ultrafast"}, width=480, height=270)
        for pixels in ([empty] * 30 + [occupied] * 30) * 3 + [empty] * 120 + [occupied] * 80:
            output.mux(track.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        output.mux(track.encode())
    return face_detail(occupied)


def face_detail(pixels):
    grey = cv2.cvtColor(cv2.resize(pixels, (480, 270)), cv2.COLOR_BGR2GRAY)
    return cv2.Laplacian(cv2.blur(grey, (3, 3))[50:95, 205:245], cv2.CV_32F).std()


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def test_a_shop_from_its_first_visitor_to_a_kill(tmp_path):
    model, sharp = shared("models/yolo-fastest-darknet"), visit(tmp_path / "clip.mp4")
    with ExitStack() as stack:
        rtsp = stack.enter_context(rtsp_server(tmp_path, tmp_path / "clip.mp4"))
        broker, hook = stack.enter_context(mosquitto(tmp_path)), stack.enter_context(Hook())
        messages = stack.enter_context(subscribed(broker.port))
        text = CONFIG.format(model=model, port=rtsp.port, closed=free_port(), hook=hook.url, broker=broker.port)
        (tmp_path / "shop.toml").write_text(text, encoding="utf-8")
        environment = SECRETS | {"PYTHONPROFILEIMPORTTIME": "1"}
        served = Served(tmp_path / "shop.toml", log=tmp_path / "log", password="rhubarb", env=environment)
        stack.enter_context(served)

        def statuses():
            return [camera["status"] for camera in served.json("/api/cameras")]

        def entry(camera):
            events = served.json("/api/events", camera=camera)
            return next((event for event in events if event["event"] == "enter" and event["clip"]), None)

        def clip_of(event):
            (tmp_path / "got.mp4").write_bytes(served.client.get(event["clip"]).content)
            return played(tmp_path / "got.mp4")

        until(lambda: statuses() == ["ok", "ok", "lost"])
        assert served.client.get("/healthz", auth=None).text == "ok"
        alert = until(lambda: hook.bodies)[0]
        assert (alert["alert"], alert["camera"], alert["name"], alert["label"]) == ("late", "door", "till", "person")
        assert alert["picture"].startswith(served.url)
        assert face_detail(decoded(served.client.get(urlsplit(alert["picture"]).path).content)) > sharp / 2
        until(
            lambda: (
                alert in [json.loads(each.payload) for each in messages if each.topic == "yoloscope/shop/door/events"]
            )
        )

        originals = {pixels.tobytes() for _, pixels in played(tmp_path / "clip.mp4")}
        assert {pixels.tobytes() for _, pixels in clip_of(until(lambda: entry("door")))} <= originals
        private = until(lambda: entry("private"))
        until(lambda: served.json("/api/cameras")[1]["counts"]["till"]["inside"])
        pictures = [
            served.client.get(path).content for path in ("/api/cameras/private/snapshot.jpg", private["thumbnail"])
        ]
        assert max(map(face_detail, [*map(decoded, pictures), *(pixels for _, pixels in clip_of(private))])) < sharp / 4

        rtsp.stop()
        until(lambda: statuses()[0] == "lost")
        seen = [
            served.client.get(path).text for path in ("/", "/api/cameras", "/api/events", "/api/status", "/metrics")
        ]
        counted = served.metric("yoloscope_count_total")
        time.sleep(2)
        served.process.kill()
        until(lambda: [each.payload for each in messages if each.topic == "yoloscope/shop/status"][-1] == b"offline")

    log = (tmp_path / "log").read_text()
    assert "uvicorn" in log
    assert "PySide6" not in log
    stored = [path.read_bytes().decode("latin-1") for path in (tmp_path / "data").glob("yoloscope.db*")]
    everything = "".join([log, *seen, *stored, *(each.payload.decode() for each in messages)])
    assert [secret for secret in SECRETS.values() if secret in everything] == []
    with closing(sqlite3.connect(tmp_path / "data" / "yoloscope.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("SELECT count(*) FROM events WHERE event = 'enter'").fetchone()[0] >= counted >= 2

    with running(tmp_path) as again:
        assert again.client.get(private["clip"]).is_success


def serve_here(source, folder, *options):
    model = shared("models/yolo-fastest-darknet")
    return cli_here("serve", source, "--model", model, "--listen", 0, "--data", folder, *options)


def test_sigterm_ends_it_with_exit_code_0(tmp_path, monkeypatch):
    wait = Service.wait
    monkeypatch.setattr(Service, "wait", lambda service: (signal.raise_signal(signal.SIGTERM), wait(service)))
    done = serve_here("demo", tmp_path, "--fps", 1)
    assert (done.returncode, "Serving 1 camera" in done.stderr) == (0, True)


def test_lines_that_fit_no_camera_end_it(tmp_path):
    with rtsp_server(tmp_path) as rtsp:
        done = serve_here(rtsp.urls[0], tmp_path, "--line", "far=0,0,900,900")
    assert done.returncode == 2
    assert "far" in done.stderr
