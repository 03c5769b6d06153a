"""A camera's second stream, which is only copied into clips."""

import time
from contextlib import contextmanager

import av
import pytest
from playwright.sync_api import expect

from benchmarks.serve_rig import chromium, until
from tests.service.box import SIZE, Scene, config_text, read, running
from tests.service.test_page import opened
from tests.sources.locked_camera import MD5, LockedCamera
from tests.sources.material import make_video, number_in, played, rtsp_server
from tests.support import program
from yoloscope.config_file import read_config
from yoloscope.config_writer import write_config
from yoloscope.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:The demuxer did not use")

LARGE = 640, 480
CODEC_OPTIONS = {"h264": {"bf": "0"}, "hevc": {"x265-params": "bframes=0:open-gop=0:log-level=none"}}
MIME_TYPES = {"h264": "video/mp4; codecs=avc1.42E01E", "hevc": "video/mp4; codecs=hvc1.1.6.L93.B0"}


def with_clips_from(address, top="clips = {before = 1, after = 0.5}"):
    return f'{config_text(top=top)}clips_from = "{address}"\n'


@contextmanager
def large_stream(folder, codec):
    options = {"preset": "ultrafast", **CODEC_OPTIONS[codec]}
    with rtsp_server(folder, make_video(folder / "large.mp4", 50, codec=codec, size=LARGE, options=options)) as server:
        yield server


def camera_problems(box):
    return box.json("/api/cameras")[0]["problems"]


def clip_of_a_crossing(box):
    """Have somebody cross the gate now, and wait until the clip is complete."""
    scene = Scene(box, at=time.time() - 1.2)
    scene.walk(120, 180)
    scene.outage()
    scene.show()

    def finished_clip():
        crossing = next(event for event in box.json("/api/events") if event["event"] == "cross")
        path = crossing["clip"] and box.config.data / crossing["clip"].lstrip("/")
        return path and not box.cameras["door"].log.clips._clips and path

    return until(finished_clip)


def codec_and_size(path):
    with av.open(path) as clip:
        video = clip.streams.video[0].codec_context
        return video.name, (video.width, video.height)


def wait_for_lead_in(box):
    ring = box.cameras["door"].log.clips.clips_from
    since = time.monotonic()
    until(lambda: any(held.at > since + 1.5 for held in ring.contents()))


@pytest.mark.parametrize("codec", CODEC_OPTIONS)
def test_clips_are_copies_of_the_large_stream_which_a_browser_plays_or_offers_to_download(tmp_path, codec):
    program("chromium")
    with large_stream(tmp_path, codec) as server, running(tmp_path, text=with_clips_from(server.urls[0])) as box:
        wait_for_lead_in(box)
        clip = clip_of_a_crossing(box)
        numbers = [number_in(pixels) for _, pixels in played(clip)]
        assert codec_and_size(clip) == (codec, LARGE)
        assert len(numbers) > 25 and numbers == [(numbers[0] + step) % 50 for step in range(len(numbers))]

        with chromium() as browser, opened(browser, box.server.url, 360, 740) as page:
            page.locator(".event-cross", has_text="Play").click()
            offer = page.get_by_text("Download it")
            if page.evaluate(f"document.querySelector('video').canPlayType('{MIME_TYPES[codec]}')"):
                until(lambda: page.evaluate("document.querySelector('video').videoWidth") == LARGE[0])
                expect(offer).to_be_hidden()
            else:
                with page.expect_download() as download:
                    offer.click()
                assert download.value.path().read_bytes() == clip.read_bytes()


def test_while_it_is_down_clips_come_from_the_analysed_stream_and_no_secret_shows(tmp_path):
    with large_stream(tmp_path, "h264") as server, running(tmp_path, text=with_clips_from(server.urls[0])) as box:
        wait_for_lead_in(box)
        server.stop()
        assert "`clips_from`" in until(lambda: camera_problems(box))[0]
        time.sleep(2)  # Until then, what it sent last counts as this moment.
        assert codec_and_size(clip_of_a_crossing(box)) == ("h264", SIZE)
        assert box.json("/api/cameras")[0]["status"] == "ok"
        shown = f"{box.json('/api/cameras')} {box.client.get('/metrics').text} {box.config}"

        server.start()
        until(lambda: not camera_problems(box))
        wait_for_lead_in(box)
        assert codec_and_size(clip_of_a_crossing(box)) == ("h264", LARGE)
    assert not any(secret in f"{shown} {box.notices}" for secret in ("hunter2", "cam0"))


def test_a_wrong_password_is_tried_only_three_times(tmp_path):
    with LockedCamera(MD5) as camera:
        address = camera.url("rtsp", "/main", "viewer:wrong@")
        with running(tmp_path, text=with_clips_from(address)) as box:
            until(lambda: "once an hour" in str(camera_problems(box)))
        assert camera.wrong_logins == 3


@pytest.mark.parametrize(
    ("address", "top", "message"),
    [
        ("rtsp://a:hunter2@127.0.0.1:1/main", 'blur = "person"', "would show everyone"),
        ("a:hunter2@127.0.0.1:1/main", "", "no stream's address"),
        ("ftp://a:hunter2@127.0.0.1:1/main", "", "no stream's address"),
        ("rtsp://a:${NOT_SET}@127.0.0.1:1/main", "", "NOT_SET"),
    ],
)
def test_serve_refuses_what_other_commands_pass_over(tmp_path, address, top, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(tmp_path, with_clips_from(address, top))
    assert "hunter2" not in str(refusal.value)
    assert [camera.name for camera in read_config(tmp_path / "cameras.toml").cameras] == ["door"]


def test_saving_keeps_it_without_its_password(tmp_path):
    path = tmp_path / "cameras.toml"
    path.write_text(with_clips_from("rtsp://admin:hunter2@127.0.0.1:1/main"), encoding="utf-8")
    opened_file = read_config(path)
    _, variables = write_config(path, opened_file.shared, [opened_file.cameras[0].but(conf=0.5)], opened_file)
    assert variables == ["DOOR_CLIPS_PASSWORD"]
    assert read_config(path).cameras[0].clips_from == "rtsp://admin:${DOOR_CLIPS_PASSWORD}@127.0.0.1:1/main"
