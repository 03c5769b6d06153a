import csv
import gc
import json
import threading
import time
from collections import Counter
from contextlib import closing
from itertools import islice, pairwise

import cv2
import pytest

import yoloscope
from tests.gui.state.rig import wait
from tests.pipeline.cameras import PERSON, WHOLE_PICTURE
from tests.support import cli, cli_here, shared
from yoloscope.config import Config
from yoloscope.model.model import Model
from yoloscope.model.runtime.engine import DeviceError
from yoloscope.pipeline.batch import Batch
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.results import Frame
from yoloscope.sources.frames import FrameSource
from yoloscope.sources.video import VideoSource
from yoloscope.system import heap
from yoloscope.system.threads import BackgroundCall

FAST = "models/yolo-fastest-darknet"


@pytest.fixture(scope="module")
def model():
    return yoloscope.load(shared(FAST), "cpu")


def until(results, condition):
    """The results up to the first that meets the condition."""
    seen, deadline = [], time.monotonic() + 60
    for result in results:
        seen.append(result)
        if condition(result):
            return seen
        assert time.monotonic() < deadline
    raise AssertionError("the run ended")


def kinds(results):
    return [event.event for result in results for event in result.events]


def test_run_watches_every_camera_at_once_each_with_its_own_recording(cameras, tmp_path):
    urls = [cameras.url(name) for name in ("door", "yard", "till")]
    done = cli("run", *urls, "--model", shared(FAST), "--track", "--frames", 45, "--results", "-", "--output", tmp_path)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.returncode, len(lines)) == (0, 45)
    assert {line["source"] for line in lines[-20:]} == set(urls)
    assert {line["objects"][0]["track_id"] for line in lines} == {1}
    assert len(list(tmp_path.glob("*.mp4"))) == 3


def test_a_camera_that_is_down_or_stalls_holds_up_no_other_and_is_tried_again(cameras, model):
    cameras.down.add("late")
    steady, late, stalling = (cameras.url(name) for name in ("steady", "late", "stalling"))
    with closing(yoloscope.run([late, stalling, steady], model)) as results:
        until(results, lambda result: result.frame.source == stalling)
        cameras.stalled.add("stalling")
        assert Counter(result.frame.source for result in islice(results, 15))[steady] >= 11
        cameras.down.clear()
        back = until(results, lambda result: result.frame.source == late)[-1]
    assert [(event.event, event.source) for event in back.events] == [("lost", late), ("restored", late)]
    assert back.events[1].seconds > 0.4


def test_a_camera_that_fails_in_an_unforeseen_way_ends_no_other_and_is_named(cameras, model):
    notices, tries = [], []

    def opener(text, **options):
        tries.append(text)
        raise ValueError("an odd answer")

    steady, odd = (Pipeline(Config(source=cameras.url(name), name=name), notify=notices.append) for name in "ba")
    odd.opener = opener
    with Batch([steady, odd], notices.append) as batch:
        batch.prepare(lambda config: model)
        running = BackgroundCall("test", batch.run)
        wait(lambda: len(tries) > 2 and steady.stats.frames)
        assert (steady.health.status, odd.health.status) == ("ok", "lost")
    running.result(30)
    assert notices[0].text.startswith("a: Unexpected ValueError")


def test_if_every_camera_is_down_it_is_bad_input_and_nothing_is_replaced(cameras, tmp_path):
    cameras.down.update(("a", "b"))
    (events := tmp_path / "events.csv").write_text("kept")
    options = "--line", "1,1,90,90", "--events", events, "--overwrite"
    done = cli_here("run", cameras.url("a"), cameras.url("b"), "--model", shared(FAST), *options)
    assert (done.returncode, events.read_text()) == (2, "kept")
    assert cameras.url("a") in done.stderr and cameras.url("b") in done.stderr


def test_a_stall_that_is_no_outage_ends_no_visit(cameras, model):
    with closing(yoloscope.run(cameras.url("a"), model, classes="person", zones={"all": WHOLE_PICTURE})) as results:
        before = list(islice(results, 6))
        cameras.stalled.add("a")
        threading.Timer(3, cameras.stalled.clear).start()
        after = until(results, lambda result: result.frame.time > before[-1].frame.time + 3.5)
    assert max(later.frame.time - earlier.frame.time for earlier, later in pairwise(before + after)) > 2.1
    assert kinds(before + after) == []
    assert after[-1].tallies[0].visits[1][1] > 3.5


def test_an_outage_is_recorded_ends_its_visits_and_adds_no_entry(cameras, model):
    with closing(yoloscope.run(cameras.url("a"), model, classes="person", zones={"all": WHOLE_PICTURE})) as results:
        before = list(islice(results, 6))
        assert (kinds(before), before[-1].counts) == ([], {"all": {"inside": 1, "entries": 0, "inside:person": 1}})
        cameras.down.add("a")
        threading.Timer(1, cameras.down.clear).start()
        during = until(results, lambda result: result.events)
        after = list(islice(results, 6))
    leave, lost, restored = during[-1].events
    last = (before + during)[-2].frame
    assert (leave.event, lost.event, restored.event) == ("leave", "lost", "restored")
    assert leave.time == lost.time == last.time
    assert restored.seconds == pytest.approx(restored.time - lost.time, abs=0.1)
    assert (kinds(after), after[-1].counts) == ([], {"all": {"inside": 1, "entries": 0, "inside:person": 1}})


def test_someone_who_comes_later_does_enter(cameras, model):
    cameras.pictures["a"] = PERSON * 0
    with closing(yoloscope.run(cameras.url("a"), model, classes="person", zones={"all": WHOLE_PICTURE})) as results:
        until(results, lambda result: result.frame.time > 2 and result.frame.index > 8)
        cameras.pictures.clear()
        assert kinds(until(results, lambda result: result.events)) == ["enter"]


def test_a_camera_in_another_mode_stays_under_its_zones_or_stops_counting(cameras, model):
    with closing(yoloscope.run(cameras.url("a"), model, classes="person", zones={"all": WHOLE_PICTURE})) as results:
        box = next(results).detections.xyxy[0]
        cameras.pictures["a"] = cv2.resize(PERSON, (800, 800))
        larger = list(islice(results, 8))
        assert larger[-1].detections.xyxy[0] == pytest.approx(box, abs=15)
        assert (kinds(larger), larger[-1].counts["all"]["inside"]) == ([], 1)
        cameras.pictures["a"] = cv2.resize(PERSON, (640, 320))
        assert kinds(until(results, lambda result: result.events)) == ["leave", "lost"]
        assert next(results).counts == {}
        cameras.down.add("a")
        threading.Timer(1, cameras.down.clear).start()
        assert kinds(until(results, lambda result: result.events)) == ["restored", "lost"]


def test_one_failed_frame_does_not_end_a_live_run_and_endless_failures_do(cameras, model, monkeypatch, caplog):
    predict, failures = Model.predict, [1]

    def failing(*arguments):
        if failures and failures.pop():
            raise DeviceError("The driver hiccuped.")
        return predict(*arguments)

    monkeypatch.setattr(Model, "predict", failing)
    results = yoloscope.run(cameras.url("a"), model)
    assert next(results).detections.labels == ["person"]
    assert f"{cameras.url('a')}: The model failed on a frame" in caplog.text
    failures += [1] * 99
    with pytest.raises(DeviceError):
        list(results)


def test_track_ids_do_not_repeat_after_append(tmp_path):
    events, ids = tmp_path / "events.csv", []
    for _ in range(2):
        options = "--zone", "0,0,768,0,768,576,0,576", "--events", events, "--append", "--frames", 5
        assert cli_here("run", shared("tracking/vtest.avi"), "--model", shared(FAST), *options).returncode == 0
        ids.append([row["track_id"] for row in csv.DictReader(events.open()) if row["event"] == "enter"])
    assert len(set(ids[1])) == 2 * len(ids[0]) > 0


def test_fps_thins_a_file_by_its_frames_times(model):
    results = islice(yoloscope.run(shared("tracking/vtest.avi"), model, fps=2), 4)
    assert [result.frame.index for result in results] == [0, 5, 10, 15]


@pytest.mark.parametrize(("source_fps", "fps", "kept"), [(30, 7, 70), (10, 10, 100), (10, 25, 100), (29.97, 0.5, 5)])
def test_fps_is_exact_whatever_the_sources_rate(source_fps, fps, kept):
    source = FrameSource("", (Frame(None, time=index / source_fps) for index in range(int(source_fps * 10))))
    source.fps, source.most_fps = source_fps, fps
    assert len(list(iter(source.poll, None))) == kept


@pytest.mark.parametrize("name", ["stream", "snapshot.jpg"])
def test_fps_paces_a_stream_and_makes_a_pictures_address_a_camera(cameras, model, name):
    with closing(yoloscope.run(cameras.url(name), model, fps=4)) as results:
        times = [result.frame.time for result in islice(results, 6)]
    assert times[-1] > 1.1 and all(later > earlier for earlier, later in pairwise(times))


def test_more_cameras_than_the_limit_are_refused_at_once():
    done = cli_here("run", *(f"rtsp://127.0.0.1:9/cam{number}" for number in range(65)), "--model", "unread.onnx")
    assert (done.returncode, "the most at once is 64" in done.stderr) == (2, True)


def test_a_camera_that_is_named_twice_is_refused_and_not_counted_twice(cameras, model):
    with pytest.raises(yoloscope.InputError, match="named twice"):
        next(yoloscope.run([cameras.url("a")] * 2, model))


def test_a_run_lets_go_of_each_video_that_it_has_finished(model):
    def videos():
        gc.collect()
        return sum(type(each) is VideoSource for each in gc.get_objects())

    before = videos()
    with closing(yoloscope.run(["demo"] * 4, model, fps=0.01)) as results:
        assert len(list(islice(results, 4))) == 4
        assert videos() - before <= 1


def test_a_run_trims_the_heap(model, monkeypatch):
    trims = []
    monkeypatch.setattr(heap, "_trim", trims.append)
    monkeypatch.setattr(heap, "TRIM_SECONDS", 0)
    list(yoloscope.run(shared("pictures/bus.jpg"), model))
    assert trims


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--classes", "2", "0"], "--classes 2,0"),
        (["--classes=2", "0"], "--classes 2,0"),
        (["--blur", "person,", "car"], "--blur person,car"),
        (["--hide", "boxes", "labels"], "--hide boxes,labels"),
    ],
)
def test_a_list_with_a_space_is_not_taken_for_a_source(words, advice):
    done = cli_here("run", "demo", *words)
    assert (done.returncode, advice in done.stderr) == (2, True)


def test_a_source_may_follow_a_list():
    done = cli_here("run", "--model", shared(FAST), "--classes", "person", shared("pictures/bus.jpg"))
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 1)
