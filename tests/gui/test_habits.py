import random
import shutil
import signal
import subprocess
import sys

import pytest
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QScreen, QTextDocument
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QAbstractSlider, QLabel, QLineEdit, QScrollBar

from tests.gui.state.rig import ASTRONAUT, FAST, QUANTISED, model, read_clip, wait
from tests.gui.user import pixels_of
from tests.support import ROOT, YOLOSCOPE, cli, shared
from yoloscope.gui.shell.menus import KeysSheet
from yoloscope.gui.shell.window import Window
from yoloscope.gui.state.model_slot import ModelRequest
from yoloscope.model.options import ModelOptions
from yoloscope.regions import Line

posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def pages(window):
    return window.objects, window.counts, window.model, window.timing


def test_a_missing_source_gets_a_banner_over_a_working_window(user, numbered):
    user.session.sources.open("nowhere.mp4")
    user.click(user.banner("nowhere.mp4 does not exist").dismiss)
    assert user.window.banners.cards == []
    user.open(numbered)
    assert user.window.windowTitle() == "numbered.mp4 – yoloscope"


@posix_only
def test_names_that_look_like_markup_stay_text(user, walk, tmp_path):
    name = "<b>R&D<img src=x>"
    (tmp_path / "labels.txt").write_text("\n".join(f"{name}{number}" for number in range(80)))
    user.session.model.load(ModelRequest(model(FAST), ModelOptions(labels=tmp_path / "labels.txt")))
    user.open(shutil.copy(walk, tmp_path / f"{name}.mp4"))
    user.session.regions.add(Line, [(1, 1), (90, 90)], name)
    user.session.sources.open(f"{name}.avi")
    user.banner(name)
    for page in pages(user.window):
        user.window.show_page(page)
    holding = [label for label in user.window.findChildren(QLabel) if name in label.text()]
    assert len(holding) >= 2
    assert {label.textFormat() for label in holding} == {Qt.TextFormat.PlainText}
    tip, menu = QTextDocument(), user.window.top_bar.source.menu()
    tip.setHtml(user.window.top_bar.source.toolTip())
    assert name in tip.toPlainText()
    menu.aboutToShow.emit()
    assert menu.actions()[-1].text() == "<b>R&&D<img src=x>.mp4"


def test_everything_fits_800x480_has_a_name_and_takes_the_keyboard(user, walk):
    user.session.compare_model.load(ModelRequest(model(FAST), ModelOptions()))
    user.open(walk, FAST)
    user.session.regions.add(Line, [(1, 1), (90, 90)], "a name that is far longer than the panel is wide, and more")
    for size in ((1500, 800), (800, 480)):
        user.window.resize(*size)
        user.idle()
    for page in pages(user.window):
        user.window.show_page(page)
        user.idle()
        assert user.window.size().toTuple() == (800, 480)
        assert page.width() <= page.parentWidget().width()
        for kind in (QAbstractButton, QAbstractSlider, QAbstractItemView, QLineEdit):
            for widget in user.window.centralWidget().findChildren(kind):
                if widget.isVisible() and not isinstance(widget, QScrollBar):
                    assert widget.accessibleName() or widget.text()
                    is_in_group = isinstance(widget, QAbstractButton) and widget.group()  # The arrows reach these.
                    assert is_in_group or widget.focusPolicy() & Qt.FocusPolicy.TabFocus
    assert user.stage.width() >= 500


def test_on_a_small_screen_the_window_manager_is_asked_to_fit_it(session, qapp, monkeypatch):
    monkeypatch.setattr(QScreen, "availableGeometry", lambda _: QRect(0, 0, 800, 480))
    window = Window(session)
    assert window.isMaximized() and window.geometry() == QRect(0, 0, 800, 480)
    window.close()
    session.close()
    window.deleteLater()


def test_space_presses_a_focused_button_instead_of_playing(user, numbered):
    user.open(numbered)
    user.window.objects.overlays["masks"].setFocus()
    user.press("Space")
    assert (user.session.settings.hide, user.session.player.playing) == (("masks",), False)
    user.press("Esc", "Space")
    assert user.session.player.playing


def test_no_two_commands_share_a_name_or_a_key(user):
    commands = [command for menu in user.window.menus.table.values() for command in menu if command]
    for words in ([command.name for command in commands], [key for command in commands for key in command.keys]):
        assert len(set(words)) == len(words) > 40


def test_the_sheet_lists_the_keys(user):
    user.press("?")
    texts = [label.text() for label in user.dialogs(KeysSheet)[0].findChildren(QLabel)]
    assert texts[texts.index("One frame forward") + 1] == "."


def test_the_theme_and_the_size_are_kept(user, new_session):
    dark = pixels_of(user.window.side.grab().toImage()).mean()
    user.window.menus.actions["light"].trigger()
    user.window.resize(780, 555)
    user.idle()
    assert dark < 80 < 180 < pixels_of(user.window.side.grab().toImage()).mean()
    user.press("Q")
    user.session.close()
    again = Window(new_session())
    assert (again.session.settings.theme, again.size().toTuple()) == ("light", (780, 555))
    again.close()
    again.session.close()
    again.deleteLater()


def test_the_booth_shows_only_the_picture_and_never_a_dialog(user, walk):
    user.open(walk, FAST)
    user.press("F")
    user.press("?", "Ctrl+O", "Ctrl+M", "Ctrl+B", "C")
    user.session.sources.open("nowhere.mp4")
    user.banner("nowhere.mp4")
    assert user.window.isFullScreen()
    assert (user.stage.size(), user.dialogs()) == (user.window.size(), [])
    user.press("L", "Space")
    user.wait(lambda: "FPS" in user.stage.readout[0])
    assert FAST in user.stage.readout[1] and user.session.model.loaded.place in user.stage.readout[1]
    user.press("Esc")
    assert user.window.top_bar.isVisible() and not user.window.isFullScreen()


def test_hundreds_of_random_actions_leave_no_crash_thread_or_stale_overlay(user, walk, numbered, tmp_path):
    session, chance, painted = user.session, random.Random(6), []
    sources = [walk, numbered, "demo", str(ASTRONAUT), str(ASTRONAUT.parent), "missing.mp4"]
    models = [model(FAST), model(FAST), model("yolo-fastestv2-onnx"), model(QUANTISED), "missing.onnx"]
    keys = ["Space", ",", ".", "Left", "Right", "[", "]", "L", "R", "T", "M", "+", "0", ">", "<", "I", "D", "Z", "Esc"]
    actions = [
        lambda: session.sources.open(chance.choice(sources)),
        lambda: session.choose_model(chance.choice(models)),
        lambda: session.change_model_options(device=chance.choice(["CPU", "AUTO", "NPU.7"])),
        lambda: (
            session.compare_model.unload() if chance.random() < 0.6 else session.compare_model.load(session.request)
        ),
        lambda: user.window.transport.timeline.sought.emit(chance.randrange(-5, 200)),
        lambda: user.window.objects.confidence.slider.setValue(chance.randrange(100)),
        lambda: user.window.resize(chance.randrange(800, 1100), chance.randrange(480, 700)),
        lambda: user.window.show_page(chance.choice(pages(user.window))),
        lambda: user.click(user.stage, user.stage.rect().bottomRight() * chance.uniform(0.6, 0.9)),
        *[lambda: user.press(chance.choice(keys))] * 8,
    ]

    def check(shown):
        for pane in shown.panes:
            detections = pane.result.detections
            assert pane.result.frame is shown.result.frame
            assert detections.class_names == (pane.loaded.model.labels if pane.loaded else ())
            assert (detections.xyxy[:, 2:] <= pane.result.frame.picture.size).all()
        painted.append(shown.feed.text)

    user.window.grid.painted.connect(check)
    session.change(input_sizes=tuple((name, "160") for name in set(models)))  # So that each compiles once.
    session.choose_model(model(FAST))
    for number in range(200):
        chance.choice(actions)()
        user.idle(chance.choice([0, 0, 0.005, 0.02]))
        if number % 100 == 50:
            user.open(walk, FAST)
    session.compare_model.unload()
    session.change(conf=0.25)
    user.open(numbered, FAST)
    assert len(user.stage.shown.result.detections) == 0
    assert len(set(painted)) > 1
    user.press("Esc")
    before = set((tmp_path / "saved").glob("*.mp4"))
    user.open(walk)
    user.press("R")
    user.wait(lambda: session.saving.recording_since)
    user.press("Space")
    session.choose_model(model(QUANTISED))
    session.sources.open(numbered)
    user.press("Q")
    assert session.close(60)
    recordings = set((tmp_path / "saved").glob("*.mp4"))
    assert len(recordings - before) == 1 and all(read_clip(path, 1) for path in recordings)


@posix_only
def test_a_display_that_does_not_answer_gets_a_message_not_an_abort():
    done = cli("demo", env={"QT_QPA_PLATFORM": "xcb", "DISPLAY": ":64999"})
    assert done.returncode == 1
    assert "The window cannot open" in done.stderr and "yoloscope run" in done.stderr


@posix_only
def test_a_signal_closes_the_window_cleanly(home, walk):
    command = [*YOLOSCOPE, walk, "--model", model(FAST)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        try:
            wait((home / "settings.json").exists)
            child.send_signal(signal.SIGTERM)
            assert child.wait(60) == 130
        finally:
            child.kill()
        assert "Traceback" not in child.stderr.read()
    assert '"geometry": "' in (home / "settings.json").read_text()


@posix_only
def test_the_camera_is_named_changes_mode_and_outlives_an_unplug(tmp_path):
    rig = [shared("virtual-webcam/with-webcam"), "--video", ASTRONAUT, "--seconds", "1", "--name", "Desk <cam>"]
    inside = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'inside'}"]
    done = subprocess.run(
        [*map(str, rig), "--", *inside, "tests/gui/on_webcam.py"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
