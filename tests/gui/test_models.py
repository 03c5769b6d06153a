import threading
import weakref
from pathlib import Path

import cv2
import pytest
from PySide6.QtTest import QTest

import yoloscope
from tests.gui.state.rig import ASTRONAUT, FAST, QUANTISED, SEGMENTER, model
from tests.model.formats.made_up_checkpoint import finished, save
from yoloscope.catalog import store
from yoloscope.gui.dialogs.model_picker import ModelPicker
from yoloscope.model.options import ModelOptions
from yoloscope.tools.bench.benchmark import Benchmark
from yoloscope.tools.bench.cells import Cell


def picker_for(user, typed):
    user.click(user.window.top_bar.model)
    picker = user.dialogs(ModelPicker)[0]
    QTest.keyClicks(picker.search, typed)
    user.wait(lambda: picker.current)
    return picker


def titles(menu):
    return [action.text() for action in menu.actions()]


def first_row(picker):
    return [picker.table.topLevelItem(0).text(column) for column in range(6)]


def test_a_download_can_be_tried_again_or_cancelled_and_leaves_the_old_model_running(mirror, user, monkeypatch):
    user.open(ASTRONAUT, FAST)
    mirror.flowing.clear()
    picker = picker_for(user, "yolov5n")
    name, task, accuracy, size, license, status = first_row(picker)
    assert (name, task, status) == ("yolov5n", "Detection", "")
    assert float(accuracy) and size.endswith("MB") and "GPL" in license
    monkeypatch.setenv("YOLOSCOPE_OFFLINE", "1")
    user.click(picker.use)
    card = user.banner("forbids downloads")
    monkeypatch.setenv("YOLOSCOPE_OFFLINE", "0")
    user.click(card.offer)
    card = user.banner("MB of")
    assert user.window.top_bar.model.value == FAST
    user.click(card.offer)
    assert user.session.model.loading is None
    mirror.flowing.set()

    user.click(picker_for(user, "yolov5n").use)
    user.wait(lambda: user.window.top_bar.model.value == "yolov5n")
    user.settle()
    assert "person" in user.stage.shown.result.detections.labels
    picker = picker_for(user, "yolov5n")
    user.wait(lambda: picker.current.status == "Downloaded")
    user.choose(picker.downloads.menu(), "Remove yolov5n")
    user.wait(lambda: not picker.current.status)
    assert store.downloads() == []


def test_the_picker_filters_by_task_and_lists_recent_files_first(user):
    user.session.change(recent_models=(model(SEGMENTER), "/gone/model.onnx"))
    picker = picker_for(user, "")
    assert first_row(picker)[::5] == [SEGMENTER, "Local"]
    user.choose(picker.filters["task"].menu(), "Pose")
    assert {picker.table.topLevelItem(row).text(1) for row in range(picker.table.topLevelItemCount())} == {"Pose", ""}


def test_dropped_media_and_models_are_told_apart(user, walk):
    user.drop(walk, model(FAST))
    user.wait(lambda: (user.window.top_bar.source.value, user.window.top_bar.model.value) == ("walk.mp4", FAST))
    assert user.wait(lambda: user.session.settings.recent_sources) == (walk,)


def test_a_dropped_checkpoint_or_training_run_opens_and_is_named_by_its_folder(user, tmp_path):
    runs = tmp_path / "shop/runs/detect"
    first, second = (save(runs / run / "weights/best.pt", finished()) for run in ("train", "exp2"))
    user.drop(ASTRONAUT, first)
    user.wait(lambda: user.window.top_bar.model.value == "shop/train/best.pt")
    user.drop(second.parent.parent)
    user.wait(lambda: user.window.top_bar.model.value == "shop/exp2")
    user.press("C")
    user.choose(user.window.top_bar.comparisons, "shop/train/best.pt")
    user.wait(lambda: user.stage.shown and len(user.stage.shown.panes) == 2)


def test_the_device_menu_reruns_the_frame_and_the_status_names_the_device(user):
    user.open(ASTRONAUT, FAST)
    old, menu = user.stage.shown, user.window.top_bar.device.menu()
    user.wait(lambda: menu.aboutToShow.emit() and any(action.text() == "f32" for action in menu.actions()))
    user.choose(menu, "f32")
    user.settle()
    assert user.stage.shown.panes[0].loaded is not old.panes[0].loaded
    assert user.stage.shown.result.frame.picture is old.result.frame.picture
    assert "CPU f32" in user.window.status.figures.text()


def test_the_model_page_takes_a_labels_file(user, tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(f"thing {number}" for number in range(80)))
    user.open(ASTRONAUT, FAST)
    user.window.show_page(user.window.model)
    assert user.window.model.facts["Classes"][1].text().startswith("80: person")
    user.window.menus.actions["labels"].trigger()
    user.answer_file(tmp_path / "names.txt")
    user.wait(lambda: "thing 0" in user.stage.shown.result.detections.labels)
    assert user.window.model.facts["Classes"][1].text().startswith("80: thing 0")


def test_the_old_model_is_freed_whichever_page_is_in_view(user):
    user.session.choose_model(model(FAST), ModelOptions("CPU"))
    user.open(ASTRONAUT)
    user.window.show_page(user.window.timing)
    old = weakref.ref(user.session.model.loaded.model)
    user.session.choose_model(model(FAST))
    user.settle()
    user.wait(lambda: old() is None)


def test_a_pasted_path_is_offered_and_a_wrong_one_is_explained(user):
    user.open(ASTRONAUT)
    picker = picker_for(user, "yolo")
    picker.search.setText(f"{model(FAST)}-gone")
    assert "no file or folder" in picker.about.text() and not picker.use.isEnabled()
    for pasted in (Path(model(FAST)).as_uri(), f' "{model(FAST)}" '):
        picker.search.setText(pasted)
        assert first_row(picker)[::5] == [FAST, "Local"]
    user.click(picker.use)
    user.wait(lambda: user.window.top_bar.model.value == FAST)


@pytest.mark.parametrize(("name", "is_offered"), [(FAST, False), (QUANTISED, True)])
def test_int8_is_offered_only_for_a_quantised_model(user, name, is_offered):
    user.open(ASTRONAUT)
    user.session.choose_model(model(name), ModelOptions(device="CPU", precision="f32"))
    user.settle()
    top_bar = user.window.top_bar
    user.wait(lambda: top_bar.device.menu().aboutToShow.emit() and "f32" in titles(top_bar.device.menu()))
    user.press("C")
    assert ("int8" in titles(top_bar.device.menu())) == is_offered
    assert ("The same model on CPU int8" in titles(top_bar.comparisons)) == is_offered
    top_bar.comparisons.close()


def benchmark_dialog(user):
    user.press("Ctrl+B")
    dialog = user.wait(user.dialogs)[0]
    user.wait(dialog.start_button.isEnabled)
    for ticks, wanted in ((dialog.form.devices, "CPU"), (dialog.form.precisions, "f32")):
        for name, tick in ticks.items():
            tick.setChecked(name == wanted)
    dialog.form.length.select(0)
    dialog.form.sizes.setText("auto")
    return dialog


def test_the_benchmark_suspends_the_window_and_its_choice_is_kept_saved_and_used(user, monkeypatch, tmp_path):
    def measure(benchmark, recipe, *_):  # The dialog's own tests take a real measurement.
        may_finish.wait(60)
        return Cell(recipe.name, "CPU", "f32", "auto", "ok", fps=4.0, streams=0)

    may_finish = threading.Event()
    monkeypatch.setattr(Benchmark, "_measure", measure)
    user.open(ASTRONAUT)
    dialog = benchmark_dialog(user)
    user.click(dialog.form.models[None])
    user.click(dialog.form.add)
    picker = user.dialogs(ModelPicker)[0]
    picker.search.setText(model(FAST))
    user.click(picker.use)
    user.click(dialog.start_button)
    assert user.session.suspended and dialog.results.answer.text() == "Measuring…"
    may_finish.set()
    user.wait(lambda: dialog.status.text() == "Done.")
    assert not user.session.suspended and "would keep up with 3 FPS" in dialog.results.reason.text()
    report = dialog.report
    dialog.close()
    dialog = benchmark_dialog(user)
    assert dialog.report == report and dialog.form.models[model(FAST)].isChecked()
    user.click(dialog.results.save_best)
    user.answer_file(tmp_path / "shipped")
    user.wait(lambda: dialog.status.text().startswith("Saved"))
    picture = cv2.imread(str(ASTRONAUT))
    saved, original = (yoloscope.load(name, precision="f32")(picture) for name in (tmp_path / "shipped", model(FAST)))
    assert list(saved.labels) == list(original.labels) and saved.xyxy == pytest.approx(original.xyxy, abs=1)
    user.click(dialog.results.use_best)
    user.settle()
    assert user.session.model.loaded.place == "CPU f32" and "person" in user.stage.shown.result.detections.labels


def test_the_benchmark_downloads_from_the_mirror_in_the_settings(mirror, user, monkeypatch):
    monkeypatch.setenv("YOLOSCOPE_MIRROR", f"http://{mirror.address}/nothing-here")
    user.session.change(model="yolov5n", download_mirror=f"http://{mirror.address}")
    dialog = benchmark_dialog(user)
    user.click(dialog.start_button)
    user.wait(lambda: store.downloads() or not user.session.suspended)
    assert [each.name for each in store.downloads()] == ["yolov5n"]
