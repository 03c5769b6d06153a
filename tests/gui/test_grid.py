import socket
from itertools import combinations

import pytest
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtTest import QTest

from tests.gui.state.rig import FAST, model
from tests.gui.user import LEFT
from yoloscope.config import Config
from yoloscope.gui.state.configs import Launch, start
from yoloscope.gui.viewer.grid import cells


def open_grid(user, *texts, **options):
    shared = Config.parse(**options)
    start(user.session, Launch(shared, tuple(shared.but(source=text) for text in texts)))
    return user.wait(lambda: len(stages(user)) == len(texts) and stages(user))


def stages(user):
    return list(user.window.grid.stages.values())


@pytest.mark.parametrize("count", [1, 2, 3, 5, 7, 64])
def test_the_cells_fill_the_room_without_overlapping(count):
    places = cells(count, 993, 601, 3)
    assert len(places) == count and all(QRect(0, 0, 993, 601).contains(place) for place in places)
    assert not any(one.intersects(other) for one, other in combinations(places, 2))
    assert sum(place.width() * place.height() for place in places) > 0.7 * 993 * 601


def test_each_tile_is_selected_enlarged_and_drawn_on_by_itself_and_the_grid_is_saved(user, walk, numbered, tmp_path):
    first, second = open_grid(user, walk, numbered, model=model(FAST))
    user.wait(lambda: first.shown and second.shown)
    user.press("D")
    user.click(second, second.placement.to_screen((80, 10)).toPoint())
    user.click(second, second.placement.to_screen((80, 80)).toPoint())
    assert user.window.top_bar.source.value == "numbered.mp4"
    assert [len(tile.regions.all) for tile in user.session.tiles] == [0, 1]

    QTest.mouseDClick(first, LEFT)
    user.idle()
    assert (first.size(), second.isVisible()) == (user.window.grid.size(), False)
    user.press("Esc", "Ctrl+S")
    assert second.isVisible()
    user.answer_file(tmp_path / "shop.toml")
    user.banner("Saved")

    QTest.mouseClick(second, Qt.MouseButton.RightButton, pos=QPoint(3, 3))
    user.choose(user.window.picture_menu, "Remove this source")
    assert stages(user) == [first] and first.size() == user.window.grid.size()
    user.window.menus.actions["open config"].trigger()
    user.answer_file(tmp_path / "shop.toml")
    user.wait(lambda: [len(tile.regions.all) for tile in user.session.tiles] == [0, 1])
    user.wait(lambda: [stage.shown and stage.shown.feed.title for stage in stages(user)] == ["walk", "numbered"])


def test_a_source_is_added_while_another_plays(user, walk, numbered):
    user.open(numbered)
    feed = user.stage.shown.feed
    user.press("Ctrl+N")
    menu = user.window.top_bar.source.menu()
    assert menu.isVisible() and user.window.status.frame.text() == ""
    user.choose(menu, "Open a file")
    user.answer_file(walk)
    user.wait(lambda: user.stage.shown)
    assert stages(user)[0].shown.feed is feed and user.stage.shown.feed.title == "walk.mp4"


def test_a_tile_whose_file_does_not_open_says_so_after_its_banner_has_gone(user, numbered):
    _, failed = open_grid(user, numbered, "nowhere.mp4", model=model(FAST))
    user.click(user.banner("nowhere.mp4 does not exist").dismiss)
    assert user.wait(lambda: "could not" in failed.empty_words()) and "nowhere.mp4" in failed.empty_words()


def test_a_camera_that_is_down_says_so_in_its_own_tile_also_in_the_booth(loopback, user, walk, monkeypatch):
    monkeypatch.setattr("yoloscope.sources.live.OUTAGE_SECONDS", 2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"rtsp://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/door"
        _, down, live = open_grid(user, walk, dead, f"http://{loopback.address}/live", model=model(FAST))
        user.wait(lambda: live.shown and live.shown.panes[0].loaded and user.session.tiles[1].sources.down)
        user.click(down)
        user.wait(lambda: "me:***@" in user.window.top_bar.source.value)
        user.press("F")
        loopback.flowing.clear()
        user.wait(lambda: live.readout[0] == "No signal")
        assert user.window.banners.cards == []
        user.press("E")
        user.banner("Waiting for it to come back")
        loopback.flowing.set()
