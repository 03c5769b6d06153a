"""Each format's reader: which files are its models, and what reads them.

OpenVINO is imported only to read a model, so that asking about file names is quick.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, ClassVar, TypeVar

from yoloscope.model.formats.files import Location, partner, refuse_other_kind, refuse_placeholder

if TYPE_CHECKING:
    from yoloscope.model.export import Export

AnyPath = TypeVar("AnyPath", bound=PurePath)
"""A path on this machine, or one in a repository's list of files."""

_SAVED_MODEL = "saved_model.pb"

_SAVED_BY_TRAINING = ("best", "last", "epoch")


class Reader(ABC):
    """One format. Adding another means one of these and a line in `READERS`."""

    format: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]
    """Of the file that stands for a model, the usual one first."""
    partner_suffixes: ClassVar[tuple[str, ...]] = ()
    """Of a file with the same stem that is its other half. Naming that opens the model too."""
    is_checkpoint: ClassVar[bool] = False
    """Exports are made from it, so a folder that holds both opens as the export."""
    inner_folder: ClassVar[str | None] = None
    """Where a folder that its framework wrote keeps the model."""

    def claims(self, path: Path, start: bytes) -> bool:
        """Whether a file is of this format whatever its suffix says. `start` is its first bytes."""
        return False

    def models_among(self, files: Collection[AnyPath]) -> list[AnyPath]:
        """The files that each stand for a model, judged by names alone."""
        return [file for file in files if file.suffix.lower() in self.suffixes]

    def usual_choice(self, models: Collection[AnyPath]) -> AnyPath | None:
        """The one of a folder's models that it stands for, where the format has such a custom."""
        return None

    def companions(self, model: AnyPath, files: Collection[AnyPath]) -> list[AnyPath]:
        """The files that hold the rest of a model."""
        names = [model.stem + suffix for suffix in self.partner_suffixes]
        return [file for file in files if file.parent == model.parent and file.name in names]

    def locate(self, path: Path, neighbours: tuple[Path, ...]) -> Location:
        """The model's files, from either half."""
        return Location(path, None, neighbours)

    @abstractmethod
    def read(self, location: Location) -> Export: ...


class IrReader(Reader):
    format = "IR"
    suffixes = (".xml",)
    partner_suffixes = (".bin",)

    def claims(self, path: Path, start: bytes) -> bool:
        return re.match(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<net\b", start) is not None

    def models_among(self, files: Collection[AnyPath]) -> list[AnyPath]:
        """An .xml counts only with its .bin, or the annotations in a folder of pictures would."""
        weights = {(file.parent, file.stem.lower()) for file in files if file.suffix.lower() == ".bin"}
        return [file for file in super().models_among(files) if (file.parent, file.stem.lower()) in weights]

    def locate(self, path: Path, neighbours: tuple[Path, ...]) -> Location:
        if path.suffix.lower() == ".bin":
            path = partner(path, ".xml", "network", neighbours)
        return Location(path, partner(path, ".bin", "weights", neighbours), neighbours)

    def read(self, location: Location) -> Export:
        from yoloscope.model.formats.openvino.front_ends import read_ir

        return read_ir(self.format, location)


class OnnxReader(Reader):
    format = "ONNX"
    suffixes = (".onnx",)

    def claims(self, path: Path, start: bytes) -> bool:
        """The start of a protobuf is too weak a sign to overrule the suffix of another protobuf, or of raw weights."""
        is_weak = path.suffix.lower() in (".pb", ".bin", ".weights")
        return not is_weak and re.match(rb"\x08[\x03-\x1f]\x12[\x01-\x40][A-Za-z]", start) is not None

    def companions(self, model: AnyPath, files: Collection[AnyPath]) -> list[AnyPath]:
        names = [name.lower() for name in (f"{model.name}.data", f"{model.name}_data", f"{model.stem}.data")]
        return [file for file in files if file.parent == model.parent and file.name.lower() in names]

    def read(self, location: Location) -> Export:
        from yoloscope.model.formats.openvino.front_ends import read_onnx

        return read_onnx(self.format, location)


class TfliteReader(Reader):
    format = "TFLite"
    suffixes = (".tflite", ".lite")

    def claims(self, path: Path, start: bytes) -> bool:
        return start[4:8] == b"TFL3"

    def read(self, location: Location) -> Export:
        from yoloscope.model.formats.openvino.front_ends import read_tflite

        return read_tflite(self.format, location)


class TensorFlowReader(Reader):
    """A frozen graph. Darkflow saves a .meta beside it."""

    format = "TensorFlow"
    suffixes = (".pb",)
    partner_suffixes = (".meta",)

    def models_among(self, files: Collection[AnyPath]) -> list[AnyPath]:
        others = (_SAVED_MODEL, "fingerprint.pb", "keras_metadata.pb")
        return [file for file in super().models_among(files) if file.name.lower() not in others]

    def locate(self, path: Path, neighbours: tuple[Path, ...]) -> Location:
        is_partner = path.suffix.lower() == ".meta"
        return Location(partner(path, ".pb", "network", neighbours) if is_partner else path, None, neighbours)

    def read(self, location: Location) -> Export:
        from yoloscope.model.formats.openvino.front_ends import read_frozen_graph

        return read_frozen_graph(self.format, location)


class SavedModelReader(Reader):
    format = "SavedModel"
    suffixes = ()

    def claims(self, path: Path, start: bytes) -> bool:
        return path.name.lower() == _SAVED_MODEL

    def models_among(self, files: Collection[AnyPath]) -> list[AnyPath]:
        return [file for file in files if file.name.lower() == _SAVED_MODEL]

    def usual_choice(self, models: Collection[AnyPath]) -> AnyPath | None:
        """Ultralytics leaves its TFLite conversions in the SavedModel's folder."""
        return next(iter(models))

    def companions(self, model: AnyPath, files: Collection[AnyPath]) -> list[AnyPath]:
        return [file for file in files if file.parent == model.parent / "variables"]

    def read(self, location: Location) -> Export:
        from yoloscope.model.formats.openvino.front_ends import read_saved_model

        return read_saved_model(self.format, location)


class DarknetReader(Reader):
    format = "darknet"
    suffixes = (".weights",)
    partner_suffixes = (".cfg",)

    def locate(self, path: Path, neighbours: tuple[Path, ...]) -> Location:
        is_cfg = path.suffix.lower() == ".cfg"
        other = _other_half(path, ".weights" if is_cfg else ".cfg", neighbours)
        refuse_placeholder(other)
        refuse_other_kind(other)
        return Location(path, other, neighbours) if is_cfg else Location(other, path, neighbours)

    def read(self, location: Location) -> Export:
        from yoloscope.model.formats.darknet.network import read_darknet

        assert location.weights
        return read_darknet(self.format, location.path, location.weights)


def _other_half(path: Path, suffix: str, neighbours: Sequence[Path]) -> Path:
    """Training saves `name_best.weights` or `name_9000.weights` for `name.cfg`, so the names may differ."""
    stem = path.stem.lower()
    others = [other for other in neighbours if other.suffix.lower() == suffix and other.is_file()]
    if suffix == ".cfg":
        related = sorted((cfg for cfg in others if stem.startswith(cfg.stem.lower())), key=lambda cfg: -len(cfg.stem))
    else:
        endings = ("", "_best", "_final", "_last")
        related = [other for ending in endings for other in others if other.stem.lower() == stem + ending]
    if not related and len(others) != 1:
        return partner(path, suffix, "network" if suffix == ".cfg" else "weights", neighbours)
    return (related or others)[0]


class DetrReader(Reader):
    format = "safetensors"
    suffixes = (".safetensors",)

    def read(self, location: Location) -> Export:
        from yoloscope.model.formats.detr import read_detr

        return read_detr(self.format, location)


class PyTorchReader(Reader):
    format = "PyTorch"
    suffixes = (".pt", ".pth", ".ckpt", ".torchscript")
    is_checkpoint = True
    inner_folder = "weights"

    def claims(self, path: Path, start: bytes) -> bool:
        """It is a zip, so browsers sometimes save it as one. Before PyTorch 1.6 it began with a pickled number."""
        is_zip = start.startswith(b"PK\x03\x04") and (b"data.pkl" in start or path.suffix.lower() in self.suffixes)
        return is_zip or b"\x8a\nl\xfc\x9cF" in start[:18]

    def usual_choice(self, models: Collection[AnyPath]) -> AnyPath | None:
        """A run's best weights, or its last where it has none yet."""
        if not all(model.stem.lower().startswith(_SAVED_BY_TRAINING) for model in models):
            return None
        return next((model for name in ("best.pt", "last.pt") for model in models if model.name.lower() == name), None)

    def read(self, location: Location) -> Export:
        from yoloscope.model.formats.pytorch.checkpoint import read_checkpoint

        return read_checkpoint(self.format, location.path)


READERS: tuple[Reader, ...] = (
    IrReader(),
    OnnxReader(),
    TfliteReader(),
    TensorFlowReader(),
    SavedModelReader(),
    DarknetReader(),
    DetrReader(),
    PyTorchReader(),
)
"""A folder that holds one model in several formats opens as the first of these."""

MODEL_SUFFIXES = tuple(suffix for reader in READERS for suffix in reader.suffixes)
PARTNER_SUFFIXES = tuple(suffix for reader in READERS for suffix in reader.partner_suffixes)


def reader_by_suffix(path: PurePath) -> Reader | None:
    """The reader of a model's file or of its other half."""
    return next((r for r in READERS if path.suffix.lower() in (*r.suffixes, *r.partner_suffixes)), None)


def models_among(files: Collection[AnyPath]) -> dict[AnyPath, Reader]:
    """The files that each stand for a model, in the readers' order. Checkpoints count only without an export."""
    models = {file: reader for reader in READERS for file in reader.models_among(files)}
    return {file: reader for file, reader in models.items() if not reader.is_checkpoint} or models


def only_model(models: dict[AnyPath, Reader]) -> AnyPath | None:
    """The model that a folder with these stands for. None where the user must choose."""
    is_one_folder = len({file.parent for file in models}) == 1
    for reader in dict.fromkeys(models.values()) if is_one_folder else ():
        choice = reader.usual_choice([file for file in models if models[file] is reader])
        if choice:
            return choice
    if len({file.stem.lower() for file in models}) != 1:
        return None
    first = min(models, key=lambda file: (READERS.index(models[file]), len(file.parts)))
    rivals = [file for file in models if file.name == first.name and len(file.parts) == len(first.parts)]
    return first if len(rivals) == 1 else None
