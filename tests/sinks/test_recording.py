import threading
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from tests.sources.material import MANIFEST, FileOnASmallDisk, difference, make_video, number_in, numbered, played
from tests.support import shared
from yoloscope.errors import InputError, YoloscopeError
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Frame
from yoloscope.sinks.media import encoder
from yoloscope.sinks.media.recorder import Recorder
from yoloscope.sources.opening import open_source


def record(text, path, **options):
    with open_source(str(text)) as source, Recorder(path, source=source, **options) as recorder:
        for frame in source:
            recorder.write(frame, frame.pixels)
    return recorder.paths


@pytest.mark.parametrize("name", ["vfr.mkv", "odd_width.webm", "late_start.ts"])
def test_a_copy_is_browser_h264_with_the_sources_timing_and_colours(tmp_path, name):
    original, copy = shared(f"awkward/made/{name}"), tmp_path / "copy.mp4"
    record(original, copy)
    frames = played(copy)
    assert [time * 1000 for time, _ in frames] == pytest.approx(MANIFEST[name]["times_ms"], abs=0.02)
    assert [number_in(pixels) for _, pixels in frames] == list(range(90))
    width, height = MANIFEST[name]["display_size"]
    assert difference(frames[0][1][:height, :width], first_picture(original)) < 4
    with av.open(str(copy)) as container:
        track = container.streams.video[0]
        codec = track.codec_context
        assert (codec.name, codec.profile, codec.format.name) == ("h264", "High", "yuv420p")
        assert (codec.width, codec.height, track.frames) == (width + width % 2, height + height % 2, 90)


def first_picture(path):
    with av.open(str(path)) as container:
        return next(container.decode(video=0)).to_ndarray(format="bgr24")


def with_beep(path, codec, *, sound_starts=0.0, rate=44100):
    """Three seconds of video, with a beep from 2.0 to 2.2 s."""
    with av.open(str(path), "w") as output:
        video = output.add_stream("libx264", 25, {"preset": "superfast"}, width=160, height=120)
        sound = output.add_stream(codec, rate, layout="mono")
        for number in range(75):
            frame = av.VideoFrame.from_ndarray(numbered(number), "bgr24")
            frame.pts, frame.time_base = number, Fraction(1, 25)
            output.mux(video.encode(frame))
        times = np.arange(round(sound_starts * rate), 3 * rate) / rate
        wave = (np.sin(times * 5000) * 20000 * ((times >= 2) & (times < 2.2))).astype(np.int16)
        samples = av.AudioFrame.from_ndarray(wave[None], "s16", "mono")
        samples.sample_rate, samples.pts, samples.time_base = rate, round(sound_starts * rate), Fraction(1, rate)
        output.mux([*sound.encode(samples), *sound.encode(None), *video.encode(None)])
    return path


def beep_time(path):
    """From the first picture."""
    with av.open(str(path)) as container:
        assert container.streams.audio[0].codec_context.name == "aac"
        for frame in container.decode(audio=0):
            if (loud := np.flatnonzero(np.abs(frame.to_ndarray()[0]) > 0.2)).size:
                return frame.time + loud[0] / frame.sample_rate - played(path)[0][0]
    return None


@pytest.mark.parametrize(
    ("name", "codec", "starts"),
    [
        ("a.mp4", "aac", 0),
        ("a.ts", "aac", 0),
        ("a.mkv", "flac", 0),
        ("a.mov", "pcm_s16le", 0),
        ("late.mkv", "aac", 1.2),
    ],
)
def test_the_sound_is_kept_and_stays_in_step(tmp_path, name, codec, starts):
    record(with_beep(tmp_path / name, codec, sound_starts=starts), tmp_path / "copy.mp4")
    assert beep_time(tmp_path / "copy.mp4") == pytest.approx(2, abs=0.04)


def test_segments_share_out_frames_and_sound_and_a_restart_adds_more(tmp_path):
    original = with_beep(tmp_path / "a.mp4", "aac")
    paths = record(original, tmp_path / "cam.mp4", segment_seconds=1.6)
    assert [[number_in(pixels) for _, pixels in played(path)] for path in paths] == [[*range(40)], [*range(40, 75)]]
    assert played(paths[1])[0][0] == 0
    assert [beep_time(path) for path in paths] == [None, pytest.approx(0.4, abs=0.04)]
    paths += record(original, tmp_path / "cam.mp4", segment_seconds=1.6, overwrite=True)
    assert [path.name for path in paths] == [f"cam-000{number}.mp4" for number in (1, 2, 3, 4)]


def test_a_recording_goes_straight_on_after_a_seek(tmp_path):
    original = with_beep(tmp_path / "a.mp4", "aac")
    with open_source(str(original)) as source, Recorder(tmp_path / "copy.mkv", source=source) as recorder:
        for start in (60, 45):
            source.seek(start)
            for frame in [source.read() for _ in range(10)]:
                recorder.write(frame, frame.pixels)
                recorder.write(frame, frame.pixels)
    assert [time for time, _ in played(tmp_path / "copy.mkv")] == pytest.approx(np.arange(20) / 25)
    assert beep_time(tmp_path / "copy.mkv") == pytest.approx(0.6, abs=0.04)


def test_a_live_recording_plays_at_true_speed_through_slow_spells_and_outages(tmp_path):
    times = [0, 0.033, 0.4, 0.9, 0.95, 12, 12.2]
    with open_source("demo") as source:
        source.kind = "camera"
        with Recorder(tmp_path / "live.mp4", source=source) as recorder:
            for time in times:
                recorder.write(Frame(ArrayPicture(numbered(0)), "0", int(time * 40), 50 + time), numbered(0))
    assert [time for time, _ in played(tmp_path / "live.mp4")] == pytest.approx(times, abs=1e-4)


def test_an_outage_of_hours_starts_a_new_segment_or_is_cut_out(tmp_path):
    with open_source("demo") as source:
        source.kind = "camera"
        with Recorder(tmp_path / "day.mp4", source=source, segment_seconds=24 * 3600) as recorder:
            for number, hour in enumerate([0, 8, 40]):
                recorder.write(Frame(ArrayPicture(numbered(0)), "0", number, hour * 3600), numbered(number))
    assert [[number_in(pixels) for _, pixels in played(path)] for path in recorder.paths] == [[0, 1], [2]]
    assert played(recorder.paths[0])[1][0] == pytest.approx(1 / 30)


def test_a_slow_disk_holds_the_writer_up_and_loses_nothing(tmp_path, monkeypatch):
    is_stuck, unstuck, write, accepted = threading.Event(), threading.Event(), encoder.DiskFile.write, []

    def stall(disk, data):
        is_stuck.set()
        unstuck.wait()
        return write(disk, data)

    def feed():
        with open_source(str(original)) as source, Recorder(tmp_path / "copy.mp4", source=source) as recorder:
            for frame in source:
                recorder.write(frame, frame.pixels)
                accepted.append(frame.index)

    original = make_video(tmp_path / "a.mp4", 40)
    monkeypatch.setattr(encoder.DiskFile, "write", stall)
    feeder = threading.Thread(target=feed)
    feeder.start()
    is_stuck.wait(30)
    feeder.join(0.3)
    while_stuck = len(accepted)
    unstuck.set()
    feeder.join()
    assert while_stuck <= 6
    assert len(played(tmp_path / "copy.mp4")) == 40


@pytest.fixture(scope="module", params=["full.mp4", "full.mkv"])
def whole_copy(request, tmp_path_factory):
    """A video, the name of its copy, and that copy's size."""
    folder = tmp_path_factory.mktemp("whole")
    original = make_video(folder / "a.mp4", 100, options={"preset": "ultrafast"})
    return original, request.param, record(original, folder / request.param)[0].stat().st_size


@pytest.mark.parametrize("share", [0.01, 0.6, 0.999])
def test_a_full_disk_leaves_a_file_that_plays_and_says_how_far_it_got(tmp_path, monkeypatch, whole_copy, share):
    original, name, size = whole_copy
    path, room = tmp_path / name, int(size * share)
    monkeypatch.setattr(Path, "open", lambda self, mode="r", **options: FileOnASmallDisk(self, mode, room=room))
    with pytest.raises(YoloscopeError, match="No space left") as raised:
        record(original, path, overwrite=True)
    monkeypatch.undo()
    if share < 0.1:
        assert "Nothing was recorded" in raised.value.cause
        assert not path.exists()
    else:
        numbers = [number_in(pixels) for _, pixels in played(path)]
        assert numbers == list(range(len(numbers)))
        assert len(numbers) > 40 * share
        assert float(raised.value.cause.split()[-2]) == pytest.approx(len(numbers) / 25, abs=0.3)


def test_a_recorder_never_replaces_the_video_that_it_reads(tmp_path):
    original = make_video(tmp_path / "a.mp4", 2)
    with pytest.raises(InputError, match="being read"):
        record(original, original, overwrite=True)
