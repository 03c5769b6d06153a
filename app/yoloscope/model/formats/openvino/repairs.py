"""Rewrites, into an equal form, what OpenVINO reads but then miscompiles."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops


def repair(graph: ov.Model) -> None:
    """OpenVINO 2026.5 drops a Slice from 0 in front of GatherElements, and then rejects the shapes that result.

    End-to-end YOLO26 exports pick their boxes that way. A Gather of the same columns is left alone.
    """
    for node in graph.get_ops():
        if node.get_type_name() != "GatherElements":
            continue
        part = node.input_value(0).get_node()
        if part.get_type_name() != "Slice" or part.get_input_size() != 5:
            continue
        bounds = [part.input_value(index).get_node() for index in (1, 2, 4)]
        if all(bound.get_type_name() == "Constant" and bound.get_data().size == 1 for bound in bounds):
            start, stop, axis = (int(bound.get_data().ravel()[0]) for bound in bounds)
            length = part.get_output_partial_shape(0)[axis]
            if start == 0 and length.is_static and length.get_length() == stop:  # so the step is 1
                node.input(0).replace_source_output(ops.gather(part.input_value(0), np.arange(stop), axis).output(0))
