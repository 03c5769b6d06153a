import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from onnx import helper

from tests.model.made_up import convolutional_detector, opened, save
from yoloscope.catalog import store
from yoloscope.catalog.entries import find
from yoloscope.errors import InputError

PICTURE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)


@pytest.fixture
def path(tmp_path):
    return convolutional_detector(tmp_path / "m.onnx", 64, 64)


def scores(model):
    return model(PICTURE, conf=0.01).scores.tolist(), model.labels


def test_a_pickled_model_answers_the_same_in_a_process_with_another_working_folder(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    (path.parent / "mine.names").write_text("x\ny\nz\n")
    model = opened("m.onnx", labels=path.with_name("mine.names").relative_to(path.parent))
    expected = scores(model)
    monkeypatch.chdir(path.parent.parent)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(scores, model).result() == expected
    assert expected[0] and len(pickle.dumps(model)) < 5000


def test_copies_of_one_pickle_share_their_networks(path):
    pickled = pickle.dumps(opened(path))
    assert pickle.loads(pickled).network((64, 64)) is pickle.loads(pickled).network((64, 64))


def test_a_pickle_never_stands_for_a_file_that_has_been_replaced(path):
    sent, kept = pickle.dumps(opened(path)), opened(path)
    convolutional_detector(path, 64, 64, channels=1)
    received = pickle.loads(sent)
    with pytest.raises(InputError, match="no longer the file"):
        received(PICTURE)
    with pytest.raises(InputError, match="has changed"):
        pickle.dumps(kept)


FORKS = """
import os, signal, sys, numpy, yoloscope
model, picture = yoloscope.load(sys.argv[1], "CPU"), numpy.zeros((64, 64, 3), "u1")
for _ in range(2):
    if not os.fork():
        signal.alarm(60)
        for call in (lambda: model(picture), lambda: yoloscope.load(sys.argv[1], "CPU")(picture)):
            try:
                call(), print("works")
            except yoloscope.YoloscopeError as error:
                print("spawn" * ("spawn" in error.remedy))
        sys.exit()
    assert os.wait()[1] == 0
    model(picture)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_after_a_fork_a_model_works_if_none_has_run_yet_and_otherwise_says_what_to_do(path):
    opened(path)  # so that the script need not run it to recognise it
    said = subprocess.check_output([sys.executable, "-c", FORKS, path], text=True)
    assert said.split() == ["works", "works", "spawn", "spawn"]


def test_a_catalog_classifier_that_was_exported_at_640_runs_at_224(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOSCOPE_HOME", str(tmp_path))
    monkeypatch.setattr("yoloscope.catalog.resolving.fetch", lambda *arguments, **options: None)
    nodes = [
        helper.make_node("Conv", ["images", "kernel"], ["features"], strides=[32, 32]),
        helper.make_node("GlobalAveragePool", ["features"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["flat"]),
        helper.make_node("Softmax", ["flat"], ["scores"]),
    ]
    kernel = np.random.default_rng(0).normal(size=(1000, 3, 1, 1)).astype(np.float32)
    (file := store.path_of(find("yolov8n-cls"))).parent.mkdir(parents=True)
    save(file, nodes, {"kernel": kernel}, (1, 3, 640, 640), ["scores"], {"task": "classify", "imgsz": [640, 640]})
    sizes = [opened("yolov8n-cls", input_size=size).network((800, 600)).engine.size for size in ("auto", "export")]
    assert sizes == [(224, 224), (640, 640)]
