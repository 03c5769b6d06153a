import threading
from contextlib import closing

import numpy as np
import pytest

from tests.gui.state.rig import wait
from tests.model.made_up import convolutional_detector, opened
from yoloscope.model.options import Thresholds
from yoloscope.pictures import ArrayPicture
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.plans.parts import Request
from yoloscope.results import Frame
from yoloscope.system.threads import BackgroundCall

WHOLE, RIGHT = (0, 0, 128, 64), (64, 0, 128, 64)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return opened(convolutional_detector(tmp_path_factory.mktemp("detector") / "m.onnx", 64, 64))


@pytest.fixture
def detector(model):
    with closing(Detector(model)) as detector:
        yield detector


def frame(index=0):
    return Frame(ArrayPicture(np.random.default_rng(index).integers(0, 256, (64, 128, 3), np.uint8)), index=index)


def test_each_box_is_inferred_and_its_objects_lie_in_the_frames_coordinates(detector, model):
    answer = detector.submit(Request(frame(), "latency", 0.01, None, [WHOLE, RIGHT])).result(30)
    whole, right = model(frame().pixels, conf=0.01), model(frame().pixels[:, 64:], conf=0.01)
    assert len(right)
    assert answer.prediction.select(Thresholds(0.01)).xyxy == pytest.approx(whole.xyxy, abs=0.01)
    assert answer.others[0].found.xyxy[: len(right)] == pytest.approx(right.xyxy + np.array([64, 0, 64, 0]), abs=0.01)


def test_it_holds_many_frames_and_answers_them_in_order_on_one_worker(detector, model, monkeypatch):
    predict, may_start, served = model.predict, threading.Event(), []

    def held(frame, *more):
        assert may_start.wait(30)
        served.append((frame.index, threading.current_thread()))
        return predict(frame, *more)

    monkeypatch.setattr(model, "predict", held)
    requests = [detector.submit(Request(frame(index), "latency", 0.25, None, [WHOLE])) for index in range(6)]
    assert requests[3].cancel()
    may_start.set()
    assert requests[-1].result(30).prediction.frame.index == 5
    assert [index for index, _ in served] == [0, 1, 2, 4, 5]
    assert len({thread for _, thread in served}) == 1


def test_a_failure_is_that_requests_alone(detector):
    failing = detector.submit(Request(Frame(None), "latency", 0.25, None, [WHOLE]))
    sound = detector.submit(Request(frame(), "latency", 0.25, None, [WHOLE]))
    assert isinstance(failing.exception(30), AttributeError)
    assert sound.exception(30) is None


def test_turns_come_one_at_a_time_and_nobody_jumps_the_queue(detector):
    order = []

    def take_turn(name):
        with detector.turn():
            order.append(name)

    with detector.turn():
        waiting = []
        for name in "abc":
            waiting.append(BackgroundCall("test", lambda name=name: take_turn(name)))
            wait(lambda: len(detector._waiting_turns) == len(waiting), 10)
        assert order == []
    take_turn("the first again")
    assert order == ["a", "b", "c", "the first again"]


def test_cameras_that_need_a_quarter_of_an_input_take_their_turns_four_at_a_time(detector):
    with detector.turn(0.25), detector.turn(0.25), detector.turn(0.25):
        with detector.turn(0.25):
            fifth = BackgroundCall("test", lambda: detector.turn(0.25).__enter__())
            wait(lambda: len(detector._waiting_turns) == 1, 10)
        fifth.result(10)


def test_closing_ends_the_workers_and_a_late_request_is_still_answered(model):
    before, detector = set(threading.enumerate()), Detector(model)
    for _ in range(2):
        assert detector.submit(Request(frame(), "latency", 0.25, None, [WHOLE])).exception(30) is None
        detector.close()
        assert set(threading.enumerate()) <= before
