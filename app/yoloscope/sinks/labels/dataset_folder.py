"""A YOLO data set on the disk, which is only ever added to."""

import os
from collections.abc import Sequence
from pathlib import Path

from yoloscope.errors import InputError
from yoloscope.results import Detections, Result
from yoloscope.sinks.labels.prelabel import DESCRIPTIONS, LabelFolder
from yoloscope.sinks.labels.yolo_format import label_text
from yoloscope.sinks.media.picture_sink import write_picture
from yoloscope.sinks.paths import check_folder_writable, write_whole
from yoloscope.sinks.records.jsonl_csv import encoded
from yoloscope.system.documents import as_mapping, read_document, read_text

_LAYOUTS = (("images/train", "images/val"), ("train/images", "valid/images"), ("train/images", "val/images"))
"""Ultralytics' own, which a new set gets, and Roboflow's."""
_VAL_SHARES = 0.15, 0.25
"""Frames go to val from when it has less than the first until it has the second. Neighbours in time look alike, so
they stay together."""
_COCO_FLIPS = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]
_NEW_FOLDER = "Give --dataset a new folder."


class DatasetFolder:
    """Making one checks the folder, and writes nothing."""

    def __init__(self, root: Path) -> None:
        check_folder_writable(root, root)
        self.root = root
        known = (root / name for name in DESCRIPTIONS)
        self.description = next(filter(os.path.lexists, known), root / "data.yaml")
        self._layout = self._stated_layout() if os.path.lexists(self.description) else _LAYOUTS[0]
        self._images = [root / split for split in self._layout]
        self._labels = [root / split.replace("images", "labels") for split in self._layout]
        self.counts = [sum(1 for _ in folder.glob("*.*")) for folder in self._images]
        """The pictures in train and in val."""
        self._is_filling_val = False
        self._agreed: tuple[object, ...] | None = None
        self._keypoint_values: int | None = None

    def _stated_layout(self) -> tuple[str, str]:
        stated = as_mapping(read_document(self.description))
        splits = (str(stated.get(key, "")).replace("\\", "/").rstrip("/") for key in ("train", "val"))
        layout = tuple("/".join(split.split("/")[-2:]) for split in splits)
        if layout not in _LAYOUTS:
            raise InputError(
                f"{self.description} does not keep its pictures in images/train and images/val, or in train/images "
                "and valid/images, so none can be added.",
                _NEW_FOLDER,
            )
        if stated.get("path") not in (None, "", ".") and not (self.root / layout[0]).is_dir():
            raise InputError(f"The `path` in {self.description} puts its pictures in another folder.", _NEW_FOLDER)
        return layout[0], layout[1]

    def pictures(self) -> list[Path]:
        return sorted(path for folder in self._images for path in folder.glob("*.jpg"))

    def has(self, name: str) -> bool:
        """A label without its picture counts too: someone has thrown the picture out."""
        files = [folder / f"{name}.jpg" for folder in self._images] + [each / f"{name}.txt" for each in self._labels]
        return any(map(os.path.lexists, files))

    def agree(self, found: Detections) -> None:
        """Refuse a model whose labels would mean something else here, and describe a new set."""
        shape = None if found.keypoints is None else [found.keypoints.shape[1], 3 if found.keypoints_scored else 2]
        if self._agreed == (found.class_names, found.task, shape):
            return
        if found.task == "classify" or not found.class_names:
            raise InputError("--dataset needs a model that finds objects and names them.", "Choose another model.")
        labels = LabelFolder(self._labels[0], replaced=(), owns_list=False)
        labels.prepare(found.class_names)
        stated = list(labels.keypoint_shape) or shape
        self._check_form(found, stated)
        if not os.path.lexists(self.description):
            self._describe(found.class_names, shape)
        self._agreed, self._keypoint_values = (found.class_names, found.task, shape), stated[-1] if stated else None

    def _check_form(self, found: Detections, shape: list[int] | None) -> None:
        """Trainers refuse a set that mixes boxes, polygons and keypoints, or drop its polygons."""
        keypoints = 0 if found.keypoints is None else found.keypoints.shape[1]
        expected = 9 if found.task == "obb" else 5 + keypoints * (shape[-1] if shape else 0)
        files = (file for file in self._labels[0].glob("*.txt") if file.name != "classes.txt")
        lines = (line for file in files for line in read_text(file).splitlines())
        values = next(filter(None, (len(line.split()) for line in lines)), None)
        fits = values is None or (values > 5 and values % 2 if found.task == "segment" else values == expected)
        if not fits or keypoints != (shape[0] if shape else 0):
            raise InputError(
                f"The labels in {self.root} are not of the kind that a {found.task} model gives.",
                "Use a model with the same task, or give --dataset a new folder.",
            )

    def _describe(self, names: Sequence[str], shape: list[int] | None) -> None:
        """Without a `path`, trainers look beside the file, so the set can be moved."""
        import yaml

        stated: dict[str, object] = dict(zip(("train", "val"), self._layout, strict=True))
        if shape:
            stated |= {"kpt_shape": shape} | ({"flip_idx": _COCO_FLIPS} if shape[0] == len(_COCO_FLIPS) else {})
        text = yaml.safe_dump(stated, sort_keys=False, default_flow_style=None if shape else False)
        text += yaml.safe_dump({"names": dict(enumerate(names))}, allow_unicode=True)
        write_whole(self.description, encoded(text), overwrite=False)

    def add(self, name: str, result: Result) -> None:
        """The label comes first, since a picture without one would be taken for an empty scene."""
        self._is_filling_val = self.counts[1] < _VAL_SHARES[self._is_filling_val] * sum(self.counts)
        split, text = int(self._is_filling_val), label_text(result, self._keypoint_values)
        write_whole(self._labels[split] / f"{name}.txt", encoded(text), overwrite=False)
        write_picture(self._images[split] / f"{name}.jpg", result.frame.pixels)
        self.counts[split] += 1
