import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.model.made_up import opened
from tests.support import shared
from yoloscope.imaging.image_file import read_picture
from yoloscope.model.graph import branches
from yoloscope.model.graph.branches import Reach, split_branch
from yoloscope.model.options import Thresholds
from yoloscope.model.runtime.devices import REFERENCE, Target
from yoloscope.model.runtime.network import build
from yoloscope.model.runtime.patches import PatchedBranch
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Frame

ROWS, COLUMNS, CHANNELS = 30, 44, 4
RANDOM = np.random.default_rng(0)
FEATURES = RANDOM.normal(size=(ROWS, COLUMNS, CHANNELS)).astype(np.float32)
SIZE = (320, 256)


@pytest.fixture(autouse=True)
def without_amx(monkeypatch):
    monkeypatch.setattr("yoloscope.model.runtime.network.has_amx", lambda: False)


def convolved(source, kernel=3):
    weights = RANDOM.normal(size=(CHANNELS, CHANNELS, kernel, kernel)).astype(np.float32) / kernel
    pads = [kernel // 2] * 2
    value = ops.add(ops.convolution(source, weights, [1, 1], pads, pads, [1, 1]), np.float32(0.5))
    return ops.multiply(value, ops.sigmoid(value))  # SiLU, as ONNX spells it


def graph_of(layers):
    features = ops.parameter([1, CHANNELS, ROWS, COLUMNS], np.float32)
    return ov.Model([ops.transpose(layers(features), [0, 2, 3, 1])], [features])


def prototype_layers(features):
    weights = RANDOM.normal(size=(CHANNELS, CHANNELS, 2, 2)).astype(np.float32)
    return convolved(convolved(ops.convolution_backprop_data(convolved(features), weights, [2, 2])), 1)


@pytest.fixture(scope="module")
def patched():
    """A branch, and what the graph that it came from gives."""
    graph = graph_of(prototype_layers)
    branch = split_branch(graph, 0, "f32")
    assert branch.reach == Reach(scale=2, halo=3)
    strip = branch.layers.clone()
    strip.reshape([1, 8, 12, CHANNELS])
    whole, dense = (REFERENCE.compile(each, "latency") for each in (branch.layers, graph))
    expected = dense(np.ascontiguousarray(FEATURES.transpose(2, 0, 1)[None]))[0][0]
    return PatchedBranch(REFERENCE.compile(strip, "latency"), lambda: whole, branch.reach), expected


def spans(length):
    starts = st.sampled_from([0, 1, 2, 3, length - 5, length - 2, length - 1]) | st.integers(0, length - 1)
    return st.tuples(starts, st.integers(1, 24)).map(lambda span: (span[0], sum(span)))


@given(st.lists(st.tuples(spans(2 * COLUMNS), spans(2 * ROWS)), max_size=6))
def test_any_windows_get_the_dense_graphs_values(patched, areas):
    branch, expected = patched
    values, known = np.full_like(expected, np.nan), np.zeros(expected.shape[:2], bool)
    branch.fill(FEATURES, [(left, top, right, bottom) for (left, right), (top, bottom) in areas], values, known)
    assert all(known[slice(*down), slice(*across)].all() for across, down in areas)
    assert np.allclose(values[known], expected[known], atol=1e-3)


@pytest.mark.parametrize(("window", "whole"), [((40, 20, 46, 30), False), ((5, 5, 80, 55), True)])
def test_only_a_close_up_takes_the_whole_map(patched, window, whole):
    branch, expected = patched
    known = np.zeros(expected.shape[:2], bool)
    branch.fill(FEATURES, [window], np.empty_like(expected), known)
    assert known.all() if whole else known.mean() < 0.05


@pytest.mark.parametrize(
    "mix",
    [
        lambda value: ops.add(value, ops.reduce_mean(value, [2, 3], True)),
        lambda value: ops.add(value, RANDOM.normal(size=(1, 1, ROWS, COLUMNS)).astype(np.float32)),
    ],
    ids=["global pooling", "a table by place"],
)
def test_a_branch_starts_after_what_is_not_local(mix):
    assert split_branch(graph_of(lambda features: convolved(mix(convolved(features)))), 0, "f32").reach == Reach(1, 1)
    assert split_branch(graph_of(lambda features: mix(convolved(features))), 0, "f32") is None


@pytest.mark.parametrize(
    ("name", "precision"),
    [("models/yolo26n-seg-ir", "int8"), ("models/yolov8n-pose-ir", "int8"), ("checkpoints/yolo11n-seg.pt", "f32")],
)
def test_objects_are_those_of_the_dense_network_at_any_later_threshold(name, precision):
    spec, frame = opened(shared(name)).spec, Frame(ArrayPicture(read_picture(shared("pictures/bus.jpg"))))
    dense, _, split = (build(spec, SIZE, Target("CPU", precision), "latency", dense=d) for d in (True, False, False))
    assert split.cached and split.branches and not dense.branches
    whole, deferred = dense.predict(frame, 0.01), split.predict(frame, 0.01)
    for thresholds in (Thresholds(0.5, classes=frozenset([0])), Thresholds(0.01, 0.9), Thresholds(1)):
        expected, found = whole.select(thresholds), deferred.select(thresholds)
        assert found.labels == expected.labels and bool(len(found)) == (thresholds.conf < 1)
        assert np.allclose(found.xyxy, expected.xyxy, atol=0.5)
        if spec.head.task == "pose":
            assert np.allclose(found.keypoints, expected.keypoints, atol=0.5)
        else:
            pairs = zip(found.masks, expected.masks, strict=True)
            assert all(np.allclose(ours.logits, theirs.logits, atol=0.1) for ours, theirs in pairs)
    plain = deferred.select(Thresholds(), extras=False)
    assert len(plain) and plain.masks is None and plain.keypoints is None


def test_a_split_that_does_not_prove_equal_is_not_used(monkeypatch):
    spec = opened(shared("checkpoints/yolo11n-seg.pt")).spec
    reach = branches._reach
    monkeypatch.setattr(branches, "_reach", lambda *node: (found := reach(*node)) and Reach(found.scale, 0))
    assert build(spec, (256, 256), REFERENCE, "latency").branches is None
