import csv
import io
import json
import shlex
import sys
import time
from dataclasses import replace
from fractions import Fraction
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.model.made_up import convolutional_detector, opened
from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.model.identify.hints import Hints
from yoloscope.model.options import ModelOptions
from yoloscope.tools.bench.advice import Deployment, command_line, recommend
from yoloscope.tools.bench.cameras import most_cameras, sustains
from yoloscope.tools.bench.cells import (
    Cell,
    Device,
    Latency,
    Machine,
    Recommendation,
    Report,
    parse_report,
)
from yoloscope.tools.bench.charts import charts
from yoloscope.tools.bench.columns import CAMERAS, row_titles
from yoloscope.tools.bench.machine import energy_counters, joules_between
from yoloscope.tools.bench.running import steady_fps, unsteadiness
from yoloscope.tools.bench.saving import as_csv, as_html, as_json

CPU = Cell("m.onnx", "CPU", "f32", "auto", "ok", fps=30.0, agreement=1.0, latency_ms=Latency(1.0, 2.0, 3.0))
GPU = replace(CPU, device="GPU", precision="f16", fps=90.0, stage_ms={"infer": 2.0})
REPORT = Report(Machine(devices=[Device("CPU")]), [CPU, GPU], recommendation=Recommendation(1, "command", "why"))


@pytest.mark.parametrize(
    ("cells", "best"),
    [
        ([CPU, GPU], 1),
        ([CPU, replace(GPU, status="wrong")], 0),
        ([CPU, replace(GPU, status="failed", fps=None)], 0),
        ([replace(CPU, agreement=None), replace(GPU, agreement=None)], 0),
        ([replace(GPU, agreement=None)], 0),
        ([replace(GPU, status="wrong")], None),
    ],
)
def test_of_equal_cells_the_fastest_that_is_known_to_be_right_is_recommended(cells, best):
    advice = recommend(cells, [ModelOptions()] * len(cells), Deployment())
    assert (advice and advice.cell) == best


@pytest.mark.skipif(sys.platform == "win32", reason="shlex splits for POSIX shells")
def test_the_command_keeps_the_reading_options_and_quotes_names():
    options = ModelOptions(labels=Path("my names.txt"), overrides=Hints(color="bgr", mean=(-1.0, 2.5, 3.0)))
    cell = replace(GPU, model="a $(b).onnx", input_size="320x320")
    assert shlex.split(recommend([cell], [options], Deployment("-x.mp4")).command) == [
        *("yoloscope", "./-x.mp4", "--model", "a $(b).onnx", "--device", "GPU", "--precision", "f16"),
        *("--input-size", "320x320", "--labels", "my names.txt", "--color", "bgr", "--mean=-1,2.5,3"),
    ]


@given(st.integers(0, 80), st.floats(20, 3000))
def test_the_search_finds_the_true_number_of_cameras_from_any_guess(true, fps):
    tried = []
    assert most_cameras(fps / 30, lambda count: tried.append(count) or count <= true) == min(true, 64)
    assert len(tried) == len(set(tried)) <= 12


def test_the_rate_leaves_out_filling_and_draining_the_queues():
    pairs = [0.3 + 0.1 * (n // 2) + 0.001 * (n % 2) for n in range(16)]  # two frames every 100 ms, after a slow start
    assert steady_fps([*pairs, 1.5], fed_seconds=1.1, in_flight=2) == pytest.approx(20)
    assert steady_fps([1.0, 2.0], fed_seconds=0.1, in_flight=2) == 1


def test_the_command_is_safe_for_both_of_windows_shells():
    options, cell = ModelOptions(overrides=Hints(mean=(1.0, 2.0, 3.0))), replace(GPU, model="R&D\\m.onnx")
    command = command_line(cell, options, Deployment("C:\\my clips\\"), "win32")
    assert command.startswith('yoloscope "C:\\my clips\\\\" --model "R&D\\m.onnx" ')
    assert command.endswith('--mean "1,2,3"')


def test_a_file_without_the_cameras_rate_was_measured_at_30_fps_up_to_32():
    old = Cell("m", "CPU", "f32", "auto", "ok")
    assert CAMERAS.text(replace(old, streams=32)) == "32+ @30"
    assert CAMERAS.text(replace(old, streams=32, stream_fps=10)) == "32 @10"


@pytest.mark.parametrize(("delay", "fps", "keeps_up"), [(0, 2, True), (0.2, 20, False)])
def test_cameras_keep_up_only_with_a_model_that_is_fast_enough(tmp_path, delay, fps, keeps_up):
    model, seen = opened(convolutional_detector(tmp_path / "m.onnx", 64, 64)), []
    predict = model.predict
    model.predict = lambda frame, *rest: time.sleep(delay) or seen.append(frame) or predict(frame, *rest)
    assert sustains(str(shared("videos/car-detection.mp4")), Fraction(32, 9), model, 2, fps, 1.0) == keeps_up
    assert all(frame.captured_at for frame in seen) and len(seen) >= 4
    assert {frame.widening for frame in seen} == {2}


def test_cameras_that_skip_what_is_still_keep_up_with_fewer_inferences(tmp_path):
    model, seen = opened(convolutional_detector(tmp_path / "m.onnx", 64, 64)), []
    predict = model.predict
    model.predict = lambda frame, *rest: seen.append(frame) or predict(frame, *rest)
    assert sustains(str(shared("pictures/coffee.png")), None, model, 2, 2, 1.0, skip_still=True)
    assert len(seen) == 2


@pytest.mark.parametrize(
    ("rates", "others", "words"),
    [([50, 52, 49], 3, []), ([50, 50, 50], 40, ["busy"]), ([50, 45, 35], 0, ["by 30%"]), ([40, 60, 50], 0, ["by 40%"])],
)
def test_an_unsteady_machine_is_reported(rates, others, words):
    assert [word in warning for word, warning in zip(words, unsteadiness(rates, others), strict=True)].count(False) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="sysfs names hold colons")
def test_energy_counts_each_package_once_and_survives_a_wrap(tmp_path):
    def counters(*microjoules):
        for zone, name, now in zip(("0", "0:0", "1"), ("package-0", "core", "psys"), microjoules, strict=True):
            (folder := tmp_path / f"intel-rapl:{zone}").mkdir(exist_ok=True)
            for file, text in (("name", name), ("energy_uj", now), ("max_energy_range_uj", 10_000_000)):
                (folder / file).write_text(f"{text}\n")
        return energy_counters(tmp_path)

    assert joules_between(counters(9_000_000, 0, 0), counters(1_500_000, 7, 7)) == 2.5
    assert joules_between(counters(5, 5, 5), counters(5, 5, 5)) is None


def test_models_of_one_file_name_are_told_apart():
    cells = [replace(CPU, model=f"/runs/{run}/best.onnx") for run in "ab"]
    assert row_titles(cells) == ["a/best.onnx · CPU f32", "b/best.onnx · CPU f32"]


@given(st.floats(0, 1e9))
def test_an_axis_reaches_past_its_longest_bar_in_a_few_steps(fps):
    ticks, end = charts([replace(CPU, fps=fps)])[0].axis
    assert ticks[0].text == "0" and end >= fps * 0.999999 and 2 <= len(ticks) <= 7


def test_a_report_survives_its_json():
    assert parse_report(json.loads(as_json(REPORT)), "x") == REPORT
    with pytest.raises(InputError, match="has version 3"):
        parse_report({**REPORT.as_json(), "version": 3}, "x")


@given(
    st.sampled_from([*REPORT.as_json(), *REPORT.as_json()["cells"][0]]),
    st.recursive(
        st.none() | st.integers() | st.floats() | st.text(max_size=3),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["p50", "cell", "cpu"]), inner),
    ),
)
def test_a_damaged_report_is_refused_or_can_be_shown(field, value):
    data = REPORT.as_json()
    (data if field in data else data["cells"][0])[field] = value
    try:
        report = parse_report(data, "x")
    except InputError as error:
        assert error.cause.startswith(("x ", "x,", "x:"))
    else:
        assert as_html({"a": report, "b": REPORT}).endswith(b"</html>\n") and as_csv({"a": report})


@pytest.mark.parametrize("count", [1, 2])
def test_users_text_stays_text_and_the_page_needs_nothing_else(count):
    odd = '=1+1"><img src=x>'
    cell = replace(GPU, model=odd, device=odd, weights=odd, network_size=odd, reason=odd, warnings=[odd])
    cell = replace(cell, accuracy=50.0, accuracy_measure=odd)
    machine = Machine(odd, system=odd, devices=[Device(odd, odd, driver=odd)])
    report = Report(machine, [CPU, cell], odd, odd, odd, recommendation=Recommendation(1, odd, odd), not_tried=[odd])
    reports = {f"{odd}{n}": report for n in range(count)}
    tags, words = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), words.append
    parser.feed(as_html(reports).decode())
    assert not {"img", "script", "link"} & {name for name, _ in tags} and odd in words
    assert not {"src", "href"} & {attribute for _, attributes in tags for attribute, _ in attributes}
    rows = list(csv.DictReader(io.StringIO(as_csv(reports).decode())))
    assert len(rows) == 2 * count and rows[1]["model"] == f"'{odd}" and rows[1]["latency_p95_ms"] == "2.0"
