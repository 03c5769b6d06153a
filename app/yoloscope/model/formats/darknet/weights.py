"""A .weights file: a short header, then every layer's floats with nothing to mark where one ends."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from yoloscope.errors import InputError
from yoloscope.model.formats.damage import cut_off
from yoloscope.results import Floats
from yoloscope.system.documents import read_bytes

_LONG_HEADER_BYTES, _SHORT_HEADER_BYTES = 20, 16


@dataclass
class Weights:
    values: Floats
    wanted: int = 0
    """How many the layers have asked for so far."""
    sound: bool = True
    """False once a layer has met a value that is not finite."""

    def take(self, count: int) -> Floats | None:
        """The next floats, or None if the file has run out. They are counted either way, for the error message."""
        self.wanted += count
        return self.values[self.wanted - count : self.wanted] if self.wanted <= len(self.values) else None


def read_weights(path: Path) -> Weights:
    start = read_bytes(path, _LONG_HEADER_BYTES)
    if len(start) < _LONG_HEADER_BYTES:
        raise cut_off(path)
    major, minor = struct.unpack("<II", start[:8])
    if major >= 1000 or minor >= 1000:
        raise InputError(f"{path.name} does not begin as darknet weights do.", "Download or save it again.")
    # From version 0.2 the count of pictures seen has 64 bits.
    header_bytes = _LONG_HEADER_BYTES if major * 10 + minor >= 2 else _SHORT_HEADER_BYTES
    if path.stat().st_size % 4:
        raise cut_off(path)
    with path.open("rb") as file:
        return Weights(np.fromfile(file, "<f4", offset=header_bytes))
