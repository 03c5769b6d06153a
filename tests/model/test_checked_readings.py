"""Metadata suggests a reading; the model's real outputs decide."""

import numpy as np
import openvino as ov
import pytest

from tests.model.made_up import PERSON, PICTURE, SIDE, anchor_free_rows, fixed_model, opened
from tests.model.test_heads import final_rows, levels, objectness, ultralytics_metadata
from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.imaging.image_file import read_picture
from yoloscope.model.heads.base import Outputs
from yoloscope.model.identify.hints import Hints
from yoloscope.model.identify.no_detections import NoDetections
from yoloscope.model.identify.probe import Probe
from yoloscope.model.options import Thresholds
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Frame


def in_fractions(rows):
    rows[:, :4] /= SIDE
    return rows


def with_logits(rows):
    rows[:, 4:] = np.log(rows[:, 4:] / (1 - rows[:, 4:]))
    return rows


@pytest.mark.parametrize(
    ("outputs", "stated"),
    [
        ([in_fractions(anchor_free_rows(7, class_id=2)).T[None]], {}),
        ([with_logits(anchor_free_rows(7, class_id=2)).T[None]], {}),
        (np.split(anchor_free_rows(7, class_id=2).T[None], [1024, 1280], axis=2)[::-1], {}),
        ([in_fractions(final_rows())[None]], {"end2end": True}),
        (levels(), {"end2end": True}),
        (levels(), {"task": "segment"}),
    ],
    ids=["0..1", "logits", "split by stride", "end-to-end in 0..1", "cut end-to-end", "cut without its masks"],
)
def test_a_graph_that_was_changed_after_its_export_is_read_by_its_values(tmp_path, outputs, stated):
    found = opened(fixed_model(tmp_path / "m.onnx", outputs, metadata=ultralytics_metadata(7, **stated)))(PICTURE)
    assert (found.labels, found.scores.tolist()) == (["class 2"], [pytest.approx(0.9)])
    assert found.xyxy[0] == pytest.approx(PERSON, abs=0.1)


def test_boxes_in_cells_are_refused_whatever_the_metadata_says(tmp_path):
    rows = anchor_free_rows(7)
    rows[:, :4] /= np.repeat([8, 16, 32], [1024, 256, 64])[:, None]
    with pytest.raises(InputError, match="not boxes in pixels"):
        opened(fixed_model(tmp_path / "m.onnx", [rows.T[None]], metadata=ultralytics_metadata(7)))


@pytest.mark.parametrize("divisor", [1, SIDE])
def test_final_objects_show_their_own_unit_where_the_bundled_picture_gave_none(tmp_path, divisor):
    head = opened(fixed_model(tmp_path / "m.onnx", [np.zeros((1, 100, 6))])).spec.head
    rows = final_rows().astype(np.float32)
    rows[:, :4] /= divisor
    assert head.decode(Outputs([rows[None]]), (SIDE, SIDE), 0.5).xyxy.tolist() == [pytest.approx(PERSON)]


def test_decoded_rows_with_corners_and_landmarks_before_the_class_are_a_pose(tmp_path):
    rows = objectness()[0][0]
    corners = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])
    table = np.hstack([corners, rows[:, 4:5], np.tile(rows[:, :2] + 1, 5), rows[:, 7:]])
    found = opened(fixed_model(tmp_path / "m.onnx", [table[None]]))(PICTURE)
    assert (found.xyxy.tolist(), found.keypoints.tolist()) == ([list(PERSON)], [[[97, 132, 1]] * 5])


def test_decoded_rows_with_landmarks_and_two_classes_need_one_of_the_counts(tmp_path):
    rows = objectness()[0][0]
    table = np.hstack([rows[:, :5], np.tile(rows[:, :2] + 1, 4), rows[:, 6:]])
    path = fixed_model(tmp_path / "m.onnx", [table[None]])
    with pytest.raises(InputError, match="where the keypoints end"):
        opened(path)
    (tmp_path / "given.names").write_text("single\ndouble")
    found = opened(path, labels=tmp_path / "given.names")(PICTURE)
    assert (found.labels, found.keypoints.shape) == (["double"], (1, 4, 3))


def test_lists_with_a_row_for_each_cell_still_get_nms(tmp_path):
    rows = np.zeros((1344, 6))
    rows[:2] = (*PERSON, 0.9, 2), (*PERSON, 0.8, 2)
    path = fixed_model(tmp_path / "m.onnx", [rows[None, :, :4], rows[None, :, 4], rows[None, :, 5]])
    assert opened(path)(PICTURE).scores.tolist() == [pytest.approx(0.9)]


def test_a_second_start_does_not_run_the_model_to_know_it(tmp_path, monkeypatch):
    path = fixed_model(tmp_path / "m.onnx", levels(), metadata=ultralytics_metadata(7))
    first = opened(path).spec
    monkeypatch.delattr(Probe, "run")
    second = opened(path).spec
    assert (repr(second.head), second.origins) == (repr(first.head), first.origins)


def test_a_scale_that_was_folded_into_the_weights_is_not_applied_again(tmp_path):
    graph = ov.Core().read_model(shared("community/yolo-fastest-xl/model.onnx"))
    first = next(node for node in graph.get_ordered_ops() if node.get_type_name() == "Convolution")
    weights = first.input_value(1).get_node().get_data()
    first.input(1).replace_source_output(ov.opset13.constant(weights / np.float32(255)).output(0))
    ov.save_model(graph, tmp_path / "m.xml", compress_to_fp16=False)
    (tmp_path / "metadata.yaml").write_text(str({"stride": 32, "names": ["person", *map(str, range(79))]}))
    model = opened(tmp_path / "m.xml")
    assert (model.spec.preprocessing.scale, model.spec.preprocessing.color) == ((1,), "rgb")
    assert "finds nothing with" in model.spec.notes[0]
    assert model(read_picture(shared("pictures/bus.jpg")), conf=0.85).labels.count("person") == 2


@pytest.mark.parametrize(("names", "most_runs"), [("a\nb\nperson\n", 1 + 5 + 5 * 2), ("", 1 + 5)])
def test_the_trial_ends_once_no_other_convention_can_win(tmp_path, monkeypatch, names, most_runs):
    runs, run = [], Probe.run
    monkeypatch.setattr(Probe, "run", lambda *arguments: runs.append(1) or run(*arguments))
    (tmp_path / "m.names").write_text(names)
    spec = opened(fixed_model(tmp_path / "m.onnx", [anchor_free_rows(3, class_id=2).T[None]])).spec
    assert "trial" in spec.origins["color"] and len(runs) <= most_runs


def advice(picture, **options):
    """None where something is found."""
    model, watcher = opened(shared("models/yolox-nano-onnx"), **options), NoDetections()
    prediction = model.predict(Frame(ArrayPicture(read_picture(shared(f"pictures/{picture}")))), 0.25)
    watcher.watch(prediction, prediction.select(Thresholds()))
    return watcher.explain(model.spec, Thresholds())


@pytest.mark.parametrize("color", ["rgb", "bgr"])
def test_too_small_an_input_is_not_blamed_on_the_colour_order(color):
    text = advice("bus.jpg", input_size=(32, 32), overrides=Hints(color=color, scale=(1.0,)))
    assert "With --input-size export it scores" in text
    assert "--color" not in text


@pytest.mark.parametrize("input_size", ["export", (32, 32)])
def test_advice_on_a_wrong_scale_names_all_that_it_takes_to_find_something(input_size):
    text = advice("bus.jpg", input_size=input_size, overrides=Hints(color="bgr", scale=(255.0,)))
    assert f"With {'--input-size export ' * (input_size != 'export')}--color bgr --mean 0 --scale 1 it scores" in text
    assert advice("bus.jpg", overrides=Hints(color="bgr", mean=(0.0,), scale=(1.0,))) is None
