from collections import Counter

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.tools.eval.made_up import NAMES, dataset_of, detected, evaluated, label, matcher_for
from yoloscope.errors import InputError, ignore
from yoloscope.tools.eval.categories import class_names, pair_classes
from yoloscope.tools.eval.evaluation import Counts

CAT, DOG, FOX = range(3)
A, B, C, D, EMPTY = (0, 0, 40, 40), (50, 0, 90, 40), (100, 0, 140, 40), (0, 100, 200, 200), (150, 0, 190, 40)
LABELS = [[label(CAT, *A)], [label(CAT, *A), label(CAT, *B), label(DOG, *C), label(DOG, *D, crowd=True)], []]
FOUND = [
    detected((CAT, 0.9, *A)),
    detected(
        (CAT, 0.85, *A),
        (FOX, 0.8, *EMPTY),
        (DOG, 0.7, *B),
        (CAT, 0.6, 1, 1, 40, 40),
        (DOG, 0.5, 10, 110, 30, 130),
        (CAT, 0.3, *B),
    ),
    detected((DOG, 0.1, *A)),
]


def outcomes(marks):
    return [mark.outcome for mark in marks if mark.score is None], [mark.outcome for mark in marks if mark.score]


def test_every_find_and_label_is_marked_and_the_marks_follow_the_confidence():
    evaluation = evaluated(dataset_of(LABELS), FOUND)
    marks = evaluation.marks(1, 0.5)
    assert outcomes(marks) == (["right", "wrong", "missed", "ignored"], ["right", "false", "wrong", "false", "ignored"])
    assert (marks[6].name, marks[6].labelled_as) == ("dog", "cat")
    assert marks[6].corners * 200 == pytest.approx(np.array([[50, 0], [90, 0], [90, 40], [50, 40]]), abs=0.1)
    assert outcomes(evaluation.marks(1, 0.3))[0] == ["right", "right", "missed", "ignored"]
    assert outcomes(evaluation.marks(1, 0.3))[1][2] == "false"
    assert outcomes(evaluation.marks(1, 0.95)) == (["missed", "missed", "missed", "ignored"], [])


def test_counts_confusion_and_ranking_of_a_case_worked_out_by_hand():
    evaluation = evaluated(dataset_of(LABELS), FOUND)
    counts = evaluation.counts(0.5)
    assert (counts, counts.precision, counts.recall, counts.f1) == (Counts(2, 3, 2), 0.4, 0.5, 4 / 9)
    assert evaluation.counts(0.3, CAT) == Counts(3, 1, 0)
    assert evaluation.best_conf == pytest.approx(0.825, abs=0.0011)  # F1 is 4/6 from 0.8 to 0.85, and 6/10 at 0.3
    assert evaluation.confusion(0.5) == {(CAT, CAT): 2, (CAT, DOG): 1, (DOG, None): 1, (None, FOX): 1, (None, CAT): 1}
    assert (evaluation.errors(0.5).tolist(), evaluation.worst_first(0.05)) == ([0, 4, 0], [1, 2, 0])
    assert [(picture, mark.name) for picture, mark in evaluation.unlabelled(0.05)] == [(1, "fox"), (2, "dog")]


def test_average_precision_of_a_case_worked_out_by_hand():
    truth = dataset_of([[label(CAT, 10, 10, 60, 60)]])
    score = evaluated(truth, [detected((CAT, 0.9, 10, 10, 60, 46))]).average_precision()
    assert (score.map, score.map50) == pytest.approx((0.5, 1))  # IoU 0.72 passes five thresholds of ten
    assert evaluated(truth, [detected()]).average_precision().map == 0


def random_scene(seed):
    random = np.random.default_rng(seed)
    pictures, found = [], []
    for _ in range(12):
        corners, sides = (
            random.uniform(0, 60, (6, 2)),
            random.choice([20, 60, 120], (6, 1)) * random.uniform(1, 1.3, (6, 2)),
        )
        boxes, classes = np.hstack([corners, corners + sides]), random.integers(0, 3, 6)
        count = random.integers(0, 7)
        pictures.append([label(int(classes[n]), *boxes[n], crowd=random.random() < 0.1) for n in range(count)])
        rows, scores = random.integers(0, 6, 15), np.sort(random.random(15))[::-1]
        guesses = np.where(random.random(15) < 0.7, classes[rows], random.integers(0, 3, 15))
        found.append(detected(*np.column_stack([guesses, scores, boxes[rows] + random.uniform(-6, 6, (15, 4))])))
    return pictures, found


@pytest.mark.parametrize("seed", range(4))
def test_average_precision_is_that_of_pycocotools_for_every_size(seed):
    def entry(picture, class_id, xyxy, **more):
        box = [xyxy[0], xyxy[1], xyxy[2] - xyxy[0], xyxy[3] - xyxy[1]]
        return {"image_id": picture, "category_id": class_id, "bbox": box, **more}

    pictures, found = random_scene(seed)
    known = [entry(n, a.class_id, a.xyxy, area=a.area, iscrowd=a.crowd) for n, own in enumerate(pictures) for a in own]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": n} for n in range(len(pictures))],
        "categories": [{"id": n} for n in range(3)],
        "annotations": [{**each, "id": n} for n, each in enumerate(known, 1)],
    }
    truth.createIndex()
    rows = ((n, one) for n, each in enumerate(found) for one in each)
    guessed = [entry(n, int(one.class_ids[0]), one.xyxy[0].tolist(), score=one.scores[0]) for n, one in rows]
    theirs = COCOeval(truth, truth.loadRes(guessed), "bbox")
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    evaluation = evaluated(dataset_of(pictures), found)
    ours = [evaluation.average_precision(group=group) for group in ("all", "small", "medium", "large")]
    assert [ours[0].map50, *(score.map for score in ours)] == pytest.approx(theirs.stats[[1, 0, 3, 4, 5]], abs=1e-9)


@pytest.mark.parametrize("conf", [0.2, 0.5, 0.8])
def test_one_matching_gives_what_a_run_at_that_confidence_would(conf):
    pictures, found = random_scene(7)
    whole = evaluated(dataset_of(pictures), found)
    cut = evaluated(dataset_of(pictures), [each[each.scores >= conf] for each in found])
    marks = [outcomes(whole.marks(n, conf)) for n in whole.pictures]
    assert marks == [outcomes(cut.marks(n, 0)) for n in cut.pictures]
    known, guessed = (Counter(word for pair in marks for word in pair[side]) for side in (0, 1))
    assert known["wrong"] == guessed["wrong"] > 0
    assert whole.counts(conf) == Counts(
        known["right"], guessed["false"] + known["wrong"], known["missed"] + known["wrong"]
    )
    assert whole.errors(conf).sum() == known["missed"] + known["wrong"] + guessed["false"]


def test_oriented_boxes_overlap_by_their_corners_and_not_their_hulls():
    rising, falling = [0, 90, 90, 0, 100, 10, 10, 100], [10, 0, 100, 90, 90, 100, 0, 10]
    truth = dataset_of([[label(CAT, 0, 0, 100, 100, outline=[rising])]])
    for corners, expected in ((rising, 1), (falling, 0)):
        found = detected((CAT, 0.9, 0, 0, 100, 100), task="obb", corners=np.float32(corners).reshape(1, 4, 2))
        assert evaluated(truth, [found]).average_precision().map == expected


def test_any_number_of_keypoints_is_scored():
    truth = dataset_of([[label(CAT, 10, 10, 60, 60, keypoints=[20, 20, 2, 40, 40, 2])], []])
    for points, expected in (([20, 20, 1, 40, 40, 1], 1), ([900, 900, 1, 900, 900, 1], 0)):
        found = detected((CAT, 0.9, 10, 10, 60, 60), task="pose", keypoints=np.float32(points).reshape(1, 2, 3))
        assert evaluated(truth, [found, found[:0]]).average_precision().map == expected


def test_a_classifiers_answer_outside_the_data_set_is_wrong():
    whole = 0, 0, 200, 200
    truth = dataset_of([[label(0, *whole)], [label(1, *whole)]], ("dog", "cat"), "folders")
    answers = [(DOG, 0.6, *whole), (CAT, 0.3, *whole)], [(FOX, 0.6, *whole), (CAT, 0.3, *whole)]
    evaluation = evaluated(truth, [detected(*rows, task="classify") for rows in answers])
    assert (evaluation.counts(0).recall, evaluation.top5) == (0.5, 1)
    assert [(mark.name, mark.labelled_as) for mark in evaluation.marks(1, 0)[1:]] == [("fox", "cat")]


def test_crowded_pictures_raise_the_limit_on_objects():
    assert matcher_for(dataset_of([[label(CAT, *A)] * 60])).config.max_objects == 100
    assert matcher_for(dataset_of([[label(CAT, *A)] * 400])).config.max_objects == 600


@pytest.mark.parametrize(
    ("task", "form", "words"),
    [
        ("pose", "yolo", "has no keypoints"),
        ("obb", "yolo", "all upright"),
        ("classify", "coco", "is a classifier"),
        ("detect", "folders", "no label files"),
    ],
)
def test_a_data_set_of_another_task_is_refused(task, form, words):
    with pytest.raises(InputError, match=words):
        matcher_for(dataset_of(LABELS, form=form), task=task)


def named(*names):
    return dataset_of([[label(n, *A) for n in range(len(names))]], names)


def test_classes_pair_by_name_whatever_their_order_and_spelling():
    truth, notices = named("tv", "Dining_Table", "zebra"), []
    assert pair_classes("m", ["diningtable", "cat", "tvmonitor"], truth, None, notices.append) == {0: 1, 2: 0}
    assert "zebra" in notices[0].text
    assert pair_classes("m", ["m\u00e8o"], named("me\u0300o"), None, ignore) == {0: 0}


def test_classes_pair_by_id_where_one_side_has_no_names():
    assert pair_classes("m", NAMES, named("0", "1"), None, ignore) == {0: 0, 1: 1, 2: 2}
    assert class_names(NAMES, named("0", "1")) == NAMES
    assert pair_classes("m", ["class0", "class1"], named("b", "a"), None, ignore) == {0: 0, 1: 1}
    assert pair_classes("m", ["0", "1"], named("1", "0"), None, ignore) == {0: 1, 1: 0}


def test_a_stray_shared_name_is_refused_unless_it_is_asked_for():
    truth, labels = named("car", "helmet", "vest"), ["cat", "dog", "car"]
    with pytest.raises(InputError, match="do not fit"):
        pair_classes("m", labels, truth, None, ignore)
    assert pair_classes("m", labels, truth, {2}, ignore) == {2: 0}
