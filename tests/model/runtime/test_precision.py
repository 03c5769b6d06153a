import json
import platform

import cv2
import numpy as np
import pytest

from tests.faulty_device.rig import plug_in  # noqa: F401
from tests.model.made_up import convolutional_detector, opened
from tests.reference import mismatches, reference
from tests.support import cli, shared
from yoloscope.errors import InputError
from yoloscope.model.options import Thresholds
from yoloscope.model.runtime import cache, drivers
from yoloscope.model.runtime.guard import examiner, verdicts
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Frame

WITHOUT_VNNI = {"ONEDNN_MAX_CPU_ISA": "AVX2"}
BF16_CPU = {"OPTIMIZATION_CAPABILITIES": ["FP32", "BF16"], "INFERENCE_PRECISION_HINT": "bf16"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("made-up-cpu")


@pytest.fixture
def bus():
    return cv2.imread(str(shared("pictures/bus.jpg")))


def test_a_sound_quantised_model_runs_at_int8_and_is_checked_once(bus, monkeypatch):
    for _ in range(2):
        notices = []
        model = opened(shared("models/yolo11n-ir"), notices.append, precision="auto")
        assert "bus" in model(bus).labels and (model.precision, notices) == ("int8", [])
        monkeypatch.setattr(examiner, "Examiner", None)


def test_f32_computes_a_quantised_model_in_floats_with_any_number_of_streams(bus):
    model, frame = opened(shared("models/yolov5n-tflite-uint8")), Frame(ArrayPicture(bus))
    one, two = (model.predict(frame, 0.25, job).select(Thresholds()) for job in ("latency", "throughput"))
    assert "bus" in one.labels and sorted(one.labels) == sorted(two.labels)
    assert two.scores == pytest.approx(one.scores, abs=0.08)
    layers = (node.get_rt_info() for node in model.network((1, 1)).engine.compiled.get_runtime_model().get_ops())
    types = {layer["runtimePrecision"].astype(str) for layer in layers if layer["layerType"] == "Convolution"}
    assert types == {"f32"}


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="needs an x86 CPU")
def test_an_integer_path_that_saturates_is_left_although_the_confident_objects_hardly_show_it():
    model = "yolov5n-tflite-uint8"
    done = cli(
        "run", shared("pictures/bus.jpg"), "--model", shared(f"models/{model}"), "--color", "rgb", env=WITHOUT_VNNI
    )
    assert "CPU at int8 gives wrong answers" in done.stderr and "on CPU at f32" in done.stderr
    assert mismatches(json.loads(done.stdout)["objects"], reference(model)["pictures"]["bus.jpg"], 0.75) == []


def test_nothing_that_was_stored_is_used_with_other_instructions(monkeypatch):
    keys = set()
    for limit in ("AVX512_CORE", "AVX512_CORE_VNNI"):  # OpenVINO lists the same capabilities for both
        monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
        keys.add(cache.key_for("CPU", "verdict"))
        assert "BF16" not in drivers.capabilities("CPU")
    assert len(keys) == 2


def test_int8_is_refused_for_a_float_model(tmp_path):
    with pytest.raises(InputError, match="yoloscope optimize"):
        opened(convolutional_detector(tmp_path / "m.onnx", 64, 64), precision="int8")


@pytest.mark.parametrize(
    ("fault", "asked", "used", "words"),
    [
        ({"fault": "corrupt"}, "auto", "f32", "CPU at f32 is used instead"),
        ({"fault": "corrupt", "hint": "THROUGHPUT"}, "auto", "f32", "CPU at bf16 gives wrong answers"),
        ({"fault": "corrupt"}, "bf16", "bf16", "--precision f32 avoids it"),
        ({"fault": "throw"}, "auto", "f32", "CL_OUT_OF_RESOURCES"),
        ({}, "auto", "bf16", ""),
    ],
)
def test_a_cpus_float_type_is_left_if_wrong(plug_in, bus, monkeypatch, home, fault, asked, used, words):  # noqa: F811
    monkeypatch.setenv("YOLOSCOPE_HOME", str(home))
    verdicts.forget_all()
    monkeypatch.setattr(drivers, "_BELOW_BF16", ())
    plug_in({"CPU": {"says": BF16_CPU, "floats": "bf16", **fault}})
    notices = []
    model = opened(shared("models/yolo-fastest-darknet"), notices.append, precision=asked)
    model(np.zeros((64, 64, 3), np.uint8))
    found = model.predict(Frame(ArrayPicture(bus)), 0.25, "throughput").select(Thresholds(0.7))
    warnings = [notice.text for notice in notices if notice.kind == "warning"]
    assert model.precision == used and len(warnings) == bool(words) and words in "".join(warnings)
    assert ("bus" in found.labels) == (asked == "auto")
