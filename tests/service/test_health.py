"""What is wrong with one camera shows, and stops no other."""

import json
import threading
from pathlib import Path

import av
import pytest

from benchmarks.serve_rig import free_port, subscribed, until
from tests.pipeline.cameras import cameras  # noqa: F401
from tests.service.box import NO_CLIPS, REGIONS, STAGED, Scene, config_text, figure_model, mosquitto, picture, running
from yoloscope.pipeline import health

TOP = f"{REGIONS}{NO_CLIPS}\nskip_still = false\nweb.listen = 0\n"


def camera(box, name="door"):
    return next(each for each in box.json("/api/cameras") if each["name"] == name)


def metrics(box):
    return box.client.get("/metrics").text


def failing_on(monkeypatch, name, fault):
    """Make the model call `fault` for one camera's frames."""
    predict = figure_model().predict

    def faulty(frame, *arguments):
        if frame.source == name:
            fault()
        return predict(frame, *arguments)

    monkeypatch.setattr(figure_model(), "predict", faulty)


def test_a_camera_whose_results_stop_coming_is_not_ok(tmp_path, monkeypatch):
    released = threading.Event()
    with running(tmp_path, top=NO_CLIPS) as box:
        scene = Scene(box)
        scene.show(250, seconds=1)
        assert camera(box)["status"] == "ok"
        monkeypatch.setattr(health, "STALLED_SECONDS", 0.1)
        failing_on(monkeypatch, "door", lambda: released.wait(60))
        showing = threading.Thread(target=scene.show)
        showing.start()
        try:
            assert "no results" in until(lambda: camera(box)["problem"])
            assert (camera(box)["status"], camera(box)["counts"]["till"]["inside"]) == ("lost", 0)
            assert box.client.get("/healthz").status_code == 503
            assert box.client.get("/api/cameras/door/snapshot.jpg").status_code == 503
            assert 'yoloscope_camera_up{camera="door"} 0.0' in metrics(box)
        finally:
            released.set()
            showing.join()
        assert (camera(box)["status"], box.client.get("/healthz").text) == ("ok", "ok")


def test_one_cameras_failing_frames_stop_no_other(tmp_path, monkeypatch):
    failing_on(monkeypatch, "yard", lambda: 1 / 0)
    with running(tmp_path, "door", "yard", top=NO_CLIPS) as box:
        Scene(box, "yard").show(seconds=5)
        Scene(box).walk(120, 190)
        assert (camera(box)["counts"]["gate"]["in"], camera(box)["problems"]) == (1, [])
        assert camera(box, "yard")["status"] == "lost"
        assert "model failed" in camera(box, "yard")["problem"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_one_cameras_full_events_file_stops_no_counting(tmp_path):
    (tmp_path / "full.jsonl").symlink_to("/dev/full")
    with running(tmp_path, text=config_text("door", "yard", top=NO_CLIPS) + 'events = "full.jsonl"') as box:
        for name in ("yard", "door", "yard"):
            Scene(box, name).walk(120, 190)
            Scene(box, name).outage()
            Scene(box, name).show()
        assert [each["counts"]["gate"]["in"] for each in box.json("/api/cameras")] == [1, 2]
        assert (camera(box)["problems"], camera(box, "yard")["status"]) == ([], "ok")
        assert "full.jsonl" in camera(box, "yard")["problem"]
        assert 'yoloscope_camera_problem{camera="yard",kind="sink"} 1.0' in metrics(box)
        assert box.client.get("/healthz").status_code == 503


@pytest.mark.parametrize(
    ("top", "fps", "remedy", "watched"),
    [("fps = 0.5", 0.5, "Raise fps", 0.275), ("", 0.5, "overloaded", 0.275), ("", 2.5, None, 1)],
)
def test_a_rate_too_low_to_count_shows_and_is_not_fully_watched(tmp_path, time_zone, top, fps, remedy, watched):
    time_zone("UTC")
    with running(tmp_path, top=f"{NO_CLIPS}\n{top}") as box:
        scene = Scene(box, at=1714557600, fps=fps)
        scene.show(seconds=36 + 1 / fps)
        problem = camera(box)["problem"]
        scene.outage()
        row = box.json("/api/counts", since="2024-05-01T10:00", until="2024-05-01T11:00")[0]
    assert remedy in problem if remedy else problem is None
    assert row["watched"] == pytest.approx(watched * 36 / 3600, abs=0.0005)


def test_a_looped_video_counts_a_one_way_walk_one_way_only(tmp_path):
    with av.open(str(tmp_path / "walk.mkv"), "w") as output:
        track = output.add_stream("libx264rgb", 20, {"crf": "0"}, width=320, height=240, pix_fmt="bgr24")
        for x in range(145, 176, 2):
            output.mux(track.encode(av.VideoFrame.from_ndarray(picture(0, [x]), "bgr24")))
        output.mux(track.encode())
    with running(tmp_path, text=f'{TOP}cameras.door.source = "walk.mkv"') as box:
        until(lambda: camera(box)["counts"]["gate"]["in"] >= 3)
        assert camera(box)["counts"]["gate"]["out"] == 0


def test_a_named_cameras_address_shows_nowhere(tmp_path, cameras):  # noqa: F811
    """The keys read as words, so that no masking could tell them from a stream's name."""
    sources = {"door": cameras.url("marmalade"), "yard": f"rtsp://127.0.0.1:{free_port()}/goose berry/live"}
    tables = "".join(f'cameras.{name}.source = "{source}"\n' for name, source in sources.items())
    with mosquitto(tmp_path) as broker, subscribed(broker.port) as messages:
        text = f'{TOP}mqtt = {{url = "mqtt://127.0.0.1:{broker.port}", name = "shop"}}\n{tables}'
        with running(tmp_path, text=text) as box:
            until(lambda: camera(box)["status"] == "ok")
            cameras.down.add("marmalade")
            until(lambda: all(each["problem"] for each in box.json("/api/cameras")))
            until(
                lambda: [each for each in messages if each.topic.endswith("door/problems") and json.loads(each.payload)]
            )
            assert "Cannot reach yard" in camera(box, "yard")["problem"]
            assert box.client.get("/healthz").status_code == 200
            paths = "/", "/api/cameras", "/api/events", "/api/status", "/api/counts", "/metrics"
            seen = [box.client.get(path).text for path in paths]
    seen += [path.read_bytes().decode("latin-1") for path in (tmp_path / "data").glob("yoloscope.db*")]
    everything = "".join([*seen, *(each.payload.decode() for each in messages), str(box.notices)])
    assert [word for word in ("marmalade", "goose", "berry", f":{cameras.server_port}") if word in everything] == []


def test_series_begin_at_zero(tmp_path):
    with running(tmp_path) as box:
        lines = metrics(box).splitlines()
    assert [line for line in lines if line.startswith("yoloscope_count_total")] == [
        f'yoloscope_count_total{{camera="door",class="person",region="{region}",side="{side}"}} 0.0'
        for region, side in (("gate", "in"), ("gate", "out"), ("till", "entries"))
    ]
    assert 'yoloscope_skipped_frames_total{camera="door",cause="damaged"} 0.0' in lines


def walk_and_count(folder, size, text):
    with running(folder, text=text, size=size) as box:
        before = camera(box)["counts"]["gate"]["in"]
        Scene(box).walk(120, 190)
        return camera(box)["counts"]["gate"]["in"] - before


def test_lines_without_a_size_follow_the_camera_to_another_resolution(tmp_path):
    text = config_text(top=NO_CLIPS)
    assert [walk_and_count(tmp_path, size, text) for size in ((320, 240), (640, 480), (160, 120))] == [1, 1, 1]
    redrawn = f'line = "gate:in/out=320,0,320,480"\n{text.removeprefix(REGIONS)}'
    assert [walk_and_count(tmp_path, size, redrawn) for size in ((640, 480), (320, 240))] == [1, 1]


def test_lines_that_do_not_fit_one_camera_stop_no_other(tmp_path):
    text = f'{TOP}cameras.door.source = "{STAGED}0"\ncameras.yard = {{source = "{STAGED}1", line = "far=0,0,900,900"}}'
    with running(tmp_path, text=text) as box:
        assert "far" in until(lambda: camera(box, "yard")["problem"])
        Scene(box).walk(120, 190)
        assert camera(box)["counts"]["gate"]["in"] == 1
