"""Finds the JPEGs in an MJPEG stream by their own markers.

Cameras put the multipart boundary before a picture or after it, misspell it, leave it out, and state wrong lengths.
Going by the markers also delivers a picture at its last byte, not at the start of the next.
"""

import re
from collections.abc import Iterable, Iterator

START = b"\xff\xd8\xff"
_START_OR_END = re.compile(rb"\xff\xd8\xff|\xff\xd9")
_PART = re.compile(rb"\s*(?:--|content-type:\s*image/jpe?g|[ -~\r\n\t]+\xff\xd8\xff)", re.IGNORECASE)
_SEGMENTS = {*range(0xC0, 0xD0), 0xDB, 0xDD, *range(0xE0, 0xFF)}
_MAX_BYTES = 64 * 1024 * 1024


def is_multipart(head: bytes) -> bool:
    return _PART.match(head) is not None


def split_jpegs(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each picture from its start to its end. One that is cut short runs up to the next start."""
    data, place, is_in_header = bytearray(), 0, True
    for chunk in chunks:
        data += chunk
        while True:
            if place == 0:
                start = data.find(START)
                del data[: start if start >= 0 else -2]
                if start < 0:
                    break
                place, is_in_header = 2, True
            # Header segments are stepped over: a thumbnail has markers of its own, and a table may look like one.
            while is_in_header and place + 4 <= len(data):
                is_in_header = data[place] == 0xFF and data[place + 1] in _SEGMENTS
                place += 2 + int.from_bytes(data[place + 2 : place + 4]) if is_in_header else 0
            if is_in_header:
                break
            marker = _START_OR_END.search(data, place)
            if marker is None and len(data) < _MAX_BYTES:
                place = max(place, len(data) - 2)
                break
            end = len(data) if marker is None else marker.start() if marker[0] == START else marker.end()
            yield bytes(data[:end])
            del data[:end]
            place = 0
