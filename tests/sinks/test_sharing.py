"""A run's files beside other sources, other runs and other programs."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.sinks.writing import LABELS, Planned, begun, feed, plain, rows_of, run
from tests.sources.material import make_video, number_in, numbered, played, result
from yoloscope.errors import InputError
from yoloscope.pictures import ArrayPicture
from yoloscope.regions import Event
from yoloscope.results import Frame
from yoloscope.sinks.records import jsonl_csv, record_file
from yoloscope.sinks.sink import Update
from yoloscope.sources.opening import open_source
from yoloscope.sources.source import Source

OLD_RESULTS = "source,frame,time,label,class_id,score,x1,y1,x2,y2,track_id"
OLD_EVENTS = "version,source,time,frame,wall_time,event,name,track_id,label,direction,seconds"
CROSSING = Event("door", 2.0, 50, None, "cross", "gate", 3, "car", "left", side="in")
CORNERS = np.array([[(1, 2), (9, 3), (8, 7), (0, 6)]], np.float32)
ADDRESSES = ("rtsp://127.0.0.1/door?key=a", "rtsp://127.0.0.1/door?key=b")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("one.png", numbered(1))


class Numbered(Source):
    """Stands for what an address serves. Its frames show `first`, `first` + 1 and so on."""

    def __init__(self, name, count, first=0, kind="stream"):
        super().__init__()
        self.name, self.kind, self.fps = name, kind, 25
        self._frames = (Frame(ArrayPicture(numbered(first + n)), name, n, n / 25) for n in range(count))

    def read(self):
        return next(self._frames, None)

    def close(self):
        pass


def records_of(path):
    if str(path).endswith(".json"):
        return json.loads(Path(path).read_text())
    return rows_of(path) if ".csv" in str(path) else [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("name", ["all.csv", "all.jsonl"])
def test_sources_on_several_threads_share_one_file_and_have_a_recording_each(tmp_path, name):
    with Planned(ADDRESSES, results=name, output="out/") as outputs, ThreadPoolExecutor() as pool:
        sources = Numbered("a", 100), Numbered("b", 100, first=100)
        list(pool.map(feed, [outputs.sinks_of(text) for text in ADDRESSES], sources))
    for source in "ab":
        assert [int(row["frame"]) for row in records_of(name) if row["source"] == source] == list(range(100))
    shown = [{number_in(pixels) // 100 for _, pixels in played(path)} for path in sorted(tmp_path.glob("out/*"))]
    assert sorted(map(sorted, shown)) == [[0], [1]]
    assert not any("key" in path.name for path in outputs.written)


def test_a_named_camera_that_is_restarted_keeps_its_earlier_recording():
    text = ADDRESSES[0]
    with Planned([text], name="../front door", output="out/", overwrite=True) as outputs:
        for first in (0, 7):
            feed(outputs.sinks_of(text), Numbered("door", 1, first))
    firsts = {path.as_posix(): number_in(played(path)[0][1]) for path in outputs.written}
    assert firsts == {"out/front-door.mp4": 0, "out/front-door_2.mp4": 7}


def test_a_frame_of_another_shape_is_recorded_unsquashed():
    with begun(output="out.mp4") as sink:
        for index, shape in enumerate([(120, 160, 3), (160, 80, 3)]):
            frame = Frame(ArrayPicture(np.full(shape, 255, np.uint8)), "", index, index / 25)
            sink.write(Update.of(replace(result(), frame=frame)))
    assert cv2.boundingRect(played("out.mp4")[1][1][..., 1] // 128) == (50, 0, 60, 120)


def test_a_live_recording_that_is_behind_drops_pictures_and_no_results():
    notices, unstuck = [], threading.Event()

    def stuck(result):
        assert unstuck.wait(30)
        return plain(result)

    with Planned(["0"], notify=notices.append, draw=stuck, results="all.jsonl", output="out.mp4") as outputs:
        sinks, source = outputs.sinks_of("0"), Numbered("0", 30)
        for sink in sinks:
            sink.begin(source, LABELS)
        for frame in source:
            for sink in sinks:
                sink.write(Update.of(replace(result(), frame=frame)))
        unstuck.set()
    dropped = sum(sink.dropped for sink in sinks)
    assert (len(records_of("all.jsonl")), len(played("out.mp4")) + dropped) == (30, 30)
    assert dropped >= 25
    assert [f"lacks {dropped} frames" in notice.text for notice in notices] == [True]


@pytest.mark.parametrize(("output", "saved"), [("seen.png", "seen.png"), ("out/", "out/bus.png")])
def test_a_pictures_address_is_saved_as_a_picture(output, saved):
    text = "http://127.0.0.1/a/bus.png?key=secret"
    with Planned([text], results="labels/", output=output) as outputs:
        feed(outputs.sinks_of(text), Numbered("shown", 1, 5, "pictures"))
    assert (number_in(cv2.imread(saved)), Path("labels/bus.txt").is_file()) == (5, True)
    with Planned([text], output="other.png") as outputs, pytest.raises(InputError, match="is a stream"):
        feed(outputs.sinks_of(text), Numbered("shown", 1))


def test_an_outage_before_any_frame_replaces_no_file_until_a_source_comes_up():
    Path("events.jsonl").write_text("precious")
    for comes_up in (False, True):
        with Planned(ADDRESSES, events="events.jsonl", overwrite=True) as outputs:
            outputs.sinks_of(ADDRESSES[0])[0].write(Update(events=(Event("a", 0.0, 0, 1e9, "lost"),)))
            assert Path("events.jsonl").read_text() == "precious"
            if comes_up:
                feed(outputs.sinks_of(ADDRESSES[1]), Numbered("b", 1))
    assert [(row["event"], row["track_id"]) for row in records_of("events.jsonl")] == [("lost", None)]


@pytest.mark.parametrize(
    ("source", "option", "name"),
    [
        ("one.png", "results", "late.jsonl"),
        ("one.png", "results", "late.json"),
        ("one.png", "events", "late.csv"),
        ("clip.mp4", "output", "late.mp4"),
    ],
)
def test_a_file_that_appears_after_the_start_is_kept(tmp_path, source, option, name):
    make_video(tmp_path / "clip.mp4", 2)
    with Planned([source], **{option: name}) as outputs, open_source(source) as opened:
        Path(name).write_text("precious")
        with pytest.raises(InputError, match=name):
            feed(outputs.sinks_of(source), opened)
    assert Path(name).read_text() == "precious"


@pytest.mark.parametrize(("option", "name"), [("results", "out/one.txt"), ("output", "out/one.png")])
def test_a_label_or_picture_saved_during_the_run_is_kept_and_the_rest_are_written(tmp_path, option, name):
    cv2.imwrite("two.png", numbered(2))
    notices = []
    with (
        Planned(["."], notify=notices.append, **{option: "out/"}) as outputs,
        open_source(".") as source,
    ):
        Path("out").mkdir()
        Path(name).write_text("precious")
        feed(outputs.sinks_of("."), source)
    assert (Path(name).read_text(), [notice.kind for notice in notices]) == ("precious", ["bad_input"])
    assert [path.stem for path in sorted(tmp_path.glob("out/*")) if path.stem != "classes"] == ["one", "two"]


def test_two_runs_that_start_in_the_same_second_take_different_names():
    both = [Planned(["0"], results="{time}.jsonl") for _ in range(2)]
    for outputs in both:
        with outputs:
            feed(outputs.sinks_of("0"), Numbered("0", 1))
    assert len({outputs.written[0] for outputs in both}) == 2


@pytest.mark.skipif(os.name == "nt", reason="Windows does not move an open file")
@pytest.mark.parametrize("name", ["log.csv", "log.jsonl", "log.json"])
@pytest.mark.parametrize(
    "rotate",
    [
        lambda path: path.rename("old"),
        lambda path: (path.rename("old"), path.touch()),
        Path.unlink,
        lambda path: os.truncate(path, 0),
    ],
    ids=["moved", "moved and made", "deleted", "truncated"],
)
def test_a_file_that_is_rotated_is_begun_again(name, rotate):
    with begun("one.png", results=name) as sink:
        sink.write_result(result("before"))
        rotate(Path(name))
        sink.write_result(result("after"))
        sink.write_result(result("after"))
    assert [record.get("source") or record["file_name"] for record in records_of(name)] == ["after"] * 2


def test_records_reach_the_disk_while_the_run_is_idle_and_recordings_when_they_end(tmp_path, monkeypatch):
    synced, is_synced, fsync = {}, threading.Event(), os.fsync

    def spy(descriptor):
        fsync(descriptor)
        status = os.fstat(descriptor)
        synced[status.st_ino] = status.st_size
        if os.path.samestat(status, Path("events.jsonl").stat()):
            is_synced.set()

    monkeypatch.setattr(os, "fsync", spy)
    monkeypatch.setattr(record_file, "_SYNC_SECONDS", 0.01)
    with begun(events="events.jsonl") as sink:
        sink.write(Update(events=(CROSSING,)))
        assert is_synced.wait(30)
    run(str(make_video(tmp_path / "clip.mp4", 2)), output="out.mp4")
    run("one.png", results="one.txt")
    for status in map(os.stat, ("events.jsonl", "out.mp4", "one.txt")):
        assert synced[status.st_ino] == status.st_size


@pytest.mark.parametrize("option", ["results", "events", "output"])
@pytest.mark.parametrize("address", ["rtsp://me:secret@127.0.0.1/live", "HTTP://127.0.0.1/secret.csv", "s3://secret/"])
def test_an_address_is_no_output(tmp_path, option, address):
    with pytest.raises(InputError, match="is an address") as refusal:
        run("one.png", **{option: address})
    assert ("secret" in str(refusal.value), [path.name for path in tmp_path.iterdir()]) == (False, ["one.png"])


def test_corners_stillness_and_sides_are_written():
    with begun(results="out.csv") as sink:
        sink.write_result(replace(result(corners=CORNERS), still=True))
    (row,) = rows_of("out.csv")
    assert list(row.values())[11:] == ["true", "1.0", "2.0", "9.0", "3.0", "8.0", "7.0", "0.0", "6.0", ""]
    with begun(results="out.jsonl") as sink:
        sink.write_result(result())
        sink.write_result(replace(result(), still=True))
    assert [record.get("still") for record in records_of("out.jsonl")] == [None, True]
    with begun(events="events.csv") as sink:
        sink.write(Update(events=(CROSSING,)))
    assert [(row["direction"], row["side"]) for row in rows_of("events.csv")] == [("left", "in")]


@pytest.mark.parametrize(
    ("option", "header", "row", "lacks"),
    [
        ("results", OLD_RESULTS, "clip.mp4,0,0.0,person,0,0.9,10.0,20.0,60.0,80.0,", "corner1_x"),
        ("events", OLD_EVENTS, "1,door,2.0,50,,cross,gate,3,car,left,", "side"),
    ],
)
def test_an_older_csv_is_continued_in_its_own_columns(option, header, row, lacks):
    Path("old.csv").write_bytes(f"\ufeff{header}\r\n{row}".encode())
    notices = []
    with begun(notify=notices.append, append=True, **{option: "old.csv"}) as sink:
        for _ in range(2):
            sink.write(Update.of(result(corners=CORNERS)))
            sink.write(Update(events=(CROSSING,)))
    assert Path("old.csv").read_text(encoding="utf-8-sig").splitlines() == [header, row, row, row]
    assert [lacks in notice.text for notice in notices] == [True]


def write_tracks(name, ids):
    with begun(results=name, append=True) as sink:
        for track_id in ids:
            sink.write_result(result('a,"b', names=('"track_id": 99999,',), track_ids=np.array([track_id])))


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_the_last_track_id_is_the_highest_in_either_file(name):
    def last(**plan):
        return Planned(["0"], results=name, events="events.csv", **plan).first_track_id() - 1

    assert last(append=True) == 0
    write_tracks(name, [1, 2, -1, 1])
    assert (last(append=True), last(overwrite=True)) == (2, 0)
    with begun(events="events.csv") as sink:
        sink.write(
            Update(
                events=(
                    CROSSING,
                    Event("door", 3.0, 51, None, "lost"),
                )
            )
        )
    assert last(append=True) == 3


def test_ids_that_were_saved_again_as_decimals_are_found():
    Path("log.csv").write_text(f"{OLD_RESULTS}\na.mp4,0,0.0,car,1,0.9,1,2,3,4,41.0\n")
    assert Planned(["0"], results="log.csv", append=True).first_track_id() - 1 == 41


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_a_long_file_is_sampled_and_its_ids_are_not_repeated_after_a_quiet_night(monkeypatch, name):
    for constant, value in {"_WHOLE_BYTES": 4000, "_SAMPLES": 16, "_SAMPLE_BYTES": 600, "_TAIL_BYTES": 1000}.items():
        monkeypatch.setattr(jsonl_csv, constant, value)
    write_tracks(name, [*range(1, 501), *[3] * 500])
    assert 500 <= Planned(["0"], results=name, append=True).first_track_id() - 1 < 1000
