"""What OpenVINO leaves out of a TFLite file: the appended zip, and the scales of integer inputs and outputs."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import openvino as ov

from yoloscope.errors import InputError
from yoloscope.model.export import Quantisation
from yoloscope.system.documents import MAX_BYTES, decode

MAX_MEMBERS = 16


def appended_texts(path: Path) -> Iterator[tuple[str, str]]:
    """The name and text of each text file in the zip at the end of the model."""
    try:
        if not zipfile.is_zipfile(path):
            return
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist()[:MAX_MEMBERS]:
                if member.filename.lower().endswith((".txt", ".json", ".names")):
                    with archive.open(member) as file:
                        yield member.filename, decode(file.read(MAX_BYTES + 1), member.filename)
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError):
        raise InputError(f"The metadata at the end of {path.name} is damaged.") from None


def read_quantisation(path: Path, graph: ov.Model) -> tuple[Quantisation | None, tuple[Quantisation | None, ...]]:
    """The first input's, and each output's in the graph's order."""
    if not any(port.element_type.is_integral() for port in (*graph.inputs, *graph.outputs)):
        return None, ()
    import tflite

    subgraph = tflite.Model.GetRootAs(path.read_bytes()).Subgraphs(0)

    def quantisation_of(ports: list[ov.Output], indices: list[int]) -> tuple[Quantisation | None, ...]:
        tensors = [subgraph.Tensors(index) for index in indices]
        by_name = {(tensor.Name() or b"").decode(errors="replace"): tensor for tensor in tensors}
        found: list[Quantisation | None] = []
        for port, same_place in zip(ports, tensors, strict=False):
            named = [by_name[name] for name in port.get_names() if name in by_name and len(by_name) == len(tensors)]
            stated = (named[0] if named else same_place).Quantization()
            if port.element_type.is_integral() and stated and stated.ScaleLength() == 1 and stated.Scale(0) > 0:
                found.append(Quantisation(stated.Scale(0), stated.ZeroPoint(0) if stated.ZeroPointLength() else 0))
            else:
                found.append(None)
        return tuple(found)

    inputs = quantisation_of(graph.inputs, [subgraph.Inputs(place) for place in range(subgraph.InputsLength())])
    outputs = quantisation_of(graph.outputs, [subgraph.Outputs(place) for place in range(subgraph.OutputsLength())])
    return (inputs[0] if inputs else None), (outputs if any(outputs) else ())
