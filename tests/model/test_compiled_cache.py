import numpy as np
import pytest

from tests.model.made_up import convolutional_detector, opened
from yoloscope.model import compiled_cache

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


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:-900] + b"x" * 900, lambda b: b"[]\n"]
)
def test_a_damaged_entry_is_replaced(path, tmp_path, damage):
    _, scores = start(path)
    (blob,) = (tmp_path / "home/cache/compiled").iterdir()
    blob.write_bytes(damage(blob.read_bytes()))
    assert [start(path), start(path)] == [(False, scores), (True, scores)]


def test_a_cache_that_cannot_be_written_costs_only_time(path, tmp_path):
    (tmp_path / "home").write_text("a file where the folder should be")
    assert start(path)[1]


def test_the_cache_drops_its_oldest_entries_at_its_limit(path, tmp_path, monkeypatch):
    monkeypatch.setattr(compiled_cache, "MAX_BYTES", 2500)
    for number in range(5):
        compiled_cache.keep(str(number), {"filler": "x" * 1000})
    assert len(list((tmp_path / "home/cache/compiled").iterdir())) == 2
    assert compiled_cache.fetch("4", "CPU", {})
