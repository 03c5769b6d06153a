import importlib.util
import itertools
import threading

import numpy as np
import pytest

import yoloscope
from tests.faulty_device.rig import workers
from tests.model.made_up import convolutional_detector, opened
from yoloscope.errors import Cancelled, YoloscopeError
from yoloscope.gui.state.model_list import list_models
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime.agreement import Agreement
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Frame
from yoloscope.tools.quantize import faster, library
from yoloscope.tools.quantize.faster import Gain, make_faster


@pytest.fixture(autouse=True)
def own_library(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "settings_folder", lambda: tmp_path / "settings")
    monkeypatch.setattr(faster, "FRAMES", 20)


def camera():
    """Endless, at 30 FPS."""
    noise = np.random.default_rng(0)
    return (Frame(ArrayPicture(noise.integers(0, 256, (64, 64, 3), np.uint8)), time=n / 30) for n in itertools.count())


def test_a_model_is_calibrated_on_a_camera_kept_and_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(faster, "LEAST_SPEED_UP", 0)  # no test depends on a timing
    monkeypatch.setattr(faster, "_LEAST_OBJECTS", 0)  # test_optimize.py has the trained models
    model, shares = opened(convolutional_detector(tmp_path / "m.onnx", 64, 64)), []
    gain = make_faster(model, ModelOptions("CPU"), camera(), on_progress=lambda text, share: shares.append(share))
    assert gain.objection is None and gain.float_fps > 0 and gain.int8_fps > 0
    assert shares == sorted(shares) and shares[0] == 0 and 0.9 < shares[-1] <= 1
    assert (gain.name, "m.onnx INT8") in [(listing.name, listing.title) for listing in list_models([])]
    int8 = yoloscope.load(gain.name, "CPU")
    assert int8.spec.quantised and int8.labels == model.labels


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


def test_a_retrained_file_of_the_same_name_gets_a_copy_of_its_own(tmp_path):
    path = convolutional_detector(tmp_path / "best.onnx", 64, 64)
    before = faster._folder(opened(path), "0", "auto")
    assert faster._folder(opened(path), "0", "auto") == before
    assert faster._folder(opened(convolutional_detector(path, 64, 64, channels=1)), "0", "auto") != before


def test_a_copy_whose_receipt_names_no_source_is_listed():
    (folder := library.root() / "0123" / "m-int8").mkdir(parents=True)
    (folder / library.RECEIPT).write_text('{"version":1,"original":"m.onnx","speed_up":2.0,"agreement":0.9,"name":""}')
    assert str(folder) in [listing.name for listing in list_models([])]


def test_without_nncf_the_command_that_installs_it_is_given(tmp_path, monkeypatch):
    model, find = opened(convolutional_detector(tmp_path / "m.onnx", 64, 64)), importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "nncf" else find(name))
    with pytest.raises(YoloscopeError, match=r"pip install .*nncf"):
        make_faster(model, ModelOptions("CPU"), "demo")
