"""The benchmark's answer: the most accurate row that keeps up."""

import importlib.util
import json
import shlex
from dataclasses import replace
from pathlib import Path

import cv2
import pytest
from playwright.sync_api import expect

from benchmarks.serve_rig import chromium
from tests.model.made_up import convolutional_detector
from tests.support import cli_here, program, shared
from tests.tools.eval.made_up import detected, parsed, write
from yoloscope.cli.bench_tables import chart_lines, show_report
from yoloscope.errors import InputError
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.tools.bench.accuracy import renumbered
from yoloscope.tools.bench.advice import Deployment, recommend
from yoloscope.tools.bench.benchmark import Benchmark, BenchmarkPlan
from yoloscope.tools.bench.candidates import Candidate, ModelFacts, strongest
from yoloscope.tools.bench.cells import Cell, Machine, Report
from yoloscope.tools.bench.charts import trade_off
from yoloscope.tools.bench.columns import side_by_side
from yoloscope.tools.bench.saving import as_html
from yoloscope.tools.quantize import faster, library
from yoloscope.tools.quantize.optimizing import save_copy


def row(side, live_fps, accuracy, **more):
    size = f"{side}x{side}"
    figures = {"fps": live_fps * 1.3, "live_fps": live_fps, "agreement": 1.0, "network_size": size}
    measure = None if accuracy is None else "Box mAP"
    return replace(
        Cell("m.onnx", "CPU", "f32", size, "ok", accuracy=accuracy, accuracy_measure=measure, **figures), **more
    )


ROWS = [row(640, 12.0, 39.0), row(480, 26.5, 35.0), row(320, 50.0, 28.0)]


def advise(cells, fps):
    return recommend(cells, [ModelOptions()] * len(cells), Deployment("door.mp4", fps=fps))


def report_of(cells, fps):
    return Report(Machine(), cells, recommendation=advise(cells, fps), needed_fps=fps, data="coco")


@pytest.mark.parametrize(
    ("cells", "fps", "best"),
    [
        (ROWS, 10, 0),
        (ROWS, 15, 1),
        (ROWS, 30, 2),  # The second gives 34 FPS on a file, but not on a camera.
        ([row(640, 12.0, 39.04), row(480, 26.5, 39.01)], 10, 1),
        ([replace(ROWS[0], status="wrong"), *ROWS[1:]], 10, 1),
        ([*ROWS, row(320, 40.0, 60.0, accuracy_measure="Pose mAP")], 10, 0),
        ([row(320, 50.0, None), row(480, 26.5, None), row(640, 12.0, None)], 15, 1),
    ],
)
def test_the_most_accurate_row_that_keeps_up_is_recommended_with_its_size_and_rate(cells, fps, best):
    advice = advise(cells, fps)
    assert (advice.cell, advice.keeps_up) == (best, True)
    assert advice.command.endswith(f"--device CPU --precision f32 --input-size {cells[best].input_size} --fps {fps}")


def test_if_nothing_keeps_up_the_answer_is_a_rate_that_would():
    advice = advise(ROWS, 60)
    assert (advice.cell, advice.keeps_up) == (2, False) and advice.command.endswith("--fps 45")
    assert "would keep up with 45 FPS" in advice.reason and "At 10 FPS, another row would score 39.0" in advice.reason


def test_the_terminal_and_the_page_show_the_chart_and_a_busy_machine_beside_the_answer(capsys):
    report = report_of([replace(ROWS[0], others_percent=55.0), *ROWS[1:]], 15)
    lines = [line.partition("|")[2] for line in chart_lines(trade_off(report), 72) if "|" in line]
    needed = lines[-1].index(":")
    places = {mark: (n, line.index(mark)) for mark in ("1", "[2]", "3") for n, line in enumerate(lines) if mark in line}
    assert places["1"][1] < needed < places["[2]"][1] < places["3"][1]
    assert places["1"][0] <= places["[2]"][0] < places["3"][0]
    show_report(report)
    tags, words = parsed(as_html({"a": report}))
    for text in (" ".join(capsys.readouterr().out.split()), words):
        assert "15 FPS needed" in text and "Accuracy is Box mAP, on coco" in text
        assert text.index("Recommended") < text.index("up to 55%") < text.index("--fps 15")
    styles = {dict(attributes).get("class"): dict(attributes).get("style") for _, attributes in reversed(tags)}
    assert styles["marker"] == "left:30.0%" and styles["dot best"] == "left:53.0%;bottom:75.0%"


def test_a_dot_that_would_cover_the_winners_number_has_none():
    chart = trade_off(report_of([row(640, 20.0, 39.0), row(480, 20.2, 38.9), ROWS[2]], 15))
    assert [dot.number for dot in chart.dots if dot.is_crowded] == [2] and chart.dots[-1].kind == "best"


def test_a_file_of_version_1_opens_and_compares_with_a_new_one(tmp_path):
    cell = {
        "model": "m.onnx",
        "device": "CPU",
        "precision": "f32",
        "input_size": "auto",
        "network_size": "320x320",
        "status": "ok",
        "fps": 32.5,
    }
    advice = {"cell": 0, "command": "yoloscope --model m.onnx", "reason": "It gives 32.5 FPS."}
    old = {"version": 1, "machine": {}, "cells": [cell], "recommendation": advice}
    write(tmp_path, {"old.json": json.dumps(old), "new.json": json.dumps(report_of(ROWS, 15).as_json())})
    done = cli_here("bench", "--compare", tmp_path / "old.json", tmp_path / "new.json", "--report", tmp_path / "a.html")
    assert "(2.00×)" in done.stdout and "28.0" in done.stdout
    assert "It gives 32.5 FPS." in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_the_accuracy_axis_ends_at_100():
    chart = trade_off(report_of([row(640, 20.0, 99.0), row(320, 50.0, 38.0)], 15))
    assert [tick.text for tick in chart.up] == ["20", "40", "60", "80", "100"]


def test_a_trained_model_pairs_with_its_copy_in_another_machines_folder():
    def report(*models):
        return report_of([replace(ROWS[0], model=model) for model in models], 10)

    (paired,) = side_by_side({"desk": report("/a/nuts/runs/train3/weights/best.pt"), "laptop": report("C:/m/best.pt")})
    assert paired.words(1) == "15.6 (1.00×)"
    assert (
        len(side_by_side({"desk": report("/a/best.pt", "/b/best.pt"), "laptop": report("/a/best.pt", "/b/best.pt")}))
        == 2
    )


def test_a_comparison_leads_with_each_machines_answer_on_a_phone():
    program("chromium")
    slow = [replace(cell, live_fps=cell.live_fps / 5) for cell in ROWS]
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 390, "height": 720})
        page.set_content(as_html({"desk": report_of(ROWS, 15), "laptop": report_of(slow, 15)}).decode())
        expect(page.get_by_text("desk: CPU f32 · 480x480, at 26.5 FPS with 35.0% Box mAP.")).to_be_in_viewport()
        expect(page.get_by_text("That is below the 15 FPS needed.")).to_be_in_viewport()
        page.get_by_text("laptop in full").click()
        expect(page.locator("pre").last).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_squeezed_source_is_judged_in_its_true_shape(tmp_path):
    bus = cv2.imread(str(shared("pictures/bus.jpg")))
    cv2.imwrite(str(tmp_path / "squeezed.png"), cv2.resize(bus, (30, 480), interpolation=cv2.INTER_AREA))
    options = "--device", "CPU", "--precision", "f32", "--input-size", "160", "--seconds", 0.1, "--fps", 240, "--json"
    source = "--source", tmp_path / "squeezed.png", "--aspect", "3:4"
    (cell,) = json.loads(cli_here("bench", shared("models/yolo11n-ir-dynamic"), *source, *options).stdout)["cells"]
    assert cell["reference_objects"] >= 1 and cell["accuracy"] == 100


def test_the_strongest_is_the_largest_float_model_of_the_task_at_its_largest_input():
    def candidate(name, **facts):
        recipe = Recipe(name, Path(name), None, ModelOptions())
        return Candidate(recipe, ModelFacts(own_size=(640, 384), **facts), [(320, 320), "auto"])

    candidates = [
        candidate("small", task="detect", weight_count=3),
        candidate("large", task="detect", weight_count=9),
        candidate("int8", task="detect", weight_count=10, quantised=True),
        candidate("pose", task="pose", weight_count=20),
    ]
    chosen = strongest(candidates, "detect")
    assert (chosen.name, chosen.options.input_size) == ("large", "auto")


def test_two_models_classes_are_paired_by_name():
    found = detected((0, 0.9, 0, 0, 9, 9), (1, 0.8, 0, 0, 9, 9), (2, 0.7, 0, 0, 9, 9), names=("sofa", "fox", "Cat"))
    assert renumbered(found, ("cat", "dog", "couch")).class_ids.tolist() == [2, 0]


def test_a_model_that_would_not_survive_saving_is_refused_and_leaves_nothing(tmp_path):
    path = shared("models/yolo11n-tflite-int8io")
    with pytest.raises(InputError, match="would not read the same"):
        save_copy(Recipe(path.name, path, None, ModelOptions()), tmp_path / "out/saved")
    assert not (tmp_path / "out").exists()


@pytest.fixture
def planned(tmp_path, monkeypatch):
    """Runs a benchmark of a tiny model, and gives its rows without measuring them."""

    def measure(self, recipe, *_):
        options = recipe.options
        return Cell(Path(recipe.name).name, options.device, options.precision, str(options.input_size), "failed")

    monkeypatch.setattr(Benchmark, "_measure", measure)
    model = str(convolutional_detector(tmp_path / "tiny.onnx", 320, 320))
    source = str(shared("videos/car-detection.mp4"))
    return lambda **more: Benchmark(BenchmarkPlan([model], ["CPU"], source=source, **more)).run()


def test_a_rate_without_a_size_tries_a_few_sizes_and_an_int8_copy_that_is_kept(planned, monkeypatch):
    pytest.importorskip("nncf")
    monkeypatch.setattr(faster, "FRAMES", 20)
    report = planned(fps=10, precisions=["f32", "int8"])
    widths = [(cell.model, cell.precision, cell.input_size[1:4]) for cell in report.cells]
    kinds = ("tiny.onnx", "f32"), ("tiny-int8", "int8")
    assert widths == [(*kind, width) for kind in kinds for width in ("320", "256", "160")]
    assert "tiny-int8" in [Path(each.name).name for each in library.optimized_models()]


def test_without_nncf_it_says_why_int8_is_not_tried_and_a_given_size_tries_nothing_else(planned, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *rest: None if name == "nncf" else find_spec(name, *rest)
    )
    (note,) = planned(fps=10, precisions=["f32", "int8"]).not_tried
    assert "INT8 is not tried for tiny.onnx" in note and "NNCF" in note
    report = planned(fps=10, precisions=["f32", "int8"], input_sizes=["auto"])
    assert (len(report.cells), report.not_tried) == (1, [])


def test_with_a_data_set_accuracy_is_evals_figure_and_one_that_does_not_fit_is_refused(tmp_path):
    bus, model = tmp_path / "images/bus.jpg", shared("models/yolo-fastest-darknet")
    labels = "0 0.5 0.45 0.97 0.46\n1 0.18 0.6 0.24 0.47\n"
    write(tmp_path, {"data.yaml": "val: images\nnames: [bus, person]", "labels/bus.txt": labels})
    bus.parent.mkdir()
    cv2.imwrite(str(bus), cv2.resize(cv2.imread(str(shared("pictures/bus.jpg"))), (240, 320)))
    options = model, "--device", "CPU", "--precision", "f32", "--input-size", "256", "--data", tmp_path, "--json"
    report = json.loads(cli_here("bench", *options, "--source", bus, "--seconds", 0.1, "--fps", 240).stdout)
    (cell,) = report["cells"]
    expected = json.loads(cli_here("eval", *options).stdout)["box"]["map"]
    assert expected > 10 and cell["accuracy"] == pytest.approx(expected, abs=0.06)
    assert cell["accuracy_measure"] == "Box mAP" and "--fps" in shlex.split(report["recommendation"]["command"])
    write(tmp_path, {"data.yaml": "val: images\nnames: [nut, bolt]"})
    done = cli_here("bench", *options)
    assert done.returncode == 2 and "do not fit" in done.stderr
