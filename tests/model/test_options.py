import pytest
from hypothesis import given
from hypothesis import strategies as st

import yoloscope
from tests.model.made_up import PICTURE, convolutional_detector, opened
from yoloscope.errors import InputError
from yoloscope.model.options import Thresholds, class_ids
from yoloscope.model.runtime import devices
from yoloscope.option_parsers import format_input_size, parse_input_size
from yoloscope.system.folders import MODELS

LABELS = ("person", "traffic light", "7", "xe đạp", "tench, Tinca tinca")


@pytest.mark.parametrize(
    ("wanted", "ids"),
    [
        ("Person, TRAFFIC_light", {0, 1}),
        ("trafficlight,", {1}),
        ("3,0", {0, 3}),
        ("7", {2}),
        ("XE ĐẠP", {3}),
        ("tench, Tinca tinca", {4}),
        ([1, "person"], {0, 1}),
    ],
)
def test_classes_are_found_in_any_spelling(wanted, ids):
    assert class_ids(wanted, LABELS) == ids


@pytest.mark.parametrize(
    ("wanted", "words"), [("persn", "mean 'person'"), ("5", "It has 5"), (" ,", "empty"), ([7], "no class")]
)
def test_an_unknown_class_is_refused(wanted, words):
    with pytest.raises(InputError, match=words):
        class_ids(wanted, LABELS)


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("people", "person"),
        ("Persons", "person"),
        ("cars", "car"),
        ("buses", "bus"),
        ("bikes", "bicycle"),
        ("phone", "cell phone"),
        ("girafe", "giraffe"),
        ("face", None),
    ],
)
def test_a_suggested_class_means_what_was_typed(word, meant):
    coco = (MODELS / "labels/coco80.txt").read_text().splitlines()
    with pytest.raises(InputError, match=f"mean '{meant}'" if meant else "It has 80"):
        class_ids(word, coco)


@pytest.mark.parametrize(
    "arguments",
    [
        {"model": 3},
        {"model": b"m.onnx"},
        {"device": 0},
        {"precision": 32},
        {"labels": ["a", "b"]},
        {"anchors": 1},
        {"input_size": {"width": 640}},
    ],
    ids=str,
)
def test_load_refuses_a_wrong_type_by_the_arguments_name(arguments):
    with pytest.raises(InputError, match=f"{next(iter(arguments))} cannot be of type"):
        yoloscope.load(**arguments)


@pytest.mark.parametrize(
    "arguments",
    [{"conf": "0.5"}, {"conf": None}, {"iou": [1]}, {"max_objects": 2.5}, {"classes": 1.5}, {"classes": [None]}],
    ids=str,
)
def test_a_call_refuses_a_wrong_type(tmp_path, arguments):
    model = opened(convolutional_detector(tmp_path / "m.onnx", 64, 64))
    with pytest.raises(InputError, match="cannot be of type"):
        model(PICTURE, **arguments)


@given(st.integers(32, 4096), st.integers(32, 4096), st.sampled_from(["x", "X", " × "]))
def test_an_input_size_is_width_then_height(width, height, between):
    assert format_input_size(parse_input_size(f"{width}{between}{height}")) == f"{width}x{height}"


@given(st.text() | st.from_regex(r"[0-9x,. -]{0,9}", fullmatch=True))
def test_any_text_is_understood_or_refused(text):
    for parse in (parse_input_size, lambda words: class_ids(words, LABELS)):
        try:
            assert parse(text)
        except InputError as error:
            assert error.remedy


@pytest.mark.parametrize("values", [{"conf": 25}, {"conf": float("nan")}, {"iou": -0.1}, {"max_objects": 0}])
def test_thresholds_out_of_range_are_refused(values):
    with pytest.raises(InputError):
        Thresholds(**values)


def test_an_absent_device_is_refused_with_those_present():
    with pytest.raises(InputError, match=r"no device 'GPU.7'.*Present: CPU"):
        devices.targets("gpu.7", "auto")


def test_a_precision_runs_only_where_the_device_lists_it():
    for precision in devices.PRECISIONS:
        if precision in devices.precisions("CPU", quantised=True):
            assert devices.targets("cpu", precision.upper(), quantised=True) == [devices.Target("CPU", precision)]
        else:
            with pytest.raises(InputError, match="CPU has f32"):
                devices.targets("cpu", precision, quantised=True)
