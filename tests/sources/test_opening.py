import os
from pathlib import Path

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sources.material import make_video, number_in, numbered
from yoloscope.errors import InputError
from yoloscope.sources.files import local_name, natural_key
from yoloscope.sources.opening import expand, input_files, liveness, open_source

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
    assert local_name("file://nas/share/a%20b.mp4").replace(os.sep, "/") == "//nas/share/a b.mp4"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("0", "live"),
        ("/dev/video2", "live"),
        ("RTSP://127.0.0.1/a", "live"),
        ("cam.SDP", "live"),
        ("https://127.0.0.1/a.mp4", "unknown"),
        ("demo", "file"),
        ("0.jpg", "file"),
        ("C://clips/a.mp4", "file"),
        ("file:///clips/a.mp4", "file"),
        (os.curdir, "file"),
    ],
)
def test_what_is_live_is_told_from_the_text(text, kind):
    assert liveness(text) == kind


@pytest.mark.parametrize(("name", "encoding"), [("a.txt", "utf-8-sig"), ("a.STREAMS", "utf-16")])
def test_a_list_gives_a_source_for_each_line(folder, monkeypatch, name, encoding):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(folder))
    lines = ["# shop", " 0 ", "", "rtsp://admin:a#b@127.0.0.1/door  # front", '"img1.jpg"', "~/sub/img0.jpg", "demo"]
    (folder / name).write_bytes("\r\n".join(lines).encode(encoding))
    files = [folder / "img1.jpg", folder / "sub/img0.jpg"]
    sources = expand(f"~/{name}")
    assert [*sources[:2], sources[4]] == ["0", "rtsp://admin:a#b@127.0.0.1/door", "demo"]
    assert list(map(Path, sources[2:4])) == files


def test_a_list_or_sdp_counts_only_where_it_is_named(folder):
    make_video(folder / "clip.mp4", 2)
    (folder / "cam.sdp").write_text("v=0\nm=video 0 RTP/AVP 96\n")
    (folder / "notes.txt").write_text("0\n")
    (folder / "all.streams").write_text("notes.txt\n")
    assert {Path(text).name for text in expand(str(folder))} == {*NAMES, "clip.mp4"}
    with pytest.raises(InputError, match="another list"):
        expand(str(folder / "all.streams"))


@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile private.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nprivate.ts\n#EXT-X-ENDLIST\n",
        "v=0\nc=IN IP4 127.0.0.1\nm=video 0 RTP/AVP 96\n",
    ],
)
def test_a_script_in_a_videos_name_plays_nothing(tmp_path, script):
    make_video(tmp_path / "private.ts", 20)
    (tmp_path / "gift.mp4").write_text(script)
    with pytest.raises(InputError, match="a script that opens other files"):
        open_source(str(tmp_path / "gift.mp4"))


def test_a_script_under_its_own_extension_plays(tmp_path):
    make_video(tmp_path / "part.ts", 20)
    (tmp_path / "all.ffconcat").write_text("ffconcat version 1.0\nfile part.ts\nfile part.ts\n")
    with open_source(str(tmp_path / "all.ffconcat")) as source:
        assert [number_in(frame.pixels) for frame in source] == list(range(20)) * 2
