"""Wrong passwords must not lock the box out: three for each host, and then one an hour."""

import threading
import time
from contextlib import contextmanager

import cv2
import pytest

import yoloscope
from tests.sources.locked_camera import MD5, SHA_256, LockedCamera
from tests.sources.material import numbered
from tests.support import cli_here, shared
from yoloscope.config import Config
from yoloscope.pipeline import logins
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.supervisor import Supervisor

pytestmark = pytest.mark.filterwarnings("ignore:The demuxer did not use")

JPEG = cv2.imencode(".jpg", numbered(1))[1].tobytes()
CHANNELS = [f"/channel{number}" for number in range(6)]


@pytest.fixture(scope="module")
def model():
    return yoloscope.load(shared("models/yolo-fastest-darknet"), device="CPU", input_size=64)


@pytest.fixture
def recorder(monkeypatch):
    """Six MJPEG channels and a snapshot behind one password. `hang_up` ends the connections that are open."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("yoloscope.pipeline.supervisor.RETRY_SECONDS", (0.02,))
    connections = []

    def mjpeg():
        ended = threading.Event()
        connections.append(ended)
        while not ended.wait(0.1):
            yield b"--frame\r\n\r\n" + JPEG

    with LockedCamera(MD5) as camera:
        camera.pages = dict.fromkeys(CHANNELS, mjpeg) | {"/still.jpg": JPEG}
        camera.hang_up = lambda: [ended.set() for ended in connections]
        yield camera
        camera.hang_up()


@contextmanager
def watching(model, *urls, **options):
    pipelines = [Pipeline(Config(source=url, **options), []) for url in urls]
    with Supervisor() as supervisor:
        supervisor.load_models(pipelines, lambda config: model, pipelines)
        for pipeline in pipelines:
            supervisor.add(pipeline)
        yield pipelines


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_paused(pipeline):
    return any("once an hour" in problem.cause for problem in pipeline.health.problems)


def are_ok(pipelines):
    return all(pipeline.health.status == "ok" for pipeline in pipelines)


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_six_channels_cost_their_host_three_wrong_logins(recorder, model, scheme):
    with watching(model, *(recorder.url(scheme, path, "viewer:wrong@") for path in CHANNELS)) as pipelines:
        wait_until(lambda: all(map(is_paused, pipelines)))
        time.sleep(0.2)
    assert recorder.wrong_logins == 3


def test_one_login_is_tried_each_hour_and_its_success_frees_every_channel(recorder, model, monkeypatch):
    hours, clock = [0], time.monotonic
    monkeypatch.setattr(logins, "time", type("Clock", (), {"monotonic": lambda: clock() + 3600 * hours[0]}))
    with watching(model, *(recorder.url("http", path, "viewer:new@") for path in CHANNELS)) as pipelines:
        wait_until(lambda: all(map(is_paused, pipelines)))
        hours[0] = 1
        wait_until(lambda: recorder.wrong_logins > 3)
        time.sleep(0.3)
        recorder.password = "new"
        hours[0] = 2
        wait_until(lambda: are_ok(pipelines))
    assert recorder.wrong_logins == 4


def test_a_wrong_password_holds_up_no_camera_with_the_right_one(recorder, model):
    wrong = recorder.url("http", CHANNELS[0], "viewer:wrong@")
    with watching(model, wrong, *(recorder.url("http", path) for path in CHANNELS[1:])) as (refused, *others):
        wait_until(lambda: is_paused(refused) and are_ok(others))
        recorder.hang_up()
        frames = [pipeline.stats.frames for pipeline in others]
        wait_until(lambda: all(each.stats.frames > before + 2 for each, before in zip(others, frames, strict=True)))
    assert recorder.wrong_logins == 3


def test_a_login_that_works_on_other_cameras_of_the_host_is_still_tried_only_three_times(recorder, model):
    with LockedCamera(MD5) as other:
        other.password = "another"
        urls = other.url("http", "/video"), *(recorder.url("http", path) for path in CHANNELS)
        with watching(model, *urls) as (refused, *channels):
            wait_until(lambda: is_paused(refused) and are_ok(channels))
    assert other.wrong_logins == 3


@pytest.mark.parametrize("paths", [CHANNELS, ["/still.jpg"]], ids=["streams", "snapshots"])
def test_a_password_that_is_changed_on_the_camera_costs_three_wrong_logins(recorder, model, monkeypatch, paths):
    with watching(model, *(recorder.url("http", path) for path in paths), fps=10) as pipelines:
        wait_until(lambda: are_ok(pipelines))
        monkeypatch.setattr(logins, "_PROOF_SECONDS", 0)
        recorder.password = "changed"
        recorder.hang_up()
        wait_until(lambda: all(map(is_paused, pipelines)))
    assert recorder.wrong_logins == 3


def test_the_pause_keeps_the_cause_of_the_refusals(recorder, model):
    recorder.challenges = MD5, SHA_256
    with watching(model, recorder.url("rtsp", "/video")) as (pipeline,):
        wait_until(lambda: is_paused(pipeline))
        assert "SHA-256" in pipeline.health.problems[0].cause


def test_run_names_each_camera_that_is_refused_after_three_wrong_logins(recorder):
    urls = [recorder.url("rtsp", path, "viewer:wrong@") for path in CHANNELS]
    done = cli_here("run", *urls, "--model", shared("models/yolo-fastest-darknet"))
    assert (done.returncode, recorder.wrong_logins) == (2, 3)
    assert all(path in done.stderr for path in CHANNELS)
    assert ":wrong" not in done.stderr
