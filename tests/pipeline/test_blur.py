import cv2
import numpy as np
import pytest

import yoloscope
from tests.support import shared
from yoloscope.config import Config
from yoloscope.errors import InputError
from yoloscope.model.prediction import after_nms
from yoloscope.pictures import ArrayPicture
from yoloscope.pipeline.batch import InStep
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.loading import load_model
from yoloscope.pipeline.plans import blur
from yoloscope.results import Detections, Frame
from yoloscope.sources.frames import FrameSource

WIDTH, HEIGHT = 3840, 2160
NOISE = np.random.default_rng(0).integers(0, 256, (400, 1000, 3), np.uint8)


@pytest.fixture(scope="module")
def model():
    return yoloscope.load(shared("models/yolo11n-ir"))


@pytest.fixture(scope="module")
def crowd():
    """25 frames of a street as one 4K picture, and the labelled boxes of its people, most of them 40 to 90 tall."""
    labels = np.loadtxt(shared("tracking/gt.txt"), delimiter=",")
    video = cv2.VideoCapture(str(shared("tracking/vtest.avi")))
    picture, people = np.zeros((HEIGHT, WIDTH, 3), np.uint8), []
    for index in range(25):
        left, top = index % 5 * 768, index // 5 * 432
        picture[top : top + 432, left : left + 576] = cv2.resize(video.read()[1], (576, 432))
        for x, y, width, height in labels[labels[:, 0] == index + 1, 2:6] * 0.75:
            people.append((left + x, top + y, left + x + width, top + y + height))
    return picture, np.array(people).astype(int)


def is_sharp(result, boxes):
    """Whether each box keeps over 70% of its fine detail."""
    before, after = (np.abs(cv2.Laplacian(each[..., 1], cv2.CV_16S)) for each in (result.frame.pixels, result.draw()))
    parts = [np.s_[top:bottom, left:right] for left, top, right, bottom in boxes]
    return np.array([after[part].sum() > 0.7 * before[part].sum() for part in parts])


def count_inferences(model, monkeypatch):
    frames, predict = [], model.predict
    monkeypatch.setattr(model, "predict", lambda frame, *rest: frames.append(frame) or predict(frame, *rest))
    return frames


@pytest.mark.parametrize(
    ("options", "seen"),
    [
        ({}, (300, 0, 700, 400)),
        ({"crop": (100, 0, 300, 400)}, (100, 100, 300, 300)),
        ({"aspect": "5:1"}, (400, 0, 600, 400)),
        ({"tiles": 500}, (300, 0, 700, 400)),
        ({"tiles": 400}, (0, 0, 1000, 400)),
    ],
    ids=["alone", "crop", "aspect", "tiles that are cropped too", "tiles that see all"],
)
def test_what_fit_crop_cuts_off_is_blurred_and_no_more(tmp_path, options, seen):
    model = load_model(shared("models/yolo-fastest-darknet"), Config(fit="crop").model_options())
    cv2.imwrite(str(tmp_path / "noise.png"), NOISE)
    (result,) = yoloscope.run(tmp_path / "noise.png", model, blur="toaster", hide="all", **options)
    cells = [(x, y, x + 50, y + 50) for x in range(0, 1000, 50) for y in range(0, 400, 50)]
    is_seen = [seen[0] <= x < seen[2] and seen[1] <= y < seen[3] for x, y, *_ in cells]
    assert is_sharp(result, cells).tolist() == is_seen


def test_a_model_whose_own_fit_is_crop_has_its_sides_blurred():
    (result,) = yoloscope.run(NOISE, shared("models/yolo26n-cls-tflite"), blur=0, hide="all")
    assert is_sharp(result, [(0, 0, 300, 400), (300, 0, 700, 400), (700, 0, 1000, 400)]).tolist() == [0, 1, 0]


def test_small_people_in_4k_are_blurred_and_the_results_are_as_without_blur(model, crowd):
    picture, people = crowd
    (plain,) = yoloscope.run(picture, model)
    (blurred,) = yoloscope.run(picture, model, blur="person", hide="all")
    assert blurred.object_records() == plain.object_records()
    assert len(plain.detections) < len(people) / 2
    assert is_sharp(blurred, people).mean() < 0.05
    assert (blurred.draw() != picture).any(axis=2).mean() < 0.15


@pytest.mark.parametrize("options", [{"tiles": 500}, {"tiles": 1000}, {"tiles": 700, "crop": (20, 100, 810, 1080)}])
def test_a_low_iou_lays_nobody_bare_in_tiles_and_still_thins_out_the_results(model, options):
    bus = shared("pictures/bus.jpg")
    (whole,) = yoloscope.run(bus, model, classes="person")
    (plain,) = yoloscope.run(bus, model, iou=0.0, **options)
    (blurred,) = yoloscope.run(bus, model, iou=0.0, blur="person", **options)
    is_covered = np.zeros(whole.frame.pixels.shape[:2], bool)
    for left, top, right, bottom in blurred.to_blur.xyxy.round().astype(int):
        is_covered[top:bottom, left:right] = True
    people = whole.detections.xyxy.astype(int)
    assert len(people) == 4
    assert min(is_covered[top:bottom, left:right].mean() for left, top, right, bottom in people) > 0.99
    assert blurred.detections.scores.tolist() == plain.detections.scores.tolist()


def test_the_later_nms_of_a_tile_goes_by_turned_boxes():
    """Three ships lie on a slant. The second is on the first, and the third beside it, in nearly its upright box."""
    first = np.array([(0, 10), (10, 0), (110, 100), (100, 110)], np.float32)
    corners = np.array([first, first + 20, first + np.array([12, -12])], np.float32)
    xyxy = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    ships = Detections(xyxy, np.float32([0.9, 0.8, 0.7]), np.zeros(3, np.int64), ("ship",), "obb", corners=corners)
    assert after_nms(ships, ships.class_ids, 0.1).scores.tolist() == pytest.approx([0.9, 0.7])


@pytest.mark.parametrize(
    ("size", "options", "inferences"),
    [
        ((960, 540), {}, 1),
        ((1000, 540), {}, 9),
        ((1920, 1080), {}, 33),
        ((1920, 1080), {"blur": None}, 1),
        ((1920, 1080), {"crop": (0, 0, 900, 900)}, 1),
        ((1000, 540), {"tiles": 600}, 3),
    ],
)
def test_tiles_are_added_only_where_the_picture_is_shrunk_over_threefold(monkeypatch, size, options, inferences):
    model = yoloscope.load(shared("models/yolo-fastest-darknet"), input_size=320)
    inferred = count_inferences(model, monkeypatch)
    list(yoloscope.run(np.zeros((size[1], size[0], 3), np.uint8), model, **{"blur": "person", **options}))
    assert len(inferred) == inferences


def test_a_picture_that_needs_too_many_tiles_is_refused(monkeypatch, model, crowd):
    monkeypatch.setattr("yoloscope.pipeline.plans.tiles.MAX_TILES", 9)
    with pytest.raises(InputError, match="larger --input-size"):
        list(yoloscope.run(crowd[0], model, blur="person"))


@pytest.mark.parametrize(
    ("kind", "seconds", "is_inspected"), [("stream", 1e-6, False), ("stream", 600, True), ("video", 1e-6, True)]
)
def test_a_live_source_that_has_no_time_for_the_tiles_blurs_them_whole_and_says_so(
    monkeypatch, model, crowd, kind, seconds, is_inspected
):
    monkeypatch.setattr(blur, "LIVE_SECONDS", seconds)
    monkeypatch.setattr("yoloscope.pipeline.pipeline._WARM_UP_SECONDS", 600)
    picture, people = crowd
    source = FrameSource("door", (Frame(ArrayPicture(picture), "door", index, 10.0 * index) for index in range(2)))
    source.kind = kind
    in_step, detector = InStep(source, Config()), Detector(model)
    in_step.pipeline.configure(Config(blur=("person",), hide=("boxes", "labels")), detector)
    in_step.pipeline.run()
    detector.close()
    last = in_step.take()[-1].result
    assert is_sharp(last, people).mean() < 0.05
    assert is_sharp(last, [(0, 0, WIDTH, HEIGHT)]).tolist() == [is_inspected]
    problems = [(problem.kind, bool(problem.remedy)) for problem in in_step.pipeline.health.problems]
    assert problems == ([] if is_inspected else [("blur", True)])


def test_blur_that_is_turned_on_for_a_paused_frame_inspects_it_once(monkeypatch, model, crowd):
    picture, people = crowd
    frame, inferred = Frame(ArrayPicture(picture)), count_inferences(model, monkeypatch)
    in_step, detector = InStep(FrameSource("paused", iter(lambda: frame, None)), Config()), Detector(model)
    in_step.pipeline.spare_floor = 0.05
    for config in (Config(), Config(blur=("person",)), Config(blur=("person",), conf=0.5)):
        in_step.pipeline.configure(config, detector)
        in_step.pipeline.step()
    detector.close()
    assert is_sharp(in_step.take()[-1].result, people).mean() < 0.05
    assert len(inferred) == 1 + 33
