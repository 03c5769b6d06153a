"""One try costs a camera exactly one wrong login, and the refusal names its cause."""

from contextlib import closing

import pytest

from tests.sources.locked_camera import BASIC, MD5, SHA_256, LockedCamera
from tests.sources.material import make_video, number_in
from yoloscope.errors import LoginRefused
from yoloscope.sources.network.hls import connect_hls
from yoloscope.sources.opening import open_source

pytestmark = pytest.mark.filterwarnings("ignore:The demuxer did not use")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
@pytest.mark.parametrize("challenges", [[BASIC], [MD5], [MD5, BASIC], [SHA_256, MD5]], ids=str)
def test_a_wrong_password_is_sent_once(scheme, challenges):
    with LockedCamera(*challenges) as camera, pytest.raises(LoginRefused, match="user name or password"):
        open_source(camera.url(scheme, "/video", "viewer:wrong@"))
    assert camera.wrong_logins == 1


@pytest.mark.parametrize("challenges", [[], [BASIC]], ids=["answered in JSON", "answered with 401"])
def test_a_wrong_password_in_the_query_is_sent_once(challenges):
    with LockedCamera(*challenges) as camera, pytest.raises(LoginRefused, match="password"):
        open_source(camera.url("http", "/snap?user=viewer&password=wrong", login=""), fps=1)
    assert camera.wrong_logins == 1


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
@pytest.mark.parametrize("challenges", [[SHA_256], [MD5, SHA_256], [SHA_256, BASIC]], ids=str)
def test_a_sha_256_digest_is_named_as_the_cause(scheme, challenges):
    with LockedCamera(*challenges) as camera, pytest.raises(LoginRefused, match="SHA-256 digest") as refusal:
        open_source(camera.url(scheme, "/video"))
    assert "MD5" in refusal.value.remedy
    assert "hunter2" not in f"{refusal.value} {refusal.value.__context__}"
    assert camera.wrong_logins == 0


@pytest.mark.parametrize("challenge", [BASIC, MD5])
def test_hls_logs_in_only_as_the_camera_asks(tmp_path, challenge):
    with LockedCamera(challenge) as camera:
        camera.pages["/a.ts"] = make_video(tmp_path / "a.ts", 5).read_bytes()
        camera.pages["/index.m3u8"] = b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:0.2,\na.ts\n#EXT-X-ENDLIST\n"
        url = camera.url("http", "/index.m3u8")
        with open_source(url) as source:
            assert [number_in(frame.pixels) for frame in source] == list(range(5))
        assert camera.wrong_logins == 0
        camera.password = "changed"
        with pytest.raises(LoginRefused), closing(connect_hls(url, "camera")):
            pass
    assert camera.wrong_logins == 1
