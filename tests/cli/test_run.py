import csv
import json
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from tests.support import ROOT, cli, cli_here, shared

ASTRONAUT = ROOT / "assets/pictures/astronaut.png"


@pytest.fixture
def small():
    return "--model", shared("models/yolo-fastest-darknet")


def test_a_pipe_gets_a_json_line_for_each_frame_over_all_sources(small):
    done = cli("run", ASTRONAUT, "demo", *small, "--frames", 4, "--device", "cpu")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 0
    assert [(Path(line["source"]).name, line["frame"]) for line in lines] == [
        ("astronaut.png", 0),
        *(("demo", index) for index in range(3)),
    ]
    assert lines[3]["time"] == pytest.approx(2 / 30, abs=1e-3)
    assert (lines[0]["version"], lines[0]["width"], lines[0]["objects"][0]["label"]) == (1, 512, "person")
    assert "4 frames" in done.stderr


def test_run_imports_no_qt_and_sends_no_telemetry(small, tmp_path):
    script = (
        "import os, sys\nfrom yoloscope.cli.main import main\ntry:\n    main(sys.argv[1:])\nfinally:\n"
        "    print(os.environ['OPENVINO_TELEMETRY_OPTOUT'],"
        "          [m for m in sys.modules if m.startswith(('PySide', 'torch'))])"
    )
    arguments = ["run", "demo", *small, "--frames", "2", "--track", "--output", tmp_path / "a.mp4"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "1 []\n")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_the_demo_is_annotated_under_a_fresh_name(small, tmp_path):
    env = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "QT_QPA_PLATFORM": "", "TMPDIR": str(tmp_path)}
    done = cli(*small, "--fps", 2, env=env)
    (video,) = tmp_path.glob("yoloscope-*/demo.mp4")
    assert done.returncode == 0
    assert "no display" in done.stderr
    assert str(video) in done.stderr
    with av.open(video) as container:
        assert sum(1 for _ in container.decode(video=0)) == 12


def test_a_line_and_a_zone_give_events_and_a_table(small, tmp_path):
    events = tmp_path / "events.csv"
    regions = "--line", "[b]door=480,0,480,540", "--zone", "0,0,960,0,960,540,0,540"
    done = cli_here("run", "demo", *small, "--classes", "person", "--frames", 45, *regions, "--events", events)
    rows = list(csv.DictReader(events.open(encoding="utf-8-sig")))
    assert done.returncode == 0
    assert {(row["event"], row["name"]) for row in rows} == {
        ("cross", "[b]door"),
        ("enter", "zone 1"),
        ("leave", "zone 1"),
    }
    assert "[b]door" in done.stderr


@pytest.mark.parametrize(
    ("picture", "options", "words"),
    [
        ("astronaut", ["--conf", 0.999], "below the threshold of 0.999"),
        ("astronaut", ["--classes", "zebra"], "hides what was found: person"),
        ("black", [], "frames are black"),
        ("astronaut", ["--scale", 25500], "--scale 255 it scores"),
    ],
)
def test_a_run_that_finds_nothing_says_why(small, tmp_path, picture, options, words):
    cv2.imwrite(str(tmp_path / "black.png"), np.full((90, 160, 3), 3, np.uint8))
    done = cli_here("run", tmp_path / "black.png" if picture == "black" else ASTRONAUT, *small, *options)
    assert (done.returncode, json.loads(done.stdout)["objects"]) == (0, [])
    assert "The best score was" in done.stderr
    assert words in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "No source"),
        (["nowhere.mp4"], "nowhere.mp4 does not exist"),
        (["demo", "--device", "NPU.9"], "Present: CPU"),
        (["demo", "--conf", "25"], "from 0 to 1"),
        (["demo", "--conf", "high"], "high"),
        (["demo", "--nonsense"], "--nonsense"),
        (["demo", "--classes", "persons"], "Did you mean 'person'"),
        (["demo", "--hide", "everything"], "Choose from boxes"),
        (["demo", "--scale", "0"], "no zero"),
        (["demo", "--line", "5,5,2000,5"], "outside"),
        (["demo", "--events", "-"], "--line"),
    ],
)
def test_bad_input_gets_a_message_and_replaces_nothing(small, tmp_path, arguments, words):
    results = tmp_path / "old.jsonl"
    results.write_text("kept")
    done = cli_here("run", *arguments, *small, "--results", results, "--overwrite")
    assert (done.returncode, done.stdout, results.read_text()) == (2, "", "kept")
    assert words in done.stderr


def test_a_classifier_cannot_track():
    done = cli_here("run", "demo", "--model", shared("models/yolo26n-cls-tflite"), "--track")
    assert (done.returncode, "is a classifier" in done.stderr) == (2, True)


def test_inspect_gives_the_files_own_ports_and_where_each_fact_came_from():
    path = shared("models/yolo11n-seg-ir-dynamic")
    facts = json.loads(cli_here("inspect", path, "--json", "--color", "bgr").stdout)
    assert (facts["task"], facts["head"], facts["weights"], len(facts["labels"])) == (
        "segment",
        "anchor-free",
        "INT8",
        80,
    )
    assert facts["input"]["shape"] == [-1, 3, -1, -1]
    assert [output["index"] for output in facts["outputs"]] == [0, 1]
    assert (facts["origins"]["labels"], facts["origins"]["color"]) == ("metadata.yaml", "--color")
    assert "prototypes" in cli_here("inspect", path).stdout


def test_labels_reach_a_console_that_cannot_spell_them():
    done = cli("inspect", shared("models/custom-traffic-vi-ir"), env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, "Labels" in done.stdout) == (0, True)


def test_blur_covers_a_class_that_the_filter_leaves_out_of_the_results(small, tmp_path):
    done = cli_here("run", ASTRONAUT, *small, "--classes", "car", "--blur", "person", "--output", tmp_path / "a.png")
    before, after = (cv2.imread(str(path))[100:170, 180:270] for path in (ASTRONAUT, tmp_path / "a.png"))
    assert done.returncode == 0
    assert cv2.Laplacian(after, cv2.CV_32F).var() < cv2.Laplacian(before, cv2.CV_32F).var() / 20


def test_a_bad_file_beyond_the_last_frame_asked_for_is_not_read(small, tmp_path):
    (tmp_path / "1.png").write_bytes(ASTRONAUT.read_bytes())
    (tmp_path / "2.png").write_text("not a picture")
    done = cli_here("run", tmp_path, *small, "--frames", 1)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 1)
