"""Which files are PyTorch checkpoints, and which of a training run's is meant."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from yoloscope.model.formats.location import Location
from yoloscope.model.formats.reader import AnyPath, Reader

if TYPE_CHECKING:
    from yoloscope.model.export import Export

_SAVED_BY_TRAINING = ("best", "last", "epoch")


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
        from yoloscope.model.formats.pytorch.reading import read_checkpoint

        return read_checkpoint(self.format, location.path)
