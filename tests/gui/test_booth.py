"""The booth, driven by its buttons and keys."""

import shutil

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from tests.gui.state.rig import FAST, model
from tests.gui.user import LEFT
from yoloscope.catalog import store
from yoloscope.gui.state import booth as booth_state
from yoloscope.gui.state import model_slot
from yoloscope.gui.state.booth import BoothModel, within_memory
from yoloscope.gui.state.model_slot import ModelRequest
from yoloscope.model.options import ModelOptions

POSE = "yolov8n-pose-ir"


@pytest.fixture(autouse=True)
def no_models_folder(monkeypatch):
    monkeypatch.setattr(store, "local_models", list)


def enter(user, source, name, *others):
    """Open the booth, with other models among the recent ones, and wait until it has listed them."""
    user.open(source)
    user.session.choose_model(name)
    user.settle()
    user.session.change(recent_models=(*user.session.settings.recent_models, *others))
    user.press("F")
    booth = user.window.booth
    user.wait(lambda: {name, *others} <= {each.name for each in booth.models} and booth.current)
    return booth, user.window.booth_controls


def shown_task(user):
    return user.stage.shown.result.detections.task


def touch(user, button):
    user.window.booth_controls.wake()
    user.window.booth_controls.refresh()
    user.click(button())


def test_tasks_switch_by_touch_key_and_tour_between_models_that_were_loaded_ahead(user, walk, monkeypatch):
    booth, controls = enter(user, walk, model(FAST), model(POSE))
    first = user.session.model.loaded.model
    user.wait(lambda: len(user.session.model.preloaded) == 2)
    monkeypatch.setattr(model_slot, "load_model", None)
    touch(user, lambda: controls.tasks.buttons["pose"])
    user.wait(lambda: shown_task(user) == "pose")
    assert not controls.tasks.buttons["segment"].isEnabled()
    user.press("2", "1")
    user.wait(lambda: shown_task(user) == "detect")
    assert user.session.model.loaded.model is first and user.window.isFullScreen() and not user.dialogs()

    monkeypatch.setattr(booth_state, "TOUR_SECONDS", 0.3)
    user.press("6")
    for task in ("pose", "detect"):
        user.wait(lambda task=task: shown_task(user) == task)
    user.press("6", "Esc")
    assert not booth.is_touring and user.session.model.preloaded == ()


def test_sizes_and_devices_switch(user, walk, tmp_path):
    small, large = (str(shutil.copytree(model(FAST), tmp_path / name)) for name in ("yolo11n-own", "yolo11m-own"))
    booth, controls = enter(user, walk, small, large)
    user.wait(lambda: len(user.session.model.preloaded) >= 2)
    touch(user, lambda: controls.sizes.buttons["m"])
    assert list(controls.sizes.buttons) == ["n", "m"]
    user.wait(lambda: user.session.model.loaded.name == large)
    user.press("4")
    user.wait(lambda: user.session.model.loaded.name == small)

    user.wait(lambda: "CPU" in booth.devices)
    user.window.booth._devices = lambda: ["CPU", "GPU.9"]
    user.press("5")
    user.banner("GPU.9")
    assert user.session.model.loaded.name == small


def test_nothing_is_downloaded_until_it_is_chosen(mirror, user, walk, tmp_path, monkeypatch):
    monkeypatch.setattr(booth_state, "TOUR_SECONDS", 0)
    user.session.change(booth_tour=True)
    own = str(shutil.copytree(model(FAST), tmp_path / "yolov5s-own"))
    booth, controls = enter(user, walk, own)
    user.wait(lambda: booth.for_task("pose") and user.session.model.preloaded)
    user.press("4", "6", "Ctrl+L")
    controls.refresh()
    assert "↓" in controls.sizes.buttons["n"].text() and not controls.sizes.buttons["n"].isEnabled()
    assert (store.downloads(), user.session.model.tried.name) == ([], own)
    user.press("Ctrl+L")
    touch(user, lambda: controls.sizes.buttons["n"])
    user.wait(lambda: booth.current.name == "yolov5n" and booth.current.is_here)


@pytest.mark.parametrize(("megabytes", "kept"), [([10] * 9, 6), ([150, 100, 40, 40], 2), ([900, 10], 1)])
def test_only_so_many_models_are_loaded_ahead(megabytes, kept):
    models = [BoothModel(str(index), "detect", "", "", size * 10**6, True) for index, size in enumerate(megabytes)]
    wanted = [(each, ModelRequest(each.name, ModelOptions())) for each in models]
    chosen = within_memory(wanted + wanted)
    assert len(chosen) == kept and chosen[0] == wanted[0]


def test_the_controls_go_by_themselves_and_come_back_with_the_mouse(user, walk):
    user.window.booth_controls._hider.setInterval(300)
    _, controls = enter(user, walk, model(FAST))
    user.wait(controls.isHidden)
    controls._hider.setInterval(60_000)
    QTest.mouseMove(user.stage, QPoint(40, 40))
    user.wait(controls.isVisible)
    user.click(controls.leave)
    assert controls.isHidden() and not user.window.isFullScreen()


def test_the_booth_shows_the_inference_time_and_a_tally_by_class(user, walk):
    enter(user, walk, model(FAST))
    user.wait(lambda: user.stage.readout[0].endswith(" ms"))
    user.wait(lambda: [(each.label, each.objects) for each in user.stage.classes][:1] == [("person", 1)])
    user.session.change(classes=("car",))
    user.wait(lambda: user.stage.classes == [])


def test_a_locked_booth_ignores_keys_and_double_clicks_until_its_button_is_held(user, walk):
    booth, controls = enter(user, walk, model(FAST))
    touch(user, lambda: controls.lock)
    user.press("R", "Space", "S", "F", "Esc", "Q", "Ctrl+Q")
    QTest.mouseDClick(user.stage, LEFT, pos=QPoint(9, 9))
    touch(user, lambda: controls.lock)
    assert booth.is_locked and user.window.isVisible() and user.window.isFullScreen()
    assert user.session.saving.recording_since is None and not user.session.player.playing
    controls._unlocker.setInterval(10)
    QTest.mousePress(controls.lock, LEFT)
    user.wait(lambda: not booth.is_locked)
    QTest.mouseRelease(controls.lock, LEFT)
    user.press("Esc")
    assert not user.window.isFullScreen()


def test_a_visitor_cannot_stop_the_blur_and_its_owner_stops_only_what_the_offer_names(user, walk, monkeypatch):
    monkeypatch.setattr("yoloscope.gui.shell.banners._BOOTH_SECONDS", 600)
    booth, _ = enter(user, walk, model(FAST))
    booth.toggle_lock()
    user.session.change(blur=("unicorn",))
    user.session.change(blur=("unicorn", "person"))
    user.banner("The picture is hidden").offer.click()
    assert user.session.settings.blur == ("unicorn", "person")
    booth.toggle_lock()
    user.wait(lambda: user.banner("The picture is hidden").offer.isEnabled())
    user.banner("The picture is hidden").offer.click()
    assert user.session.settings.blur == ("person",)


def test_an_error_leaves_the_booth_by_itself_and_waits_in_the_window(user, numbered, monkeypatch):
    user.open(numbered)
    user.press("F")
    user.session.sources.open("nowhere.mp4")
    user.banner("nowhere.mp4 does not exist")
    monkeypatch.setattr("yoloscope.gui.shell.banners._BOOTH_SECONDS", 0.1)
    user.wait(lambda: not user.window.banners.cards)
    user.press("Esc")
    user.banner("nowhere.mp4 does not exist")
