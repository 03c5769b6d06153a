import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from openvino.passes import ConstantFolding, Manager

from tests.model.made_up import anchor_free_rows, convolutional_detector, fixed_model, opened
from tests.reference import iou, reference
from tests.support import shared
from yoloscope.imaging.image_file import read_picture
from yoloscope.model.graph.input_spec import Port
from yoloscope.model.graph.reshape import RefitError, refitted
from yoloscope.model.identify.probe import Probe
from yoloscope.model.letterbox import fitted_pixels, place
from yoloscope.model.runtime.core import core
from yoloscope.model.runtime.devices import Target
from yoloscope.model.runtime.network import build
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Frame


def raw_outputs(graph, shape):
    picture = np.random.default_rng(0).random(shape, np.float32)
    return core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(picture).to_tuple()


@pytest.mark.parametrize(("size", "batch"), [((256, 160), 1), ((96, 256), 2), ((512, 128), 1), ((320, 320), 2)])
def test_a_refitted_onnx_equals_one_made_at_that_size(tmp_path, size, batch):
    spec = opened(convolutional_detector(tmp_path / "square.onnx", 256, 256, batch)).spec
    made = core().read_model(convolutional_detector(tmp_path / "made.onnx", *size))
    shape = (1, 3, size[1], size[0])
    ours = raw_outputs(refitted(spec.export.graph, spec.port, size), shape)
    np.testing.assert_allclose(ours[0], raw_outputs(made, shape)[0], atol=1e-3)


def test_an_ir_compressed_to_f16_is_refitted_and_cut(tmp_path):
    ov.save_model(core().read_model(convolutional_detector(tmp_path / "m.onnx", 256, 256)), tmp_path / "ir/m.xml")
    model = opened(tmp_path / "ir/m.xml", input_size="auto")
    made = opened(convolutional_detector(tmp_path / "made.onnx", 256, 160))
    picture = np.random.default_rng(0).integers(0, 255, (160, 256, 3), np.uint8)
    network = model.network((256, 160))
    assert (model.spec.weights, network.engine.size, network.head.name) == ("f16", (256, 160), "levels")
    assert model(picture, conf=0).xyxy[0] == pytest.approx(made(picture, conf=0).xyxy[0], abs=0.5)


def test_a_trained_segmenter_frozen_square_and_refitted_equals_its_dynamic_form():
    dynamic = core().read_model(shared("models/yolo11n-seg-ir-dynamic/yolo11n-seg.xml"))
    square, wide = dynamic.clone(), dynamic.clone()
    for graph, height in ((square, 320), (wide, 192)):
        graph.reshape([1, 3, height, 320])
        passes = Manager()
        passes.register_pass(ConstantFolding())
        passes.run_passes(graph)
    with pytest.raises(RuntimeError):
        square.clone().reshape([1, 3, 192, 320])
    ours = refitted(square, Port((1, 3, 320, 320), "NCHW", "f32"), (320, 192))
    for found, wanted in zip(*(raw_outputs(graph, (1, 3, 192, 320)) for graph in (ours, wide)), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-3)


def test_a_learnt_table_for_the_grid_stops_the_refit():
    picture = ops.parameter([1, 3, 64, 64], np.float32)
    cells = ops.avg_pool(picture, [8, 8], [0, 0], [0, 0], [8, 8], True)
    graph = ov.Model([ops.add(cells, np.random.default_rng(0).random((1, 3, 8, 8), np.float32))], [picture])
    with pytest.raises(RefitError, match="not made of cell positions"):
        refitted(graph, Port((1, 3, 64, 64), "NCHW", "f32"), (64, 32))


def test_a_model_that_cannot_be_refitted_keeps_its_size_and_says_so_once(tmp_path):
    notices = []
    model = opened(fixed_model(tmp_path / "m.onnx", [anchor_free_rows(3).T[None]]), notices.append, input_size="auto")
    for shape in ((100, 200, 3), (200, 100, 3)):
        assert len(model(np.zeros(shape, np.uint8))) == 1
    assert sum("runs at its own 256x256" in notice.text for notice in notices) == 1


def test_a_chosen_size_is_rounded_up_to_the_stride(tmp_path):
    model = opened(convolutional_detector(tmp_path / "m.onnx", 256, 256), input_size=(320, 180))
    assert model.network((50, 50)).engine.size == (320, 192)


@pytest.mark.parametrize("name", ["yolo11n-seg-ir-dynamic", "yolov8n-pose-ir", "yolo26n-seg-ir"])
def test_the_cut_graph_gives_the_candidates_of_the_whole_one(name):
    model, picture = opened(shared(f"models/{name}")), ArrayPicture(read_picture(shared("pictures/bus.jpg")))
    spec, pixels = model.spec, fitted_pixels(picture, place(picture.size, model.spec.size, "letterbox"), 114)
    assert model.network(picture.size).head.name == "levels"
    whole = spec.head.decode(Probe(spec.export, spec.port, spec.size).run(pixels, spec.preprocessing), spec.size, 0.5)
    short = model.predict(Frame(picture), 0.3).candidates
    assert len(whole.scores) >= 3
    gaps = np.abs(whole.xyxy[:, None] - short.xyxy).max(axis=2) + 50 * np.abs(whole.scores[:, None] - short.scores)
    gaps = np.where(whole.class_ids[:, None] == short.class_ids, gaps, np.inf).min(axis=1)
    # A quantised graph rounds in its decoding too, by a few pixels. Half a cell of a close-up is 16.
    assert np.median(gaps) < 6 and gaps.max() < 32


def test_a_graph_whose_decoding_is_unusual_is_not_cut(tmp_path):
    spec = opened(convolutional_detector(tmp_path / "m.onnx", 256, 256)).spec
    assert build(spec, spec.size, Target("CPU", "f32"), "latency").head.name == "levels"
    sigmoid = next(node for node in spec.export.graph.get_ops() if node.get_type_name() == "Sigmoid")
    sigmoid.input(0).replace_source_output(ops.add(sigmoid.input_value(0), np.float32(1)).output(0))
    assert build(spec, spec.size, Target("CPU", "f32"), "throughput").head.name == "anchor-free"


def test_a_decoded_anchor_export_is_refitted_to_an_upright_picture():
    model = opened(shared("models/yolov5n-onnx-fp16"), input_size="auto")
    found = model(read_picture(shared("pictures/bus.jpg")), conf=0.4)
    assert model.network((810, 1080)).engine.size == (480, 640)
    for wanted in reference("yolov5n-onnx-fp16")["pictures"]["bus.jpg"][:3]:
        assert max(iou(box, wanted["box"]) for box in found.xyxy) > 0.85
