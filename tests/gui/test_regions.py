import json

import numpy as np
import pytest
from PySide6.QtTest import QTest

from tests.gui.state.rig import FAST, WALK_FRAMES
from yoloscope.gui.dialogs.questions import TextQuestion
from yoloscope.gui.widgets.theme import DARK
from yoloscope.regions import Line, Zone

SQUARE = [(100, 100), (300, 100), (300, 250), (100, 250)]


def points(user):
    return np.array(user.session.regions.all[-1].points)


def draw(user, key, corners):
    user.press(key)
    for corner in corners:
        user.click(user.stage, user.on_screen(corner))


def test_two_clicks_make_a_line_that_counts_and_is_saved(user, walk, tmp_path):
    user.open(walk, FAST)
    user.session.change(classes=("person",))
    draw(user, "D", [(300, 10), (300, 350)])
    card = user.wait(lambda: user.window.counts.cards)[0]
    card.name.setFocus()
    card.name.selectAll()
    QTest.keyClicks(card.name, "sq door\r")
    user.click(user.window.counts.events)
    user.answer_file(tmp_path / "events.csv")
    user.wait(user.window.counts.events.isChecked)
    for _ in range(WALK_FRAMES - 1):
        user.press(".")
        user.settle()
    user.wait(lambda: card.figures.text().split() == ["1", "left", "·", "0", "right"])
    assert card.classes.text() == "person 1"
    assert [value for _, value in user.window.counts.plot.series[0].points][-1] == 1
    assert "cross,sq door" in (tmp_path / "events.csv").read_text()

    user.click(user.window.counts.anchor.buttons[1])
    user.window.menus.actions["save regions"].trigger()
    user.answer_file(tmp_path / "setup.json")
    user.banner("setup.json")
    saved = json.loads((tmp_path / "setup.json").read_text())
    assert (saved["version"], saved["anchor_point"], saved["regions"][0]["name"]) == (1, "bottom", "sq door")
    user.click(card.delete)
    assert user.session.regions.all == ()
    user.window.menus.actions["load regions"].trigger()
    user.answer_file(tmp_path / "setup.json")
    assert user.wait(lambda: user.session.regions.all)[0].name == "sq door"


def test_a_line_dragged_out_on_a_mirrored_picture_is_in_source_pixels(user, walk):
    user.open(walk)
    user.press("M", "D")
    user.wait(lambda: user.stage.shown.panes[0].look.mirror)
    rect = user.stage.placement.rect().toRect()
    user.drag(user.stage, rect.topLeft(), rect.center())
    assert points(user) == pytest.approx(np.array([(640, 0), (320, 180)]), abs=2)


def test_a_zone_is_drawn_reshaped_moved_and_deleted(user, walk):
    user.open(walk)
    draw(user, "Z", [*SQUARE, SQUARE[0]])
    assert isinstance(user.session.regions.all[0], Zone)
    assert points(user) == pytest.approx(np.array(SQUARE), abs=2)
    user.drag(user.stage, user.on_screen((300, 250)), user.on_screen((400, 300)))
    assert points(user)[2] == pytest.approx((400, 300), abs=2)
    user.drag(user.stage, user.on_screen((200, 200)), user.on_screen((5, 220)))
    assert points(user)[0] == pytest.approx((0, 120), abs=2)
    user.press("Del")
    assert user.session.regions.all == ()


def test_a_zone_that_crosses_itself_is_explained_and_can_be_mended(user, walk):
    user.open(walk)
    draw(user, "Z", [SQUARE[0], SQUARE[2], SQUARE[1], SQUARE[3]])
    user.press("Return")
    user.banner("crosses itself")
    assert user.session.regions.all == ()
    user.press("Backspace", "Return")
    assert len(points(user)) == 3


def test_a_selected_line_stays_on_its_side_of_a_zoomed_comparison(user, numbered):
    user.open(numbered, FAST)
    user.session.compare_model.load(user.session.request)
    user.settle()
    draw(user, "D", [(5, 45), (155, 45)])
    user.press("+", "+")
    user.wait(lambda: user.stage.shown.view.rect[2] < 80)
    line, right = user.on_screen((80, 45)), user.stage.placement.rect(1).center().toPoint()
    screen = user.stage.grab().toImage()
    assert screen.pixelColor(right.x(), line.y()).name() == "#000000"
    assert screen.pixelColor(line.x() + 50, line.y()).name() == DARK.accent


def test_escape_gives_up_a_drawing(user, walk):
    user.open(walk)
    draw(user, "D", [(50, 50)])
    user.press("Esc")
    user.click(user.stage, user.on_screen((200, 200)))
    assert user.session.regions.all == ()
    assert not user.window.counts.tools[0].isChecked()


def test_a_region_can_be_typed_instead_of_drawn(user, walk):
    user.open(walk)
    user.window.menus.actions["type region"].trigger()
    QTest.keyClicks(user.dialogs(TextQuestion)[0].answer, "door=10 20 30 40\r")
    assert user.session.regions.all == (Line("door", ((10, 20), (30, 40))),)
