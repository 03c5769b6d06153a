import os
import shutil
import threading
import wave
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import av.filter
import cv2
import numpy as np
import pytest
from PIL import Image

from tests.sources.material import MANIFEST, difference, make_video, number_in, numbered
from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.sources.opening import open_source
from yoloscope.sources.timeline import FrameClock

WHOLE_VIDEOS = [name for name, facts in MANIFEST.items() if facts["kind"] == "video" and "truncated" not in name]


@pytest.mark.parametrize("name", WHOLE_VIDEOS)
def test_awkward_videos_are_upright_in_true_colour_and_seek_exactly(name):
    facts, notices = MANIFEST[name], []
    reference = cv2.imread(str(shared("awkward/made/reference.png")))
    with open_source(str(shared(f"awkward/made/{name}")), notify=notices.append) as source:
        frames = list(source)
        assert list(source.size) == facts["display_size"]
        assert [frame.time * 1000 for frame in frames] == pytest.approx(facts["times_ms"], abs=0.01)
        assert [frame.index for frame in frames] == list(range(90))
        for size in (source.size, (240, 180), (161, 121), (600, 450)):
            assert (
                difference(frames[0].picture.pixels(size)[size[1] // 8 :], cv2.resize(reference, size)[size[1] // 8 :])
                < 5.5
            )
        for position in (61, 7, 8, 89, 0, 31):
            source.seek(position)
            assert source.position == position
            frame = source.read()
            assert (frame.index, number_in(frame.pixels), frame.time) == (position, position, frames[position].time)
            assert source.position_at(frame.time) == source.position_at(frame.time + 0.015) == position
    assert notices == []


@pytest.mark.parametrize("name", ["cockatoo.mp4", "thanks.mkv"])
def test_a_seek_in_real_footage_gives_the_frame_that_playing_reaches(name):
    path = shared(f"awkward/real/{name}")
    with av.open(str(path)) as container:
        expected = next(frame for number, frame in enumerate(container.decode(video=0)) if number == 33)
    with open_source(str(path)) as source:
        source.seek(33)
        matrix = {"src_colorspace": "ITU709"} if expected.height >= 720 else {}
        assert difference(source.read().pixels, expected.to_ndarray(format="bgr24", **matrix)) == 0


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("raw.h264", {}),
        ("reordered.avi", {}),
        ("open-groups.mp4", {"options": {"x264-params": "open-gop=1:scenecut=0"}}),
        ("open-groups.ts", {"options": {"x264-params": "open-gop=1:scenecut=0"}}),
        ("divx.avi", {"codec": "mpeg4"}),
        ("motion.avi", {"codec": "mjpeg", "pix_fmt": "yuvj422p"}),
        ("camera.mjpeg", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
        ("dvd.mpg", {"codec": "mpeg2video", "options": {"bf": "2"}}),
        ("fields.ts", {"codec": "mpeg2video", "options": {"flags": "+ildct"}, "size": (160, 122)}),
        ("old.flv", {}),
        ("old.wmv", {"codec": "wmv2"}),
        ("video-named.jpg", {"container": "mp4"}),
        ("12:30 100%d [é].mp4" if os.name != "nt" else "100%d [é].mp4", {}),
    ],
)
def test_what_recorders_save_plays_in_order_and_seeks_exactly(tmp_path, monkeypatch, name, settings):
    make_video(tmp_path / name, **settings)
    monkeypatch.chdir(tmp_path)
    notices = []
    with open_source(name, notify=notices.append) as source:
        frames = list(source)
        assert [number_in(frame.pixels) for frame in frames] == list(range(40))
        assert [frame.time for frame in frames] == pytest.approx(np.arange(40) / 25, abs=1e-3)
        for position, expected in ((19, 19), (3, 3), (29, 29), (500, 39), (500, 39), (-4, 0), (20, 20)):
            source.seek(position)
            frame = source.read()
            assert (frame.index, number_in(frame.pixels)) == (expected, expected)
        assert source.position_at(0.5) == 12
    assert ["has no timing" in notice.text for notice in notices] == [True] * (name == "camera.mjpeg")


def test_joined_recordings_whose_clock_starts_again_keep_rising_times(tmp_path):
    part = make_video(tmp_path / "part.ts", 20).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part * 2)
    with open_source(str(tmp_path / "joined.ts")) as source:
        assert [frame.time for frame in source] == pytest.approx(np.arange(40) / 25)
        source.seek(27)
        assert number_in(source.read().pixels) == 7


def test_a_repeated_timestamp_does_not_shift_later_frames():
    clock = FrameClock(0.001, 0.04, first_stamp=1000)
    assert [clock.time_of(stamp) for stamp in (1000, 1040, 1040, 1120, None)] == [0, 0.04, 0.041, 0.12, 0.16]


def test_a_mirrored_video_is_shown_as_its_matrix_says(tmp_path):
    path = make_video(tmp_path / "selfie.mp4", 2, matrix=[-65536, 0, 0, 0, 65536, 0, 0, 0, 1 << 30])
    with open_source(str(path)) as source:
        assert difference(list(source)[1].pixels, numbered(1)[:, ::-1].copy()) < 4


@pytest.mark.parametrize(
    ("matrix", "full_range", "red_as_yuv"),
    [(1, False, (63, 102, 240)), (6, False, (81, 90, 240)), (1, True, (54, 99, 255)), (9, False, (74, 97, 240))],
)
def test_colour_matrix_and_range_are_respected_at_every_size(tmp_path, matrix, full_range, red_as_yuv):
    with av.open(str(tmp_path / "red.mkv"), "w") as output:
        track = output.add_stream("libx264", 25, {"qp": "0"}, width=96, height=96)
        track.codec_context.colorspace, track.codec_context.color_range = matrix, 1 + full_range
        planes = np.repeat(np.array(red_as_yuv, np.uint8), [96 * 96, 48 * 48, 48 * 48]).reshape(144, 96)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.colorspace, frame.color_range = matrix, 1 + full_range
        output.mux([*track.encode(frame), *track.encode(None)])
    with open_source(str(tmp_path / "red.mkv")) as source:
        picture = source.read().picture
    for size in (None, (32, 32), (50, 41)):
        assert np.abs(picture.pixels(size).astype(int) - (0, 0, 255)).max() <= 3


@pytest.mark.parametrize(("size", "red_as_yuv"), [((1280, 720), (63, 102, 240)), ((720, 576), (81, 90, 240))])
def test_untagged_video_is_bt709_only_if_it_is_hd(tmp_path, size, red_as_yuv):
    area = size[0] * size[1]
    planes = np.repeat(np.array(red_as_yuv, np.uint8), [area, area // 4, area // 4])
    (tmp_path / "red.y4m").write_bytes(b"YUV4MPEG2 W%d H%d F25:1 C420\nFRAME\n" % size + planes.tobytes())
    with open_source(str(tmp_path / "red.y4m")) as source:
        picture = source.read().picture
    for size in (None, (320, 180)):
        assert np.abs(picture.pixels(size).astype(int) - (0, 0, 255)).max() <= 3


def white_square(path, size, aspect):
    """What is shown as a square of half the picture's height, in 12 frames of which some are reordered."""
    pixels = np.full((size[1], size[0], 3), 60, np.uint8)
    pixels[size[1] // 4 : size[1] * 3 // 4, 8 : 8 + round(size[1] / 2 / aspect)] = 255
    with av.open(str(path), "w") as output:
        track = output.add_stream("libx264", 25, width=size[0], height=size[1])
        track.codec_context.sample_aspect_ratio = aspect
        for _ in range(12):
            output.mux(track.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        output.mux(track.encode(None))
    return path.read_bytes()


@pytest.mark.parametrize(
    ("size", "aspect"), [((120, 160), 1), ((320, 240), 1), ((160, 120), Fraction(4, 3)), ((240, 80), Fraction(2, 3))]
)
def test_a_video_that_changes_its_shape_is_never_squashed(tmp_path, size, aspect):
    parts = white_square(tmp_path / "a.ts", (160, 120), 1), white_square(tmp_path / "b.ts", size, aspect)
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    with open_source(str(tmp_path / "joined.ts")) as source:
        frames = list(source)
        source.seek(3)
        frames.append(source.read())
    assert len(frames) == 25
    for frame in frames:
        assert frame.pixels.shape == (120, 160, 3)
        for pixels in (frame.pixels, frame.picture.pixels((80, 60))):
            _, _, width, height = cv2.boundingRect((pixels[..., 0] > 160).astype(np.uint8))
            assert width == pytest.approx(height, abs=2)


@pytest.mark.parametrize("name", ["sizechange.ts", "sarchange.ts"])
def test_reported_videos_that_turn_upright_get_bars(name):
    with open_source(str(shared(f"awkward/reported/{name}"))) as source:
        widths = [np.count_nonzero(frame.pixels.any(axis=(0, 2))) for frame in source]
    assert (source.size, widths) == ((640, 360), [640] * 5 + [270] * 5)


@pytest.mark.parametrize(("codec", "pix_fmt"), [("libx264", "yuv420p"), ("ffv1", "yuv422p10le"), ("ffv1", "yuv411p")])
@pytest.mark.parametrize("flagged", [True, False])
def test_only_video_that_is_flagged_as_interlaced_loses_its_combs(tmp_path, codec, pix_fmt, flagged):
    woven = np.zeros((120, 160, 3), np.uint8)
    woven[0::2, 20:60] = woven[1::2, 40:80] = 255
    with av.open(str(tmp_path / "plain.mkv"), "w") as output:
        track = output.add_stream(codec, 25, {"qp": "0"} if codec == "libx264" else {}, width=160, height=120)
        track.codec_context.pix_fmt = pix_fmt
        graph = av.filter.Graph()
        graph.link_nodes(
            graph.add_buffer(width=160, height=120, format=pix_fmt, time_base=Fraction(1, 25)),
            graph.add("setfield", "tff" if flagged else "prog"),
            graph.add("buffersink"),
        ).configure()
        graph.push(av.VideoFrame.from_ndarray(woven, "bgr24").reformat(format=pix_fmt))
        if flagged:
            track.codec_context.flags |= av.codec.context.Flags.interlaced_dct
        output.mux([*track.encode(graph.pull()), *track.encode(None)])
    with open_source(str(tmp_path / "plain.mkv")) as source:
        pixels = source.read().pixels
    assert difference(pixels, np.repeat(woven[::2], 2, axis=0) if flagged else woven) < 3


@pytest.mark.parametrize(("transfer", "black_grey_white"), [(16, (0, 0.38, 0.58)), (18, (0, 0.38, 0.75))])
def test_hdr_is_mapped_to_ordinary_brightness(tmp_path, transfer, black_grey_white):
    """ITU-R BT.2408 gives these signals for a grey card of 26 nits and for white at 203, in PQ and in HLG."""
    planes = np.full((3, 32, 96), 512, np.uint16)
    planes[0] = np.repeat(64 + 876 * np.array(black_grey_white), 32)
    with av.open(str(tmp_path / "hdr.mkv"), "w") as output:
        track = output.add_stream("ffv1", 25, width=96, height=32, pix_fmt="yuv444p10le")
        frame = av.VideoFrame(96, 32, "yuv444p10le")
        for plane, values in zip(frame.planes, planes, strict=True):
            np.frombuffer(plane, np.uint16).reshape(32, -1)[:, :96] = values
        track.codec_context.color_trc = frame.color_trc = transfer
        output.mux([*track.encode(frame), *track.encode(None)])
    with open_source(str(tmp_path / "hdr.mkv")) as source:
        picture = source.read().picture
    for pixels in (picture.pixels(), picture.pixels((48, 16))):
        assert pixels[0, np.array([1, 3, 5]) * pixels.shape[1] // 6, 1].tolist() == pytest.approx([0, 100, 250], abs=6)


def test_a_track_that_appears_late_in_a_transport_stream_does_no_harm(tmp_path):
    path = make_video(tmp_path / "late-track.ts", 300)
    unannounced_audio = b"\x47\x41\x77\x10\0\0\1\xc0\0\xb2\x80\0\0".ljust(188, b"\xff")
    data = path.read_bytes()
    middle = len(data) // 188 * 3 // 4 * 188
    padding = b"\x47\x1f\xff\x10".ljust(188, b"\xff") * 30_000
    path.write_bytes(data[:middle] + unannounced_audio + padding + data[middle:])
    with open_source(str(path)) as source:
        assert len(list(source)) == 300


@pytest.mark.parametrize("size", [(640, 360), (576, 324), (321, 181), (1, 1)])
def test_a_small_picture_equals_the_full_one_scaled_without_making_it(size):
    with open_source(str(shared("videos/campus-1080p.mp4"))) as source:
        picture = source.read().picture
    small = picture.pixels(size)
    assert picture._full is None
    assert small.flags.c_contiguous
    assert difference(small, cv2.resize(picture.pixels(), size)) < 2.5
    assert picture.pixels() is picture.pixels()


def test_pictures_convert_rightly_from_several_threads():
    with open_source(str(shared("awkward/made/plain.mp4"))) as source:
        frames = list(source)
    with ThreadPoolExecutor(4) as pool:
        jobs = [(frame, size) for frame in frames for size in ((240, 180), None)]
        numbers = list(pool.map(lambda job: number_in(job[0].picture.pixels(job[1])), jobs))
    assert numbers == [frame.index for frame, _ in jobs]


def test_a_cut_off_video_gives_what_it_holds_with_one_warning():
    notices = []
    with open_source(str(shared("awkward/made/truncated_faststart.mp4")), notify=notices.append) as source:
        numbers = [number_in(frame.pixels) for frame in source]
        source.seek(89)
        assert number_in(source.read().pixels) == numbers[-1]
    assert numbers == list(range(len(numbers)))
    assert len(numbers) >= 48
    assert [(notice.kind, "cut off" in notice.text) for notice in notices] == [("warning", True)]


@pytest.mark.parametrize(("name", "codec"), [("cut.mkv", "libx264"), ("cut.avi", "mpeg4")])
def test_other_containers_that_are_cut_off_warn_too(tmp_path, name, codec):
    path = make_video(tmp_path / name, 200, codec=codec)
    os.truncate(path, path.stat().st_size * 2 // 3)
    notices = []
    with open_source(str(path), notify=notices.append) as source:
        assert 20 < len(list(source)) < 200
    assert any("cut off" in notice.text for notice in notices)


def test_damage_in_the_middle_is_reported_and_later_frames_keep_their_numbers(tmp_path):
    path = make_video(tmp_path / "damaged.mp4", options={"bf": "0"})
    with av.open(str(path)) as container:
        victim = list(container.demux(video=0))[15]
    with path.open("r+b") as file:
        file.seek(victim.pos)
        file.write(b"\xff" * victim.size)
    notices = []
    with open_source(str(path), notify=notices.append) as source:
        late = [(frame.index, number_in(frame.pixels)) for frame in source if frame.time >= 0.8]
        assert source.skipped["damaged"] == 1
    assert late == [(number, number) for number in range(20, 40)]
    assert ["damaged" in notice.text for notice in notices] == [True]


def test_files_without_video_are_refused_with_their_own_cause(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.nfo").write_text("A line of text.\n" * 500)
    (tmp_path / "noise.mp4").write_bytes(np.random.default_rng(0).bytes(5000))
    shutil.copy(shared("awkward/made/truncated_no_index.mp4"), tmp_path / "unfinished.mp4")
    with wave.open(str(tmp_path / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    causes = {
        "missing.mp4": "does not exist",
        "empty.mp4": "is empty",
        "notes.nfo": "holds no",
        "sound.wav": "holds no video",
        "noise.mp4": "holds nothing",
        "unfinished.mp4": "holds nothing",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause) as raised:
            open_source(str(tmp_path / name))
        assert name in raised.value.cause
        assert raised.value.remedy


def test_the_demo_is_a_video_that_another_thread_can_close():
    source = open_source("demo")
    assert (source.kind, source.read().source) == ("video", "demo")
    closer = threading.Thread(target=source.close)
    closer.start()
    closer.join()
    assert source.read() is None
    source.close()


@pytest.mark.parametrize("name", ["animated.gif", "animated.webp"])
def test_animations_are_videos_with_their_own_frame_times(name):
    reference = cv2.imread(str(shared("awkward/made/reference.png")))
    with open_source(str(shared(f"awkward/made/{name}"))) as source:
        assert source.position_at(0.35) == 2
        frames = list(source)
        assert (source.kind, source.duration) == ("video", 0.8)
        assert [frame.time for frame in frames] == [0, 0.1, 0.3, 0.4]
        assert difference(frames[0].pixels[45:], reference[45:]) < 5
        for position in (2, 0, 3, 1):
            source.seek(position)
            assert difference(source.read().pixels, frames[position].pixels) == 0


@pytest.mark.parametrize("suffix", [".png", ".gif", ".webp", ".avif"])
def test_animations_seek_exactly_and_show_transparency_as_white(tmp_path, suffix):
    layers = [np.dstack([numbered(number), np.full((120, 160), 255, np.uint8)]) for number in range(6)]
    for layer in layers:
        layer[60:, :, 3] = 0
    first, *rest = map(Image.fromarray, layers)
    first.save(tmp_path / f"a{suffix}", save_all=True, append_images=rest, duration=50)
    with open_source(str(tmp_path / f"a{suffix}")) as source:
        for position in (4, 1, 5, 0, 3):
            source.seek(position)
            frame = source.read()
            assert (number_in(frame.pixels), frame.time) == (position, pytest.approx(position * 0.05))
            assert frame.pixels[70:].min() >= 250


def test_a_cut_off_animation_gives_what_it_holds(tmp_path):
    whole = shared("awkward/made/animated.gif").read_bytes()
    (tmp_path / "cut.gif").write_bytes(whole[: len(whole) * 6 // 10])
    notices = []
    with open_source(str(tmp_path / "cut.gif"), notify=notices.append) as source:
        assert [frame.time for frame in source] == [0, 0.1]
    assert ["cut off" in notice.text for notice in notices] == [True]


def test_a_tag_that_is_not_utf_8_does_not_keep_a_video_from_opening(tmp_path):
    path = make_video(tmp_path / "old.mkv", 3)
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    with open_source(str(path)) as source:
        assert [frame.index for frame in source] == [0, 1, 2]
