"""What recorders and networks do to video: lost frames, squeezed pictures, and no timing."""

import queue
import socket
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import islice

import av
import cv2
import numpy as np
import pytest

import yoloscope
from tests.sources.material import difference, make_video, next_outage, number_in, numbered
from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.results import box_ious
from yoloscope.sources.opening import open_source

pytestmark = pytest.mark.filterwarnings("ignore:The demuxer did not use")


def encode(path, pictures, codec="libx264", *, fps=25, options=None, **settings):
    height, width = pictures[0].shape[:2]
    with av.open(str(path), "w") as output:
        track = output.add_stream(codec, fps, options or {}, width=width, height=height)
        for name, value in settings.items():
            setattr(track.codec_context, name, value)
        for number, pixels in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(pixels, "bgr24")
            frame.pts = number
            output.mux(track.encode(frame))
        output.mux(track.encode(None))
    return path


def without_packets(path, lost):
    """A copy of a transport stream that lacks the packets with these numbers."""
    damaged = path.with_name("damaged.ts")
    with av.open(str(path)) as whole, av.open(str(damaged), "w") as output:
        track = output.add_stream_from_template(whole.streams.video[0])
        for number, packet in enumerate(whole.demux()):
            if packet.size and number not in lost:
                packet.stream = track
                output.mux(packet)
    return damaged


@contextmanager
def sent_over_tcp(data, seconds):
    """The address of a camera that sends these bytes over about this time, to each who connects."""
    done = threading.Event()
    step = 188 * (len(data) // 188 // 100 + 1)

    def send():
        while not done.is_set():
            with suppress(OSError), server.accept()[0] as link:
                for start in range(0, len(data), step):
                    link.sendall(data[start : start + step])
                    time.sleep(seconds * step / len(data))

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(0.1)
        sender = threading.Thread(target=send)
        sender.start()
        try:
            yield f"tcp://127.0.0.1:{server.getsockname()[1]}"
        finally:
            done.set()
            sender.join()


def walking_square(count):
    """A white square that crosses a green field, four pixels a frame."""
    pictures = [np.full((128, 256, 3), (40, 160, 60), np.uint8) for _ in range(count)]
    for number, pixels in enumerate(pictures):
        pixels[48:80, 4 * number : 4 * number + 32] = 255
    return pictures


@pytest.mark.parametrize("threads", [1, 4])
def test_a_lost_h265_frame_costs_one_frame_and_the_rest_are_not_grey(monkeypatch, threads):
    monkeypatch.setattr("yoloscope.sources.containers.codec_threads", lambda size: threads)
    with av.open(str(shared("fixed-cameras/h265-whole.ts"))) as container:
        whole = [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
    notices = []
    with open_source(str(shared("fixed-cameras/h265-lost-frame.ts")), notify=notices.append) as source:
        frames = list(source)
        source.seek(30)
        assert difference(source.read().pixels, frames[30].pixels) == 0
    assert len(frames) == 79
    assert max(difference(frame.pixels, whole[round(frame.time * 5)]) for frame in frames) < 6
    assert [(notice.kind, "damaged" in notice.text) for notice in notices] == [("warning", True)]


@pytest.mark.parametrize(
    ("parameters", "pix_fmt"),
    [("bframes=0", "yuv420p"), ("bframes=0", "yuv420p10le"), ("bframes=3:b-adapt=0", "yuv420p")],
)
def test_the_scene_is_kept_after_a_lost_h265_frame_and_is_exact_from_the_next_keyframe(tmp_path, parameters, pix_fmt):
    pictures = walking_square(40)
    options = {"x265-params": f"{parameters}:keyint=32:scenecut=0:log-level=0", "preset": "ultrafast"}
    whole = encode(tmp_path / "whole.ts", pictures, "libx265", options=options, pix_fmt=pix_fmt)
    with open_source(str(without_packets(whole, [5]))) as source:
        frames = list(source)
    assert len(frames) == 39
    for frame in frames:
        number = round(frame.time * 25)
        assert difference(frame.pixels, pictures[number]) < (3 if number >= 32 else 20)


def test_h265_before_its_first_keyframe_is_left_out(tmp_path):
    options = {"x265-params": "bframes=0:keyint=10:scenecut=0:repeat-headers=1:log-level=0", "preset": "ultrafast"}
    pictures = walking_square(20)
    with open_source(
        str(without_packets(encode(tmp_path / "a.ts", pictures, "libx265", options=options), [0]))
    ) as source:
        frames = list(source)
    assert len(frames) == 10
    assert difference(frames[0].pixels, pictures[10]) < 3


def test_a_stream_goes_on_after_a_lost_h265_frame_and_warns():
    notices = queue.Queue()
    data = shared("fixed-cameras/h265-lost-frame.ts").read_bytes()
    with sent_over_tcp(data, 3) as url, open_source(url, notify=notices.put) as source:
        first = source.read()
        warning = notices.get(timeout=20)
        after_the_loss = list(islice(source, 2))
    assert (warning.kind, "loses frames" in warning.text) == ("warning", True)
    assert all(difference(frame.pixels, first.pixels) < 15 for frame in after_the_loss)
    assert source.skipped["damaged"] == 0


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_keyframe_is_waited_for_as_long_as_packets_arrive(tmp_path, monkeypatch, codec):
    monkeypatch.setattr("yoloscope.sources.network.stream._PICTURE_SECONDS", 1)
    monkeypatch.setattr("yoloscope.sources.network.stream._KEYFRAME_NOTICE_SECONDS", 0)
    parameters = "bframes=0:keyint=300:scenecut=0:repeat-headers=1" + ":log-level=0" * (codec == "libx265")
    options = {f"{codec[3:]}-params": parameters, "preset": "ultrafast"}
    whole, notices = encode(tmp_path / "a.ts", [numbered(n) for n in range(310)], codec, options=options), []
    data = without_packets(whole, [0]).read_bytes()
    with sent_over_tcp(data, 2) as url, open_source(url, notify=notices.append) as source:
        assert number_in(source.read().pixels) >= 300
        next_outage(source)
        source.reconnect()
        assert number_in(source.read().pixels) >= 300
    assert ["keyframe" in notice.text for notice in notices] == [True, True]


def test_keyframes_that_give_no_picture_are_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr("yoloscope.sources.network.stream._PICTURE_SECONDS", 0.3)
    monkeypatch.setattr("yoloscope.sources.decoding.TrackDecoder.decode", lambda self, packet: [])
    data = make_video(tmp_path / "a.ts", 200).read_bytes()
    with sent_over_tcp(data, 4) as url, pytest.raises(InputError, match="no pictures that can be decoded"):
        open_source(url)


@pytest.mark.parametrize(
    ("name", "codec", "settings"),
    [
        ("raw.hevc", "libx265", {"options": {"x265-params": "vui-timing-info=0:log-level=0"}}),
        ("raw.mjpeg", "mjpeg", {"pix_fmt": "yuvj420p"}),
    ],
)
def test_a_file_with_no_timing_says_so_and_takes_source_fps(tmp_path, name, codec, settings):
    path, notices = encode(tmp_path / name, walking_square(6), codec, fps=10, **settings), []
    with open_source(str(path), notify=notices.append) as source:
        assert [frame.time for frame in source] == pytest.approx(np.arange(6) / 25)
    with open_source(str(path), notify=notices.append, source_fps=10) as source:
        assert [frame.time for frame in source] == pytest.approx(np.arange(6) / 10)
        source.seek(source.position_at(0.35))
        assert (source.fps, source.read().index) == (10, 3)
    assert [(notice.kind, "--source-fps" in notice.text) for notice in notices] == [("warning", True)]


def test_source_fps_reaches_the_results_of_a_recorders_file():
    clip, model = shared("fixed-cameras/20-fps.h264"), shared("models/yolo-fastest-darknet")
    times = [result.frame.time for result in islice(yoloscope.run(clip, model, source_fps=20), 3)]
    assert times == pytest.approx([0, 0.05, 0.1])


def test_a_raw_stream_plays_at_the_rate_in_its_headers(tmp_path):
    notices = []
    with open_source(str(encode(tmp_path / "raw.h264", walking_square(6), fps=10)), notify=notices.append) as source:
        assert [frame.time for frame in source] == pytest.approx(np.arange(6) / 10)
    assert notices == []


def test_source_fps_leaves_a_file_with_timing_as_it_is(tmp_path):
    notices = []
    with open_source(str(make_video(tmp_path / "a.mp4", 3)), notify=notices.append, source_fps=5) as source:
        assert [frame.time for frame in source] == pytest.approx([0, 0.04, 0.08])
    assert ["timing of its own" in notice.text for notice in notices] == [True]


@pytest.mark.parametrize(
    ("name", "size", "pixel_aspect", "aspect", "widening", "is_said"),
    [
        ("a.mp4", (960, 1080), None, None, 2, True),
        ("a.mkv", (960, 1088), None, None, 2, True),
        ("a.avi", (960, 1080), None, None, 2, True),
        ("a.h264", (960, 1088), None, None, 2, True),
        ("a.mp4", (960, 1080), Fraction(1), None, 1, False),
        ("a.mp4", (960, 1080), Fraction(2), None, 1, False),
        ("a.mp4", (960, 1080), None, Fraction(960, 1080), 1, False),
        ("a.mp4", (960, 540), None, None, 1, False),
        ("a.mp4", (160, 120), None, Fraction(2), 1.5, False),
    ],
)
def test_only_untagged_half_width_video_is_widened_unasked(
    tmp_path, name, size, pixel_aspect, aspect, widening, is_said
):
    tag = {"sample_aspect_ratio": pixel_aspect} if pixel_aspect else {}
    path, notices = make_video(tmp_path / name, 2, size=size, options={"preset": "ultrafast"}, **tag), []
    with open_source(str(path), notify=notices.append, aspect=aspect) as source:
        assert [frame.widening for frame in source] == [widening] * 2
    assert [f"--aspect 960:{size[1]}" in notice.text for notice in notices] == [True] * is_said


def test_a_half_width_stream_is_widened(tmp_path):
    path, notices = encode(tmp_path / "a.ts", [numbered(0, (960, 1080))] * 25, options={"preset": "ultrafast"}), []
    with sent_over_tcp(path.read_bytes(), 1) as url, open_source(url, notify=notices.append) as source:
        frame = source.read()
    assert (frame.width, frame.widening) == (960, 2)
    assert sum("twice as wide" in notice.text for notice in notices) == 1


@pytest.mark.filterwarnings("ignore:.*no aspect tag")
@pytest.mark.parametrize("options", [{}, {"crop": "0,0,900,1080"}, {"tiles": 640}], ids=str)
def test_the_model_finds_in_squeezed_video_what_it_finds_in_the_true_picture(tmp_path, options):
    model = yoloscope.load(shared("models/yolo11n-ir"), device="CPU")
    with open_source(str(shared("videos/campus-1080p.mp4"))) as source:
        true_picture = source.read().pixels
    expected = model(true_picture, conf=0.6, classes="person").xyxy / np.float32([2, 1, 2, 1])
    squeezed = cv2.resize(true_picture, (960, 1080), interpolation=cv2.INTER_AREA)
    clip = encode(tmp_path / "dvr.mp4", [squeezed], options={"preset": "ultrafast", "crf": "10"})
    shapes = []
    predict = model.predict

    def recording_shapes(*arguments, **settings):
        prediction = predict(*arguments, **settings)
        shapes.append(prediction.placement.source_per_pixel)
        return prediction

    model.predict = recording_shapes
    (result,) = yoloscope.run(clip, model, classes="person", **options)
    assert (result.frame.width, len(expected) >= 2) == (960, True)
    assert box_ious(expected, result.detections.xyxy).max(axis=1).min() > 0.7
    assert [down / across for across, down in shapes] == pytest.approx([2] * max(1, len(shapes)), rel=0.01)


def test_a_programs_own_arrays_take_aspect_and_source_fps():
    results = yoloscope.run([numbered(0)] * 2, shared("models/yolo-fastest-darknet"), aspect="8:3", source_fps=4)
    assert [(result.frame.widening, result.frame.time) for result in results] == [(2, 0), (2, 0.25)]


def test_aspect_applies_to_each_picture_of_a_folder(tmp_path):
    for name, size in (("a.png", (100, 100)), ("b.png", (400, 100))):
        cv2.imwrite(str(tmp_path / name), numbered(0, size))
    with open_source(str(tmp_path), aspect=Fraction(2)) as source:
        assert [frame.widening for frame in source] == [2, 0.5]
