"""Has OpenVINO read IR, ONNX, TFLite and TensorFlow files, and says why where it cannot."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import openvino as ov

from yoloscope.errors import InputError
from yoloscope.model.runtime.core import core, reason

_UNKNOWN_OPERATIONS = re.compile(
    r"No (?:conversion rule|translator) found for (?:operations?: )?([\w.\-]+(?:, [\w.\-]+)*)"
)


def read_file(path: Path, suffix: str, format_name: str, data: Sequence[Path] = ()) -> ov.Model:
    """`suffix` is the one that OpenVINO knows the format by, and `data` the files that hold the weights."""
    with explained(path, format_name):
        if is_plain(path, suffix):
            return core().read_model(path)
        with scratch_folder() as folder:
            for file in data:
                copy = Path(folder, file.relative_to(path.parent))
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
            return core().read_model(shutil.copyfile(path, Path(folder, "model" + suffix)))


def is_plain(path: Path, suffix: str) -> bool:
    """OpenVINO picks a front end by the lower-case extension, and has failed on non-ASCII paths on Windows."""
    text = str(path.absolute())
    spelt_plainly = text.isascii() or (sys.platform != "win32" and not re.search("[\ud800-\udfff]", text))
    return spelt_plainly and path.suffix == suffix


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)


@contextmanager
def explained(path: Path, format_name: str) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception as error:  # Each of OpenVINO's front ends raises types of its own, with no common base.
        raise _unreadable(path.name, format_name, error) from None


def _unreadable(name: str, format_name: str, error: Exception) -> InputError:
    version = ov.__version__.partition("-")[0]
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
    if "already produced by previous operators" in str(error):
        return InputError(
            f"{name} is a LiteRT file in a form that OpenVINO {version} cannot read, although it may run elsewhere.",
            "Open the trained .pt itself, or export it again: `yolo export model=YOUR.pt format=openvino`.",
        )
    return InputError(
        f"OpenVINO {version} cannot read {name} as {format_name}: {reason(error)}",
        f"If the file is damaged, download it again. Otherwise: {again[0].lower()}{again[1:]}.",
    )
