"""Reads COCO annotations. All of them are checked at the start, since a bad mask crashes pycocotools' C code."""

import json
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec

from yoloscope.errors import InputError, Notice, Notify, ignore
from yoloscope.pictures import Size
from yoloscope.system import schema
from yoloscope.system.documents import read_whole
from yoloscope.tools.eval.dataset import Dataset, GroundTruth, LabelSummary, Outline, Sample, report_left_out
from yoloscope.tools.eval.other_formats import refuse_other_formats

MAX_BYTES = 1 << 30
_REMEDY = 'Give a COCO annotation file, with "images", "annotations" and "categories", such as instances_val2017.json.'
_CORRECT_IT = "Correct that entry."
_NAME_THE_FOLDER = "Put the annotated pictures beside the file, or name their folder with --images."

_Id = int | float | str
_Entries = list[tuple[int, msgspec.Raw]]
"""Annotations, each with its number in the file."""
_Number = Annotated[float, msgspec.Meta(ge=-1_000_000, le=1_000_000)]


class _CocoImage(msgspec.Struct):
    id: _Id
    file_name: str
    width: _Number | None = None
    height: _Number | None = None

    @property
    def size(self) -> Size | None:
        width, height = round(self.width or 0), round(self.height or 0)
        return (width, height) if min(width, height) >= 1 else None


class _Category(msgspec.Struct):
    id: _Id
    name: _Id


class _Runs(msgspec.Struct):
    size: tuple[Annotated[int, msgspec.Meta(ge=1, le=65_535)], Annotated[int, msgspec.Meta(ge=1, le=65_535)]]
    counts: str | list[int]


class _OfPicture(msgspec.Struct):
    image_id: _Id


class _Annotation(_OfPicture):
    category_id: _Id
    bbox: tuple[_Number, _Number, _Number, _Number]
    area: Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)] | None = None
    iscrowd: bool | float | None = None
    segmentation: _Runs | list[list[_Number] | _Number] | None = None
    keypoints: list[_Number] | None = None


class _CocoDocument(msgspec.Struct):
    images: list[_CocoImage] = []
    categories: list[_Category] = []
    annotations: list[msgspec.Raw] = []
    """Kept as text, which takes a fraction of the memory."""


class _Flaw(ValueError):
    """What is wrong with an entry, as the end of a sentence."""


def read_coco(path: Path, images: Path | None = None, notify: Notify = ignore) -> Dataset:
    """Read a COCO file. A picture that is missing or has a bad annotation is reported and left out.

    Without `images`, the pictures are looked for where labelling tools put them.
    """
    name = path.name
    try:
        document = _document(path)
    except InputError:
        refuse_other_formats(path)
        raise
    categories = _positions(document.categories, name, "categories")
    annotations = _by_picture(document, name, notify)
    files = _files([picture.file_name for picture in document.images], path, images)
    samples, problems, summary, units = [], [], LabelSummary(), _Units()
    for picture, file, entries in zip(document.images, files, annotations, strict=True):
        if not os.path.isfile(file):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            problems.append(f"{name} lists {file}, which does not exist.")
            continue
        read_labels = partial(_labels, entries, categories, picture.size, file, name)
        try:
            labels = read_labels(picture.size)
        except InputError as error:
            problems.append(error.cause)
            continue
        samples.append(Sample(file, read_labels, path))
        summary.add_picture(labels)
        for label in labels:
            units.add(label, picture.size)
    units.check(name)
    report_left_out(name, problems, len(samples) if summary.used else 0, len(files), "Correct those.", notify)
    classes = tuple(str(category.name) for category in document.categories)
    return Dataset(name, "coco", classes, samples, summary, left_out=len(problems))


def _document(path: Path) -> _CocoDocument:
    content = read_whole(path, MAX_BYTES)
    encoding = json.detect_encoding(content)
    try:
        if encoding != "utf-8":
            content = content.decode(encoding).encode()
        document = msgspec.json.decode(content, type=_CocoDocument, strict=False)
    except msgspec.ValidationError as error:
        raise schema.complaint(error, path.name, _REMEDY) from None
    except UnicodeError:
        raise InputError(f"{path} is not Unicode text.", "Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.", _REMEDY) from None
    for part in _CocoDocument.__struct_fields__:
        if not getattr(document, part):
            raise InputError(f'{path.name} has no "{part}".', _REMEDY)
    return document


def _by_picture(document: _CocoDocument, name: str, notify: Notify) -> list[_Entries]:
    """Each picture's annotations. Those of a picture that is not listed change no figure, and are passed over."""
    pictures = _positions(document.images, name, "images")
    entries: list[_Entries] = [[] for _ in pictures]
    unlisted = []
    for number, raw in enumerate(document.annotations, 1):
        try:
            key = _key(msgspec.json.decode(raw, type=_OfPicture, strict=False).image_id)
        except (ValueError, RecursionError) as error:
            raise schema.complaint(error, _entry_name(name, number), _CORRECT_IT) from None
        if key in pictures:
            entries[pictures[key]].append((number, raw))
        else:
            unlisted.append(f"{_entry_name(name, number)} has the image_id {key[:40]}, which is not listed.")
    if not any(entries):
        raise InputError(unlisted[0], _CORRECT_IT)
    if unlisted:
        notify(Notice(f"{unlisted[0]} Such entries are passed over: {len(unlisted)}.", "warning"))
    return entries


def _entry_name(name: str, number: int) -> str:
    return f'In {name}, entry {number} of "annotations"'


def _key(identifier: _Id) -> str:
    """7, "7" and 7.0 are one id: a table with gaps turns whole numbers into floats."""
    return str(int(identifier) if isinstance(identifier, float) and identifier.is_integer() else identifier)


def _positions(entries: Sequence[_CocoImage | _Category], name: str, part: str) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, entry in enumerate(entries):
        if positions.setdefault(_key(entry.id), position) != position:
            raise InputError(f'In {name}, entry {position + 1} of "{part}" repeats the id {entry.id}.', _CORRECT_IT)
    return positions


def _labels(
    entries: _Entries, categories: dict[str, int], listed: Size | None, file: Path, name: str, size: Size | None
) -> list[GroundTruth]:
    """One picture's labels. `listed` is the size that the file states for it."""
    if listed and size and listed != size:
        turned = " It is turned by its EXIF tag." if listed == size[::-1] else ""
        raise InputError(
            f"{file} is {size[0]}x{size[1]}, but {name} says {listed[0]}x{listed[1]}.{turned}",
            "Use the pictures as they were when they were annotated.",
        )
    labels = []
    for number, raw in entries:
        try:
            labels.append(_label(msgspec.json.decode(raw, type=_Annotation, strict=False), categories, size))
        except _Flaw as flaw:
            raise InputError(f"{_entry_name(name, number)} {flaw}.", _CORRECT_IT) from None
        except (ValueError, RecursionError) as error:
            raise schema.complaint(error, _entry_name(name, number), _CORRECT_IT) from None
    return labels


def _label(entry: _Annotation, categories: dict[str, int], size: Size | None) -> GroundTruth:
    category = _key(entry.category_id)
    if category not in categories:
        raise _Flaw(f"has the category_id {category[:40]}, which is not listed")
    x, y, width, height = entry.bbox
    if width < 0 or height < 0:
        raise _Flaw("has a bbox of negative width or height")
    if len(entry.keypoints or ()) % 3:
        raise _Flaw("has keypoints that are not x, y and visibility")
    return GroundTruth(
        class_id=categories[category],
        xyxy=(x, y, x + width, y + height),
        area=abs(entry.area or width * height),
        crowd=bool(entry.iscrowd),
        outline=_outline(entry.segmentation, size),
        keypoints=entry.keypoints or None,
        written=(x / size[0], y / size[1], width / size[0], height / size[1]) if size else None,
    )


def _outline(stated: _Runs | list[Any] | None, size: Size | None) -> Outline | None:
    if isinstance(stated, _Runs):
        counts = _unpacked(stated.counts) if isinstance(stated.counts, str) else stated.counts
        if sum(counts) != stated.size[0] * stated.size[1] or min(counts) < 0:
            raise _Flaw("has a mask whose runs do not fill its size")
        if size not in (None, stated.size[::-1]):
            raise _Flaw("has a mask of another size than its picture")
        return {"size": list(stated.size), "counts": counts}
    parts = stated or []
    polygons = parts if any(isinstance(part, list) for part in parts) else [parts]
    if any(not isinstance(polygon, list) or (len(polygon) % 2 and len(polygon) > 6) for polygon in polygons):
        raise _Flaw("has a polygon that is not pairs of x and y")
    return [polygon for polygon in polygons if len(polygon) >= 6] or None


def _unpacked(text: str) -> list[int]:
    """The runs in COCO's text form. pycocotools reads it without a check, and can loop for ever on a damaged one."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        if not 0 <= code < 64 or shift > 35:
            raise _Flaw("has a damaged mask")
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            runs.append(value - (1 << shift if code & 16 else 0) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


class _Units:
    """Notices a whole file in other units than COCO's, which would only score 0."""

    def __init__(self) -> None:
        self._largest = dict.fromkeys(("boxes", "polygons", "keypoints"), 0.0)
        self._count = self._as_corners = self._outside = 0

    def add(self, label: GroundTruth, size: Size | None) -> None:
        left, top, right, bottom = label.xyxy
        points, polygons = label.keypoints or [0, 0], label.outline if isinstance(label.outline, list) else [[0.0]]
        largest = max(left, top, right - left, bottom - top), max(map(max, polygons)), max(*points[::3], *points[1::3])
        self._largest = {what: max(old, new) for (what, old), new in zip(self._largest.items(), largest, strict=True)}
        self._count += 1
        if size:
            self._as_corners += left < right - left <= size[0] + 1 and top < bottom - top <= size[1] + 1
            self._outside += right > 1.1 * size[0] or bottom > 1.1 * size[1]

    def check(self, name: str) -> None:
        for what, largest in self._largest.items():
            if 0 < largest <= 1.5:
                raise InputError(
                    f"The {what} of {name} are fractions in 0..1, but COCO's are in pixels.",
                    "Multiply them by each picture's width and height, or use the YOLO data set.",
                )
        if self._as_corners >= 0.98 * self._count and self._outside > 0.2 * self._count:
            raise InputError(
                f"The boxes of {name} are x1, y1, x2, y2, but COCO's are x, y, width, height: "
                f"read so, {self._outside} of {self._count} reach far out of their pictures.",
                "Subtract each box's first two numbers from its last two.",
            )


def _files(file_names: Sequence[str], annotations: Path, folder: Path | None) -> list[Path]:
    """The pictures' paths, in the folder that has most of them.

    A name may hold the folders of the machine on which it was labelled.
    """
    if folder and not folder.is_dir():
        raise InputError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}.", _NAME_THE_FOLDER)
    here, subset = annotations.absolute().parent, annotations.stem.rpartition("_")[2]
    usual = [above / below for above in (here, here.parent) for below in ("", subset, f"images/{subset}", "images")]
    names = [Path(name.replace("\\", "/")) for name in file_names]
    readings = [names]
    if len({name.name for name in names}) == len(set(names)):
        readings.append([Path(name.name) for name in names])
    best: list[Path] = []
    most = 0
    for place in [folder] if folder else filter(os.path.isdir, usual):
        for reading in readings:
            files = [place / name for name in reading]
            present = sum(map(os.path.isfile, files))
            if present == len(files):
                return files
            if present > most:
                best, most = files, present
    if not best:
        raise InputError(
            f"None of the pictures of {annotations.name}, such as {names[0]}, is in {folder or here}.", _NAME_THE_FOLDER
        )
    return best
