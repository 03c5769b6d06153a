import json
import shutil
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path

import jinja2
import pytest

from benchmarks.serve_rig import find_mosquitto, subscribed, until
from tests.service.box import HOSTILE, Scene, mosquitto, record, running
from tests.support import program, self_signed
from yoloscope.service.sinks import mqtt


@contextmanager
def publishing(folder, url, *cameras, more=""):
    top = f'clips.enabled = false\nmqtt = {{url = "{url}", name = "shop"{more}}}'
    with running(folder, *cameras, top=top) as box:
        yield box


def latest(messages):
    return {message.topic: message.payload.decode() for message in messages.copy()}


def event_ids(messages):
    return sorted({json.loads(message.payload)["id"] for message in messages if message.topic.endswith("/events")})


def test_home_assistant_can_read_every_sensor_that_is_announced(tmp_path):
    with mosquitto(tmp_path) as broker, publishing(tmp_path, f"mqtt://127.0.0.1:{broker.port}", HOSTILE) as box:
        scene = Scene(box, HOSTILE)
        scene.walk(100, 260)
        with subscribed(broker.port) as messages:
            until(lambda: any('"entries": 1' in payload for payload in latest(messages).values()))
            retained = latest(messages)
    assert retained["yoloscope/shop/status"] == "online"
    assert {topic.count("/") for topic in retained if topic.startswith("yoloscope/")} == {2, 3}
    states = {}
    for config in (json.loads(payload) for topic, payload in retained.items() if topic.startswith("homeassistant/")):
        assert all(
            retained[each["topic"]] == each.get("payload_available", "online") for each in config["availability"]
        )
        state = retained[config["state_topic"]]
        if template := config.get("value_template"):
            state = jinja2.Template(template).render(value_json=json.loads(state))
        states[config["name"]] = state
    assert states == {
        "status": "ok",
        "problem": "OFF",
        "gate in": "1",
        "gate out": "0",
        "till entries": "1",
        "till occupancy": "1",
    }


def test_a_broker_gets_what_it_missed_also_across_a_restart_of_the_box(tmp_path, monkeypatch):
    monkeypatch.setattr(mqtt, "_SETTLING_SECONDS", 0)
    with mosquitto(tmp_path) as broker, subscribed(broker.port) as messages:
        url = f"mqtt://127.0.0.1:{broker.port}"
        with publishing(tmp_path, url, "door", "yard") as box:
            record(box)
            until(lambda: event_ids(messages))
            broker.stop()
            record(box, count=120)
            assert "MQTT broker" in until(box.problems)[0]
        with publishing(tmp_path, url) as box:
            record(box)
            broker.start()
            until(lambda: event_ids(messages) == list(range(1, 124)))
        until(lambda: latest(messages)["yoloscope/shop/status"] == "offline")
        with subscribed(broker.port) as retained:
            until(lambda: "yoloscope/shop/door/counts" in latest(retained))
    assert not [topic for topic in latest(retained) if "yard" in topic]


@pytest.mark.parametrize(
    ("password", "ca", "said"),
    [
        ("h%40nter2", "certificate.pem", None),
        ("hunter2", "certificate.pem", "not authorized"),
        ("x", "", "not trusted"),
    ],
)
def test_tls_and_passwords(tmp_path, password, ca, said):
    _, certificate, key = self_signed(tmp_path)
    broker = mosquitto(tmp_path, f"certfile {certificate}\nkeyfile {key}\npassword_file {tmp_path}/users")
    maker = shutil.which("mosquitto_passwd") or Path(find_mosquitto()).parent.parent / "bin" / "mosquitto_passwd"
    subprocess.run([maker, "-b", "-c", tmp_path / "users", "shop", "h@nter2"], check=True, capture_output=True)
    with broker, publishing(tmp_path, f"mqtts://shop:{password}@127.0.0.1:{broker.port}", more=f', ca = "{ca}"') as box:
        until(lambda: box.mqtt.is_connected or box.problems())
        assert said in box.problems()[0] if said else not box.problems()
        assert "nter2" not in str(box.notices)


def test_an_authority_from_mosquittos_usual_recipe_is_trusted(tmp_path, monkeypatch):
    """It states no key usage, which the default context refuses from Python 3.13."""

    def as_in_python_3_13(**options):
        context = default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    default_context, new_key = ssl.create_default_context, "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    (tmp_path / "names").write_text("subjectAltName=IP:127.0.0.1")
    for command in (
        f"req -x509 {new_key} -subj /CN=home -keyout ca.key -out ca.crt",
        f"req {new_key} -subj /CN=broker -keyout broker.key -out broker.csr",
        "x509 -req -in broker.csr -CA ca.crt -CAkey ca.key -CAcreateserial -extfile names -out broker.crt",
    ):
        subprocess.run([program("openssl"), *command.split()], cwd=tmp_path, check=True, capture_output=True)
    settings = f"certfile {tmp_path}/broker.crt\nkeyfile {tmp_path}/broker.key\nallow_anonymous true"
    with (
        mosquitto(tmp_path, settings) as broker,
        publishing(tmp_path, f"mqtts://127.0.0.1:{broker.port}", more=', ca = "ca.crt"') as box,
    ):
        until(lambda: box.mqtt.is_connected or box.problems())
        assert not box.problems()
