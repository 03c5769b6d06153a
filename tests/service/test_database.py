import re
import shutil
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.serve_rig import until
from tests.service.box import NO_CLIPS, record, running
from yoloscope.service.sinks import worker
from yoloscope.service.sinks.database import Database


def ids(box):
    return [event["id"] for event in box.json("/api/events") if event["event"] != "restarted"]


def total(box):
    return sum(row["count"] or 0 for row in box.json("/api/counts", by="day"))


def spoil_table(path, table):
    """Overwrite its first page, as a failing memory card does."""
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xaa" * 4096)


@pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 35), reason="the first release needed SQLite 3.35")
def test_a_database_of_the_first_release_opens_whole_and_counts_on(tmp_path, time_zone):
    time_zone("UTC")
    (tmp_path / "data").mkdir()
    with closing(sqlite3.connect(tmp_path / "data" / "yoloscope.db")) as old:
        old.executescript(Path(__file__).with_name("version_1.sql").read_text())
    with running(tmp_path, top=NO_CLIPS) as box:
        events = box.json("/api/events")
        assert [event["event"] for event in events] == ["lost", "leave", "alert", "enter", "cross"]
        assert (box.database.state("id", None), box.database.state("delivered:mqtt", None)) == (
            "405c14758fe0",
            "[2, []]",
        )
        assert len(box.database.read("SELECT * FROM files")) == 3
        record(box, at=1714557700)
        rows = box.json("/api/counts", since="2024-05-01T10:00", until="2024-05-01T11:00")
        assert [(row["side"], row["count"], row["watched"]) for row in rows] == [
            ("in", 2, 0.001),
            ("out", 0, 0.001),
            ("entries", 1, 0.001),
        ]
        assert events[2]["reason"] == "visit"
        quarters = box.json(
            "/api/counts", by="15min", region="till", since="2024-05-01T10:00", until="2024-05-01T10:30"
        )
        assert [(row["count"], row["mean_seconds"], row["mean_inside"]) for row in quarters] == [
            (1, 1.0, None),
            (None, None, None),
        ]
        assert not box.database.problems()


def test_the_quarters_of_an_hour_that_the_first_release_watched_whole_are_known(tmp_path, time_zone):
    time_zone("UTC")
    (tmp_path / "data").mkdir()
    with closing(sqlite3.connect(tmp_path / "data" / "yoloscope.db")) as old:
        old.executescript(Path(__file__).with_name("version_1.sql").read_text() + "UPDATE watched SET seconds = 3600")
    with running(tmp_path, top=NO_CLIPS) as box:
        rows = box.json("/api/counts", by="15min", region="till", since="2024-05-01T10:00", until="2024-05-01T11:15")
    assert [(row["count"], row["watched"]) for row in rows] == [(1, 1), (0, 1), (0, 1), (0, 1), (None, 0)]


def test_every_upsert_names_its_conflict_as_sqlite_3_34_needs():
    sources = "".join(path.read_text("utf-8") for path in Path(worker.__file__).parent.parent.rglob("*.py"))
    assert set(re.findall(r"ON CONFLICT\s*(.)", sources)) == {"("}


@pytest.mark.parametrize("deleted", ["yoloscope.db", "yoloscope.db*", ""])
def test_a_deleted_database_is_begun_again(tmp_path, deleted):
    with running(tmp_path, top=NO_CLIPS) as box:
        record(box)
        assert ids(box) == [1]
        with box.database._committing:
            for path in (tmp_path / "data").glob(deleted) if deleted else ():
                path.unlink()
            if not deleted:
                shutil.rmtree(tmp_path / "data")
        assert box.client.get("/api/events").json() == []
        record(box)
        (problem,) = box.json("/api/status")["problems"]
        assert "deleted" in problem
        until(lambda: problem in [notice.text for notice in box.notices])
    with running(tmp_path, top=NO_CLIPS) as box:
        assert ids(box) == [2]


def test_nothing_is_lost_with_the_write_ahead_log_alone(tmp_path):
    with running(tmp_path, top=NO_CLIPS) as box:
        record(box)
        assert ids(box) == [1]
        with box.database._committing:
            (tmp_path / "data" / "yoloscope.db-wal").unlink()
        record(box)
        assert (ids(box), box.problems()) == ([2, 1], [])


@pytest.mark.parametrize("is_running", [False, True])
def test_a_damaged_database_is_kept_and_its_counts_go_into_a_new_one(tmp_path, is_running):
    path = tmp_path / "data" / "yoloscope.db"
    with running(tmp_path, top=NO_CLIPS) as box:
        record(box, count=3)
    if not is_running:
        spoil_table(path, "events")
    with running(tmp_path, top=NO_CLIPS) as box:
        if is_running:
            spoil_table(path, "events")
        assert ids(box) == []
        record(box)
        assert (ids(box), total(box)) == ([5], 4)  # A receiver takes an id that it has had for a repeat.
        (kept,) = path.parent.glob("*.damaged-*[0-9a-f]")
        assert f"damaged. It is kept as {kept.name}" in box.problems()[0]
    assert b"\xaa" * 4096 in kept.read_bytes()


def test_a_file_that_is_no_database_is_kept_too(tmp_path):
    (tmp_path / "yoloscope.db").write_bytes(b"not a database" * 100)
    with closing(Database(tmp_path)) as database:
        assert database.read("SELECT count(*) FROM events") == [(0,)]
    assert [path.read_bytes() for path in tmp_path.glob("*.damaged-*[0-9a-f]")] == [b"not a database" * 100]


def test_a_record_that_cannot_be_saved_holds_up_no_other(tmp_path):
    with running(tmp_path, top=NO_CLIPS) as box:
        record(box, label="\udce9")
        record(box)
        assert ids(box) == [2]
        assert "left out" in box.problems()[0]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize(
    ("part", "fault", "said"),
    [
        ("database", SystemExit, "has stopped"),
        ("database", None, "hangs"),
        ("clock", SystemExit, "has stopped"),
        ("clip storage", KeyError, "fails"),
        ("clips of door", KeyError, "fails"),
    ],
)
def test_a_thread_that_dies_fails_or_hangs_shows_everywhere(tmp_path, monkeypatch, part, fault, said):
    released = threading.Event()

    def step():
        if fault:
            raise fault
        thread._stepped_at = time.monotonic() - 1000
        released.wait()

    with running(tmp_path) as box, monkeypatch.context() as patch:
        assert box.client.get("/healthz").status_code == 200
        (thread,) = (each for each in box.workers if each.name == part)
        patch.setattr(thread, "step", step)
        thread.wake()
        try:
            assert f"for the {part} {said}" in until(lambda: box.json("/api/status")["problems"])[0]
            assert box.client.get("/healthz").status_code == 503
            assert f'yoloscope_part_up{{part="{part}"}} 0.0' in box.client.get("/metrics").text
        finally:
            released.set()
