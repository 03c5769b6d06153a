"""The clips and thumbnails in the data folder: their names, their room on the disk, and their end."""

import queue
import secrets
import shutil
import sqlite3
import stat
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from yoloscope.errors import Notice, Notify
from yoloscope.service.sinks.database import Database
from yoloscope.sinks.media.encoder import has_fragment

_PRUNE_SECONDS = 5.0
_RETRY_SECONDS = 10.0
_SPARE_BYTES = 500_000_000
"""Left free for the database and the system, or a tenth of a disk under 5 GB."""
_RECENT_PICTURES = 64


class MediaStore:
    """The table `files` lists what was written here. Nothing else is served or deleted. For any thread."""

    def __init__(self, database: Database, keep_seconds: float, max_bytes: float, notify: Notify) -> None:
        self.folder = database.path.parent
        self.max_bytes = max_bytes
        self.used_bytes = 0
        self.problem: str | None = None
        """Why no clips are being kept."""
        self._database, self._keep_seconds, self._notify = database, keep_seconds, notify
        self._failure: tuple[float, str] | None = None
        self._recent: dict[str, bytes] = {}
        """The newest thumbnails, which can be shown before they are written, and when they cannot be."""
        self._lock = threading.Lock()
        self._unwritten: queue.Queue[tuple[str, float, bytes] | None] = queue.Queue(4 * _RECENT_PICTURES)
        self._prune_at = 0.0
        for name, began, ended in database.read("SELECT name, began, ended FROM files WHERE whole = 0"):
            self.finish(name, began, max(began, ended), is_cut=True)
        self._check_room()
        self._thread = threading.Thread(target=self._work, name="media store", daemon=True)
        self._thread.start()

    @staticmethod
    def new_name(kind: Literal["clips", "thumbnails"], at: float) -> str:
        """It holds nothing that a user wrote, and cannot be guessed."""
        stem = time.strftime("%Y-%m-%d/%H%M%S", time.localtime(at))
        return f"{kind}/{stem}-{secrets.token_hex(6)}.{'mp4' if kind == 'clips' else 'jpg'}"

    def add_picture(self, jpeg: bytes, at: float) -> str:
        """Its name. It waits for no disk."""
        name = self.new_name("thumbnails", at)
        with self._lock:
            self._recent[name] = jpeg
            if len(self._recent) > _RECENT_PICTURES:
                del self._recent[next(iter(self._recent))]
        with suppress(queue.Full):
            self._unwritten.put_nowait((name, at, jpeg))
        return name

    def recent_picture(self, name: str) -> bytes | None:
        return self._recent.get(name)

    def path_of(self, name: str) -> Path | None:
        """None unless it is one of ours, and no link has taken its place."""
        if not self._database.read("SELECT 1 FROM files WHERE name = ?", name):
            return None
        return self._own_path(name)

    def _own_path(self, name: str) -> Path | None:
        """The folders `clips` and `thumbnails` may themselves be links, to a larger disk."""
        kind, _, rest = name.partition("/")
        with suppress(OSError, ValueError):
            path = (self.folder / kind).resolve() / rest
            is_inside = kind in ("clips", "thumbnails") and not Path(rest).is_absolute() and path.resolve() == path
            if is_inside and stat.S_ISREG(path.lstat().st_mode):
                return path
        return None

    def note(self, name: str, began: float, ended: float, size: int, *, whole: bool = False) -> None:
        """List a file that plays from `began` to `ended`."""
        self._database.write("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", name, began, ended, size, whole)

    def claim(self, name: str, at: float) -> Path:
        """List a file before it is made, so that a kill leaves none that would never be deleted."""
        self.note(name, at, 0, 0)
        self._database.commit()
        return self.folder / name

    def finish(self, name: str, began: float, ended: float, *, is_cut: bool = False) -> None:
        """A clip that `is_cut` short, by a kill or a full disk, is kept if any of it plays."""
        with suppress(OSError):
            if path := self._own_path(name):
                if not is_cut or (path.suffix == ".mp4" and has_fragment(path)):
                    self.note(name, began, ended, size := path.stat().st_size, whole=True)
                    self._grow(size)
                    return
                path.unlink()
        self._database.write("DELETE FROM files WHERE name = ?", name)

    def _grow(self, size: int) -> None:
        self.used_bytes += size
        if self.used_bytes > self.max_bytes:
            self._prune_at = 0.0

    def fail(self, cause: str) -> None:
        """A write has failed. Nothing is recorded for a while."""
        self._failure = time.monotonic(), cause
        self._check_room()

    def _check_room(self) -> None:
        problem = None
        if self._failure and time.monotonic() - self._failure[0] < _RETRY_SECONDS:
            problem = f"Clips have stopped: {self._failure[1]}. Counting goes on."
        with suppress(OSError):
            disk = shutil.disk_usage(clips if (clips := self.folder / "clips").exists() else self.folder)
            if disk.free < min(_SPARE_BYTES, disk.total / 10):
                problem = "The disk is full, so clips have stopped. Counting goes on. Free some space, or lower max_gb."
        before, self.problem = self.problem, problem
        if problem != before:
            self._notify(Notice(problem, "warning") if problem else Notice("Clips are being kept again."))

    def _work(self) -> None:
        while True:
            with suppress(queue.Empty):
                if (picture := self._unwritten.get(timeout=0.5)) is None:
                    return
                self._write_picture(*picture)
            self._check_room()
            if time.monotonic() >= self._prune_at:
                self._prune_at = time.monotonic() + _PRUNE_SECONDS
                with suppress(sqlite3.Error):  # The database reports its own trouble.
                    self.prune()
                if not self.problem:
                    self._database.keep_reserve()

    def _write_picture(self, name: str, at: float, jpeg: bytes) -> None:
        if self.problem:
            return
        path = self.claim(name, at)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(jpeg)
            self.note(name, at, at, len(jpeg), whole=True)
            self._grow(len(jpeg))
        except OSError as error:
            self._database.write("DELETE FROM files WHERE name = ?", name)
            with suppress(OSError):
                path.unlink()
            self.fail(str(error.strerror))

    def prune(self) -> None:
        """Delete the oldest, until none is too old and all fit."""
        self._database.commit()
        oldest_kept = time.time() - self._keep_seconds
        with self._database.reading() as connection:
            (used,) = connection.execute("SELECT coalesce(sum(bytes), 0) FROM files").fetchone()
            listed = connection.execute("SELECT name, ended, bytes FROM files WHERE whole = 1 ORDER BY ended")
            for number, (name, ended, size) in enumerate(listed, 1):
                if ended >= oldest_kept and used <= self.max_bytes:
                    break
                if self._delete(name, size):
                    used -= size
                if number % 1000 == 0:
                    self._database.commit()
        self.used_bytes = used
        self._database.commit()

    def _delete(self, name: str, size: int) -> bool:
        """A file of another size has been replaced by somebody, and is only struck off the list."""
        if path := self._own_path(name):
            try:
                if path.stat().st_size == size:
                    path.unlink()
            except OSError:
                return False
            if path.parent.name != time.strftime("%Y-%m-%d"):
                with suppress(OSError):
                    path.parent.rmdir()
        with self._lock:
            self._recent.pop(name, None)
        self._database.write("DELETE FROM files WHERE name = ?", name)
        return True

    def close(self) -> None:
        self._unwritten.put(None)
        self._thread.join()
