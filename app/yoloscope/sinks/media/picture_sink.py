"""Saves a picture, and holds the sinks that write a file for each."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

import cv2

from yoloscope.errors import InputError, Notice, Notify, YoloscopeError
from yoloscope.pictures import Pixels
from yoloscope.results import Result
from yoloscope.sinks.paths import WRITTEN_PICTURE_SUFFIXES, AlreadyExists, check_writable, write_whole
from yoloscope.sinks.sink import ResultSink
from yoloscope.sources.source import Source

Draw = Callable[[Result], Pixels]
"""Gives a result's annotated picture. Any thread may call it."""


def write_picture(path: str | Path, pixels: Pixels, *, overwrite: bool = False) -> None:
    """Save in the format that the extension names. The file appears whole or not at all."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in WRITTEN_PICTURE_SUFFIXES:
        raise InputError(
            f"{path} does not name a picture format that can be written.",
            f"End the name with one of {', '.join(WRITTEN_PICTURE_SUFFIXES)}.",
        )
    check_writable(path, overwrite=overwrite)
    longest = {".webp": 16383, ".jpg": 65500, ".jpeg": 65500}.get(suffix)
    if longest and max(pixels.shape[:2]) > longest:
        raise InputError(f"{path}: a {suffix} picture is at most {longest} pixels wide or high.", "Save it as .png.")
    write_whole(path, cv2.imencode(suffix, pixels)[1].tobytes(), overwrite=overwrite)


def check_pictures(source: Source, content: str) -> None:
    """What an address serves is known only once it is open."""
    if source.kind != "pictures":
        raise InputError(
            f"{content} are for pictures, and {source.name} is a {source.kind}.",
            "Name a .jsonl or .csv file for its results, and a video file for its --output.",
        )


@dataclass(eq=False)
class FilePerPicture(ResultSink):
    """`path_of` goes from a frame's source to its file. One that someone else has made meanwhile is passed over."""

    path_of: Callable[[str], Path | None]
    _: KW_ONLY
    overwrite: bool
    notify: Notify
    on_file: Callable[[Path], None]
    _done: int = field(default=0, init=False)

    def write_result(self, result: Result) -> None:
        name = result.frame.source
        path = self.path_of(name)
        if path is None:
            self.notify(Notice(f"{name} appeared after the run began, so no file is written for it.", "warning"))
            return
        try:
            self._save(path, result)
        except AlreadyExists:
            self.notify(Notice(f"{path} appeared after the run began, and is kept as it is.", "bad_input"))
            return
        except InputError:
            raise
        except YoloscopeError as error:
            raise YoloscopeError(f"{error.cause} {self._done} pictures were done.", error.remedy) from None
        self.on_file(path)
        self._done += 1

    def _save(self, path: Path, result: Result) -> None:
        raise NotImplementedError


@dataclass(eq=False)
class PictureSink(FilePerPicture):
    draw: Draw

    def _save(self, path: Path, result: Result) -> None:
        write_picture(path, self.draw(result), overwrite=self.overwrite)
