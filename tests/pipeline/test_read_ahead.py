import threading
import time

import numpy as np
import pytest

from tests.model.made_up import convolutional_detector, opened
from yoloscope.config import Config
from yoloscope.errors import InputError
from yoloscope.pictures import ArrayPicture
from yoloscope.pipeline.batch import results_of
from yoloscope.results import Frame
from yoloscope.sources.frames import RecordedFrames


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return opened(convolutional_detector(tmp_path_factory.mktemp("flow") / "m.onnx", 64, 64))


def results_for(frames, model, config=None):
    return results_of(RecordedFrames("", frames), model, config)


def frame(index):
    return Frame(ArrayPicture(np.random.default_rng(index).integers(0, 256, (64, 64, 3), np.uint8)), index=index)


def test_every_frame_gets_its_own_result_in_order(model):
    found = list(results_for(map(frame, range(60)), model, Config(conf=0.01)))
    assert [result.frame.index for result in found] == list(range(60))
    alone = [model(frame(index).pixels, conf=0.01).scores.max() for index in range(60)]
    assert [result.detections.scores.max() for result in found] == pytest.approx(alone, abs=1e-3)


def test_a_slow_consumer_holds_the_reader_back_and_closing_ends_the_threads(model):
    read, before = [], set(threading.enumerate())
    found = results_for((read.append(index) or frame(index) for index in range(9999)), model)
    next(found)
    time.sleep(0.3)
    assert len(read) <= model.network((64, 64), "throughput").engine.parallelism + 5
    found.close()
    assert set(threading.enumerate()) <= before


def test_a_readers_error_comes_after_the_frames_before_it(model):
    def frames():
        yield from map(frame, range(5))
        raise InputError("cut off")

    seen = []
    with pytest.raises(InputError, match="cut off"):
        seen.extend(result.frame.index for result in results_for(frames(), model))
    assert seen == [0, 1, 2, 3, 4]
