import threading
import time

import numpy as np
import pytest

from tests.model.made_up import convolutional_detector, opened
from yoloscope.errors import InputError
from yoloscope.pipeline.flow import predictions
from yoloscope.results import ArrayPicture, Frame


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return opened(convolutional_detector(tmp_path_factory.mktemp("flow") / "m.onnx", 64, 64))


def frame(index):
    return Frame(ArrayPicture(np.random.default_rng(index).integers(0, 256, (64, 64, 3), np.uint8)), index=index)


@pytest.mark.parametrize("job", ["latency", "throughput"])
def test_every_frame_gets_its_own_prediction_in_order(model, job):
    found = list(predictions(map(frame, range(60)), model, 0.01, job, lambda: None))
    assert [prediction.frame.index for prediction in found] == list(range(60))
    alone = [model.predict(frame(index), 0.01).candidates.best_score for index in range(60)]
    assert [prediction.candidates.best_score for prediction in found] == pytest.approx(alone, abs=1e-5)


@pytest.mark.parametrize("job", ["latency", "throughput"])
def test_a_slow_consumer_holds_the_reader_back_and_closing_ends_the_threads(model, job):
    read, before = [], set(threading.enumerate())
    found = predictions((read.append(index) or frame(index) for index in range(9999)), model, 0.01, job, lambda: None)
    next(found)
    time.sleep(0.3)
    assert len(read) <= (2 if job == "latency" else model.network((64, 64), job).engine.parallelism + 4)
    found.close()
    assert set(threading.enumerate()) <= before


def test_a_readers_error_comes_after_the_frames_before_it(model):
    def frames():
        yield from map(frame, range(5))
        raise InputError("cut off")

    seen = []
    with pytest.raises(InputError, match="cut off"):
        seen.extend(p.frame.index for p in predictions(frames(), model, 0.01, "throughput", lambda: None))
    assert seen == [0, 1, 2, 3, 4]


def test_closing_wakes_a_read_that_waits(model):
    woken = threading.Event()

    def frames():
        yield frame(0)
        assert woken.wait(30)

    found = predictions(frames(), model, 0.01, "latency", woken.set)
    next(found)
    found.close()
    assert woken.is_set()
