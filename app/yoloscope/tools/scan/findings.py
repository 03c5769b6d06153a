"""What a scan found, and the file that it is stored in. Times are seconds from the start of the recording."""

import json
from collections import Counter
from pathlib import Path
from typing import Literal

import msgspec

from yoloscope.errors import InputError
from yoloscope.pictures import Size
from yoloscope.regions import Line, Region, Zone
from yoloscope.sinks.paths import write_whole
from yoloscope.sinks.records.counts import sides_of
from yoloscope.sources.recording import Part, part_at
from yoloscope.system import schema
from yoloscope.system.documents import read_whole

VERSION = 1
DEFAULT_MINUTES = 15.0
"""The length of a period of counts."""
_MOST_BYTES = 256 * 2**20
_SCAN_AGAIN = "Scan the video again."

Span = tuple[float, float]


class Appearance(msgspec.Struct, gc=False):
    """One track."""

    track_id: int
    label: str
    class_id: int
    score: float
    """Its best."""
    start: float
    end: float
    moved: bool
    best_at: float
    """The time of its picture."""
    active: list[Span]
    """The times worth watching: from its start to its end, without any long rest."""
    speed: float | None = None
    """In m/s: the median while it moved."""
    first_region: str | None = None
    last_region: str | None = None
    jpeg: bytes | None = None
    """Its best picture, blurred as the scan was. In a long scan only some keep one, and only those keep a path."""
    path: list[tuple[int, int]] = []
    """The places of its anchor point, in pixels of the source."""

    @property
    def route(self) -> str:
        """Word its first and last line or zone."""
        return " → ".join(filter(None, dict.fromkeys((self.first_region, self.last_region))))


class Passage(msgspec.Struct, gc=False, array_like=True):
    """A crossing of a line, or an entry into a zone or an exit from it."""

    time: float
    event: Literal["cross", "enter", "leave"]
    region: str
    side: str | None
    """What it is counted under. None for an exit."""
    track_id: int
    label: str
    seconds: float | None = None
    """The length of the visit that an exit ends."""
    speed: float | None = None


class Scan(msgspec.Struct, kw_only=True):
    """All that was found in one recording."""

    version: int = VERSION
    camera: str
    model: str
    size: Size
    aspect: float
    """The picture's true width over its height."""
    fps: float
    """The rate at which frames were looked at."""
    parts: list[Part]
    watched: list[Span]
    """The times that were scanned. What lies between them is unknown."""
    is_finished: bool
    appearances: list[Appearance]
    """In the order of their starts."""
    lines: list[Line]
    zones: list[Zone]
    passages: list[Passage]
    scene: bytes
    """A JPEG of the picture without what moves in it."""
    heat: list[list[float]]
    """For a grid over the picture, the seconds that moving objects spent in each cell."""
    is_blurred: bool
    speed_unit: str
    problems: list[str]
    """What was wrong with its files."""

    @property
    def regions(self) -> list[Region]:
        return [*self.lines, *self.zones]

    @property
    def watched_seconds(self) -> float:
        return sum(end - start for start, end in self.watched)

    def totals(self, region: Region) -> dict[str, int]:
        """Count a line's crossings to each side, or a zone's entries."""
        sides = Counter(each.side for each in self.passages if each.region == region.name)
        return {side: sides[side] for side in sides_of(region)}

    @property
    def has_clock(self) -> bool:
        return self.parts[0].wall_time is not None

    def clock(self, seconds: float) -> float:
        """Give a time as seconds since the epoch, or as it is where the recording has no clock."""
        return self.wall_time(seconds) or seconds

    def wall_time(self, seconds: float) -> float | None:
        """Give a time as seconds since the epoch, if the recording has a clock."""
        part = part_at(self.parts, seconds)
        return None if part.wall_time is None else part.wall_time + seconds - part.start


def save_scan(scan: Scan, path: Path) -> None:
    """Store a scan, replacing the file in one step."""
    # Unlike msgspec's encoder, this one takes file names that are not UTF-8.
    write_whole(path, json.dumps(msgspec.to_builtins(scan), separators=(",", ":")).encode())


def load_scan(path: Path) -> Scan:
    """Read a stored scan. Raises `InputError` for a file that is missing, damaged or from a later release."""
    try:
        document = json.loads(read_whole(path, _MOST_BYTES))
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not a stored scan.", _SCAN_AGAIN) from None
    schema.check_version(document, VERSION, str(path))
    return schema.convert(document, Scan, str(path), _SCAN_AGAIN)
