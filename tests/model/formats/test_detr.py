import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file

from tests.catalog.conftest import serve  # noqa: F401
from tests.model.formats.made_up import infer
from tests.support import shared
from yoloscope.catalog.resolving import resolve
from yoloscope.errors import InputError
from yoloscope.model.formats.opening import read_export
from yoloscope.results import box_ious

QUERIES = {"model.query_position_embeddings.weight": np.zeros((100, 256), np.float32)}


@pytest.mark.timeout(600)
def test_the_real_detr_finds_the_bus_and_the_people(monkeypatch, tmp_path, serve):  # noqa: F811
    picture = cv2.imread(shared("pictures/bus.jpg"))
    reference = json.loads(shared("reference/yolo11n-ir.json").read_text())["pictures"]["bus.jpg"]
    monkeypatch.setenv("YOLOSCOPE_HOME", str(tmp_path))
    monkeypatch.delenv("YOLOSCOPE_OFFLINE")
    try:
        weights = Path(hf_hub_download("facebook/detr-resnet-50", "model.safetensors"))
    except OSError as error:
        pytest.skip(f"needs Hugging Face: {error}")
    mirror = serve()
    mirror.routes["/detr-r50.safetensors"] = weights.read_bytes()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    resolved = resolve("detr-r50", mirror=mirror.url)
    export = read_export(resolved.path, metadata=resolved.metadata)
    hints = export.hints
    export.graph.reshape([1, 3, 640, 480])
    pixels = (cv2.resize(picture, (480, 640))[..., ::-1] - np.float32(hints.mean)) / np.float32(hints.scale)
    logits, boxes = infer(export.graph, pixels.transpose(2, 0, 1)[None].copy())
    assert (logits.shape, boxes.shape, len(hints.labels)) == ((1, 100, 92), (1, 100, 4), 91)
    chances = np.exp(logits[0]) / np.exp(logits[0]).sum(1, keepdims=True)
    sure = chances[:, :-1].max(1) > 0.9
    labels = [hints.labels[index] for index in chances[sure].argmax(1)]
    assert sorted(labels) == ["bus", "person", "person", "person", "person"]
    centres, halves = boxes[0, sure, :2], boxes[0, sure, 2:] / 2
    xyxy = np.hstack([centres - halves, centres + halves]) * [810, 1080, 810, 1080]
    for known in reference[:4]:
        overlaps = box_ious(np.float32([known["box"]]), xyxy)[0]
        assert (labels[overlaps.argmax()], overlaps.max() > 0.85) == (known["label"], True)


@pytest.mark.parametrize(
    ("tensors", "config", "words"),
    [
        ({"embeddings": np.zeros(3, np.float32)}, {}, "network that yoloscope does not know"),
        (QUERIES, {}, "lacks model.input_projection.bias"),
        (QUERIES, {"model_type": "yolos"}, "model_type = yolos"),
        (QUERIES, {"dilation": True}, "dilation = True"),
    ],
)
def test_other_networks_are_refused(tmp_path, tensors, config, words):
    save_file(tensors, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=words):
        read_export(tmp_path)


def test_a_cut_off_file_is_called_so(tmp_path):
    save_file(QUERIES, tmp_path / "model.safetensors")
    os.truncate(tmp_path / "model.safetensors", 5000)
    with pytest.raises(InputError, match="cut off"):
        read_export(tmp_path)
