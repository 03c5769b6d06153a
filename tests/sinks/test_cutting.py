import subprocess
import threading

import av
import numpy as np
import pytest

from tests.sources.material import make_video, number_in, played
from tests.support import program
from yoloscope.errors import Cancelled, ignore
from yoloscope.sinks.media.cutting import as_recording, cut
from yoloscope.sources.grouping import describe_files
from yoloscope.sources.opening import open_source
from yoloscope.sources.recording import placed


def packets(path):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(video=0) if packet.size]


def with_tone(video, path, hertz, codec="aac"):
    tone = "-f", "lavfi", "-i", f"sine={hertz}:d=4:r=48000"
    subprocess.run(
        [program("ffmpeg"), "-v", "error", "-i", video, *tone, "-c:v", "copy", "-c:a", codec, path], check=True
    )
    return path


def tones(path):
    """Give the pitch of each half second of a video's sound."""
    with av.open(str(path)) as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    halves = np.split(samples, range(24_000, len(samples), 24_000))
    return [round(np.abs(np.fft.rfft(half, 24_000)).argmax() * 2, -2) for half in halves if len(half) > 20_000]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.ts", "libx264"),
        ("a.mp4", "libx265"),
        ("a.h264", "libx264"),
        ("a.avi", "mjpeg"),
    ],
)
def test_a_cut_starts_at_its_frame_and_holds_every_one(tmp_path, name, codec):
    video = make_video(tmp_path / name, 100, codec=codec, pix_fmt="yuvj420p" if codec == "mjpeg" else "yuv420p")
    cut(as_recording(str(video)), 1.4, 2.6, tmp_path / "cut.mp4")
    frames = played(tmp_path / "cut.mp4")
    assert [number_in(pixels) for _, pixels in frames[:30]] == list(range(35, 65))
    assert [time for time, _ in frames[:30]] == pytest.approx([index / 25 for index in range(30)], abs=0.002)
    assert len(frames) <= 34  # Reordered frames need a few later ones.


@pytest.mark.parametrize(("suffix", "codec"), [(".mp4", "aac"), (".mkv", "pcm_alaw")])
def test_a_cut_across_two_files_copies_their_packets_and_keeps_their_sound(tmp_path, suffix, codec):
    silent = make_video(tmp_path / "silent.mp4", 100)
    names = [str(with_tone(silent, tmp_path / f"{hertz}{suffix}", hertz, codec)) for hertz in (400, 900)]
    cut(placed(describe_files(names, None, ignore)), 3, 5.5, tmp_path / "cut.mp4")
    assert [number_in(pixels) for _, pixels in played(tmp_path / "cut.mp4")][:62] == [*range(75, 100), *range(37)]
    assert set(packets(tmp_path / "cut.mp4")) <= set(packets(silent))
    assert tones(tmp_path / "cut.mp4") == [400, 400, 900, 900, 900]


def test_files_that_differ_in_their_encoding_are_encoded_anew_with_their_sound(tmp_path):
    first, second = make_video(tmp_path / "a.mp4", 100), make_video(tmp_path / "b.mp4", 100, size=(320, 240))
    names = [str(with_tone(video, tmp_path / f"{hertz}.mp4", hertz)) for video, hertz in ((first, 400), (second, 900))]
    cut(placed(describe_files(names, None, ignore)), 3, 5, tmp_path / "cut.mp4")
    assert [number_in(pixels) for _, pixels in played(tmp_path / "cut.mp4")] == [*range(75, 100), *range(25)]
    assert tones(tmp_path / "cut.mp4") == [400, 400, 900, 900]


def test_a_phones_video_stays_upright(tmp_path):
    video = make_video(tmp_path / "a.mp4", matrix=[0, 65536, 0, -65536, 0, 0, 0, 0, 1 << 30])
    cut(as_recording(str(video)), 0.5, 1, tmp_path / "cut.mp4")
    with open_source(str(tmp_path / "cut.mp4")) as source:
        assert source.size == (120, 160)


def test_cancelling_leaves_no_file(tmp_path):
    video, cancel = make_video(tmp_path / "a.mp4"), threading.Event()
    cancel.set()
    with pytest.raises(Cancelled):
        cut(as_recording(str(video)), 0, 1, tmp_path / "cut.mp4", cancel)
    assert list(tmp_path.iterdir()) == [video]
