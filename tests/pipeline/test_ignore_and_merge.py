"""What corrects the model: `--ignore`, `--merge`, and the summary's hint. bus.jpg has a bus and four people."""

import json

import cv2
import numpy as np
import pytest
import yaml

import yoloscope
from tests.gui.state.rig import read_clip, write_clip
from tests.support import cli_here, shared
from yoloscope.analytics.setup import Setup
from yoloscope.config import Config
from yoloscope.errors import InputError
from yoloscope.pictures import ArrayPicture
from yoloscope.pipeline.batch import InStep
from yoloscope.pipeline.detector import Detector
from yoloscope.regions import IgnoredArea
from yoloscope.results import Frame, box_ious
from yoloscope.sources.frames import FrameSource

LEFT_HALF = [(0, 0), (380, 0), (380, 1080), (0, 1080)]


@pytest.fixture(scope="module")
def model():
    return yoloscope.load(shared("models/yolo11n-ir"))


@pytest.fixture(scope="module")
def bus():
    return cv2.imread(str(shared("pictures/bus.jpg")))


@pytest.fixture(scope="module")
def van():
    return read_clip(shared("fixed-cameras/highway.mp4"), 257)[232::8]


def result_of(picture, model, **options):
    (result,) = yoloscope.run([picture], model, **options)
    return result


def centres(found):
    return (found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2


def test_objects_whose_anchor_is_in_an_ignored_area_are_dropped(model, bus):
    everything = result_of(bus, model).detections
    kept = result_of(bus, model, ignore=LEFT_HALF).detections
    assert 0 < len(kept) < len(everything)
    assert np.array_equal(kept.xyxy, everything.xyxy[centres(everything)[:, 0] > 380])
    pavement = "0,800,810,800,810,1080,0,1080"
    assert len(result_of(bus, model, ignore=pavement).detections) == len(everything)
    assert list(result_of(bus, model, ignore=pavement, anchor_point="bottom", conf=0.5).detections.labels) == ["bus"]


def test_a_sources_regions_are_worked_out_once(model, bus, tmp_path, monkeypatch):
    video, setup, sizes = write_clip(tmp_path / "bus.mp4", [bus[:240, :320].copy()] * 2, 10), Config.setup, []
    monkeypatch.setattr(Config, "setup", lambda config, size: sizes.append(size) or setup(config, size))
    list(yoloscope.run(video, model, lines={"door": (100, 0, 100, 240)}))
    assert sizes == [(320, 240)]


def test_change_in_an_ignored_area_is_no_movement_until_the_window_deletes_that_area(model):
    def picture(index):
        pixels = np.full((360, 640, 3), 110, np.uint8)
        pixels[100:160, 60 + 10 * index : 120 + 10 * index] = 250
        return Frame(ArrayPicture(pixels), "flag", index, index / 10)

    in_step, detector = InStep(FrameSource("flag", map(picture, range(12))), Config()), Detector(model)
    flag, still = IgnoredArea(((0, 50), (320, 50), (320, 210), (0, 210))), []
    for ignored in ((flag,), ()):
        in_step.pipeline.configure(Config(skip_still=True, drawn=Setup((640, 360), ignored=ignored)), detector)
        for _ in range(6):
            in_step.pipeline.step()
        still.append([update.result.still for update in in_step.take()])
    detector.close()
    assert all(still[0][-2:]) and not any(still[1][-4:])


def test_a_run_that_ignores_all_that_it_finds_says_so():
    model, everywhere = shared("models/yolo11n-ir"), "0,0,810,0,810,1080,0,1080"
    done = cli_here("run", shared("pictures/bus.jpg"), "--model", model, "--ignore", everywhere)
    assert "lies in an ignored area" in " ".join(done.stderr.split())


def test_an_ignored_object_takes_no_place_under_max_objects(model, bus):
    x, y = centres(result_of(bus, model).detections)[0]
    kept = result_of(bus, model, ignore=[x - 9, y - 9, x + 9, y - 9, x, y + 9], max_objects=1).detections
    assert len(kept) == 1
    assert abs(centres(kept)[0, 0] - x) > 9


@pytest.mark.parametrize(
    "options",
    [
        {"ignore": LEFT_HALF, "blur": "person"},
        {"merge": "visitor=person", "blur": "person"},
        {"merge": "visitor=person", "blur": "visitor"},
        {"merge": "thing=bicycle,person,bus", "blur": "thing", "iou": 0.0},
        {"merge": "bus=person", "blur": "person", "iou": 0.0, "classes": "dog"},
        {"merge": ["person=dog", "dog=person"], "blur": "person"},
    ],
)
def test_neither_weakens_blur(model, bus, options):
    plain = result_of(bus, model, blur="person", iou=options.get("iou"))
    blurred = result_of(bus, model, **options).to_blur
    assert len(plain.to_blur) >= 2
    assert (box_ious(plain.to_blur.xyxy, blurred.xyxy).max(axis=1) > 0.99).all()


@pytest.mark.parametrize("name", ["yolo11n-ir", "yolo26n-ir"], ids=["with NMS", "end to end"])
@pytest.mark.parametrize("tiles", [None, 200])
def test_a_van_that_is_both_car_and_truck_becomes_one_vehicle(name, tiles, van):
    model = yoloscope.load(shared(f"models/{name}"))

    def doubles(**options):
        results = yoloscope.run(van, model, conf=0.1, tiles=tiles, **options)
        return sum((np.triu(box_ious(each.detections.xyxy, each.detections.xyxy), 1) > 0.75).sum() for each in results)

    assert doubles(classes="car,truck,bus") > 0
    assert doubles(merge="vehicle=car,truck,bus", classes="vehicle") == 0


def test_renaming_changes_only_the_name(model, bus):
    before, after = (result_of(bus, model, merge=merge).detections for merge in (None, {"visitor": "person"}))
    assert np.array_equal(before.xyxy, after.xyxy)
    assert np.array_equal(before.class_ids, after.class_ids)
    assert list(after.labels) == [label.replace("person", "visitor") for label in before.labels]


def test_a_class_that_gives_its_name_is_a_member_and_keeps_its_id():
    thresholds = Config.parse(merge="truck=car", classes="car").thresholds(("person", "car", "truck"))
    assert (thresholds.classes, thresholds.merge.model_ids(thresholds.classes)) == ({2}, {1, 2})


def test_a_model_without_names_is_merged_by_numbers():
    thresholds = Config.parse(merge="vehicle=2,7", classes="vehicle").thresholds(())
    assert (thresholds.classes, thresholds.merge.label(2), thresholds.merge.label(9)) == ({2}, "vehicle", "9")


def test_a_data_set_has_the_merged_class(tmp_path):
    model = shared("models/yolo11n-ir")
    merge = "--merge", "vehicle=car,truck,bus", "--classes", "vehicle"
    assert cli_here("run", shared("pictures/bus.jpg"), "--model", model, *merge, "--dataset", tmp_path).returncode == 0
    names = yaml.safe_load((tmp_path / "data.yaml").read_text())["names"]
    (labels,) = (tmp_path / "labels").rglob("bus*.txt")
    assert [names[int(line.split()[0])] for line in labels.read_text().splitlines()] == ["vehicle"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"merge": "car,truck"}, "cannot be used"),
        ({"merge": "=car"}, "cannot be used"),
        ({"merge": "vehicle="}, "cannot be used"),
        ({"merge": "vehicle=car,lorry"}, "no class 'lorry'"),
        ({"merge": ["a=car", "b=car,bus"]}, "'car' into both a and b"),
        ({"ignore": "0,0,100,100"}, "at least 3"),
        ({"ignore": "0,0,1,0,1,1"}, "fractions"),
        ({"ignore": "sky=0,0,9,0,9,9"}, "where a number belongs"),
    ],
)
def test_what_cannot_be_used_is_refused(model, bus, options, message):
    with pytest.raises(InputError, match=message):
        result_of(bus, model, **options)


def test_the_summary_names_what_the_filter_hides_and_its_advice_works(tmp_path):
    """One car drives up the picture, seen from above."""
    frames = read_clip(shared("videos/car-detection.mp4"), 110)[55::2]
    clip, model = write_clip(tmp_path / "car.mp4", frames, 6), shared("models/yolo11n-ir")
    command = "run", clip, "--model", model, "--classes", "car", "--line", "a=0,216,768,216", "--events", "-"
    hidden = cli_here(*command)
    assert hidden.stdout == ""
    assert "1 cell phone" in " ".join(hidden.stderr.split())
    merged = cli_here(*command, "--merge", "car=cell phone")
    assert [json.loads(line)["label"] for line in merged.stdout.splitlines()] == ["car"]
    assert "hides" not in merged.stderr
