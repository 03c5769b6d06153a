import os
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest

from tests.sources.material import make_video, number_in
from tests.support import program
from yoloscope.config import Config
from yoloscope.errors import InputError
from yoloscope.pipeline.batch import expanded
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.sources.file_times import time_in_name, time_in_tags
from yoloscope.sources.grouping import recordings_of
from yoloscope.sources.recording import VideoFile

EIGHT_UTC = 1798876800
"""2027-01-02 08:00:00 UTC."""
EIGHT_IN_BERLIN = EIGHT_UTC - 3600


@pytest.fixture(autouse=True)
def in_berlin():
    if not hasattr(time, "tzset"):
        pytest.skip("the time zone cannot be changed here")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "name",
    [
        "ch01_20270102080000.mp4",
        "192.168.1.64_01_20270102080000123.mp4",
        "IP Camera1_NVR_NVR_20270102080000_20270102081000_12345.mp4",
        "NVR_ch1_main_20270102080000_20270102081000.dav",
        "2027-01-02/001/dav/08/08.00.00-08.10.00[R][0@0][0].dav",
        "RecM01_20270102_080000_081000_6D28808_1A468F9.mp4",
        "RecM03_DST20270102_080000_081000_6D28808_1A468F9.mp4",
        "Front Door 1-2-2027, 8.00.00am.mp4",
        "yard/2027-01-02_08-00-00-000000.mp4",
        "Camera1/2027-01-02/08-00-00.mp4",
        "record/20270102/08/00.mp4",
        "2027-01-02T08-00-00.mp4",
        "2027-01-02 08-00-00.mkv",
        "cam-2027-01-02_08-00.mp4",
        "20270102_080000_NF.mp4",
        "2027_0102_080000_001F.MP4",
        "2027-01-02_08-00-00-left_repeater.mp4",
        "NO20270102-080000-000123F.MP4",
        "REC_2027_01_02_08_00_00_F.MP4",
        "270102_080000_001_FH.MP4",
        "VID_20270102_080000.mp4",
        "DJI_20270102080000_0001_D.MP4",
        "Screen Recording 2027-01-02 at 8.00.00\u202fAM.mov",
        "export 2026-12-30 10-00-00/ch01_20270102080000.mp4",
    ],
)
def test_a_recorders_name_gives_the_local_time(name):
    assert time_in_name(Path(name)).time == EIGHT_IN_BERLIN


@pytest.mark.parametrize(
    "name",
    [
        "PXL_20270102_080000123.mp4",
        "Cam1.20270102_080000Z.mp4",
        "gate 2027-01-02T13:30:00+05:30.mp4",
        "recordings/2027-01-02/08/yard/00.00.mp4",
        f"2027010209/00M00S_{EIGHT_UTC}.mp4",
        "Door 1-2-2027, 3.00.00 GMT-5.mp4",
    ],
)
def test_some_names_give_another_zones_time(name):
    assert time_in_name(Path(name)).time == EIGHT_UTC


@pytest.mark.parametrize(
    "name", ["IMG_2027.MOV", "ch01_00000000123000000.mp4", "20271302080000.mp4", "2027-01-02.mp4", "2027-01-02/a.mp4"]
)
def test_other_digits_give_no_time(name):
    assert time_in_name(Path(name)) is None


@pytest.mark.parametrize(
    ("tags", "began"),
    [
        ({"creation_time": "2027-01-02T08:00:00.000000Z"}, EIGHT_UTC),
        ({"creation_time": "2027-01-02T08:01:00.000000Z", "com.android.version": "14"}, EIGHT_UTC),
        (
            {"creation_time": "2028-01-01T00:00:00Z", "com.apple.quicktime.creationdate": "2027-01-02T09:00:00+0100"},
            EIGHT_UTC,
        ),
        ({"creation_time": "1970-01-01T00:00:00.000000Z"}, None),
        ({"creation_time": "soon"}, None),
    ],
)
def test_metadata_gives_the_start_of_a_minute_of_video(tags, began):
    assert time_in_tags(tags, 60) == began


def minute_of(name):
    named = time_in_name(Path(name))
    return VideoFile(name, (160, 120), 60.0, 1500, named and named.time, named and "name")


@pytest.mark.parametrize(
    "cameras",
    [
        {"ch01": ["ch01_20270102080000", "ch01_20270102080100"], "ch02": ["ch02_20270102080200"]},
        {"F": ["20270102_080000_NF", "20270102_080100_EF"], "R": ["20270102_080000_NR", "20270102_080100_ER"]},
        {"F": ["NO20270102-080000-000123F", "EV20270102-080100-000124F"], "B": ["NO20270102-080000-000123B"]},
        {"front": ["2027-01-02_08-00-00-front", "2027-01-02_08-01-00-front"], "back": ["2027-01-02_08-00-00-back"]},
        {"cam1": ["20270102_080000_cam1", "20270102_090000_cam1"], "cam2": ["20270102_080100_cam2"]},
        {"1": ["20270102_080000_1", "20270102_080100_1"], "2": ["20270102_080000_2", "20270102_080100_2"]},
        {"gate": ["gate_20270102_080000_1", "gate_20270102_080100_2"]},
        {"RecM": ["RecM01_20270102_080000_080100_6D28808_1A468F9", "RecM01_20270102_080100_080200_6D28808_2B0C4FF"]},
        {"NVR_ch1": ["NVR_ch1_20270102080000_20270102080100", "NVR_ch1_20270102080100_20270102080200"]},
        {"yard": ["2027-01-02/23/yard/59.00", "2027-01-03/00/yard/00.00"], "door": ["2027-01-02/23/door/59.00"]},
        {"a": ["a/2027-01-02/23-59-00", "a/2027-01-03/00-00-00"], "b": ["b/2027-01-03/00-01-00"]},
        {"a": ["a/2027/01/02/20270102235900", "a/2027/01/03/20270103000000"]},
        {"part1": ["part1"], "part2": ["part2"]},
    ],
)
def test_cameras_in_one_folder_are_told_apart_and_put_in_order(cameras):
    files = [minute_of(f"{name}.mp4") for names in cameras.values() for name in names]
    found = {each.name: [file.name.removesuffix(".mp4") for file in each.files] for each in recordings_of(files[::-1])}
    assert found == cameras


def test_files_that_were_recorded_at_once_are_two_cameras_even_under_one_name():
    names = ["20270102_080000_0001", "20270102_080020_0002", "20270102_080100_0003", "20270102_080120_0004"]
    found = recordings_of([minute_of(f"{name}.mp4") for name in names])
    assert [[file.name[-5] for file in each.files] for each in found] == [["1", "3"], ["2", "4"]]


def read(source, **options):
    """Give the frames of the one source that a run would make, and the notices."""
    notices = []
    (config,) = expanded([Config.parse(source=str(source), **options)], notices.append)
    with Pipeline(config, notify=notices.append).open() as opened:
        return list(opened), notices


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".h264"])
def test_joined_files_give_the_times_and_numbers_of_one(tmp_path, suffix):
    for name, count in (("part9", 30), ("part10", 20), ("part11", 25)):
        make_video(tmp_path / f"{name}{suffix}", count)
    frames, _ = read(tmp_path, join=True)
    assert [number_in(frame.pixels) for frame in frames] == [*range(30), *range(20), *range(25)]
    assert [frame.time for frame in frames] == pytest.approx([index / 25 for index in range(75)])
    assert [frame.index for frame in frames] == list(range(75))
    assert {(frame.breaks, frame.wall_time, Path(frame.source).stem) for frame in frames} == {(0, None, "part9")}


def test_start_and_end_choose_frames_across_files_and_keep_their_times(tmp_path):
    for name in "abc":
        make_video(tmp_path / f"{name}.mp4", 150)
    frames, _ = read(tmp_path, join=True, start="0:11.8", end=12.2, recorded_at="2027-01-02 08:00")
    assert [number_in(frame.pixels) for frame in frames] == [145, 146, 147, 148, 149, 0, 1, 2, 3, 4]
    assert (frames[0].index, frames[0].time) == (295, pytest.approx(11.8))
    assert frames[0].wall_time - EIGHT_IN_BERLIN == pytest.approx(11.8, abs=1e-3)


def test_a_gap_in_the_names_is_a_break_and_an_overlap_is_read_once(tmp_path):
    for seconds in ("00", "10", "30", "36"):
        make_video(tmp_path / f"20270102_0800{seconds}.mp4", 250)
    frames, notices = read(tmp_path, join=True, recorded_at="auto")
    times = [index / 25 for index in (*range(500), *range(750, 1150))]
    assert [frame.time for frame in frames] == pytest.approx(times)
    assert [frame.wall_time - EIGHT_IN_BERLIN for frame in frames] == pytest.approx(times, abs=1e-3)
    assert [frame.breaks for frame in frames] == [0] * 500 + [1] * 400
    assert number_in(frames[750].pixels) == 100
    assert "2027-01-02 08:00:00 +0100, going by its file's name" in notices[0].text


def test_a_range_inside_a_gap_is_refused(tmp_path):
    for minute in "01":
        make_video(tmp_path / f"20270102_080{minute}00.mp4", 5)
    with pytest.raises(InputError, match="has a gap"):
        read(tmp_path, join=True, recorded_at="auto", start=20, end=30)


def test_metadata_dates_a_recording_but_makes_no_gap(tmp_path):
    for minute in "05":
        video = make_video(tmp_path / "plain.mkv", 5)
        tag = "-metadata", f"creation_time=2027-01-02T08:0{minute}:00Z"
        subprocess.run([program("ffmpeg"), "-i", video, "-c", "copy", *tag, tmp_path / f"{minute}.mp4"], check=True)
        video.unlink()
    frames, notices = read(tmp_path, join=True, recorded_at="auto")
    assert [frame.wall_time - EIGHT_UTC for frame in frames] == pytest.approx([n / 25 for n in range(10)], abs=1e-3)
    assert "metadata" in notices[0].text


def test_a_damaged_file_is_reported_and_is_a_break(tmp_path):
    make_video(tmp_path / "1.mp4", 10)
    (tmp_path / "2.mp4").write_bytes(os.urandom(999))
    make_video(tmp_path / "3.mp4", 10)
    frames, notices = read(tmp_path, join=True)
    assert [frame.breaks for frame in frames] == [0] * 10 + [1] * 10
    assert [(notice.kind, "2.mp4" in notice.text) for notice in notices] == [("bad_input", True)]


def test_a_video_without_a_time_says_so(tmp_path):
    frames, notices = read(make_video(tmp_path / "a.mp4", 5), recorded_at="auto")
    assert frames[0].wall_time is None
    assert "No time was found" in notices[0].text


@pytest.mark.parametrize(("written", "seconds"), [(90, 90), ("90.5", 90.5), (" 1:30 ", 90), ("1:02:03,5", 3723.5)])
def test_a_start_is_seconds_or_a_clock(written, seconds):
    assert Config.parse(start=written).start == seconds


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"start": "1:75"}, "h:mm:ss"),
        ({"start": -1}, "h:mm:ss"),
        ({"start": 5, "end": 5}, "not after"),
        ({"start": "8:00:00"}, "ends at 0:01"),
        ({"recorded_at": "yesterday"}, "2027-01-02T08:00:00"),
        ({"recorded_at": datetime(1, 1, 1)}, "2027-01-02T08:00:00"),
    ],
)
def test_an_impossible_time_is_refused(tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        read(make_video(tmp_path / "a.mp4", 25), **options)
