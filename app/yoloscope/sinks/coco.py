"""Results in the form that COCO's evaluation tools load."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from yoloscope.results import Result
from yoloscope.sinks.record_file import RecordFile
from yoloscope.sinks.records import object_records
from yoloscope.sinks.tables import encoded, json_text
from yoloscope.system.folders import MODELS

_CATEGORIES_OF_COCO = [number for number in range(1, 91) if number not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_END = b"\n]\n"


def category_ids(class_names: Sequence[str]) -> dict[int, int]:
    """COCO's own category numbers for a model of its classes. Other models keep their class ids."""
    coco = (MODELS / "labels" / "coco80.txt").read_text(encoding="utf-8").splitlines()
    names = [name.lower().replace("_", " ") for name in class_names]
    same = sum(ours == theirs for ours, theirs in zip(names, coco, strict=False))
    # Darknet spells six of the names differently, and pose models know only the person.
    if (len(names) == len(coco) and same >= 70) or names == ["person"]:
        return dict(enumerate(_CATEGORIES_OF_COCO))
    return {}


class CocoWriter:
    """One JSON list. A file is closed off after every picture, so it is valid whenever the run stops."""

    def __init__(self, path: Path | None, class_names: Sequence[str]) -> None:
        self._categories = category_ids(class_names)
        self._file = RecordFile(path, "pictures")
        self._end = _END if self._file.is_regular_file else b""
        self._is_empty = True
        self._file.write(b"[" + self._end, units=0)

    def write(self, result: Result, image_id: str) -> None:
        entries = [json_text(self._entry(found, result, image_id)) for found in object_records(result)]
        text = "".join(f",\n{entry}" for entry in entries)
        self._file.write(encoded(text[1:] if self._is_empty else text) + self._end, replacing=self._end)
        self._is_empty = self._is_empty and not entries

    def _entry(self, found: dict[str, Any], result: Result, image_id: str) -> dict[str, Any]:
        entry = {
            "image_id": int(image_id) if image_id.isascii() and image_id.isdigit() else image_id,
            "file_name": result.frame.source,
            "category_id": self._categories.get(found["class_id"], found["class_id"]),
            "score": found["score"],
        }
        if "box" in found:
            left, top, right, bottom = found["box"]
            entry["bbox"] = [left, top, round(right - left, 2), round(bottom - top, 2)]
        if "mask" in found:
            entry["segmentation"] = found["mask"]
        if "keypoints" in found:
            entry["keypoints"] = [value for point in found["keypoints"] for value in point]
        if "corners" in found:
            entry["corners"] = found["corners"]
        return entry

    def close(self) -> None:
        try:
            if not self._end:
                self._file.write(_END, units=0)
        finally:
            self._file.close()
