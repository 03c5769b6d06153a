"""The clips and thumbnails in the data folder: their names, their room on the disk, and their end."""

import math
import os
import queue
import re
import secrets
import shutil
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from yoloscope.service.sinks.clock import Clock
from yoloscope.service.sinks.database import Database, DatabaseUnreadable, Row
from yoloscope.service.sinks.worker import Worker
from yoloscope.sinks.media.encoder import has_fragment

_SUFFIXES = {"clips": "mp4", "thumbnails": "jpg"}
_OWN_NAME = re.compile(r"(\w+)/([0-9]{4}-[0-9]{2}-[0-9]{2}/[0-9]{6})-[0-9a-f]{12}\.(\w+)")
_PRUNE_SECONDS = 5.0
_RETRY_SECONDS = 10.0
_SCAN_SECONDS = 3600.0
_SPARED_SECONDS = 86_400
"""Files this young are not deleted for a full disk, which something else may have filled."""
_SPARE_BYTES = 500_000_000
"""Left free for the database and the system, or a tenth of a disk under 5 GB."""
_HEADROOM = 1.5
"""Room is made up to this multiple of the spare bytes, so that clips need not stop."""
_RECENT_PICTURES = 64
_ROWS_AT_ONCE = 500


class MediaStore(Worker):
    """The table `files` lists what was written here. Nothing else is served or deleted. For any thread."""

    def __init__(self, database: Database, clock: Clock, keep_seconds: float, max_bytes: float) -> None:
        super().__init__("clip storage", 0.5)
        self.folder = database.path.parent
        self.max_bytes = max_bytes
        self.used_bytes = 0
        self._database, self._clock, self.keep_seconds = database, clock, keep_seconds
        self._write_failure: tuple[float, str] | None = None
        self._recent: dict[str, bytes] = {}
        """The newest thumbnails, which can be shown before they are written, and when they cannot be."""
        self._lock = threading.Lock()
        self._unwritten: queue.Queue[tuple[str, bytes]] = queue.Queue(4 * _RECENT_PICTURES)
        self._prune_at = 0.0
        self._scanned: object = None
        for name, began, ended in database.read("SELECT name, began, ended FROM files WHERE whole = 0"):
            self.finish(name, began, max(began, ended), is_cut=True)
        self._check_room()
        self.start()

    @staticmethod
    def new_name(kind: Literal["clips", "thumbnails"], at: float) -> str:
        """A file's name, which holds nothing that a user wrote, and cannot be guessed."""
        stem = time.strftime("%Y-%m-%d/%H%M%S", time.localtime(at))
        return f"{kind}/{stem}-{secrets.token_hex(6)}.{_SUFFIXES[kind]}"

    def add_picture(self, jpeg: bytes, at: float) -> str:
        """Keep a thumbnail, and give its name. It waits for no disk."""
        name = self.new_name("thumbnails", at)
        with self._lock:
            self._recent[name] = jpeg
            if len(self._recent) > _RECENT_PICTURES:
                del self._recent[next(iter(self._recent))]
        with suppress(queue.Full):
            self._unwritten.put_nowait((name, jpeg))
        self.wake()
        return name

    def recent_picture(self, name: str) -> bytes | None:
        return self._recent.get(name)

    def read_picture(self, name: str) -> bytes | None:
        """Give a thumbnail's JPEG file, from memory or from the disk. None if it is gone."""
        recent, path = self.recent_picture(name), self._own_path(name)
        try:
            return recent or (path.read_bytes() if path else None)
        except OSError:
            return None

    def path_of(self, name: str) -> Path | None:
        """Where a file is. None unless it is one of ours, and no link has taken its place."""
        if not self._database.read("SELECT 1 FROM files WHERE name = ?", name):
            return None
        return self._own_path(name)

    def _own_path(self, name: str) -> Path | None:
        """The regular file of this name. The folders `clips` and `thumbnails` may be links, to a larger disk."""
        kind, _, rest = name.partition("/")
        with suppress(OSError, ValueError):
            path = (self.folder / kind).resolve() / rest
            is_inside = kind in _SUFFIXES and not Path(rest).is_absolute() and path.resolve() == path
            if is_inside and stat.S_ISREG(path.lstat().st_mode):
                return path
        return None

    def note(self, name: str, began: float, ended: float, size: int, *, whole: bool = False) -> None:
        """List a file that plays from `began` to `ended`."""
        self._database.write("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", name, began, ended, size, whole)

    def finish(self, name: str, began: float, ended: float, *, is_cut: bool = False) -> None:
        """List a file as whole. A clip that `is_cut` short, by a kill or a full disk, is kept if any of it plays."""
        path = self._own_path(name)
        with suppress(OSError):
            if path and (not is_cut or (path.suffix == ".mp4" and has_fragment(path))):
                size = path.stat().st_size
                self.note(name, began, ended, size, whole=True)
                self.used_bytes += size
                if self.used_bytes > self.max_bytes:
                    self._prune_at = 0.0
                return
            if path:
                path.unlink()
        self._database.write("DELETE FROM files WHERE name = ?", name)

    def fail(self, error: BaseException) -> None:
        """Record nothing for a while, because a write has failed. The file's path stays off the page."""
        cause = getattr(error, "strerror", None) or getattr(error.__context__, "strerror", None)
        self._write_failure = time.monotonic(), cause or "a clip could not be written"
        self._check_room()

    def step(self) -> None:
        self._write_pictures()
        if time.monotonic() >= self._prune_at:
            self._prune_at = time.monotonic() + _PRUNE_SECONDS
            with suppress(DatabaseUnreadable):
                self._adopt_orphans()
                self._prune()
            if not self.problem:
                self._database.keep_reserve()
        self._check_room()

    def _check_room(self) -> None:
        clips = self.folder / "clips"
        if clips.is_symlink() and not os.access(clips, os.W_OK):
            self.problem = (
                "Clips have stopped: `clips` links to a folder that is absent or read-only. Counting goes on."
            )
        elif self._missing_bytes("clips", 1.0) > 0:
            self.problem = "The disk is full, so clips have stopped. Counting goes on. Free some space."
        elif self._write_failure and time.monotonic() - self._write_failure[0] < _RETRY_SECONDS:
            self.problem = f"Clips have stopped: {self._write_failure[1]}. Counting goes on."
        else:
            self.problem = None

    def _missing_bytes(self, kind: str, headroom: float) -> float:
        """How much less is free than should be, on the disk that holds this kind of file."""
        folder = self.folder / kind
        try:
            disk = shutil.disk_usage(folder if folder.exists() else self.folder)
        except OSError:
            return 0.0
        return headroom * min(_SPARE_BYTES, disk.total / 10) - disk.free

    def _write_pictures(self) -> None:
        for _ in range(self._unwritten.qsize()):
            name, jpeg = self._unwritten.get()
            if not self.problem:
                self._write_picture(name, jpeg)

    def _write_picture(self, name: str, jpeg: bytes) -> None:
        path, is_cut = self.folder / name, False
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(jpeg)
        except OSError as error:
            is_cut = True
            self.fail(error)
        with self._clock.lock:
            self.finish(name, self._clock.now(), self._clock.now(), is_cut=is_cut)

    def _adopt_orphans(self) -> None:
        """List again the files that we named and the list has lost, to a new database, a kill or an absent disk."""
        days = sorted(day for kind in _SUFFIXES for day in (self.folder / kind).glob("[0-9]*-[0-9]*-[0-9]*"))
        situation = self._database.generation, days, time.monotonic() // _SCAN_SECONDS
        if situation == self._scanned:
            return
        for day in days:
            prefix = f"{day.parent.name}/{day.name}/"
            names = {prefix + path.name for path in day.glob("*")}
            self._database.commit()
            for table in ("files", "replaced_files"):
                query = f"SELECT name FROM {table} WHERE name BETWEEN ? AND ?"
                names -= {name for (name,) in self._database.read(query, prefix, f"{prefix}~")}
            for name in names:
                self._adopt(name)
        self._scanned = situation

    def _adopt(self, name: str) -> None:
        match, path = _OWN_NAME.fullmatch(name), self._own_path(name)
        if match is None or path is None or match[3] != _SUFFIXES[match[1]]:
            return
        with suppress(OSError, ValueError):
            status = path.stat()
            # Its name keeps its age when the folder is copied.
            at = min(status.st_mtime, datetime.strptime(match[2], "%Y-%m-%d/%H%M%S").timestamp())
            self._database.write("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?, 1)", name, at, at, status.st_size)

    def _prune(self) -> None:
        """Delete the oldest, until none is too old, all fit in `max_bytes`, and the disks have room."""
        self._database.commit()
        now = self._clock.proven_time()
        used = self._database.read("SELECT coalesce(sum(bytes), 0) FROM files")[0][0]
        short_kinds = {kind for kind in _SUFFIXES if self._missing_bytes(kind, _HEADROOM) > 0}
        # It is reckoned and not measured again, because some file systems are slow to show what was freed.
        missing = max(self._missing_bytes(kind, _HEADROOM) for kind in _SUFFIXES)
        for name, ended, size in self._oldest_first():
            is_due = ended < now - self.keep_seconds or used > self.max_bytes
            if not is_due and (missing <= 0 or ended >= now - _SPARED_SECONDS):
                break
            makes_room = name.partition("/")[0] in short_kinds
            if (is_due or makes_room) and self._delete(name, size):
                used -= size
                missing -= size if makes_room else 0
                if not is_due:
                    self.warn(
                        "The disk is too small for `max_gb`, so the oldest clips are deleted early. Those of the last "
                        "day are kept. Free some space, or lower `max_gb`."
                    )
        self.used_bytes = used
        self._database.commit()

    def _oldest_first(self) -> Iterator[Row]:
        """The name, end and size of each whole file."""
        query = f"""
            SELECT name, ended, bytes FROM files WHERE whole = 1 AND (ended, bytes, name) > (?, ?, ?)
            ORDER BY ended, bytes, name LIMIT {_ROWS_AT_ONCE}"""
        rows = self._database.read(query, -math.inf, 0, "")
        while rows:
            yield from rows
            name, ended, size = rows[-1]
            rows = self._database.read(query, ended, size, name)

    def _delete(self, name: str, size: int) -> bool:
        """Delete a file and strike it off the list. One of another size is somebody's replacement, and stays."""
        path = self._own_path(name)
        if path:
            try:
                if path.stat().st_size == size:
                    path.unlink()
                else:
                    self._database.write("INSERT OR IGNORE INTO replaced_files VALUES (?)", name)
            except OSError:
                return False
            if path.parent.name != time.strftime("%Y-%m-%d", time.localtime(self._clock.now())):
                with suppress(OSError):
                    path.parent.rmdir()
        with self._lock:
            self._recent.pop(name, None)
        self._database.write("DELETE FROM files WHERE name = ?", name)
        return True

    def close(self) -> None:
        self.stop()
        self._write_pictures()
