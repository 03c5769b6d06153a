"""Undecoded outputs, in the arrangements that exporters for NPUs and microcontrollers leave them in."""

import functools
import itertools
import math

import numpy as np
import pytest

from tests.model.made_up import PERSON, SIDE, STRIDES, anchor_free_rows, opened
from tests.support import shared
from yoloscope.model.heads import HEADS
from yoloscope.model.heads.base import AnchorsMismatch, Clues, Mismatch, Outputs
from yoloscope.model.identify.hints import Anchors, Hints
from yoloscope.model.identify.probe import Probe, bundled
from yoloscope.model.runtime.devices import REFERENCE
from yoloscope.model.runtime.network import build


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def flat(maps):
    return np.concatenate([part.reshape(1, part.shape[1], -1) for part in maps], axis=2)


def joined(levels):
    return [np.concatenate(level, axis=1) for level in levels]


ARRANGEMENTS = {
    "apart": lambda levels: [part for level in levels for part in level],
    "joined": joined,
    "channels last, backwards": lambda levels: [p.transpose(0, 2, 3, 1) for lv in levels[::-1] for p in lv[::-1]],
    "flat and apart": lambda levels: [flat(parts) for parts in zip(*levels, strict=True)],
    "flat and joined": lambda levels: [flat(joined(levels))],
    "rows for each stride": lambda levels: [flat([part]).transpose(0, 2, 1) for level in levels for part in level],
    "flat extras": lambda levels: [*joined(level[:2] for level in levels), flat([level[2] for level in levels])],
}


def read(arrays, size, floor=0.5, **hints):
    """The first head's first reading, and what it finds."""
    outputs = Outputs([np.ascontiguousarray(array, np.float32) for array in arrays])
    clues = Clues([array.shape for array in outputs], size, Hints(**hints), lambda: outputs, names=[""] * len(outputs))
    for kind in HEADS:
        try:
            for head in kind.recognise(clues):
                return head, head.decode(outputs, size, floor)
        except AnchorsMismatch:
            raise
        except Mismatch:
            continue
    return None, None


@functools.cache
def real(name):
    """A model whose reading matches its reference: its spec, its outputs on the astronaut, and its candidates."""
    anchors = next(shared("community/anchors").glob(f"{name}.*"), None)
    spec = opened(shared(f"community/{name}"), anchors=anchors, overrides=Hints(color="rgb", scale=(255.0,))).spec
    outputs = Probe(spec.export, spec.port, spec.size).sample(spec.preprocessing)
    return spec, outputs, spec.head.decode(outputs, spec.size, 0.5)


def assert_same(found, expected):
    assert len(expected.scores)
    ours, theirs = np.argsort(found.scores), np.argsort(expected.scores)
    assert found.class_ids[ours].tolist() == expected.class_ids[theirs].tolist()
    assert found.xyxy[ours] == pytest.approx(expected.xyxy[theirs], abs=0.05)
    if expected.keypoints is not None:
        assert found.keypoints[ours] == pytest.approx(expected.keypoints[theirs], abs=0.05)


@pytest.mark.parametrize("arrange", [*ARRANGEMENTS.values(), lambda lv: [flat(joined(lv[::-1]))]])
@pytest.mark.parametrize("activated", [False, True])
def test_a_real_cut_pose_head_needs_no_metadata_in_any_arrangement(arrange, activated):
    spec, outputs, expected = real("yolov8-lite-t-face")
    levels = [np.split(level, [64, 65], axis=1) for level in outputs]
    levels = [[boxes, sigmoid(classes) if activated else classes, points] for boxes, classes, points in levels]
    assert_same(read(arrange(levels), spec.size)[1], expected)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda grids: [grid.reshape(1, -1, 16) for grid in grids],
        lambda grids: [grid.transpose(0, 1, 4, 2, 3).reshape(1, 48, *grid.shape[2:4]) for grid in grids],
        lambda grids: [np.concatenate([grid.reshape(1, -1, 16) for grid in grids], axis=1)],
        lambda grids: [np.concatenate([g.transpose(0, 2, 3, 1, 4).reshape(1, -1, 16) for g in grids[::-1]], axis=1)],
    ],
    ids=["rows for each stride", "convolutions", "anchor by anchor", "cell by cell, coarsest first"],
)
def test_real_anchor_rows_with_landmarks_are_read_in_any_arrangement(arrange):
    spec, outputs, expected = real("yolov5n-0.5-face")
    anchors = Anchors(tuple(pair for grid in spec.head.grids for pair in grid.anchors))
    assert_same(read(arrange(list(outputs)), spec.size, anchors=anchors)[1], expected)


def backwards(rows, *counts):
    """[1, cells, values] with the coarsest stride first."""
    return np.concatenate(np.split(rows, np.cumsum(counts), axis=1)[::-1], axis=1)


@pytest.mark.parametrize("name", ["random-yolo11m-obb", "random-yolo26n-seg"])
def test_the_order_of_flat_rows_shows_even_with_random_weights(name):
    spec, size = opened(shared(f"checkpoints/{name}.pt")).spec, (416, 320)
    network = build(spec, size, REFERENCE, "latency", dense=True)
    outputs = network.dense_outputs(bundled().picture.pixels(size))
    floor = network.head.decode(Outputs(outputs), size, 1).best_score * 0.8
    expected = network.head.decode(Outputs(outputs), size, floor)
    levels = [[outputs[index].transpose(0, 3, 1, 2) for index in level.indices] for level in network.head.levels]
    for order in (levels, levels[::-1]):
        assert_same(read([flat(joined(order)).transpose(0, 2, 1), *outputs[9:]], size, floor)[1], expected)


@pytest.mark.parametrize("stated", [{}, {"task": "detect", "labels": ("a", "b", "c")}])
def test_decoded_anchor_free_rows_are_read_with_the_coarsest_stride_first(stated):
    head, found = read([backwards(anchor_free_rows(3)[None], 1024, 256)], (SIDE, SIDE), **stated)
    assert (head.name, found.xyxy.tolist()) == ("anchor-free", [list(PERSON)])


@functools.cache
def yolox():
    spec = opened(shared("models/yolox-nano-onnx"), overrides=Hints(color="bgr", scale=(1.0,))).spec
    return spec, Probe(spec.export, spec.port, spec.size).sample(spec.preprocessing)


def test_real_yolox_rows_are_read_with_the_coarsest_stride_first():
    spec, outputs = yolox()
    assert_same(read([backwards(outputs[0], 2704, 676)], spec.size)[1], spec.head.decode(outputs, spec.size, 0.5))


def test_real_yolox_rows_are_read_as_a_grid_of_logits_for_each_stride_and_need_no_anchors():
    spec, outputs = yolox()
    rows = outputs[0][0].astype(np.float64)
    scores = rows[:, 4:].clip(1e-12, 1 - 1e-9)
    rows[:, 4:] = np.log(scores / (1 - scores))
    grids = [part.T.reshape(1, 85, n, n) for part, n in zip(np.split(rows, [2704, 3380]), (52, 26, 13), strict=True)]
    assert_same(read(grids, spec.size)[1], spec.head.decode(outputs, spec.size, 0.5))


def made_up_levels(bins, extras):
    """Cell (3, 4) of stride 32, whose centre is (112, 144), has class 1 and sides of 1, 2, 3 and 2 cells."""
    random, levels = np.random.default_rng(0), []
    for stride in STRIDES:
        cells = SIDE // stride, SIDE // stride
        boxes = random.uniform(0.5, 3, (1, 4 * bins, *cells))
        levels.append([boxes, random.normal(-9, 1, (1, 3, *cells)), random.normal(-0.3, 1, (1, len(extras), *cells))])
    boxes, classes, more = levels[2]
    sides = np.array([1, 2, 3, 2])
    boxes[0, :, 4, 3] = sides if bins == 1 else 40 * np.eye(bins)[sides].ravel()
    classes[0, 1, 4, 3], more[0, :, 4, 3] = 3, extras
    return levels


@pytest.mark.parametrize(
    ("arrangement", "bins"), [*itertools.product(ARRANGEMENTS, [1, 16]), ("joined", 8), ("flat and apart", 17)]
)
def test_a_cut_segmenter_is_read_with_any_number_of_bins(arrangement, bins):
    prototypes = np.random.default_rng(1).normal(size=(1, 6, 64, 64))
    arrays = ARRANGEMENTS[arrangement](made_up_levels(bins, [1, 2, 3, 4, 5, 6]))
    head, found = read([*arrays, prototypes], (SIDE, SIDE))
    assert (head.task, head.class_count, found.class_ids.tolist()) == ("segment", 3, [1])
    assert found.xyxy[0] == pytest.approx([80, 80, 208, 208], abs=0.01)
    assert (found.coefficients.tolist(), found.prototypes) == ([[1, 2, 3, 4, 5, 6]], pytest.approx(prototypes[0]))


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize("finish", [lambda a: a, sigmoid, lambda a: (sigmoid(a) - 0.25) * math.pi])
def test_a_cut_heads_angle_is_read_as_a_logit_a_fraction_or_radians(arrangement, finish):
    levels = [[boxes, classes, finish(angle)] for boxes, classes, angle in made_up_levels(16, [math.log(3)])]
    head, found = read(ARRANGEMENTS[arrangement](levels), (SIDE, SIDE))
    assert (head.task, found.angles.tolist()) == ("obb", [pytest.approx(math.pi / 2)])
    assert found.xyxy[0] == pytest.approx([48, 112, 176, 240], abs=0.01)  # its shift of one cell is turned downwards


@pytest.mark.parametrize("apart", [False, True])
def test_raw_anchor_grids_with_mask_coefficients_are_a_segmenter(apart):
    grids = [np.tile([0.1, -0.1, 0, 0, -9, -2, -2, 0.3, -0.2], (2, SIDE // s, SIDE // s, 1)) for s in STRIDES]
    grids[2][1, 4, 3] = 0, 0, 0, 0, 9, -9, 9, 7, 8
    parts = [part for grid in grids for part in (np.split(grid, [7], axis=3) if apart else [grid])]
    arrays = [part.transpose(0, 3, 1, 2).reshape(1, -1, *part.shape[1:3]) for part in parts]
    anchors = Anchors(((9, 9), (12, 12), (20, 20), (30, 30), (50, 50), (60, 100)), "pixel")
    head, found = read([*arrays, np.ones((1, 2, 64, 64))], (SIDE, SIDE), anchors=anchors)
    assert (head.task, found.class_ids.tolist(), found.coefficients.tolist()) == ("segment", [1], [[7, 8]])
    assert found.xyxy[0] == pytest.approx([82, 94, 142, 194])


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize("width", [7, 12, 18])
def test_an_anchor_free_head_with_unknown_extras_is_refused_and_not_asked_for_anchors(arrangement, width):
    assert read(ARRANGEMENTS[arrangement](made_up_levels(16, [0] * width)), (SIDE, SIDE)) == (None, None)
