"""The set-up's API: what it saves, and what it never allows."""

import json
import os
import socket
import stat
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from benchmarks.serve_rig import Hook, until
from tests.service.box import HOSTILE, NO_CLIPS, STAGED, Scene, config_text, running
from tests.support import cli_here
from yoloscope.config_file import read_config
from yoloscope.service import access
from yoloscope.service.config import Web
from yoloscope.service.setup.draft import Conflict, Draft
from yoloscope.service.setup.first_run import directions
from yoloscope.sources.redaction import redact

PASSWORD = "hunter222"
SIZE = [320, 240]
COMMENTED = f"""# The shop
{NO_CLIPS}  # no disk
skip_still = false

[web]
listen = "127.0.0.1:0"
password = "{PASSWORD}"

# At the front
[cameras.door]  # since May
source = "{STAGED}0"  # its small stream
line = [
  "gate:in/out=160,0,160,240",  # the threshold
  "far=20,0,20,240",  # the kerb
]

# At the back
[cameras.yard]
source = "{STAGED}1"

# For the owner
[[alerts]]
name = "visitor"  # rings
camera = "door"
region = "gate"
side = "in"
"""


@contextmanager
def editable(folder, text=COMMENTED):
    with running(folder, text=text) as box:
        box.client.auth = "me", PASSWORD
        box.text = (folder / "cameras.toml").read_text
        yield box


def post(box, kind, /, *, path="edit", revision=None, **fields):
    revision = revision or box.json("/api/setup")["revision"]
    return box.client.post(f"/api/setup/{path}", json={"revision": revision, "edit": {"type": kind, **fields}})


def change(box, kind, /, **fields):
    reply = post(box, kind, **fields)
    assert reply.status_code == 200, reply.text
    return reply.json()


def comments(text):
    return [line.partition("# ")[2] for line in text.splitlines() if "# " in line]


def secrets_of(folder):
    return list(json.loads((folder / "cameras.secrets").read_text())["secrets"].values())


def test_edits_are_saved_with_the_comments_and_the_alerts_follow_new_names(tmp_path):
    with editable(tmp_path) as box:
        (tmp_path / "cameras.toml").chmod(0o640)
        Scene(box).walk(100, 190)
        gate = {"camera": "door", "kind": "line", "place": 0, "size": SIZE, "points": [[160, 0], [160, 240]]}
        change(box, "SaveShape", name="way", sides=["up", "down"], **gate)
        change(box, "SaveShape", camera="door", kind="ignore", size=SIZE, points=[[0, 0], [9, 0], [9, 9]])
        change(box, "ChooseObjects", camera="door", classes=["person"], anchor_point="bottom")
        change(box, "RenameCamera", camera="door", name=HOSTILE)
        assert box.json("/api/cameras")[0]["counts"]["way"] == {"up": 1, "down": 0}
        assert list(tomllib.loads(box.text())["cameras"]) == [HOSTILE, "yard"]
        change(box, "RemoveCamera", camera="yard")
        saved = tomllib.loads(box.text())
        assert comments(box.text()) == comments(COMMENTED)
    assert saved["alerts"] == [{"name": "visitor", "camera": HOSTILE, "region": "way", "side": "up"}]
    assert saved["cameras"] == {
        HOSTILE: {
            "source": f"{STAGED}0",
            "line": ["way:up/down=160,0,160,240", "far=20,0,20,240"],
            "size": SIZE,
            "ignore": ["0,0,9,0,9,9"],
            "classes": ["person"],
            "anchor_point": "bottom",
        }
    }
    assert os.name == "nt" or stat.S_IMODE((tmp_path / "cameras.toml").stat().st_mode) == 0o640


@pytest.mark.parametrize(
    "cameras",
    [
        '[cameras]\ndoor = {source = "URL"}',
        'cameras = {door = {source = "URL"}}',
        'cameras.door.source = "URL"\ncameras.door.anchor-point = "bottom"',
        "[ cameras . 'door' ]\nsource = 'URL'\n[cameras.door.line]\ngate = [9, 9, 99, 99]",
        '[cameras.door]\nsource = "URL"\n[clips]\nenabled = false\n[cameras.door.zone]\ntill = [0, 0, 9, 0, 9, 9]',
    ],
)
def test_any_layout_of_the_file_can_be_edited(tmp_path, cameras):
    top = f'web = {{listen = "127.0.0.1:0", password = "{PASSWORD}"}}\n'
    cameras = cameras.replace("URL", f"{STAGED}0")
    with editable(tmp_path, top + cameras) as box:
        Scene(box).show()
        change(box, "SaveShape", camera="door", kind="line", name="new", size=SIZE, points=[[1, 2], [3, 40]])
        change(box, "SaveCamera", name="yard", address=f"{STAGED}1")
        change(box, "ChooseObjects", camera="door", classes=[], anchor_point="center")
        change(box, "SaveAlert", rule={"name": "a", "region": "new"})
        change(box, "SaveAlert", rule={"name": "b", "when": "lost"})
        setup = change(box, "RenameCamera", camera="door", name="front door")
        assert {camera["name"] for camera in setup["cameras"]} == {"front door", "yard"}
        assert [alert["name"] for alert in change(box, "RemoveAlert", place=0)["alerts"]] == ["b"]
        change(box, "RemoveAlert", place=0)
        change(box, "RemoveCamera", camera="front door")
        assert change(box, "RemoveCamera", camera="yard")["cameras"] == []
    with editable(tmp_path, box.text()) as box:
        assert len(change(box, "SaveCamera", name="again", address=f"{STAGED}1")["cameras"]) == 1


def test_an_alert_that_cameras_share_goes_on_watching_a_renamed_zone(tmp_path):
    alert = '[[alerts]]\nname = "a"\nregion = "till"'
    with editable(tmp_path, config_text("door", "yard", top=NO_CLIPS, web=f'password = "{PASSWORD}"') + alert) as box:
        Scene(box).show()
        zone = box.json("/api/setup")["cameras"][0]["shapes"][1]
        change(box, "SaveShape", camera="door", size=SIZE, **zone | {"name": "desk"})
        assert {(each.camera, each.rule.region) for each in box.config.alerts} == {("door", "desk"), ("yard", "till")}


def test_a_secret_is_stored_apart_is_never_shown_and_does_not_go_to_a_new_address(tmp_path, monkeypatch):
    monkeypatch.setenv("SHED_PASSWORD", "from the environment")
    with editable(tmp_path) as box:
        change(box, "SaveCamera", name="shed", address="rtsp://127.0.0.1:1/live", user="admin", password="p@${X}/w")
        change(box, "SaveAlert", rule={"name": "down", "when": "lost", "notify": ["ntfy://127.0.0.1:1/garden"]})
        assert secrets_of(tmp_path) == ["p@${X}/w", "ntfy://127.0.0.1:1/garden"]
        assert os.name == "nt" or stat.S_IMODE((tmp_path / "cameras.secrets").stat().st_mode) == 0o600
        assert read_config(tmp_path / "cameras.toml").cameras[2].source == (
            "rtsp://admin:p%40%24%7BX%7D%2Fw@127.0.0.1:1/live"
        )
        until(box.cameras["shed"].problems)
        shown = [box.client.get(path).text for path in ("/api/setup", "/api/cameras", "/setup", "/metrics")]
        for text in (*shown, box.text(), str(box.notices)):
            assert not any(secret in text for secret in ("p@$", "p%40", "garden"))

        change(box, "SaveCamera", camera="shed", password="second")
        assert box.cameras["shed"].pipeline.config.source == "rtsp://admin:second@127.0.0.1:1/live"
        change(box, "SaveCamera", camera="shed", user="x@127.0.0.2:1/")
        assert box.cameras["shed"].pipeline.config.source.endswith("x%40127.0.0.2%3A1%2F:second@127.0.0.1:1/live")
        change(box, "SaveCamera", camera="shed", address="rtsp://127.0.0.1:2/live", user="admin")
        assert box.cameras["shed"].pipeline.config.source == "rtsp://admin@127.0.0.1:2/live"
        change(box, "SaveAlert", place=1, rule={"name": "gone", "when": "lost"}, kept_notify=[0])
        assert sorted(secrets_of(tmp_path)) == ["admin", "ntfy://127.0.0.1:1/garden"]


@pytest.mark.parametrize(
    ("login", "typed", "clips_from"),
    [
        ("admin:${OLD}@127.0.0.1:1", {"address": "rtsp://127.0.0.1:2/sub", "user": "admin", "password": "new"}, None),
        ("admin:${OLD}@127.0.0.1:1", {"address": "rtsp://127.0.0.1:1/channel2"}, None),
        ("admin:${OLD}@127.0.0.1:1", {"password": "quince"}, "admin:quince@127.0.0.1:1"),
        ("admin:${OLD}@127.0.0.1:1", {"address": "rtsp://me:quince@127.0.0.1:1/sub"}, "me:quince@127.0.0.1:1"),
        ("other:${OLD}@127.0.0.1:1", {"password": "quince"}, "other:gooseberry@127.0.0.1:1"),
        ("admin:${OLD}@localhost:1", {"password": "quince"}, "admin:gooseberry@localhost:1"),
    ],
    ids=["new host", "new channel", "new password", "typed again", "its own login", "its own server"],
)
def test_clips_from_goes_with_the_old_address_and_follows_a_new_login(tmp_path, monkeypatch, login, typed, clips_from):
    monkeypatch.setenv("OLD", "gooseberry")
    shed = f'[cameras.shed]\nsource = "rtsp://admin:${{OLD}}@127.0.0.1:1/sub"\nclips-from = "rtsp://{login}/main"\n'
    with editable(tmp_path, COMMENTED + shed) as box:
        change(box, "SaveCamera", camera="shed", **typed)
        assert box.config.clips_from.get("shed") == (clips_from and f"rtsp://{clips_from}/main")
        assert not any(secret in box.text() for secret in ("quince", "gooseberry"))


def test_only_the_secrets_that_are_saved_stay_masked(tmp_path, monkeypatch):
    monkeypatch.setenv("SHED_PASSWORD", "gooseberry")
    shed = '[cameras.shed]\nsource = "rtsp://admin:${SHED_PASSWORD}@127.0.0.1:1/live"\n'
    with editable(tmp_path, COMMENTED + shed) as box:
        lost, hook = {"name": "a", "when": "lost"}, "http://127.0.0.1:1"
        post(box, "SaveAlert", path="test", rule=lost | {"webhook": f"{hook}/tested"})
        refused = {"name": "a", "region": "gate", "classes": ["unicorn"], "webhook": f"{hook}/refused"}
        assert post(box, "SaveAlert", rule=refused).status_code == 400
        same_password = {"address": "rtsp://127.0.0.1:1/other", "user": "admin", "password": "gooseberry"}
        with monkeypatch.context() as patch:
            patch.setattr(Draft, "save", Mock(side_effect=Conflict))
            assert post(box, "SaveCamera", name="twin", **same_password).status_code == 409
        change(box, "SaveAlert", rule=lost | {"webhook": f"{hook}/saved"})
    texts = "127.0.0.1:1/tested", "127.0.0.1:1/refused", "127.0.0.1:1/saved", "gooseberry"
    assert list(map(redact, texts)) == [*texts[:2], "***", "***"]


def test_a_guessed_secret_is_not_confirmed(tmp_path, monkeypatch):
    monkeypatch.setenv("SHED_PASSWORD", "gooseberry")
    shed = '[cameras.shed]\nsource = "rtsp://admin:${SHED_PASSWORD}@127.0.0.1:1/live"\n'
    guesses = "quince gooseberry"
    with editable(tmp_path, COMMENTED + shed) as box:
        for kind, fields in (
            ("SaveAlert", {"rule": {"name": "a", "region": guesses}}),
            ("ChooseObjects", {"camera": "door", "classes": [guesses], "anchor_point": "center"}),
            ("RemoveAlert", {"place": 0, guesses: 0}),
        ):
            assert guesses in post(box, kind, **fields).text

        change(box, "RenameCamera", camera="shed", name=guesses)
        until(box.cameras[guesses].problems)
        assert guesses in box.cameras[guesses].problems()[0]
        change(box, "SaveAlert", rule={"name": "my gooseberry", "when": "lost", "webhook": "http://127.0.0.1:1"})
        until(box.problems)
        assert "my gooseberry" in box.problems()[0]
        assert "gooseberry" not in str(box.notices)


def test_a_typed_address_is_tested_at_the_camera_and_not_against_the_stored_one(tmp_path):
    with editable(tmp_path) as box:
        Scene(box).show()
        del box.staged[f"{STAGED}0"]  # It takes no second connection.
        assert "It works" in change(box, "SaveCamera", path="test", camera="door")["text"]
        assert "Cannot reach" in post(box, "SaveCamera", path="test", camera="door", address=f"{STAGED}0").text


def test_the_page_adds_nothing_but_cameras_and_network_services_and_names_no_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("HIDDEN", "gooseberry")
    video = tmp_path / "private.mp4"
    sources = (
        *(str(video), "private.mp4", f"file://{video}", f"concat:{video}", "demo", "/dev/video0", "pipe:0", ""),
        *(f"subfile,,start,0,end,9,,://{video}", "hf://owner/repo", "tcp://127.0.0.1:1?listen", "udp://127.0.0.1:1"),
        *("rtsp://127.0.0.1:1/${HIDDEN}", "${HIDDEN}", "rtsp://127.0.0.1:1/a b", "rtsp://127.0.0.1:1/a\nb", "rtsp://"),
    )
    services = (
        *("dbus://", "syslog://", "macosx://", "windows://", f"file://{video}", "json://127.0.0.1:1/${HIDDEN}"),
        *("json://127.0.0.1:1, syslog://", "json://127.0.0.1:1,syslog://", f"json://127.0.0.1:1/?template={video}"),
        *(f"mailto://127.0.0.1:1?to=a@b.c;PGPKEY={video}", f"json://127.0.0.1:1/?%74emplate={video}"),
    )
    lost, line = {"name": "a", "when": "lost"}, {"camera": "door", "kind": "line", "size": SIZE}
    edits = [
        *(("SaveCamera", {"name": "a", "address": source}) for source in sources),
        *(("SaveAlert", {"rule": lost | {"notify": [service]}}) for service in services),
        *(("SaveAlert", {"rule": lost | {key: "${HIDDEN}"}}) for key in ("name", "camera", "between", "webhook")),
        ("SaveAlert", {"rule": lost | {"webhook": f"file://{video}"}}),
        ("SaveCamera", {"name": "${HIDDEN}", "address": "rtsp://127.0.0.1:1/down"}),
        *(("SaveCamera", {"name": "a", "address": f"{STAGED}2", key: "x"}) for key in ("model", "blur", "events")),
        ("RenameCamera", {"camera": "door", "name": "${HIDDEN}"}),
        ("RenameCamera", {"camera": "door", "name": "yard"}),
        ("ChooseObjects", {"camera": "door", "classes": ["${HIDDEN}"], "anchor_point": "center"}),
        ("SaveAlert", {"rule": {"name": "a", "region": "gooseberry " * 99}}),
        ("SaveShape", line | {"name": "${HIDDEN}", "points": [[0, 0], [9, 9]]}),
        ("SaveShape", line | {"name": "a", "points": [[0, 0], [9, 999]]}),
        ("SaveShape", line | {"name": "far", "points": [[0, 0], [9, 9]]}),
        ("SaveShape", line | {"kind": "output", "name": "a", "points": [[0, 0], [9, 9]]}),
        ("RemoveShape", {"camera": "door", "kind": "line", "place": 0}),  # An alert needs it.
        ("ChoosePassword", {"password": "another password"}),
    ]
    with editable(tmp_path) as box:
        Scene(box).show()
        for kind, fields in edits:
            for path in ("edit", "test"):
                reply = post(box, kind, path=path, **fields)
                assert (reply.status_code, "gooseberry" in reply.text) == (400, False), (fields, reply.text)
        assert box.text() == COMMENTED
        assert not (tmp_path / "cameras.secrets").exists()
        setup = change(box, "SaveShape", name="$HIDDEN", points=[[0, 0], [9, 9]], **line)
        assert setup["cameras"][0]["shapes"][-1]["name"] == "$HIDDEN"


def is_sharp(box, camera):
    """Whether the set-up's picture has the hard left edge of a figure that stands at x = 100."""
    Scene(box, camera).show(100, seconds=1)
    jpeg = box.client.get("/api/setup/picture", params={"camera": camera}).content
    green = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[140, :, 1].astype(int)
    return green[90] - green[80] > 100


def test_no_edit_lays_a_blurred_camera_bare(tmp_path):
    text = COMMENTED.replace(f'{STAGED}1"', f'{STAGED}1"\nblur = ["person"]')
    with editable(tmp_path, f'hide = ["all"]\n{text}') as box:
        assert (is_sharp(box, "door"), is_sharp(box, "yard")) == (True, False)
        everything = [[0, 0], [320, 0], [320, 240], [0, 240]]
        change(box, "SaveShape", camera="yard", kind="ignore", size=SIZE, points=everything)
        change(box, "RenameCamera", camera="yard", name="back")
        assert not is_sharp(box, "back")
        change(box, "SaveCamera", name="twin", address=f"{STAGED}2")
        assert not is_sharp(box, "twin")
        for name in ("back", "twin"):
            change(box, "RemoveCamera", camera=name)
    with editable(tmp_path, box.text()) as box:
        change(box, "SaveCamera", name="again", address=f"{STAGED}1")
        assert (is_sharp(box, "door"), is_sharp(box, "again")) == (True, False)
        change(box, "SaveCamera", camera="door", address=f"{STAGED}2")
        assert not is_sharp(box, "door")


def test_without_a_password_the_page_only_shows(tmp_path):
    with running(tmp_path, top=NO_CLIPS) as box:
        assert "This page only shows" in box.client.get("/setup").text
        replies = [post(box, "RemoveCamera", path=path, revision="x", camera="door") for path in ("edit", "test")]
        replies += [box.client.get("/api/setup"), box.client.post("/api/setup/password", json={"password": PASSWORD})]
        assert [reply.status_code for reply in replies] == [403] * 4


def test_another_site_or_a_stranger_changes_nothing(tmp_path):
    with editable(tmp_path) as box:
        edit = {"revision": box.json("/api/setup")["revision"], "edit": {"type": "RemoveCamera", "camera": "yard"}}

        def status(auth=("me", PASSWORD), content=json.dumps(edit), **headers):  # noqa: B008
            headers = {"content-type": "application/json"} | {k.replace("_", "-"): v for k, v in headers.items()}
            return box.client.post("/api/setup/edit", content=content, headers=headers, auth=auth).status_code

        assert status(auth=None) == 401  # Though it has the cookie.
        assert [status(origin=origin) for origin in ("http://evil.example", "null", "http://127.0.0.1:1")] == [403] * 3
        assert [status(sec_fetch_site=site) for site in ("cross-site", "same-site")] == [403] * 2
        assert status(content_type="text/plain") == 403
        assert status(host="evil.example", origin="http://evil.example", sec_fetch_site="same-origin") == 400
        assert [status(content=body) for body in ("{", "[" * 50_000, " " * 70_000)] == [400, 400, 413]
        assert "access-control-allow-origin" not in box.client.options("/api/setup/edit").headers
        assert box.text() == COMMENTED
        assert status(origin=box.server.url) == 200


def test_two_edits_do_not_overwrite_each_other(tmp_path):
    file = tmp_path / "cameras.toml"
    with editable(tmp_path) as box:
        seen = box.json("/api/setup")["revision"]
        rules = [{"name": name, "when": "lost"} for name in "ab"]
        with ThreadPoolExecutor(2) as pool:
            replies = pool.map(lambda rule: post(box, "SaveAlert", revision=seen, place=0, rule=rule), rules)
        assert sorted(reply.status_code for reply in replies) == [200, 409]
        seen = box.json("/api/setup")["revision"]
        by_hand = box.text() + "cooldown = 5\n"
        file.write_text(by_hand)
        assert post(box, "RemoveAlert", revision=seen, place=0).status_code == 409
        file.write_text(by_hand + "oops")
        assert "has a mistake" in post(box, "RemoveAlert", place=0).text
        assert box.text() == by_hand + "oops"


def test_an_edit_that_cannot_be_saved_is_not_applied(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    with editable(tmp_path) as box:
        monkeypatch.setattr(os, "fsync", full)
        assert "No space left" in post(box, "RemoveCamera", camera="yard").text
        assert (list(box.cameras), box.text()) == (["door", "yard"], COMMENTED)


def test_a_test_alert_is_sent_without_saving_and_a_failure_is_told(tmp_path):
    with editable(tmp_path) as box, Hook() as hook:
        rule = {"name": "try", "region": "gate", "webhook": f"{hook.url}/garden"}
        assert "was sent" in change(box, "SaveAlert", path="test", rule=rule)["text"]
        assert [body["alert"] for body in hook.bodies] == ["try"]
        hook.status = 404
        assert "status 404" in post(box, "SaveAlert", path="test", rule=rule).text
        assert box.text() == COMMENTED


def test_a_new_box_shows_nothing_until_its_code_has_chosen_the_password_once(tmp_path, monkeypatch):
    monkeypatch.setattr(access, "WRONG_GUESS_SECONDS", 0.1)
    with running(tmp_path, top=NO_CLIPS, setup=True) as box:
        code = box.setup_code

        def claim(code, password=PASSWORD, **more):
            headers = {"X-Setup-Code": code}
            return box.client.post("/api/setup/password", json={"password": password}, headers=headers, **more)

        assert code in directions(box)
        assert code not in box.client.get("/", follow_redirects=True).text
        closed = ("/api/cameras", "/api/setup", "/api/cameras/door/snapshot.jpg", "/metrics", "/static/..%2fmetrics")
        assert not any(box.client.get(path).is_success for path in closed)
        started = time.monotonic()
        with ThreadPoolExecutor(4) as pool:
            assert {reply.status_code for reply in pool.map(claim, ["", "A", code[:-1], code + "2"])} == {403}
        assert time.monotonic() - started >= 4 * access.WRONG_GUESS_SECONDS
        assert claim(code, "short").status_code == 400
        assert claim(code.lower().replace("-", " ")).status_code == 200
        assert [claim(code, "another one", auth=auth).status_code for auth in (None, ("me", PASSWORD))] == [401, 403]
        assert box.client.get("/api/setup", auth=("me", PASSWORD)).is_success
        text = (tmp_path / "cameras.toml").read_text()
    assert PASSWORD not in text
    with running(tmp_path, text=text, setup=True) as box:
        assert (box.setup_code, box.config.web.password) == (None, PASSWORD)


def test_the_directions_give_an_address_that_a_phone_can_reach(monkeypatch):
    found = [SimpleNamespace(family=socket.AF_INET, address=address) for address in ("127.0.0.1", "192.0.2.7")]
    monkeypatch.setattr("psutil.net_if_addrs", lambda: {"all": found})

    def said(host):
        server = SimpleNamespace(port=8080, url="http://127.0.0.1:8080")
        return directions(SimpleNamespace(config=SimpleNamespace(web=Web(host, 8080)), server=server, setup_code="C"))

    assert "open http://192.0.2.7:8080/setup" in said("0.0.0.0")
    assert "--listen 0.0.0.0:8080" in said("127.0.0.1")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["new.toml"], "does not exist"),
        (["--setup"], "needs a config file"),
        (["--setup", "new.toml", "--listen", "nowhere"], "not a host and a port"),
    ],
)
def test_a_file_is_made_only_for_a_good_set_up(tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(tmp_path)
    done = cli_here("serve", *arguments)
    assert (done.returncode, said in done.stderr, list(tmp_path.glob("*.toml"))) == (2, True, [])
