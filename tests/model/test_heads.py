"""Each layout is encoded here from a known object, with no metadata, and must give that object back."""

import math

import numpy as np
import openvino as ov
import pytest

from tests.model.made_up import (
    PERSON,
    PICTURE,
    SIDE,
    STRIDES,
    anchor_free_rows,
    cell_centres,
    centre_form,
    convolutional_detector,
    fixed_model,
    opened,
)
from yoloscope.errors import InputError
from yoloscope.model.identify.hints import Hints


def logit(p):
    return math.log(p / (1 - p))


def anchor_free():
    return [anchor_free_rows(7, class_id=2).T[None]]


def anchor_free_as_rows_in_fractions():
    rows = anchor_free_rows(7, class_id=2)
    rows[:, :4] /= SIDE
    return [rows[None]]


def with_corners(rows):
    rows[:, :4] = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])
    return rows


def anchor_free_with_corners():
    return [with_corners(anchor_free_rows(7, class_id=2)).T[None]]


def yolov9_with_its_auxiliary_branch():
    return [anchor_free_rows(7, class_id=5).T[None], *anchor_free(), np.zeros((1, 71, 32, 32))]


def final_rows(*extra):
    rows = np.zeros((100, 6 + len(extra)))
    rows[0] = *PERSON, 0.9, 2, *extra
    return rows


def end_to_end():
    return [final_rows()[None]]


def rows_with_a_batch_column():
    return [[[0, *PERSON, 2, 0.9], [0, 1, 1, 5, 5, 1, 0.05]]]


def objectness(repeat=3):
    centres = cell_centres(repeat)
    rows = np.hstack([centres, np.tile([20, 20, 0.001, 0.3, 0.3, 0.3], (len(centres), 1))])
    rows[700] = *centre_form(PERSON), 0.95, 0, 0, 0.9 / 0.95
    return [rows[None]]


def objectness_with_one_row_a_cell():
    return objectness(repeat=1)


def yolox():
    rows = np.tile([0.5, 0.5, 1.2, 1.2, 0.001, 0.3, 0.3, 0.3], (1344, 1))
    rows[:, :2] += np.random.default_rng(0).normal(0, 0.3, (1344, 2))
    x, y, width, height = (value / 32 for value in centre_form(PERSON))
    rows[1024 + 256 + 4 * 8 + 3] = x - 3, y - 4, math.log(width), math.log(height), 0.95, 0, 0, 0.9 / 0.95
    return [rows[None]]


def split_scores_first():
    rows = anchor_free_rows(7, class_id=2)
    return [rows[None, :, 4:], rows[None, :, :4]]


def split_with_y_first_in_fractions():
    rows = with_corners(anchor_free_rows(7, class_id=2))
    return [rows[None, :, None, [1, 0, 3, 2]] / SIDE, rows[None, :, 4:]]


def lists():
    rows = final_rows()
    rows[1] = 0, 0, 9, 9, 0.99, 1  # stale, beyond the count
    return [rows[None, :, 5], [[1]], rows[None, :, [1, 0, 3, 2]] / SIDE, rows[None, :, 4]]


def queries_with_sigmoid():
    logits, boxes = np.full((1, 50, 7), -6.0), np.full((1, 50, 4), 0.3)
    logits[0, 9, 2], boxes[0, 9] = logit(0.9), np.array(centre_form(PERSON)) / SIDE
    return [logits, boxes]


def queries_with_a_background_class():
    logits, boxes = queries_with_sigmoid()
    logits[0, :, -1], logits[0, 9] = 8, [-30, -30, math.log(9), -30, -30, -30, 0]
    return [logits, boxes]


def rows_with_a_batch_column_and_the_score_first():
    return [[[0, *PERSON, 0.9, 2], [0, 1, 1, 5, 5, 0.05, 1]]]


def decoded_yolox_with_low_class_scores():
    (rows,) = objectness(repeat=1)
    rows[0, np.arange(1344) != 700, 5:] = 0.05
    rows[0, 700, 5:] = 0.01, 0.01, 0.9 / 0.95
    return [np.concatenate([rows, np.full((1, 1344, 1), 0.02)], axis=2)]


def split_with_four_classes():
    rows = with_corners(anchor_free_rows(4, class_id=2))
    return [rows[None, :, :4], rows[None, :, 4:]]


def rt_detr():
    rows = np.random.default_rng(0).uniform(0.05, 0.2, (300, 11))
    rows[:, :2] *= 4
    rows[0, :4], rows[0, 6] = np.array(centre_form(PERSON)) / SIDE, 0.9
    return [rows[None]]


def rt_detr_ranked():
    rows = rt_detr()[0][0]
    scores = np.sort(rows[:, 4:].max(axis=1))[::-1]
    return [np.column_stack([rows[:, :4], scores, rows[:, 4:].argmax(axis=1)])[None]]


def levels():
    outputs = [np.concatenate([np.zeros((1, 64, n, n)), np.full((1, 7, n, n), -9)], axis=1) for n in (32, 16, 8)]
    x, y = 3.5 * 32, 4.5 * 32
    for side, pixels in enumerate((x - PERSON[0], y - PERSON[1], PERSON[2] - x, PERSON[3] - y)):
        whole, part = divmod(pixels / 32, 1)
        bins = outputs[2][0, side * 16 : side * 16 + 16, 4, 3]
        bins[:], bins[int(whole)], bins[int(whole) + 1] = -30, math.log(1 - part), math.log(part)
    outputs[2][0, 64 + 2, 4, 3] = logit(0.9)
    return outputs[::-1]


def levels_with_channels_last_and_as_many_classes_as_rows():
    padded = [np.pad(level, ((0, 0), (0, 25), (0, 0), (0, 0)), constant_values=-9) for level in levels()]
    return [part.transpose(0, 2, 3, 1) for level in padded for part in (level[:, 64:], level[:, :64])]


@pytest.mark.parametrize(
    ("layout", "head"),
    [
        (anchor_free, "anchor-free"),
        (anchor_free_as_rows_in_fractions, "anchor-free"),
        (anchor_free_with_corners, "anchor-free"),
        (yolov9_with_its_auxiliary_branch, "anchor-free"),
        (end_to_end, "end-to-end"),
        (rows_with_a_batch_column, "end-to-end"),
        (objectness, "objectness"),
        (objectness_with_one_row_a_cell, "objectness"),
        (yolox, "yolox"),
        (split_scores_first, "split"),
        (split_with_y_first_in_fractions, "split"),
        (lists, "lists"),
        (queries_with_sigmoid, "queries"),
        (queries_with_a_background_class, "queries"),
        (levels, "levels"),
        (levels_with_channels_last_and_as_many_classes_as_rows, "levels"),
        (rows_with_a_batch_column_and_the_score_first, "end-to-end"),
        (decoded_yolox_with_low_class_scores, "objectness"),
        (split_with_four_classes, "split"),
        (rt_detr, "rt-detr"),
        (rt_detr_ranked, "rt-detr"),
    ],
)
def test_a_bare_layout_is_recognised_and_gives_its_object(tmp_path, layout, head):
    model = opened(fixed_model(tmp_path / "m.onnx", layout()))
    found = model(PICTURE)
    assert (model.spec.head.name, model.task, found.class_ids.tolist()) == (head, "detect", [2])
    assert found.xyxy[0] == pytest.approx(PERSON, abs=0.1)
    assert found.scores[0] == pytest.approx(0.9, abs=0.005)
    assert len(model(PICTURE, conf=0.95)) == 0


ANCHORS = [(10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119), (116, 90), (60, 90), (373, 326)]


@pytest.mark.parametrize(
    ("axes", "squared", "activated"),
    [
        *((axes, squared, []) for axes in ("ACHW", "HWAC", "AHWC") for squared in (False, True)),
        ("HWAC", False, [4, 5, 6, 7]),  # the ONNX Model Zoo's YOLOv4
        ("ACHW", False, [0, 1, 4, 5, 6, 7]),  # after OpenVINO's RegionYolo
        ("ACHW", True, [0, 1, 2, 3, 4, 5, 6, 7]),  # YOLOv5 for NPUs
    ],
)
def test_raw_grids_are_read_in_any_axis_order_and_encoding(tmp_path, axes, squared, activated):
    grids = [np.tile([-0.5, 0.5, -0.5, 0.5, -9, -2, -2, -2], (3, SIDE // s, SIDE // s, 1)) for s in STRIDES]
    box = (14.0, 12.0, 186.0, 254.0)
    x, y, width, height = centre_form(box)
    offsets, ratios = (x / 32 - 3, y / 32 - 4), (width / 60, height / 90)
    values = [*map(logit, offsets), *map(math.log, ratios)]
    if squared:
        values = [*(logit((offset + 0.5) / 2) for offset in offsets), *(logit(ratio**0.5 / 2) for ratio in ratios)]
    grids[2][1, 4, 3] = *values, 20, -9, -9, logit(0.9)
    for grid in grids:
        grid[..., activated] = 1 / (1 + np.exp(-grid[..., activated]))
    outputs = [grid.transpose(["AHWC".index(axis) for axis in axes])[None] for grid in grids[::-1]]
    if axes == "ACHW":
        outputs = [output.reshape(1, 24, *output.shape[-2:]) for output in outputs]
    path = fixed_model(tmp_path / "m.onnx", outputs)
    with pytest.raises(InputError, match="need their anchors"):
        opened(path)
    (tmp_path / "anchors.txt").write_text(", ".join(f"{w},{h}" for w, h in ANCHORS))
    (tmp_path / "m.names").write_text("dog\ncar\nperson\n")
    found = opened(path)(PICTURE)
    assert found.labels == ["person"]
    assert found.xyxy[0] == pytest.approx(box, abs=0.1)


@pytest.mark.parametrize(("classes", "count", "depth"), [(1, 17, 3), (3, 5, 2), (2, 4, 3), (4, 1, 3)])
@pytest.mark.parametrize("divisor", [1, SIDE])
def test_keypoints_are_told_from_classes_by_their_values(tmp_path, classes, count, depth, divisor):
    rows = anchor_free_rows(classes)
    points = np.dstack([*(cell_centres().T[:, :, None] + np.arange(count)), np.full((len(rows), count), 0.02)])
    points[700] = [(50 + k, 100 + 2 * k, 0.8) for k in range(count)]
    expected = points[700].copy()
    points[..., :2] /= divisor
    rows[:, :4] /= divisor
    model = opened(
        fixed_model(tmp_path / "m.onnx", [np.hstack([rows, points[..., :depth].reshape(len(rows), -1)]).T[None]])
    )
    assert (model.task, len(model.labels)) == ("pose", classes)
    assert model(PICTURE).keypoints[0, :, :depth] == pytest.approx(expected[:, :depth], abs=0.01)
    assert model(PICTURE).keypoints_scored == (depth == 3)


def test_56_channels_of_scores_are_52_classes_and_cannot_be_forced_into_a_pose(tmp_path):
    path = fixed_model(tmp_path / "m.onnx", [anchor_free_rows(52).T[None]])
    assert len(opened(path).labels) == 52
    with pytest.raises(InputError, match="not keypoints"):
        opened(path, overrides=Hints(keypoint_shape=(17, 3)))


def test_an_end_to_end_pose_gives_its_keypoints(tmp_path):
    model = opened(fixed_model(tmp_path / "m.onnx", [final_rows(30, 40, 0.7, 50, 60, 0.2)[None]]))
    assert model(PICTURE).keypoints[0] == pytest.approx(np.array([[30, 40, 0.7], [50, 60, 0.2]]))


def test_crossed_oriented_boxes_both_stay_and_a_duplicate_goes(tmp_path):
    rows = np.hstack([anchor_free_rows(2, score=0), np.full((1344, 1), 0.7)])
    for row, score, degrees in ((500, 0.9, 45), (501, 0.8, -45), (502, 0.7, 46)):
        rows[row] = 128, 128, 100 * 2**0.5, 20 * 2**0.5, score, 0, math.radians(degrees)
    found = opened(fixed_model(tmp_path / "m.onnx", [rows.T[None]]))(PICTURE)
    assert (found.task, found.scores.round(2).tolist()) == ("obb", pytest.approx([0.9, 0.8]))
    assert sorted(found.corners[0].round().tolist()) == [[68, 88], [88, 68], [168, 188], [188, 168]]
    assert found.xyxy[0] == pytest.approx([68, 68, 188, 188], abs=0.01)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_mask_lands_on_its_pixels_in_a_letterboxed_picture_and_ends_at_its_box(tmp_path, channels_last):
    rows = np.hstack([anchor_free_rows(2, box=(60, 80, 180, 170)), np.tile([1, 0, 0, 0, 0, 0, 0, -1], (1344, 1))])
    prototypes = np.zeros((1, 8, 64, 64))
    prototypes[0, 7], prototypes[0, 0, 25:40, 20:] = 5, 10
    outputs = [prototypes.transpose(0, 2, 3, 1) if channels_last else prototypes, rows.T[None]]
    found = opened(fixed_model(tmp_path / "m.onnx", outputs))(np.zeros((700, 1280, 3), np.uint8))
    ys, xs = np.nonzero(found.masks[0].full((1280, 700)))
    # The picture is a fifth of its size in the network, below 58 rows of padding.
    assert (xs.min(), xs.max() + 1, ys.min(), ys.max() + 1) == (80 * 5, 180 * 5, (100 - 58) * 5, (160 - 58) * 5)


def test_a_classifier_gets_a_softmax_only_if_it_has_none(tmp_path):
    scores = np.array([[0.05, 0.6, 0.2, 0.1, 0.03, 0.02]])
    for name, values in (("scores", scores), ("logits", np.log(scores) + 3)):
        path = fixed_model(tmp_path / f"{name}.onnx", [values])
        found = opened(path, overrides=Hints(task="classify", origins={"task": "--task"}))(PICTURE)
        assert found.class_ids.tolist() == [1, 2, 3, 0, 4]
        assert found.scores == pytest.approx([0.6, 0.2, 0.1, 0.05, 0.03], abs=1e-4)


def test_nms_keeps_a_rider_and_the_bicycle(tmp_path):
    rows = anchor_free_rows(2)
    rows[701], rows[702] = (*rows[700, :4], 0, 0.8), (*rows[700, :4], 0.7, 0)
    assert opened(fixed_model(tmp_path / "m.onnx", [rows.T[None]]))(PICTURE).class_ids.tolist() == [0, 1]


@pytest.mark.parametrize(
    "shapes", [[(1, 512)], [(1, 84, 1344)], [(1, 4032, 85)], [(1, 300, 6)], [(1, 21, 256, 256)], [(1, 9, 4), (1, 9, 5)]]
)
@pytest.mark.parametrize("draw", ["normal", "uniform"])
def test_noise_in_a_yolo_shape_is_refused_with_its_shapes(tmp_path, shapes, draw):
    outputs = [getattr(np.random.default_rng(0), draw)(size=shape) * 9 for shape in shapes]
    with pytest.raises(InputError, match=r"No known head") as refusal:
        opened(fixed_model(tmp_path / "m.onnx", outputs))
    assert str(list(shapes[0])) in refusal.value.cause


def test_a_row_of_class_ids_beside_boxes_with_scores_is_not_taken_for_a_pose(tmp_path):
    with pytest.raises(InputError, match=r"\[1, 100, 5\], \[1, 100\]"):
        opened(fixed_model(tmp_path / "m.onnx", [final_rows()[None, :, :5], np.zeros((1, 100))]))


def test_raw_levels_with_a_sum_of_scores_are_read(tmp_path):
    parts = [part for level in levels() for part in (level[:, :64], level[:, 64:])]
    sums = [np.full((1, 1, n, n), 0.001) for n in (8, 16, 32)]
    assert opened(fixed_model(tmp_path / "a.onnx", parts + sums))(PICTURE).class_ids.tolist() == [2]


def ultralytics_metadata(class_count, **more):
    names = {number: f"class {number}" for number in range(class_count)}
    return {"author": "Ultralytics", "task": "detect", "stride": 32, "names": names, **more}


@pytest.mark.parametrize(("layout", "end2end"), [(rt_detr, False), (rt_detr_ranked, False), (rt_detr_ranked, True)])
def test_rt_detr_with_metadata_is_stretched_and_gives_fractions(tmp_path, layout, end2end):
    metadata = ultralytics_metadata(7, head="RTDETRDecoder", end2end=end2end)
    found = opened(fixed_model(tmp_path / "m.onnx", layout(), metadata=metadata))(np.zeros((SIDE, 2 * SIDE, 3), "u1"))
    assert found.xyxy.tolist() == [pytest.approx(np.array(PERSON) * (2, 1, 2, 1), abs=0.1)]


def test_the_metadata_beside_a_ranked_rt_detr_is_believed(tmp_path):
    (tmp_path / "metadata.yaml").write_text(str(ultralytics_metadata(7, head="RTDETRDecoder", end2end=False)))
    spec = opened(fixed_model(tmp_path / "m.onnx", rt_detr_ranked())).spec
    assert (spec.head.name, len(spec.labels), spec.notes) == ("rt-detr", 7, ())


@pytest.mark.parametrize(("size", "metadata"), [((192, 320), None), ((SIDE, SIDE), ultralytics_metadata(2))])
def test_final_objects_are_not_taken_for_300_cells_or_for_two_classes(tmp_path, size, metadata):
    rows = np.zeros((1, 300, 6))
    rows[0, 0] = 10, 20, 100, 150, 0.9, 1
    model = opened(fixed_model(tmp_path / "m.onnx", [rows], (1, 3, *size), metadata))
    found = model(np.zeros((*size, 3), np.uint8))
    assert (found.xyxy.tolist(), found.class_ids.tolist()) == ([[10, 20, 100, 150]], [1])


def test_a_decoded_yolox_with_one_class_is_not_taken_for_oriented_boxes(tmp_path):
    rows = objectness(repeat=1)[0][..., [0, 1, 2, 3, 4, 7]]
    found = opened(fixed_model(tmp_path / "m.onnx", [rows]))(PICTURE)
    assert (found.task, found.scores.tolist()) == ("detect", [pytest.approx(0.9)])


def test_objectness_rows_with_keypoints_are_a_pose(tmp_path):
    rows = objectness()[0][0][:, [0, 1, 2, 3, 4, 7]]
    points = np.tile(np.column_stack([rows[:, :2] + 1, np.full(len(rows), 0.5)]), 17)
    found = opened(fixed_model(tmp_path / "m.onnx", [np.hstack([rows, points])[None]]))(PICTURE)
    assert found.keypoints.tolist() == [[[97, 132, 0.5]] * 17]


def test_objectness_rows_with_prototypes_are_a_segmenter(tmp_path):
    rows = objectness()[0]
    prototypes = np.full((1, 2, 64, 64), -1.0)
    prototypes[0, 0, 10:20, 10:30] = 1
    outputs = [np.dstack([rows, np.tile([9, 0], (1, rows.shape[1], 1))]), prototypes]
    found = opened(fixed_model(tmp_path / "m.onnx", outputs))(PICTURE)
    ys, xs = np.nonzero(found.masks[0].full((SIDE, SIDE)))
    assert (found.class_ids.tolist(), xs.min(), xs.max() + 1, ys.min(), ys.max() + 1) == ([2], 40, 120, 40, 80)


def test_lists_that_are_empty_on_the_bundled_pictures_go_by_their_names(tmp_path):
    graph = ov.Core().read_model(fixed_model(tmp_path / "m.onnx", [np.zeros((1, 9, 4)), *np.zeros((2, 1, 9))]))
    for output, name in zip(graph.outputs, ("pred_boxes", "pred_classes", "pred_scores"), strict=True):
        output.set_names({name})
    ov.save_model(graph, tmp_path / "ir/m.xml")
    roles = opened(tmp_path / "ir/m.xml").spec.head.roles()
    assert roles == {0: "final boxes as xyxy", 1: "class ids", 2: "scores"}


@pytest.mark.parametrize("input_size", ["auto", "export"])
def test_a_graph_that_scales_its_own_pictures_gives_the_plain_graphs_boxes(tmp_path, input_size):
    plain = convolutional_detector(tmp_path / "m.onnx", SIDE, SIDE)
    processor = ov.preprocess.PrePostProcessor(ov.Core().read_model(plain))
    processor.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC")).set_spatial_dynamic_shape()
    processor.input().model().set_layout(ov.Layout("NCHW"))
    steps = processor.input().preprocess().convert_element_type(ov.Type.f32)
    steps.resize(ov.preprocess.ResizeAlgorithm.RESIZE_LINEAR).scale(255.0)
    ov.save_model(processor.build(), tmp_path / "ir/m.xml", compress_to_fp16=False)
    picture = np.random.default_rng(0).integers(0, 255, (144, SIDE, 1), np.uint8).repeat(3, axis=2)
    model = opened(tmp_path / "ir/m.xml", input_size=input_size)
    size = model.network((SIDE, 144)).engine.size
    expected = opened(plain, input_size=size)(picture, conf=0, max_objects=3)
    assert model(picture, conf=0, max_objects=3).xyxy == pytest.approx(expected.xyxy, abs=0.1)


@pytest.mark.parametrize(("fit", "size"), [("letterbox", (256, 160)), ("stretch", (256, 256)), ("crop", (256, 256))])
def test_only_a_letterbox_follows_the_sources_shape_also_when_the_fit_is_an_option(tmp_path, fit, size):
    path = convolutional_detector(tmp_path / "m.onnx", SIDE, SIDE)
    model = opened(path, input_size="auto", overrides=Hints(fit=fit, origins={"fit": "--fit"}))
    found = model(np.zeros((720, 1280, 3), np.uint8), conf=0, max_objects=1000)
    assert model.network((1280, 720)).engine.size == size
    # A crop sees only the middle 720 columns, and this model's boxes reach 3 cells of 32 pixels beyond their own.
    assert (found.xyxy[:, 0].min() > 0) == (fit == "crop")


def test_the_class_count_of_a_v7_graph_with_nms_comes_from_its_grids(tmp_path):
    graph = ov.Core().read_model(fixed_model(tmp_path / "m.onnx", rows_with_a_batch_column()))
    ops, picture = ov.opset13, graph.get_parameters()[0]
    grid = ops.sigmoid(ops.reshape(picture, [1, 3, 64, 64, 16], False))
    nothing = ops.multiply(ops.reduce_mean(grid, [0, 1, 2, 3, 4]), np.float32(1e-20))
    ov.save_model(ov.Model([ops.add(graph.get_results()[0].input_value(0), nothing)], [picture]), tmp_path / "ir/m.xml")
    assert len(opened(tmp_path / "ir/m.xml").labels) == 16 - 5


@pytest.mark.parametrize("name", ["shopping", "filenames", "classmates", "user_names", "data", "coconut", "vocabulary"])
def test_an_unrelated_text_file_of_the_right_length_names_no_classes(tmp_path, name):
    path = fixed_model(tmp_path / "m.onnx", [anchor_free_rows(2).T[None]])
    (tmp_path / f"{name}.txt").write_text("milk\neggs\n")
    assert opened(path).labels == ("0", "1")
    (tmp_path / f"{name}.txt").rename(tmp_path / "labels.txt")
    assert opened(path).labels == ("milk", "eggs")


def test_a_data_sets_names_are_no_news_to_a_model_that_has_its_own(tmp_path):
    (tmp_path / "data.yaml").write_text("names: [cat, dog]")
    rows = [anchor_free_rows(7).T[None]]
    assert opened(fixed_model(tmp_path / "a.onnx", rows, metadata=ultralytics_metadata(7))).spec.notes == ()
    assert "data.yaml is passed over" in opened(fixed_model(tmp_path / "b.onnx", rows)).spec.notes[0]
