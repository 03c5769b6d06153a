"""Each camera fails, stalls and recovers by itself, and its health says so."""

import json
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import yoloscope
from tests.gui.state.rig import wait
from tests.pipeline.cameras import PERSON, WHOLE_PICTURE
from tests.support import cli_here, shared
from yoloscope.config import Config
from yoloscope.errors import YoloscopeError
from yoloscope.imaging.jpeg import JpegDecoder
from yoloscope.model.model import Model
from yoloscope.model.runtime.engine import DeviceError
from yoloscope.pipeline import health
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.supervisor import Supervisor
from yoloscope.results import Frame, Result
from yoloscope.sinks.sink import Sink
from yoloscope.sources import live
from yoloscope.sources.opening import open_source
from yoloscope.sources.player import open_player

FAST = "models/yolo-fastest-darknet"
ZONE = ",".join(map(str, WHOLE_PICTURE))


@pytest.fixture(scope="module")
def model():
    return yoloscope.load(shared(FAST), "cpu")


class Kept(Sink):
    """Keeps its updates, unless it has been given something else to do."""

    def __init__(self):
        self.updates, self.instead, self.is_closed = [], None, False

    def write(self, update):
        (self.instead or self.updates.append)(update)

    def close(self):
        self.is_closed = True

    @property
    def kinds(self):
        return [event.event for update in self.updates for event in update.events]


def camera(url, *sinks):
    pipeline = Pipeline(Config.parse(source=url, classes="person", zone=ZONE), sinks or [Kept()])
    pipeline.on_failure = lambda problem, error: None
    return pipeline


@contextmanager
def supervised(model, *pipelines):
    with Supervisor() as supervisor:
        supervisor.load_models(pipelines, lambda config: model, cameras=pipelines)
        for pipeline in pipelines:
            supervisor.add(pipeline)
        wait(lambda: all(pipeline.health.status == "ok" for pipeline in pipelines))
        yield supervisor


def goes_on(pipeline):
    frames = pipeline.stats.frames
    return wait(lambda: pipeline.stats.frames > frames + 3)


def problems(pipeline):
    return [problem.kind for problem in pipeline.health.problems]


def test_pipelines_come_and_go_while_the_others_run(cameras, model):
    steady, old, new = (camera(cameras.url(name)) for name in "abc")
    with supervised(model, steady, old) as supervisor:
        new.configure(new.config, old.detector)
        supervisor.replace(old, new)
        goes_on(new)
        assert (old.health.status, old.sinks[0].is_closed, old.sinks[0].kinds) == ("ended", True, ["leave"])
        supervisor.remove(new)
        wait(lambda: supervisor.pipelines == [steady])
        goes_on(steady)
        assert steady.sinks[0].kinds == []


def test_a_pause_is_no_outage_and_a_long_silence_is(cameras, model, monkeypatch):
    monkeypatch.setattr("yoloscope.analytics.track._REST_SECONDS", 600)  # The visit of someone at rest would go on.
    pipeline = camera(cameras.url("a"))
    with supervised(model, pipeline):
        cameras.stalled.add("a")
        wait(lambda: pipeline.source.is_silent)
        time.sleep(1)
        cameras.stalled.clear()
        goes_on(pipeline)
        assert (pipeline.sinks[0].kinds, pipeline.health.status) == ([], "ok")

        monkeypatch.setattr(live, "OUTAGE_SECONDS", 1)
        cameras.stalled.add("a")
        wait(lambda: pipeline.health.status == "lost")
        assert "stopped sending" in pipeline.health.problems[0].cause
        cameras.stalled.clear()
        goes_on(pipeline)
        assert (pipeline.sinks[0].kinds, problems(pipeline)) == (["leave", "lost", "restored"], [])


def test_a_failing_sink_stops_no_other_and_its_problem_ages(cameras, model, monkeypatch):
    def fail(update):
        raise YoloscopeError("The disk is full.", "Free some space.")

    monkeypatch.setattr(health, "_SINK_PROBLEM_SECONDS", 1)
    failing, sound = Kept(), Kept()
    pipeline, other = camera(cameras.url("a"), failing, sound), camera(cameras.url("b"))
    with supervised(model, pipeline, other):
        failing.instead = fail
        goes_on(pipeline)
        assert wait(lambda: pipeline.health.problems) == [
            health.Problem("sink", "The disk is full.", "Free some space.")
        ]
        assert (len(sound.updates) > len(failing.updates), problems(other)) == (True, [])
        failing.instead = None
        wait(lambda: not pipeline.health.problems)


def test_a_camera_that_gives_no_results_is_not_ok(cameras, model, monkeypatch):
    pipeline, freed = camera(cameras.url("a")), threading.Event()
    with supervised(model, pipeline):
        monkeypatch.setattr(health, "STALLED_SECONDS", 0.5)
        pipeline.sinks[0].instead = lambda update: freed.wait(60)
        wait(lambda: pipeline.health.status == "stalled")
        assert problems(pipeline) == ["stalled"]
        freed.set()
        wait(lambda: pipeline.health.status == "ok")


def test_one_cameras_failing_frames_stop_no_other(cameras, model, monkeypatch, caplog):
    predict, bad, good, failures = Model.predict, cameras.url("bad"), cameras.url("good"), []

    def failing(self, frame, *more):
        if frame.source == bad:
            failures.append(frame.index)
            raise DeviceError("The driver hiccuped.")
        return predict(self, frame, *more)

    monkeypatch.setattr(Model, "predict", failing)
    caplog.set_level("WARNING", "yoloscope")
    with yoloscope.run([bad, good], model) as results:
        while len(failures) < 25:
            assert next(results).frame.source == good
    assert caplog.text.count("hiccuped") == 1


def test_one_cameras_full_events_file_stops_no_other(cameras, tmp_path):
    """Someone enters once the cameras have settled. `/dev/full` is Linux's, so elsewhere a folder is in the way."""
    cameras.pictures.update(a=PERSON * 0, b=PERSON * 0)
    full, config = tmp_path / "full.jsonl", tmp_path / "cameras.toml"
    if Path("/dev/full").exists():
        full.symlink_to("/dev/full")
    tables = (
        f'[cameras.{name}]\nsource = "{cameras.url(name)}"\nevents = "{file}.jsonl"\n'
        for name, file in (("a", "full"), ("b", "b"))
    )
    config.write_text(f'zone = "{ZONE}"\nclasses = "person"\nresults = "seen.jsonl"\n{"".join(tables)}')

    def enter_later():
        if not full.exists():
            wait(lambda: cameras.asked)
            full.mkdir()
        wait(
            lambda: (tmp_path / "seen.jsonl").exists() and len((tmp_path / "seen.jsonl").read_text().splitlines()) > 70
        )
        cameras.pictures.clear()

    threading.Thread(target=enter_later, daemon=True).start()
    done = cli_here("run", config, "--model", shared(FAST), "--frames", 110)
    assert (done.returncode, "a: " in done.stderr, "full.jsonl" in done.stderr) == (1, True, True), done.stderr
    assert [json.loads(line)["event"] for line in (tmp_path / "b.jsonl").read_text().splitlines()] == ["enter", "leave"]
    assert len((tmp_path / "seen.jsonl").read_text().splitlines()) == 110


def test_time_before_the_model_is_ready_is_not_time_in_a_zone(cameras, model, monkeypatch):
    predict, delays = Model.predict, [2.0]

    def slow_at_first(*arguments):
        time.sleep(delays.pop() if delays else 0)
        return predict(*arguments)

    monkeypatch.setattr(Model, "predict", slow_at_first)
    with yoloscope.run(cameras.url("a"), model, classes="person", zones={"all": WHOLE_PICTURE}) as results:
        first, second = next(results), next(results)
    ((_, seconds),) = second.tallies[0].visits.values()
    assert first.frame.time > 1.5
    assert seconds == pytest.approx(second.frame.time - first.frame.time)


@pytest.mark.parametrize(("fps", "is_said"), [(0.5, True), (2, False)])
def test_run_says_when_its_rate_is_too_low_to_count(fps, is_said):
    options = "--model", shared(FAST), "--line", "384,0,384,576", "--fps", fps, "--frames", 9
    done = cli_here("run", shared("tracking/vtest.avi"), *options)
    assert (done.returncode, "too low at 0.5 FPS" in done.stderr, "Raise fps" in done.stderr) == (0, is_said, is_said)


@pytest.mark.parametrize(
    ("times", "source_fps", "objects", "remedy"),
    [
        (range(0, 20, 2), 25, [], "overloaded"),
        (range(0, 20, 2), 0.5, ["someone"], "frame rate"),
        (range(0, 20, 2), 0.5, [], None),  # a camera that slows down in a quiet scene
        ([0, 0.2, 0.4, 0.6, 8, 8.2, 8.4, 8.6, 8.8], 5, ["someone"], None),  # one that stutters
        ([0, 0.6, 1, 1.6, 2, 2.6, 3, 3.6, 4], 5, ["someone"], None),  # 2 FPS, picked from 5
    ],
)
def test_a_low_rate_is_traced_to_its_cause(times, source_fps, objects, remedy):
    rate = health.CountingRate()
    results = (Result(Frame(None, index=round(seconds * source_fps), time=seconds), objects) for seconds in times)
    found = [problem.remedy for problem in (rate.problem(result, None) for result in results) if problem]
    assert remedy in found[-1] if remedy else found == []


def test_the_windows_player_decodes_only_the_jpegs_that_are_inferred(cameras, model, monkeypatch):
    decode, predict, decoded = JpegDecoder.decode, Model.predict, []
    monkeypatch.setattr(JpegDecoder, "decode", lambda *arguments: decoded.append(1) or decode(*arguments))
    monkeypatch.setattr(Model, "predict", lambda *arguments: time.sleep(0.3) or predict(*arguments))
    player = open_player(open_source(cameras.url("a")), changed=lambda: None, failed=pytest.fail)
    with closing(Detector(model)) as detector, closing(Pipeline(Config())) as pipeline:
        pipeline.configure(pipeline.config, detector)
        pipeline.open(player)
        player.start()
        while pipeline.stats.frames < 4:
            pipeline.step()
    assert len(decoded) <= 5 < player.skipped["busy"]
