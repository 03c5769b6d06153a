"""Reads a model file or an export folder of any supported format."""

from collections.abc import Mapping
from pathlib import Path

from yoloscope.errors import InputError
from yoloscope.model.export import Export, Quantisation
from yoloscope.model.formats.graphs import external_data, read_graph
from yoloscope.model.formats.locating import Location, locate, looks_like_model
from yoloscope.model.formats.metadata.catalog_entry import completed_by_catalog
from yoloscope.model.formats.metadata.gathering import gather_hints
from yoloscope.model.formats.repairs import repair
from yoloscope.model.formats.sidecars import nearby_anchors, nearby_labels

__all__ = ["looks_like_model", "read_export"]


def read_export(path: Path, *, metadata: Mapping[str, object] | None = None) -> Export:
    """The graph as the file has it, and what is said about it. A catalog entry's `metadata` fills the file's gaps."""
    try:
        return _read(locate(path), metadata)
    except OSError as error:
        where = error.filename or path
        raise InputError(f"{where} cannot be read: {error.strerror}.", "Check the path and its permissions.") from None


def _read(location: Location, metadata: Mapping[str, object] | None) -> Export:
    notes: list[str] = []
    used = [location.path]
    input_quantisation: Quantisation | None = None
    output_quantisation: tuple[Quantisation | None, ...] = ()
    if location.format == "darknet" and location.weights:
        from yoloscope.model.formats.darknet.reading import read_darknet

        graph, hints = read_darknet(location.path, location.weights)
    elif location.format == "safetensors":
        from yoloscope.model.formats.detr.reading import HINTS, read_detr

        graph = read_detr(location)
        hints, used = gather_hints(location, graph, notes)
        hints = hints.over(HINTS)
    else:
        graph = read_graph(location)
        if location.format == "ONNX":
            repair(graph)
        hints, used = gather_hints(location, graph, notes)
    if location.format == "TFLite":
        from yoloscope.model.formats.tflite_file import read_quantisation

        input_quantisation, output_quantisation = read_quantisation(location.path, graph)
    return Export(
        path=location.path,
        format=location.format,
        graph=graph,
        files=(location.path, *external_data(location)),
        hints=completed_by_catalog(hints, metadata) if metadata else hints,
        nearby_labels=nearby_labels(location.weights or location.path, location.neighbours, used, notes),
        nearby_anchors=nearby_anchors(location.path, location.neighbours, used, notes),
        input_quantisation=input_quantisation,
        output_quantisation=output_quantisation,
        notes=tuple(notes),
    )
