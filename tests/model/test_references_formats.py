"""Real TFLite, ONNX, TensorFlow and darknet models."""

import pytest

from tests.model.made_up import opened
from tests.model.real_models import assert_opens_and_matches, objects
from tests.support import shared
from yoloscope.errors import InputError

MODELS = [
    *("yolo26n-obb-tflite", "yolo26n-cls-tflite", "yolov8n-tflite", "yolo11n-seg-tflite", "yolo11n-tflite-int8io"),
    *("yolov5n-tflite-uint8", "yolov5n-onnx-fp16", "yolox-nano-onnx", "yolo-fastest-tflite-raw"),
    *("yolo-lc-v2region-tflite", "split-output-tflite", "region-darkflow-pb"),
]


@pytest.mark.parametrize("name", MODELS)
def test_a_real_export_opens_from_its_folder_and_matches_its_reference(name):
    assert_opens_and_matches(name)


def test_the_darknet_model_finds_what_its_authors_code_does():
    found = objects(opened(shared("models/yolo-fastest-darknet")), "bus.jpg")[:3]
    assert [thing["label"] for thing in found] == ["person", "bus", "person"]
    assert [thing["score"] for thing in found] == pytest.approx([0.96, 0.90, 0.81], abs=0.03)


def test_wrong_labels_are_refused_with_the_arithmetic_and_passed_over_when_they_only_lie_nearby():
    folder, notices = shared("models/region-darkflow-pb"), []
    with pytest.raises(InputError, match=r"(?s)1 class.*20 labels.*30 channels = 5 anchors × \(5 \+ 1\).*need 125"):
        opened(folder, labels=folder / "wrong-20-labels.txt")
    assert opened(folder, notices.append).labels == ("person",)
    assert "wrong-20-labels.txt is passed over" in notices[0].text


def test_80_unnamed_classes_are_said_to_be_assumed():
    notices = []
    assert opened(shared("models/yolov5n-tflite-uint8"), notices.append).labels[5] == "bus"
    assert any("assumed to be COCO's" in notice.text for notice in notices)
