"""Pre-labelling into folders that hold other things."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.sinks.writing import run
from tests.sources.material import number_in, numbered, result
from yoloscope.errors import InputError


@pytest.fixture(autouse=True)
def pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(["in/cam1/0001.png", "in/cam2/0001.png", "in/cam3/0002.png"]):
        put(name, cv2.imencode(".png", numbered(number))[1].tobytes())


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("sources", "stems"),
    [
        (["in/cam1", "in/cam2/0001.png"], ["cam1/0001", "cam2/0001"]),
        (["in/cam[13]/*.png"], ["cam1/0001", "cam3/0002"]),
        (["in/cam1", "in/cam3"], ["0001", "0002"]),
    ],
)
def test_pictures_keep_their_subfolders_under_a_pattern_or_where_names_repeat(sources, stems):
    run(*sources, results="labels/", output="out/")
    assert files_in("labels") == [*(f"{stem}.txt" for stem in stems), "classes.names"]
    assert files_in("out") == [f"{stem}.png" for stem in stems]
    assert number_in(cv2.imread(f"out/{stems[0]}.png")) == 0


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    ("results", "name", "content"),
    [
        ("labels/", "labels/classes.txt", "car\nperson\n"),
        ("labels/", "labels/classes.names", "person\n"),
        ("labels/0001.txt", "labels/classes.txt", "dog\r\ncat\r\n".encode("utf-16")),
        ("set/", "set/data.yaml", "names: [helmet, car]"),
        ("set/labels/train/", "set/data.yaml", "names:\n  0: person\n  1: bus\n"),
        ("set/valid/labels/", "set/data.yaml", "names: [car, person]"),
    ],
)
def test_a_folder_with_other_classes_is_refused_and_left_alone(results, name, content, overwrite):
    put(name, content)
    put(Path(results if results.endswith("/") else "labels", "older.txt"), "0 0.5 0.5 0.1 0.1\n")
    before = {name: Path(name).read_bytes() for name in files_in(".")}
    with pytest.raises(InputError, match="lists other classes"):
        run("in/cam1", results=results, output="out/", overwrite=overwrite)
    assert {name: Path(name).read_bytes() for name in files_in(".")} == before


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels/classes.txt", "\ufeffPerson\r\ncar\r\nscooter\r\n"),
        ("labels/classes.txt", ""),
        ("data.yaml", "names: {0: person, 1: car}"),
        ("data.yaml", "owner: me"),
    ],
)
def test_a_folder_with_the_same_classes_takes_more_labels(name, content):
    put(name, content)
    run("in/cam1", results="labels/")
    run("in/cam3", results="labels/")
    assert {"0001.txt", "0002.txt"} < set(files_in("labels"))
    assert Path(name).read_bytes() == content.encode()


def test_overwrite_relabels_a_whole_folder_with_other_classes_but_keeps_a_list_that_is_read():
    names = Path("labels/classes.names")
    run("in/cam1", results="labels/")
    with pytest.raises(InputError, match="lists other classes"):
        run("in/cam1", results="labels/", overwrite=True, labels=("cat",), protected=[names])
    run("in/cam1", results="labels/", overwrite=True, labels=("cat",))
    assert names.read_text() == "cat\n"


@pytest.mark.parametrize(
    ("stated", "scored", "points"),
    [
        ("", True, "0.500000 0.250000 2 0 0 0"),
        ("", False, "0.500000 0.250000 -0.005 -0.005"),
        ("kpt_shape: [2, 2]", True, "0.500000 0.250000 -0.005 -0.005"),
        ("kpt_shape: [2, 3]", False, "0.500000 0.250000 2 0 0 0"),
    ],
)
def test_pose_labels_have_as_many_values_as_the_data_set(stated, scored, points):
    put("data.yaml", stated)
    keypoints = np.array([[(80, 30, 1), (-5, 30, 1)]], np.float32)
    run("in/cam1", results="labels/", found=result(keypoints=keypoints, keypoints_scored=scored).detections)
    assert Path("labels/0001.txt").read_text().split()[5:] == points.split()


def test_a_data_set_of_other_keypoints_is_refused():
    put("data.yaml", "kpt_shape: [17, 3]")
    with pytest.raises(InputError, match="17 keypoints"):
        run("in/cam1", results="labels/", found=result(keypoints=np.ones((1, 4, 3), np.float32)).detections)
