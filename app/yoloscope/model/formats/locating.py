"""From a path as the user gave it to one model's reader and files."""

import os
from pathlib import Path

from yoloscope.errors import InputError, first_few
from yoloscope.model.formats.files import (
    UNREADABLE_SUFFIXES,
    Location,
    first_bytes,
    listing,
    refuse_other_kind,
    refuse_placeholder,
)
from yoloscope.model.formats.readers import (
    MODEL_SUFFIXES,
    PARTNER_SUFFIXES,
    READERS,
    Reader,
    models_among,
    only_model,
    reader_by_suffix,
)

_MEANT_AS_MODELS = (*MODEL_SUFFIXES, *PARTNER_SUFFIXES, *UNREADABLE_SUFFIXES)


def locate(path: Path) -> tuple[Reader, Location]:
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long
        raise InputError(f"{path} does not exist.", "Check the path. `yoloscope models list` shows the named models.")
    if path.is_dir():
        path = _model_in(path)
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file.", "Save the model to a file, and name that.")
    refuse_placeholder(path)
    start = first_bytes(path)
    reader = next((reader for reader in READERS if reader.claims(path, start)), None)
    if reader is None and path.suffix.lower() not in PARTNER_SUFFIXES:  # Raw weights may begin with any bytes.
        refuse_other_kind(path)
    reader = reader or reader_by_suffix(path)
    if reader is None:
        usual = ", ".join(known.suffixes[0] for known in READERS if known.suffixes)
        raise InputError(
            f"{path.name} is not a model file that yoloscope knows.", f"Name an export folder, or a file: {usual}."
        )
    return reader, reader.locate(path, listing(path.parent))


def looks_like_model(path: Path) -> bool:
    """Whether a path is meant as a model, judged by names alone. Opening it may still fail, with a reason."""
    return holds_model(path) if os.path.isdir(path) else path.suffix.lower() in _MEANT_AS_MODELS  # noqa: PTH112


def holds_model(folder: Path) -> bool:
    return bool(_models_in(folder))


def _models_in(folder: Path) -> dict[Path, Reader]:
    models = models_among(listing(folder))
    if models:
        return models
    inner = ((reader, listing(folder / reader.inner_folder)) for reader in READERS if reader.inner_folder)
    return {file: reader for reader, files in inner for file in reader.models_among(files)}


def _model_in(folder: Path) -> Path:
    models = _models_in(folder)
    model = only_model(models)
    if model:
        return model
    entries, choices = listing(folder), sorted(models)
    if not models:
        # An unpacked archive or a Hugging Face repository keeps its model one level down.
        choices = [entry for entry in [entry for entry in entries if entry.is_dir()][:50] if holds_model(entry)]
        if len(choices) == 1:
            return _model_in(choices[0])
    if choices:
        names = first_few([choice.name for choice in choices], 8)
        raise InputError(f"The folder {folder} holds {len(choices)} models: {names}.", "Name the one that you want.")
    # Half a model, or one that cannot be read, gets its own message.
    halves = [entry for suffix in _MEANT_AS_MODELS for entry in entries if entry.suffix.lower() == suffix]
    if halves:
        return halves[0]
    raise InputError(f"The folder {folder} holds no model.", "Name an export folder, or the model file itself.")
