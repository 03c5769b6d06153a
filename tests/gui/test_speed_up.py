import importlib.util
import itertools
import shutil
import threading
import time
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.faulty_device.rig import workers
from tests.gui.state.rig import FAST, QUANTISED, model
from yoloscope.gui.state.model_list import list_models
from yoloscope.model.options import ModelOptions
from yoloscope.tools.quantize import faster


@pytest.fixture(autouse=True)
def few_frames(monkeypatch):
    monkeypatch.setattr(faster, "FRAMES", 20)


class ReadyMadeQuantiser(nullcontext):
    """Stands for the child process, which the tests of `make_faster` run for real."""

    def __init__(self):
        super().__init__(self)
        self.pictures, self.may_finish = [], threading.Event()
        self.int8_fps, self._ready_made = 20, model(QUANTISED)

    def ask(self, request, pixels=None, *, cancel, on_step=None):
        if pixels is not None:
            return self.pictures.append(pixels)
        on_step("calibrating")
        self.may_finish.wait(60)
        shutil.copytree(self._ready_made, request["folder"], copy_function=shutil.copyfile)
        Path(request["folder"]).chmod(0o755)
        return {"float_fps": 10, "int8_fps": self.int8_fps, "agreement": {"expected": 9, "found": 9}}


def test_it_calibrates_on_the_open_stream_switches_and_can_be_undone(loopback, user, monkeypatch):
    quantiser = ReadyMadeQuantiser()
    monkeypatch.setattr(faster, "Child", lambda module: quantiser)
    user.session.choose_model(model(FAST))
    user.session.sources.open(f"http://{loopback.address}/live")
    user.settle()
    user.window.menus.actions["make faster"].trigger()
    user.banner(f"Making {FAST} faster")
    user.wait(lambda: not user.session.player.playing)
    quantiser.may_finish.set()
    user.wait(lambda: not user.session.speed_up.running)
    assert user.session.player.playing and len(quantiser.pictures) == 20
    assert "agrees on 100%" in user.banner("now runs as INT8").accessibleName()
    user.settle()
    name = user.session.model.loaded.name
    assert user.session.model.loaded.model.spec.quantised and not user.window.menus.actions["make faster"].isEnabled()
    assert user.session.settings.model == name and name in [listing.name for listing in list_models([])]

    user.click(user.banner("now runs as INT8").offer)
    user.wait(lambda: user.window.top_bar.model.value == FAST)


def test_another_source_or_size_is_measured_anew_and_gets_a_copy_of_its_own(user, walk, numbered, monkeypatch):
    quantiser = ReadyMadeQuantiser()
    quantiser.may_finish.set()
    monkeypatch.setattr(faster, "Child", lambda module: quantiser)
    for source, size, speed_up in ((walk, "auto", 2), (numbered, "auto", 3), (numbered, (160, 160), 4)):
        quantiser.int8_fps = 10 * speed_up
        user.open(source)
        user.session.choose_model(model(FAST), ModelOptions(input_size=size))
        user.settle()
        user.window.menus.actions["make faster"].trigger()
        user.banner(f"{speed_up}.0× as fast")
    abouts = sorted(listing.about for listing in list_models([]) if listing.status == "Made faster")
    assert [about.splitlines()[-1] for about in abouts] == [
        f"on {walk}, at input size auto",
        f"on {numbered}, at input size auto",
        f"on {numbered}, at input size 160x160",
    ]


def test_it_is_offered_when_the_model_limits_the_rate_and_can_be_cancelled(user, walk):
    user.open(walk, FAST)
    user.press("I")
    loaded, timing = user.session.model.loaded, user.session.sources.feed.timing
    assert not user.window.timing.faster.isVisible()
    skipped = itertools.count()

    def is_offered():
        timing.add(time.monotonic(), [{"infer": 90}], {"model": next(skipped)})
        return user.window.timing.faster.isVisible() and user.window.status.faster.isVisible()

    user.wait(is_offered)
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
