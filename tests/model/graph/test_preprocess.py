import cv2
import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

from tests.model.made_up import convolutional_detector, opened
from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.model.export import Quantisation
from yoloscope.model.graph.input_spec import Port
from yoloscope.model.graph.preprocess import Preprocessing, fuse
from yoloscope.model.runtime.core import core
from yoloscope.model.runtime.engine import Engine

F32 = {"INFERENCE_PRECISION_HINT": "f32"}
MEAN, SCALE = (10.0, 30.0, 60.0), (1.1, 1.3, 1.6)
FRAME = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


def engine_for(graph, port, preprocessing, *quantisation):
    return Engine(core().compile_model(fuse(graph, port, preprocessing, *quantisation), "CPU", F32), "CPU")


def echo(shape, layout, element_type="f32", preprocessing=Preprocessing("bgr"), quantisation=None):  # noqa: B008
    """A network that gives back what it is fed."""
    parameter = ops.parameter(shape, getattr(ov.Type, element_type))
    graph = ov.Model([ops.reshape(parameter, list(shape), False)], [parameter])
    return engine_for(graph, Port(shape, layout, element_type, quantisation), preprocessing, [quantisation])


def output_of(engine, frame):
    with engine.infer(frame) as outputs:
        assert outputs[0].dtype == np.float32
        return outputs[0].copy()


def test_the_fused_graph_equals_numpy_and_the_plain_model_and_every_step_matters():
    graph = core().read_model(shared("models/yolox-nano-onnx/yolox_nano.onnx"))
    frame = cv2.resize(cv2.imread(str(shared("pictures/bus.jpg"))), (416, 416))
    plain = core().compile_model(graph, "CPU", F32)
    engine = engine_for(graph.clone(), Port((1, 3, 416, 416), "NCHW", "f32"), Preprocessing("rgb", MEAN, SCALE))
    assert (engine.compiled.input(0).element_type, list(engine.compiled.input(0).shape)) == (
        ov.Type.u8,
        [1, 416, 416, 3],
    )
    fused = output_of(engine, frame)

    def gap(color=True, mean=True, scale=True, transpose=True):
        pixels = ((frame[..., ::-1] if color else frame) - np.array(MEAN) * mean) / (np.array(SCALE) if scale else 1)
        tensor = pixels.transpose(2, 0, 1)[None] if transpose else pixels.reshape(1, 3, 416, 416)
        return np.abs(plain(tensor.astype(np.float32))[0] - fused).max()

    assert gap() < 0.01
    for step in ("color", "mean", "scale", "transpose"):
        assert gap(**{step: False}) > 0.3, step


@pytest.mark.parametrize("element_type", ["f32", "f16"])
@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_any_float_input_gets_the_normalised_picture(layout, batch, element_type):
    shape = (batch, 3, 6, 8) if layout == "NCHW" else (batch, 6, 8, 3)
    fed = output_of(echo(shape, layout, element_type, Preprocessing("rgb", MEAN, (255.0,))), FRAME)
    wanted = (FRAME[None, ..., ::-1] - np.array(MEAN)) / 255
    np.testing.assert_allclose(fed, wanted.transpose(0, 3, 1, 2) if layout == "NCHW" else wanted, atol=1e-3)


@pytest.mark.parametrize(("element_type", "zero_point"), [("i8", -128), ("u8", 0), ("i8", -20)])
def test_integer_inputs_and_outputs_keep_their_scales(element_type, zero_point):
    step = 1 / 255 if zero_point != -20 else 1 / 100
    engine = echo(
        (1, 6, 8, 3), "NHWC", element_type, Preprocessing("bgr", scale=(255.0,)), Quantisation(step, zero_point)
    )
    np.testing.assert_allclose(output_of(engine, FRAME)[0], FRAME / 255, atol=step * 0.51)


@pytest.mark.parametrize("shape", [(1, 1, 6, 8), (1, 6, 8, 1)])
def test_a_one_channel_model_gets_grey(shape):
    fed = output_of(echo(shape, "NCHW" if shape[1] == 1 else "NHWC"), FRAME)
    np.testing.assert_allclose(fed.reshape(6, 8), cv2.cvtColor(FRAME, cv2.COLOR_BGR2GRAY), atol=1)


@pytest.mark.parametrize(("batch", "channels"), [(2, 3), (1, 1)])
def test_a_detector_of_batch_2_or_one_channel_scores_as_its_plain_graph_does(tmp_path, batch, channels):
    path = convolutional_detector(tmp_path / "m.onnx", 128, 128, batch, channels)
    grey = np.random.default_rng(0).integers(0, 256, (128, 128), np.uint8)
    plain = core().compile_model(path, "CPU", F32)(
        np.broadcast_to(grey / 255, (batch, channels, 128, 128)).astype("f4")
    )
    found = opened(path)(np.dstack([grey] * 3), conf=0.01)
    assert found.scores[0] == pytest.approx(plain[0][0, 4:].max(), abs=1e-4)


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (FRAME.astype(np.float32), "not float32"),
        (FRAME.astype(np.int8), "not int8"),
        (FRAME.tolist(), "not list"),
        (FRAME[:1], r"\(1, 8, 3\)"),
        (FRAME.transpose(2, 0, 1), r"\(3, 6, 8\)"),
        (FRAME[..., 0], r"\(6, 8\)"),
        (FRAME.tobytes(), "not bytes"),
    ],
)
def test_a_wrong_frame_is_refused_and_never_cast(frame, words):
    with pytest.raises(InputError, match=words):
        output_of(echo((1, 6, 8, 3), "NHWC"), frame)


def test_views_are_read_as_the_picture_they_show():
    engine = echo((1, 6, 8, 3), "NHWC")
    for frame in (FRAME[::-1, ::-1, ::-1], np.asfortranarray(FRAME), np.repeat(FRAME, 2, axis=1)[:, ::2]):
        assert not frame.flags.c_contiguous
        np.testing.assert_array_equal(output_of(engine, frame)[0], frame)


@pytest.mark.parametrize("index", [1, -1, "output0"])
def test_a_bad_output_index_is_a_clear_error(index):
    with echo((1, 6, 8, 3), "NHWC").infer(FRAME) as outputs, pytest.raises(InputError, match="index from 0 to 0"):
        outputs[index]
