"""The readers, and what follows from them about file names."""

from collections.abc import Collection
from pathlib import PurePath

from yoloscope.model.formats.darknet.reader import DarknetReader
from yoloscope.model.formats.detr.reader import DetrReader
from yoloscope.model.formats.openvino.reader import (
    IrReader,
    OnnxReader,
    SavedModelReader,
    TensorFlowReader,
    TfliteReader,
)
from yoloscope.model.formats.pytorch.reader import PyTorchReader
from yoloscope.model.formats.reader import AnyPath, Reader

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
        if choice := reader.usual_choice([file for file in models if models[file] is reader]):
            return choice
    if len({file.stem.lower() for file in models}) != 1:
        return None
    first = min(models, key=lambda file: (READERS.index(models[file]), len(file.parts)))
    rivals = [file for file in models if file.name == first.name and len(file.parts) == len(first.parts)]
    return first if len(rivals) == 1 else None
