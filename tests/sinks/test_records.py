import json
from datetime import datetime

import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_masks

from tests.sources.material import mask_of, result
from yoloscope.masks import encode_mask
from yoloscope.regions import Event
from yoloscope.sinks.labels.yolo_format import label_text
from yoloscope.sinks.records.jsonl_csv import event_record

PATCHES = arrays(np.bool_, st.tuples(st.integers(1, 8), st.integers(1, 8)))
MARGINS = st.sampled_from([0, 0, 1, 17, 1100])


@given(PATCHES, MARGINS, MARGINS, MARGINS, MARGINS)
@example(np.ones((3, 3), np.bool_), 0, 0, 0, 0)
@example(np.ones((3, 3), np.bool_), 2, 0, 2, 0)
@example(np.zeros((3, 3), np.bool_), 1, 1, 1, 1)
def test_masks_are_encoded_as_pycocotools_does(inside, left, top, right, bottom):
    whole = np.pad(inside, ((top, bottom), (left, right)))
    expected = coco_masks.encode(np.asfortranarray(whole, np.uint8))
    encoded = encode_mask(mask_of(inside, left, top), whole.shape[::-1])
    assert encoded == {"size": expected["size"], "counts": expected["counts"].decode()}


def test_a_mask_that_overhangs_the_picture_is_clipped():
    encoded = encode_mask(mask_of(np.ones((10, 10), np.bool_), -4, 15), (30, 20))
    assert coco_masks.toBbox(encoded).tolist() == [0, 15, 6, 5]


def test_a_record_has_the_documented_fields():
    assert result("street.mp4", 12).to_dict() == {
        "version": 1,
        "source": "street.mp4",
        "frame": 12,
        "time": 0.48,
        "width": 200,
        "height": 100,
        "objects": [{"label": "person", "class_id": 0, "score": 0.9, "box": [10, 20, 60, 80]}],
    }
    assert result(boxes=()).to_dict()["objects"] == []


def test_each_task_adds_its_own_fields():
    corners = np.array([[[10, 50], [35, 20], [60, 50], [35, 80]]], np.float32)
    assert result(task="obb", corners=corners).to_dict()["objects"][0]["corners"] == corners[0].tolist()
    keypoints = np.array([[[12.5, 30, 0.75], [np.nan, 0, 0]]], np.float32)
    record = result(task="pose", keypoints=keypoints, age_ms=41.26).to_dict()
    assert record["objects"][0]["keypoints"] == [[12.5, 30, 0.75], [0, 0, 0]]
    assert json.loads(json.dumps(record, allow_nan=False))["age_ms"] == 41.3
    assert result(task="classify").to_dict()["objects"] == [{"label": "person", "class_id": 0, "score": 0.9}]
    tracked = result(boxes=[(0, 0, 5, 5)] * 2, track_ids=np.array([7, -1])).to_dict()["objects"]
    assert [found.get("track_id", "none") for found in tracked] == [7, "none"]


def test_an_events_wall_time_is_iso_8601_with_its_zone():
    record = event_record(Event("0", 1.5, 45, 1_700_000_000.25, "cross", "door", 3, "person", "left"))
    assert datetime.fromisoformat(record["wall_time"]) == datetime.fromisoformat("2023-11-14T22:13:20.250Z")


@pytest.mark.parametrize(
    ("fields", "numbers"),
    [
        ({}, [0, 0.175, 0.5, 0.25, 0.6]),
        ({"task": "classify"}, [0]),
        (
            {"task": "pose", "keypoints": np.array([[[20, 30, 0.9], [40, 50, 0.1]]], np.float32)},
            [0, 0.175, 0.5, 0.25, 0.6, 0.1, 0.3, 2, 0, 0, 0],
        ),
        (
            {"task": "obb", "corners": np.array([[[10, 50], [35, -5], [60, 50], [35, 80]]], np.float32)},
            [0, 0.05, 0.5, 0.175, 0, 0.3, 0.5, 0.175, 0.8],
        ),
        ({"boxes": ()}, []),
    ],
)
def test_yolo_labels_are_fractions_of_the_picture(fields, numbers):
    assert [float(word) for word in label_text(result(**fields)).split()] == pytest.approx(numbers)


def test_a_yolo_polygon_covers_every_piece_of_a_mask():
    drawn = np.zeros((100, 200), np.uint8)
    cv2.circle(drawn, (50, 50), 30, 1, -1)
    cv2.rectangle(drawn, (120, 20), (180, 70), 1, -1)
    (line,) = label_text(result(task="segment", masks=(mask_of(drawn > 0),))).splitlines()
    polygon = np.array(line.split()[1:], float).reshape(-1, 2) * (200, 100)
    filled = cv2.fillPoly(np.zeros_like(drawn), [polygon.astype(np.int32)], 1)
    assert (filled & drawn).sum() / (filled | drawn).sum() > 0.98
