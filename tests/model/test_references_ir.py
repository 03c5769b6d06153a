import shutil

import pytest

from tests.model.made_up import opened
from tests.reference import iou, mismatches, reference
from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.imaging.image_file import read_picture
from yoloscope.model.identify.hints import Hints
from yoloscope.results import ArrayPicture, Frame, Result
from yoloscope.sinks.records.fields import result_record

IR_MODELS = [
    *("yolo11n-ir", "yolo11n-seg-ir-dynamic", "yolo26n-ir", "yolo26n-seg-ir", "yolov8n-ir-nms-bare"),
    *("yolov8n-pose-ir", "custom-armor-pose-ir", "custom-traffic-vi-ir", "yolo11n-ir-dynamic", "yolov8n-ir"),
]
OTHER_MODELS = [
    *("yolo26n-obb-tflite", "yolo26n-cls-tflite", "yolov8n-tflite", "yolo11n-seg-tflite", "yolo11n-tflite-int8io"),
    *("yolov5n-tflite-uint8", "yolov5n-onnx-fp16", "yolox-nano-onnx", "yolo-fastest-tflite-raw"),
    *("yolo-lc-v2region-tflite", "split-output-tflite", "region-darkflow-pb"),
]
COMMUNITY_MODELS = [
    *("st-yolo11n-w4-qdq", "yolo-fastest-xl", "v5lite-e-320", "yolov5n-0.5-face", "yolov8-lite-t-face"),
    *("yolo-fastestv2-pi", "fastestdet"),
]


def objects(model, picture):
    pixels = read_picture(shared(f"pictures/{picture}"))
    return result_record(Result(Frame(ArrayPicture(pixels)), model(pixels)))["objects"]


def assert_matches(model, name, folder=""):
    expected = reference(name, folder)
    for picture, wanted in expected["pictures"].items():
        assert mismatches(objects(model, picture), wanted, 0.75 if expected["by"] == "numpy" else 0.85) == [], picture


@pytest.mark.parametrize("name", IR_MODELS + OTHER_MODELS)
def test_a_real_export_opens_from_its_folder_and_matches_its_reference(name):
    fit = "letterbox" if reference(name).get("options") else None
    model = opened(shared(f"models/{name}"), overrides=Hints(fit=fit))
    assert_matches(model, name)
    for wanted in (thing for things in reference(name)["pictures"].values() for thing in things):
        assert model.labels[wanted["class_id"]].replace("_", " ") == wanted["label"].replace("_", " ")


@pytest.mark.parametrize(
    ("name", "strip"),
    [("yolo26n-seg-ir", False), ("custom-armor-pose-ir", False), *((name, True) for name in IR_MODELS[1:6])],
)
def test_an_ir_gives_the_same_objects_without_its_metadata(tmp_path, name, strip):
    source = next(shared(f"models/{name}").glob("*.xml"))
    text = source.read_text(encoding="utf-8")
    if strip:
        text = text[: text.rindex("</edges>")] + "</edges></net>"
    (tmp_path / "m.xml").write_text(text, encoding="utf-8")
    shutil.copyfile(source.with_suffix(".bin"), tmp_path / "m.bin")
    assert ("<labels " in text or "<names " in text) != strip
    model = opened(tmp_path)
    assert len(model.labels) == len(opened(source).labels)
    assert_matches(model, name)


def test_the_darknet_model_finds_what_its_authors_code_does():
    found = objects(opened(shared("models/yolo-fastest-darknet")), "bus.jpg")[:3]
    assert [thing["label"] for thing in found] == ["person", "bus", "person"]
    assert [thing["score"] for thing in found] == pytest.approx([0.96, 0.90, 0.81], abs=0.03)


def test_flat_rows_with_shared_classes_need_their_anchors_and_then_match_the_same_network_as_grids():
    with pytest.raises(InputError, match=r"(?s)need their anchors.*\[605, 95\]"):
        opened(shared("models/yolo-fastestv2-onnx"))
    model = opened(shared("models/yolo-fastestv2-onnx"), anchors=shared("community/anchors/yolo-fastestv2-pi.txt"))
    assert_matches(model, "yolo-fastestv2-pi", "community/")


@pytest.mark.parametrize("name", COMMUNITY_MODELS)
def test_another_familys_export_matches_its_reference(name):
    anchors = next(shared("community/anchors").glob(f"{name}.*"), None)
    if anchors:
        with pytest.raises(InputError, match="need their anchors"):
            opened(shared(f"community/{name}"))
    fit = reference(name, "community/")["options"][1]
    assert_matches(opened(shared(f"community/{name}"), anchors=anchors, overrides=Hints(fit=fit)), name, "community/")


def test_anchors_in_cells_need_no_unit_and_the_wrong_ones_are_refused(tmp_path):
    folder, plain = shared("community/st-yolox-nano"), shared("community/anchors/st-yolox-nano.txt")
    people = [thing for thing in reference("yolo11n-ir")["pictures"]["bus.jpg"] if thing["class_id"] == 0]
    found = [thing for thing in objects(opened(folder, anchors=plain), "bus.jpg") if thing["score"] > 0.9]
    assert len(found) == 4
    assert all(max(iou(thing["box"], person["box"]) for person in people) > 0.6 for thing in found)
    (tmp_path / "a.json").write_text(f'{{"unit": "pixel", "anchors": [{plain.read_text()}]}}')
    with pytest.raises(InputError, match="specks"):
        opened(folder, anchors=tmp_path / "a.json")
    (tmp_path / "a.txt").write_text("30,30, 15,15, 7.5,7.5")
    with pytest.raises(InputError, match=r"3 \+ 3 \+ 3 boxes a cell, but 3 anchors"):
        opened(folder, anchors=tmp_path / "a.txt")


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


@pytest.mark.parametrize("name", ["yolo11n-ir", "yolo26n-seg-ir", "yolov8n-pose-ir"])
def test_a_static_export_is_refitted_to_the_picture_and_finds_the_same_people(name):
    model = opened(shared(f"models/{name}"), input_size="auto")
    found = [thing for thing in objects(model, "zidane.jpg") if thing["class_id"] == 0]
    width, height = model.network((1280, 720)).engine.size
    assert (width, height / width) == (model.spec.size[0], 0.6)
    wanted = [thing for thing in reference(name)["pictures"]["zidane.jpg"] if thing["class_id"] == 0]
    boxes_only = (
        [{**thing, "score": 0.6} for thing in found],
        [
            {key: thing[key] for key in ("label", "class_id", "box")} | {"score": 0.6}
            for thing in wanted
            if thing["score"] > 0.5
        ],
    )
    assert boxes_only[1]
    assert mismatches(*boxes_only, 0.8) == []
