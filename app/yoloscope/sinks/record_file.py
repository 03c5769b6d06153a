"""A file or stdout that only ever holds whole records."""

import errno
import os
import select
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from yoloscope.sinks.destinations import is_device, write_failure


class RecordFile:
    """Writes each record at once and unbuffered, so that a killed process loses none. A half-written one is undone.

    `path` None is stdout. A closed pipe raises `BrokenPipeError`.
    """

    def __init__(self, path: Path | None, unit: str, *, append: bool = False) -> None:
        self._name = path or "the standard output"
        self._unit = unit
        self._count = 0
        self._owns_file = path is not None
        self._file: BinaryIO
        if path is None:
            self._file = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
        else:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                self._file = path.open("ab" if append or is_device(path) else "wb", buffering=0)
            except OSError as error:
                raise write_failure(path, error) from None
        self.is_regular_file = path is not None and not is_device(path)
        self.is_empty = not self.is_regular_file or self._file.tell() == 0

    def write(self, data: bytes, *, units: int = 1, replacing: bytes = b"") -> None:
        """Add `data`. In a regular file it may take the place of `replacing`, which the file ends with."""
        rest = memoryview(data)
        try:
            if replacing:
                self._file.seek(-len(replacing), os.SEEK_END)
            while rest:
                written = self._file.write(rest)
                if written is None:  # A full pipe that its other user made non-blocking.
                    select.select([], [self._file], [])
                rest = rest[written or 0 :]
        except OSError as error:
            # Windows reports a closed pipe as an invalid argument.
            if error.errno == errno.EPIPE or (error.errno == errno.EINVAL and not self._owns_file):
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            # Before its first write, a file that the shell opened with >> reports position 0.
            if done := len(data) - len(rest):
                with suppress(OSError):
                    self._file.truncate(self._file.seek(-done, os.SEEK_CUR))
                    self._file.write(replacing)
            kept = f"It is valid, and holds the first {self._count} {self._unit} of this run."
            raise write_failure(self._name, error, kept if self._count else "Nothing was saved in it.") from None
        self._count += units

    def close(self) -> None:
        if self._owns_file:
            try:
                self._file.close()
            except OSError as error:
                raise write_failure(self._name, error) from None
