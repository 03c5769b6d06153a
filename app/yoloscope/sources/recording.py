"""A recording as a source: one video file or several in a row, on a clock, from a start to an end."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from yoloscope.errors import InputError, Notice, Notify
from yoloscope.imaging.geometry import fitted
from yoloscope.option_parsers import RecordedAt, clock_text
from yoloscope.pictures import Size
from yoloscope.results import Frame
from yoloscope.sources.file_times import time_in_name, time_in_tags
from yoloscope.sources.source import SeekableSource, Source

FOLLOW_ON_SECONDS = 3.0
"""A file follows on if it begins so near the end of the one before."""
_MOST_OVERLAP_SECONDS = 10.0
_NAME_ERROR_SECONDS = 1.5
"""Names are in whole seconds, so a smaller difference says nothing about the clock."""
_TIME_ORIGINS = {"name": "its file's name", "metadata": "its file's metadata", "option": "--recorded-at"}


@dataclass(frozen=True)
class VideoFile:
    """What a video says of itself before it is read."""

    name: str
    size: Size
    seconds: float
    frame_count: int
    began: float | None = None
    """Seconds since the epoch."""
    began_from: Literal["name", "metadata", "option"] | None = None
    follows_loss: bool = False
    """The file before it cannot be read."""

    @classmethod
    def of(cls, source: Source, *, measures: bool = False) -> Self:
        """Describe an open video. Its name is trusted before its metadata, which editors and recorders get wrong.

        With `measures`, a video that does not state its length has its packets counted.
        """
        if source.kind != "video" or source.size is None:
            raise InputError(
                f"{source.name} is not a video file, and so is no recording.",
                "Name a video. A camera or a picture takes no --start, --end, --join or --recorded-at.",
            )
        seconds, frame_count = source.duration or 0.0, source.frame_count or 0
        if measures and not seconds:
            frame_count = _count_packets(source.name)
            seconds = frame_count * source.frame_seconds
        file = cls(source.name, source.size, seconds, frame_count)
        named = time_in_name(Path(source.name))
        if named:
            return replace(file, began=named.time, began_from="name")
        tagged = time_in_tags(source.tags, seconds)
        return file if tagged is None else replace(file, began=tagged, began_from="metadata")


def _count_packets(name: str) -> int:
    import av

    from yoloscope.sources.containers import open_file, packets_of, video_of

    count = 0
    with suppress(av.FFmpegError), open_file(Path(name)) as container:  # Reading it reports the damage.
        for _ in packets_of(container, video_of(container, name)):
            count += 1
    return count


def most_overlap(file: VideoFile) -> float:
    """Give the seconds of a file's end that a recorder may repeat in its next one."""
    return min(_MOST_OVERLAP_SECONDS, file.seconds / 2)


@dataclass(frozen=True)
class Part:
    """A file's place in its recording."""

    file: VideoFile
    start: float = 0.0
    """Seconds from the start of the recording."""
    wall_time: float | None = None
    first_index: int = 0

    @property
    def end(self) -> float:
        return self.start + self.file.seconds

    def followed_by(self, file: VideoFile) -> "Part":
        """Place the next file: at this one's end, unless its name shows a gap or an overlap.

        Metadata shows neither, since it may have the time at which the file was exported.
        """
        ends_at = None if self.wall_time is None else self.wall_time + self.file.seconds
        following = Part(file, self.end, ends_at, self.first_index + self.file.frame_count)
        if ends_at is None or file.began is None or file.began_from == "metadata":
            return following
        gap = file.began - ends_at
        if abs(gap) <= _NAME_ERROR_SECONDS or gap < -most_overlap(self.file):
            return following
        return replace(following, start=self.end + (gap if abs(gap) > FOLLOW_ON_SECONDS else 0), wall_time=file.began)


def on_clock(files: Sequence[VideoFile], recorded_at: RecordedAt | None) -> list[VideoFile]:
    """Keep the files' times, drop them, or move them so that the first file begins at `recorded_at`."""
    if recorded_at == "auto":
        return list(files)
    if recorded_at is None:
        return [replace(file, began=None, began_from=None) for file in files]
    first, began = files[0], recorded_at.timestamp()
    moved = [replace(first, began=began, began_from="option")]
    for file in files[1:]:
        moved.append(replace(file, began=began + file.began - first.began if file.began and first.began else None))
    return moved


def placed(files: Sequence[VideoFile]) -> list[Part]:
    """Place files one after the other."""
    parts: list[Part] = []
    for file in files:
        parts.append(parts[-1].followed_by(file) if parts else Part(file, wall_time=file.began))
    return parts


def footage_seconds(parts: Sequence[Part], start: float | None, end: float | None) -> float:
    """Add up the seconds that the files hold between two times."""
    return sum(max(0.0, min(part.end, end or math.inf) - max(part.start, start or 0)) for part in parts)


def part_at(parts: Sequence[Part], seconds: float) -> Part:
    """Find the file that holds this time. In a gap it is the next, and past the end the last."""
    return parts[min(bisect_right(parts, seconds + 1e-3, key=lambda part: part.end), len(parts) - 1)]


def clock_origin(parts: Sequence[Part]) -> str:
    """Say when a recording began, and how that is known."""
    first = parts[0]
    if first.wall_time is None or first.file.began_from is None:
        return "No time was found in its name or metadata, so times count from its start. Give one with --recorded-at."
    began = datetime.fromtimestamp(first.wall_time).astimezone()
    return f"It began at {began:%Y-%m-%d %H:%M:%S %z}, going by {_TIME_ORIGINS[first.file.began_from]}."


class RecordingSource(Source):
    """Gives the frames of its files as those of one video. A gap, or a file that cannot be read, is a break.

    Frames keep their numbers and times from the start of the recording, also where reading begins later.
    """

    kind = "video"

    def __init__(
        self,
        first: Source,
        parts: Sequence[Part],
        open_file: Callable[[str], Source],
        notify: Notify,
        start: float | None = None,
        end: float | None = None,
    ) -> None:
        """`first` is the first part's file, open. It is closed with this source."""
        super().__init__()
        self.name, self.size, self.fps, self.description = first.name, first.size, first.fps, first.description
        self.aspect = first.aspect
        self.parts = list(parts)
        """A file's length is corrected once it has been read, and its place when its turn comes."""
        self.start, self.end = start or 0.0, math.inf if end is None else end
        self._open_file, self._notify = open_file, notify
        self._size = parts[0].file.size
        self._current = first
        self._is_closed = self.is_at_end = False
        self._sound_origins: dict[str, tuple[Path, float] | None] = {}
        length = self.parts[-1].end
        if length and self.start >= length:
            raise InputError(
                f"--start is {clock_text(self.start)}, but {self.name} ends at {clock_text(length)}.",
                "Give a time from the start of the recording, not the time of day.",
            )
        if all(part.file.seconds for part in parts) and not footage_seconds(parts, start, end):
            raise InputError(f"{self.name} has a gap from --start to --end.", "Choose a time that was recorded.")
        self.duration = footage_seconds(parts, start, end) or None
        self.frame_count = round(self.duration * self.fps) if self.duration and self.fps else None
        self._frames = self._read_parts()

    def sound_at(self, seconds: float) -> tuple[Path, float] | None:
        part = part_at(self.parts, seconds)
        origin = self._sound_origins.get(part.file.name)
        return origin and (origin[0], origin[1] + seconds - part.start)

    def read(self) -> Frame | None:
        frame = next(self._frames, None)
        self.is_at_end = self.is_at_end or (frame is None and not self._is_closed)
        return frame

    def _read_parts(self) -> Iterator[Frame]:
        breaks, read_until = 0, None
        is_after_loss = False
        for place in range(len(self.parts)):
            if place:
                self.parts[place] = self.parts[place - 1].followed_by(self.parts[place].file)
            part = self.parts[place]
            if part.start >= self.end or self._is_closed:
                return
            if part.file.seconds and part.end <= self.start:
                continue
            is_after_gap = read_until is not None and part.start - read_until > FOLLOW_ON_SECONDS
            breaks += read_until is not None and (is_after_gap or is_after_loss or part.file.follows_loss)
            try:
                yield from self._read_part(place, max(self.start, read_until or 0.0), breaks)
            except InputError as error:
                if len(self.parts) == 1:
                    raise
                self._notify(Notice(str(error), "bad_input"))
                is_after_loss = True
            else:
                is_after_loss = self.parts[place].end < part.end - FOLLOW_ON_SECONDS
                read_until = max(self.parts[place].end, read_until or 0.0)

    def _read_part(self, place: int, since: float, breaks: int) -> Iterator[Frame]:
        """Give a file's frames from a time of the recording on."""
        part = self.parts[place]
        if place:
            self._current.close()
            self._current = self._open_file(part.file.name)
        with self._current as source:
            self._sound_origins[part.file.name] = source.sound_at(0.0)
            if since - part.start > FOLLOW_ON_SECONDS and isinstance(source, SeekableSource) and source.duration:
                source.seek(source.position_at(since - part.start))
            last = None
            for last in source:
                time = round(part.start + last.time, 9)
                if time >= self.end - 1e-6 or self._is_closed:
                    return
                if time >= since - 1e-6:
                    yield self._moved(last, part, time, breaks)
            self.skipped.update(source.skipped)
        if last:
            file = replace(part.file, seconds=last.time + source.frame_seconds, frame_count=last.index + 1)
            self.parts[place] = replace(part, file=file)

    def _moved(self, frame: Frame, part: Part, time: float, breaks: int) -> Frame:
        return Frame(
            fitted(frame.picture, self._size),
            self.name,
            part.first_index + frame.index,
            time,
            wall_time=None if part.wall_time is None else part.wall_time + frame.time,
            widening=self.widening(self._size),
            breaks=breaks,
        )

    def close(self) -> None:
        self._is_closed = True
        self._current.close()
