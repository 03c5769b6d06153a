import itertools
import json
import operator
import os
import subprocess
import sys

import numpy as np
import onnx
import openvino as ov
import pytest

from tests.model.made_up import convolutional_detector, opened
from yoloscope.errors import InputError
from yoloscope.model.formats.openvino import front_ends
from yoloscope.model.runtime import cache
from yoloscope.model.runtime.core import core
from yoloscope.model.runtime.devices import REFERENCE

PICTURE = np.random.default_rng(0).integers(0, 256, (90, 160, 3), np.uint8)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOSCOPE_HOME", str(tmp_path / "home"))
    return convolutional_detector(tmp_path / "m.onnx", 160, 160)


def start(path):
    model = opened(path, input_size="auto")
    return model.network((160, 90)).cached, model(PICTURE, conf=0.01).scores.tolist()


def test_a_second_start_loads_the_refitted_network_and_answers_the_same(path):
    (first_cached, first), (second_cached, second) = start(path), start(path)
    assert (first_cached, second_cached) == (False, True)
    assert first == second != []


def test_a_changed_model_file_is_compiled_afresh(path):
    start(path)
    convolutional_detector(path, 160, 160, channels=1)
    assert start(path)[0] is False


def test_a_file_that_is_replaced_while_in_use_gets_none_of_the_old_models_networks(path):
    old = opened(path, input_size="auto")
    convolutional_detector(path, 160, 160, channels=1)
    old_scores = old(PICTURE, conf=0.01).scores.tolist()
    cached, scores = start(path)
    assert not cached and scores != old_scores


def test_a_file_that_is_overwritten_while_it_loads_is_read_again(path, monkeypatch):
    repair, turns = front_ends.repair, iter([True])

    def overwriting(graph):
        if next(turns, False):
            convolutional_detector(path, 160, 160, channels=1)
        repair(graph)

    monkeypatch.setattr(front_ends, "repair", overwriting)
    assert opened(path).spec.port.channels == 1
    turns = itertools.repeat(True)
    with pytest.raises(InputError, match="keeps changing"):
        opened(path)


@pytest.mark.parametrize(("name", "location"), [("m.onnx", "weights.bin"), ("M.ONNX", "parts/" + "w" * 200)])
def test_new_external_weights_are_compiled_afresh_whatever_their_name(path, name, location):
    weights, graph, path = path.parent / location, onnx.load(path), path.with_name(name)
    weights.parent.mkdir(exist_ok=True)
    onnx.save(graph, path, "protobuf", save_as_external_data=True, location=location, size_threshold=4096)
    _, old_scores = start(path)
    (np.fromfile(weights, np.float32) * 1.1).tofile(weights)
    cached, scores = start(path)
    assert not cached and scores != old_scores


def test_cameras_of_every_shape_share_a_few_networks_that_are_built_once(path):
    model = opened(convolutional_detector(path, 320, 320), input_size="auto")
    cameras = [((300 + 25 * n, 1900 - 25 * n), "latency") for n in range(64)] + [((640, 480), "throughput")]
    first, again = ([model.network(*camera) for camera in cameras] for _ in range(2))
    assert all(map(operator.is_, first, again)) and len(set(map(id, first))) == 7 + 1


def test_a_model_in_use_needs_its_files_no_more(path, tmp_path):
    ov.save_model(opened(path).spec.export.graph, tmp_path / "ir/m.xml", compress_to_fp16=False)
    model = opened(tmp_path / "ir/m.xml", input_size="auto")
    (tmp_path / "ir/m.xml").unlink()
    with (tmp_path / "ir/m.bin").open("r+b") as weights:
        weights.write(bytes((tmp_path / "ir/m.bin").stat().st_size))
    assert model(PICTURE, conf=0.01).scores.tolist() == pytest.approx(start(path)[1])


INSTANCE = """
import json, sys
from yoloscope.model.runtime import cache
from yoloscope.model.runtime.guard import verdicts
from yoloscope.model.runtime.core import core
# One that came from the cache cannot be exported again.
compiled = core().compile_model(sys.argv[1], "CPU", f32 := {"INFERENCE_PRECISION_HINT": "f32"})
mine, seen = int(sys.argv[2]), []
print(flush=True), input()
for _ in range(8):
    cache.keep("shared", {"writer": "x" * mine}, compiled)
    verdicts.remember("shared", verdicts.Verdict("x" * mine))
    stored, verdict = cache.fetch("shared", "CPU", f32), verdicts.recall("shared")
    seen += [stored and stored[1] and len(stored[0]["writer"]), verdict and len(verdict.failure)]
print(json.dumps(seen))
"""


def test_instances_that_share_a_cache_see_only_whole_entries(path, tmp_path):
    command, pipes = [sys.executable, "-c", INSTANCE, path], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, "1"], **pipes) as first, subprocess.Popen([*command, "50000"], **pipes) as second:
        first.stdout.readline(), second.stdout.readline()
        for instance in (first, second):
            instance.stdin.write(b"\n"), instance.stdin.flush()
        seen = {size for instance in (first, second) for size in json.loads(instance.stdout.read())}
    # Windows may refuse a file while it is being replaced, which is a miss.
    assert seen - {None} and seen <= {1, 50000, *[None] * (sys.platform == "win32")}
    assert not list((tmp_path / "home").rglob(".*partial*"))


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:-900] + b"x" * 900, lambda b: b"[]\n"]
)
def test_a_damaged_entry_is_replaced(path, tmp_path, damage):
    _, scores = start(path)
    for blob in (tmp_path / "home/cache/compiled").iterdir():
        blob.write_bytes(damage(blob.read_bytes()))
    assert [start(path), start(path)] == [(False, scores), (True, scores)]


def test_a_cache_that_cannot_be_written_costs_only_time(path, tmp_path):
    (tmp_path / "home").write_text("a file where the folder should be")
    assert start(path)[1]


def test_the_cache_drops_its_oldest_entries_at_its_limit(path, tmp_path, monkeypatch):
    folder, compiled = tmp_path / "home/cache/compiled", REFERENCE.compile(core().read_model(path), "latency")
    for number in range(5):
        cache.keep(str(number), {}, compiled)
        monkeypatch.setattr(cache, "MAX_BYTES", 2.5 * (folder / f"{number}.blob").stat().st_size)
        os.utime(folder / f"{number}.blob", (number, number))  # a clock's tick may hold them all
    assert sorted(file.name for file in folder.iterdir()) == ["3.blob", "4.blob"]
