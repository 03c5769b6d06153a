"""Which model is advised, by which measure, and what is said where none is."""

import shutil

import numpy as np
import pytest

from tests.support import ROOT
from tests.tools.eval.made_up import NAMES, dataset_of, detected, evaluated, label, parsed, scored
from yoloscope.masks import Mask
from yoloscope.tools.eval.figures import figures, judge, side_by_side
from yoloscope.tools.eval.report import as_html

CAT, DOG, FOX = range(3)
LEFT, RIGHT = (0, 0, 100, 100), (100, 100, 200, 200)
TOP_HALF = [0, 0, 100, 0, 100, 50, 0, 50]
POINTS = [20, 20, 2, 80, 80, 2]
SHAPED = [label(CAT, *LEFT, outline=[TOP_HALF], keypoints=POINTS)]


def segmented(score, top, class_id=CAT, box=LEFT):
    """A detection whose mask is the top or the bottom half of `LEFT`."""
    logits = np.where((np.arange(100) < 50)[:, None] == np.full(100, top), 1, -1).astype(np.float32)
    return detected((class_id, score, *box), task="segment", masks=(Mask(logits, (0, 0), (1, 1), LEFT),))


def posed(score, right, class_id=CAT, box=LEFT):
    points = [20, 20, 1, 80, 80, 1] if right else [190, 190, 1, 190, 0, 1]
    return detected((class_id, score, *box), task="pose", keypoints=np.float32(points).reshape(1, 2, 3))


def page_of(runs):
    return parsed(as_html(runs, {title: figures(run) for title, run in runs.items()}))


@pytest.mark.parametrize(("make", "measure"), [(segmented, "mask"), (posed, "pose")])
def test_the_better_shapes_win_over_the_better_boxes(make, measure):
    truth = dataset_of([SHAPED])
    runs = {"boxes": scored(truth, [make(0.9, False)]), "shapes": scored(truth, [make(0.9, True, box=(0, 0, 100, 72))])}
    boxes, shapes = map(figures, runs.values())
    assert (boxes["box"]["map"], boxes[measure]["map"], shapes["box"]["map"], shapes[measure]["map"]) == (
        100,
        0,
        50,
        100,
    )
    assert (boxes["measure"], boxes["f1"], boxes["sizes"]["large"]["map"], shapes["f1"]) == (measure, 0, 0, 100)
    assert (boxes["command"], boxes["best_conf"]) == (None, None) and "Its boxes fit but its" in boxes["problem"]
    reason = f"shapes has the highest {measure.title()} mAP: 100.0, which is 100.0 points more than boxes."
    assert (judge(runs).best, judge(runs).reason) == ("shapes", reason)


@pytest.mark.parametrize("make", [segmented, posed])
def test_the_confidence_and_the_marks_follow_the_shapes(make):
    evaluation = evaluated(dataset_of([SHAPED] * 3), [make(0.8, True), make(0.6, False), make(0.7, True, DOG)])
    assert evaluation.best_conf == pytest.approx(0.75, abs=0.002)  # By boxes it would be below 0.6.
    outcomes = [[mark.outcome for mark in evaluation.marks(picture, 0.5)] for picture in range(3)]
    assert outcomes == [["right", "right"], ["missed", "false"], ["wrong", "wrong"]]


@pytest.mark.parametrize("outline", [[TOP_HALF], {"size": [200, 200], "counts": [0, *[50, 150] * 99, 50, 20150]}])
def test_masks_are_drawn_as_their_outlines(tmp_path, outline):
    picture = tmp_path / "a.png"
    shutil.copy(ROOT / "assets/pictures/chelsea.png", picture)
    run = scored(dataset_of([[label(CAT, *LEFT, outline=outline)]], paths=[picture]), [segmented(0.9, False)])
    for mark, expected in zip(run.evaluation.marks(0, 0.5), ([0, 0, 100, 50], [0, 50, 100, 100]), strict=True):
        (line,) = mark.lines
        assert [*line.min(axis=0) * 200, *line.max(axis=0) * 200] == pytest.approx(expected, abs=1.5)
    tags, words = page_of({"m": run})
    drawn = {dict(attributes)["class"]: dict(attributes)["d"] for name, attributes in tags if name == "path"}
    assert max(float(point.split(",")[1]) for point in drawn["is-missed"].split()) == pytest.approx(25, abs=1)
    assert "Not ready to deploy" in words and "To deploy" not in words


def test_keypoints_are_drawn_but_not_the_hidden_ones():
    truth = dataset_of([[label(CAT, *LEFT, keypoints=[20, 20, 2, 0, 0, 0])]])
    known, found = evaluated(truth, [posed(0.9, True)]).marks(0, 0.5)
    assert ((known.dots * 200).round().tolist(), len(found.dots)) == ([[20, 20]], 2)


def test_a_stray_polygon_among_boxes_does_not_decide_a_segmenters_figures():
    truth = dataset_of([SHAPED, [label(CAT, *LEFT)], [label(CAT, *LEFT)]])
    shown = figures(scored(truth, [segmented(0.9, False)] * 3))
    assert (shown["measure"], shown["objects"], shown["f1"]) == ("box", 3, 100)


def test_models_of_different_tasks_get_no_winner_and_no_shared_f1():
    truth = dataset_of([SHAPED])
    runs = {
        "detector": scored(truth, [detected((CAT, 0.9, *LEFT))]),
        "segmenter": scored(truth, [segmented(0.9, True)]),
    }
    assert judge(runs).best is None and "different measures (Box mAP, Mask mAP)" in judge(runs).reason
    columns = side_by_side({title: figures(run) for title, run in runs.items()})
    assert list(columns) == ["Box mAP", "Box mAP50", "Mask mAP", "Mask mAP50"]
    assert "To deploy" not in page_of(runs)[1]


@pytest.mark.parametrize(
    ("own_height", "general_height", "best", "words"),
    [(100, 72, None, "100.0 for cats, 50.0 for all"), (72, 100, "all", "50.0 for cats, 100.0 for all")],
)
def test_models_of_different_classes_are_compared_on_those_that_they_share(own_height, general_height, best, words):
    truth = dataset_of([[label(CAT, *LEFT), label(DOG, *RIGHT), label(FOX, *RIGHT)]])
    runs = {
        "cats": scored(truth, [detected((CAT, 0.9, 0, 0, 100, own_height), names=("cat",))]),
        "all": scored(truth, [detected((CAT, 0.9, 0, 0, 100, general_height))]),
    }
    verdict, page = judge(runs), page_of(runs)[1]
    assert verdict.best == best and f"share (cat), Box mAP is {words}" in verdict.reason
    assert ("To deploy" in page) == bool(best) and "got better" not in page


def test_a_set_without_names_is_advised_on_only_if_every_class_bears_the_pairing_out():
    truth, notices = dataset_of([[label(0, *LEFT), label(1, *RIGHT)]], ("0", "1")), []
    both = [detected((CAT, 0.9, *LEFT), (DOG, 0.9, *RIGHT))]
    evaluated(truth, both, notify=notices.append)
    assert "set has no class names, so classes pair by number (0 as cat, 1 as dog)" in notices[0].text
    assert scored(truth, both).problem is None
    assert scored(truth, [detected((CAT, 0.9, *LEFT), (DOG, 0.05, *RIGHT))]).problem is None  # only a hard class
    assert "class 1 was taken as dog" in scored(truth, [detected((CAT, 0.9, *LEFT))]).problem


def test_two_swapped_names_are_noticed_although_the_third_class_keeps_map_up():
    truth = dataset_of([[label(CAT, *LEFT), label(DOG, *RIGHT), label(FOX, 0, 150, 50, 200)]] * 3)
    run = scored(truth, [detected((DOG, 0.9, *LEFT), (CAT, 0.9, *RIGHT), (FOX, 0.9, 0, 150, 50, 200))] * 3)
    assert figures(run)["box"]["map"] == pytest.approx(100 / 3)
    assert "of the cat labels, the model calls 3 dog and 0 cat" in run.problem and judge({"m": run}).best is None


@pytest.mark.parametrize(("second_answer", "is_advised"), [(DOG, True), (CAT, False)])
def test_a_classifier_that_is_no_better_than_chance_is_not_advised(second_answer, is_advised):
    whole = 0, 0, 200, 200
    truth = dataset_of([[label(CAT, *whole)], [label(DOG, *whole)]], NAMES[:2], "folders")
    run = scored(truth, [detected((answer, 0.9, *whole), task="classify") for answer in (CAT, second_answer)])
    assert (judge({"m": run}).best == "m") == is_advised
