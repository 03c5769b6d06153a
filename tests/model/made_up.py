"""Made-up ONNX models whose outputs are fixed, so that the right objects are known from outside the product."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from yoloscope.model.options import ModelOptions
from yoloscope.pipeline.loading import load_model

SIDE = 256
STRIDES = (8, 16, 32)
PICTURE = np.zeros((SIDE, SIDE, 3), np.uint8)
PERSON = (10.0, 8.0, 182.0, 254.0)
"""Where the bundled astronaut is at this size, so that a trial can confirm a reading."""


def save(path, nodes, constants, input_shape, outputs, metadata=None):
    graph = helper.make_graph(
        nodes,
        "made-up",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, input_shape)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {key: str(value) for key, value in (metadata or {}).items()})
    onnx.save(model, path)
    return path


def fixed_model(path, outputs, input_shape=(1, 3, SIDE, SIDE), metadata=None):
    nodes = [
        helper.make_node("ReduceMean", ["images"], ["mean"], keepdims=0),
        helper.make_node("Mul", ["mean", "tiny"], ["nothing"]),
    ]
    constants = {"tiny": np.float32(1e-20)}
    for index, values in enumerate(outputs):
        constants[f"values{index}"] = np.asarray(values, np.float32)
        nodes.append(helper.make_node("Add", [f"values{index}", "nothing"], [f"output{index}"]))
    return save(path, nodes, constants, input_shape, [f"output{i}" for i in range(len(outputs))], metadata)


def opened(path, notify=lambda notice: None, **options):
    options = {"device": "CPU", "precision": "f32", "input_size": "export", **options}
    return load_model(str(path), ModelOptions(**options), notify=notify)


def cell_centres(repeat=1):
    return np.array(
        [
            ((column + 0.5) * stride, (row + 0.5) * stride)
            for stride in STRIDES
            for _ in range(repeat)
            for row in range(SIDE // stride)
            for column in range(SIDE // stride)
        ]
    )


def centre_form(box):
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, box[2] - box[0], box[3] - box[1]


def anchor_free_rows(class_count, box=PERSON, class_id=0, score=0.9):
    """Background in every cell but the 700th."""
    centres = cell_centres()
    rows = np.hstack([centres, np.full((len(centres), 2), 20), np.full((len(centres), class_count), 0.001)])
    rows[700, :4], rows[700, 4 + class_id] = centre_form(box), score
    return rows


def convolutional_detector(path, width, height, batch=1, channels=3):
    """An untrained network with the constants that tie an export to its size: Reshape, Resize, points and strides."""
    random, nodes, constants = np.random.default_rng(1), [], {}

    def node(kind, *inputs, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                constants[name := f"constant{len(constants)}"] = value
                value = name
            names.append(value)
        nodes.append(helper.make_node(kind, names, [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def convolve(source, before, after, kernel, bias=0.0):
        weights = (random.normal(size=(after, before, kernel, kernel)) / kernel / before**0.5).astype(np.float32)
        return node("Conv", source, weights, np.full(after, bias, np.float32), strides=[kernel] * 2)

    features = [convolve("images", channels, 8, 8)]
    features += [convolve(features[0], 8, 8, 2), convolve(features[0], 8, 8, 4)]
    flat = node("Softmax", node("Reshape", features[2], np.array([batch, 2, 4, height * width // 1024])), axis=-1)
    features[2] = node("Reshape", flat, np.array([batch, 8, height // 32, width // 32]))
    larger = node("Resize", features[2], "", "", np.array([batch, 8, height // 16, width // 16]), mode="nearest")
    features[1] = node("Add", features[1], larger)
    grids = [(height // stride, width // stride, stride) for stride in STRIDES]
    sides, logits = (
        node(
            "Concat",
            *(
                node("Reshape", convolve(feature, 8, count, 1, bias), np.array([batch, count, rows * columns]))
                for feature, (rows, columns, _) in zip(features, grids, strict=True)
            ),
            axis=2,
        )
        for count, bias in ((4, 3.0), (3, -4.0))
    )
    cells = np.array([(x + 0.5, y + 0.5, s) for rows, columns, s in grids for y in range(rows) for x in range(columns)])
    points, strides = np.split(cells.T[None].astype(np.float32), [2], axis=1)
    first = node("Sub", points, node("Gather", sides, np.array([0, 1]), axis=1))
    second = node("Add", points, node("Gather", sides, np.array([2, 3]), axis=1))
    boxes = node("Concat", node("Div", node("Add", first, second), np.float32(2)), node("Sub", second, first), axis=1)
    output = node("Concat", node("Mul", boxes, strides), node("Sigmoid", logits), axis=1)
    metadata = {"author": "Ultralytics", "task": "detect", "stride": 32, "names": {0: "a", 1: "b", 2: "c"}}
    return save(path, nodes, constants, (batch, channels, height, width), [output], metadata)
