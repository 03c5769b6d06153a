"""Has OpenVINO read IR, ONNX, TFLite and TensorFlow files, and says why where it cannot."""

import re
import shutil
import sys
import tempfile
from pathlib import Path

import openvino as ov

from yoloscope.errors import InputError
from yoloscope.model.formats.damage import refuse_damage
from yoloscope.model.formats.locating import Location
from yoloscope.model.runtime.core import core, reason

_SUFFIXES = {"IR": ".xml", "ONNX": ".onnx", "TFLite": ".tflite", "TensorFlow": ".pb", "SavedModel": ".pb"}
_UNKNOWN_OPERATIONS = re.compile(
    r"No (?:conversion rule|translator) found for (?:operations?: )?([\w.\-]+(?:, [\w.\-]+)*)"
)


def read_graph(location: Location) -> ov.Model:
    if location.format != "IR":
        refuse_damage(location)  # Given a damaged file, OpenVINO tries every reader, and some write to stderr.
    try:
        return _read(location) if _has_plain_name(location) else _read_renamed(location)
    except OSError:
        raise
    except Exception as error:  # Each of OpenVINO's front ends raises types of its own, with no common base.
        refuse_damage(location)
        raise _unreadable(location, error) from None


def _read(location: Location) -> ov.Model:
    if location.weights:
        return core().read_model(location.path, location.weights)
    return core().read_model(location.path.parent.absolute() if location.format == "SavedModel" else location.path)


def _has_plain_name(location: Location) -> bool:
    """OpenVINO picks a reader by the lower-case extension, and has failed on non-ASCII paths on Windows."""
    text = str(location.path.absolute())
    spelt_plainly = text.isascii() or (sys.platform != "win32" and not re.search("[\ud800-\udfff]", text))
    return spelt_plainly and location.path.suffix == _SUFFIXES[location.format]


def _read_renamed(location: Location) -> ov.Model:
    if location.weights:
        return core().read_model(location.path.read_bytes(), location.weights.read_bytes())
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if location.format == "SavedModel":
            if (variables := location.path.with_name("variables")).is_dir():
                shutil.copytree(variables, Path(folder, "variables"))
            shutil.copyfile(location.path, Path(folder, "saved_model.pb"))
            return core().read_model(folder)
        for data in external_data(location):
            shutil.copyfile(data, Path(folder, data.name))
        return core().read_model(shutil.copyfile(location.path, Path(folder, "model" + _SUFFIXES[location.format])))


def external_data(location: Location) -> tuple[Path, ...]:
    """Files beside the model that hold its weights."""
    if location.format == "SavedModel":
        return tuple(sorted(location.path.parent.glob("variables/variables.*")))
    if location.format == "ONNX":
        names = (location.path.name + ".data", location.path.name + "_data", location.path.stem + ".data")
        return tuple(path for name in names if (path := location.beside(name)))
    return (location.weights,) if location.weights else ()


def _unreadable(location: Location, error: Exception) -> InputError:
    name, version = location.path.name, ov.__version__.partition("-")[0]
    again = "Export the trained model again as OpenVINO IR or ONNX"
    if re.search("external(ly stored)? data", str(error), re.IGNORECASE):
        return InputError(
            f"{name} keeps its weights in a separate file, which is missing or cut off.",
            f"Put the whole data file that was exported with it (often {name}.data) in the same folder.",
        )
    if unknown := _UNKNOWN_OPERATIONS.search(str(error)):
        return InputError(
            f"{name} uses operations that OpenVINO {version} does not have: {unknown[1].rstrip('.')}.",
            f"{again}, without plug-ins for TensorRT or an Edge TPU.",
        )
    if re.search("FlatBuffer verification failed|has no subgraphs", str(error)):
        return InputError(f"{name} is cut off or damaged: its tables point outside it.", "Download or copy it again.")
    if location.format == "TFLite" and "already produced by previous operators" in str(error):
        return InputError(
            f"{name} is a LiteRT file in a form that OpenVINO {version} cannot read, although it may run elsewhere.",
            f"{again}: `yolo export model=YOUR.pt format=openvino`.",
        )
    return InputError(
        f"OpenVINO {version} cannot read {name} as {location.format}: {reason(error)}",
        f"If the file is damaged, download it again. Otherwise: {again[0].lower()}{again[1:]}.",
    )
