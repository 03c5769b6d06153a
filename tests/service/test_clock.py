"""The system clock jumps, in this process only."""

import time
from datetime import UTC, datetime

import pytest

from benchmarks.serve_rig import until
from tests.service.box import Scene, running
from yoloscope.service.sinks import clock

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400
NOON = datetime(2030, 5, 1, 12, 30, tzinfo=UTC).timestamp()


class Machine:
    """Its true time begins at `NOON`, and its clock is ahead of that by `error`."""

    def __init__(self, monkeypatch):
        self.error = 0
        self._offset = NOON - time.monotonic()
        monkeypatch.setattr(clock, "uptime", self.true_time)
        monkeypatch.setattr(clock, "installed_at", lambda: NOON - 100 * DAY)
        monkeypatch.setattr(time, "time", lambda: self.true_time() + self.error)

    def true_time(self):
        return time.monotonic() + self._offset

    def wait(self, box, seconds):
        box.clock.step()
        with box.clock.lock:
            self._offset += seconds
        box.clock.step()

    def set_error(self, box, seconds):
        with box.clock.lock:
            self.error = seconds
        box.clock.step()


@pytest.fixture
def machine(monkeypatch, time_zone):
    time_zone("UTC")
    return Machine(monkeypatch)


def walk_in(machine, box):
    """Somebody has crossed the gate in the last few seconds, and their thumbnail is on the disk."""
    machine.wait(box, 10)
    scene = Scene(box, at=time.time() - 5)
    scene.walk(120, 190)
    scene.outage(0)
    thumbnail = next(event["thumbnail"] for event in box.json("/api/events") if event["event"] == "cross")
    until(lambda: box.store.path_of(thumbnail[1:]))


def today(box):
    return box.json("/api/cameras")[0]["counts"]["gate"]["in"]


def counts(box, by="day"):
    rows = box.json("/api/counts", by=by)
    return {row["period"][:13]: row["count"] for row in rows if row["side"] == "in" and row["count"] is not None}


def thumbnails_left(box):
    box.store._prune()
    return len(list(box.store.folder.rglob("*.jpg")))


def says_the_clock_is_wrong(box):
    return any("The clock is wrong" in text for text in box.json("/api/status")["problems"])


@pytest.mark.parametrize("error", [YEAR, 20 * DAY, 13 * HOUR, -13 * HOUR, -YEAR, -NOON + DAY])
def test_a_jump_that_passes_changes_nothing(tmp_path, machine, error):
    with running(tmp_path, top="clips.keep_days = 0.5") as box:
        walk_in(machine, box)
        machine.set_error(box, error)
        walk_in(machine, box)
        assert says_the_clock_is_wrong(box)
        assert (today(box), counts(box), thumbnails_left(box)) == (2, {"2030-05-01": 2}, 2)
        machine.set_error(box, 0)
        walk_in(machine, box)
        assert not box.problems()
        assert (today(box), counts(box, "hour"), thumbnails_left(box)) == (3, {"2030-05-01T12": 3}, 3)


@pytest.mark.parametrize("error", [-NOON + DAY, -YEAR, -2 * DAY])
def test_a_box_that_starts_in_the_past_goes_on_and_is_put_right(tmp_path, machine, error):
    with running(tmp_path) as box:
        walk_in(machine, box)
    machine._offset += 2 * HOUR
    machine.error = error
    with running(tmp_path) as box:
        walk_in(machine, box)
        assert says_the_clock_is_wrong(box)
        assert (today(box), counts(box)) == (2, {"2030-05-01": 2})
        machine.set_error(box, 0)
        assert not box.problems()
        machine.wait(box, 2 * HOUR)
        assert (today(box), thumbnails_left(box)) == (2, 2)
        assert counts(box, "hour") == {"2030-05-01T12": 1, "2030-05-01T14": 1}


@pytest.mark.parametrize("restarts", [False, True])
def test_a_new_box_that_starts_in_1970_keeps_what_it_counted(tmp_path, machine, restarts):
    machine.error = -NOON + DAY
    with running(tmp_path) as box:
        walk_in(machine, box)
        assert says_the_clock_is_wrong(box)
        if not restarts:
            machine.set_error(box, 0)
            assert today(box) == 1
    machine.error = 0
    with running(tmp_path) as box:
        machine.wait(box, 2 * HOUR)
        assert (today(box), counts(box), thumbnails_left(box)) == (1, {"2030-05-01": 1}, 1)


def test_a_box_that_starts_where_it_stopped_takes_on_the_true_time_once_that_has_lasted(tmp_path, machine):
    """A Raspberry Pi does so. Yesterday's visitor stays yesterday's."""
    with running(tmp_path) as box:
        walk_in(machine, box)
    machine._offset += DAY
    machine.error = -DAY
    with running(tmp_path) as box:
        walk_in(machine, box)
        machine.set_error(box, 0)
        machine.wait(box, 11 * 60)
        assert not box.problems()
        assert (today(box), counts(box)) == (1, {"2030-05-01": 1, "2030-05-02": 1})


def test_a_time_that_stood_for_days_outlasts_hours_of_a_wrong_clock_and_is_never_moved(tmp_path, machine):
    with running(tmp_path) as box:
        walk_in(machine, box)
        machine.wait(box, 3 * DAY)
        machine.set_error(box, 10 * DAY)
        machine.wait(box, 5 * HOUR)
        walk_in(machine, box)
        assert counts(box) == {"2030-05-01": 1, "2030-05-04": 1}
        machine.wait(box, DAY)
        assert counts(box) == {"2030-05-01": 1, "2030-05-14": 1}
        assert thumbnails_left(box) == 2


def test_a_box_that_starts_a_year_ahead_is_put_right_at_once(tmp_path, machine):
    with running(tmp_path) as box:
        walk_in(machine, box)
    machine.error = YEAR
    with running(tmp_path) as box:
        walk_in(machine, box)
        assert says_the_clock_is_wrong(box)
        machine.set_error(box, 0)
        assert not box.problems()
        machine.wait(box, 2 * HOUR)
        assert (today(box), counts(box), thumbnails_left(box)) == (2, {"2030-05-01": 2}, 2)


def test_the_time_between_two_runs_ages_files_only_once_the_clock_has_held_for_an_hour(tmp_path, machine):
    with running(tmp_path) as box:
        walk_in(machine, box)
    machine.error = YEAR
    for _ in range(2):
        with running(tmp_path) as box:
            machine.wait(box, 20 * 60)
            assert thumbnails_left(box) == 1
    with running(tmp_path) as box:
        machine.wait(box, 61 * 60)
        assert thumbnails_left(box) == 0


def test_counts_from_a_time_that_is_still_to_come_are_not_hidden(tmp_path, machine):
    with running(tmp_path) as box:
        walk_in(machine, box)
    machine.error = -30 * DAY
    with running(tmp_path) as box:
        machine.wait(box, 11 * 60)
        assert box.json("/api/status")["time"].startswith("2030-04-01")
        assert counts(box)["2030-05-01"] == 1


def test_todays_counts_start_again_at_midnight(tmp_path, machine):
    with running(tmp_path) as box:
        walk_in(machine, box)
        machine.wait(box, 12 * HOUR)
        assert today(box) == 0
        walk_in(machine, box)
        assert (today(box), counts(box)) == (1, {"2030-05-01": 1, "2030-05-02": 1})
