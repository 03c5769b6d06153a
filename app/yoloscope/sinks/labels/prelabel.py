"""The sink that pre-labels pictures, into a folder that may hold a data set already."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from yoloscope.errors import InputError
from yoloscope.model.formats.labels import labels_from, read_labels
from yoloscope.model.options import plain_name
from yoloscope.results import Result
from yoloscope.sinks.labels.yolo_format import label_text
from yoloscope.sinks.media.picture_sink import FilePerPicture, check_pictures
from yoloscope.sinks.paths import AlreadyExists, write_whole
from yoloscope.sinks.records.jsonl_csv import encoded
from yoloscope.sources.source import Source
from yoloscope.system.documents import as_counts, as_mapping, read_bytes, read_document

CLASS_LIST = "classes.names"
_LISTS = (CLASS_LIST, "classes.txt", "obj.names")
DESCRIPTIONS = ("data.yaml", "data.yml", "dataset.yaml")
_SPLITS = ("train", "val", "valid", "test")
_REMEDY = "Write the labels to a new folder, or use a model with those classes."


class LabelFolder:
    """Where a run's label files go. Its ids must mean what they mean in the labels that are there."""

    def __init__(self, folder: Path, *, replaced: Collection[Path], owns_list: bool) -> None:
        """`replaced` are the label files that this run may replace. Only a folder that it `owns_list` of gets one."""
        self._folder, self._replaced, self._owns_list = folder, replaced, owns_list
        self._labels: tuple[str, ...] | None = None
        self.keypoint_shape: tuple[int, ...] = ()
        """As the data set states it, if it does."""

    def prepare(self, labels: Sequence[str]) -> None:
        """Refuse another list of classes, and leave ours."""
        if self._labels == tuple(labels):
            return
        content = encoded("".join(f"{' '.join(name.splitlines())}\n" for name in labels))
        own = self._folder / CLASS_LIST
        renews = self._owns_list and self._labels is None and self._replaces_every_label()
        for path in self._class_lists():
            if renews and path == own:
                continue
            if read_bytes(path, len(content) + 1).strip() not in (content.strip(), b""):
                _check_same(path, self._names_in(path), labels)
        if self._owns_list and (renews or not os.path.lexists(own)):
            try:
                write_whole(own, content, overwrite=renews)
            except AlreadyExists:  # Another run was quicker.
                self.prepare(labels)
        self._labels = tuple(labels)

    def _replaces_every_label(self) -> bool:
        replaced = set(self._replaced)
        return bool(replaced) and all(path in replaced for path in self._folder.rglob("*.txt"))

    def _class_lists(self) -> Iterator[Path]:
        """In the folder, and above it in the layouts labels/, labels/train/ and train/labels/."""
        folders, folder = [self._folder], self._folder.resolve()
        while len(folders) < 3 and folder.name.lower().rstrip("0123456789") in ("labels", *_SPLITS):
            folder = folder.parent
            folders.append(folder)
        return filter(Path.is_file, (above / name for above in folders for name in (*_LISTS, *DESCRIPTIONS)))

    def _names_in(self, path: Path) -> Sequence[str] | None:
        if path.name in _LISTS:
            return read_labels(path)
        stated = as_mapping(read_document(path))
        self.keypoint_shape = as_counts(stated.get("kpt_shape")) or self.keypoint_shape
        return labels_from(stated["names"], path.name) if "names" in stated else None


def _check_same(path: Path, listed: Sequence[str] | None, labels: Sequence[str]) -> None:
    """The data set may have further classes after the model's."""
    if listed is None:
        return
    for class_id, label in enumerate(labels):
        if class_id >= len(listed) or plain_name(listed[class_id]) != plain_name(label):
            theirs = f"'{listed[class_id]}'" if class_id < len(listed) else "missing"
            raise InputError(
                f"{path} lists other classes: class {class_id} is {theirs} there, and '{label}' in this model.", _REMEDY
            )


@dataclass(eq=False)
class LabelSink(FilePerPicture):
    folder: LabelFolder

    def begin(self, source: Source, labels: Sequence[str]) -> None:
        check_pictures(source, "YOLO labels")
        self.folder.prepare(labels)

    def _save(self, path: Path, result: Result) -> None:
        shape, keypoints = self.folder.keypoint_shape, result.detections.keypoints
        if shape and keypoints is not None and shape[0] != keypoints.shape[1]:
            raise InputError(
                f"The data set at {path.parent} has {shape[0]} keypoints, and this model has {keypoints.shape[1]}.",
                "Write the labels to a new folder.",
            )
        text = label_text(result, shape[1] if len(shape) == 2 else None)
        write_whole(path, encoded(text), overwrite=self.overwrite)
