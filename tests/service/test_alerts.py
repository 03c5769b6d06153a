import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from tests.service.box import NO_CLIPS, Scene, running
from tests.sources.material import result
from yoloscope.regions import Tally, Zone
from yoloscope.service.sinks.alerts import AlertRule, AlertWatch


@pytest.fixture
def alerted(tmp_path):
    """Gives a scene under a rule, and the list of its alerts."""
    with running(tmp_path, top="clips.enabled = false") as box:

        def start(*arguments, at=None, **options):
            alerts, log = [], box.cameras["door"].log
            log._alerts.watches.append(AlertWatch(AlertRule("late", "late", *arguments, **options)))
            events = box.service.events
            events.on_add.append(lambda: alerts.extend(events.after(events.last_id - 1, 1, "late")))
            scene = Scene(box, at=at)
            scene.show(seconds=2)
            return scene, alerts

        yield start


def test_each_visit_that_lasts_gives_one_alert(alerted):
    scene, alerts = alerted("till", 5)
    scene.show(250, seconds=3)
    scene.show(seconds=3)
    assert not alerts
    scene.show(220, seconds=12)
    assert [round(alert.seconds) for alert in alerts] == [5]
    scene.show(220, 290, seconds=7)
    assert len(alerts) == 2
    scene.show(seconds=3)
    scene.show(220, seconds=7)
    assert len(alerts) == 3


def test_whoever_stands_through_an_outage_is_not_reported_again_but_a_newcomer_is(alerted):
    scene, alerts = alerted("till", 1)
    scene.show(220, seconds=3)
    scene.outage(600)
    scene.show(220, seconds=5)
    assert len(alerts) == 1
    scene.outage(5)
    scene.show(290, seconds=3)
    assert len(alerts) == 2


def test_a_stuttering_camera_raises_its_alert(alerted):
    scene, alerts = alerted("till", 12)
    for start in (210, 260, 210, 260):
        scene.walk(start, start + 40)
        scene.at += 6
    assert len(alerts) == 1


ALERT = f'{NO_CLIPS}\n[[alerts]]\nname = "late"\nregion = "till"\nseconds = 1\n'


def story(box):
    return [(event.event, event.track_id) for event in box.service.events.after(0, 100) if event.name]


@pytest.mark.parametrize("old_database", [False, True])
def test_objects_at_rest_and_their_alerts_outlast_a_restart(tmp_path, old_database):
    if old_database:
        (tmp_path / "data").mkdir()
        with closing(sqlite3.connect(tmp_path / "data" / "yoloscope.db")) as connection:
            connection.executescript(Path(__file__).with_name("version_1.sql").read_text())
    poster, visitor, newcomer = 215, 255, 295
    with running(tmp_path, top=ALERT) as box:
        earlier, scene = len(story(box)), Scene(box)
        assert bool(earlier) == old_database
        scene.show(poster, seconds=3)
        scene.show(poster, visitor, seconds=3)
    with running(tmp_path, top=ALERT) as box:
        scene = Scene(box, at=scene.at + 60)
        scene.show(poster, visitor, newcomer, seconds=3)
        assert box.cameras["door"].log.occupancy() == {"till": 3}
        scene.show(poster, newcomer, seconds=3)
        assert story(box)[earlier:] == [("enter", 2), ("alert", 2), ("alert", 3), ("leave", 2)]


@pytest.mark.parametrize("saved", ["{", '{"version": 99}'])
def test_a_saved_scene_that_cannot_be_read_is_passed_over(tmp_path, saved):
    with running(tmp_path, top=ALERT) as box:
        box.database.set_state("scene:door", saved)
    with running(tmp_path, top=ALERT) as box:
        Scene(box).show(250, seconds=3)
        assert (story(box), box.cameras["door"].log.occupancy()) == ([], {"till": 1})


@pytest.mark.parametrize(("x", "count"), [(22, 1), (100, 2)])
def test_a_new_track_where_one_has_just_gone_missing_is_the_same_visit(x, count):
    watch, alerts = AlertWatch(AlertRule("late", "late", "till")), []
    for track_id, left in ((1, 20), (2, x)):
        seen = result(boxes=[(left, 10, left + 30, 90)])
        visits = dict.fromkeys({1, track_id}, ("person", 0.0))
        detections = replace(seen.detections, track_ids=np.array([track_id]))
        alerts += watch.visits(
            replace(seen, detections=detections, tallies=(Tally(Zone("till", ()), visits=visits),)), 0
        )
    assert len(alerts) == count


def test_a_line_alerts_once_for_each_object_that_reaches_the_side(alerted):
    scene, alerts = alerted("gate", side="out")
    scene.walk(100, 190)
    assert not alerts
    for _ in range(2):
        scene.walk(190, 100)
        scene.walk(100, 190)
    assert [(alert.event, alert.alert, alert.side) for alert in alerts] == [("alert", "late", "out")]


def test_a_visit_that_runs_into_the_hours_alerts_when_they_begin(alerted):
    scene, alerts = alerted("till", 1, between=(20 * 60, 7 * 60), at=datetime(2024, 5, 1, 19, 59, 50).timestamp())
    scene.show(250, seconds=12)
    assert [time.strftime("%X", time.localtime(alert.at)) for alert in alerts] == ["20:00:00"]


@pytest.mark.parametrize(
    ("between", "inside"), [((1200, 420), [0, 6, 20, 23]), ((420, 1200), [7, 19]), ((0, 1440), [0, 6, 7, 19, 20, 23])]
)
def test_hours_may_pass_midnight_and_classes_narrow_an_alert(between, inside):
    rule = AlertRule("late", "late", "till", labels=frozenset({"person"}), between=between)
    times = {hour: datetime(2024, 5, 1, hour).timestamp() for hour in (0, 6, 7, 19, 20, 23)}
    assert [hour for hour, at in times.items() if rule.applies("person", at)] == inside
    assert not any(rule.applies("cat", at) for at in times.values())
