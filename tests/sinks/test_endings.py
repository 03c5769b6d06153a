"""The ways in which a real run ends, through the command line."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.sources.material import FileOnASmallDisk, make_video, number_in, played
from tests.sources.webcam import with_webcam
from tests.support import YOLOSCOPE, cli_here, shared

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals and limits")


@pytest.fixture(scope="module")
def model():
    return ["--model", shared("models/yolo-fastest-darknet")]


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    return make_video(tmp_path_factory.mktemp("long") / "long.mp4", 1000, options={"preset": "ultrafast"})


@contextmanager
def running(*arguments, prefix=()):
    """Results come on stdout, so a test follows the run by reading them, and the run cannot get far ahead."""
    command = [*prefix, *YOLOSCOPE, "run", *map(str, arguments), "--results", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def next_records(process, count):
    return [json.loads(process.stdout.readline()) for _ in range(count)]


def records_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def remaining_records(process):
    return [json.loads(line) for line in process.stdout]


def test_an_interrupted_run_leaves_valid_outputs_and_says_how_far_it_got(tmp_path, model, long_video):
    with running(long_video, *model, "--output", tmp_path / "out.mp4") as process:
        records = next_records(process, 5)
        process.send_signal(signal.SIGTERM)
        records += remaining_records(process)
        assert process.wait() == 130
        message = process.stderr.read()
    assert [number_in(pixels) for _, pixels in played(tmp_path / "out.mp4")] == [record["frame"] for record in records]
    assert f"{len(records)} frames" in message


def test_a_killed_runs_recording_plays_but_for_its_last_two_seconds(tmp_path, model, long_video):
    with running(long_video, *model, "--output", tmp_path / "out.mp4") as process:
        records = next_records(process, 80)
        process.kill()
        records += remaining_records(process)
    assert played(tmp_path / "out.mp4")[-1][0] > records[-1]["time"] - 2


def test_a_full_disk_leaves_whole_lines_and_says_how_many(tmp_path, model, long_video, monkeypatch):
    def open_small(path, mode, buffering, opener):
        return FileOnASmallDisk(path, mode, opener=opener, room=2000)

    monkeypatch.setattr("yoloscope.sinks.records.record_file.open", open_small, raising=False)
    done = cli_here("run", long_video, *model, "--results", tmp_path / "out.jsonl")
    assert done.returncode == 1, done.stderr
    records = records_in(tmp_path / "out.jsonl")
    assert re.search(rf"first\s+{len(records)}\s+frames", done.stderr)


def test_a_closed_pipe_ends_the_run_quietly(tmp_path, model, long_video):
    with running(long_video, *model, "--output", tmp_path / "out.mp4") as process:
        next_records(process, 1)
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, "")
    assert 0 < len(played(tmp_path / "out.mp4")) < 1000


def test_bad_files_among_good_ones_are_reported_and_the_exit_code_is_2(tmp_path, model):
    make_video(tmp_path / "1.mp4", 2)
    (tmp_path / "2.mp4").write_bytes(shared("awkward/made/truncated_no_index.mp4").read_bytes())
    (tmp_path / "3.jpg").touch()
    (tmp_path / "10.JPG").write_bytes(shared("pictures/bus.jpg").read_bytes())
    done = cli_here("run", tmp_path, *model, "--results", tmp_path / "out.jsonl", "--output", tmp_path / "out")
    records = records_in(tmp_path / "out.jsonl")
    assert done.returncode == 2
    assert [Path(record["source"]).name for record in records] == ["1.mp4", "1.mp4", "10.JPG"]
    assert {"bus", "person"} <= {found["label"] for found in records[-1]["objects"]}
    assert sorted(path.name for path in tmp_path.glob("out/*")) == ["1.mp4", "10.JPG"]
    assert "2.mp4 holds nothing" in done.stderr
    assert "3.jpg is empty" in done.stderr


def test_a_source_that_the_regions_do_not_fit_is_passed_over(tmp_path, model):
    (tmp_path / "1.jpg").write_bytes(shared("pictures/bus.jpg").read_bytes())
    make_video(tmp_path / "2.mp4", 2, size=(80, 60))
    make_video(tmp_path / "3.mp4", 2)
    done = cli_here("run", tmp_path, *model, "--line", "100,0,100,120", "--results", tmp_path / "out.jsonl")
    assert [Path(record["source"]).name for record in records_in(tmp_path / "out.jsonl")] == ["3.mp4"] * 2
    assert (done.returncode, "1.jpg is neither" in done.stderr, "2.mp4: The line" in done.stderr) == (2, True, True)


def test_a_camera_that_does_not_open_ends_the_run_with_exit_code_2(model):
    done = cli_here("run", "99", *model)
    assert (done.returncode, done.stdout, "Camera 99" in done.stderr) == (2, "", True)


def test_results_and_recording_outlive_an_unplugging_and_ctrl_c_ends_a_frozen_run(tmp_path, model):
    control, recording = tmp_path / "cam/control", tmp_path / "out.mp4"
    arguments = ["0", *model, "--camera-mode", "640x480@15", "--output", recording]
    with running(*arguments, prefix=with_webcam(control.parent)) as process:
        records = next_records(process, 3)
        control.write_text("unplugged")
        assert any("Waiting for it" in line for line in process.stderr)
        time.sleep(0.3)
        control.write_text("")
        assert any("is back" in line for line in process.stderr)
        records += next_records(process, 12)
        control.write_text("frozen")
        time.sleep(0.2)
        began = time.monotonic()
        process.send_signal(signal.SIGINT)
        records += remaining_records(process)
        assert process.wait() == 130
        assert time.monotonic() - began < 8, "a plain read of a frozen camera blocks for 10 s"
    assert all(record["age_ms"] > 30 for record in records)
    # On a busy machine a live recording lacks some frames.
    times = [record["time"] - records[0]["time"] for record in records]
    recorded = [seconds for seconds, _ in played(recording)]
    assert all(min(abs(seconds - each) for each in times) < 0.002 for seconds in recorded)
    assert recorded[-1] >= times[-12] - 0.002
