import weakref

import numpy as np
import pytest

from yoloscope.analytics.blur_hold import BlurHold
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Detections, Frame, Result

PERSON, DOG = 0, 1
PICTURE = ArrayPicture(np.zeros((480, 640, 3), np.uint8))


def walker(index):
    return (50 + 4 * index, 100, 90 + 4 * index, 200)


def seen(index, *objects, source="clip.mp4", fps=10, picture=PICTURE, task="detect"):
    """`objects` are a box, a class and a score each."""
    boxes, class_ids, scores = ([each[part] for each in objects] for part in range(3))
    xyxy = np.array(boxes, np.float32).reshape(-1, 4)
    found = Detections(xyxy, np.array(scores, np.float32), np.array(class_ids, np.int64), ("person", "dog"), task)
    return Result(Frame(picture, source, index, index / fps), found[:0]), found


def through(frames, look_ahead):
    hold = BlurHold(frozenset({PERSON}), 0.25, look_ahead)
    return [result for frame in frames for result in hold.update(*frame)] + hold.flush()


def covers(result, box):
    xyxy = result.to_blur.xyxy
    return bool(((xyxy[:, :2] < box[:2]) & (xyxy[:, 2:] > box[2:])).all(axis=1).any())


def walk(count, class_at, score=0.8, **frame):
    """`class_at` gives None for a frame in which the walker is missed."""
    objects = ([] if class_at(index) is None else [(walker(index), class_at(index), score)] for index in range(count))
    return [seen(index, *each, **frame) for index, each in enumerate(objects)]


@pytest.mark.parametrize("look_ahead", [False, True])
@pytest.mark.parametrize(
    "frames",
    [
        walk(30, lambda index: PERSON, score=0.1),
        walk(30, lambda index: None if 10 <= index < 19 else PERSON),
        walk(30, lambda index: None if index in (10, 11) else PERSON, fps=0.5),
        walk(80, lambda index: PERSON if index < 5 else DOG),
    ],
    ids=["weak", "missed", "missed at a low rate", "called a dog"],
)
def test_a_walker_is_covered_with_a_margin_in_every_frame(frames, look_ahead):
    results = through(frames, look_ahead)
    assert [result.frame.index for result in results] == list(range(len(frames)))
    assert all(covers(result, walker(result.frame.index)) for result in results)


@pytest.mark.parametrize("before", [None, DOG])
def test_a_file_is_blurred_before_the_first_detection(before):
    results = through(walk(30, lambda index: PERSON if index >= 5 else before), True)
    assert all(covers(result, walker(result.frame.index)) for result in results)


def test_the_blur_ends_and_other_classes_stay_sharp():
    dog = ((400, 300, 500, 400), DOG, 0.9)
    frames = [seen(index, dog, *[(walker(index), PERSON, 0.8)] * (30 <= index < 35)) for index in range(70)]
    counts = [len(result.to_blur) for result in through(frames, True)]
    assert (counts[0], max(counts), counts[-1]) == (0, 1, 0)


def test_a_live_result_is_never_delayed_and_a_paused_frame_does_not_use_up_the_hold():
    hold = BlurHold(frozenset({PERSON}), 0.25, False)
    for frame in [seen(0, (walker(0), PERSON, 0.8), fps=0.1), *[seen(1, fps=0.1)] * 20]:
        (result,) = hold.update(*frame)
        assert covers(result, walker(0))


@pytest.mark.parametrize("other", [seen(0, source="b.jpg"), seen(-5, source="a.jpg")], ids=["picture", "jump back"])
def test_nothing_is_held_into_another_scene(other):
    first = seen(0, (walker(0), PERSON, 0.8), source="a.jpg")
    assert [len(result.to_blur) for result in through([first, other], True)] == [1, 0]


def test_a_classifier_hides_the_picture_for_its_best_class_only():
    whole = (0, 0, 640, 480)
    frames = [seen(0, (whole, best, 0.7), (whole, 1 - best, 0.3), source=str(best), task="classify") for best in (0, 1)]
    assert [result.to_blur.xyxy.tolist() for result in through(frames, True)] == [[list(whole)], []]


@pytest.mark.parametrize(("size", "most"), [((480, 640), 61), ((2160, 3840), 8)])
def test_looking_ahead_keeps_few_frames_at_any_rate(size, most):
    hold, frames = BlurHold(frozenset({PERSON}), 0.25, True), weakref.WeakSet()
    picture = ArrayPicture(np.broadcast_to(np.uint8(0), (*size, 3)))
    for index in range(200):
        result, found = seen(index, (walker(0), PERSON, 0.8), fps=1000, picture=picture)
        frames.add(result.frame)
        hold.update(result, found)
    assert len(frames) <= most
