"""Reads when a video was recorded, and by which camera, from the names and tags that recorders give their files."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import NamedTuple

_YEAR = r"(?<!\d)(?P<year>20\d\d)"
_DATE = rf"{_YEAR}[-_./]?(?P<month>\d\d)[-_./]?(?P<day>\d\d)"
_ZONE = r"(?P<zone>Z(?![a-z])|[ _]?(?:UTC|GMT)(?:[+-]\d\d?(?:[:.]?\d\d)?)?|\+\d\d:?\d\d(?!\d)|-\d\d:\d\d)?"
_AFTER_SECONDS = rf"(?:\.?\d{{3}}|-\d{{6}}(?=\.\w+$))?(?!\d)(?:\s?(?P<half>[AP]M)(?![a-z]))?{_ZONE}"
_TIME = rf"(?P<hour>\d\d|\d(?=[-_.:h]))[-_.:h]?(?P<minute>\d\d)[-_.:m]?(?P<second>\d\d)s?{_AFTER_SECONDS}"
_IN_NAME = r"(?=[^/]*$)"
_PATTERNS = (
    # Most recorders, dashcams and phones: ch01_20270102080000, 2027_0102_080000_001F, 2027-01-02 at 8.00.00 AM
    rf"{_IN_NAME}{_DATE}(?:\sat\s|[-_.,T\s]{{0,3}}){_TIME}",
    # UniFi Protect: 1-2-2027, 8.00.00am
    rf"{_IN_NAME}(?<!\d)(?P<month>\d\d?)-(?P<day>\d\d?)-{_YEAR},\s{_TIME}",
    # Xiaomi and others count seconds or milliseconds since 1970.
    rf"{_IN_NAME}(?<![\dA-F])(?P<epoch>1[4-9]\d{{8}})(?:\d{{3}})?(?![\dA-F])",
    # Nextbase and other dashcams: 270102_080000
    rf"{_IN_NAME}(?<!\d)(?P<year>[1-3]\d)(?P<month>\d\d)(?P<day>\d\d)[-_](?=\d{{6}}){_TIME}",
    # Frigate, in UTC: 2027-01-02/08/yard/00.00.mp4
    rf"{_DATE}/(?P<hour>\d\d)/(?P<camera>[^/]+)/(?P<minute>\d\d)\.(?P<second>\d\d)(?P<utc>)(?=\.mp4$)",
    # Dahua's cards and motionEye: 2027-01-02/001/dav/08/08.00.00-08.10.00[R].dav, 2027-01-02/08-00-00.mp4
    rf"{_DATE}/(?:(?P<camera>[^/]+)/dav/(?:\d\d/)?)?{_IN_NAME}(?=\d\d[-_.]\d\d[-_.]\d\d){_TIME}",
    # Wyze: 20270102/08/05.mp4
    rf"{_DATE}/(?P<hour>\d\d)/(?P<minute>\d\d)(?=\.mp4$)",
    # Without seconds: 2027-01-02_08-00
    rf"{_IN_NAME}{_DATE}[-_T\s](?P<hour>\d\d)[-_.:h](?P<minute>\d\d)(?![-_.:]?\d)",
)
_DATED_FOLDER = re.compile(r"(?<![^/])(?:20\d\d(?:[-_./]?\d\d){1,3}|20\d\d)/(?:\d\d/)?")
_RECORDING_MODE = re.compile(r"^(?:NO|EV|PA|LA|REC|EVT|MOT|PAK|MAN)[-_]?$|(?<=^Rec[MS])\w\w_(?:DST)?$")
"""What a dashcam or a Reolink puts before the time, and changes from file to file."""
_NOT_THE_CAMERA = re.compile(
    r"\[[^\]]*\]"  # Dahua's flags
    r"|(?<![a-z\d])(?!\d+[FB]$)(?=[a-f]*\d)[\da-f]{6,}(?![a-z\d])"  # hashes, but no counter with a camera's letter
    r"|^_\d{6}(?:_[\da-f]+){2,}$"  # Reolink's end, flags and size
    r"|(?<![a-z])(?:part|seg|segment|clip|chunk)[-_ ]?\d+"
    r"|\d{3,}|\d\d[-.:]\d\d[-.:]\d\d"  # counters, and the time of the end
    r"|(?<![a-z])[NEPM](?=_?[FRIAB]$)",  # a dashcam's mode, before its camera's letter
    re.IGNORECASE,
)
_BARE_NUMBER = re.compile(r"((?:cam|camera|ch|channel)[-_ ]\d+|[^\W\d_]\d+)|\d+", re.IGNORECASE)
_EARLIEST_TAG = datetime(2001, 1, 1, tzinfo=UTC)
"""A device whose clock was never set writes 1904, 1970 or 2000."""


class NamedTime(NamedTuple):
    """A time in a path, and the rest of that path."""

    time: float
    """Seconds since the epoch."""
    before: str
    after: str


def time_in_name(path: Path) -> NamedTime | None:
    """Find the first time in a file's name or folders. It is local unless the name, or its recorder, says otherwise."""
    text = path.absolute().as_posix()
    for pattern in _PATTERNS:
        for match in re.finditer(pattern, text, re.IGNORECASE):
            try:
                time = _time_of(match.groupdict(), is_utc=path.name.startswith("PXL_"))
            except ValueError:  # Other digits can look like a date.
                continue
            before = text[: match.start()] + (match.groupdict().get("camera") or "")
            return NamedTime(time, before, text[match.end() :].removesuffix(path.suffix))
    return None


def _time_of(parts: Mapping[str, str | None], *, is_utc: bool) -> float:
    if "epoch" in parts:
        return float(parts["epoch"] or 0)
    year, month, day, hour, minute, second = (
        int(parts.get(key) or 0) for key in ("year", "month", "day", "hour", "minute", "second")
    )
    half = parts.get("half")
    if half:
        hour = hour % 12 + (12 if half.upper() == "PM" else 0)
    zone = UTC if is_utc or "utc" in parts else _zone(parts.get("zone"))
    return datetime(2000 + year % 100, month, day, hour, minute, second, tzinfo=zone).timestamp()


def _zone(text: str | None) -> tzinfo | None:
    if text is None:
        return None
    offset = re.search(r"([+-])(\d\d?)[:.]?(\d\d)?$", text)
    if offset is None:
        return UTC
    amount = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
    return timezone(-amount if offset[1] == "-" else amount)


def time_in_tags(tags: Mapping[str, str], seconds: float) -> float | None:
    """Find when a video of this length began, from its container's metadata."""
    by_key = {key.lower(): value for key, value in tags.items()}
    for key in ("com.apple.quicktime.creationdate", "creation_time"):
        try:
            tagged = datetime.fromisoformat(by_key.get(key, "")).astimezone()
        except (ValueError, OverflowError, OSError):
            continue
        if tagged >= _EARLIEST_TAG:
            # Android writes the time at which it finished the file.
            return tagged.timestamp() - (seconds if "com.android.version" in by_key else 0)
    return None


def camera_of(path: Path, *, keep_numbers: bool = False) -> tuple[str, str]:
    """Give the folder and the words that the files of one camera share: a path without its time and its counters.

    A short number that stands alone after the time may be either a counter or a channel, and is left out by default.
    """
    named = time_in_name(path)
    before, after = (named.before, named.after) if named else (f"{path.absolute().parent.as_posix()}/", path.stem)
    folder, _, prefix = _DATED_FOLDER.sub("", before).rpartition("/")
    prefix = re.sub(r"^\d\dM\d\dS", "", _RECORDING_MODE.sub("", prefix))
    suffix = _NOT_THE_CAMERA.sub("", re.sub(_PATTERNS[0], "", after))
    if not keep_numbers:
        suffix = _BARE_NUMBER.sub(lambda match: match[1] or "", suffix)
    words = (part.strip("-_., ") for part in (prefix, suffix))
    return folder, " ".join(filter(None, words))
