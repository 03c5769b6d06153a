"""The SQLite file in which `serve` keeps events, counts and the list of its own clips."""

import os
import secrets
import shutil
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from yoloscope.errors import InputError, YoloscopeError
from yoloscope.service.sinks.schema import upgrade
from yoloscope.service.sinks.worker import Worker

FILE_NAME = "yoloscope.db"
_FLUSH_SECONDS = 0.5
_MOST_WAITING = 200_000
_RESERVE_BYTES = 8 * 2**20
_SIDE_FILES = "-wal", "-shm"
_RESCUED_TABLES = "counts", "watched", "waits", "occupancy", "state"

Change = Callable[[sqlite3.Connection], object]
Row = tuple[Any, ...]


class DatabaseUnreadable(YoloscopeError):
    """The database reports this itself, so others need only try again later."""


class Database(Worker):
    """Any thread may read, and may queue writes. A thread of its own commits them, in order, twice a second.

    Writes that fail wait in memory. A file of ballast is given up when the disk is full, so that counting goes on. When
    the database is deleted or damaged, a new one is begun.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__("database", _FLUSH_SECONDS)
        self.path = folder / FILE_NAME
        self.generation = 0
        """How often a file has been opened."""
        self._reserve = folder / f"{FILE_NAME}.reserve"
        self._waiting: deque[Change] = deque()
        self._committing = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._opened_files: list[int | None] = []
        self._damaged_generation: int | None = None
        self._state: dict[str, Any] = {}
        self._saved_state: dict[str, Any] = {}
        with suppress(OSError):
            if shutil.disk_usage(folder).free < _RESERVE_BYTES / 8:
                self._reserve.unlink()
        try:
            self._connect()
            self._state = dict(self.read("SELECT key, value FROM state"))
        except (sqlite3.Error, OSError, DatabaseUnreadable) as error:
            self._disconnect()
            remedy = "Check the disk's space and the file's permissions."
            raise InputError(f"Cannot use {self.path}: {_cause_of(error)}.", remedy) from None
        self.set_state("id", self.state("id", secrets.token_hex(6)))
        self.start()

    def read(self, query: str, *values: object) -> list[Row]:
        """The rows that are saved. Raises `DatabaseUnreadable`."""
        generation = self.generation
        try:
            return _read(self.path, query, *values)
        except sqlite3.Error as error:
            if _is_damage(error):
                self._damaged_generation = generation
        self.commit()  # It replaces a file that is damaged or gone.
        try:
            return _read(self.path, query, *values)
        except sqlite3.Error as error:
            raise DatabaseUnreadable(f"The database cannot be read ({error})") from None

    def write(self, statement: str, *values: object) -> None:
        """Queue one statement."""
        self.change(lambda connection: connection.execute(statement, values))

    def change(self, change: Change) -> None:
        """Queue a function that reads and writes within the transaction."""
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append(change)
        else:
            self.warn("Counts were lost, because the database could not be written for too long.")

    def state(self, key: str, default: Any) -> Any:
        """A value that lasts from one run to the next."""
        return self._state.get(key, default)

    def state_keys(self) -> list[str]:
        return list(self._state)

    def set_state(self, key: str, value: object) -> None:
        """It is saved with the next commit, and goes into a new database too."""
        self._state[key] = value

    def step(self) -> None:
        self.commit()

    def commit(self) -> None:
        """Write what waits, on the caller's thread."""
        with self._committing:
            try:
                self._write_waiting(self._connect())
                self.problem = None
            except (sqlite3.Error, OSError, InputError) as error:
                self._fail(error)

    def _write_waiting(self, connection: sqlite3.Connection) -> None:
        state, changes = self._state.copy(), self._waiting.copy()
        unsaved_state = state.items() - self._saved_state.items()
        if not changes and not unsaved_state:
            return
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for change in changes:
                try:
                    change(connection)
                except (sqlite3.IntegrityError, sqlite3.ProgrammingError, ValueError, OverflowError) as error:
                    # It would fail each time, and so keep all later ones from being saved.
                    self.warn(f"A record could not be saved, and is left out ({error}).")
            connection.executemany("INSERT OR REPLACE INTO state VALUES (?, ?)", unsaved_state)
        self._saved_state = state
        for _ in changes:
            self._waiting.popleft()

    def _fail(self, error: Exception) -> None:
        if _is_damage(error) and self._damaged_generation != self.generation:
            self._damaged_generation = self.generation
            self.wake()
            return
        if _error_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            with suppress(OSError):
                self._reserve.unlink()
                return
        self.problem = f"Counts cannot be saved ({_cause_of(error)}). They go on, and wait in memory."

    def _connect(self) -> sqlite3.Connection:
        """The connection for writing. It is made anew if its file is gone or damaged."""
        if self._connection and self._file_ids() != self._opened_files:
            self._leave_deleted_file(self._connection)
        if self._damaged_generation == self.generation:
            return self._replace_damaged_file()
        try:
            return self._connection or self._open()
        except sqlite3.Error as error:
            if not _is_damage(error):
                raise
        return self._replace_damaged_file()

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
        upgrade(self.path)
        connection = sqlite3.connect(self.path, timeout=1, isolation_level=None, check_same_thread=False)
        connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 100; SELECT * FROM state")
        self._connection, self._opened_files, self._saved_state = connection, self._file_ids(), {}
        self.generation += 1
        return connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _file_ids(self) -> list[int | None]:
        """Tells the files from others of the same names. An open connection would write on into deleted ones."""
        paths = self.path, Path(f"{self.path.resolve()}-wal")
        if self.path.exists() and self.path.stat().st_size == 0:
            return []
        return [path.stat().st_ino if path.exists() else None for path in paths]

    def _leave_deleted_file(self, connection: sqlite3.Connection) -> None:
        if self._file_ids()[:1] != self._opened_files[:1]:
            self.warn(f"The database was deleted or moved, so a new {FILE_NAME} has been begun.")
        is_emptied = not self._file_ids()
        if not is_emptied:
            with suppress(sqlite3.Error):  # A file that was only moved gets its last records.
                connection.execute("PRAGMA wal_checkpoint")
        self._disconnect()
        for suffix in _SIDE_FILES:
            Path(f"{self.path.resolve()}{suffix}").unlink(missing_ok=True)

    def _replace_damaged_file(self) -> sqlite3.Connection:
        """Keep it under another name, and begin a new one with the totals that can still be read."""
        self._disconnect()
        damaged = self.path.resolve()
        kept = damaged.with_name(f"{FILE_NAME}.damaged-{time.strftime('%Y-%m-%d')}-{secrets.token_hex(3)}")
        for suffix in ("", *_SIDE_FILES):
            with suppress(FileNotFoundError):
                Path(f"{damaged}{suffix}").replace(f"{kept}{suffix}")
        self._damaged_generation = None
        self.warn(
            f"The database was damaged. It is kept as {kept.name}, and a new one has been begun, with the counts "
            "that could still be read."
        )
        connection = self._open()
        for table in _RESCUED_TABLES:
            with suppress(sqlite3.Error), connection:
                connection.execute("BEGIN")
                for row in _read(kept, f"SELECT * FROM {table}"):
                    connection.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        return connection

    def keep_reserve(self) -> None:
        """Call it when the disk has room."""
        if self._reserve.exists():
            return
        try:
            size = min(_RESERVE_BYTES, shutil.disk_usage(self.path.parent).total // 20)
            self._reserve.write_bytes(os.urandom(size))  # Zeros would take no room on some file systems.
        except OSError:
            with suppress(OSError):
                self._reserve.unlink()

    def close(self) -> None:
        self.stop()
        self.commit()
        self._disconnect()


def _read(path: Path, query: str, *values: object) -> list[Row]:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
        return connection.execute(query, values).fetchall()


def _error_code(error: Exception) -> int:
    """SQLite's primary result code, or 0 for another error."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_damage(error: Exception) -> bool:
    return _error_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or getattr(error, "cause", None) or str(error)
