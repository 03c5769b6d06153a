"""Reads a model of any format, and the label and anchor files beside it, which may or may not belong to it."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from yoloscope.errors import InputError
from yoloscope.model.export import Export, file_state
from yoloscope.model.formats.anchors import anchors_from, parse_anchors
from yoloscope.model.formats.exporters import completed_by_catalog
from yoloscope.model.formats.files import Location
from yoloscope.model.formats.labels import read_labels
from yoloscope.model.formats.locating import locate
from yoloscope.model.identify.hints import Anchors
from yoloscope.system.documents import parse_literal, parse_yaml, read_text

_MOST_READS = 3

MAX_FILES = 8
_DOCUMENTS = (".txt", ".yaml", ".yml", ".json")
# Whole words only: neither "classification_report" nor "filenames" holds class names.
_LABEL_WORDS = re.compile(
    r"(labels?(map|list|names)?|classes|class(list|names?)|categories)(?![a-z])|"
    r"(?<![a-z])(class|category|synsets?)(?![a-z])|(^|coco|voc|obj)[^a-z]*names(?![a-z])"
)
_DATA_SET = re.compile(r"(ms|pascal)?[_-]?(coco|voc|imagenet|dota)[\d_.-]*(k|v\d)?")
_DATA_SET_FILE = re.compile("coco|voc|imagenet|dota|data")

Content = TypeVar("Content")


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
        nearby_labels=_nearby_labels(location.weights or location.path, location.neighbours, used, notes),
        nearby_anchors=_nearby_anchors(location.path, location.neighbours, used, notes),
        notes=tuple(notes),
    )


def _nearby_labels(
    model: Path, neighbours: Sequence[Path], used: Collection[Path], notes: list[str]
) -> tuple[tuple[Path, tuple[str, ...]], ...]:
    """Label lists among the neighbours, likeliest first."""
    ranked = sorted((_label_rank(model, path), path) for path in neighbours if path not in used)
    return _read([path for rank, path in ranked if rank], read_labels, is_named_labels, notes)


def _nearby_anchors(
    model: Path, neighbours: Sequence[Path], used: Collection[Path], notes: list[str]
) -> tuple[tuple[Path, Anchors], ...]:
    """Anchor lists among the neighbours, likeliest first: those that say the most, then those named as the model is."""
    paths = [
        path
        for path in neighbours
        if path not in used
        and (
            (_is_named_anchors(path) and path.suffix.lower() in (*_DOCUMENTS, ".anchors", ".csv"))
            or (path.stem.lower() == model.stem.lower() and path.suffix.lower() in (".cfg", ".yaml", ".yml", ".json"))
        )
    ]
    paths.sort(key=lambda path: not path.stem.lower().startswith(model.stem.lower()))
    found = _read(paths, read_anchors, _is_named_anchors, notes)
    own = model.stem.lower()
    return tuple(sorted(found, key=lambda pair: (not pair[0].stem.lower().startswith(own), not pair[1].by_stride)))


def _label_rank(model: Path, path: Path) -> int:
    """From 1 for the likeliest to 4; 0 where its name does not say that it holds labels. A right length is chance."""
    stem, suffix = path.stem.lower(), path.suffix.lower()
    if suffix not in (*_DOCUMENTS, ".names", ".labels") or _is_named_anchors(path):
        return 0
    if stem in (model.stem.lower(), model.name.lower()):
        return 1
    if is_named_labels(path):
        return 2 if stem.startswith(model.stem.lower()) else 3
    # Any text reads as a list of names, whereas YAML and JSON must have the form of one.
    return 4 if (_DATA_SET.fullmatch(stem) if suffix == ".txt" else _DATA_SET_FILE.search(stem)) else 0


def is_named_labels(path: Path) -> bool:
    return path.suffix.lower() in (".names", ".labels") or _LABEL_WORDS.search(path.stem.lower()) is not None


def _is_named_anchors(path: Path) -> bool:
    return "anchor" in path.name.lower()


def _read(
    paths: Sequence[Path], read: Callable[[Path], Content], deserves_note: Callable[[Path], bool], notes: list[str]
) -> tuple[tuple[Path, Content], ...]:
    found = []
    for path in paths[:MAX_FILES]:
        try:
            if path.is_file():
                found.append((path, read(path)))
        except InputError as error:
            if deserves_note(path):
                notes.append(f"{error.cause} It is passed over. {error.remedy}")
    return tuple(found)


def read_anchors(path: Path) -> Anchors:
    """Anchor sizes from a file: text, YAML, JSON or a darknet cfg."""
    text, suffix = read_text(path), path.suffix.lower()
    if suffix == ".cfg":
        from yoloscope.model.formats.darknet.network import cfg_anchors

        return cfg_anchors(text, path.name)
    if suffix in (".yaml", ".yml"):
        return anchors_from(parse_yaml(text, path.name), path.name)
    if suffix in (".json", ".meta") or text.lstrip().startswith("{"):
        return anchors_from(parse_literal(text, path.name), path.name)
    return parse_anchors(text, path.name)
