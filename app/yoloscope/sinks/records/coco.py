"""Results in the form that COCO's evaluation tools load."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from yoloscope.results import Result
from yoloscope.sinks.media.picture_sink import check_pictures
from yoloscope.sinks.paths import first_free
from yoloscope.sinks.records.jsonl_csv import encoded, json_text
from yoloscope.sinks.records.record_file import Mode, RecordFile
from yoloscope.sinks.sink import ResultSink
from yoloscope.sources.source import Source
from yoloscope.system.folders import MODELS

_CATEGORIES_OF_COCO = [number for number in range(1, 91) if number not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


def category_ids(class_names: Sequence[str]) -> dict[int, int]:
    """COCO's own category numbers for a model of its classes. Other models keep their class ids."""
    coco = (MODELS / "labels" / "coco80.txt").read_text(encoding="utf-8").splitlines()
    names = [name.lower().replace("_", " ") for name in class_names]
    same = sum(ours == theirs for ours, theirs in zip(names, coco, strict=False))
    # Darknet spells six of the names differently, and pose models know only the person.
    if (len(names) == len(coco) and same >= 70) or names == ["person"]:
        return dict(enumerate(_CATEGORIES_OF_COCO))
    return {}


class CocoFile:
    """One JSON list for a run. A file is closed off after every picture, so it is valid whenever the run stops."""

    def __init__(self, path: Path | None, mode: Mode, *, on_file: Callable[[Path], None]) -> None:
        self._path, self._mode, self._on_file = path, mode, on_file
        self._file: RecordFile | None = None
        self._separator = ""
        self._lock = threading.Lock()

    def open(self) -> None:
        with self._lock:
            if self._file is None:
                self._begin_list(self._path, self._mode)

    def write(self, entries: Sequence[dict[str, Any]]) -> None:
        with self._lock:
            assert self._file
            path = self._file.path
            if path and self._file.was_rotated():
                self._file.close()
                # A list cannot be continued, so whatever is left under the name stays.
                is_blank = path.is_file() and not path.stat().st_size
                self._begin_list(path if is_blank else first_free(path), "w" if is_blank else "x")
            text = ",".join(f"\n{json_text(entry)}" for entry in entries)
            self._file.write(encoded(text and self._separator + text))
            self._separator = "," if text else self._separator

    def close(self) -> None:
        with self._lock:
            file, self._file = self._file, None
            if file:
                file.close()

    def _begin_list(self, path: Path | None, mode: Mode) -> None:
        self._file, self._separator = RecordFile(path, "pictures", mode, footer=b"\n]\n"), ""
        self._file.write(b"[", units=0)
        if path:
            self._on_file(path)


class CocoSink(ResultSink):
    """`image_id_of` goes from a frame's source to its id."""

    def __init__(self, file: CocoFile, image_id_of: Callable[[str], str | None]) -> None:
        self._file, self._image_id_of = file, image_id_of
        self._categories: dict[int, int] = {}

    def begin(self, source: Source, labels: Sequence[str]) -> None:
        check_pictures(source, "COCO results")
        self._categories = category_ids(labels)
        self._file.open()

    def write_result(self, result: Result) -> None:
        name = result.frame.source
        image_id = self._image_id_of(name) or Path(name).stem
        self._file.write([self._entry(found, name, image_id) for found in result.object_records()])

    def _entry(self, found: dict[str, Any], name: str, image_id: str) -> dict[str, Any]:
        entry = {
            "image_id": int(image_id) if image_id.isascii() and image_id.isdigit() else image_id,
            "file_name": name,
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
