import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yoloscope.masks import Mask
from yoloscope.model.identify.hints import Anchors, Hints
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime.agreement import Agreement, compare
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.results import Detections


def things(*rows):
    """Each row is a left edge, a score and a class; every box is 100 pixels square."""
    table = np.array(rows, np.float32).reshape(-1, 3)
    xyxy = table[:, :1] * np.array([1, 0, 1, 0], np.float32) + np.array([0, 0, 100, 100], np.float32)
    return Detections(xyxy, table[:, 1], table[:, 2].astype(np.int64), ("a", "b"))


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ([(5, 0.8, 0), (200, 0.6, 1)], Agreement(2, 0, 2, 0)),
        ([(0, 0.9, 0), (200, 0.4, 1)], Agreement(2, 0, 1, 0)),  # it slipped under the threshold
        ([(0, 0.9, 0), (200, 0.6, 1), (400, 0.3, 0)], Agreement(2, 0, 2, 0)),  # a weak extra
        ([(0, 0.9, 1), (200, 0.6, 1)], Agreement(2, 1, 2, 1)),  # another class
        ([(40, 0.9, 0), (200, 0.6, 1)], Agreement(2, 1, 2, 1)),  # another place
        ([(0, 0.3, 0), (200, 0.6, 1)], Agreement(2, 1, 1, 0)),  # another score
        ([(0, 0.9, 0), (1, 0.9, 0), (200, 0.6, 1)], Agreement(2, 0, 3, 1)),  # a double
        ([], Agreement(2, 2, 0, 0)),
    ],
)
def test_only_real_differences_count(other, expected):
    assert compare(things((0, 0.9, 0), (200, 0.6, 1)), things(*other)) == expected


@pytest.mark.parametrize(
    ("counts", "f1", "wrong"),
    [
        ((10, 0, 10, 0), 1, False),
        ((10, 5, 5, 0), 2 / 3, True),
        ((10, 0, 20, 10), 2 / 3, True),
        ((4, 1, 4, 1), 0.75, False),
        ((1, 1, 0, 0), 0, True),
        ((0, 0, 0, 0), None, False),
        ((0, 0, 5, 5), None, True),
    ],
)
def test_f1_and_the_verdict(counts, f1, wrong):
    assert (Agreement(*counts).f1, Agreement(*counts).wrong) == (pytest.approx(f1), wrong)


def test_right_boxes_do_not_excuse_wrong_masks_keypoints_or_corners():
    one = things((0, 0.9, 0))
    half = np.array([[1, 1, -1, -1]] * 4, np.float32)
    points = np.array([[[10, 10, 1], [90, 90, 1]]], np.float32)
    corners = np.array([[[50, 0], [100, 50], [50, 100], [0, 50]]], np.float32)
    for field, right, wrong in (
        ("masks", *((Mask(logits, (0, 0), (25, 25), (0, 0, 100, 100)),) for logits in (half, -half))),
        ("keypoints", points, points[:, ::-1]),
        ("corners", corners, np.array([[[0, 0], [100, 0], [100, 100], [0, 100]]], np.float32)),
    ):
        reference = replace(one, **{field: right})
        assert compare(reference, reference).missed == 0
        assert compare(reference, replace(one, **{field: wrong})).missed == 1


@given(st.lists(st.tuples(st.integers(0, 300), st.floats(0.25, 1, width=32), st.integers(0, 1)), max_size=8))
def test_a_run_agrees_with_itself_in_any_order(rows):
    agreement = compare(things(*rows), things(*reversed(rows)))
    assert (agreement.missed, agreement.invented, agreement.expected) == (0, 0, sum(row[1] >= 0.5 for row in rows))


def test_a_child_gets_every_option_that_the_parent_had():
    anchors = Anchors(((1.0, 2.0),), "cell", {32: ((1.0, 2.0),)}, {32: 1.05}, True)
    hints = Hints("pose", keypoint_shape=(4, 2), mean=(1.0, 2.0, 3.0), anchors=anchors, origins={"task": "--task"})
    options = ModelOptions("GPU", "f16", (320, 192), Path("nhãn.txt").absolute(), None, hints)
    recipe = Recipe("name", Path("model.onnx").absolute(), {"head": "yolox"}, options)
    assert Recipe.from_json(json.loads(json.dumps(recipe.as_json()))) == recipe
