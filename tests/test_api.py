import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

import yoloscope
from tests.support import ROOT, program, shared

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def model():
    return yoloscope.load(shared("models/yolo-fastest-darknet"), "cpu")


@pytest.mark.parametrize(
    ("example", "printed"),
    list(zip(EXAMPLES, [r"\['person'\].*\d{5,} pixels", r"0\.3 \[.*'person'", "class 0 at"], strict=True)),
    ids=["picture", "video", "heart"],
)
def test_the_documented_examples_run(example, printed, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    local = {'"yolo11n-seg"': "models/yolo11n-seg-ir-dynamic", '"yolo11n.xml"': "models/yolo11n-ir/yolo11n.xml"}
    for name, path in local.items():
        example = example.replace(name, repr(str(shared(path))))
    exec(example, {})
    assert re.search(printed, capsys.readouterr().out, re.DOTALL)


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


def test_iterating_over_detections_gives_each_object_with_its_own_mask():
    found = yoloscope.load(shared("models/yolo26n-seg-ir"), "cpu")(cv2.imread(str(shared("pictures/zidane.jpg"))))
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
