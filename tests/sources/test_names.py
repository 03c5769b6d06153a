import random
import re
import string
import subprocess
import sys
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yoloscope.errors import InputError
from yoloscope.sources.address import split_secrets
from yoloscope.sources.opening import open_source
from yoloscope.sources.redaction import declare_secret, redact, source_name

PLAIN = [
    "rtsp://cam:554/live",
    "rtsp://cam/Streaming/Channels/101",
    "rtsp://cam/cam/realmonitor?channel=1&subtype=0",
    "rtsp://cam/h264Preview_01_main",
    "rtsp://[::1]:8554/front-door",
    "http://cam/axis-cgi/mjpg/video.cgi?resolution=640x480&fps=5",
    "http://cam:8080/?action=stream",
    "https://cam.example/clips/VID_20240501_120000.mp4",
    "https://cam.example/hls/index.m3u8",
    "udp://127.0.0.1:5000",
]
HIDDEN = {
    "http://SECRET@cam/": "http://***@cam/",
    "http://SECRET:@cam/": "http://***@cam/",
    "http://SECRET:x-oauth-basic@cam/": "http://***:***@cam/",
    "http://api:SECRET@cam/": "http://api:***@cam/",
    "http://AK7x9SECRET2q:hunter2@cam/": "http://***:***@cam/",
    "http://cam/v?p=SECRET": "http://cam/v?p=***",
    "http://cam/v?passcode=SECRET&channel=2": "http://cam/v?passcode=***&channel=2",
    "http://cam/v?jwt=SECRET": "http://cam/v?jwt=***",
    "http://cam/v?SECRET": "http://cam/v?***",
    "http://cam/v?channel=2;pwd=SECRET": "http://cam/v?channel=***",
    "http://cam/v#SECRET": "http://cam/v#***",
    "http://cam:80/v?pwd=a@SECRET": "http://***",
    "http://127.0.0.1:80/v?pwd=a@SECRET": "http://127.0.0.1:80/v?pwd=***",
    "http://cam/token/SECRET/video.mjpg": "http://cam/token/***/video.mjpg",
    "rtsp://cam/user=a_password=SECRET_channel=1": "rtsp://cam/user=***",
    "rtsps://cam:7441/aB3dSECRETk9Qx7z?enableSrtp": "rtsps://cam:7441/***?enableSrtp",
    "rtmp://cam/live/abcd-SECRET-ijkl-mnop": "rtmp://cam/live/***",
    "https://cam/9f86d081884c7d65SECRET.mp4": "https://cam/***.mp4",
}


@pytest.mark.parametrize("address", PLAIN)
def test_an_address_without_secrets_is_its_own_name(address):
    assert source_name(address) == redact(address) == address


@pytest.mark.parametrize(("address", "shown"), HIDDEN.items())
def test_what_may_be_secret_is_hidden_and_still_tells_sources_apart(address, shown):
    one, other = (source_name(address.replace("SECRET", secret)) for secret in ("hunter", "walrus"))
    assert re.fullmatch(re.escape(shown) + "#[0-9a-f]{8}", one)
    assert one != other
    assert redact(f"Cannot reach {one}: no answer.") == f"Cannot reach {one}: no answer."
    assert redact(f"Failed on '{address.replace('SECRET', 'hunter')}'.") == f"Failed on '{shown}'."


def test_keys_in_a_path_are_hidden():
    generator = random.Random(0)
    alphabets = (string.ascii_letters + string.digits, string.ascii_lowercase + string.digits, "0123456789abcdef")
    keys = ["".join(generator.choices(letters, k=16)) for letters in alphabets for _ in range(300)]
    keys += [str(uuid.UUID(int=generator.getrandbits(128))) for _ in range(100)]
    assert [key for key in keys if key in source_name(f"rtsp://cam/{key}/live")] == []


@pytest.mark.parametrize(
    ("value", "address", "shown"),
    [
        ("marmalade", "rtsp://cam/marmalade/live", "rtsp://cam/***/live"),
        ("plum/jam", "rtsp://cam/plum/jam?channel=1", "rtsp://cam/***?channel=1"),
        ("shop.example", "rtsp://shop.example/live", "rtsp://***/live"),
        ("rtsp://me:pw@cam/plum", "rtsp://me:pw@cam/plum", "rtsp://***"),
    ],
)
def test_a_variables_value_is_hidden_although_it_reads_as_words(value, address, shown):
    declare_secret(value)
    assert re.fullmatch(re.escape(shown) + "#[0-9a-f]{8}", name := source_name(address))
    assert redact(f"Cannot reach {name}: no answer.") == f"Cannot reach {name}: no answer."
    assert redact(f"Failed on {address}.") == f"Failed on {shown}."
    assert "***" in redact(f"No {value} here")


def test_a_folder_in_a_variable_is_no_secret(tmp_path):
    declare_secret(str(tmp_path))
    assert redact(f"{tmp_path}/a.mp4 is empty.") == f"{tmp_path}/a.mp4 is empty."


def test_a_new_password_does_not_rename_a_camera():
    assert source_name("rtsp://admin:hunter2@cam/live") == "rtsp://admin:***@cam/live"
    assert source_name("rtsp://bob:hunter2@cam/live") == source_name("rtsp://bob:walrus@cam/live")
    assert source_name("rtsp://bob:hunter2@cam/live") == "rtsp://bob:***@cam/live"


def test_a_tag_is_the_same_in_the_next_run_and_differs_for_another_user(tmp_path, monkeypatch):
    address = "http://cam/get?key=a.mp4"
    mine = source_name(address)
    script = f"from yoloscope.sources.redaction import source_name; print(source_name({address!r}))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == mine
    monkeypatch.setenv("YOLOSCOPE_HOME", str(tmp_path))
    assert source_name(address) != mine


def test_sources_stay_apart_where_no_key_can_be_stored(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("YOLOSCOPE_HOME", str(tmp_path / "file/home"))
    assert len({source_name(f"http://cam/get?key={name}") for name in "aab"}) == 2


@given(st.text(st.sampled_from("@:/?#% &=é1a."), max_size=10))
def test_the_parts_of_an_address_join_up_again(rest):
    assert "".join(part.text for part in split_secrets(f"rtsp://{rest}")) == f"rtsp://{rest}"


def test_each_secret_is_a_part_of_its_own():
    parts = split_secrets("rtsp://admin:p@ss@cam/live?channel=1&jwt=abc")
    assert [part[:2] for part in parts] == [
        ("rtsp://admin:", ""),
        ("p@ss", "password"),
        ("@cam/live?channel=1&jwt=", ""),
        ("abc", "token"),
    ]


@given(st.text(st.sampled_from("@:/?#% &=é1a"), max_size=8))
def test_no_part_of_any_password_survives(middle):
    address = f"rtsp://admin:XX{middle}YY@cam/live"
    assert not re.search("XX|YY", redact(address) + source_name(address))


def test_text_round_addresses_is_left_alone():
    assert redact("rtsp://admin:xx@one/ and rtsp://user:yy@two/") == "rtsp://admin:***@one/ and rtsp://user:***@two/"
    assert redact("photos/key=1:2@3.jpg") == "photos/key=1:2@3.jpg"


@pytest.mark.parametrize(
    "text",
    ["admin:hunter2@cam/live", "rtsp:/admin:hunter2@cam/live?a=1", "rstp://a:hunter2@cam", "me:hunter2@" + "m" * 300],
    ids=["no scheme", "one slash", "misspelt", "no valid file name"],
)
def test_a_mistyped_address_does_not_show_its_password(text):
    with pytest.raises(InputError) as raised:
        open_source(text)
    assert "hunter2" not in str(raised.value) + source_name(text)
