"""The files in which an ONNX keeps its weights. It names them itself, and they may have any name."""

import re
from pathlib import Path, PurePosixPath

# A tensor's external_data entry: the key "location", then a value of up to 16,383 bytes.
_LOCATION = re.compile(rb"\n\x08location\x12(?:([\x01-\x7f])|([\x80-\xff])([\x01-\x7f]))")


def external_data(path: Path) -> list[Path]:
    """Those that exist in its folder or below, which is where OpenVINO reads them from."""
    content, names = path.read_bytes(), set()
    for entry in _LOCATION.finditer(content):
        length = entry[1][0] if entry[1] else (entry[2][0] & 0x7F) | entry[3][0] << 7
        names.add(PurePosixPath(content[entry.end() : entry.end() + length].decode(errors="replace")))
    files = (path.parent / name for name in sorted(names) if not name.is_absolute() and ".." not in name.parts)
    return [file for file in files if file.is_file()]
