import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import av
import pytest

from tests.support import YOLOSCOPE, shared

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX terminals and signals")


def start(folder, prefix=(), **options):
    """A run that would go on for a minute, once it has written its first result."""
    outputs = "--results", folder / "a.jsonl", "--output", folder / "videos"
    sources = [folder / f"{number}.mp4" for number in range(20)]
    for source in sources:
        source.symlink_to(shared("videos/campus-1080p.mp4"))
    command = [*prefix, *YOLOSCOPE, "run", *sources, "--model", shared("models/yolo-fastest-darknet"), *outputs]
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests themselves may run under nohup
    try:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, **options)
    finally:
        signal.signal(signal.SIGHUP, before)
    wait_for_more(process, folder, 0)
    return process


def wait_for_more(process, folder, lines):
    while not (folder / "a.jsonl").exists() or (folder / "a.jsonl").read_text().count("\n") <= lines:
        assert process.poll() is None
        time.sleep(0.02)


def test_closing_the_terminal_leaves_whole_outputs(tmp_path):
    ours, theirs = os.openpty()
    with start(tmp_path, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        os.close(ours)
        process.send_signal(signal.SIGHUP)
        process.send_signal(signal.SIGHUP)
    lines = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert process.returncode == 130
    with av.open(tmp_path / "videos/0.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) == len(lines)


def test_under_nohup_a_run_outlives_its_terminal(tmp_path):
    with start(tmp_path, ["nohup"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        process.send_signal(signal.SIGHUP)
        wait_for_more(process, tmp_path, (tmp_path / "a.jsonl").read_text().count("\n") + 5)
        process.terminate()
    assert process.returncode == 130


@contextmanager
def piped(*arguments, **options):
    command = [*YOLOSCOPE, "run", *arguments, "--model", shared("models/yolo-fastest-darknet")]
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "pipesize": 4096}
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_second_signal_ends_a_run_whose_reader_has_stopped_reading():
    with piped(shared("tracking/vtest.avi"), "--conf", "0.0001") as process:
        os.read(process.stdout.fileno(), 1)  # The first line alone is longer than the pipe.
        process.send_signal(signal.SIGINT)
        process.terminate()
        assert process.wait(30) == 130


def test_a_signal_ends_a_run_that_waits_for_a_pipe_to_open(tmp_path):
    os.mkfifo(tmp_path / "later.avi")
    with piped(shared("pictures/bus.jpg"), tmp_path / "later.avi") as process:
        process.stdout.readline()
        time.sleep(0.3)
        process.terminate()
        assert process.wait(30) == 130


def test_a_signal_ends_a_run_whose_input_has_fallen_silent(tmp_path):
    with piped("/dev/stdin", "--results", tmp_path / "a.jsonl", stdin=subprocess.PIPE) as process:
        process.stdin.write(shared("tracking/vtest.avi").read_bytes()[:200_000])
        process.stdin.flush()
        wait_for_more(process, tmp_path, 1)
        time.sleep(0.5)
        process.terminate()
        assert process.wait(30) == 130
