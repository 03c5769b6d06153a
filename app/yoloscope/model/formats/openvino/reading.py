"""Reads each of the formats that OpenVINO has a front end for."""

import shutil
from pathlib import Path

import openvino as ov

from yoloscope.errors import InputError
from yoloscope.model.export import Export
from yoloscope.model.formats.location import Location
from yoloscope.model.formats.metadata.gathering import gather_hints
from yoloscope.model.formats.openvino.external_data import external_data
from yoloscope.model.formats.openvino.graphs import explained, is_plain, read_file, scratch_folder
from yoloscope.model.formats.openvino.integrity import check_flatbuffer, check_ir, check_protobuf
from yoloscope.model.formats.openvino.repairs import repair
from yoloscope.model.runtime.core import core


def read_ir(format_name: str, location: Location) -> Export:
    xml, weights = location.path, location.weights
    assert weights
    try:
        with explained(xml, format_name):
            files = (xml, weights) if is_plain(xml, ".xml") else (xml.read_bytes(), weights.read_bytes())
            graph = core().read_model(*files)
    except InputError:
        check_ir(xml, weights)
        raise
    notes: list[str] = []
    hints, used = gather_hints(location, graph, notes, embeds_a_digest=True, may_prepare_pixels=True)
    return Export(xml, format_name, graph, (xml, weights), hints, used, tuple(notes), resizable=True)


def read_onnx(format_name: str, location: Location) -> Export:
    path = location.path
    check_protobuf(path, format_name)
    data = external_data(path)
    graph = read_file(path, ".onnx", format_name, data)
    repair(graph)
    notes: list[str] = []
    hints, used = gather_hints(location, graph, notes, may_prepare_pixels=True)
    return Export(path, format_name, graph, (path, *data), hints, used, tuple(notes), resizable=True)


def read_tflite(format_name: str, location: Location) -> Export:
    from yoloscope.model.formats.openvino.tflite_file import appended_texts, read_quantisation

    path = location.path
    check_flatbuffer(path, format_name)
    graph = read_file(path, ".tflite", format_name)
    notes: list[str] = []
    hints, used = gather_hints(location, graph, notes, appended_texts=appended_texts(path))
    of_input, of_outputs = read_quantisation(path, graph)
    return Export(
        *(path, format_name, graph, (path,), hints, used, tuple(notes)),
        input_quantisation=of_input,
        output_quantisation=of_outputs,
        normalised_by_custom=True,
    )


def read_frozen_graph(format_name: str, location: Location) -> Export:
    path = location.path
    check_protobuf(path, format_name)
    graph = read_file(path, ".pb", format_name)
    notes: list[str] = []
    # Ultralytics freezes a graph beside the SavedModel folder, and leaves the metadata in there.
    elsewhere = path.parent / f"{path.stem}_saved_model" / "metadata.yaml"
    hints, used = gather_hints(location, graph, notes, metadata_elsewhere=elsewhere)
    return Export(path, format_name, graph, (path,), hints, used, tuple(notes))


def read_saved_model(format_name: str, location: Location) -> Export:
    path = location.path
    check_protobuf(path, format_name)
    with explained(path, format_name):
        graph = core().read_model(path.parent.absolute()) if is_plain(path, ".pb") else _copied_saved_model(path)
    notes: list[str] = []
    hints, used = gather_hints(location, graph, notes)
    variables = sorted(path.parent.glob("variables/variables.*"))
    return Export(path, format_name, graph, (path, *variables), hints, used, tuple(notes))


def _copied_saved_model(path: Path) -> ov.Model:
    with scratch_folder() as folder:
        if (variables := path.with_name("variables")).is_dir():
            shutil.copytree(variables, Path(folder, "variables"))
        shutil.copyfile(path, Path(folder, "saved_model.pb"))
        return core().read_model(folder)
