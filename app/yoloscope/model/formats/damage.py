"""Tells a cut-off model file from one that is whole but unreadable."""

import re
from pathlib import Path
from typing import BinaryIO

from yoloscope.errors import InputError
from yoloscope.model.formats.locating import Location
from yoloscope.system.documents import read_bytes

_MAX_FIELDS = 1_000_000
_MAX_XML_BYTES = 256 * 1024 * 1024


def cut_off(path: Path, needed_bytes: int | None = None) -> InputError:
    needed = f", and needs at least {needed_bytes:,}" if needed_bytes else ""
    return InputError(
        f"{path.name} is cut off: it has {path.stat().st_size:,} bytes{needed}.",
        "A download or a copy probably stopped early. Get the file again.",
    )


def refuse_damage(location: Location) -> None:
    """Raise if the files end early or are not of their format at all."""
    if location.format == "IR" and location.weights:
        _check_ir(location.path, location.weights)
    elif location.format != "TFLite":
        _check_protobuf(location.path, location.format)
    elif read_bytes(location.path, 8)[4:] != b"TFL3":
        raise _foreign(location.path, location.format)


def _foreign(path: Path, format_name: str) -> InputError:
    return InputError(f"{path.name} is damaged, or is no {format_name} file.", "Download or export it again.")


def _check_ir(xml: Path, weights: Path) -> None:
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


def _check_protobuf(path: Path, format_name: str) -> None:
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
