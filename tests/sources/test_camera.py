import json
import os
import struct
import subprocess
import sys
import time
from itertools import islice, pairwise
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sources.material import difference, next_outage, number_in, numbered
from tests.sources.webcam import with_webcam
from tests.support import ROOT, shared
from yoloscope.errors import InputError
from yoloscope.imaging.jpeg import JpegDecoder, whole_jpeg_size
from yoloscope.sources.camera import discovery, v4l2
from yoloscope.sources.camera.modes import Mode, choose_mode, parse_mode
from yoloscope.sources.opening import open_source

JPEG = cv2.imencode(".jpg", numbered(5, (320, 240)))[1].tobytes()
ARRIVALS = {}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """What each scene saw. One process plays them all, with two cameras."""
    second = "--video", shared("pictures/bus.jpg"), "--name", "Desk [b]cam", "--name", "Door"
    command = [*with_webcam(tmp_path_factory.mktemp("webcam"), *second), sys.executable, "-m"]
    done = subprocess.run([*command, "tests.sources.camera_scenes"], capture_output=True, text=True, cwd=ROOT)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_cameras_are_listed_by_name_with_modes_and_without_metadata_nodes(scenes):
    as_json, when_denied = scenes["listing"]
    camera, other = json.loads(as_json)["cameras"]
    assert (camera["source"], camera["name"], other["source"]) == ("0", "Desk [b]cam", "2")
    at_720p = {(mode["format"], mode["fps"]) for mode in camera["modes"] if mode["height"] == 720}
    assert at_720p == {("YUYV", 10), ("YUYV", 5), ("MJPG", 30), ("MJPG", 15), ("MJPG", 10), ("MJPG", 5)}
    assert when_denied.splitlines() == ["0  Desk [b]cam  (/dev/video0)", "2  Door  (/dev/video2)"]


def test_each_fault_at_the_start_has_its_own_cause_and_remedy(scenes):
    seen = scenes["refusals"]
    assert seen.pop("after closing") is None
    expected = {
        "metadata": ("metadata", "0 (Desk [b]cam)"),
        "absent": ("not found", "0 (Desk [b]cam)"),
        "unplugged": ("not found", "Plug a camera in"),
        "busy": ("busy", "Close the program"),
        "second reader": ("busy", "Close the program"),
        "denied": ("denied", "video group"),
    }
    for fault, (cause, remedy) in expected.items():
        assert cause in seen[fault][0]
        assert remedy in seen[fault][1]


def test_the_format_that_reaches_the_rate_is_picked_and_the_real_mode_reported(scenes):
    assert scenes["modes"] == {
        "default": ["MJPG 1280x720@30", [720, 1280, 3], True, []],
        "640x480@30": ["YUYV 640x480@30", [480, 640, 3], True, []],
        "1900x1000@30": [
            "MJPG 1920x1080@30",
            [1080, 1920, 3],
            True,
            ["Camera 0 has no mode 1900x1000@30, so it runs at MJPG 1920x1080@30."],
        ],
    }


def test_a_slow_reader_gets_the_newest_frame_with_the_drivers_timestamp(scenes):
    seen = scenes["slow_reader"]
    indexes, times, stamp_errors, ages = zip(*seen["frames"], strict=True)
    assert (indexes[0], times[0]) == (0, 0)
    assert seen["busy"] >= indexes[-1] - 3 > 3
    assert stamp_errors == pytest.approx([0] * 4, abs=1e-3)
    assert min(ages[1:]) < 0.4, "a queued frame would be at least 0.5 s old"


def test_damaged_frames_are_counted_and_never_shown(scenes):
    for shown in scenes["damage"].values():
        numbers, _, fates = zip(*shown, strict=True)
        assert set(fates) == {"filled"}
        assert list(numbers) == sorted(set(numbers))


def test_an_outage_is_reported_and_outlived_and_closing_does_not_hang(scenes):
    seen = scenes["outages"]
    assert max(seen["unplugged lost"], seen["frozen lost"], seen["closing"]) < 8, "a plain read blocks for 10 s"
    steps = [(after[0] - before[0], after[1] - before[1]) for before, after in pairwise(seen["frames"])]
    assert all(frames > 0 and seconds > 0 for frames, seconds in steps)
    assert max(seconds for _, seconds in steps) > 1


def test_the_next_camera_is_tried_when_the_first_fails(scenes):
    name, cause = scenes["first_camera"]
    assert (name, cause) == ("2", "Camera 0 is busy: another program is using it.")


@pytest.mark.skipif(sys.platform != "linux", reason="V4L2 is for Linux")
def test_nodes_that_cannot_stream_are_not_listed(tmp_path, monkeypatch):
    nodes = [(b"isys", 0x24200001), (b"bcm2835-isp", 0x04200001), (b"uvcvideo", 0x04200001)]
    for number, (driver, capabilities) in enumerate(nodes):
        answer = struct.pack("16s64xIII12x", driver, 0, 0x84200001, capabilities)
        (tmp_path / str(number)).write_bytes(answer)

    def ioctl(descriptor, request, argument):
        if request != v4l2._QUERYCAP[0]:
            raise OSError(22, "Invalid argument")
        return os.pread(descriptor, len(argument), 0)

    found = [SimpleNamespace(index=number, name="Camera", path=str(tmp_path / str(number))) for number in range(3)]
    monkeypatch.setattr("fcntl.ioctl", ioctl)
    monkeypatch.setattr("cv2_enumerate_cameras.enumerate_cameras", lambda backend: found)
    assert [camera.source for camera in discovery.list_cameras()] == ["2"]


class DirectShowCamera:
    """As OpenCV's: `grab` returns at once, `retrieve` waits, and a failed one still gives an array."""

    def __init__(self, *device):
        self.count = 0

    isOpened = grab = release = set = lambda self, *arguments: True

    def get(self, name):
        return {cv2.CAP_PROP_FRAME_WIDTH: 160, cv2.CAP_PROP_FRAME_HEIGHT: 120}.get(name, -1)

    def retrieve(self):
        time.sleep(0.02)
        self.count += 1
        ARRIVALS[self.count] = time.monotonic()
        return self.count % 2 == 0, numbered(self.count)


def test_directshow_frames_are_timed_on_arrival_and_unfilled_ones_are_dropped(monkeypatch):
    monkeypatch.setattr("yoloscope.sources.camera.capture._IS_V4L2", False)
    monkeypatch.setattr(cv2, "VideoCapture", DirectShowCamera)
    with open_source("0") as source:
        frames = {number_in(frame.pixels): frame for frame in islice(source, 4)}
    assert (source.size, source.description) == ((160, 120), "160x120")
    assert all(number % 2 == 0 and frame.captured_at >= ARRIVALS[number] for number, frame in frames.items())


@pytest.mark.parametrize("sizes_after", [[(160, 120), (1280, 720)], [(120, 120)]], ids=["still there", "gone"])
def test_a_camera_comes_back_in_the_mode_it_had_or_is_fitted_into_it(monkeypatch, sizes_after):
    plugs = [[(160, 120)], sizes_after]

    class Replugged(DirectShowCamera):
        def __init__(self, *device):
            self.sizes, self.width, self.count = plugs.pop(0), 0, 0

        def set(self, name, value):
            if name == cv2.CAP_PROP_FRAME_WIDTH:
                self.size = min(self.sizes, key=lambda size: abs(size[0] - value))

        def get(self, name):
            return {cv2.CAP_PROP_FRAME_WIDTH: self.size[0], cv2.CAP_PROP_FRAME_HEIGHT: self.size[1]}.get(name, -1)

        def retrieve(self):
            time.sleep(0.02)
            self.count += 1
            if plugs and self.count > 2:
                raise cv2.error
            return True, np.full((*self.size[::-1], 3), 100 if plugs else 200, np.uint8)

    monkeypatch.setattr("yoloscope.sources.camera.capture._IS_V4L2", False)
    monkeypatch.setattr(cv2, "VideoCapture", Replugged)
    notices = []
    with open_source("0", notify=notices.append) as source:
        next_outage(source)
        source.reconnect()
        pixels = source.read().pixels
    width = sizes_after[0][0]
    assert (source.size, source.description, pixels.shape) == ((160, 120), f"{width}x120", (120, 160, 3))
    assert np.count_nonzero(pixels[0, :, 0] == 200) == width
    assert any(notice.kind == "warning" for notice in notices) == (width != 160)


@pytest.mark.parametrize(
    ("text", "mode"),
    [
        ("640x480@15", (640, 480, 15)),
        ("1920X1080", (1920, 1080, 30)),
        ("@60", (1280, 720, 60)),
        ("8×6 @ 7.5fps", (8, 6, 7.5)),
    ],
)
def test_a_mode_is_read_in_its_usual_spellings(text, mode):
    assert parse_mode(text) == Mode(*mode)


@given(st.text("0123456789x@.- ", max_size=12))
def test_a_mode_is_positive_or_refused(text):
    try:
        mode = parse_mode(text)
    except InputError as error:
        assert "1280x720@30" in error.remedy
    else:
        assert min(mode.width, mode.height, mode.fps) > 0


def test_by_default_a_smaller_size_beats_a_slow_rate_but_a_named_size_is_kept():
    offered = [Mode(1280, 720, 7.5, "YUYV"), Mode(640, 480, 30, "YUYV"), Mode(1280, 720, 30, "H264")]
    assert choose_mode(offered, parse_mode(None)) == offered[1]
    assert choose_mode(offered, parse_mode("1280x720@30")) == offered[0]


@given(st.integers(0, len(JPEG) - 1), st.integers(0, 50))
def test_a_jpeg_is_whole_only_with_its_end_however_it_is_padded(length, padding):
    assert whole_jpeg_size(JPEG + bytes(padding)) == (320, 240)
    assert whole_jpeg_size(JPEG[:length] + bytes(padding)) is None


def test_a_thumbnail_does_not_make_the_next_jpeg_too_small_for_the_network():
    decoder = JpegDecoder()
    picture = decoder.decode(JPEG, (320, 240))
    picture.pixels((150, 110))
    picture.pixels((40, 30))
    assert decoder.decode(JPEG, (320, 240))._decoded.size == (160, 120)


def test_a_jpeg_is_decoded_small_while_only_small_sizes_are_wanted():
    decoder, expected = JpegDecoder(), cv2.imdecode(np.frombuffer(JPEG, np.uint8), cv2.IMREAD_COLOR)
    decoder.decode(JPEG, (320, 240)).pixels((150, 110))
    picture = decoder.decode(JPEG, (320, 240))
    assert (picture.size, picture._decoded.size) == ((320, 240), (160, 120))
    assert difference(picture.pixels((150, 110)), cv2.resize(expected, (150, 110))) < 2
    assert difference(picture.pixels(), expected) < 2
    assert decoder.decode(JPEG, (320, 240))._decoded.size == (320, 240)
