"""With `--skip-still`, only the parts of a frame that changed are inferred, and the results are the whole frame's."""

import functools
import threading
from contextlib import closing
from itertools import combinations

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import yoloscope
from tests.gui.state.rig import wait
from tests.pipeline.test_still_frames import encoded
from tests.support import shared
from yoloscope.config import Config
from yoloscope.model.letterbox import place
from yoloscope.model.runtime.guard.checking import Guard
from yoloscope.pictures import ArrayPicture
from yoloscope.pipeline import small_inputs
from yoloscope.pipeline.batch import InStep
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.plans.known import KnownObjects
from yoloscope.pipeline.plans.mosaics import Cutout, Mosaic
from yoloscope.pipeline.plans.parts import Request, View
from yoloscope.results import Detections, Frame, box_ious
from yoloscope.sources.frames import FrameSource

SIZE = (960, 540)
VIEW = View((0, 0, 640, 384), place((640, 384), (640, 384), "letterbox"))


@functools.cache
def load(name, input_size=(480, 288)):
    return yoloscope.load(shared(f"models/{name}"), "CPU", precision="f32", input_size=input_size)


def street(x, *, clock=None):
    """One man stands at the right, and another is at `x`."""
    bus = cv2.imread(str(shared("pictures/bus.jpg")))
    picture = np.full((SIZE[1], SIZE[0], 3), 150, np.uint8)
    picture[60:260, 760:850] = cv2.resize(bus[390:915, 30:260], (90, 200), interpolation=cv2.INTER_AREA)
    picture[300:500, x : x + 90] = picture[60:260, 760:850][:, ::-1]
    if clock is not None:
        cv2.putText(picture, f"12:00:{clock:02}", (20, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    return picture


def walk(count=5):
    return [street(200 + 14 * step) for step in range(count)]


def left_to_right(result):
    return result.detections[np.argsort(result.detections.xyxy[:, 0])]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("yolo11n-ir", {}),
        ("yolo11n-ir", {"crop": (100, 20, 900, 520)}),
        ("yolo11n-ir", {"tiles": 600}),
        ("yolo11n-ir", {"aspect": "2:1"}),
        ("yolo11n-seg-ir-dynamic", {}),
        ("yolov8n-pose-ir", {}),
        ("yolo26n-ir", {}),
        ("yolov8n-tflite", {}),
    ],
)
def test_parts_give_what_whole_frames_give_and_still_objects_are_kept(name, options, monkeypatch):
    monkeypatch.setattr(small_inputs, "PRICE", 0)
    monkeypatch.setattr(small_inputs, "COMPILE_FRAMES", 0)
    model, pictures = load(name, "export") if "tflite" in name else load(name), walk()
    options = {"conf": 0.4, "classes": "person", **options}
    whole = left_to_right(next(yoloscope.run(pictures[-1:], model, **options)))
    first, *_, before, last = yoloscope.run(pictures, model, skip_still=True, **options)
    found = left_to_right(last)
    assert (first.inferred_share, len(whole), len(found)) == (1, 2, 2)
    assert 0 < last.inferred_share < 0.5
    assert all(right < 760 for _, _, right, _ in last.parts)
    assert box_ious(found.xyxy, whole.xyxy).diagonal().min() > 0.85
    assert found.xyxy[1].tolist() == left_to_right(before).xyxy[1].tolist()
    for mask, expected in zip(found.masks or (), whole.masks or (), strict=True):
        assert (mask.full(SIZE) & expected.full(SIZE)).sum() > 0.8 * (mask.full(SIZE) | expected.full(SIZE)).sum()
    if whole.keypoints is not None:
        assert np.median(np.abs(found.keypoints - whole.keypoints)[..., :2], axis=1).max() < 4


def test_a_bus_that_drives_through_an_aerial_picture_gets_the_oriented_box_of_whole_frames():
    model, aerial = load("yolo26n-obb-tflite", "export"), cv2.imread(str(shared("pictures/P1888.png")))
    pictures = [aerial.copy() for _ in range(3)]
    for step, picture in enumerate(pictures[1:]):
        picture[120 + 6 * step : 176 + 6 * step, 380:404] = aerial[200:256, 396:420]
    *_, last = yoloscope.run(pictures, model, skip_still=True, conf=0.6)
    whole = model(pictures[-1], conf=0.6)
    expected, found = (
        each[box_ious(each.xyxy, boxes((380, 126, 404, 182)))[:, 0] > 0] for each in (whole, last.detections)
    )
    assert 0 < last.inferred_share < 0.1
    assert len(found) == len(expected) == 1
    assert np.sort(found.corners, axis=1) == pytest.approx(np.sort(expected.corners, axis=1), abs=3)
    assert abs(len(last.detections) - len(whole)) <= 2


def test_a_clock_costs_only_its_own_area():
    pictures = [street(200, clock=second) for second in range(4)]
    first, *later = yoloscope.run(pictures, load("yolo11n-ir"), skip_still=True, classes="person")
    assert all(0 < result.inferred_share < 0.04 for result in later)
    assert all(result.detections.xyxy.tolist() == first.detections.xyxy.tolist() for result in later)


def test_someone_who_is_in_a_single_frame_is_found_there_and_nowhere_else():
    pictures = [street(200) for _ in range(5)]
    pictures[2][300:500, 500:590] = pictures[2][60:260, 760:850]
    results = yoloscope.run(pictures, load("yolo11n-ir"), skip_still=True, classes="person", conf=0.4)
    assert [len(result.detections) for result in results] == [2, 2, 3, 2, 2]


def test_a_moving_camera_gives_exactly_the_whole_frames_results():
    bus = cv2.resize(cv2.imread(str(shared("pictures/bus.jpg"))), SIZE)
    pictures = [np.roll(bus, 9 * step, axis=1) for step in range(3)]
    runs = (yoloscope.run(pictures, load("yolo11n-ir"), skip_still=skips) for skips in (False, True))
    for whole, result in zip(*runs, strict=True):
        assert result.inferred_share == 1
        assert result.detections.xyxy == pytest.approx(whole.detections.xyxy, abs=0.01)


def test_a_camera_that_has_long_moved_is_soon_seen_to_rest():
    bus = cv2.resize(cv2.imread(str(shared("pictures/bus.jpg"))), SIZE)
    pictures = [np.roll(bus, 9 * min(step, 9), axis=1) for step in range(19)]
    results = yoloscope.run(pictures, load("yolo11n-ir"), skip_still=True)
    assert [result.frame.index for result in results if result.still] == [16, 17, 18]


def test_a_files_frames_share_inputs_and_its_results_do_not_depend_on_timing(tmp_path, monkeypatch):
    video, model = encoded(tmp_path / "walk.mp4", walk(16), crf=18), load("yolo11n-ir")
    predict, calls = model.predict, []

    def records(delay_seconds):
        def slow(*arguments):
            calls.append(threading.Event().wait(delay_seconds * (len(calls) % 2)))
            return predict(*arguments)

        monkeypatch.setattr(model, "predict", slow)
        return [result.to_dict() for result in yoloscope.run(video, model, skip_still=True, track=True)]

    at_once = records(0)
    assert len(calls) < len(at_once) == 16
    assert records(0.05) == at_once


def test_a_file_gets_a_small_input_once_that_would_have_paid_and_does_not_wait_for_it(monkeypatch):
    model = yoloscope.load(shared("models/yolo11n-ir"), "CPU", input_size=(320, 192))
    monkeypatch.setattr(small_inputs, "PRICE", 2)
    monkeypatch.setattr(small_inputs, "COMPILE_FRAMES", 3)
    predict, add_input_size, may_compile = model.predict, model.add_input_size, threading.Event()
    widths = []

    def noting(frame, floor, job, size):
        widths.append(size[0])
        if len(widths) == 6:
            may_compile.set()
        return predict(frame, floor, job, size)

    monkeypatch.setattr(model, "predict", noting)
    monkeypatch.setattr(model, "add_input_size", lambda *given: may_compile.wait(30) and add_input_size(*given))
    pictures = [street(200, clock=second) for second in range(9)]
    for _ in range(2):  # What an earlier file has compiled changes nothing.
        widths.clear()
        list(yoloscope.run(pictures, model, skip_still=True))
        assert widths == [320] * 6 + [128] * 3


def test_a_frame_that_is_given_again_follows_the_thresholds_without_inference(monkeypatch):
    model, frames = load("yolo11n-ir"), [Frame(ArrayPicture(picture)) for picture in walk(2)]
    config = Config(skip_still=True, conf=0.4)
    in_step = InStep(FrameSource("paused", [*frames, frames[-1], frames[-1]]), config)
    in_step.pipeline.spare_floor = 0.05
    with closing(Detector(model)) as detector:
        for step, conf in enumerate([0.4, 0.4, 0.99, 0.4]):
            if step == 2:
                monkeypatch.setattr(model, "predict", None)
            in_step.pipeline.configure(config.but(conf=conf), detector)
            in_step.pipeline.step()
    _, shown, strict, again = (update.result for update in in_step.take())
    assert (len(shown.detections), len(strict.detections)) == (2, 0)
    assert again.to_dict() == shown.to_dict()
    assert again.parts == shown.parts


def objects(*rows, **more):
    """Each row is an xyxy, a score and a class."""
    table = np.array(rows, np.float32).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.int64), ("car", "truck"), **more)


def knowing(*rows):
    known = KnownObjects(VIEW)
    known.found = objects(*rows)
    return known


def boxes(*xyxy):
    return np.array(xyxy, np.float32)


def test_a_part_holds_all_of_an_object_that_a_change_only_touches():
    ((left, top, right, bottom),) = knowing((100, 100, 300, 200, 0.9, 0)).parts_for(boxes((290, 150, 305, 160))).windows
    assert left < 100 and top < 100 and right > 305 and bottom > 200


def test_a_new_object_that_reaches_the_edge_of_its_part_is_looked_at_again():
    known = knowing()
    parts = known.parts_for(boxes((200, 150, 230, 200)))
    again = known.update(parts, objects((parts.windows[0][0], 150, 230, 200, 0.8, 0)))
    assert (len(known.found), again.is_whole) == (0, False)
    assert known.update(again, objects((170, 150, 230, 200, 0.8, 0))) is None
    assert known.found.xyxy.tolist() == [[170, 150, 230, 200]]


def test_an_object_that_came_after_its_part_was_planned_is_looked_at_again():
    known = knowing()
    parts = known.parts_for(boxes((290, 150, 305, 160)))
    known.found = objects((100, 100, 300, 200, 0.9, 0))
    assert known.update(known.update(parts, objects()), objects((105, 100, 305, 200, 0.9, 0))) is None
    assert known.found.xyxy.tolist() == [[105, 100, 305, 200]]


def test_a_piece_of_a_still_neighbour_is_neither_added_nor_looked_at_again():
    parked = (100, 150, 198, 200, 0.9, 0)
    known = knowing(parked)
    parts = known.parts_for(boxes((200, 150, 230, 200)))
    assert not known.update(parts, objects((200, 150, 230, 200, 0.8, 0), (parts.windows[0][0], 150, 201, 200, 0.7, 0)))
    assert known.found.xyxy.tolist() == [[100, 150, 198, 200], [200, 150, 230, 200]]


@pytest.mark.parametrize(
    ("rows", "is_whole"),
    [
        ([(200, 150, 230, 200, 0.9, 0)], False),
        ([(200, 150, 230, 200, 0.35, 0), (220, 150, 250, 200, 0.35, 0)], True),
        ([(200, 150, 230, 200, 0.9, 0), (200, 150, 231, 200, 0.2, 1)], True),
        ([(200, 150, 230, 200, 0.9, 0), (400, 150, 430, 200, 0.35, 0)], False),
    ],
)
def test_the_whole_view_is_inferred_where_the_model_is_unsure_of_what_moves(rows, is_whole):
    assert knowing(*rows).parts_for(boxes((200, 150, 230, 200))).is_whole == is_whole


def test_a_lone_weak_object_gets_more_of_its_surroundings():
    sure, weak = (
        knowing((200, 150, 230, 200, score, 0)).parts_for(boxes((200, 150, 230, 200))) for score in (0.9, 0.3)
    )
    assert 4 * sure.pixel_count < weak.pixel_count < 640 * 384 / 4


def test_an_object_whose_class_differs_in_its_part_needs_the_whole_view():
    known = knowing((200, 150, 230, 200, 0.9, 0))
    parts = known.parts_for(boxes((200, 150, 232, 200)))
    assert known.update(parts, objects((202, 150, 232, 200, 0.8, 1))).is_whole


@given(st.lists(st.tuples(st.integers(0, 630), st.integers(0, 374), *[st.integers(4, 90)] * 2), max_size=9))
def test_each_object_comes_back_from_a_mosaic_once_in_its_own_frame_and_place(places):
    """The model is a stand-in that finds rectangles by their colours, and pieces of them too."""
    changes = VIEW.clipped(boxes(*[(x, y, x + width, y + height) for x, y, width, height in places]))
    is_apart = [not any(box_ious(box[None], changes[:row]).ravel()) for row, box in enumerate(changes)]
    mosaic, members = Mosaic((640, 384)), []
    for first_colour, own in ((1, changes[is_apart][::2]), (101, changes[is_apart][1::2])):
        picture, parts = np.zeros((384, 640, 3), np.uint8), knowing().parts_for(own)
        for colour, (left, top, right, bottom) in enumerate(own.astype(int), first_colour):
            picture[top:bottom, left:right] = colour
        taken = mosaic.add(Cutout(Frame(ArrayPicture(picture)), parts), range(len(parts.windows))) if parts else []
        if taken:
            members.append(own[np.isin(parts.owners(own), taken)])
            assert not any(box_ious(boxes(a), boxes(b)).any() for a, b in combinations(parts.cores, 2))
    if not members:
        return
    pixels, seen = mosaic.pixels(0)[..., 0], []
    for colour in np.unique(pixels[pixels > 0]):
        stats = cv2.connectedComponentsWithStats((pixels == colour).view(np.uint8), connectivity=4)[2]
        seen += [(x, y, x + width, y + height, 0.9, 0) for x, y, width, height, _ in stats[1:]]
    for own, found in zip(members, mosaic.split(objects(*seen)), strict=True):
        assert sorted(found.xyxy.tolist()) == sorted(own.tolist())


def test_oriented_boxes_come_back_from_a_mosaic_at_the_pictures_scale():
    view = View((100, 0, 1380, 768), place((1280, 768), (640, 384), "letterbox"))
    parts, mosaic = KnownObjects(view).parts_for(boxes((700, 400, 780, 460))), Mosaic((640, 384))
    mosaic.add(Cutout(Frame(None), parts), [0])
    corners = boxes((320, 200), (340, 215), (320, 230), (300, 215)) - parts.windows[0][:2]
    (found,) = mosaic.split(objects((*corners.min(axis=0), *corners.max(axis=0), 0.9, 0), corners=corners[None]))
    assert found.corners.tolist() == [[[740, 400], [780, 430], [740, 460], [700, 430]]]
    assert found.xyxy.tolist() == [[700, 400, 780, 460]]


def live_request(model, x):
    size = model.network(SIZE).engine.size
    known = KnownObjects(View((0, 0, *SIZE), place(SIZE, size, "letterbox")))
    parts = known.parts_for(boxes((x, 300, x + 90, 500)))
    return Request(Frame(ArrayPicture(street(x))), "latency", 0.4, None, parts=[parts])


def test_cameras_that_wait_for_a_worker_share_one_input(monkeypatch):
    model, may_go, calls = load("yolov8n-tflite", "export"), threading.Event(), []
    predict = model.predict
    monkeypatch.setattr(model, "predict", lambda *given: calls.append(1) or (may_go.wait(30) and predict(*given)))
    with closing(Detector(model)) as detector:
        detector.submit(live_request(model, 100))
        wait(lambda: calls, 30)
        answers = {x: detector.submit(live_request(model, x)) for x in (200, 400, 600)}
        may_go.set()
        for x, answer in answers.items():
            found = answer.result(30).others[0].found
            assert box_ious(found.xyxy[found.labels == "person"], boxes((x, 300, x + 90, 500))).min() > 0.6
    assert len(calls) == 2


@pytest.mark.parametrize("objection", [None, "It gives wrong answers."])
def test_a_camera_does_not_wait_for_a_small_input_which_is_used_once_it_has_passed_the_guard(monkeypatch, objection):
    model = yoloscope.load(shared("models/yolo11n-ir"), "CPU", input_size=(320, 192))
    request, may_pass, device = live_request(model, 200), threading.Event(), (model.device, model.precision)
    model(street(200))
    if model.precision == "f32":
        pytest.skip("This CPU's integer path failed its check, and f32 needs none.")
    monkeypatch.setattr(small_inputs, "PRICE", 0)
    monkeypatch.setattr(Guard, "objection", lambda *_: (may_pass.wait(60) and objection) or None)
    with closing(Detector(model)) as detector:

        def input_size():
            return detector.submit(request).result(30).prediction.placement.network

        assert input_size() == (320, 192)
        may_pass.set()
        wait(lambda: all(compiling.done() for compiling in detector._small_inputs.compiles.values()), 60)
        assert input_size() == ((320, 192) if objection else (128, 128))
    assert (model.device, model.precision) == device
