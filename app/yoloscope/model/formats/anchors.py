"""Anchor sizes, from text or from parsed YAML or JSON."""

import re
from collections.abc import Mapping
from typing import Literal

from yoloscope.errors import InputError
from yoloscope.model.identify.hints import Anchors, Pair
from yoloscope.system.documents import as_counts, as_flag, as_mapping, as_numbers, too_many

MAX_ANCHORS = 256

_UNITS: dict[str, Literal["pixel", "cell", "picture"]] = {"pixel": "pixel", "cell": "cell", "picture": "picture"}
_REMEDY = "Give widths and heights in pairs, like `10,13, 16,30, 33,23`."


def parse_anchors(text: str, name: str) -> Anchors:
    """Numbers in plain text, with any usual separators, comments and a leading `anchors =`."""
    lines = list(filter(None, (line.partition("#")[0].replace('"', "").strip() for line in text.split("\n"))))
    if len(lines) == 2 and len(as_numbers(lines[1])) == 1 and len(as_numbers(lines[0])) > 1:
        del lines[1]  # Darknet's gen_anchors.py ends its file with the mean IoU.
    numbers = re.sub(r"^anchors\s*[=:]?", "", " ".join(lines), flags=re.IGNORECASE)
    return Anchors(pairs_from(re.sub(r"(?<=\d)[x×](?=\d)", " ", numbers), name))


def anchors_from(document: object, name: str) -> Anchors:
    """Anchors in parsed YAML or JSON: a list, or a mapping with `anchors` or `anchors_by_stride`."""
    if not isinstance(document, Mapping):
        return Anchors(pairs_from(document, name))
    stated = document.get("anchors_by_stride", document.get("anchors"))
    if stated is None:
        raise InputError(f"{name} has no `anchors`.", _REMEDY)
    by_stride = {_stride(key, name): pairs_from(value, name) for key, value in as_mapping(stated).items()}
    sizes = pairs_from([by_stride[stride] for stride in sorted(by_stride)] if by_stride else stated, name)
    # A network definition of YOLOv5 or v7 has a backbone; darkflow names its last layer's type.
    is_yolov5, is_region = "backbone" in document, document.get("type") == "[region]"
    unit = str(document.get("unit") or ("pixel" if is_yolov5 else "cell" if is_region else "")).lower().rstrip("s")
    if unit and unit not in _UNITS:
        raise InputError(f"{name} gives anchors in an unknown unit, {unit[:40]!r}.", "Use pixel, cell or picture.")
    xy_scales = {
        _stride(key, name): _xy_scale(value, name) for key, value in as_mapping(document.get("xy_scales")).items()
    }
    return Anchors(
        sizes, _UNITS.get(unit), by_stride or None, xy_scales, is_yolov5 or bool(as_flag(document.get("squared")))
    )


def pairs_from(value: object, name: str) -> tuple[Pair, ...]:
    numbers = as_numbers(value)
    if not numbers:
        raise InputError(f"{name} does not give anchors as a list of numbers.", _REMEDY)
    if len(numbers) > 2 * MAX_ANCHORS:
        raise too_many(name, MAX_ANCHORS, "anchors")
    if len(numbers) % 2:
        raise InputError(f"{name} has an odd count of anchor numbers, {len(numbers)}.", _REMEDY)
    if min(numbers) <= 0:
        raise InputError(f"{name} has an anchor of size {min(numbers):g}.", "Widths and heights must be above 0.")
    return tuple(zip(numbers[0::2], numbers[1::2], strict=True))


def _stride(key: object, name: str) -> int:
    counts = as_counts(key)
    if len(counts) != 1:
        raise InputError(f"{name} has a stride that is not a whole number.", 'Use keys like "8", "16" and "32".')
    return counts[0]


def _xy_scale(value: object, name: str) -> float:
    numbers = as_numbers(value)
    if len(numbers) != 1 or numbers[0] <= 0:
        raise InputError(f"{name} has an xy scale that is not a positive number.", "Use a value like 1.05.")
    return numbers[0]
