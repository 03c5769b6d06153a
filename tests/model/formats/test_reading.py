import os
import shutil
import sys

import numpy as np
import pytest

from tests.model.formats.made_up import infer, write_onnx, write_saved_model
from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.model.formats.locating import looks_like_model
from yoloscope.model.formats.opening import read_export


def copy(folder, target, rename=str):
    target.mkdir()
    for path in shared(f"models/{folder}").iterdir():
        shutil.copyfile(path, target / rename(path.name))
    return target


@pytest.mark.parametrize(
    ("folder", "format", "task", "classes", "suppressed", "size"),
    [
        ("custom-armor-pose-ir", "IR", "pose", 2, None, 640),
        ("yolo11n-seg-ir-dynamic", "IR", "segment", 80, None, 640),
        ("yolo26n-seg-ir", "IR", "segment", 80, True, 320),
        ("yolov8n-ir-nms-bare", "IR", "detect", 80, True, 640),
        ("yolov8n-tflite", "TFLite", "detect", 80, None, 320),
        ("yolo26n-cls-tflite", "TFLite", "classify", 1000, None, 224),
        ("yolo26n-obb-tflite", "TFLite", "obb", 15, True, 1024),
        ("region-darkflow-pb", "TensorFlow", "detect", 1, None, 416),
    ],
)
def test_a_real_export_opens_from_its_folder_with_its_metadata(folder, format, task, classes, suppressed, size):
    export = read_export(shared(f"models/{folder}"))
    hints = export.hints
    assert (export.format, hints.task, len(hints.labels), hints.suppressed) == (format, task, classes, suppressed)
    assert (hints.size, hints.color, hints.scale, export.notes) == ((size, size), "rgb", (255,), ())
    assert set(hints.origins) == {name for name, value in vars(hints).items() if value is not None} - {"origins"}


def test_a_file_without_metadata_states_no_pixel_convention():
    export = read_export(shared("models/yolox-nano-onnx"))
    assert not export.hints.origins
    assert [(path.name, len(labels)) for path, labels in export.nearby_labels] == [("coco_classes.txt", 80)]


def test_anchors_that_name_their_strides_are_offered_first():
    export = read_export(shared("models/yolo-fastest-tflite-raw"))
    assert [path.name for path, _ in export.nearby_anchors] == ["anchors.json", "yolo-fastest_anchors.txt"]


def test_the_scales_of_a_tflites_integer_input_and_output_are_read():
    export = read_export(shared("models/yolov5n-tflite-uint8"))
    assert (export.input_quantisation.scale, export.input_quantisation.zero_point) == (pytest.approx(1 / 255), 0)
    (stated,) = export.output_quantisation
    assert 1 <= (255 - stated.zero_point) * stated.scale < 4  # its boxes are in 0..1, and reach past the picture


@pytest.mark.parametrize(
    ("folder", "given", "files"),
    [
        ("yolov8n-ir", "YOLOV8N.BIN", ["YOLOV8N.XML", "YOLOV8N.BIN"]),
        ("region-darkflow-pb", "PERSON.META", ["PERSON.PB"]),
        ("yolov5n-onnx-fp16", "", ["YOLOV5N.ONNX"]),
        ("yolov8n-tflite", "YOLOV8N_INT8.TFLITE", ["YOLOV8N_INT8.TFLITE"]),
    ],
)
def test_upper_case_partners_in_a_non_ascii_folder_open(tmp_path, folder, given, files):
    export = read_export(copy(folder, tmp_path / "模型 é [1]", str.upper) / given)
    assert [path.name.upper() for path in export.files] == files  # some file systems answer to any case
    assert export.hints.labels[0] == "person"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows names that are not Unicode")
def test_a_name_that_is_not_utf8_opens(tmp_path):
    path = write_onnx(tmp_path / "a.onnx", [[1, 6, 84]]).rename(tmp_path / os.fsdecode(b"v\xe9lo.onnx"))
    assert list(read_export(path).graph.output(0).shape) == [1, 6, 84]


@pytest.mark.parametrize("name", ["model", "model.tflite", "model.onnx.1"])
def test_a_misnamed_file_opens_by_its_content(tmp_path, name):
    assert read_export(write_onnx(tmp_path / name, [[1, 6, 84]])).format == "ONNX"


def test_onnx_weights_in_a_separate_file_are_listed_and_missed(tmp_path):
    path = write_onnx(tmp_path / "m.onnx", [[1, 6, 84]], external=True)
    assert read_export(path).files == (path, tmp_path / "m.onnx.data")
    (tmp_path / "m.onnx.data").unlink()
    with pytest.raises(InputError, match="weights in a separate file"):
        read_export(path)


@pytest.mark.parametrize("given", ["", "saved_model.pb"])
def test_a_saved_model_computes_what_it_says(tmp_path, given):
    export = read_export(write_saved_model(tmp_path / "best_saved_model", [1, 8, 8, 3]) / given)
    tensor = np.random.default_rng(0).normal(size=(1, 8, 8, 3)).astype(np.float32)
    assert export.format == "SavedModel"
    np.testing.assert_allclose(infer(export.graph, tensor)[0], 1 / (1 + np.exp(-tensor)), atol=1e-5)


def test_a_folder_of_several_models_asks_which(tmp_path):
    write_onnx(tmp_path / "a.onnx", [[1, 6, 84]])
    (tmp_path / "._a.onnx").write_bytes(b"\0\5\26\7")
    assert read_export(tmp_path).path.name == "a.onnx"
    write_onnx(tmp_path / "b.onnx", [[1, 6, 84]])
    with pytest.raises(InputError, match=r"2 models: a\.onnx, b\.onnx"):
        read_export(tmp_path)


def test_label_files_are_offered_likeliest_first(tmp_path):
    for name in ("shapes.txt", "README.txt", "requirements.txt", "labels.txt", "best.txt", "data.yaml"):
        (tmp_path / name).write_text("names: [a, b]" if name.endswith("yaml") else "a\nb")
    (tmp_path / "classes.json").write_text("{")
    export = read_export(write_onnx(tmp_path / "best.onnx", [[1, 6, 84]]))
    assert [path.name for path, _ in export.nearby_labels] == ["best.txt", "labels.txt", "data.yaml"]
    assert [note.split()[0] for note in export.notes] == ["classes.json"]


def test_a_model_is_told_from_a_source_by_name(tmp_path):
    for name in ("a.jpg", "a.xml"):
        (tmp_path / name).touch()
    assert not any(looks_like_model(tmp_path / name) for name in ("", "a.jpg", "clip.mp4", "x" * 999))
    assert all(looks_like_model(tmp_path / name) for name in ("m.ONNX", "m.pt", "m.cfg", "m.bin"))
    (tmp_path / "a.bin").touch()
    assert looks_like_model(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("m.onnx", b"", "is empty"),
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS pointer"),
        ("m.tflite", b"\n\n<!DOCTYPE html>\n<html lang=en>", "HTML web page"),
        ("m.onnx", b"Entry not found", "server's error"),
        ("m.onnx", b"PK\x03\x04" + bytes(26) + b"best/data.pkl", "is cut off"),
        ("my model.pt", b"cos\nsystem\n", "is no PyTorch checkpoint"),
        ("m.zip", b"PK\x03\x04" + bytes(40), "is an archive"),
        ("m.engine", b"ftrt", "TensorRT"),
        ("m.png", b"\x89PNG\r\n\x1a\n", "picture or a video"),
        ("m.txt", b"person\n", "not a model file"),
        ("m.xml", b"<net></net>", r"m\.bin, which holds the weights, is not beside it"),
        ("m.bin", b"1234", r"m\.xml, which holds the network"),
        ("m.weights", bytes(40), r"m\.cfg, which holds the network"),
        ("m.onnx", bytes(range(255, 0, -1)), "is no ONNX file"),
        ("m.pb", bytes(100), "is no TensorFlow file"),
        ("m.tflite", bytes(100), "is no TFLite file"),
        ("m.safetensors", bytes(100), "is no safetensors file"),
    ],
    ids=range(17),
)
def test_each_kind_of_wrong_file_gets_its_own_message_and_nothing_else(tmp_path, capfd, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=words) as refusal:
        read_export(tmp_path / name)
    assert refusal.value.remedy
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("yolov8n-ir", "yolov8n.xml"),
        ("yolov8n-ir", "yolov8n.bin"),
        ("yolov5n-onnx-fp16", "yolov5n.onnx"),
        ("yolov8n-tflite", "yolov8n_int8.tflite"),
        ("region-darkflow-pb", "person.pb"),
        ("yolo-fastest-darknet", "yolo-fastest-1.1.weights"),
    ],
)
def test_a_cut_off_file_is_named(tmp_path, capfd, folder, name):
    path = copy(folder, tmp_path / "model") / name
    os.truncate(path, path.stat().st_size // 2 + 1)
    with pytest.raises(InputError, match=f"^{name} is cut off"):
        read_export(path.parent)
    assert capfd.readouterr() == ("", "")


def test_a_litert_export_that_openvino_cannot_read_is_not_called_damaged():
    with pytest.raises(InputError, match=r"(?s)LiteRT.*format=openvino"):
        read_export(shared("models/yolov8n-seg-litert"))


def test_a_missing_path_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_export(tmp_path / "absent.onnx")
    with pytest.raises(InputError, match="holds no model"):
        read_export(tmp_path)
