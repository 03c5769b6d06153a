"""The INT8 models that the window has made. Listing them imports nothing heavy."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from yoloscope.catalog.titles import model_title
from yoloscope.system.folders import settings_folder

RECEIPT = ".optimized.json"


class Optimized(msgspec.Struct, frozen=True):
    version: Literal[1]
    original: str
    """The float model, as a catalog id, an hf:// address or a whole path."""
    speed_up: float
    agreement: float
    source: str = ""
    """The name of the source that it was calibrated and measured on, if that is known."""
    input_size: str = ""
    name: str = ""
    """What to open it by. It is not stored, so the settings' folder may move."""


def root() -> Path:
    """Not in the cache: the settings may name one, and it cannot be made again without its footage."""
    return settings_folder() / "optimized"


def folder_for(original: str, content: str) -> Path:
    """`content` tells apart the files that have had this name, the ways of reading them, and the calibrations."""
    title = re.sub(r"\.(pt|onnx|xml|tflite|pb|cfg|weights)$", "", model_title(original), flags=re.IGNORECASE)
    slug = re.sub(r"[^\w.]+", "-", title).strip("-.")[-60:]
    return root() / hashlib.sha256(os.fsencode(f"{original}\n{content}")).hexdigest()[:12] / f"{slug}-int8"


def read(folder: Path) -> Optimized | None:
    with suppress(OSError, ValueError, RecursionError):
        stored = msgspec.json.decode((folder / RECEIPT).read_bytes(), type=Optimized)
        return msgspec.structs.replace(stored, name=str(folder))
    return None


def optimized_models() -> list[Optimized]:
    with suppress(OSError):
        receipts = map(read, sorted(root().glob("[!.]*/*-int8")))
        return [model for model in receipts if model]
    return []
