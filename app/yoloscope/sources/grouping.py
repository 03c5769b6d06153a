"""Sorts a recorder's files into recordings: one for each camera, in the order of time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise
from pathlib import Path

from yoloscope.errors import InputError, Notice, Notify
from yoloscope.sources.file_times import camera_of
from yoloscope.sources.opening import liveness, open_source
from yoloscope.sources.recording import FOLLOW_ON_SECONDS, VideoFile, most_overlap
from yoloscope.sources.redaction import source_name

_LONGEST_GAP_SECONDS = 31 * 86_400
"""A longer one starts another recording. It is usually a clock that was reset."""


@dataclass(frozen=True)
class Recording:
    """One camera's files, in order."""

    name: str
    files: tuple[VideoFile, ...]


def describe_files(names: Iterable[str], source_fps: float | None, notify: Notify) -> list[VideoFile]:
    """Open each video for its length and its time. One that cannot be read is reported and left out."""
    files, follows_loss = [], False
    for name in names:
        if liveness(name) != "file":
            raise InputError(
                f"{source_name(name)} is a camera or an address, and not a recording's file.",
                "Name video files, or their folder.",
            )
        try:
            with open_source(name, source_fps=source_fps) as source:
                files.append(replace(VideoFile.of(source, measures=True), follows_loss=follows_loss))
            follows_loss = False
        except InputError as error:
            notify(Notice(str(error), "bad_input"))
            follows_loss = True
    return files


def recordings_of(files: Sequence[VideoFile]) -> list[Recording]:
    """Group files by camera. One without a time is a recording by itself."""
    by_camera: dict[object, list[VideoFile]] = defaultdict(list)
    for file in dict.fromkeys(replace(file, follows_loss=False) for file in files):  # The times show any loss.
        by_camera[file if file.began is None else (camera_of(Path(file.name)), file.size)].append(file)
    runs = [run for own in by_camera.values() for channel in _channels(own) for run in _runs(channel)]
    return [Recording(camera_name(run), tuple(run)) for run in runs]


def distinct(names: Iterable[str]) -> list[str]:
    """Number the names that come again."""
    taken: dict[str, None] = {}
    for name in names:
        numbered = (f"{name} ({number})" if number > 1 else name for number in count(1))
        taken[next(each for each in numbered if each not in taken)] = None
    return list(taken)


def _gap(earlier: VideoFile, later: VideoFile) -> float:
    return (later.began or 0) - (earlier.began or 0) - earlier.seconds


def _overlap(earlier: VideoFile, later: VideoFile) -> bool:
    """Whether two files were recorded at once, and so by two cameras."""
    return _gap(earlier, later) < -most_overlap(earlier)


def _channels(files: Sequence[VideoFile]) -> list[list[VideoFile]]:
    """Sort files by time. Where some were recorded at once, the short numbers in their names are channels."""
    in_order = sorted(files, key=lambda file: file.began or 0)
    if not any(_overlap(earlier, later) for earlier, later in pairwise(in_order)):
        return [in_order]
    channels = defaultdict(list)
    for file in in_order:
        channels[camera_of(Path(file.name), keep_numbers=True)].append(file)
    return list(channels.values())


def _runs(files: Sequence[VideoFile]) -> list[list[VideoFile]]:
    """Put each file after the one that it follows most closely.

    Only a name with a time vouches for the camera, so files that are timed by their metadata may have no gap.
    """
    runs: list[list[VideoFile]] = []
    for file in files:
        longest_gap = _LONGEST_GAP_SECONDS if file.began_from == "name" else FOLLOW_ON_SECONDS
        gaps = [(abs(_gap(run[-1], file)), place) for place, run in enumerate(runs) if not _overlap(run[-1], file)]
        if gaps and min(gaps)[0] <= longest_gap:
            runs[min(gaps)[1]].append(file)
        else:
            runs.append([file])
    return runs


def camera_name(files: Sequence[VideoFile]) -> str:
    """Name a recording by what its files' names share, or else by their folder."""
    first = Path(files[0].name)
    if len(files) == 1 and files[0].began_from != "name":
        return first.stem
    if files[0].began_from != "name":
        return first.stem.rstrip("0123456789-_. ") or first.absolute().parent.name or first.stem
    numbered = {camera_of(Path(file.name), keep_numbers=True) for file in files}
    folder, words = numbered.pop() if len(numbered) == 1 else camera_of(first)
    return words or Path(folder).name or first.stem
