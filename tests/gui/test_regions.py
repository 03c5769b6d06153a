import json
from itertools import combinations

import numpy as np
import pytest
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPixmap
from PySide6.QtTest import QTest

from tests.gui.state.rig import FAST, WALK_FRAMES, model
from tests.gui.user import LEFT
from tests.support import shared
from yoloscope.config import Config
from yoloscope.gui.dialogs.questions import TextQuestion
from yoloscope.gui.panels.region_card import named_side
from yoloscope.gui.state.configs import Launch, open_config, run_command, save_config, start
from yoloscope.gui.state.region_edits import recall
from yoloscope.gui.viewer.captions import paint_booth, paint_sides, tally_words
from yoloscope.gui.widgets.theme import DARK
from yoloscope.regions import Ground, IgnoredArea, Line, Zone

SQUARE = [(100, 100), (300, 100), (300, 250), (100, 250)]


def points(user):
    return np.array(user.session.regions.all[-1].points)


def ways(card):
    return [tuple(part.text() for part in way) for way in zip(card.arrows, card.sides, card.crossings, strict=True)]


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
    user.wait(lambda: ways(card) == [("→", "", "1"), ("←", "", "0")])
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


def test_naming_the_sides_stepping_and_seeking_keep_the_counts(user, walk):
    user.open(walk, FAST)
    user.session.change(classes=("person",))
    draw(user, "D", [(300, 10), (300, 350)])
    card = user.wait(lambda: user.window.counts.cards)[0]
    user.press("Space")
    user.wait(lambda: user.session.player.at_end)
    card.sides[0].setFocus()
    QTest.keyClicks(card.sides[0], "in\r")
    assert user.session.regions.all[0].sides == ("in", "out")
    user.stage.setFocus()
    for keys in ((",",), ("Home",), (".", ".")):
        user.press(*keys)
        user.settle()
        assert user.stage.shown.result.tallies[0].totals() == {"in": 1, "out": 0}
    user.press("M", "Space")
    user.wait(lambda: user.session.player.at_end)
    user.settle()
    user.window.counts.follow()
    assert ways(card) == [("←", "in", "1"), ("→", "out", "0")]
    assert tally_words(user.stage.shown.result.tallies[0], mirror=False) == ("← 0 out    1 in →", "line 1")


@pytest.mark.parametrize(
    ("before", "index", "name", "after"),
    [
        (None, 1, "north", ("back", "north")),
        (("in", "out"), 1, "street", ("in", "street")),
        (("in", "out"), 0, "out", ("out", "in")),
        (("in", "out"), 0, "", None),
    ],
)
def test_a_line_always_names_both_sides_or_neither(before, index, name, after):
    assert named_side(Line("door", ((0, 0), (0, 9)), before), index, name).sides == after


def test_the_booths_figures_cover_neither_each_other_nor_a_comparisons_captions(user, walk):
    user.open(walk, FAST)
    user.session.compare_model.load(user.session.request)
    user.session.regions.add(Line, [(300, 10), (300, 350)], sides=("in", "out"))
    for _ in range(5):
        user.session.regions.add(Zone, SQUARE)
    user.wait(lambda: (len(user.stage.shown.panes), len(user.stage.shown.result.tallies)) == (2, 6))
    canvas = QPixmap(user.stage.size())
    with QPainter(canvas) as painter:
        plates = paint_booth(painter, QRectF(canvas.rect()), user.stage.shown, ("30 FPS", "a long name " * 20))
        plates += paint_sides(painter, user.stage.placement)
    assert len(plates) == 9 and not any(one.intersects(other) for one, other in combinations(plates, 2))
    assert max(each.bottom() for each in plates[:7]) < canvas.height() / 2


def test_the_demo_opens_with_a_line_that_stays_deleted(user):
    user.open("demo")
    assert [region.name for region in user.session.regions.all] == ["gate"]
    user.session.regions.delete(user.session.regions.all[0])
    user.wait(lambda: recall("demo", (960, 540), print))
    user.session.add_tile()
    user.open("demo")
    assert user.session.regions.all == ()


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


def test_a_dragged_line_stays_on_its_side_of_a_zoomed_comparison(user, numbered):
    user.open(numbered, FAST)
    user.session.compare_model.load(user.session.request)
    user.settle()
    draw(user, "D", [(5, 45), (155, 45)])
    user.press("+", "+")
    user.wait(lambda: user.stage.shown.view.rect[2] < 80)
    QTest.mousePress(user.stage, LEFT, pos=user.on_screen((80, 45)))
    QTest.mouseMove(user.stage, user.on_screen((81, 45)))
    line, right = user.on_screen((80, 45)), user.stage.placement.rect(1).center().toPoint()
    screen = user.stage.grab().toImage()
    QTest.mouseRelease(user.stage, LEFT, pos=line)
    assert screen.pixelColor(right.x(), line.y()).name() == "#000000"
    assert screen.pixelColor(line.x() + 50, line.y()).name() == DARK.accent


def test_a_dragged_crop_holds_for_both_sides_of_a_comparison_and_not_for_the_next_source(user, walk):
    user.open(shared("pictures/zidane.jpg"), FAST)
    user.session.change(classes=("person",))
    user.session.compare_model.load(user.session.request)
    user.settle()
    user.window.show_page(user.window.model)
    user.click(user.window.model.crop)
    user.drag(user.stage, user.on_screen((1270, 715)), user.on_screen((1265, 20)))
    user.banner("too narrow")
    user.drag(user.stage, user.on_screen((1270, 715)), user.on_screen((720, 20)))
    assert user.session.tile.crop == pytest.approx((720, 20, 1270, 715), abs=4) and user.window.model.crop.isChecked()
    user.wait(
        lambda: [(pane.result.detections.xyxy[:, 0] > 700).tolist() for pane in user.stage.shown.panes] == [[True]] * 2
    )
    assert user.seen()[:, :100].mean() < 0.6 * user.stage.shown.pictures[0][:, :100, :3].mean()
    user.click(user.window.model.tiles)
    command = " ".join(run_command(user.session.tile))
    assert "--crop 7" in command and "--tiles auto" in command
    user.open(walk)
    assert user.session.tile.crop is None and not user.window.model.crop.isChecked()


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


def test_an_ignored_area_drops_its_objects_at_once_also_in_a_comparison(user, walk):
    user.open(walk, FAST)
    user.session.change(classes=("person",))
    user.session.compare_model.load(user.session.request)

    def found():
        return [len(pane.result.detections) for pane in user.stage.shown.panes]

    user.wait(lambda: found() == [1, 1])
    draw(user, "A", [(5, 5), (400, 5), (400, 355), (5, 355), (5, 5)])
    user.wait(lambda: found() == [0, 0])
    assert user.stage.shown.result.detections.track_ids is None
    assert "--ignore" in run_command(user.session.tile)
    user.press("Del")
    user.wait(lambda: found() == [1, 1])


def test_the_ground_is_four_corners_and_two_lengths(user, walk):
    user.open(walk, FAST)
    user.session.change(classes=("person",))
    draw(user, "G", [(20, 350), (620, 350), (300, 300), (20, 150)])
    user.banner("cannot be those of a rectangle")
    assert not user.dialogs(TextQuestion)
    user.press("Ctrl+Z", "Ctrl+Z")
    for corner in ((620, 150), (20, 150)):
        user.click(user.stage, user.on_screen(corner))
    QTest.keyClicks(user.dialogs(TextQuestion)[0].answer, "6 x 2\r")
    ground = user.wait(lambda: user.stage.shown.result.ground)
    assert ground.metres == (6, 2)
    card = user.window.counts.ground
    user.wait(card.isVisible)
    user.click(card.unit.buttons[1])
    user.wait(lambda: user.stage.shown.panes[0].look.speed_text(10) == "22 mph")
    card.lengths.setFocus()
    card.lengths.selectAll()
    QTest.keyClicks(card.lengths, "12x4\r")
    assert user.session.regions.shapes == (Ground(ground.points, (12, 4)),)


def test_ctrl_z_undoes_every_kind_of_change_in_turn(user, walk):
    user.open(walk, FAST)
    regions, tile = user.session.regions, user.session.tile
    changes = [
        lambda: draw(user, "Z", [*SQUARE, SQUARE[0]]),
        lambda: user.drag(user.stage, user.on_screen((300, 250)), user.on_screen((400, 300))),
        lambda: regions.change(regions.all[0], Zone("till", regions.all[0].points)),
        lambda: regions.put(IgnoredArea(((0, 0), (50, 0), (50, 50)))),
        lambda: regions.put(Ground(tuple(SQUARE), (3, 2))),
        lambda: regions.set_anchor_point("bottom"),
        lambda: tile.set_crop([(0, 0), (300, 300)]),
        lambda: regions.delete(regions.all[0]),
    ]
    states = []
    for change in changes:
        states.append((regions.setup, tile.crop))
        change()
    assert len(set(states)) == len(changes)
    user.wait(user.window.menus.actions["undo"].isEnabled)
    for state in reversed(states):
        user.press("Ctrl+Z")
        assert (regions.setup, tile.crop) == state
    assert not regions.can_undo


def test_ignored_areas_and_the_ground_are_remembered_and_saved_in_a_config(user, walk, new_session, tmp_path):
    user.open(walk, FAST)
    shapes = Ground(tuple(SQUARE), (3, 2.5)), IgnoredArea(((0, 0), (50, 0), (50, 50)))
    for shape in shapes:
        user.session.regions.put(shape)
    name = user.session.player.source.name
    user.wait(lambda: getattr(recall(name, (640, 360), print), "shapes", None) == shapes)
    save_config(user.session, tmp_path / "one.toml")
    assert 'ground = "100,100,300,100,300,250,100,250=3x2.5"' in (tmp_path / "one.toml").read_text()
    other = new_session()
    open_config(other, tmp_path / "one.toml")
    assert user.wait(lambda: other.regions.shapes) == shapes


@pytest.mark.parametrize("blur", ["person", "visitor"])
def test_a_merged_class_is_listed_filtered_and_blurred_under_either_name(user, walk, blur):
    config = Config.parse(model=model(FAST), merge="visitor=person,dog", classes="visitor", blur=blur)
    start(user.session, Launch(config, (config.but(source=walk),)))
    user.wait(lambda: user.stage.shown and list(user.stage.shown.result.detections.labels) == ["visitor"])
    pane = user.stage.shown.panes[0]
    assert not pane.is_hidden and len(pane.result.to_blur)
    rows = user.window.objects.classes.rows
    user.wait(lambda: rows.ids)
    names = [rows.name(class_id) for class_id in rows.ids]
    assert names[0] == "visitor" and not {"person", "dog"} & set(names)
