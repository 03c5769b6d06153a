"""Tells a cut-off model file from one that is whole but unreadable, and finds the files that hold its weights.

Given a damaged file, OpenVINO tries every front end, and some write to stderr. So files are checked first.
"""

import re
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from yoloscope.errors import InputError
from yoloscope.model.formats.files import cut_off
from yoloscope.system.documents import read_bytes

_MAX_FIELDS = 1_000_000
_MAX_XML_BYTES = 256 * 1024 * 1024

# A tensor's external_data entry: the key "location", then a value of up to 16,383 bytes.
_LOCATION = re.compile(rb"\n\x08location\x12(?:([\x01-\x7f])|([\x80-\xff])([\x01-\x7f]))")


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


def external_data(path: Path) -> list[Path]:
    """The files that an ONNX names for its weights, and that exist in its folder or below, where OpenVINO looks."""
    content, names = path.read_bytes(), set()
    for entry in _LOCATION.finditer(content):
        length = entry[1][0] if entry[1] else (entry[2][0] & 0x7F) | entry[3][0] << 7
        names.add(PurePosixPath(content[entry.end() : entry.end() + length].decode(errors="replace")))
    files = (path.parent / name for name in sorted(names) if not name.is_absolute() and ".." not in name.parts)
    return [file for file in files if file.is_file()]
