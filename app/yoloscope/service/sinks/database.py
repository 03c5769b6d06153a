"""The SQLite file in which `serve` keeps events, counts and the list of its own clips."""

import os
import shutil
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from yoloscope.errors import InputError, Notice, Notify

VERSION = 1
FILE_NAME = "yoloscope.db"
_APPLICATION_ID = 0x594F4C4F
_FLUSH_SECONDS = 0.5
_MOST_WAITING = 200_000
_RESERVE_BYTES = 8 * 2**20

# A trigger keeps `counts`, so that they cannot disagree with the events. An hour is named by its start in seconds since
# the epoch, which tells the two hours of one name apart when the clocks go back. A day is named as 20261231.
_SCHEMA = f"""
BEGIN;
CREATE TABLE events (
    id INTEGER PRIMARY KEY, camera TEXT NOT NULL, at REAL NOT NULL, event TEXT NOT NULL, name TEXT, track_id INTEGER,
    label TEXT, direction TEXT, side TEXT, seconds REAL, alert TEXT, thumbnail TEXT, clip TEXT
);
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_camera ON events (camera, at);
CREATE INDEX alerts_by_time ON events (at) WHERE event = 'alert';
CREATE TABLE counts (
    span TEXT, period INTEGER, camera TEXT, region TEXT, side TEXT, label TEXT, count INTEGER NOT NULL,
    PRIMARY KEY (span, period, camera, region, side, label)
) WITHOUT ROWID;
CREATE TRIGGER counting AFTER INSERT ON events WHEN new.event IN ('cross', 'enter') BEGIN
    INSERT INTO counts
    SELECT span, period, new.camera, new.name, coalesce(new.side, new.direction, 'entries'), new.label, 1 FROM (
        SELECT 'hour' AS span,
            CAST(new.at AS INTEGER) - strftime('%s', CAST(new.at AS INTEGER), 'unixepoch', 'localtime') % 3600 AS period
        UNION ALL SELECT 'day', strftime('%Y%m%d', CAST(new.at AS INTEGER), 'unixepoch', 'localtime') + 0
    ) WHERE true ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TABLE watched (
    span TEXT, period INTEGER, camera TEXT, region TEXT, seconds REAL NOT NULL,
    PRIMARY KEY (span, period, camera, region)
) WITHOUT ROWID;
CREATE TABLE files (
    name TEXT PRIMARY KEY, began REAL NOT NULL, ended REAL NOT NULL, bytes INTEGER NOT NULL, whole INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX files_by_age ON files (whole, ended, bytes);
CREATE TABLE state (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT INTO state VALUES ('id', lower(hex(randomblob(6))));
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Database:
    """Any thread may read, and may queue writes. A thread of its own commits them, in order, twice a second.

    Writes that fail wait in memory. A file of ballast is given up when the disk is full, so that counting goes on.
    """

    def __init__(self, folder: Path, notify: Notify) -> None:
        self.path = folder / FILE_NAME
        self.problem: str | None = None
        """Why nothing is being saved."""
        self.on_commit: Callable[[], None] = lambda: None
        self._notify = notify
        self._reserve = folder / f"{FILE_NAME}.reserve"
        self._waiting: deque[tuple[str, Sequence[object]]] = deque()
        self._committing = threading.Lock()
        self._wake, self._closing = threading.Event(), threading.Event()
        with suppress(OSError):
            if shutil.disk_usage(folder).free < _RESERVE_BYTES / 8:
                self._reserve.unlink()
        self._connection = self._open()
        self._thread = threading.Thread(target=self._keep_committing, name="database", daemon=True)
        self._thread.start()

    def _open(self) -> sqlite3.Connection:
        try:
            connection = sqlite3.connect(self.path, timeout=1, isolation_level=None, check_same_thread=False)
            owner, version, tables = connection.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            if tables and (owner, version) != (_APPLICATION_ID, VERSION):
                connection.close()
                if owner != _APPLICATION_ID:
                    raise InputError(f"{self.path} is another program's database.", "Choose another `data` folder.")
                raise InputError(
                    f"{self.path} has version {version}, and this yoloscope reads version {VERSION}.",
                    "Update yoloscope.",
                )
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 100;"
                + ("" if tables else _SCHEMA)
            )
        except sqlite3.Error as error:
            remedy = "Check the disk's space and the file's permissions. If it is damaged, move it away to start anew."
            raise InputError(f"Cannot use {self.path}: {error}.", remedy) from None
        return connection

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            yield connection

    def read(self, query: str, *values: object) -> list[tuple]:  # type: ignore[type-arg]
        with self.reading() as connection:
            return connection.execute(query, values).fetchall()

    def write(self, statement: str, *values: object) -> None:
        """Returns at once."""
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append((statement, values))

    def state(self, key: str) -> object:
        return next((value for (value,) in self.read("SELECT value FROM state WHERE key = ?", key)), None)

    def set_state(self, key: str, value: object) -> None:
        self.write("INSERT OR REPLACE INTO state VALUES (?, ?)", key, value)

    def hurry(self) -> None:
        self._wake.set()

    def commit(self) -> None:
        """Write what waits, on the caller's thread."""
        with self._committing:
            if not (count := len(self._waiting)):
                return
            try:
                with self._connection:
                    self._connection.execute("BEGIN IMMEDIATE")
                    for statement, values in list(self._waiting.copy())[:count]:
                        self._connection.execute(statement, values)
            except sqlite3.Error as error:
                self._fail(error)
                return
            for _ in range(count):
                self._waiting.popleft()
            if self.problem:
                self.problem = None
                self._notify(Notice("Counts are being saved again."))
        self.on_commit()

    def _fail(self, error: sqlite3.Error) -> None:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            with suppress(OSError):
                self._reserve.unlink()
                return
        if not self.problem:
            self.problem = f"Counts cannot be saved ({error}). They go on, and wait in memory."
            self._notify(Notice(self.problem, "warning"))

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

    def _keep_committing(self) -> None:
        while not self._closing.is_set():
            self._wake.wait(_FLUSH_SECONDS)
            self._wake.clear()
            self.commit()
            self._closing.wait(2 * _FLUSH_SECONDS if self.problem else 0.02)

    def close(self) -> None:
        self._closing.set()
        self._wake.set()
        self._thread.join()
        self.commit()
        self._connection.close()
