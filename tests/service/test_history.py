import csv
import io
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

import pytest

from benchmarks.serve_rig import until
from tests.service.box import HOSTILE, NO_CLIPS, Scene, record, running
from yoloscope.regions import Tally, Zone
from yoloscope.service.sinks.occupancy import add_occupancy
from yoloscope.sinks.records.counts import occupancies

BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def series(box, side="in", **query):
    rows = box.json("/api/counts", **query)
    return {row["period"]: (row["count"], row["watched"]) for row in rows if row["side"] == side}


@pytest.mark.parametrize(
    ("zone", "day", "midnight", "hours", "around"),
    [
        (BERLIN, "2024-10-27", "2024-10-26T22:00", 25, ["02:00:00+02:00", "02:00:00+01:00"]),
        (BERLIN, "2024-03-31", "2024-03-30T23:00", 23, ["03:00:00+02:00", "04:00:00+02:00"]),
        ("<+0545>-5:45", "2024-06-01", "2024-05-31T18:15", 24, ["02:00:00+05:45", "03:00:00+05:45"]),
        ("<-04>4<-03>,M9.1.6/24,M4.1.6/24", "2024-09-08", "2024-09-08T04:00", 23, ["03:00:00-03:00", "04:00:00-03:00"]),
    ],
)
def test_hours_and_days_are_local_ones_also_when_the_clocks_change(
    tmp_path, time_zone, zone, day, midnight, hours, around
):
    time_zone(zone)
    with running(tmp_path, top=NO_CLIPS) as box:
        times = [utc(midnight) + 3600 * hour + second for hour in range(-1, 27) for second in (0, 3599.9)]
        for at in times:
            record(box, at=at)
        by_hour = {name: count for name, (count, _) in series(box, since=day, until=day + "T23:59").items()}
        assert list(by_hour.values()) == [2] * hours
        assert list(by_hour)[2:4] == [f"{day}T{hour}" for hour in around]
        assert series(box, by="day", since=day, until=day + "T12:00")[day][0] == 2 * hours


def test_an_outage_is_unknown_and_a_quiet_hour_is_zero(tmp_path, time_zone):
    time_zone("UTC")
    with running(tmp_path, top=NO_CLIPS) as box:
        scene = Scene(box, at=utc("2024-05-01T09:59:52.6"))
        scene.show(seconds=14.6)
        scene.outage(2 * 3600)
        scene.walk(100, 190)
        scene.outage(0)
        found = list(series(box, since="2024-05-01T09:00", until="2024-05-01T13:00").values())
    assert found == [(0, 0.002), (0, 0.002), (None, 0), (1, 0.001)]


def test_restarts_and_outages_keep_todays_counts_and_add_no_entries(tmp_path):
    for _ in range(2):
        with running(tmp_path, top=NO_CLIPS) as box:
            scene = Scene(box)
            scene.show(250, seconds=2)
            scene.outage(5)
            scene.show(250, seconds=2)
            for x in range(120, 190, 10):
                scene.show(x, 250)
            (camera,) = box.json("/api/cameras")
            drawn = box.cameras["door"].log.latest.counts
            kinds = [event["event"] for event in box.json("/api/events")]
    assert (
        camera["counts"]
        == drawn
        == {"gate": {"in": 2, "out": 0}, "till": {"inside": 1, "entries": 0, "inside:person": 1}}
    )
    assert sorted(kinds) == sorted(["lost", "restored", "cross"] * 2 + ["restarted"])


def test_events_come_newest_first_and_can_be_filtered(tmp_path, time_zone):
    time_zone(BERLIN)
    with running(tmp_path, "door", "yard", top=NO_CLIPS) as box:
        for hour, camera in enumerate(["door", "yard", "door", "door"]):
            record(box, camera=camera, at=utc(f"2024-01-01T0{hour}:00"))

        def ids(**query):
            return [event["id"] for event in box.json("/api/events", **query)]

        assert ids() == [4, 3, 2, 1]
        assert ids(camera="door", limit=2) == [4, 3]
        assert ids(camera="door", before=3) == [1]
        assert ids(since="2024-01-01T03:00") == ids(since="2024-01-01T02:00Z") == ids(since=1704074400) == [4, 3]
        assert ids(until="2024-01-01T03:00") == [2, 1]
        assert ids(since="2024-01-01T03:00:00.000 01:00") == [4, 3]
        for query in ("events?limit=-1", "events?since=soon", "counts?by=week", "counts?format=xls"):
            assert box.client.get(f"/api/{query}").status_code == 400
        assert box.client.get("/api/counts", params={"camera": "' OR 1=1 --"}).status_code == 404
        assert box.json("/api/counts", since=10**20) == box.json("/api/counts", until=5) == []


def test_the_csv_has_the_same_rows_and_no_formula(tmp_path):
    with running(tmp_path, HOSTILE, top=NO_CLIPS) as box:
        record(box, camera=HOSTILE, label="@cat")
        record(box, camera=HOSTILE, count=2)
        expected = box.json("/api/counts", by="day")
        rows = list(csv.DictReader(io.StringIO(box.client.get("/api/counts?by=day&format=csv").text[1:])))
        assert box.client.get("/api/counts?format=csv").content.startswith(b"\xef\xbb\xbfperiod,")
    assert [list(row) for row in rows] == [list(expected[-1])] * len(expected)
    assert [(row["camera"], row["class"], row["count"]) for row in rows[:2]] == [
        (f"'{HOSTILE}", "'@cat", "1"),
        (f"'{HOSTILE}", "person", "2"),
    ]


def test_quarters_add_up_to_their_hour_also_when_the_clocks_go_back(tmp_path, time_zone):
    time_zone(BERLIN)
    with running(tmp_path, top=NO_CLIPS) as box:
        for number in range(8):
            record(box, count=number + 1, at=utc("2024-10-27T00:00") + 900 * number + 899.9 * (number % 2))
        hours = {"since": "2024-10-27T00:00Z", "until": "2024-10-27T02:00Z"}
        quarters = {name: count for name, (count, _) in series(box, by="15min", **hours).items()}
        assert list(quarters.values()) == [1, 2, 3, 4, 5, 6, 7, 8]
        assert list(quarters)[3:5] == ["2024-10-27T02:45:00+02:00", "2024-10-27T02:00:00+01:00"]
        assert [count for count, _ in series(box, **hours).values()] == [10, 26]


def test_a_zone_has_its_occupancy_and_waits(tmp_path, time_zone):
    time_zone("UTC")
    with running(tmp_path, top=NO_CLIPS) as box:
        scene = Scene(box, at=utc("2024-05-01T10:14:40"))
        scene.show(seconds=4)
        scene.show(220, seconds=4)
        scene.show(220, 290, seconds=4)
        scene.show(seconds=20)
        scene.outage()
        query = {"region": "till", "since": "2024-05-01T10:00", "until": "2024-05-01T10:45"}
        busy, quiet, unwatched = (
            [row[key] for key in ("count", "mean_inside", "most_inside", "mean_seconds")]
            for row in box.json("/api/counts", by="15min", **query)
        )
        (hour,) = box.json("/api/counts", **query)
        assert "mean_inside" not in box.json("/api/counts", **query | {"region": "gate"})[0]
    assert busy == [2, pytest.approx(12 / 20, abs=0.15), 2, pytest.approx(6, abs=0.5)]
    assert (quiet, unwatched) == ([0, 0, 0, None], [None] * 4)
    assert hour["mean_inside"] == pytest.approx(busy[1] * 20 / 32, abs=0.02)


def test_classes_come_apart_alone_or_together(tmp_path, time_zone):
    time_zone("UTC")
    at = utc("2024-05-01T10:00")
    moments = [{"car": 2}, {"person": 2, "car": 1}, {}, {"person": 1}]
    with running(tmp_path, top=NO_CLIPS) as box:
        for number, inside in enumerate(moments):
            figures = dict(occupancies([Tally(Zone("till", ()), inside=inside)], 10))
            box.database.change(partial(add_occupancy, camera="door", figures=figures, start=at + number, end=at + 9))
        for label, seconds in (("person", 10), ("person", 20), ("car", 90)):
            record(box, at=at, event="enter", name="till", label=label, side=None, direction=None)
            record(box, at=at, event="leave", name="till", label=label, seconds=seconds)

        def figures(**query):
            rows = box.json("/api/counts", by="day", region="till", until="2024-05-02", since=0, **query)
            keys = "count", "mean_inside", "most_inside", "mean_seconds"
            return {row["class"]: [row[key] for key in keys] for row in rows}

        assert figures() == {"car": [1, 0.75, 2, 90], "person": [2, 0.75, 2, 15]}
        assert figures(**{"class": "car"}) == {"car": [1, 0.75, 2, 90]}
        assert figures(**{"class": "cat"}) == {"cat": [None, 0, 0, None]}
        assert figures(together="true") == {None: [3, 1.5, 3, 40]}
        assert box.json("/api/regions") == [
            {"camera": "door", "region": "gate", "is_zone": False, "classes": []},
            {"camera": "door", "region": "till", "is_zone": True, "classes": ["car", "person"]},
        ]


def test_counts_wait_in_memory_while_the_database_cannot_be_written(tmp_path):
    with running(tmp_path, top=NO_CLIPS) as box:
        with closing(sqlite3.connect(box.database.path)) as other:
            other.execute("BEGIN EXCLUSIVE")
            Scene(box).walk(120, 190)
            assert "Counts cannot be saved" in until(box.problems)[0]
            assert box.client.get("/api/cameras").json()[0]["counts"]["gate"]["in"] == 1
        assert len(box.json("/api/events")) == 1
        assert not box.problems()


def test_no_request_reads_through_all_events(tmp_path, monkeypatch):
    """SQLite's steps stand in for time. Reading each event would take several."""
    steps, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(1000), 1000)
        return connection

    with running(tmp_path, top=NO_CLIPS) as box:
        with closing(connect(box.database.path)) as connection, connection:
            rows = ((time.time() - number,) for number in range(10_000, 0, -1))
            connection.executemany(
                "INSERT INTO events (camera, at, event, name, side, label) "
                "VALUES ('door', ?, 'cross', 'gate', 'in', '')",
                rows,
            )
        monkeypatch.setattr(sqlite3, "connect", counting)
        assert sum(count or 0 for count, _ in series(box).values()) == 10_000
        for query in (
            {},
            {"camera": "door"},
            {"alerts": "true", "camera": "door"},
            {"before": 5},
            {"since": "2999-01-01"},
        ):
            box.json("/api/events", limit=5, **query)
    assert sum(steps) < 10_000
