"""What test_camera.py runs inside the virtual webcam's process. Each scene returns what it saw, as JSON."""

import json
import os
import sys
import threading
import time
from pathlib import Path

from tests.sources.material import next_outage, reconnect
from tests.support import SHARED, cli_here
from yoloscope.errors import InputError
from yoloscope.sources import live
from yoloscope.sources.opening import open_first_camera, open_source

sys.dont_write_bytecode = True
sys.path.append(str(SHARED / "virtual-webcam"))
import stamp  # noqa: E402


def set_fault(word):
    Path(os.environ["VIRTUAL_WEBCAM"], "control").write_text(word)
    return time.monotonic()


def listing():
    as_json = cli_here("cameras", "--json").stdout
    set_fault("denied")
    return [as_json, cli_here("cameras").stdout]


def refusal(text="0"):
    try:
        open_source(text).close()
    except InputError as error:
        return [error.cause, error.remedy]
    return None


def refusals():
    seen = {"metadata": refusal("1"), "absent": refusal("7")}
    for fault in ("busy", "denied", "unplugged"):
        set_fault(fault)
        seen[fault] = refusal()
    set_fault("")
    with open_source("0"):
        seen["second reader"] = refusal("/dev/video0")
    seen["after closing"] = refusal()
    return seen


def first_camera():
    set_fault("busy:0")
    with open_first_camera() as source:
        name = source.name
    set_fault("busy")
    try:
        open_first_camera()
    except InputError as error:
        return [name, error.cause]


def modes():
    seen = {}
    for mode in (None, "640x480@30", "1900x1000@30"):
        notices = []
        with open_source("0", camera_mode=mode, notify=notices.append) as source:
            frame = source.read()
            warnings = [notice.text for notice in notices if notice.kind == "warning"]
            seen[mode or "default"] = [
                source.description,
                frame.pixels.shape,
                bool(stamp.identify(frame.pixels)),
                warnings,
            ]
    return seen


def logged(pixels):
    """The camera's own record of a frame: its number, its capture time and its fate."""
    capture = stamp.identify(pixels)
    return capture.number, capture.monotonic, capture.fate


def slow_reader():
    with open_source("0") as source:
        frames = []
        for _ in range(4):
            asked_at = time.monotonic()
            frame = source.read()
            _, captured_at, _ = logged(frame.picture.pixels((640, 360)))
            frames.append([frame.index, frame.time, frame.captured_at - captured_at, asked_at - captured_at])
            time.sleep(0.5)
        return {"frames": frames, "busy": source.skipped["busy"]}


def damage():
    seen = {}
    with open_source("0") as source:
        for fault in ("corrupt", "truncated"):
            set_fault(fault)
            before, shown = source.skipped["damaged"], []
            while source.skipped["damaged"] < before + 3:
                shown.append(logged(source.read().pixels))
            seen[fault] = shown
    return seen


def outages():
    live.OUTAGE_SECONDS = 1.5
    source = open_source("0")
    frames, seen = [source.read()], {}
    for fault in ("unplugged", "frozen"):
        began = set_fault(fault)
        next_outage(source)
        seen[f"{fault} lost"] = time.monotonic() - began
        set_fault("")
        reconnect(source)
        frames.append(source.read())
    reader = threading.Thread(target=lambda: list(source))
    reader.start()
    set_fault("frozen")
    time.sleep(0.2)
    began = time.monotonic()
    source.close()
    reader.join()
    return seen | {"closing": time.monotonic() - began, "frames": [(frame.index, frame.time) for frame in frames]}


if __name__ == "__main__":
    everything = {}
    for scene in (listing, refusals, first_camera, modes, slow_reader, damage, outages):
        set_fault("")
        everything[scene.__name__] = scene()
    print(json.dumps(everything))
