"""Nothing is lost or recorded without the user's knowing."""

import threading
import time

import pytest

from tests.gui.state.rig import ASTRONAUT, FAST, WALK_FRAMES, model, read_clip
from tests.gui.user import pixels_of
from yoloscope.gui.dialogs.questions import Confirmation
from yoloscope.gui.viewer.captions import RECORDING_RED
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
    assert words.count("The disk is full") == words.count("Saved") == 3 and "5 more messages" in words
    notifications.dismiss("a")
    notifications.expire(time.monotonic() + 3600)
    words = words_on_screen(user)
    assert words.count("The disk is full") == 2 and "Camera 4 is lost" in words and "Saved" not in words
