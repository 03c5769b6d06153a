"""Reads IR, ONNX, TFLite and TensorFlow files with OpenVINO, and says why where it cannot."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from yoloscope.errors import InputError
from yoloscope.model.export import Export
from yoloscope.model.formats.files import Location
from yoloscope.model.formats.metadata import with_metadata
from yoloscope.model.formats.openvino.integrity import check_flatbuffer, check_ir, check_protobuf, external_data
from yoloscope.model.runtime.core import core, reason

_UNKNOWN_OPERATIONS = re.compile(
    r"No (?:conversion rule|translator) found for (?:operations?: )?([\w.\-]+(?:, [\w.\-]+)*)"
)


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
    export = Export(xml, format_name, graph, (xml, weights), resizable=True)
    return with_metadata(export, location, embeds_a_digest=True, may_prepare_pixels=True)


def read_onnx(format_name: str, location: Location) -> Export:
    path = location.path
    check_protobuf(path, format_name)
    data = external_data(path)
    graph = read_file(path, ".onnx", format_name, data)
    repair(graph)
    export = Export(path, format_name, graph, (path, *data), resizable=True)
    return with_metadata(export, location, may_prepare_pixels=True)


def read_tflite(format_name: str, location: Location) -> Export:
    from yoloscope.model.formats.openvino.tflite_file import appended_texts, read_quantisation

    path = location.path
    check_flatbuffer(path, format_name)
    graph = read_file(path, ".tflite", format_name)
    of_input, of_outputs = read_quantisation(path, graph)
    export = Export(
        *(path, format_name, graph, (path,)),
        input_quantisation=of_input,
        output_quantisation=of_outputs,
        normalised_by_custom=True,
    )
    return with_metadata(export, location, appended_texts=appended_texts(path))


def read_frozen_graph(format_name: str, location: Location) -> Export:
    path = location.path
    check_protobuf(path, format_name)
    graph = read_file(path, ".pb", format_name)
    # Ultralytics freezes a graph beside the SavedModel folder, and leaves the metadata in there.
    elsewhere = path.parent / f"{path.stem}_saved_model" / "metadata.yaml"
    return with_metadata(Export(path, format_name, graph, (path,)), location, metadata_elsewhere=elsewhere)


def read_saved_model(format_name: str, location: Location) -> Export:
    path = location.path
    check_protobuf(path, format_name)
    with explained(path, format_name):
        graph = core().read_model(path.parent.absolute()) if is_plain(path, ".pb") else _copied_saved_model(path)
    variables = sorted(path.parent.glob("variables/variables.*"))
    return with_metadata(Export(path, format_name, graph, (path, *variables)), location)


def _copied_saved_model(path: Path) -> ov.Model:
    with scratch_folder() as folder:
        variables = path.with_name("variables")
        if variables.is_dir():
            shutil.copytree(variables, Path(folder, "variables"))
        shutil.copyfile(path, Path(folder, "saved_model.pb"))
        return core().read_model(folder)


def read_file(path: Path, suffix: str, format_name: str, data: Sequence[Path] = ()) -> ov.Model:
    """`suffix` is the one that OpenVINO knows the format by, and `data` the files that hold the weights."""
    with explained(path, format_name):
        if is_plain(path, suffix):
            return core().read_model(path)
        with scratch_folder() as folder:
            for file in data:
                copy = Path(folder, file.relative_to(path.parent))
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
            return core().read_model(shutil.copyfile(path, Path(folder, "model" + suffix)))


def is_plain(path: Path, suffix: str) -> bool:
    """OpenVINO picks a front end by the lower-case extension, and has failed on non-ASCII paths on Windows."""
    text = str(path.absolute())
    spelt_plainly = text.isascii() or (sys.platform != "win32" and not re.search("[\ud800-\udfff]", text))
    return spelt_plainly and path.suffix == suffix


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)


@contextmanager
def explained(path: Path, format_name: str) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception as error:  # Each of OpenVINO's front ends raises types of its own, with no common base.
        raise _unreadable(path.name, format_name, error) from None


def _unreadable(name: str, format_name: str, error: Exception) -> InputError:
    version = ov.__version__.partition("-")[0]
    again = "Export the trained model again as OpenVINO IR or ONNX"
    if re.search("external(ly stored)? data", str(error), re.IGNORECASE):
        return InputError(
            f"{name} keeps its weights in a separate file, which is missing or cut off.",
            f"Put the whole data file that was exported with it (often {name}.data) in the same folder.",
        )
    unknown = _UNKNOWN_OPERATIONS.search(str(error))
    if unknown:
        return InputError(
            f"{name} uses operations that OpenVINO {version} does not have: {unknown[1].rstrip('.')}.",
            f"{again}, without plug-ins for TensorRT or an Edge TPU.",
        )
    if re.search("FlatBuffer verification failed|has no subgraphs", str(error)):
        return InputError(f"{name} is cut off or damaged: its tables point outside it.", "Download or copy it again.")
    if "already produced by previous operators" in str(error):
        return InputError(
            f"{name} is a LiteRT file in a form that OpenVINO {version} cannot read, although it may run elsewhere.",
            "Open the trained .pt itself, or export it again: `yolo export model=YOUR.pt format=openvino`.",
        )
    return InputError(
        f"OpenVINO {version} cannot read {name} as {format_name}: {reason(error)}",
        f"If the file is damaged, download it again. Otherwise: {again[0].lower()}{again[1:]}.",
    )


def repair(graph: ov.Model) -> None:
    """Rewrite, into an equal form, what OpenVINO reads but then miscompiles.

    OpenVINO 2026.5 drops a Slice from 0 in front of GatherElements, and then rejects the shapes that result.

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
