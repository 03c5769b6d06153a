import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.model.formats.labels import labels_from, parse_labels, read_labels

EXPECTED = ("person", "traffic light", "猫")
NAMES = st.lists(st.text(st.characters(categories=["L"]), min_size=1, max_size=6), min_size=2, max_size=8, unique=True)
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["names", "id", "name", "0", 1]), inner)
    ),
)


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_labels(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "person\ntraffic light\n猫"),
        ("a.names", "\ufeffperson \r\n\r\n traffic light\r\n猫\r\n\r\n"),
        ("a.txt", "???\nperson\ntraffic light\n猫\n"),
        ("a.txt", "# my classes\nperson\ntraffic light\n猫\n"),
        ("a.txt", "0 person\n1 traffic light\n2 猫\n"),
        ("a.txt", "2: 猫\n0: person\n1: traffic light\n"),
        ("a.txt", "1. person\n2. traffic light\n3. 猫\n"),
        ("a.txt", "0\tperson\n1\ttraffic light\n2\t猫\n"),
        ("a.csv", 'id,name\n0,person\n1,"traffic light"\n2,猫\n'),
        ("a.csv", 'sep=;\n"person";"0"\n"traffic\xa0light";"1"\n"猫";"2"\n;\n'),
        ("a.csv", "Name\nperson\ntraffic light\n猫\n"),
        ("a.csv", "category_id,name\n0,person\n1,traffic light\n2,猫\n"),
        ("a.txt", "category_id,name\n0,person\n1,traffic light\n2,猫\n"),
        ("a.txt", "0\tperson\t12\n1\ttraffic light\t7\n2\t猫\t1\n"),
        ("a.csv", "Classes\n\nCount;Group;Class Name;Class ID\n1;pet;猫;2\n0;a;person;0\n9;b;traffic light;1\n"),
        ("a.csv", ",name,id\n0,猫,2\n1,person,0\n2,traffic light,1\n"),
        ("a.csv", "class,name\n2,猫\n0,person\n1,traffic light\n"),
        ("a.csv", "name,count\nperson,2\ntraffic light,0\n猫,1\n"),
        ("a.csv", "label,colour\nperson,red\ntraffic light,red\n猫,blue\n"),
        ("a.csv", "Nummer;Bezeichnung\n1;person\n2;traffic light\n3;猫\n"),
        ("a.csv", "0,#ff0000,thing,person\n1,#00ff00,thing,traffic light\n2,#0000ff,pet,猫,note\n"),
        ("a.csv", '0,person\n1,"traffic\nlight"\n2,猫\n'),
        ("a.txt", "1 person\n2 traffic light\n3 猫\n"),
        ("a.txt", "person, traffic light, 猫\n"),
        ("a.txt", "'person',\n'traffic light',\n'猫'\n"),
        ("a.txt", "{0: 'person',\n 1: 'traffic light',\n 2: '猫'}"),
        ("a.txt", "nc: 3\nnames: [person, traffic light, 猫]"),
        ("a.YAML", "path: x\nnames:\n  1: traffic light # amber\n  0: person\n  2: 猫\n"),
        ("a.yml", "- person\n- traffic light\n- 猫\n"),
        ("a.json", '["person", "traffic light", "猫"]'),
        ("a.json", '{"id2label": {"0": "person", "1": "traffic light", "2": "\\u732b"}}'),
        ("a.json", '{"猫": 2, "person": 0, "traffic light": 1}'),
        (
            "a.json",
            '{"categories": [{"id":1,"name":"person"}, {"id":17,"name":"猫"}, {"id":10,"name":"traffic light"}]}',
        ),
    ],
)
def test_every_usual_spelling_gives_the_same_labels(tmp_path, name, text):
    assert read(tmp_path, name, text) == read(tmp_path, name, text, "utf-16") == EXPECTED


@pytest.mark.parametrize(
    "labels",
    [
        ("20 km/h", "30 km/h", "50 km/h"),
        ("1 euro", "2 euro"),
        ("2 wheeler", "1 person"),
        ("1 person", "2 wheeler"),
        ("3 axle truck", "1 person", "2 wheeler"),
        ("1 finger", "2 fingers", "3 fingers"),
        ("0 stars", "1 star"),
        ("0.5 l bottle", "1.5 l jug"),
        ("0", "1", "2"),
        ("#", "[", "A"),
        ("tench, Tinca", "cock"),
    ],
)
def test_names_that_look_like_markup_are_kept(labels):
    assert parse_labels("\n".join(labels), "f") == labels


def test_yaml_keeps_names_that_look_like_other_types(tmp_path):
    assert read(tmp_path, "a.yaml", "names: [no, on, 007, 1.10, null]") == ("no", "on", "007", "1.10", "null")


def test_a_gap_in_ids_from_zero_shifts_no_later_class():
    assert labels_from({0: "cat", 2: "dog"}, "f") == ("cat", "1", "dog")


def test_real_files_agree_with_each_other():
    darknet = read_labels(shared("models/yolo-fastest-darknet/coco.names"))
    ultralytics = read_labels(shared("models/yolo11n-ir/metadata.yaml"))
    assert len(darknet) == len(ultralytics) == 80
    assert read_labels(shared("awkward/reported/catid.csv")) == darknet
    assert darknet[9] == ultralytics[9] == "traffic light"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.txt", "\n \n", "no labels"),
        ("a.txt", "0 cat\n0 dog\n1 ant", "class 0 twice"),
        ("a.txt", "ab\x01\x02b", "not a text file"),
        ("a.txt", "<!DOCTYPE html>\n<html>", "web page"),
        ("a.txt", "version https://git-lfs.github.com/spec/v1\nsize 6", "LFS"),
        ("a.csv", "0,cat\nn/a,dog", "not a class id and a name: n/a, dog"),
        ("a.csv", "id,name\n0,cat\n1,", "not a class id and a name: 1"),
        ("a.csv", "cat,red\ndog,blue", "not a class id and a name: cat, red"),
        ("a.csv", "name\n", "no labels"),
        ("a.csv", "category_id,name\n", "no labels"),
        ("a.txt", "x" * 257, "limit of 256"),
        ("a.txt", "x\n" * 50_001, "limit of 50,000"),
        ("a.json", '{"0": "a", "900000": "b"}', "limit of 50,000"),
        ("a.json", '{"lr": 0.1}', "no list of labels"),
        ("a.yaml", "names:\n  - a\n b: [", "line 3"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, name, text)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_labels(tmp_path / "absent.txt")
    with pytest.raises(InputError, match="is a folder"):
        read_labels(tmp_path)


@given(NAMES, st.sampled_from(["{1}", "{0} {1}", "{0}: {1}", '"{1}"']))
def test_any_names_survive_being_written_down(names, line):
    assert parse_labels("\n".join(line.format(*pair) for pair in enumerate(names)), "f") == tuple(names)
    assert parse_labels(json.dumps(names), "f") == tuple(names)


@given(st.text("01 ,.:?#'\"[{\n\tab\x1b") | JSON)
def test_anything_gives_printable_labels_or_a_refusal(content):
    try:
        labels = parse_labels(content, "odd") if isinstance(content, str) else labels_from(content, "odd")
    except InputError as error:
        assert "odd" in error.cause
    else:
        assert labels
        assert all(label and min(label) >= " " for label in labels)
