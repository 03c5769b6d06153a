import threading

import numpy as np
import pytest

from tests.faulty_device.rig import plug_in  # noqa: F401
from tests.model.made_up import convolutional_detector, opened
from yoloscope.model.runtime import devices
from yoloscope.model.runtime.devices import Target
from yoloscope.model.runtime.engine import DeviceError
from yoloscope.model.runtime.guard import verdicts
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Frame

PIXELS = np.zeros((64, 64, 3), np.uint8)


@pytest.fixture
def plug(plug_in, monkeypatch):  # noqa: F811
    """Every device has passed its check."""
    monkeypatch.setattr(verdicts, "recall", lambda key: verdicts.Verdict(frames=100))
    return plug_in


def gpu(vendor, kind):
    return {"says": {"DEVICE_ARCHITECTURE": f"GPU: vendor={vendor} arch=v12.0.0", "DEVICE_TYPE": f"Type.{kind}"}}


def test_auto_prefers_intels_gpus_and_among_them_a_discrete_one(plug):
    gpus = gpu("0x8086", "INTEGRATED"), gpu("0x10de", "DISCRETE"), gpu("0x8086", "DISCRETE")
    plug({"NPU": {}, **{f"GPU.{number}": one for number, one in enumerate(gpus)}})
    assert [target.device for target in devices.targets("auto", "f32")] == ["GPU.2", "GPU.0", "GPU.1", "NPU", "CPU"]


@pytest.mark.parametrize(
    ("capabilities", "hint", "precision"),
    [
        (["FP16", "INT8", "EXPORT_IMPORT"], None, "f16"),  # an NPU
        (["FP32", "FP16", "INT8"], "f16", "f16"),  # an Intel GPU, or an Arm CPU
        (["FP32", "BIN"], "f16", "f32"),  # another maker's GPU
        (["BF16", "FP32", "FP16"], "f32", "f32"),  # Lunar Lake's CPU
    ],
)
def test_a_devices_own_precision_is_one_that_it_has(plug, capabilities, hint, precision):
    plug({"GPU": {"says": {"OPTIMIZATION_CAPABILITIES": capabilities, "INFERENCE_PRECISION_HINT": hint}}})
    assert devices.targets("gpu", "auto") == [Target("GPU", precision)]


def test_a_device_that_answers_no_question_does_not_stop_auto(plug, tmp_path):
    silent = dict.fromkeys(("OPTIMIZATION_CAPABILITIES", "DEVICE_TYPE", "FULL_DEVICE_NAME", "INFERENCE_PRECISION_HINT"))
    plug({"GPU": {"says": silent, "fault": "refuse"}})
    model = opened(convolutional_detector(tmp_path / "m.onnx", 64, 64), device="AUTO", precision="auto")
    model(PIXELS)
    assert model.device == "CPU"


def test_a_fault_that_only_a_loaded_network_has_shows_in_the_first_run(plug, tmp_path):
    plug({"GPU": {"fault": "throw", "loaded": True}})
    with pytest.raises(DeviceError, match="CL_OUT_OF_RESOURCES"):
        opened(convolutional_detector(tmp_path / "m.onnx", 64, 64), device="GPU")(PIXELS)


def test_a_watched_devices_frames_are_converted_on_the_callers_thread(plug, tmp_path):
    threads = set()

    class Noting(ArrayPicture):
        def pixels(self, size=None):
            threads.add(threading.current_thread())
            return super().pixels(size)

    plug({"GPU": {}})
    opened(convolutional_detector(tmp_path / "m.onnx", 64, 64), device="GPU").predict(Frame(Noting(PIXELS)), 0.5)
    assert threads == {threading.current_thread()}
