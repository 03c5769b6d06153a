import configparser
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.service.box import REGIONS, config_text, read, running
from tests.support import ROOT, cli_here
from yoloscope.cli.serve import read_service_config
from yoloscope.errors import InputError
from yoloscope.service import cameras
from yoloscope.service.service import Service
from yoloscope.sources.redaction import redact

CAMERA = '[cameras.door]\nsource = "demo"\n'
ALERT = '[[alerts]]\nname = "late"\n'


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[web]\nlisten = "0.0.0.0:8080"', "no password"),
        ('[web]\nlisten = ":8080"', "no password"),
        ('[web]\nlisten = "[::]:8080"', "no password"),
        ('[web]\nlisten = "localhost.example:8080"', "no password"),
        ('[web]\nlisten = "0.0.0.0:8080"\npassword = " "', "empty"),
        ('[web]\nlisten = "127.0.0.1:80800"', "host and a port"),
        ('[web]\npassword = "${NOT_SET_ANYWHERE}"', "NOT_SET_ANYWHERE"),
        ('[web]\npasword = "hunter2"', "Did you mean 'password'"),
        ("[clips]\nbefore = -1", "clips.before"),
        ("[clips]\nmax_gb = nan", "clips.max_gb"),
        ('[mqtt]\nurl = "http://me:hunter2@broker.example"', "mqtt or mqtts"),
        ('[mqtt]\nurl = "mqtt://me:hunter2/x@broker.example"', "mqtt or mqtts"),
        ('[mqtt]\nurl = "mqtts://broker.example"\nca = "none.pem"', "none.pem"),
        ('[alerts]\nname = "late"', "double brackets"),
        (ALERT + 'region = "tills"', "Choose from: gate, till"),
        (ALERT + 'region = "till"\ncamera = "yard"', "no camera 'yard'"),
        (ALERT + 'region = "gate"\nseconds = 5', "is a line"),
        (ALERT + 'region = "gate"\nside = "up"', "in or out"),
        (ALERT + 'region = "till"\nbetween = "20:00-25:00"', "20:00-07:00"),
        (ALERT + 'region = "till"\nwebhook = "hooks.example/hunter2"', "http or https"),
        ("frames = 5", "frames"),
    ],
)
def test_a_mistake_is_named_without_quoting_a_secret(tmp_path, text, said):
    with pytest.raises(InputError) as raised:
        read(tmp_path, f"{REGIONS}{text}\n{CAMERA}")
    assert said in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_the_manuals_example_is_a_valid_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPIC", "garden")
    for name in ("DOOR_PASSWORD", "DRIVE_PASSWORD", "WEB_PASSWORD", "MQTT_PASSWORD"):
        monkeypatch.setenv(name, "p@ss/word#")
    pages = (ROOT / "docs" / name for name in ("serve.md", "serve-reference.md"))
    blocks = "".join(page.read_text(encoding="utf-8") for page in pages).split("```toml\n")[1:]
    config, _ = read(tmp_path, "".join(block.partition("```")[0] for block in blocks))
    assert (config.data, config.web.password, config.broker.password) == (tmp_path / "data", "p@ss/word#", "p@ss/word#")
    assert config.alerts[0].rule.between == (20 * 60, 7 * 60)
    assert "ss/word" not in repr(config) + redact("failed: p@ss/word#")


def test_still_frames_are_skipped_unless_the_file_says_not(tmp_path):
    config, *_ = read(tmp_path, CAMERA + '[cameras.yard]\nsource = "demo"\nskip_still = false')
    assert [camera.skip_still for camera in config.cameras] == [True, False]
    assert (config.web.host, config.web.port) == ("127.0.0.1", 8080)


def test_a_camera_can_be_stored_whatever_its_file_is_called():
    assert read_service_config(["caf\udce9.mp4"], {})[0].cameras[0].name == "caf?"


def test_without_a_file_or_a_camera_it_serves_the_demo(monkeypatch):
    monkeypatch.setattr(cameras, "open_first_camera", lambda **options: None)
    (camera,) = read_service_config([], {})[0].cameras
    assert (camera.name, camera.source, camera.skip_still) == ("demo", "demo", True)


@pytest.mark.parametrize(
    ("camera", "said"),
    [
        ('source = "gone.mp4"', "does not exist"),
        ('source = "demo"\nline = "far=0,0,5000,5000"', "far"),
        (f"source = '{ROOT / 'assets/pictures/coffee.png'}'", "still pictures"),
    ],
)
def test_a_file_that_cannot_be_a_camera_is_refused_at_the_start(tmp_path, camera, said):
    config, _ = read(tmp_path, f"[cameras.door]\n{camera}")
    with pytest.raises(InputError, match=f"door: .*{said}"):
        Service(config, print)
    assert not (tmp_path / "data").exists() or said == "far"  # Its size may be in the database.


def test_a_second_serve_on_the_same_data_is_refused(tmp_path):
    with running(tmp_path) as box:
        done = cli_here("serve", tmp_path / "cameras.toml")
        assert box.json("/api/cameras")
    assert done.returncode == 2
    assert done.stderr.startswith("Another `yoloscope serve` is using")


def test_a_port_in_use_is_refused_and_the_data_folder_is_let_go(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config, _ = read(tmp_path, config_text().replace(':0"', f':{taken.getsockname()[1]}"'))
        with pytest.raises(InputError, match="port is in use"):
            Service(config, print)
    Service(config, print).__exit__()


@pytest.mark.parametrize(
    ("change", "said"),
    [("PRAGMA user_version = 99", "version 99"), ("PRAGMA application_id = 0", "another program")],
)
def test_a_database_that_is_not_this_versions_is_left_alone(tmp_path, change, said):
    with running(tmp_path) as box:
        path = box.database.path
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(change)
    before = path.read_bytes()
    with pytest.raises(InputError, match=said), running(tmp_path):
        pass
    assert path.read_bytes() == before


def test_the_manuals_systemd_unit_lets_the_box_write_beside_its_config_and_to_another_disk():
    """DynamicUser and ProtectSystem=strict make all but the state folder read-only, and `full` makes /etc so."""
    unit = configparser.ConfigParser()
    unit.read_string((ROOT / "docs/serve.md").read_text("utf-8").split("```ini")[1].split("```")[0])
    service = unit["Service"]
    assert (service["User"], service.get("DynamicUser"), service["ProtectSystem"]) == ("yoloscope", None, "full")
    assert service["ExecStart"].endswith(f" /var/lib/{service['StateDirectory']}/cameras.toml")
    assert "serve --setup" in service["ExecStart"]
