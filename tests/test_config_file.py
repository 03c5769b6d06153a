import base64
import csv
import json
import shutil
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.pipeline.cameras import cameras  # noqa: F401
from tests.support import cli, shared
from yoloscope.cli.run import run_configs
from yoloscope.config import Config
from yoloscope.config_file import read_config
from yoloscope.config_writer import write_config
from yoloscope.errors import InputError
from yoloscope.regions import Zone

SHOP = """# The shop
version = 1
model = "yolo11n"
classes = ["person"]
input-size = 320
regions = "zones/all.json"
data = "data"

[cameras.door]
source = "rtsp://admin:${DOOR_PASSWORD}@camera.example/stream"  # by the street
line = ["entrance:in/out=384,120,384,450"]
conf = 0.5

[cameras."back yard"]
source = 0
classes = "car,dog"

[[alerts]]
name = "visitor"
region = "entrance"
webhook = "https://hooks.example/${HOOK}"
"""
TILL = Zone("till", ((1, 1), (90, 1), (90, 90)))


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("DOOR_PASSWORD", "p@ss/w#rd")
    (path := tmp_path / "shop.toml").write_text(SHOP)
    return path


def test_a_camera_gets_the_options_at_the_top_under_its_own_and_flags_win(shop):
    door, yard = read_config(shop, {"iou": 0.3}).cameras
    assert door.source == "rtsp://admin:p%40ss%2Fw%23rd@camera.example/stream"
    assert (door.name, door.model, door.classes, door.conf, door.iou) == ("door", "yolo11n", ("person",), 0.5, 0.3)
    assert (yard.name, yard.source, yard.classes, yard.conf) == ("back yard", "0", ("car", "dog"), None)
    assert (yard.input_size, yard.regions) == ((320, 320), shop.parent / "zones/all.json")
    assert "ss%2F" not in repr(read_config(shop))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_notepad_reads_the_same(shop, encoding):
    clean = read_config(shop).cameras
    shop.write_bytes(SHOP.replace("\n", "\r\n").encode(encoding))
    assert read_config(shop).cameras == clean


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("classes = [", "clases = [", "no key 'clases'.\nDid you mean 'classes'?"),
        ("conf = 0.5", "confidence = 0.5", "camera 'door': there is no key 'confidence'.\nDid you mean 'conf'?"),
        ("source = 0", "sorce = 0", "Did you mean 'source'?"),
        ("[cameras.door]", "[camera.door]", "Did you mean 'cameras'?"),
        ("conf = 0.5", "conf = 50", "camera 'door': --conf is 50"),
        ("conf = 0.5", 'conf = "high"', "camera 'door': conf cannot be of type str"),
        ("conf = 0.5", "frames = 5", "Move it to the top"),
        ("version = 1", "version = 2", "Update yoloscope"),
        ("DOOR_PASSWORD", "UNSET_PASSWORD", "variable UNSET_PASSWORD"),
        ('"yolo11n"', "“yolo11n”", "line 3"),
        ("384,120,384,450", "384,120", "needs 2 points"),
        ("zones/all", "zones\\u0000", "null character"),
        ('["person"]', "[]", "list of classes is empty"),
        ('["person"]', "[" * 5000, "nested too deeply"),
    ],
)
def test_a_mistake_is_named(shop, old, new, words):
    shop.write_text(SHOP.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError) as caught:
        read_config(shop)
    assert words in str(caught.value)
    assert "p@ss" not in str(caught.value)


def test_a_variable_in_a_path_stays_out_of_messages_even_if_it_reads_as_a_word(tmp_path):
    (path := tmp_path / "one.toml").write_text('[cameras.a]\nsource = "http://127.0.0.1:9/${KEY}/live"')
    done = cli("run", path, env={"KEY": "opensesame"})
    assert (done.returncode, "127.0.0.1:9" in done.stderr, "opensesame" in done.stderr) == (2, True, False)


@given(st.integers(0, len(SHOP)), st.integers(0, 12), st.text('[]"=.\n01a{}$ ,', max_size=6))
def test_any_slip_reads_or_gets_a_message(tmp_path_factory, at, cut, typed):
    (path := tmp_path_factory.getbasetemp() / "slip.toml").write_text(
        (SHOP[:at] + typed + SHOP[at + cut :]).replace("${DOOR_PASSWORD}", "x")
    )
    try:
        assert read_config(path).cameras
    except InputError as error:
        assert "slip.toml" in error.cause


def test_saving_keeps_comments_variables_and_what_only_serve_reads(shop):
    opened = read_config(shop)
    door, yard = opened.cameras
    write_config(shop, opened.shared, opened.cameras, opened)
    assert shop.read_text() == SHOP
    cameras = door.but(conf=None, zone=(TILL,)), yard.but(name="gate")  # noqa: F811
    assert write_config(shop, opened.shared, cameras, opened)[1] == ["DOOR_PASSWORD"]
    assert read_config(shop).cameras == cameras
    assert all(words in shop.read_text() for words in ("# The shop", "# by the street", "${HOOK}", "${DOOR_PASSWORD}"))


def test_a_change_that_was_saved_can_be_taken_back(shop):
    opened = read_config(shop)
    door, yard = opened.cameras
    saved, _ = write_config(shop, opened.shared, [door.but(conf=0.7, zone=(TILL,)), yard], opened)
    write_config(shop, opened.shared, opened.cameras, saved)
    assert read_config(shop).cameras == opened.cameras


def test_a_camera_that_goes_without_an_option_at_the_top_is_saved_so(shop):
    opened = read_config(shop)
    door, yard = opened.cameras
    cameras = door.but(classes=None, regions=None), yard  # noqa: F811
    write_config(shop, opened.shared, cameras, opened)
    assert read_config(shop).cameras == cameras


def test_a_mistyped_address_is_not_saved_with_its_password(tmp_path):
    with pytest.raises(InputError) as caught:
        write_config(tmp_path / "new.toml", Config(), [Config(source="rtsp:/admin:hunter2@10.0.0.5", name="door")])
    assert "hunter2" not in str(caught.value) and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "secrets"),
    [
        ("rtsp://admin:hunter2@10.0.0.5/live", {"DOOR_1_PASSWORD": "hunter2"}),
        ("http://cam.local/video?jwt=eyJhb.GciOi&channel=2", {"DOOR_1_TOKEN": "eyJhb.GciOi"}),
    ],
)
def test_a_saved_file_names_a_variable_and_never_holds_the_secret(tmp_path, monkeypatch, source, secrets):
    path = tmp_path / "new.toml"
    assert write_config(path, Config(conf=0.4), [Config(source=source, name="door-1", conf=0.4)])[1] == list(secrets)
    assert tomllib.loads(path.read_text())["version"] == 1
    for name, secret in secrets.items():
        assert secret not in path.read_text()
        monkeypatch.setenv(name, secret)
    assert read_config(path).cameras == (Config(source=source, name="door-1", conf=0.4),)


def test_run_takes_a_config_file_and_calls_cameras_by_their_names(cameras, tmp_path):  # noqa: F811
    shutil.copytree(shared("models/yolo-fastest-darknet"), tmp_path / "fast")
    (tmp_path / "two.toml").write_text(f"""
model = "fast"
results = "seen.csv"
[cameras.door]
source = "{cameras.url("private", "admin:${SECRET}@")}"
output = "door.mp4"
[cameras.yard]
source = "{cameras.url("b")}"
classes = ["car"]
results = "-"
""")
    done = cli("run", tmp_path / "two.toml", "--frames", 30, env={"SECRET": "p@ss/w"})
    assert done.returncode == 0
    assert {
        (row["source"], row["label"]) for row in csv.DictReader((tmp_path / "seen.csv").open(encoding="utf-8-sig"))
    } == {("door", "person")}
    assert {(line["source"], len(line["objects"])) for line in map(json.loads, done.stdout.splitlines())} == {
        ("yard", 0)
    }
    assert ("private", f"Basic {base64.b64encode(b'admin:p@ss/w').decode()}") in cameras.asked
    assert (tmp_path / "door.mp4").exists() and "ss/w" not in done.stderr


def test_cameras_never_write_over_each_other(tmp_path):
    def run(first, second):
        tables = (f'[cameras.{name}]\nsource = "demo"\n{own}\n' for name, own in (("a", first), ("b", second)))
        top = f"model = '{shared('models/yolo-fastest-darknet')}'\nfps = 0.01\noverwrite = true\n"
        (tmp_path / "two.toml").write_text(top + "".join(tables))
        return run_configs(read_config(tmp_path / "two.toml").cameras)

    for clash in (('results = "s.csv"', 'results = "./s.csv"'), ('output = "s.mp4"', 'output = "s.mp4"')):
        with pytest.raises(InputError, match="cannot share"):
            run(*clash)
    assert run(*['output = "videos"\nresults = "s.jsonl"'] * 2) == 0
    assert sorted(path.name for path in (tmp_path / "videos").iterdir()) == ["a.mp4", "b.mp4"]
    assert [json.loads(line)["source"] for line in (tmp_path / "s.jsonl").open()] == ["a", "b"]


def test_a_name_that_starts_with_a_tilde_may_be_a_files(shop, monkeypatch):
    monkeypatch.chdir(shop.parent)
    assert len(read_config(shop.rename("~old shop.toml")).cameras) == 2
    assert Config.parse(labels="~old.txt").model_options().labels.name == "~old.txt"
