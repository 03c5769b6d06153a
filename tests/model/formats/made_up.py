"""Tiny model files, made without the frameworks that usually write them."""

import numpy as np
import onnx
import openvino as ov
from onnx import TensorProto, helper, numpy_helper


def write_onnx(path, output_shapes, *, size=(64, 64), metadata=None, divides=False, external=False):
    """A graph with outputs of these shapes, each the mean of a convolution plus a constant."""
    nodes = [helper.make_node("Div" if divides else "Identity", ["images", "full"][: 1 + divides], ["pixels"])]
    nodes += [
        helper.make_node("Conv", ["pixels", "kernel"], ["map"]),
        helper.make_node("ReduceMean", ["map"], ["mean"], keepdims=0),
    ]
    constants = {"full": np.float32(255), "kernel": np.ones((1, 3, 1, 1), np.float32)}
    outputs = []
    for place, shape in enumerate(output_shapes):
        constants[f"bias{place}"] = np.ones(shape, np.float32)
        nodes.append(helper.make_node("Add", ["mean", f"bias{place}"], [f"output{place}"]))
        outputs.append(helper.make_tensor_value_info(f"output{place}", TensorProto.FLOAT, shape))
    picture = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, size[1], size[0]])
    initializers = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "made_up", [picture], outputs, initializers)
    model = helper.make_model(graph, producer_name="test", opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, {key: str(value) for key, value in (metadata or {}).items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, format="protobuf", save_as_external_data=external, location=path.name + ".data")
    return path


def _field(number, value):
    """One protobuf field: an integer, or text or bytes."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def write_saved_model(folder, shape):
    """A SavedModel whose signature is the sigmoid of its input, encoded by TensorFlow's .proto field numbers."""
    float_type = 1
    dimensions = b"".join(_field(2, _field(1, length)) for length in shape)

    def entry(number, key, value):
        return _field(number, _field(1, key) + _field(2, value))

    def tensor(name):
        return _field(1, name) + _field(2, float_type) + _field(3, dimensions)

    picture = _field(1, "x") + _field(2, "Placeholder")
    picture += entry(5, "dtype", _field(6, float_type)) + entry(5, "shape", _field(7, dimensions))
    sigmoid = _field(1, "y") + _field(2, "Sigmoid") + _field(3, "x") + entry(5, "T", _field(6, float_type))
    signature = entry(1, "images", tensor("x:0")) + entry(2, "output_0", tensor("y:0")) + _field(3, "predict")
    meta_graph = _field(1, _field(4, "serve")) + _field(2, _field(1, picture) + _field(1, sigmoid))
    folder.mkdir()
    (folder / "saved_model.pb").write_bytes(
        _field(1, 1) + _field(2, meta_graph + entry(5, "serving_default", signature))
    )
    return folder


def infer(graph, tensor):
    compiled = ov.Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return list(compiled(tensor).values())
