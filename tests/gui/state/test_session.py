import csv
import json
import os
import shlex
import shutil
import threading

import cv2
import numpy as np
import pytest

from tests.gui.state.rig import (
    ASTRONAUT,
    FAST,
    QUANTISED,
    WALK_FRAMES,
    errors,
    is_settled,
    model,
    read_clip,
    wait,
)
from tests.support import cli_here, shared
from yoloscope.config import Config
from yoloscope.errors import InputError
from yoloscope.gui.state.configs import Launch, run_command, start
from yoloscope.gui.state.model_slot import ModelRequest
from yoloscope.gui.state.pane import Pane, unshared
from yoloscope.gui.state.saving import full_picture
from yoloscope.model.model import Model
from yoloscope.model.options import ModelOptions, Thresholds
from yoloscope.model.runtime.engine import DeviceError
from yoloscope.options import flags, parse_options
from yoloscope.regions import Line, Zone
from yoloscope.results import Detections
from yoloscope.system.shell import quoted
from yoloscope.system.threads import BackgroundCall

GATE = ((300, 0), (300, 360))


def launch(source, name=None, **options):
    shared = Config.parse(model=name, **options)
    return Launch(shared, (shared.but(source=str(source)),))


def opened(session, source, name=FAST):
    """Paused on the first frame, with the model's answer."""
    session.suspend(True)
    session.sources.open(str(source))
    wait(lambda: not session.sources.opening)
    session.player.set_playing(False)
    session.suspend(False)
    session.choose_model(model(name))
    wait(lambda: is_settled(session))


def labels(session):
    return session.shown.result.detections.labels


def step_to_the_end(session):
    while session.player.position < WALK_FRAMES - 1:
        session.player.step(1)
        wait(lambda: is_settled(session))


def test_a_paused_frame_follows_thresholds_and_classes_without_inference(session, monkeypatch):
    opened(session, shared("pictures/bus.jpg"))
    assert {"bus", "person"} <= set(labels(session))
    count = len(labels(session))
    predict, inferred = Model.predict, []
    monkeypatch.setattr(Model, "predict", lambda *arguments: inferred.append(1) or predict(*arguments))
    session.change(conf=0.06)
    wait(lambda: len(labels(session)) > count)
    session.change(classes=("bus",))
    wait(lambda: set(labels(session)) == {"bus"})
    assert not inferred
    session.change(conf=0.01, classes=None)
    wait(lambda: inferred)  # below what a paused frame keeps


def test_a_pause_stays_on_the_shown_frame_while_a_slow_model_is_at_a_later_one(session, numbered, monkeypatch):
    opened(session, numbered)
    predict, finished, seen = Model.predict, threading.Event(), []

    def slow(self, frame, *more):
        seen.append(frame.index)
        finished.wait()
        return predict(self, frame, *more)

    monkeypatch.setattr(Model, "predict", slow)
    shown = session.shown
    session.set_playing(True)
    wait(lambda: seen)
    session.set_playing(False)
    wait(lambda: session.player.position == 0)
    finished.set()
    wait(lambda: seen[-1] == 0 and session.shown is not shown)
    assert session.shown.position == 0
    session.step(1)
    wait(lambda: session.shown.position == 1)


@pytest.mark.parametrize("ask", [{"device": "NPU.7"}, {"labels": ASTRONAUT}])
def test_the_old_model_stays_if_the_new_one_fails(session, ask):
    opened(session, ASTRONAUT)
    old = session.model.loaded
    session.change_model_options(**ask)
    assert wait(lambda: errors(session))[0].offer.title == "Try again"
    assert (session.model.loaded, session.model.loading, session.settings.device) == (old, None, "AUTO")


def test_the_newest_request_wins(session, walk, numbered):
    for source, name in ((numbered, QUANTISED), ("missing.mp4", "missing.onnx"), (walk, FAST)):
        session.sources.open(source)
        session.choose_model(name if "." in name else model(name))
    wait(lambda: is_settled(session))
    assert (session.shown.feed.text, session.model.loaded.title, errors(session)) == (walk, FAST, [])


def test_a_video_waits_for_the_first_model_and_plays_on_without_it(mirror, session, walk):
    mirror.flowing.clear()
    start(session, launch(walk, "yolov5n"))
    wait(lambda: session.shown and session.model.loading.download)
    assert (session.shown.position, session.player.playing) == (0, True)
    session.model.cancel()
    wait(lambda: session.shown.position > 0)
    assert session.model.loaded is None
    mirror.flowing.set()  # the abandoned request's thread ends with the server's next bytes


def test_only_the_objects_that_one_model_finds_are_unshared():
    def found(rows, names):
        table = np.array(rows, np.float32)
        return Detections(table[:, :4], np.ones(len(rows), np.float32), table[:, 4].astype(np.int64), names)

    first = found([(0, 0, 10, 10, 0), (0, 0, 10, 11, 0), (50, 50, 60, 60, 1)], ("Traffic light", "dog"))
    second = found([(50, 50, 60, 60, 0), (0, 0, 10, 11, 1)], ("cat", "traffic_light"))
    assert [rows.tolist() for rows in unshared(first, second)] == [[True, False, True], [True, False]]


def test_a_comparison_shows_both_models_on_one_frame(session):
    opened(session, shared("pictures/bus.jpg"))
    session.compare_model.load(ModelRequest(model(QUANTISED), ModelOptions()))
    wait(lambda: is_settled(session))
    left, right = session.shown.panes
    assert left.result.frame is right.result.frame
    assert [len(pane.result.detections.class_names) for pane in (left, right)] == [80, 1]
    assert "bus" in left.unshared.labels
    session.compare_model.unload()
    wait(lambda: len(session.shown.panes) == 1)


def test_a_crossing_counts_once_however_often_its_frame_is_redrawn(session, walk, tmp_path):
    opened(session, walk)
    session.regions.add(Line, GATE, "gate")
    session.saving.write_events_to(tmp_path / "events.csv")
    wait(lambda: session.events.path)
    step_to_the_end(session)
    session.change(classes=("person",), conf=0.2)
    wait(lambda: set(labels(session)) == {"person"} and session.shown.panes[0].result.events == ())
    assert session.shown.result.detections.track_ids[0] > 0
    assert dict(session.shown.result.tallies[0].left)["person"] == 1
    rows = [row for row in csv.DictReader((tmp_path / "events.csv").open()) if row["label"] == "person"]
    assert [(row["event"], row["name"], row["direction"]) for row in rows] == [("cross", "gate", "left")]
    assert session.sources.feed.history.points[0][1] == {"gate": 0}
    assert set(session.sources.feed.timeline_scores.marks(Thresholds(classes=frozenset({0}))).values()) == {0}
    assert set(session.sources.feed.timeline_scores.marks(Thresholds(classes=frozenset({22}))).values()) == {None}
    track_id = session.shown.result.detections.track_ids[0]
    session.player.seek(3)
    wait(lambda: is_settled(session))
    assert session.shown.result.detections.track_ids[0] == track_id
    assert len(session.shown.result.trails[track_id]) > 1
    step_to_the_end(session)
    assert dict(session.shown.result.tallies[0].left)["person"] == 1
    session.reset_counts()
    wait(lambda: not session.shown.result.tallies[0].left)


def test_regions_are_remembered_for_each_source(new_session, walk, numbered):
    first = new_session()
    first.sources.open(walk)
    wait(lambda: is_settled(first))
    first.regions.add(Line, GATE)
    with pytest.raises(InputError, match="crosses itself"):
        first.regions.add(Zone, [(0, 0), (90, 90), (90, 0), (0, 90)])
    first.close()
    second = new_session()
    for source, expected in ((numbered, ()), (walk, (Line("line 1", GATE),))):
        second.sources.open(source)
        wait(lambda: is_settled(second))
        assert second.regions.all == expected


def test_tracking_with_a_classifier_is_explained(session, walk):
    opened(session, walk, "yolo26n-cls-tflite")
    session.change(track=True)
    assert any("classifier" in message.text for message in session.notifications.messages)


def test_a_recording_is_blurred_at_the_sources_size_and_whole_after_closing(session, walk, tmp_path):
    opened(session, walk)
    session.change(blur=("person",), classes=("car",))
    session.saving.toggle_recording()
    wait(lambda: session.saving.recording_since)
    step_to_the_end(session)
    session.close()
    recorded, original = read_clip(next((tmp_path / "saved").glob("walk-*.mp4")))[-1], read_clip(walk)[-1]
    assert recorded.shape == original.shape
    sharpness = [cv2.Laplacian(picture[80:250, 380:470], cv2.CV_32F).var() for picture in (recorded, original)]
    assert sharpness[0] < sharpness[1] / 10


def detail(pixels):
    return cv2.Laplacian(pixels[..., :3], cv2.CV_32F).var()


@pytest.fixture
def pedestrians(tmp_path):
    path = tmp_path / "names.txt"
    path.write_text("\n".join(["pedestrian", "car", *(f"thing {number}" for number in range(78))]))
    return path


def test_nothing_is_shown_or_saved_while_the_model_lacks_a_class_to_blur(session, walk, pedestrians, tmp_path):
    opened(session, walk)
    session.change(hide=("boxes", "labels"))
    sharp = detail(session.shown.result.frame.pixels)
    session.change(blur=("person", "car"))
    session.change_model_options(labels=pedestrians)
    wait(lambda: is_settled(session))
    (message,) = wait(lambda: errors(session))
    assert f"{FAST} has no class person" in message.text
    assert detail(session.shown.pictures[0]) < sharp / 50
    for topic, save in (("snapshot", session.saving.snapshot), ("recording", session.saving.toggle_recording)):
        save()
        wait(lambda topic=topic: topic in [message.topic for message in errors(session)])
    with pytest.raises(InputError, match="blur is on"):
        session.saving.start_export(tmp_path / "saved" / "out.mp4")
    assert not list((tmp_path / "saved").glob("*"))
    message.offer.accept()
    wait(lambda: detail(session.shown.pictures[0]) > sharp / 2)
    assert session.settings.blur == ("car",)


@pytest.mark.parametrize("name", ["yolov5n", "missing.onnx"], ids=["not yet loaded", "failed"])
def test_without_a_model_a_picture_to_be_blurred_is_hidden(mirror, session, name):
    mirror.flowing.clear()
    start(session, launch(ASTRONAUT, name, blur="person"))
    shown = wait(lambda: session.shown)
    assert detail(shown.pictures[0]) < detail(shown.result.frame.pixels) / 50
    with pytest.raises(InputError, match="blur is on"):
        full_picture(shown, session.settings)
    session.model.cancel()
    mirror.flowing.set()


def test_a_class_filter_is_kept_and_explained_when_the_model_lacks_its_class(session, pedestrians):
    opened(session, ASTRONAUT)
    session.change(classes=("person",))
    session.change_model_options(labels=pedestrians)
    wait(lambda: is_settled(session))
    (message,) = wait(lambda: errors(session))
    assert ("class filter names person" in message.text, labels(session)) == (True, [])
    message.offer.accept()
    wait(lambda: "pedestrian" in labels(session))
    assert not errors(session)


def test_one_failed_frame_keeps_the_model_and_endless_failures_take_it_out(session, walk, monkeypatch):
    opened(session, walk)
    predict, bad = Model.predict, {1}

    def failing(self, frame, *more):
        if frame.index in bad:
            raise DeviceError("The driver hiccuped.")
        return predict(self, frame, *more)

    monkeypatch.setattr(Model, "predict", failing)
    session.player.step(1)
    wait(lambda: session.shown.position == 1)
    session.tidy()
    assert any("hiccuped" in message.text for message in session.notifications.messages)
    session.player.step(1)
    wait(lambda: session.shown.position == 2 and "person" in labels(session))
    bad.update(range(WALK_FRAMES))
    session.set_playing(True)
    assert wait(lambda: errors(session))[0].offer.title == "Try again"
    assert session.model.loaded is None


def test_the_window_and_run_give_the_same_events_however_slowly_it_draws(session, walk, tmp_path, monkeypatch):
    lines = tuple(
        f"at {x}:east/west={x},0,{x},360" for x in range(200, 360, 25)
    )  # A skipped frame would move an event.
    options = {"classes": "person", "precision": "f32", "line": lines, "zone": ("middle=200,0,300,0,300,360,200,360",)}
    done = cli_here(
        "run", walk, "--model", model(FAST), *flags(parse_options(options)), "--events", tmp_path / "run.csv"
    )
    assert done.returncode == 0

    session.suspend(True)
    start(session, launch(walk, model(FAST), **options))
    wait(lambda: session.player)
    session.set_playing(False)
    session.saving.write_events_to(tmp_path / "window.csv")
    wait(lambda: session.events.path)
    session.suspend(False)
    wait(lambda: is_settled(session))
    drawn, predict, paused = Pane.drawn, Model.predict, threading.Event()

    def held_at_the_twelfth(self, frame, *more):
        assert frame.index < 12 or paused.wait(60)
        return predict(self, frame, *more)

    monkeypatch.setattr(Pane, "drawn", lambda *arguments: paused.wait(60) and drawn(*arguments))
    monkeypatch.setattr(Model, "predict", held_at_the_twelfth)
    session.player.set_speed(8)
    session.set_playing(True)
    wait(lambda: session.sources.feed.undrawn > 5)
    session.set_playing(False)
    paused.set()
    wait(lambda: is_settled(session) and session.player.position < 6)
    session.set_playing(True)
    wait(lambda: session.shown.result.frame.playback.ended)
    events = (tmp_path / "run.csv").read_text()
    assert all(word in events for word in ("cross", "enter", "leave", "east"))
    assert (tmp_path / "window.csv").read_text() == events


def test_moving_an_occupied_zone_ends_its_visit_first(session, walk, tmp_path):
    opened(session, walk)
    session.change(classes=("person",))
    session.saving.write_events_to(tmp_path / "events.csv")
    wait(lambda: session.events.path)
    for left in (0, 5):
        zone = Zone("all", ((left, 0), (640, 0), (640, 360), (left, 360)))
        session.regions.change(session.regions.all[-1], zone) if left else session.regions.add(Zone, zone.points, "all")
        wait(lambda zone=zone: [tally.region for tally in session.shown.result.tallies] == [zone])
        session.player.step(1)
        wait(lambda: is_settled(session) and session.shown.result.counts.get("all", {}).get("inside"))
    session.close()
    assert [row["event"] for row in csv.DictReader((tmp_path / "events.csv").open())] == ["enter", "leave"] * 2


def test_a_cancelled_export_replaces_nothing_and_leaves_nothing(session, tmp_path):
    opened(session, shared("videos/campus-1080p.mp4"))
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "old.mp4").write_text("precious")
    session.saving.start_export(tmp_path / "out" / "old.mp4")
    wait(lambda: session.saving.export.done)
    session.saving.cancel_export()
    wait(lambda: not session.saving.export)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["precious"]


def test_an_export_never_replaces_its_source(session, walk, tmp_path):
    opened(session, shutil.copy(walk, tmp_path / "mine.mp4"))
    session.saving.start_export(tmp_path / "mine.mp4")
    assert "being read" in wait(lambda: errors(session))[0].text


def test_the_copied_command_gives_what_the_window_shows(session, walk, tmp_path):
    opened(session, shutil.copy(walk, tmp_path / "it's a $clip; x.mp4"))
    session.change(conf=0.5, classes=("person", "traffic light"), hide=("masks",), mirror=True)
    session.regions.add(Line, GATE, "-front door")
    wait(lambda: session.shown.result.tallies)
    words = shlex.split(quoted(run_command(session.tile), "linux"))
    assert {"--line=-front door=300,0,300,360", "person,traffic light", "--mirror"} <= set(words)
    objects = json.loads(cli_here(*words[1:], "--frames", "1", "--results", "-").stdout)["objects"]
    assert np.array([each["box"] for each in objects]) == pytest.approx(session.shown.result.detections.xyxy, abs=2)


def test_options_win_over_settings_for_one_run(new_session, walk):
    first = new_session()
    first.change(conf=0.6, mirror=True)
    first.close()
    second = new_session()
    start(second, launch(walk, model(FAST), conf=0.3, classes="0", line=("a=1,2,3,40",)))
    wait(lambda: is_settled(second))
    assert (second.settings.conf, second.settings.mirror, second.settings.classes) == (0.3, True, ("person",))
    assert second.regions.all == (Line("a", ((1, 2), (3, 40))),)
    second.close()
    third = new_session()
    start(third, launch(walk))
    wait(lambda: is_settled(third))
    assert (third.settings.conf, third.settings.classes, third.regions.all) == (0.6, None, ())
    assert third.model.loaded.title == FAST


def test_a_remembered_device_that_is_gone_gives_way_and_a_named_one_does_not(new_session):
    remembering, naming = new_session(), new_session()
    remembering.change(lasting=False, device="NPU.7")
    start(remembering, launch(ASTRONAUT, model(FAST)))
    wait(lambda: is_settled(remembering) and remembering.model.loaded)
    assert any("NPU.7" in message.text for message in remembering.notifications.messages)
    start(naming, launch(ASTRONAUT, model(FAST), device="NPU.7"))
    assert "NPU.7" in wait(lambda: errors(naming))[0].text
    assert naming.model.loaded is None
    naming.change_model_options(device="CPU")
    assert wait(lambda: naming.model.loaded).title == FAST


def test_a_device_is_remembered_only_if_it_was_chosen_in_the_window(new_session):
    first = new_session()
    start(first, launch(ASTRONAUT, model(FAST), device="CPU"))
    wait(lambda: is_settled(first))
    first.change_model_options(precision="f32")
    wait(lambda: is_settled(first))
    first.close()
    assert (first.settings.device, first.settings.precision) == ("CPU", "f32")
    stored = new_session().settings
    assert (stored.device, stored.precision) == ("AUTO", "f32")


def test_a_typed_auto_wins_over_a_remembered_input_size(new_session):
    first = new_session()
    first.change(model=model(FAST), input_sizes=((model(FAST), "160"),))
    first.close()
    for named, wanted in ((None, (160, 160)), ("auto", "auto")):
        start(session := new_session(), launch(ASTRONAUT, input_size=named))
        assert session.request.options.input_size == wanted


def test_an_input_size_stays_with_the_model_that_it_was_chosen_for(new_session):
    def size_of(session):
        wait(lambda: is_settled(session))
        return session.model.loaded.request.options.input_size

    first = new_session()
    opened(first, ASTRONAUT)
    first.change_model_options(input_size=(160, 160))
    assert size_of(first) == (160, 160) and first.model.loaded.place.endswith(" at 160 × 160")
    first.compare_with(model(QUANTISED))
    assert wait(lambda: first.compare_model.loaded).request.options.input_size == "auto"
    first.compare_model.unload()
    first.choose_model(model(QUANTISED))
    assert size_of(first) == "auto"
    first.close()

    start(second := new_session(), launch(ASTRONAUT))
    assert size_of(second) == "auto"
    second.choose_model(model(FAST))
    assert size_of(second) == (160, 160)
    start(third := new_session(), launch(ASTRONAUT, os.path.relpath(model(FAST))))
    assert size_of(third) == (160, 160)


def test_an_input_size_from_the_command_line_reaches_no_other_model_and_no_later_run(new_session):
    start(session := new_session(), launch(ASTRONAUT, model(FAST), input_size="160"))
    wait(lambda: is_settled(session))
    session.choose_model(model(QUANTISED))
    assert session.request.options.input_size == "auto"
    session.close()
    assert new_session().settings.input_sizes == ()


def test_an_aspect_from_the_command_line_holds_for_its_source_and_for_no_other(new_session, numbered):
    session = new_session()
    start(session, launch(ASTRONAUT, model(FAST), aspect="2:1"))
    wait(lambda: is_settled(session))
    assert (session.sources.feed.player.source.aspect, session.tile.config().aspect) == (2, 2)
    opened(session, numbered)
    assert (session.sources.feed.player.source.aspect, session.tile.config().aspect) == (None, None)


def test_finding_nothing_is_explained_on_request(session, numbered):
    opened(session, numbered)
    offer = wait(lambda: [message.offer for message in session.notifications.messages if message.offer])[0]
    offer.accept()
    wait(lambda: any("frames are black" in message.text for message in session.notifications.messages))


def test_closing_tells_of_a_model_that_is_still_compiling_for_changed_parts(session):
    """The process must then leave without unloading OpenVINO, which would abort it."""
    session.choose_model(model(FAST))
    detector, compiled = wait(lambda: session.model.loaded).detector, threading.Event()
    detector._small_inputs.compiles[(64, 64), "latency"] = BackgroundCall("compile", compiled.wait)
    try:
        assert not session.close(0.5)
    finally:
        compiled.set()
