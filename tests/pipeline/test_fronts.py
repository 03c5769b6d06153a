"""One clip gives the same events and counts through every front, with whole frames and with changed parts."""

import json

import cv2
import numpy as np
import pytest

import yoloscope
from tests.gui.state.rig import (  # noqa: F401
    ASTRONAUT,
    FAST,
    home,
    model,
    new_session,
    one_fast_model,
    read_clip,
    session,
    wait,
    write_clip,
)
from tests.gui.state.test_session import launch
from tests.support import cli_here
from yoloscope.cli.serve import read_service_config
from yoloscope.gui.state.configs import start
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.service.service import Service

FPS = 10
EVENTS = [("enter", "middle", None), ("leave", "middle", None), ("cross", "door", "in")]
COUNTS = {"door": {"in": 1, "out": 0}, "middle": {"inside": 0, "entries": 1}}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Someone stands, walks through a zone, and stops just past a line. So only the clip's end settles the crossing."""
    person, pictures = cv2.resize(cv2.imread(str(ASTRONAUT)), (300, 300), interpolation=cv2.INTER_AREA), []
    for left in [20] * 5 + list(range(20, 300, 14)) + [300] * 24:
        pictures.append(np.full((360, 640, 3), 110, np.uint8))
        pictures[-1][30:330, left : left + 300] = person
    return write_clip(tmp_path_factory.mktemp("fronts") / "walk.mp4", pictures, FPS)


@pytest.fixture(scope="module")
def regions(clip):
    left, _, right, _ = yoloscope.load(model(FAST))(read_clip(clip)[-1], classes="person").xyxy[0]
    x = round((left + right) / 2) - 15
    return {"line": f"door:in/out={x},0,{x},360", "zone": "middle=220,0,300,0,300,360,220,360", "classes": "person"}


@pytest.fixture(params=[False, True], ids=["whole", "parts"])
def skip_still(request):
    return request.param


@pytest.fixture
def updates(monkeypatch):
    """All that any pipeline sends to its sinks."""
    sent, send = [], Pipeline._send
    monkeypatch.setattr(Pipeline, "_send", lambda self, update: (sent.append(update), send(self, update)))
    return sent


def named(events):
    return [(event.event, event.name, event.side) for event in events]


def outcome(updates):
    """The events, and the counts after them. Every update's counts must agree with the events so far."""
    events = []
    for update in updates:
        events += named(update.events)
        counts = {tally.region.name: tally.totals() for tally in update.tallies}
        if counts:
            entries, leaves, crossings = (events.count(event) for event in EVENTS)
            assert (counts["middle"]["entries"], counts["door"]["in"]) == (entries, crossings)
            assert counts["middle"]["inside"] <= entries - leaves  # Whoever has stepped out may yet come back.
    return events, counts


def test_run(clip, regions, skip_still):
    flags = [f"--{key}={value}" for key, value in regions.items()] + ["--skip-still"] * skip_still
    done = cli_here("run", clip, "--model", model(FAST), *flags, "--events", "-")
    written = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(event["event"], event["name"], event["side"]) for event in written] == EVENTS
    assert written[-1]["frame"] == len(read_clip(clip)) - 1
    assert "in: 1 person" in done.stderr


@pytest.mark.parametrize("kind", ["file", "list", "generator"])
def test_python(clip, regions, kind, skip_still):
    frames = [(pixels, index / FPS) for index, pixels in enumerate(read_clip(clip))]
    source, heard = {"file": clip, "list": frames, "generator": iter(frames)}[kind], []
    lines, zones = (
        {name: json.loads(f"[{points}]")} for name, points in (regions[key].split("=") for key in ("line", "zone"))
    )
    options = {"lines": lines, "zones": zones, "classes": "person", "skip_still": skip_still}
    results = list(yoloscope.run(source, model(FAST), **options, on_event=heard.append))
    assert any(result.still for result in results) == skip_still
    assert len(results) == len(frames)
    assert named(heard) == named(event for result in results for event in result.events) == EVENTS
    assert (results[-2].counts["door"]["in"], results[-1].counts) == (0, COUNTS)


def test_the_window_and_its_export(session, clip, regions, skip_still, updates, tmp_path):  # noqa: F811
    start(session, launch(clip, model(FAST), **regions, skip_still=skip_still))
    wait(lambda: updates and updates[-1].result and updates[-1].frame.playback.ended)
    assert outcome(updates) == (EVENTS, COUNTS)
    session.saving.start_export(tmp_path / "export.mp4")
    wait((tmp_path / "export.mp4").exists)
    exported = [update for update in updates if not update.frame.playback]
    assert outcome(exported) == (EVENTS, COUNTS)
    assert exported[-1].result.counts == COUNTS


def test_serve_counts_each_lap_of_a_video_one_way(clip, regions, skip_still, updates, tmp_path):
    options = regions | {"model": model(FAST), "skip_still": skip_still}
    config, _ = read_service_config([clip], options, "127.0.0.1:0", tmp_path)
    loaded = yoloscope.load(model(FAST))
    loaded(read_clip(clip, 1)[0])  # or the walk would be over before it has compiled
    with Service(config, lambda notice: None) as service:
        service.start(lambda camera: loaded)
        second_lap = wait(lambda: [place for place, each in enumerate(updates) if each.frame and each.frame.breaks])
        wait(lambda: updates[-1].frame.time > updates[second_lap[0]].frame.time + 0.6)
        first_lap, latest = updates[: second_lap[0] + 1], updates[-1]
    assert outcome(first_lap) == (EVENTS, COUNTS)
    assert latest.result.counts["door"] == {"in": 1, "out": 0}
