"""Nothing is lost or recorded without the user's knowing."""

import re
import shutil
import threading
import time

import numpy as np
import pytest

from tests.gui.state.rig import ASTRONAUT, FAST, WALK_FRAMES, model, read_clip
from tests.gui.user import pixels_of
from yoloscope.config import Config
from yoloscope.errors import YoloscopeError
from yoloscope.gui.dialogs.questions import Confirmation
from yoloscope.gui.state.configs import Launch, start
from yoloscope.gui.viewer.captions import RECORDING_RED
from yoloscope.model.model import Model
from yoloscope.pipeline import health
from yoloscope.regions import Zone
from yoloscope.sinks.media.recorder import Recorder

CLASSIFIER = "yolo26n-cls-tflite"


@pytest.fixture
def slow_disk(monkeypatch):
    """Videos are written only once the event is set."""
    is_free, record = threading.Event(), Recorder._record
    monkeypatch.setattr(Recorder, "_record", lambda *arguments: is_free.wait(60) and record(*arguments))
    yield is_free
    is_free.set()


def words_on_screen(user):
    user.window.refresh()
    return " ".join(card.accessibleName() for card in user.window.banners.cards)


def count_a_visitor(user, source):
    user.session.sources.open(source)
    user.session.choose_model(model(FAST))
    user.settle()
    user.session.regions.add(Zone, ((0, 0), (320, 0), (320, 320), (0, 320)), "all")
    user.wait(lambda: user.session.shown.result.counts.get("all", {}).get("inside"))


def slow_model(monkeypatch, seconds):
    predict = Model.predict
    monkeypatch.setattr(Model, "predict", lambda *arguments: time.sleep(seconds) or predict(*arguments))


def test_a_files_recording_has_every_frame_once_with_a_slow_model_and_a_pause(user, numbered, monkeypatch, tmp_path):
    user.open(numbered, FAST)
    slow_model(monkeypatch, 0.06)
    user.session.player.set_speed(8)
    user.press("R")
    user.wait(lambda: user.session.saving.recording_since)
    user.press("Space")
    user.wait(lambda: user.session.shown.position > 8)
    user.session.set_playing(False)
    user.session.change(conf=0.3)
    user.settle()
    user.session.set_playing(True)
    user.wait(lambda: user.session.shown.result.frame.playback.ended)
    user.press("R")
    assert user.banner("Saved").accessibleName().endswith("mp4 30 frames")
    levels = [picture.mean() for picture in read_clip(next((tmp_path / "saved").iterdir()))]
    assert len(levels) == 30 and min(np.diff(levels)) > 1
    user.wait(lambda: not user.session.player.every_frame)


def test_a_live_recording_says_how_many_frames_it_lacks(loopback, user, monkeypatch, tmp_path):
    user.session.sources.open(f"http://{loopback.address}/live")
    user.session.choose_model(model(FAST))
    user.settle()
    slow_model(monkeypatch, 0.2)
    user.press("R")
    user.wait(lambda: user.session.saving.recording_since)
    stats = user.session.sources.feed.pipeline.stats
    enough = stats.frames + 5
    user.wait(lambda: stats.frames > enough)
    user.press("R")
    missed, total = map(int, re.search(r"without (\d+) of its (\d+)", user.banner("Saved").accessibleName()).groups())
    assert 0 < total - missed == len(read_clip(next((tmp_path / "saved").iterdir()))) < missed


def test_one_recordings_saved_note_leaves_anothers_error(user, numbered, monkeypatch):
    def fail(*arguments):
        raise YoloscopeError("The disk is full.")

    user.open(numbered)
    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "_record", fail)
        user.press("R", "Space")
        user.banner("The disk is full")
    user.wait(lambda: not user.session.saving.recording_since)
    user.session.add_tile()
    user.open(shutil.copy(numbered, user.session.saving.folder.parent / "other.mp4"))
    user.press("R")
    user.wait(lambda: list(user.session.saving.folder.glob("other*")))
    user.press("R")
    user.banner("Saved")
    assert "The disk is full" in words_on_screen(user)


def test_a_rate_too_low_to_count_is_shown_with_its_remedy_until_it_is_over(loopback, user, monkeypatch):
    monkeypatch.setattr(health, "_PROBLEM_SECONDS", 1.5)
    shared = Config.parse(model=model(FAST), fps=1.5, line=["door=5,5,90,90"])
    cameras = tuple(shared.but(source=f"http://{loopback.address}/live", name=name) for name in ("north", "south"))
    start(user.session, Launch(shared, cameras))
    assert "Raise fps to 2" in user.banner("north, south: Counts come out too low at 1.5 FPS").accessibleName()
    for tile in user.session.tiles:
        tile.regions.delete(tile.regions.all[0])
    user.wait(lambda: "too low" not in words_on_screen(user))


def test_a_silent_camera_is_shown_as_waiting_before_it_is_lost(loopback, user, monkeypatch):
    monkeypatch.setattr("yoloscope.sources.live.OUTAGE_SECONDS", 600)
    user.session.sources.open(f"http://{loopback.address}/live")
    user.settle()
    loopback.flowing.clear()
    user.wait(lambda: "Waiting for the camera" in user.window.status.figures.text())
    assert words_on_screen(user) == ""
    loopback.flowing.set()
    user.wait(lambda: "FPS" in user.window.status.figures.text())


def test_an_export_outlasts_a_refused_quit_and_another_source(user, slow_disk, walk, numbered, tmp_path):
    user.open(walk, FAST)
    user.session.saving.start_export(tmp_path / "out.mp4")
    user.press("Q")
    user.window.close()
    (question,) = user.dialogs(Confirmation)
    user.wait(question.isActiveWindow)
    user.press("Return")
    assert user.window.isVisible() and not user.dialogs()
    user.open(numbered)
    slow_disk.set()
    user.banner("Saved")
    assert len(read_clip(tmp_path / "out.mp4")) == WALK_FRAMES
    user.press("Q")
    assert not user.window.isVisible()


def test_quitting_during_an_export_can_be_confirmed(user, slow_disk, walk, tmp_path):
    user.open(walk, FAST)
    user.session.saving.start_export(tmp_path / "out.mp4")
    user.press("F", "Q")
    user.click(user.dialogs(Confirmation)[0].confirm)
    assert not user.window.isVisible()


def test_a_dropped_classifier_or_picture_asks_before_a_cameras_counts_are_lost(loopback, user):
    count_a_visitor(user, f"http://{loopback.address}/live")
    feed = user.session.sources.feed
    for dropped in (model(CLASSIFIER), ASTRONAUT):
        user.drop(dropped)
        user.click(user.banner("lose the counts").dismiss)
        assert "lose the counts" not in words_on_screen(user)
        assert (user.session.model.loaded.title, user.session.sources.feed) == (FAST, feed)
        assert user.session.regions.has_counts
    user.drop(model(CLASSIFIER))
    user.click(user.banner("lose the counts").offer)
    user.wait(lambda: user.session.model.loaded.title == CLASSIFIER)


def test_the_booth_shows_a_red_sign_while_it_records(user, numbered):
    def has_sign():
        red = RECORDING_RED.getRgb()[2::-1]
        return (pixels_of(user.stage.grab().toImage()) == red).all(axis=2).sum() > 500

    user.open(numbered)
    user.press("F")
    assert not has_sign()
    user.press("R")
    user.wait(has_sign)
    user.press("R")
    user.wait(lambda: not has_sign())


def test_no_note_or_outage_pushes_out_an_error(user):
    notifications = user.session.notifications
    for name in "abc":
        notifications.post(name, "error", f"The disk is full: {name}.")
    for number in range(5):
        notifications.post(f"snapshot {number}", "info", f"Saved {number}.png")
        notifications.post(f"camera {number}", "lost", f"Camera {number} is lost.")
    words = words_on_screen(user)
    assert "The disk is full: c" in words and "Saved 4" in words and len(user.window.banners.cards) == 2
    more = user.window.banners.cards[0].more
    assert more.text() == "9 more"
    user.click(more)
    words = words_on_screen(user)
    assert words.count("The disk is full") == words.count("Saved") == 3
    notifications.dismiss("a")
    notifications.expire(time.monotonic() + 3600)
    words = words_on_screen(user)
    assert words.count("The disk is full") == 2 and "Camera 4 is lost" in words and "Saved" not in words
