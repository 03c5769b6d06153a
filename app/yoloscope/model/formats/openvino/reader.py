"""Which files are IR, ONNX, TFLite and TensorFlow models, and what each format adds to its graph."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from yoloscope.model.formats.location import Location, partner
from yoloscope.model.formats.reader import AnyPath, Reader

if TYPE_CHECKING:
    from yoloscope.model.export import Export

_SAVED_MODEL = "saved_model.pb"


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
        from yoloscope.model.formats.openvino.reading import read_ir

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
        from yoloscope.model.formats.openvino.reading import read_onnx

        return read_onnx(self.format, location)


class TfliteReader(Reader):
    format = "TFLite"
    suffixes = (".tflite", ".lite")

    def claims(self, path: Path, start: bytes) -> bool:
        return start[4:8] == b"TFL3"

    def read(self, location: Location) -> Export:
        from yoloscope.model.formats.openvino.reading import read_tflite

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
        from yoloscope.model.formats.openvino.reading import read_frozen_graph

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
        from yoloscope.model.formats.openvino.reading import read_saved_model

        return read_saved_model(self.format, location)
