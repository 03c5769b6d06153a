"""Reads a model file or folder of any supported format."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from yoloscope.errors import InputError
from yoloscope.model.export import Export
from yoloscope.model.formats.locating import locate
from yoloscope.model.formats.metadata.catalog_entry import completed_by_catalog
from yoloscope.model.formats.sidecars import nearby_anchors, nearby_labels


def read_export(path: Path, *, metadata: Mapping[str, object] | None = None) -> Export:
    """The graph as the file has it, and what is said about it. A catalog entry's `metadata` fills the file's gaps."""
    try:
        reader, location = locate(path)
        export = reader.read(location)
        notes, used = list(export.notes), (location.path, *export.side_files)
        return replace(
            export,
            hints=completed_by_catalog(export.hints, metadata) if metadata else export.hints,
            nearby_labels=nearby_labels(location.weights or location.path, location.neighbours, used, notes),
            nearby_anchors=nearby_anchors(location.path, location.neighbours, used, notes),
            notes=tuple(notes),
        )
    except OSError as error:
        where = error.filename or path
        raise InputError(f"{where} cannot be read: {error.strerror}.", "Check the path and its permissions.") from None
