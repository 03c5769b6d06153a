"""The database's tables, and the steps that bring an older file up to date."""

import sqlite3
from contextlib import closing
from pathlib import Path

from yoloscope.errors import InputError

_APPLICATION_ID = 0x594F4C4F

# An hour or a quarter is named by its start in seconds since the epoch, which tells the two of one name apart when the
# clocks go back. A day is named as 20261231.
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


def _period_keys(at: str) -> dict[str, str]:
    """Give for each span the expression for the period that holds the time in the column `at`."""
    second = f"CAST({at} AS INTEGER)"
    return {
        "15min": f"{second} - {second} % 900",
        "hour": f"{second} - strftime('%s', {second}, 'unixepoch', 'localtime') % 3600",
        "day": f"strftime('%Y%m%d', {second}, 'unixepoch', 'localtime') + 0",
    }


def _add_to_counts(row: str, amount: int) -> str:
    """The statement with which a trigger counts its `new` or `old` event. SQLite 3.34 needs the conflict's columns."""
    rest = f"{row}.camera, {row}.name, coalesce({row}.side, {row}.direction, 'entries'), {row}.label, {amount}"
    values = ", ".join(f"('{span}', {key}, {rest})" for span, key in _period_keys(f"{row}.at").items())
    return f"""
    INSERT INTO counts VALUES {values}
    ON CONFLICT (span, period, camera, region, side, label) DO UPDATE SET count = count + excluded.count;"""


def _add_to_waits(row: str, amount: int) -> str:
    """The same for a visit that has ended."""
    rest = f"{row}.camera, {row}.name, {row}.label, {amount}, {amount} * {row}.seconds"
    values = ", ".join(f"('{span}', {key}, {rest})" for span, key in _period_keys(f"{row}.at").items())
    return f"""
    INSERT INTO waits VALUES {values}
    ON CONFLICT (span, period, camera, region, label) DO UPDATE SET
        visits = visits + excluded.visits, seconds = seconds + excluded.seconds;"""


_EARLIER_WAITS = "".join(
    f"""
    INSERT OR IGNORE INTO waits SELECT '{span}', {key}, camera, name, label, count(*), sum(seconds) FROM events
    WHERE event = 'leave' GROUP BY 2, 3, 4, 5;"""
    for span, key in _period_keys("at").items()
)

# Version 1 has the watched time only by the hour. Of an hour that was watched in part, a quarter is known to have been
# watched only if something happened in it.
_EARLIER_QUARTERS = f"""
INSERT OR IGNORE INTO counts
SELECT '15min', {_period_keys("at")["15min"]}, camera, name, coalesce(side, direction, 'entries'), label, count(*)
FROM events WHERE event IN ('cross', 'enter') GROUP BY 2, 3, 4, 5, 6;
INSERT OR IGNORE INTO watched
SELECT '15min', period + column1, camera, region, seconds / 4 FROM watched, (VALUES (0), (900), (1800), (2700))
WHERE span = 'hour' AND (seconds >= 0.99 * 3600 OR EXISTS (
    SELECT 1 FROM events
    WHERE camera = watched.camera AND name IS NOT NULL AND at >= period + column1 AND at < period + column1 + 900
));"""

# Triggers keep `counts` and `waits`, so that they cannot disagree with the events.
_VERSION_2 = f"""
DROP TRIGGER IF EXISTS counting;
CREATE TABLE waits (
    span TEXT, period INTEGER, camera TEXT, region TEXT, label TEXT, visits INTEGER NOT NULL, seconds REAL NOT NULL,
    PRIMARY KEY (span, period, camera, region, label)
) WITHOUT ROWID;
CREATE TABLE occupancy (
    span TEXT, period INTEGER, camera TEXT, region TEXT, label TEXT,
    seconds REAL NOT NULL, object_seconds REAL NOT NULL, most INTEGER NOT NULL,
    PRIMARY KEY (span, period, camera, region, label)
) WITHOUT ROWID;
{_EARLIER_WAITS}
{_EARLIER_QUARTERS}
CREATE TRIGGER counting AFTER INSERT ON events WHEN new.event IN ('cross', 'enter') BEGIN
    {_add_to_counts("new", 1)}
END;
CREATE TRIGGER recounting AFTER UPDATE OF at ON events WHEN new.event IN ('cross', 'enter') BEGIN
    {_add_to_counts("old", -1)}
    {_add_to_counts("new", 1)}
END;
CREATE TRIGGER timing AFTER INSERT ON events WHEN new.event = 'leave' BEGIN
    {_add_to_waits("new", 1)}
END;
CREATE TRIGGER retiming AFTER UPDATE OF at ON events WHEN new.event = 'leave' BEGIN
    {_add_to_waits("old", -1)}
    {_add_to_waits("new", 1)}
END;
ALTER TABLE events ADD COLUMN rule TEXT;
ALTER TABLE events ADD COLUMN speed REAL;
ALTER TABLE events ADD COLUMN reason TEXT;
ALTER TABLE events ADD COLUMN inside INTEGER;
UPDATE events SET reason = iif(direction IS NULL, 'visit', 'cross') WHERE event = 'alert';
CREATE INDEX outages ON events (camera, id) WHERE event IN ('lost', 'restored');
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
