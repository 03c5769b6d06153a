import json
import shutil
from pathlib import Path

import pytest
from PySide6.QtGui import QDesktopServices

from tests.gui.state.rig import ASTRONAUT, FAST, SEGMENTER, errors, model
from yoloscope.config import Config
from yoloscope.gui.state.configs import Launch, start

PERSON = "0 0.37 0.51 0.68 0.97\n"
CORNER_DOG = "1 0.9 0.1 0.1 0.1\n"


@pytest.fixture
def pets(tmp_path):
    """The model finds the one person in each picture. Three labels are right, and two dogs are not there."""
    for folder in ("images", "labels"):
        (tmp_path / "pets" / folder / "val").mkdir(parents=True)
    for name, labels in {"a": PERSON, "b": PERSON + CORNER_DOG, "c": CORNER_DOG, "d": PERSON}.items():
        shutil.copy(ASTRONAUT, tmp_path / f"pets/images/val/{name}.png")
        (tmp_path / f"pets/labels/val/{name}.txt").write_text(labels)
    (tmp_path / "pets/data.yaml").write_text("val: images/val\nnames: [person, dog]\n")
    return tmp_path / "pets"


def shares(view):
    return [view.scores.shares[name].text() for name in ("precision", "recall")]


def test_a_dropped_data_set_shows_its_worst_pictures_first_and_follows_the_slider(user, pets, numbered, tmp_path):
    user.open(numbered, FAST)
    user.session.change(conf=0.5)
    user.drop(pets)
    view = user.wait(lambda: user.window.dataset)
    user.wait(lambda: view.caption.text().split("  ·  ") == ["1 missed, 1 false", "images/val/c.png"])
    assert shares(view) == ["75.0%", "60.0%"] and not user.stage.isVisible()
    assert [each.text() for each in view.scores.totals.values()] == ["3", "2", "1", "0"]
    assert [[each.text() for each in pair] for pair in view.scores.classes[:2]] == [
        ["dog", "0% / 0%"],
        ["person", "75% / 100%"],
    ]
    user.press("Right", "Space", "D")
    user.wait(lambda: view.caption.text().endswith("b.png"))
    assert [mark.outcome for mark in view.picture.marks] == ["right", "missed", "right"]
    assert not user.session.player.playing and user.stage.editor.tool is None

    scored = user.session.review.scored
    view.scores.confidence.slider.setValue(100)
    user.idle()
    assert shares(view) == ["0.0%", "0.0%"] and view.caption.text().startswith("2 missed")
    assert user.session.review.scored is scored
    user.click(view.scores.report)
    user.answer_file(tmp_path / "report")
    user.banner("Saved")
    assert "c.png" in (tmp_path / "report.html").read_text(encoding="utf-8")

    user.click(view.scores.close_button)
    user.press(".")
    user.wait(lambda: user.stage.isVisible() and user.stage.shown.position == 1)


def test_a_data_set_on_the_command_line_opens_no_camera_and_each_model_is_scored(user, pets, numbered):
    shared = Config(model=model(FAST))
    start(user.session, Launch(shared, (shared.but(source=str(pets / "data.yaml")),)))
    first = user.wait(lambda: user.session.review.scored)
    assert user.session.sources.wanted is None
    user.session.change_model_options(input_size=(160, 160))
    user.wait(lambda: user.session.review.scored not in (first, None))
    assert "--input-size 160" in user.session.review.scored.command()
    user.open(numbered)
    assert user.stage.isVisible()


def test_the_command_lines_merged_classes_are_scored_as_eval_scores_them(user, pets):
    (pets / "data.yaml").write_text("val: images/val\nnames: [visitor, dog]\n")
    shared = Config.parse(model=model(FAST), merge="visitor=person")
    start(user.session, Launch(shared, (shared.but(source=str(pets / "data.yaml")),)))
    scored = user.wait(lambda: user.session.review.scored)
    assert scored.evaluation.counts(0.5).right == 3 and "--merge visitor=person" in scored.command()


def test_a_segmenter_is_judged_and_drawn_by_its_masks_and_not_advised_where_they_fail(user, pets):
    for file in (pets / "labels/val").iterdir():
        file.write_text("0 0.03 0.03 0.71 0.03 0.71 0.06 0.06 0.06 0.06 1 0.03 1\n")  # two edges of the person's box
    user.open(ASTRONAUT, SEGMENTER)
    user.session.change(conf=0.5)
    user.drop(pets)
    view = user.wait(lambda: user.window.dataset)
    user.wait(lambda: view.caption.text().startswith("1 missed, 1 false"))
    assert view.scores.about.text().endswith("by masks") and shares(view) == ["0.0%", "0.0%"]
    assert all(mark.outline is not None for mark in view.picture.marks) and not view.picture.grab().isNull()
    assert view.scores.problem.isVisible() and "its masks do not" in view.scores.problem.text()
    assert not view.scores.command.isEnabled() and not view.scores.best.isVisible()


def test_likely_label_errors_come_first_and_a_corrected_file_is_reloaded(user, pets, monkeypatch):
    labels, opened = pets / "labels/val", []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(Path(url.toLocalFile())) or True)
    (labels / "b.txt").write_text(PERSON + "".join(f"1 0.9 0.{n} 0.05 0.05\n" for n in range(1, 6)))
    (labels / "c.txt").unlink()
    (labels / "d.txt").write_text("1" + PERSON[1:])
    user.open(ASTRONAUT, FAST)
    user.session.change(conf=0.5)
    user.drop(pets)
    view = user.wait(lambda: user.window.dataset)
    user.wait(lambda: view.caption.text().endswith("b.png"))
    user.click(view.outcomes.buttons[3])
    assert view.order == [3]
    user.click(view.sorting.buttons[1])
    assert sorted(view.order[:2]) == [2, 3]
    user.click(view.label_errors.buttons[1])
    user.wait(lambda: view.caption.text().endswith("has no label  ·  images/val/c.png"))
    user.click(view.open_labels)
    assert opened == [labels / "c.txt"] and opened[0].exists()

    opened[0].write_text("0 0.37 oops")
    user.banner("c.txt, line 1")
    view.picture.zoom(4)
    zoomed = view.picture._viewport.zoom
    opened[0].write_text(PERSON)
    user.wait(lambda: view.caption.text() == "no errors  ·  images/val/c.png")
    assert view.picture._viewport.zoom == zoomed > 1
    assert [each.text() for each in view.scores.totals.values()] == ["3", "5", "0", "1"]
    assert 2 not in view.order and not errors(user.session)


def test_a_coco_file_is_reloaded_when_it_changes(user, pets):
    file = pets / "images/val/labels.json"
    images, categories = [{"id": 1, "file_name": "a.png"}], [{"id": 1, "name": "person"}]

    def save(count):
        boxes = [{"id": n, "image_id": 1, "category_id": 1, "bbox": [15 + n, 12, 348, 490]} for n in range(count)]
        file.write_text(json.dumps({"images": images, "categories": categories, "annotations": boxes}))

    save(2)
    user.open(ASTRONAUT, FAST)
    user.session.change(conf=0.5)
    user.drop(file)
    view = user.wait(lambda: user.window.dataset)
    user.wait(lambda: view.caption.text().startswith("1 missed"))
    save(1)
    user.wait(lambda: view.caption.text().startswith("no errors"))


def test_no_data_set_opens_while_blur_is_on(user, pets):
    user.session.change(blur=("person",))
    user.drop(pets)
    card = user.banner("would be shown sharp")
    assert user.session.review.path is None
    user.click(card.offer)
    assert user.wait(lambda: user.session.review.dataset) and user.session.settings.blur == ()


def test_a_file_that_is_no_data_set_gets_a_banner_over_the_source(user, numbered, tmp_path):
    user.open(numbered)
    (tmp_path / "other.json").write_text("[1, 2]")
    user.drop(tmp_path / "other.json")
    user.wait(lambda: errors(user.session))
    assert user.wait(user.banner("other.json").isVisible) and user.stage.isVisible()
