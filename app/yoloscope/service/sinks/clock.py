"""The box's own time, which does not follow the system clock through a jump until that has proved right."""

import sqlite3
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from yoloscope.service.sinks.database import Database
from yoloscope.service.sinks.occupancy import move_occupancy
from yoloscope.service.sinks.periods import add_watched, key_of
from yoloscope.service.sinks.worker import Worker

_MINUTE, _HOUR, _DAY = 60.0, 3600.0, 86_400.0
_JUMP_SECONDS = _MINUTE
"""A smaller step of the system clock is followed at once."""
_LEAST_WAIT_SECONDS = 10 * _MINUTE
_SUSPICIOUS_OFF_SECONDS = 30 * _DAY
_SAVE_SECONDS = 10.0


def uptime() -> float:
    """Seconds on a clock that nobody can set. Unlike `time.monotonic`, it goes on while the machine sleeps."""
    if sys.platform == "win32":
        return time.monotonic()
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def installed_at() -> float:
    """When this program was installed, less a day for archives that keep local times. It cannot be earlier now."""
    return Path(__file__).stat().st_mtime - _DAY


class Clock(Worker):
    """Gives the time for every record, and moves the records when that time proves to have been wrong.

    A box with no battery starts in the past. Its time is then a guess, which goes on from the time that was last saved,
    and is given up as soon as the system clock is set. Any other jump is followed only once it has lasted.
    """

    def __init__(self, database: Database) -> None:
        super().__init__("clock", 0.5)
        self.lock = threading.RLock()
        """Hold it from reading the time until the record is queued, so that no record is left behind by a move."""
        self.on_move: list[Callable[[], None]] = []
        """Called with the lock held, once the records have been moved."""
        self._database = database
        self._saved_at = 0.0
        system_time = time.time()
        saved: float = database.state("time", system_time)
        guessed_since: float | None = database.state("time_guessed_since", None)
        self._installed_at = installed_at()
        self._earliest = max(self._installed_at, saved - _JUMP_SECONDS)
        self.is_guess = guessed_since is not None or system_time < self._earliest
        now = saved + _SAVE_SECONDS if self.is_guess else system_time  # The last run may have gone on for that long.
        self._offset = now - uptime()
        self._since = now if guessed_since is None else guessed_since
        """The records from this time on stand or fall with the present one."""
        self._unproven_seconds = max(0.0, now - database.state("proven_time", saved))
        self._off_seconds = now - saved
        self._steady_since = uptime()
        self._jumped_at: float | None = None
        """The box's time at which the system clock jumped away from it."""
        self._errors = (0.0, 0.0)
        """By how much the system clock was ahead before its last jump, and after it."""
        self.step()
        self.start()

    def now(self) -> float:
        """Seconds since the epoch."""
        return uptime() + self._offset

    def proven_time(self) -> float:
        """A time that has surely come, by which files are aged.

        What lies between two runs, or was jumped over, may be a wrong clock. It counts after an hour without a jump.
        """
        with self.lock:
            return self.now() - self._unproven_seconds

    def corrected(self, wall_time: float) -> float:
        """The box's time for a recent reading of the system clock, from before or after its last jump."""
        with self.lock:
            self._measure_error()
            now = self.now()
            return min((wall_time - error for error in self._errors), key=lambda at: abs(at - now))

    def step(self) -> None:
        with self.lock:
            self._check()
            if not self.is_guess and self._jumped_at is None and uptime() - self._steady_since > _HOUR:
                self._unproven_seconds = 0.0
            if uptime() - self._saved_at > _SAVE_SECONDS:
                self._save()

    def _measure_error(self) -> float:
        """By how many seconds the system clock is ahead of the box's time."""
        error = time.time() - self.now()
        if abs(error - self._errors[1]) > _JUMP_SECONDS:
            self._errors = self._errors[1], error
            self._jumped_at = self.now()
        return error

    def _check(self) -> None:
        """Follow the system clock if it is time to."""
        error = self._measure_error()
        takes_back_unproven_time = _JUMP_SECONDS < -error < self._unproven_seconds + _JUMP_SECONDS
        if self.now() + error >= self._earliest and (self.is_guess or takes_back_unproven_time):
            self._follow(error, self._since)
        elif abs(error) <= _JUMP_SECONDS:
            self._offset += error
            self._since = min(self._since, self.now())
            self._jumped_at = None
            self._errors = self._errors[0], 0.0
        elif self._jumped_at is not None and self.now() + error >= self._installed_at:
            self._follow_if_lasting(error, self._jumped_at)
        self.problem = self._describe(error)

    def _follow_if_lasting(self, error: float, jumped_at: float) -> None:
        lasted_before = jumped_at - self._since
        wait_seconds = max(_LEAST_WAIT_SECONDS, min(lasted_before, abs(error), _DAY))
        if self.now() - jumped_at > wait_seconds:
            # A time that stood for a day was right, and the machine has been paused or has drifted since.
            was_right = lasted_before >= _DAY and not self.is_guess
            self._follow(error, jumped_at if was_right else self._since)

    def _follow(self, seconds: float, since: float) -> None:
        """Take on the system clock's time, and move the records from `since` on with it."""
        self._database.change(partial(_move_records, since=since, until=self.now(), seconds=seconds))
        self._offset += seconds
        self._since = since + seconds
        self._unproven_seconds = max(0.0, self._unproven_seconds + seconds)
        self._steady_since = uptime()
        self._errors = self._errors[0] - seconds, 0.0
        self.is_guess, self._jumped_at = False, None
        self._save()
        self._database.commit()
        for listener in self.on_move:
            listener()

    def _describe(self, error: float) -> str | None:
        if self.is_guess:
            return (
                "The clock is wrong: it is in the past. Counting goes on, and the times are put right when it is set. "
                "Check that the box reaches a time server."
            )
        if self._jumped_at is not None:
            return (
                f"The clock is wrong: it has jumped {duration_text(abs(error))} {'ahead' if error > 0 else 'back'}. "
                "The box keeps its own time, and takes on the new one only if that lasts."
            )
        if min(self._off_seconds, self._unproven_seconds) > _SUSPICIOUS_OFF_SECONDS:
            return (
                f"The clock is wrong, unless the box was off for {duration_text(self._off_seconds)}. If it is, set it "
                "within an hour of the start, or clips will be deleted for their age."
            )
        return None

    def _save(self) -> None:
        self._saved_at = uptime()
        self._database.set_state("time", self.now())
        self._database.set_state("proven_time", self.proven_time())
        self._database.set_state("time_guessed_since", self._since if self.is_guess else None)

    def close(self) -> None:
        self.stop()
        self._save()


def _move_records(connection: sqlite3.Connection, since: float, until: float, seconds: float) -> None:
    """Move the events, files, watched time and occupancy from between `since` and `until` by this many seconds."""
    values = {"seconds": seconds, "since": since, "until": until}
    connection.execute("UPDATE events SET at = at + :seconds WHERE at BETWEEN :since AND :until", values)
    connection.execute("DELETE FROM counts WHERE count = 0")
    connection.execute("DELETE FROM waits WHERE visits = 0")
    move_occupancy(connection, since, until, seconds)
    connection.execute(
        "UPDATE files SET began = began + :seconds, ended = ended + :seconds WHERE ended BETWEEN :since AND :until",
        values,
    )
    query = "SELECT period, camera, region, seconds FROM watched WHERE span = '15min' AND period BETWEEN ? AND ?"
    for key, camera, region, watched in connection.execute(query, (key_of("15min", since), until)).fetchall():
        start, end = max(key, since), min(key + 15 * _MINUTE, until)
        if start < end:
            share = min(1.0, watched / (end - start))
            add_watched(connection, camera, region, start, end, -share)
            add_watched(connection, camera, region, start + seconds, end + seconds, share)
    connection.execute("DELETE FROM watched WHERE seconds < 0.01")


def duration_text(seconds: float) -> str:
    if seconds >= 2 * _DAY:
        return f"{seconds / _DAY:.0f} days"
    if seconds >= 2 * _HOUR:
        return f"{seconds / _HOUR:.0f} hours"
    return f"{seconds / _MINUTE:.0f} min" if seconds >= 2 * _MINUTE else f"{seconds:.0f} s"
