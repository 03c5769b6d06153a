import json
import os
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import yoloscope
from tests.model.made_up import convolutional_detector, opened
from tests.reference import mismatches, reference
from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.model import own_metadata
from yoloscope.model.identify.hints import Hints
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Frame
from yoloscope.tools.quantize import optimizing
from yoloscope.tools.quantize.optimizing import optimize_model
from yoloscope.tools.quantize.quantising import decoding_nodes, fragile_nodes, quantised, shrunk, split


def spec_of(name, options=None):
    return Recipe(
        name,
        shared(f"checkpoints/{name}" if name.endswith(".pt") else f"models/{name}"),
        None,
        options or ModelOptions(),
    ).read()


def test_a_quantised_yolox_reopens_with_its_conventions_and_finds_the_same_objects(tmp_path):
    output, source = tmp_path / "new" / "int8", shared("videos/person-dog-720p.mp4")
    # With CI set, the telemetry libraries would be silent of their own accord.
    spy = "import sys\nfrom yoloscope.cli.main import main\nfrom yoloscope.tools.quantize import optimizing\n"
    spy += "optimizing._TIMED_SECONDS = 0\ntry: main()\nfinally: "
    spy += "print(type(sys.modules['nncf.telemetry.wrapper'].telemetry).__name__, file=sys.stderr)"
    command = "optimize", shared("models/yolox-nano-onnx"), "--source", source, "--frames", "20", "--output", output
    env = {name: value for name, value in os.environ.items() if not name.endswith("CI") and "PYTEST" not in name}
    done = subprocess.run([sys.executable, "-c", spy, *command, "--json"], capture_output=True, text=True, env=env)
    assert done.returncode == 0 and done.stderr.splitlines()[-1] != "NNCFTelemetry", done.stderr
    figures = json.loads(done.stdout)
    assert (figures["calibration_frames"], figures["held_out_frames"]) == (16, 4) and figures["agreement"] > 0.8
    assert figures["bytes"]["int8"] < figures["bytes"]["float"] and figures["speed_up"] > 0
    assert [file.name for file in tmp_path.iterdir()] == ["new"] and len(list(output.iterdir())) == 3

    model = yoloscope.load(output, "CPU", precision="f32", input_size="export")
    facts = model.spec.describe()
    assert (facts["head"], facts["weights"], facts["labels"][5]) == ("yolox", "INT8", "bus")
    assert (facts["preprocessing"]["color"], facts["preprocessing"]["scale"]) == ("bgr", [1])
    assert facts["origins"]["color"] == "metadata.yaml"
    assert "FakeQuantize" not in {node.get_type_name() for node in decoding_nodes(model.spec.export.graph)}
    found = model(cv2.imread(str(shared("pictures/bus.jpg"))))
    rows = zip(found.labels, found.class_ids, found.scores, found.xyxy.tolist(), strict=True)
    objects = [dict(zip(("label", "class_id", "score", "box"), row, strict=True)) for row in rows]
    assert mismatches(objects, reference("yolox-nano-onnx")["pictures"]["bus.jpg"], 0.75) == []


def test_the_decoding_starts_after_the_last_learned_convolution():
    kinds = [node.get_type_name() for node in decoding_nodes(spec_of("yolo11n-ir").export.graph)]
    assert {"Softmax", "Sigmoid", "Concat"} <= set(kinds) and "Swish" not in kinds
    assert kinds.count("Convolution") == 1  # the one that sums each side's bins


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("yolo-fastest-darknet", Hints()),
        ("yolo-fastest-tflite-raw", Hints()),
        ("yolo26n-seg-ir", Hints()),
        ("yolo26n.pt", Hints()),
        ("yolov8n-pose.pt", Hints()),
        ("yolov5n-onnx-fp16", Hints(color="bgr", fit="stretch", mean=(1.0, 2.0, 3.0), scale=(250.0,))),
    ],
)
def test_every_fact_about_a_model_survives_in_its_metadata(tmp_path, name, overrides):
    options = ModelOptions(overrides=replace(overrides, origins=dict.fromkeys(vars(overrides), "a test")))
    spec = spec_of(name, options)
    spec = replace(spec, labels=("no", *spec.labels[1:]))
    own_metadata.mark(spec.export.graph)
    optimizing._save(spec.export.graph, tmp_path / "copy.xml", spec, options)
    copy = Recipe("copy", tmp_path, None, ModelOptions()).read()
    for fact in ("head", "labels", "preprocessing", "fit", "pad", "size", "stride"):
        assert getattr(copy, fact) == getattr(spec, fact)


@given(
    st.sampled_from(["version", "task", "head", "size", "stride", "fit", "pad", "color", "mean", "scale", "anchors"]),
    st.recursive(st.text("0123.-a", max_size=4), lambda inner: st.lists(inner, max_size=3)),
)
def test_an_edited_metadata_value_is_used_or_refused_but_never_dropped(field, value):
    try:
        hints = own_metadata.own_hints({"yoloscope": {"version": "1", field: value}})
    except InputError as error:
        assert "metadata.yaml" in error.cause
    else:
        assert field == "version" or getattr(hints, field) is not None


def test_edited_metadata_may_give_one_number_without_brackets():
    hints = own_metadata.own_hints({"yoloscope": {"version": "1", "mean": "127.5", "scale": "255", "suppressed": "no"}})
    assert (hints.mean, hints.scale, hints.suppressed) == ((127.5,), (255.0,), False)


def test_the_frames_that_check_are_two_stretches_that_did_not_calibrate():
    calibration, held_out = split(range(50))
    assert held_out == [*range(20, 25), *range(45, 50)] and sorted(calibration + held_out) == list(range(50))


@pytest.mark.parametrize(
    ("model", "source", "present", "words"),
    [
        ("yolo11n-ir", "videos/car-detection.mp4", None, "already quantised"),
        ("yolo-lc-v2region-tflite", "videos/car-detection.mp4", None, "already quantised"),
        ("yolo-fastest-darknet", "pictures/bus.jpg", None, "1 frame is too few"),
        ("yolo-fastest-darknet", "videos/car-detection.mp4", "metadata.yaml", "already exists"),
        ("yolo-fastest-darknet", "videos/car-detection.mp4", "other.xml", "holds another model"),
    ],
)
def test_what_cannot_be_quantised_gets_a_clear_message_and_nothing_is_written(tmp_path, model, source, present, words):
    if present:
        (tmp_path / present).write_text("mine")
    with pytest.raises(InputError, match=words):
        optimize_model(spec_of(model), ModelOptions(), [str(shared(source))], tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"] * bool(present)


def test_a_model_calibrated_on_a_dark_scene_does_not_clip_a_bright_one(tmp_path):
    spec = opened(convolutional_detector(tmp_path / "m.onnx", 64, 64)).spec
    night = [ArrayPicture(np.full((64, 64, 3), level, np.uint8)) for level in range(20)]
    graph = quantised(spec, night, lambda: None)
    (rounding,) = (target.get_node() for target in graph.input(0).get_target_inputs())
    assert rounding.get_type_name() == "FakeQuantize"
    assert rounding.input_value(2).get_node().data.max() > 0.9  # the top of its range, where white is 1


def test_only_a_network_that_starts_with_depthwise_layers_keeps_its_stem_in_float(tmp_path):
    kinds = [node.get_type_name() for node in fragile_nodes(spec_of("yolo-fastest-darknet").export.graph)]
    assert "GroupConvolution" in kinds and kinds.count("Convolution") + kinds.count("GroupConvolution") == 8
    assert fragile_nodes(opened(convolutional_detector(tmp_path / "m.onnx", 64, 64)).spec.export.graph) == []


@pytest.mark.parametrize(("stored", "calibrated"), [((960, 1080), (320, 180)), ((80, 90), (160, 90))])
def test_half_width_video_is_calibrated_on_in_its_true_shape(tmp_path, stored, calibrated):
    spec = opened(convolutional_detector(tmp_path / "m.onnx", 320, 320)).spec
    frame = Frame(ArrayPicture(np.zeros((*stored[::-1], 3), np.uint8)), widening=2)
    assert shrunk(spec, [frame] * 20)[0].size == calibrated
