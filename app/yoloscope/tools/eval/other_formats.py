"""Recognises the label formats that `eval` does not read, to name them and the way to convert them."""

import itertools
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from yoloscope.errors import InputError
from yoloscope.system.shell import quoted

_HEAD_BYTES = 1 << 16
_MOST_FOLDERS = 200
_FILES_OF_EACH_KIND = 3

_EXPORT_AGAIN = "Export the labels again from the labelling tool, as COCO or YOLO."
_WRITE_LINES = "Write a .txt for each picture, with a line for each object: its class's number, then {}, all in 0..1."


class _Format(NamedTuple):
    name: str
    suffix: str
    signature: str
    """A pattern in the beginning of a file."""
    remedy: str
    """It may name the `{file}` or its `{folder}`."""


_FORMATS = (
    _Format(
        "CVAT XML",
        ".xml",
        r"<annotations[\s>]",
        'Export them again from CVAT, as "COCO 1.0", and use that folder as the data set.',
    ),
    _Format(
        "Pascal VOC XML",
        ".xml",
        r"<annotation[\s>]",
        "Convert them: pip install globox, and run: "
        "globox convert {folder} coco.json --format pascalvoc --save_fmt coco --coco_auto_ids\n"
        "Then use coco.json as the data set, beside its pictures or with their folder as --images.",
    ),
    _Format(
        "LabelMe JSON",
        ".json",
        r'"shape_type"|"imagePath"|"shapes"\s*:\s*\[',
        "Convert them: pip install labelme2coco, and run: labelme2coco {folder} coco\n"
        "Then use coco/dataset.json as the data set, with --images {folder}",
    ),
    _Format("VGG Image Annotator JSON", ".json", r'"shape_attributes"', _EXPORT_AGAIN),
    _Format("Label Studio JSON", ".json", r'"from_name"|"original_width"', _EXPORT_AGAIN),
    _Format("Create ML JSON", ".json", r'"annotations"\s*:\s*\[[^\]]{0,500}"coordinates"', _EXPORT_AGAIN),
    _Format("Supervisely JSON", ".json", r'"classTitle"', _EXPORT_AGAIN),
    _Format("TensorFlow CSV", ".csv", r"(?i)\A[^\n]*\bxmin\b", _EXPORT_AGAIN),
    _Format(
        "DOTA text",
        ".txt",
        r"(?m)^(?:-?[\d.]+ ){8}[A-Za-z][\w-]* \d\s*$",
        _WRITE_LINES.format("x and y of its four corners"),
    ),
    _Format(
        "KITTI text",
        ".txt",
        r"(?m)^[A-Za-z][\w-]*(?: -?[\d.]+){14,15}\s*$",
        _WRITE_LINES.format("centre x, centre y, width and height"),
    ),
)
_COCO = _Format("COCO JSON", ".json", r'"file_name"|"category_id"', "Use {file} as the data set.")


def refuse_other_formats(place: Path) -> None:
    """Raise if a file is in another label format, or a folder holds such files. Call it once reading has failed."""
    is_folder = place.is_dir()
    formats = (*_FORMATS, _COCO) if is_folder else _FORMATS
    for file in _some_files(place) if is_folder else [place]:
        for known in formats:
            if file.suffix.lower() == known.suffix and re.search(known.signature, _head(file)):
                raise InputError(
                    f"The labels in {file} are {known.name}, not YOLO's text files.",
                    known.remedy.format(file=quoted([str(file)]), folder=quoted([str(file.parent)])),
                )


def _some_files(folder: Path) -> Iterator[Path]:
    """A few of each kind from each folder. The labels of a folder called images lie beside it."""
    top = folder.parent if folder.name.lower() in ("images", "jpegimages") else folder
    for current, folders, names in itertools.islice(os.walk(top), _MOST_FOLDERS):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for suffix in sorted({known.suffix for known in _FORMATS}):
            matching = sorted(name for name in names if name.lower().endswith(suffix))
            yield from (Path(current, name) for name in matching[:_FILES_OF_EACH_KIND])


def _head(file: Path) -> str:
    if not file.is_file():
        return ""
    try:
        with file.open("rb") as opened:
            content = opened.read(_HEAD_BYTES)
    except OSError:
        return ""
    return content.decode(json.detect_encoding(content), errors="replace")
