"""Frames that a program has already, as a source."""

from collections.abc import Iterable

from yoloscope.results import Frame
from yoloscope.sources.source import Source


class FrameSource(Source):
    """Every one is read, in order, as from a file."""

    def __init__(self, name: str, frames: Iterable[Frame]) -> None:
        super().__init__()
        self.name, self.kind = name, "pictures"
        self._frames = iter(frames)
        self._is_closed = False

    def read(self) -> Frame | None:
        return None if self._is_closed else next(self._frames, None)

    def close(self) -> None:
        self._is_closed = True
