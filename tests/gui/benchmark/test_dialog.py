import json
import threading
from dataclasses import replace
from fractions import Fraction

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QLineEdit

from tests.faulty_device.rig import plug_in, workers  # noqa: F401
from tests.support import shared
from yoloscope.gui.dialogs.benchmark import form
from yoloscope.gui.dialogs.benchmark.dialog import BenchmarkDialog
from yoloscope.gui.widgets import theme
from yoloscope.model.identify.hints import Hints
from yoloscope.model.options import ModelOptions
from yoloscope.tools.bench.columns import number

PATIENCE = {"timeout": 120_000}
OPTIONS = ModelOptions(overrides=Hints(fit="stretch", origins={"fit": "--fit"}))


@pytest.fixture
def opened(qtbot, plug_in, monkeypatch):  # noqa: F811
    monkeypatch.setitem(form._SECONDS, "Quick", 0.3)
    threads = set(threading.enumerate())
    dialogs = []

    def open_dialog(devices, model=None, source=None, aspect=None):
        plug_in(devices)
        theme.apply("dark")
        dialog = BenchmarkDialog(
            None, model or str(shared("models/yolo-fastest-darknet")), OPTIONS, source, aspect=aspect
        )
        qtbot.addWidget(dialog)
        dialogs.append(dialog)
        dialog.states = []
        dialog.running.connect(dialog.states.append)
        dialog.show()
        qtbot.waitUntil(dialog.start_button.isEnabled, **PATIENCE)
        for name, box in dialog.form.precisions.items():
            box.setChecked(name == "f32")
        dialog.form.length.select(0)
        dialog.form.sizes.setText("auto")
        return dialog

    yield open_dialog
    assert not workers() and set(threading.enumerate()) <= threads


def test_a_run_gives_an_answer_and_a_chart_that_can_be_used_and_saved(opened, qtbot, tmp_path):
    dialog = opened({"CPU": {"delay": 0.1}, "GPU": {"fault": "throw"}}, source=str(shared("pictures/bus.jpg")))
    dialog.form.sizes.setText("256")
    dialog.start_button.click()
    qtbot.waitUntil(lambda: dialog.states == [True, False], **PATIENCE)
    results, chart = dialog.results, dialog.results.list
    assert results.answer.text() == "Nothing keeps up with 30 FPS"
    assert f"CPU f32, input 256x256: up to {number(dialog.report.cells[0].live_fps)} FPS" in results.how.text()
    assert [(dot.number, dot.kind) for dot in results.plot.chart.dots] == [(1, "best")]
    assert [each.figure.split()[0] for each in chart.rows] == ["100.0%", "Failed"]
    assert [each.isEnabled() for each in chart.use_buttons] == [True, False]
    with qtbot.waitSignal(dialog.chosen) as chosen:
        results.use_best.click()
    wanted = replace(OPTIONS, device="CPU", precision="f32", input_size=(256, 256))
    assert chosen.args == [str(shared("models/yolo-fastest-darknet")), wanted]

    counted = replace(dialog.report.cells[0], streams=3, stream_fps=10, others_percent=60)
    results.show_report(replace(dialog.report, cells=[counted, dialog.report.cells[1]]))
    assert "3 cameras at 10 FPS" in results.how.text()
    assert results.busy.isVisible() and "60%" in results.busy.text()
    assert not results.details.content.isVisible()
    results.details.button.click()
    dialog.resize(780, 430)
    qtbot.wait(1)
    assert sum(value.isVisible() for _, value in results.figures.values()) >= 10
    assert results.width() <= results.parentWidget().width()
    chart.rows[1].click()
    assert "CL_OUT_OF_RESOURCES" in results.remarks.text()

    for name, words in (("a.json", "Saved"), ("a.txt", "cannot be saved")):
        dialog.save(tmp_path / name)
        qtbot.waitUntil(lambda words=words: words in dialog.status.text(), **PATIENCE)
    assert [cell["status"] for cell in json.loads((tmp_path / "a.json").read_text())["cells"]] == ["ok", "failed"]
    dialog.close()


@pytest.mark.parametrize(("how", "step"), [("cancel", "Reading"), ("close", "running the model")])
def test_cancelling_or_closing_ends_the_child_even_if_it_hangs(opened, qtbot, how, step):
    dialog = opened({"GPU": {"fault": "hang"}})
    dialog.form.devices["CPU"].setChecked(False)
    dialog.start_button.click()
    qtbot.waitUntil(lambda: step in dialog.status.text() and bool(workers()), **PATIENCE)
    dialog.start_button.click() if how == "cancel" else dialog.close()
    qtbot.waitUntil(lambda: dialog.states == [True, False], **PATIENCE)
    assert not workers() and dialog.status.text() == "Cancelled." and dialog.form.isEnabled()
    dialog.close()


def test_mistakes_are_shown_as_plain_text_and_the_dialog_goes_on(opened, qtbot):
    dialog = opened({}, model="<b>absent</b>.onnx")
    dialog.form.sizes.setText("huge")
    dialog.start_button.click()
    assert "not an input size" in dialog.status.text() and dialog.states == []
    dialog.form.sizes.setText("auto")
    dialog.start_button.click()
    qtbot.waitUntil(lambda: dialog.states == [True, False], **PATIENCE)
    assert "<b>absent</b>.onnx" in dialog.status.text() and dialog.status.textFormat() == Qt.TextFormat.PlainText
    dialog.close()


def test_it_fits_a_small_screen_and_names_its_controls(opened):
    dialog = opened({"GPU.0": {}, "GPU.1": {}, "NPU": {}})
    assert not dialog.isModal()
    assert dialog.minimumSizeHint().width() <= 800 and dialog.minimumSizeHint().height() <= 440
    controls = [child for kind in (QAbstractButton, QLineEdit) for child in dialog.form.findChildren(kind)]
    assert len(controls) >= 10 and all(control.accessibleName() or control.text() for control in controls)
    tick = dialog.form.devices["NPU"]
    box = tick.grab().toImage()
    assert theme.DARK.on_accent in {box.pixelColor(x, y).name() for x in range(4, 15) for y in range(8, 19)}
    dialog.form.add_model("other.onnx", ticked=True)
    plan = dialog.form.plan()
    assert (plan.options, plan.own) == (OPTIONS, {"other.onnx": ModelOptions()})
    dialog.close()


def test_the_windows_source_is_measured_in_its_true_shape_and_the_demo_clip_in_its_own(opened):
    dialog = opened({}, source=str(shared("pictures/bus.jpg")), aspect=Fraction(3, 2))
    assert dialog.form.plan().aspect == Fraction(3, 2)
    dialog.form.frames.select(1)
    assert dialog.form.plan().aspect is None
