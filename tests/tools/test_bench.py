import csv
import json
import os
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from tests.faulty_device.rig import environment, eventually, has_ended, plug_in, workers  # noqa: F401
from tests.model.made_up import convolutional_detector
from tests.support import YOLOSCOPE, cli, cli_here, shared
from yoloscope.errors import InputError
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime.devices import Target
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.system.child import Child
from yoloscope.tools import footage
from yoloscope.tools.bench import cell_child
from yoloscope.tools.bench.benchmark import Benchmark, BenchmarkPlan, plan_targets

QUICK = "--seconds", "0.2", "--precision", "f32"
SLOW = {"delay": 0.1}  # on a small machine no streams are then tried, which keeps the run short


@pytest.fixture
def tiny(tmp_path):
    """It compiles at once, and finds nothing."""
    return str(convolutional_detector(tmp_path / "tiny.onnx", 64, 64))


def small_bus():
    return cv2.resize(cv2.imread(str(shared("pictures/bus.jpg"))), (240, 320))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    devices = {"CPU": {"delay": 0.025}, "GPU": {"fault": "corrupt"}}
    cv2.imwrite(str(folder / "bus.jpg"), small_bus())
    files = "--csv", folder / "a.csv", "--report", folder / "a.html"
    source = "--source", folder / "bus.jpg"
    model = shared("models/yolo-fastest-darknet")
    done = cli(
        "bench",
        model,
        *QUICK,
        *source,
        "--fps",
        240,
        "--input-size",
        "auto",
        "--json",
        *files,
        env=environment(devices),
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), folder


def test_a_sound_cell_has_every_figure(run):
    report, _ = run
    cell = report["cells"][0]
    assert report["version"] == 2 and report["machine"]["cpu"]
    assert (cell["device"], cell["precision"], cell["status"], cell["agreement"]) == ("CPU", "f32", "ok", 1)
    assert 25 <= cell["latency_ms"]["p50"] <= cell["latency_ms"]["p95"] <= cell["latency_ms"]["p99"]
    assert list(cell["stage_ms"]) == ["read", "fit", "infer", "decode"] and cell["stage_ms"]["infer"] >= 25
    positive = "fps throughput_fps compile_cold_ms compile_cached_ms first_inference_ms peak_memory_mb cpu_load_percent"
    assert all(cell[name] > 0 for name in positive.split())
    assert (cell["streams"], cell["stream_fps"]) == (0, 240)  # a frame every 4 ms, and 25 ms for each
    assert cell["spread_percent"] is not None
    assert 0 < cell["live_fps"] <= 40 and not report["recommendation"]["keeps_up"]
    assert cell["accuracy"] == 100 and cell["accuracy_measure"].startswith("agreement with yolo-fastest-darknet at ")


@pytest.mark.parametrize(("skips", "count"), [(False, 3), (True, 6)])
def test_a_cell_reports_the_most_cameras_that_were_sustained(tiny, tmp_path, monkeypatch, skips, count):
    def sustains(text, aspect, model, cameras, fps, seconds, skip_still):
        return cameras * fps <= (3 if skip_still else 1.5)

    monkeypatch.setattr(cell_child, "sustains", sustains)
    cv2.imwrite(str(tmp_path / "grey.png"), np.full((64, 64, 3), 128, np.uint8))
    request = {
        "recipe": Recipe(tiny, Path(tiny), None, ModelOptions("CPU", "f32")).as_json(),
        "empty_home": str(tmp_path),
        "timeout": 60,
        "footage": str(tmp_path / "grey.png"),
        "frame_size": (64, 64),
        "aspect": None,
        "seconds": 0.1,
        "camera_fps": 0.5,
        "skip_still": skips,
        "data": None,
        "strongest_title": "tiny",
    }
    request["strongest"] = request["recipe"]
    monkeypatch.setattr(cell_child, "live_rate", lambda *_: 0.4)
    figures = cell_child.Measurement(SimpleNamespace(step=lambda name, seconds: None), request).take()
    assert (figures["streams"], figures["stream_fps"], figures["skip_still"]) == (count, 0.5, skips)
    assert figures["live_fps"] == 0.5, "a row that keeps up with cameras is never shown as slower than they are"


def test_a_device_with_wrong_answers_is_never_recommended(run):
    report, _ = run
    assert [(cell["device"], cell["status"]) for cell in report["cells"]] == [("CPU", "ok"), ("GPU", "wrong")]
    assert report["cells"][1]["agreement"] < 0.5
    assert "--device CPU --precision f32" in report["recommendation"]["command"]


@pytest.mark.skipif(sys.platform == "win32", reason="shlex splits for POSIX shells")
def test_the_recommended_command_runs(run):
    done = cli_here("run", *shlex.split(run[0]["recommendation"]["command"])[1:])
    assert "bus" in [thing["label"] for thing in json.loads(done.stdout)["objects"]]


def test_the_files_hold_the_same_cells_and_can_be_compared(run, monkeypatch):
    report, folder = run
    with (folder / "a.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [(row["status"], row["fps"]) for row in rows] == [
        (c["status"], str(c["fps"] or "")) for c in report["cells"]
    ]
    assert "Against the CPU at f32" in (folder / "a.html").read_text(encoding="utf-8")
    (folder / "desk.json").write_text(json.dumps(report))
    faster = {**report["cells"][0], "fps": report["cells"][0]["fps"] * 2, "model": "D:\\models\\yolo-fastest-darknet"}
    (folder / "laptop.json").write_text(json.dumps({**report, "cells": [faster]}), encoding="utf-16")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    done = cli_here("bench", "--compare", "~/desk.json", folder / "laptop.json", "--report", folder / "both.html")
    assert "(2.00×)" in done.stdout and "laptop" in done.stdout and "wrong" in done.stdout
    assert "(2.00×)" in (folder / "both.html").read_text(encoding="utf-8")


def test_a_crash_or_an_error_is_one_failed_row_and_all_failing_is_exit_code_1(tiny, plug_in):  # noqa: F811
    plug_in({"GPU": {"fault": "crash"}, "NPU": {"fault": "throw"}})
    done = cli_here("bench", tiny, *QUICK, "--device", "gpu,npu")
    assert done.returncode == 1 and "Nothing is recommended" in done.stdout
    assert "GPU f32: It crashed" in done.stdout and "CL_OUT_OF_RESOURCES" in done.stdout


def test_a_hang_is_a_failed_row_and_a_file_that_appears_meanwhile_is_kept(tiny, plug_in, tmp_path, monkeypatch):  # noqa: F811
    plug_in({"GPU": {"fault": "hang"}})
    page, run = tmp_path / "page.html", Benchmark.run
    monkeypatch.setattr(Benchmark, "run", lambda self: page.write_text("mine") and run(self))
    done = cli_here("bench", tiny, *QUICK, "--device", "gpu", "--timeout", 1, "--report", page)
    assert "It hung while" in done.stdout
    assert (done.returncode, page.read_text()) == (2, "mine")


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_ctrl_c_keeps_the_finished_cells_and_empty_frames_prove_nothing(tiny, tmp_path):
    cv2.imwrite(str(tmp_path / "grey.png"), np.full((90, 160, 3), 128, np.uint8))
    log = tmp_path / "compiles"
    command = [*YOLOSCOPE, "bench", tiny, *QUICK, "--source", tmp_path / "grey.png", "--json"]
    env = {**os.environ, **environment({"CPU": SLOW, "GPU": {"fault": "hang"}}), "FAULTY_DEVICES_LOG": str(log)}
    env["TMPDIR"] = str(tmp_path)
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, start_new_session=True) as bench:
        try:
            eventually(lambda: log.exists() and "GPU" in log.read_text())
            (child,) = workers(bench.pid)
        finally:
            os.killpg(bench.pid, signal.SIGINT)
        report = json.loads(bench.communicate()[0])
    assert bench.returncode == 130 and report["interrupted"] and has_ended(child)
    assert not list(tmp_path.glob("yoloscope-*"))
    (cell,) = report["cells"]
    assert (cell["status"], cell["agreement"]) == ("ok", None) and "not proven" in " ".join(cell["warnings"])


def test_a_streams_password_reaches_no_child_and_no_report(tiny, plug_in, monkeypatch):  # noqa: F811
    jpeg = cv2.imencode(".jpg", small_bus())[1].tobytes()
    over = threading.Event()

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=f")
            self.end_headers()
            part = b"--f\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
            with suppress(OSError):
                while not over.wait(0.03):
                    self.wfile.write(part)

    asked, ask = [], Child.ask
    monkeypatch.setattr(Child, "ask", lambda self, request, **more: asked.append(request) or ask(self, request, **more))
    monkeypatch.setattr(footage, "_RECORDED_FRAMES", 3)
    plug_in({"CPU": SLOW})
    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            address = f"http://admin:hunter2@127.0.0.1:{server.server_port}/video"
            report = Benchmark(
                BenchmarkPlan([tiny], ["CPU"], ["f32"], source=address, seconds=0.1, aspect=Fraction(3, 2))
            ).run()
        finally:
            over.set()
            server.shutdown()
    assert (report.cells[0].status, report.frame_size) == ("ok", "240x320") and "admin:***@" in report.source
    assert len(asked) == 2 and "hunter2" not in json.dumps([asked, report.as_json()])
    assert asked[1]["frame_size"] == (480, 320), "the network is fitted to the picture's true shape"
    assert "--aspect 3" in report.recommendation.command


def test_a_precision_is_left_out_where_it_is_lacking_and_refused_if_that_is_everywhere(plug_in):  # noqa: F811
    plug_in({"GPU": {}})
    assert plan_targets(BenchmarkPlan(precisions=["F32", "f32"])) == [Target("CPU", "f32"), Target("GPU", "f32")]
    for plan, words in (
        (BenchmarkPlan(devices=["GPU"], precisions=["bf16"]), "GPU has f32"),
        (BenchmarkPlan(devices=["NPU"]), "Present"),
    ):
        with pytest.raises(InputError, match=words):
            plan_targets(plan)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["junk.onnx"], "junk.onnx"),
        (["--source", "absent.mp4"], "does not exist"),
        (["--data", "absent.yaml"], "does not exist"),
        (["--seconds", "nan"], "--seconds"),
        (["--csv", "junk.onnx"], "already exists"),
        (["junk.onnx", "--report", "junk.onnx", "--overwrite"], "also read"),
        (["--compare", "junk.onnx"], "two or more"),
        (["--compare", "junk.onnx", "junk.onnx"], "not valid JSON"),
    ],
)
def test_bad_input_is_refused_before_anything_is_measured(tmp_path, monkeypatch, arguments, words):
    (tmp_path / "junk.onnx").write_text("junk")
    monkeypatch.chdir(tmp_path)
    done = cli_here("bench", *arguments)
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr
    assert (tmp_path / "junk.onnx").read_text() == "junk"
