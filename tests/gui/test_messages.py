"""What the window says, and how its lists follow what is open."""

import ast
import re

import pytest

from tests.gui.state.rig import FAST
from tests.support import ROOT
from yoloscope.gui.dialogs.model_picker import ModelPicker
from yoloscope.gui.panels.class_list import ClassRows
from yoloscope.gui.state.wording import for_window


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Try --device CPU --precision f32.", "Try the device CPU and the precision f32."),
        ("Give a larger --input-size, or add --crop.", "Give a larger input size, or add a crop."),
        ("Add --line, --zone or --regions.", "Add a line, a zone or a saved set-up."),
        ("--crop 1,2,3,4 lies outside.", "A crop 1,2,3,4 lies outside."),
        ("It lies in an ignored area (--ignore).", "It lies in an ignored area."),
        ("Check it. `yoloscope models list` shows them.", "Check it. The model picker shows them."),
        ("Run `git lfs pull --all` there.", "Run “git lfs pull --all” there."),
        ("Give it with --source-fps.", "Give it with “source_fps”.\nA config file can set “source_fps”."),
        ("Pass --conf 0.1, or leave out --tiles.", "Set confidence to 0.1, or do without tiles."),
        ("Pass --track to get ids.", "Set tracking to get ids."),
        ("Go from --crop to --tiles.", "Go from a crop to tiles."),
        ("Try tiles (--tiles auto).", "Try tiles."),
        ("Start it with `--device /dev/dri --group-add 44`.", "Start it with “--device /dev/dri --group-add 44”."),
        ("Choose another --split.", "Choose another “split”.\nOnly the command line can set “split”."),
    ],
)
def test_flags_and_backticks_become_the_windows_words(written, shown):
    assert for_window(written) == shown


@pytest.mark.parametrize(
    "text",
    [
        "Saved door--crop.png, --crop.png and a`b`.mp4",
        "Trust it with:\n  yoloscope models get yolo11n --accept-sha256 ab",
        "To add it, run: uv pip install --python /bin/python nncf",
    ],
)
def test_file_names_and_commands_to_type_stay_as_they_are(text):
    assert for_window(text) == text


def test_no_remedy_in_the_source_keeps_a_flag_or_a_backtick():
    remedies = []
    for folder in ("catalog", "model", "pipeline", "sources", "gui"):
        for path in (ROOT / "app" / "yoloscope" / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
                    remedies += [each.value for each in node.exc.args[1:2] if isinstance(each, ast.Constant)]
    for_terminal = [text for text in remedies if re.search("--[a-z]|`", str(text))]
    assert len(for_terminal) > 10
    assert [text for text in map(for_window, for_terminal) if re.search("--[a-z]|`", text)] == []


def test_a_card_speaks_of_no_command(user):
    user.session.choose_model("nonesuch")
    assert "The model picker shows the named models." in user.banner("nonesuch is neither").accessibleName()


def test_a_dropped_text_file_that_is_no_labels_file_gets_a_plain_answer(user, walk, tmp_path):
    user.open(walk, FAST)
    (tmp_path / "notes.txt").write_text("buy milk\ncall the printer\nbook the stand\n")
    user.drop(tmp_path / "notes.txt")
    assert user.banner("notes.txt").accessibleName() == (
        f"notes.txt is not a list of the classes of {FAST}. "
        "A labels file for this model has 80 names, one on each line."
    )
    assert user.session.model.loaded.model.labels[0] == "person"


def test_the_class_list_forgets_the_last_videos_order(user, numbered):
    user.open("demo", FAST)
    user.session.change(conf=0.01)
    rows = user.window.findChild(ClassRows)
    user.wait(lambda: rows.ids and rows.ids != sorted(rows.ids))
    user.session.change(conf=0.9)
    user.open(numbered)
    user.wait(lambda: rows.ids == list(range(80)), 10)


def test_the_pickers_task_filter_keeps_local_models(user, walk):
    user.open(walk, FAST)
    user.press("Ctrl+M")
    picker = user.dialogs(ModelPicker)[0]
    user.wait(lambda: picker.table.topLevelItemCount() > 50)
    user.choose(picker.filters["task"].menu(), "Pose")
    titles = [picker.table.topLevelItem(index).text(0) for index in range(picker.table.topLevelItemCount())]
    assert FAST in titles and "yolo11n-pose" in titles and "yolo11n" not in titles
