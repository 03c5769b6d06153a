import json
import shutil
import zipfile

import openvino as ov
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from openvino.preprocess import PrePostProcessor

from tests.model.formats.made_up import write_onnx
from tests.support import shared
from yoloscope.catalog.entries import find
from yoloscope.errors import InputError
from yoloscope.model.formats.exporters import (
    config_hints,
    darkflow_hints,
    model_info_hints,
    preprocessor_hints,
    ultralytics_hints,
)
from yoloscope.model.formats.opening import read_export

PETS = {"task": "detect", "stride": 32, "imgsz": [64, 96], "names": {0: "cat", 1: "guinea pig"}}
KEYS = st.sampled_from(
    [*PETS, "args", "nms", "kpt_shape", "type", "anchors", "labels", "inp_size", "id2label", "size", "width", "height",
     "do_normalize", "image_std", "image_mean", "rescale_factor", "scale_values", "pad_value"]
)  # fmt: skip
SCALARS = st.none() | st.integers() | st.floats() | st.sampled_from(["pose", "[region]", "[1, 2]", "0", "{", True])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=5)


def pets(tmp_path, metadata=None, **options):
    return write_onnx(tmp_path / "pets.onnx", [[1, 6, 126]], size=(96, 64), metadata=metadata, **options)


def bare_ir(tmp_path):
    for name in ("yolo11n.xml", "yolo11n.bin"):
        shutil.copyfile(shared("models/yolo11n-ir") / name, tmp_path / name)
    return tmp_path


def test_onnx_properties_give_width_before_height(tmp_path):
    hints = read_export(pets(tmp_path, PETS)).hints
    assert (hints.size, hints.labels, hints.fit, hints.pad) == ((96, 64), ("cat", "guinea pig"), "letterbox", 114)


def test_rt_info_alone_gives_labels_with_their_spaces(tmp_path):
    hints = read_export(bare_ir(tmp_path)).hints
    assert (hints.labels[9], hints.origins["labels"], hints.task) == ("traffic light", "rt_info", None)
    assert (hints.color, hints.scale) == ("rgb", (255,))


@pytest.mark.parametrize("other", ["custom-traffic-vi-ir", "yolo11n-seg-ir-dynamic", "yolo26n-ir", "yolov8n-pose-ir"])
def test_another_models_metadata_file_is_passed_over_with_a_note(tmp_path, other):
    shutil.copyfile(shared(f"models/{other}/metadata.yaml"), tmp_path / "metadata.yaml")
    export = read_export(bare_ir(tmp_path))
    assert set(export.hints.origins.values()) == {"rt_info"}
    assert "belong to another model" in export.notes[0]


def test_names_edited_in_an_irs_metadata_file_win(tmp_path):
    text = shared("models/yolo11n-ir/metadata.yaml").read_text(encoding="utf-8").replace("0: person", "0: người")
    (tmp_path / "metadata.yaml").write_text(text, encoding="utf-16")
    assert read_export(bare_ir(tmp_path)).hints.labels[0] == "người"


def test_full_metadata_in_the_file_wins_over_a_neighbour_that_also_fits(tmp_path):
    (tmp_path / "metadata.yaml").write_text(yaml.safe_dump({**PETS, "names": ["nut", "bolt"]}))
    assert read_export(pets(tmp_path, PETS)).hints.labels == ("cat", "guinea pig")
    assert read_export(pets(tmp_path)).hints.labels == ("nut", "bolt")


def test_metadata_for_another_input_size_lends_no_pixel_convention(tmp_path):
    (tmp_path / "metadata.yaml").write_text(yaml.safe_dump({**PETS, "imgsz": [640, 640]}))
    assert read_export(pets(tmp_path)).hints.scale is None


def test_damaged_metadata_is_noted_and_the_model_still_opens(tmp_path):
    (tmp_path / "metadata.yaml").write_text("names: " + "[" * 100)
    export = read_export(pets(tmp_path, {**PETS, "names": "{0: __import__('os')}"}))
    assert export.hints.labels is None
    assert ["plain Python literal" in export.notes[0], "limit of 32" in export.notes[1]] == [True, True]


@pytest.mark.parametrize(("task", "words"), [("semantic", "semantic segmentation"), ("depth", "depth estimation")])
def test_semantic_and_depth_models_are_refused_by_name(tmp_path, task, words):
    with pytest.raises(InputError, match=words):
        read_export(pets(tmp_path, {**PETS, "task": task}))
    (tmp_path / "metadata.yaml").write_text(f"task: {task}")
    with pytest.raises(InputError, match=words):
        read_export(pets(tmp_path))
    assert read_export(pets(tmp_path, PETS)).hints.task == "detect"


def test_scaling_that_was_added_to_the_graph_is_not_asked_for_again(tmp_path):
    assert read_export(pets(tmp_path, PETS, divides=True)).hints.scale is None
    steps = PrePostProcessor(ov.Core().read_model(shared("models/yolov8n-ir/yolov8n.xml")))
    steps.input().tensor().set_element_type(ov.Type.u8)
    steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255.0)
    ov.save_model(steps.build(), tmp_path / "fused.xml")
    hints = read_export(tmp_path / "fused.xml").hints
    assert (hints.scale, hints.color, len(hints.labels)) == (None, None, 80)


def test_a_yolov5_classifier_gets_imagenets_normalisation(tmp_path):
    hints = read_export(write_onnx(tmp_path / "m.onnx", [[1, 2]], metadata={"stride": 32, "names": ["a", "b"]})).hints
    assert hints.fit == "crop"
    assert hints.mean == pytest.approx([255 * value for value in (0.485, 0.456, 0.406)])


def test_a_label_file_packed_by_tflite_support_is_read(tmp_path):
    path = shutil.copyfile(shared("models/yolo-lc-v2region-tflite/yolo_lc_192.tflite"), tmp_path / "m.tflite")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labelmap.txt", "???\r\nwalker\r\n")
    hints = read_export(path).hints
    assert (hints.labels, hints.scale) == (("walker",), None)


def test_hugging_face_configs_above_an_onnx_folder_are_read(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"id2label": {"1": "dog", "0": "cat"}}))
    steps = {"do_normalize": True, "image_mean": [0.5] * 3, "image_std": [0.2] * 3, "size": {"height": 64, "width": 96}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(steps))
    write_onnx(tmp_path / "onnx" / "model.onnx", [[1, 9, 2], [1, 9, 4]], size=(96, 64))
    hints = read_export(tmp_path).hints
    assert (hints.labels, hints.mean, hints.scale, hints.size) == (("cat", "dog"), (127.5,) * 3, (51,) * 3, (96, 64))


@pytest.mark.parametrize("mean", ["grey", [0.5, 0.5], [0.5, None, 0.5], {}])
def test_a_malformed_mean_is_noted_and_becomes_no_other(tmp_path, mean):
    steps = {"do_normalize": True, "image_mean": mean, "image_std": [0.2] * 3}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(steps))
    export = read_export(pets(tmp_path))
    assert (export.hints.mean, export.hints.scale) == (None, None)
    assert "image_mean is not a usable number" in export.notes[0]
    hints = model_info_hints({"mean_values": str(mean), "scale_values": "58"})
    assert (hints.mean, hints.scale) == (None, None)


def test_the_catalog_fills_gaps_and_overrides_nothing(tmp_path):
    hints = read_export(pets(tmp_path), metadata=find("yolov4").metadata).hints
    assert (hints.head, hints.pad, hints.origins["anchors"]) == ("grid", 128, "the catalog")
    assert (hints.anchors.by_stride[32][2], hints.anchors.xy_scales) == ((459, 401), {8: 1.2, 16: 1.1, 32: 1.05})
    hints = read_export(pets(tmp_path, {**PETS, "end2end": False}), metadata=find("yolo26n").metadata).hints
    assert (len(hints.labels), hints.suppressed, hints.head) == (2, False, None)


@pytest.mark.parametrize("interpret", [ultralytics_hints, darkflow_hints, config_hints, preprocessor_hints])
@given(changes=st.dictionaries(KEYS, VALUES, max_size=4))
def test_any_metadata_gives_usable_hints_or_a_refusal(interpret, changes):
    try:
        hints = interpret({**PETS, "type": "[yolo]", "do_rescale": True, **changes}, "odd")
    except InputError as error:
        assert "odd" in error.cause
    else:
        assert all(value > 0 for value in (*(hints.scale or ()), *(hints.size or ()), *(hints.keypoint_shape or ())))


@given(st.dictionaries(KEYS, st.text("0 1_-.ae", max_size=9)))
def test_any_model_info_gives_a_positive_scale_and_a_grey_level(info):
    hints = model_info_hints(info)
    assert min(hints.scale or (1,)) > 0
    assert 0 <= (hints.pad or 0) <= 255
