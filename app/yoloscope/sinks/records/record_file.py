"""A file or stdout that only ever holds whole records."""

import errno
import os
import select
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

from yoloscope.sinks.paths import is_device, sync_file, sync_folder, write_failure
from yoloscope.system.threads import BackgroundCall

Mode = Literal["x", "w", "a"]
"""As for `open`: create, replace or continue."""

_SYNC_SECONDS = 1.0


class RecordFile:
    """Writes each record at once and unbuffered, so that a killed process loses none. A half-written one is undone.

    Records are forced to the disk every second, on a thread of its own. `path` None is stdout. A closed pipe raises
    `BrokenPipeError`. One thread calls it at a time.
    """

    def __init__(self, path: Path | None, unit: str, mode: Mode, *, footer: bytes = b"") -> None:
        """`footer` ends a regular file after every write, and anything else when it is closed."""
        self.path = path
        self.is_regular_file = path is not None and not is_device(path)
        self._name = path or "the standard output"
        self._unit = unit
        self._count = 0
        self._footer = footer
        self._closing = threading.Event()
        self._syncer: BackgroundCall[None] | None = None
        self._is_dirty = False
        self._sync_error: OSError | None = None
        self._file: IO[bytes]
        if path is None:
            self._file = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
        else:
            # Without O_APPEND, a write after logrotate's copytruncate would follow a hole of the old length.
            extra = 0 if footer else os.O_APPEND
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                self._file = open(  # noqa: SIM115
                    os.path.realpath(path) if self.is_regular_file else path,
                    f"{mode if self.is_regular_file else 'a'}b",
                    buffering=0,
                    opener=lambda name, flags: os.open(name, flags | extra, 0o666),
                )
            except OSError as error:
                raise write_failure(path, error) from None
        self._length = self._file.tell() if self.is_regular_file else 0
        self.is_empty = self._length == 0
        if path and self.is_regular_file:
            self._syncer = BackgroundCall("sync", lambda: self._keep_synced(path.parent))

    def was_rotated(self) -> bool:
        """Whether the file was moved, deleted or cut short since the last write."""
        if self.path is None or not self.is_regular_file:
            return False
        try:
            named = self.path.stat()
            return named.st_size < self._length or not os.path.samestat(named, os.fstat(self._file.fileno()))
        except OSError as error:
            return isinstance(error, FileNotFoundError)

    def write(self, data: bytes, *, units: int = 1) -> None:
        footer = self._footer if self.is_regular_file else b""
        replaced = b"" if self.is_empty else footer
        rest = whole = memoryview(data + footer)
        try:
            self._raise_sync_error()
            if replaced:
                self._file.seek(-len(replaced), os.SEEK_END)
            while rest:
                written = self._file.write(rest)
                if written is None:  # A full pipe that its other user made non-blocking.
                    select.select([], [self._file], [])
                rest = rest[written or 0 :]
        except OSError as error:
            # Windows reports a closed pipe as an invalid argument.
            if error.errno == errno.EPIPE or (error.errno == errno.EINVAL and self.path is None):
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            # Before its first write, a file that the shell opened with >> reports position 0.
            done = len(whole) - len(rest)
            if done:
                with suppress(OSError):
                    self._file.truncate(self._file.seek(-done, os.SEEK_CUR))
                    self._file.write(replaced)
            kept = f"It is valid, and holds the first {self._count} {self._unit} of this run."
            raise write_failure(self._name, error, kept if self._count else "Nothing was saved in it.") from None
        self._count += units
        self.is_empty = self.is_empty and not whole
        if self.is_regular_file and whole:
            self._length, self._is_dirty = self._file.tell(), True

    def close(self) -> None:
        try:
            if self._footer and not self.is_regular_file:
                self.write(self._footer, units=0)
        finally:
            if self.path is not None:
                self._close_file()

    def _close_file(self) -> None:
        self._closing.set()
        if self._syncer:
            self._syncer.join()
        try:
            with self._file:
                self._raise_sync_error()
        except OSError as error:
            raise write_failure(self._name, error) from None

    def _keep_synced(self, folder: Path) -> None:
        sync_folder(folder)
        is_last = False
        while not is_last:
            is_last = self._closing.wait(_SYNC_SECONDS)
            if self._is_dirty:
                self._is_dirty = False
                try:
                    sync_file(self._file)
                except OSError as error:
                    self._sync_error = error

    def _raise_sync_error(self) -> None:
        error, self._sync_error = self._sync_error, None
        if error:
            raise error
