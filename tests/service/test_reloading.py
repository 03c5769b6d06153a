"""Edits of the config file while the box runs."""

import gc
import json
import os
import signal
import sqlite3
import weakref
from contextlib import closing

import pytest

from benchmarks.serve_rig import Hook, Served, subscribed, until
from tests.service.box import NO_CLIPS, STAGED, Scene, config_text, figure_model, mosquitto, record, running
from yoloscope.model.options import ModelOptions
from yoloscope.pipeline.loading import load_model
from yoloscope.service.sinks.renaming import TOTALS

NEW_CAMERA = f'[cameras.yard]\nsource = "{STAGED}1"\n'


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr("yoloscope.service.reloading._LOOK_SECONDS", 0.02)


def edit(box, old, new):
    """Change the file as an editor would, and wait until the box has taken or refused that."""
    reloader = box.service.reloader
    text, before = reloader.file.path.read_text(), (reloader.revision, reloader.problem)
    assert old in text
    reloader.file.path.write_text(text.replace(old, new) if old else text + new)
    until(lambda: (reloader.revision, reloader.problem) != before)


def counts(box):
    return {camera["name"]: camera["counts"] for camera in box.json("/api/cameras")}


def history(box):
    rows = box.json("/api/counts", by="day", since=0)
    return {(row["camera"], row["region"], row["side"]): row["count"] for row in rows if row["count"]}


def test_a_new_line_and_a_new_camera_apply_at_once_and_the_tracks_go_on(tmp_path):
    with running(tmp_path, top=NO_CLIPS) as box:
        scene, pipeline = Scene(box), box.cameras["door"].pipeline
        scene.walk(40, 180)
        edit(box, '160,240"]', '160,240", "far=190,0,190,240"]')
        edit(box, "", NEW_CAMERA)
        scene.walk(180, 260)
        Scene(box, "yard").walk(180, 100)
        crossings = [event for event in box.json("/api/events", camera="door") if event["event"] == "cross"]
        assert [(event["name"], event["track_id"]) for event in crossings] == [("far", 1), ("gate", 1)]
        assert counts(box)["yard"]["gate"] == {"in": 0, "out": 1}
        assert 'data-name="yard"' in box.client.get("/").text

        yard = box.cameras["yard"].pipeline
        edit(box, NEW_CAMERA, "")
        until(lambda: yard.health.status == "ended")
        assert [camera.pipeline for camera in box.cameras.values()] == [pipeline]


def test_moving_a_zone_or_the_anchor_point_counts_no_entry_and_keeps_the_track(tmp_path):
    with running(tmp_path, top=NO_CLIPS) as box:
        scene = Scene(box)
        scene.walk(100, 260)
        for old, new in [("till=200,60", "till=190,60"), ("", 'anchor_point = "bottom"')]:
            edit(box, old, new)
            scene.show(250, seconds=2)
            assert [counts(box)["door"]["till"][key] for key in ("inside", "entries")] == [1, 1]
        assert box.cameras["door"].log.current.detections.track_ids.tolist() == [1]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("skip_still = false", "skip_still = ", "not valid TOML"),
        ("skip_still = false", 'classes = ["unicorn"]', "no class 'unicorn'"),
        ("160,0,160,240", "160,0,160,2400", "outside the 320x240 picture"),
        (f"{STAGED}0", "gone.mp4", "does not exist"),
        ("", '[[alerts]]\nname = "a"\nregion = "nowhere"', "no line or zone 'nowhere'"),
        (config_text(top=NO_CLIPS), "", "names no cameras"),
    ],
)
def test_a_bad_edit_keeps_the_set_up_and_shows_why(tmp_path, old, new, said):
    with running(tmp_path, top=NO_CLIPS) as box:
        scene = Scene(box)
        scene.walk(100, 150)
        edit(box, old, new)
        assert said in box.json("/api/status")["problems"][0]
        scene.walk(150, 190)
        assert counts(box)["door"]["gate"]["in"] == 1
        assert box.client.get("/healthz").status_code == 200
        (tmp_path / "cameras.toml").write_text(config_text(top=NO_CLIPS))
        until(lambda: not box.problems())


def test_renaming_keeps_the_history_also_while_the_box_is_down(tmp_path):
    with running(tmp_path, top=NO_CLIPS) as box:
        scene = Scene(box)
        scene.walk(100, 260)
        edit(box, '"door"', '"front"')
        edit(box, "gate:in/out", "way:out/in")
        scene.show(260)
        assert counts(box)["front"]["way"] == {"out": 1, "in": 0}
        assert history(box) == {("front", "way", "out"): 1, ("front", "till", "entries"): 1}
        events = [(event["camera"], event["name"], event["side"]) for event in box.json("/api/events")]
        assert events == [("front", "till", None), ("front", "way", "out")]
    with running(tmp_path, text=config_text("back", top=NO_CLIPS).replace("till=", "desk=")) as box:
        assert history(box) == {("back", "gate", "in"): 1, ("back", "desk", "entries"): 1}
        with closing(sqlite3.connect(box.database.path)) as database:
            query = "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE c.name = 'camera'"
            assert {name for (name,) in database.execute(query)} == {"events", *TOTALS}
            assert database.execute("SELECT DISTINCT camera FROM watched").fetchall() == [("back",)]


def test_a_name_that_has_a_history_already_gets_both(tmp_path):
    with running(tmp_path, "door", "yard", top=NO_CLIPS) as box:
        for name in box.cameras:
            Scene(box, name).walk(100, 190)
        edit(box, f'[cameras."door"]\nsource = "{STAGED}0"', "")
        edit(box, '"yard"', '"door"')
        assert history(box) == {("door", "gate", "in"): 2}
        assert counts(box)["door"]["gate"]["in"] == 2


def test_a_new_source_restarts_only_its_camera_which_keeps_its_counts_and_its_events_file(tmp_path):
    with running(tmp_path, "door", "yard", top=f'{NO_CLIPS}\nevents = "events.jsonl"') as box:
        yard = box.cameras["yard"].pipeline
        Scene(box).walk(100, 190)
        edit(box, f"{STAGED}0", f"{STAGED}2")
        edit(box, "", f'[cameras.shed]\nsource = "{STAGED}3"')
        for name in ("door", "shed"):
            Scene(box, name).walk(100, 190)
        assert [each["gate"]["in"] for each in counts(box).values()] == [2, 0, 1]
        assert box.cameras["yard"].pipeline is yard
    lines = (tmp_path / "events.jsonl").read_text().splitlines()
    assert [json.loads(line)["source"] for line in lines] == ["door", "door", "shed"]


def test_an_alert_goes_to_its_new_webhook_and_a_visit_is_not_alerted_twice(tmp_path):
    with Hook() as old, Hook() as new:
        alert = f'[[alerts]]\nname = "in"\nregion = "till"\nwebhook = "{old.url}"\n'
        with running(tmp_path, text=config_text(top=NO_CLIPS) + alert) as box:
            scene = Scene(box)
            scene.walk(150, 260)
            until(lambda: old.bodies)
            edit(box, old.url, new.url)
            scene.walk(260, 320)
            scene.show(seconds=15)
            scene.walk(150, 260)
            until(lambda: new.bodies)
    assert [[body["track_id"] for body in hook.bodies] for hook in (old, new)] == [[1], [2]]


@pytest.mark.parametrize("is_renamed", [True, False])
def test_waiting_alerts_stay_with_their_address_when_a_rule_is_renamed_or_its_namesake_goes(tmp_path, is_renamed):
    with Hook() as first, Hook() as second:
        first.status = second.status = 503
        alerts = [f'[[alerts]]\nname = "in"\nregion = "till"\nwebhook = "{hook.url}"\n' for hook in (first, second)]
        with running(tmp_path, text=config_text(top=NO_CLIPS) + "".join(alerts)) as box:
            for rule in ('"in"', '"in" (2)'):
                record(box, event="alert", name="till", alert="in", rule=rule)
            until(lambda: first.refused and second.refused)
            edit(box, alerts[0], alerts[0].replace('"in"', '"inside"') if is_renamed else "")
            first.status = second.status = 200
            until(lambda: not any(queue.waiting for queue in box.webhooks))
    assert [[body["id"] for body in hook.bodies] for hook in (first, second)] == [[1] if is_renamed else [], [2]]


def test_a_camera_that_starts_to_blur_drops_what_it_holds_for_clips(tmp_path):
    with running(tmp_path) as box:
        scene = Scene(box)
        scene.show(50, seconds=1)
        sharp = box.cameras["door"].log.clips
        edit(box, "", 'blur = ["person"]')
        scene.show(50)
        assert box.cameras["door"].log.current.look.blur == {0}
        assert box.cameras["door"].log.clips not in (sharp, None)
        assert sharp not in box.workers


def test_a_new_password_applies_at_once_and_a_new_port_at_the_next_start(tmp_path):
    with running(tmp_path, top=NO_CLIPS) as box:
        edit(box, '"127.0.0.1:0"', '"127.0.0.1:1"\npassword = "hunter22"')
        assert box.client.get("/").status_code == 401
        box.client.auth = "me", "hunter22"
        assert "`listen`" in box.json("/api/status")["problems"][0]


def test_the_broker_forgets_a_camera_that_is_renamed(tmp_path):
    with mosquitto(tmp_path) as broker, subscribed(broker.port) as messages:
        mqtt = f'mqtt = {{url = "mqtt://127.0.0.1:{broker.port}", name = "shop"}}'

        def status(name):
            return [message.payload for message in messages if message.topic == f"yoloscope/shop/{name}/status"][-1:]

        with running(tmp_path, top=f"{NO_CLIPS}\n{mqtt}") as box:
            until(lambda: status("door"))
            connection = box.mqtt
            edit(box, '"door"', '"front"')
            until(lambda: (status("door"), status("front")) == ([b""], [b"lost"]))
            assert box.mqtt is connection


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs SIGHUP")
def test_sighup_reads_the_files_again_and_does_not_stop_the_box(tmp_path):
    def save_regions(name):
        line = {"type": "line", "name": name, "points": [[10, 10], [200, 200]]}
        (tmp_path / "regions.json").write_text(json.dumps({"version": 1, "size": [768, 576], "regions": [line]}))

    save_regions("before")
    file = tmp_path / "cameras.toml"
    file.write_text(f"{NO_CLIPS}\nregions = 'regions.json'\n[cameras.door]\nsource = '{STAGED}0'")
    with Served(file, "--model", figure_model().spec.export.path, log=tmp_path / "log") as served:
        save_regions("after")
        os.kill(served.process.pid, signal.SIGHUP)
        until(lambda: "after" in served.json("/api/cameras")[0]["counts"])


def test_a_removed_camera_is_freed_without_waiting_for_pythons_collector(tmp_path, monkeypatch):
    monkeypatch.setattr("yoloscope.system.heap._ENDING_SECONDS", 0.5)
    with running(tmp_path, top=NO_CLIPS) as box:
        edit(box, "", NEW_CAMERA)
        log = weakref.ref(box.cameras["yard"].log)
        gc.collect()  # It is now of the oldest generation.
        edit(box, NEW_CAMERA, "")
        until(lambda: len(box.service._supervisor.pipelines) == 1)
        edit(box, "", NEW_CAMERA)
        scene = Scene(box)
        until(lambda: scene.show() or log() is None, 20)


def test_a_model_is_freed_once_no_camera_uses_it_or_its_edit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("yoloscope.system.heap._ENDING_SECONDS", 0.1)
    models = weakref.WeakValueDictionary()

    def load(config):
        model = load_model(figure_model().spec.export.path, ModelOptions(precision="f32", input_size="export"))
        return models.setdefault(config.input_size, model)

    with running(tmp_path, "door", "yard", top=NO_CLIPS) as box:
        box.service._load, door, yard = load, Scene(box), Scene(box, "yard")

        def loaded():
            door.show(100)
            yard.show(100)
            return set(models)

        edit(box, "skip_still", "input_size = 320\nskip_still")
        edit(box, "", "input_size = 352\n")
        assert len(loaded()) == 2
        edit(box, "352", "384")
        until(lambda: loaded() == {(320, 320), (384, 384)}, 20)
        edit(box, "384", "416\nclasses = ['unicorn']")
        assert box.service.reloader.problem
        until(lambda: loaded() == {(320, 320), (384, 384)}, 20)
        assert [len(camera.log.current.detections) for camera in box.cameras.values()] == [1, 1]
