"""The database's tables, and the steps that bring an older file up to date."""

import sqlite3
from contextlib import closing
from pathlib import Path

from yoloscope.errors import InputError

_APPLICATION_ID = 0x594F4C4F

# An hour is named by its start in seconds since the epoch, which tells the two hours of one name apart when the clocks
# go back. A day is named as 20261231.
_VERSION_1 = f"""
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
CREATE TABLE watched (
    span TEXT, period INTEGER, camera TEXT, region TEXT, seconds REAL NOT NULL,
    PRIMARY KEY (span, period, camera, region)
) WITHOUT ROWID;
CREATE TABLE files (
    name TEXT PRIMARY KEY, began REAL NOT NULL, ended REAL NOT NULL, bytes INTEGER NOT NULL, whole INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX files_by_age ON files (whole, ended, bytes);
CREATE TABLE state (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION_ID};
"""


def _add_to_counts(row: str, amount: int) -> str:
    """The statement with which a trigger counts its `new` or `old` event. SQLite 3.34 needs the conflict's columns."""
    second = f"CAST({row}.at AS INTEGER)"
    side = f"coalesce({row}.side, {row}.direction, 'entries')"
    return f"""
    INSERT INTO counts
    SELECT span, period, {row}.camera, {row}.name, {side}, {row}.label, {amount}
    FROM (
        SELECT 'hour' AS span, {second} - strftime('%s', {second}, 'unixepoch', 'localtime') % 3600 AS period
        UNION ALL SELECT 'day', strftime('%Y%m%d', {second}, 'unixepoch', 'localtime') + 0
    ) WHERE true
    ON CONFLICT (span, period, camera, region, side, label) DO UPDATE SET count = count + excluded.count;"""


# Triggers keep `counts`, so that they cannot disagree with the events.
_VERSION_2 = f"""
DROP TRIGGER IF EXISTS counting;
CREATE TRIGGER counting AFTER INSERT ON events WHEN new.event IN ('cross', 'enter') BEGIN
    {_add_to_counts("new", 1)}
END;
CREATE TRIGGER recounting AFTER UPDATE OF at ON events WHEN new.event IN ('cross', 'enter') BEGIN
    {_add_to_counts("old", -1)}
    {_add_to_counts("new", 1)}
END;
ALTER TABLE events ADD COLUMN rule TEXT;
ALTER TABLE events ADD COLUMN speed REAL;
CREATE INDEX alerts_by_rule ON events (rule, id) WHERE rule IS NOT NULL;
CREATE TABLE replaced_files (name TEXT PRIMARY KEY) WITHOUT ROWID;
UPDATE state SET key = 'delivered:mqtt', value = '[' || value || ', []]' WHERE key = 'mqtt_sent';
INSERT INTO state SELECT 'time', at FROM events ORDER BY id DESC LIMIT 1;
"""

_STEPS = _VERSION_1, _VERSION_2
VERSION = len(_STEPS)


def upgrade(path: Path) -> None:
    """Make the database, or migrate it in one transaction. Another program's, or a later release's, is refused."""
    with closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as connection:
        (owner,) = connection.execute("PRAGMA application_id").fetchone()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if owner != _APPLICATION_ID and connection.execute("SELECT 1 FROM sqlite_master").fetchall():
            raise InputError(f"{path} is another program's database.", "Choose another `data` folder.")
        if version > VERSION:
            cause = f"{path} has version {version}, and this yoloscope reads version {VERSION}."
            raise InputError(cause, "Update yoloscope.")
        if version == 1 and sqlite3.sqlite_version_info < (3, 35):
            # It comes from a newer SQLite, and this one cannot parse its trigger, not even to drop it.
            connection.executescript(
                "PRAGMA writable_schema = ON; DELETE FROM sqlite_master WHERE name = 'counting';"
                "PRAGMA writable_schema = OFF"
            )
        connection.execute("PRAGMA journal_mode = WAL")
        if version < VERSION:
            connection.executescript(f"BEGIN; {''.join(_STEPS[version:])} PRAGMA user_version = {VERSION}; COMMIT;")
