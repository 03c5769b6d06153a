import csv
import os
import shutil
import time

import pytest

from tests.gui.state.rig import FAST, errors, is_settled, model, wait
from tests.pipeline.cameras import PERSON, cameras  # noqa: F401
from tests.support import cli_here
from yoloscope.config import Config
from yoloscope.config_file import read_config
from yoloscope.errors import InputError
from yoloscope.gui.state.configs import Launch, open_config, run_command, save_config, start
from yoloscope.regions import Line, Zone

GATE = ((100, 0), (100, 320))


def grid(session, *sources):
    shared = Config(model=model(FAST), conf=0.5)
    start(session, Launch(shared, tuple(shared.but(source=source) for source in sources)))


def labels(tile):
    shown = tile.presenter.shown
    return shown.result.detections.labels if shown else []


def test_tiles_share_one_model_and_come_and_go_while_the_others_run(session, cameras):  # noqa: F811
    cameras.down.add("late")
    grid(session, cameras.url("a"), cameras.url("late"))
    first, late = session.tiles
    wait(lambda: "person" in labels(first) and late.sources.down)
    cameras.down.clear()
    wait(lambda: "person" in labels(late))
    session.add_tile()
    session.sources.open(cameras.url("c"))
    wait(lambda: "person" in labels(session.tile))
    assert len({tile.presenter.shown.panes[0].loaded for tile in session.tiles}) == 1
    session.select(first)
    session.remove_tile()
    wait(lambda: first.sources.feed.pipeline.health.status == "ended")
    frames = late.sources.feed.pipeline.stats.frames
    wait(lambda: late.sources.feed.pipeline.stats.frames > frames)
    assert (session.tile, len(session.tiles), errors(session)) == (late, 2, [])


def test_each_tile_has_its_own_regions_and_outages_in_one_events_file(session, cameras, tmp_path):  # noqa: F811
    grid(session, cameras.url("a"), cameras.url("b"))
    first, second = session.tiles
    wait(lambda: labels(first) and labels(second))
    session.saving.write_events_to(tmp_path / "events.csv")
    wait(lambda: session.events.path)
    second.regions.add(Zone, ((0, 0), (320, 0), (320, 320), (0, 320)), "all")
    wait(lambda: second.presenter.shown.result.counts.get("all", {}).get("inside"))
    assert first.presenter.shown.result.counts == {}
    cameras.down.add("b")
    wait(lambda: second.sources.feed.pipeline.health.status == "lost")
    cameras.down.clear()
    wait(lambda: second.sources.feed.pipeline.health.status == "ok")
    wait(lambda: "restored" in (tmp_path / "events.csv").read_text())
    rows = csv.DictReader((tmp_path / "events.csv").read_text().splitlines())
    own = [row["event"] for row in rows if row["source"] == cameras.url("b")]
    assert own[:3] == ["leave", "lost", "restored"]


def test_a_saved_grid_opens_again_without_its_password_in_the_file(new_session, cameras, tmp_path, monkeypatch):  # noqa: F811
    first, path = new_session(), tmp_path / "cameras.toml"
    grid(first, cameras.url("a", "admin:hunter2@"), cameras.url("b"))
    wait(lambda: all(map(labels, first.tiles)))
    first.change(conf=0.4)
    first.regions.add(Line, GATE, "door", sides=("in", "out"))
    save_config(first, path)
    assert "hunter2" not in path.read_text()
    assert any("CAMERA_1_PASSWORD" in message.remedy for message in first.notifications.messages)
    first.change(conf=0.9)
    first.close()

    second = new_session()
    with pytest.raises(InputError, match="CAMERA_1_PASSWORD"):
        open_config(second, path)
    monkeypatch.setenv("CAMERA_1_PASSWORD", "hunter2")
    open_config(second, path)
    wait(lambda: all(map(labels, second.tiles)))
    assert [tile.regions.all for tile in second.tiles] == [(Line("door", GATE, ("in", "out")),), ()]
    assert (second.settings.conf, second.model.loaded.title) == (0.4, FAST)


def test_a_cameras_own_model_and_options_hold_in_the_window_and_through_saving(session, cameras, tmp_path):  # noqa: F811
    cameras.down.add("c")
    (tmp_path / "names.txt").write_text("\n".join(["visitor", *(f"thing {number}" for number in range(79))]))
    (path := tmp_path / "three.toml").write_text(f"""model = '{model(FAST)}'
conf = 0.5
[cameras.a]
source = "{cameras.url("a")}"
[cameras.b]
source = "{cameras.url("b")}"
labels = "names.txt"
blur = [0]
[cameras.c]
source = "{cameras.url("c")}"
line = ["5,5,90,90"]
""")
    before = read_config(path).cameras
    open_config(session, path)
    a, b, _ = session.tiles
    wait(lambda: labels(a) and labels(b))
    assert (labels(a), a.presenter.shown.result.to_blur) == (["person"], None)
    assert labels(b) == ["visitor"] and len(b.presenter.shown.result.to_blur)
    save_config(session, path)
    assert read_config(path).cameras == before


def test_saving_adds_the_size_and_keeps_what_was_edited_in_the_file_meanwhile(session, cameras, tmp_path):  # noqa: F811
    table = f'[cameras.a]\nsource = "{cameras.url("a")}"\nline = ["door=5,5,90,90"]\n'
    (path := tmp_path / "one.toml").write_text(f"model = '{model(FAST)}'\nconf = 0.25\nclasses = [0]\n{table}")
    open_config(session, path)
    wait(lambda: labels(session.tile))
    added = '[cameras.b]\nsource = "1"\n'
    path.write_text(f"model = '{model(FAST)}'\nconf = 0.6\nclasses = ['car']\ndevice = 'CPU'\n{table}{added}")
    for iou in (0.3, 0.4):
        session.change(iou=iou)
        save_config(session, path)
    a, b = read_config(path).cameras
    assert (a.size, b.size, b.source) == (PERSON.shape[1::-1], None, "1")
    assert {(each.conf, each.classes, each.device, each.iou) for each in (a, b)} == {(0.6, ("car",), "CPU", 0.4)}


def test_a_files_geometry_is_shown_and_copied_at_the_pictures_size(session, cameras, tmp_path):  # noqa: F811
    height, width = PERSON.shape[:2]
    (path := tmp_path / "one.toml").write_text(f"""model = '{model(FAST)}'
[cameras.a]
source = "{cameras.url("a")}"
size = [{2 * width}, {2 * height}]
line = ["door=200,0,200,640"]
crop = [0, 0, 400, 600]
""")
    open_config(session, path)
    wait(lambda: session.shown and session.regions.all)
    assert (session.regions.all, session.tile.crop) == ((Line("door", GATE),), (0, 0, 200, 300))
    assert {"door=100,0,100,320", "0,0,200,300"} <= set(run_command(session.tile))


def test_a_folder_of_videos_keeps_its_line_from_file_to_file_and_is_saved_as_the_folder(session, numbered, tmp_path):
    (folder := tmp_path / "clips").mkdir()
    for name in ("a.mp4", "b.mp4"):
        shutil.copy(numbered, folder / name)
    shared = Config.parse(model=model(FAST), line=("door=80,0,80,90",))
    start(session, Launch(shared, (shared.but(source=str(folder)),)))
    wait(lambda: is_settled(session))
    session.sources.go(1)
    wait(lambda: session.shown.feed.title == "b.mp4")
    assert [region.name for region in session.regions.all] == ["door"]
    save_config(session, path := tmp_path / "saved.toml")
    (camera,) = read_config(path).cameras
    assert (camera.name, camera.source, camera.line) == ("clips", str(folder), (Line("door", ((80, 0), (80, 90))),))

    session.sources.open(str(folder / "a.mp4"))
    wait(lambda: session.shown.feed.title == "a.mp4")
    save_config(session, path)
    assert [(each.source, each.line) for each in read_config(path).cameras] == [(str(folder / "a.mp4"), ())]


def test_whoever_came_while_a_camera_was_paused_has_not_entered(session, cameras):  # noqa: F811
    cameras.pictures["a"] = PERSON * 0
    grid(session, cameras.url("a"))
    wait(lambda: session.shown and session.shown.panes[0].loaded)
    session.regions.add(Zone, ((0, 0), (320, 0), (320, 320), (0, 320)), "all")
    stats, since = session.sources.feed.pipeline.stats, wait(lambda: session.shown.result.counts and session.shown)
    frames = stats.frames
    wait(lambda: session.shown.result.frame.time > since.result.frame.time + 2 and stats.frames > frames + 6)
    session.set_playing(False)
    time.sleep(0.5)
    cameras.pictures.clear()
    time.sleep(1)
    session.set_playing(True)
    wait(lambda: session.shown.result.counts["all"]["inside"])
    assert session.shown.result.counts["all"]["entries"] == 0


def two_doors(tmp_path, walk, top, tail=""):
    """A config file in which the camera `b` has an events file of its own."""
    path = tmp_path / "doors.toml"
    path.write_text(f"""model = '{model(FAST)}'
precision = "f32"
classes = ["person"]
line = ["gate=300,0,300,360"]
{top}
[cameras.a]
source = '{walk}'
[cameras.b]
source = '{walk}'
events = "b.csv"
{tail}""")
    return path


def play_through(session, path):
    open_config(session, path)
    for presenter in (tile.presenter for tile in session.tiles):
        wait(lambda presenter=presenter: presenter.shown and presenter.shown.result.frame.playback.ended)


def test_each_cameras_events_go_where_the_config_says_as_they_do_in_run(session, walk, tmp_path):
    path = two_doors(tmp_path, walk, 'events = "all.csv"\nappend = true')
    assert cli_here("run", path).returncode == 0
    play_through(session, path)
    session.close()
    for name, camera in (("all.csv", "a"), ("b.csv", "b")):
        by_run, by_window = csv.DictReader((tmp_path / name).read_text("utf-8-sig").splitlines())
        assert (by_window["source"], by_window["event"]) == (camera, "cross")
        assert int(by_window.pop("track_id")) > int(by_run.pop("track_id"))
        assert by_window == by_run


def test_the_window_replaces_no_events_file_unasked_and_names_the_keys_that_it_leaves(session, walk, tmp_path):
    (tmp_path / "b.csv").write_text("precious")
    open_config(session, two_doors(tmp_path, walk, 'results = "out.jsonl"', "[clips]\nmax_gb = 5"))
    error, unused = session.notifications.messages[:2]
    assert "b.csv already exists" in error.text and "append = true" in error.remedy
    assert "leaves results to “yoloscope run”, and clips to “yoloscope serve”" in unused.text
    wait(lambda: all(map(labels, session.tiles)))
    session.close()
    assert (tmp_path / "b.csv").read_text() == "precious" and not (tmp_path / "out.jsonl").exists()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
def test_a_full_events_file_is_that_cameras_problem_alone(session, walk, tmp_path):
    (tmp_path / "b.csv").symlink_to("/dev/full")
    play_through(session, two_doors(tmp_path, walk, 'events = "all.csv"\noverwrite = true'))
    session.tidy()
    (problem,) = [message for message in session.notifications.messages if message.kind == "problem"]
    assert problem.text.startswith("b: Cannot write") and "cross" in (tmp_path / "all.csv").read_text()


def test_a_config_is_never_counted_with_the_model_that_ran_before(session, walk, tmp_path):
    session.choose_model(model(FAST))
    wait(lambda: session.model.loaded)
    (path := tmp_path / "other.toml").write_text(f"model = 'missing.onnx'\n[cameras.a]\nsource = '{walk}'")
    open_config(session, path)
    wait(lambda: errors(session) and session.shown)
    assert session.shown.panes[0].loaded is None
