import base64
import csv
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

import yoloscope
from tests.sources.material import difference, make_video, played
from tests.support import ROOT, YOLOSCOPE, cli_here, program, shared
from yoloscope.config import Config
from yoloscope.errors import InputError
from yoloscope.sinks.sink import ResultSink
from yoloscope.tools.scan.findings import load_scan, save_scan
from yoloscope.tools.scan.scanning import Scanner

WIDTH, HEIGHT, FPS = 480, 270, 10
WALKS = (2, 6), (13, 17)
"""The seconds at which someone comes in on the left, and is gone on the right."""
MIDDLE = "--line", f"middle:west/east=240,{HEIGHT - 1},240,0"


@pytest.fixture(scope="module")
def model():
    return "--model", shared("models/yolo11n-ir"), "--classes", "person"


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """Twenty seconds of a plain wall, past which the astronaut slides twice."""
    path = tmp_path_factory.mktemp("street") / "street.mp4"
    person = cv2.resize(cv2.imread(str(ROOT / "assets/pictures/astronaut.png"))[:, :380], (120, 160))
    with av.open(str(path), "w") as output:
        track = output.add_stream("libx264", FPS, {"g": "10", "sc_threshold": "0"}, width=WIDTH, height=HEIGHT)
        for number in range(20 * FPS):
            wall = np.full((HEIGHT, WIDTH + 240, 3), 120, np.uint8)
            for start, end in WALKS:
                if start <= number / FPS < end:
                    left = round((number / FPS - start) / (end - start) * (WIDTH + 120))
                    wall[80:240, left : left + 120] = person
            output.mux(track.encode(av.VideoFrame.from_ndarray(wall[:, 120:-120].copy(), "bgr24")))
        output.mux(track.encode(None))
    return path


@pytest.fixture
def recorder(street, tmp_path):
    """The street as a recorder's files of five seconds, in a folder for the day."""
    folder = tmp_path / "recorder/2027-01-02"
    folder.mkdir(parents=True)
    cutting = "-c", "copy", "-f", "segment", "-segment_time", "4.99", "-reset_timestamps", "1"
    subprocess.run([program("ffmpeg"), "-v", "error", "-i", street, *cutting, folder / "%d.mp4"], check=True)
    for number, time in enumerate(("081450", "081455", "081500", "081505")):
        (folder / f"{number}.mp4").rename(folder / f"ch01_20270102{time}.mp4")
    (folder / "ch01_20270102081450.jpg").write_bytes(b"a snapshot")
    return folder.parent


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_a_recorders_files_give_what_one_file_does(street, recorder, model, tmp_path):
    clock = "--recorded-at", "2027-01-02T08:14:50"
    whole = cli_here("scan", street, *model, *MIDDLE, *clock, "--appearances", "-", "--counts", tmp_path / "whole.csv")
    parts = cli_here("scan", recorder, *model, *MIDDLE, "--appearances", "-", "--counts", tmp_path / "parts.csv")
    assert (whole.returncode, parts.returncode) == (0, 0)
    assert "going by its file's name" in parts.stderr
    found = records(parts.stdout)
    assert [(each["start"], each["end"]) for each in found] == [pytest.approx(walk, abs=1.5) for walk in WALKS]
    assert [Path(each["source"]).stem[-6:] for each in found] == ["081450", "081500"]
    assert re.match(r"2027-01-02T08:14:5[23]\.\d{3}[+-]", found[0]["wall_time"])
    assert {(each["version"], each["label"], each["moved"], each["from"]) for each in found} == {
        (1, "person", True, "middle")
    }
    assert [each | {"source": ""} for each in found] == [each | {"source": ""} for each in records(whole.stdout)]
    counts = rows(tmp_path / "parts.csv")
    assert [(row["period"][11:16], row["side"], row["count"], row["watched"]) for row in counts] == [
        (period, side, count, "0.011")
        for period in ("08:00", "08:15")
        for side, count in (("west", "0"), ("east", "1"))
    ]
    assert [row | {"camera": "street"} for row in counts] == rows(tmp_path / "whole.csv")


def test_a_damaged_file_is_unknown_time_and_the_rest_go_on(recorder, model, tmp_path):
    (damaged,) = recorder.rglob("*081455.mp4")
    damaged.write_bytes(damaged.read_bytes()[:300])
    outputs = "--counts", tmp_path / "c.csv", "--report", tmp_path / "r.html", "--clips", recorder / "clips"
    done = cli_here("scan", recorder, *model, *MIDDLE, *outputs, "--every", 0.1)
    assert done.returncode == 2
    assert damaged.name in done.stderr
    assert damaged.name in (tmp_path / "r.html").read_text("utf-8")
    assert sum(int(row["count"] or 0) for row in rows(tmp_path / "c.csv")) == 2
    lengths = [len(played(clip)) / FPS for clip in sorted((recorder / "clips").iterdir())]
    assert lengths == [pytest.approx(4.5, abs=1), pytest.approx(7, abs=1.5)]  # The first ends at the gap.

    again = cli_here("scan", recorder, *model, "--clips", recorder / "clips")
    assert "Scanning 3 files" in again.stderr
    assert len(list((recorder / "clips").iterdir())) == 4


def test_without_outputs_the_appearances_are_a_table_in_seconds(street, model):
    done = cli_here("scan", street, *model, "--start", 10)
    assert re.fullmatch(r" *Time +Class .*\n *0:1[34] +person .* yes +0:1[34] in street.mp4 *\n", done.stdout)
    assert "No time was found" in done.stderr


def test_blur_covers_every_picture_and_clip(street, model, tmp_path):
    def detail(pixels):
        return cv2.Laplacian(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), cv2.CV_32F).var()

    seen = {}
    for name, blur in (("plain", ()), ("blurred", ("--blur", "person"))):
        outputs = "--report", tmp_path / f"{name}.html", "--clips", tmp_path / name
        assert cli_here("scan", street, *model, *outputs, *blur, "--start", 3.6, "--end", 4.4).returncode == 0
        jpegs = re.findall(r"data:image/jpeg;base64,([\w+/=]+)", (tmp_path / f"{name}.html").read_text("utf-8"))
        scene, card = (cv2.imdecode(np.frombuffer(base64.b64decode(each), np.uint8), 1) for each in jpegs)
        (clip,) = (tmp_path / name).iterdir()
        frames = [pixels for _, pixels in played(clip)]
        assert len(frames) >= 8
        seen[name] = [detail(part) for part in (scene[90:230], card[50:130, 95:145], *(f[90:230] for f in frames[:8]))]
    assert all(blurred < plain / 4 for plain, blurred in zip(seen["plain"], seen["blurred"], strict=True)), seen


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_leaves_valid_outputs_for_the_part_that_is_done(street, model, tmp_path):
    for number in range(200):
        (tmp_path / f"{number}.mp4").symlink_to(street)
    make_video(tmp_path / "1b.mp4", size=(WIDTH, HEIGHT), container="matroska")
    cut_off = (tmp_path / "1b.mp4").read_bytes()
    (tmp_path / "1b.mp4").write_bytes(cut_off[: len(cut_off) // 2])  # Its warning says that the scan has got so far.
    outputs = "--appearances", tmp_path / "a.csv", "--report", tmp_path / "r.html", "--clips", tmp_path / "clips"
    command = [*YOLOSCOPE, "scan", tmp_path, "--join", *model, *outputs]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("cut off" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert 2 <= len(rows(tmp_path / "a.csv")) < 400
    assert "stopped early" in (tmp_path / "r.html").read_text("utf-8")
    assert len([played(clip) for clip in (tmp_path / "clips").iterdir()]) >= 2


def test_run_and_python_join_files_and_date_their_events(recorder, model, tmp_path):
    folder = recorder / "2027-01-02"
    zone = "--zone", "right=240,0,479,0,479,269,240,269"
    options = "--join", "--recorded-at", "auto", "--end", 8, "--fps", 5
    done = cli_here("run", folder, *model, *zone, *options, "--events", tmp_path / "e.csv")
    assert done.returncode == 0
    assert [(row["event"], row["wall_time"][:18]) for row in rows(tmp_path / "e.csv")] == [
        (event, "2027-01-02T08:14:5") for event in ("enter", "leave")
    ]
    results = list(yoloscope.run(folder, model[1], join=True, start=4.8, end="0:05.2"))
    assert [result.frame.index for result in results] == [48, 49, 50, 51]

    (tmp_path / "a.toml").write_text(
        "join = true\nstart = 00:00:04.8\nend = 5\nrecorded_at = 2027-01-02T08:00:00Z\n"
        f"[cameras.gate]\nsource = '{folder}'"
    )
    frames = [result.frame for result in yoloscope.run(tmp_path / "a.toml", model[1])]
    assert [(frame.source, round(frame.wall_time - 1798876800, 1)) for frame in frames] == [
        ("gate", 4.8),
        ("gate", 4.9),
    ]


def test_a_cancelled_scan_keeps_its_part_and_can_be_stored(street, model, tmp_path):
    scanner = Scanner(Config.parse(source=str(street), classes="person"))

    class CancelAtEight(ResultSink):
        def write_result(self, result):
            if result.frame.time >= 8:
                scanner.cancel()

    scanner.pipeline.sinks.append(CancelAtEight())
    scan = scanner.run(yoloscope.load(model[1]))
    assert (scan.is_finished, scanner.done_seconds, scanner.total_seconds) == (False, pytest.approx(8.2), 20)
    assert len(scan.appearances) == 1
    scene = cv2.imdecode(np.frombuffer(scan.scene, np.uint8), 1)
    assert difference(scene, np.full_like(scene, 120)) < 4
    save_scan(scan, tmp_path / "scan.json")
    assert load_scan(tmp_path / "scan.json") == scan
    for content, words in (('{"version": 2}', "Update"), ('{"version": 1}', "again"), ('{"vers', "again")):
        (tmp_path / "scan.json").write_text(content)
        with pytest.raises(InputError, match=words):
            load_scan(tmp_path / "scan.json")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "No recording"),
        (("empty",), "no video in"),
        (("missing.mp4",), "does not exist"),
        (("a.mp4", "--counts", "c.csv"), "without a line or zone"),
        (("a.mp4", "--report", "r.pdf"), ".html"),
        (("a.mp4", "--report", "old.html"), "--overwrite"),
        (("a.mp4", "--report", "--overwrite"), "names no file"),
        (("a.mp4", "--clips", "old.html"), "is a file"),
        (("a.mp4", "--every", "0"), "minutes from"),
        (("a.mp4", "--start", "60"), "ends at 0:01"),
        ((ROOT / "assets/pictures/astronaut.png",), "not a video"),
    ],
)
def test_bad_input_is_refused_before_the_model_is_loaded(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    make_video(tmp_path / "a.mp4")
    (tmp_path / "empty").mkdir()
    (tmp_path / "old.html").write_text("kept")
    done = cli_here("scan", *arguments, "--model", tmp_path / "missing.onnx")
    assert (done.returncode, words in done.stderr, (tmp_path / "old.html").read_text()) == (2, True, "kept"), (
        done.stderr
    )


@pytest.mark.parametrize(("start", "end"), [("0:00:01", "0:01.2"), ("1", "1.2")])
def test_start_and_end_are_seconds_or_clock_times_on_the_command_line(start, end):
    done = cli_here("run", "demo", "--model", shared("models/yolo-fastest-darknet"), "--start", start, "--end", end)
    times = [json.loads(line)["time"] for line in done.stdout.splitlines()]
    assert (done.returncode, times[0], times[-1]) == (0, pytest.approx(1, abs=0.05), pytest.approx(1.2, abs=0.05))


def test_it_says_which_of_a_configs_keys_it_does_not_act_on(model, tmp_path):
    make_video(tmp_path / "gate.mp4", 10)
    text = "events = 'seen.csv'\nframes = 99\n[clips]\nafter = 3\n[cameras.gate]\nsource = 'gate.mp4'\noutput = 'a.mp4'"
    (tmp_path / "gate.toml").write_text(text)
    done = cli_here("scan", tmp_path / "gate.toml", *model)
    assert done.returncode == 0
    assert "act on output, events, clips." in " ".join(done.stderr.split())
