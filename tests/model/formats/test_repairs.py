import numpy as np
from onnx import helper

from tests.model.made_up import save
from yoloscope.model.formats.opening import read_export
from yoloscope.model.runtime.core import core


def test_rows_gathered_from_the_first_columns_compile_and_are_right(tmp_path):
    nodes = [
        helper.make_node("Slice", ["images", "start", "stop", "axis"], ["boxes"]),
        helper.make_node("GatherElements", ["boxes", "rows"], ["output"], axis=1),
    ]
    constants = {"start": [0], "stop": [4], "axis": [2], "rows": np.array([[[7] * 4, [2] * 4]])}
    graph = read_export(save(tmp_path / "m.onnx", nodes, constants, (1, 10, 9), ["output"])).graph
    table = np.arange(90, dtype=np.float32).reshape(1, 10, 9)
    np.testing.assert_array_equal(core().compile_model(graph, "CPU")(table)[0], table[:, [7, 2], :4])
