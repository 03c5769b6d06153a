import importlib.util
import time

import pytest

from tests.faulty_device.rig import workers
from tests.gui.state.rig import FAST, model
from yoloscope.gui.state.model_list import list_models
from yoloscope.model.options import ModelOptions
from yoloscope.tools.quantize import faster


@pytest.fixture(autouse=True)
def few_frames(monkeypatch):
    monkeypatch.setattr(faster, "FRAMES", 20)
    monkeypatch.setattr(faster, "LEAST_SPEED_UP", 0)  # no test depends on a timing
    monkeypatch.setattr(faster, "_LEAST_OBJECTS", 1)


@pytest.mark.timeout(400)
def test_it_calibrates_on_the_open_stream_switches_and_can_be_undone_and_redone(loopback, user):
    user.session.choose_model(model(FAST), ModelOptions("CPU", input_size=(160, 160)))
    user.session.sources.open(f"http://{loopback.address}/live")
    user.settle()
    user.window.menus.actions["make faster"].trigger()
    user.banner(f"Making {FAST} faster")
    user.wait(lambda: not user.session.player.playing)
    user.wait(lambda: not user.session.speed_up.running, seconds=300)
    assert user.session.player.playing
    assert "agrees on 100%" in user.banner("now runs as INT8").accessibleName()
    user.settle()
    name = user.session.model.loaded.name
    assert user.session.model.loaded.model.spec.quantised and not user.window.menus.actions["make faster"].isEnabled()
    assert user.session.settings.model == name and name in [listing.name for listing in list_models([])]

    user.click(user.banner("now runs as INT8").offer)
    user.wait(lambda: user.window.top_bar.model.value == FAST)
    loopback.flowing.clear()  # What was made before needs no frames.
    user.window.menus.actions["make faster"].trigger()
    user.wait(lambda: user.session.model.loaded.name == name)


def test_it_is_offered_when_the_model_limits_the_rate_and_can_be_cancelled(user, walk):
    user.open(walk, FAST)
    user.press("I")
    loaded, timing = user.session.model.loaded, user.session.sources.feed.timing
    assert not user.window.timing.faster.isVisible()
    for number in range(10):
        timing.add(time.monotonic(), [{"infer": 90}], {"model": number})
        user.idle(0.002)
    user.wait(lambda: user.window.timing.faster.isVisible() and user.window.status.faster.isVisible())
    user.click(user.window.timing.faster)
    user.click(user.banner("faster").offer)
    user.wait(lambda: not user.window.banners.cards)
    assert user.session.model.loaded is loaded and not workers()


def test_a_copy_that_is_no_gain_is_explained_and_not_used(user, walk, monkeypatch):
    monkeypatch.setattr(faster, "make_faster", lambda *_, **__: faster.Gain(10, 20, faster.Agreement(20, 6, 14, 0)))
    user.open(walk, FAST)
    user.window.menus.actions["make faster"].trigger()
    words = user.banner(f"{FAST} stays").accessibleName()
    assert "misses 6 of 20" in words and "2.0× as fast" in words and user.session.request.name == model(FAST)


def test_without_nncf_the_command_can_be_copied(user, walk, monkeypatch, qapp):
    user.open(walk, FAST)
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *more: None if name == "nncf" else find(name, *more))
    user.window.menus.actions["make faster"].trigger()
    user.click(user.banner("needs NNCF").offer)
    assert "pip install" in qapp.clipboard().text()
    qapp.clipboard().clear()
