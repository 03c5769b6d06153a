"""Crowds, cooldowns and outages, and the picture of an alert."""

import time
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.serve_rig import until
from tests.service.box import NO_CLIPS, Scene, config_text, running
from yoloscope.draw.look import Look
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Detections, Frame, Result
from yoloscope.service.sinks.alert_picture import AlertPicture


def alerting(folder, keys):
    return running(folder, top=f'{NO_CLIPS}\nalerts = [{{name = "rule", {keys}}}]')


def alerts(box):
    return [event for event in box.service.events.after(0, 1000) if event.alert]


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def test_a_crowd_raises_one_alert_once_it_has_lasted_and_another_only_after_it_has_gone(tmp_path):
    with alerting(tmp_path, 'region = "till", more_than = 1, seconds = 4') as box:
        scene = Scene(box)
        scene.show(seconds=2)
        scene.show(220, seconds=6)
        scene.show(220, 290, seconds=3)
        assert not alerts(box)
        scene.show(220, seconds=0.6)
        scene.show(220, 290, seconds=6)
        assert [alert.text for alert in alerts(box)] == ["2 in till for 4 s, at door"]
        scene.show(seconds=15)
        scene.show(230, 280, seconds=6)
        assert [(alert.reason, alert.inside) for alert in alerts(box)] == [("crowd", 2)] * 2


def test_a_crowd_does_not_last_through_an_outage(tmp_path):
    with alerting(tmp_path, 'region = "till", more_than = 1, seconds = 30') as box:
        scene = Scene(box)
        scene.show(220, 290, seconds=3)
        scene.outage(60)
        scene.show(220, 290, seconds=3)
        assert not alerts(box)


def test_a_rule_is_silent_during_its_cooldown_also_after_a_restart(tmp_path):
    at, counts = time.time() - 1000, []
    for pause in (0, 20, 100):
        with alerting(tmp_path, 'region = "gate", cooldown = 100') as box:
            scene = Scene(box, at=at + pause)
            for _ in range(2):
                scene.walk(100, 190)
                scene.show(seconds=3)
            at = scene.at
            counts.append(len(alerts(box)))
    assert counts == [1, 1, 2]


def test_a_camera_that_stays_lost_raises_one_alert_and_one_when_it_is_back(tmp_path):
    with alerting(tmp_path, 'when = "lost", seconds = 60') as box:
        scene = Scene(box)
        scene.show()
        scene.outage()
        box.cameras["door"].log.check_outage()
        scene.show()
        assert not alerts(box)
    with alerting(tmp_path, 'when = "lost", seconds = 60') as box:
        scene = Scene(box, at=time.time() - 300)
        scene.show()
        scene.outage()
        until(lambda: alerts(box))
    with alerting(tmp_path, 'when = "lost", seconds = 60') as box:
        scene = Scene(box)
        scene.outage()
        box.cameras["door"].log.check_outage()
        scene.show(seconds=1)
        lost, back = alerts(box)
        kinds = [event.event for event in box.service.events.after(0, 100) if not event.alert]
    assert (lost.text, back.text) == ("door has been lost for 5 min", "door is back after 5 min")
    assert back.thumbnail and not lost.thumbnail
    assert kinds == ["lost", "restored", "restarted", "lost", "restarted", "restored"]


def test_a_camera_that_never_answers_raises_the_alert(tmp_path):
    with alerting(tmp_path, 'when = "lost"') as box:
        Scene(box).outage()
        assert until(lambda: alerts(box))[0].reason == "lost"


def test_a_restart_tells_how_long_the_box_was_off_and_ends_an_outage(tmp_path):
    with running(tmp_path, top=NO_CLIPS) as box:
        Scene(box, at=time.time() - 7200).show()
        Scene(box).outage()
    with running(tmp_path, top=NO_CLIPS) as box:
        Scene(box).show()
        restored, restarted, lost = sorted(box.json("/api/events"), key=lambda event: -event["id"])
    assert [event["event"] for event in (lost, restarted, restored)] == ["lost", "restarted", "restored"]
    assert 0 <= restarted["seconds"] < 100
    assert restored["seconds"] == pytest.approx(7200, abs=100)


def test_the_picture_marks_only_its_object_and_draws_nothing_else(tmp_path):
    with alerting(tmp_path, 'region = "till", seconds = 1') as box:
        scene = Scene(box)
        scene.show(seconds=2)
        scene.show(60, 250, seconds=3)
        (alert,) = alerts(box)
        picture = decoded(box.client.get(alert.thumbnail).content).astype(int)
        plain = box.cameras["door"].log.latest.frame.pixels
    rows, columns = np.nonzero(np.abs((picture - plain) @ (0.114, 0.587, 0.299))[60:] > 30)
    assert len(rows) > 100
    assert 224 <= columns.min() <= 235 and 265 <= columns.max() <= 276
    assert 89 <= rows.min() + 60 <= 100 and 180 <= rows.max() + 60 <= 191
    assert np.abs(picture[104:176, 239:261] - (0, 255, 0)).max() < 60


def seen(at, box=None, pixels=None, **fields):
    """A result whose picture's brightness tells its time."""
    pixels = np.full((720, 1280, 3), round(100 + 20 * at), np.uint8) if pixels is None else pixels
    xyxy = np.float32([box] if box else []).reshape(-1, 4)
    ones = np.ones(len(xyxy), np.int64)
    found = Detections(xyxy, ones.astype(np.float32), 0 * ones, ("person",), track_ids=7 * ones)
    return Result(Frame(ArrayPicture(pixels), "", 0, at), found, **fields)


WHOLE, CUT, LESS_CUT, LEGS_HIDDEN = (500, 100, 600, 400), (0, 100, 30, 400), (0, 100, 70, 400), (500, 100, 600, 200)


@pytest.mark.parametrize(
    ("earlier", "now", "later", "chosen_at", "ready_at"),
    [
        (WHOLE, WHOLE, [], 0, 0),
        (WHOLE, CUT, [], -1, 0),
        (WHOLE, None, [], -1, 0),
        (WHOLE, LEGS_HIDDEN, [], -1, 0),
        (None, CUT, [WHOLE, WHOLE], 1, 1),
        (None, CUT, [LESS_CUT, CUT, WHOLE], 1, 2),
    ],
)
def test_the_picture_shows_its_object_whole_where_it_can(earlier, now, later, chosen_at, ready_at):
    picture, at = AlertPicture([7], [seen(-1, earlier)], seen(0, now)), 0
    while not picture.is_ready:
        at += 1
        picture.consider(seen(at, later[at - 1]))
    assert (round((int(decoded(picture.jpeg())[700, 1200, 0]) - 100) / 20), at) == (chosen_at, ready_at)


def test_the_picture_is_blurred_where_the_camera_blurs():
    stripes = np.zeros((720, 1280, 3), np.uint8)
    stripes[:, np.arange(1280) % 8 < 4] = 255
    result = seen(0, WHOLE, stripes, look=Look(blur=frozenset({0})))
    both = seen(0, WHOLE).detections[[0, 0]]
    result = replace(result, to_blur=replace(both, xyxy=np.float32([WHOLE, (900, 100, 1000, 400)])))
    picture = decoded(AlertPicture([7], [], result).jpeg())
    contrast = [picture[150:350, left : left + 60].std() for left in (520, 920, 100)]
    assert max(contrast[:2]) < 40 and contrast[2] > 100


def test_an_alert_that_waits_for_its_picture_is_not_lost_with_the_camera(tmp_path):
    text = config_text(top=f'{NO_CLIPS}\nalerts = [{{name = "rule", region = "till"}}]').replace("310", "320")
    with running(tmp_path, text=text) as box:
        scene = Scene(box)
        scene.show(seconds=2)
        scene.show(305, seconds=1.6)
        assert box.cameras["door"].log.occupancy() == {"till": 1} and not alerts(box)
        scene.outage()
        assert [bool(alert.thumbnail) for alert in alerts(box)] == [True]
