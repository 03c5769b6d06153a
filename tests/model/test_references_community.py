"""Real models of other families than Ultralytics'."""

import shutil

import pytest

from tests.model.made_up import opened
from tests.model.real_models import assert_matches, objects
from tests.reference import iou, reference
from tests.support import cli_here, shared
from yoloscope.errors import InputError
from yoloscope.model.identify.hints import Hints

MODELS = [
    *("st-yolo11n-w4-qdq", "yolo-fastest-xl", "v5lite-e-320", "yolov5n-0.5-face", "yolov8-lite-t-face"),
    *("yolo-fastestv2-pi", "fastestdet"),
]


def test_flat_rows_with_shared_classes_need_their_anchors_and_then_match_the_same_network_as_grids():
    with pytest.raises(InputError, match=r"(?s)need their anchors.*\[605, 95\]"):
        opened(shared("models/yolo-fastestv2-onnx"))
    model = opened(shared("models/yolo-fastestv2-onnx"), anchors=shared("community/anchors/yolo-fastestv2-pi.txt"))
    assert_matches(model, "yolo-fastestv2-pi", "community/")


@pytest.mark.parametrize("name", MODELS)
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
        opened(folder, anchors=tmp_path / "a.json", overrides=Hints(color="rgb"))
    (tmp_path / "a.txt").write_text("30,30, 15,15, 7.5,7.5")
    with pytest.raises(InputError, match=r"3 \+ 3 \+ 3 boxes a cell, but 3 anchors"):
        opened(folder, anchors=tmp_path / "a.txt")


LANDMARKS, LANDMARK_ANCHORS = "community/yolov5-rm-landmarks", "community/anchors/yolov5-rm-landmarks.txt"


def test_keypoints_beside_several_classes_are_refused_until_their_number_is_given():
    """It has 5 landmarks, of which the last was never trained, and 14 class scores."""
    inspect = "inspect", shared(LANDMARKS), "--anchors", shared(LANDMARK_ANCHORS), "--json"
    refused = cli_here(*inspect)
    assert refused.returncode == 2 and "--keypoints N,2" in " ".join(refused.stderr.split())
    assert "5 + 14 + 5 keypoints" in cli_here(*inspect, "--keypoints", "5,2").stdout


def test_class_names_beside_the_model_say_where_its_keypoints_end(tmp_path):
    path = shutil.copy(shared(LANDMARKS) / "model.onnx", tmp_path)
    (tmp_path / "labels.txt").write_text("\n".join("abcdefghijklmn"))
    model = opened(path, anchors=shared(LANDMARK_ANCHORS))
    (plate,) = objects(model, "armor-2.jpg")
    assert (len(model.labels), len(plate["keypoints"])) == (14, 5)
