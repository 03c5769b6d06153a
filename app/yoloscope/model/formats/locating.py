"""From a path as the user gave it to the files of one model."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from yoloscope.errors import InputError
from yoloscope.model.formats.sniff import (
    CHECKPOINT_SUFFIXES,
    UNREADABLE_SUFFIXES,
    format_by_content,
    refuse_impostor,
)

MAX_NEIGHBOURS = 20_000

# A folder that holds one model in several formats opens as the first of these.
FORMATS = {
    ".xml": "IR",
    ".onnx": "ONNX",
    ".tflite": "TFLite",
    ".lite": "TFLite",
    ".pb": "TensorFlow",
    ".weights": "darknet",
    ".safetensors": "safetensors",
}
_MAIN_OF_PARTNER = {".bin": ".xml", ".meta": ".pb"}
_SAVED_MODEL = "saved_model.pb"


@dataclass(frozen=True)
class Location:
    format: str
    path: Path
    """The file that describes the graph."""
    weights: Path | None
    """For IR and darknet, which keep them apart."""
    neighbours: tuple[Path, ...]

    def beside(self, name: str) -> Path | None:
        """The neighbour of that name, in any letter case."""
        return _named(name, self.neighbours)


def locate(path: Path) -> Location:
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long
        raise InputError(f"{path} does not exist.", "Check the path, or run `yoloscope models list` for named models.")
    if path.is_dir():
        path = _model_in(path)
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file.", "Save the model to a file, and name that.")
    refuse_impostor(path)
    suffix, neighbours = path.suffix.lower(), _listing(path.parent)
    if suffix in _MAIN_OF_PARTNER and (main := _named(path.stem + _MAIN_OF_PARTNER[suffix], neighbours)):
        return locate(main)
    if suffix in (".cfg", ".weights"):
        cfg = path if suffix == ".cfg" else _darknet_partner(path, ".cfg", neighbours)
        weights = path if suffix == ".weights" else _darknet_partner(path, ".weights", neighbours)
        return Location("darknet", cfg, weights, neighbours)
    format_name = format_by_content(path) or FORMATS.get(suffix)
    if format_name == "IR":
        return Location("IR", path, _partner(path, ".bin", neighbours), neighbours)
    if format_name is None and suffix in _MAIN_OF_PARTNER:
        _partner(path, _MAIN_OF_PARTNER[suffix], neighbours)
    if format_name is None:
        raise InputError(
            f"{path.name} is not a model file that yoloscope knows.",
            "Name an .xml, .onnx, .tflite, .pb, .cfg or .safetensors file, or an export folder.",
        )
    return Location("SavedModel" if path.name.lower() == _SAVED_MODEL else format_name, path, None, neighbours)


def looks_like_model(path: Path) -> bool:
    """Whether a path is meant as a model, judged by names alone. Opening it may still fail, with a reason."""
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long
        return bool(_models_among(_listing(path)))
    return path.suffix.lower() in (*FORMATS, *_MAIN_OF_PARTNER, ".cfg", *CHECKPOINT_SUFFIXES, *UNREADABLE_SUFFIXES)


def _listing(folder: Path) -> tuple[Path, ...]:
    """A folder's entries, without hidden ones such as the `._name` twins that macOS leaves in archives."""
    try:
        with os.scandir(folder) as entries:
            names = (entry.name for entry in entries if not entry.name.lower().endswith((".jpg", ".jpeg", ".png")))
            return tuple(folder / name for name in sorted(itertools.islice(names, MAX_NEIGHBOURS)) if name[0] != ".")
    except OSError:
        return ()


def _named(name: str, neighbours: Sequence[Path]) -> Path | None:
    matches = [path for path in neighbours if path.name.lower() == name.lower() and path.is_file()]
    return min(matches, key=lambda path: path.name != name, default=None)


def _partner(path: Path, suffix: str, neighbours: Sequence[Path]) -> Path:
    expected = path.with_suffix(suffix)
    partner = expected if expected.is_file() else _named(expected.name, neighbours)
    if partner is None:
        holds = "weights" if suffix in (".bin", ".weights") else "network"
        raise InputError(
            f"{path.name} is only half of a model: {expected.name}, which holds the {holds}, is not beside it.",
            "Put both files in one folder, with the same name before the extension.",
        )
    refuse_impostor(partner)
    return partner


def _darknet_partner(path: Path, suffix: str, neighbours: Sequence[Path]) -> Path:
    """Training saves `name_best.weights` or `name_9000.weights` for `name.cfg`, so the names may differ."""
    stem = path.stem.lower()
    others = [other for other in neighbours if other.suffix.lower() == suffix and other.is_file()]
    if suffix == ".cfg":
        related = sorted((cfg for cfg in others if stem.startswith(cfg.stem.lower())), key=lambda cfg: -len(cfg.stem))
    else:
        endings = ("", "_best", "_final", "_last")
        related = [other for ending in endings for other in others if other.stem.lower() == stem + ending]
    if not related and len(others) != 1:
        return _partner(path, suffix, neighbours)
    partner = (related or others)[0]
    refuse_impostor(partner)
    return partner


def _models_among(paths: Sequence[Path]) -> list[Path]:
    """An .xml counts only with its .bin, or the annotations in a folder of pictures would."""
    weights = {path.stem.lower() for path in paths if path.suffix.lower() == ".bin"}
    return [
        path
        for path in paths
        if path.suffix.lower() in FORMATS
        and (path.suffix.lower() != ".xml" or path.stem.lower() in weights)
        and path.name.lower() not in ("fingerprint.pb", "keras_metadata.pb")
    ]


def _model_in(folder: Path) -> Path:
    entries = _listing(folder)
    models = _models_among(entries)
    if saved_model := _named(_SAVED_MODEL, models):
        return saved_model
    if not models:
        # An unpacked archive or a Hugging Face repository keeps its model one level down.
        inner = [entry for entry in entries if entry.is_dir()][:50]
        holding = [entry for entry in inner if _models_among(_listing(entry))]
        if len(holding) == 1:
            return _model_in(holding[0])
        halves = (".xml", ".cfg", *_MAIN_OF_PARTNER, *CHECKPOINT_SUFFIXES, *UNREADABLE_SUFFIXES)
        models = holding or [entry for suffix in halves for entry in entries if entry.suffix.lower() == suffix][:1]
    if not models:
        raise InputError(f"The folder {folder} holds no model.", "Name an export folder, or the model file itself.")
    if len(models) == 1:
        return models[0]
    if len({model.stem.lower() for model in models}) == 1 and all(model.is_file() for model in models):
        return min(models, key=lambda model: list(FORMATS).index(model.suffix.lower()))
    names = ", ".join(model.name for model in models[:8]) + (", …" if len(models) > 8 else "")
    raise InputError(f"The folder {folder} holds {len(models)} models: {names}.", "Name the one that you want.")
