"""Reads a model file or folder of any supported format."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from yoloscope.errors import InputError
from yoloscope.model.export import Export, file_state
from yoloscope.model.formats.locating import locate
from yoloscope.model.formats.location import Location
from yoloscope.model.formats.metadata.catalog_entry import completed_by_catalog
from yoloscope.model.formats.sidecars import nearby_anchors, nearby_labels

_MOST_READS = 3


def read_export(path: Path, *, metadata: Mapping[str, object] | None = None) -> Export:
    """The graph as the file has it, and what is said about it. A catalog entry's `metadata` fills the file's gaps.

    Its files must be the same before and after, or the cache would keep the old graph under the new files' key.
    """
    try:
        reader, location = locate(path)
        files = (location.path, location.weights or location.path)
        expected = [*files, *reader.companions(location.path, location.neighbours)]
        for _ in range(_MOST_READS):
            before = {file_state(file) for file in expected if file.exists()}
            export = _completed(reader.read(location), location, metadata)
            if before.issuperset(export.identity):
                return export
            expected = list(export.files)
    except OSError as error:
        where = error.filename or path
        raise InputError(f"{where} cannot be read: {error.strerror}.", "Check the path and its permissions.") from None
    raise InputError(f"{path} keeps changing while it is read.", "Wait until it has been written, or open a copy.")


def _completed(export: Export, location: Location, metadata: Mapping[str, object] | None) -> Export:
    notes, used = list(export.notes), (location.path, *export.side_files)
    return replace(
        export,
        hints=completed_by_catalog(export.hints, metadata) if metadata else export.hints,
        nearby_labels=nearby_labels(location.weights or location.path, location.neighbours, used, notes),
        nearby_anchors=nearby_anchors(location.path, location.neighbours, used, notes),
        notes=tuple(notes),
    )
