"""Label and anchor files that lie beside a model, and may or may not belong to it."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar

from yoloscope.errors import InputError
from yoloscope.model.formats.anchor_files import read_anchors
from yoloscope.model.formats.labels import read_labels
from yoloscope.model.identify.hints import Anchors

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


def nearby_labels(
    model: Path, neighbours: Sequence[Path], used: Collection[Path], notes: list[str]
) -> tuple[tuple[Path, tuple[str, ...]], ...]:
    """Label lists among the neighbours, likeliest first."""
    ranked = sorted((rank, path) for path in neighbours if (rank := _label_rank(model, path)) and path not in used)
    return _read([path for _, path in ranked], read_labels, is_named_labels, notes)


def nearby_anchors(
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
