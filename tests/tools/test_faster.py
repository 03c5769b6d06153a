import importlib.util
import itertools
import threading

import cv2
import pytest

import yoloscope
from tests.faulty_device.rig import workers
from tests.model.made_up import convolutional_detector, opened
from tests.support import shared
from yoloscope.errors import Cancelled, YoloscopeError
from yoloscope.gui.state.model_list import list_models
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime.agreement import Agreement
from yoloscope.results import ArrayPicture, Frame
from yoloscope.tools.quantize import faster, library
from yoloscope.tools.quantize.faster import Gain, made_earlier, make_faster


@pytest.fixture(autouse=True)
def own_library(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "settings_folder", lambda: tmp_path / "settings")
    monkeypatch.setattr(faster, "FRAMES", 20)


def camera():
    """Endless, at 30 FPS."""
    bus = cv2.resize(cv2.imread(str(shared("pictures/bus.jpg"))), (240, 320))
    return (Frame(ArrayPicture(bus[n % 7 :, n % 5 :][:312, :232].copy()), time=n / 30) for n in itertools.count())


def test_a_model_is_calibrated_on_a_camera_kept_listed_and_found_again(monkeypatch):
    monkeypatch.setattr(faster, "LEAST_SPEED_UP", 0)  # no test depends on a timing
    path, shares = shared("models/yolo-fastest-darknet"), []
    model, options = opened(path), ModelOptions("CPU")
    assert made_earlier(model) is None
    gain = make_faster(model, options, camera(), on_progress=lambda text, share: shares.append(share))
    assert gain.objection is None and gain.agreement.expected >= 5
    assert shares == sorted(shares) and shares[0] == 0 and 0.9 < shares[-1] <= 1
    assert made_earlier(model).name == gain.name
    assert (gain.name, "yolo-fastest-darknet INT8") in [(listing.name, listing.title) for listing in list_models([])]
    int8 = yoloscope.load(gain.name, "CPU")
    found = int8(cv2.imread(str(shared("pictures/bus.jpg"))), conf=0.5)
    assert int8.spec.quantised and {"bus", "person"} <= set(found.labels)


@pytest.mark.parametrize("moment", ["Taking frames", "Reading the model"])
def test_cancelling_ends_the_child_and_leaves_nothing(tmp_path, moment):
    model, cancel = opened(convolutional_detector(tmp_path / "m.onnx", 64, 64)), threading.Event()
    with pytest.raises(Cancelled):
        make_faster(
            model,
            ModelOptions("CPU"),
            camera(),
            cancel=cancel,
            on_progress=lambda text, _: text == moment and cancel.set(),
        )
    assert not workers() and not list(library.root().glob("*"))


@pytest.mark.parametrize(
    ("int8_fps", "agreement", "words"),
    [
        (20, Agreement(20, 0, 20, 0), None),
        (10.5, Agreement(20, 0, 20, 0), "not clearly faster"),
        (20, Agreement(20, 6, 14, 0), "misses 6 of 20"),
        (20, Agreement(), "too little"),
    ],
)
def test_it_takes_both_speed_and_proven_answers(int8_fps, agreement, words):
    objection = Gain(10, int8_fps, agreement).objection
    assert words in objection if words else objection is None


def test_a_retrained_file_of_the_same_name_has_no_int8_form_yet(tmp_path):
    path = convolutional_detector(tmp_path / "best.onnx", 64, 64)
    (made := tmp_path / "made").mkdir()
    library.root().mkdir(parents=True)
    faster._keep(made, faster._folder(opened(path)), library.Optimized(1, str(path), 2, 1))
    assert made_earlier(opened(path)).speed_up == 2
    assert made_earlier(opened(convolutional_detector(path, 64, 64, channels=1))) is None


def test_without_nncf_the_command_that_installs_it_is_given(tmp_path, monkeypatch):
    model, find = opened(convolutional_detector(tmp_path / "m.onnx", 64, 64)), importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "nncf" else find(name))
    with pytest.raises(YoloscopeError, match=r"pip install .*nncf"):
        make_faster(model, ModelOptions("CPU"), "demo")
