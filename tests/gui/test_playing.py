import time

import cv2
import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from tests.gui.state.rig import ASTRONAUT, FAST, SEGMENTER, WALK_FRAMES, model, number_in, read_clip, wait
from tests.gui.user import pixels_of
from tests.support import shared
from yoloscope.errors import YoloscopeError
from yoloscope.gui.dialogs.questions import TextQuestion, ask_new_file
from yoloscope.gui.shell.application import report_last_files
from yoloscope.gui.state.model_slot import ModelRequest
from yoloscope.gui.state.saving import full_picture
from yoloscope.gui.viewer.captions import object_at, object_words, side_words
from yoloscope.model.options import ModelOptions
from yoloscope.sinks.media.recorder import Recorder


def test_mpvs_keys_work_the_player(user, numbered):
    user.open(numbered)
    for keys, number in (((".", ".", "."), 3), ((",",), 2), (("Right",), 17), (("Left",), 2), (("Home",), 0)):
        user.press(*keys)
        user.wait(lambda number=number: number_in(user.seen()) == number)
    user.press("]", "]", "L", "Space")
    player = user.session.player
    assert (player.speed, player.loop, player.playing) == (2, True, True)
    user.press("Backspace", "Space")
    assert (player.speed, player.playing) == (1, False)


def test_scrubbing_shows_the_exact_frame_and_its_time(user, numbered):
    user.open(numbered)
    timeline = user.window.transport.timeline
    user.drag(timeline, QPoint(20, 10), QPoint(8 + (timeline.width() - 16) * 20 // 29, 10))
    user.wait(lambda: number_in(user.seen()) == 20)
    user.wait(lambda: user.window.transport.time.text() == "0:06.66 / 0:10")
    assert not user.session.player.playing


def test_the_screen_shows_the_rendering_pixel_for_pixel_at_an_odd_width(user):
    user.window.resize(851, 800)
    user.open(ASTRONAUT)
    user.wait(lambda: user.stage.shown.view.size[0] == user.stage.width())
    assert user.stage.width() % 2
    assert np.array_equal(user.seen(), user.stage.shown.pictures[0][..., :3])


def test_the_panel_filters_a_picture_at_once(user):
    user.open(shared("pictures/bus.jpg"), FAST)
    page = user.window.objects
    QTest.keyClicks(page.search, "BUS")
    assert [page.classes.rows.name(each) for each in page.classes.rows.ids] == ["bus"]
    user.wait(lambda: page.classes.rows.counts[5] == 1)
    user.click(page.classes.viewport(), QPoint(60, 12))
    user.wait(lambda: "bus" not in user.stage.shown.result.detections.labels)
    assert "person" in user.stage.shown.result.detections.labels
    page.confidence.slider.setValue(100)
    user.wait(lambda: user.window.status.frame.text() == "0 objects")
    user.click(page.overlays["boxes"])
    user.click(page.classes.viewport(), QPoint(page.classes.viewport().width() - 10, 12))
    assert (user.session.settings.hide, user.session.settings.blur) == (("boxes",), ("bus",))


def test_a_name_that_two_classes_share_can_be_hidden_and_stays_hidden_when_blurred(user, tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(["crane", "crane", *(f"thing {number}" for number in range(78))]))
    user.session.model.load(ModelRequest(model(FAST), ModelOptions(labels=tmp_path / "names.txt")))
    user.open(ASTRONAUT)
    rows = user.window.objects.classes.rows
    for act in (rows.toggle, rows.toggle_blur):
        act(0)
        user.idle()
    assert (rows.chosen, rows.blurred) == (set(range(2, 80)), {0, 1})


def test_the_gaps_in_a_models_numbering_are_not_listed(user, tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(["person", *["N/A"] * 78, "toothbrush"]))
    user.session.model.load(ModelRequest(model(FAST), ModelOptions(labels=tmp_path / "names.txt")))
    user.open(ASTRONAUT)
    user.wait(lambda: user.window.objects.classes.rows.ids)
    assert user.window.objects.classes.rows.ids == [0, 79]


@pytest.mark.parametrize("mirror", [False, True])
def test_hovering_names_the_object_under_the_mouse_also_when_zoomed(user, mirror):
    user.open(shared("pictures/bus.jpg"), FAST)
    user.press(*["M"] * mirror, "+")
    user.wait(lambda: user.stage.shown.view.rect[3] == pytest.approx(720, abs=1))
    before, rect = user.seen(), user.stage.placement.rect()
    # The man on the left of bus.jpg stands round x = 130 of 810.
    across = 1 - 130 / 810 if mirror else 130 / 810
    place = QPoint(round(rect.left() + rect.width() * across), round(rect.top() + rect.height() * 0.7))
    detections = user.stage.shown.result.detections
    title, details = object_words(detections, object_at(detections, user.stage.placement.to_source(place.toPointF())))
    assert title == "person"
    assert "score 0." in details
    QTest.mouseMove(user.stage, place)
    user.wait(lambda: not np.array_equal(user.seen(), before))
    user.drag(user.stage, place, place + QPoint(0, 400))
    user.wait(lambda: user.stage.shown.view.rect[1] == 0)


def test_compare_puts_two_models_side_by_side(user, walk):
    user.session.change(recent_models=(model(SEGMENTER),))
    user.open(walk, FAST)
    user.press("C")
    user.choose(user.window.top_bar.comparisons, SEGMENTER)
    user.settle()
    words = [side_words(pane, user.stage.shown.panes) for pane in user.stage.shown.panes]
    assert [title for title, *_ in words] == [FAST, SEGMENTER]
    assert [bool(pane.result.detections.masks) for pane in user.stage.shown.panes] == [False, True]
    assert all(" ms" in timing and "only here" in found for _, timing, found in words)
    assert user.stage.placement.rect(0).right() < user.stage.placement.rect(1).left()
    left, right = np.hsplit(
        full_picture(user.stage.shown, user.session.settings)[user.stage.shown.result.frame.picture.size[1] :], 2
    )
    assert left.any() and right.any() and not np.array_equal(left, right)  # a snapshot's captions
    user.press("C")
    user.wait(lambda: len(user.stage.shown.panes) == 1)


def test_still_frames_are_skipped_at_a_switch_and_leave_the_models_time_true(loopback, user):
    user.session.choose_model(model(FAST))
    user.session.sources.open(f"http://{loopback.address}/live")
    user.settle()
    user.press("I")
    page, feed = user.window.timing, user.session.sources.feed
    assert feed.pipeline.stats.still == 0
    user.click(page.skip_still)
    user.wait(lambda: int(page.still.text().partition("%")[0]) > 60)
    assert "person" in user.stage.shown.result.detections.labels
    assert feed.timing.summary(time.monotonic()).stage_ms["model"] > 0


def test_snapshots_and_copies_are_whole_whatever_the_zoom(user, qapp, tmp_path):
    user.open(ASTRONAUT)
    user.press("+", "S", "Ctrl+C")
    user.banner("Saved")
    user.banner("clipboard")
    original = cv2.imread(str(ASTRONAUT))
    assert np.array_equal(cv2.imread(str(next((tmp_path / "saved").glob("astronaut-*.png")))), original)
    assert np.array_equal(pixels_of(qapp.clipboard().image()), original)
    qapp.clipboard().clear()


def test_export_asks_for_a_name_and_writes_every_frame(user, walk, tmp_path):
    user.open(walk, FAST)
    user.press("Ctrl+E")
    user.answer_file(tmp_path / "copy")
    user.banner("Saved")
    assert len(read_clip(tmp_path / "copy.mp4")) == WALK_FRAMES


def test_a_new_file_gets_the_suffix_of_the_chosen_kind(user, tmp_path):
    chosen = []
    ask_new_file(user.window, "Save", "A page (*.html);;A table (*.csv)", chosen.append, "name")
    QTest.keyClick(user.dialogs()[0].findChild(object, "fileTypeCombo"), Qt.Key.Key_Down)
    user.answer_file(tmp_path / "report")
    assert chosen == [tmp_path / "report.csv"]


@pytest.mark.parametrize("failure", [YoloscopeError("The disk is full."), ValueError("The disk is full.")])
def test_a_recording_that_fails_after_the_window_has_gone_is_told_to_the_terminal(
    new_session, numbered, monkeypatch, capsys, failure
):
    def fail(recorder, close=Recorder.close):
        close(recorder)
        raise failure

    monkeypatch.setattr(Recorder, "close", fail)
    session = new_session()
    monkeypatch.delattr(session.notifications, "post")  # Here an unexpected error is expected.
    session.sources.open(numbered)
    wait(lambda: session.shown)
    session.saving.toggle_recording()
    wait(lambda: session.saving.recording_since)
    session.close()
    assert (report_last_files(session, ()), session.saving.recording_since) == (1, None)
    assert "The disk is full." in capsys.readouterr().err


def test_a_stream_plays_says_when_it_is_lost_and_keeps_its_password_secret(loopback, user, qapp, home, monkeypatch):
    monkeypatch.setattr("yoloscope.sources.live.OUTAGE_SECONDS", 2)
    user.session.choose_model(model(FAST))
    user.press("Ctrl+U")
    question = user.dialogs(TextQuestion)[0]
    QTest.keyClicks(question.answer, f"http://me:hunter2@{loopback.address}/live\r")
    user.settle()
    user.wait(lambda: "stream to screen" in user.window.status.figures.text())
    user.press("I", "Ctrl+Shift+C")
    user.wait(lambda: "the rate" in user.window.timing.limit.text())
    loopback.flowing.clear()
    lost = user.banner("Waiting for it to come back").accessibleName()
    loopback.flowing.set()
    user.banner("is back")
    user.session.close()
    shown = (lost, user.window.windowTitle(), qapp.clipboard().text(), (home / "settings.json").read_text())
    assert "me:***@" in qapp.clipboard().text()
    assert not any("hunter2" in text for text in shown)
    qapp.clipboard().clear()
