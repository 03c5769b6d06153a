import os
from pathlib import Path

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sources.material import make_video, number_in, numbered
from yoloscope.errors import InputError
from yoloscope.sources.files import natural_key
from yoloscope.sources.opening import _local_name, expand, input_files, is_live, open_source
from yoloscope.sources.redaction import redact

NAMES = ["img1.jpg", "IMG2.JPG", "img3.Png", "img10.jpg"]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "shots [2024]"
    (folder / "sub").mkdir(parents=True)
    for number, name in enumerate([*NAMES, "sub/img0.jpg", "._img1.jpg"]):
        (folder / name).write_bytes(cv2.imencode(".png", numbered(number))[1])
    (folder / "notes.txt").write_text("not a picture")
    return folder


def test_a_folder_runs_its_pictures_in_natural_order(folder):
    with open_source(str(folder)) as source:
        seen = [(Path(frame.source).name, frame.index, number_in(frame.pixels)) for frame in source]
        source.seek(2)
        assert number_in(source.read().pixels) == 2
    assert seen == [(name, 0, number) for number, name in enumerate(NAMES)]


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("*.jpg", ["img1.jpg", "IMG2.JPG", "img10.jpg"]),
        ("[h-j]mg?.*", NAMES[:3]),
        ("*", NAMES),
        ("**/*0.JPG", ["img10.jpg", "img0.jpg"]),
    ],
)
def test_a_pattern_matches_in_any_letter_case(folder, pattern, names):
    assert [path.name for path in input_files(str(folder / pattern))] == names


@given(st.lists(st.integers(0, 10**12), unique=True))
def test_numbered_names_sort_as_their_numbers(numbers):
    paths = sorted((Path(f"take {number}b.jpg") for number in numbers), key=natural_key)
    assert [int(path.stem[5:-1]) for path in paths] == sorted(numbers)


def test_a_bad_picture_among_good_ones_is_reported_once_and_passed_over(folder):
    (folder / "img2b.jpg").write_text("<html>Not found</html>")
    notices = []
    with open_source(str(folder), notify=notices.append) as source:
        assert len(list(source)) == 4
        source.seek(0)
        assert len(list(source)) == 4
    assert [(notice.kind, "img2b.jpg" in notice.text) for notice in notices] == [("bad_input", True)]


def test_only_a_folder_that_holds_videos_is_split(folder):
    assert expand(str(folder)) == [str(folder)]
    make_video(folder / "img4.MP4", 2)
    assert [Path(text).name for text in expand(str(folder))] == [*NAMES[:3], "img4.MP4", "img10.jpg"]


@pytest.mark.parametrize("name", ["", "*.jpg"])
def test_an_empty_folder_or_pattern_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="No pictures or videos"):
        open_source(str(tmp_path / name))


def test_a_file_url_names_a_local_file(folder):
    assert input_files((folder / "img1.jpg").as_uri()) == [folder / "img1.jpg"]


def test_a_file_url_keeps_its_server():
    assert _local_name("file://nas/share/a%20b.mp4").replace(os.sep, "/") == "//nas/share/a b.mp4"


@pytest.mark.parametrize(
    ("text", "live"),
    [
        ("0", True),
        ("/dev/video2", True),
        ("RTSP://127.0.0.1/a", True),
        ("demo", False),
        ("0.jpg", False),
        ("C://clips/a.mp4", False),
        (os.curdir, False),
    ],
)
def test_cameras_and_addresses_are_live(text, live):
    assert is_live(text) == live


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("rtsp://admin:hunter2@cam:554/live", "rtsp://admin:***@cam:554/live"),
        ("rtsp://me@example.org:hunter2@cam/live", "rtsp://me@example.org:***@cam/live"),
        ("http://cam/video.cgi?user=a&Pwd=hunter2&rate=5", "http://cam/video.cgi?user=a&Pwd=***&rate=5"),
        ("rtsp://cam/user=a_password=hunter2_channel=1", "rtsp://cam/user=a_password=***"),
        ("rtsp://a:x@one/ and rtsp://b:y@two/", "rtsp://a:***@one/ and rtsp://b:***@two/"),
        ("rtsp://cam:554/live", "rtsp://cam:554/live"),
        ("photos/key=1:2@3.jpg", "photos/key=1:2@3.jpg"),
    ],
)
def test_passwords_are_taken_out_of_addresses(text, shown):
    assert redact(text) == shown


@given(st.text(st.sampled_from("@:/?#% &=é1a"), max_size=8))
def test_no_part_of_any_password_survives(middle):
    shown = redact(f"rtsp://admin:XX{middle}YY@cam/live")
    assert "XX" not in shown
    assert "YY" not in shown


@pytest.mark.parametrize(
    "text",
    ["admin:hunter2@cam/live", "rtsp:/admin:hunter2@cam/live?a=1", "rstp://a:hunter2@cam", "me:hunter2@" + "m" * 300],
    ids=["no scheme", "one slash", "misspelt", "no valid file name"],
)
def test_a_mistyped_address_does_not_show_its_password(text):
    with pytest.raises(InputError) as raised:
        open_source(text)
    assert "hunter2" not in str(raised.value)
