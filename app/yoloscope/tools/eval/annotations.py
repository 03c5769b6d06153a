"""Reads COCO annotations into a form that pycocotools scores rightly.

pycocotools trusts its input: a missing field is a KeyError, an annotation with id 0 can never be matched, and a bad
polygon crashes its C code. So everything is checked here, and pictures and annotations are numbered afresh.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yoloscope.errors import InputError
from yoloscope.results import Size

MAX_BYTES = 1 << 30
MAX_COORDINATE = 1_000_000
_REMEDY = 'Give a COCO annotation file, with "images", "annotations" and "categories", such as instances_val2017.json.'


@dataclass(frozen=True)
class AnnotatedPicture:
    file_name: str
    size: Size | None


@dataclass(frozen=True)
class Annotations:
    """An object's `image_id` and `category_id` are positions in `pictures` and `categories`."""

    name: str
    pictures: tuple[AnnotatedPicture, ...]
    categories: tuple[str, ...]
    objects: tuple[dict[str, Any], ...]

    def find_pictures(self, folder: Path) -> list[Path]:
        """Each picture's file. A name may hold the folders of the machine on which it was labelled."""
        if not folder.is_dir():
            problem = "is not a folder" if folder.exists() else "does not exist"
            raise InputError(f"{folder} {problem}.", "Give --images the folder that holds the annotated pictures.")
        names = [Path(picture.file_name.replace("\\", "/")) for picture in self.pictures]
        readings = [names]
        if len({name.name for name in names}) == len(set(names)):
            readings.append([Path(name.name) for name in names])
        missing = names
        for reading in readings:
            if not (lacking := [name for name in reading if not _is_file(folder / name)]):
                return [folder / name for name in reading]
            missing = min(missing, lacking, key=len)
        raise InputError(
            f"{len(missing)} of the {len(names)} pictures of {self.name} are not in {folder}, such as {missing[0]}.",
            "Give --images the folder that holds the annotated pictures.",
        )


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def read_annotations(path: Path) -> Annotations:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GB.", "Score on a part of it.")
        document = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.", _REMEDY) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", _REMEDY) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.", _REMEDY) from None
    return parse_annotations(document, path.name)


def parse_annotations(document: Any, name: str) -> Annotations:
    for part in ("images", "categories", "annotations"):
        if not (isinstance(document, dict) and isinstance(document.get(part), list) and document[part]):
            raise InputError(f'{name} has no "{part}".', _REMEDY)
    part, position = "images", 0
    try:
        pictures, categories, objects = [], [], []
        picture_ids: dict[str, int] = {}
        category_ids: dict[str, int] = {}
        for position, entry in enumerate(document[part]):
            _enter(picture_ids, entry["id"], position)
            size = _numbers([entry.get("width") or 0, entry.get("height") or 0], "size")
            known = (round(size[0]), round(size[1])) if min(size) >= 1 else None
            pictures.append(AnnotatedPicture(str(entry["file_name"]), known))
        for position, entry in enumerate(document[part := "categories"]):
            _enter(category_ids, entry["id"], position)
            categories.append(str(entry["name"]))
        for position, entry in enumerate(document[part := "annotations"]):
            place = {
                "image_id": _look_up(picture_ids, entry, "image_id"),
                "category_id": _look_up(category_ids, entry, "category_id"),
            }
            objects.append({"id": position + 1, **place, **_shapes(entry, pictures[place["image_id"]].size)})
    except (LookupError, ValueError, TypeError, AttributeError, OverflowError) as error:
        problem = f"has no {error}" if isinstance(error, KeyError) else "is not in COCO's form"
        problem = str(error) if isinstance(error, _Flaw) else problem
        raise InputError(f'In {name}, entry {position + 1} of "{part}" {problem}.', "Correct that entry.") from None
    return Annotations(name, tuple(pictures), tuple(categories), tuple(objects))


class _Flaw(ValueError):
    """What is wrong with an entry, as the end of a sentence."""


def _key(identifier: object) -> str:
    """7, "7" and 7.0 are one id: a table with gaps turns whole numbers into floats."""
    return str(int(identifier) if isinstance(identifier, float) and identifier.is_integer() else identifier)


def _enter(ids: dict[str, int], identifier: object, position: int) -> None:
    if ids.setdefault(_key(identifier), position) != position:
        raise _Flaw(f"repeats the id {identifier}")


def _look_up(ids: dict[str, int], entry: dict[str, Any], field: str) -> int:
    if _key(entry[field]) not in ids:
        raise _Flaw(f"has the {field} {entry[field]}, which is not listed")
    return ids[_key(entry[field])]


def _numbers(values: Any, field: str, multiple_of: int = 1) -> list[float]:
    try:
        numbers = [float(value) for value in values] if isinstance(values, list) else [math.nan]
    except (TypeError, ValueError):
        numbers = [math.nan]
    if len(numbers) % multiple_of or not all(abs(number) <= MAX_COORDINATE for number in numbers):
        raise _Flaw(f"has a {field} that cannot be used")
    return numbers


def _shapes(entry: dict[str, Any], size: Size | None) -> dict[str, Any]:
    box = _numbers(entry["bbox"], "bbox")
    if len(box) != 4:
        raise _Flaw("has a bbox that is not x, y, width, height")
    shapes: dict[str, Any] = {"bbox": box, "iscrowd": int(bool(int(entry.get("iscrowd") or 0)))}
    shapes["area"] = abs(float(entry.get("area") or box[2] * box[3]))
    outline = entry.get("segmentation")
    if isinstance(outline, dict):
        shapes["segmentation"] = _run_lengths(outline)
        if size and shapes["segmentation"]["size"] != [size[1], size[0]]:
            raise _Flaw("has a mask of another size than its picture")
    elif outline:
        polygons = outline if isinstance(outline[0], list) else [outline]
        if polygons := [_numbers(polygon, "polygon", 2) for polygon in polygons if len(polygon) >= 6]:
            shapes["segmentation"] = polygons
    if entry.get("keypoints"):
        shapes["keypoints"] = points = _numbers(entry["keypoints"], "keypoints list", 3)
        shapes["num_keypoints"] = sum(visibility > 0 for visibility in points[2::3])
    return shapes


def _run_lengths(outline: dict[str, Any]) -> dict[str, Any]:
    height, width = map(int, _numbers(outline["size"], "mask size"))
    counts = _unpacked(outline["counts"]) if isinstance(outline["counts"], str) else list(map(int, outline["counts"]))
    if sum(counts) != height * width or min(counts) < 0:
        raise _Flaw("has a mask whose runs do not fill its size")
    return {"size": [height, width], "counts": counts}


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
