import codecs
import errno
import json
import os
import re
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from tests.sinks.writing import Planned, begun, rows_of, run
from tests.sources.material import make_video, mask_of, number_in, numbered, played, result
from yoloscope.errors import InputError, YoloscopeError
from yoloscope.regions import Event
from yoloscope.sinks.paths import write_whole
from yoloscope.sinks.sink import Update
from yoloscope.system.folders import MODELS

HEADER = "source,frame,time,label,class_id,score,x1,y1,x2,y2,track_id,still," + ",".join(
    [*(f"corner{number}_{axis}" for number in "1234" for axis in "xy"), "speed"]
)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(["a/cat.png", "b/Cat.png", "b/cat_2.png", "000139.png"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(name, numbered(number))


def test_csv_has_a_row_per_object_that_a_spreadsheet_shows_as_text(tmp_path):
    names = ("=1+1", 'xe máy, "cũ"', " @SUM(A1)")
    with begun(results="out.csv") as sink:
        sink.write_result(result("-a.mp4", 5, boxes=[(1, 2, 3, 4.5)] * 3, names=names, track_ids=np.array([4, -1, 6])))
        sink.write_result(result(boxes=()))
    text = (tmp_path / "out.csv").read_bytes()
    assert text.startswith(
        codecs.BOM_UTF8 + f"{HEADER}\r\n'-a.mp4,5,0.2,'=1+1,0,0.9,1.0,2.0,3.0,4.5,4,,,,,,,,,,\r\n".encode()
    )
    assert [(row["label"], row["track_id"]) for row in rows_of("out.csv")][1:] == [(names[1], ""), ("' @SUM(A1)", "6")]


def test_any_label_survives_json_lines(tmp_path):
    label = "".join(map(chr, range(0x2100))) + "\udce9\U0001f600"
    with begun(results="any.jsonl", overwrite=True) as sink:
        sink.write_result(result(names=(label,)))
    (line,) = (tmp_path / "any.jsonl").read_text(encoding="utf-8").splitlines()
    assert json.loads(line)["objects"][0]["label"] == label


def test_results_can_go_to_stdout(capsysbinary):
    assert run("a", results="-", results_format="csv") == []
    assert capsysbinary.readouterr().out.decode().splitlines()[0] == HEADER


@pytest.mark.parametrize("name", ["events.csv", "events.jsonl"])
def test_events_reach_the_file_as_they_happen(tmp_path, name):
    with begun(events=name) as sink:
        sink.write(Update(events=(Event("demo", 2.0, 50, None, "leave", "bay", 3, "car", seconds=1.25),)))
        lines = (tmp_path / name).read_text(encoding="utf-8-sig").splitlines()
    columns = "version,source,time,frame,wall_time,event,name,track_id,label,direction,seconds,side,speed"
    if name.endswith(".csv"):
        assert lines == [columns, "1,demo,2.0,50,,leave,bay,3,car,,1.25,,"]
    else:
        values = [1, "demo", 2.0, 50, None, "leave", "bay", 3, "car", None, 1.25, None, None]
        assert [json.loads(line) for line in lines] == [dict(zip(columns.split(","), values, strict=True))]


def test_coco_results_load_in_pycocotools_at_any_moment():
    names = tuple((MODELS / "labels/coco80.txt").read_text().splitlines())
    truth = COCO()
    truth.dataset = {"info": {}, "images": [{"id": 139}], "categories": [{"id": 90}], "annotations": []}
    truth.createIndex()
    found = result("000139.png", class_ids=np.array([79]), masks=(mask_of(np.ones((60, 50), np.bool_), 10, 20),))
    with begun("000139.png", names, results="out.json") as sink:
        sink.write_result(result("a/cat.png", boxes=()))
        sink.write_result(found)
        sink.write_result(found)
        loaded = truth.loadRes("out.json")
    first, _ = loaded.anns.values()
    assert (first["image_id"], first["category_id"], first["bbox"]) == (139, 90, [10, 20, 50, 60])

    assert first["segmentation"]["size"] == [100, 200]


def test_coco_results_of_other_classes_keep_their_ids(capsysbinary):
    run("a", results="-", results_format="coco")
    assert [(row["image_id"], row["category_id"]) for row in json.loads(capsysbinary.readouterr().out)] == [("cat", 0)]


def test_inputs_with_the_same_name_in_one_folder_do_not_collide(tmp_path):
    make_video(tmp_path / "b/cat.mp4", 3)
    notices = []
    cv2.imwrite("b/cat.bmp", numbered(0))
    written = run("b", output="out", notify=notices.append)
    shown = {path.name: number_in(cv2.imread(str(path))) for path in tmp_path.glob("out/*.*[gp]")}
    assert shown == {"cat.bmp": 0, "Cat_4.png": 1, "cat_2.png": 2}
    assert len(played("out/cat_3.mp4")) == 3
    assert [path.name for path in written] == ["out", "cat_3.mp4"]
    assert ["cat_3" in notice.text for notice in notices] == [True]


def test_yolo_labels_can_lie_beside_their_pictures(tmp_path):
    run("b", results="b", results_format="yolo")
    assert sorted(os.listdir("b")) == ["Cat.png", "Cat.txt", "cat_2.png", "cat_2.txt", "classes.names"]  # noqa: PTH208
    assert (tmp_path / "b/Cat.txt").read_text() == "0 0.218750 0.416667 0.312500 0.500000\n"
    assert (tmp_path / "b/classes.names").read_text() == "person\ncar\n"


def test_a_file_that_another_program_holds_gets_that_remedy(tmp_path, monkeypatch):
    def deny(*arguments):
        raise PermissionError(errno.EACCES, "Permission denied")

    (tmp_path / "open.csv").touch()
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", deny)
        with pytest.raises(InputError, match="Close any program"):
            run("a", results="open.csv", overwrite=True)
        patch.setattr(os, "replace", deny)
        with pytest.raises(YoloscopeError, match="Close any program"):
            write_whole(tmp_path / "open.csv", b"")


@pytest.mark.parametrize(
    ("source", "plan", "path"),
    [
        ("a", {"results": "old.jsonl"}, "old.jsonl"),
        ("a", {"results": "old.json"}, "old.json"),
        ("a", {"results": "b/"}, "b/cat.txt"),
        ("a", {"events": "old.csv"}, "old.csv"),
        ("a", {"output": "old.png"}, "old.png"),
        ("000139.png", {"output": "b"}, "b/000139.png"),
        ("clip.mp4", {"output": "old.mp4"}, "old.mp4"),
    ],
)
def test_an_existing_file_is_replaced_only_with_overwrite(tmp_path, source, plan, path):
    make_video(tmp_path / "clip.mp4", 2)
    (tmp_path / path).write_text("precious")
    with pytest.raises(InputError, match="--overwrite"):
        run(source, **plan)
    Planned([source], **plan, overwrite=True).close()
    assert (tmp_path / path).read_text() == "precious", "a run that never began replaces nothing"
    run(source, **plan, overwrite=True)
    assert b"precious" not in (tmp_path / path).read_bytes()


@pytest.mark.parametrize(
    "plan",
    [
        {"output": "a"},
        {"output": "b/../a/cat.png"},
        {"output": "link.png"},
        {"results": "link.png", "results_format": "csv"},
    ],
)
def test_an_input_is_never_replaced(tmp_path, plan):
    (tmp_path / "link.png").hardlink_to("a/cat.png")
    with pytest.raises(InputError, match="is an input"):
        run("a", **plan, overwrite=True)


@pytest.mark.parametrize(
    ("source", "plan", "cause"),
    [
        ("a", {"results": "000139.png/out.jsonl"}, "is a file, not a folder"),
        ("a", {"output": "000139.png/"}, "is a file, not a folder"),
        ("a", {"results": "x" * 300 + ".csv"}, "Cannot write"),
        ("a", {"results": "new/" + "x" * 300 + ".csv"}, "at most 255"),
        ("a", {"results": "b", "results_format": "csv"}, "is a folder"),
        ("a", {"results": "out.xlsx"}, "no results format"),
        ("a", {"events": "out.json"}, "no events format"),
        ("a", {"results": "same.csv", "events": "./same.csv"}, "two outputs"),
        ("a", {"results": "-", "events": "-"}, "both"),
        ("a", {"output": "out.mp4"}, "picture cannot be saved"),
        ("b", {"output": "out.jpg"}, "2 inputs"),
        ("demo", {"output": "out.jpg"}, "video cannot be saved"),
        ("demo", {"results": "out.json"}, "for pictures"),
        ("0", {"results": "labels", "results_format": "yolo"}, "for pictures"),
        ("demo", {"output": "out.mp4", "segment": 0}, "above 0"),
        ("demo", {"segment": 1}, "there is none"),
        ("demo", {"overwrite": True, "append": True}, "contradict"),
    ],
)
def test_a_plan_that_cannot_work_is_refused_before_anything_is_made(tmp_path, source, plan, cause):
    before = set(tmp_path.rglob("*"))
    with pytest.raises(InputError, match=cause):
        Planned([source], **plan)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
@pytest.mark.parametrize(
    ("change", "kept", "warnings"),
    [
        (bytes, 2, 0),
        (bytes.rstrip, 2, 0),
        (lambda data: data[:-25], 1, 1),
        (lambda data: data + bytes(500), 2, 1),
        (lambda data: b"", 0, 0),
    ],
    ids=["as left", "no last line end", "half a line", "zeros", "empty"],
)
def test_append_continues_a_file_and_keeps_it_valid(tmp_path, name, change, kept, warnings):
    run("b", results=name, append=True)
    (tmp_path / name).write_bytes(change((tmp_path / name).read_bytes()))
    notices = []
    run("000139.png", results=name, append=True, notify=notices.append)
    records = rows_of(name) if name == "log.csv" else map(json.loads, (tmp_path / name).read_text().splitlines())
    assert [record["source"][-9:] for record in records] == [*[f"b{os.sep}Cat.png", "cat_2.png"][:kept], "00139.png"]
    assert len(notices) == warnings


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.csv", b"name,age\r\nAnn,3\r\n"),
        ("log.csv", HEADER.replace(",", ";").encode() + b"\r\n"),
        ("log.csv", f"{HEADER}\r\né.jpg\r\n".encode("cp1252")),
        ("log.csv", f"{HEADER}\r\n".encode("utf-16")),
        ("log.jsonl", b'{"version": 2, "objects": []}\n'),
        ("log.jsonl", b'{"version": 1, "event": "cross"}\n'),
        ("log.jsonl", b"my notes"),
        ("log.jsonl", b'{"version": 1, "source": "a", "objects": []}\r' * 2),
    ],
)
def test_append_leaves_a_file_of_another_kind_alone(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="Cannot append"):
        run("a", results=name, append=True)
    assert (tmp_path / name).read_bytes() == content


@given(st.sampled_from(["any.csv", "any.jsonl"]), st.binary(max_size=40))
def test_append_never_takes_away_what_it_did_not_write(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with suppress(InputError):
        run("a", results=name, append=True)
    assert content.removeprefix(codecs.BOM_UTF8).strip() in (tmp_path / name).read_bytes()


def test_restarts_with_time_in_the_paths_replace_nothing(tmp_path):
    make_video(tmp_path / "clip.mp4", 2)
    written = [path for _ in range(3) for path in run("clip.mp4", results="r/{time}.jsonl", output="r/{time}.mp4")]
    assert len(set(written)) == len(list(tmp_path.glob("r/*"))) == 6
    assert all(re.fullmatch(r"\d{8}-\d{6}(_\d)?", path.stem) for path in written)
