import shutil
import time
from contextlib import contextmanager

import pytest

from benchmarks.serve_rig import Hook, until
from tests.service.box import NO_CLIPS, Scene, record, running
from yoloscope.service.sinks import event_log
from yoloscope.service.sinks.webhook import Webhook

ID_BEFORE_FIRST = event_log._id_before_first
"""The real one. Other tests count from 1."""


@pytest.fixture
def hook():
    with Hook() as server:
        yield server


@contextmanager
def alerting(folder, *urls):
    rules = ", ".join(f'{{name = "late", region = "till", webhook = "{url}/hunter2"}}' for url in urls)
    with running(folder, top=f"{NO_CLIPS}\nalerts = [{rules}]") as box:
        yield box


def alert(box, **fields):
    record(box, event="alert", name="till", alert="late", rule='"late"', **fields)


def ids(hook):
    return sorted(body["id"] for body in hook.bodies)


def test_rules_of_one_name_each_have_their_own_alerts(tmp_path, hook):
    with Hook() as other, alerting(tmp_path, hook.url, other.url) as box:
        Scene(box).walk(170, 260)
        until(lambda: hook.bodies and other.bodies)
    assert [body["text"] for body in hook.bodies + other.bodies] == ["late: person in till for 0 s, at door"] * 2


def test_no_id_comes_again_after_the_database_is_deleted_between_two_runs(tmp_path, hook, monkeypatch):
    monkeypatch.setattr(event_log, "_id_before_first", ID_BEFORE_FIRST)
    for run in (1, 2):
        with alerting(tmp_path, hook.url) as box:
            alert(box, count=3)
            until(lambda count=3 * run: len(hook.bodies) == count)
            newest, *older = box.json("/api/events")
            assert box.json("/api/events", before=newest["id"]) == older
        shutil.rmtree(tmp_path / "data")
    assert len(set(ids(hook))) == 6
    assert max(ids(hook)) < 2**53  # JavaScript holds it exactly.


def test_alerts_outlast_a_receiver_that_is_down_and_a_restart(tmp_path, hook):
    hook.status = 503
    with alerting(tmp_path, hook.url) as box:
        record(box)
        alert(box, count=230)
        assert "status 503" in until(box.problems)[0]
        until(lambda: "yoloscope_webhook_waiting 230.0" in box.client.get("/metrics").text)
    assert "hunter2" not in str(box.notices)
    hook.status = 200
    with alerting(tmp_path, hook.url) as box:
        until(lambda: len(hook.bodies) >= 230)
    with alerting(tmp_path, hook.url) as box:
        alert(box)
        until(lambda: len(hook.bodies) >= 231)
    assert ids(hook) == [*range(2, 232), 234]  # The two between are those of the restarts.


def test_alerts_go_on_over_a_deleted_database(tmp_path, hook):
    hook.status = 503
    with alerting(tmp_path, hook.url) as box:
        alert(box, count=60)
        box.database.commit()
        box.database.path.unlink()
        alert(box)
        hook.status = 200
        until(lambda: ids(hook) == list(range(1, 62)))


def test_a_receiver_that_is_behind_shows_and_loses_nothing(tmp_path, hook, monkeypatch):
    seen, send = set(), Webhook.send
    monkeypatch.setattr(Webhook, "send", lambda webhook, event: seen.update(box.problems()) or send(webhook, event))
    with alerting(tmp_path, hook.url) as box:
        alert(box, at=time.time() - 100, count=20)
        until(lambda: len(hook.bodies) == 20 and not box.problems())
    assert seen == {'The webhook of the alert "late" is over a minute behind. Nothing is lost.'}


@pytest.mark.parametrize("status", [302, 303])
def test_a_redirect_after_the_post_is_a_delivery(tmp_path, hook, status):
    hook.status = status
    with alerting(tmp_path, hook.url) as box:
        alert(box)
        until(lambda: box.webhooks[0].delivered)
        assert (hook.refused, box.problems()) == (1, [])


@pytest.mark.parametrize(("status", "age", "tries"), [(404, 0, 5), (308, 0, 5), (503, 90_000, 1)])
def test_an_alert_that_is_given_up_shows(tmp_path, hook, status, age, tries):
    hook.status = status
    with alerting(tmp_path, hook.url) as box:
        alert(box, at=time.time() - age)
        until(lambda: box.webhooks[0].dropped)
        hook.status = 200
        alert(box)
        until(lambda: box.webhooks[0].delivered and len(box.problems()) == 1)
        assert "given up" in box.problems()[0]
    assert (hook.refused, ids(hook)) == (tries, [2])


def test_a_speed_and_a_merged_class_reach_the_api_and_a_webhook(tmp_path, hook):
    """The picture is 32 m wide, and the figure goes 10 of its 320 pixels in each fifth of a second."""
    top = f"""{NO_CLIPS}
        ground = "0,0,320,0,320,240,0,240=32x24"
        merge = ["visitor=person"]
        ignore = ["0,0,60,0,60,240,0,240"]
        alerts = [{{name = "in", region = "gate", classes = ["visitor"], webhook = "{hook.url}"}}]"""
    with running(tmp_path, top=top) as box:
        scene = Scene(box)
        scene.show(30, seconds=1)
        assert len(box.cameras["door"].log.latest.detections) == 0
        scene.walk(80, 260)
        (body,) = until(lambda: hook.bodies)
        (crossing,) = [event for event in box.json("/api/events") if event["event"] == "cross"]
        (camera,) = box.json("/api/cameras")
    assert (
        (crossing["label"], crossing["speed"]) == (body["label"], body["speed"]) == ("visitor", pytest.approx(5, 0.03))
    )
    assert camera["counts"]["till"] == {"inside": 1, "entries": 1, "inside:visitor": 1}
