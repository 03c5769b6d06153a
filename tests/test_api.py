import asyncio
import json
import logging
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

import yoloscope
from tests.gui.state.rig import wait, walk  # noqa: F401
from tests.pipeline.cameras import PERSON, WHOLE_PICTURE, cameras  # noqa: F401
from tests.support import ROOT, cli_here, program, shared

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def model():
    return yoloscope.load(shared("models/yolo-fastest-darknet"), "cpu")


PRINTED = {
    "picture": r"\['person'\].*\d{5,} pixels",
    "video": r"0\.3 .*'door': {'in': \d, 'out': \d}}\n9 is the record's frame",
    "events": r"enter square person.*leave square person",
    "frames": r"0\.3 has the ids \[ ?1\b",
    "dask": r"demo.mp4 {.*'person': \d",
    "supervision": r"\['person'\] covers \[\s*\d{5,}.*of \(512, 512, 3\)",
    "heart": "class 0 at",
}


@pytest.mark.parametrize(("example", "printed"), list(zip(EXAMPLES, PRINTED.values(), strict=True)), ids=list(PRINTED))
def test_the_documented_examples_run(example, printed, tmp_path):
    local = {'"yolo11n-seg"': "models/yolo26n-seg-ir", '"yolo11n.xml"': "models/yolo11n-ir/yolo11n.xml"}
    for name, path in local.items():
        example = example.replace(name, repr(str(shared(path))))
    (script := tmp_path / "example.py").write_text(example.replace('"seen.jpg"', repr(str(tmp_path / "seen.jpg"))))
    done = subprocess.run([sys.executable, script], cwd=ROOT, capture_output=True, text=True)
    assert re.search(printed, done.stdout, re.DOTALL), done.stderr


def test_the_documented_examples_pass_a_strict_type_check(tmp_path):
    for name, example in zip(PRINTED, EXAMPLES, strict=True):
        (tmp_path / f"example_{name}.py").write_text(example)
    (tmp_path / "mypy.ini").write_text("[mypy]\nfollow_imports = silent\n")
    command = [sys.executable, "-m", "mypy", "--strict", "--config-file", "mypy.ini", "."]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_every_public_name_exists_and_importing_the_package_is_light():
    assert all(getattr(yoloscope, name).__doc__ for name in yoloscope.__all__)
    script = "import sys, yoloscope; print({'openvino', 'cv2', 'PySide6'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_threads_that_share_a_model_each_get_their_own_answer(model):
    pictures = [cv2.imread(str(path)) for path in sorted((ROOT / "assets/pictures").glob("*.png"))]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda picture: model(picture, conf=0.1), pictures * 10))
    for found, alone in zip(together, [model(picture, conf=0.1) for picture in pictures] * 10, strict=True):
        assert len(found)
        np.testing.assert_allclose(found.xyxy, alone.xyxy, atol=0.01)


def test_leaving_the_loop_early_ends_its_threads(model):
    before = set(threading.enumerate())
    for result in yoloscope.run("demo", model):
        assert result.frame.pixels.shape == (540, 960, 3)
        assert set(threading.enumerate()) - before
        break
    assert set(threading.enumerate()) <= before


def test_leaving_the_loop_early_frees_the_camera():
    program("gcc")
    script = (
        "import sys, cv2, yoloscope\n"
        "for result in yoloscope.run(0, sys.argv[1]):\n"
        "    held = not cv2.VideoCapture(0).read()[0]\n"
        "    break\n"
        "print(held, result.age_ms > 0, cv2.VideoCapture(0).read()[0])"
    )
    rig = [shared("virtual-webcam/with-webcam"), "--seconds", "1", "--"]
    command = [*rig, sys.executable, "-c", script, shared("models/yolo-fastest-darknet")]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "True True True\n"


def test_failures_are_the_public_errors(model):
    with pytest.raises(yoloscope.InputError, match="float64"):
        model(np.zeros((9, 9, 3)))
    with pytest.raises(yoloscope.InputError, match="does not exist"):
        next(yoloscope.run("nowhere.mp4", model))


@pytest.mark.parametrize(
    "arguments",
    [
        {"source": None},
        {"source": 1.5},
        {"source": ["demo", np.zeros((9, 9, 3), np.uint8)]},
        {"source": [np.zeros((9, 9), np.uint8)]},
        {"source": [(np.zeros((9, 9, 3), np.uint8), "noon")]},
        {"model": 7},
        {"conf": "0.5"},
        {"max_objects": 2.5},
        {"classes": 0.5},
        {"classes": []},
        {"track": "yes"},
        {"lines": (1, 2, 3, 4)},
        {"lines": {"door": (1, 2, 3)}},
        {"zones": {"till": None}},
    ],
    ids=str,
)
def test_a_wrong_argument_is_an_input_error(model, arguments):
    with pytest.raises(yoloscope.InputError):
        list(yoloscope.run(**{"source": "demo", "model": model} | arguments))


def test_comparing_labels_with_a_name_selects_objects(model):
    picture = cv2.imread(str(shared("pictures/bus.jpg")))
    found = model(picture)
    assert isinstance(found.labels, list) and found.labels == list(found.labels)
    assert found[found.labels == "person"].labels == ["person"] * found.labels.count("person") != []
    assert "person" not in found[(found.labels != "person") & (found.scores > 0.3)].labels != []
    with pytest.raises(yoloscope.InputError):
        found["person" in found.labels]
    before = picture.copy()
    assert (found.draw(picture) != before).any() and (picture == before).all()


def test_a_list_of_pictures_gives_each_ones_objects_in_order(model):
    bus, zidane = (cv2.imread(str(shared(f"pictures/{name}.jpg"))) for name in ("bus", "zidane"))
    found = model([bus, zidane, np.zeros_like(bus)], conf=0.5)
    assert [("bus" in each.labels, "person" in each.labels) for each in found] == [
        (True, True),
        (False, True),
        (False, False),
    ]
    assert model([]) == []
    with pytest.raises(yoloscope.InputError, match="not str"):
        model([bus, "bus.jpg"])


def test_a_program_gets_the_records_and_events_that_run_writes(model, walk, tmp_path):  # noqa: F811
    options = "--line", "gate:in/out=300,0,300,360", "--zone", "all=0,0,640,0,640,360,0,360", "--classes", "person"
    files = "--results", "-", "--events", tmp_path / "events.jsonl"
    written = cli_here(
        "run", walk, "--model", shared("models/yolo-fastest-darknet"), "--device", "cpu", *options, *files
    )
    regions = {
        "lines": {"gate:in/out": [(300, 0), (300, 360)]},
        "zones": {"all": np.array([0, 0, 640, 0, 640, 360, 0, 360])},
    }
    results = list(yoloscope.run(walk, model, classes={0}, **regions))
    assert [result.to_dict() for result in results] == [json.loads(line) for line in written.stdout.splitlines()]
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    own = [(event.event, event.frame, event.side) for result in results for event in result.events]
    assert own == [(event["event"], event["frame"], event["side"]) for event in events]
    assert [kind for kind, *_ in own] == ["enter", "cross", "leave"]
    assert results[-1].counts == {"gate": {"in": 1, "out": 0}, "all": {"inside": 1, "entries": 1, "inside:person": 1}}

    buffer = np.zeros((360, 640, 3), np.uint8)
    reused = (np.copyto(buffer, result.frame.pixels) or (buffer, result.frame.time) for result in results)
    again = list(yoloscope.run(reused, model, classes="person", **regions))
    assert again[-1].counts == results[-1].counts
    assert (again[0].frame.pixels == results[0].frame.pixels).all()


def test_a_bad_picture_beside_a_video_does_not_stop_a_folder(model, walk, tmp_path, caplog):  # noqa: F811
    (tmp_path / "a.jpg").write_text("not a picture")
    shutil.copy(walk, tmp_path / "b.mp4")
    shutil.copy(ROOT / "assets/pictures/astronaut.png", tmp_path / "c.png")
    names = [Path(result.frame.source).name for result in yoloscope.run(tmp_path, model, fps=1)]
    assert (names, "a.jpg" in caplog.text) == (["b.mp4", "b.mp4", "c.png"], True)


def test_a_picture_that_exhausts_the_memory_is_named_and_the_rest_go_on(model, monkeypatch, caplog):
    predict = yoloscope.Model.predict

    def exhausting(self, frame, *more):
        if "chelsea" in frame.source:
            raise MemoryError
        return predict(self, frame, *more)

    monkeypatch.setattr(yoloscope.Model, "predict", exhausting)
    names = [Path(result.frame.source).stem for result in yoloscope.run(ROOT / "assets/pictures/*.png", model)]
    assert (names, "chelsea.png" in caplog.text) == (["astronaut", "coffee"], True)


def test_iterating_over_detections_gives_each_object_with_its_own_mask():
    found = yoloscope.load(shared("models/yolo26n-seg-ir"), "cpu", precision="f32", input_size="export")(
        cv2.imread(str(shared("pictures/zidane.jpg")))
    )
    objects = list(found)
    assert len(objects) == len(found) > 1
    assert [one.labels for one in objects] == [[label] for label in found.labels]
    assert [one.masks for one in objects] == [(mask,) for mask in found.masks]
    assert found[-1].xyxy.tolist() == found.xyxy[-1:].tolist()


def test_a_script_that_ends_with_a_run_still_open_exits_cleanly():
    script = "import sys, yoloscope\nresults = yoloscope.run('demo', sys.argv[1])\nprint(next(results).frame.index)"
    command = [sys.executable, "-c", script, shared("models/yolo-fastest-darknet")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0\n", "")


def test_a_program_hears_of_a_lost_camera_and_stops_from_another_thread(model, cameras):  # noqa: F811
    before, heard = set(threading.enumerate()), []

    def close_elsewhere(event):
        heard.append((event.event, threading.current_thread()))
        threading.Thread(target=results.close, name="process_request").start()

    with yoloscope.run(cameras.url("a"), model, on_event=close_elsewhere) as results:
        for _ in results:
            cameras.down.add("a")
    assert heard == [("lost", threading.current_thread())]
    wait(lambda: all(thread in before or "process_request" in thread.name for thread in threading.enumerate()), 15)


def test_asyncio_times_out_and_returns_while_a_camera_is_down(model, cameras):  # noqa: F811
    async def watch():
        results = yoloscope.run(cameras.url("a"), model)
        await anext(results)
        cameras.down.add("a")
        with pytest.raises(TimeoutError):
            while True:
                await asyncio.wait_for(anext(results), 1)
        cameras.down.clear()
        async for result in results:
            if result.events:
                cameras.down.add("a")
                asyncio.get_running_loop().call_later(0.5, asyncio.current_task().cancel)
                seen.extend(event.event for event in result.events)

    seen = []
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(watch())
    assert seen == ["lost", "restored"]


def test_a_generator_runs_on_the_callers_thread_and_in_step_with_its_results(model):
    steps = []

    def frames():
        for index in range(3):
            steps.append(("frame", index, threading.current_thread()))
            yield np.zeros((64, 64, 3), np.uint8)
        raise KeyError("the program's own")

    with pytest.raises(KeyError, match="own"):
        for result in yoloscope.run(frames(), model, lines={"door": (9, 0, 9, 64)}, blur="person"):
            steps.append(("result", result.frame.index, threading.current_thread()))
    assert steps == [(kind, index, threading.current_thread()) for index in range(3) for kind in ("frame", "result")]


def test_closing_before_the_first_result_loads_and_opens_nothing():
    with yoloscope.run("nowhere.mp4", "nothing.onnx") as results:
        pass
    assert list(results) == []


def test_a_run_that_is_collected_on_one_of_its_own_threads_ends(model, cameras, monkeypatch):  # noqa: F811
    before, is_collected = set(threading.enumerate()), threading.Event()
    kept = [yoloscope.run(cameras.url("a"), model)]
    next(kept[0])

    def let_go(record):
        kept.clear()
        is_collected.set()

    monkeypatch.setattr(logging.getLogger("yoloscope"), "handle", let_go)
    cameras.down.add("a")
    stream = kept[0]._stream
    while not is_collected.wait(1):  # The pipeline meets the outage only once its results have been taken.
        stream.next_update()
    wait(lambda: all(thread in before or "process_request" in thread.name for thread in threading.enumerate()), 15)


def test_closing_from_on_event_keeps_the_events_in_order(model):
    heard = []

    def close_at_once(event):
        heard.append(event.event)
        results.close()

    results = yoloscope.run([PERSON] * 9, model, zones={"a": WHOLE_PICTURE, "b": WHOLE_PICTURE}, on_event=close_at_once)
    list(results)
    assert heard == ["enter", "enter", "leave", "leave"]


def test_a_close_from_inside_the_run_delivers_the_last_events_before_the_loop_ends(model):
    heard = []

    def frames():
        while not heard:
            yield PERSON
        results.close()  # As a signal handler would.
        yield PERSON

    results = yoloscope.run(frames(), model, zones={"a": WHOLE_PICTURE}, on_event=heard.append)
    list(results)
    assert [event.event for event in heard] == ["enter", "leave"]
