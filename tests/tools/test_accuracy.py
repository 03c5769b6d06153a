import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.support import cli, shared
from yoloscope.errors import InputError, ignore
from yoloscope.model.options import ModelOptions
from yoloscope.pipeline.loading import load_model
from yoloscope.tools.eval.accuracy import score_entries, score_model
from yoloscope.tools.eval.annotations import parse_annotations, read_annotations
from yoloscope.tools.eval.categories import pair_classes


def document(names=("cat",), **fields):
    return {
        "images": [{"id": "a", "file_name": "a.jpg", "width": 100, "height": 100}],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names)],
        "annotations": [
            {"id": 0, "image_id": "a", "category_id": n, "bbox": [10, 10, 50, 50], **fields} for n in range(len(names))
        ],
    }


def first_pictures(kind, count):
    whole = json.loads(shared(f"coco/annotations/{kind}_val2017.json").read_text())
    ids = sorted({found["image_id"] for found in whole["annotations"]})[:count]
    images = [image for image in whole["images"] if image["id"] in ids]
    return {**whole, "images": images, "annotations": [a for a in whole["annotations"] if a["image_id"] in ids]}


@pytest.mark.parametrize(
    ("model", "kind", "scored"),
    [
        ("yolo26n-seg-ir", "instances", {"box": "bbox", "mask": "segm"}),
        ("yolov8n-pose-ir", "person_keypoints", {"pose": "keypoints"}),
    ],
)
def test_eval_gives_what_pycocotools_makes_of_the_results_of_run(tmp_path, model, kind, scored):
    part = first_pictures(kind, 5)
    (tmp_path / "truth.json").write_text(json.dumps(part))
    pictures = [shared("coco/val2017") / image["file_name"] for image in part["images"]]
    settings = "--device", "CPU", "--precision", "f32", "--input-size", "320", "--conf", "0.01", "--max-objects", "100"
    model = shared(f"models/{model}")
    done = cli(
        "eval", model, "--annotations", tmp_path / "truth.json", "--images", pictures[0].parent, "--json", *settings
    )
    cli("run", *pictures, "--model", model, "--results", tmp_path / "found.json", "--results-format", "coco", *settings)
    ours, truth = json.loads(done.stdout), COCO(str(tmp_path / "truth.json"))
    assert ours["images"] == 5
    for name, iou_type in scored.items():
        theirs = COCOeval(truth, truth.loadRes(str(tmp_path / "found.json")), iou_type)
        theirs.evaluate(), theirs.accumulate(), theirs.summarize()
        assert theirs.stats[0] > 0.1
        assert [ours[name]["map"], ours[name]["map50"]] == pytest.approx(theirs.stats[:2] * 100, abs=0.1)


def test_the_table_has_a_row_for_each_class_and_shows_names_as_text(tmp_path):
    part = first_pictures("instances", 1)
    next(category for category in part["categories"] if category["name"] == "chair")["name"] = "[red]chair"
    (tmp_path / "truth.json").write_text(json.dumps(part))
    names = shared("models/yolo-fastest-darknet/coco.names").read_text().replace("chair", "[red]chair")
    (tmp_path / "names.txt").write_text(names)
    files = "--annotations", tmp_path / "truth.json", "--labels", tmp_path / "names.txt"
    done = cli("eval", shared("models/yolo-fastest-darknet"), *files, "--images", shared("coco/val2017"))
    assert all(word in done.stdout for word in ("Box mAP50", "[red]chair", "potted plant", "All")), done.stderr


def test_average_precision_of_a_case_worked_out_by_hand():
    truth = parse_annotations(document(), "x").objects  # its id of 0 would never match in pycocotools
    found = [{"image_id": 0, "category_id": 0, "score": 0.9, "bbox": [10, 10, 50, 36]}]
    (score,) = score_entries("box", [(100, 100)], truth, found).values()
    assert (score.map, score.map50) == pytest.approx((50, 100))  # IoU 0.72 passes five thresholds of ten
    assert score_entries("box", [(100, 100)], truth, [])[0].map == 0


def test_any_number_of_keypoints_is_scored():
    truth = parse_annotations(document(keypoints=[20, 20, 2, 40, 40, 2]), "x").objects
    for points, expected in (([20, 20, 1, 40, 40, 1], 100), ([900, 900, 1, 900, 900, 1], 0)):
        found = [{"image_id": 0, "category_id": 0, "score": 0.9, "bbox": [10, 10, 50, 50], "keypoints": points}]
        assert score_entries("pose", [(100, 100)], truth, found)[0].map == pytest.approx(expected)


def test_classes_pair_by_name_whatever_their_order_and_spelling():
    truth, notices = parse_annotations(document(["tv", "Dining_Table", "zebra"]), "x"), []
    assert pair_classes("m", ["diningtable", "cat", "tvmonitor"], truth, None, notices.append) == {0: 1, 2: 0}
    assert "zebra" in notices[0].text
    assert pair_classes("m", ["m\u00e8o"], parse_annotations(document(["me\u0300o"]), "x"), None, ignore) == {0: 0}


def test_a_stray_shared_name_is_refused_unless_it_is_asked_for():
    truth, labels = parse_annotations(document(["car", "helmet", "vest"]), "x"), ["cat", "dog", "car"]
    with pytest.raises(InputError, match="do not fit"):
        pair_classes("m", labels, truth, None, ignore)
    assert pair_classes("m", labels, truth, {2}, ignore) == {2: 0}


@pytest.mark.parametrize(
    ("model", "kind", "words"),
    [
        ("custom-traffic-vi-ir", "instances", "do not fit"),
        ("yolov8n-pose-ir", "instances", "has no keypoints"),
        ("yolo-fastest-darknet", "resized", "but x says 10x426"),
    ],
)
def test_annotations_that_do_not_fit_are_refused(model, kind, words):
    part = first_pictures("instances", 1)
    if kind == "resized":
        part["images"][0]["width"] = 10
    truth = parse_annotations(part, "x")
    loaded = load_model(str(shared(f"models/{model}")), ModelOptions("CPU"))
    with pytest.raises(InputError, match=words):
        score_model(loaded, truth, truth.find_pictures(shared("coco/val2017")))


def test_pictures_are_found_under_a_labelling_tools_path_and_missed_clearly(tmp_path):
    data = document()
    data["images"][0]["file_name"] = "C:\\labelled\\a.jpg"
    with pytest.raises(InputError, match="1 of the 1 pictures"):
        parse_annotations(data, "x").find_pictures(tmp_path)
    (tmp_path / "a.jpg").touch()
    assert parse_annotations(data, "x").find_pictures(tmp_path) == [tmp_path / "a.jpg"]


def test_only_the_pictures_that_are_really_missing_are_named(tmp_path):
    data = document()
    data["images"] = [{"id": name, "file_name": f"upload/{name}.jpg"} for name in "ab"]
    (tmp_path / "a.jpg").touch()
    with pytest.raises(InputError, match=r"1 of the 2 pictures .* b\.jpg"):
        parse_annotations(data, "x").find_pictures(tmp_path)


@pytest.mark.parametrize("spelling", [0, "0", 0.0])
def test_an_id_is_the_same_however_its_number_is_written(spelling):
    assert parse_annotations(document(category_id=spelling), "x").objects[0]["category_id"] == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_annotations_are_read_in_any_unicode_encoding(tmp_path, encoding):
    (tmp_path / "a.json").write_text(json.dumps(document(["mèo"]), ensure_ascii=False), encoding=encoding)
    assert read_annotations(tmp_path / "a.json").categories == ("mèo",)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", 'no "images"'),
        (json.dumps(document(bbox=[1, 2])), "bbox"),
        (json.dumps(document(bbox=[1, 2, 3, float("nan")])), "bbox"),
        (json.dumps(document(bbox=[1, 2, 3, None])), "bbox"),
        (json.dumps(document(image_id=7)), "not listed"),
        (json.dumps(document(segmentation=[[1, 2, 3, 4, 5, 6, 7]])), "polygon"),
        (json.dumps(document(segmentation={"size": [100, 100], "counts": [5]})), "do not fill"),
        (json.dumps(document(segmentation={"size": [5, 5], "counts": [25]})), "another size"),
    ],
    ids=lambda value: value[:20],
)
def test_damaged_annotations_get_one_message(tmp_path, content, words):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(InputError, match=words):
        read_annotations(tmp_path / "a.json")


@given(st.integers(0, 2**32 - 1), st.floats(0, 1))
def test_a_compressed_mask_is_read_as_pycocotools_wrote_it(seed, share):
    mask = np.asfortranarray(np.random.default_rng(seed).random((100, 100)) < share**4, np.uint8)
    packed = {"size": [100, 100], "counts": os.fsdecode(coco_masks.encode(mask)["counts"])}
    runs = parse_annotations(document(segmentation=packed), "x").objects[0]["segmentation"]["counts"]
    assert np.array_equal(np.repeat(np.arange(len(runs)) % 2, runs), mask.ravel("F"))


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=7) | st.dictionaries(st.sampled_from(["size", "counts"]), inner),
)


@given(st.sampled_from(["bbox", "segmentation", "keypoints", "area", "iscrowd", "category_id"]), ANYTHING)
def test_any_field_is_refused_or_can_be_scored(field, value):
    try:
        truth = parse_annotations(document(**{field: value}), "x").objects
    except InputError as error:
        assert "entry 1" in error.cause
    else:
        assert set(score_entries("mask", [(100, 100)], truth, [])) <= {0}
