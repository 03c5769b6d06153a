import gc
import math
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from tests.faulty_device.rig import environment, eventually, has_ended, plug_in, workers  # noqa: F401
from tests.model.made_up import convolutional_detector, opened
from tests.support import shared
from yoloscope.errors import Cancelled
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime import dispatch
from yoloscope.model.runtime.engine import DeviceError
from yoloscope.model.runtime.guard import checking, verdicts
from yoloscope.pipeline.loading import load_model
from yoloscope.system.folders import cache_folder


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("guard")


@pytest.fixture
def plug(plug_in, home, monkeypatch, tmp_path):  # noqa: F811
    """The made-up devices are the CPU itself, so speed is left out of the verdict unless a test is about it."""
    monkeypatch.setenv("YOLOSCOPE_HOME", str(home))
    monkeypatch.setenv("FAULTY_DEVICES_LOG", str(tmp_path / "compiles"))
    monkeypatch.setattr(verdicts, "_SLOWER", math.inf)
    monkeypatch.setattr(checking, "RACE_SECONDS", 0)
    verdicts.forget_all()
    yield plug_in
    gc.collect()
    assert not workers()


@pytest.fixture
def bus():
    return cv2.imread(str(shared("pictures/bus.jpg")))


def load(device="AUTO", **more):
    notices = []
    model = load_model(
        str(shared("models/yolo-fastest-darknet")), ModelOptions(device, "f32"), notify=notices.append, **more
    )
    return model, lambda: "\n".join(notice.text for notice in notices)


@pytest.fixture
def checked_before(monkeypatch):
    monkeypatch.setattr(verdicts, "recall", lambda key: verdicts.Verdict(frames=100))


def is_right(found):
    return {"bus", "person"} <= set(found[found.scores > 0.7].labels)


def test_a_sound_device_is_checked_once_for_each_driver(plug, bus):
    for driver, checked in ((1, True), (1, False), (2, True)):
        plug({"NPU": {"driver": driver}})
        model, said = load()
        assert all(is_right(model(bus)) for _ in range(checking.FIRST_FRAMES))
        assert (model.device, "Checking NPU" in said(), "instead" in said()) == ("NPU", checked, False)
        assert not workers()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("corrupt", "gives wrong answers"),
        ("throw", "CL_OUT_OF_RESOURCES"),
        ("crash", "crashed while running the model"),
        ("refuse", "this layer is not supported"),
    ],
)
def test_auto_passes_over_a_faulty_device_without_touching_it_and_remembers(plug, bus, tmp_path, fault, words):
    plug({"GPU": {"fault": fault}})
    for checked in (True, False):
        model, said = load()
        assert is_right(model(bus))
        assert (model.device, "Checking GPU" in said()) == ("CPU", checked)
        assert ("--forget" in said()) != checked
        assert words in said() and "CPU is used instead" in said()
    assert f"{os.getpid()} GPU" not in (tmp_path / "compiles").read_text().splitlines()


def test_auto_passes_over_a_device_that_hangs_in_its_check_and_tries_the_next(plug, bus, monkeypatch):
    def patient_again(notice):
        notices.append(notice)
        monkeypatch.setattr(checking, "FIRST_INFERENCE_SECONDS", 1 if "Checking GPU" in notice.text else 60)

    plug({"GPU": {"fault": "hang"}, "NPU": {}})
    notices = []
    model = opened(shared("models/yolo-fastest-darknet"), patient_again, device="AUTO")
    assert is_right(model(bus))
    (warning,) = (notice.text for notice in notices if notice.kind == "warning")
    assert model.device == "NPU" and "GPU failed its check" in warning and "hung while running the model" in warning


def test_auto_passes_over_a_device_that_is_slower_than_the_cpu(plug, bus, monkeypatch):
    monkeypatch.setattr(verdicts, "_SLOWER", 1.1)
    plug({"GPU": {"delay": 0.3}})
    model, said = load()
    model(bus)
    assert model.device == "CPU" and "GPU is slower than the CPU" in said()


def test_a_fault_that_only_the_users_frames_show_is_caught_before_its_result_is_given(plug, bus):
    plug({"GPU": {"fault": "corrupt", "dark": True}})
    dusk = np.zeros((1080, 1920, 3), np.uint8)
    dusk[:, :810] = bus
    model, said = load()
    model.network((1920, 1080))
    assert model.device == "GPU"
    assert "person" in model(dusk, conf=0.5).labels
    assert model.device == "CPU" and "wrong answers" in said()


@pytest.mark.parametrize(
    ("only", "width", "job"), [({"hint": "THROUGHPUT"}, 64, "throughput"), ({"width": 128}, 128, "latency")]
)
def test_each_size_and_number_of_streams_is_checked_before_it_runs(plug, tmp_path, only, width, job):
    plug({"GPU": {"fault": "throw", **only}})
    path, notices = convolutional_detector(tmp_path / "m.onnx", 128, 128), []
    model = opened(path, notices.append, device="AUTO", input_size="auto")
    assert model.network((64, 128)).target.device == "GPU"
    assert model.network((width, 128), job).target.device == "CPU" and "failed its check" in notices[-1].text


def test_a_checked_network_runs_while_another_compiles(plug, bus, monkeypatch, checked_before):
    plug({"GPU": {}})
    model, _ = load("GPU")
    model(bus)
    begun, ran, build = threading.Event(), threading.Event(), dispatch.build

    def held(*arguments):
        begun.set()
        assert ran.wait(30)
        return build(*arguments)

    monkeypatch.setattr(dispatch, "build", held)
    with ThreadPoolExecutor(1) as pool:
        compiling = pool.submit(model.network, (810, 1080), "throughput")
        begun.wait()
        assert is_right(model(bus))
        ran.set()
        compiling.result()


def test_a_named_device_runs_with_one_warning(plug, bus):
    plug({"GPU": {"fault": "corrupt"}})
    model, said = load("gpu")
    assert not is_right(model(bus)) and not is_right(model(bus))
    assert model.device == "GPU" and said().count("wrong answers") == 1 and "used all the same" in said()


@pytest.mark.parametrize(("fault", "words"), [("throw", "CL_OUT_OF_RESOURCES"), ("hang", "GPU hangs")])
def test_in_mid_run_the_cpu_takes_over_under_auto(plug, bus, monkeypatch, checked_before, fault, words):
    plug({"GPU": {"fault": fault, "after": 2}, "NPU": {}})
    model, said = load()
    assert is_right(model(bus)) and is_right(model(bus)) and model.device == "GPU"
    for name in ("HANG_SECONDS", "FIRST_INFERENCE_SECONDS", "_HANG_FRAMES"):
        monkeypatch.setattr(checking, name, 0.3 if fault == "hang" else 60)
    with ThreadPoolExecutor(3) as pool:
        assert all(map(is_right, pool.map(model, [bus] * 6)))
    assert model.device == "CPU" and said().count(words) == 1


@pytest.mark.parametrize(("fault", "words"), [("throw", "CL_OUT_OF_RESOURCES"), ("hang", "GPU hangs")])
def test_in_mid_run_a_named_device_fails_with_its_reason(plug, bus, monkeypatch, checked_before, fault, words):
    plug({"GPU": {"fault": fault, "after": 1}})
    monkeypatch.setattr(checking, "HANG_SECONDS", 0.3 if fault == "hang" else 60)
    model, _ = load("GPU")
    assert is_right(model(bus))
    with pytest.raises(DeviceError, match=words):
        model(bus)


def test_a_watched_inference_starts_no_thread_even_when_it_hangs(plug, bus, monkeypatch, checked_before):
    plug({"GPU": {"fault": "hang", "after": 4}})
    monkeypatch.setattr(checking, "HANG_SECONDS", 0.3)
    model, _ = load("GPU")
    model(bus)
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread), start(thread)))
    assert all(map(is_right, model([bus] * 3)))
    with pytest.raises(DeviceError, match="GPU hangs"):
        model(bus)
    assert started == []


def test_a_hung_device_gets_no_more_work_until_it_answers(plug, bus, monkeypatch, checked_before):
    released = plug({"GPU": {"fault": "hang", "after": 1}})
    monkeypatch.setattr(checking, "HANG_SECONDS", 0.3)
    model, _ = load("GPU")
    model(bus)
    for words in ("has not answered for", "has still not answered"):
        with pytest.raises(DeviceError, match=words):
            model(bus)
    released.set()
    assert is_right(model(bus))


@pytest.mark.skipif(sys.platform == "win32", reason="a terminated process looks like a crashed one")
def test_a_check_that_is_stopped_from_outside_is_not_held_against_the_device(plug, bus, tmp_path):
    plug({"GPU": {"fault": "hang"}})
    (log := tmp_path / "compiles").touch()
    model, said = load()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(model, bus)
        eventually(lambda: "GPU" in log.read_text())
        workers()[0].terminate()
        assert is_right(call.result())
    assert "stopped from outside" in said() and verdicts.forget_all() == 0


def test_cancelling_a_load_ends_its_check_and_blames_no_device(plug, bus):
    plug({"GPU": {"fault": "hang"}})
    cancel = threading.Event()
    model, _ = load(cancel=cancel)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(model, bus)
        eventually(workers)
        cancel.set()
        with pytest.raises(Cancelled):
            call.result()
    assert not workers() and verdicts.forget_all() == 0


def test_a_check_that_cannot_start_is_not_held_against_the_device(plug, bus, monkeypatch, tmp_path):
    plug({"GPU": {}})
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    model, said = load()
    assert is_right(model(bus))
    assert model.device == "CPU" and "could not be run" in said() and verdicts.forget_all() == 0


@pytest.mark.parametrize("content", ["", "[]", '{"frames": "3"}', '{"agreement": {"missed": null}}'])
def test_a_damaged_verdict_counts_as_none(plug, content):
    verdicts.remember("key", verdicts.Verdict(frames=3))
    assert verdicts.recall("key").frames == 3
    (cache_folder() / "verdicts" / "key.json").write_text(content)
    assert verdicts.recall("key") is None


def test_a_warm_start_on_the_cpu_loads_only_what_it_runs(bus):
    path = shared("models/yolo-fastest-darknet")
    model = load_model(path, ModelOptions("CPU"))
    for _ in range(checking.FIRST_FRAMES):  # these end the check
        model(bus)
    script = "import sys, cv2, yoloscope; yoloscope.load(sys.argv[1], 'CPU')(cv2.imread(sys.argv[2]))\n"
    script += "print([name for name in sys.modules if name.endswith(('.examiner', 'system.child', '.on_demand'))])"
    said = subprocess.check_output([sys.executable, "-c", script, path, shared("pictures/bus.jpg")], text=True)
    assert said.strip() == "[]"


def test_a_script_without_a_main_guard_runs_once_and_its_child_dies_with_it(plug, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, numpy, yoloscope\nprint('begun', flush=True)\n"
        "yoloscope.load(sys.argv[1])(numpy.zeros((64, 64, 3), 'u1'))"
    )
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "json.py").write_text("raise SystemExit('the working folder was imported from')")
    command = [sys.executable, script, shared("models/yolo-fastest-darknet")]
    env = {**os.environ, **environment({"GPU": {"fault": "hang"}})}
    log = tmp_path / "compiles"
    with subprocess.Popen(command, env=env, cwd=tmp_path / "work", stdout=subprocess.PIPE, text=True) as user:
        try:
            eventually(lambda: log.exists() and "GPU" in log.read_text())
            (child,) = workers(user.pid)
        finally:
            user.kill()
        assert user.stdout.read() == "begun\n"
    eventually(lambda: has_ended(child), 30)
