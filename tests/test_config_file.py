import base64
import csv
import json
import shutil
import tomllib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import yoloscope
from tests.pipeline.cameras import cameras  # noqa: F401
from tests.support import cli, cli_here, shared
from yoloscope.cli.run import run_configs
from yoloscope.config import Config
from yoloscope.config_file import read_config
from yoloscope.config_secrets import write_secrets
from yoloscope.config_writer import write_config
from yoloscope.errors import InputError
from yoloscope.regions import Line, Zone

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
        ("conf = 0.5", "size = [320, 240]", "outside the 320x240 picture"),
        ("conf = 0.5", "size = [640]", "size is not a picture's width and height"),
        ("version = 1", "version = 2", "Update yoloscope"),
        ("DOOR_PASSWORD", "UNSET_PASSWORD", "variable UNSET_PASSWORD"),
        ('"yolo11n"', "“yolo11n”", "line 3"),
        ("384,120,384,450", "384,120", "needs 2 points"),
        ("zones/all", "zones\\u0000", "null character"),
        ('["person"]', "[]", "list of classes is empty"),
        ('["person"]', "[" * 5000, "nested too deeply"),
        ('["person"]', "[" * 400 + "]" * 400, "nested too deeply"),
    ],
)
def test_a_mistake_is_named(shop, old, new, words):
    shop.write_text(SHOP.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError) as caught:
        read_config(shop)
    assert words in str(caught.value)
    assert "p@ss" not in str(caught.value)


@pytest.mark.parametrize(
    ("tail", "words"),
    [
        ('[clips]\nblur = "person"', "[clips]: the key 'blur' does not belong here.\nMove it to the top of the file"),
        ('[web]\nblur = "person"', "[web]: the key 'blur' does not belong here"),
        ('[mqtt]\nurl = "mqtt://x"\nmax-objects = 5', "[mqtt]: the key 'max_objects' does not belong here"),
        ('blur = "person"', "[[alerts]] number 1: the key 'blur' does not belong here"),
        ('[cameras]\nblur = "person"', "[cameras]: the key 'blur' is no camera"),
        ('[cameras.gate]\nsource = "0"\nkeep_days = 3', "Move it under [clips]."),
        ('[cameras.gate]\nsource = "0"\n[cameras.gate.clips]\nbefore = 3', "Move it to the top"),
        ('[clips]\nsource = "0"', "Move it under a camera."),
        ("[clips]\nkeep_day = 3", "Did you mean 'keep_days'?"),
        ('[clips]\nbefore = "long"', "at clips.before: expected float"),
    ],
)
def test_a_key_in_the_wrong_table_is_refused_with_its_place(shop, tail, words):
    shop.write_text(SHOP + tail)
    with pytest.raises(InputError) as caught:
        read_config(shop)
    assert words in str(caught.value)


@pytest.mark.parametrize("command", [("run",), (), ("serve",), ("bench", "--source")], ids=str)
def test_every_command_checks_the_whole_file(shop, command):
    shop.write_text(SHOP + '[clips]\nblur = "person"')
    done = cli_here(*command, shop)
    assert (done.returncode, "'blur' does not belong" in " ".join(done.stderr.split())) == (2, True)


def test_a_program_checks_the_whole_file(shop):
    shop.write_text(SHOP + '[clips]\nblur = "person"')
    with pytest.raises(InputError, match="'blur' does not belong"):
        next(yoloscope.run(shop))


def test_a_program_runs_a_config_file_and_its_arguments_win(tmp_path, caplog):
    (path := tmp_path / "one.toml").write_text(f"""model = '{shared("models/yolo-fastest-darknet")}'
conf = 0.999
results = "seen.csv"
[cameras.street]
source = '{shared("pictures/bus.jpg")}'
classes = "person"
""")
    (strict,), (lenient,) = yoloscope.run(path), yoloscope.run(path, conf=0.25)
    assert len(strict.detections) == 0
    assert set(lenient.detections.labels) == {"person"}
    assert "`run` or `serve` act on results." in caplog.text and not (tmp_path / "seen.csv").exists()


@pytest.mark.parametrize("written", ["$WEB", "x$WEB!", "${WEB:-hunter2}", "hunter2${WEB", "${}", "${ WEB }", "${1}"])
@pytest.mark.parametrize(
    "table",
    [
        '[web]\npassword = "%s"',
        '[web]\nhosts = ["a", "%s"]',
        '[[alerts]]\nname = "a"\nregion = "b"\nwebhook = "http://host/%s"',
        '[cameras.gate]\nsource = "rtsp://admin:%s@host/"',
        '[cameras.gate]\nsource = "0"\nblur = ["%s"]',
    ],
)
def test_a_mistyped_variable_is_refused_anywhere_without_showing_a_secret(shop, monkeypatch, table, written):
    monkeypatch.setenv("WEB", "hunter2")
    shop.write_text(SHOP + table % written)
    with pytest.raises(InputError, match=r"For a dollar sign itself, write \$\{\$\}") as caught:
        read_config(shop)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("rtsp://u:pa$$word@host/", "rtsp://u:pa$$word@host/"),
        ("rtsp://u:${$}KEY${$}{x}@host/", "rtsp://u:$KEY${x}@host/"),
        ("http://host/live?user=me&pwd=${KEY}&ch=1", "http://host/live?user=me&pwd=a%26b%23c%2B%20%25&ch=1"),
        ("${BASE}/live?pwd=${KEY}", "http://elsewhere/live?pwd=a%26b%23c%2B%20%25"),
        ("http://host/live?${QUERY}", "http://host/live?ch=7&sub=9"),
        ("http://host/${NESTED}", "http://host/${KEY}"),
    ],
)
def test_a_variable_is_escaped_only_where_it_is_a_value_in_an_address(tmp_path, monkeypatch, written, meant):
    values = {"KEY": "a&b#c+ %", "BASE": "http://elsewhere", "QUERY": "ch=7&sub=9", "NESTED": "${KEY}"}
    monkeypatch.setattr("os.environ", values)
    monkeypatch.setattr("yoloscope.sources.redaction._declared", set())
    (path := tmp_path / "one.toml").write_text(f'[cameras.a]\nsource = "{written}"')
    assert read_config(path).cameras[0].source == meant


def test_a_variable_in_a_list_is_filled(shop, monkeypatch):
    monkeypatch.setenv("WHO", "dog")
    shop.write_text(SHOP.replace('["person"]', '["person", "${WHO}"]'))
    assert read_config(shop).shared.classes == ("person", "dog")


SIZED = """size = [1280, 720]
line = ["door=640,0,640,720"]
[cameras.yard]
source = "%s"
size = [640, 360]
zone = ["till=0,0,320,0,320,90"]
crop = [160, 90, 480, 360]
"""


def sized(tmp_path, source="rtsp://host/sub", **flags):
    (path := tmp_path / "sized.toml").write_text(SIZED % source)
    return read_config(path, flags).cameras[0]


@pytest.mark.parametrize(
    ("size", "door", "till", "crop", "is_stretched"),
    [
        ((1920, 1080), ((960, 0), (960, 1080)), (960, 270), (480, 270, 1440, 1080), False),
        ((320, 180), ((160, 0), (160, 180)), (160, 45), (80, 45, 240, 180), False),
        ((704, 576), ((352, 0), (352, 576)), (352, 144), (176, 144, 528, 576), True),
        ((960, 1080), ((480, 0), (480, 1080)), (480, 270), (240, 270, 720, 1080), True),
    ],
)
def test_geometry_is_scaled_from_the_size_that_it_was_drawn_on(tmp_path, size, door, till, crop, is_stretched):
    camera = sized(tmp_path)
    line, zone = camera.setup(size).regions
    assert (line.points, zone.points[2], camera.crop_for(size)) == (door, till, crop)
    assert (camera.shape_notice(size) is not None) == is_stretched


@pytest.mark.parametrize(("source", "size"), [("rtsp://host/sub", (720, 1280)), ("0", (640, 480))])
def test_a_turned_picture_or_a_webcams_other_shape_is_not_counted_on(tmp_path, source, size):
    camera = sized(tmp_path, source)
    for scale in (camera.setup, camera.crop_for):
        with pytest.raises(InputError, match="drawn on a 640x360 picture, but camera yard gives"):
            scale(size)


def test_geometry_from_a_flag_is_in_the_sources_pixels_whatever_the_files_size(tmp_path):
    camera = sized(tmp_path, line="gate=1000,0,1000,1080")
    line, zone = camera.setup((1920, 1080)).regions
    assert (line.points, zone.points[2]) == (((1000, 0), (1000, 1080)), (960, 270))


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


GATE = '[cameras.gate]\nsource = "rtsp://admin:${NOT_SET_HERE}@gate.example/"\n'


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_saving_again_and_again_keeps_what_was_edited_in_the_file_meanwhile(shop):
    opened = read_config(shop)
    door, yard = opened.cameras
    edit(shop, "[[alerts]]", GATE + "[[alerts]]")
    edit(shop, "conf = 0.5", 'conf = 0.6\nblur = ["person"]')
    edit(shop, "source = 0", "source = 2")
    edit(shop, '384,450"]', '384,450", "theirs=1,1,50,50"]')
    for x in (70, 80):
        door = door.but(iou=x / 100, line=(Line("ours", ((x, 0), (x, 90))),))
        opened, _ = write_config(shop, opened.shared, [door, yard], opened)
    saved = tomllib.loads(shop.read_text())["cameras"]
    assert saved["gate"] == {"source": "rtsp://admin:${NOT_SET_HERE}@gate.example/"}
    assert (saved["door"]["conf"], saved["door"]["blur"], saved["door"]["iou"]) == (0.6, ["person"], 0.8)
    assert (saved["door"]["line"], saved["back yard"]["source"]) == (["theirs=1,1,50,50", "ours=80,0,80,90"], 2)


def test_a_camera_stays_removed_on_whichever_side_it_was_removed(shop):
    shop.write_text(SHOP + '[cameras.gate]\nsource = "1"')
    opened = read_config(shop)
    shop.write_text(SHOP)
    write_config(shop, opened.shared, opened.cameras[1:], opened)
    assert [camera.name for camera in read_config(shop).cameras] == ["back yard"]


def test_a_camera_that_was_added_meanwhile_keeps_its_blur_when_that_leaves_the_top(shop, monkeypatch):
    monkeypatch.setenv("NOT_SET_HERE", "hunter2")
    edit(shop, "version = 1", 'blur = "person"')
    opened = read_config(shop)
    door, yard = opened.cameras
    edit(shop, "[[alerts]]", GATE + "[[alerts]]")
    write_config(shop, opened.shared, [door.but(blur=None), yard], opened)
    assert [camera.blur for camera in read_config(shop).cameras] == [None, ("person",), ("person",)]


def test_a_name_that_was_taken_in_the_file_meanwhile_is_not_written_over(shop):
    opened = read_config(shop)
    edit(shop, "[[alerts]]", GATE + "[[alerts]]")
    with pytest.raises(InputError, match="added both here and in"):
        write_config(shop, opened.shared, [*opened.cameras, Config(source="3", name="gate")], opened)
    assert GATE in shop.read_text()


def test_geometry_that_is_redrawn_at_another_size_is_saved_with_all_the_rest_at_that_size(tmp_path):
    camera = sized(tmp_path)
    opened = read_config(path := tmp_path / "sized.toml")
    setup = camera.setup((1920, 1080))
    drawn = replace(setup, regions=(*setup.regions, Line("new", ((90, 90), (1800, 90)))))
    write_config(path, opened.shared, [camera.but(drawn=drawn)], opened)
    (saved,) = read_config(path).cameras
    assert set(saved.setup((1920, 1080)).regions) == set(drawn.regions)
    assert (saved.size, saved.crop) == ((1920, 1080), (480, 270, 1440, 1080))


def test_a_copy_in_another_folder_names_the_same_files_and_keeps_the_flags(shop, tmp_path):
    edit(shop, "source = 0", 'source = "clips/yard.mp4"\noutput = "seen/"')
    opened = read_config(shop, {"blur": "person"})
    write_config(copy := tmp_path / "elsewhere" / "copy.toml", opened.shared, opened.cameras, opened)
    assert read_config(copy).cameras == opened.cameras


def test_a_dollar_in_a_name_is_saved_as_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("TILL", "x")
    camera = Config.parse(source=str(tmp_path / "$TILL.mp4"), name="a", line=["${TILL} $TILL=0,0,9,9"])
    write_config(path := tmp_path / "new.toml", Config(), [camera])
    assert read_config(path).cameras == (camera,)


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
        with pytest.raises(InputError, match=r"cannot share|is one file, and there are 2"):
            run(*clash)
    assert run(*['output = "videos"\nresults = "s.jsonl"'] * 2) == 0
    assert sorted(path.name for path in (tmp_path / "videos").iterdir()) == ["a.mp4", "b.mp4"]
    assert [json.loads(line)["source"] for line in (tmp_path / "s.jsonl").open()] == ["a", "b"]


def test_cameras_that_read_the_same_pictures_have_a_copy_each_and_share_stdout(tmp_path):
    (path := tmp_path / "two.toml").write_text(f"""model = '{shared("models/yolo-fastest-darknet")}'
output = "seen/"
results = "-"
[cameras.a]
source = '{shared("pictures/bus.jpg")}'
[cameras.b]
source = '{shared("pictures/bus.jpg")}'
classes = "bus"
""")
    done = cli_here("run", path)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 2)
    assert sorted(file.name for file in (tmp_path / "seen").iterdir()) == ["bus.jpg", "bus_2.jpg"]


def test_a_name_that_starts_with_a_tilde_may_be_a_files(shop, monkeypatch):
    monkeypatch.chdir(shop.parent)
    assert len(read_config(shop.rename("~old shop.toml")).cameras) == 2
    assert Config.parse(labels="~old.txt").model_options().labels.name == "~old.txt"


def test_saving_keeps_blur_at_the_top_where_one_camera_turns_it_off(tmp_path):
    text = 'blur = "person"\ntiles = "auto"\n[cameras.a]\nsource = "0"\nblur = []\ntiles = false\n'
    (path := tmp_path / "cameras.toml").write_text(text + '[cameras.b]\nsource = "1"\n')
    opened = read_config(path)
    sharp = opened.cameras[0].but(name="c", source="2")
    write_config(path, opened.shared, [*opened.cameras, sharp], opened)
    path.write_text(path.read_text() + '[cameras.later]\nsource = "3"\n')
    off, on = (None, None), (("person",), "auto")
    assert [(camera.blur, camera.tiles) for camera in read_config(path).cameras] == [off, on, off, on]


def test_saving_asks_for_no_stored_secret_and_gives_a_new_password_no_stored_name(tmp_path):
    (path := tmp_path / "cameras.toml").write_text('[cameras.door]\nsource = "rtsp://admin:${DOOR_PASSWORD}@127.0.0.1"')
    write_secrets(path, {"DOOR_PASSWORD": "first-one", "YARD_PASSWORD": "stale-one"})
    opened = read_config(path)
    yard = Config(name="yard", source="rtsp://admin:second-one@127.0.0.1/yard")
    assert write_config(path, opened.shared, [*opened.cameras, yard], opened)[1] == ["YARD_PASSWORD_2"]
