import json
import shlex
import shutil

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.support import cli_here, shared
from tests.tools.eval.made_up import dataset_of, detected, label, parsed, scored, write
from yoloscope.cli import eval as eval_command
from yoloscope.tools.eval.figures import figures
from yoloscope.tools.eval.report import as_html

# The people and the bus of bus.jpg. Two of the people have no label.
BUS = "1 0.5 0.45 0.98 0.48\n0 0.18 0.6 0.24 0.47\n0 0.91 0.59 0.17 0.45\n"
ON_F32 = "--device", "CPU", "--precision", "f32"  # which needs no check against itself


def first_pictures(kind, count):
    whole = json.loads(shared(f"coco/annotations/{kind}_val2017.json").read_text())
    ids = sorted({found["image_id"] for found in whole["annotations"]})[:count]
    images = [image for image in whole["images"] if image["id"] in ids]
    return {**whole, "images": images, "annotations": [a for a in whole["annotations"] if a["image_id"] in ids]}


@pytest.mark.parametrize(
    ("model", "kind", "measures"),
    [
        ("yolo26n-seg-ir", "instances", {"mask": "segm", "box": "bbox"}),
        ("yolov8n-pose-ir", "person_keypoints", {"pose": "keypoints"}),
    ],
)
def test_eval_gives_what_pycocotools_makes_of_the_results_of_run(tmp_path, model, kind, measures):
    part = first_pictures(kind, 5)
    (tmp_path / "truth.json").write_text(json.dumps(part))
    pictures = [shared("coco/val2017") / image["file_name"] for image in part["images"]]
    settings = *ON_F32, "--input-size", "192", "--conf", "0.001", "--max-objects", "100"
    model = shared(f"models/{model}")
    done = cli_here(
        "eval", model, "--annotations", tmp_path / "truth.json", "--images", pictures[0].parent, "--json", *settings
    )
    cli_here(
        "run", *pictures, "--model", model, "--results", tmp_path / "found.json", "--results-format", "coco", *settings
    )
    ours, truth = json.loads(done.stdout), COCO(str(tmp_path / "truth.json"))
    assert (ours["images"], ours["device_precision"]) == (5, "f32")
    assert [ours[key] for key in ("precision", "recall", "f1")] == [
        ours[next(iter(measures))][key] for key in ("precision", "recall", "f1")
    ]
    for name, iou_type in measures.items():
        theirs = COCOeval(truth, truth.loadRes(str(tmp_path / "found.json")), iou_type)
        theirs.evaluate(), theirs.accumulate(), theirs.summarize()
        if name == "mask":
            sizes = [ours["sizes"][size]["map"] for size in ("small", "medium", "large")]
            assert sizes == pytest.approx(theirs.stats[3:6] * 100, abs=0.2)
        assert theirs.stats[0] > 0.03  # about 0.15; two zeros would agree too
        assert [ours[name]["map"], ours[name]["map50"]] == pytest.approx(theirs.stats[:2] * 100, abs=0.1)


@pytest.fixture
def street(tmp_path):
    write(
        tmp_path, {"data.yaml": "val: images\nnames: [person, bus, '[red]x']", "labels/a.txt": BUS, "images/.keep": ""}
    )
    shutil.copy(shared("pictures/bus.jpg"), tmp_path / "images/a.jpg")
    return tmp_path


def test_the_command_that_eval_ends_with_finds_what_it_counted(street):
    model = shared("models/yolo-fastest-darknet")
    write(street, {"images/b.jpg": "no picture", "images/c.jpg": "", "labels/c.txt": "0 5 5 5 5"})
    done = cli_here("eval", model, "--data", street, "--json", *ON_F32)
    ours = json.loads(done.stdout)
    assert (done.returncode, ours["images"], ours["left_out"], ours["objects"]) == (2, 1, 2, 3)
    assert ours["box"]["right"] >= 2
    assert "c.txt, line 1" in done.stderr and "b.jpg is damaged" in done.stderr
    words = [
        street / "images/a.jpg" if word == "SOURCE" else word.strip('"')
        for word in shlex.split(ours["command"].replace("\\", "/"))
    ]
    assert len(json.loads(cli_here(*words[1:]).stdout)["objects"]) == ours["box"]["right"] + ours["box"]["false"]


def test_a_confidence_moves_precision_and_recall_but_neither_map_nor_the_best_confidence(street):
    command = "eval", shared("models/yolo-fastest-darknet"), "--data", street, *ON_F32
    usual, strict = (json.loads(cli_here(*command, "--json", *more).stdout) for more in ((), ("--conf", "0.999")))
    assert (strict["conf"], strict["recall"], usual["conf"]) == (0.999, 0, usual["best_conf"])
    assert (strict["box"]["map"], strict["command"]) == (usual["box"]["map"], usual["command"])
    assert strict["best_conf"] == usual["best_conf"] < 0.95 and usual["box"]["map"] > 20
    assert "in the table are at --conf 0.999" in cli_here(*command, "--conf", "0.999").stdout


@pytest.mark.parametrize(
    ("files", "code", "words"),
    [
        ({"labels/a.txt": "1 0.01 0.21 0.99 0.69\n0 0.06 0.37 0.3 0.84\n"}, 2, "probably written as two corners"),
        ({"labels/a.txt": "1 0.01 0.21 0.98 0.48\n0 0.06 0.37 0.24 0.47\n"}, 2, "written as left, top, width"),
        ({"data.yaml": "val: images"}, 0, "class 1 was taken as bicycle"),
        ({"data.yaml": "val: images\nnames: [bus, person]"}, 0, "probably in another order"),
        ({"labels/a.txt": "0 0.5 0.1 0.3 0.1"}, 0, "Box mAP is only 0.0. Few of its detections fit"),
    ],
    ids=["corners", "top left", "no names", "swapped names", "other pictures"],
)
def test_no_model_is_advised_on_labels_that_look_wrong(street, files, code, words):
    write(street, files)
    done = cli_here("eval", shared("models/yolo-fastest-darknet"), "--data", street, *ON_F32)
    assert words in done.stdout + done.stderr
    assert done.returncode == code and "To deploy" not in done.stdout


def test_several_models_are_set_side_by_side_and_the_page_is_not_replaced(street):
    models = shared("models/yolo-fastest-darknet"), shared("models/split-output-tflite")
    command = "eval", *models, "--data", street / "data.yaml", "--report", street / "page.html", *ON_F32
    done = cli_here(*command)
    assert (done.returncode, done.stdout.count("F1 is best at --conf")) == (0, 2), done.stderr
    words = parsed((street / "page.html").read_bytes())[1]
    assert "yolo-fastest-darknet against split-output-tflite" in words
    assert done.stdout.rpartition("To deploy: ")[2].strip() in words.partition("Side by side")[0]
    assert "already exists" in cli_here(*command).stderr


def test_the_page_is_written_although_the_reader_of_the_table_has_gone(street, monkeypatch):
    def closed(*arguments):
        raise BrokenPipeError

    monkeypatch.setattr(eval_command, "_print", closed)
    with pytest.raises(BrokenPipeError):
        eval_command.evaluate(
            str(shared("models/yolo-fastest-darknet")),
            data=street,
            report=str(street / "page.html"),
            device="CPU",
            precision="f32",
        )
    assert "To deploy" in parsed((street / "page.html").read_bytes())[1]


def test_a_classifier_is_scored_on_class_folders(tmp_path):
    for name in ("cats", "dogs"):
        (tmp_path / "val" / name).mkdir(parents=True)
        shutil.copy(shared("pictures/chelsea.png"), tmp_path / "val" / name)
    model = shared("checkpoints/user-dog-cat-cls.pt")
    done = cli_here("eval", model, "--data", tmp_path, "--report", tmp_path / "a.html", *ON_F32)
    assert "top-1 50.0, top-5 100.0" in done.stdout, done.stderr
    assert ", labelled dogs" in parsed((tmp_path / "a.html").read_bytes())[1]


def test_the_page_marks_errors_shows_changes_and_keeps_users_text_as_text(tmp_path):
    odd, left, right = "<script>'&", (0, 0, 90, 90), (100, 100, 190, 190)
    names, paths = ("cat", odd), [tmp_path / "a.png", tmp_path / "b&amp;.png"]
    for path in paths:
        shutil.copy(shared("pictures/chelsea.png"), path)
    truth = dataset_of([[label(0, *left), label(1, *right)], [label(0, *left)]], names, paths=paths)
    old = [detected((1, 0.9, *left), names=names), detected((0, 0.8, *left), names=names)]
    new = [detected((0, 0.9, *left), (1, 0.9, *right), names=names), detected((1, 0.95, *right), names=names)]
    runs = {name: scored(truth, found) for name, found in (("old", old), (odd, new))}
    tags, words = parsed(as_html(runs, {name: figures(run) for name, run in runs.items()}))
    assert not {"script", "link", "a"} & {name for name, _ in tags}
    assert all(dict(attributes)["src"].startswith("data:image/jpeg") for name, attributes in tags if name == "img")
    for expected in (
        f"better with {odd} 1 of 2 have fewer errors",
        f"{odd} 0.90, labelled cat",
        "old 1 missed, 1 wrong class",
        "1 of 2 have more errors than with old",
        f"b&amp;.png 1 false 1 {odd} 0.95, false positive",
        f"To deploy {odd}",
    ):
        assert expected in words
