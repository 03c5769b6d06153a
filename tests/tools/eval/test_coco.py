import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_masks

from tests.support import shared
from tests.tools.eval.made_up import detected, evaluated
from yoloscope.errors import InputError
from yoloscope.masks import Mask
from yoloscope.tools.eval.coco import read_coco
from yoloscope.tools.eval.matching import match


def document(names=("cat",), **fields):
    return {
        "images": [{"id": "a", "file_name": "a.jpg", "width": 100, "height": 100}],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names)],
        "annotations": [
            {"id": 0, "image_id": "a", "category_id": n, "bbox": [10, 10, 50, 50], **fields} for n in range(len(names))
        ],
    }


def read(folder, content, encoding="utf-8"):
    (folder / "a.jpg").touch()
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    (folder / "a.json").write_text(text, encoding=encoding)
    return read_coco(folder / "a.json")


def first_label(folder, content):
    return read(folder, content).samples[0].labels((100, 100))[0]


def test_pictures_are_found_under_a_labelling_tools_path_and_only_the_missing_are_named(tmp_path):
    data = document()
    data["images"][0]["file_name"] = "C:\\labelled\\a.jpg"
    assert read(tmp_path, data).samples[0].path == tmp_path / "a.jpg"
    data["images"].append({"id": "b", "file_name": "upload/b.jpg"})
    notices = []
    (tmp_path / "a.json").write_text(json.dumps(data))
    dataset = read_coco(tmp_path / "a.json", notify=notices.append)
    assert ([sample.path.name for sample in dataset.samples], dataset.left_out) == (["a.jpg"], 1)
    assert notices[0].kind == "bad_input" and "b.jpg, which does not exist" in notices[0].text
    (tmp_path / "a.jpg").unlink()
    with pytest.raises(InputError, match=r"None of the pictures of a\.json"):
        read_coco(tmp_path / "a.json")


def two_pictures(folder, **second):
    data = document(["cat", "dog"])
    data["images"].append({"id": "b", "file_name": "b.jpg", "width": 200, "height": 100})
    data["annotations"][1] |= {"image_id": "b", **second}
    (folder / "b.jpg").touch()
    return read(folder, data)


@pytest.mark.parametrize("flaw", [{"bbox": [1, 2]}, {"bbox": [9, 9, -5, 5]}, {"category_id": 7}])
def test_a_bad_annotation_costs_only_its_picture(tmp_path, flaw):
    dataset = two_pictures(tmp_path, **flaw)
    assert ([sample.path.name for sample in dataset.samples], dataset.left_out) == (["a.jpg"], 1)
    assert dataset.summary.used == {0}


def test_an_annotation_of_no_listed_picture_costs_nothing(tmp_path):
    assert len(two_pictures(tmp_path, image_id="gone").samples) == 2


def test_one_picture_of_another_size_is_left_out(tmp_path):
    notices = []
    evaluation = evaluated(two_pictures(tmp_path), [detected((0, 0.9, 10, 10, 60, 60))] * 2, (100, 100), notices.append)
    assert (evaluation.pictures, evaluation.headline()) == ([0], 1)
    assert notices[0].kind == "bad_input" and "b.jpg is 100x100" in notices[0].text


def test_a_picture_of_another_size_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"is 10x426, but a\.json says 100x100"):
        read(tmp_path, document()).samples[0].labels((10, 426))


@pytest.mark.parametrize("spelling", [0, "0", 0.0])
def test_a_number_is_the_same_however_it_is_written(tmp_path, spelling):
    label = first_label(tmp_path, document(category_id=spelling, iscrowd=spelling, bbox=[spelling, "10.5", 50, 50]))
    assert (label.class_id, label.crowd, label.xyxy) == (0, False, (0, 10.5, 50, 60.5))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_annotations_are_read_in_any_unicode_encoding(tmp_path, encoding):
    assert read(tmp_path, document(["mèo"]), encoding).classes == ("mèo",)


def test_reported_annotations_in_fractions_are_refused():
    with pytest.raises(InputError, match=r"fractions in 0\.\.1"):
        read_coco(shared("awkward/reported/coco-fractions.json"), shared("pictures"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "not valid JSON"),
        ('{"a":' + "[" * 100_000, "not valid JSON"),
        ("{}", 'no "images"'),
        ("[]", "expected object"),
        (json.dumps(document(bbox=[1, 2])), "bbox"),
        (json.dumps(document(bbox=[1, 2, 3, float("nan")])), "not valid JSON"),
        (json.dumps(document(bbox=[0.1, 0.1, 0.5, 0.5])), "boxes of a.json are fractions"),
        (json.dumps(document(segmentation=[[0.1, 0.1, 0.5, 0.5, 0.1, 0.5]])), "polygons of a.json are fractions"),
        (json.dumps(document(keypoints=[0.2, 0.2, 2])), "keypoints of a.json are fractions"),
        (json.dumps(document(bbox=[50, 50, 90, 90])), "x1, y1, x2, y2"),
        (json.dumps(document(bbox=[1, 2, 3, None])), "bbox"),
        (json.dumps(document(image_id=7)), "not listed"),
        (json.dumps(document(segmentation=[[1, 2, 3, 4, 5, 6, 7]])), "polygon"),
        (json.dumps(document(segmentation={"size": [100, 100], "counts": [5]})), "do not fill"),
        (json.dumps(document(segmentation={"size": [5, 5], "counts": [25]})), "another size"),
    ],
    ids=lambda value: value[:20],
)
def test_damaged_annotations_get_one_message(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, content)


@given(st.integers(0, 2**32 - 1), st.floats(0, 1))
def test_a_compressed_mask_is_read_as_pycocotools_wrote_it(tmp_path, seed, share):
    mask = np.asfortranarray(np.random.default_rng(seed).random((100, 100)) < share**4, np.uint8)
    packed = {"size": [100, 100], "counts": os.fsdecode(coco_masks.encode(mask)["counts"])}
    runs = first_label(tmp_path, document(segmentation=packed)).outline["counts"]
    assert np.array_equal(np.repeat(np.arange(len(runs)) % 2, runs), mask.ravel("F"))


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=7) | st.dictionaries(st.sampled_from(["size", "counts"]), inner),
)


@given(st.sampled_from(["bbox", "segmentation", "keypoints", "area", "iscrowd", "category_id"]), ANYTHING)
def test_any_field_is_refused_or_can_be_scored(tmp_path, field, value):
    try:
        label = first_label(tmp_path, document(**{field: value}))
    except InputError as error:
        assert "a.json" in error.cause
    else:
        mask = Mask(np.ones((2, 2), np.float32), (0, 0), (50, 50), (10, 10, 60, 60))
        found, _ = match(detected((0, 0.9, 10, 10, 60, 60), masks=(mask,)), [label], (100, 100), "mask")
        assert field == "bbox" or not found["alone"][0]
