"""One or many picture files as a source."""

from collections.abc import Sequence
from pathlib import Path

from yoloscope.errors import InputError, Notice, Notify
from yoloscope.imaging.image_file import read_picture
from yoloscope.pictures import ArrayPicture, Pixels
from yoloscope.results import Frame
from yoloscope.sources.source import SeekableSource


class PictureSource(SeekableSource):
    """A lone picture that cannot be read is an error. Among several, it is reported once and passed over."""

    kind = "pictures"

    def __init__(self, name: str, paths: Sequence[Path], notify: Notify, fetched: Pixels | None = None) -> None:
        """`fetched` is the picture at an address, which has no path."""
        super().__init__()
        self.name = name
        self.paths = tuple(paths)
        self._count = self.frame_count = len(paths) or 1
        self.description = "1 picture" if self._count == 1 else f"{self._count} pictures"
        self._notify = notify
        self._position = 0
        self._closed = False
        self._unreadable: set[Path] = set()
        self._only = self._load(paths[0]) if len(paths) == 1 else None
        if fetched is not None:
            self._only = ArrayPicture(fetched)

    def _load(self, path: Path) -> ArrayPicture:
        return ArrayPicture(read_picture(path, notify=self._notify))

    def _frame(self, picture: ArrayPicture) -> Frame:
        name = str(self.paths[self._position - 1]) if self.paths else self.name
        return Frame(picture, name, widening=self.widening(picture.size))

    def read(self) -> Frame | None:
        while not self._closed and self._position < self._count:
            self._position += 1
            if self._only:
                return self._frame(self._only)
            path = self.paths[self._position - 1]
            if path in self._unreadable:
                continue
            try:
                return self._frame(self._load(path))
            except InputError as error:
                self._unreadable.add(path)
                self.skipped["damaged"] += 1
                self._notify(Notice(f"{error.cause} {error.remedy}", "bad_input"))
        return None

    def seek(self, position: int) -> None:
        self._position = max(0, min(position, self._count - 1))

    def position_at(self, seconds: float) -> int:
        """Pictures have no times, so each counts as a second."""
        return max(0, min(int(seconds), self._count - 1))

    @property
    def position(self) -> int:
        return self._position

    def close(self) -> None:
        self._closed = True
