"""Tells a cut-off model file from one that is whole but unreadable.

Given a damaged file, OpenVINO tries every front end, and some write to stderr. So files are checked first.
"""

import re
from pathlib import Path
from typing import BinaryIO

from yoloscope.errors import InputError
from yoloscope.model.formats.damage import cut_off
from yoloscope.system.documents import read_bytes

_MAX_FIELDS = 1_000_000
_MAX_XML_BYTES = 256 * 1024 * 1024


def check_flatbuffer(path: Path, format_name: str) -> None:
    if read_bytes(path, 8)[4:] != b"TFL3":
        raise _foreign(path, format_name)


def _foreign(path: Path, format_name: str) -> InputError:
    return InputError(f"{path.name} is damaged, or is no {format_name} file.", "Download or export it again.")


def check_ir(xml: Path, weights: Path) -> None:
    text = read_bytes(xml, min(xml.stat().st_size, _MAX_XML_BYTES))
    if b"<net" not in text[:4096]:
        raise InputError(
            f"{xml.name} is not an OpenVINO network.", "Name the .xml file that was exported with the .bin."
        )
    if b"</net>" not in text[-4096:]:
        raise cut_off(xml)
    spans = re.findall(rb'offset="(\d{1,18})" size="(\d{1,18})"', text)
    needed = max((int(offset) + int(size) for offset, size in spans), default=0)
    if needed > weights.stat().st_size:
        error = cut_off(weights, needed)
        raise InputError(error.cause, f"Get the file again, and check that it was exported together with {xml.name}.")


def check_protobuf(path: Path, format_name: str) -> None:
    """Step over the top-level fields. Each states its length, so a cut shows as one that overruns the file."""
    size = path.stat().st_size
    with path.open("rb") as file:
        for _ in range(_MAX_FIELDS):
            if file.tell() == size:
                return
            field, wire_type = divmod(_varint(file), 8)
            if not 0 < field < 256 or wire_type not in (0, 2):
                raise _foreign(path, format_name)
            value = _varint(file)
            if wire_type == 2 and file.tell() + value > size:
                raise cut_off(path, file.tell() + value)
            file.seek(value if wire_type == 2 else 0, 1)


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1) or b"\x00"
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            break
    return value
